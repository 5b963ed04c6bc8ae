//! Rewrites numbers and dates from how people spell them to what the server cannot misread.
//!
//! A column is read in one [`Way`] throughout, and each value rules out the ways that it does not
//! fit. Batches go on as they come while the remaining ways agree on them. Only when they differ is
//! the whole input read ahead, once.

mod amount;
mod column;
mod date;
mod iso;
mod number;
#[cfg(test)]
mod tests;

use super::batch::Batch;
use super::options::{DateOrder, Options};
use crate::error::Result;
use crate::source::feed::TextRules;
use crate::table::types::ColumnType;
use column::Column;
pub(super) use date::may_be_version;
pub(super) use iso::{elements, has_posix_offset};

/// What a value may be spelt as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Subject {
    Number,
    Date,
}

/// A convention for reading a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    DecimalPoint,
    DecimalComma,
    DayFirst,
    MonthFirst,
    /// This way is never chosen. It is here to put `26/01/31` in doubt.
    YearFirst,
}

impl Subject {
    /// The ways in which such a value may be read. The default comes first.
    pub fn ways(self) -> &'static [Way] {
        match self {
            Self::Number => &[Way::DecimalPoint, Way::DecimalComma],
            Self::Date => &[Way::DayFirst, Way::MonthFirst, Way::YearFirst],
        }
    }

    /// The way that the user asked for.
    pub fn stated(self, options: &Options) -> Option<Way> {
        Some(match self {
            Self::Number if options.decimal? == ',' => Way::DecimalComma,
            Self::Number => Way::DecimalPoint,
            Self::Date => match options.date_order? {
                DateOrder::Dmy => Way::DayFirst,
                DateOrder::Mdy => Way::MonthFirst,
            },
        })
    }
}

impl Way {
    /// The value as a plain number or an ISO date, if it can be read this way.
    pub fn read(self, value: &str) -> Option<String> {
        match self {
            Self::DecimalPoint => number::read(value, '.'),
            Self::DecimalComma => number::read(value, ','),
            Self::DayFirst | Self::MonthFirst | Self::YearFirst => date::read(value, self),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::DecimalPoint => "a decimal point",
            Self::DecimalComma => "a decimal comma",
            Self::DayFirst => "the day first",
            Self::MonthFirst => "the month first",
            Self::YearFirst => "the year first",
        }
    }
}

/// What one pass has learnt about the columns that hold numbers or dates.
pub(super) struct Spellings {
    columns: Vec<Column>,
}

impl Spellings {
    pub fn new(types: &[ColumnType], options: &Options, rules: &TextRules) -> Self {
        let money = rules.money.as_deref();
        let column = |(at, of): (usize, &ColumnType)| Column::new(at, &of.wire, options, money);
        Self {
            columns: types.iter().enumerate().filter_map(column).collect(),
        }
    }

    pub fn observe(&mut self, batch: &Batch) -> Result<()> {
        let mut columns = self.columns.iter_mut();
        columns.try_for_each(|column| column.observe(batch))
    }

    pub fn is_in_doubt(&self) -> bool {
        self.columns.iter().any(Column::is_in_doubt)
    }

    /// Decides what is in doubt once the whole input has been observed, or fails.
    pub fn settle(&mut self) -> Result<()> {
        let comma = self.columns.iter().find_map(Column::decimal_comma);
        let mut columns = self.columns.iter_mut();
        columns.try_for_each(|column| column.settle(comma.as_deref()))
    }

    /// Gives every value of an observed batch a spelling that the server reads as it was meant.
    /// Returns the new warnings.
    pub fn respell(&mut self, batch: &mut Batch) -> Result<Vec<String>> {
        for column in &mut self.columns {
            column.respell(batch)?;
        }
        Ok(self
            .columns
            .iter_mut()
            .flat_map(Column::take_warnings)
            .collect())
    }
}

/// The decimal mark in the server's `money` for 1.5.
pub(super) fn money_mark(sample: &str) -> char {
    if sample.contains("1,5") { ',' } else { '.' }
}
