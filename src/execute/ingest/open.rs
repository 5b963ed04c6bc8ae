//! Opens a source, to be staged or streamed.

use postgres_types::Type;

use super::chunks::Chunks;
use super::router::Router;
use super::rows::{Bound, Ingested};
use super::stage::{Content, ToStage};
use super::stream::Stream;
use crate::driver::Pool;
use crate::error::Result;
use crate::execute::session::Session;
use crate::plan::context::LARGE_BYTES;
use crate::plan::conversion;
use crate::plan::delivery::{self, ClientRows, Delivery};
use crate::plan::failure::Escalation;
use crate::plan::logical::LogicalWrite;
use crate::source::Input;
use crate::source::feed::TextRules;
use crate::sql::fixed;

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

impl<'a> Rows<'a> {
    pub fn bound(&self) -> Option<&'a Bound> {
        match self {
            Self::Staged(rows) => rows.bound.as_ref(),
            Self::Stream(_) => None,
        }
    }

    /// Where jobs can get connections. Staged rows are out of their sight.
    pub fn pool(&self) -> Option<&'a Pool> {
        match self {
            Self::Staged(_) => None,
            Self::Stream(stream) => stream.pool,
        }
    }

    pub fn delivery(&self) -> Delivery {
        match self {
            Self::Staged(rows) => rows.delivery.clone(),
            Self::Stream(_) => Delivery::Streamed,
        }
    }
}

pub(crate) async fn open<'a>(
    session: Session<'a>,
    pool: Option<&'a Pool>,
    write: &LogicalWrite<'_>,
    escalation: &Escalation,
    input: &'a mut Input<'_>,
    has_columns: bool,
) -> Result<Opened<'a>> {
    let to_stage = |content, because| Ok(Opened::ToStage(ToStage { content, because }));
    let feed = match input {
        Input::Feed(feed) if has_columns => &mut **feed,
        Input::Feed(_) | Input::Columns(_) => {
            return to_stage(Content::Nothing, delivery::no_rows());
        }
        Input::Query(query) => return to_stage(Content::Query(query), delivery::from_query()),
    };
    feed.follow(text_rules(session, write).await?);
    let router = Router::new(write.table(), &write.columns.input);
    let rows = ClientRows {
        can_read_again: feed.replayable(),
        can_be_routed: router.is_some(),
    };
    let mut chunks = Chunks::new(feed, write.columns.sent_types());
    let obstacle = match delivery::against_streaming(write, escalation, rows) {
        Some(reason) => Some(reason),
        None => delivery::against_size(write, chunks.has_bytes(LARGE_BYTES).await?),
    };
    match obstacle {
        Some(because) => to_stage(Content::Chunks(chunks), because),
        None => Ok(Opened::Stream(Stream {
            session,
            chunks,
            pool,
        })),
    }
}

async fn text_rules(session: Session<'_>, write: &LogicalWrite<'_>) -> Result<TextRules> {
    let mut rules = conversion::text_rules(write);
    let mut sent = write.columns.sent().iter();
    if sent.any(|column| *column.ty.base() == Type::MONEY) {
        let asking = session.connection.query_one(fixed!("stage/money.sql"), &[]);
        rules.money = Some(asking.await?.get(0)?);
    }
    Ok(rules)
}
