//! Runs `pgwright write`, and measures it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::Outcome;

pub struct Usage {
    pub time: Duration,
    /// Zero except on Linux.
    pub peak_kilobytes: u64,
}

/// Writes the file to the table `t`.
pub fn write(url: &str, file: &Path, flags: &[&str]) -> Outcome<Usage> {
    let started = Instant::now();
    let mut child = Command::new(env!("CARGO_BIN_EXE_pgwright"))
        .args(["write", "t", "--url", url])
        .arg(file)
        .args(flags)
        .stdout(Stdio::null())
        .spawn()?;
    let mut peak_kilobytes = 0;
    let status = loop {
        // The figure is gone once the process has ended.
        peak_kilobytes = peak_so_far(child.id()).unwrap_or(peak_kilobytes);
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    if !status.success() {
        return Err(format!("pgwright write failed with the flags {flags:?}").into());
    }
    Ok(Usage {
        time: started.elapsed(),
        peak_kilobytes,
    })
}

fn peak_so_far(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    peak.trim_end_matches("kB").trim().parse().ok()
}
