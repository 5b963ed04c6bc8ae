//! Takes each step's answer into the draft.

use tokio_postgres::Row;

use super::packer::Places;
use super::session::{Answer, Session};
use crate::error::{Error, ErrorKind, Result, Retry};
use crate::plan::{Counted, Draft, Effect, Fact, Phase, Refusal, Route, Step, tally};
use crate::report::{Report, Status};
use crate::request::mode::Action;
use crate::source::shown;
use crate::syntax::name::listed;

/// Runs the phases, and adds their steps to `log`. A plan sends only the harmless ones.
pub(super) async fn walk(
    session: &mut Session<'_>,
    draft: &mut Draft<'_>,
    phases: &[Phase],
    places: &Places,
    log: &mut Vec<Step>,
) -> Result<()> {
    let rehearses = draft.intent.context.goal.rehearses();
    for phase in phases {
        let steps = phase(draft)?;
        let sent = steps
            .iter()
            .filter(|step| !rehearses || step.effect.is_harmless());
        // A look at the catalog is the last step of its phase, and more than one statement.
        let (looks, sent): (Vec<&Step>, _) = sent
            .partition(|step| matches!(step.effect, Effect::Review(Fact::Table | Fact::OwnTable)));
        for (step, answer) in sent.iter().zip(session.send(&sent).await) {
            let Answer { rows, count } = answer.map_err(|error| remedied(error, step))?;
            match &step.effect {
                Effect::Refuse(refusal) if !rows.is_empty() => {
                    return Err(refuse(refusal, &rows[0], places)?);
                }
                Effect::Learn(fact) | Effect::Review(fact) => learn(draft, *fact, &rows, count)?,
                Effect::Write(Counted::Tally) => learn(draft, Fact::Tally, &rows, count)?,
                Effect::Write(Counted::Tag(action)) => draft.count(*action, count),
                Effect::Write(Counted::Classified(only)) => applied(
                    draft,
                    |(_, action)| only.is_none_or(|only| only == *action),
                    *only,
                    count,
                )?,
                Effect::Write(Counted::Clause(clause)) => applied(
                    draft,
                    |(at, _)| at == clause,
                    Some(draft.intent.clauses[*clause].action),
                    count,
                )?,
                _ => {}
            }
        }
        for step in looks {
            let target = &draft.intent.load.target;
            if matches!(step.effect, Effect::Review(Fact::Table)) {
                draft.refresh(session.look_up(target).await?)?;
            } else if let Some(table) = session.look_up(target).await?.table {
                draft.adopt(table)?;
            }
        }
        log.extend(steps.into_iter().filter(|_| rehearses));
    }
    Ok(())
}

/// Returns the report of the earlier run with this write's id, if there was one.
pub(super) async fn claim(session: &mut Session<'_>, steps: &[Step]) -> Result<Option<Report>> {
    let mut rows = Vec::new();
    for (step, answer) in steps
        .iter()
        .zip(session.send(&steps.iter().collect::<Vec<_>>()).await)
    {
        rows = answer.map_err(|error| remedied(error, step))?.rows;
    }
    rows.first()
        .map(|row| {
            Ok(Report {
                status: Status::AlreadyApplied,
                ..Report::read(row.try_get(0)?)?
            })
        })
        .transpose()
}

fn remedied(error: Error, step: &Step) -> Error {
    match (&step.effect, &step.remedy) {
        // Only a snapshot that predates the other run can have missed it.
        (Effect::Record, _) if error.code() == "23505" => error.restated(
            ErrorKind::Conflict,
            "a run with this id committed after the transaction began. Try again",
        ),
        (_, Some(remedy)) => error.if_denied(remedy),
        _ => error,
    }
}

fn refuse(refusal: &Refusal, row: &Row, places: &Places) -> Result<Error> {
    let (numbers, values): (Vec<i64>, Vec<Option<String>>) = (row.try_get(0)?, row.try_get(1)?);
    let places: Vec<String> = numbers
        .into_iter()
        .map(|number| places.name(number))
        .collect();
    let pairs = refusal.columns.iter().zip(values).map(|(column, value)| {
        format!(
            "{} = {}",
            column.as_str(),
            value.as_deref().map_or("NULL".to_owned(), shown)
        )
    });
    Ok(Error::new(
        refusal.kind,
        format!(
            "{}: {}: {}. {}",
            places.join(" and "),
            refusal.problem,
            listed(pairs),
            refusal.remedy
        ),
    ))
}

fn number(row: &Row, column: usize) -> Result<u64> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}

