//! A whole write as one statement, to review and run as a migration.

use super::draft::Draft;
use super::intent::{Host, Intent};
use super::listing::one_line;
use super::step::{Effect, Fact, Step};
use super::{citus, settings};
use crate::error::{Error, Result};
use crate::request::load::Load;
use crate::request::mode::Kind;
use crate::sql::{Expr, Fingerprint, Script, ScriptExpect, ScriptStep, Values};
use crate::syntax::name::listed;

/// Nobody reviews more, and the server parses a script in one piece.
pub(crate) const MOST_ROWS: u64 = 100_000;

/// Refuses the options that only a running pgwright can honour.
pub(crate) fn check(load: &Load) -> Result<()> {
    let options = [
        ("--dry-run", load.dry_run),
        ("--run-id", load.run_id.is_some()),
        ("--record", load.record),
        ("--min-rows", load.min_rows.is_some()),
        ("--max-delete", load.max_delete.is_some()),
    ];
    match options.into_iter().find(|(_, given)| *given) {
        Some((option, _)) => Err(Error::invalid_options(format!(
            "{option} does not apply to a script. Leave it out"
        ))),
        None => Ok(()),
    }
}

/// Stages these rows, which are the staging table's as text.
pub(crate) fn inline(intent: &Intent<'_>, rows: &[Vec<Option<String>>]) -> Option<Step> {
    let row = |row: &Vec<Option<String>>| {
        row.iter()
            .map(|value| Expr::nullable(value.as_deref()))
            .collect()
    };
    let values = Values {
        staging: &intent.staging(),
        rows: &rows.iter().map(row).collect::<Vec<_>>(),
    };
    (!rows.is_empty()).then(|| Step::new("stage the rows", values, Effect::Scratch))
}

/// Recreate-partition's deletes name the partition values that the query gave when the script was made.
/// For such a write, this is a query whose one value changes when those do.
pub(crate) fn fingerprint(intent: &Intent<'_>) -> Option<String> {
    let by_partition =
        matches!(intent.load.mode.kind, Kind::RecreatePartition) && intent.key.target.is_empty();
    let placing: Vec<_> = intent
        .table()
        .partition_columns()
        .iter()
        .map(|column| column.name.clone())
        .collect();
    // A generated partition column may follow from any other.
    let columns = if placing.iter().all(|name| intent.stores(name)) {
        &placing
    } else {
        &intent.fit.stored
    };
    (by_partition && !intent.fit.creates).then(|| {
        Fingerprint {
            staging: &intent.staging(),
            columns,
        }
        .to_string()
    })
}

/// Stops the script unless [`fingerprint`]'s query still gives `seen`.
pub(crate) fn expect(query: &str, seen: &str) -> Step {
    let message = &Expr::literal(
        "the query gives other partition values than when this script was made. Make it again, or name the partition columns with --key",
    );
    let sql = ScriptExpect {
        query,
        expected: &Expr::literal(seen),
        message,
    };
    Step::new(
        "refuse other partition values than those replaced below",
        sql,
        Effect::Scratch,
    )
}

pub(crate) fn render(draft: &Draft<'_>, steps: &[Step]) -> String {
    let acts = |step: &&Step| match step.effect {
        Effect::Learn(fact) => fact == Fact::Losers,
        Effect::Review(_) | Effect::Savepoint | Effect::AwaitRecovery => false,
        _ => true,
    };
    let steps: Vec<ScriptStep<'_>> = (steps.iter().filter(acts))
        .map(|step| ScriptStep {
            purpose: one_line(&step.purpose),
            sql: &step.sql,
            returns_rows: step.effect.returns_rows(),
            refusal: match &step.effect {
                Effect::Refuse(refusal) => Some(Expr::literal(&format!(
                    "{}: ({})",
                    refusal.problem,
                    listed(&refusal.columns)
                ))),
                _ => None,
            },
        })
        .collect();
    let load = draft.intent.load;
    let title = &one_line(&format!(
        "{} into {}",
        load.mode.name(),
        draft.table.name.plainly()
    ));
    let of_citus = draft
        .intent
        .is_distributed()
        .then(|| citus::settings(load, Host::Own, &draft.lookup));
    let settings = &[
        of_citus.unwrap_or_default(),
        settings::of(Host::Own, load.lock_timeout),
    ]
    .concat();
    let warnings = &draft
        .done
        .warnings
        .iter()
        .map(|warning| one_line(warning))
        .collect::<Vec<_>>();
    let script = |quote: &str| {
        Script {
            title,
            warnings,
            quote,
            settings,
            steps: &steps,
        }
        .to_string()
    };
    let body = script("");
    let mut quotes = (0..).map(|length| format!("$pgwright{}$", "_".repeat(length)));
    script(
        &quotes
            .find(|quote| !body.contains(quote.as_str()))
            .unwrap_or_default(),
    )
}
