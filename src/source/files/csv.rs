//! Reads a delimited file as a table: finds its header, and leaves out the empty rows and columns.

#[cfg(test)]
mod fuzz;
mod sniff;
mod split;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::batch::{Batch, bad_value};
use super::findings::Finding;
use super::options::{Format, Options};
use super::part::Part;
use super::text::{self, Text};
use crate::error::{Error, OptionName, Place, Result, message};
use crate::source::chunk::{CHUNK_BYTES, MAX_COLUMNS, shown};
use crate::source::feed::Origin;
use sniff::{SAMPLE_BYTES, Sample, spoken};
use split::{Shape, Splitter};

pub(super) struct CsvReader {
    splitter: Splitter<Text>,
    names: Arc<[String]>,
    header_line: u64,
    header: Shape,
    /// The header's fields that have no name, up to its last name. Their columns must be empty.
    unnamed: Vec<usize>,
    /// How many fields each record has. The first may leave out the header's empty ones at the end.
    fields: Option<usize>,
    places: Vec<u64>,
    /// How many rows of the input come before those in `places`.
    rows_before: u64,
    first_empty_row: Option<u64>,
    /// What might split the rows, should they turn out to be a single column.
    passed_over: Option<u8>,
    findings: Vec<Finding>,
}

impl CsvReader {
    /// Reads as far as the end of the header.
    pub fn open(part: &Part, options: &Options) -> Result<Self> {
        let text = text::open(part, options)?;
        Self::new(text, &part.name, part.format == Format::Tsv, options)
            .map_err(|error| error.in_file(&part.name))
    }

    fn new(text: Text, file: &str, tabs: bool, options: &Options) -> Result<Self> {
        let origin = Arc::new(Origin {
            file: Some(file.to_owned()),
            unit: "line",
        });
        let mut reader = Self {
            splitter: Splitter::new(text, origin, b','),
            names: Arc::default(),
            header_line: 1,
            header: Shape { fields: 0, used: 0 },
            unnamed: Vec::new(),
            fields: None,
            places: Vec::new(),
            rows_before: 0,
            first_empty_row: None,
            passed_over: None,
            findings: Vec::new(),
        };
        let titles = reader.find_layout(file, tabs, options)?;
        reader.read_header(file, titles)?;
        // The markers for NULL apply only after the header, since a column may well be called NA.
        reader.splitter.nulls.clone_from(&options.nulls);
        Ok(reader)
    }

    /// For a file that follows so many rows of the input.
    pub fn after(self, rows_before: u64) -> Self {
        Self {
            rows_before,
            ..self
        }
    }

    pub fn names(&self) -> &Arc<[String]> {
        &self.names
    }

    pub fn header_place(&self) -> Place {
        self.splitter.origin.place(self.header_line)
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.splitter.input.findings();
        findings.extend_from_slice(&self.findings);
        if let Some(line) = self.first_empty_row {
            let place = self.splitter.origin.place(line);
            findings.push(Finding::at(
                &place,
                "empty rows, here and after, are skipped",
            ));
        }
        if let Some(line) = self.splitter.first_stray_quote {
            let place = self.splitter.origin.place(line);
            findings.push(Finding::at(
                &place,
                "quotes inside unquoted fields, here and after, are kept as part of the value",
            ));
        }
        findings
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.gather()
            .map_err(|error| error.in_row(self.rows_so_far() + 1))?;
        if self.places.is_empty() {
            return Ok(None);
        }
        let text = self.take_text()?;
        let rows_before = self.rows_before;
        self.rows_before = self.rows_so_far();
        Ok(Some(Batch {
            origin: Arc::clone(&self.splitter.origin),
            names: Arc::clone(&self.names),
            delimiter: Some(self.splitter.delimiter()),
            kinds: Vec::new(),
            text,
            spans: renew(&mut self.splitter.spans),
            places: renew(&mut self.places),
            rows_before,
        }))
    }

    fn rows_so_far(&self) -> u64 {
        self.rows_before + self.places.len() as u64
    }

