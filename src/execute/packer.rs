//! Gathers a source's rows into COPY-sized parcels: for the staging table, or each for a side table.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::{BufMut, Bytes};

use super::keys::Keys;
use super::order;
use super::router::Router;
use crate::error::{Error, Result, Retry};
use crate::plan::aside::{Destination, Sorting};
use crate::source::feed::{Chunk, CopyFormat, Feed, Origin};

/// The server reports a bad row only when its COPY ends, so a long input is cut into many. Each may leave
/// some pages unused, so they are not small.
const COPY_BYTES: usize = 4 << 20;
/// The most that waits for all tables together.
const HELD_BYTES: usize = 32 << 20;
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// A staged row's number is its origin's position, and in these low bits its place there.
const PLACE_BITS: u32 = 40;

/// Tells from a staged row's number where it came from.
#[derive(Default)]
pub(super) struct Places {
    origins: Vec<Arc<Origin>>,
    last: i64,
}

impl Places {
    pub fn name(&self, number: i64) -> String {
        let place = number.unsigned_abs() & ((1 << PLACE_BITS) - 1);
        self.origins
            .get((number >> PLACE_BITS) as usize)
            .map_or_else(|| format!("row {place}"), |origin| origin.place(place))
    }

    /// The number of the next row. Numbers only rise, because they also order the rows.
    fn number(&mut self, origin: &Arc<Origin>, place: u64) -> i64 {
        if !self
            .origins
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, origin))
        {
            self.origins.push(Arc::clone(origin));
        }
        self.last =
            (self.last + 1).max((self.origins.len() as i64 - 1) << PLACE_BITS | place as i64);
        self.last
    }
}

/// The rows of one COPY.
pub(super) struct Parcel {
    /// `None` for the staging table, whose rows have their number in front.
    pub side: Option<(usize, Destination)>,
    pub format: CopyFormat,
    pub data: Bytes,
    pub count: u64,
    /// For each staged row, where it starts in `data`, and its number.
    pub rows: Vec<(usize, i64)>,
}

/// The rows that wait for one table.
#[derive(Default)]
struct Bin {
    destination: Option<Destination>,
    format: Option<CopyFormat>,
    data: Vec<u8>,
    count: u64,
    rows: Vec<(usize, i64)>,
}

pub(super) struct Packer<'a> {
    feed: &'a mut dyn Feed,
    sorter: Option<(Router, Sorting<'a>)>,
    pub places: Places,
    /// The partition values of the rows that went to the staging table, if they were read.
    pub staged_values: Vec<Vec<Option<String>>>,
    pub keys: Keys,
    /// How large the next parcel gets. The first are small, so that the server starts soon.
    parcel_bytes: usize,
    /// The staging table's comes first.
    bins: Vec<Bin>,
    bin_of: HashMap<Vec<u8>, usize>,
    /// Parcels that had to end because the format changed.
    ready: Vec<Parcel>,
    ended: bool,
}

impl<'a> Packer<'a> {
    pub fn new(feed: &'a mut dyn Feed, sorter: Option<(Router, Sorting<'a>)>, keys: Keys) -> Self {
        let (places, staged_values, bin_of, ready) = Default::default();
        Self {
            feed,
            sorter,
            places,
            staged_values,
            keys,
            parcel_bytes: COPY_BYTES / 16,
            bins: vec![Bin::default()],
            bin_of,
            ready,
            ended: false,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Parcel>> {
        while self.ready.is_empty() {
            let sizes = self.bins.iter().map(|bin| bin.data.len());
            let (size, fullest) = sizes.clone().zip(0..).max().unwrap_or_default();
            if self.ended || size >= self.parcel_bytes || sizes.sum::<usize>() >= HELD_BYTES {
                self.parcel_bytes = COPY_BYTES.min(self.parcel_bytes / 4 * 5);
                return Ok(self.seal(fullest));
            }
            match self.feed.next().await? {
                Some(chunk) => self.pack(&chunk)?,
                None => self.ended = true,
            }
            // The COPY that is under way shares this task.
            tokio::task::yield_now().await;
        }
        Ok(Some(self.ready.remove(0)))
    }

    fn seal(&mut self, at: usize) -> Option<Parcel> {
        let destination = self.bins[at].destination.clone();
        let Bin {
            destination,
            format,
            mut data,
            count,
            rows,
        } = std::mem::replace(
            &mut self.bins[at],
            Bin {
                destination,
                ..Bin::default()
            },
        );
        if format? == CopyFormat::Binary {
            if let (Some((_, sorting)), Some(destination)) = (&self.sorter, &destination) {
                order::sort(
                    &mut data[BINARY_HEADER.len()..],
                    count as usize,
                    &sorting.order(destination),
                );
            }
            data.put_i16(-1);
        }
        Some(Parcel {
            side: destination.map(|side| (at, side)),
            format: format?,
            data: data.into(),
            count,
            rows,
        })
    }

    fn pack(&mut self, chunk: &Chunk) -> Result<()> {
        let (mut start, mut group) = (0, Vec::new());
        for (&end, &place) in chunk.ends.iter().zip(&chunk.places) {
            let row = &chunk.data[std::mem::replace(&mut start, end)..end];
            let at = self.bin(row, chunk.format, &mut group)?;
            if self.bins[at].format != Some(chunk.format) {
                let sealed = self.seal(at);
                self.ready.extend(sealed);
                self.bins[at].format = Some(chunk.format);
                self.bins[at]
                    .data
                    .put_slice(if chunk.format == CopyFormat::Binary {
                        BINARY_HEADER
                    } else {
                        b""
                    });
            }
            let Bin {
                data, count, rows, ..
            } = &mut self.bins[at];
            *count += 1;
            if at > 0 {
                data.put_slice(row);
                continue;
            }
            self.keys.add(row, chunk.format);
            let number = self.places.number(&chunk.origin, place);
            rows.push((data.len(), number));
            if chunk.format == CopyFormat::Binary {
                data.put_i16(i16::from_be_bytes([row[0], row[1]]) + 1);
                data.put_i32(8);
                data.put_i64(number);
                data.put_slice(&row[2..]);
            } else {
                data.put_slice(format!("{number}\t").as_bytes());
                data.put_slice(row);
            }
        }
        Ok(())
    }

    fn bin(&mut self, row: &[u8], format: CopyFormat, group: &mut Vec<u8>) -> Result<usize> {
        let Some((router, sorting)) = &self.sorter else {
            return Ok(0);
        };
        let unsure = || {
            Error::conflict(
                Retry::Careful,
                "a row's partition is for the server to find",
            )
        };
        router.group(row, format, group).ok_or_else(unsure)?;
        if let Some(at) = self.bin_of.get(group) {
            return Ok(*at);
        }
        let values = router
            .values(group)
            .filter(|_| sorting.has_room(self.bin_of.len(), self.bins.len() - 1))
            .ok_or_else(unsure)?;
        let at = match sorting.destination(&values) {
            None => {
                self.staged_values.push(values);
                0
            }
            destination => {
                self.bins.push(Bin {
                    destination,
                    ..Bin::default()
                });
                self.bins.len() - 1
            }
        };
        self.bin_of.insert(group.clone(), at);
        Ok(at)
    }
}
