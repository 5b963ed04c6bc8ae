//! Sharing one server among the processes that use a folder.
//!
//! Who uses the server and whether it lives are both known from open files, which the kernel closes
//! however a process ends. So nothing here can go stale.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use super::folder::Folder;
use super::postgres::{Lifeline, Log, PORT, RunDir, Status, wait_for};

/// The lock table is made larger, because a write to many partitions holds several locks on each.
const SETTINGS: &[&str] = &["max_locks_per_transaction=256"];

/// One user's hold on a folder's server.
#[derive(Debug)]
pub(super) struct Lease {
    folder: Folder,
    log: File,
    run: RunDir,
    /// Holds a shared lock for as long as `lifeline` is open.
    users: File,
    lifeline: Option<Lifeline>,
}

impl Lease {
    /// Starts or joins the server, and gives its URL.
    pub fn take(path: &Path) -> io::Result<(Self, String)> {
        let (folder, _turn) = Folder::open(path)?;
        let (run, lifeline) = wait_for("the previous server to stop", || {
            let log = folder.log()?;
            if try_lock(&log)? {
                launch(&folder, Log::new(log)?).map(Some)
            } else {
                Ok(join(&folder))
            }
        })?;
        let users = run.users()?;
        users.lock_shared()?;
        let url = run.url(PORT);
        let lease = Self {
            log: folder.log()?,
            folder,
            run,
            users,
            lifeline: Some(lifeline),
        };
        Ok((lease, url))
    }

    /// Gives up the lease. The last user also waits for the server to stop, so that a finished
    /// command leaves no server behind.
    fn release(&mut self) -> io::Result<()> {
        let _turn = self.folder.turn()?;
        self.users.unlock()?;
        self.lifeline = None;
        if !is_free(&self.users)? {
            return Ok(());
        }
        // The watchdog does this too, unless it was killed.
        if let Some(status) = Status::read(&self.folder.data())
            && status.run.as_ref() == Some(&self.run)
            && !is_free(&self.log)?
        {
            interrupt(&status);
        }
        // After a crash the log may be locked by a successor, which has another run directory.
        wait_for("the server to stop", || {
            let stopped = !self.run.exists() || is_free(&self.log)?;
            Ok(if stopped { Some(()) } else { None })
        })?;
        self.run.remove();
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Err(error) = self.release() {
            tracing::warn!(%error, "the local database may still be stopping");
        }
    }
}

/// Starts a server. Having the log's lock proves that no process of an earlier one is left.
fn launch(folder: &Folder, log: Log) -> io::Result<(RunDir, Lifeline)> {
    let cluster = folder.cluster(&log)?;
    // Postgres would trust a stale pid that now names another process. A file that has no run
    // directory of ours comes from a server started by hand, and is left for Postgres to judge.
    if !Status::read(&folder.data()).is_some_and(|status| status.foreign) {
        let _ = fs::remove_file(folder.data().join(Status::FILE));
    }
    cluster.start(SETTINGS, &log)
}

/// Joins the running server, unless it is on its way out.
fn join(folder: &Folder) -> Option<(RunDir, Lifeline)> {
    let status = Status::read(&folder.data())?;
    let run = status.run.clone()?;
    // The lifeline is opened first. If another user is still there once we hold it, the watchdog
    // cannot have seen it close.
    if let Ok(lifeline) = run.lifeline()
        && let Ok(users) = run.users()
        && let Ok(false) = is_free(&users)
    {
        if !status.ready || UnixStream::connect(run.socket()).is_err() {
            return None;
        }
        return Some((run, lifeline));
    }
    // Nobody uses it: it is stopping already, or has lost its watchdog.
    interrupt(&status);
    None
}

/// Asks for a fast shutdown.
fn interrupt(status: &Status) {
    if status.pid > 0
        && let Some(pid) = Pid::from_raw(status.pid)
    {
        let _ = kill_process(pid, Signal::INT);
    }
}

fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether no other handle has `file` locked.
fn is_free(file: &File) -> io::Result<bool> {
    let free = try_lock(file)?;
    file.unlock()?;
    Ok(free)
}
