//! What the benchmarks share: a scratch database, and medians.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::time::Duration;

use tokio_postgres::{Client, NoTls};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Makes the database `pgwright_bench` anew on the server at `PGWRIGHT_BENCH_URL`, and returns its
/// URL.
pub async fn database() -> Outcome<String> {
    let url = std::env::var("PGWRIGHT_BENCH_URL")
        .map_err(|_| "set PGWRIGHT_BENCH_URL to postgres://USER@HOST:PORT/postgres")?;
    let admin = connect(&url).await?;
    admin
        .batch_execute("DROP DATABASE IF EXISTS pgwright_bench WITH (FORCE)")
        .await?;
    admin
        .batch_execute("CREATE DATABASE pgwright_bench")
        .await?;
    Ok(format!(
        "{}/pgwright_bench",
        url.rsplit_once('/').ok_or("the URL names no database")?.0
    ))
}

pub async fn connect(url: &str) -> Outcome<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
