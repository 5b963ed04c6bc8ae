//! Expressions that can be both evaluated and spelled as SQL.

use pgwright::{Predicate, col};

use super::row::{Cell, Col, Row};

#[derive(Clone, Debug)]
pub enum Term {
    Target(Col),
    Source(Col),
    Value(Col, Cell),
    Sum(Box<Term>, Box<Term>),
}

pub const OPERATORS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];

#[derive(Clone, Debug)]
pub enum Cond {
    Compare(Term, &'static str, Term),
    IsNull(Term),
    /// A column of the target, and a list that may be empty.
    In(Col, Vec<i32>),
    And(Box<Cond>, Box<Cond>),
    Or(Box<Cond>, Box<Cond>),
}

impl Term {
    pub fn eval(&self, target: &Row, source: &Row) -> Cell {
        match self {
            Self::Target(column) => column.of(target),
            Self::Source(column) => column.of(source),
            Self::Value(_, cell) => *cell,
            Self::Sum(left, right) => {
                Some(left.eval(target, source)? + right.eval(target, source)?)
            }
        }
    }

    pub fn reads(&self, is_wanted: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Sum(left, right) => left.reads(is_wanted) || right.reads(is_wanted),
            _ => is_wanted(self),
        }
    }

    pub fn sql(&self) -> String {
        match self {
            Self::Target(column) => format!("target.{}", column.name()),
            Self::Source(column) => format!("source.{}", column.name()),
            Self::Value(column, cell) => column.literal(*cell),
            Self::Sum(left, right) => format!("{} + {}", left.sql(), right.sql()),
        }
    }
}

impl Cond {
    pub fn and(self, other: Self) -> Self {
        Self::And(Box::new(self), Box::new(other))
    }

    pub fn or(self, other: Self) -> Self {
        Self::Or(Box::new(self), Box::new(other))
    }

    /// Whether it can hold only where target and source agree in this column.
    pub fn equates(&self, column: Col) -> bool {
        match self {
            Self::And(left, right) => left.equates(column) || right.equates(column),
            Self::Compare(Term::Target(a), "=", Term::Source(b))
            | Self::Compare(Term::Source(a), "=", Term::Target(b)) => (*a, *b) == (column, column),
            _ => false,
        }
    }

    /// There is no NOT, so NULL can count as false throughout.
    pub fn holds(&self, target: &Row, source: &Row) -> bool {
        match self {
            Self::Compare(left, operator, right) => left
                .eval(target, source)
                .zip(right.eval(target, source))
                .is_some_and(|(left, right)| match *operator {
                    "=" => left == right,
                    "<>" => left != right,
                    "<" => left < right,
                    "<=" => left <= right,
                    ">" => left > right,
                    _ => left >= right,
                }),
            Self::IsNull(term) => term.eval(target, source).is_none(),
            Self::In(column, values) => column
                .of(target)
                .is_some_and(|value| values.contains(&value)),
            Self::And(left, right) => left.holds(target, source) && right.holds(target, source),
            Self::Or(left, right) => left.holds(target, source) || right.holds(target, source),
        }
    }

    /// An outermost OR has no brackets, so that whoever embeds the text must add them.
    pub fn sql(&self) -> String {
        match self {
            Self::Compare(left, operator, right) => {
                format!("{} {operator} {}", left.sql(), right.sql())
            }
            Self::IsNull(term) => format!("{} IS NULL", term.sql()),
            Self::In(_, values) if values.is_empty() => "false".to_owned(),
            Self::In(column, values) => {
                let values: Vec<_> = values
                    .iter()
                    .map(|value| column.literal(Some(*value)))
                    .collect();
                format!("target.{} IN ({})", column.name(), values.join(", "))
            }
            Self::And(left, right) => format!("({}) AND ({})", left.sql(), right.sql()),
            Self::Or(left, right) => format!("{} OR {}", left.sql(), right.sql()),
        }
    }

    /// A condition on the target alone, as free text.
    pub fn as_text(&self) -> Predicate {
        Predicate::sql(self.sql().replace("target.", ""))
    }

    /// The same, from the builder.
    pub fn as_built(&self) -> Predicate {
        match self {
            Self::Compare(Term::Target(column), operator, Term::Value(_, Some(value))) => {
                let left = col(column.name());
                let value = column.text(*value);
                match *operator {
                    "=" => left.eq(value),
                    "<>" => left.ne(value),
                    "<" => left.lt(value),
                    "<=" => left.le(value),
                    ">" => left.gt(value),
                    _ => left.ge(value),
                }
            }
            Self::IsNull(Term::Target(column)) => col(column.name()).is_null(),
            Self::In(column, values) => {
                col(column.name()).is_in(values.iter().map(|value| column.text(*value)))
            }
            Self::And(left, right) => left.as_built().and(right.as_built()),
            Self::Or(left, right) => left.as_built().or(right.as_built()),
            _ => self.as_text(),
        }
    }
}
