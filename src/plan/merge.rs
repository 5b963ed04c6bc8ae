//! MERGE, for merge, sync and the upserts that ON CONFLICT cannot do.
//!
//! One MERGE does it all where the server can both run the clauses and say what they did. Otherwise
//! the rows are first classified, which gives the counts and the partitions on any version.

use super::checks::duplicate_rule;
use super::classify;
use super::draft::Draft;
use super::intent::Intent;
use super::step::{Counted, Effect, HazardKind, Step};
use super::{prune, tally};
use crate::request::mode::{Action, Case};
use crate::sql::{self, Expr, Merge, When};
use crate::syntax::name::Ident;
use crate::table::{Table, UniqueIndex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// One MERGE of the staged rows, which returns what it did.
    Direct,
    /// The same MERGE, after a classification that says what it will do.
    Checked,
    /// A MERGE of the classified rows, which finds each target row by its address.
    Addressed,
    /// The same in three statements: deletes, updates, inserts.
    Stepwise,
}

/// `None` if the mode is no MERGE.
pub(super) fn method(draft: &Draft<'_>) -> Option<Method> {
    let (intent, table) = (draft.intent, &draft.table);
    if !intent.load.mode.matches_rows() || intent.on_conflict() {
        return None;
    }
    // One MERGE acts in no set order, so a new row could meet a unique value whose old row is yet to go.
    let collides = |index: &UniqueIndex| {
        let on_key = index.plain
            && !intent.key.target.is_empty()
            && intent
                .key
                .target
                .iter()
                .all(|name| index.columns().contains(name));
        let written = |name: &Ident| {
            intent
                .clauses
                .iter()
                .any(|clause| clause.action == Action::Update && clause.sets(name))
        };
        let rekeys = intent.key.pairs().any(|(target, source)| target != source)
            || (has_set(intent) && intent.key.target.iter().any(written));
        (!on_key || rekeys)
            && (!index.plain
                || index
                    .columns()
                    .iter()
                    .any(|name| intent.stores(name) || written(name)))
    };
    if draft.caution.lock_table || table.traits.unique.iter().any(collides) {
        return Some(Method::Stepwise);
    }
    let by_source = has_case(draft, Case::NotMatchedBySource);
    // BY SOURCE is a full join, which needs an equality and reads every partition, whatever the scope.
    let full_join = matching(draft).1 && !(intent.scope.is_some() && table.tree.is_partitioned());
    if intent.context.version < 170_000 || intent.on.is_some() || (by_source && !full_join) {
        return Some(Method::Addressed);
    }
    let placed = table
        .partition_columns()
        .iter()
        .all(|column| intent.stores(&column.name));
    let traceable = !moves(draft) || intent.context.version >= 180_000;
    Some(match by_source {
        _ if is_plain(intent) && placed && traceable && !may_match_twice(draft) => Method::Direct,
        true => Method::Checked,
        false => Method::Addressed,
    })
}

/// Whether each input row is stored as it is, in place of the row that it matches if there is one.
pub(super) fn is_plain(intent: &Intent<'_>) -> bool {
    let takes_all = |case, action| {
        let first = intent.clauses.iter().find(|clause| clause.case == case);
        first.is_some_and(|first| first.action == action && first.condition.is_none())
    };
    let defaults =
        takes_all(Case::Matched, Action::Update) && takes_all(Case::NotMatched, Action::Insert);
    intent.clauses.is_empty() || (defaults && !has_set(intent) && intent.on.is_none())
}

fn has_set(intent: &Intent<'_>) -> bool {
    intent
        .load
        .mode
        .clauses()
        .iter()
        .any(|clause| !clause.set.is_empty())
}

pub(super) fn has_case(draft: &Draft<'_>, case: Case) -> bool {
    draft
        .intent
        .clauses
        .iter()
        .any(|clause| clause.case == case)
}

fn moves(draft: &Draft<'_>) -> bool {
    !draft.intent.key_fixes_partition(&draft.table, false)
}

/// Whether two staged rows may match one target row.
pub(super) fn may_match_twice(draft: &Draft<'_>) -> bool {
    draft.intent.on.is_some()
        || (duplicate_rule(draft.intent).is_none() && draft.found.duplicates != Some(false))
}

/// The match condition, and whether Postgres can make a full join of it.
pub(super) fn matching(draft: &Draft<'_>) -> (Expr, bool) {
    match &draft.intent.on {
        Some(on) => (on.clone(), false),
        None => draft
            .intent
            .key
            .condition(&draft.intent.fit, draft.found.null_keys.as_deref()),
    }
}

