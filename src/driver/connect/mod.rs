//! Turns a connection string into a pool, the way psql would read it.

mod cancel;
mod dial;
mod keys;
mod parse;
mod passfile;
mod service;
mod settings;
#[cfg(test)]
mod tests;
#[cfg(not(feature = "tls"))]
#[path = "no_tls.rs"]
mod tls;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "tls")]
mod verify;

use std::fmt;
use std::sync::Arc;

use deadpool_postgres::{Manager, ManagerConfig, Pool, PoolError};
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio_postgres::{CancelToken, Config, NoTls};

use crate::error::{Error, ErrorKind, Result};
pub(crate) use cancel::Request;
use dial::Dialer;
use settings::{Environment, Settings};
use tls::Tls;

const POOL_SIZE: usize = 16;

/// Where the common builds of Postgres put their socket.
const SOCKET_DIRS: &[&str] = &["/var/run/postgresql", "/run/postgresql", "/tmp"];

/// How a pool's connections are made, which cancel requests and listeners need to know. The
/// default knows nothing, and stands for a pool that the user made.
#[derive(Clone, Default)]
pub(crate) struct Connector {
    tls: Option<Tls>,
    servers: Arc<[Config]>,
    bell: Option<watch::Receiver<()>>,
}

/// A pool for a URL, a key=value string or a database's name. It connects on first use.
pub(crate) fn pool(text: &str) -> Result<(Pool, Connector)> {
    let environment = Environment {
        variable: &|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
        home: std::env::home_dir(),
        user: whoami::username().ok(),
        socket_dirs: SOCKET_DIRS,
    };
    let settings = Settings::resolve(text, &environment)?;
    let tls = tls::for_settings(&settings)?;
    let servers = settings
        .servers
        .iter()
        .map(|server| server.config.clone())
        .collect();
    let (ringer, bell) = watch::channel(());
    let dialer = Dialer {
        settings,
        tls: tls.clone(),
        ringer,
    };
    let manager = Manager::from_connect(Config::new(), dialer, ManagerConfig::default());
    let pool = Pool::builder(manager)
        .max_size(POOL_SIZE)
        .build()
        .map_err(|error| Error::invalid_options(error.to_string()))?;
    let connector = Connector {
        tls,
        servers,
        bell: Some(bell),
    };
    Ok((pool, connector))
}

impl Connector {
    /// Asks the server to stop a connection's statement.
    pub async fn cancel(&self, token: CancelToken) {
        // We cannot know whom a user's pool trusts. The request goes to the address that the pool
        // has already accepted, and holds only the cancel key.
        if let Some(tls) = self.tls.clone().or_else(tls::unverified)
            && token.cancel_query(tls).await.is_ok()
        {
            return;
        }
        let _ = token.cancel_query(NoTls).await;
    }

    /// Cancels a statement through a pooler. Returns false if the pooler's address is not known, as
    /// for a user's pool.
    pub async fn cancel_pooled(&self, request: &Request) -> bool {
        join_all(self.servers.iter().map(|server| request.deliver(server)))
            .await
            .iter()
            .any(Result::is_ok)
    }

    /// Changes when one of the pool's connections gets a notification, or ends.
    pub fn bell(&self) -> Option<watch::Receiver<()>> {
        self.bell.clone()
    }

    /// Why the pool gave no connection.
    pub fn explain(&self, error: PoolError) -> Error {
        match error {
            PoolError::Backend(error) => dial::unwrap(error)
                .unwrap_or_else(|error| dial::advise(error.into()).at("cannot connect")),
            other => Error::new(
                ErrorKind::Connection,
                format!("the pool gave no connection: {other}"),
            ),
        }
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}
