//! Finds the delimiter and the header in the start of a file, by splitting it in each likely way.

use std::io::BufRead;
use std::sync::Arc;

use super::dialect::{Dialect, spoken};
use super::split::{Shape, Splitter};
use crate::error::{Error, OptionName, Result, message};
use crate::source::feed::Origin;

/// Room for the widest header.
pub(super) const SAMPLE_BYTES: usize = 128 << 10;
pub(super) const SAMPLE_ROWS: usize = 100;
/// The delimiters that are tried. The first is the default.
const DELIMITERS: [u8; 4] = *b",\t;|";

/// The start of a file, after any lines that are known to precede the header.
pub(super) struct Sample<'a> {
    pub text: &'a [u8],
    pub origin: &'a Arc<Origin>,
    /// What is declared.
    pub dialect: Dialect,
    pub may_have_titles: bool,
    pub may_be_spaced: bool,
}

pub(super) struct Guess {
    pub dialect: Dialect,
    /// The rows above the header that are not empty.
    pub titles: usize,
}

/// A row that is not empty.
pub(super) struct Row {
    pub fields: usize,
    /// The values up to the last that is not empty, trimmed.
    pub values: Vec<String>,
    /// How many of its delimiters have a space after them.
    spaces: usize,
    /// How many have a quote after them.
    quotes: usize,
    after_gap: bool,
}

/// The sample as one delimiter splits it, with a header of several fields.
struct Reading {
    guess: Guess,
    width: usize,
    /// How many rows follow the header, and how many of them have its width.
    rows: usize,
    fitting: usize,
    broken: bool,
    stray_quotes: bool,
    /// The first row may as well be the header of a single column.
    doubtful: bool,
}

/// The delimiter that a first line such as `sep=;` declares.
pub(super) fn declared(text: &[u8]) -> Option<u8> {
    let line = text.split(|byte| b"\r\n".contains(byte)).next()?;
    let (key, rest) = line
        .strip_prefix(b"\"")
        .unwrap_or(line)
        .split_at_checked(4)?;
    let (&delimiter, padding) = rest.split_first()?;
    let padded = padding
        .iter()
        .all(|&byte| byte == delimiter || byte == b'"');
    if !key.eq_ignore_ascii_case(b"sep=") || !padded || !can_delimit(delimiter) {
        return None;
    }
    Some(delimiter)
}

fn can_delimit(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"\0\"\r\n".contains(&byte)
}

/// How the first line ends, if that is the CR CR LF that only a look ahead tells from a lone CR.
pub(super) fn doubled_newline(text: &[u8]) -> Option<u8> {
    let end = memchr::memchr2(b'\r', b'\n', text)?;
    text[end..].starts_with(b"\r\r\n").then_some(b'\n')
}

impl Sample<'_> {
    pub fn guess(&self, stated: Option<u8>) -> Result<Guess> {
        let mut candidates = stated.map_or(DELIMITERS.to_vec(), |only| vec![only]);
        if stated.is_none() {
            candidates.retain(|each| Some(*each) != self.dialect.quote());
        }
        let mut readings: Vec<Reading> = candidates
            .iter()
            .filter_map(|&each| self.reading(each))
            .collect();
        // The sort is stable, so that the default wins among equals.
        readings.sort_by_key(|reading| {
            std::cmp::Reverse((reading.rank(), reading.fitting, reading.width))
        });
        let file = self.origin.file.as_deref().unwrap_or_default();
        let default = Guess {
            dialect: Dialect {
                delimiter: candidates[0],
                ..self.dialect
            },
            titles: 0,
        };
        let mut readings = readings.into_iter();
        let Some(best) = readings.next() else {
            return Ok(default);
        };
        let by = spoken(best.guess.dialect.delimiter);
        if best.doubtful {
            if stated.is_some() {
                return Ok(default);
            }
            return Err(Error::input(message!(
                "{file} may be one column, or a title above columns separated by {by}; for the \
                 first, give {} 0 or a {} that the file lacks, and for the second, give the \
                 number of lines above the header with {}",
                OptionName::SkipRows,
                OptionName::Delimiter,
                OptionName::SkipRows
            )));
        }
        if let Some(next) = readings.next()
            && best.fits()
            && best.rank() == next.rank()
        {
            let other = spoken(next.guess.dialect.delimiter);
            return Err(Error::input(message!(
                "{file} may be separated by {by} or by {other}; say which with {}",
                OptionName::Delimiter
            )));
        }
        Ok(best.guess)
    }

    /// A delimiter that was not chosen, though each line after the first has it.
    pub fn passed_over(&self, chosen: u8) -> Option<u8> {
        let lines = self
            .text
            .split(|byte| b"\r\n".contains(byte))
            .filter(|line| !line.is_empty());
        let lines: Vec<&[u8]> = lines.skip(1).take(SAMPLE_ROWS).collect();
        if lines.len() < 2 {
            return None;
        }
        DELIMITERS
            .into_iter()
            .find(|other| *other != chosen && lines.iter().all(|line| line.contains(other)))
    }

    fn reading(&self, delimiter: u8) -> Option<Reading> {
        memchr::memchr(delimiter, self.text)?;
        let tight = Dialect {
            delimiter,
            ..self.dialect
        };
        let spaced = Dialect {
            is_spaced: true,
            ..tight
        };
        let has_space = || memchr::memmem::find(self.text, &[delimiter, b' ']).is_some();
        if self.may_be_spaced
            && has_space()
            && let Some(reading) = self.reading_by(spaced)
        {
            return Some(reading);
        }
        self.reading_by(tight)
    }

    fn reading_by(&self, dialect: Dialect) -> Option<Reading> {
        let mut splitter = Splitter::new(self.text, Arc::clone(self.origin), dialect);
        let (rows, broken) = self.rows(&mut splitter);
        let first_full = rows.iter().position(|row| row.filled().count() > 1);
        let mut titles = 0;
        let mut doubtful = false;
        if let Some(at) = first_full
            && at > 0
            && self.may_have_titles
        {
            let verdict = are_titles(&rows[..at], &rows[at], &rows[at + 1..]);
            if verdict != Verdict::No {
                titles = at;
            }
            doubtful = verdict == Verdict::Perhaps;
        }
        let (header, body) = rows[titles..].split_first()?;
        if header.fields < 2 {
            return None;
        }
        if dialect.is_spaced && (broken || !have_every_space(header, body)) {
            return None;
        }
        Some(Reading {
            guess: Guess { dialect, titles },
            width: header.fields,
            rows: body.len(),
            fitting: body.iter().filter(|row| row.fits(header)).count(),
            broken,
            stray_quotes: splitter.first_stray_quote.is_some(),
            doubtful,
        })
    }

    /// The first rows, and whether an error ended them.
    fn rows(&self, splitter: &mut Splitter<&[u8]>) -> (Vec<Row>, bool) {
        let mut rows = Vec::new();
        let mut after_gap = false;
        while rows.len() < SAMPLE_ROWS {
            let record = splitter.record();
            if splitter.input.is_empty() && self.text.len() == SAMPLE_BYTES {
                // The sample's end has cut this one.
                break;
            }
            let Ok(record) = record else {
                return (rows, true);
            };
            let Some(shape) = record else { break };
            if shape.used > 0 {
                rows.push(Row {
                    after_gap,
                    ..Row::of(splitter, shape)
                });
            }
            after_gap = shape.used == 0;
            splitter.forget_record();
        }
        (rows, false)
    }
}

