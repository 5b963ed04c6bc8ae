//! Pairs a source's columns with the table's, and finds the types that are still to be learnt.

use crate::error::{Error, Result};
use crate::request::load::Load;
use crate::request::mode::Kind;
use crate::source::feed::{Declared, SourceColumn};
use crate::sql::{Expr, expr};
use crate::syntax::name::{self, Ident};
use crate::table::{Column, Table};

/// The names that statements use beside the user's own.
const RESERVED: [&str; 7] = ["row", "clause", "table", "tid", "xmin", "rank", "change"];
const CONSTRAINTS: [&str; 6] = [
    "primary",
    "unique",
    "check",
    "constraint",
    "foreign",
    "exclude",
];

/// What a source brings.
pub(crate) struct Offer<'a> {
    pub(super) load: &'a Load,
    /// The table, unless it is missing or about to be dropped.
    pub(super) kept: Option<&'a Table>,
    pub(super) columns: Vec<Offered>,
    /// Definitions of other columns than the source's.
    pub(super) extras: Vec<Extra>,
    pub(super) constraints: Vec<Expr>,
    /// Whether a query brings them, so that no encoder of ours stands between them and the table.
    pub(super) on_server: bool,
}

pub(super) struct Offered {
    /// As the table spells it.
    pub name: Ident,
    pub declared: Declared,
    pub excluded: bool,
    /// The table's column for it.
    pub column: Option<Column>,
    /// What follows its name in `--columns`.
    pub definition: Option<Expr>,
    /// The type that it has by itself, where that matters.
    pub own: Option<Column>,
}

pub(super) struct Extra {
    pub name: Ident,
    pub definition: Expr,
    /// Whether a custom mode fills it.
    pub of_mode: bool,
}

impl<'a> Offer<'a> {
    pub fn new(load: &'a Load, kept: Option<&'a Table>, source: &[SourceColumn]) -> Result<Self> {
        let names = || source.iter().map(|column| column.name.as_str());
        let mut columns: Vec<Offered> = Vec::new();
        for SourceColumn { name, declared } in source {
            let taken = |column: &&Column| {
                (column.name.as_str() != name && names().any(|other| other == column.name.as_str()))
                    || columns.iter().any(|earlier| earlier.name == column.name)
            };
            let column = kept
                .and_then(|table| table.find(name))
                .filter(|column| !taken(column))
                .cloned();
            let name = column
                .as_ref()
                .map_or_else(|| Ident::new(name.trim()), |column| column.name.clone());
            if let Some(fault) = name_fault(&name, &columns) {
                return Err(Error::input(format!("among the source's columns, {fault}")));
            }
            let declared = declared.clone();
            columns.push(Offered {
                name,
                declared,
                excluded: false,
                column,
                definition: None,
                own: None,
            });
        }
        let mut offer = Self {
            load,
            kept,
            columns,
            extras: Vec::new(),
            constraints: Vec::new(),
            on_server: false,
        };
        for wanted in &load.exclude {
            let Some(at) = name::find(wanted, names()) else {
                return Err(Error::invalid_options(format!(
                    "--exclude {wanted}: the input's columns are {}",
                    name::choices(wanted, names())
                )));
            };
            let column = &mut offer.columns[at];
            column.excluded = true;
            // Text that is matched against a column is best read as that column's type.
            let pair = load
                .mode
                .key
                .iter()
                .find(|(_, source)| name::find(source, names()) == Some(at));
            let like = pair
                .and_then(|(target, _)| kept?.find(target))
                .cloned()
                .or(column.column.take());
            column.column = None;
            column.own = like.filter(|_| matches!(column.declared, Declared::Text));
        }
        offer.define(load.target.columns.as_deref(), false)?;
        if let Kind::Custom(mode) = &load.mode.kind {
            offer.define(mode.own_columns(), true)?;
        }
        Ok(offer)
    }

    /// The columns of a query, which the server has described.
    pub fn of_query(load: &'a Load, kept: Option<&'a Table>, described: &[Column]) -> Result<Self> {
        let declare = |column: &Column| SourceColumn {
            name: column.name.as_str().to_owned(),
            declared: Declared::Typed(column.ty.name.clone()),
        };
        let mut offer = Self::new(
            load,
            kept,
            &described.iter().map(declare).collect::<Vec<_>>(),
        )?;
        offer.on_server = true;
        described
            .iter()
            .enumerate()
            .for_each(|(at, column)| offer.learn(at, column));
        Ok(offer)
    }

