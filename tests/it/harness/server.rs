//! Choosing the one server that the tests share.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio_postgres::{Client, Config, NoTls};

use super::private::PrivateServer;
use super::{announce, block_on, connect, container, unique_name};

const IMAGE: &str = "postgres:18";
const SETTINGS: &[&str] = &["fsync=off", "full_page_writes=off", "max_connections=300"];

/// Databases whose run has no session any more. A database's name is its run's, and a number.
const ABANDONED: &str = "
    SELECT datname::text FROM pg_database d
    WHERE datname ~ '^pgwright_test_[0-9a-f]{16}_[0-9]+$' AND NOT EXISTS (
        SELECT FROM pg_stat_activity a
        WHERE a.application_name = regexp_replace(d.datname, '_[0-9]+$', '')
           OR a.datid = d.oid AND a.usesysid IS NOT NULL)";

pub struct Server {
    pub url: String,
    pub major: u32,
    run: String,
    databases: AtomicU32,
}

/// The shared server. The first call starts it, and blocks.
pub fn shared() -> &'static Server {
    static SERVER: LazyLock<Result<Server, String>> = LazyLock::new(|| block_on(open()));
    SERVER
        .as_ref()
        .unwrap_or_else(|why| panic!("no Postgres for the tests: {why}"))
}

async fn open() -> Result<Server, String> {
    let (url, origin) = choose().await?;
    let run = unique_name();
    let unreachable = |error| format!("cannot connect to the server {origin}: {error:?}");
    let mut config: Config = url.parse().map_err(unreachable)?;
    let (_, connection) = config
        .application_name(&run)
        .connect(NoTls)
        .await
        .map_err(unreachable)?;
    let version = connection.parameter("server_version").unwrap_or_default();
    let major = version
        .split(|c: char| !c.is_ascii_digit())
        .next()
        .and_then(|major| major.parse().ok());
    let major =
        major.ok_or_else(|| format!("the server {origin} has the odd version {version:?}"))?;
    announce(&format!("using Postgres {major} {origin}"));
    // This session stays open, to tell other runs that our databases are in use.
    std::mem::forget(connection);
    sweep(&connect(&url).await).await;
    Ok(Server {
        url,
        major,
        run,
        databases: AtomicU32::new(0),
    })
}

/// Drops the databases that killed runs left on a server that outlived them.
pub async fn sweep(client: &Client) {
    for row in client
        .query(ABANDONED, &[])
        .await
        .expect("a list of databases")
    {
        // Another run may be sweeping too, or the database may be another role's.
        let _ = client
            .batch_execute(&format!("DROP DATABASE {}", row.get::<_, &str>(0)))
            .await;
    }
}

/// A URL, and where it came from.
async fn choose() -> Result<(String, String), String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(url) = variable("PGWRIGHT_TEST_URL") {
        return Ok((url, "at PGWRIGHT_TEST_URL".into()));
    }
    let chosen = variable("PGWRIGHT_TEST_IMAGE");
    let image = chosen.as_deref().unwrap_or(IMAGE);
    if image != "none" {
        match container::start(image, SETTINGS).await {
            Ok(url) => return Ok((url, format!("through testcontainers, image {image}"))),
            // Passing on some other server would say nothing about the one that was asked for.
            Err(why) if chosen.is_some() => {
                return Err(format!("cannot run PGWRIGHT_TEST_IMAGE, {image}: {why}"));
            }
            Err(why) => announce(&format!("cannot run the image {image}: {why}")),
        }
    }
    let server = Box::leak(Box::new(
        PrivateServer::start(SETTINGS).map_err(|error| error.to_string())?,
    ));
    Ok((
        server.url(),
        format!("from the binaries in {}", server.binaries.dir.display()),
    ))
}

impl Server {
    pub fn new_database_name(&self) -> String {
        format!(
            "{}_{}",
            self.run,
            self.databases.fetch_add(1, Ordering::Relaxed)
        )
    }

    /// The same connection string, for another database.
    pub fn url_for(&self, database: &str) -> String {
        let Some((scheme, rest)) = self.url.split_once("://") else {
            return format!("{} dbname={database}", self.url);
        };
        let (address, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let authority = address
            .split_once('/')
            .map_or(address, |(authority, _)| authority);
        // A `dbname` parameter would override the path.
        format!("{scheme}://{authority}/{database}{query}")
            + &if query.contains("dbname=") {
                format!("&dbname={database}")
            } else {
                String::new()
            }
    }
}
