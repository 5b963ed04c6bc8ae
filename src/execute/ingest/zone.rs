//! Puts the session in the time zone in which a source is read.

use crate::error::{OptionName, Result};
use crate::execute::session::Session;
use crate::plan::settings::Settings;

/// Returns what [`leave`] needs to undo it. With no settings, neither sends anything.
pub(super) async fn enter(session: Session<'_>, zone: Settings) -> Result<Settings> {
    if zone.is_empty() {
        return Ok(zone);
    }
    let before = session.exchange(zone).await;
    before.map_err(|error| error.blame(OptionName::Timezone))
}

pub(super) async fn leave(session: Session<'_>, before: Settings) -> Result<()> {
    if before.is_empty() {
        return Ok(());
    }
    session.set(&before).await
}