fn learn(draft: &mut Draft<'_>, fact: Fact, rows: &[Row], count: u64) -> Result<()> {
    let only = || {
        rows.first().ok_or_else(|| {
            Error::new(
                ErrorKind::Database,
                "the server sent no row where one was due",
            )
        })
    };
    let (found, counts) = (&mut draft.found, &mut draft.done.rows);
    match fact {
        Fact::Table | Fact::OwnTable => {}
        Fact::NullKeys => found.null_keys = Some(only()?.try_get(0)?),
        Fact::Duplicates => found.duplicates = Some(!rows.is_empty()),
        Fact::Losers => (found.staged, counts.skipped) = (found.staged - count, count),
        Fact::ScopeRows => found.scope_rows = Some(number(only()?, 0)?),
        Fact::TakenNames => {
            found.taken_names = rows
                .iter()
                .map(|row| row.try_get(0))
                .collect::<Result<_, _>>()?
        }
        Fact::Subscribed => {
            found.subscribed = rows
                .iter()
                .map(|row| row.try_get(0))
                .collect::<Result<_, _>>()?
        }
        Fact::Classes => {
            found.classes = only()?
                .try_get::<_, Vec<i64>>(0)?
                .into_iter()
                .map(i64::unsigned_abs)
                .collect();
            let (acted, differing) = (number(only()?, 1)?, number(only()?, 2)?);
            counts.skipped += differing - acted;
            counts.unchanged = found.staged - differing;
        }
        Fact::UpsertCounts => tally::split_upserted(
            counts,
            found.staged,
            number(only()?, 0)?,
            number(only()?, 1)?,
        ),
        Fact::Watcher => found.watcher = Some(only()?.try_get(0)?),
        Fact::Unswappable => {
            for row in rows {
                if let Some((leaf, why)) =
                    draft.table.tree.find(row.try_get(0)?).zip(row.try_get(1)?)
                {
                    found.swappable.remove(&leaf);
                    found.unswappable.insert(leaf, why);
                }
            }
        }
        Fact::Moved(side) => (found.staged, draft.aside[side].rows) = (found.staged - count, count),
        Fact::Doubt if rows.is_empty() => {}
        Fact::Replaced if number(only()?, 0)? == number(only()?, 1)? => {
            counts.deleted += number(only()?, 0)?
        }
        Fact::Copied if number(only()?, 0)? == counts.inserted => {}
        Fact::Doubt | Fact::Replaced | Fact::Copied => {
            return Err(Error::conflict(
                Retry::Careful,
                "rows that went aside need another look. Try again",
            ));
        }
        Fact::Routes => {
            let route = |row: &Row| {
                let stops = row
                    .try_get::<_, Vec<i32>>(0)?
                    .into_iter()
                    .map(|stop| stop as usize)
                    .collect();
                Ok(Route {
                    stops,
                    values: row.try_get(1)?,
                })
            };
            found.routes = Some(rows.iter().map(route).collect::<Result<_>>()?);
        }
        Fact::Oids => {
            let oids: Vec<u32> = only()?.try_get(0)?;
            (found.first_new.unwrap_or_default()..)
                .zip(oids)
                .for_each(|(node, oid)| draft.table.tree.identify(node, oid));
        }
        Fact::Tally | Fact::Cleared => rows
            .iter()
            .try_for_each(|row| tallied(draft, row, fact == Fact::Cleared))?,
    }
    Ok(())
}

fn tallied(draft: &mut Draft<'_>, row: &Row, cleared: bool) -> Result<()> {
    let (verb, oid, values): (&str, u32, Vec<Option<String>>) =
        (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let rows = number(row, 3)?;
    if verb == tally::ACTED {
        draft.found.acted = Some(rows);
        return Ok(());
    }
    let action = [Action::Insert, Action::Update, Action::Delete]
        .into_iter()
        .find(|action| action.verb() == verb);
    draft.done.rows.add(action.unwrap_or(Action::Nothing), rows);
    let tree = &draft
        .lookup
        .table
        .as_ref()
        .filter(|_| cleared)
        .unwrap_or(&draft.table)
        .tree;
    let node = match tree.find(oid) {
        Some(node) => node,
        // The child of an inheritance parent counts as the table itself.
        None if !tree.is_partitioned() => 0,
        None => {
            let message = format!(
                "{} gained a partition during the write. Try again",
                draft.table.name.plainly()
            );
            return Err(Error::conflict(Retry::Alone, message));
        }
    };
    if cleared {
        draft.done.mark(tree, node, &values, false);
    } else {
        draft.mark(node, &values);
    }
    Ok(())
}

/// A statement has written `count` rows for the clauses that it `covers`, which may all have the action `only`.
fn applied(
    draft: &mut Draft<'_>,
    covers: impl Fn(&(usize, Action)) -> bool,
    only: Option<Action>,
    count: u64,
) -> Result<()> {
    let clauses = draft
        .intent
        .clauses
        .iter()
        .map(|clause| clause.action)
        .enumerate();
    let planned: Vec<(Action, u64)> = clauses
        .filter(covers)
        .map(|(at, action)| (action, draft.found.classes[at]))
        .collect();
    match only {
        // With every other writer locked out, a shortfall is the work of a trigger or a cascade.
        Some(action) if draft.caution.lock_table => draft.count(action, count),
        _ if planned.iter().map(|(_, rows)| rows).sum::<u64>() == count => planned
            .into_iter()
            .for_each(|(action, rows)| draft.count(action, rows)),
        _ => {
            let message = format!(
                "rows of {} were changed during the write. Try again",
                draft.table.name.plainly()
            );
            return Err(Error::conflict(Retry::Stale, message));
        }
    }
    Ok(())
}
