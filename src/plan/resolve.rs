//! Resolves the column names in a load's layout, predicate, order and clauses.

use super::columns::ColumnMap;
use super::key::MatchKey;
use crate::error::{Error, Message, OptionName, Result, message};
use crate::request::load::Load;
use crate::request::mode::{Action, Case, Clause};
use crate::sql::{Expr, When, expr};
use crate::syntax::name::{self, Ident};
use crate::table::layout::Level;
use crate::table::{Column, Table};

pub(super) fn levels(load: &Load, columns: &ColumnMap) -> Result<Vec<Level>> {
    let mut levels: Vec<Level> = Vec::new();
    for text in &load.target.partition_by {
        let level = match columns.table.find(text) {
            Some(_) => Level::list(text),
            None => Level::parse(text)?,
        };
        let Some(column) = columns.table.find(&level.column) else {
            let choices = name::choices(&level.column, columns.stored.iter().map(Ident::as_str));
            return Err(Error::invalid_options(message!(
                "{} {text}: a level is a column, hour(COLUMN), day(...), month(...), year(...) or \
                 hash(COLUMN, N), and the columns are {choices}",
                OptionName::PartitionBy
            )));
        };
        let column = column.name.as_str().to_owned();
        if levels.iter().any(|earlier| earlier.column == column) {
            return Err(Error::invalid_options(message!(
                "{} names {column} twice. Each column may appear once",
                OptionName::PartitionBy
            )));
        }
        levels.push(Level { column, ..level });
    }
    Ok(levels)
}

/// The order among duplicates. It always ends with the later row first.
pub(super) fn order(given: Option<&str>, input: &[Column]) -> Result<Vec<Expr>> {
    let mut order = Vec::new();
    if let Some(sql) = given {
        for item in expr::list(
            sql,
            OptionName::OrderBy,
            "an SQL order such as \"updated_at DESC\"",
        )? {
            order.push(order_item(item, input)?);
        }
    }
    order.push(Expr::word("pgwright_row DESC"));
    Ok(order)
}

fn order_item(item: &str, input: &[Column]) -> Result<Expr> {
    let is_direction = |rest: &str| {
        let keywords = ["asc", "desc", "nulls", "first", "last"];
        rest.split_whitespace()
            .all(|word| keywords.contains(&word.to_lowercase().as_str()))
    };
    // In a window's ORDER BY a number is a constant, which would silently order nothing.
    let after_digits = item.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_digits.len() < item.len() && is_direction(after_digits) {
        return Err(Error::invalid_options(message!(
            "{} {item}: name the column instead of its position",
            OptionName::OrderBy
        )));
    }
    // A bare column is found as any other option's is, whatever its case.
    if let Some((name, _, rest)) = Ident::take(item)
        && is_direction(rest)
        && let Some(at) = name::find(
            name.as_str(),
            input.iter().map(|column| column.name.as_str()),
        )
    {
        return Ok(Expr::from(&input[at].name).then(&Expr::fragment(rest.trim())));
    }
    Ok(Expr::fragment(item))
}

/// The clause with a value for each column that it writes: first the user's, then those copied from
/// the input.
pub(super) fn clause(clause: &Clause, columns: &ColumnMap, key: &MatchKey) -> Result<When> {
    let mut set = assignments(clause, &columns.table)?;
    for column in &columns.table.columns {
        let is_copied = match clause.action {
            Action::Insert => !set.iter().any(|(given, _)| *given == column.name),
            Action::Update => {
                let is_equal_already =
                    key.matches_itself(&column.name) && column.equal_means_identical();
                clause.set.is_empty() && !column.traits.always_identity && !is_equal_already
            }
            Action::Delete | Action::Nothing => false,
        };
        if is_copied && columns.stored.contains(&column.name) {
            set.push((column.name.clone(), Expr::field("source", &column.name)));
        }
    }
    let condition = clause
        .condition
        .as_deref()
        .map(|sql| Expr::user(sql, option_of(clause)))
        .transpose()?;
    Ok(When {
        case: clause.case,
        action: clause.action,
        condition,
        set,
    })
}

fn assignments(clause: &Clause, table: &Table) -> Result<Vec<(Ident, Expr)>> {
    let mut set = Vec::new();
    for (name, value) in &clause.set {
        let Some(column) = table.find(name) else {
            return Err(Error::invalid_options(format!(
                "a clause sets {name}, but the table's columns are {}",
                table.choices(name)
            )));
        };
        let name = &column.name;
        if column.traits.generated
            || (column.traits.always_identity && clause.action == Action::Update)
        {
            return Err(Error::invalid_options(format!(
                "a clause sets {name}, which is GENERATED ALWAYS"
            )));
        }
        if set.iter().any(|(earlier, _)| earlier == name) {
            return Err(Error::invalid_options(format!(
                "a clause sets {name} twice"
            )));
        }
        set.push((
            name.clone(),
            Expr::user(value, "`set`")?.cast(&column.traits.bare_name),
        ));
    }
    Ok(set)
}

/// The option that gives a clause of this kind its condition.
pub(super) fn option_of(clause: &Clause) -> Message {
    match (clause.case, clause.action) {
        (Case::Matched, Action::Update) => OptionName::UpdateIf.into(),
        (Case::Matched, Action::Delete) => OptionName::DeleteIf.into(),
        (Case::NotMatched, Action::Insert) => OptionName::InsertIf.into(),
        (Case::NotMatchedBySource, Action::Delete) => OptionName::DeleteMissingIf.into(),
        _ => "a clause's condition".into(),
    }
}
