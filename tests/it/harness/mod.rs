//! A real Postgres for the tests, and a database of its own for each.
#![allow(
    dead_code,
    unused_imports,
    reason = "which helpers are used depends on the features"
)]

mod container;
mod db;
pub mod janitor;
pub mod link;
pub mod pooler;
#[path = "../../../src/local/postgres/mod.rs"]
pub mod postgres;
mod private;
pub mod proxy;
pub mod server;
pub mod transcript;
mod writes;

pub use db::{Db, connect};
pub use janitor::temp_dir;
pub use private::{PrivateServer, lacks_binaries};
pub use writes::{assert_error, assert_warned, counts, load, t, written};

/// Runs a future on a thread and a runtime of its own, so that it works inside any runtime or none.
fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(future)
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Prints a line that the test runner does not capture.
pub fn announce(message: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("\npgwright tests: {message}\n").as_bytes());
}

/// A name for a run or a container that no other has.
pub fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!(
        "pgwright_test_{:016x}",
        RandomState::new().hash_one(std::process::id())
    )
}

/// A free port for a server to listen on. The socket keeps it from others, and never listens
/// itself: a process that another test starts may inherit it for a moment.
pub fn reserve_port() -> std::io::Result<(u16, tokio::net::TcpSocket)> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    Ok((socket.local_addr()?.port(), socket))
}
