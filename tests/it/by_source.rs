//! The emulation of WHEN NOT MATCHED BY SOURCE gives what Postgres's own gives.
//!
//! Each case is written on its key, which is native where it can be, and again on a match condition
//! that says the same, which is always emulated. The plans show that this is so.

use pgwright::{Action, Bulk, NullKeys, Strategy};

use crate::harness::Db;
use crate::harness::announce;
use crate::model::dice::{Dice, seeds};
use crate::model::expr::{Cond, Term};
use crate::model::oracle::{State, expect};
use crate::model::row::{self, Col, Row, STORED, names, show};
use crate::model::runner::{Runner, rows};
use crate::model::table::Spread;
use crate::model::write::{Case, Kind, When, Write};
use crate::model::{generate, source};

#[tokio::test]
async fn the_emulation_equals_the_native_clause() {
    compare(Bulk::Auto).await;
}

#[tokio::test]
async fn the_emulation_equals_the_native_clause_in_bulk() {
    compare(Bulk::Always).await;
}

async fn compare(bulk: Bulk) {
    let runner = Runner::new(Db::new().await, Spread::Local, Strategy::Rows).await;
    let mut runner = runner.bulk(bulk);
    let has_native = runner.db.version() >= 17;
    let mut cases = 0;
    let mut native = 0;
    for seed in seeds(60) {
        let dice = &mut runner.start(seed).await;
        while runner
            .state
            .table
            .as_ref()
            .is_none_or(|table| table.rows.len() < 2)
        {
            let fill = generate::write(dice, &runner.state, &[Kind::Append, Kind::Sync]);
            runner.check(&fill, None).await;
        }
        let keyed = by_source_write(dice, &runner.state);
        let reference = if has_native {
            Some(by_hand(&runner, &keyed).await)
        } else {
            None
        };
        for write in [as_condition(&keyed), keyed] {
            let plan = runner
                .writer
                .plan(
                    &write.load(Spread::Local, Strategy::Rows),
                    source::of(&write),
                )
                .await
                .expect("a plan");
            if plan
                .steps()
                .iter()
                .any(|step| step.sql().contains("NOT MATCHED BY SOURCE"))
            {
                runner.same(
                    "whether the clause may be native",
                    true,
                    has_native && write.on.is_none(),
                );
                native += 1;
            }
            let before = runner.state.clone();
            let mut batch = runner.begin().await;
            if let Some((after, actions)) = &reference {
                let report = batch
                    .write(
                        &write.load(Spread::Local, Strategy::Rows),
                        source::of(&write),
                    )
                    .await
                    .expect("a report");
                let found = report.rows();
                let found = [found.inserted(), found.updated(), found.deleted()];
                let what = |what| format!("{what} against MERGE, for {write:?}");
                runner.same(
                    &what("the rows"),
                    show(&rows(batch.client(), "t").await),
                    show(after),
                );
                runner.same(&what("the actions"), found, *actions);
                runner.rollback(batch, before.clone()).await;
                batch = runner.begin().await;
            }
            runner.check(&write, Some(&mut batch)).await;
            runner.rollback(batch, before).await;
        }
        cases += 1;
    }
    announce(&if has_native {
        format!(
            "BY SOURCE: {cases} cases emulated and {native} of them also native, all equal to a plain MERGE"
        )
    } else {
        format!(
            "BY SOURCE: this server has no native one, so {cases} cases were compared with the model alone"
        )
    });
    assert!(
        !has_native || cases < 20 || native > 0,
        "no case took the native path"
    );
}

/// A write with a BY SOURCE clause that one plain MERGE can do.
fn by_source_write(dice: &mut Dice, state: &State) -> Write {
    loop {
        let write = generate::write(
            dice,
            state,
            &[
                Kind::Merge,
                Kind::Merge,
                Kind::Merge,
                Kind::Merge,
                Kind::Sync,
            ],
        );
        let write = Write {
            preload: None,
            dry_run: false,
            on_duplicate: None,
            order_by: None,
            ..write
        };
        let expected = expect(state, &write);
        let by_source = write.clauses.iter().any(|when| when.case == Case::BySource);
        if by_source
            && !write.key.is_empty()
            && expected.faults.is_empty()
            && !expected.may_break_constraint
        {
            return write;
        }
    }
}

