//! Runs the same writes in each way, from the same start, and compares what they leave.

use std::collections::BTreeSet;

use pgwright::{Bulk, Method};
use tokio_postgres::error::SqlState;

use super::features::Feature;
use super::shape::Shape;
use super::write::Write;
use crate::harness::{Db, counts, unique_name};

pub struct Case<'a> {
    pub title: String,
    pub shape: Shape,
    pub features: Vec<&'a Feature>,
    pub writes: Vec<Write>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    PlainSql,
    Dml,
    BulkFromFile,
    BulkFromQuery,
}

/// What one write has done.
struct Outcome {
    /// The SQLSTATE, if it failed.
    error: Option<String>,
    /// The counts of a report, which plain SQL lacks.
    counts: Option<(u64, u64, u64)>,
    /// One line for each row, and for each fact in the catalog.
    state: BTreeSet<String>,
    /// The methods or the error's message, to print with a fault.
    remark: String,
}

pub struct Bench {
    db: Db,
    database: String,
    tablespace: String,
    /// A tablespace outlives its database, so nothing may panic before it is dropped.
    faults: Vec<String>,
}

impl Bench {
    pub async fn new() -> Self {
        let db = Db::with(include_str!("kit.sql")).await;
        let tablespace = unique_name();
        db.sql(&format!("CREATE TABLESPACE {tablespace} LOCATION ''"))
            .await;
        Self {
            database: db.value("SELECT current_database()").await,
            db,
            tablespace,
            faults: Vec::new(),
        }
    }

    pub fn version(&self) -> u32 {
        self.db.version()
    }

    pub fn fault(&mut self, text: String) {
        self.faults.push(text);
    }

    pub async fn finish(self) {
        self.db.sql("DROP SCHEMA public CASCADE").await;
        let drop = format!("DROP TABLESPACE {}", self.tablespace);
        self.db.sql(&drop).await;
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n\n"));
    }

    /// Replaces whatever is there with the case's table.
    pub async fn set_up(&self, case: &Case<'_>) -> Result<(), String> {
        let mut sql = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;
            ALTER DATABASE {database} RESET ALL;
            ALTER DATABASE {database} SET search_path = public, kit;"
            .to_owned();
        sql += &case.shape.create();
        for feature in &case.features {
            sql += &case.shape.fill_in(&feature.sql);
        }
        let sql = sql
            .replace("{database}", &self.database)
            .replace("{tablespace}", &self.tablespace);
        let refusal = self
            .db
            .value(&format!("SELECT attempt($sql${sql}$sql$)"))
            .await;
        if refusal.is_empty() {
            Ok(())
        } else {
            Err(refusal)
        }
    }

    /// Notes a fault at the first way that differs from plain SQL. Returns the methods that were taken.
    pub async fn compare(&mut self, case: &Case<'_>) -> BTreeSet<Method> {
        let names: Vec<&String> = case.features.iter().map(|feature| &feature.name).collect();
        let title = format!("{}\n{:?} with {names:?}", case.title, case.shape);
        let mut reached = BTreeSet::new();
        let mut expected: Vec<Outcome> = Vec::new();
        for way in [
            Way::PlainSql,
            Way::Dml,
            Way::BulkFromFile,
            Way::BulkFromQuery,
        ] {
            if let Err(refusal) = self.set_up(case).await {
                self.fault(format!("{title}\ncannot be set up: {refusal}"));
                break;
            }
            let outcomes = self.run(way, &case.writes, &mut reached).await;
            if way == Way::PlainSql {
                expected = outcomes;
                continue;
            }
            for ((expected, found), write) in expected.iter_mut().zip(outcomes).zip(&case.writes) {
                if let Some(difference) = difference(expected, &found) {
                    self.fault(format!("{title}\n{write}\n{way:?}: {difference}"));
                    return reached;
                }
                expected.counts = found.counts;
            }
        }
        reached
    }

    async fn run(
        &self,
        way: Way,
        writes: &[Write],
        reached: &mut BTreeSet<Method>,
    ) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        // A new session has the settings that a feature gave to the database.
        if way == Way::PlainSql {
            let client = self.db.client().await;
            for (turn, write) in writes.iter().enumerate() {
                let result = client.batch_execute(&write.plain_sql()).await;
                let error = result.as_ref().err().and_then(|error| error.as_db_error());
                outcomes.push(Outcome {
                    error: error.map(|error| error.code().code().to_owned()),
                    counts: None,
                    state: self.state(&writes[..=turn]).await,
                    remark: error.map_or(String::new(), ToString::to_string),
                });
            }
            return outcomes;
        }
        let is_bulk = way != Way::Dml;
        let bulk = if is_bulk { Bulk::Always } else { Bulk::Never };
        let writer = self.db.writer().await.bulk(bulk);
        for (turn, write) in writes.iter().enumerate() {
            let input = match way {
                Way::BulkFromQuery => write.query(),
                _ => write.csv(),
            };
            let load = write.load(is_bulk);
            let result = writer.write(&load, self.db.source(&input)).await;
            let state = self.state(&writes[..=turn]).await;
            outcomes.push(match result {
                Ok(report) => {
                    reached.extend(report.methods().iter().map(|chosen| chosen.method()));
                    Outcome {
                        error: None,
                        counts: Some(counts(&report)),
                        state,
                        remark: format!("{:?}", report.methods()),
                    }
                }
                Err(error) => Outcome {
                    error: Some(error.sqlstate().map_or("", SqlState::code).to_owned()),
                    counts: None,
                    state,
                    remark: error.to_string(),
                },
            });
        }
        outcomes
    }

    /// What is there after these `writes`.
    async fn state(&self, writes: &[Write]) -> BTreeSet<String> {
        let mut query = include_str!("state.sql").to_owned();
        if writes.iter().any(Write::draws_in_any_order) {
            // Only the numbers that defaults work out have four digits.
            query = format!(r"SELECT regexp_replace(({query}), ',\d{{4}}\M', ',drawn', 'g')");
        }
        let lines = self.db.value(&query).await;
        // A write that fails uses up numbers, and how many is no promise.
        self.db.sql("SELECT restart_sequences()").await;
        lines.lines().map(str::to_owned).collect()
    }
}

fn difference(expected: &Outcome, found: &Outcome) -> Option<String> {
    let what = if expected.error != found.error {
        let (wanted, remark) = (&expected.error, &expected.remark);
        format!("error {:?}, not {wanted:?} {remark}", found.error)
    } else if expected.state != found.state {
        let missing: Vec<_> = expected.state.difference(&found.state).collect();
        let extra: Vec<_> = found.state.difference(&expected.state).collect();
        format!("lacks {missing:#?} and has {extra:#?}")
    } else if expected.counts.is_some() && expected.counts != found.counts {
        format!("counts {:?}, not {:?}", found.counts, expected.counts)
    } else {
        return None;
    };
    Some(format!("{what}\n{}", found.remark))
}
