//! A throwaway server from the installed binaries, for tests that must configure or crash their
//! own.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::postgres::{
    Binaries, Cluster, Durability, Lifeline, Log, PORT, RunDir, Status, wait_for,
};
use super::{announce, temp_dir};

/// Whether the calling test must give up because this machine has Postgres only in Docker or at a
/// URL. It says so in the output. With `PGWRIGHT_PG_BIN` set, as under `make test`, it is never
/// true.
pub fn lacks_binaries() -> bool {
    let Some(error) = Binaries::find(None)
        .err()
        .filter(|error| error.kind() == io::ErrorKind::NotFound)
    else {
        return false;
    };
    announce(&format!(
        "SKIPPED {}: {error}",
        std::thread::current().name().unwrap_or("a test")
    ));
    true
}

/// A server on a Unix socket. It stops on drop, or when the test binary ends.
pub struct PrivateServer {
    pub binaries: Binaries,
    cluster: Cluster,
    log: Log,
    running: Option<(RunDir, Lifeline)>,
    port: u16,
    folder: TempDir,
}

impl PrivateServer {
    /// Starts a new cluster with these `name=value` settings.
    pub fn start(settings: &[&str]) -> io::Result<Self> {
        let binaries = Binaries::find(None)?;
        let folder = temp_dir();
        let log = Log::new(File::create_new(folder.path().join("server.log"))?)?;
        let cluster = Cluster::create(
            binaries.clone(),
            &folder.path().join("data"),
            Durability::Throwaway,
            &log,
        )?;
        let running = Some(cluster.start(settings, &log)?);
        Ok(Self {
            binaries,
            cluster,
            log,
            running,
            port: PORT,
            folder,
        })
    }

    /// The URL of its socket, which changes at each restart.
    pub fn url(&self) -> String {
        self.running
            .as_ref()
            .expect("a running server")
            .0
            .url(self.port)
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Writes a file, such as `pg_hba.conf` or `server.key`, in the data directory as the server's
    /// own.
    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let path = self.data().join(name);
        let owner = fs::metadata(self.data())?;
        fs::write(&path, bytes)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        chown(path, Some(owner.uid()), None)
    }

    /// Stops the server if it runs, and starts it with these settings in place of the earlier ones.
    pub fn restart(&mut self, settings: &[&str]) -> io::Result<()> {
        self.stop()?;
        self.running = Some(self.cluster.start(settings, &self.log)?);
        self.port = PORT;
        Ok(())
    }

    /// Like [`PrivateServer::restart`], but it also listens on 127.0.0.1, on the free port
    /// returned.
    pub fn restart_on_tcp(&mut self, settings: &[&str]) -> io::Result<u16> {
        self.stop()?;
        let (port, _reserved) = super::reserve_port()?;
        self.restart(
            &[
                settings,
                &["listen_addresses=127.0.0.1", &format!("port={port}")],
            ]
            .concat(),
        )?;
        self.port = port;
        Ok(port)
    }

    /// Ends every session with no checkpoint, so that the next start goes through crash recovery.
    pub fn crash(&mut self) -> io::Result<()> {
        let pid = Status::read(&self.data()).and_then(|status| Pid::from_raw(status.pid));
        kill_process(
            pid.ok_or_else(|| io::Error::other("the server is not running"))?,
            Signal::QUIT,
        )?;
        self.stop()
    }

    /// Shuts the server down, and waits until it is gone.
    pub fn stop(&mut self) -> io::Result<()> {
        let Some((run, lifeline)) = self.running.take() else {
            return Ok(());
        };
        drop(lifeline);
        wait_for("the server to stop", || Ok((!run.exists()).then_some(())))
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        // The data is removed next.
        let _ = self.stop();
    }
}
