//! A PgBouncer in transaction mode, in front of one test's database.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::postgres::wait_for;
use super::{Db, announce, temp_dir};

/// It ends when its input closes. It refuses root, so it becomes the account that our servers use.
const RUN: &str = r#"
    if [ "$(id -u)" = 0 ]; then user=$(id -un postgres 2>/dev/null || echo nobody); fi
    exec 3<&0
    "$1" -q ${user:+-u "$user"} "$2" &
    pooler=$!
    (read -r _ <&3; kill -KILL $pooler) &
    wait $pooler 2>/dev/null"#;

pub struct Pooler {
    pub url: String,
    shell: Child,
    _folder: TempDir,
}

impl Pooler {
    /// `None`, said in the output, if PgBouncer is not installed. Under `make test` it always is.
    pub fn start(db: &Db, server_connections: usize) -> Option<Self> {
        let runs = |program: &&str| Command::new(program).arg("--version").output().is_ok();
        let found = || {
            ["pgbouncer", "/usr/sbin/pgbouncer"]
                .into_iter()
                .find(runs)
                .map(String::from)
        };
        let Some(program) = std::env::var("PGWRIGHT_TEST_PGBOUNCER").ok().or_else(found) else {
            announce(&format!(
                "SKIPPED {}: install pgbouncer",
                std::thread::current().name().unwrap_or("a test")
            ));
            return None;
        };
        let server: Config = db.url().parse().unwrap();
        let host = match &server.get_hosts()[0] {
            Host::Tcp(name) => name.clone(),
            Host::Unix(dir) => dir.display().to_string(),
        };
        let password = server
            .get_password()
            .map(|bytes| format!("password='{}'", String::from_utf8_lossy(bytes)));
        let (port, _reserved) = super::reserve_port().unwrap();
        let settings = format!(
            "[databases]\npooled = host={host} port={} dbname={} user={} {}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = {server_connections}\n",
            server.get_ports().first().unwrap_or(&5432),
            server.get_dbname().unwrap(),
            server.get_user().unwrap_or("postgres"),
            password.unwrap_or_default(),
        );
        let folder = temp_dir();
        let file = folder.path().join("pgbouncer.ini");
        std::fs::write(&file, settings).unwrap();
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", RUN, "pgwright-pooler", &program])
            .arg(file)
            .stdin(Stdio::piped());
        let mut shell = command.spawn().unwrap();
        wait_for("PgBouncer to start", || {
            assert!(shell.try_wait()?.is_none(), "{program} did not start");
            Ok(TcpStream::connect(("127.0.0.1", port)).ok())
        })
        .unwrap();
        Some(Self {
            url: format!("postgres://postgres@127.0.0.1:{port}/pooled"),
            shell,
            _folder: folder,
        })
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.shell.wait();
    }
}