    fn define(&mut self, definitions: Option<&str>, of_mode: bool) -> Result<()> {
        let Some(definitions) = definitions else {
            return Ok(());
        };
        for item in expr::list(
            definitions,
            "--columns",
            "a list such as \"id int, zip text\"",
        )? {
            let malformed = || {
                Error::invalid_options(format!(
                    "--columns: {item:?} is not a name followed by a type"
                ))
            };
            let (name, quoted, rest) = Ident::take(item).ok_or_else(malformed)?;
            let at = name::find(
                name.as_str(),
                self.columns.iter().map(|column| column.name.as_str()),
            );
            let definition = Expr::fragment(rest.trim());
            match at.map(|at| &mut self.columns[at]) {
                None if !quoted && CONSTRAINTS.contains(&&*name.as_str().to_lowercase()) => {
                    self.constraints.push(Expr::fragment(item));
                }
                _ if rest.trim().is_empty() => return Err(malformed()),
                Some(column) if column.definition.is_some() => {
                    return Err(Error::invalid_options(format!(
                        "--columns defines {name} twice"
                    )));
                }
                Some(column) => column.definition = Some(definition),
                None => match name.fault() {
                    Some(fault) => {
                        return Err(Error::invalid_options(format!("--columns: {fault}")));
                    }
                    None => self.extras.push(Extra {
                        name,
                        definition,
                        of_mode,
                    }),
                },
            }
        }
        Ok(())
    }

    /// Whether the write creates the table or adds to it.
    pub fn changes_schema(&self) -> bool {
        let new = |column: &Offered| column.column.is_none() && !column.excluded;
        self.kept.is_none() || (self.load.target.add_columns && self.columns.iter().any(new))
    }

    /// The positions of the text columns whose types must be inferred.
    pub fn to_infer(&self) -> Vec<usize> {
        let untyped = |at: &usize| {
            let column = &self.columns[*at];
            let wanted = column.excluded || self.changes_schema();
            wanted
                && matches!(column.declared, Declared::Text)
                && column.known().is_none()
                && column.definition.is_none()
        };
        (0..self.columns.len()).filter(untyped).collect()
    }

    /// Takes the inferred types. Returns each column whose type only a server can make sense of.
    pub fn name_types(&mut self, inferred: Vec<String>) -> Result<Vec<(usize, Expr)>> {
        let mut named: Vec<(usize, String)> = self.to_infer().into_iter().zip(inferred).collect();
        for (at, column) in self
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.own.is_none())
        {
            match &column.declared {
                Declared::Typed(name) => named.push((at, name.clone())),
                Declared::Rust {
                    stated, natural, ..
                } => named.extend(stated.or(*natural).map(|name| (at, name.into()))),
                Declared::Text => {}
            }
        }
        let mut unknown = Vec::new();
        for (at, sql) in named {
            let column = &mut self.columns[at];
            let same = column.column.as_ref().filter(|kept| kept.ty.name == sql);
            column.own = same
                .cloned()
                .or_else(|| Column::built_in(column.name.clone(), &sql));
            if column.own.is_none() {
                let option = format!("the type of {}", column.name);
                unknown.push((
                    at,
                    Expr::fragment(expr::one(&sql, &option, "one SQL type")?),
                ));
            }
        }
        Ok(unknown)
    }

    /// The excluded columns that were inferred to be text, as a column with no values is. Only conditions
    /// read them, so they may as well have the type that those need.
    pub fn adaptable(&self) -> Vec<usize> {
        let free = |column: &Offered| {
            column.excluded
                && matches!(column.declared, Declared::Text)
                && column.definition.is_none()
        };
        let text = |column: &Offered| column.own.as_ref().is_some_and(|own| own.ty.name == "text");
        (0..self.columns.len())
            .filter(|at| free(&self.columns[*at]) && text(&self.columns[*at]))
            .collect()
    }

    /// Says that the column at this position has the type of `like`.
    pub fn learn(&mut self, at: usize, like: &Column) {
        self.columns[at].own = Some(like.alike(self.columns[at].name.clone()));
    }

    /// A table's worth of definitions for the server to make sense of, if the user gave any.
    pub fn definitions(&self) -> Option<Vec<Expr>> {
        let given = self
            .columns
            .iter()
            .any(|column| column.definition.is_some());
        let any = given || !self.extras.is_empty() || !self.constraints.is_empty();
        any.then(|| self.definitions_of(self.columns.iter()))
    }

    pub(super) fn definitions_of<'o>(
        &self,
        columns: impl Iterator<Item = &'o Offered>,
    ) -> Vec<Expr> {
        let extras = self
            .extras
            .iter()
            .map(|extra| Expr::from(&extra.name).then(&extra.definition));
        columns
            .filter_map(Offered::defined)
            .chain(extras)
            .chain(self.constraints.iter().cloned())
            .collect()
    }
}

impl Offered {
    pub fn known(&self) -> Option<&Column> {
        self.column.as_ref().or(self.own.as_ref())
    }

    /// As in CREATE TABLE.
    pub fn defined(&self) -> Option<Expr> {
        Some(
            Expr::from(&self.name).then(
                &self
                    .definition
                    .clone()
                    .or(self.known().map(Column::type_sql))?,
            ),
        )
    }
}

fn name_fault(name: &Ident, earlier: &[Offered]) -> Option<String> {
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
