//! A load's predicate as SQL.

use crate::error::{Error, OptionName, Result};
use crate::request::predicate::Condition;
use crate::sql::Expr;
use crate::table::{Column, Table};

/// With its values as literals.
pub(super) fn resolve(given: &Condition, table: &Table) -> Result<Expr> {
    with_values(given, table, &mut |_, value| Expr::literal(value))
}

/// `spell` gives the SQL for a value that is compared with a column.
pub(super) fn with_values(
    given: &Condition,
    table: &Table,
    spell: &mut dyn FnMut(&Column, &str) -> Expr,
) -> Result<Expr> {
    let mut each = |terms: &[Condition]| -> Result<Vec<Expr>> {
        let term = |term| with_values(term, table, spell);
        terms.iter().map(term).collect()
    };
    Ok(match given {
        Condition::Sql(sql) => Expr::user(sql, OptionName::Where)?,
        Condition::Compare {
            column,
            operator,
            value,
        } => {
            let column = find(table, column)?;
            let value = spell(column, checked(value)?);
            Expr::from(&column.name).op(operator, value).parenthesized()
        }
        Condition::In { column, values } => {
            let column = find(table, column)?;
            let values = values
                .iter()
                .map(|value| Ok(spell(column, checked(value)?)));
            let values: Vec<Expr> = values.collect::<Result<_>>()?;
            Expr::from(&column.name).one_of(values).parenthesized()
        }
        Condition::Null(column) => {
            let column = find(table, column)?;
            Expr::from(&column.name).is("NULL").parenthesized()
        }
        Condition::All(terms) => Expr::all(each(terms)?),
        Condition::Any(terms) => Expr::any(each(terms)?),
    })
}

fn find<'t>(table: &'t Table, name: &str) -> Result<&'t Column> {
    table.find(name).ok_or_else(|| {
        let choices = table.choices(name);
        Error::invalid_options(format!(
            "the predicate reads {name}, but the columns are {choices}"
        ))
    })
}

fn checked(value: &str) -> Result<&str> {
    if value.contains('\0') {
        return Err(Error::invalid_options(format!(
            "the predicate's value {value:?} holds a NUL character"
        )));
    }
    Ok(value)
}
