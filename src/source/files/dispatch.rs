//! Finds the files when the write begins, and hands them to the feed for their format.

use futures_util::future::BoxFuture;

use super::feed::FileFeed;
use super::findings::Findings;
use super::inventory::Inventory;
use super::list::Location;
use super::options::Options;
use super::part::Part;
use crate::error::{Place, Result};
use crate::source::feed::{Chunk, Extent, Feed, Remarks, SourceColumn, TextRules};
use crate::source::file_set::{FileSet, ListedFile};
use crate::table::types::ColumnType;

pub(super) struct Dispatch {
    inventory: Inventory,
    options: Options,
    /// Kept from the first `open`.
    feed: Option<Box<dyn Feed>>,
    marks_absent: bool,
    /// What listing the files has found.
    findings: Findings,
}

impl Dispatch {
    pub fn new(locations: Vec<Location>, options: Options) -> Self {
        Self {
            inventory: Inventory::new(locations),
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

impl FileSet for Dispatch {
    fn list(&mut self) -> BoxFuture<'_, Result<Option<Vec<ListedFile>>>> {
        Box::pin(self.inventory.list(&self.options))
    }

    fn checksums(&mut self, positions: Vec<usize>) -> BoxFuture<'_, Result<Vec<String>>> {
        Box::pin(async move { self.inventory.checksums(&positions, &self.options).await })
    }

    fn file_column(&self) -> Option<&str> {
        self.options.file_column.as_deref()
    }

    fn select(&mut self, positions: Vec<usize>) {
        if self.inventory.selected.as_ref() != Some(&positions) {
            self.inventory.selected = Some(positions);
            self.feed = None;
        }
    }
}

impl Feed for Dispatch {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        Box::pin(async move {
            if self.feed.is_none() {
                let (parts, findings) = self.inventory.readable(&self.options).await?;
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

    fn files(&mut self) -> Option<&mut dyn FileSet> {
        Some(self)
    }

    fn measure(&mut self, types: Vec<ColumnType>) -> BoxFuture<'_, Result<Vec<Extent>>> {
        self.feed().measure(types)
    }

    fn tolerate_faults(&mut self) {
        self.options.tolerates_faults = true;
    }

    fn originals(&mut self, places: Vec<Place>) -> BoxFuture<'_, Result<Vec<Option<String>>>> {
        self.feed().originals(places)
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
