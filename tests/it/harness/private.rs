//! A throwaway server from the installed binaries.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use tempfile::TempDir;

use super::postgres::{Binaries, Cluster, Durability, Lifeline, Log, RunDir, wait_for};

/// A server on a Unix socket. It stops on drop, or when the test binary ends.
pub struct PrivateServer {
    pub binaries: Binaries,
    run: RunDir,
    lifeline: Option<Lifeline>,
    folder: TempDir,
}

impl PrivateServer {
    /// Starts a new cluster with these `name=value` settings.
    pub fn start(settings: &[&str]) -> io::Result<Self> {
        let binaries = Binaries::find(None)?;
        let folder = super::temp_dir();
        let log = Log::new(File::create_new(folder.path().join("server.log"))?)?;
        let cluster =
            Cluster::create(binaries.clone(), &folder.path().join("data"), Durability::Throwaway, &log)?;
        let (run, lifeline) = cluster.start(settings, &log)?;
        Ok(Self { binaries, run, lifeline: Some(lifeline), folder })
    }

    pub fn url(&self) -> String {
        self.run.url()
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        self.lifeline = None;
        // The data is removed next.
        let _ = wait_for("the server to stop", || Ok((!self.run.exists()).then_some(())));
    }
}
