//! Pairs a source's columns with the table's, and finds the types that are still to be learnt.

use crate::error::{Error, OptionName, Result, message};
use crate::request::load::Load;
use crate::source::MAX_COLUMNS;
use crate::source::feed::{ABSENT, Declared, SourceColumn};
use crate::sql::{Expr, expr};
use crate::syntax::name::{self, Ident};
use crate::table::{Column, Table};

/// The names that statements use beside the user's own, each after `pgwright_`.
const RESERVED: [&str; 7] = ["row", "clause", "table", "tid", "xmin", "rank", "change"];
/// The words that begin a table constraint.
const CONSTRAINTS: [&str; 6] = [
    "primary",
    "unique",
    "check",
    "constraint",
    "foreign",
    "exclude",
];

pub(crate) struct ColumnBinder<'a> {
    pub(super) load: &'a Load,
    /// The table, unless it is missing or about to be dropped.
    pub(super) kept: Option<&'a Table>,
    pub(super) columns: Vec<InputColumn>,
    /// Definitions of other columns than the source's.
    pub(super) extras: Vec<ExtraColumn>,
    pub(super) constraints: Vec<Expr>,
    /// Whether a query brings the columns, so that no encoder of ours stands between them and the
    /// table.
    pub(super) on_server: bool,
    /// Whether the last column is [`ABSENT`].
    pub(super) is_sparse: bool,
    /// Whether the rows may be stored, so that they must be fit for that.
    pub(super) stores_rows: bool,
}

pub(super) struct InputColumn {
    /// As the table spells it.
    pub name: Ident,
    pub declared: Declared,
    pub excluded: bool,
    /// The table's column for it.
    pub column: Option<Column>,
    /// What follows its name in the load's definitions.
    pub definition: Option<Expr>,
    /// The type that it has by itself, where that matters.
    pub own: Option<Column>,
}

pub(super) struct ExtraColumn {
    pub name: Ident,
    pub definition: Expr,
    /// Whether the mode fills it.
    pub of_mode: bool,
}

impl<'a> ColumnBinder<'a> {
    pub(super) fn new(
        load: &'a Load,
        kept: Option<&'a Table>,
        source: &[SourceColumn],
    ) -> Result<Self> {
        let mut binder = Self {
            load,
            kept,
            columns: pair_up(source, kept)?,
            extras: Vec::new(),
            constraints: Vec::new(),
            on_server: false,
            is_sparse: false,
            stores_rows: true,
        };
        if let Some(last) = binder.columns.last_mut()
            && load.sparse
            && last.name.as_str() == ABSENT
        {
            last.excluded = true;
            last.column = None;
            binder.is_sparse = true;
        }
        for wanted in &load.exclude {
            binder.exclude(wanted, source)?;
        }
        if let Some(definitions) = &load.target.columns {
            binder.define(definitions, false)?;
        }
        Ok(binder)
    }

    /// The columns of a query, which the server has described.
    pub(super) fn of_query(
        load: &'a Load,
        kept: Option<&'a Table>,
        described: &[Column],
    ) -> Result<Self> {
        let declare = |column: &Column| SourceColumn {
            name: column.name.as_str().to_owned(),
            declared: Declared::Typed(column.ty.name.clone()),
        };
        let source: Vec<SourceColumn> = described.iter().map(declare).collect();
        let mut binder = Self {
            on_server: true,
            ..Self::new(load, kept, &source)?
        };
        for (at, column) in described.iter().enumerate() {
            binder.learn(at, column);
        }
        Ok(binder)
    }

    /// For a mode that may not store the rows, and then needs only their key.
    pub fn storing_rows(self, stores_rows: bool) -> Self {
        Self {
            stores_rows,
            ..self
        }
    }

