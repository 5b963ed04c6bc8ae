//! Cuts a write's connection at every point, in every mode and on every fast path.
//!
//! By default the messages that travel together share a cut. With `PGWRIGHT_FAULTS=all` each has
//! its own. The server notices every other cut, and a cut at COMMIT is tried both ways.

use std::time::Duration;

use pgwright::{
    Bulk, ErrorKind, Load, Mode, Report, Result, Source, Status, Strategy, Writer, col,
};

use crate::harness::proxy::{Cut, Direction, Place, Proxy};
use crate::harness::transcript::FastPath;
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
/// The rows, the number of partitions and the number of recorded runs. Then any table that was left
/// behind.
const STATE: &str = "
    SELECT concat_ws(' / ', string_agg(concat(p, k, v), ' ' ORDER BY p, k, v),
                     (SELECT count(*) FROM pg_inherits WHERE inhparent = 't'::regclass),
                     (SELECT count(*) FROM pgwright.runs),
                     (SELECT string_agg(relname, ' ') FROM pg_class
                      WHERE relkind = 'r' AND NOT relispartition AND relnamespace = 'public'::regnamespace)) FROM t";
const OLD: &str = "11a 21b 22c / 2 / 0";
/// One row meets an old one, and the other needs a new partition.
const INPUT: &[Row] = &[Row { p: 2, k: 1, v: "x" }, Row { p: 3, k: 1, v: "y" }];
const INPUT_AS_QUERY: &str = "SELECT * FROM (VALUES (2, 1, 'x'), (3, 1, 'y')) AS input (p, k, v)";
/// One row meets an old one, and the other goes into a partition that exists.
const INPUT_THAT_FITS: &[Row] = &[Row { p: 2, k: 1, v: "x" }, Row { p: 1, k: 2, v: "y" }];
const KEY: &str = "ALTER TABLE t ADD PRIMARY KEY (p, k)";

/// A write to cut, and what it does when it is not cut.
struct Case {
    /// Runs once, after [`TABLE`].
    setup: &'static str,
    bulk: Bulk,
    load: Load,
    source: fn() -> Source<'static>,
    /// How often a new `Writer` makes the same write first. A write that repeats others has no run
    /// id, which would rule out the path for small writes.
    earlier_writes: usize,
    fast_paths: &'static [FastPath],
    /// The [`STATE`] afterwards.
    new: &'static str,
    counts: (u64, u64, u64),
}

impl Case {
    /// [`INPUT`], by way of the staging table and the mode's own statements.
    fn dml(mode: Mode, new: &'static str, counts: (u64, u64, u64)) -> Self {
        Self {
            setup: "",
            bulk: Bulk::Never,
            load: load(mode).lock_timeout(Duration::from_secs(20)),
            source: || INPUT.into(),
            earlier_writes: 0,
            fast_paths: &[],
            new,
            counts,
        }
    }

    async fn cut_everywhere(self) {
        Bench::new(self).await.cut_everywhere().await;
    }
}

struct Bench {
    db: Db,
    proxy: Proxy,
    writer: Writer,
    case: Case,
}

impl Bench {
    async fn new(mut case: Case) -> Self {
        let db = Db::with(TABLE).await;
        db.sql(case.setup).await;
        let proxy = Proxy::to(db.url()).await;
        let writer = Writer::connect(proxy.url()).await.unwrap().bulk(case.bulk);
        writer.migrate().await.unwrap();
        if case.earlier_writes == 0 {
            case.load = case.load.run_id("once");
        }
        Self {
            db,
            proxy,
            writer,
            case,
        }
    }

    async fn write(&self) -> Result<Report> {
        self.writer
            .write(&self.case.load, (self.case.source)())
            .await
    }

