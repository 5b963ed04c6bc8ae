//! Words the server's errors: which step failed, what to do, and who was in the way of a lock.

use postgres_types::Type;

use super::citus;
use super::session::Session;
use crate::driver::Row;
use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::plan::failure::{Failure, Remedy};
use crate::plan::step::{Effect, Step};
use crate::sql::fixed;
use crate::syntax::name::{TableName, listed};
use crate::table::CatalogSnapshot;

const SAVEPOINT: &str = "pgwright_blockers";

/// Says which step failed where the server's words do not, and whether another try could help.
pub(super) fn reword(failure: Failure, step: &Step, reaches_workers: bool) -> Failure {
    let Failure::Fatal(mut error) = failure else {
        return failure;
    };
    if reaches_workers {
        if citus::needs_parallel_workers(&error) {
            return Failure::Retry {
                cause: error,
                remedy: Remedy::ParallelWorkers,
            };
        }
        error = citus::reword(error);
    }
    if matches!(error.kind(), ErrorKind::Database | ErrorKind::Permission) {
        error = error.at(format_args!("cannot {}", step.purpose));
    }
    if let Some(kind) = lost_race(&error, step) {
        let advice = if kind == ErrorKind::Conflict {
            "Try again"
        } else {
            "Create that partition yourself"
        };
        return Failure::Retry {
            cause: error.advise(kind, advice),
            remedy: Remedy::ExcludeWriters,
        };
    }
    let error = advise(error, step);
    Failure::Fatal(match &step.remedy {
        Some(remedy) => error.if_denied(remedy),
        None => error,
    })
}

/// The kind of error to give if someone who takes no lock of ours may just have made what the step
/// was to make.
fn lost_race(error: &Error, step: &Step) -> Option<ErrorKind> {
    let server = error
        .server()
        .filter(|_| matches!(step.effect, Effect::Define))?;
    let is_about_a_name = server
        .schema
        .as_deref()
        .is_none_or(|schema| schema == "pg_catalog");
    match server.code.as_str() {
        // A partition with these bounds, under another name.
        "42P17" => Some(ErrorKind::PartitionMismatch),
        "42P06" | "42P07" | "42710" | "23505" if is_about_a_name => Some(ErrorKind::Conflict),
        _ => None,
    }
}

fn advise(error: Error, step: &Step) -> Error {
    match (error.code(), &step.effect) {
        ("42501", Effect::Define) => error.advise(
            ErrorKind::Permission,
            "This needs the table's owner and CREATE on the schema. Have the owner run it, or make \
             tables and partitions ahead",
        ),
        // The server's hint is CASCADE, which is just what must not happen.
        ("2BP01", _) => {
            let purpose = &step.purpose;
            let objects = error
                .server()
                .and_then(|server| server.detail.as_deref())
                .unwrap_or_default()
                .replace('\n', "; ");
            let message = message!(
                "cannot {purpose}: {objects}. Drop those first, or use {}",
                OptionName::TruncateTable
            );
            error.restated(ErrorKind::UnsupportedTarget, message)
        }
        ("0A000", Effect::Write) if error.kind() == ErrorKind::Database => error.advise(
            ErrorKind::UnsupportedTarget,
            "If the table's rules or triggers are the cause, only append, overwrite and \
             recreate-partition can write it",
        ),
        // Only a snapshot that predates the other run can have missed it.
        ("23505", Effect::Record) => error.restated(
            ErrorKind::Conflict,
            "a run with this id committed after the transaction began. Try again",
        ),
        _ => error,
    }
}

/// The locks that were asked for so far, to find who held the one that was not given.
#[derive(Debug, Default)]
pub(super) struct WantedLocks {
    /// What the locks are for, in words.
    pub subject: String,
    pub relations: Vec<u32>,
    keys: Vec<i64>,
    /// The partners that the last step was to lock.
    partners: Vec<TableName>,
    /// Whether one of the locks was such that even a reader is in its way.
    against_readers: bool,
}

impl WantedLocks {
    pub fn note_target(&mut self, catalog: &CatalogSnapshot) {
        self.subject = catalog.name.plainly();
        self.relations = catalog
            .table
            .iter()
            .flat_map(|table| table.tree.oids())
            .collect();
    }

    pub fn note(&mut self, effect: &Effect) {
        self.partners.clear();
        match effect {
            Effect::Lock(key) => self.keys.extend(key),
            Effect::LockTable => self.against_readers = true,
            Effect::LockInTries(locks) => {
                self.against_readers |= locks.is_gate();
                self.partners.clone_from(&locks.partners);
            }
            _ => {}
        }
    }

    fn in_words(&self) -> String {
        if self.partners.is_empty() {
            return self.subject.clone();
        }
        let some = listed(self.partners.iter().take(3).map(TableName::plainly));
        let subject = &self.subject;
        format!("{subject} or a table that shares a foreign key with it ({some})")
    }
}

/// Adds to a lock timeout who holds the lock.
pub(super) async fn name_blockers(
    session: Session<'_>,
    wanted: &WantedLocks,
    reaches_workers: bool,
    error: Error,
) -> Error {
    if error.code() != "55P03" {
        return error;
    }
    let context = error
        .server()
        .and_then(|server| server.context.as_ref()?.lines().next())
        .unwrap_or_default();
    let partners = Vec::from_iter(wanted.partners.iter().map(TableName::to_string));
    let params = [
        (&wanted.keys as _, Type::INT8_ARRAY),
        (&wanted.relations as _, Type::OID_ARRAY),
        (&wanted.against_readers as _, Type::BOOL),
        (&context as _, Type::TEXT),
        (&partners as _, Type::TEXT_ARRAY),
    ];
    // Where the transaction is still usable, a failure here must leave it so.
    let is_usable = session.savepoint(SAVEPOINT).await.is_ok();
    let rows = session
        .connection
        .query(fixed!("catalog/blockers.sql"), &params)
        .await
        .unwrap_or_default();
    if is_usable && session.undo(SAVEPOINT).await.is_err() {
        return error;
    }
    let holders = if !rows.is_empty() {
        listed(rows.iter().filter_map(|row| holder(row).ok()))
    } else if reaches_workers {
        "a session on a worker (see citus_locks), or one that has since let go".to_owned()
    } else {
        "a session that has since let go".to_owned()
    };
    let waited = session.lock_timeout;
    let subject = wanted.in_words();
    let message = message!(
        "waited {waited:?} for a lock on {subject}, held by {holders}. Try again, or raise {}",
        OptionName::LockTimeout
    );
    error.restated(ErrorKind::Conflict, message)
}

fn holder(row: &Row) -> Result<String> {
    let pid: i32 = row.get(0)?;
    Ok(match row.get::<&str>(1)? {
        "" => format!("pid {pid}"),
        about => format!("pid {pid} ({about})"),
    })
}
