//! Rewrites numbers and dates from how people spell them to what the server cannot misread.
//!
//! A column is read in one [`Way`] throughout, and each value rules out the ways that it does not
//! fit. Batches go on as they come while the remaining ways agree on them. Only when they differ is
//! the whole input read ahead, once.

mod column;
mod date;
mod iso;
mod number;
#[cfg(test)]
mod tests;

use super::batch::Batch;
use super::options::{DateOrder, Options};
use super::scan::Scan;
use crate::error::Result;
use crate::table::types::ColumnType;
use column::Column;
pub(super) use date::may_be_version;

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
pub(super) struct Spellings<'a> {
    scan: &'a Scan,
    types: &'a [ColumnType],
    columns: Vec<Column>,
}

impl<'a> Spellings<'a> {
    pub fn new(scan: &'a Scan, types: &'a [ColumnType]) -> Self {
        let column = |(at, of): (usize, &ColumnType)| Column::new(at, &of.wire, scan.options());
        Self {
            scan,
            types,
            columns: types.iter().enumerate().filter_map(column).collect(),
        }
    }

    /// Gives every value of the batch a spelling that the server reads as it was meant.
    pub fn apply(
        &mut self,
        batch: &mut Batch,
        still_wanted: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let mut unusual = Vec::new();
        for (position, column) in self.columns.iter_mut().enumerate() {
            if column.observe(batch)? {
                unusual.push(position);
            }
        }
        if self.columns.iter().any(Column::is_in_doubt) {
            self.settle(still_wanted)?;
        }
        for position in unusual {
            self.columns[position].respell(batch)?;
        }
        for warning in self.columns.iter_mut().flat_map(Column::take_warnings) {
            self.scan.findings().add_for_column(warning);
        }
        Ok(())
    }

    /// Reads the whole input, so that no column is in doubt now or in a later batch.
    fn settle(&mut self, still_wanted: impl Fn() -> Result<()>) -> Result<()> {
        self.scan.pass_for(self.types, |batch| {
            for column in &mut self.columns {
                column.observe(&batch)?;
            }
            still_wanted()
        })?;
        self.columns.iter_mut().try_for_each(Column::settle)
    }
}
