//! Several text files as one input, which can be read from the start any number of times.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::batch::Batch;
use super::columns::{InputColumns, Supply, unite};
use super::csv::{CsvReader, Layout};
use super::findings::{Finding, Findings};
use super::json::{self, JsonReader};
use super::options::{Format, Options};
use super::part::Part;
use super::text;
use crate::error::{OptionName, Place, Result, message};
use crate::source::feed::{Declared, Remarks, SourceColumn};
use crate::table::types::ColumnType;

pub(super) struct Scan {
    parts: Vec<Part>,
    options: Options,
    columns: InputColumns,
    /// For each part, what each column holds.
    supplies: Vec<Vec<Supply>>,
    /// For each part, unless they are JSON.
    layouts: Vec<Layout>,
    /// The columns that some JSON object or some file lacks.
    absent_columns: Vec<String>,
    /// The name of the [spare](Remarks::spare) column.
    spare: Option<String>,
    remarks: Remarks,
    findings: Mutex<Findings>,
}

type GoOn<'a> = &'a dyn Fn() -> Result<()>;

impl Scan {
    /// Checks every header, so that a stray last file fails before the first is loaded. JSON has
    /// none, so it is read through for its keys, asking `go_on` along the way.
    pub fn new(parts: Vec<Part>, options: Options, go_on: GoOn<'_>) -> Result<Self> {
        let mut scan = Self {
            parts,
            options,
            columns: InputColumns::default(),
            supplies: Vec::new(),
            layouts: Vec::new(),
            absent_columns: Vec::new(),
            spare: None,
            remarks: Remarks::default(),
            findings: Mutex::default(),
        };
        if scan.parts[0].format == Format::Json {
            scan.find_keys(go_on)?;
        } else {
            scan.find_headers(go_on)?;
        }
        let lacking = scan.columns.lacking(&scan.supplies);
        scan.absent_columns.extend(lacking);
        Ok(scan)
    }

    fn find_keys(&mut self, go_on: GoOn<'_>) -> Result<()> {
        let keys = json::keys(&self.parts, &self.options, go_on)?;
        self.columns = InputColumns::new(keys.all.clone(), &self.parts, &self.options)?;
        for part in &self.parts {
            self.supplies
                .push(self.columns.supplies(part, &keys.all, &[])?);
        }
        self.absent_columns = keys.sometimes_absent;
        self.remarks.advice = keys.advice;
        self.remarks.place = keys.overlong;
        for (position, finding) in keys.findings {
            self.findings().add(position, finding);
        }
        Ok(())
    }

    fn find_headers(&mut self, go_on: GoOn<'_>) -> Result<()> {
        let options = &self.options;
        // The optional fields that have a value in some file.
        let mut filled: Vec<String> = Vec::new();
        for part in &self.parts {
            go_on()?;
            let layout =
                Layout::find(text::open(part, options)?, &part.name, part.format, options)?;
            filled.extend(self.filled_fields(part, &layout, &filled, go_on)?);
            self.layouts.push(layout);
        }
        let is_column = |layout: &Layout, field: usize| {
            !layout.optional.contains(&field) || filled.contains(&layout.names[field])
        };
        let mut own = Vec::new();
        let count = if options.union_by_name {
            self.parts.len()
        } else {
            1
        };
        for layout in &self.layouts[..count] {
            let fields = (0..layout.names.len()).filter(|field| is_column(layout, *field));
            unite(
                &mut own,
                &Vec::from_iter(fields.map(|field| layout.names[field].clone())),
            );
        }
        self.columns = InputColumns::new(own, &self.parts, options)?;
        for (part, layout) in self.parts.iter().zip(&mut self.layouts) {
            let optional = layout.optional.iter().copied();
            let (kept, empty): (Vec<_>, Vec<_>) =
                optional.partition(|field| is_column(layout, *field));
            let supplies = self.columns.supplies(part, &layout.names, &empty);
            self.supplies
                .push(supplies.map_err(|error| layout.fault(error))?);
            if options.has_header() {
                note_unnamed(layout, &kept, &empty);
            }
        }
        let first = &self.layouts[0];
        let unused = first.optional.iter().map(|field| &first.names[*field]);
        let mut unused = unused.filter(|name| !self.columns.names.contains(name));
        self.spare = unused.next().cloned();
        self.remarks = self.remarks_on_headers();
        Ok(())
    }

