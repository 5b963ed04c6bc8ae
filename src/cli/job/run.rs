//! The command `run`.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use pgwright::{Error, Load, Plan, Report, Result, Source, Status, Variables, Writer};
use serde::Serialize;

use super::intervals::Intervals;
use super::{Job, within};
use crate::output::Output;
use crate::progress::shown;
use crate::summary;
use crate::values::Assignment;

#[derive(Debug, Args)]
pub struct RunOptions {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    job: PathBuf,

    /// Give run.NAME or vars.NAME a value. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Assignment>,

    /// Run the job for each day or whole number, both ends included, in one transaction
    #[arg(long, value_name = "NAME=FROM..TO")]
    each: Option<Intervals>,

    /// Commit after each value. With --run-id, a rerun goes on where the last one stopped
    #[arg(long, requires = "each", conflicts_with_all = ["plan", "dry_run"])]
    commit_each: bool,

    /// Apply each write once, for each value of --each
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,

    /// Show what each write would run, for the first value of --each. Changes nothing
    #[arg(long, conflicts_with = "dry_run")]
    plan: bool,

    /// Do the whole job and roll it back, for exact counts
    #[arg(long)]
    dry_run: bool,
}

pub struct Run {
    job: Job,
    options: RunOptions,
    variables: Variables,
    /// For each write, how many earlier ones are to the same table.
    repeats: OnceCell<Vec<usize>>,
}

#[derive(Serialize)]
struct Ran<'a> {
    status: Status,
    writes: Vec<&'a Report>,
    views: Vec<&'a Report>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "planned")]
struct Planned {
    writes: Vec<Plan>,
}

impl Run {
    pub fn new(options: RunOptions) -> Result<Self> {
        let job = Job::read(&options.job)?;
        let run = Self {
            variables: job.variables(&options.set)?,
            job,
            options,
            repeats: OnceCell::new(),
        };
        // Whatever is wrong with the templates and the options shows without a database.
        run.loads(run.values()[0], &mut HashSet::new())?;
        Ok(run)
    }

    fn values(&self) -> Vec<Option<&str>> {
        self.options.each.as_ref().map_or(vec![None], |each| {
            each.values.iter().map(|value| Some(&**value)).collect()
        })
    }

    fn variables(&self, value: Option<&str>) -> Result<Variables> {
        let mut variables = self.variables.clone();
        self.options
            .each
            .iter()
            .try_for_each(|each| variables.set(&each.name, value))?;
        Ok(variables)
    }

    /// `reloaded` has the tables whose pre-load flags were given to an earlier write.
    fn loads(
        &self,
        value: Option<&str>,
        reloaded: &mut HashSet<String>,
    ) -> Result<Vec<(usize, Load, Source<'static>)>> {
        self.job.loads(&self.variables(value)?, |position, write| {
            write.reload_once(reloaded);
            // An id applies once per table, so each value and each write to one table needs its own.
            let stated = write.run_id.take();
            let repeat = self.repeats.get().map_or(0, |repeats| repeats[position]);
            let shared = self.options.run_id.as_ref().map(|id| {
                if repeat == 0 {
                    id.clone()
                } else {
                    format!("{id}#{}", repeat + 1)
                }
            });
            write.run_id = stated
                .or(shared)
                .map(|id| value.map_or_else(|| id.clone(), |value| format!("{id}/{value}")));
        })
    }

