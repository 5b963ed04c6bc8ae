//! Which addresses to try, and whether the server at one of them is the kind that is wanted.

use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config};

use super::failure::Miss;
use super::settings::{Server, Settings, Wanted};
use crate::error::Error;
use crate::sql::fixed;

pub(super) fn in_order(settings: &Settings) -> Vec<&Server> {
    let mut servers: Vec<_> = settings.servers.iter().collect();
    if settings.shuffle {
        fastrand::shuffle(&mut servers);
    }
    servers
}

/// A configuration for each of the server's addresses. Left to itself, the driver would go on to
/// the next address after any answer.
pub(super) async fn addresses(server: &Server, shuffle: bool) -> Result<Vec<Config>, Miss> {
    let config = &server.config;
    let ([Host::Tcp(name)], []) = (config.get_hosts(), config.get_hostaddrs()) else {
        return Ok(vec![config.clone()]);
    };
    let found = tokio::net::lookup_host((name.as_str(), 0)).await;
    let mut configs = Vec::new();
    for address in found.map_err(|error| Miss::passing(error.to_string()))? {
        let mut config = config.clone();
        config.hostaddr(address.ip());
        configs.push(config);
    }
    if shuffle {
        fastrand::shuffle(&mut configs);
    }
    Ok(configs)
}

pub(super) async fn check(client: &Client, wanted: Wanted) -> Result<(), Miss> {
    if wanted == Wanted::Any {
        return Ok(());
    }
    let ask = async {
        let row = client
            .query_typed_one(fixed!("session/kind.sql"), &[])
            .await?;
        Ok::<(bool, bool), Error>((row.try_get(0)?, row.try_get(1)?))
    };
    let answer = ask.await.map_err(|error| Miss::passing(error.to_string()));
    let (is_standby, is_read_only) = answer?;
    let problem = match wanted {
        Wanted::ReadWrite | Wanted::Primary if is_standby => "the server is a standby",
        Wanted::ReadWrite if is_read_only => "the session is read-only",
        Wanted::ReadOnly if !is_read_only => "the session is not read-only",
        Wanted::Standby if !is_standby => "the server is not a standby",
        _ => return Ok(()),
    };
    Err(Miss::passing(format!("{problem} (target_session_attrs)")))
}
