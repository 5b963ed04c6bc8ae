//! Gets all of a source's rows into the staging table, before anything is done to the target.

use super::copy::{Places, copy};
use super::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Goal, Host, Intent, Staging, Step, script, settings};
use crate::source::Input;
use crate::sql::{Expr, ReadStaged, expr, fixed};

const SAVEPOINT: &str = "pgwright_stage";

/// Making partitions lets the source lack columns, but without one of these it would make NULL's partition.
fn require_partition_columns(intent: &Intent<'_>) -> Result<()> {
    let table = intent.table();
    let Some(lacking) = table.columns.iter().find(|column| {
        table.tree.keys.iter().any(|key| key.reads(column))
            && !intent.stores(&column.name)
            && !column.fills_itself()
    }) else {
        return Ok(());
    };
    let message = format!(
        "{} is partitioned by {}, which the input lacks. Add that column",
        table.name.plainly(),
        lacking.name
    );
    Err(Error::new(ErrorKind::SchemaMismatch, message))
}

impl Session<'_> {
    /// Returns how many rows there were. `input` is `None` if there are none.
    pub(super) async fn stage(
        &mut self,
        intent: &Intent<'_>,
        input: Option<&mut Input<'_>>,
        log: &mut Vec<Step>,
    ) -> Result<(u64, Places)> {
        let (staging, goal) = (Staging::new(intent), intent.setting.goal);
        if goal == Goal::Partitions {
            require_partition_columns(intent)?;
        }
        self.run(&staging.create).await?;
        // On no rows, the conversion only shows whether it is possible at all.
        self.convert(&staging).await?;
        log.extend(staging.create.clone());
        let first_load = log.len();

        self.savepoint(SAVEPOINT).await?;
        let (staged, inlines) = match input {
            Some(Input::Query(query)) => {
                let fill = staging.query(&expr::statement(&query.sql, "--query")?);
                if goal.rehearses() {
                    // This lasts until the savepoint is released.
                    self.command(fixed!("session/read_only.sql").to_owned()).await?;
                }
                let count =
                    self.with_params(&fill.sql, query).await.map_err(|error| error.at("the query"))?;
                self.convert(&staging).await?;
                log.push(fill);
                ((count, Places::default()), !query.params.is_empty())
            }
            Some(Input::Feed(feed)) => {
                let columns = intent.fit.raw.as_ref().unwrap_or(&intent.fit.input);
                feed.start(&columns.iter().map(|column| column.ty.clone()).collect::<Vec<_>>())?;
                let callers_zone = match intent.setting.host {
                    Host::Caller { .. } => Some(self.exchange(vec![settings::utc()]).await?),
                    _ => None,
                };
                let staged = copy(self, &mut **feed, &staging.entry, columns, SAVEPOINT).await?;
                self.convert(&staging).await?;
                if let Some(settings) = callers_zone {
                    self.set(&settings).await?;
                }
                log.push(staging.copy());
                (staged, true)
            }
            Some(Input::Columns(_)) | None => ((0, Places::default()), true),
        };
        self.release(SAVEPOINT).await?;
        log.extend(staging.convert);

        if goal == Goal::Script && inlines {
            log.truncate(first_load);
            log.extend(self.inline(intent, staged.0).await?);
        } else if goal == Goal::Script
            && let Some(query) = script::fingerprint(intent)
        {
            let seen = self.client.query_typed_one(&query, &[]).await?;
            log.push(script::expect(&query, seen.try_get(0)?));
        }
        Ok(staged)
    }

    async fn convert(&self, staging: &Staging) -> Result<()> {
        let Some(step) = &staging.convert else { return Ok(()) };
        self.client.execute_typed(&step.sql, &[]).await.map(drop).map_err(|error| {
            let error = Error::from(error);
            match error.server().map(|server| server.message().to_owned()) {
                Some(words) if error.code() == "42804" => {
                    let message = format!(
                        "{words}, and Postgres has no assignment cast between them. Convert it in the source"
                    );
                    error.restated(ErrorKind::SchemaMismatch, message)
                }
                _ if error.in_class("22") || error.in_class("23") => error
                    .advise(ErrorKind::InvalidInput, "Correct the value, or widen the column")
                    .at("a value does not fit its column"),
                _ => error,
            }
        })
    }

    async fn inline(&self, intent: &Intent<'_>, count: u64) -> Result<Option<Step>> {
        if count > script::MOST_ROWS {
            return Err(Error::options(format!(
                "a script holds at most {} rows, and the input has {count}. Use write, or a query",
                script::MOST_ROWS
            )));
        }
        // Only this style's text means the same under every other.
        self.set(&vec![("IntervalStyle", Expr::literal("postgres"))]).await?;
        let columns: Vec<_> = intent.fit.input.iter().map(|column| column.name.clone()).collect();
        let read = ReadStaged { staging: &intent.staging(), columns: &columns }.to_string();
        let rows = self.client.query_typed(&read, &[]).await?;
        Ok(script::inline(intent, &rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<_>, _>>()?))
    }
}
