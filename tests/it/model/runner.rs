//! Runs writes on a server and compares each with the model.

use std::collections::{BTreeMap, BTreeSet};

use pgwright::{
    Batch, Bulk, Change, ChosenMethod, ErrorKind, Method, Plan, Report, Status, Strategy, Writer,
};
use tokio_postgres::Client;

use super::dice::{Dice, seeds};
use super::oracle::{Counts, State, expect};
use super::row::{CELLS, Row, show};
use super::table::Spread;
use super::write::Write;
use super::{change, generate, options, source};
use crate::harness::{Db, announce, written};

pub struct Runner {
    pub db: Db,
    pub writer: Writer,
    /// Apart from `writer`, so that a plan does not refresh what that one remembers of the table.
    planner: Writer,
    pub client: Client,
    pub state: State,
    /// For the modes that have one. It must change no result.
    strategy: Strategy,
    jobs: usize,
    seed: u64,
    pub log: Vec<String>,
    /// How many writes ended in each way.
    outcomes: BTreeMap<&'static str, u64>,
    /// How many writes that were no dry runs put rows in by each method.
    reached: BTreeMap<Method, u64>,
    /// The [`options::NAMES`] that a write with rows has used with success.
    covered: BTreeSet<&'static str>,
}

impl Runner {
    pub async fn new(db: Db, spread: Spread, strategy: Strategy) -> Self {
        let writer = db.writer().await;
        let planner = db.writer().await;
        let client = db.client().await;
        Self {
            db,
            writer,
            planner,
            client,
            state: State {
                spread,
                ..State::default()
            },
            strategy,
            jobs: 1,
            seed: 0,
            log: Vec::new(),
            outcomes: BTreeMap::new(),
            reached: BTreeMap::new(),
            covered: BTreeSet::new(),
        }
    }

    /// Says when the writer takes the bulk methods. It must change no result.
    pub fn bulk(mut self, bulk: Bulk) -> Self {
        self.writer = self.writer.bulk(bulk);
        self.planner = self.planner.bulk(bulk);
        self
    }

    /// Has every write ask for so many jobs. It must change no result.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// Runs `cases` random sequences of writes, unless the environment gives another number.
    ///
    /// Together they must reach each of `methods`. That is not asked of fewer cases, as when one is
    /// replayed.
    pub async fn run(mut self, cases: u64, methods: &[Method]) {
        for seed in seeds(cases) {
            let dice = &mut self.start(seed).await;
            for _ in 0..5 {
                if dice.chance(20) {
                    self.random_batch(dice).await;
                } else {
                    let write = generate::any(dice, &self.state);
                    self.check(&write, None).await;
                }
            }
        }
        let version = self.db.version();
        let spread = self.state.spread;
        announce(&format!(
            "the model agreed on Postgres {version}, {spread:?}: {:?}, by {:?}",
            self.outcomes, self.reached
        ));
        if seeds(cases).count() as u64 >= cases {
            for method in methods {
                assert!(
                    self.reached.contains_key(method),
                    "no write went by {method}"
                );
            }
            if spread == Spread::Local {
                self.assert_coverage();
            }
        }
    }

    /// The same for sequences of [`generate::plain`] writes.
    pub async fn run_plain(mut self, cases: u64) {
        for seed in seeds(cases) {
            let dice = &mut self.start(seed).await;
            for _ in 0..5 {
                let write = generate::plain(dice, &self.state);
                self.check(&write, None).await;
            }
        }
    }

    pub fn assert_coverage(&self) {
        for name in options::NAMES {
            assert!(self.covered.contains(name), "no write has used {name}");
        }
    }

    /// Begins a case, with a hand-made table or none.
    pub async fn start(&mut self, seed: u64) -> Dice {
        let mut dice = Dice::new(seed);
        (self.seed, self.log) = (seed, Vec::new());
        let spread = self.state.spread;
        self.state = State {
            table: dice.maybe(50, |dice| generate::hand_made(dice, spread)),
            reloaded: false,
            spread,
        };
        let mut sql = "DROP TABLE IF EXISTS t".to_owned();
        if let Some(table) = &self.state.table {
            sql = format!("{sql}; {}; {}", table.ddl(), spread.sql());
        }
        self.client.batch_execute(&sql).await.expect(&sql);
        self.log.push(sql);
        dice
    }

    pub async fn begin(&mut self) -> Batch {
        self.log.push("BEGIN".to_owned());
        self.writer.batch().await.expect("a batch")
    }

    pub async fn rollback(&mut self, batch: Batch, before: State) {
        self.log.push("ROLLBACK".to_owned());
        batch.rollback().await;
        self.state = before;
    }

    async fn random_batch(&mut self, dice: &mut Dice) {
        let before = self.state.clone();
        let mut batch = self.begin().await;
        let mut preload = None;
        for _ in 0..2 + dice.below(2) {
            let mut write = generate::any(dice, &self.state);
            // Chunks of one load all carry its flag.
            if self.state.reloaded {
                write.preload = preload;
            }
            preload = write.preload;
            self.check(&write, Some(&mut batch)).await;
        }
        if dice.chance(20) {
            self.rollback(batch, before).await;
        } else {
            self.log.push("COMMIT".to_owned());
            self.same(
                "the commit's error",
                batch.commit().await.err().map(|error| error.to_string()),
                None,
            );
            self.state.reloaded = false;
        }
        self.check_rows(&self.client).await;
    }

