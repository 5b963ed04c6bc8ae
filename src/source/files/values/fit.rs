//! Fits the plainly spelt values of one column to its type, and says what that loses.

use chrono_tz::Tz;
use postgres_types::{Kind, Type};

use super::numbers::{self, Loss};
use super::times::{self, Cut, Parts};
use crate::error::{OptionName, Result, message};
use crate::source::chunk::shown;
use crate::source::encode::number::Decimal;
use crate::source::feed::TextRules;
use crate::source::files::batch::Batch;
use crate::source::files::spelling::{elements, has_posix_offset, money_mark};
use crate::table::layout::zone_named;
use crate::table::types::{ColumnType, base_of};

pub(super) struct Fit {
    pub column: usize,
    /// Whether a value has lost its offset or its time of day, which nobody has accepted.
    pub has_dropped: bool,
    to: Target,
    type_name: String,
    cast: bool,
    is_key: bool,
    has_warned: bool,
    warning: Option<String>,
}

#[derive(Clone, Copy)]
enum Target {
    Integer,
    /// With so many digits after the point.
    Numeric(usize),
    Money {
        mark: char,
        scale: usize,
    },
    Time(Cut),
    /// An array or a range of those.
    Times(Cut),
    TimeWithZone,
    /// A `timestamptz`, with the zone of the times that have no offset.
    Instant(Tz),
    Bytes,
}

impl Target {
    fn of(to: &ColumnType, rules: &TextRules) -> Option<Self> {
        let mut inner = to.base();
        while let Kind::Array(element) | Kind::Range(element) | Kind::Multirange(element) =
            inner.kind()
        {
            inner = base_of(element);
        }
        if inner != to.base() {
            return Cut::of(inner).map(Self::Times);
        }
        Some(match *to.base() {
            Type::INT2 | Type::INT4 | Type::INT8 => Self::Integer,
            Type::NUMERIC => Self::Numeric(numbers::scale(to.modifier)?),
            Type::MONEY => {
                let sample = rules.money.as_deref()?;
                Self::Money {
                    mark: money_mark(sample),
                    scale: sample.matches(char::is_numeric).count().saturating_sub(1),
                }
            }
            Type::TIMETZ => Self::TimeWithZone,
            Type::TIMESTAMPTZ => Self::Instant(zone_named(rules.zone.as_deref()?.trim())?),
            Type::BYTEA => Self::Bytes,
            _ => Self::Time(Cut::of(to.base())?),
        })
    }
}

impl Fit {
    /// `None` for a type that takes its values as they are.
    pub fn new(column: usize, to: &ColumnType, rules: &TextRules) -> Option<Self> {
        Some(Self {
            column,
            has_dropped: false,
            to: Target::of(to, rules)?,
            type_name: to.name.clone(),
            cast: rules.cast,
            is_key: rules.key.contains(&column),
            has_warned: false,
            warning: None,
        })
    }

    /// Returns the column's one warning, from the first batch that gives cause for it.
    pub fn apply(&mut self, batch: &mut Batch) -> Result<Option<String>> {
        batch.rewrite(self.column, |batch, at, value| {
            let cell = Cell { batch, at, value };
            Ok(match self.to {
                Target::Integer => self.integer(cell)?,
                Target::Numeric(scale) => {
                    self.check_scale(cell, scale);
                    if scale == 0 && numbers::is_cut_by_spreadsheet(value) {
                        self.warn(cell, |_| {
                            "has likely lost digits in a spreadsheet".to_owned()
                        });
                    }
                    None
                }
                Target::Money { mark, scale } => {
                    self.check_scale(cell, scale);
                    let needs_mark = mark != '.' && Decimal::parse(value).is_some();
                    needs_mark.then(|| value.replace('.', &mark.to_string()))
                }
                Target::Time(cut) => self.time(cell, cut),
                Target::Times(cut) => {
                    if !self.has_warned && elements(value).any(|element| cut.drops_from(element)) {
                        self.warn_of_cut(cell, cut, "");
                    }
                    None
                }
                Target::TimeWithZone => self.time_with_zone(cell)?,
                Target::Instant(zone) => {
                    self.check_exists(cell, zone)?;
                    None
                }
                Target::Bytes => self.bytes(cell),
            })
        })?;
        Ok(self.warning.take())
    }

