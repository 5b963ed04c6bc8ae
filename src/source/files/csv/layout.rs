//! Settles once how a delimited file is read: its dialect, where its rows begin, and their names.

use std::sync::Arc;

use super::dialect::{Dialect, Quoting, spoken};
use super::first_row;
use super::sniff::{self, Row, SAMPLE_BYTES, SAMPLE_ROWS, Sample};
use super::split::{Shape, Splitter};
use crate::error::{Error, Message, OptionName, Place, Result, message};
use crate::source::chunk::{MAX_COLUMNS, shown};
use crate::source::feed::{Origin, SourceColumn};
use crate::source::files::findings::Finding;
use crate::source::files::options::{Format, Options, repeated};
use crate::source::files::text::Text;

pub(in crate::source::files) struct Layout {
    pub(super) dialect: Dialect,
    pub(super) origin: Arc<Origin>,
    /// What comes before the first row: lines of any text, and then records.
    pub(super) lines_above: u64,
    pub(super) records_above: usize,
    /// How many fields the header has. Without one, the first row or the options say.
    pub(super) fields: usize,
    /// The same up to the last that has a name. The rows may all end there.
    pub(super) used: usize,
    /// The header's values, if a row that repeats them is no data.
    pub(super) repeated: Option<Vec<String>>,
    /// A name for each field.
    pub names: Arc<[String]>,
    /// The fields that make no column unless some row has a value in them.
    pub optional: Vec<usize>,
    /// Where the header is, or else the first row.
    pub place: Place,
    /// Why the header may be none.
    pub doubt: Option<Message>,
    pub findings: Vec<Finding>,
}

impl Layout {
    pub fn find(mut text: Text, file: &str, format: Format, options: &Options) -> Result<Self> {
        let origin = Arc::new(Origin {
            file: Some(file.to_owned()),
            unit: "line",
        });
        let dialect = Dialect {
            newline: sniff::doubled_newline(text.ahead(SAMPLE_BYTES)),
            ..Dialect::declared(format, options)
        };
        let mut finder = Finder {
            file,
            options,
            splitter: Splitter::new(text, Arc::clone(&origin), dialect),
            layout: Self {
                dialect,
                place: origin.place(1),
                origin,
                lines_above: 0,
                records_above: 0,
                fields: 0,
                used: 0,
                repeated: None,
                names: Arc::default(),
                optional: Vec::new(),
                doubt: None,
                findings: Vec::new(),
            },
        };
        let found = finder.find(format);
        found.map_err(|error| error.in_file(file))?;
        Ok(finder.layout)
    }

    /// Whether the user has said that a program wrote the file.
    pub fn is_exact(&self) -> bool {
        self.dialect.is_exact
    }

    /// What an empty field is read as.
    pub fn empty_value(&self) -> Option<&'static str> {
        (self.dialect.quoting == Quoting::Backslashes).then_some("")
    }

    /// An error about the columns. If the header may be none, that is the likelier cause.
    pub fn fault(&self, error: Error) -> Error {
        let error = self.doubt.as_ref().map_or(error, Error::input);
        error.at_place(&self.place)
    }
}

struct Finder<'a> {
    file: &'a str,
    options: &'a Options,
    splitter: Splitter<Text>,
    layout: Layout,
}

