//! Says what is lost with a table that is recreated.

use std::collections::BTreeMap;

use super::key::KeyIndex;
use super::logical::LogicalWrite;
use crate::syntax::name::{Ident, listed};
use crate::table::{ColumnProperty, Table};

/// What goes with the `old` table, and is not made again.
pub(super) fn of(write: &LogicalWrite<'_>, old: &Table) -> Vec<String> {
    let belongings = &old.traits.belongings;
    let mut losses = belongings.of_table.clone();

    let mut columns = BTreeMap::<ColumnProperty, Vec<&Ident>>::new();
    for (property, column) in &belongings.of_columns {
        if !is_made_again(write, old, *property, column) {
            columns.entry(*property).or_default().push(column);
        }
    }
    for (property, columns) in columns {
        losses.push(format!("{} ({})", words(property), listed(columns)));
    }

    for kind in &belongings.of_partitions {
        let more = match kind.count {
            1 => String::new(),
            count => format!(" and {} more of that kind", count - 1),
        };
        losses.push(format!(
            "{} in partition {}{more}",
            kind.example, kind.partition
        ));
    }
    if old.tree.is_partitioned() && !write.table().tree.is_partitioned() {
        losses.push("its partitioning, since --partition-by is not given".to_owned());
    }
    losses
}

/// Says so to a person.
pub(super) fn dropping(old: &Table, losses: &[String]) -> String {
    let name = old.name.plainly();
    if losses.is_empty() {
        return format!("--recreate-table drops {name}");
    }
    format!(
        "--recreate-table drops {name}, and with it {}",
        listed(losses)
    )
}

/// Whether the new table's column gets this property too, from `--columns`, the source or the key.
fn is_made_again(
    write: &LogicalWrite<'_>,
    old: &Table,
    property: ColumnProperty,
    name: &Ident,
) -> bool {
    let Some((old, new)) = old.column(name).zip(write.table().column(name)) else {
        return false;
    };
    let is_same_type = new.ty.name == old.ty.name;
    let old = &old.traits;
    let new = &new.traits;
    let is_in_primary_key =
        write.key.index == Some(KeyIndex::Primary) && write.key.target.contains(name);
    match property {
        ColumnProperty::Limits => is_same_type,
        ColumnProperty::Identity => new.sequence.is_some() && new.default.is_none(),
        // A new serial column draws from a sequence of another name.
        ColumnProperty::Default if old.sequence.is_some() => new.sequence.is_some(),
        ColumnProperty::Default | ColumnProperty::Generation => {
            new.default == old.default && new.generated == old.generated
        }
        ColumnProperty::NotNull => new.not_null || is_in_primary_key,
        ColumnProperty::Collation => new.collation == old.collation,
    }
}

fn words(property: ColumnProperty) -> &'static str {
    match property {
        ColumnProperty::Limits => "the domain, length or precision of",
        ColumnProperty::Identity => "the identity of",
        ColumnProperty::Default => "the default of",
        ColumnProperty::Generation => "the expression of generated column",
        ColumnProperty::NotNull => "NOT NULL on",
        ColumnProperty::Collation => "the collation of",
    }
}
