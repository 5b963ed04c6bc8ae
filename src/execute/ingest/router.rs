//! Reads a row's partition values on the client, for the types whose equality is plain to see.

use std::collections::BTreeSet;

use postgres_types::{Kind, Type};

use super::fields::{binary_field, fields, integer, text_field};
use crate::source::encode::Encoder;
use crate::source::feed::{Chunk, CopyFormat};
use crate::sql::Bound;
use crate::table::axis::{Axis, PartitionInterval};
use crate::table::{Column, Key, Node, PartitionStrategy, Table};

/// From 1970 to 2000, where Postgres counts from, in microseconds.
const EPOCH: i128 = 946_684_800_000_000;
const DAY: i128 = 86_400_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Router {
    /// For each of a table's LIST and RANGE keys, how to find its value in a row.
    parts: Vec<Part>,
    /// Whether a HASH key follows them, which is left to the server.
    ends_in_hash: bool,
}

#[derive(Clone, Debug)]
struct Part {
    position: usize,
    wire: Type,
    axis: Option<Axis>,
    /// For a RANGE key.
    interval: Option<PartitionInterval>,
}

impl Router {
    /// `None` unless rows with equal values, or in one interval, are sure to go the same way.
    pub fn new(table: &Table, input: &[Column]) -> Option<Self> {
        let part = |(at, key): (usize, &Key)| {
            let [part] = &key.parts[..] else { return None };
            let position = input
                .iter()
                .position(|column| Some(&column.name) == part.column.as_ref())?;
            let column = &input[position];
            let wire = column.ty.base().clone();
            let readable = match wire {
                Type::BOOL | Type::INT2 | Type::INT4 | Type::INT8 | Type::DATE | Type::UUID => true,
                // A precision would round the value, perhaps into the next partition.
                Type::TIMESTAMP | Type::TIMESTAMPTZ => column.ty.modifier < 0,
                Type::TEXT | Type::VARCHAR => column.traits.deterministic,
                _ => matches!(wire.kind(), Kind::Enum(_)),
            };
            let interval = match (key.strategy, table.tree.intervals(at)) {
                (PartitionStrategy::List, _) => None,
                (PartitionStrategy::Range, (intervals, true)) if intervals.len() == 1 => {
                    Some(intervals[0])
                }
                _ => return None,
            };
            readable.then_some(Part {
                position,
                wire,
                axis: part.axis,
                interval,
            })
        };
        let tree = &table.tree;
        let (keys, ends_in_hash) = match tree.keys.split_last() {
            Some((last, above)) if last.strategy == PartitionStrategy::Hash => (above, true),
            _ => (&tree.keys[..], false),
        };
        let splits_hash_partition =
            |node: &Node| node.key.is_some() && matches!(node.bound, Bound::Hash { .. });
        if tree.nodes.iter().any(splits_hash_partition) {
            return None;
        }
        Some(Self {
            parts: keys.iter().enumerate().map(part).collect::<Option<_>>()?,
            ends_in_hash,
        })
    }

    /// Makes `group` bytes that are equal for just the rows with the same values and intervals.
    /// `None` for a value that only the server can judge.
    pub fn group(&self, row: &[u8], format: CopyFormat, group: &mut Vec<u8>) -> Option<()> {
        group.clear();
        let mut encoded = Vec::new();
        for part in &self.parts {
            let field = match format {
                CopyFormat::Binary => binary_field(row, part.position),
                CopyFormat::Text => match text_field(row, part.position) {
                    Some(text) => {
                        encoded.clear();
                        Encoder::of(&part.wire)?.encode(&text, &mut encoded)?;
                        Some(&encoded[..])
                    }
                    None => None,
                },
            };
            let start;
            let bytes = match (field, part.axis) {
                (None, _) => {
                    group.extend_from_slice(&u32::MAX.to_be_bytes());
                    continue;
                }
                (Some(field), Some(axis)) => {
                    let point = point(axis, field)?;
                    start = part
                        .interval
                        .map_or(Some(point), |interval| Some(interval.range(point)?.0))?
                        .to_be_bytes();
                    &start[..]
                }
                // A length limit drops trailing spaces.
                (Some([.., b' ']), None) if part.wire == Type::VARCHAR => return None,
                (Some(field), None) => field,
            };
            group.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
            group.extend_from_slice(bytes);
        }
        Some(())
    }

    /// The distinct groups of a chunk's rows.
    pub fn groups_in(&self, chunk: &Chunk) -> Option<BTreeSet<Vec<u8>>> {
        let mut groups = BTreeSet::new();
        let mut group = Vec::new();
        for row in chunk.rows() {
            self.group(row, chunk.format, &mut group)?;
            if !groups.contains(&group) {
                groups.insert(group.clone());
            }
        }
        Some(groups)
    }

    /// A group's values, as the server would print them.
    pub fn values(&self, group: &[u8]) -> Option<Vec<Option<String>>> {
        let text = |part: &Part, bytes: &[u8]| match (&part.wire, part.axis) {
            (_, Some(axis)) => axis.format(i128::from_be_bytes(bytes.try_into().ok()?)),
            (&Type::BOOL, _) => Some((bytes != [0]).to_string()),
            (&Type::UUID, _) => {
                let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
                Some(
                    [
                        &hex[..8],
                        &hex[8..12],
                        &hex[12..16],
                        &hex[16..20],
                        &hex[20..],
                    ]
                    .join("-"),
                )
            }
            _ => String::from_utf8(bytes.to_vec())
                .ok()
                .filter(|text| !text.contains('\0')),
        };
        self.parts
            .iter()
            .zip(fields(group))
            .map(|(part, field)| field.map_or(Some(None), |bytes| text(part, bytes).map(Some)))
            .chain(self.ends_in_hash.then_some(Some(None)))
            .collect()
    }
}

fn point(axis: Axis, field: &[u8]) -> Option<i128> {
    let number = i128::from(integer(field)?);
    Some(match axis {
        Axis::Number => number,
        Axis::Date => EPOCH + number * DAY,
        Axis::Timestamp | Axis::Timestamptz => EPOCH + number,
    })
}
