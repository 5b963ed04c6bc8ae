//! Several files as one input, which can be read from the start any number of times.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::batch::Batch;
use super::bytes::Part;
use super::csv::CsvReader;
use super::header;
use super::options::Options;
use crate::error::{Error, Result};

pub(super) struct Scan {
    parts: Vec<Part>,
    options: Options,
    /// As the first file spells and orders them.
    names: Arc<[String]>,
    warnings: Mutex<Vec<String>>,
}

impl Scan {
    /// Checks every header, so that a stray last file fails before the first is loaded.
    pub fn new(parts: Vec<Part>, options: Options) -> Result<Self> {
        let first = parts.first().ok_or_else(|| Error::options("no files were given; name at least one"))?;
        let names = Arc::clone(reader(first, &options)?.names());
        let scan = Self { parts, options, names, warnings: Mutex::default() };
        for part in &scan.parts[1..] {
            scan.aligned(part)?;
        }
        Ok(scan)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Gives `visit` every record, with its columns in the order of `names`.
    pub fn pass(&self, mut visit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        for part in &self.parts {
            let (mut reader, order) = self.aligned(part)?;
            while let Some(mut batch) = reader.next_batch()? {
                batch.reorder(&order, &self.names);
                visit(batch)?;
            }
            let mut warnings = self.warnings();
            for warning in reader.warnings() {
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
        Ok(())
    }

    pub fn warnings(&self) -> MutexGuard<'_, Vec<String>> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn aligned(&self, part: &Part) -> Result<(CsvReader, Vec<usize>)> {
        let reader = reader(part, &self.options)?;
        let order = header::align(&self.names, &self.parts[0].name, reader.names());
        let order = order.map_err(|error| error.at(reader.header_place()))?;
        Ok((reader, order))
    }
}

fn reader(part: &Part, options: &Options) -> Result<CsvReader> {
    let reader = CsvReader::new(part.open()?, &part.name, options)?;
    header::check(reader.names()).map_err(|error| error.at(reader.header_place()))?;
    Ok(reader)
}