/// The same write as a merge, with its key and scope spelled as conditions.
fn as_condition(write: &Write) -> Write {
    let equal = |(target, source): &(Col, Col)| {
        let target = Term::Target(*target);
        let source = Term::Source(*source);
        let equal = Cond::Compare(target.clone(), "=", source.clone());
        match write.null_keys {
            Some(NullKeys::Match) => equal.or(Cond::IsNull(target).and(Cond::IsNull(source))),
            _ => equal,
        }
    };
    let on = write
        .key
        .iter()
        .map(equal)
        .chain(write.scope.clone())
        .reduce(Cond::and);
    let mut clauses = write.clauses.clone();
    if let Some(scope) = &write.scope {
        clauses.last_mut().expect("a sync's delete").condition = Some(scope.clone());
    }
    Write {
        kind: Kind::Merge,
        key: Vec::new(),
        scope: None,
        null_keys: None,
        on,
        clauses,
        ..write.clone()
    }
}

/// The rows that a plain MERGE leaves in a copy of the table, and its inserts, updates and deletes.
async fn by_hand(runner: &Runner, write: &Write) -> (Vec<Row>, [u64; 3]) {
    // A full join needs an equality, so a number that no row has stands in for NULL.
    let equal = |(target, source): &(Col, Col)| {
        let left = Term::Target(*target).sql();
        let right = Term::Source(*source).sql();
        match (write.null_keys, target.literal(Some(-1))) {
            (Some(NullKeys::Match), null) => {
                format!("coalesce({left}, {null}) = coalesce({right}, {null})")
            }
            _ => format!("{left} = {right}"),
        }
    };
    let scope = write.scope.iter().map(|scope| format!("({})", scope.sql()));
    let on: Vec<_> = write.key.iter().map(equal).chain(scope).collect();
    let clauses: Vec<_> = as_condition(write)
        .clauses
        .iter()
        .map(|when| clause(write, when))
        .collect();
    let merge = format!(
        "MERGE INTO twin AS target USING ({}) AS source ON {} {} RETURNING merge_action()",
        row::select(&write.columns(), &write.input),
        on.join(" AND "),
        clauses.join(" ")
    );
    let copy = "BEGIN; CREATE TABLE twin (LIKE t INCLUDING DEFAULTS); INSERT INTO twin TABLE t";
    runner.client.batch_execute(copy).await.expect("a copy");
    let actions = runner.client.query_typed(&merge, &[]).await.expect(&merge);
    let after = rows(&runner.client, "twin").await;
    runner
        .client
        .batch_execute("ROLLBACK")
        .await
        .expect("a rollback");
    let count = |verb| {
        actions
            .iter()
            .filter(|row| row.get::<_, &str>(0) == verb)
            .count() as u64
    };
    (after, ["INSERT", "UPDATE", "DELETE"].map(count))
}

fn clause(write: &Write, when: &When) -> String {
    let case = match when.case {
        Case::Matched => "MATCHED",
        Case::NotMatched => "NOT MATCHED",
        Case::BySource => "NOT MATCHED BY SOURCE",
    };
    let copies = when.action == Action::Insert || when.set.is_empty();
    let value = |column: Col| match when.set.iter().find(|(set, _)| *set == column) {
        Some((_, value)) => Some((column, value.sql())),
        None => {
            (copies && write.missing != Some(column)).then(|| (column, Term::Source(column).sql()))
        }
    };
    let (columns, values): (Vec<_>, Vec<_>) = STORED.into_iter().filter_map(value).unzip();
    let columns = names(&columns);
    let values = values.join(", ");
    let action = match when.action {
        Action::Insert => format!("INSERT ({columns}) VALUES ({values})"),
        Action::Update => format!("UPDATE SET ({columns}) = ROW({values})"),
        Action::Delete => "DELETE".to_owned(),
        _ => "DO NOTHING".to_owned(),
    };
    let condition = when
        .condition
        .as_ref()
        .map(|condition| format!(" AND ({})", condition.sql()));
    let head = format!("WHEN {case}{}", condition.unwrap_or_default());
    if when.action != Action::Update {
        return format!("{head} THEN {action}");
    }
    let stored = format!("target.{}", columns.replace(", ", ", target."));
    format!(
        "{head} AND ROW({stored}) IS NOT DISTINCT FROM ROW({values}) THEN DO NOTHING {head} THEN {action}"
    )
}
