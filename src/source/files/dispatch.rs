//! Finds the files when the write begins, and hands them to the feed for their format.

use futures_util::future::BoxFuture;

use super::feed::FileFeed;
use super::findings::Findings;
use super::list::{self, Location};
use super::options::Options;
use super::part::Part;
use super::worker::Worker;
use crate::error::Result;
use crate::source::feed::{Chunk, Feed, Remarks, SourceColumn, TextRules};
use crate::table::types::ColumnType;

pub(super) struct Dispatch {
    locations: Vec<Location>,
    options: Options,
    /// Kept from the first `open`, since a pipe can be read only once.
    feed: Option<Box<dyn Feed>>,
    marks_absent: bool,
    /// What listing the files has found.
    findings: Findings,
}

impl Dispatch {
    pub fn new(locations: Vec<Location>, options: Options) -> Self {
        Self {
            locations,
            options,
            feed: None,
            marks_absent: false,
            findings: Findings::default(),
        }
    }

    fn feed(&mut self) -> &mut dyn Feed {
        &mut **self.feed.as_mut().expect("a feed is opened first")
    }
}

fn feed_for(parts: Vec<Part>, options: Options) -> Result<Box<dyn Feed>> {
    if !parts[0].format.is_columnar() {
        return Ok(Box::new(FileFeed::new(parts, options)));
    }
    #[cfg(feature = "parquet")]
    return Ok(Box::new(super::columnar::ColumnarFeed::new(parts, options)));
    #[cfg(not(feature = "parquet"))]
    {
        let Part { name, format, .. } = &parts[0];
        let format = format.family();
        let message = format!("{name} is {format}, which needs pgwright's `parquet` feature");
        Err(crate::Error::input(message).in_file(name))
    }
}

impl Feed for Dispatch {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        Box::pin(async move {
            if self.feed.is_none() {
                let locations = self.locations.clone();
                let options = self.options.clone();
                let (parts, findings) = Worker::once(move |outlet| {
                    list::parts(&locations, &options, &|| outlet.still_wanted())
                })
                .await?;
                self.options.check(parts[0].format)?;
                self.findings = findings;
                self.feed = Some(feed_for(parts, self.options.clone())?);
            }
            if self.marks_absent {
                self.feed().mark_absent();
            }
            self.feed().open().await
        })
    }

    fn mark_absent(&mut self) -> bool {
        self.marks_absent = true;
        true
    }

    fn absent_columns(&self) -> Vec<String> {
        self.feed
            .as_ref()
            .map(|feed| feed.absent_columns())
            .unwrap_or_default()
    }

    fn remarks(&self) -> Remarks {
        let feed = self.feed.as_ref();
        feed.map(|feed| feed.remarks()).unwrap_or_default()
    }

    fn follow(&mut self, rules: TextRules) {
        self.feed().follow(rules);
    }

    fn opens_at_once(&self) -> bool {
        self.feed.is_some()
    }

    fn infer<'a>(&'a mut self, columns: &'a [usize]) -> BoxFuture<'a, Result<Vec<String>>> {
        self.feed().infer(columns)
    }

    fn start(&mut self, types: &[ColumnType]) -> Result<()> {
        self.feed().start(types)
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Option<Chunk>>> {
        self.feed().next()
    }

    fn replayable(&self) -> bool {
        true
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.findings.warnings();
        warnings.extend(self.feed.iter().flat_map(|feed| feed.warnings()));
        warnings
    }
}
