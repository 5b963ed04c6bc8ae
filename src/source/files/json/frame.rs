//! Cuts a stream of JSON into its records, without holding more than one.
//!
//! serde_json can stream values that follow each other, but not the elements of an array, and it
//! would read a string that never ends into memory.

use std::io::BufRead;

use crate::error::{Error, Place, Result};
use crate::source::feed::Origin;
use crate::source::files::part::unreadable;

const MAX_RECORD_BYTES: usize = 64 << 20;
/// Postgres's own parser runs out of stack at some thousands.
const MAX_DEPTH: usize = 1000;

pub(super) struct Framer {
    file: String,
    /// Whether the records are the elements of an array.
    in_array: bool,
    ended: bool,
    line: u64,
    records: u64,
    record: Vec<u8>,
}

impl Framer {
    pub fn new(input: &mut impl BufRead, file: &str) -> Result<Self> {
        let mut framer = Self {
            file: file.to_owned(),
            in_array: false,
            ended: false,
            line: 1,
            records: 0,
            record: Vec::new(),
        };
        match framer.peek(input)? {
            None => {
                let message = format!("{file} is empty; an input with no rows is written []");
                return Err(Error::input(message).in_file(file));
            }
            Some(b'[') => {
                input.consume(1);
                framer.in_array = true;
            }
            Some(_) => {}
        }
        Ok(framer)
    }

    /// An array may well be all on one line, so its records go by number.
    pub fn origin(&self) -> Origin {
        Origin {
            file: Some(self.file.clone()),
            unit: if self.in_array { "row" } else { "line" },
        }
    }

    /// The next object's place and bytes. Only its brackets and quotes have been checked.
    pub fn next(&mut self, input: &mut impl BufRead) -> Result<Option<(u64, &[u8])>> {
        if self.ended || !self.advance(input)? {
            self.ended = true;
            return Ok(None);
        }
        self.records += 1;
        let first_line = self.line;
        let mut depth = 0;
        let mut in_string = false;
        let mut escaped = false;
        self.record.clear();
        while depth > 0 || self.record.is_empty() {
            let bytes = input
                .fill_buf()
                .map_err(|cause| unreadable(&self.file, cause))?;
            if bytes.is_empty() {
                return Err(self.fault(
                    first_line,
                    "this object is never closed; the file may be cut off",
                ));
            }
            let mut used = 0;
            for &byte in bytes {
                used += 1;
                match byte {
                    b'\n' if in_string => {
                        return Err(self.fault(self.line, "a string is not closed on this line"));
                    }
                    b'\n' => self.line += 1,
                    _ if escaped => escaped = false,
                    b'\\' if in_string => escaped = true,
                    b'"' => in_string = !in_string,
                    b'{' | b'[' if !in_string => depth += 1,
                    b'}' | b']' if !in_string => depth -= 1,
                    _ => {}
                }
                if depth == 0 || depth > MAX_DEPTH {
                    break;
                }
            }
            self.record.extend_from_slice(&bytes[..used]);
            input.consume(used);
            if depth > MAX_DEPTH || self.record.len() > MAX_RECORD_BYTES {
                let limit = if depth > MAX_DEPTH {
                    format!("{MAX_DEPTH} levels deep")
                } else {
                    format!("{} MiB long", MAX_RECORD_BYTES >> 20)
                };
                return Err(self.fault(
                    first_line,
                    &format!("this object is over {limit}; check that it is closed"),
                ));
            }
        }
        let place = if self.in_array {
            self.records
        } else {
            first_line
        };
        Ok(Some((place, &self.record)))
    }

    /// Moves to the next record's brace, or says that there is none.
    fn advance(&mut self, input: &mut impl BufRead) -> Result<bool> {
        let mut next = self.peek(input)?;
        if self.in_array && next == Some(b']') {
            input.consume(1);
            return match self.peek(input)? {
                None => Ok(false),
                Some(_) => Err(self.fault(self.line, "there is more after the end of the array")),
            };
        }
        if self.in_array && self.records > 0 && next.is_some() {
            if next != Some(b',') {
                return Err(self.fault(
                    self.line,
                    "a comma is missing between two elements of the array",
                ));
            }
            input.consume(1);
            next = self.peek(input)?;
        }
        match next {
            Some(b'{') => Ok(true),
            None if self.in_array => Err(self.fault(
                self.line,
                "the array is never closed; the file may be cut off",
            )),
            None => Ok(false),
            Some(_) => Err(self.fault(
                self.line,
                "a row must be a JSON object, such as {\"id\": 1}",
            )),
        }
    }

    /// The next byte that is not white space.
    fn peek(&mut self, input: &mut impl BufRead) -> Result<Option<u8>> {
        loop {
            let bytes = input
                .fill_buf()
                .map_err(|cause| unreadable(&self.file, cause))?;
            match bytes.first() {
                Some(b'\n') => self.line += 1,
                // Old Windows programs end a file with Ctrl-Z.
                Some(b' ' | b'\t' | b'\r' | 0x1a) => {}
                other => return Ok(other.copied()),
            }
            input.consume(1);
        }
    }

    fn fault(&self, line: u64, what: &str) -> Error {
        Error::input(what).at_place(&Place {
            file: Some(self.file.clone()),
            unit: "line",
            number: line,
            row: None,
        })
    }
}
