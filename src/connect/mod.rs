//! Turns a connection string into a pool.

use std::time::Duration;

use deadpool_postgres::{Manager, Pool, PoolError};
use tokio_postgres::{CancelToken, Config, NoTls};

use crate::error::{Error, ErrorKind, Result, with_causes};

const POOL_SIZE: usize = 16;

/// How a pool's connections are made, for what must go beside them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Connector;

/// A pool for a URL or a key=value string. It connects on first use.
pub(crate) fn pool(text: &str) -> Result<(Pool, Connector)> {
    let mut config: Config = text.parse().map_err(|error| Error::options(with_causes(&error)))?;
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    if config.get_hosts().is_empty() {
        config.host(variable("PGHOST").unwrap_or_else(|| "localhost".to_owned()));
    }
    if let Some(port) = variable("PGPORT").filter(|_| config.get_ports().is_empty()) {
        config.port(
            port.parse()
                .map_err(|_| Error::options(format!("PGPORT is {port:?}, which is no port number")))?,
        );
    }
    if let Some(user) = variable("PGUSER").filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(password) = variable("PGPASSWORD").filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if let Some(database) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if config.get_application_name().is_none() {
        config.application_name("pgwright");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(10));
    }
    let pool = Pool::builder(Manager::new(config, NoTls)).max_size(POOL_SIZE).build();
    Ok((pool.map_err(|error| Error::options(error.to_string()))?, Connector))
}

impl Connector {
    /// Asks the server to stop a connection's statement.
    pub async fn cancel(&self, token: CancelToken) {
        let _ = token.cancel_query(NoTls).await;
    }

    /// Why the pool gave no connection.
    pub fn explain(&self, error: PoolError) -> Error {
        let error = match error {
            PoolError::Backend(error) => Error::from(error),
            other => Error::new(ErrorKind::Connection, other.to_string()),
        };
        let kind = if error.in_class("28") { ErrorKind::Permission } else { ErrorKind::Connection };
        error.advise(kind, "Check the connection string, and that the server is running").at("cannot connect")
    }
}