impl Finder<'_> {
    fn find(&mut self, format: Format) -> Result<()> {
        let declared = self.skip_lines()?;
        let (titles, passed_over) = self.guess_dialect(format, declared)?;
        if self.options.has_header() {
            self.read_header(titles)?;
        } else {
            self.count_fields()?;
        }
        if let Some(delimiter) = passed_over.filter(|_| self.layout.fields == 1) {
            let by = spoken(delimiter);
            self.note(&format!(
                "is read as one column, though its rows hold {by}; --delimiter and --skip-rows say \
                 otherwise"
            ));
        }
        Ok(())
    }

    /// Passes the lines that are known to be no rows. Returns the delimiter of a `sep=` line.
    fn skip_lines(&mut self) -> Result<Option<u8>> {
        let splitter = &mut self.splitter;
        let declared = sniff::declared(splitter.input.ahead(SAMPLE_BYTES));
        let declared = declared.filter(|_| !self.layout.dialect.is_exact);
        if declared.is_some() {
            splitter.skip_line()?;
        }
        let skipped = self.options.skip_rows.unwrap_or(0);
        for _ in 0..skipped {
            if !splitter.skip_line()? || splitter.input.ahead(1).is_empty() {
                let file = self.file;
                let first = self.first_row();
                return Err(Error::input(message!(
                    "{file} has no {first} after {} {skipped}",
                    OptionName::SkipRows
                )));
            }
        }
        self.layout.lines_above = skipped + u64::from(declared.is_some());
        Ok(declared)
    }

    /// Returns the number of title rows, and what else might split the rows.
    fn guess_dialect(
        &mut self,
        format: Format,
        declared: Option<u8>,
    ) -> Result<(usize, Option<u8>)> {
        let options = self.options;
        let dialect = self.layout.dialect;
        let is_stated = options.delimiter.is_some() || format == Format::Text;
        let sample = Sample {
            text: self.splitter.input.ahead(SAMPLE_BYTES),
            origin: &self.layout.origin,
            dialect,
            may_have_titles: options.skip_rows.is_none()
                && options.has_header()
                && !dialect.is_exact,
            may_be_spaced: !is_stated,
        };
        // A spreadsheet saves in its own way, whatever name the file is given.
        let tabs =
            format == Format::Tsv && (options.format.is_some() || sample.text.contains(&b'\t'));
        let stated = is_stated.then_some(dialect.delimiter);
        let guess = sample.guess(stated.or(declared).or(tabs.then_some(b'\t')))?;
        let delimiter = guess.dialect.delimiter;
        let passed_over = sample
            .passed_over(delimiter)
            .filter(|&other| !is_stated && (tabs || other != b','));
        self.layout.dialect = guess.dialect;
        self.splitter.follow(guess.dialect);

        let by = spoken(delimiter);
        if !is_stated && declared.is_some() {
            self.note(&format!(
                "is read as separated by {by}, as its sep= line says"
            ));
        } else if !is_stated && !tabs && delimiter != b',' {
            self.note(&format!(
                "is read as separated by {by}; --delimiter says otherwise"
            ));
        }
        if guess.dialect.is_spaced {
            self.note("has a space after each delimiter, which is dropped; --delimiter keeps it");
        }
        Ok((guess.titles, passed_over))
    }

    fn read_header(&mut self, titles: usize) -> Result<()> {
        let mut shape = Shape::default();
        let mut filled_rows = 0;
        while filled_rows <= titles {
            self.splitter.forget_record();
            shape = self.splitter.record()?.ok_or_else(|| self.empty())?;
            self.layout.records_above += 1;
            filled_rows += usize::from(shape.used > 0);
        }
        self.layout.place = self.layout.origin.place(self.splitter.record_line);
        self.check_width(shape.used)?;
        self.layout.fields = shape.fields;
        self.layout.used = shape.used;
        let written = |value| String::from_utf8_lossy(value).into_owned();
        let written: Vec<String> = self.splitter.values().map(written).collect();
        if let Some(name) = written.iter().find(|name| name.contains('\0')) {
            let name = shown(name);
            return Err(self.splitter.fault(message!(
                "the column name {name} holds a NUL, which Postgres cannot store; if the file is \
                 UTF-16, give {} utf-16le",
                OptionName::Encoding
            )));
        }
        if titles > 0 {
            self.layout.findings.push(Finding::about(
                &self.layout.place,
                "is taken as the header, and what is above it as a title; --skip-rows says \
                 otherwise",
            ));
        }
        let header = Row::of(&self.splitter, shape);
        let body = self.first_rows();
        self.judge(header, &body);
        match &self.options.names {
            Some(names) => self.replace_names(names),
            None => self.take_names(written),
        }
    }

    /// Decides whether the header is in doubt, and whether a row like it is a header too.
    fn judge(&mut self, header: Row, body: &[Row]) {
        let layout = &mut self.layout;
        let evidence = first_row::weigh(&header, body, &self.options.nulls);
        let is_free = self.options.header.is_none();
        let names = header.values.iter().filter(|name| !name.is_empty());
        let is_lone_name = names.count() == 1 && header.values.len() == 1;
        let has_more_below = body.first().is_some_and(|row| row.values.len() > 2);
        match evidence.like_data.filter(|_| is_free).map(shown) {
            Some(value) if evidence.names_figures || evidence.is_weak => {
                let what = format!(
                    "is taken as the header, though {value} reads as data; --header or \
                     --no-header says which it is"
                );
                layout.findings.push(Finding::about(&layout.place, &what));
            }
            Some(value) => {
                layout.doubt = Some(message!(
                    "the first row reads as data, for {value} is no name. Give {} if the file has \
                     no header, or {} if this is it",
                    OptionName::NoHeader,
                    OptionName::Header
                ));
            }
            None if is_free && is_lone_name && has_more_below && header.fields > 2 => {
                layout.doubt = Some(message!(
                    "only the first field of the header has a name. Pass over a title with {}, or \
                     give {} if this is the header",
                    OptionName::SkipRows,
                    OptionName::Header
                ));
            }
            None => {}
        }
        // A single word, or a row of numbers, may well come again as data.
        let is_distinct = evidence.has_word && header.values.len() > 1 && !layout.dialect.is_exact;
        if evidence.names_figures || is_distinct {
            layout.repeated = Some(header.values);
        }
    }

    fn take_names(&mut self, mut names: Vec<String>) -> Result<()> {
        let layout = &mut self.layout;
        for field in 0..names.len() {
            if names[field].trim().is_empty() {
                let mut name = SourceColumn::name_by_position(field);
                while names.contains(&name) {
                    name.push('_');
                }
                names[field] = name;
                layout.optional.push(field);
            }
        }
        let rename = message!(
            "name the columns with {} and {}",
            OptionName::Header,
            OptionName::Names
        );
        if layout.optional.len() == names.len() {
            return Err(layout.fault(Error::input(message!("the header is blank; {}", rename))));
        }
        if let Some(name) = repeated(&names) {
            let message = message!("the header repeats the column {name:?}; {}", rename);
            return Err(layout.fault(Error::input(message)));
        }
        layout.names = names.into();
        Ok(())
    }

    fn replace_names(&mut self, names: &[String]) -> Result<()> {
        let layout = &mut self.layout;
        let count = names.len();
        if !(layout.used..=layout.fields).contains(&count) {
            let fields = layout.fields;
            return Err(layout.fault(Error::input(message!(
                "the header has {fields} fields, and {} has {count}. Give a name for each",
                OptionName::Names
            ))));
        }
        layout.used = count;
        layout.names = names.into();
        Ok(())
    }

    /// For a file with no header.
    fn count_fields(&mut self) -> Result<()> {
        let first = self.splitter.record()?.ok_or_else(|| self.empty())?;
        self.layout.place = self.layout.origin.place(self.splitter.record_line);
        let first = (first.used > 0 || first.fields > 1).then_some(first.fields);
        let rows = self.first_rows();
        let mut widths = first.into_iter().chain(rows.iter().map(|row| row.fields));
        let fields = match &self.options.names {
            Some(names) => names.len(),
            None if self.options.null_padding => widths.max().unwrap_or(1),
            None => widths.next().unwrap_or(1),
        };
        self.check_width(fields)?;
        let layout = &mut self.layout;
        layout.fields = fields;
        layout.used = fields;
        if let Some(names) = &self.options.names {
            layout.names = names[..].into();
            return Ok(());
        }
        layout.names = (0..fields).map(SourceColumn::name_by_position).collect();
        layout.optional.extend((fields > 1).then(|| fields - 1));
        Ok(())
    }

    /// The next rows that are not empty. An error among them is the reader's to report.
    fn first_rows(&mut self) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut bytes = 0;
        while rows.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES {
            self.splitter.forget_record();
            let Ok(Some(shape)) = self.splitter.record() else {
                break;
            };
            bytes += self.splitter.text.len();
            if shape.used > 0 {
                rows.push(Row::of(&self.splitter, shape));
            }
        }
        rows
    }

    fn check_width(&self, columns: usize) -> Result<()> {
        if columns <= MAX_COLUMNS {
            return Ok(());
        }
        let first = self.first_row();
        let message = format!("the {first} has {columns} columns; a write can have {MAX_COLUMNS}");
        Err(Error::input(message).at_place(&self.layout.place))
    }

    fn empty(&self) -> Error {
        let file = self.file;
        let first = self.first_row();
        if self.options.skip_footer == 0 {
            return Error::input(format!("{file} is empty: it has no {first}"));
        }
        let footer = OptionName::SkipFooter;
        Error::input(message!(
            "{file} has no {first} above the lines of {}",
            footer
        ))
    }

    fn first_row(&self) -> &'static str {
        if self.options.has_header() {
            "header"
        } else {
            "first row"
        }
    }

    fn note(&mut self, what: &str) {
        self.layout.findings.push(Finding::about(self.file, what));
    }
}
