//! What the values of one column show about how it is spelt.

use postgres_types::Type;

use super::iso::{are_iso_dates, is_iso_date};
use super::{Subject, Way, date};
use crate::error::{Error, Message, OptionName, Place, Result, message};
use crate::source::chunk::shown;
use crate::source::encode::datetime::Moment;
use crate::source::encode::split_digits;
use crate::source::files::batch::{Batch, Kind, Span, bad_value};
use crate::source::files::options::Options;

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Integers,
    Decimals,
    Dates,
    /// Arrays or ranges of dates. They are not rewritten, so they must be ISO.
    NestedDates,
}

pub(super) struct Column {
    position: usize,
    holds: Holds,
    /// The ways that fit every value so far. Never empty.
    ways: Vec<Way>,
    /// The value that ruled out the rival way. None if an option did.
    proof: Option<Witness>,
    /// For each two of `ways` that read some value differently, such a value.
    doubts: Vec<([Way; 2], Witness)>,
    warnings: Vec<String>,
    warned_of_spelling: bool,
    warned_of_century: bool,
}

struct Witness {
    place: Place,
    column: String,
    value: String,
    /// Files with semicolons mostly come from where the point groups thousands.
    among_semicolons: bool,
}

impl Holds {
    fn of(wire: &Type) -> Option<Self> {
        use postgres_types::Kind::{Array, Domain, Multirange, Range};
        match (wire.kind(), wire) {
            (Domain(inner), _) => Self::of(inner),
            (Array(inner) | Range(inner) | Multirange(inner), _) => {
                (Self::of(inner)?.subject() == Subject::Date).then_some(Self::NestedDates)
            }
            (_, &Type::INT2 | &Type::INT4 | &Type::INT8) => Some(Self::Integers),
            (_, &Type::NUMERIC | &Type::FLOAT4 | &Type::FLOAT8) => Some(Self::Decimals),
            (_, &Type::DATE | &Type::TIMESTAMP | &Type::TIMESTAMPTZ) => Some(Self::Dates),
            _ => None,
        }
    }

    fn subject(self) -> Subject {
        match self {
            Self::Integers | Self::Decimals => Subject::Number,
            Self::Dates | Self::NestedDates => Subject::Date,
        }
    }
}

impl Column {
    /// Returns `None` for a type whose values go to the server as they are.
    pub fn new(position: usize, wire: &Type, options: &Options) -> Option<Self> {
        let holds = Holds::of(wire)?;
        let subject = holds.subject();
        Some(Self {
            position,
            holds,
            ways: match subject.stated(options) {
                Some(way) => vec![way],
                None => subject.ways().to_vec(),
            },
            proof: None,
            doubts: Vec::new(),
            warnings: Vec::new(),
            warned_of_spelling: false,
            warned_of_century: false,
        })
    }

    /// Learns from a batch, and says whether any of its values may need another spelling.
    pub fn observe(&mut self, batch: &Batch) -> Result<bool> {
        let mut any = false;
        for (at, record) in cells(batch, self.position) {
            if let Some(value) = self.unusual(batch, at) {
                any |= self.weigh(batch, record, value)?;
            }
        }
        Ok(any)
    }

