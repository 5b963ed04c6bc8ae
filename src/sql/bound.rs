//! A partition's bound, as Postgres prints and reads it.

use std::fmt;

use super::Expr;
use crate::syntax::lexer::{self, Region};
use crate::syntax::name::{Ident, Literal};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Bound {
    List(Vec<Datum>),
    Range(Vec<Datum>, Vec<Datum>),
    Hash { modulus: u32, remainder: u32 },
    Default,
}

/// One value in a bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Datum {
    Min,
    Value(String),
    Max,
    Null,
}

impl Bound {
    /// Reads what `pg_get_expr` prints under `standard_conforming_strings`.
    pub fn parse(text: &str) -> Option<Self> {
        let datums = |list: &str| -> Option<Vec<Datum>> {
            let list = list.strip_prefix('(')?.strip_suffix(')')?;
            Some(
                lexer::split(list, b',')
                    .ok()?
                    .into_iter()
                    .map(|item| Datum::parse(item.trim()))
                    .collect(),
            )
        };
        match lexer::split(text, b' ').ok()?[..] {
            ["DEFAULT"] => Some(Self::Default),
            ["FOR", "VALUES", "IN", values] => datums(values).map(Self::List),
            ["FOR", "VALUES", "FROM", from, "TO", to] => {
                Some(Self::Range(datums(from)?, datums(to)?))
            }
            ["FOR", "VALUES", "WITH", terms] => {
                let mut numbers = terms
                    .split(|c: char| !c.is_ascii_digit())
                    .filter_map(|part| part.parse().ok());
                Some(Self::Hash {
                    modulus: numbers.next()?,
                    remainder: numbers.next()?,
                })
            }
            _ => None,
        }
    }

    /// True for the rows whose `key` is inside a LIST or RANGE bound, in a form that prunes
    /// partitions.
    pub fn condition(&self, key: &[Expr], operators: Option<&Ident>) -> Expr {
        match self {
            Self::List(values) => {
                let null = values.contains(&Datum::Null).then(|| key[0].is("NULL"));
                let literals = values.iter().filter_map(Datum::text).map(Expr::literal);
                let others = match operators {
                    Some(_) => {
                        Expr::any(literals.map(|value| key[0].compare("=", operators, value)))
                    }
                    None => key[0].one_of(literals),
                };
                Expr::any([others].into_iter().chain(null))
            }
            Self::Range(from, to) => {
                // No range takes NULL. A comparison with a single value says so already.
                let compared =
                    key.len() == 1 && from.iter().chain(to).any(|datum| datum.text().is_some());
                let present = key
                    .iter()
                    .filter(|_| !compared)
                    .map(|part| part.is("NOT NULL"));
                Expr::all(
                    present
                        .chain(edge(key, operators, from, true))
                        .chain(edge(key, operators, to, false)),
                )
            }
            Self::Hash { .. } | Self::Default => Expr::word("true"),
        }
    }
}

/// The comparison with one end of a range. Columns after MINVALUE or MAXVALUE play no part.
fn edge(key: &[Expr], operators: Option<&Ident>, datums: &[Datum], lower: bool) -> Option<Expr> {
    let values: Vec<Expr> = datums
        .iter()
        .map_while(Datum::text)
        .map(Expr::literal)
        .collect();
    let operator = match (lower, datums.get(values.len())) {
        (true, Some(Datum::Max)) => ">",
        (true, _) => ">=",
        (false, Some(Datum::Max)) => "<=",
        (false, _) => "<",
    };
    match &values[..] {
        [] => None,
        [only] => Some(key[0].compare(operator, operators, only.clone())),
        _ => Some(
            Expr::call("ROW", key[..values.len()].to_vec()).op(operator, Expr::call("ROW", values)),
        ),
    }
}

impl Datum {
    fn parse(text: &str) -> Self {
        match text {
            "NULL" => Self::Null,
            "MINVALUE" => Self::Min,
            "MAXVALUE" => Self::Max,
            _ => Self::Value(first_string(text).unwrap_or_else(|| text.to_owned())),
        }
    }

    pub fn of(value: Option<&str>) -> Self {
        value.map_or(Self::Null, |value| Self::Value(value.to_owned()))
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Value(text) => Some(text),
            _ => None,
        }
    }
}

/// The value of the first string in SQL that the server printed.
pub(crate) fn first_string(sql: &str) -> Option<String> {
    let (_, range) = lexer::regions(sql)
        .ok()?
        .into_iter()
        .find(|(region, _)| *region == Region::String)?;
    Some(sql[range.start + 1..range.end - 1].replace("''", "'"))
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Min => f.write_str("MINVALUE"),
            Self::Value(text) => Literal(text).fmt(f),
            Self::Max => f.write_str("MAXVALUE"),
            Self::Null => f.write_str("NULL"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_the_word_and_the_empty_string_differ() {
        let values = ["NULL", "", "o', (x"].map(|value| Datum::of(Some(value)));
        let expected = Bound::List([Datum::Null].into_iter().chain(values).collect());
        assert_eq!(
            Bound::parse("FOR VALUES IN (NULL, 'NULL', '', 'o'', (x')"),
            Some(expected)
        );
    }

    #[test]
    fn an_open_column_ends_the_comparison() {
        let bound = Bound::parse("FOR VALUES FROM (1, 2) TO (3, MAXVALUE)").unwrap();
        assert_eq!(
            bound
                .condition(&[Expr::word("a"), Expr::word("b")], None)
                .to_string(),
            "(a IS NOT NULL AND b IS NOT NULL AND ROW(a, b) >= ROW('1', '2') AND a <= '3')"
        );
    }
}
