//! Running a private server from the installed binaries.
//!
//! The test harness compiles this module too, so it uses nothing else of the crate.

mod account;
mod binaries;
mod cluster;
mod run_dir;

use std::io;
use std::time::{Duration, Instant};

pub use binaries::Binaries;
pub use cluster::{Cluster, Durability, Log, Status};
pub use run_dir::{Lifeline, PORT, RunDir};

/// Long enough for the recovery or the last checkpoint of a large load on a slow disk.
const PATIENCE: Duration = Duration::from_secs(300);

/// Polls `check` until it gives a value.
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> io::Result<Option<T>>) -> io::Result<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(value) = check()? {
            return Ok(value);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let message = format!(
        "gave up waiting for {what} after {} seconds",
        PATIENCE.as_secs()
    );
    Err(io::Error::new(io::ErrorKind::TimedOut, message))
}

/// What a program prints, if it runs and succeeds.
fn output_of(program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Option<String> {
    let output = std::process::Command::new(program)
        .args(args)
        .output()
        .ok()?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
