//! Runs a job for one event, and records the run.

use super::file::Job;
use super::tries::Tries;
use crate::api::batch::Batch;
use crate::api::writer::Writer;
use crate::error::{Error, Result};
use crate::execute;
use crate::report::{Report, RunOrigin};
use crate::request::variables::Variables;
use crate::sql::fixed;
use crate::triggers::{Event, Subscriber};

pub(super) struct Handler<'a> {
    writer: &'a Writer,
    /// A role that may only handle events can still do that.
    may_record: bool,
}

impl<'a> Handler<'a> {
    pub async fn new(writer: &'a Writer) -> Result<Self> {
        let transaction = writer.begin().await?;
        let asking = transaction
            .connection()
            .query_one(fixed!("ledger/may_record.sql"), &[]);
        let answer = asking.await.and_then(|row| row.get(0));
        let may_record = transaction.end(answer).await?;
        Ok(Self { writer, may_record })
    }

    /// Runs the job for its next event, if it has one. Returns the event and what came of it.
    pub async fn next(
        &self,
        job: &Job,
        subscriber: &mut Subscriber,
    ) -> Result<Option<(Event, Result<Vec<Report>>)>> {
        let mut tries = job.tries(RunOrigin::default(), &job.variables()?, None);
        while let Some(mut claim) = subscriber.claim().await? {
            let event = claim.event().clone();
            tries.origin = RunOrigin {
                job: Some(job.title()),
                event: Some(event.as_trigger()),
            };
            tries.run.report.origin = tries.origin.clone();
            let outcome = match self
                .up_to_commit(job, &event, claim.batch(), &mut tries)
                .await
            {
                Ok(()) => claim.commit().await,
                Err(error) => {
                    let Err(error) = tries.restarts.admit(error) else {
                        subscriber.put_back(claim).await;
                        continue;
                    };
                    let noted = claim.fail(&error.message_with_flags());
                    noted.await.and(Err(error))
                }
            };
            if let Err(error) = &outcome
                && self.may_record
            {
                execute::record_failures(&self.writer.pool, vec![tries.run.failed(error)]).await;
            }
            return Ok(Some((event, outcome)));
        }
        Ok(None)
    }

    async fn up_to_commit(
        &self,
        job: &Job,
        event: &Event,
        batch: &mut Batch,
        tries: &mut Tries,
    ) -> Result<()> {
        let mut variables = job.variables()?;
        for (column, _) in event.values() {
            set_from_column(&mut variables, column, column, event)?;
        }
        for (name, column) in &job.run_mapping {
            set_from_column(&mut variables, name, column, event)?;
        }
        let writes = job.prepare(&variables, |_, write| write.record |= self.may_record)?;
        let mut effects = job.begin(batch, &variables, tries).await?;
        job.run_writes(batch, writes, tries, &mut effects).await?;
        job.end(batch, &variables, effects).await
    }
}

/// Sets `run.NAME` to the partition's value in `column`. A RANGE level also gives `run.NAME_end`.
fn set_from_column(
    variables: &mut Variables,
    name: &str,
    column: &str,
    event: &Event,
) -> Result<()> {
    let Some((_, value)) = event.values().find(|(other, _)| *other == column) else {
        return Err(Error::invalid_options(format!(
            "run_mapping reads {column}, which is no partition column of {}",
            event.table()
        )));
    };
    variables.set(&format!("run.{name}"), value)?;
    if let Some((_, end)) = event.ends().find(|(other, _)| *other == column) {
        variables.set(&format!("run.{name}_end"), end)?;
    }
    Ok(())
}
