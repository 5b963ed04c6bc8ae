//! Runs blocking work on a thread of its own, a bounded distance ahead of whoever awaits it.

use std::cell::Cell;

use tokio::sync::mpsc;

use crate::error::{Error, Result};
use crate::source::feed::Chunk;

/// How many items may wait to be taken.
const AHEAD: usize = 16;
/// How much memory they may hold. A larger item waits alone.
const AHEAD_BYTES: usize = 32 << 20;

/// An item and its size in bytes. `Ok(None)` marks the end, so that a thread that died cannot pass
/// for a short input.
type Message<T> = Result<Option<(T, usize)>>;

/// The results of a job. Dropping it stops the job.
pub(super) struct Worker<T> {
    items: mpsc::Receiver<Message<T>>,
    taken: std::sync::mpsc::Sender<usize>,
    finished: bool,
}

/// The job's end of the channel.
pub(super) struct Outlet<T> {
    items: mpsc::Sender<Message<T>>,
    /// The size of each item that was taken. The job blocks on this while too many bytes wait, and
    /// wakes when the worker is dropped.
    taken: std::sync::mpsc::Receiver<usize>,
    /// The bytes that were sent, less those that `taken` has reported so far.
    waiting_bytes: Cell<usize>,
}

impl<T: Send + 'static> Worker<T> {
    pub fn spawn(job: impl FnOnce(&Outlet<T>) -> Result<()> + Send + 'static) -> Result<Self> {
        let (sender, items) = mpsc::channel(AHEAD);
        let (taken, receipts) = std::sync::mpsc::channel();
        let run = move || {
            let outlet = Outlet {
                items: sender,
                taken: receipts,
                waiting_bytes: Cell::new(0),
            };
            let end = job(&outlet).map(|()| None);
            // If nobody listens any more, nobody needs to know.
            let _ = outlet.items.blocking_send(end);
        };
        // Not `spawn_blocking`: a runtime cannot shut down while one of those waits on a silent
        // pipe.
        std::thread::Builder::new()
            .name("pgwright-read".to_owned())
            .spawn(run)
            .map_err(|cause| {
                Error::input(format!("cannot start a thread to read the input: {cause}"))
                    .caused_by(cause)
            })?;
        Ok(Self {
            items,
            taken,
            finished: false,
        })
    }

    /// Runs a job that has a single result.
    pub async fn once(job: impl FnOnce(&Outlet<T>) -> Result<T> + Send + 'static) -> Result<T> {
        Self::spawn(|outlet| outlet.put(job(outlet)?, 0))?
            .next()
            .await?
            .ok_or_else(stopped)
    }

    pub async fn next(&mut self) -> Result<Option<T>> {
        if self.finished {
            return Ok(None);
        }
        let item = self.items.recv().await.ok_or_else(stopped)??;
        let Some((item, bytes)) = item else {
            self.finished = true;
            return Ok(None);
        };
        // This fails if the job has ended, and then it needs no room.
        let _ = self.taken.send(bytes);
        Ok(Some(item))
    }
}

impl Outlet<Chunk> {
    /// Sends a chunk as soon as there is room for it. Fails once the worker is dropped.
    pub fn send(&self, chunk: Chunk) -> Result<()> {
        let bytes = chunk.data.capacity() + size_of_val(&*chunk.ends) + size_of_val(&*chunk.places);
        self.put(chunk, bytes)
    }
}

impl<T> Outlet<T> {
    fn put(&self, item: T, bytes: usize) -> Result<()> {
        let mut waiting = self.waiting_bytes.get() - self.taken.try_iter().sum::<usize>();
        while waiting > 0 && waiting + bytes > AHEAD_BYTES {
            waiting -= self.taken.recv().map_err(|_| stopped())?;
        }
        self.waiting_bytes.set(waiting + bytes);
        self.items
            .blocking_send(Ok(Some((item, bytes))))
            .map_err(|_| stopped())
    }

    /// Fails once the worker is dropped. For jobs that work long before they send anything.
    pub fn still_wanted(&self) -> Result<()> {
        if self.items.is_closed() {
            return Err(stopped());
        }
        Ok(())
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
        for (bytes, most) in [(1, 2 * AHEAD), (AHEAD_BYTES / 2, 3), (2 * AHEAD_BYTES, 2)] {
            let (report, sent) = tokio::sync::oneshot::channel();
            let mut worker = Worker::spawn(move |outlet| {
                let mut count = 0;
                while outlet.put(count, bytes).is_ok() {
                    count += 1;
                }
                report.send(count).unwrap();
                Ok(())
            })
            .unwrap();
            assert_eq!(worker.next().await.unwrap(), Some(0));
            drop(worker);
            assert!(sent.await.unwrap() <= most);
        }
    }

    #[tokio::test]
    async fn a_job_that_dies_is_not_the_end_of_the_input() {
        let mut worker = Worker::<()>::spawn(|_| panic!("on purpose")).unwrap();
        assert!(worker.next().await.is_err());
    }
}
