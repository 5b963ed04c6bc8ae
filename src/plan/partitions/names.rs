//! Names new partitions. Only a bound identifies one, so a name is just for people.

use std::collections::HashSet;

use crate::error::Result;
use crate::plan::locked::LockedTable;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::sql::{Bound, Datum, Expr, TakenNames};
use crate::syntax::name::{Ident, Literal, stable_hash};
use crate::table::axis::Axis;
use crate::table::{Database, Growth, Key};

/// Leaves room for a number that makes the name unique, and for Postgres to name indexes after it.
const NAME_BYTES: usize = 50;

/// The bound to name a partition after. For a local day that is its date, and not its instant in UTC.
pub(super) fn shown_bound(bound: &Bound, growth: Growth) -> Bound {
    let local = || {
        let Bound::Range(from, to) = bound else {
            return None;
        };
        let start = Axis::Timestamptz.parse(from[0].text()?)?;
        let date = growth.calendar()?.date(start)?.to_string();
        Some(Bound::Range(vec![Datum::Value(date)], to.clone()))
    };
    local().unwrap_or_else(|| bound.clone())
}

/// The parent's name and the value, with a hash where the name does not tell the whole value.
pub(super) fn wanted(parent: &Ident, key: &Key, bound: &Bound, database: &Database) -> Ident {
    let value = match bound {
        Bound::Range(from, _) if from[0] == Datum::Min => Some("min".to_owned()),
        Bound::List(values) | Bound::Range(values, _) => key.parts[0].report(values[0].text()).1,
        Bound::Hash { remainder, .. } => Some(format!("h{remainder}")),
        Bound::Default => None,
    };
    let mut value = value.as_deref().unwrap_or("null");
    if key.parts[0].axis.is_some() {
        value = value.trim_end_matches('Z').trim_end_matches("T00:00:00");
    }
    let words: Vec<&str> = value
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let words = words.join("_");
    // An encoding may have a capital without its small letter: LATIN5 lacks that of İ.
    let words = if database.lacks_characters {
        words.to_ascii_lowercase()
    } else {
        words.to_lowercase()
    };
    let name = format!("{}_{words}", parent.as_str());
    if shortened(&name, NAME_BYTES, database) == name && value.starts_with(char::is_alphanumeric) {
        return Ident::new(name);
    }
    let hash = stable_hash(&format!("{parent} {value}")) as u32;
    let prefix = shortened(&name, NAME_BYTES - 9, database).trim_end_matches('_');
    Ident::new(format!("{prefix}_{hash:08x}"))
}

/// As much of `name` as is sure to fit in so many `bytes` of the database's encoding.
fn shortened<'n>(name: &'n str, bytes: usize, database: &Database) -> &'n str {
    let mut used = 0;
    for (at, character) in name.char_indices() {
        // No encoding takes more than four bytes, but some take more than UTF-8 does.
        let may_be_wider = database.lacks_characters && !character.is_ascii();
        used += if may_be_wider {
            4
        } else {
            character.len_utf8()
        };
        if used > bytes {
            return &name[..at];
        }
    }
    name
}

/// Asks which names are in use among those that the new partitions might get.
pub(crate) fn taken(locked: &LockedTable) -> Program<'static, HashSet<String>> {
    let added = &locked.table.tree.nodes[locked.first_added..];
    if added.is_empty() {
        return Program::ready(HashSet::new());
    }
    let names: Vec<Expr> = added
        .iter()
        .map(|node| Expr::literal(node.name.name.as_str()))
        .collect();
    let sql = TakenNames {
        schema: Literal(locked.table.name.schema.as_str()),
        names: &names,
    };
    let step = Step::new("see which partition names are in use", sql, Effect::Probe);
    Program::query(step, HashSet::new(), |rows| {
        Ok(rows.iter().map(|row| row.get(0)).collect::<Result<_>>()?)
    })
}

/// Puts a number after each new partition's name that is `taken`.
pub(crate) fn make_unique(mut locked: LockedTable, mut taken: HashSet<String>) -> LockedTable {
    // Changing the tree would copy it.
    if locked.first_added == locked.table.tree.nodes.len() {
        return locked;
    }
    // A plan has not dropped the partitions of a table that is recreated, but the write will.
    if let Some(old) = locked.catalog.table.as_ref().filter(|_| locked.is_new(0)) {
        for node in &old.tree.nodes[1..] {
            taken.remove(node.name.name.as_str());
        }
    }
    for node in &mut locked.table.tree.nodes[locked.first_added..] {
        let wanted = node.name.name.as_str();
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        node.name.name = Ident::new(name);
    }
    locked
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::days;

    #[test]
    fn a_name_gets_a_hash_where_it_cannot_tell_the_value() {
        let table = days();
        let name = |value: Option<&str>| {
            let bound = Bound::List(vec![Datum::of(value)]);
            wanted(
                &table.name.name,
                &table.tree.keys[0],
                &bound,
                &Database::default(),
            )
            .as_str()
            .to_owned()
        };
        assert_eq!([name(Some("7")), name(None)], ["t_7", "t_null"]);
        assert!(name(Some("-7")).starts_with("t_7_"));
        let long = ["8", "9"].map(|last| name(Some(&("1".repeat(60) + last))));
        assert!(long[0] != long[1] && long[0].len() <= NAME_BYTES);
    }
}
