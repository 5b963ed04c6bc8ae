//! The options that a random write may have beyond its mode, key and clauses.

use pgwright::NullKeys;

use super::dice::Dice;
use super::expr::Cond;
use super::generate::{list, value};
use super::oracle::State;
use super::row::{Col, STORED, UNSET};
use super::table::{Form, Table};
use super::write::{Feed, Kind, MayLack, Returning, Update, Write};

/// What a run must have covered.
pub const NAMES: [&str; 13] = [
    "insert_new",
    "delete",
    "update_only",
    "no_update",
    "update_set",
    "update_set that reads the target",
    "newer_by",
    "a partial key_index",
    "a key_index on an expression",
    "sparse",
    "allow_missing",
    "is_in",
    "returning",
];

/// Those of [`NAMES`] that a write uses.
pub fn used(write: &Write, state: &State) -> impl Iterator<Item = &'static str> {
    let update = &write.update;
    let mut indexes = state.table.iter().flat_map(|table| &table.unique);
    let index = indexes.find(|index| index.name.is_some() && index.name == write.key_index);
    let form = index.map(|index| index.form);
    let uses = [
        write.kind == Kind::InsertNew,
        write.kind == Kind::Delete,
        update.only.is_some(),
        !update.except.is_empty(),
        !update.set.is_empty() && !update.reads_target(),
        update.reads_target(),
        update.newer_by.is_some(),
        form == Some(Form::Partial),
        form == Some(Form::Expression),
        write.input.iter().any(|row| row.contains(&UNSET)),
        matches!(write.may_lack, MayLack::Only(_)),
        matches!(write.scope, Some(Cond::In(..))) && !write.scope_as_text,
        write.returning.is_some(),
    ];
    let pairs = NAMES.into_iter().zip(uses);
    pairs.filter_map(|(name, is_used)| is_used.then_some(name))
}

/// Chooses what the input holds and how it is matched. `table` is the one that the write keeps.
pub fn choose_input(dice: &mut Dice, write: &mut Write, table: Option<&Table>) {
    if write.missing.is_some() && dice.chance(50) {
        write.may_lack = MayLack::Only(dice.pick(&[Col::Q, Col::V]));
    }
    if write.scope.is_some() && dice.chance(40) {
        let column = dice.pick(&write.stored());
        write.scope = Some(list(dice, column));
    }
    if write.kind == Kind::Delete {
        write.null_keys = dice.maybe(40, |dice| dice.pick(&[NullKeys::Match, NullKeys::Distinct]));
    }
    let Some(table) = table else {
        return;
    };
    // A file's columns have no types of their own, so it fills only those that the table has.
    #[cfg(feature = "files")]
    if !write.has_op && dice.chance(25) {
        write.feed = Feed::Json;
    }
    if write.kind == Kind::Delete {
        let is_rust = matches!(write.feed, Feed::Slice | Feed::Stream);
        let has_shape = !is_rust || write.key == [(Col::Id, Col::Id)];
        write.keys_only = has_shape && !write.has_op && !write.key.is_empty() && dice.chance(70);
        return;
    }
    if write.kind.needs_index() && !table.unique.is_empty() {
        let index = dice.pick(&table.unique);
        let has_columns = index
            .columns
            .iter()
            .all(|column| write.missing != Some(*column));
        let percent = if index.form == Form::Plain { 25 } else { 80 };
        if index.name.is_some() && has_columns && dice.chance(percent) {
            write.key_index = index.name;
            write.key = index
                .columns
                .iter()
                .map(|column| (*column, *column))
                .collect();
            // Only ON CONFLICT can match as such an index does, so nothing may call for a MERGE.
            if index.form != Form::Plain {
                write.has_op = false;
                write.missing = write
                    .missing
                    .filter(|column| !table.not_null.contains(column));
                return;
            }
        }
    }
    if write.feed != Feed::Query && write.on.is_none() && dice.chance(35) {
        let key = key_columns(write, Some(table));
        let may_be_unset = |column: &Col| !key.contains(column) && write.missing != Some(*column);
        write.sparse = [Col::Q, Col::U, Col::V]
            .into_iter()
            .filter(may_be_unset)
            .collect();
    }
}

pub fn choose_update(dice: &mut Dice, write: &mut Write, table: Option<&Table>) {
    if !write.kind.updates() || write.listed {
        return;
    }
    let stored = write.stored();
    let some = |dice: &mut Dice| {
        let mut columns = vec![dice.pick(&stored), dice.pick(&stored), dice.pick(&stored)];
        columns.sort_by_key(|column| *column as usize);
        columns.dedup();
        columns
    };
    match dice.below(5) {
        0 => write.update.only = Some(some(dice)),
        1 => write.update.except = some(dice),
        _ => {}
    }
    let key = key_columns(write, table);
    let is_copied = |column: &Col| write.update.copies(*column) && !key.contains(column);
    // A condition with no column to update calls for a MERGE.
    if write.key_index.is_some() && !stored.iter().any(is_copied) {
        write.update = Update::default();
    }
    // A row whose key changes could be met again by a later input row.
    for column in [Col::V, Col::U, Col::P] {
        let is_free = !key.contains(&column) && !write.update.except.contains(&column);
        if is_free && dice.chance(if column == Col::V { 35 } else { 8 }) {
            let value = value(dice, column, &STORED, &stored);
            write.update.set.push((column, value));
        }
    }
    let column = dice.pick(&[Col::Ts, Col::V, Col::U]);
    if write.always_set().contains(&column) && dice.chance(25) {
        write.update.except.retain(|kept| *kept != column);
        write.update.newer_by = Some(column);
        write.order_by = None;
    }
}

pub fn choose_returning(dice: &mut Dice, write: &mut Write) {
    // Returned rows rule out the bulk methods, which need their share of the writes.
    write.returning = dice.maybe(35, |dice| match dice.below(6) {
        // Which changes come first depends on which of a repeated key's rows a delete names.
        0 if write.kind != Kind::Delete => Returning::Diff(1 + dice.below(6)),
        1 => Returning::Columns(vec![dice.pick(&STORED)]),
        2 => Returning::Columns(vec![Col::V, Col::Id]),
        _ => Returning::Columns(STORED.to_vec()),
    });
}

/// A file of JSON has only the columns that its rows name. Any other input comes as Rust rows or,
/// if it is not sparse, as a query.
#[cfg_attr(not(feature = "files"), expect(unused_variables))]
pub fn suit_feed(write: &mut Write) {
    #[cfg(feature = "files")]
    if write.feed == Feed::Json {
        let is_named = |column: &Col| write.input.iter().any(|row| column.of(row) != UNSET);
        let update = &write.update;
        let needs_all = !update.set.is_empty() || update.only.is_some();
        if write.input.is_empty() || (needs_all && !write.sparse.iter().all(is_named)) {
            write.feed = if write.sparse.is_empty() {
                Feed::Query
            } else {
                Feed::Slice
            };
        }
    }
}

/// The target's columns of the key, which may be the primary key.
fn key_columns(write: &Write, table: Option<&Table>) -> Vec<Col> {
    let primary = table.and_then(Table::primary_key);
    match primary {
        Some(primary) if write.key.is_empty() => primary.to_vec(),
        _ => write.key.iter().map(|(target, _)| *target).collect(),
    }
}