    /// Reads a batch's worth of records.
    fn gather(&mut self) -> Result<()> {
        let width = self.names.len();
        while self.splitter.text.len() + size_of_val(self.splitter.spans.as_slice()) < CHUNK_BYTES {
            let Some(shape) = self.splitter.record()? else {
                break;
            };
            if self.is_empty_row(shape) {
                self.first_empty_row
                    .get_or_insert(self.splitter.record_line);
                self.splitter.forget_record();
                continue;
            }
            if shape.fields != width || self.header.fields != width {
                self.fit(shape)?;
            }
            self.places.push(self.splitter.record_line);
        }
        Ok(())
    }

    /// Sets the delimiter, passes the lines that are known to be no rows, and counts the titles to
    /// come.
    fn find_layout(&mut self, file: &str, tabs: bool, options: &Options) -> Result<usize> {
        let splitter = &mut self.splitter;
        let stated = options
            .delimiter
            .and_then(|delimiter| u8::try_from(delimiter).ok());
        let start = splitter.input.ahead(SAMPLE_BYTES);
        let declared = sniff::declared(start);
        splitter.newline = sniff::doubled_newline(start);
        if declared.is_some() {
            splitter.skip_line()?;
        }
        let skipped = options.skip_rows.unwrap_or(0);
        for _ in 0..skipped {
            if !splitter.skip_line()? || splitter.input.ahead(1).is_empty() {
                return Err(Error::input(message!(
                    "{file} has no header after {} {skipped}",
                    OptionName::SkipRows
                )));
            }
        }
        let sample = Sample {
            text: splitter.input.ahead(SAMPLE_BYTES),
            origin: &splitter.origin,
            newline: splitter.newline,
            may_have_titles: options.skip_rows.is_none(),
        };
        // A spreadsheet saves in its own way, whatever name the file is given.
        let tabs = tabs && (options.format.is_some() || sample.text.contains(&b'\t'));
        let layout = sample.layout(stated.or(declared).or(tabs.then_some(b'\t')))?;
        self.passed_over = sample
            .passed_over(layout.delimiter)
            .filter(|&other| stated.is_none() && (tabs || other != b','));
        splitter.split_at(layout.delimiter);
        let by = spoken(layout.delimiter);
        if stated.is_none() && declared.is_some() {
            let what = format!("is read as separated by {by}, as its sep= line says");
            self.findings.push(Finding::about(file, &what));
        } else if stated.is_none() && !tabs && layout.delimiter != b',' {
            let what = format!("is read as separated by {by}; --delimiter says otherwise");
            self.findings.push(Finding::about(file, &what));
        }
        Ok(layout.titles)
    }

    fn read_header(&mut self, file: &str, titles: usize) -> Result<()> {
        for _ in 0..=titles {
            self.header = loop {
                self.splitter.forget_record();
                match self.splitter.record()? {
                    None => return Err(Error::input(format!("{file} is empty: it has no header"))),
                    Some(shape) if shape.used > 0 => break shape,
                    Some(_) => {}
                }
            };
        }
        self.header_line = self.splitter.record_line;
        let place = self.header_place();
        let used = self.header.used;
        if used > MAX_COLUMNS {
            let message = format!("the header has {used} columns; a write can have {MAX_COLUMNS}");
            return Err(self.splitter.fault(message));
        }
        let text = self.take_text()?;
        let mut names = Vec::new();
        for (field, span) in self.splitter.spans.drain(..).take(used).enumerate() {
            match text.get(span.range()) {
                Some(name) if !name.trim().is_empty() => names.push(name.to_owned()),
                _ => self.unnamed.push(field),
            }
        }
        if names.is_empty() {
            return Err(self
                .splitter
                .fault("the header is blank; give each column a name"));
        }
        if let Some(delimiter) = self.passed_over
            && self.header.fields == 1
        {
            let by = spoken(delimiter);
            let what = format!(
                "is read as one column, though its rows hold {by}; --delimiter and --skip-rows say \
                 otherwise"
            );
            self.findings.push(Finding::about(file, &what));
        }
        if titles > 0 {
            self.findings.push(Finding::about(
                &place,
                "is taken as the header, and what is above it as a title; --skip-rows says \
                 otherwise",
            ));
        }
        if names.len() < self.header.fields {
            self.findings.push(Finding::at(
                &place,
                "columns with no name and no values are left out",
            ));
        }
        self.names = names.into();
        Ok(())
    }