    #[inline]
    fn integer(&mut self, cell: Cell<'_>) -> Result<Option<String>> {
        let Some((whole, loss)) = numbers::whole(cell.value) else {
            return Ok(None);
        };
        let name = &self.type_name;
        let cast = OptionName::Cast;
        match (loss, self.cast) {
            (None, _) => {}
            (Some(Loss::Fraction), false) => {
                let why = message!(
                    "is not a whole number, as {name} needs; {} rounds it, and {} makes room for it",
                    cast,
                    OptionName::WidenColumns
                );
                return Err(cell.batch.refuse(cell.at, why));
            }
            (Some(Loss::Digits), false) => {
                let why = message!(
                    "has likely lost digits in a spreadsheet or a float; export the column in \
                     full, or let {} store {whole}",
                    cast
                );
                return Err(cell.batch.refuse(cell.at, why));
            }
            (Some(_), true) => self.warn(cell, |name| format!("is rounded to {whole} for {name}")),
        }
        Ok(Some(whole.to_string()))
    }

    #[inline]
    fn check_scale(&mut self, cell: Cell<'_>, scale: usize) {
        if !self.has_warned && numbers::is_finer_than(cell.value, scale) {
            self.warn(cell, |name| {
                format!("is rounded to {scale} decimals for {name}")
            });
        }
    }

    #[inline]
    fn time(&mut self, cell: Cell<'_>, cut: Cut) -> Option<String> {
        if self.cast && cut == Cut::TimeOfDay {
            return self.date_in_utc(cell);
        }
        if self.cast
            && cut == Cut::Offset
            && let Some(utc) = times::in_utc(cell.value)
        {
            return Some(utc);
        }
        if !self.has_dropped && cut.drops_from(cell.value) {
            self.has_dropped = true;
            let remedy = match cut {
                Cut::TimeOfDay => "; --cast accepts that",
                Cut::Offset if times::in_utc(cell.value).is_some() => "; --cast converts it to UTC",
                Cut::Offset => "; --cast with --timezone UTC converts it",
                Cut::ClockOffset => "",
            };
            self.warn_of_cut(cell, cut, remedy);
        }
        None
    }

    /// Midnight in any zone is how many programs write a plain date, so it keeps its day.
    fn date_in_utc(&mut self, cell: Cell<'_>) -> Option<String> {
        if !Cut::TimeOfDay.drops_from(cell.value) {
            return None;
        }
        let utc = times::in_utc(cell.value)?;
        let day = Parts::of(&utc).date;
        if day != Parts::of(cell.value).date {
            self.warn(cell, |_| format!("is stored as {day}, its day in UTC"));
        }
        Some(utc)
    }

    /// The server moves a time that the clocks skip, so that it may meet another row's.
    fn check_exists(&mut self, cell: Cell<'_>, zone: Tz) -> Result<()> {
        if self.has_warned || !times::is_skipped(cell.value, zone) {
            return Ok(());
        }
        if self.is_key {
            let why = message!(
                "is a time that the clocks of {zone} skip, so it cannot be a key; correct it, or \
                 give {} the zone that it is in",
                OptionName::Timezone
            );
            return Err(cell.batch.refuse(cell.at, why));
        }
        self.warn(cell, |_| {
            format!("is a time that the clocks of {zone} skip, so it is moved forward")
        });
        Ok(())
    }

    fn warn_of_cut(&mut self, cell: Cell<'_>, cut: Cut, remedy: &str) {
        self.has_warned = true;
        let what = format!(
            "loses its {} in {}, and so do others like it{remedy}",
            cut.part(),
            self.type_name
        );
        self.warning = Some(cell.batch.remark(cell.at, &what));
    }

    fn time_with_zone(&mut self, cell: Cell<'_>) -> Result<Option<String>> {
        if !has_posix_offset(cell.value) {
            return Ok(None);
        }
        let plain = cell
            .value
            .to_uppercase()
            .replace("GMT", "")
            .replace("UTC", "");
        let plain = plain.replace("AM", "AM ").replace("PM", "PM ");
        if has_posix_offset(&plain) {
            let why = "has an offset after a zone's name; write it like 13:45+01:00";
            return Err(cell.batch.refuse(cell.at, why));
        }
        self.warn(cell, |_| format!("is read as {}", shown(&plain)));
        Ok(Some(plain))
    }

    /// SQL Server and MySQL write bytes as `0x00FF`.
    fn bytes(&mut self, cell: Cell<'_>) -> Option<String> {
        let digits = cell
            .value
            .strip_prefix("0x")
            .or(cell.value.strip_prefix("0X"))?;
        if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        self.warn(cell, |_| "is read as hexadecimal bytes".to_owned());
        Some(format!("\\x{digits}"))
    }

    /// `what` gets the type's name.
    fn warn(&mut self, cell: Cell<'_>, what: impl FnOnce(&str) -> String) {
        if !std::mem::replace(&mut self.has_warned, true) {
            let what = what(&self.type_name) + ", and others like it in the same way";
            self.warning = Some(cell.batch.remark(cell.at, &what));
        }
    }
}

/// A value, and the index of its span in its batch.
#[derive(Clone, Copy)]
struct Cell<'a> {
    batch: &'a Batch,
    at: usize,
    value: &'a str,
}
