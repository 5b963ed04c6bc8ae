//! What every run has: a database, a folder, and what the user has asked for.

use std::path::PathBuf;

use tempfile::TempDir;
use tokio_postgres::Client;

use crate::common::{self, Outcome};

pub struct Bench {
    pub url: String,
    pub client: Client,
    folder: TempDir,
    wanted: Vec<String>,
}

impl Bench {
    pub async fn new(wanted: &[String]) -> Outcome<Self> {
        let url = common::database().await?;
        Ok(Self {
            client: common::connect(&url).await?,
            url,
            folder: tempfile::tempdir()?,
            wanted: wanted.to_vec(),
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The workloads whose names hold one of the user's words, or all if there are no words.
    pub fn pick<T>(&self, mut workloads: Vec<T>, name: impl Fn(&T) -> String) -> Outcome<Vec<T>> {
        if self.wanted.is_empty() {
            return Ok(workloads);
        }
        let names: Vec<String> = workloads.iter().map(&name).collect();
        for word in &self.wanted {
            if !names.iter().any(|name| name.contains(word)) {
                let names = names.join("; ");
                return Err(format!("no workload has '{word}' in its name: {names}").into());
            }
        }
        workloads.retain(|workload| self.wanted.iter().any(|word| name(workload).contains(word)));
        Ok(workloads)
    }

    /// Runs each statement by itself, as VACUUM demands.
    pub async fn execute(&self, statements: &[&str]) -> Outcome {
        for statement in statements {
            self.client.batch_execute(statement).await?;
        }
        Ok(())
    }
}

/// How many rows the table starts with.
pub fn rows(usual: i64) -> Outcome<i64> {
    // The workloads take hundredths of it.
    at_least(100, "PGWRIGHT_BENCH_ROWS", usual)
}

/// How many times each side of a comparison runs.
pub fn runs() -> Outcome<i64> {
    at_least(1, "PGWRIGHT_BENCH_RUNS", 3)
}

fn at_least(least: i64, variable: &str, usual: i64) -> Outcome<i64> {
    let Ok(text) = std::env::var(variable) else {
        return Ok(usual);
    };
    match text.parse() {
        Ok(number) if number >= least => Ok(number),
        _ => Err(format!("{variable} must be a number from {least} up").into()),
    }
}