    fn exclude(&mut self, wanted: &str, source: &[SourceColumn]) -> Result<()> {
        let names = || source.iter().map(|column| column.name.as_str());
        let Some(at) = name::find(wanted, names()) else {
            let choices = name::choices(wanted, names());
            return Err(Error::invalid_options(message!(
                "{} {wanted}: the input's columns are {choices}",
                OptionName::Exclude
            )));
        };
        let column = &mut self.columns[at];
        column.excluded = true;
        // Text that is matched against a column is best read as that column's type.
        let pair = self
            .load
            .mode
            .key
            .iter()
            .find(|(_, source)| name::find(source, names()) == Some(at));
        let matched = pair
            .and_then(|(target, _)| self.kept?.find(target))
            .cloned();
        let namesake = column.column.take();
        if matches!(column.declared, Declared::Text) {
            column.own = matched.or(namesake);
        }
        Ok(())
    }

    /// Takes definitions as in CREATE TABLE, from the load or `of_mode`.
    pub(super) fn define(&mut self, definitions: &str, of_mode: bool) -> Result<()> {
        let option = OptionName::Columns;
        for item in expr::list(definitions, option, "a list such as \"id int, zip text\"")? {
            let malformed = || {
                Error::invalid_options(message!(
                    "{}: {item:?} is not a name followed by a type",
                    option
                ))
            };
            let (name, quoted, rest) = Ident::take(item).ok_or_else(malformed)?;
            let at = name::find(
                name.as_str(),
                self.columns.iter().map(|column| column.name.as_str()),
            );
            if at.is_none() && !quoted && CONSTRAINTS.contains(&&*name.as_str().to_lowercase()) {
                self.constraints.push(Expr::fragment(item));
                continue;
            }
            if rest.trim().is_empty() {
                return Err(malformed());
            }
            let definition = Expr::fragment(rest.trim());
            if let Some(at) = at {
                if self.columns[at].definition.replace(definition).is_some() {
                    return Err(Error::invalid_options(message!(
                        "{} defines {name} twice",
                        option
                    )));
                }
            } else if let Some(fault) = name.fault() {
                return Err(Error::invalid_options(message!("{}: {fault}", option)));
            } else {
                self.extras.push(ExtraColumn {
                    name,
                    definition,
                    of_mode,
                });
            }
        }
        Ok(())
    }

    /// Whether the write creates the table or adds to it.
    pub fn changes_schema(&self) -> bool {
        self.kept.is_none()
            || (self.load.target.add_columns && self.columns.iter().any(InputColumn::is_new))
    }

    /// The positions of the text columns whose types must be inferred.
    pub fn to_infer(&self) -> Vec<usize> {
        let changes_schema = self.changes_schema();
        self.positions(|column| {
            (column.excluded || changes_schema)
                && column.is_undefined_text()
                && column.known().is_none()
        })
    }

    /// Takes the inferred types. Returns each column whose type only a server can make sense of.
    pub fn name_types(&mut self, inferred: Vec<String>) -> Result<Vec<(usize, Expr)>> {
        let mut named: Vec<(usize, String)> = self.to_infer().into_iter().zip(inferred).collect();
        for at in self.positions(|column| column.own.is_none()) {
            let declared = match &self.columns[at].declared {
                Declared::Typed(name) => Some(name.as_str()),
                Declared::Rust {
                    stated, natural, ..
                } => stated.or(*natural),
                Declared::Text => None,
            };
            named.extend(declared.map(|name| (at, name.to_owned())));
        }
        let mut unknown = Vec::new();
        for (at, sql) in named {
            let column = &mut self.columns[at];
            let same = column.column.as_ref().filter(|kept| kept.ty.name == sql);
            column.own = same
                .cloned()
                .or_else(|| Column::built_in(column.name.clone(), &sql));
            if column.own.is_none() {
                let origin = format!("the type of {}", column.name);
                unknown.push((at, Expr::fragment(expr::one(&sql, origin, "one SQL type")?)));
            }
        }
        Ok(unknown)
    }

    /// The excluded columns that were inferred to be text, as a column with no values is. Only
    /// conditions read them, so they may as well have the type that those need.
    pub fn adaptable(&self) -> Vec<usize> {
        self.positions(|column| {
            let is_text = column.own.as_ref().is_some_and(|own| own.ty.name == "text");
            column.excluded && column.is_undefined_text() && is_text
        })
    }

