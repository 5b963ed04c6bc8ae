//! Cuts a stream of JSON into its records, without holding more than one.
//!
//! serde_json can stream values that follow each other, but not the elements of an array, and it
//! would read a string that never ends into memory.

use std::io::BufRead;

use super::members::members;
use crate::error::{Error, Message, OptionName, Place, Result, message};
use crate::source::feed::Origin;
use crate::source::files::part::unreadable;
use crate::source::files::text::Text;
use crate::syntax::name::listed;

const MAX_RECORD_BYTES: usize = 64 << 20;
/// Postgres's own parser runs out of stack at some thousands.
const MAX_DEPTH: usize = 1000;
/// How many of an envelope's keys an error lists.
const MOST_KEYS_SHOWN: usize = 20;

/// A record's place, and its bytes or its fault.
type Framed<'a> = (u64, Result<&'a [u8]>);

pub(super) struct Framer {
    file: String,
    /// The keys beneath which the records lie, with points between them. It may be empty.
    path: String,
    /// The arrays and objects that the input is inside of, on its way to the records.
    open: Vec<Container>,
    /// Whether the file is one array.
    is_array: bool,
    /// Whether a brace at the start of a line always begins a record.
    goes_by_lines: bool,
    ended: bool,
    line: u64,
    records: u64,
    /// The bytes of the last record or key.
    record: Vec<u8>,
}

struct Container {
    /// How many bytes of the path lead to it.
    taken: usize,
    /// For an object, those of its keys so far that lead elsewhere.
    other_keys: Option<Vec<String>>,
    has_items: bool,
    has_path: bool,
}

