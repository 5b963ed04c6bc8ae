//! Runs blocking work on a thread of its own, a bounded distance ahead of whoever awaits it.

use tokio::sync::mpsc;

use crate::error::{Error, Result};

/// How many items may wait to be taken.
const AHEAD: usize = 16;

/// The results of a job. Dropping it stops the job.
pub(super) struct Worker<T> {
    /// `Ok(None)` marks the end, so that a thread that died cannot pass for a short input.
    items: mpsc::Receiver<Result<Option<T>>>,
    finished: bool,
}

/// The job's end of the channel.
pub(super) struct Outlet<T>(mpsc::Sender<Result<Option<T>>>);

impl<T: Send + 'static> Worker<T> {
    pub fn spawn(job: impl FnOnce(&Outlet<T>) -> Result<()> + Send + 'static) -> Result<Self> {
        let (sender, items) = mpsc::channel(AHEAD);
        let run = move || {
            let outlet = Outlet(sender);
            let end = job(&outlet).map(|()| None);
            // If nobody listens any more, nobody needs to know.
            let _ = outlet.0.blocking_send(end);
        };
        // Not `spawn_blocking`: a runtime cannot shut down while one of those waits on a silent pipe.
        std::thread::Builder::new().name("pgwright-read".to_owned()).spawn(run).map_err(|cause| {
            Error::input(format!("cannot start a thread to read the input: {cause}")).caused_by(cause)
        })?;
        Ok(Self { items, finished: false })
    }

    /// Runs a job that has a single result.
    pub async fn once(job: impl FnOnce(&Outlet<T>) -> Result<T> + Send + 'static) -> Result<T> {
        Self::spawn(|outlet| outlet.send(job(outlet)?))?.next().await?.ok_or_else(stopped)
    }

    pub async fn next(&mut self) -> Result<Option<T>> {
        if self.finished {
            return Ok(None);
        }
        let item = self.items.recv().await.ok_or_else(stopped)??;
        self.finished = item.is_none();
        Ok(item)
    }
}

impl<T> Outlet<T> {
    /// Waits for room. Fails once the worker is dropped.
    pub fn send(&self, item: T) -> Result<()> {
        self.0.blocking_send(Ok(Some(item))).map_err(|_| stopped())
    }

    /// Fails once the worker is dropped. For jobs that work long before they send anything.
    pub fn still_wanted(&self) -> Result<()> {
        if self.0.is_closed() { Err(stopped()) } else { Ok(()) }
    }
}

fn stopped() -> Error {
    Error::input("reading stopped before the end of the input")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_job_runs_a_bounded_way_ahead_and_stops_when_dropped() {
        let (report, sent) = tokio::sync::oneshot::channel();
        let mut worker = Worker::spawn(move |outlet| {
            report.send((0..).take_while(|&item| outlet.send(item).is_ok()).count()).unwrap();
            Ok(())
        })
        .unwrap();
        assert_eq!(worker.next().await.unwrap(), Some(0));
        drop(worker);
        assert!(sent.await.unwrap() <= 2 * AHEAD);
    }

    #[tokio::test]
    async fn a_job_that_dies_is_not_the_end_of_the_input() {
        let mut worker = Worker::<()>::spawn(|_| panic!("on purpose")).unwrap();
        assert!(worker.next().await.is_err());
    }
}