    /// The names of a file's optional fields that have a value, but for those `known` to. It reads
    /// the file for as long as one has none.
    fn filled_fields(
        &self,
        part: &Part,
        layout: &Layout,
        known: &[String],
        go_on: GoOn<'_>,
    ) -> Result<Vec<String>> {
        let mut open = layout.optional.clone();
        open.retain(|field| !known.contains(&layout.names[*field]));
        let mut filled = Vec::new();
        if open.is_empty() {
            return Ok(filled);
        }
        let mut options = self.options.clone();
        // A marker for NULL shows that the last field is a column.
        if !options.has_header() {
            options.nulls.clear();
        }
        let has_value = |batch: &Batch, field: usize| {
            let spans = batch.spans.iter().skip(field).step_by(batch.names.len());
            let mut values = spans.map(|span| batch.text.get(span.range()));
            if options.has_header() {
                values.flatten().any(|value| !value.is_empty())
            } else {
                values.any(|value| value != layout.empty_value())
            }
        };
        let mut reader = CsvReader::new(text::open(part, &options)?, layout, &options, 0)?;
        while !open.is_empty() {
            go_on()?;
            let Some(batch) = reader.next_batch()? else {
                break;
            };
            let found = open.extract_if(.., |field| has_value(&batch, *field));
            filled.extend(found.map(|field| layout.names[field].clone()));
        }
        Ok(filled)
    }

    fn remarks_on_headers(&self) -> Remarks {
        let first = &self.layouts[0];
        let doubt = |layout: &Layout| Some((layout.place.clone(), layout.doubt.clone()?));
        let mut remarks = Remarks {
            doubt: self.layouts.iter().find_map(doubt),
            place: Some(first.place.clone()),
            spare: self.spare.as_ref().map(|_| self.columns.names.len()),
            ..Remarks::default()
        };
        if self.options.header.is_none() {
            let place = &first.place;
            remarks.advice = Some(message!(
                "If {place} is no header, give {}",
                OptionName::NoHeader
            ));
        }
        if !self.options.has_header() && self.options.names.is_none() {
            remarks.by_position = self.columns.own;
            remarks.trusts_spare = first.is_exact();
        }
        remarks
    }

    /// They end with the [spare](Remarks::spare) one, if there is one.
    pub fn columns(&self) -> Vec<SourceColumn> {
        let positions = 0..self.columns.names.len();
        let mut columns = Vec::from_iter(positions.map(|at| self.columns.as_text(at)));
        columns.extend(self.spare.clone().map(|name| SourceColumn {
            name,
            declared: Declared::Text,
        }));
        columns
    }

    pub fn absent_columns(&self) -> &[String] {
        &self.absent_columns
    }

