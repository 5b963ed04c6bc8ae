//! Notes the furthest values that streamed rows give for the columns which have a sequence.

use super::fields::{binary_field, integer, text_field};
use crate::plan::failure::Failure;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::sequences;
use crate::source::feed::{Chunk, CopyFormat};
use crate::syntax::name::Ident;

#[derive(Default)]
pub(super) struct Edges(Vec<Edge>);

struct Edge {
    column: Ident,
    /// The column's position in a row.
    position: usize,
    /// The further of two values, as the sequence runs.
    further: fn(i64, i64) -> i64,
    value: Option<i64>,
}

impl Edges {
    pub fn new(write: &LogicalWrite<'_>) -> Self {
        let mut edges = Vec::new();
        for (column, sequence) in sequences::given(write, write.table()) {
            let mut input = write.columns.input.iter();
            let position = input.position(|given| given.name == column.name);
            edges.extend(position.map(|position| Edge {
                column: column.name.clone(),
                position,
                further: if sequence.ascending {
                    i64::max
                } else {
                    i64::min
                },
                value: None,
            }));
        }
        Self(edges)
    }

    pub fn note(&mut self, chunk: &Chunk) -> Result<(), Failure> {
        for edge in &mut self.0 {
            for row in chunk.rows() {
                let value = value(row, chunk.format, edge.position)?;
                edge.value = edge.value.into_iter().chain(value).reduce(edge.further);
            }
        }
        Ok(())
    }

    pub fn into_values(self) -> Vec<(Ident, i64)> {
        let found = |edge: Edge| Some((edge.column, edge.value?));
        self.0.into_iter().filter_map(found).collect()
    }
}

fn value(row: &[u8], format: CopyFormat, position: usize) -> Result<Option<i64>, Failure> {
    if format == CopyFormat::Binary {
        return Ok(binary_field(row, position).and_then(integer));
    }
    let parsed = text_field(row, position).map(|text| text.trim().parse());
    parsed.transpose().map_err(|_| {
        let why = "only the server can read a value of a column that has a sequence";
        Failure::FallBack(Reason::new(why))
    })
}
