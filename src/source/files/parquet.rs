//! Parquet files as one input, decoded and encoded on a worker thread.

mod footer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::future::{self, BoxFuture};
use postgres_types::Type;

use super::batch::{Batch, Kind, Span};
use super::header;
use super::infer::Inference;
use super::options::Options;
use super::part::Part;
use super::worker::{Outlet, Worker};
use crate::error::{Error, Result};
use crate::source::arrow::chunks::{Chunker, Pending};
use crate::source::arrow::column::Column;
use crate::source::arrow::typing::{Claim, Typing};
use crate::source::encode::split_digits;
use crate::source::feed::{ABSENT, Chunk, Declared, Feed, Origin, SourceColumn};
use crate::syntax::name::find;
use crate::table::types::ColumnType;
use footer::{Opened, damaged};

pub(super) fn feed(parts: Vec<Part>) -> Result<Box<dyn Feed>> {
    Ok(Box::new(ParquetFeed {
        parts: parts.into(),
        schema: Arc::default(),
        chunks: None,
        marks_absent: false,
    }))
}

struct ParquetFeed {
    parts: Arc<[Part]>,
    schema: Arc<InputSchema>,
    chunks: Option<Worker<Chunk>>,
    marks_absent: bool,
}

/// The columns of the whole input: the files' own, then those from their paths.
#[derive(Default)]
struct InputSchema {
    names: Vec<String>,
    /// Each own column's type, and the file that first gave it.
    own: Vec<(Typing, String)>,
    /// Positions among a part's path columns.
    from_path: Vec<usize>,
}

impl InputSchema {
    /// Reads every footer, so that a bad file is refused before any row is sent.
    fn new(parts: &[Part], outlet: &Outlet<Self>) -> Result<Self> {
        let mut schema = Self::default();
        let Some(first) = parts.first() else {
            return Ok(schema);
        };
        for part in parts {
            outlet.still_wanted()?;
            within(part, || {
                let columns = Typing::of_all(&Opened::new(part.file()?)?.fields)?;
                if schema.own.is_empty() {
                    schema.names = columns.iter().map(|(name, _)| name.clone()).collect();
                    schema.own = columns
                        .iter()
                        .map(|(_, own)| (own.clone(), part.name.clone()))
                        .collect();
                    header::check(&schema.names)?;
                }
                let order = schema.align(&first.name, &columns)?;
                for (column, at) in order.into_iter().enumerate() {
                    // Writers such as pandas give no type to a column that is NULL throughout a
                    // file.
                    if schema.own[column].0.claim == Claim::Blank
                        && columns[at].1.claim != Claim::Blank
                    {
                        schema.own[column] = (columns[at].1.clone(), part.name.clone());
                    }
                }
                Ok(())
            })?;
        }
        for (at, (name, _)) in first.path_columns.iter().enumerate() {
            if find(name, schema.names.iter().map(String::as_str)).is_none() {
                schema.names.push(name.clone());
                schema.from_path.push(at);
            }
        }
        Ok(schema)
    }

    /// For each own column, its position among a file's `columns`, which must have the same types.
    fn align(&self, first: &str, columns: &[(String, Typing)]) -> Result<Vec<usize>> {
        let names: Vec<String> = columns.iter().map(|(name, _)| name.clone()).collect();
        let order = header::align(&self.names[..self.own.len()], first, &names)?;
        let mut differences = Vec::new();
        for ((wanted, file), &at) in self.own.iter().zip(&order) {
            let (name, found) = &columns[at];
            let both_typed = wanted.claim != Claim::Blank && found.claim != Claim::Blank;
            if both_typed && wanted.name != found.name {
                differences.push(format!(
                    "{name:?} is {} here and {} in {file}",
                    found.name, wanted.name
                ));
            }
        }
        if differences.is_empty() {
            return Ok(order);
        }
        Err(Error::input(format!(
            "{}; write the files separately",
            differences.join(", ")
        )))
    }

