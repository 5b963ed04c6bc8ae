//! The files that are written to the [usual table](crate::table).

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use pgwright::arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};

use crate::bench::Bench;
use crate::common::Outcome;

/// Its multiples reach every remainder of any count that it does not divide.
const PRIME: i64 = 15_485_863;
const BATCH_ROWS: usize = 50_000;

/// Rows in no order.
#[derive(Clone)]
pub struct Input {
    pub ids: Range<i64>,
    /// One row in so many differs from what the table holds for its id.
    pub differing: i64,
    pub days: Days,
}

/// How an id gives its row's day.
#[derive(Clone, Copy)]
pub enum Days {
    /// Each day has so many ids in a row.
    OfLength(i64),
    /// The ids are dealt out among so many days.
    InTurn(i64),
}

struct Row {
    id: i64,
    customer: i32,
    note: String,
    day: i32,
}

impl Input {
    pub fn count(&self) -> i64 {
        self.ids.end - self.ids.start
    }

    pub fn csv(&self, bench: &Bench) -> Outcome<PathBuf> {
        let path = bench.path("rows.csv");
        let mut file = BufWriter::new(File::create(&path)?);
        writeln!(file, "id,customer,note,day")?;
        for row in self.rows() {
            writeln!(file, "{},{},{},{}", row.id, row.customer, row.note, row.day)?;
        }
        file.flush()?;
        Ok(path)
    }

    pub fn parquet(&self, bench: &Bench) -> Outcome<PathBuf> {
        let path = bench.path("rows.parquet");
        let schema = batch(&[])?.schema();
        let mut writer = ArrowWriter::try_new(File::create(&path)?, schema, None)?;
        let mut rows = self.rows().peekable();
        while rows.peek().is_some() {
            let next: Vec<Row> = rows.by_ref().take(BATCH_ROWS).collect();
            writer.write(&batch(&next)?)?;
        }
        writer.close()?;
        Ok(path)
    }

    fn rows(&self) -> impl Iterator<Item = Row> {
        let count = self.count();
        (0..count).map(move |step| self.row(self.ids.start + step * PRIME % count))
    }

    fn row(&self, id: i64) -> Row {
        let mark = if id % self.differing == 0 { "new" } else { "" };
        let day = match self.days {
            Days::OfLength(length) => id / length,
            Days::InTurn(days) => id % days,
        };
        Row {
            id,
            customer: (id * 7919 % 100_003) as i32,
            note: format!("{mark}{id:032x}"),
            day: day as i32,
        }
    }
}

fn batch(rows: &[Row]) -> Outcome<RecordBatch> {
    let ids = Int64Array::from_iter_values(rows.iter().map(|row| row.id));
    let customers = Int32Array::from_iter_values(rows.iter().map(|row| row.customer));
    let notes = StringArray::from_iter_values(rows.iter().map(|row| &row.note));
    let days = Int32Array::from_iter_values(rows.iter().map(|row| row.day));
    Ok(RecordBatch::try_from_iter([
        ("id", Arc::new(ids) as ArrayRef),
        ("customer", Arc::new(customers)),
        ("note", Arc::new(notes)),
        ("day", Arc::new(days)),
    ])?)
}
