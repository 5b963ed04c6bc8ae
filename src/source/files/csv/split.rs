//! Splits delimited text into records, by COPY's rules.
//!
//! It parts from COPY only where COPY would silently change a value: a quote opens a quoted field
//! only at the field's start, and nothing may follow the closing one.
//!
//! The `csv` crate will not do: it cannot tell `""` from an empty field, skips the empty line that
//! is a NULL row, and accepts a file that is cut off inside quotes.

use std::io::{self, BufRead};
use std::sync::Arc;

use super::dialect::{Dialect, Quoting};
use super::escapes;
use crate::error::{Error, Message, OptionName, Result, message};
use crate::source::chunk::{MAX_COLUMNS, shown};
use crate::source::feed::Origin;
use crate::source::files::batch::Span;
use crate::source::files::part::message_of;
use crate::source::files::text::Text;

/// Without a limit, one unclosed quote would pull the rest of the file into memory.
const MAX_RECORD_BYTES: usize = 64 << 20;

pub(super) struct Splitter<R> {
    pub input: R,
    pub origin: Arc<Origin>,
    pub nulls: Vec<String>,
    dialect: Dialect,
    /// For each byte, whether it interrupts an unquoted value.
    special: [bool; 256],
    /// The last byte of a line's end, as the first line has it.
    newline: Option<u8>,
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
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub fields: usize,
    /// The fields up to the last that is quoted or not empty. It is 0 in an empty row.
    pub used: usize,
    /// How many delimiters had a space after them, in a dialect that allows one.
    pub spaces: usize,
    /// How many had a quote after them instead, in such a dialect.
    pub quotes: usize,
    /// How many line breaks lie inside its values.
    pub breaks: usize,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(input: R, origin: Arc<Origin>, dialect: Dialect) -> Self {
        let mut splitter = Self {
            input,
            origin,
            nulls: Vec::new(),
            dialect,
            special: [false; 256],
            newline: dialect.newline,
            line: 1,
            record_line: 1,
            record_start: 0,
            first_span: 0,
            text: Vec::new(),
            spans: Vec::new(),
            first_stray_quote: None,
        };
        splitter.follow(dialect);
        splitter
    }

    /// Splits the records to come by this dialect. Lines go on ending as they have.
    pub fn follow(&mut self, dialect: Dialect) {
        self.dialect = dialect;
        let opener = match dialect.quoting {
            Quoting::None => dialect.delimiter,
            Quoting::Quotes { quote, .. } => quote,
            Quoting::Backslashes => b'\\',
        };
        let special = [dialect.delimiter, opener, b'\n', b'\r'];
        self.special = std::array::from_fn(|byte| special.contains(&(byte as u8)));
    }

