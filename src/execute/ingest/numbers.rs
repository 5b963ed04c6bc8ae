//! Gives each streamed row the numbers that it takes from the table's sequences.

use bytes::BufMut;
use postgres_types::Type;

use crate::driver::Connection;
use crate::plan::bulk::numbers;
use crate::plan::failure::Failure;
use crate::plan::obstacles::Reason;
use crate::plan::sequences;
use crate::source::feed::{Chunk, CopyFormat};
use crate::table::Column;

pub(super) struct Numbering<'a> {
    connection: Connection<'a>,
    sql: String,
    /// The bytes of each column's type.
    widths: Vec<usize>,
}

impl<'a> Numbering<'a> {
    pub fn new(connection: Connection<'a>, columns: &[&Column]) -> Self {
        Self {
            connection,
            sql: numbers::draw(columns).sql,
            widths: columns.iter().copied().flat_map(sequences::width).collect(),
        }
    }

    /// The same rows, each with its numbers at its end.
    pub async fn number(&self, chunk: Chunk) -> Result<Chunk, Failure> {
        let count = chunk.ends.len() as i64;
        let params = [(&count as _, Type::INT8)];
        let answer = self.connection.query_one(&self.sql, &params).await?;
        let (drawn, _) = answer.get::<&[u8]>(0)?.as_chunks::<8>();

        let mut data = Vec::with_capacity(chunk.data.len() + 12 * drawn.len());
        let mut ends = Vec::with_capacity(chunk.ends.len());
        for (row, numbers) in chunk.rows().zip(drawn.chunks(self.widths.len())) {
            let numbers = numbers.iter().map(|number| i64::from_be_bytes(*number));
            match chunk.format {
                CopyFormat::Binary => self.put_binary(&mut data, row, numbers)?,
                CopyFormat::Text => put_text(&mut data, row, numbers),
            }
            ends.push(data.len());
        }
        Ok(Chunk {
            data,
            ends,
            ..chunk
        })
    }

    fn put_binary(
        &self,
        data: &mut Vec<u8>,
        row: &[u8],
        numbers: impl Iterator<Item = i64>,
    ) -> Result<(), Failure> {
        data.put_i16(i16::from_be_bytes([row[0], row[1]]) + self.widths.len() as i16);
        data.put_slice(&row[2..]);
        for (number, width) in numbers.zip(&self.widths) {
            let most = i64::MAX >> (64 - 8 * width);
            if !(-most - 1..=most).contains(&number) {
                let reason = Reason::new("a sequence has outgrown its column");
                return Err(Failure::FallBack(reason));
            }
            data.put_i32(*width as i32);
            data.put_int(number, *width);
        }
        Ok(())
    }
}

fn put_text(data: &mut Vec<u8>, row: &[u8], numbers: impl Iterator<Item = i64>) {
    data.put_slice(row.strip_suffix(b"\n").unwrap_or(row));
    for number in numbers {
        data.put_slice(format!("\t{number}").as_bytes());
    }
    data.put_u8(b'\n');
}