/// Whether these assignments would change the `target` row as it is stored.
pub(super) fn changes(table: &Table, set: &[(Ident, Expr)]) -> Expr {
    let (mut terms, mut old, mut new) = (Vec::new(), Vec::new(), Vec::new());
    for (column, value) in set
        .iter()
        .filter_map(|(name, value)| Some((table.column(name)?, value)))
    {
        let stored = Expr::field("target", &column.name);
        let copied = ["source", "excluded"]
            .iter()
            .any(|alias| *value == Expr::field(alias, &column.name));
        let cast = |value: &Expr| {
            if copied {
                value.clone()
            } else {
                value.cast(&column.ty.base_name)
            }
        };
        if column.equal_means_identical() {
            terms.push(stored.op("IS DISTINCT FROM", cast(value)));
        } else {
            old.push(cast(&stored));
            new.push(cast(value));
        }
    }
    // Equality misses 1.0 against 1.00, and json has none. Comparing the stored bytes works for every type.
    let images = (!old.is_empty()).then(|| {
        Expr::call(
            "record_image_ne",
            [Expr::call("ROW", old), Expr::call("ROW", new)],
        )
    });
    Expr::any(terms.into_iter().chain(images))
}

pub(super) fn statements(draft: &Draft<'_>) -> Vec<Step> {
    let steps = match method(draft) {
        Some(Method::Direct) if !draft.is_script() => {
            let sql = tally::of_merge(draft, &native(draft), moves(draft));
            vec![Step::new(
                "merge the rows",
                sql,
                Effect::Write(Counted::Tally),
            )]
        }
        Some(Method::Direct | Method::Checked) => {
            vec![Step::new(
                "merge the rows",
                native(draft),
                Effect::Write(Counted::Classified(None)),
            )]
        }
        Some(Method::Stepwise) => [Action::Delete, Action::Update, Action::Insert]
            .into_iter()
            .filter_map(|action| classify::apply(draft, Some(action)))
            .collect(),
        _ => classify::apply(draft, None).into_iter().collect(),
    };
    with_hazard(draft, steps)
}

/// Has the first step say which rows are deleted, if any are.
pub(super) fn with_hazard(draft: &Draft<'_>, mut steps: Vec<Step>) -> Vec<Step> {
    let intent = draft.intent;
    let deletes = intent
        .clauses
        .iter()
        .rfind(|clause| clause.action == Action::Delete);
    if let Some((clause, first)) = deletes.zip(steps.first_mut()) {
        let name = draft.table.name.plainly();
        let mut hazard = match (clause.case, &intent.scope) {
            (Case::NotMatchedBySource, Some(scope)) => {
                format!("the rows of {name} where {scope} that the input lacks are deleted")
            }
            (Case::NotMatchedBySource, None) => {
                format!("rows of {name} that the input lacks are deleted")
            }
            _ => format!("matched rows of {name} are deleted"),
        };
        if let Some(key) = draft.table.traits.referrers.iter().find(|key| key.cascades) {
            hazard = format!(
                "{hazard}, and a foreign key carries that on to {}",
                key.table
            );
        }
        *first = first.clone().hazard(HazardKind::DeletesRows, hazard);
    }
    steps
}

/// The clauses as the server runs them.
fn native(draft: &Draft<'_>) -> String {
    let (intent, table) = (draft.intent, &draft.table);
    // The predicate's column names are unqualified, and here both sides have them.
    let scope = intent.scope.as_ref().map(|scope| {
        let row = sql::subquery(&[Expr::word("target.*")], None, None).named(&table.name.name);
        sql::subquery(std::slice::from_ref(scope), Some(&row), None)
    });
    let mut clauses = Vec::new();
    for (at, clause) in intent.clauses.iter().enumerate() {
        let scope = scope
            .clone()
            .filter(|_| clause.case == Case::NotMatchedBySource);
        let terms: Vec<Expr> = scope.into_iter().chain(clause.condition.clone()).collect();
        let when = |action, terms: Vec<Expr>| When {
            action,
            condition: (!terms.is_empty()).then(|| Expr::all(terms)),
            ..clause.clone()
        };
        if clause.action != Action::Update {
            clauses.push(when(clause.action, terms));
            continue;
        }
        if !clause.set.is_empty() {
            clauses.push(when(
                Action::Update,
                terms
                    .iter()
                    .cloned()
                    .chain([changes(table, &clause.set)])
                    .collect(),
            ));
        }
        // A row that would stay the same must not fall through to a later clause.
        if clause.set.is_empty()
            || intent.clauses[at + 1..]
                .iter()
                .any(|later| later.case == clause.case)
        {
            clauses.push(when(Action::Nothing, terms));
        }
    }
    let pruned = (!has_case(draft, Case::NotMatchedBySource))
        .then(|| prune::to_arrivals(draft))
        .flatten();
    let on = &Expr::all([matching(draft).0].into_iter().chain(scope).chain(pruned));
    Merge {
        table: &table.name,
        rows: &(&intent.staging()).into(),
        on,
        clauses: &clauses,
        overriding: intent.overriding(),
    }
    .to_string()
}

/// A direct MERGE passes over unchanged rows in silence, so they are what is left.
pub(super) fn count_unchanged(draft: &mut Draft<'_>) {
    if method(draft) == Some(Method::Direct) {
        let rows = &mut draft.done.rows;
        rows.unchanged = draft
            .found
            .staged
            .saturating_sub(draft.found.acted.unwrap_or(rows.inserted + rows.updated));
    }
}
