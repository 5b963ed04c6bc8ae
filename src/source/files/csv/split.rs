//! Splits delimited text into records, by COPY's rules.
//!
//! It parts from COPY only where COPY would silently change a value: a quote opens a quoted field
//! only at the field's start, and nothing may follow the closing one.
//!
//! The `csv` crate will not do: it cannot tell `""` from an empty field, skips the empty line that
//! is a NULL row, and accepts a file that is cut off inside quotes.

use std::io::{self, BufRead};
use std::sync::Arc;

use crate::error::{Error, Message, Result, message};
use crate::source::chunk::{MAX_COLUMNS, shown};
use crate::source::feed::Origin;
use crate::source::files::batch::Span;
use crate::source::files::part::message_of;

/// Without a limit, one unclosed quote would pull the rest of the file into memory.
const MAX_RECORD_BYTES: usize = 64 << 20;

const QUOTE: u8 = b'"';

pub(super) struct Splitter<R> {
    pub input: R,
    pub origin: Arc<Origin>,
    pub nulls: Vec<String>,
    delimiter: u8,
    /// For each byte, whether it interrupts an unquoted value.
    special: [bool; 256],
    /// The last byte of a line's end, as the first line has it.
    pub newline: Option<u8>,
    /// The line that the input has reached.
    line: u64,
    /// The line on which the current record starts, and where it starts in `text` and `spans`.
    pub record_line: u64,
    record_start: usize,
    pub first_span: usize,
    /// The values so far, each followed by a delimiter.
    pub text: Vec<u8>,
    pub spans: Vec<Span>,
    pub first_stray_quote: Option<u64>,
}

