//! Splits CSV into records, by COPY's rules.
//!
//! It parts from COPY only where COPY would silently change a value: a quote opens a quoted field only
//! at the field's start, and nothing may follow the closing one.
//!
//! The `csv` crate will not do: it cannot tell `""` from an empty field, skips the empty line that is a
//! NULL row, and accepts a file that is cut off inside quotes.

#[cfg(test)]
mod tests;

use std::io::BufRead;
use std::sync::Arc;

use super::batch::{Batch, Span, bad_value};
use super::options::Options;
use super::part::{Part, unreadable};
use super::text::{self, Bytes};
use crate::error::{Error, Result};
use crate::source::chunk::{CHUNK_BYTES, MAX_COLUMNS, shown};
use crate::source::feed::Origin;

/// Without a limit, one unclosed quote would pull the rest of the file into memory.
const MAX_RECORD_BYTES: usize = 64 << 20;

const DELIMITER: u8 = b',';
const QUOTE: u8 = b'"';

pub(super) struct CsvReader {
    input: Bytes,
    file: String,
    origin: Arc<Origin>,
    nulls: Vec<String>,
    names: Arc<[String]>,
    header_line: u64,
    /// The line that the input has reached.
    line: u64,
    /// The line on which the current record starts, and where it starts in `text`.
    record_line: u64,
    record_start: usize,
    /// The values so far. A delimiter follows each, so that the broken halves of a character in two
    /// fields cannot pass for a whole one.
    text: Vec<u8>,
    spans: Vec<Span>,
    places: Vec<u64>,
    first_stray_quote: Option<u64>,
}

/// What a record turned out to be.
struct Shape {
    fields: usize,
    /// Whether every field was unquoted and empty.
    blank: bool,
}

impl CsvReader {
    pub fn open(part: &Part, options: &Options) -> Result<Self> {
        Self::new(text::open(part, options)?.bytes, &part.name, options)
    }

    /// Reads as far as the end of the header.
    pub fn new(input: Bytes, file: &str, options: &Options) -> Result<Self> {
        let mut reader = Self {
            input,
            file: file.to_owned(),
            origin: Arc::new(Origin { file: Some(file.to_owned()), unit: "line" }),
            nulls: Vec::new(),
            names: Arc::default(),
            header_line: 1,
            line: 1,
            record_line: 1,
            record_start: 0,
            text: Vec::new(),
            spans: Vec::new(),
            places: Vec::new(),
            first_stray_quote: None,
        };
        reader.names = reader.header()?;
        reader.header_line = reader.record_line;
        // Only now, for a column may well be called NA.
        reader.nulls.clone_from(&options.nulls);
        Ok(reader)
    }

    pub fn names(&self) -> &Arc<[String]> {
        &self.names
    }

    pub fn header_place(&self) -> String {
        self.origin.place(self.header_line)
    }

    pub fn warnings(&self) -> Vec<String> {
        let warn = |line| {
            let place = self.origin.place(line);
            format!("{place}: quotes inside unquoted fields, here and after, are kept as part of the value")
        };
        self.first_stray_quote.into_iter().map(warn).collect()
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let width = self.names.len();
        while self.text.len() + size_of_val(self.spans.as_slice()) < CHUNK_BYTES {
            let Some(shape) = self.record()? else { break };
            if shape.blank && (width > 1 || shape.fields > 1) {
                self.forget_record();
            } else if shape.fields == width {
                self.places.push(self.record_line);
            } else {
                return Err(self.ragged(shape.fields));
            }
        }
        if self.places.is_empty() {
            return Ok(None);
        }
        Ok(Some(Batch {
            origin: Arc::clone(&self.origin),
            names: Arc::clone(&self.names),
            text: self.take_text()?,
            spans: renew(&mut self.spans),
            places: renew(&mut self.places),
            delimiter: Some(DELIMITER),
            kinds: Vec::new(),
        }))
    }

    fn header(&mut self) -> Result<Arc<[String]>> {
        let (shape, quoted) = loop {
            let quoted = self.peek()? == Some(QUOTE);
            match self.record()? {
                None => return Err(Error::input(format!("{} is empty: it has no header", self.file))),
                Some(shape) if shape.blank => self.forget_record(),
                Some(shape) => break (shape, quoted),
            }
        };
        if shape.fields > MAX_COLUMNS {
            let found = shape.fields;
            return Err(self.fault(format!("the header has {found} columns; a table can have {MAX_COLUMNS}")));
        }
        let text = self.take_text()?;
        let name = |span: Span| text.get(span.range()).unwrap_or_default().to_owned();
        let names: Arc<[String]> = self.spans.drain(..).map(name).collect();
        match &*names {
            [only] if !quoted && only.contains([';', '\t']) => Err(self.fault(format!(
                "the header {} is not separated by commas; save the file with commas, or quote the \
                 header if it is one name",
                shown(only)
            ))),
            _ => Ok(names),
        }
    }

