//! One write inside an open transaction, under a savepoint, with its retries.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use super::absorb::{claim, walk};
use super::bulk;
use super::packer::Places;
use super::quick::Quick;
use super::resolve::Heading;
use super::session::Session;
use crate::error::{Error, Result, Retry};
use crate::plan::{
    self, Caution, Context, Done, Draft, Goal, Host, Plan, Step, citus, locks, record, script,
};
use crate::report::Report;
use crate::request::load::Load;
use crate::request::mode::Kind;
use crate::source::Input;
use crate::syntax::name::TableName;
use crate::table::{CatalogSnapshot, Table};

const WRITE: &str = "pgwright_write";
const ATTEMPT: &str = "pgwright_attempt";
/// How many times a write is tried in all. Each try after the first keeps more writers out.
const TRIES: u32 = 5;

pub(crate) struct Write<'a> {
    pub load: &'a Load,
    pub bulk: crate::request::bulk::Bulk,
    pub goal: Goal,
    pub host: Host,
    pub version: i32,
    /// Whether the write, or its whole batch, is to be rolled back.
    pub dry_run: bool,
    /// The tables to which the transaction has applied pre-load flags.
    pub reloaded: &'a HashSet<TableName>,
    /// Whether to leave a shortcut for the next write of the same load.
    pub may_repeat: bool,
}

pub(crate) struct Outcome {
    pub table: TableName,
    pub report: Report,
    /// What the transaction's gate must lock.
    pub gate: BTreeSet<TableName>,
    pub dropped: Vec<TableName>,
    /// Whether the commit has to reach other nodes.
    pub spans_nodes: bool,
    pub plan: Option<Plan>,
    pub script: Option<String>,
    pub quick: Option<Quick>,
}

/// What outlasts a failed try.
struct Tries {
    started: Instant,
    count: u32,
    caution: Caution,
    /// The table's name, once it is known.
    table: String,
}

impl Tries {
    /// Says whether to try again after `error`, and waits a moment if so.
    async fn again(&mut self, error: &Error) -> bool {
        let Some(retry) = error.retry().filter(|_| self.count + 1 < TRIES) else {
            return false;
        };
        tracing::debug!(%error, "trying the write again");
        // Two writers that gave way to each other must not come back in step.
        let pause = RandomState::new().hash_one(self.count) % (5 << (2 * self.count));
        tokio::time::sleep(Duration::from_millis(pause)).await;
        self.count += 1;
        self.caution.learn(retry);
        true
    }
}

