//! A large input from the client, sorted into side tables as it is read.
//!
//! The table is locked and made ready first, since the side tables are modelled on it. A side table keeps no line
//! numbers and resolves no duplicates, so whatever goes wrong, the write starts over by way of the staging table.

use super::absorb::walk;
use super::packer::Places;
use super::router::Router;
use super::session::Session;
use crate::error::{Error, ErrorKind, Result, Retry};
use crate::plan::{self, Draft, aside, fast};
use crate::source::Input;

/// The router for a write that is to take this way.
pub(super) async fn router(draft: &Draft<'_>, input: &mut Input<'_>) -> Result<Option<Router>> {
    let (Input::Feed(feed), intent) = (input, draft.intent) else {
        return Ok(None);
    };
    let suits = feed.replayable() && !draft.caution.careful && aside::sorts_on_client(intent);
    let Some(router) = Router::new(intent.table(), &intent.fit.input).filter(|_| suits) else {
        return Ok(None);
    };
    if fast::forced(intent).is_none() {
        feed.start(
            &intent
                .fit
                .input
                .iter()
                .map(|column| column.ty.clone())
                .collect::<Vec<_>>(),
        )?;
        let mut bytes = 0;
        while bytes < LARGE_BYTES {
            let Some(chunk) = feed.next().await? else {
                return Ok(None);
            };
            bytes += chunk.data.len();
        }
    }
    Ok(Some(router))
}

const LARGE_BYTES: usize = 1 << 20;

pub(super) async fn write(
    session: &mut Session<'_>,
    draft: &mut Draft<'_>,
    input: &mut Input<'_>,
    router: Router,
) -> Result<()> {
    draft.sorts = true;
    let [before, after] = plan::sorted_attempt();
    let mut log = Vec::new();
    walk(session, draft, &before, &Places::default(), &mut log).await?;
    let rest = async {
        let places = session
            .stage(draft, Some(input), Some(router), &mut log)
            .await?;
        walk(session, draft, &after, &places, &mut log).await
    };
    rest.await.map_err(|error: Error| match error.kind() {
        ErrorKind::Conflict | ErrorKind::Connection => error,
        _ if error.server().is_some() && error.retry().is_none() && error.code() != "57014" => {
            error.with_retry(Retry::Careful)
        }
        _ => error,
    })
}
