//! One write inside an open transaction: it reads the source, makes its [attempts](super::attempt),
//! and starts over where that can help.

use std::time::Instant;

use futures_util::FutureExt;

use super::attempt::Attempt;
use super::bind::{BoundWrite, bind};
use super::finish::Finished;
use super::ingest::{self, Ingested, Opened, Rows};
use super::memo::Memo;
use super::request::{Outcome, Output, Request};
use super::restart::{Restarts, not_undone};
use super::runner::Runner;
use super::session::Session;
use super::{failing_row, intake, jobs, progress, span};
use crate::catalog::CatalogCache;
use crate::error::Result;
use crate::plan::context::Task;
use crate::plan::explain::Plan;
use crate::plan::failing_row::has_one as has_failing_row;
use crate::plan::failure::{Failure, Remedy};
use crate::plan::intake::Intake;
use crate::plan::logical::LogicalWrite;
use crate::plan::{finish, ledger, returned, script, validate};
use crate::source::Input;
use crate::table::{CatalogSnapshot, Table};

/// Rolling back to it undoes the whole write.
const WRITE: &str = "pgwright_write";
/// Rolling back to it keeps the staged rows.
const ATTEMPT: &str = "pgwright_attempt";

/// If the write fails, the transaction is as it was before, and still usable.
pub(crate) async fn write(
    session: Session<'_>,
    catalog: &CatalogCache,
    request: &Request<'_>,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    let load = request.load;
    validate::load(load)?;
    if request.output == Output::Script {
        script::check_options(load)?;
    }
    let runner = if request.output.executes() {
        Runner::execute(session)
    } else {
        Runner::explain(session)
    };
    let mut writing = Writing {
        session,
        runner: runner.with_catalog(catalog),
        request,
        restarts: Restarts::default(),
        started: Instant::now(),
    };
    writing.runner.wanted_locks().subject = load.target.name.name.as_str().to_owned();
    // The future is large and deeply nested. In a box, it costs a caller neither stack nor compile
    // time.
    let outcome = writing.until_done(input).boxed().await;
    span::note_tries(writing.restarts.tries(), true);
    let outcome = outcome?;
    Ok(Outcome {
        citus_settings: writing.runner.into_citus_settings(),
        ..outcome
    })
}

struct Writing<'a> {
    session: Session<'a>,
    runner: Runner<'a>,
    request: &'a Request<'a>,
    restarts: Restarts,
    started: Instant,
}