    /// The value of a span, unless it needs no change and can teach nothing. Clean files end here.
    #[inline]
    fn unusual<'b>(&self, batch: &'b Batch, at: usize) -> Option<&'b str> {
        let value = batch.text.get(batch.spans[at].range())?;
        let usual = match self.holds {
            Holds::Dates => Moment::parse(value).is_some(),
            Holds::NestedDates => are_iso_dates(value),
            Holds::Integers | Holds::Decimals => {
                let unsigned = value.strip_prefix('-').unwrap_or(value);
                let (_, after_digits) = split_digits(unsigned.as_bytes());
                let plain = match after_digits {
                    [] => true,
                    [b'.', fraction @ ..] if self.ways == [Way::DecimalPoint] => {
                        !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit)
                    }
                    _ => false,
                };
                // JSON has one spelling for its own numbers.
                plain || matches!(batch.kinds.get(at), Some(Kind::Plain))
            }
        };
        (!usual).then_some(value)
    }

    /// Rules out the ways that a value does not fit. False if it is left for the server to judge.
    fn weigh(&mut self, batch: &Batch, record: usize, value: &str) -> Result<bool> {
        let position = self.position;
        let refuse = |why: &str| Err(batch.bad_value(record, position, value, why));
        if self.holds == Holds::NestedDates {
            return refuse(
                "is not made of ISO dates; in arrays and ranges, write dates such as 2026-01-31",
            );
        }
        let readings: Vec<_> = self
            .ways
            .iter()
            .filter_map(|&way| Some((way, way.read(value)?)))
            .collect();
        if readings.iter().all(|(way, _)| *way == Way::YearFirst) {
            for &other in self.holds.subject().ways() {
                if other != Way::YearFirst && other.read(value).is_some() {
                    return Err(batch.bad_value(record, position, value, self.conflict(other)));
                }
            }
            if self.holds != Holds::Dates || is_iso_date(value) {
                return Ok(false);
            }
            return refuse(
                "is not a date in a known spelling; write it like 2026-01-31 or 2026-01-31 13:45",
            );
        }

        let witness = || Witness {
            place: batch.place(record),
            column: batch.names[position].clone(),
            value: value.to_owned(),
            among_semicolons: batch.delimiter == Some(b';'),
        };
        if readings.len() < self.ways.len() {
            let fits = |way: &Way| readings.iter().any(|(fitting, _)| fitting == way);
            if self
                .ways
                .iter()
                .any(|way| *way != Way::YearFirst && !fits(way))
            {
                self.proof = Some(witness());
            }
            self.ways.retain(fits);
            self.doubts
                .retain(|(pair, _)| pair.iter().all(|way| self.ways.contains(way)));
        }
        for (next, (one, reading)) in (1..).zip(&readings) {
            for (other, rival) in &readings[next..] {
                if rival == reading {
                    continue;
                }
                let pair = [*one, *other];
                match self.doubts.iter_mut().find(|(known, _)| *known == pair) {
                    None => self.doubts.push((pair, witness())),
                    // `1.234` has a default and `1,234` has none, so the latter is the one to keep.
                    Some((_, kept)) if value.contains(',') && !kept.value.contains(',') => {
                        *kept = witness()
                    }
                    Some(_) => {}
                }
            }
        }
        Ok(true)
    }

    /// Why a value that can only be read the `other` way is refused.
    fn conflict(&self, other: Way) -> Message {
        let has = other.name();
        let settled = self.ways[0].name();
        if let Some(Witness { place, value, .. }) = &self.proof {
            let value = shown(value);
            return Message::from(format!(
                "is written with {has}, but {value} ({place}) with {settled}; spell the whole \
                 column one way, or load it as text"
            ));
        }
        let option = if self.holds == Holds::Dates {
            OptionName::DateOrder
        } else {
            OptionName::Decimal
        };
        message!(
            "is written with {has}, but {} asks for {settled}; correct the value or the option",
            option
        )
    }

    pub fn is_in_doubt(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Decides what the whole input has left open, or fails.
    pub fn settle(&mut self) -> Result<()> {
        let Some((pair, witness)) = self.doubts.first() else {
            return Ok(());
        };
        let Witness {
            place,
            column,
            value,
            among_semicolons,
        } = witness;
        let [one, other] = pair.map(|way| way.read(value).unwrap_or_default());
        let advice = match self.holds {
            Holds::Decimals if !value.contains(',') => {
                if *among_semicolons {
                    self.warnings.push(format!(
                        "{place}, column {column:?}: {} is read as a decimal; \
                         if it means {other}, pass --decimal ','",
                        shown(value)
                    ));
                }
                self.ways.truncate(1);
                self.doubts.clear();
                return Ok(());
            }
            Holds::Integers | Holds::Decimals => {
                message!(
                    "name the decimal mark with {} '.' or {} ','",
                    OptionName::Decimal,
                    OptionName::Decimal
                )
            }
            Holds::Dates | Holds::NestedDates => message!(
                "pass {} dmy or {} mdy",
                OptionName::DateOrder,
                OptionName::DateOrder
            ),
        };
        let why = message!(
            "could be {one} or {other}, and no value in the column shows which; {}",
            advice
        );
        Err(bad_value(place, column, value, why))
    }

    /// Rewrites a batch that has been observed. The column must not be in doubt.
    pub fn respell(&mut self, batch: &mut Batch) -> Result<()> {
        let way = self.ways[0];
        let mut added = String::new();
        let mut moved = Vec::new();
        for (at, record) in cells(batch, self.position) {
            let Some(value) = self.unusual(batch, at) else {
                continue;
            };
            let Some(plain) = way.read(value).filter(|plain| plain != value.trim_ascii()) else {
                continue;
            };
            self.warn(batch, record, value, &plain);
            let start = batch.text.len() + added.len();
            added.push_str(&plain);
            let Ok(end) = u32::try_from(start + plain.len()) else {
                let place = batch.place(record);
                return Err(Error::input(format!("{place} is too long")).located(&place));
            };
            let start = start as u32;
            moved.push((at, Span { start, end }));
        }
        batch.text.push_str(&added);
        for (at, span) in moved {
            batch.spans[at] = span;
        }
        Ok(())
    }

    fn warn(&mut self, batch: &Batch, record: usize, value: &str, plain: &str) {
        let century =
            !self.warned_of_century && self.holds == Holds::Dates && date::has_short_year(value);
        if self.warned_of_spelling && !century {
            return;
        }
        self.warned_of_spelling = true;
        self.warned_of_century |= century;
        let mut warning = format!(
            "{}, column {:?}: {} is read as {}, and others like it in the same way",
            batch.place(record),
            batch.names[self.position],
            shown(value),
            shown(plain),
        );
        if century {
            warning.push_str("; two-digit years are taken to lie in 1970 to 2069");
        }
        self.warnings.push(warning);
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}

/// The index of each span of a column, with the position of its record.
fn cells(batch: &Batch, column: usize) -> impl Iterator<Item = (usize, usize)> {
    (column..)
        .step_by(batch.names.len())
        .zip(0..batch.places.len())
}