    pub fn remarks(&self) -> &Remarks {
        &self.remarks
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Gives `visit` every record, with the first `width` of the [columns](Scan::columns). Each
    /// JSON value is written as its type expects it, or as for text if `types` is empty.
    pub fn pass(
        &self,
        width: usize,
        types: &[ColumnType],
        mut visit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let columns = self.columns().into_iter().take(width);
        let names: Arc<[String]> = columns.map(|column| column.name).collect();
        let own: Arc<[String]> = names[..self.columns.own].into();
        let mut rows = 0;
        for (position, part) in self.parts.iter().enumerate() {
            let layout = self.layouts.get(position);
            let mut supplies = self.supplies[position].clone();
            let spare = layout.and_then(Layout::empty_value).map(str::to_owned);
            supplies.resize(width, Supply::Constant(spare));
            let text = text::open(part, &self.options)?;
            let rows_before = rows;
            let mut complete = |mut batch: Batch| {
                rows += batch.places.len() as u64;
                batch.arrange(&supplies, &names);
                visit(batch)
            };
            let found = if let Some(layout) = layout {
                let reader = CsvReader::new(text, layout, &self.options, rows_before)?;
                let mut reader = reader.for_width(width);
                while let Some(batch) = reader.next_batch()? {
                    complete(batch)?;
                }
                reader.findings()
            } else {
                let reader = JsonReader::new(text, &part.name, &self.options, &own, types)?;
                let mut reader = reader.after(rows_before);
                while let Some(batch) = reader.next_batch()? {
                    complete(batch)?;
                }
                reader.findings()
            };
            for finding in found {
                self.findings().add(position, finding);
            }
        }
        Ok(())
    }

    /// The text of the record at each place, without its line end.
    pub fn originals(&self, places: &[Place], go_on: GoOn<'_>) -> Result<Vec<Option<String>>> {
        let mut files: HashMap<Option<&str>, BTreeMap<u64, String>> = HashMap::new();
        for place in places {
            let records = files.entry(place.file.as_deref()).or_default();
            records.insert(place.number, String::new());
        }
        for (position, part) in self.parts.iter().enumerate() {
            // A file may have been given twice.
            if let Some(records) = files.get_mut(&Some(&part.name))
                && records.values().all(String::is_empty)
            {
                self.fill_originals(position, records, go_on)?;
            }
        }
        let original = |place: &Place| {
            files
                .get(&place.file.as_deref())?
                .get(&place.number)
                .cloned()
        };
        Ok(places.iter().map(original).collect())
    }

    fn fill_originals(
        &self,
        position: usize,
        records: &mut BTreeMap<u64, String>,
        go_on: GoOn<'_>,
    ) -> Result<()> {
        let part = &self.parts[position];
        let text = text::open(part, &self.options)?;
        let mut wanted = records.iter_mut().peekable();
        // It says whether to go on. A line of JSON may hold several records.
        let mut take = |next: Option<(u64, &[u8])>| {
            go_on()?;
            let Some((number, bytes)) = next else {
                return Ok(false);
            };
            while wanted.next_if(|(wanted, _)| **wanted < number).is_some() {}
            if let Some((_, original)) = wanted.peek_mut().filter(|(wanted, _)| **wanted == number)
            {
                original.push_str(String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']));
            }
            Result::<bool>::Ok(wanted.peek().is_some())
        };
        if let Some(layout) = self.layouts.get(position) {
            let mut reader = CsvReader::new(text, layout, &self.options, 0)?;
            while take(reader.next_original()?)? {}
        } else {
            let mut reader =
                JsonReader::new(text, &part.name, &self.options, &Arc::default(), &[])?;
            while take(reader.next_original()?)? {}
        }
        Ok(())
    }

    /// Says so if an input with no header loses its spare column at this `width`.
    pub fn note_spare(&self, width: usize) {
        if self.remarks.spare == Some(width) && !self.options.has_header() {
            let what = "the delimiter that ends each row is passed over; if it marks an empty \
                        column, give --names";
            let finding = Finding::at(&self.layouts[0].place, what);
            self.findings().add(0, finding);
        }
    }

    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Says what has become of the header's fields that have no name.
fn note_unnamed(layout: &mut Layout, kept: &[usize], empty: &[usize]) {
    if let Some(field) = kept.first() {
        let name = &layout.names[*field];
        let what = format!(
            "a column with no name is called {name}, after its position; --rename gives it another \
             name, and --exclude drops it. If this row is data, give --no-header"
        );
        layout.findings.push(Finding::at(&layout.place, &what));
    }
    if !empty.is_empty() {
        let what = "columns with no name and no values are left out";
        layout.findings.push(Finding::at(&layout.place, what));
    }
}
