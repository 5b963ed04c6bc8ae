//! A progress line on a terminal, drawn from the library's `tracing` events.

use std::fmt::Debug;
use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use tracing::field::{Field, Visit};
use tracing::instrument::WithSubscriber;
use tracing::{Event, Metadata, Subscriber, span};

use crate::escape::printable;
use crate::text::{counted, grouped};

/// Quick work shows nothing.
const QUIET: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
/// The phases that each begin a pass over the rows, which are then counted from zero.
const STAGING: &str = "stage the rows";
const COMPARING: &str = "compare the rows with the table's";

/// Shows how `work` is going, and wipes that when it ends or is dropped.
pub async fn with_progress<T>(work: impl Future<Output = T>) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let listener = Listener::default();
    let _drawing = Drawing::start(listener.clone());
    work.with_subscriber(listener).await
}

/// The thread that draws. A paused terminal holds it up, and must not hold up the write too.
struct Drawing(Option<(Sender<()>, JoinHandle<()>)>);

impl Drawing {
    fn start(listener: Listener) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || draw(&listener, &stopped));
        Self(thread.ok().map(|thread| (stop, thread)))
    }
}

impl Drop for Drawing {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // The line must be gone before anything else is printed.
            let _ = thread.join();
        }
    }
}

fn draw(listener: &Listener, stopped: &Receiver<()>) {
    let started = Instant::now();
    let goes_on_after = |pause| stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
    if !goes_on_after(QUIET) {
        return;
    }
    let style = ProgressStyle::with_template("{spinner} {wide_msg}")
        .unwrap_or(ProgressStyle::default_spinner());
    let bar = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    loop {
        let line = listener.state().line();
        bar.set_message(format!("{} s  {line}", started.elapsed().as_secs()));
        bar.tick();
        if !goes_on_after(REDRAW) {
            return;
        }
    }
}

#[derive(Default)]
struct State {
    phase: String,
    rows: u64,
    bytes: u64,
    /// When the rows that are counted began to be read.
    since: Option<Instant>,
    /// The rows a second from then until the last count.
    rate: u64,
    /// In a backfill, which of how many values it is at.
    value: u64,
    values: u64,
}

impl State {
    fn begin_phase(&mut self, phase: &str, now: Instant) {
        self.phase = printable(phase);
        // Finding types and waiting for locks come before these, and say nothing of the rate.
        if matches!(phase, STAGING | COMPARING) {
            self.count(0, now);
        }
    }

    /// Takes the total so far, which is zero when a write begins or starts over.
    fn count(&mut self, rows: u64, now: Instant) {
        self.rows = rows;
        if rows == 0 {
            self.since = Some(now);
        }
        let elapsed = self.since.map_or(Duration::ZERO, |since| now - since);
        let rate = (u128::from(rows) * 1_000_000).checked_div(elapsed.as_micros());
        self.rate = rate.unwrap_or_default() as u64;
    }

    fn line(&self) -> String {
        let backfill = match self.values {
            0 => String::new(),
            values => format!("{} of {values}  ", self.value),
        };
        backfill
            + &match self.rows {
                0 => self.phase.clone(),
                rows => format!(
                    "{}, {}, {} rows/s  {}",
                    counted(rows, "row"),
                    HumanBytes(self.bytes),
                    grouped(self.rate),
                    self.phase
                ),
            }
    }
}

impl Visit for State {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "phase" {
            self.begin_phase(value, Instant::now());
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "rows" => self.count(value, Instant::now()),
            "bytes" => self.bytes = value,
            "value" => self.value = value,
            "values" => self.values = value,
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

#[derive(Clone, Default)]
struct Listener(Arc<Mutex<State>>);

impl Listener {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscriber for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "pgwright::progress"
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut *self.state());
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the time that is a number of seconds after its start.
    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |seconds| start + Duration::from_secs(seconds)
    }

    #[test]
    fn the_rate_spans_the_phases_between_counts() {
        let at = clock();
        let mut state = State::default();
        state.count(0, at(0));
        state.begin_phase(STAGING, at(0));
        state.count(1000, at(1));
        state.begin_phase("make a load table", at(2));
        state.count(6000, at(3));
        assert_eq!(state.rate, 2000);

        state.begin_phase("build the indexes", at(60));
        assert_eq!(
            state.line(),
            "6,000 rows, 0 B, 2,000 rows/s  build the indexes"
        );
    }

    #[test]
    fn the_rate_leaves_out_the_wait_for_a_lock() {
        let at = clock();
        let mut state = State::default();
        state.count(0, at(0));
        state.begin_phase("lock the table", at(0));
        state.begin_phase(STAGING, at(30));
        state.begin_phase("make a load table", at(31));
        state.count(1000, at(32));
        assert_eq!(state.rate, 500);
    }

    #[test]
    fn a_write_that_starts_over_counts_anew() {
        let at = clock();
        let mut state = State::default();
        state.begin_phase(STAGING, at(0));
        state.count(9000, at(1));

        state.count(0, at(10));
        state.begin_phase("open the source", at(10));
        assert_eq!(state.line(), "open the source");
        state.begin_phase(STAGING, at(11));
        state.count(1000, at(13));
        assert_eq!(state.rate, 500);
    }

    #[test]
    fn each_pass_over_the_rows_has_its_own_rate() {
        let at = clock();
        let mut state = State::default();
        state.begin_phase(COMPARING, at(5));
        state.count(9000, at(8));
        assert_eq!(state.rate, 3000);
        state.begin_phase(STAGING, at(10));
        state.count(100, at(11));
        assert_eq!(state.rate, 100);
    }

    #[test]
    fn no_time_gives_no_rate() {
        let at = clock();
        let mut state = State::default();
        state.begin_phase(STAGING, at(0));
        state.count(1000, at(0));
        assert_eq!(state.rate, 0);
    }
}
