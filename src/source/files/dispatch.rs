//! Finds the files when the write begins, and hands them to the feed for their format.

use futures_util::future::BoxFuture;

use super::feed::FileFeed;
use super::list::{self, Location};
use super::options::{Format, Options};
use super::worker::Worker;
use crate::error::Result;
use crate::source::feed::{Chunk, Feed, SourceColumn};
use crate::table::types::ColumnType;

pub(super) struct Dispatch {
    locations: Vec<Location>,
    options: Options,
    /// Kept from the first `open`, since a pipe can be read only once.
    feed: Option<Box<dyn Feed>>,
    marks_absent: bool,
}

impl Dispatch {
    pub fn new(locations: Vec<Location>, options: Options) -> Self {
        Self {
            locations,
            options,
            feed: None,
            marks_absent: false,
        }
    }

    fn feed(&mut self) -> &mut dyn Feed {
        &mut **self.feed.as_mut().expect("a feed is opened first")
    }
}

impl Feed for Dispatch {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        Box::pin(async move {
            if self.feed.is_none() {
                let locations = self.locations.clone();
                let format = self.options.format;
                let parts = Worker::once(move |outlet| {
                    list::parts(&locations, format, &|| outlet.still_wanted())
                })
                .await?;
                self.options.check(parts[0].format)?;
                self.feed = Some(match parts[0].format {
                    #[cfg(feature = "parquet")]
                    Format::Parquet => super::parquet::feed(parts)?,
                    #[cfg(not(feature = "parquet"))]
                    Format::Parquet => {
                        let message = format!(
                            "{} is Parquet, which needs pgwright's `parquet` feature",
                            parts[0].name
                        );
                        return Err(crate::Error::input(message).in_file(&parts[0].name));
                    }
                    _ => Box::new(FileFeed::new(parts, self.options.clone())),
                });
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
        self.feed
            .as_ref()
            .map(|feed| feed.warnings())
            .unwrap_or_default()
    }
}