    /// Says that the column at this position has the type of `like`.
    pub fn learn(&mut self, at: usize, like: &Column) {
        self.columns[at].own = Some(like.alike(self.columns[at].name.clone()));
    }

    /// A table's worth of definitions for the server to make sense of, if the user gave any.
    pub fn definitions(&self) -> Option<Vec<Expr>> {
        let any_defined = self
            .columns
            .iter()
            .any(|column| column.definition.is_some());
        if !any_defined && self.extras.is_empty() && self.constraints.is_empty() {
            return None;
        }
        Some(self.definitions_of(self.columns.iter()))
    }

    pub(super) fn definitions_of<'c>(
        &self,
        columns: impl Iterator<Item = &'c InputColumn>,
    ) -> Vec<Expr> {
        let mut definitions: Vec<Expr> = columns.filter_map(InputColumn::defined).collect();
        definitions.extend(self.extras.iter().map(ExtraColumn::defined));
        definitions.extend(self.constraints.iter().cloned());
        definitions
    }

    fn positions(&self, test: impl Fn(&InputColumn) -> bool) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|at| test(&self.columns[*at]))
            .collect()
    }
}

impl InputColumn {
    /// Whether the table is to store it, and has no column for it yet.
    pub fn is_new(&self) -> bool {
        self.column.is_none() && !self.excluded
    }

    /// As in CREATE TABLE.
    pub fn defined(&self) -> Option<Expr> {
        let definition = self
            .definition
            .clone()
            .or(self.known().map(Column::type_sql))?;
        Some(Expr::from(&self.name).then(&definition))
    }

    fn known(&self) -> Option<&Column> {
        self.column.as_ref().or(self.own.as_ref())
    }

    fn is_undefined_text(&self) -> bool {
        matches!(self.declared, Declared::Text) && self.definition.is_none()
    }
}

impl ExtraColumn {
    /// As in CREATE TABLE.
    pub fn defined(&self) -> Expr {
        Expr::from(&self.name).then(&self.definition)
    }
}

/// Finds the table's column for each of the source's.
fn pair_up(source: &[SourceColumn], kept: Option<&Table>) -> Result<Vec<InputColumn>> {
    if source.len() > MAX_COLUMNS {
        let count = source.len();
        return Err(Error::input(format!(
            "the input has {count} columns, and a write can have {MAX_COLUMNS}. Leave some out, or \
             split the table"
        )));
    }
    let mut columns: Vec<InputColumn> = Vec::new();
    for SourceColumn { name, declared } in source {
        // A name that differs in case must not take the column of one that is spelt exactly.
        let is_taken = |column: &Column| {
            let spelling = column.name.as_str();
            let is_anothers = spelling != name && source.iter().any(|other| other.name == spelling);
            is_anothers || columns.iter().any(|earlier| earlier.name == column.name)
        };
        let column = kept
            .and_then(|table| table.find(name))
            .filter(|column| !is_taken(column))
            .cloned();
        let name = column
            .as_ref()
            .map_or_else(|| Ident::new(name.trim()), |column| column.name.clone());
        if let Some(fault) = name_fault(&name, &columns) {
            return Err(Error::input(format!("among the source's columns, {fault}")));
        }
        columns.push(InputColumn {
            name,
            declared: declared.clone(),
            excluded: false,
            column,
            definition: None,
            own: None,
        });
    }
    Ok(columns)
}

fn name_fault(name: &Ident, earlier: &[InputColumn]) -> Option<String> {
    if earlier.iter().any(|column| column.name == *name) {
        return Some(format!("two are named {name}. Rename one"));
    }
    if name
        .as_str()
        .strip_prefix("pgwright_")
        .is_some_and(|rest| RESERVED.contains(&rest))
    {
        return Some(format!(
            "{name} has a name that pgwright uses itself. Rename it"
        ));
    }
    name.fault()
}