impl Writing<'_> {
    async fn until_done(&mut self, input: &mut Input<'_>) -> Result<Outcome> {
        let session = self.session;
        let is_kept = self.runner.executes() && !self.request.load.dry_run;
        self.sweep().await;
        loop {
            let writing = self.start_at_source(input).boxed();
            let failure = match session.after_savepoint(WRITE, writing).await? {
                Ok(outcome) if is_kept => return session.release(WRITE).await.map(|()| outcome),
                Ok(outcome) => return session.undo(WRITE).await.map(|()| outcome),
                Err(failure) => failure,
            };
            self.runner.forget(&self.request.load.target);
            self.runner.take_listed();
            if let Err(error) = session.undo(WRITE).await {
                return Err(not_undone(failure, error));
            }
            self.sweep().await;
            let can_read_again = !matches!(input, Input::Feed(feed) if !feed.replayable());
            let admitted = if can_read_again {
                self.restarts.admit(failure).await
            } else {
                Err(failure.into_error())
            };
            if let Err(error) = admitted {
                return Err(self.runner.name_blockers(session, error).await);
            }
        }
    }

    async fn sweep(&mut self) {
        if let Some(pool) = self.request.pool_to_sweep() {
            Box::pin(jobs::sweep(pool)).await;
        }
    }

    async fn start_at_source(&mut self, input: &mut Input<'_>) -> Result<Outcome, Failure> {
        let session = self.session;
        let request = self.request;
        let load = request.load;
        progress::staged(0, 0);
        progress::phase("open the source");
        let mut catalog = self.runner.look_up(session, &load.target).await?;
        let mut intake = Intake::default();
        if request.task == Task::Write {
            if self.runner.executes() && !request.will_roll_back {
                ledger::require(load, &catalog)?;
            }
            let checksum = intake::checksum(load, input).await;
            let claim = ledger::claim(load, &catalog, checksum.clone());
            if let Some(earlier) = self.runner.send(claim).await? {
                return Ok(Outcome::new(catalog.name.clone(), earlier));
            }
            if load.new_files {
                let selecting =
                    intake::select_new_files(&mut self.runner, session, load, &catalog, input);
                (intake, catalog) = selecting.boxed().await?;
            }
            intake.checksum = checksum;
        }
        if intake.is_empty_handed() {
            return self.without_files(&intake, &catalog).await;
        }

        let escalation = &self.restarts.escalation;
        let is_query = matches!(input, Input::Query(_));
        let mut bound = bind(
            &mut self.runner,
            session,
            request,
            escalation,
            catalog,
            input,
        )
        .await?;
        bound.write.intake = intake;
        let write = &bound.write;
        returned::check(write)?;
        let finished = match ingest::open(
            session,
            request.pool,
            write,
            escalation,
            input,
            bound.has_columns,
        )
        .await?
        {
            Opened::Stream(stream) => {
                let attempt = Attempt {
                    write,
                    escalation,
                    holds_lock: bound.holds_lock,
                    started: self.started,
                };
                let streamed = attempt.run(&mut self.runner, Rows::Stream(stream)).await;
                streamed.map_err(|failure| match &failure {
                    // Only among staged rows can the one that has failed be found.
                    Failure::Fatal(error) if has_failing_row(error) => failure.during_bulk_load(),
                    _ => failure,
                })?
            }
            Opened::ToStage(source) => {
                let rows = source.stage(&mut self.runner, session, write).await?;
                self.start_at_staged_rows(&bound, &rows, is_query).await?
            }
        };
        Ok(self.outcome(write, finished))
    }

    /// A write that has found no new file leaves its table alone.
    async fn without_files(
        &mut self,
        intake: &Intake,
        catalog: &CatalogSnapshot,
    ) -> Result<Outcome, Failure> {
        let load = self.request.load;
        let report = intake.report(load, &catalog.name).since(self.started);
        if load.is_recorded() && catalog.ledger.runs {
            let keep = ledger::keep(&report, intake.checksum.as_deref(), catalog);
            self.runner.send(keep.one_off().into()).await?;
        }
        let mut outcome = Outcome::new(catalog.name.clone(), report);
        if self.request.output == Output::Plan {
            let table = Table::planned(catalog.name.clone(), Vec::new());
            let steps = self.runner.take_listed();
            outcome.plan = Some(Plan::new(outcome.report.clone(), &table, steps));
        }
        Ok(outcome)
    }

    /// Makes attempts for as long as they need not read the source again.
    async fn start_at_staged_rows(
        &mut self,
        bound: &BoundWrite<'_>,
        rows: &Ingested,
        is_query: bool,
    ) -> Result<Finished, Failure> {
        loop {
            let attempt = Attempt {
                write: &bound.write,
                escalation: &self.restarts.escalation,
                holds_lock: bound.holds_lock,
                started: self.started,
            };
            let running = attempt.run(&mut self.runner, Rows::Staged(rows)).boxed();
            let failure = match self.session.after_savepoint(ATTEMPT, running).await? {
                Ok(finished) => return Ok(finished),
                Err(Failure::Fatal(error)) if has_failing_row(&error) => {
                    if self.session.undo(ATTEMPT).await.is_err() {
                        return Err(Failure::Fatal(error));
                    }
                    let naming =
                        failing_row::name(&mut self.runner, self.session, attempt, rows, error);
                    return Err(Failure::Fatal(naming.boxed().await));
                }
                Err(failure) => failure,
            };
            let can_keep_rows = match &failure {
                Failure::Fatal(_)
                | Failure::Retry {
                    remedy: Remedy::Rebind,
                    ..
                } => false,
                // Staging a query took locks too, which may be the ones in the way.
                Failure::Retry { .. } => !is_query,
                Failure::FallBack(_) => true,
            };
            if !can_keep_rows || !self.runner.executes() {
                return Err(failure);
            }
            if let Err(error) = self.session.undo(ATTEMPT).await {
                return Err(Failure::Fatal(not_undone(failure, error)));
            }
            self.restarts.admit(failure).await.map_err(Failure::Fatal)?;
        }
    }

    fn outcome(&mut self, write: &LogicalWrite<'_>, finished: Finished) -> Outcome {
        let Finished {
            locked,
            report,
            gate,
        } = finished;
        let steps = self.runner.take_listed();
        let mut outcome = Outcome {
            gate,
            dropped: finish::dropped_tables(write, &locked),
            spans_nodes: write.is_distributed(),
            ..Outcome::new(locked.table.name.clone(), report)
        };
        let report = &outcome.report;
        match self.request.output {
            Output::Report if self.request.leaves_memo => {
                outcome.memo = Memo::after(write, &locked, report.rows.read);
            }
            Output::Report => {}
            Output::Plan => outcome.plan = Some(Plan::new(report.clone(), &locked.table, steps)),
            Output::Script => {
                outcome.script = Some(script::render(write, &steps, &report.warnings))
            }
        }
        outcome
    }
}
