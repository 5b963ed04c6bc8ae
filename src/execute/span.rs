//! The `write` span, which says how a write has ended.

use futures_util::future::BoxFuture;
use tracing::field::{Empty, display};
use tracing::{Instrument, Span};

use super::request::Outcome;
use crate::error::Result;
use crate::report::Report;
use crate::request::load::Load;
use crate::syntax::name::listed;

/// Runs a write inside its span. In a box, its large future costs a caller no stack.
pub(crate) async fn of_write(
    load: &Load,
    writing: BoxFuture<'_, Result<Outcome>>,
) -> Result<Outcome> {
    let span = tracing::info_span!(
        target: "pgwright::execute::write",
        "write",
        table = load.target.name.name.as_str(),
        mode = load.mode.name(),
        read = Empty,
        inserted = Empty,
        updated = Empty,
        deleted = Empty,
        unchanged = Empty,
        skipped = Empty,
        methods = Empty,
        staged = Empty,
        tries = Empty,
        error_kind = Empty,
        error = Empty,
    );
    let written = writing.instrument(span.clone()).await;
    match &written {
        _ if span.is_disabled() => {}
        Ok(outcome) => record(&span, &outcome.report),
        Err(error) => {
            span.record("error_kind", error.kind().as_str());
            span.record("error", display(error));
        }
    }
    written
}

/// Goes inside the span. `staged` is false for a repeated write that needed no staging table.
pub(super) fn note_tries(tries: u32, staged: bool) {
    Span::current()
        .record("tries", tries)
        .record("staged", staged);
}

fn record(span: &Span, report: &Report) {
    let rows = report.rows();
    let methods = report
        .methods()
        .iter()
        .map(|chosen| chosen.method().to_string());
    span.record("read", rows.read())
        .record("inserted", rows.inserted())
        .record("updated", rows.updated())
        .record("deleted", rows.deleted())
        .record("unchanged", rows.unchanged())
        .record("skipped", rows.skipped())
        .record("methods", listed(methods));
}
