//! The task beside a leased connection. It tells the server that the client is alive, and finds out
//! when the connection is not.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Client;

use super::backend::SHORTEST_PATIENCE;
use super::second::Activity;
use super::watch::{State, Watch};

/// A pause this short is work, such as encoding the next rows, and does not count against the
/// user's limit.
const SHORT_PAUSE: Duration = Duration::from_secs(1);
const ROLL_CALL_EVERY: Duration = Duration::from_millis(2500);
/// How long a session that is at work is left alone before it is asked after again.
const WHILE_WORKING: Duration = Duration::from_secs(5);
/// How long a finding must stand. The last words of a session that is gone may be on their way, and
/// a server that takes no new connection may only be overloaded.
const GONE_FOR: Duration = Duration::from_secs(5);
const UNREACHABLE_FOR: Duration = Duration::from_secs(20);
/// A network may recover, so a session that waits for us gets half of the patience, up to this.
const LONGEST_STALL: Duration = Duration::from_secs(20);

/// Runs until it is aborted, or has given the connection up.
pub(super) async fn keep(client: Weak<impl AsRef<Client>>, watch: Arc<Watch>) {
    tokio::join!(beat(client, &watch), listen_for_silence(&watch));
}

/// Starts the server's idle timer anew, so that our limit ends no client that is merely slow. The
/// user's own limit still does.
async fn beat(client: Weak<impl AsRef<Client>>, watch: &Watch) {
    watch.limit_known.notified().await;
    let interval = watch.state().first_limit.min(SHORTEST_PATIENCE) / 4;
    let mut was_queued = false;
    loop {
        sleep(interval).await;
        if !was_queued && would_outlast_users_limit(&watch.state()) {
            continue;
        }
        let Some(client) = client.upgrade() else {
            return;
        };
        let _beating = watch.beating.lock().await;
        // A bare Sync is no statement, so it does no harm even in a transaction that has failed.
        let sync = Client::check_connection((*client).as_ref());
        match timeout(interval, sync).await {
            Ok(Err(error)) => return watch.note_error(&error),
            // Its answer is behind a statement, or behind rows that the user has yet to read. In
            // that case the server is idle, and needs the next.
            Err(_) => was_queued = true,
            Ok(Ok(())) if std::mem::take(&mut was_queued) => watch.note_progress(),
            Ok(Ok(())) => {}
        }
    }
}

/// Whether a heartbeat now would let the session idle for longer than the user allows.
fn would_outlast_users_limit(state: &State) -> bool {
    let would_idle_for = state.active_at.elapsed() + state.idle_limit();
    state
        .users_limit
        .is_some_and(|limit| would_idle_for > limit.max(SHORT_PAUSE))
}

async fn listen_for_silence(watch: &Watch) {
    let finding = loop {
        if let Some(finding) = inquire(watch).await {
            break finding;
        }
    };
    watch.state().silence = Some(finding);
    watch.roll_call.notify_waiters();
    // Whatever silenced this connection has most likely done so to the idle ones.
    watch.second.connections.retain(|_, _| false);
}

/// Asks after the session for as long as a statement waits and nothing moves. Returns what was
/// found, if it means that no answer will come.
async fn inquire(watch: &Watch) -> Option<&'static str> {
    let active_at = watch.state().active_at;
    let mut first_finding: Option<(Activity, Instant)> = None;
    loop {
        // A statement that does not answer is held up by the client, and says nothing about the
        // network.
        watch.state().is_awaited = false;
        watch.roll_call.notify_waiters();
        sleep(ROLL_CALL_EVERY).await;
        let is_stuck = || {
            let state = watch.state();
            state.is_awaited && state.active_at == active_at
        };
        if !is_stuck() {
            return None;
        }
        let asked_at = Instant::now();
        let activity = watch.second.activity(watch.running().as_ref()).await;
        let (patience, finding) = match activity {
            Activity::Working => {
                sleep(WHILE_WORKING).await;
                return None;
            }
            Activity::Waiting(_) => (
                LONGEST_STALL.min(watch.patience / 2),
                "its session is not at work",
            ),
            Activity::Gone => (GONE_FOR, "its session is gone"),
            Activity::Unreachable => (UNREACHABLE_FOR, "no new one can be made"),
        };
        match &first_finding {
            Some((first, since)) if *first == activity => {
                if since.elapsed() >= patience && is_stuck() {
                    return Some(finding);
                }
            }
            _ => first_finding = Some((activity, asked_at)),
        }
    }
}
