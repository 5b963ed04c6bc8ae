//! What the load and the table's shape say against the bulk methods.

use postgres_types::Kind;

use super::load_table::SYSTEM_COLUMNS;
use super::{numbers, rewrite};
use crate::plan::failure::Escalation;
use crate::plan::logical::LogicalWrite;
use crate::plan::modes;
use crate::plan::obstacles::{Obstacles, Reason};
use crate::plan::program::Program;
use crate::plan::rules::Deletes;
use crate::plan::sequences;
use crate::plan::step::{Effect, Step};
use crate::report::Method;
use crate::request::bulk::Bulk;
use crate::sql::{self, Bound, Expr, UnstableFunction};
use crate::syntax::lexer;
use crate::table::{Column, DefaultEffect, Key, PartitionStrategy, PartitionTree, Table};

/// What is known against the bulk methods before any row is read.
pub(crate) fn known(write: &LogicalWrite<'_>, escalation: &Escalation) -> Obstacles {
    if let Some(reason) = escalation.no_bulk.clone().or_else(|| switched_off(write)) {
        return Obstacles::all(reason);
    }
    let mut obstacles = modes::of(&write.load.mode).obstacles(write);
    obstacles.add(of_table(write, write.table()));
    obstacles
}

/// Why the write takes no bulk method at all, whatever its mode and its rows.
pub(crate) fn switched_off(write: &LogicalWrite<'_>) -> Option<Reason> {
    let why = if write.context.is_script {
        "a script holds only the mode's own statements"
    } else if write.wanted.is_some() || write.context.seeks_failing_row {
        "the changed rows are to be returned"
    } else if write.context.bulk == Bulk::Never {
        "bulk methods are switched off"
    } else if write.is_distributed() {
        "Citus manages the table"
    } else {
        return None;
    };
    Some(Reason::new(why))
}

pub(crate) fn of_table(write: &LogicalWrite<'_>, table: &Table) -> Obstacles {
    let mut obstacles = against_all(write, table).map_or(Obstacles::NONE, Obstacles::all);
    if let Some(reason) = against_load_tables(write, table) {
        obstacles.add(Obstacles::against(Method::Attach, reason.clone()));
        obstacles.add(Obstacles::against(Method::Swap, reason));
    }
    if !table.tree.is_partitioned() {
        let reason = Reason::new("the table has no partitions");
        obstacles.add(Obstacles::against(Method::Swap, reason.clone()));
        // A new table stands in for its own load table.
        if !write.creates() {
            obstacles.add(Obstacles::against(Method::Attach, reason));
        }
    } else if let Some(name) = &write.catalog.database.event_trigger {
        // It would see a load table made and renamed, where it expects a partition.
        let reason = Reason::new(format!("the database has the event trigger {name}"));
        obstacles.add(Obstacles::against(Method::Attach, reason));
    }
    if let Some(reason) = against_copy(write) {
        obstacles.add(Obstacles::against(Method::Copy, reason));
    }
    if let Some(reason) = against_swap(write) {
        obstacles.add(Obstacles::against(Method::Swap, reason));
    }
    obstacles
}

fn against_all(write: &LogicalWrite<'_>, table: &Table) -> Option<Reason> {
    let tree = &table.tree;
    // The rows come in several COPYs.
    let differs_by_statement =
        |column: &&Column| column.traits.default_effect == DefaultEffect::PerStatement;
    // The check on staged rows cannot know its value, and that on loaded rows would.
    let is_drawn_and_tested = |column: &&Column| {
        let derives_from_it = |other: &&Column| {
            let sql = other.traits.default.as_deref().unwrap_or_default();
            other.name == column.name || (other.traits.generated && column.appears_in(sql))
        };
        let is_tested = |scope: &Expr| {
            let mut derived = table.columns.iter().filter(derives_from_it);
            derived.any(|other| other.appears_in(&scope.to_string()))
        };
        column.draws_from_sequence() && write.scope.as_ref().is_some_and(is_tested)
    };
    // The server can name the constraints of any other table, but a plan has not made this one.
    let mut definitions = write.columns.definitions.iter();
    let gains_trigger =
        definitions.find_map(|definition| constraint_with_trigger(&definition.to_string()));

    let why = if table.traits.root.is_some() {
        "the table is a partition itself".to_owned()
    } else if tree.keys.iter().rev().skip(1).any(is_hash) {
        "the table has a HASH level above another".to_owned()
    } else if !has_even_levels(tree) {
        "the table's partitions differ in their levels".to_owned()
    } else if let Some(column) = table
        .partition_columns()
        .into_iter()
        .find(|column| !write.stores(&column.name))
    {
        format!("the input lacks the partition column {}", column.name)
    } else if let Some(column) = sequences::beyond_client(write, table) {
        format!(
            "the column {} has a sequence, and is no integer",
            column.name
        )
    } else if let Some(column) = write.absent_columns().find(differs_by_statement) {
        format!(
            "the default of {} may depend on how the rows come in",
            column.name
        )
    } else if let Some(column) = write.absent_columns().find(is_drawn_and_tested) {
        format!(
            "the predicate reads {}, which comes from a sequence",
            column.name
        )
    } else if !write.key.is_empty() && !write.creates() && !write.key_fixes_partition(table) {
        let mut columns = table.partition_columns().into_iter();
        if columns.all(|column| write.key.matches_itself(&column.name)) {
            "rows with equal keys may lie in different partitions".to_owned()
        } else {
            "the key does not hold the partition columns".to_owned()
        }
    } else if let Some(constraint) = gains_trigger
        && (tree.is_partitioned() || !write.creates())
    {
        format!("the table gets {constraint}")
    } else {
        return None;
    };
    Some(Reason::new(why))
}