    /// Writes to the old table. Returns the result, and whether the write lasted until the cut.
    async fn write_with_cut(&mut self, cut: Cut) -> (Result<Report>, bool) {
        if self.case.earlier_writes > 0 {
            let writer = Writer::connect(self.proxy.url()).await.unwrap();
            self.writer = writer.bulk(self.case.bulk);
        }
        for _ in 0..self.case.earlier_writes {
            self.write().await.unwrap();
        }
        self.db.sql(RESET).await;
        self.proxy.arm(cut);
        let result = self.write().await;
        let was_cut = self.proxy.disarm();
        if !was_cut || cut.place == Place::Commit {
            let taken = self.proxy.take_transcript().fast_paths();
            assert_eq!(Vec::from_iter(taken), self.case.fast_paths, "{cut:?}");
        }
        (result, was_cut)
    }

    async fn retry(&self, landed: bool, cut: Cut) {
        let state = if landed { self.case.new } else { OLD };
        assert_eq!(self.db.value(STATE).await, state, "{cut:?}");
        if landed && self.case.earlier_writes > 0 {
            // With no run id, it would be applied twice.
            return;
        }
        let report = self
            .write()
            .await
            .unwrap_or_else(|error| panic!("{cut:?}: {error}"));
        let status = if landed {
            Status::AlreadyApplied
        } else {
            Status::Committed
        };
        assert_eq!(report.status(), status, "{cut:?}");
        assert_eq!(counts(&report), self.case.counts, "{cut:?}");
        assert_eq!(self.db.value(STATE).await, self.case.new, "{cut:?}");
    }

    /// Checks one cut and the retry. Says whether the cut write landed, or nothing if it ended
    /// before the cut.
    async fn survive(&mut self, cut: Cut) -> Option<bool> {
        let (result, was_cut) = self.write_with_cut(cut).await;
        match &result {
            Ok(report) => {
                assert_eq!(report.status(), Status::Committed, "{cut:?}");
                assert_eq!(counts(report), self.case.counts, "{cut:?}");
            }
            Err(error) => assert!(
                was_cut && error.kind() == ErrorKind::Connection,
                "{cut:?}: {error:?}"
            ),
        }
        self.retry(result.is_ok(), cut).await;
        was_cut.then_some(result.is_ok())
    }

    async fn cut_everywhere(mut self) {
        let all = std::env::var("PGWRIGHT_FAULTS").is_ok_and(|value| value == "all");
        // A small write has so few turns that each message can always have its own cut, tried both
        // ways.
        let small = self.case.earlier_writes > 0;
        let place = if all || small {
            Place::Message
        } else {
            Place::Turn
        };
        let mut cuts = 0;
        for direction in [Direction::Request, Direction::Reply] {
            let cut = |place, noticed| Cut {
                direction,
                place,
                noticed,
                lasting: false,
            };
            for noticed in [true, false] {
                let landed = self.survive(cut(Place::Commit, noticed)).await;
                assert_eq!(landed, Some(direction == Direction::Reply));
                cuts += 1;
            }
            let mut made: usize = 0;
            loop {
                let noticed = made.is_multiple_of(2) == (direction == Direction::Reply);
                if self.survive(cut(place(made), noticed)).await.is_none() {
                    break;
                }
                if small {
                    self.survive(cut(place(made), !noticed)).await;
                    cuts += 1;
                }
                made += 1;
            }
            assert!(made > 5, "only {made} cuts of a {direction:?}");
            cuts += made;
        }
        if all {
            announce(&format!(
                "{} survived {cuts} cuts",
                std::thread::current().name().unwrap_or("a mode")
            ));
        }
    }
}

const APPENDED: &str = "11a 21b 21x 22c 31y / 3 / 1";

