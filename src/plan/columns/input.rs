//! One column of the input, and the table's column for it.

use crate::error::{Error, Message, OptionName, Result, message};
use crate::source::feed::{Declared, SourceColumn};
use crate::source::{MAX_COLUMNS, shown};
use crate::sql::Expr;
use crate::syntax::lexer::MAX_NAME_BYTES;
use crate::syntax::name::Ident;
use crate::table::{Column, Table};

/// The names that statements use beside the user's own, each after `pgwright_`.
const RESERVED: [&str; 7] = ["row", "clause", "table", "tid", "xmin", "rank", "change"];

pub(super) struct InputColumn {
    /// As the table spells it.
    pub name: Ident,
    pub declared: Declared,
    pub excluded: bool,
    /// The table's column for it.
    pub column: Option<Column>,
    /// What follows its name in the load's definitions.
    pub definition: Option<Expr>,
    /// The type that the source's values have by themselves, where that matters.
    pub own: Option<Column>,
    pub derived: Option<Derived>,
}

/// How the server computes a column.
pub(super) struct Derived {
    pub sql: Expr,
    /// Whether the source has a column of this name too.
    pub replaces: bool,
    /// The type of `sql`, once the server has told it.
    pub result: Option<Column>,
}

impl InputColumn {
    pub fn new(name: &str, declared: Declared, column: Option<&Column>) -> Self {
        Self {
            name: column.map_or_else(|| Ident::new(name.trim()), |column| column.name.clone()),
            declared,
            excluded: false,
            column: column.cloned(),
            definition: None,
            own: None,
            derived: None,
        }
    }

    /// Whether the table is to store it, and has no column for it yet.
    pub fn is_new(&self) -> bool {
        self.column.is_none() && !self.excluded
    }

    /// Whether the source has values for it.
    pub fn is_sent(&self) -> bool {
        self.derived.is_none() || self.is_replaced()
    }

    /// Whether the source's values serve only to derive the column's.
    pub fn is_replaced(&self) -> bool {
        let derived = self.derived.as_ref();
        derived.is_some_and(|derived| derived.replaces)
    }

    /// As in CREATE TABLE.
    pub fn defined(&self) -> Option<Expr> {
        let definition = self
            .definition
            .clone()
            .or(self.known().map(Column::type_sql))?;
        Some(Expr::from(&self.name).then(&definition))
    }

    /// The type of the values that the write goes on with, if nothing says otherwise.
    pub fn natural(&self) -> Option<&Column> {
        match &self.derived {
            Some(derived) => derived.result.as_ref(),
            None => self.own.as_ref(),
        }
    }

    pub fn known(&self) -> Option<&Column> {
        self.column.as_ref().or(self.natural())
    }

    /// Whether the source sends text, and the load gives that no type.
    pub fn is_undefined_text(&self) -> bool {
        let has_type = self.definition.is_some() && !self.is_replaced();
        matches!(self.declared, Declared::Text) && self.is_sent() && !has_type
    }
}

/// Finds the table's column for each of the source's.
pub(super) fn pair_up(source: &[SourceColumn], kept: Option<&Table>) -> Vec<InputColumn> {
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
            .filter(|column| !is_taken(column));
        columns.push(InputColumn::new(name, declared.clone(), column));
    }
    columns
}

pub(super) fn check_count(count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        return Err(Error::input(format!(
            "the input has {count} columns, and a write can have {MAX_COLUMNS}. Leave some out, or \
             split the table"
        )));
    }
    Ok(())
}

/// Refuses a column that cannot be named or read. One that is excluded needs neither.
pub(super) fn check_usable(columns: &mut [InputColumn]) -> Result<()> {
    for at in 0..columns.len() {
        let fault = name_fault(&columns[at].name, &columns[..at]);
        let column = &mut columns[at];
        match fault {
            Some(_) if column.excluded => column.name = Ident::new(format!("pgwright_{at}")),
            Some(fault) => {
                let message = message!("among the source's columns, {}", fault);
                return Err(Error::input(message));
            }
            None => {}
        }
        match column.declared {
            Declared::Unreadable(_) if column.excluded => column.declared = Declared::Text,
            Declared::Unreadable(why) => {
                let name = &column.name;
                let message = message!("{name} {why}, or drop it with {}", OptionName::Exclude);
                return Err(Error::input(message).in_column(name.as_str()));
            }
            _ => {}
        }
    }
    Ok(())
}

fn name_fault(name: &Ident, earlier: &[InputColumn]) -> Option<Message> {
    let rename = OptionName::Rename;
    if earlier.iter().any(|column| column.name == *name) {
        return Some(message!(
            "two are named {name}. Keep them apart with {}; {} can then join them with coalesce()",
            rename,
            OptionName::Derive
        ));
    }
    let rest = name.as_str().strip_prefix("pgwright_");
    if rest.is_some_and(|rest| RESERVED.contains(&rest)) {
        return Some(message!(
            "{name} has a name that pgwright uses itself. Rename it with {}",
            rename
        ));
    }
    let fault = match name.as_str().len() {
        length if length > MAX_NAME_BYTES => {
            let name = shown(name.as_str());
            format!("the name {name} is over {MAX_NAME_BYTES} bytes long")
        }
        _ => name.fault()?,
    };
    Some(message!(
        "{fault}. Give it another with {}, or drop the column with {}",
        rename,
        OptionName::Exclude
    ))
}