/// What a record turned out to be.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub fields: usize,
    /// The fields up to the last that is quoted or not empty. It is 0 in an empty row.
    pub used: usize,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(input: R, origin: Arc<Origin>, delimiter: u8) -> Self {
        let mut splitter = Self {
            input,
            origin,
            nulls: Vec::new(),
            delimiter,
            special: [false; 256],
            newline: None,
            line: 1,
            record_line: 1,
            record_start: 0,
            first_span: 0,
            text: Vec::new(),
            spans: Vec::new(),
            first_stray_quote: None,
        };
        splitter.split_at(delimiter);
        splitter
    }

    pub fn delimiter(&self) -> u8 {
        self.delimiter
    }

    pub fn split_at(&mut self, delimiter: u8) {
        self.delimiter = delimiter;
        self.special =
            std::array::from_fn(|byte| [delimiter, QUOTE, b'\n', b'\r'].contains(&(byte as u8)));
    }

    /// Appends the next record's values, if there is one.
    pub fn record(&mut self) -> Result<Option<Shape>> {
        if !self.begin()? {
            return Ok(None);
        }
        let mut shape = Shape { fields: 0, used: 0 };
        loop {
            let start = self.text.len();
            let quoted = self.peek()? == Some(QUOTE);
            let after = if quoted {
                self.quoted()?
            } else {
                self.unquoted()?
            };
            let value = &self.text[start..];
            let absent = !quoted && value.is_empty();
            let null =
                absent || !quoted && self.nulls.iter().any(|marker| marker.as_bytes() == value);
            let span = Span {
                start: start as u32,
                end: self.text.len() as u32,
            };
            // Fields beyond the most that a write can have are counted, but not kept.
            if shape.fields < MAX_COLUMNS {
                self.spans.push(if null { Span::NULL } else { span });
            }
            self.text.push(self.delimiter);
            shape.fields += 1;
            if !absent {
                shape.used = shape.fields;
            }
            match after {
                Some(byte) if byte == self.delimiter => {}
                None | Some(b'\n' | b'\r') => return self.end_line(after).map(|()| Some(shape)),
                Some(_) => return Err(self.after_quote(span)),
            }
        }
    }

    /// Passes over a line, whatever quotes it holds. False at the end of the input.
    pub fn skip_line(&mut self) -> Result<bool> {
        if !self.begin()? {
            return Ok(false);
        }
        let after = self.copy_until(|_, bytes| memchr::memchr2(b'\n', b'\r', bytes))?;
        self.forget_record();
        self.end_line(after).map(|()| true)
    }

    /// The current record's values, with an empty one for NULL.
    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.spans[self.first_span..]
            .iter()
            .map(|span| self.text.get(span.range()).unwrap_or_default())
    }

    pub fn forget_record(&mut self) {
        self.text.truncate(self.record_start);
        self.spans.truncate(self.first_span);
    }

    /// An error in the current record.
    pub fn fault(&self, message: impl Into<Message>) -> Error {
        Error::input(message).at_place(&self.origin.place(self.record_line))
    }

    /// Starts a record, and says whether the input has one.
    fn begin(&mut self) -> Result<bool> {
        self.record_line = self.line;
        self.record_start = self.text.len();
        self.first_span = self.spans.len();
        Ok(self.peek()?.is_some())
    }

    /// Appends an unquoted value, and takes the byte that ends it.
    #[inline]
    fn unquoted(&mut self) -> Result<Option<u8>> {
        loop {
            match self.copy_until(|special, bytes| {
                bytes.iter().position(|&byte| special[usize::from(byte)])
            })? {
                Some(QUOTE) => {
                    self.first_stray_quote.get_or_insert(self.record_line);
                    self.text.push(QUOTE);
                }
                after => return Ok(after),
            }
        }
    }

    /// Appends a quoted value, and takes the byte after its closing quote.
    fn quoted(&mut self) -> Result<Option<u8>> {
        self.input.consume(1);
        let newline = self.newline.unwrap_or(b'\n');
        loop {
            match self.copy_until(|_, bytes| memchr::memchr2(QUOTE, newline, bytes))? {
                Some(QUOTE) => match self.take()? {
                    Some(QUOTE) => self.text.push(QUOTE),
                    after => return Ok(after),
                },
                Some(newline) => {
                    self.text.push(newline);
                    self.line += 1;
                }
                None => {
                    return Err(self.fault(
                        "the file ends inside quotes: it is cut off, or a quote is unclosed",
                    ));
                }
            }
        }
    }

    /// Takes the rest of the line end that starts with `first`.
    ///
    /// A lone CR ends lines only if it ends the first: elsewhere it may as well be part of a value.
    fn end_line(&mut self, first: Option<u8>) -> Result<()> {
        let Some(mut last) = first else { return Ok(()) };
        if last == b'\r' {
            // CR CR LF is what a CRLF becomes when Windows translates it once more.
            let doubled = self.newline == Some(b'\n') && self.peek()? == Some(b'\r');
            self.input.consume(usize::from(doubled));
            match self.peek()? {
                None => return Ok(()),
                Some(b'\n') => {
                    self.input.consume(1);
                    last = b'\n';
                }
                Some(_) => {}
            }
        }
        if *self.newline.get_or_insert(last) != last {
            return Err(self.fault(
                "a carriage return stands alone outside quotes, but not at the end of every line; \
                 quote the value that holds it, or end all lines alike",
            ));
        }
        self.line += 1;
        Ok(())
    }

    /// Appends the input up to the byte that `find` picks, and takes that byte.
    #[inline]
    fn copy_until(
        &mut self,
        find: impl Fn(&[bool; 256], &[u8]) -> Option<usize>,
    ) -> Result<Option<u8>> {
        loop {
            let bytes = self
                .input
                .fill_buf()
                .map_err(|cause| broken(&self.origin, self.record_line, cause))?;
            let length = find(&self.special, bytes).unwrap_or(bytes.len());
            if self.text.len() - self.record_start + length > MAX_RECORD_BYTES {
                return Err(self.overlong());
            }
            let found = bytes.get(length).copied();
            self.text.extend_from_slice(&bytes[..length]);
            self.input.consume(length + usize::from(found.is_some()));
            if found.is_some() || length == 0 {
                return Ok(found);
            }
        }
    }

    #[inline]
    fn peek(&mut self) -> Result<Option<u8>> {
        let bytes = self
            .input
            .fill_buf()
            .map_err(|cause| broken(&self.origin, self.record_line, cause))?;
        Ok(bytes.first().copied())
    }

    fn take(&mut self) -> Result<Option<u8>> {
        let byte = self.peek()?;
        if byte.is_some() {
            self.input.consume(1);
        }
        Ok(byte)
    }

    #[cold]
    fn after_quote(&self, span: Span) -> Error {
        let value = shown(&String::from_utf8_lossy(&self.text[span.range()]));
        self.fault(format!(
            "text follows the closing quote of {value}; write a quote inside quotes twice (\"\")"
        ))
    }

    #[cold]
    fn overlong(&self) -> Error {
        let limit = MAX_RECORD_BYTES >> 20;
        self.fault(format!(
            "the record is longer than the limit of {limit} MiB. Is a quote unclosed?"
        ))
    }
}

#[cold]
fn broken(origin: &Origin, line: u64, cause: io::Error) -> Error {
    Error::input(message!("cannot read on: {}", message_of(&cause)))
        .caused_by(cause)
        .at_place(&origin.place(line))
}
