//! Cuts a write's connection at every point, in every mode.
//!
//! By default the messages that travel together share a cut. With `PGWRIGHT_FAULTS=all` each has its own.
//! The server notices every other cut, and a cut at COMMIT is tried both ways.

use std::time::Duration;

use pgwright::{ErrorKind, Load, Mode, Report, Result, Status, Writer, col};

use crate::harness::proxy::{Cut, Direction, Place, Proxy};
use crate::harness::{Db, announce, assert_error, counts, load};

struct Row {
    p: i32,
    k: i32,
    v: &'static str,
}
pgwright::record!(Row { p, k, v });

const TABLE: &str = "
    CREATE TABLE t (p int, k int, v text) PARTITION BY LIST (p);
    CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
    CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2)";
const RESET: &str = "
    DO $$ DECLARE added regclass; BEGIN
        FOR added IN SELECT relid FROM pg_partition_tree('t') WHERE relid::text NOT IN ('t', 't1', 't2') LOOP
            EXECUTE format('DROP TABLE %s', added);
        END LOOP;
    END $$;
    DELETE FROM t; DELETE FROM pgwright.runs;
    INSERT INTO t VALUES (1, 1, 'a'), (2, 1, 'b'), (2, 2, 'c')";
/// The rows, the number of partitions and the number of recorded runs.
const STATE: &str = "
    SELECT concat_ws(' / ', string_agg(concat(p, k, v), ' ' ORDER BY p, k, v),
                     (SELECT count(*) FROM pg_inherits WHERE inhparent = 't'::regclass),
                     (SELECT count(*) FROM pgwright.runs)) FROM t";
const OLD: &str = "11a 21b 22c / 2 / 0";
/// One row meets an old one, and the other needs a new partition.
const INPUT: &[Row] = &[Row { p: 2, k: 1, v: "x" }, Row { p: 3, k: 1, v: "y" }];

struct Bench {
    db: Db,
    proxy: Proxy,
    writer: Writer,
    load: Load,
    new: String,
    counts: (u64, u64, u64),
}

impl Bench {
    async fn new(mode: Mode, rows: &str, counts: (u64, u64, u64)) -> Self {
        let db = Db::with(TABLE).await;
        let proxy = Proxy::to(db.url()).await;
        let writer = Writer::connect(proxy.url()).await.unwrap();
        writer.migrate().await.unwrap();
        let load = load(mode)
            .run_id("once")
            .lock_timeout(Duration::from_secs(20));
        Self {
            db,
            proxy,
            writer,
            load,
            new: format!("{rows} / 3 / 1"),
            counts,
        }
    }

    /// Writes to the old table. Returns the result, and whether the write lasted until the cut.
    async fn write(&self, cut: Cut) -> (Result<Report>, bool) {
        self.db.sql(RESET).await;
        self.proxy.arm(cut);
        let result = self.writer.write(&self.load, INPUT).await;
        (result, self.proxy.disarm())
    }

    async fn retry(&self, landed: bool, cut: Cut) {
        assert_eq!(
            self.db.value(STATE).await,
            if landed { &self.new } else { OLD },
            "{cut:?}"
        );
        let report = self
            .writer
            .write(&self.load, INPUT)
            .await
            .unwrap_or_else(|error| panic!("{cut:?}: {error}"));
        let status = if landed {
            Status::AlreadyApplied
        } else {
            Status::Committed
        };
        assert_eq!(
            (report.status(), counts(&report)),
            (status, self.counts),
            "{cut:?}"
        );
        assert_eq!(self.db.value(STATE).await, self.new, "{cut:?}");
    }

    /// Checks one cut and the retry. Says whether the cut write landed, or nothing if it ended before the cut.
    async fn survive(&self, cut: Cut) -> Option<bool> {
        let (result, was_cut) = self.write(cut).await;
        match &result {
            Ok(report) => {
                assert_eq!(
                    (report.status(), counts(report)),
                    (Status::Committed, self.counts),
                    "{cut:?}"
                )
            }
            Err(error) => assert!(
                was_cut && error.kind() == ErrorKind::Connection,
                "{cut:?}: {error:?}"
            ),
        }
        self.retry(result.is_ok(), cut).await;
        was_cut.then_some(result.is_ok())
    }

    async fn cut_everywhere(self) {
        let all = std::env::var("PGWRIGHT_FAULTS").is_ok_and(|value| value == "all");
        let mut cuts = 0;
        for direction in [Direction::Request, Direction::Reply] {
            let cut = |place, noticed| Cut {
                direction,
                place,
                noticed,
                lasting: false,
            };
            for noticed in [true, false] {
                assert_eq!(
                    self.survive(cut(Place::Commit, noticed)).await,
                    Some(direction == Direction::Reply)
                );
            }
            let place = if all { Place::Message } else { Place::Turn };
            let nth = |n: usize| {
                cut(
                    place(n),
                    n.is_multiple_of(2) == (direction == Direction::Reply),
                )
            };
            let mut made = 0;
            while self.survive(nth(made)).await.is_some() {
                made += 1;
            }
            assert!(made > 10, "only {made} cuts of a {direction:?}");
            cuts += made + 2;
        }
        if all {
            announce(&format!(
                "{} survived {cuts} cuts",
                std::thread::current().name().unwrap_or("a mode")
            ));
        }
    }
}

const APPENDED: &str = "11a 21b 21x 22c 31y";

#[tokio::test]
async fn append() {
    Bench::new(Mode::append(), APPENDED, (2, 0, 0))
        .await
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn overwrite() {
    Bench::new(Mode::overwrite(), "21x 31y", (2, 0, 3))
        .await
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn overwrite_where() {
    Bench::new(
        Mode::overwrite_where(col("p").ge(2)),
        "11a 21x 31y",
        (2, 0, 2),
    )
    .await
    .cut_everywhere()
    .await;
}

#[tokio::test]
async fn recreate_partition() {
    Bench::new(Mode::recreate_partition(), "11a 21x 31y", (2, 0, 2))
        .await
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn upsert() {
    let bench = Bench::new(Mode::upsert(["p", "k"]), "11a 21x 22c 31y", (1, 1, 0)).await;
    bench.db.sql("ALTER TABLE t ADD PRIMARY KEY (p, k)").await;
    bench.cut_everywhere().await;
}

#[tokio::test]
async fn merge() {
    Bench::new(Mode::merge(["p", "k"]), "11a 21x 22c 31y", (1, 1, 0))
        .await
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn sync() {
    Bench::new(Mode::sync(["p", "k"]), "21x 31y", (1, 1, 2))
        .await
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn a_commit_is_unknown_if_the_server_cannot_be_asked() {
    let mut bench = Bench::new(Mode::append(), APPENDED, (2, 0, 0)).await;
    for direction in [Direction::Request, Direction::Reply] {
        let patient = bench.load.clone();
        bench.load = patient.clone().lock_timeout(Duration::from_secs(2));
        let cut = Cut {
            direction,
            place: Place::Commit,
            noticed: true,
            lasting: true,
        };
        let error = assert_error(
            bench.write(cut).await.0,
            ErrorKind::CommitUnknown,
            &["COMMIT", "--run-id"],
        );
        assert!(!error.is_retryable());
        bench.load = patient;
        bench.retry(direction == Direction::Reply, cut).await;
    }
}
