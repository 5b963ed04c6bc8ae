//! Holds back the steps whose answers a write has assumed, and sends them with the next one that it
//! must wait for.

use std::sync::Arc;

use bytes::BytesMut;
use futures_util::future::join_all;
use postgres_types::Type;
use quick_cache::sync::Cache;

use crate::driver::{Connection, ConnectionId, Encoded, Params, Row, Statements};
use crate::error::Result;
use crate::plan::bound::{assumptions, parameters};
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Answer;
use crate::plan::step::{Effect, Step};
use crate::syntax::name::GivenName;
use crate::table::Stamp;

const MOST_WITNESSES_KEPT: usize = 1024;

/// What it takes to see that a table is as an earlier write has found it.
///
/// Its stamps say that, but are too slow to read for every write. So they are read only when the
/// [witness](assumptions::witness) says something new.
pub(super) struct Unaltered {
    witness: String,
    guard: String,
    name: GivenName,
    oids: Vec<u32>,
    stamp: Stamp,
    /// What the witness said when the stamps were found to be the same.
    confirmed: Cache<String, ()>,
}

/// What the witness has said, while the stamps are yet to be read.
struct Unconfirmed {
    text: String,
    can_be_kept: bool,
}

pub(super) struct Flight {
    unaltered: Arc<Unaltered>,
    /// In the binary format.
    parameters: Vec<(BytesMut, Type)>,
    connection_id: Option<ConnectionId>,
    statements: Option<Arc<Statements>>,
    held: Vec<Step>,
    unconfirmed: Option<Unconfirmed>,
    /// The position of the opening step among those that are held.
    opening: Option<usize>,
    /// What that step has returned.
    pub opened: Vec<String>,
    pub has_flown: bool,
}

impl Unaltered {
    pub fn of(write: &LogicalWrite<'_>) -> Self {
        let table = write.table();
        Self {
            witness: assumptions::witness(write),
            guard: assumptions::guard(write),
            name: write.load.target.name.clone(),
            oids: table.tree.oids(),
            stamp: table.traits.stamp.clone(),
            confirmed: Cache::new(MOST_WITNESSES_KEPT),
        }
    }
}

impl Flight {
    pub async fn new(
        connection: Connection<'_>,
        unaltered: Arc<Unaltered>,
        parameters: Vec<(BytesMut, Type)>,
    ) -> Self {
        let connection_id = connection.id().await;
        Self {
            unaltered,
            parameters,
            connection_id,
            statements: connection_id.and_then(ConnectionId::statements),
            held: Vec::new(),
            unconfirmed: None,
            opening: None,
            opened: Vec::new(),
            has_flown: false,
        }
    }

    /// Whether its connection is known to have no pooler in between.
    pub fn is_direct(&self) -> bool {
        self.statements.is_some()
    }

    /// A step that expects no row fails on the server if it finds one, and so stops those after it.
    pub fn hold(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.held
            .extend(steps.into_iter().map(assumptions::unheard));
    }

    /// The same for the [opening](assumptions::open) step.
    pub fn hold_opening(&mut self, step: Step) {
        self.opening = Some(self.held.len());
        self.held.push(step);
    }

    /// Sends what is held and then `steps`, and returns the answers to those.
    pub async fn fly(
        &mut self,
        connection: Connection<'_>,
        steps: Vec<Step>,
    ) -> Result<Vec<Answer>> {
        if let Some(opening) = self.opening {
            assumptions::join_locks(&mut self.held, opening);
        }
        let first = self.held.len();
        self.held.extend(steps);
        self.has_flown = true;
        let (answers, seen) = tokio::join!(
            biased;
            self.send_held(connection),
            self.run(connection, &self.unaltered.witness, &[], true)
        );
        self.held.clear();
        let mut answers = answers?;
        self.hear_witness(Row::only(&seen?.0)?)?;
        if let Some(Answer::Rows(rows)) = self.opening.take().and_then(|at| answers.get(at)) {
            self.opened = Row::only(rows)?.get(0)?;
        }
        Ok(answers.split_off(first))
    }

    /// Sends what is still held. If that fails, so does a COMMIT or a RELEASE that follows it.
    pub async fn land(&self, connection: Connection<'_>) -> Result<()> {
        self.send_held(connection).await.map(drop)
    }

    fn hear_witness(&mut self, row: &Row) -> Result<()> {
        let text: &str = row.get(0)?;
        self.unconfirmed = None;
        if self.unaltered.confirmed.get(text).is_none() {
            self.unconfirmed = Some(Unconfirmed {
                text: text.to_owned(),
                can_be_kept: row.get(1)?,
            });
        }
        if let Some(id) = self.connection_id.filter(|_| self.statements.is_none()) {
            id.note_process(row.get(2)?);
        }
        Ok(())
    }

    async fn send_held(&self, connection: Connection<'_>) -> Result<Vec<Answer>> {
        let values: Vec<Encoded<'_>> = self
            .parameters
            .iter()
            .map(|(bytes, _)| Encoded(bytes))
            .collect();
        let types = self.parameters.iter().map(|(_, ty)| ty.clone());
        let params: Vec<_> = values.iter().map(|value| value as _).zip(types).collect();
        let answers = self
            .held
            .iter()
            .map(|step| self.answer(connection, step, &params));
        let (confirmed, answers) =
            tokio::join!(biased; self.confirm(connection), join_all(answers));
        confirmed?;
        answers.into_iter().collect()
    }

    /// Reads the stamps, if the witness has left a doubt.
    async fn confirm(&self, connection: Connection<'_>) -> Result<()> {
        let Some(unconfirmed) = &self.unconfirmed else {
            return Ok(());
        };
        let Unaltered {
            name,
            oids,
            stamp,
            guard,
            confirmed,
            ..
        } = &*self.unaltered;
        let schema = name.schema.as_ref().map(|schema| schema.as_str());
        let name = name.name.as_str();
        let params = [
            (&schema as _, Type::TEXT),
            (&name as _, Type::TEXT),
            (oids as _, Type::OID_ARRAY),
            (&stamp.own as _, Type::TEXT),
            (&stamp.family as _, Type::TEXT),
        ];
        Box::pin(self.run(connection, guard, &params, true)).await?;
        if unconfirmed.can_be_kept {
            confirmed.insert(unconfirmed.text.clone(), ());
        }
        Ok(())
    }

    async fn answer(
        &self,
        connection: Connection<'_>,
        step: &Step,
        params: &Params<'_>,
    ) -> Result<Answer> {
        if matches!(step.effect, Effect::Savepoint | Effect::Setting) {
            return connection
                .command(&step.sql)
                .await
                .map(|()| Answer::Count(0));
        }
        let params = &params[..parameters::needed_by(&step.sql, params.len())];
        let (rows, count) = self
            .run(connection, &step.sql, params, !step.is_one_off)
            .await?;
        Ok(if step.returns_rows {
            Answer::Rows(rows)
        } else {
            Answer::Count(count)
        })
    }

    async fn run(
        &self,
        connection: Connection<'_>,
        sql: &str,
        params: &Params<'_>,
        may_come_again: bool,
    ) -> Result<(Vec<Row>, u64)> {
        let reply = match self.statements.as_ref().filter(|_| may_come_again) {
            Some(statements) => statements.run(connection, sql, params).await?,
            None => Box::pin(connection.run(sql, params)).await?,
        };
        Ok((reply.rows, reply.count))
    }
}
