//! What the statements on a leased connection share with the task that [keeps](super::keeper) it.

use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_postgres::error::DbError;

use super::backend::{Running, SHORTEST_PATIENCE};
use super::errors::{ends_session, of_ended_session};
use super::second::Second;
use crate::error::{Error, ErrorKind, Result};

/// How long a statement that found its connection closed waits for a heartbeat to learn why.
const HEARING_OUT: Duration = Duration::from_millis(100);

pub(super) struct Watch {
    pub second: Second,
    pub patience: Duration,
    /// Wakes every statement that waits for an answer.
    pub roll_call: Notify,
    /// Tells the keeper that the user's limit on idling is known.
    pub limit_known: Notify,
    /// Held while a heartbeat is under way, since the server's last words may come as its answer.
    pub beating: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub running: Option<Running>,
    /// The user's own `idle_in_transaction_session_timeout`.
    pub users_limit: Option<Duration>,
    /// The one that the transaction began with, which is never longer.
    pub first_limit: Duration,
    /// When a statement last began, ended or got on.
    pub active_at: Instant,
    /// Whether a statement has answered the last roll call.
    pub is_awaited: bool,
    /// Why the connection was given up as silent.
    pub silence: Option<&'static str>,
    last_words: Option<DbError>,
    /// Whether the transaction has locked a table against others.
    locks_table: bool,
    has_guard: bool,
}

impl State {
    /// How long the server lets the session idle after a heartbeat.
    pub fn idle_limit(&self) -> Duration {
        if self.locks_table {
            self.first_limit.min(SHORTEST_PATIENCE)
        } else {
            self.first_limit
        }
    }
}

impl Watch {
    pub fn new(second: Second, patience: Duration) -> Self {
        let state = State {
            running: None,
            users_limit: None,
            first_limit: patience,
            active_at: Instant::now(),
            is_awaited: false,
            silence: None,
            last_words: None,
            locks_table: false,
            has_guard: false,
        };
        Self {
            second,
            patience,
            roll_call: Notify::new(),
            limit_known: Notify::new(),
            beating: tokio::sync::Mutex::new(()),
            state: Mutex::new(state),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn running(&self) -> Option<Running> {
        self.state().running.clone()
    }

    pub fn note_progress(&self) {
        self.state().active_at = Instant::now();
    }

    pub fn note_users_limit(&self, limit: Option<Duration>) {
        let mut state = self.state();
        state.users_limit = limit;
        state.first_limit = self.patience.min(limit.unwrap_or(Duration::MAX));
        self.limit_known.notify_one();
    }

    /// Returns the limit on idling to set, unless the one in force is as strict.
    pub fn note_table_lock(&self) -> Option<Duration> {
        let mut state = self.state();
        state.locks_table = true;
        Some(state.idle_limit()).filter(|limit| *limit < state.first_limit)
    }

    /// Keeps the server's reason, if this error ends the session.
    pub fn note_error(&self, error: &tokio_postgres::Error) {
        if let Some(raised) = error.as_db_error().filter(|raised| ends_session(raised)) {
            self.state().last_words = Some(raised.clone());
        }
    }

    pub async fn before_copy(&self) {
        if self.state().locks_table {
            self.post_guard().await;
        }
    }

    /// One guard stands for the rest of the transaction.
    pub async fn post_guard(&self) {
        let had_guard = std::mem::replace(&mut self.state().has_guard, true);
        if !had_guard && let Some(running) = self.running() {
            self.second.post_guard(&running).await;
        }
    }

    /// Waits for the server's answer, unless the connection turns out to be silent.
    pub async fn answer<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let mut request = pin!(request);
        self.note_progress();
        let answer = loop {
            let roll_call = self.roll_call.notified();
            self.check_not_silent()?;
            tokio::select! {
                biased;
                answer = &mut request => break answer,
                () = roll_call => self.state().is_awaited = true,
            }
        };
        self.note_progress();
        match answer {
            Ok(value) => Ok(value),
            Err(error) => Err(self.blame_guard(self.explain(error).await)),
        }
    }

    fn check_not_silent(&self) -> Result<()> {
        let Some(finding) = self.state().silence else {
            return Ok(());
        };
        let message = format!("the connection to the server went silent, and {finding}");
        Err(Error::new(ErrorKind::Connection, message))
    }

    /// The server says only that an administrator ended the session.
    fn blame_guard(&self, error: Error) -> Error {
        if error.code() != "57P01" || !self.state().has_guard {
            return error;
        }
        let advice = format!(
            "pgwright does that itself if a COPY stalls for {SHORTEST_PATIENCE:?} while it keeps \
             others out of a table"
        );
        error.advise(ErrorKind::Connection, advice)
    }

    /// The driver says only that the connection is closed, unless the server's reason happens to
    /// come as the answer to this very statement.
    async fn explain(&self, error: tokio_postgres::Error) -> Error {
        self.note_error(&error);
        if !error.is_closed() {
            return error.into();
        }
        let _ = tokio::time::timeout(HEARING_OUT, self.beating.lock()).await;
        let heard = self.state().last_words.clone();
        match heard.or_else(|| self.second.last_words()) {
            Some(raised) => of_ended_session(raised),
            // The driver drops a reason that comes while it is still sending a COPY's data.
            None => Error::from(error).advise(
                ErrorKind::Connection,
                "If the server ended the session, its log says why",
            ),
        }
    }
}
