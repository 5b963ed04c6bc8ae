//! The steps that give a table's columns wider types.

use super::ddl;
use super::step::{Effect, Step};
use crate::sql::{Retype, WidenSequence};
use crate::table::{Column, Table};

/// Gives the table's columns the types of these `wider` ones.
pub(crate) fn widen(table: &Table, wider: &[Column]) -> Vec<Step> {
    let columns = &Vec::from_iter(wider.iter().map(|column| (&column.name, column.type_sql())));
    let retype = Retype {
        table: &table.name,
        columns,
    };
    let mut steps = vec![
        ddl::lock_out_readers(&table.name),
        Step::new("widen the columns", retype, Effect::Define),
    ];
    // Postgres widens the sequence of an identity column, but not that of a serial one.
    let old = wider.iter().filter_map(|column| table.column(&column.name));
    let serial = old.filter(|column| column.traits.default.is_some());
    for sequence in serial.filter_map(|column| column.traits.sequence.as_ref()) {
        let sequence = &sequence.name;
        steps.push(Step::new(
            "widen a sequence",
            WidenSequence { sequence },
            Effect::Define,
        ));
    }
    steps
}

/// Says what [`widen`] does.
pub(crate) fn warnings(table: &Table, wider: &[Column]) -> Vec<String> {
    let warning = |new: &Column| {
        let name = &new.name;
        let old = &table.column(name)?.ty.name;
        Some(format!(
            "column {name} is widened from {old} to {}",
            new.ty.name
        ))
    };
    wider.iter().filter_map(warning).collect()
}
