//! Gives a source's columns the names that the rest of a write knows them by.

use heck::ToSnakeCase;

use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::request::load::Load;
use crate::request::shaping::Shaping;
use crate::source::feed::{ABSENT, Remarks, SourceColumn};
use crate::syntax::name::{self, listed};
use crate::table::{Column, Table};

/// The columns under their new names. `kept` is the table, unless the write makes one.
pub(super) fn named(
    load: &Load,
    kept: Option<&Table>,
    source: &[SourceColumn],
    remarks: &Remarks,
) -> Result<Vec<SourceColumn>> {
    let mut columns = source.to_vec();
    for (at, column) in columns.iter_mut().enumerate() {
        if load.shaping.snake_case && column.name != ABSENT {
            column.name = column.name.to_snake_case();
        }
        if column.name.trim().is_empty() {
            column.name = SourceColumn::name_by_position(at);
        }
    }
    let renamed = rename(&load.shaping, source, &mut columns)?;

    let mut keeps_spare = remarks.spare.is_some_and(|at| renamed.contains(&at));
    if let Some(table) = kept.filter(|_| remarks.by_position > 0) {
        let is_excluded = |at: &usize| {
            let mut excluded = load.exclude.iter();
            excluded.any(|wanted| position(wanted, &columns) == Some(*at))
        };
        let is_open = |at: &usize| !renamed.contains(at) && !is_excluded(at);
        let open: Vec<usize> = (0..remarks.by_position).filter(is_open).collect();
        let spare = remarks.spare.filter(is_open);
        let trusts_spare = remarks.trusts_spare;
        keeps_spare |= fill_by_position(load, table, &mut columns, open, spare, trusts_spare)?;
    } else if let Some(at) = remarks.spare {
        keeps_spare |= match kept {
            Some(table) => table.find(&columns[at].name).is_some(),
            None => remarks.trusts_spare,
        };
    }
    if let Some(at) = remarks.spare {
        let mut excluded = load.exclude.iter();
        if !keeps_spare && !excluded.any(|wanted| position(wanted, &columns) == Some(at)) {
            columns.remove(at);
        }
    }
    check_doubt(load, kept, &columns, remarks)?;
    Ok(columns)
}

/// What the source's column `given` is called after it has been renamed.
pub(crate) fn new_name(shaping: &Shaping, given: &str) -> String {
    let old_names = shaping.renamed.iter().map(|(from, _)| from.as_str());
    match name::find(given, old_names) {
        Some(at) => shaping.renamed[at].1.clone(),
        None if shaping.snake_case => given.to_snake_case(),
        None => given.to_owned(),
    }
}

fn position(wanted: &str, columns: &[SourceColumn]) -> Option<usize> {
    name::find(wanted, columns.iter().map(|column| column.name.as_str()))
}

/// Returns the positions of the renamed columns. All old names are looked up first, so two columns
/// can change places.
fn rename(
    shaping: &Shaping,
    source: &[SourceColumn],
    columns: &mut [SourceColumn],
) -> Result<Vec<usize>> {
    let mut renamed = Vec::new();
    for (from, _) in &shaping.renamed {
        let Some(at) = position(from, source).or_else(|| position(from, columns)) else {
            let names = source.iter().map(|column| column.name.as_str());
            let choices = name::choices(from, names.filter(|name| *name != ABSENT));
            return Err(Error::invalid_options(message!(
                "{} names {from}, but the input's columns are {choices}",
                OptionName::Rename
            )));
        };
        if renamed.contains(&at) {
            return Err(Error::invalid_options(message!(
                "{} names {from} twice. To copy a column, use {}",
                OptionName::Rename,
                OptionName::Derive
            )));
        }
        renamed.push(at);
    }
    for (at, (_, to)) in renamed.iter().zip(&shaping.renamed) {
        columns[*at].name.clone_from(to);
    }
    Ok(renamed)
}

/// Names the `open` columns after the table's, in order, as COPY does. Returns whether the `spare`
/// one is needed too.
fn fill_by_position(
    load: &Load,
    table: &Table,
    columns: &mut [SourceColumn],
    mut open: Vec<usize>,
    spare: Option<usize>,
    trusts_spare: bool,
) -> Result<bool> {
    let has_name = |at: &usize| !open.contains(at) && Some(*at) != spare;
    let named = (0..columns.len()).filter(has_name);
    let mut not_in_file: Vec<&str> = named.map(|at| columns[at].name.as_str()).collect();
    not_in_file.extend(load.target.allow_missing.iter().map(String::as_str));
    let places_without = |others: &[&str]| -> Vec<&Column> {
        let is_in_file = |column: &&Column| {
            !column.traits.generated && !others.iter().any(|name| table.find(name) == Some(column))
        };
        table.columns.iter().filter(is_in_file).collect()
    };
    // A derived column that reads itself replaces a field of the file. But its name may be just a
    // word of the SQL, as in `extract(year FROM d)`, and then the file has no field for it.
    let reads_itself = |(name, sql): &&(String, String)| {
        let column = table.find(name);
        column.is_some_and(|column| column.appears_in(sql))
    };
    let (replacing, added): (Vec<_>, Vec<_>) = load.shaping.derived.iter().partition(reads_itself);
    not_in_file.extend(added.iter().map(|(name, _)| name.as_str()));
    let mut places = places_without(&not_in_file);
    let may_be_short = load.target.allow_missing_columns;
    if !may_be_short && spare.is_none() && places.len() == open.len() + replacing.len() {
        not_in_file.extend(replacing.iter().map(|(name, _)| name.as_str()));
        places = places_without(&not_in_file);
    }

    let needs_spare =
        spare.is_some() && places.len() > open.len() && (trusts_spare || !may_be_short);
    open.extend(spare.filter(|_| needs_spare));
    if open.len() > places.len() || (open.len() < places.len() && !may_be_short) {
        let fields = open.len();
        let name = table.name.plainly();
        let count = places.len();
        let places = listed(places.iter().map(|column| &column.name));
        let message = message!(
            "the input has {fields} columns with no header, and {name} has {count} to fill \
             ({places}). Say which the input has with {}",
            OptionName::Names
        );
        return Err(Error::of(ErrorKind::SchemaMismatch, message));
    }
    for (at, place) in open.into_iter().zip(places) {
        place.name.as_str().clone_into(&mut columns[at].name);
    }
    Ok(needs_spare)
}

/// A first row that reads as data is a header all the same if the table has columns of those names.
fn check_doubt(
    load: &Load,
    kept: Option<&Table>,
    columns: &[SourceColumn],
    remarks: &Remarks,
) -> Result<()> {
    let Some((place, why)) = &remarks.doubt else {
        return Ok(());
    };
    let is_known = |column: &SourceColumn| {
        column.name == ABSENT
            || load.exclude.contains(&column.name)
            || kept.is_some_and(|table| table.find(&column.name).is_some())
    };
    if columns.iter().all(is_known) {
        return Ok(());
    }
    Err(Error::input(why).at_place(place))
}
