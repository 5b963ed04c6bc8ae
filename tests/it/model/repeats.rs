//! Writes of one shape in a row, of which all but the first need no staging table.
//!
//! Such a write starts over with staged rows after any failure, and its result does not show that.
//! So a proxy looks at what it sends.

use std::collections::BTreeMap;

use pgwright::{Batch, Report, Status, Strategy, Writer};
use tokio_postgres::Transaction;

use super::dice::{Dice, seeds};
use super::oracle::expect;
use super::runner::Runner;
use super::table::Spread;
use super::write::{Feed, Kind, Write};
use super::{generate, source};
use crate::harness::proxy::Proxy;
use crate::harness::{announce, connect};

/// Whose transaction a write is in.
enum Place<'a, 'b> {
    Alone,
    Batch(&'a mut Batch),
    Callers(&'a mut Transaction<'b>),
}

impl Place<'_, '_> {
    fn name(&self) -> &'static str {
        match self {
            Self::Alone => "alone",
            Self::Batch(_) => "in a batch",
            Self::Callers(_) => "in the caller's transaction",
        }
    }
}

/// How many repeated writes have succeeded in each way.
#[derive(Debug, Default)]
struct Tally {
    bound: u64,
    staged: u64,
}

struct Repeats {
    runner: Runner,
    proxy: Proxy,
    /// Behind the proxy.
    writer: Writer,
    by_place: BTreeMap<&'static str, Tally>,
    by_mode: BTreeMap<String, Tally>,
}

/// Runs `cases` random series, unless the environment gives another number.
pub async fn run(runner: Runner, cases: u64) {
    let proxy = Proxy::to(runner.db.url()).await;
    let writer = Writer::connect(proxy.url()).await.expect("a writer");
    let mut client = connect(proxy.url()).await;
    let mut repeats = Repeats {
        runner,
        proxy,
        writer,
        by_place: BTreeMap::new(),
        by_mode: BTreeMap::new(),
    };
    for seed in seeds(cases) {
        let dice = &mut repeats.runner.start(seed).await;
        let first = repeats.prepare(dice).await;
        match seed % 3 {
            0 => repeats.series(dice, first, Place::Alone).await,
            1 => {
                let mut batch = repeats.writer.batch().await.expect("a batch");
                repeats.series(dice, first, Place::Batch(&mut batch)).await;
                batch.commit().await.expect("a commit");
            }
            _ => {
                let mut transaction = client.transaction().await.expect("a transaction");
                repeats
                    .series(dice, first, Place::Callers(&mut transaction))
                    .await;
                transaction.commit().await.expect("a commit");
            }
        }
        repeats.runner.check_rows(&repeats.runner.client).await;
    }
    announce(&format!(
        "repeated writes agreed with the model: {:?}, {:?}",
        repeats.by_place, repeats.by_mode
    ));
    if seeds(cases).count() as u64 >= cases {
        repeats.assert_bound();
    }
}

impl Repeats {
    /// Fills the table, and chooses a write that can be repeated on it.
    async fn prepare(&mut self, dice: &mut Dice) -> Write {
        let runner = &mut self.runner;
        while (runner.state.table.as_ref()).is_none_or(|table| table.rows.len() < 3) {
            let fill = generate::write(dice, &runner.state, &[Kind::Append, Kind::Sync]);
            let expected = expect(&runner.state, &fill);
            if expected.faults.is_empty() && !fill.dry_run && fill.input.len() >= 3 {
                let load = fill.load(Spread::Local, Strategy::Rows);
                let result = runner.writer.write(&load, source::of(&fill)).await;
                runner.compare(&fill, &result, None, Status::Committed);
            }
        }
        loop {
            let write = generate::any(dice, &runner.state);
            let can_read_again = !matches!(write.feed, Feed::Stream | Feed::Query);
            let is_plain = write.preload.is_none() && !write.dry_run;
            if can_read_again && is_plain && expect(&runner.state, &write).faults.is_empty() {
                return write;
            }
        }
    }

    async fn series(&mut self, dice: &mut Dice, shape: Write, mut place: Place<'_, '_>) {
        self.runner
            .log
            .push(format!("From here on {}", place.name()));
        let mut is_known = false;
        for _ in 0..5 {
            let write = generate::again(dice, &self.runner.state, &shape);
            self.proxy.take_transcript();
            let report = self.check(&write, &mut place).await;
            let statements = self.proxy.take_transcript().statements;
            let is_staged = statements
                .iter()
                .any(|sent| sent.sql.contains("CREATE TEMP"));
            let adds_partition =
                |report: &Report| report.partitions().iter().any(|one| one.created());
            let is_steady =
                write.feed == shape.feed && report.is_some_and(|report| !adds_partition(&report));
            // Each sparse file has its own columns, and so its own shape.
            let has_same_columns = write.sparse.is_empty() || write.feed == Feed::Slice;
            if is_known && is_steady && has_same_columns {
                self.note(place.name(), &write, is_staged);
            }
            is_known = is_steady;
        }
    }

    /// Does one write and compares it with the model. It gives the report of one that succeeds.
    async fn check(&mut self, write: &Write, place: &mut Place<'_, '_>) -> Option<Report> {
        let load = write.load(Spread::Local, Strategy::Rows);
        let source = source::in_folder(&self.runner.db, write);
        let (result, done) = match place {
            Place::Alone => (self.writer.write(&load, source).await, Status::Committed),
            Place::Batch(batch) => (batch.write(&load, source).await, Status::Pending),
            Place::Callers(transaction) => {
                (load.write_in(transaction, source).await, Status::Pending)
            }
        };
        self.runner.compare(write, &result, None, done);
        let client = match place {
            Place::Alone => &self.runner.client,
            Place::Batch(batch) => batch.client(),
            Place::Callers(transaction) => transaction.client(),
        };
        self.runner.check_rows(client).await;
        result.ok()
    }

    fn note(&mut self, place: &'static str, write: &Write, is_staged: bool) {
        let kind = write.kind;
        if is_staged {
            let levels = self.runner.state.table.as_ref().map(|table| &table.levels);
            println!("Staged {place}, into {levels:?}: {write:?}");
        }
        let of_place = self.by_place.entry(place).or_default();
        let of_mode = self.by_mode.entry(format!("{kind:?}")).or_default();
        for tally in [of_place, of_mode] {
            tally.staged += u64::from(is_staged);
            tally.bound += u64::from(!is_staged);
        }
    }

    fn assert_bound(&self) {
        assert_eq!(self.by_place.len(), 3, "a place had no repeated write");
        assert_eq!(self.by_mode.len(), 8, "a mode had no repeated write");
        for (place, tally) in &self.by_place {
            assert!(tally.bound > 2 * tally.staged, "{place}: {tally:?}");
        }
        for (mode, tally) in &self.by_mode {
            assert!(tally.bound > 0, "{mode}: {tally:?}");
        }
    }
}
