//! A server that keeps its address through crashes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config, NoTls};

use crate::harness::{PrivateServer, temp_dir};

/// Only the server crashes, not the machine, so a commit that was written out needs no fsync.
const SETTINGS: &[&str] = &[
    "fsync=off",
    "synchronous_commit=on",
    "max_locks_per_transaction=512",
];

pub struct Server {
    private: PrivateServer,
    /// Holds a link to the socket's folder, which changes at each start.
    folder: TempDir,
}

impl Server {
    pub fn start() -> Self {
        let server = Self {
            private: PrivateServer::start(SETTINGS).expect("a server"),
            folder: temp_dir(),
        };
        server.link();
        server
    }

    pub fn url(&self) -> String {
        let config = self.config();
        let user = config.get_user().unwrap();
        let database = config.get_dbname().unwrap();
        let port = config.get_ports().first().unwrap_or(&5432);
        format!(
            "host='{}/run' port={port} user={user} dbname={database}",
            self.folder.path().display()
        )
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.private.binaries.dir.join(name)
    }

    pub fn crash_and_recover(&mut self) {
        self.private.crash().expect("a crash");
        self.private.restart(SETTINGS).expect("a recovery");
        self.link();
    }

    fn config(&self) -> Config {
        self.private.url().parse().expect("a URL")
    }

    fn link(&self) {
        let config = self.config();
        let link = self.folder.path().join("run");
        let [Host::Unix(socket)] = config.get_hosts() else {
            panic!("a private server is on a socket")
        };
        let _ = fs::remove_file(&link);
        symlink(socket, link).expect("a link");
    }
}

/// A connection, as soon as the server is up.
pub async fn reconnect(url: &str) -> Client {
    for _ in 0..1200 {
        if let Ok((client, connection)) = tokio_postgres::connect(url, NoTls).await {
            tokio::spawn(connection);
            return client;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("the server did not come back");
}

/// Whether a crash explains the error.
pub fn is_lost(error: &tokio_postgres::Error) -> bool {
    error
        .code()
        .is_none_or(|code| code.code().starts_with("57P"))
}