    /// Does one write, and compares its outcome and the table with the model's.
    pub async fn check(&mut self, write: &Write, batch: Option<&mut Batch>) {
        let load = write.load(self.state.spread, self.strategy).jobs(self.jobs);
        let source = || source::in_folder(&self.db, write);
        // A plan would not see what an open batch has done.
        if let Some(batch) = batch {
            let result = batch.write(&load, source()).await;
            self.compare(write, &result, None, Status::Pending);
            self.check_rows(batch.client()).await;
        } else {
            let plan = self.planner.plan(&load, source()).await;
            let result = self.writer.write(&load, source()).await;
            self.compare(write, &result, Some(plan), Status::Committed);
            self.check_rows(&self.client).await;
        }
    }

    /// Compares a write's outcome with the model's, which then moves on. `done` is the status of a
    /// write that is no dry run.
    pub fn compare(
        &mut self,
        write: &Write,
        result: &pgwright::Result<Report>,
        plan: Option<pgwright::Result<Plan>>,
        done: Status,
    ) {
        let mut expected = expect(&self.state, write);
        let before = self
            .state
            .table
            .as_ref()
            .map(|table| show(&table.rows))
            .unwrap_or_default();
        let options = Write {
            input: Vec::new(),
            ..write.clone()
        };
        self.log.push(format!(
            "{options:?}\n  table {before}\n  input {}",
            show(&write.input)
        ));
        match result {
            Ok(report) => {
                self.same("the faults", &[][..], &expected.faults);
                self.same("the counts", counts(report), expected.counts);
                self.same(
                    "the written partitions",
                    &written(report),
                    &expected.written,
                );
                let returning = write.returning.as_ref();
                self.same(
                    "the returned rows",
                    change::found(report, &expected, returning),
                    change::wanted(report, &expected, returning),
                );
                let is_in_order = report.changes().is_sorted_by_key(Change::row);
                self.same("whether they are in the input's order", is_in_order, true);
                self.same(
                    "the status",
                    report.status(),
                    if write.dry_run {
                        Status::RolledBack
                    } else {
                        done
                    },
                );
                let methods = partitions_by_method(report.methods());
                self.same("whether a method is named", !methods.is_empty(), true);
                if let Some(plan) = plan {
                    let planned = plan
                        .map(|plan| partitions_by_method(plan.methods()))
                        .map_err(|error| error.to_string());
                    let mut expected = methods.clone();
                    // A plan cannot classify rows on Citus, so it also counts the partitions of
                    // unchanged ones.
                    if self.state.spread != Spread::Local
                        && let Ok(planned) = &planned
                    {
                        for (method, partitions) in &mut expected {
                            *partitions = planned[method].max(*partitions);
                        }
                    }
                    self.same("the plan's methods", planned, Ok(expected));
                }
                if report.rows().read() > 0 {
                    self.covered.extend(options::used(write, &self.state));
                }
                if !write.dry_run {
                    for (method, partitions) in methods {
                        if partitions > 0 {
                            *self.reached.entry(method).or_default() += 1;
                        }
                    }
                    self.state = expected.after;
                    self.state.reloaded &= done == Status::Pending;
                }
            }
            Err(error) => {
                expected.faults.extend(
                    expected
                        .may_break_constraint
                        .then_some(ErrorKind::Constraint),
                );
                if !expected.faults.contains(&error.kind()) {
                    self.same(
                        &format!("the faults ({error})"),
                        vec![error.kind()],
                        expected.faults,
                    );
                }
            }
        }
        let outcome = result
            .as_ref()
            .map_or_else(|error| error.kind().as_str(), |_| "written");
        *self.outcomes.entry(outcome).or_default() += 1;
    }

    pub async fn check_rows(&self, client: &Client) {
        let exists = client
            .query_typed("SELECT to_regclass('t') IS NOT NULL", &[])
            .await
            .expect("an answer");
        let found = if exists[0].get(0) {
            Some(show(&rows(client, "t").await))
        } else {
            None
        };
        self.same(
            "the rows",
            found,
            self.state.table.as_ref().map(|table| show(&table.rows)),
        );
    }

    /// Fails with the whole case unless the two are equal.
    #[track_caller]
    pub fn same<T: PartialEq + std::fmt::Debug>(&self, what: &str, found: T, expected: T) {
        assert!(
            found == expected,
            "Rows are (id p q ts u v op).\n{}\n\nMismatch in {what}\n   found {found:?}\nexpected {expected:?}\n\
             Run this case alone with PGWRIGHT_MODEL_SEED={} PGWRIGHT_MODEL_CASES=1",
            self.log.join("\n"),
            self.seed
        );
    }
}

/// The rows of a table, sorted.
pub async fn rows(client: &Client, table: &str) -> Vec<Row> {
    let found = client
        .query_typed(&format!("SELECT {CELLS}, NULL::int FROM {table}"), &[])
        .await
        .expect("rows");
    let mut rows: Vec<Row> = found
        .iter()
        .map(|row| std::array::from_fn(|at| row.get(at)))
        .collect();
    rows.sort();
    rows
}

fn partitions_by_method(methods: &[ChosenMethod]) -> BTreeMap<Method, u64> {
    let mut partitions = BTreeMap::new();
    for chosen in methods {
        *partitions.entry(chosen.method()).or_default() += chosen.partitions();
    }
    partitions
}

fn counts(report: &Report) -> Counts {
    let rows = report.rows();
    Counts {
        read: rows.read(),
        inserted: rows.inserted(),
        updated: rows.updated(),
        deleted: rows.deleted(),
        unchanged: rows.unchanged(),
        skipped: rows.skipped(),
    }
}
