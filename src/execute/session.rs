//! A connection inside a transaction, and the walk through a list of steps.
//!
//! Statements are unnamed, because a pooler hands named ones to other clients.

use futures_util::future::join_all;
use tokio_postgres::{Client, Row};
use tracing::Instrument;

use super::blockers::Wanted;
use super::{cluster, gate, progress};
use crate::catalog::Cache;
use crate::error::{Error, ErrorKind, Result, Retry};
use crate::plan::settings::Settings;
use crate::plan::{Effect, Step};
use crate::request::target::Target;
use crate::sql::{Release, Savepoint};
use crate::syntax::name::Ident;
use crate::table::CatalogSnapshot;

pub(crate) struct Session<'a> {
    pub client: &'a Client,
    pub(super) catalog: Cache,
    /// The locks asked for so far, to find who held the one that was not given.
    pub(super) wanted: Wanted,
    /// How long the commit gate may take.
    pub(super) patience: std::time::Duration,
    /// Citus's settings as they were, once the transaction has been set up for its workers.
    pub before_citus: Option<Settings>,
}

/// What a step gave back.
#[derive(Default)]
pub(super) struct Answer {
    pub rows: Vec<Row>,
    /// The command tag's count, for a step that returns no rows.
    pub count: u64,
}

impl<'a> Session<'a> {
    pub fn new(client: &'a Client, patience: std::time::Duration) -> Self {
        Self {
            client,
            catalog: Cache::default(),
            wanted: Wanted::default(),
            patience,
            before_citus: None,
        }
    }

    pub(super) async fn look_up(&self, target: &Target) -> Result<CatalogSnapshot> {
        self.catalog
            .look_up(self.client, &target.name, target.recreate)
            .await
    }

    /// Runs statements of our own that return nothing.
    pub(super) async fn command(&self, sql: String) -> Result<()> {
        Ok(self.client.batch_execute(&sql).await?)
    }

    pub(super) async fn savepoint(&self, name: &str) -> Result<()> {
        self.command(
            Savepoint {
                name: &Ident::new(name),
            }
            .to_string(),
        )
        .await
    }

    pub(super) async fn release(&self, name: &str) -> Result<()> {
        self.command(
            Release {
                name: &Ident::new(name),
                undo: false,
            }
            .to_string(),
        )
        .await
    }

    /// Rolls back to the savepoint, which frees the locks taken since, and releases it.
    pub(super) async fn undo(&self, name: &str) -> Result<()> {
        self.command(
            Release {
                name: &Ident::new(name),
                undo: true,
            }
            .to_string(),
        )
        .await
    }

    /// Sends the steps without waiting between them. After one fails the rest do too, so each
    /// result stands only if those before it do.
    pub(super) async fn send<'s>(&mut self, steps: &'s [&'s Step]) -> Vec<Result<Answer>> {
        steps.iter().for_each(|step| self.wanted.note(&step.effect));
        let announce = |at: usize| steps.get(at).map(|step| progress::phase(&step.purpose));
        announce(0);
        let session = &*self;
        let answer = |(at, step): (usize, &'s &'s Step)| async move {
            let answer = session
                .answer(step)
                .instrument(tracing::debug_span!("step", purpose = step.purpose))
                .await;
            announce(at + 1);
            let from_afar = |error| {
                if session.before_citus.is_some() {
                    cluster::explain(error)
                } else {
                    error
                }
            };
            answer.map_err(|error| explain(from_afar(error), step))
        };
        join_all(steps.iter().enumerate().map(answer)).await
    }

    /// The same for steps whose answers do not matter.
    pub(crate) async fn run(&mut self, steps: &[Step]) -> Result<()> {
        self.send(&steps.iter().collect::<Vec<_>>())
            .await
            .into_iter()
            .try_for_each(|answer| answer.map(drop))
    }

    async fn answer(&self, step: &Step) -> Result<Answer> {
        let (sql, mut answer) = (
            step.rehearsal.as_ref().unwrap_or(&step.sql),
            Answer::default(),
        );
        match &step.effect {
            Effect::Savepoint => self.client.batch_execute(sql).await?,
            Effect::Gate(tables) => gate::pass(self, tables, sql).await?,
            Effect::AwaitRecovery => self.await_recovery().await?,
            effect if effect.returns_rows() => {
                answer.rows = self.client.query_typed(sql, &[]).await?
            }
            _ => answer.count = self.client.execute_typed(sql, &[]).await?,
        }
        Ok(answer)
    }
}

/// Says which step failed, where the server's words do not.
fn explain(error: Error, step: &Step) -> Error {
    let defines = matches!(step.effect, Effect::Define);
    let about_a_name = error
        .server()
        .is_some_and(|server| server.schema().is_none_or(|schema| schema == "pg_catalog"));
    let error = match error.kind() {
        ErrorKind::Database | ErrorKind::Permission => {
            error.at(format_args!("cannot {}", step.purpose))
        }
        _ => error,
    };
    match error.code() {
        "42501" if defines => error.advise(
            ErrorKind::Permission,
            "This needs the table's owner and CREATE on the schema. Have the owner run it, or make tables and partitions ahead",
        ),
        "42P17" if defines => error.advise(ErrorKind::PartitionMismatch, "Create that partition yourself").with_retry(Retry::Alone),
        // The server's hint is CASCADE, which is just what must not happen.
        "2BP01" => {
            let objects = error.server().and_then(|server| server.detail()).unwrap_or_default().replace('\n', "; ");
            let message = format!("cannot {}: {objects}. Drop those first, or use --truncate-table", step.purpose);
            error.restated(ErrorKind::UnsupportedTarget, message)
        }
        "0A000" if matches!(step.effect, Effect::Write(_)) && error.kind() == ErrorKind::Database => error.advise(
            ErrorKind::UnsupportedTarget,
            "If the table's rules or triggers are the cause, only append, overwrite and recreate-partition can write it",
        ),
        // Someone who takes no lock of ours has just made something of the same name.
        "42P06" | "42P07" | "42710" | "23505" if defines && about_a_name => {
            error.advise(ErrorKind::Conflict, "Try again").with_retry(Retry::Alone)
        }
        _ => error,
    }
}