    /// In a single column, an empty line is a NULL, and spaces are a value.
    fn is_empty_row(&self, shape: Shape) -> bool {
        match shape.fields {
            1 if self.header.fields == 1 => false,
            1 if self.names.len() > 1 => self.splitter.values().flatten().all(|&byte| byte == b' '),
            _ => shape.used == 0,
        }
    }

    /// Drops the current record's fields that have no column, or says why it cannot.
    fn fit(&mut self, shape: Shape) -> Result<()> {
        let Shape { fields, used } = self.header;
        let expected = *self
            .fields
            .get_or_insert(if shape.fields == used { used } else { fields });
        if shape.fields != expected {
            return Err(self.ragged(shape.fields, expected));
        }
        let Splitter {
            spans,
            text,
            first_span,
            ..
        } = &mut self.splitter;
        let is_filled = |&field: &usize| {
            text.get(spans[*first_span + field].range())
                .is_some_and(|value| !value.is_empty())
        };
        let beyond = (shape.used > used).then(|| shape.used - 1);
        if let Some(field) = self.unnamed.iter().copied().find(is_filled).or(beyond) {
            let number = field + 1;
            let line = self.splitter.record_line;
            let message = message!(
                "column {number} of the header is blank, but has a value on line {line}; give it \
                 a name, or pass over a title with {}",
                OptionName::SkipRows
            );
            return Err(Error::input(message).at_place(&self.header_place()));
        }
        spans.truncate(*first_span + used);
        for field in self.unnamed.iter().rev() {
            spans.remove(*first_span + field);
        }
        Ok(())
    }

    /// The text so far, if Postgres can store it. One check of it all is much faster than one a
    /// value.
    fn take_text(&mut self) -> Result<String> {
        let text = String::from_utf8(renew(&mut self.splitter.text));
        let text = text.expect("UTF-8 that is cut only at ASCII characters is UTF-8");
        let Some(at) = memchr::memchr(0, text.as_bytes()) else {
            return Ok(text);
        };
        let spans = &self.splitter.spans;
        let why = "holds a NUL, which Postgres cannot store";
        let Some(index) = spans.iter().position(|span| span.range().contains(&at)) else {
            return Err(self.splitter.fault(format!("a value {why}")));
        };
        let value = &text[spans[index].range()];
        let width = self.names.len();
        // There are no names yet while the header itself is being read.
        if width == 0 {
            let name = shown(value);
            return Err(self.splitter.fault(message!(
                "the column name {name} {why}; if the file is UTF-16, give {} utf-16le",
                OptionName::Encoding
            )));
        }
        let record = index / width;
        let row = self.rows_before + record as u64 + 1;
        let place = self
            .splitter
            .origin
            .place(self.places[record])
            .numbered(row);
        Err(bad_value(&place, &self.names[index % width], value, why))
    }

    fn ragged(&self, found: usize, expected: usize) -> Error {
        let fields = if found == 1 { "field" } else { "fields" };
        let by = spoken(self.splitter.delimiter());
        let hint = match self.names.get(found) {
            Some(missing) => format!("column {missing:?} has no value. Is the file cut off?"),
            None => format!("a value that holds {by} must be quoted."),
        };
        let model = if expected == self.header.fields {
            "the header has"
        } else {
            "those before it have"
        };
        let line = self.header_line;
        self.splitter.fault(message!(
            "the record has {found} {fields} and {model} {expected}: {hint} If line {line} is not \
             the header, give {}; if {by} do not separate the fields, give {}",
            OptionName::SkipRows,
            OptionName::Delimiter
        ))
    }
}

/// Takes the items, and leaves room for about as many again.
fn renew<T>(items: &mut Vec<T>) -> Vec<T> {
    let room = (items.len() + items.len() / 8).min(CHUNK_BYTES);
    std::mem::replace(items, Vec::with_capacity(room))
}
