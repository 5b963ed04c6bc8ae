//! The options of a run of a job, and the writes that they lead to.

use std::collections::HashSet;

use super::file::Job;
use super::prepared::FilledWrite;
use crate::api::writer::Writer;
use crate::error::{Error, OptionName, Result, message};
use crate::plan::explain::Plan;
use crate::request::variables::Variables;

const UNDEFINED_TABLE: &str = "42P01";

/// A [`Job`] with the options of `pgwright run`. It is a plain value, and can be run any number of
/// times.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer) -> Result<()> {
/// let backfill = JobRun::new(Job::read("daily.toml")?)
///     .each("run.day", ["2026-03-01", "2026-03-02"])
///     .commit_each()
///     .run_id("march");
/// assert_eq!(backfill.run(&writer).await?.status(), Status::Committed);
/// assert_eq!(backfill.run(&writer).await?.status(), Status::AlreadyApplied);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a job runs only when `run` or `start` is called"]
pub struct JobRun {
    pub(super) job: Job,
    pub(super) each: Option<Each>,
    pub(super) commit_each: bool,
    pub(super) run_id: Option<String>,
    pub(super) dry_run: bool,
}

/// The variable that a backfill steps through.
#[derive(Clone, Debug)]
pub(super) struct Each {
    pub name: String,
    pub values: Vec<String>,
}

/// What a run must know of other writes to the same tables.
#[derive(Clone, Debug, Default)]
pub(super) struct EarlierWrites {
    /// For each of the job's writes, how many of those before it have a run id for the same table.
    /// It is empty until the server has said which names are the same table.
    pub to_same_table: Vec<usize>,
    /// The tables whose pre-load flag has had its turn.
    pub reloaded: HashSet<String>,
}

impl JobRun {
    /// One run of the job, in one transaction.
    pub fn new(job: Job) -> Self {
        Self {
            job,
            each: None,
            commit_each: false,
            run_id: None,
            dry_run: false,
        }
    }

