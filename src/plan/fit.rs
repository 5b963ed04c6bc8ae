//! The schema rule: whether a source's columns fit the table, and what the table needs if so.

use postgres_types::{Kind, Type};

use super::offer::{Offer, Offered};
use crate::error::{Error, ErrorKind, Result};
use crate::source::feed::Declared;
use crate::sql::Expr;
use crate::syntax::name::{Ident, TableName, closest, listed};
use crate::table::types::base_of;
use crate::table::{Column, Table};

/// A source that fits.
#[derive(Debug)]
pub(crate) struct Fit {
    /// The table as it is once created or added to.
    pub table: Table,
    /// The source's columns in its order, with the table's names and types.
    pub input: Vec<Column>,
    /// The types that the rows arrive in, if the server has to convert some.
    pub raw: Option<Vec<Column>>,
    /// The input columns that the table stores.
    pub stored: Vec<Ident>,
    /// The definitions of a new table, or of the columns to add.
    pub definitions: Vec<Expr>,
    pub creates: bool,
}

impl Offer<'_> {
    /// `defined` is what the server made of [`Offer::definitions`].
    pub fn fit(&self, name: &TableName, defined: Option<&Table>) -> Result<Fit> {
        let mut table = self
            .kept
            .cloned()
            .unwrap_or_else(|| Table::planned(name.clone(), Vec::new()));
        let mut differences = Vec::new();
        let (mut input, mut raw, mut definitions) = (Vec::new(), Vec::new(), Vec::new());
        for offered in &self.columns {
            let name = &offered.name;
            let stated = defined
                .filter(|_| offered.definition.is_some())
                .and_then(|table| table.column(name));
            if offered.column.is_none() && !offered.excluded && !self.changes_schema() {
                let unfilled = table
                    .columns
                    .iter()
                    .filter(|column| self.columns.iter().all(|given| given.name != column.name));
                let guess = closest(name.as_str(), unfilled.map(|column| column.name.as_str()));
                let guess = guess
                    .map(|meant| format!("did you mean {meant}? Else "))
                    .unwrap_or_default();
                differences.push(format!(
                    "the table has no column {name} ({guess}--add-columns adds it, --exclude drops it)"
                ));
                continue;
            }
            let column = offered.column.as_ref().or(stated).or(offered.own.as_ref()).ok_or_else(|| {
                Error::invalid_options(format!(
                    "no Postgres type is known for {name}. State one in record! or with --columns"
                ))
            })?;
            differences.extend(retyped_by_flag(stated, column));
            if column.traits.generated {
                differences.push(format!(
                    "{name} is generated, so the input must not bring it (--exclude drops it)"
                ));
            }
            let staged = column.alike(name.clone());
            match self.arrival(offered, column) {
                Ok(arrives) => raw.push(arrives.alike(name.clone())),
                Err(difference) => differences.push(difference),
            }
            if offered.column.is_none() && !offered.excluded {
                definitions.extend(offered.defined());
                table.columns.push(if stated.is_some() {
                    column.clone()
                } else {
                    staged.clone()
                });
            }
            input.push(staged);
        }

        let stored = || self.columns.iter().filter(|column| !column.excluded);
        for extra in &self.extras {
            let stated = defined.and_then(|table| table.column(&extra.name));
            match (table.find(extra.name.as_str()), stated) {
                (Some(column), _) => differences.extend(retyped_by_flag(stated, column)),
                (None, Some(stated)) if self.kept.is_none() || self.load.target.add_columns => {
                    if !(extra.of_mode
                        || stated.fills_itself()
                        || self.load.target.allow_missing_columns)
                    {
                        return Err(Error::invalid_options(format!(
                            "--columns names {}, but the input's columns are {}. If the table should have it all \
                             the same, pass --allow-missing-columns",
                            extra.name,
                            listed(self.columns.iter().map(|column| &column.name))
                        )));
                    }
                    definitions.push(Expr::from(&extra.name).then(&extra.definition));
                    table.columns.push(stated.clone());
                }
                _ => differences.push(format!(
                    "the table has no column {} (--add-columns adds it)",
                    extra.name
                )),
            }
        }
        let supplied = |column: &&Column| {
            stored().any(|offered| offered.name == column.name)
                || self
                    .extras
                    .iter()
                    .any(|extra| extra.of_mode && extra.name == column.name)
                || column.fills_itself()
                || self.load.target.allow_missing_columns
        };
        differences.extend(
            table
                .columns
                .iter()
                .filter(|column| !supplied(column))
                .map(|column| {
                    format!(
                        "the input lacks {} (--allow-missing-columns lets it)",
                        column.name
                    )
                }),
        );
        if !differences.is_empty() {
            let message = format!(
                "the input does not fit {}: {}",
                name.plainly(),
                differences.join("; ")
            );
            return Err(Error::new(ErrorKind::SchemaMismatch, message));
        }
        if stored().next().is_none() {
            return Err(Error::invalid_options(
                "the input has no column for the table to store",
            ));
        }
        if self.kept.is_none() {
            definitions = self.definitions_of(stored());
            table.traits.unique = defined
                .map(|table| table.traits.unique.clone())
                .unwrap_or_default();
        }
        name_sequences(&mut table, self.kept.map_or(0, |kept| kept.columns.len()));
        let converts = raw
            .iter()
            .zip(&input)
            .any(|(raw, staged)| raw.ty.name != staged.ty.name);
        let stored = stored().map(|column| column.name.clone()).collect();
        Ok(Fit {
            table,
            input,
            raw: converts.then_some(raw),
            stored,
            definitions,
            creates: self.kept.is_none(),
        })
    }

    /// The column whose type `offered` travels in on its way to `column`, or why it cannot.
    fn arrival<'c>(&self, offered: &'c Offered, column: &'c Column) -> Result<&'c Column, String> {
        let own = offered.own.as_ref();
        let same = || own.is_some_and(|own| counts_as(own, column, !self.on_server));
        let fits = match offered.declared {
            Declared::Text => true,
            Declared::Typed(_) => same(),
            Declared::Rust { fits, stated, .. } => {
                fits(&column.ty.wire) && (stated.is_none() || same())
            }
        };
        // `--columns` on a new column is as plain a request as `--cast`.
        let casts = self.load.target.cast || offered.definition.is_some();
        let (name, wanted) = (&offered.name, &column.ty.name);
        match own {
            _ if fits && !self.on_server => Ok(column),
            Some(own) if own.ty.name == *wanted && !fits => Err(format!(
                "the Rust type of {name} cannot be written as {wanted}"
            )),
            Some(own) if fits || casts => Ok(own),
            Some(own) => {
                // No assignment cast leads from a string to another type, and a bare NULL or 'literal' in a query is one.
                let remedy = if own.traits.string {
                    "convert it in the source"
                } else {
                    "--cast converts it"
                };
                Err(format!(
                    "{name} is {} in the input and {wanted} in the table ({remedy})",
                    own.ty.name
                ))
            }
            None => Err(format!(
                "the Rust type of {name} cannot be written as {wanted}"
            )),
        }
    }
}

