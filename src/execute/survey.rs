//! Reads a source to its end with no transaction open.
//!
//! Spooling a pipe and inferring types can take minutes, in which a transaction would hold back
//! vacuum and run into `idle_in_transaction_session_timeout`. Only the table says whether they are
//! needed, so a write that finds they are stops, and begins again afterwards.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::{intake, progress};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::validate;
use crate::request::load::Load;
use crate::source::Input;

/// Tells the source what the load asks of it. It must come before the source is opened.
pub(super) fn instruct(load: &Load, input: &mut Input<'_>) {
    let Input::Feed(feed) = input else { return };
    if load.sparse {
        feed.mark_absent();
    }
    if load.rejects.is_some() {
        feed.tolerate_faults();
    }
}

/// What has been learnt of a source between transactions.
#[derive(Default)]
pub(crate) struct Survey {
    /// Inferred types, by the column's position.
    types: BTreeMap<usize, String>,
    /// Set when the write has stopped for the source: the columns whose types it lacks, if any.
    wanted: OnceLock<Vec<usize>>,
}

impl Survey {
    /// Opens the source, unless the ledger may yet say that it is not needed.
    pub async fn begin(load: &Load, input: &mut Input<'_>) -> Result<Self> {
        instruct(load, input);
        if let Input::Feed(feed) = input
            && !feed.opens_at_once()
            && load.run_id.is_none()
            && !load.new_files
        {
            validate::load(load)?;
            progress::phase("open the source");
            feed.open().await?;
        }
        // The source keeps it for the write.
        intake::checksum(load, input).await;
        Ok(Self::default())
    }

    /// Stops the write unless the source is ready to be opened.
    pub(super) fn require_open(&self, input: &Input<'_>) -> Result<()> {
        match input {
            Input::Feed(feed) if !feed.opens_at_once() => Err(self.stop_for(&[])),
            _ => Ok(()),
        }
    }

    /// The types of these columns. It stops the write unless they are known.
    pub(super) fn require_types(&self, columns: &[usize]) -> Result<Vec<String>> {
        let known = |at| self.types.get(at).cloned();
        let types: Option<Vec<String>> = columns.iter().map(known).collect();
        types.ok_or_else(|| self.stop_for(columns))
    }

    pub fn has_stopped_the_write(&self) -> bool {
        self.wanted.get().is_some()
    }

    /// Learns what the write stopped for.
    pub async fn catch_up(&mut self, input: &mut Input<'_>) -> Result<()> {
        let (Some(columns), Input::Feed(feed)) = (self.wanted.take(), input) else {
            return Ok(());
        };
        feed.open().await?;
        let types = feed.infer(&columns).await?;
        self.types.extend(columns.into_iter().zip(types));
        Ok(())
    }

    fn stop_for(&self, columns: &[usize]) -> Error {
        self.wanted.get_or_init(|| columns.to_vec());
        Error::new(ErrorKind::InvalidInput, "the source has yet to be read")
    }
}
