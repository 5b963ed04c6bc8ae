//! Decides whether a source's rows are staged or streamed.

use super::chunks::Chunks;
use super::router::Router;
use super::rows::Ingested;
use super::stage::{Content, ToStage};
use super::stream::Stream;
use crate::error::Result;
use crate::execute::session::Session;
use crate::plan::chooser::{self, Delivery};
use crate::plan::context::{LARGE_BYTES, Task};
use crate::plan::failure::Escalation;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::request::bulk::Bulk;
use crate::source::Input;

pub(crate) enum Opened<'a> {
    ToStage(ToStage<'a>),
    Stream(Stream<'a>),
}

/// The rows that an attempt starts with.
pub(crate) enum Rows<'a> {
    Staged(&'a Ingested),
    /// They are still to be read.
    Stream(Stream<'a>),
}

impl Rows<'_> {
    pub fn delivery(&self) -> Delivery {
        match self {
            Self::Staged(rows) => rows.delivery.clone(),
            Self::Stream(_) => Delivery::Streamed,
        }
    }
}

pub(crate) async fn open<'a>(
    session: Session<'a>,
    write: &LogicalWrite<'_>,
    escalation: &Escalation,
    input: &'a mut Input<'_>,
    has_columns: bool,
) -> Result<Opened<'a>> {
    let to_stage = |content, because| Ok(Opened::ToStage(ToStage { content, because }));
    let feed = match input {
        Input::Feed(feed) if has_columns => &mut **feed,
        Input::Feed(_) | Input::Columns(_) => {
            return to_stage(Content::Nothing, Reason::new("there are no rows to write"));
        }
        Input::Query(query) => {
            return to_stage(
                Content::Query(query),
                Reason::new("the rows come from a query"),
            );
        }
    };
    // Streamed rows have no line numbers, so a fallback has to read them again.
    let can_read_again = feed.replayable();
    let mut chunks = Chunks::new(feed, write.columns.sent_types());
    let because = if write.context.task != Task::Write {
        Reason::new("no rows are to be written")
    } else if let Some(reason) = chooser::against_streaming(write, escalation) {
        reason
    } else if !can_read_again {
        Reason::new("the input can be read only once")
    } else if let Some(router) = Router::new(write.table(), &write.columns.input) {
        if chunks.has_bytes(LARGE_BYTES).await? || write.context.bulk == Bulk::Always {
            return Ok(Opened::Stream(Stream {
                session,
                chunks,
                router,
            }));
        }
        chooser::small_input()
    } else {
        Reason::new("only the server can route rows by this table's partition key")
    };
    to_stage(Content::Chunks(chunks), because)
}