fn retyped_by_flag(stated: Option<&Column>, column: &Column) -> Option<String> {
    let stated = stated.filter(|stated| stated.ty.name != column.ty.name)?;
    Some(format!(
        "{} is {} in --columns and {} in the table",
        column.name, stated.ty.name, column.ty.name
    ))
}

/// Whether a source that says `own` says nothing against `column`. `encoded` values go through our encoders.
fn counts_as(own: &Column, column: &Column, encoded: bool) -> bool {
    let element = |column: &Column| match column.ty.base().kind() {
        Kind::Array(element) => (true, base_of(element).clone()),
        _ => (false, column.ty.base().clone()),
    };
    let ((own_array, from), (array, to)) = (element(own), element(column));
    let parsed =
        matches!(to, Type::UUID | Type::JSON | Type::JSONB) || matches!(to.kind(), Kind::Enum(_));
    let loosely = (own.traits.string && (column.traits.string || (encoded && parsed)))
        || (encoded && from == Type::JSONB && to == Type::JSON)
        || (own.ty.modifier < 0 && from == to && from != Type::UNKNOWN);
    own.ty.base_name == column.ty.base_name || (own_array == array && loosely)
}

/// Gives the sequences of the columns from `first` on the names that Postgres will most likely choose.
fn name_sequences(table: &mut Table, first: usize) {
    for column in &mut table.columns[first..] {
        if let Some(sequence) = &mut column.traits.sequence {
            let name = Ident::new(format!(
                "{}_{}_seq",
                table.name.name.as_str(),
                column.name.as_str()
            ));
            sequence.name = TableName {
                schema: table.name.schema.clone(),
                name,
            };
        }
    }
}
