//! Resolves the column names in a load's layout, predicate, order and clauses.

use super::columns::ColumnMap;
use super::key::MatchKey;
use super::rules::ModeRules;
use crate::error::{Error, Message, OptionName, Result, message};
use crate::request::load::Load;
use crate::request::mode::{Action, Case, Clause, Mode, Update};
use crate::sql::{Expr, When, expr};
use crate::syntax::lexer;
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

/// The order among duplicates. It always ends with the rows' numbers.
pub(super) fn order(mode: &Mode, rules: &ModeRules, columns: &ColumnMap) -> Result<Vec<Expr>> {
    let input = &columns.input;
    let mut order = Vec::new();
    if let Some(column) = newer_by(&mode.update, columns)? {
        order.push(Expr::from(&column.name).then(&Expr::word("DESC NULLS LAST")));
    }
    if let Some(sql) = &mode.order_by {
        for item in expr::list(
            sql,
            OptionName::OrderBy,
            "an SQL order such as \"updated_at DESC\"",
        )? {
            order.push(order_item(item, input)?);
        }
    }
    let keeps_first = rules.keeps_first && mode.on_duplicate.is_none();
    order.push(Expr::word(if keeps_first {
        "pgwright_row"
    } else {
        "pgwright_row DESC"
    }));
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
pub(super) fn clause(
    clause: &Clause,
    update: &Update,
    columns: &ColumnMap,
    key: &MatchKey,
) -> Result<When> {
    let mut set = assignments(clause, update, columns)?;
    let copied = match clause.action {
        Action::Insert => inserted(columns),
        Action::Update if clause.set.is_empty() || !update.set.is_empty() => {
            updated(update, columns, key)?
        }
        _ => Vec::new(),
    };
    for (name, value) in copied {
        if !set.iter().any(|(given, _)| *given == name) {
            set.push((name, value));
        }
    }

    let mut conditions = Vec::new();
    if let Some(column) = newer_by(update, columns)?.filter(|_| clause.action == Action::Update) {
        conditions.push(is_newer(column));
    }
    if let Some(sql) = &clause.condition {
        conditions.push(Expr::user(sql, option_of(clause))?);
    }
    Ok(When {
        case: clause.case,
        action: clause.action,
        condition: (!conditions.is_empty()).then(|| Expr::all(conditions)),
        set,
    })
}

/// The stored columns, in the table's order.
fn stored(columns: &ColumnMap) -> impl Iterator<Item = &Column> {
    let all = columns.table.columns.iter();
    all.filter(|column| columns.stored.contains(&column.name))
}

/// What an insert copies from the input.
fn inserted(columns: &ColumnMap) -> Vec<(Ident, Expr)> {
    let copy = |column: &Column| {
        let name = &column.name;
        let given = || Expr::field("source", name);
        (name.clone(), columns.or_default(name).unwrap_or_else(given))
    };
    stored(columns).map(copy).collect()
}

/// What an update copies from the input.
fn updated(update: &Update, columns: &ColumnMap, key: &MatchKey) -> Result<Vec<(Ident, Expr)>> {
    let table = &columns.table;
    let only = update.only.as_deref();
    let only = only
        .map(|names| find_all(names, OptionName::UpdateOnly, table))
        .transpose()?;
    let except = find_all(&update.except, OptionName::NoUpdate, table)?;
    let mut assigned = update.set.iter().filter_map(|(name, _)| table.find(name));
    if let Some(column) = assigned.find(|column| except.contains(column)) {
        let name = &column.name;
        return Err(Error::invalid_options(message!(
            "{} and {} both name {name}. Take it out of one",
            OptionName::NoUpdate,
            OptionName::UpdateSet
        )));
    }

    // Unless the version is stored, an older row would count as newer next time.
    let version = newer_by(update, columns)?;
    if let Some(column) = version.filter(|column| except.contains(column)) {
        let name = &column.name;
        return Err(Error::invalid_options(message!(
            "{} keeps {name} from being stored, which {} goes by. Take it out of one",
            OptionName::NoUpdate,
            OptionName::NewerBy
        )));
    }

    let is_copied = |column: &&Column| {
        let is_equal_already = key.matches_itself(&column.name) && column.equal_means_identical();
        let is_wanted =
            only.as_ref().is_none_or(|only| only.contains(column)) || version == Some(*column);
        is_wanted && !except.contains(column) && !column.traits.always_identity && !is_equal_already
    };
    let copy = |column: &Column| {
        let given = Expr::field("source", &column.name);
        (column.name.clone(), or_kept(columns, &column.name, given))
    };
    Ok(stored(columns).filter(is_copied).map(copy).collect())
}

/// `value`, unless the input row lacks the column. The target row then keeps its own.
fn or_kept(columns: &ColumnMap, column: &Ident, value: Expr) -> Expr {
    let kept = |lacks| (lacks, Expr::field("target", column));
    Expr::case(columns.lacks(column).map(kept), value)
}

fn find_all<'t>(names: &[String], option: OptionName, table: &'t Table) -> Result<Vec<&'t Column>> {
    names.iter().map(|name| find(name, option, table)).collect()
}

