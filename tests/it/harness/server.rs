//! Choosing the one server that the tests share.

use std::sync::LazyLock;

use super::private::PrivateServer;
use super::{announce, block_on, container};

const IMAGE: &str = "postgres:18";
const SETTINGS: &[&str] = &["fsync=off", "full_page_writes=off", "max_connections=300"];

pub struct Server {
    pub url: String,
    pub major: u32,
}

/// The shared server. The first call starts it, and blocks.
pub fn shared() -> &'static Server {
    static SERVER: LazyLock<Result<Server, String>> = LazyLock::new(|| block_on(open()));
    SERVER.as_ref().unwrap_or_else(|why| panic!("no Postgres for the tests: {why}"))
}

async fn open() -> Result<Server, String> {
    let (url, origin) = choose().await?;
    let (_, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls)
        .await
        .map_err(|error| format!("cannot connect to the server {origin}: {error:?}"))?;
    let version = connection.parameter("server_version").unwrap_or_default();
    let major = version.split(|c: char| !c.is_ascii_digit()).next().and_then(|major| major.parse().ok());
    let major = major.ok_or_else(|| format!("the server {origin} has the odd version {version:?}"))?;
    announce(&format!("using Postgres {major} {origin}"));
    Ok(Server { url, major })
}

/// A URL, and where it came from.
async fn choose() -> Result<(String, String), String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(url) = variable("PGWRIGHT_TEST_URL") {
        return Ok((url, "at PGWRIGHT_TEST_URL".into()));
    }
    let image = variable("PGWRIGHT_TEST_IMAGE").unwrap_or_else(|| IMAGE.into());
    if image != "none" {
        match container::start(&image, SETTINGS).await {
            Ok(url) => return Ok((url, format!("through testcontainers, image {image}"))),
            Err(why) => announce(&format!("cannot run the image {image}: {why}")),
        }
    }
    let server = Box::leak(Box::new(PrivateServer::start(SETTINGS).map_err(|error| error.to_string())?));
    Ok((server.url(), format!("from the binaries in {}", server.binaries.dir.display())))
}

impl Server {
    /// The same connection string, for another database.
    pub fn url_for(&self, database: &str) -> String {
        let Some((scheme, rest)) = self.url.split_once("://") else {
            return format!("{} dbname={database}", self.url);
        };
        let (address, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let authority = address.split_once('/').map_or(address, |(authority, _)| authority);
        // A `dbname` parameter would override the path.
        format!("{scheme}://{authority}/{database}{query}")
            + &if query.contains("dbname=") { format!("&dbname={database}") } else { String::new() }
    }
}