    pub async fn run(&self, writer: &Writer, output: Output) -> Result<()> {
        let given = self
            .options
            .set
            .iter()
            .map(Assignment::name)
            .chain(self.options.each.iter().map(|each| &*each.name));
        for name in given.filter(|name| !self.job.text.contains(name)) {
            output.warn(format_args!(
                "{} does not use {name}",
                self.job.path.display()
            ));
        }
        if self.options.plan {
            return self.plan(writer, output).await;
        }
        let records = self.options.run_id.is_some()
            || self
                .job
                .writes
                .iter()
                .any(|(_, write)| write.needs_ledger());
        if records && !self.options.dry_run {
            writer.migrate().await?;
        }
        let (values, mut reloaded, mut reports) =
            (self.values(), self.recall(writer).await?, Vec::new());
        for (done, values) in values
            .chunks(if self.options.commit_each {
                1
            } else {
                values.len()
            })
            .enumerate()
        {
            let committed = shown(self.transaction(writer, values, &mut reloaded))
                .await
                .map_err(|error| match done {
                    0 => error,
                    _ => Error::new(
                        error.kind(),
                        format!(
                            "{}. The {} before it stay committed",
                            error.message_with_flags(),
                            summary::counted(done as u64, "value")
                        ),
                    ),
                })?;
            for report in &committed {
                report
                    .warnings()
                    .iter()
                    .for_each(|warning| output.warn(warning));
                output.narrate(if report.mode() == "view" {
                    summary::view(report)
                } else {
                    summary::write(report)
                });
            }
            reports.extend(committed);
        }
        let (views, writes): (Vec<&Report>, Vec<&Report>) =
            reports.iter().partition(|report| report.mode() == "view");
        let status = match &writes[..] {
            _ if self.options.dry_run => Status::RolledBack,
            [_, ..]
                if writes
                    .iter()
                    .all(|report| report.status() == Status::AlreadyApplied) =>
            {
                Status::AlreadyApplied
            }
            [_, ..]
                if views.is_empty()
                    && writes
                        .iter()
                        .all(|report| report.status() == Status::RolledBack) =>
            {
                Status::RolledBack
            }
            _ => Status::Committed,
        };
        let ending = if status == Status::RolledBack {
            "rolled back"
        } else {
            "done"
        };
        let text = format!(
            "{}: {} {ending}",
            self.job.path.display(),
            summary::counted(writes.len() as u64, "write")
        );
        output.outcome(
            &Ran {
                status,
                writes,
                views,
            },
            text,
        );
        Ok(())
    }

    /// Numbers the writes by table. Returns the tables that an earlier `--each` with this run id has reloaded:
    /// to do so again would remove rows whose values are then skipped as applied.
    async fn recall(&self, writer: &Writer) -> Result<HashSet<String>> {
        let variables = self.variables(self.values()[0])?;
        let (mut tables, mut repeats, mut reloaded) = (Vec::new(), Vec::new(), HashSet::new());
        for (_, write) in &self.job.writes {
            let Some(id) = write.run_id.as_ref().or(self.options.run_id.as_ref()) else {
                repeats.push(0);
                continue;
            };
            let (name, prefix) = (
                variables.name(&write.table)?,
                format!("{}/", variables.text(id)?),
            );
            let table = writer.full_name(&name).await?;
            repeats.push(tables.iter().filter(|earlier| **earlier == table).count());
            tables.push(table);
            let runs = if self.options.each.is_some() {
                writer.history(Some(&name)).await?
            } else {
                Vec::new()
            };
            reloaded.extend(
                runs.iter()
                    .any(|run| run.run_id().is_some_and(|id| id.starts_with(&prefix)))
                    .then_some(name),
            );
        }
        self.repeats.get_or_init(|| repeats);
        Ok(reloaded)
    }

    async fn transaction(
        &self,
        writer: &Writer,
        values: &[Option<&str>],
        reloaded: &mut HashSet<String>,
    ) -> Result<Vec<Report>> {
        let mut batch = writer.batch().await?;
        if self.options.dry_run {
            batch = batch.dry_run();
        }
        for value in values {
            let written = async {
                self.job
                    .write(&mut batch, self.loads(*value, reloaded)?)
                    .await
            };
            written
                .await
                .map_err(|error| match self.options.each.as_ref().zip(*value) {
                    Some((each, value)) => within(format_args!("{}={value}", each.name), &error),
                    None => error,
                })?;
        }
        self.job
            .define_views(&mut batch, &self.variables(values[values.len() - 1])?)
            .await?;
        batch.commit().await
    }

    async fn plan(&self, writer: &Writer, output: Output) -> Result<()> {
        let mut writes = Vec::new();
        for (line, load, source) in self.loads(self.values()[0], &mut HashSet::new())? {
            let plan = writer.plan(&load, source).await.map_err(|error| {
                match error.sqlstate().map(|state| state.code()) {
                    Some("42P01") if !writes.is_empty() => Error::new(
                        error.kind(),
                        format!(
                            "{}. If an earlier write makes that table, only --dry-run can go on",
                            error.message_with_flags()
                        ),
                    ),
                    _ => error,
                }
            });
            writes.push(plan.map_err(self.job.at(line))?);
        }
        writes
            .iter()
            .flat_map(Plan::warnings)
            .for_each(|warning| output.warn(warning));
        let text = writes
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\n\n");
        output.answer(&Planned { writes }, text)
    }
}