    /// Appends the next record's values, if there is one.
    fn record(&mut self) -> Result<Option<Shape>> {
        if self.peek()?.is_none() {
            return Ok(None);
        }
        (self.record_line, self.record_start) = (self.line, self.text.len());
        let mut shape = Shape { fields: 0, blank: true };
        loop {
            let start = self.text.len();
            let quoted = self.peek()? == Some(QUOTE);
            let after = if quoted { self.quoted()? } else { self.unquoted()? };
            let value = &self.text[start..];
            let absent = !quoted && value.is_empty();
            let null = absent || !quoted && self.nulls.iter().any(|marker| marker.as_bytes() == value);
            let span = Span { start: start as u32, end: self.text.len() as u32 };
            // Any more are only counted, for the error.
            if shape.fields < MAX_COLUMNS {
                self.spans.push(if null { Span::NULL } else { span });
            }
            self.text.push(DELIMITER);
            shape.fields += 1;
            shape.blank &= absent;
            if after != Some(DELIMITER) {
                self.end_line(after, start)?;
                return Ok(Some(shape));
            }
        }
    }

    fn forget_record(&mut self) {
        self.text.truncate(self.record_start);
        self.spans.truncate(self.places.len() * self.names.len());
    }

    /// Appends an unquoted value, and takes the byte that ends it.
    #[inline]
    fn unquoted(&mut self) -> Result<Option<u8>> {
        loop {
            let ends = |byte: &u8| matches!(*byte, DELIMITER | QUOTE | b'\n' | b'\r');
            match self.copy_until(|bytes| bytes.iter().position(ends))? {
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
        loop {
            match self.copy_until(|bytes| memchr::memchr2(QUOTE, b'\n', bytes))? {
                Some(QUOTE) => match self.take()? {
                    Some(QUOTE) => self.text.push(QUOTE),
                    after => return Ok(after),
                },
                Some(newline) => {
                    self.text.push(newline);
                    self.line += 1;
                }
                None => {
                    return Err(
                        self.fault("the file ends inside quotes: it is cut off, or a quote is unclosed")
                    );
                }
            }
        }
    }

    /// Checks that `after`, which followed the value at `start`, ends the line.
    fn end_line(&mut self, after: Option<u8>, start: usize) -> Result<()> {
        match after {
            None | Some(b'\n') => {}
            Some(b'\r') if matches!(self.take()?, None | Some(b'\n')) => {}
            Some(b'\r') => {
                return Err(self.fault("a carriage return stands outside quotes; end lines with LF or CRLF"));
            }
            Some(_) => {
                let value = shown(&String::from_utf8_lossy(&self.text[start..self.text.len() - 1]));
                return Err(self.fault(format!(
                    "text follows the closing quote of {value}; write a quote inside quotes twice (\"\")"
                )));
            }
        }
        self.line += 1;
        Ok(())
    }

    /// Appends the input up to the byte that `find` picks, and takes that byte.
    #[inline]
    fn copy_until(&mut self, find: impl Fn(&[u8]) -> Option<usize>) -> Result<Option<u8>> {
        loop {
            if self.text.len() - self.record_start > MAX_RECORD_BYTES {
                return Err(self.overlong());
            }
            let bytes = self.input.fill_buf().map_err(|cause| unreadable(&self.file, cause))?;
            let length = find(bytes).unwrap_or(bytes.len());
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
        Ok(self.input.fill_buf().map_err(|cause| unreadable(&self.file, cause))?.first().copied())
    }

    fn take(&mut self) -> Result<Option<u8>> {
        Ok(self.peek()?.inspect(|_| self.input.consume(1)))
    }

    /// The text so far, if Postgres can store it. One check of it all is much faster than one a value.
    fn take_text(&mut self) -> Result<String> {
        match String::from_utf8(renew(&mut self.text)) {
            Ok(text) => match memchr::memchr(0, text.as_bytes()) {
                None => Ok(text),
                Some(at) => {
                    Err(self.bad_byte(text.as_bytes(), at, "holds a NUL, which Postgres cannot store"))
                }
            },
            Err(error) => {
                let at = error.utf8_error().valid_up_to();
                Err(self.bad_byte(error.as_bytes(), at, "is not UTF-8; save the file as UTF-8"))
            }
        }
    }

    fn bad_byte(&self, text: &[u8], at: usize, why: &str) -> Error {
        let Some(index) = self.spans.iter().position(|span| span.range().contains(&at)) else {
            return self.fault(format!("a value {why}"));
        };
        let value = String::from_utf8_lossy(&text[self.spans[index].range()]);
        match self.names.len() {
            0 => self.fault(format!("the column name {} {why}", shown(&value))),
            width => {
                let place = self.origin.place(self.places[index / width]);
                bad_value(&place, &self.names[index % width], &value, why)
            }
        }
    }

    fn ragged(&self, found: usize) -> Error {
        let (width, fields) = (self.names.len(), if found == 1 { "field" } else { "fields" });
        let hint = match self.names.get(found) {
            Some(missing) => format!("column {missing:?} has no value. Is the file cut off?"),
            None => "a value that holds a comma must be quoted".to_owned(),
        };
        self.fault(format!("the record has {found} {fields} and the header has {width}: {hint}"))
    }

    #[cold]
    fn overlong(&self) -> Error {
        let limit = MAX_RECORD_BYTES >> 20;
        self.fault(format!("the record is longer than the limit of {limit} MiB. Is a quote unclosed?"))
    }

    fn fault(&self, message: impl Into<String>) -> Error {
        Error::input(message).at(self.origin.place(self.record_line))
    }
}

/// Takes the items, and leaves room for about as many again.
fn renew<T>(items: &mut Vec<T>) -> Vec<T> {
    let room = (items.len() + items.len() / 8).min(CHUNK_BYTES);
    std::mem::replace(items, Vec::with_capacity(room))
}
