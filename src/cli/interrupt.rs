//! Ctrl-C and SIGTERM, as a reason to drop the work in progress.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The signal that ended a command, with its number.
#[derive(Clone, Copy, Debug)]
pub enum Interrupt {
    CtrlC = 2,
    #[cfg(unix)]
    Terminate = 15,
}

/// While this listens, a signal does not end the process. It is kept for [`Interrupts::unless`].
pub struct Interrupts {
    #[cfg(unix)]
    ctrl_c: Signal,
    #[cfg(unix)]
    terminate: Signal,
    #[cfg(windows)]
    ctrl_c: tokio::signal::windows::CtrlC,
}

impl Interrupts {
    /// Runs `work` to its end, or drops it at the next signal.
    pub async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Interrupt> {
        tokio::select! {
            // Work that has finished is reported as it ended.
            biased;
            done = work => Ok(done),
            interrupt = self.next() => Err(interrupt),
        }
    }
}

#[cfg(unix)]
impl Interrupts {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            ctrl_c: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) -> Interrupt {
        tokio::select! {
            _ = self.ctrl_c.recv() => Interrupt::CtrlC,
            _ = self.terminate.recv() => Interrupt::Terminate,
        }
    }
}

#[cfg(windows)]
impl Interrupts {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            ctrl_c: tokio::signal::windows::ctrl_c()?,
        })
    }

    async fn next(&mut self) -> Interrupt {
        self.ctrl_c.recv().await;
        Interrupt::CtrlC
    }
}
