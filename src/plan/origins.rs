//! Tells from a row's number where in the source it came from.

use std::sync::Arc;

use crate::error::{Error, Place};
use crate::source::feed::Origin;

/// Numbers the rows of the whole input from 1, and remembers the file and line of each.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowOrigins {
    stretches: Vec<Stretch>,
    last: i64,
}

/// The rows of one origin.
#[derive(Clone, Debug)]
struct Stretch {
    origin: Arc<Origin>,
    /// The number of its first row.
    first: i64,
    /// The runs that have ended, packed. If records differ in their number of lines, nearly each is
    /// a run, and then takes two bytes.
    ended: Vec<u8>,
    current: Run,
    last_place: u64,
}

/// Rows of which each starts `step` places after the one before it.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    rows: u64,
    step: u64,
}

impl RowOrigins {
    /// The number of the next row. Call it for every row of the input, staged or not.
    pub fn number(&mut self, origin: &Arc<Origin>, place: u64) -> i64 {
        self.last += 1;
        match self.stretches.last_mut() {
            Some(stretch) if Arc::ptr_eq(&stretch.origin, origin) => stretch.add(place),
            _ => self.stretches.push(Stretch::new(origin, self.last, place)),
        }
        self.last
    }

    /// Such as `orders.csv, line 7`. A query's rows have no origin, and are simply counted.
    pub fn name(&self, number: i64) -> String {
        self.place(number).to_string()
    }

    /// Sets the error's file, line and row to those of this row. Its message stays as it is.
    pub fn locate(&self, error: Error, number: i64) -> Error {
        // Rows that are checked after a bulk load all have the number 0.
        if number < 1 {
            return error;
        }
        error.located(&self.place(number))
    }

    /// The places of these rows, which must be in rising order.
    pub fn places(&self, numbers: impl Iterator<Item = i64>) -> Vec<Place> {
        let mut all = self
            .stretches
            .iter()
            .flat_map(|stretch| stretch.places().map(move |place| (&stretch.origin, place)));
        let mut last = 0;
        let place = |number: i64| {
            let between = (number - std::mem::replace(&mut last, number) - 1) as usize;
            match all.nth(between) {
                Some((origin, place)) => origin.place(place),
                None => Place::of_row(number.unsigned_abs()),
            }
        };
        numbers.map(place).collect()
    }

    pub fn has_file(&self, name: &str) -> bool {
        let mut stretches = self.stretches.iter();
        stretches.any(|stretch| stretch.origin.file.as_deref() == Some(name))
    }

    /// Whether this row is the last so far, of several, in a text file.
    pub fn may_be_footer(&self, number: i64) -> bool {
        let is_text = |stretch: &Stretch| stretch.origin.unit == "line" && stretch.first < number;
        number == self.last && self.stretches.last().is_some_and(is_text)
    }

    fn place(&self, number: i64) -> Place {
        let row = number.unsigned_abs();
        match self.stretches.iter().rfind(|each| each.first <= number) {
            Some(stretch) => stretch.place(number).numbered(row),
            None => Place::of_row(row),
        }
    }
}

impl Stretch {
    fn new(origin: &Arc<Origin>, first: i64, place: u64) -> Self {
        Self {
            origin: Arc::clone(origin),
            first,
            ended: Vec::new(),
            current: Run {
                rows: 1,
                step: place,
            },
            last_place: place,
        }
    }

    fn add(&mut self, place: u64) {
        let step = place.wrapping_sub(self.last_place);
        self.last_place = place;
        if step != self.current.step {
            pack(self.current.rows, &mut self.ended);
            pack(self.current.step, &mut self.ended);
            self.current = Run { rows: 0, step };
        }
        self.current.rows += 1;
    }

    fn runs(&self) -> impl Iterator<Item = Run> {
        let mut bytes = self.ended.iter().copied();
        let ended = std::iter::from_fn(move || {
            let rows = unpack(&mut bytes)?;
            let step = unpack(&mut bytes)?;
            Some(Run { rows, step })
        });
        ended.chain([self.current])
    }

    fn places(&self) -> impl Iterator<Item = u64> {
        let steps = self
            .runs()
            .flat_map(|run| std::iter::repeat_n(run.step, run.rows as usize));
        steps.scan(0_u64, |place, step| {
            *place = place.wrapping_add(step);
            Some(*place)
        })
    }

    fn place(&self, number: i64) -> Place {
        let mut rows_left = number.abs_diff(self.first) + 1;
        let mut place = 0_u64;
        for run in self.runs() {
            let rows = run.rows.min(rows_left);
            place = place.wrapping_add(rows.wrapping_mul(run.step));
            rows_left -= rows;
        }
        self.origin.place(place)
    }
}

/// Appends seven bits a byte, the lowest first. The high bit says that more follow.
fn pack(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn unpack(bytes: impl Iterator<Item = u8>) -> Option<u64> {
    let mut number = 0;
    for (position, byte) in bytes.enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(name: &str) -> Arc<Origin> {
        Arc::new(Origin {
            file: Some(name.to_owned()),
            unit: "line",
        })
    }

    #[test]
    fn rows_are_counted_across_files_and_lead_back_to_their_lines() {
        let lines = [2, 3, 4, 7, 10, 10, 900, 901, 1 << 40];
        let mut origins = RowOrigins::default();
        let mut names = Vec::new();
        for name in ["a.csv", "b.csv"] {
            let origin = file(name);
            for line in lines {
                names.push(format!("{name}, line {line}"));
                assert_eq!(origins.number(&origin, line), names.len() as i64);
            }
        }
        for (number, name) in (1..).zip(names) {
            assert_eq!(origins.name(number), name);
        }

        let error = origins.locate(Error::input("bad"), 13);
        assert_eq!(error.file(), Some("b.csv"));
        assert_eq!((error.line(), error.row()), (Some(7), Some(13)));
        assert_eq!(error.to_string(), "bad");
    }

    #[test]
    fn regular_lines_take_no_room() {
        let origin = file("a.csv");
        let mut origins = RowOrigins::default();
        for line in 2..100_000 {
            origins.number(&origin, line);
        }
        assert_eq!(origins.stretches[0].ended.len(), 2);
    }
}
