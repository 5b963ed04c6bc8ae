//! A load's predicate as SQL.

use crate::error::{Error, OptionName, Result};
use crate::request::predicate::Condition;
use crate::sql::Expr;
use crate::table::Table;

pub(super) fn resolve(given: &Condition, table: &Table) -> Result<Expr> {
    let column = |name: &str| match table.find(name) {
        Some(column) => Ok(Expr::from(&column.name)),
        None => Err(Error::invalid_options(format!(
            "the predicate reads {name}, but the columns are {}",
            table.choices(name)
        ))),
    };
    let each = |terms: &[Condition]| -> Result<Vec<Expr>> {
        terms.iter().map(|term| resolve(term, table)).collect()
    };
    Ok(match given {
        Condition::Sql(sql) => Expr::user(sql, OptionName::Where)?,
        Condition::Compare { value, .. } if value.contains('\0') => {
            return Err(Error::invalid_options(format!(
                "the predicate's value {value:?} holds a NUL character"
            )));
        }
        Condition::Compare {
            column: name,
            operator,
            value,
        } => column(name)?
            .op(operator, Expr::literal(value))
            .parenthesized(),
        Condition::Null(name) => column(name)?.is("NULL").parenthesized(),
        Condition::All(terms) => Expr::all(each(terms)?),
        Condition::Any(terms) => Expr::any(each(terms)?),
    })
}
