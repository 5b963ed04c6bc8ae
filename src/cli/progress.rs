//! A progress line on a terminal, drawn from the library's `tracing` events.

use std::fmt::Debug;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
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

/// Shows how `work` is going, and wipes that when it ends or is dropped.
pub async fn with_progress<T>(work: impl Future<Output = T>) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let listener = Listener::default();
    let draw = async {
        let started = Instant::now();
        tokio::time::sleep(QUIET).await;
        let style = ProgressStyle::with_template("{spinner} {wide_msg}")
            .unwrap_or(ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner()
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        loop {
            bar.set_message(format!(
                "{} s  {}",
                started.elapsed().as_secs(),
                listener.state().line()
            ));
            bar.tick();
            tokio::time::sleep(REDRAW).await;
        }
    };
    tokio::select! {
        result = work.with_subscriber(listener.clone()) => result,
        never = draw => never,
    }
}

#[derive(Default)]
struct State {
    phase: String,
    rows: u64,
    bytes: u64,
    /// When the phase began, and the rows a second that it last reached.
    since: Option<Instant>,
    rate: u64,
}

impl State {
    fn line(&self) -> String {
        match self.rows {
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
            self.phase = printable(value);
            self.since = Some(Instant::now());
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match (field.name(), self.since) {
            ("rows", Some(since)) => {
                self.rows = value;
                self.rate = (value as f64 / since.elapsed().as_secs_f64()) as u64;
            }
            ("bytes", _) => self.bytes = value,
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