impl Write<'_> {
    /// If it fails, the transaction is as it was before, and still usable.
    #[tracing::instrument(name = "write", level = "info", skip_all, fields(table = self.load.target.name.name.as_str(), mode = self.load.mode.name()))]
    pub async fn run(&self, session: &mut Session<'_>, input: &mut Input<'_>) -> Result<Outcome> {
        self.load.validate()?;
        if self.goal == Goal::Script {
            script::check(self.load)?;
        }
        let table = self.load.target.name.name.as_str().to_owned();
        let mut tries = Tries {
            started: Instant::now(),
            count: 0,
            caution: Caution::default(),
            table,
        };
        loop {
            session.savepoint(WRITE).await?;
            let error = match self.once(session, input, &mut tries).await {
                Ok(outcome) if self.goal.rehearses() || self.load.dry_run => {
                    return session.undo(WRITE).await.map(|()| outcome);
                }
                Ok(outcome) => return session.release(WRITE).await.map(|()| outcome),
                Err(error) => error,
            };
            session.catalog.forget(&self.load.target.name);
            if session.undo(WRITE).await.is_err() {
                return Err(error);
            }
            let replayable = !matches!(input, Input::Feed(feed) if !feed.replayable());
            if !(replayable && tries.again(&error).await) {
                return Err(session.name_blockers(error, &tries.table).await);
            }
        }
    }

    async fn once(
        &self,
        session: &mut Session<'_>,
        input: &mut Input<'_>,
        tries: &mut Tries,
    ) -> Result<Outcome> {
        let mut log = Vec::new();
        super::progress::phase("open the source");
        let lookup = self.look_up(session, tries).await?;
        log.extend(record::claim(self.load, self.goal, self.dry_run, &lookup)?);
        if !self.goal.rehearses()
            && let Some(report) = claim(session, &log).await?
        {
            let (gate, dropped, spans_nodes, plan, script, quick) = Default::default();
            return Ok(Outcome {
                table: lookup.name,
                report,
                gate,
                dropped,
                spans_nodes,
                plan,
                script,
                quick,
            });
        }
        let (lookup, heading, locked_early) =
            self.open(session, input, lookup, tries, &mut log).await?;
        let context = Context {
            bulk: self.bulk,
            goal: self.goal,
            host: self.host,
            version: self.version,
            preload: self.preloads(&lookup),
            dry_run: self.dry_run,
        };
        let offer = heading.offer(self.load, self.kept(&lookup))?;
        super::progress::phase("find the columns' types");
        let inferred = match &mut *input {
            Input::Feed(feed) if !heading.is_empty() => feed.infer(&offer.to_infer()).await?,
            _ => vec!["text".to_owned(); offer.to_infer().len()],
        };
        let intent = session
            .intent(self.load, context, &lookup, offer, inferred)
            .await?;

        let mut draft = Draft {
            locked_early,
            started: tries.started,
            caution: tries.caution,
            ..Draft::new(&intent, lookup)
        };
        if !heading.is_empty()
            && let Some(router) = bulk::router(&draft, input).await?
        {
            bulk::write(session, &mut draft, input, router).await?;
            return Ok(self.outcome(draft, log));
        }
        let is_query = matches!(input, Input::Query(_));
        if is_query && draft.lookup.citus.is_some() && !self.goal.rehearses() {
            // The query could see half of a write that is in doubt.
            session.run(&[citus::await_recovery()]).await?;
        }
        let places = session
            .stage(
                &mut draft,
                (!heading.is_empty()).then_some(&mut *input),
                None,
                &mut log,
            )
            .await?;
        walk(session, &mut draft, intent.checks(), &places, &mut log).await?;
        let draft = self
            .apply(session, &draft, &places, is_query, tries, &mut log)
            .await?;
        Ok(self.outcome(draft, log))
    }

    fn preloads(&self, lookup: &CatalogSnapshot) -> bool {
        self.goal != Goal::Partitions && !self.reloaded.contains(&lookup.name)
    }

    fn kept<'l>(&self, lookup: &'l CatalogSnapshot) -> Option<&'l Table> {
        lookup
            .table
            .as_ref()
            .filter(|_| !(self.load.target.recreate && self.preloads(lookup)))
    }

    async fn look_up(
        &self,
        session: &mut Session<'_>,
        tries: &mut Tries,
    ) -> Result<CatalogSnapshot> {
        let lookup = session.look_up(&self.load.target).await?;
        tries.table = lookup.name.plainly();
        session.wanted.relations = lookup
            .table
            .iter()
            .flat_map(|table| table.tree.oids())
            .collect();
        Ok(lookup)
    }

    /// Finds the source's columns. Takes the table's lock now, and says so, if what is
    /// staged depends on what other writers do.
    async fn open(
        &self,
        session: &mut Session<'_>,
        input: &mut Input<'_>,
        mut lookup: CatalogSnapshot,
        tries: &mut Tries,
        log: &mut Vec<Step>,
    ) -> Result<(CatalogSnapshot, Heading, bool)> {
        let target = &self.load.target;
        let mut locked: Option<TableName> = None;
        loop {
            plan::check_target(self.load, self.goal, &lookup)?;
            let is_query = matches!(input, Input::Query(_));
            if citus::spans_nodes(self.load, &lookup) || (is_query && lookup.citus.is_some()) {
                session.reach_workers(self.load, self.host, &lookup).await?;
            }
            let (heading, reads_target) = session.heading(input, &lookup).await?;

            // Of two writes that replace rows with a query's, the later must also have read later.
            let alone = tries.caution.alone
                || target.reloads()
                || !matches!(
                    self.load.mode.kind,
                    Kind::Append | Kind::Upsert | Kind::RecreatePartition
                );
            let shapes = !(target.recreate && lookup.table.is_some())
                && heading
                    .offer(self.load, self.kept(&lookup))?
                    .changes_schema();
            let needed = shapes || reads_target || (alone && is_query);
            let name = lookup.table.as_ref().map_or(&lookup.name, Table::lock_name);
            if !needed || locked.as_ref() == Some(name) {
                // A racing first run may have done the work. The lock is still held, and never weakened.
                return Ok((lookup.clone(), heading, locked.as_ref() == Some(name)));
            }
            log.push(locks::exclusive(name));
            if self.goal.rehearses() {
                return Ok((lookup, heading, true));
            }
            session.run(&log[log.len() - 1..]).await?;
            locked = Some(name.clone());
            lookup = self.look_up(session, tries).await?;
        }
    }

    /// The part under the locks. It can start over without reading the source again.
    async fn apply<'d>(
        &self,
        session: &mut Session<'_>,
        checked: &Draft<'d>,
        places: &Places,
        is_query: bool,
        tries: &mut Tries,
        log: &mut Vec<Step>,
    ) -> Result<Draft<'d>> {
        loop {
            let mut draft = Draft {
                caution: tries.caution,
                ..checked.clone()
            };
            session.savepoint(ATTEMPT).await?;
            let Err(error) =
                walk(session, &mut draft, &checked.intent.attempt(), places, log).await
            else {
                return Ok(draft);
            };
            // Staging a query took locks too, which only the whole write's rollback frees.
            let restage = is_query
                || self.goal.rehearses()
                || error.retry().is_none_or(|retry| retry == Retry::Restage);
            if restage || session.undo(ATTEMPT).await.is_err() || !tries.again(&error).await {
                return Err(error);
            }
        }
    }

    fn outcome(&self, draft: Draft<'_>, log: Vec<Step>) -> Outcome {
        let script = (self.goal == Goal::Script).then(|| script::render(&draft, &log));
        let (report, plan) = (
            draft.report(),
            (self.goal == Goal::Plan).then(|| Plan::new(&draft, log)),
        );
        let quick = self.may_repeat.then(|| Quick::after(&draft)).flatten();
        let Done { gate, dropped, .. } = draft.done;
        Outcome {
            table: draft.table.name,
            report,
            gate,
            dropped,
            spans_nodes: draft.intent.is_distributed(),
            plan,
            script,
            quick,
        }
    }
}