    /// Appends the next record's values, if there is one.
    pub fn record(&mut self) -> Result<Option<Shape>> {
        if !self.begin()? {
            return Ok(None);
        }
        let Dialect {
            delimiter, quoting, ..
        } = self.dialect;
        let mut shape = Shape::default();
        loop {
            let start = self.text.len();
            let (quoted, after) = match quoting {
                Quoting::Quotes { quote, escape } if self.peek()? == Some(quote) => {
                    (true, self.quoted(quote, escape)?)
                }
                _ => (false, self.unquoted()?),
            };
            let value = &self.text[start..];
            let absent = !quoted && value.is_empty();
            let mut null = !quoted && self.nulls.iter().any(|marker| marker.as_bytes() == value);
            if quoting != Quoting::Backslashes {
                null |= absent;
            } else if shape.fields == 0 && value == escapes::END && after != Some(delimiter) {
                return self.end_data().map(|()| None);
            } else {
                null |= value == escapes::NULL;
                self.unescape(start)?;
            }
            let span = Span {
                start: start as u32,
                end: self.text.len() as u32,
            };
            // Fields beyond the most that a write can have are counted, but not kept.
            if shape.fields < MAX_COLUMNS {
                self.spans.push(if null { Span::NULL } else { span });
            }
            self.text.push(delimiter);
            shape.fields += 1;
            if !absent {
                shape.used = shape.fields;
            }
            match after {
                Some(byte) if byte == delimiter => {}
                None | Some(b'\n' | b'\r') => {
                    shape.breaks = (self.line - self.record_line) as usize;
                    return self.end_line(after).map(|()| Some(shape));
                }
                Some(_) => return Err(self.after_quote(span)),
            }
            if self.dialect.is_spaced {
                let next = self.peek()?;
                let is_space = next == Some(b' ');
                self.input.consume(usize::from(is_space));
                shape.spaces += usize::from(is_space);
                shape.quotes += usize::from(next.is_some() && next == self.dialect.quote());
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

    /// Appends an unquoted value as it is written, and takes the byte that ends it.
    #[inline]
    fn unquoted(&mut self) -> Result<Option<u8>> {
        loop {
            let found = self.copy_until(|special, bytes| {
                bytes.iter().position(|&byte| special[usize::from(byte)])
            })?;
            let opener = match found {
                None | Some(b'\n' | b'\r') => return Ok(found),
                Some(byte) if byte == self.dialect.delimiter => return Ok(found),
                Some(opener) => opener,
            };
            self.text.push(opener);
            if self.dialect.quoting != Quoting::Backslashes {
                self.first_stray_quote.get_or_insert(self.record_line);
                continue;
            }
            let Some(escaped) = self.take()? else {
                return Err(self.fault("the file ends after a backslash: it is cut off"));
            };
            self.text.push(escaped);
            self.line += u64::from(escaped == b'\n');
        }
    }

    /// Appends a quoted value, and takes the byte after its closing quote.
    fn quoted(&mut self, quote: u8, escape: u8) -> Result<Option<u8>> {
        self.input.consume(1);
        let newline = self.newline.unwrap_or(b'\n');
        loop {
            match self.copy_until(|_, bytes| memchr::memchr3(quote, escape, newline, bytes))? {
                Some(byte) if byte == quote => match self.take()? {
                    Some(next) if next == quote => self.text.push(quote),
                    after => return Ok(after),
                },
                Some(byte) if byte == escape => match self.peek()? {
                    Some(next) if next == quote || next == escape => {
                        self.input.consume(1);
                        self.text.push(next);
                    }
                    _ => self.text.push(escape),
                },
                Some(newline) => {
                    self.text.push(newline);
                    self.line += 1;
                }
                None => {
                    return Err(self.fault(message!(
                        "the file ends inside quotes: it is cut off, or a quote is unclosed. {}",
                        about_quotes()
                    )));
                }
            }
        }
    }

    /// Decodes the backslashes of the value that begins at `start`.
    fn unescape(&mut self, start: usize) -> Result<()> {
        if !self.text[start..].contains(&b'\\') {
            return Ok(());
        }
        let field = self.text.split_off(start);
        escapes::decode(&field, &mut self.text);
        if str::from_utf8(&self.text[start..]).is_err() {
            let field = shown(&String::from_utf8_lossy(&field));
            return Err(self.fault(format!(
                "the escapes in {field} are not UTF-8; correct them"
            )));
        }
        Ok(())
    }

    /// COPY ignores what follows its end marker. That could be rows, so here nothing may.
    fn end_data(&mut self) -> Result<()> {
        self.forget_record();
        while let Some(byte) = self.take()? {
            if !byte.is_ascii_whitespace() {
                return Err(self.fault(message!(
                    "more follows the \\. that ends the data; pass over those lines with {}",
                    OptionName::SkipFooter
                )));
            }
        }
        Ok(())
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
        self.fault(message!(
            "text follows the closing quote of {value}; write a quote inside quotes twice. {}",
            about_quotes()
        ))
    }

    #[cold]
    fn overlong(&self) -> Error {
        let limit = MAX_RECORD_BYTES >> 20;
        self.fault(message!(
            "the record is longer than the limit of {limit} MiB. Is a quote unclosed? {}",
            about_quotes()
        ))
    }
}

impl Splitter<Text> {
    /// The next record, or why it cannot be split. Its text stays [marked](Text::marked).
    ///
    /// An unclosed quote takes in the good rows after it, so only the first line of such a record is
    /// passed over.
    pub fn record_or_fault(&mut self) -> Result<Option<Result<Shape>>> {
        self.input.mark();
        match self.record() {
            Err(fault) if fault.cause().is_none() => {
                self.forget_record();
                self.input.rewind();
                self.input.pass_line(self.newline.unwrap_or(b'\n'))?;
                self.line = self.record_line + 1;
                Ok(Some(Err(fault)))
            }
            record => Ok(record?.map(Ok)),
        }
    }
}

/// The options for a file whose quotes do not pair up.
pub(super) fn about_quotes() -> Message {
    message!(
        "If a backslash comes before such a quote, give {} '\\'; if fields are never quoted, give \
         {} ''",
        OptionName::Escape,
        OptionName::Quote
    )
}

#[cold]
fn broken(origin: &Origin, line: u64, cause: io::Error) -> Error {
    Error::input(message!("cannot read on: {}", message_of(&cause)))
        .caused_by(cause)
        .at_place(&origin.place(line))
}
