//! The usual table: four columns, two indexes, and a partition for each day.

use crate::bench::Bench;
use crate::common::Outcome;

/// The days that a table's rows are in.
pub const FILLED_DAYS: i64 = 10;
pub const INDEXES: &str = "ALTER TABLE t ADD PRIMARY KEY (id, day); CREATE INDEX ON t (customer)";

#[derive(Clone, Copy)]
pub struct Table {
    /// Their ids count from zero.
    pub rows: i64,
    /// How many partitions it has.
    pub days: i64,
}

impl Table {
    pub const EMPTY: Self = Self { rows: 0, days: 0 };

    /// It has no partition but those that its rows are in.
    pub fn filled(rows: i64) -> Self {
        Self {
            rows,
            days: FILLED_DAYS,
        }
    }

    /// The same with partitions for all the rows of any workload.
    pub fn with_spare_days(self) -> Self {
        Self {
            days: 2 * FILLED_DAYS,
            ..self
        }
    }

    pub fn rows_a_day(self) -> i64 {
        (self.rows + FILLED_DAYS - 1) / FILLED_DAYS
    }

    /// Makes it anew as `t`.
    pub async fn reset(self, bench: &Bench) -> Outcome {
        let Self { rows, days } = self;
        let rows_a_day = self.rows_a_day();
        let fill = format!(
            "INSERT INTO t SELECT i, i * 7919 % 100003, lpad(to_hex(i), 32, '0'), i / {rows_a_day}
             FROM generate_series(0::int8, {rows} - 1) i"
        );
        let statements = [
            "DROP TABLE IF EXISTS t",
            "CREATE TABLE t (id bigint, customer int, note text, day int) PARTITION BY LIST (day)",
            &partitions_for_days(days),
            &fill,
            INDEXES,
            "VACUUM ANALYZE t",
            "CHECKPOINT",
        ];
        bench.execute(&statements).await
    }
}

pub fn partitions_for_days(days: i64) -> String {
    (0..days)
        .map(|day| format!("CREATE TABLE t_{day} PARTITION OF t FOR VALUES IN ({day});"))
        .collect()
}
