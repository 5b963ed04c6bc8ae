//! Several text files as one input, which can be read from the start any number of times.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::batch::Batch;
use super::csv::CsvReader;
use super::findings::Findings;
use super::header;
use super::json::{self, JsonReader};
use super::options::{Format, Options};
use super::part::Part;
use crate::error::Result;
use crate::syntax::name::find;
use crate::table::types::ColumnType;

pub(super) struct Scan {
    parts: Vec<Part>,
    options: Options,
    /// The files' own columns, as the first spells and orders them.
    own: Arc<[String]>,
    /// The path columns that the files do not have themselves, by position.
    from_path: Vec<usize>,
    names: Arc<[String]>,
    /// The keys that some JSON object lacks.
    absent_columns: Vec<String>,
    findings: Mutex<Findings>,
}

impl Scan {
    /// Checks every header, so that a stray last file fails before the first is loaded. JSON has
    /// none, so it is read through for its keys, asking `go_on` along the way.
    pub fn new(parts: Vec<Part>, options: Options, go_on: &dyn Fn() -> Result<()>) -> Result<Self> {
        let first = &parts[0];
        let (own, absent_columns) = match first.format {
            Format::Json => {
                let keys = json::keys(&parts, &options, go_on)?;
                (keys.all, keys.sometimes_absent)
            }
            _ => (Arc::clone(reader(first, &options)?.names()), Vec::new()),
        };
        let mut names = own.to_vec();
        let mut from_path = Vec::new();
        for (at, (name, _)) in first.path_columns.iter().enumerate() {
            // Files with no rows name no columns, and that must stay so.
            if !own.is_empty() && find(name, own.iter().map(String::as_str)).is_none() {
                names.push(name.clone());
                from_path.push(at);
            }
        }
        let scan = Self {
            parts,
            options,
            own,
            from_path,
            names: names.into(),
            absent_columns,
            findings: Mutex::default(),
        };
        for part in &scan.parts[1..] {
            if part.format != Format::Json {
                scan.aligned(part)?;
            }
        }
        Ok(scan)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn absent_columns(&self) -> &[String] {
        &self.absent_columns
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Gives `visit` every record, with its columns in the order of `names`.
    pub fn pass(&self, visit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        self.pass_for(&[], visit)
    }

    /// Like [`Scan::pass`], with each JSON value written as its column's type expects it.
    pub fn pass_for(
        &self,
        types: &[ColumnType],
        mut visit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let mut rows = 0;
        for (position, part) in self.parts.iter().enumerate() {
            let constants: Vec<Option<&str>> = self
                .from_path
                .iter()
                .map(|at| part.path_columns[*at].1.as_deref())
                .collect();
            let rows_before = rows;
            let mut complete = |mut batch: Batch| {
                rows += batch.places.len() as u64;
                batch.append(&constants, &self.names);
                visit(batch)
            };
            let found = if part.format == Format::Json {
                let reader = JsonReader::open(part, &self.options, &self.own, types)?;
                let mut reader = reader.after(rows_before);
                while let Some(batch) = reader.next_batch()? {
                    complete(batch)?;
                }
                reader.findings()
            } else {
                let (reader, order) = self.aligned(part)?;
                let mut reader = reader.after(rows_before);
                while let Some(mut batch) = reader.next_batch()? {
                    batch.reorder(&order, &self.own);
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

    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens a delimited file, and finds where it has each of the first file's columns.
    fn aligned(&self, part: &Part) -> Result<(CsvReader, Vec<usize>)> {
        let reader = reader(part, &self.options)?;
        let order = header::align(&self.own, &self.parts[0].name, reader.names());
        let order = order.map_err(|error| error.at_place(&reader.header_place()))?;
        Ok((reader, order))
    }
}

fn reader(part: &Part, options: &Options) -> Result<CsvReader> {
    let reader = CsvReader::open(part, options)?;
    header::check(reader.names()).map_err(|error| error.at_place(&reader.header_place()))?;
    Ok(reader)
}