    /// Sends a file that follows `rows_before` rows, and returns how many there are with its own.
    /// `mask` is every row's value of the column `ABSENT`, if there is one.
    fn send(
        &self,
        part: &Part,
        first: &str,
        rows_before: u64,
        types: &[ColumnType],
        mask: Option<&str>,
        outlet: &Outlet<Chunk>,
    ) -> Result<u64> {
        let origin = Arc::new(Origin {
            file: Some(part.name.clone()),
            unit: "row",
        });
        let mut names = self.names.clone();
        names.extend(mask.map(|_| ABSENT.to_owned()));
        let mut chunker = Chunker::new(names, types, origin)?.after(rows_before);
        let (order, mut opened) = within(part, || {
            let opened = Opened::new(part.file()?)?;
            Ok((self.align(first, &Typing::of_all(&opened.fields)?)?, opened))
        })?;
        while let Some(batch) = within(part, || opened.next_batch())? {
            let mut columns = Vec::new();
            for &at in &order {
                let column = Column::new(&opened.fields[at], batch.column(at));
                columns.push(column.map_err(|error| error.in_file(&part.name))?);
            }
            for &at in &self.from_path {
                columns.push(Column::constant(part.path_columns[at].1.clone()));
            }
            columns.extend(mask.map(|mask| Column::constant(Some(mask.to_owned()))));
            let mut pending = Pending::new(columns, batch.num_rows());
            while let Some(chunk) = chunker.next(&mut pending)? {
                outlet.send(chunk)?;
            }
        }
        Ok(chunker.rows_so_far())
    }
}

/// Does `work` on a file, and names the file in any error. A panic becomes an error too, because
/// the decoder panics on some damaged files.
fn within<T>(part: &Part, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(damaged("it cannot be decoded")));
    // A file that has changed may look damaged, or sound.
    part.check_unchanged()?;
    result.map_err(|error| error.in_file(&part.name).at(&part.name))
}

/// The type that the values of a path column would get in a CSV file.
fn path_type(parts: &[Part], at: usize) -> String {
    let mut inference = Inference::new(&[0], &Options::default());
    for part in parts {
        let (name, Some(value)) = &part.path_columns[at] else {
            continue;
        };
        inference.observe(&Batch {
            origin: Arc::new(Origin {
                file: Some(part.name.clone()),
                unit: "row",
            }),
            names: [name.clone()].into(),
            text: value.clone(),
            spans: vec![Span {
                start: 0,
                end: value.len() as u32,
            }],
            places: vec![1],
            rows_before: 0,
            delimiter: None,
            kinds: vec![Kind::Plain],
        });
    }
    inference.types().remove(0)
}

/// Refuses a folder's date such as `03-04-2026`, which the server would read by its own DateStyle.
fn check_year_first(part: &Part, at: usize) -> Result<()> {
    if let (name, Some(value)) = &part.path_columns[at]
        && split_digits(value.as_bytes()).0.len() < 4
    {
        let error = Error::input(format!(
            "{}, column {name:?}: {value:?} is not a date with its year first; rename the folder, \
             or make the column text",
            part.name
        ));
        return Err(error.in_file(&part.name).in_column(name));
    }
    Ok(())
}

impl Feed for ParquetFeed {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        Box::pin(async move {
            self.chunks = None;
            let parts = Arc::clone(&self.parts);
            self.schema =
                Arc::new(Worker::once(move |outlet| InputSchema::new(&parts, outlet)).await?);
            let column = |(at, name): (usize, &String)| match self.schema.own.get(at) {
                Some((typing, _)) => typing.column(name),
                None => SourceColumn {
                    name: name.clone(),
                    declared: Declared::Text,
                },
            };
            let own = self.schema.names.iter().enumerate().map(column);
            let mask = self.marks_absent.then(SourceColumn::absent);
            Ok(own.chain(mask).collect())
        })
    }

    fn mark_absent(&mut self) -> bool {
        self.marks_absent = true;
        true
    }

    fn infer<'a>(&'a mut self, columns: &'a [usize]) -> BoxFuture<'a, Result<Vec<String>>> {
        let InputSchema { own, from_path, .. } = &*self.schema;
        let infer = |&at: &usize| match own.get(at) {
            Some((typing, _)) => typing.name.clone(),
            None => path_type(&self.parts, from_path[at - own.len()]),
        };
        Box::pin(future::ok(columns.iter().map(infer).collect()))
    }

    fn start(&mut self, types: &[ColumnType]) -> Result<()> {
        let path_types = &types[self.schema.own.len()..];
        for (&at, to) in self.schema.from_path.iter().zip(path_types) {
            if matches!(*to.base(), Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ) {
                for part in self.parts.iter() {
                    check_year_first(part, at)?;
                }
            }
        }
        let parts = Arc::clone(&self.parts);
        let schema = Arc::clone(&self.schema);
        let types = types.to_vec();
        let mask = self.marks_absent.then(|| "0".repeat(schema.names.len()));
        self.chunks = Some(Worker::spawn(move |outlet| {
            let mut rows = 0;
            for part in parts.iter() {
                rows = schema.send(part, &parts[0].name, rows, &types, mask.as_deref(), outlet)?;
            }
            Ok(())
        })?);
        Ok(())
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Option<Chunk>>> {
        let chunks = self.chunks.as_mut();
        Box::pin(chunks.expect("a feed is started before it is read").next())
    }

    fn replayable(&self) -> bool {
        true
    }
}
