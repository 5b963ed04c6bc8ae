//! Passes staged rows through the client into a load table, since only COPY can load them frozen.

use postgres_types::Type;

use crate::driver::Connection;
use crate::error::Result;
use crate::plan::step::Relayed;
use crate::sql::{CopyOut, fixed};

/// A connection cannot read and write at once, so the client holds about so many bytes at a time.
const SLICE_BYTES: u64 = 4 << 20;

/// `copy_in` is the COPY that takes the rows, as text. Every type has that form.
pub(super) async fn relay(connection: Connection<'_>, rows: &Relayed, copy_in: &str) -> Result<()> {
    let name = rows.staging.to_string();
    let params = [(&name as _, Type::TEXT)];
    let size = connection
        .query_one(fixed!("stage/size.sql"), &params)
        .await?;
    let pages = size.count(0)?;
    let slices = size.count(1)?.div_ceil(SLICE_BYTES).max(1);
    let pages_at_once = pages.div_ceil(slices).max(1);
    for first in (0..pages).step_by(pages_at_once as usize) {
        let copy_out = CopyOut {
            staging: &rows.staging,
            columns: &rows.columns,
            condition: &rows.condition,
            pages: first..first + pages_at_once,
        };
        let data = connection.copy_out(&copy_out.to_string()).await?;
        if !data.is_empty() {
            connection.copy_in(copy_in, &data).await?;
        }
    }
    Ok(())
}