/// What holds against attach and swap, which both fill a table of their own for one partition.
fn against_load_tables(write: &LogicalWrite<'_>, table: &Table) -> Option<Reason> {
    if write.load.target.no_create {
        Some(Reason::new("--no-create is given"))
    } else if table.tree.keys.iter().any(is_hash) {
        Some(Reason::new("the table has a HASH level"))
    } else {
        numbers::against_drawing(write, table)
    }
}

fn is_hash(key: &Key) -> bool {
    key.strategy == PartitionStrategy::Hash
}

/// The kind of constraint in a column's or a table's `definition` that a trigger enforces.
fn constraint_with_trigger(definition: &str) -> Option<&'static str> {
    let words = lexer::words(definition);
    let is_deferrable = words.windows(2).any(|pair| {
        let before = pair[0].1.as_str();
        match pair[1].1.as_str() {
            "deferrable" => before != "not",
            "deferred" => before == "initially",
            _ => false,
        }
    });
    if lexer::has_keyword(definition, &["references"]) {
        Some("a foreign key")
    } else if is_deferrable {
        Some("a deferrable constraint")
    } else {
        None
    }
}

/// Whether every way down the tree passes the same keys in the same order.
fn has_even_levels(tree: &PartitionTree) -> bool {
    let keys_follow_depth = tree
        .rules
        .iter()
        .map(|rule| rule.key)
        .eq(0..tree.keys.len());
    keys_follow_depth
        && tree.nodes.iter().all(|node| {
            node.key.is_some() || node.depth == tree.keys.len() || node.bound == Bound::Default
        })
}

fn against_copy(write: &LogicalWrite<'_>) -> Option<Reason> {
    let traits = &write.table().traits;
    let deletes_are_seen = traits.delete_triggers || !traits.referrers.is_empty();
    let why = if write.creates() {
        "the table is new"
    } else if write.asks_for_swap() {
        "--strategy swap is given"
    } else if write.rules.deletes == Deletes::Groups && deletes_are_seen {
        // Each partition has a DELETE of its own, after the COPYs into others.
        "a trigger or a foreign key acts on the rows that are deleted"
    } else {
        beyond_copy(write.table(), &write.scope.as_ref()?.to_string())?
    };
    Some(Reason::new(why))
}

/// Why a predicate cannot be the WHERE of a COPY, which sees a row before it is complete.
fn beyond_copy(table: &Table, predicate: &str) -> Option<&'static str> {
    let mentions = &lexer::mentioned_in(predicate);
    // The table's own name may stand for the whole row.
    let is_read =
        |column: &Column| mentions(column.name.as_str()) || mentions(table.name.name.as_str());
    let mut generated = table
        .columns
        .iter()
        .filter(|column| column.traits.generated);
    if lexer::has_keyword(predicate, &["select", "table", "values"]) {
        Some("the predicate has a subquery")
    } else if SYSTEM_COLUMNS.into_iter().any(mentions) {
        Some("the predicate reads a system column")
    } else if generated.any(is_read) {
        Some("the predicate may read a generated column")
    } else {
        None
    }
}

/// Asks whether the predicate may read a table through a function. Direct COPY tries it on the rows
/// only after the DELETE, when it might mean something else.
pub(crate) fn unstable_predicate(write: &LogicalWrite<'_>) -> Program<'static, Option<Reason>> {
    let names = write
        .scope
        .iter()
        .filter_map(|scope| lexer::names(&scope.to_string()));
    let names: Vec<Expr> = names.flatten().map(|name| Expr::literal(&name)).collect();
    if names.is_empty() {
        return Program::ready(None);
    }
    let sql = UnstableFunction { names: &names };
    let step = Step::new("see what the predicate calls", sql, Effect::Probe);
    Program::query(step, None, |rows| {
        let reason = rows.first().map(|row| row.get::<&str>(0)).transpose()?;
        Ok(reason.map(Reason::new))
    })
}

fn against_swap(write: &LogicalWrite<'_>) -> Option<Reason> {
    if !write.asks_for_swap() {
        return Some(Reason::new("only --strategy swap exchanges partitions"));
    }
    if let Some(absent) = write.absent_columns().next() {
        let name = &absent.name;
        return Some(Reason::new(format!("the input lacks the column {name}")));
    }
    rewrite::against(write).filter(|_| write.rules.matches_rows())
}

/// Fails if the domain of a column that the input lacks refuses NULL. INSERT finds that out by
/// itself, but COPY stores the NULL unchecked.
pub(crate) fn absent_domains(write: &LogicalWrite<'_>) -> Program<'static, ()> {
    let is_unchecked = |column: &&Column| {
        matches!(column.ty.wire.kind(), Kind::Domain(_)) && column.traits.default.is_none()
    };
    let nulls: Vec<Expr> = write
        .absent_columns()
        .filter(is_unchecked)
        .map(|column| Expr::word("NULL").cast(&column.ty.name).is("NULL"))
        .collect();
    if nulls.is_empty() {
        return Program::nothing();
    }
    let step = Step::new(
        "see that the absent columns may be NULL",
        sql::subquery(&nulls, None, None),
        Effect::Probe,
    );
    Program::query(step, (), |_| Ok(()))
}
