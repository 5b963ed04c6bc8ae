//! Tells from a staged row's number where in the source it came from.

use std::sync::Arc;

use crate::source::feed::Origin;

/// A staged row's number is its origin's position, and in these low bits its place there.
const PLACE_BITS: u32 = 40;

#[derive(Debug, Default)]
pub(crate) struct RowOrigins {
    origins: Vec<Arc<Origin>>,
    last: i64,
}

impl RowOrigins {
    /// The number of the next row. Numbers only rise, because they also order the rows.
    pub fn number(&mut self, origin: &Arc<Origin>, place: u64) -> i64 {
        if !self
            .origins
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, origin))
        {
            self.origins.push(Arc::clone(origin));
        }
        let position = self.origins.len() as i64 - 1;
        self.last = (self.last + 1).max(position << PLACE_BITS | place as i64);
        self.last
    }

    /// Such as `orders.csv, line 7`. A query's rows have no origin, and are simply counted.
    pub fn name(&self, number: i64) -> String {
        let place = number.unsigned_abs() & ((1 << PLACE_BITS) - 1);
        match self.origins.get((number >> PLACE_BITS) as usize) {
            Some(origin) => origin.place(place),
            None => format!("row {place}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_rise_across_files_and_lead_back_to_their_lines() {
        let file = |name: &str| {
            Arc::new(Origin {
                file: Some(name.to_owned()),
                unit: "line",
            })
        };
        let mut origins = RowOrigins::default();
        let first = origins.number(&file("a.csv"), 900);
        let second = origins.number(&file("b.csv"), 2);
        assert!(first < second);
        assert_eq!(origins.name(first), "a.csv, line 900");
        assert_eq!(origins.name(second), "b.csv, line 2");
    }
}