fn find<'t>(name: &str, option: OptionName, table: &'t Table) -> Result<&'t Column> {
    table.find(name).ok_or_else(|| {
        let choices = table.choices(name);
        Error::invalid_options(message!(
            "{} names {name}, but the columns of the table are {choices}",
            option
        ))
    })
}

/// The column that says which of two rows is newer.
fn newer_by<'c>(update: &Update, columns: &'c ColumnMap) -> Result<Option<&'c Column>> {
    let Some(name) = &update.newer_by else {
        return Ok(None);
    };
    let column = find(name, OptionName::NewerBy, &columns.table)?;
    if !columns.stored.contains(&column.name) {
        return Err(Error::invalid_options(message!(
            "{} names {name}, which the input does not bring for the table. Add that column",
            OptionName::NewerBy
        )));
    }
    Ok(Some(column))
}

/// Whether `source` is newer than `target` by this column.
fn is_newer(column: &Column) -> Expr {
    let new = Expr::field("source", &column.name);
    let old = Expr::field("target", &column.name);
    let is_first = Expr::all([old.is("NULL"), new.is("NOT NULL")]);
    let is_greater = new.compare(">", column.traits.operators.as_ref(), old);
    Expr::any([is_greater, is_first])
}

/// Whether an update's own values depend on the row that it updates.
pub(super) fn accumulates(update: &Update, columns: &ColumnMap) -> bool {
    // A bare name that the input does not have can only be the table's.
    let is_tables_own = |column: &&Column| {
        let mut input = columns.input.iter();
        input.all(|input| input.name != column.name)
    };
    update.set.iter().any(|(_, sql)| {
        let mut tables_own = columns.table.columns.iter().filter(is_tables_own);
        lexer::mentions(sql, "target") || tables_own.any(|column| column.appears_in(sql))
    })
}

fn assignments(
    clause: &Clause,
    update: &Update,
    columns: &ColumnMap,
) -> Result<Vec<(Ident, Expr)>> {
    let table = &columns.table;
    let is_shorthand = !update.set.is_empty();
    let refuse = |fault: String| {
        let origin: Message = if is_shorthand {
            OptionName::UpdateSet.into()
        } else {
            "a clause".into()
        };
        Err(Error::invalid_options(message!("{} sets {fault}", origin)))
    };
    let mut set = Vec::new();
    for (name, sql) in &clause.set {
        let Some(column) = table.find(name) else {
            let choices = table.choices(name);
            return refuse(format!("{name}, but the table's columns are {choices}"));
        };
        let name = &column.name;
        if column.traits.generated
            || (column.traits.always_identity && clause.action == Action::Update)
        {
            return refuse(format!("{name}, which is GENERATED ALWAYS"));
        }
        if set.iter().any(|(earlier, _)| earlier == name) {
            return refuse(format!("{name} twice"));
        }
        let mut value = Expr::user(sql, option_of_set(update))?.cast(&column.traits.bare_name);
        // Adding a value that the row lacks would leave NULL.
        let lacking = read_of_source(sql, columns).map(|column| columns.lacks(column));
        let lacking: Option<Vec<Expr>> = lacking.collect();
        if let Some(lacking) = lacking.filter(|lacking| is_shorthand && !lacking.is_empty()) {
            value = Expr::case([(Expr::all(lacking), Expr::field("target", name))], value);
        }
        set.push((name.clone(), value));
    }
    Ok(set)
}

/// The input columns that `sql` reads as `source.column`.
fn read_of_source<'c>(sql: &str, columns: &'c ColumnMap) -> impl Iterator<Item = &'c Ident> {
    let column = move |(at, word): (usize, String)| {
        let rest = sql[at + word.len()..].trim_start().strip_prefix('.');
        let (name, ..) = Ident::take(rest.filter(|_| word == "source")?.trim_start())?;
        let names = columns.input.iter().map(|column| column.name.as_str());
        Some(&columns.input[name::find(name.as_str(), names)?].name)
    };
    lexer::words(sql).into_iter().filter_map(column)
}

/// The option that gives the clauses their values.
pub(super) fn option_of_set(update: &Update) -> Message {
    if update.set.is_empty() {
        "`set`".into()
    } else {
        OptionName::UpdateSet.into()
    }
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