    /// Makes it a backfill: the writes run once for each value of the variable `name`, in order.
    /// A table's pre-load flag acts only once, and the views come at the end of the transaction.
    ///
    /// ```
    /// # use pgwright::*;
    /// let job = Job::parse("[[write]]\ntable = 'sales'\nfiles = ['week_{{ run.week }}.csv']", "load.toml")?;
    /// assert!(JobRun::new(job).each("run.week", 1..=52).check().is_ok());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn each(
        mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.each = Some(Each {
            name: name.into(),
            values: values.into_iter().map(|value| value.to_string()).collect(),
        });
        self
    }

    /// Gives each value of [`JobRun::each`] its own transaction. If one fails, those before it
    /// stay. With a [run id](JobRun::run_id), the next run goes on from there.
    pub fn commit_each(mut self) -> Self {
        self.commit_each = true;
        self
    }

    /// Applies each write once, under this id unless it has its own. A second write to one table
    /// gets `ID#2`, and in a backfill `/VALUE` follows the id.
    pub fn run_id(mut self, id: impl Into<String>) -> Self {
        self.run_id = Some(id.into());
        self
    }

    /// Does the whole job and rolls it back, for exact counts.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// The job that it runs.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Finds what is wrong with the run's options, and with the writes' templates and inputs for
    /// the first value, as far as that needs no database. Running and planning begin with the same
    /// check.
    ///
    /// ```
    /// # use pgwright::*;
    /// let job = Job::parse("[[write]]\ntable = 'orders'", "load.toml")?;
    /// let error = JobRun::new(job).check().unwrap_err();
    /// assert!(error.to_string().starts_with("load.toml, line 1: there is no input"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions). A fault in a write names its file and
    /// line.
    pub fn check(&self) -> Result<()> {
        self.first_writes().map(drop)
    }

    /// What a person should know before the run: each variable that has a value, but is nowhere in
    /// the file.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mut job = Job::parse("[[write]]\ntable = 'orders'\nfiles = ['orders.csv']", "load.toml")?;
    /// job.set("run.day", Some("2026-03-01"))?;
    /// assert_eq!(JobRun::new(job).warnings(), ["load.toml does not use run.day"]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn warnings(&self) -> Vec<String> {
        let given = self.job.given.iter().map(|(name, _)| name);
        let stepped = self.each.iter().map(|each| &each.name);
        given
            .chain(stepped)
            .filter(|name| !self.job.text.contains(*name))
            .map(|name| format!("{} does not use {name}", self.job.path.display()))
            .collect()
    }

    /// The plan of each write, for the first value of a backfill. It changes nothing.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// for plan in JobRun::new(Job::read("daily.toml")?).plan(&writer).await? {
    ///     assert!(plan.hazards().is_empty(), "{plan}");
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`JobRun::check`] and [`Writer::plan`]. Since nothing is written, it fails for a
    /// write that reads a table which an earlier one would create.
    pub async fn plan(&self, writer: &Writer) -> Result<Vec<Plan>> {
        let mut plans = Vec::new();
        for FilledWrite {
            line, load, source, ..
        } in self.first_writes()?
        {
            match writer.plan(&load, source).await {
                Ok(plan) => plans.push(plan),
                Err(error) if error.code() == UNDEFINED_TABLE && !plans.is_empty() => {
                    let kind = error.kind();
                    let remedy = message!(
                        "If an earlier write makes that table, only {} can go on",
                        OptionName::DryRun
                    );
                    return Err(self.job.at_line(line, error.advise(kind, remedy)));
                }
                Err(error) => return Err(self.job.at_line(line, error)),
            }
        }
        Ok(plans)
    }

    fn first_writes(&self) -> Result<Vec<FilledWrite>> {
        self.refuse_contradictions()?;
        let of_job = self.job.variables()?;
        self.job.check_templates(&self.variables(&of_job, 0)?)?;
        self.writes(&of_job, 0, &mut EarlierWrites::default())
    }

    fn refuse_contradictions(&self) -> Result<()> {
        if let Some(each) = &self.each
            && each.values.is_empty()
        {
            return Err(Error::invalid_options(message!(
                "{} has no values, so there is nothing to run",
                OptionName::Each
            )));
        }
        if self.commit_each && self.each.is_none() {
            return Err(Error::invalid_options(message!(
                "{} needs {}, whose values it commits one by one",
                OptionName::CommitEach,
                OptionName::Each
            )));
        }
        if self.commit_each && self.dry_run {
            return Err(Error::invalid_options(message!(
                "{} does not apply to {}, which commits nothing",
                OptionName::CommitEach,
                OptionName::DryRun
            )));
        }
        Ok(())
    }

    /// How often the writes run: once for each value of a backfill, or else just once.
    pub(super) fn passes(&self) -> usize {
        self.each.as_ref().map_or(1, |each| each.values.len())
    }

    /// The job's variables, with the backfill's value for this pass.
    pub(super) fn variables(&self, of_job: &Variables, pass: usize) -> Result<Variables> {
        let mut variables = of_job.clone();
        if let Some(each) = &self.each {
            variables.set(&each.name, Some(&each.values[pass]))?;
        }
        Ok(variables)
    }

    /// The writes of one pass. The tables that they reload are added to `earlier`.
    pub(super) fn writes(
        &self,
        of_job: &Variables,
        pass: usize,
        earlier: &mut EarlierWrites,
    ) -> Result<Vec<FilledWrite>> {
        let variables = self.variables(of_job, pass)?;
        self.job.prepare(&variables, |position, write| {
            let reloads = write.truncate_table || write.recreate_table;
            if reloads && !earlier.reloaded.insert(write.table.clone()) {
                write.truncate_table = false;
                write.recreate_table = false;
            }
            let to_same_table = earlier.to_same_table.get(position).copied();
            write.run_id = self.id_of(write.run_id.take(), to_same_table.unwrap_or(0), pass);
        })
    }

    /// A run id applies once for each table, so each value and each write to one table needs its
    /// own.
    pub(super) fn id_of(
        &self,
        own_id: Option<String>,
        to_same_table: usize,
        pass: usize,
    ) -> Option<String> {
        let id = match (own_id, &self.run_id) {
            (Some(id), _) => id,
            (None, Some(id)) if to_same_table == 0 => id.clone(),
            (None, Some(id)) => format!("{id}#{}", to_same_table + 1),
            (None, None) => return None,
        };
        match &self.each {
            Some(each) => Some(format!("{id}/{}", each.values[pass])),
            None => Some(id),
        }
    }
}
