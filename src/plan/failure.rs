//! How an attempt at a write ends early, and what the next one does differently.

use super::obstacles::Reason;
use crate::error::{Error, ErrorKind};

#[derive(Debug)]
pub(crate) enum Failure {
    /// The write fails.
    Fatal(Error),
    /// Another session was in the way. The write is tried again, a few times at most, and then
    /// fails with `cause`.
    Retry { cause: Error, remedy: Remedy },
    /// A bulk method met something that it cannot settle. That is no error, and uses up no try: the
    /// write goes on with DML, which can settle anything or say what is wrong.
    FallBack(Reason),
}

/// What makes another try worth while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    /// Keep other pgwright writers out.
    ExcludeWriters,
    /// Keep out the sessions that ignore our advisory locks, too.
    LockTable,
    /// Take the next [`Hold`], because another program came to wait for us and is in our way.
    HoldEarlier,
    /// Wait for a long reader before keeping any writer waiting.
    AwaitReaders,
    /// Read the source again, because the table is no longer the one that the rows were staged for.
    Rebind,
    /// Let Citus use several connections to a worker, since the transaction has used them already.
    ParallelWorkers,
    /// Do without jobs, since one has failed for a reason of its own.
    OneConnection,
}

/// Whom a write keeps out of its table from the start, so that they cannot come to wait for it.
///
/// A session that waits for one of our rows holds a lock on the table, and the commit gate would
/// wait for that session in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hold {
    #[default]
    Nothing,
    /// Writers wait before they have any lock, unless their transaction has read the table.
    Writers,
    /// The gate comes first.
    Readers,
}

impl Hold {
    /// The hold that the `remedy` asks for. `None` if it asks for none, or there is no stronger.
    pub fn after(self, remedy: Remedy) -> Option<Self> {
        match (remedy, self) {
            (Remedy::HoldEarlier, Self::Nothing) => Some(Self::Writers),
            (Remedy::HoldEarlier, Self::Writers) => Some(Self::Readers),
            (Remedy::AwaitReaders, _) => Some(self.max(Self::Writers)),
            _ => None,
        }
    }
}

/// What earlier attempts have taught. It only ever grows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Escalation {
    /// Keep other pgwright writers out.
    pub exclusive: bool,
    /// Keep every other writer out.
    pub lock_table: bool,
    pub hold: Hold,
    /// Why no bulk method is to be taken.
    pub no_bulk: Option<Reason>,
    pub parallel_workers: bool,
    pub one_connection: bool,
}

impl Failure {
    /// A conflict that is worth another try before the caller hears of it.
    pub fn conflict(remedy: Remedy, message: String) -> Self {
        Self::Retry {
            cause: Error::new(ErrorKind::Conflict, message),
            remedy,
        }
    }

    /// For a failure while a bulk method is at work. The server's refusal would name a table of
    /// ours and no line of the input, and may be one that DML does not meet.
    pub fn during_bulk_load(self) -> Self {
        let Self::Fatal(error) = &self else {
            return self;
        };
        let was_cancelled = error.code() == "57014";
        let is_transient = matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Connection);
        if error.server().is_none() || was_cancelled || is_transient {
            return self;
        }
        Self::FallBack(match error.code() {
            "23505" => Reason::repeated_key(),
            code => Reason::new(format!(
                "the server refused the bulk load, with SQLSTATE {code}"
            )),
        })
    }

    /// What would make another try worth while.
    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Retry { remedy, .. } => Some(*remedy),
            Self::Fatal(_) | Self::FallBack(_) => None,
        }
    }

    /// The error to give where there is no further attempt.
    pub fn into_error(self) -> Error {
        match self {
            Self::Fatal(error) | Self::Retry { cause: error, .. } => error,
            Self::FallBack(reason) => Error::new(
                ErrorKind::Conflict,
                format!("the write had to start over, because {reason}. Try again"),
            ),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let remedy = match error.code() {
            // A deadlock.
            "40P01" => Remedy::ExcludeWriters,
            // A row was moved to another partition under the statement.
            "40001" => Remedy::LockTable,
            _ => return Self::Fatal(error),
        };
        Self::Retry {
            cause: error,
            remedy,
        }
    }
}

impl Escalation {
    pub fn apply(&mut self, remedy: Remedy) {
        match remedy {
            // If that did not help, the other session is not one of ours.
            Remedy::ExcludeWriters if self.exclusive => self.lock_table = true,
            Remedy::ExcludeWriters => self.exclusive = true,
            Remedy::LockTable => {
                self.exclusive = true;
                self.lock_table = true;
            }
            Remedy::HoldEarlier | Remedy::AwaitReaders => {
                self.exclusive = true;
                self.hold = self.hold.after(remedy).unwrap_or(self.hold);
            }
            Remedy::Rebind => {}
            Remedy::OneConnection => self.one_connection = true,
            Remedy::ParallelWorkers => self.parallel_workers = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ServerError;

    fn raised(code: &str) -> Failure {
        Error::of_server(ServerError {
            code: code.to_owned(),
            ..ServerError::default()
        })
        .into()
    }

    #[test]
    fn a_second_deadlock_locks_out_everyone() {
        let mut escalation = Escalation::default();
        escalation.apply(Remedy::ExcludeWriters);
        assert!(escalation.exclusive && !escalation.lock_table);
        escalation.apply(Remedy::ExcludeWriters);
        assert!(escalation.lock_table);
    }

    #[test]
    fn only_a_refusal_ends_a_bulk_load_in_a_fallback() {
        assert!(matches!(
            raised("23502").during_bulk_load(),
            Failure::FallBack(_)
        ));
        assert!(matches!(
            raised("40P01").during_bulk_load(),
            Failure::Retry { .. }
        ));
        for code in ["55P03", "57014", "57P01"] {
            assert!(
                matches!(raised(code).during_bulk_load(), Failure::Fatal(_)),
                "{code}"
            );
        }
        let ours = Failure::from(Error::new(ErrorKind::Guard, "too few rows"));
        assert!(matches!(ours.during_bulk_load(), Failure::Fatal(_)));
    }
}
