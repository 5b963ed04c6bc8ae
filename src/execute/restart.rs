//! Decides whether a write starts over.

use std::time::{Duration, Instant};

use crate::error::Error;
use crate::plan::failure::{Escalation, Failure, Hold, Remedy};

/// How many times a write is tried in all. Each try after the first keeps more writers out.
const MOST_TRIES: u32 = 5;
/// Readers are kept out for a whole try only if the try before took no longer than this.
const LONGEST_HOLD: Duration = Duration::from_secs(4);

/// What outlasts a failed attempt.
#[derive(Default)]
pub(super) struct Restarts {
    retries: u32,
    /// When the last attempt began, unless it was the first.
    restarted: Option<Instant>,
    pub escalation: Escalation,
}

impl Restarts {
    /// Makes ready for the next attempt, or gives the error that ends the write.
    pub async fn admit(&mut self, failure: Failure) -> Result<(), Error> {
        let is_retry = failure.remedy().is_some();
        self.judge(failure)?;
        if is_retry {
            self.pause().await;
        }
        Ok(())
    }

    pub fn tries(&self) -> u32 {
        self.retries + 1
    }

    /// Two writers that gave way to each other must not come back in step.
    pub async fn pause(&self) {
        let longest = 5 << (2 * self.retries.saturating_sub(1));
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..longest))).await;
    }

    /// The same as [`Restarts::admit`] with no pause, for a caller that still holds its locks.
    pub fn judge(&mut self, failure: Failure) -> Result<(), Error> {
        match failure {
            // With no bulk method left, there is nothing to fall back from a second time.
            Failure::FallBack(reason) if self.escalation.no_bulk.is_none() => {
                tracing::debug!(%reason, "going on without bulk methods");
                self.escalation.no_bulk = Some(reason);
            }
            Failure::Retry { cause, remedy } if self.would_stall_readers(remedy) => {
                return Err(cause);
            }
            Failure::Retry {
                cause: error,
                remedy,
            } if self.retries + 1 < MOST_TRIES => {
                tracing::debug!(%error, "trying the write again");
                self.retries += 1;
                self.escalation.apply(remedy);
            }
            failure => return Err(failure.into_error()),
        }
        self.restarted = Some(Instant::now());
        Ok(())
    }

    fn would_stall_readers(&self, remedy: Remedy) -> bool {
        let was_long = |restarted: Instant| restarted.elapsed() > LONGEST_HOLD;
        self.escalation.hold.after(remedy) == Some(Hold::Readers)
            && self.restarted.is_some_and(was_long)
    }
}

/// The error for a `failure` whose work could not be undone, which takes a lost connection.
pub(super) fn not_undone(failure: Failure, undoing: Error) -> Error {
    match failure {
        Failure::FallBack(_) => undoing,
        failure => failure.into_error(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::obstacles::Reason;

    #[tokio::test]
    async fn a_fallback_uses_up_no_try() {
        let mut restarts = Restarts::default();
        let conflict = || Failure::conflict(Remedy::ExcludeWriters, "in the way".to_owned());
        restarts
            .admit(Failure::FallBack(Reason::repeated_key()))
            .await
            .unwrap();
        assert!(!restarts.escalation.exclusive);
        for _ in 1..MOST_TRIES {
            restarts.admit(conflict()).await.unwrap();
        }
        assert_eq!(
            restarts.admit(conflict()).await.unwrap_err().to_string(),
            "in the way"
        );
    }
}