#[tokio::test]
async fn append() {
    Case::dml(Mode::append(), APPENDED, (2, 0, 0))
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn overwrite() {
    Case::dml(Mode::overwrite(), "21x 31y / 3 / 1", (2, 0, 3))
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn overwrite_where() {
    let mode = Mode::overwrite_where(col("p").ge(2));
    Case::dml(mode, "11a 21x 31y / 3 / 1", (2, 0, 2))
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn recreate_partition() {
    Case::dml(Mode::recreate_partition(), "11a 21x 31y / 3 / 1", (2, 0, 2))
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn upsert() {
    let case = Case {
        setup: KEY,
        ..Case::dml(
            Mode::upsert(["p", "k"]),
            "11a 21x 22c 31y / 3 / 1",
            (1, 1, 0),
        )
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn merge() {
    Case::dml(
        Mode::merge(["p", "k"]),
        "11a 21x 22c 31y / 3 / 1",
        (1, 1, 0),
    )
    .cut_everywhere()
    .await;
}

#[tokio::test]
async fn sync() {
    Case::dml(Mode::sync(["p", "k"]), "21x 31y / 3 / 1", (1, 1, 2))
        .cut_everywhere()
        .await;
}

#[tokio::test]
async fn direct_copy() {
    let case = Case {
        bulk: Bulk::Always,
        source: || INPUT_THAT_FITS.into(),
        fast_paths: &[FastPath::DirectCopy],
        ..Case::dml(Mode::overwrite(), "12y 21x / 2 / 1", (2, 0, 3))
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn attach_routed_on_the_client() {
    let case = Case {
        bulk: Bulk::Always,
        fast_paths: &[
            FastPath::DirectCopy,
            FastPath::RoutedOnClient,
            FastPath::Attach,
        ],
        ..Case::dml(Mode::append(), APPENDED, (2, 0, 0))
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn attach_moved_on_the_server() {
    let case = Case {
        bulk: Bulk::Always,
        source: || Source::query(INPUT_AS_QUERY, &[]),
        fast_paths: &[FastPath::MovedOnServer, FastPath::Attach],
        ..Case::dml(Mode::append(), APPENDED, (2, 0, 0))
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn swap() {
    let dml = Case::dml(Mode::recreate_partition(), "12y 21x / 2 / 1", (2, 0, 3));
    let case = Case {
        setup: KEY,
        bulk: Bulk::Always,
        load: dml.load.strategy(Strategy::Swap),
        source: || INPUT_THAT_FITS.into(),
        fast_paths: &[FastPath::RoutedOnClient, FastPath::Swap],
        ..dml
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn swap_from_a_query() {
    const QUERY: &str = "SELECT * FROM (VALUES (2, 1, 'x'), (1, 2, 'y')) AS input (p, k, v)";
    let dml = Case::dml(Mode::recreate_partition(), "12y 21x / 2 / 1", (2, 0, 3));
    let case = Case {
        setup: KEY,
        bulk: Bulk::Auto,
        load: dml.load.strategy(Strategy::Swap),
        source: || Source::query(QUERY, &[]),
        fast_paths: &[FastPath::RoutedOnClient, FastPath::Relayed, FastPath::Swap],
        ..dml
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn large_upsert() {
    let case = Case {
        setup: KEY,
        bulk: Bulk::Always,
        source: || INPUT_THAT_FITS.into(),
        fast_paths: &[FastPath::ReadBack, FastPath::LargeUpsert],
        ..Case::dml(
            Mode::upsert(["p", "k"]),
            "11a 12y 21x 22c / 2 / 1",
            (1, 1, 0),
        )
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn comparison() {
    const ONE_IDENTICAL: &[Row] = &[Row { p: 2, k: 1, v: "x" }, Row { p: 1, k: 1, v: "a" }];
    let case = Case {
        setup: KEY,
        bulk: Bulk::Always,
        source: || ONE_IDENTICAL.into(),
        fast_paths: &[FastPath::ReadBack, FastPath::LeftOut],
        ..Case::dml(Mode::sync(["p", "k"]), "11a 21x / 2 / 1", (0, 1, 1))
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn rewrite() {
    let dml = Case::dml(Mode::upsert(["p", "k"]), "11a 21x 22c / 2 / 1", (0, 1, 0));
    let case = Case {
        setup: KEY,
        bulk: Bulk::Always,
        load: dml.load.strategy(Strategy::Swap),
        source: || INPUT[..1].into(),
        fast_paths: &[
            FastPath::RoutedOnClient,
            FastPath::Relayed,
            FastPath::Swap,
            FastPath::Rewrite,
        ],
        ..dml
    };
    case.cut_everywhere().await;
}

/// A cut may hit any of the write's connections, and may leave a job's table until the retry.
#[tokio::test]
async fn jobs() {
    let dml = Case::dml(Mode::append(), APPENDED, (2, 0, 0));
    let case = Case {
        bulk: Bulk::Always,
        load: dml.load.jobs(2),
        ..dml
    };
    let bench = Bench::new(case).await;
    for turn in 0.. {
        bench.db.sql(RESET).await;
        bench.proxy.arm(Cut {
            direction: Direction::Reply,
            place: Place::Turn(turn),
            noticed: true,
            lasting: false,
        });
        let result = bench.write().await;
        let was_cut = bench.proxy.disarm();
        let state = if result.is_ok() { APPENDED } else { OLD };
        assert!(bench.db.value(STATE).await.starts_with(state), "{turn}");
        bench.write().await.unwrap();
        assert_eq!(bench.db.value(STATE).await, APPENDED, "{turn}");
        if !was_cut {
            let taken = bench.proxy.take_transcript().fast_paths();
            assert!(taken.contains(&FastPath::Job) && turn > 20);
            break;
        }
    }
}

/// The first repeat, which prepares its statements. With no key, rows that were written twice would
/// show.
#[tokio::test]
async fn repeated_small_append() {
    let case = Case {
        bulk: Bulk::Auto,
        source: || INPUT_THAT_FITS.into(),
        earlier_writes: 1,
        fast_paths: &[FastPath::SmallWrite],
        ..Case::dml(Mode::append(), "11a 12y 21b 21x 22c / 2 / 0", (2, 0, 0))
    };
    case.cut_everywhere().await;
}

/// A later repeat, whose statements are prepared.
#[tokio::test]
async fn prepared_small_append() {
    let case = Case {
        bulk: Bulk::Auto,
        source: || INPUT_THAT_FITS.into(),
        earlier_writes: 2,
        fast_paths: &[FastPath::SmallWrite],
        ..Case::dml(Mode::append(), "11a 12y 21b 21x 22c / 2 / 0", (2, 0, 0))
    };
    case.cut_everywhere().await;
}

/// A later repeat, whose statements are prepared. A cut that the server misses leaves its rows
/// locked.
#[tokio::test]
async fn repeated_small_upsert() {
    let case = Case {
        setup: KEY,
        bulk: Bulk::Auto,
        source: || INPUT_THAT_FITS.into(),
        earlier_writes: 2,
        fast_paths: &[FastPath::SmallWrite],
        ..Case::dml(
            Mode::upsert(["p", "k"]),
            "11a 12y 21x 22c / 2 / 0",
            (1, 1, 0),
        )
    };
    case.cut_everywhere().await;
}

#[tokio::test]
async fn a_commit_is_unknown_if_the_server_cannot_be_asked() {
    let mut bench = Bench::new(Case::dml(Mode::append(), APPENDED, (2, 0, 0))).await;
    for direction in [Direction::Request, Direction::Reply] {
        let patient = bench.case.load.clone();
        bench.case.load = patient.clone().lock_timeout(Duration::from_secs(2));
        let cut = Cut {
            direction,
            place: Place::Commit,
            noticed: true,
            lasting: true,
        };
        let error = assert_error(
            bench.write_with_cut(cut).await.0,
            ErrorKind::CommitUnknown,
            &["COMMIT", "--run-id"],
        );
        assert!(!error.is_retryable());
        bench.case.load = patient;
        bench.retry(direction == Direction::Reply, cut).await;
    }
}