impl Reading {
    fn fits(&self) -> bool {
        !self.broken && self.fitting == self.rows
    }

    /// What speaks for this reading, weightiest first. A higher rank is likelier.
    fn rank(&self) -> [bool; 4] {
        let fits = self.fits();
        [
            !self.doubtful,
            fits,
            fits && !self.stray_quotes,
            self.guess.titles == 0 && self.fitting * 2 >= self.rows,
        ]
    }
}

/// Whether each value but a row's first has a space before it, unless it is quoted.
fn have_every_space(header: &Row, body: &[Row]) -> bool {
    let has_all = |row: &Row| row.spaces + row.quotes + 1 >= row.values.len();
    header.spaces > 0
        && has_all(header)
        && body.iter().any(|row| row.spaces > 0)
        && body.iter().all(has_all)
}

impl Row {
    /// The splitter's current record.
    pub fn of(splitter: &Splitter<impl BufRead>, shape: Shape) -> Self {
        let trimmed = |value| String::from_utf8_lossy(value).trim().to_owned();
        Self {
            fields: shape.fields,
            values: splitter.values().take(shape.used).map(trimmed).collect(),
            spaces: shape.spaces,
            quotes: shape.quotes,
            after_gap: false,
        }
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.values
            .iter()
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    fn fits(&self, header: &Row) -> bool {
        self.fields == header.fields || self.fields == header.values.len()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Yes,
    Perhaps,
    No,
}

/// Whether the rows above `header`, which fill one field each, are titles.
///
/// The alternative is that the first of them is the header, of a single column or with names
/// missing. To skip that would lose a row and misname the columns, so the next must look like a
/// header.
fn are_titles(titles: &[Row], header: &Row, body: &[Row]) -> Verdict {
    let is_word = |value: &str| value.chars().any(char::is_alphabetic);
    let holds_figures = |column: usize| {
        let values = body
            .iter()
            .filter_map(|row| row.values.get(column))
            .filter(|value| !value.is_empty());
        let is_figure = |value: &&String| {
            value
                .chars()
                .find(|c| c.is_alphanumeric())
                .is_some_and(char::is_numeric)
        };
        let (figures, words): (Vec<_>, Vec<_>) = values.partition(is_figure);
        figures.len() > words.len()
    };
    let is_name = |value: &str| is_word(value) && !value.starts_with(|c: char| c.is_ascii_digit());
    let fitting = body.iter().filter(|row| row.fits(header)).count();
    if fitting * 2 < body.len() || !header.filled().next().is_some_and(is_name) {
        return Verdict::No;
    }
    let set_apart = header.after_gap || titles[1..].iter().any(|row| row.after_gap);
    // A spreadsheet pads a title to the table's width. In two columns, that is also a missing name.
    let padded = titles[0].fields == header.fields;
    let above_figures = (0..)
        .zip(&header.values)
        .any(|(column, name)| is_name(name) && holds_figures(column));
    let all_words = header.filled().all(is_word);
    let phrase = titles[0].filled().any(|title| title.contains(' '));
    // One ragged row in a long table is the reader's to report.
    let regular = fitting >= body.len().clamp(1, 8);
    let sure = if padded {
        set_apart
            || all_words && (header.fields > 2 || above_figures && titles[0].values.len() == 1)
    } else {
        regular && (all_words && above_figures || set_apart && (phrase || above_figures))
    };
    let perhaps = !padded && all_words && (phrase || set_apart && regular) && !body.is_empty();
    if sure {
        Verdict::Yes
    } else if perhaps {
        Verdict::Perhaps
    } else {
        Verdict::No
    }
}