impl Framer {
    pub fn new(input: &mut impl BufRead, file: &str, path: Option<&str>) -> Result<Self> {
        let mut framer = Self {
            file: file.to_owned(),
            path: path.unwrap_or_default().to_owned(),
            open: Vec::new(),
            is_array: false,
            goes_by_lines: false,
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
                framer.is_array = true;
                framer.enter(input, 0, None);
            }
            Some(_) => {}
        }
        Ok(framer)
    }

    /// Whether the records are the elements of arrays. One may well be all on a line, so they go by
    /// number.
    pub fn counts_rows(&self) -> bool {
        self.is_array || !self.path.is_empty()
    }

    pub fn origin(&self) -> Origin {
        Origin {
            file: Some(self.file.clone()),
            unit: if self.counts_rows() { "row" } else { "line" },
        }
    }

    /// The next object's place and bytes. Only its brackets and quotes have been checked.
    pub fn next(&mut self, input: &mut impl BufRead) -> Result<Option<(u64, &[u8])>> {
        if self.ended || !self.advance(input)? {
            self.ended = true;
            return Ok(None);
        }
        self.records += 1;
        let place = if self.counts_rows() {
            self.records
        } else {
            self.line
        };
        self.take_value(input, true)?;
        Ok(Some((place, &self.record)))
    }

    /// The same, or why the lines there are no record, if a fault `is_tolerated`. In an array there is
    /// no place to go on from, so that is an error all the same.
    pub fn next_or_fault(
        &mut self,
        text: &mut Text,
        is_tolerated: bool,
    ) -> Result<Option<Framed<'_>>> {
        if !is_tolerated || self.counts_rows() {
            return Ok(self.next(text)?.map(|(place, record)| (place, Ok(record))));
        }
        self.goes_by_lines = true;
        self.peek(text)?;
        let line = self.line;
        text.mark();
        let fault = match self.next(text).map(|next| next.is_some()) {
            Ok(false) => return Ok(None),
            // Brackets that pair up across lines may be those of two broken records.
            Ok(true) if self.line > line && members(&self.record).is_err() => {
                members(&self.record).err()
            }
            Ok(true) => self.fault_after_record(text),
            Err(error) if error.cause().is_some() => return Err(error),
            Err(fault) => Some(fault),
        };
        let Some(fault) = fault else {
            return Ok(Some((line, Ok(&self.record))));
        };
        text.rewind();
        text.pass_line(b'\n')?;
        self.line = line + 1;
        // The objects inside one that is spread over lines must not pass for records.
        let is_spread = text.marked().trim_ascii() == b"{";
        while is_spread && matches!(text.ahead(1), [b' ' | b'\t' | b'}']) {
            text.pass_line(b'\n')?;
            self.line += 1;
        }
        Ok(Some((line, Err(fault))))
    }

    /// An object that is closed too early has the rest of it behind, on its line.
    fn fault_after_record(&self, text: &mut Text) -> Option<Error> {
        while matches!(text.ahead(1), [b' ' | b'\t' | b'\r']) {
            text.consume(1);
        }
        let is_whole = matches!(text.ahead(1), [] | [b'\n' | b'{' | 0x1a]);
        (!is_whole).then(|| self.fault("not valid JSON (more follows the object)"))
    }

    /// Moves to the next record's brace, or says that there is none.
    fn advance(&mut self, input: &mut impl BufRead) -> Result<bool> {
        while let Some(taken) = self.next_value(input)? {
            let has_arrived = taken >= self.path.len();
            let is_under_key = self
                .open
                .last()
                .is_some_and(|inner| inner.other_keys.is_some());
            match self.peek(input)? {
                Some(b'{') if has_arrived => return Ok(true),
                Some(b'{') => self.enter(input, taken, Some(Vec::new())),
                Some(b'[') if is_under_key => self.enter(input, taken, None),
                None => return Err(self.unclosed()),
                Some(_) if is_under_key || !has_arrived => {
                    let path = &self.path;
                    return Err(self.fault(message!(
                        "{} {path} leads to a value that is no object, and no array of objects",
                        OptionName::RecordsPath
                    )));
                }
                Some(_) => {
                    return Err(self.fault("a row must be a JSON object, such as {\"id\": 1}"));
                }
            }
        }
        Ok(false)
    }

    /// Moves to the next value on the way to the records, and says how much of the path leads to it.
    fn next_value(&mut self, input: &mut impl BufRead) -> Result<Option<usize>> {
        loop {
            let next = self.peek(input)?;
            let Some(inner) = self.open.last_mut() else {
                if self.is_array && next.is_some() {
                    return Err(self.fault("there is more after the end of the array"));
                }
                return Ok(next.map(|_| 0));
            };
            let taken = inner.taken;
            let is_object = inner.other_keys.is_some();
            let needs_comma = std::mem::replace(&mut inner.has_items, true);
            match next {
                None => return Err(self.unclosed()),
                Some(b']') if !is_object => self.leave(input)?,
                Some(b'}') if is_object => self.leave(input)?,
                Some(byte) if needs_comma && byte != b',' => {
                    return Err(self.fault("a comma is missing between two elements"));
                }
                Some(_) => {
                    input.consume(usize::from(needs_comma));
                    if !is_object {
                        return Ok(Some(taken));
                    }
                    if let Some(taken) = self.member(input, taken)? {
                        return Ok(Some(taken));
                    }
                }
            }
        }
    }

    /// Reads an envelope's key. Unless it goes on with the path, passes over its value too.
    fn member(&mut self, input: &mut impl BufRead, taken: usize) -> Result<Option<usize>> {
        let mut key = None;
        if self.peek(input)? == Some(b'"') {
            self.take_value(input, true)?;
            key = serde_json::from_slice::<String>(&self.record).ok();
        }
        let next = self.peek(input)?;
        let Some(key) = key.filter(|_| next == Some(b':')) else {
            return Err(next.map_or_else(
                || self.unclosed(),
                |_| self.fault("not valid JSON (expected a key and a colon)"),
            ));
        };
        input.consume(1);
        let rest = self.path[taken..].strip_prefix(&key);
        let inner = self.open.last_mut().expect("a member is inside an object");
        if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) {
            inner.has_path = true;
            return Ok(Some(taken + key.len() + 1));
        }
        let other_keys = inner.other_keys.get_or_insert_default();
        if other_keys.len() < MOST_KEYS_SHOWN {
            other_keys.push(key);
        }
        match self.peek(input)? {
            Some(b'{' | b'[' | b'"') => self.take_value(input, false)?,
            _ => self.skip_word(input)?,
        }
        Ok(None)
    }

    fn enter(&mut self, input: &mut impl BufRead, taken: usize, other_keys: Option<Vec<String>>) {
        input.consume(1);
        self.open.push(Container {
            taken,
            other_keys,
            has_items: false,
            has_path: false,
        });
    }

    /// An envelope that lacks the path may be an error page. It must not pass for one with no rows.
    fn leave(&mut self, input: &mut impl BufRead) -> Result<()> {
        input.consume(1);
        match self.open.pop() {
            Some(Container {
                taken,
                other_keys: Some(keys),
                has_path: false,
                ..
            }) => {
                let rest = &self.path[taken..];
                let keys = listed(keys);
                Err(self.fault(message!(
                    "{} looks for {rest} in an object whose keys are ({keys})",
                    OptionName::RecordsPath
                )))
            }
            _ => Ok(()),
        }
    }

    /// Reads an object, an array or a string to its end. `record` gets it, if it is to be kept.
    fn take_value(&mut self, input: &mut impl BufRead, keep: bool) -> Result<()> {
        let first_line = self.line;
        let mut depth = 0;
        let mut in_string = false;
        let mut escaped = false;
        let mut is_whole = false;
        let mut previous = 0;
        self.record.clear();
        while !is_whole {
            let bytes = input
                .fill_buf()
                .map_err(|cause| unreadable(&self.file, cause))?;
            if bytes.is_empty() {
                let what = "this object is never closed; the file may be cut off";
                return Err(self.fault_on(first_line, what));
            }
            let mut used = 0;
            for &byte in bytes {
                used += 1;
                match byte {
                    b'\n' if in_string => {
                        return Err(self.fault("a string is not closed on this line"));
                    }
                    b'\n' => self.line += 1,
                    b'{' if self.goes_by_lines && previous == b'\n' => {
                        return Err(self.fault_on(first_line, "this object is never closed"));
                    }
                    _ if escaped => escaped = false,
                    b'\\' if in_string => escaped = true,
                    b'"' => in_string = !in_string,
                    b'{' | b'[' if !in_string => depth += 1,
                    b'}' | b']' if !in_string => depth -= 1,
                    _ => {}
                }
                previous = byte;
                is_whole = depth == 0 && !in_string;
                if is_whole || depth > MAX_DEPTH {
                    break;
                }
            }
            if keep {
                self.record.extend_from_slice(&bytes[..used]);
            }
            input.consume(used);
            if depth > MAX_DEPTH {
                let what =
                    format!("this object is over {MAX_DEPTH} levels deep; check that it is closed");
                return Err(self.fault_on(first_line, what));
            }
            if self.record.len() > MAX_RECORD_BYTES {
                let limit = MAX_RECORD_BYTES >> 20;
                let what = message!(
                    "this object is over {limit} MiB long; check that it is closed, or if it holds \
                     the rows, give {}",
                    OptionName::RecordsPath
                );
                return Err(self.fault_on(first_line, what));
            }
        }
        Ok(())
    }

    /// Passes over a number, a boolean or null.
    fn skip_word(&mut self, input: &mut impl BufRead) -> Result<()> {
        let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
        while self.peek(input)?.is_some_and(is_in_word) {
            input.consume(1);
        }
        Ok(())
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

    fn unclosed(&self) -> Error {
        let is_object = self
            .open
            .last()
            .is_some_and(|inner| inner.other_keys.is_some());
        let what = if is_object { "object" } else { "array" };
        self.fault(format!(
            "the {what} is never closed; the file may be cut off"
        ))
    }

    fn fault(&self, what: impl Into<Message>) -> Error {
        self.fault_on(self.line, what)
    }

    fn fault_on(&self, line: u64, what: impl Into<Message>) -> Error {
        Error::input(what).at_place(&Place {
            file: Some(self.file.clone()),
            unit: "line",
            number: line,
            row: None,
        })
    }
}
