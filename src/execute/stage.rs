//! Gets all of a source's rows into the staging table, before anything is done to the target.

use super::copy::copy;
use super::keys::Keys;
use super::packer::{Packer, Places};
use super::router::Router;
use super::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::aside::Sorting;
use crate::plan::{Draft, Goal, Host, Intent, Staging, Step, fast, script, settings};
use crate::source::{Input, shown};
use crate::sql::{Do, Expr, Misfit, ReadStaged, expr, fixed};
use crate::syntax::name::Literal;

const SAVEPOINT: &str = "pgwright_stage";
const CONVERT: &str = "pgwright_convert";

impl Session<'_> {
    /// `input` is `None` if there are no rows. With a `router`, some may go to side tables.
    pub(super) async fn stage(
        &mut self,
        draft: &mut Draft<'_>,
        input: Option<&mut Input<'_>>,
        router: Option<Router>,
        log: &mut Vec<Step>,
    ) -> Result<Places> {
        let intent = draft.intent;
        let (staging, goal) = (Staging::new(intent), intent.context.goal);
        self.run(&staging.create).await?;
        // On no rows, the conversion only shows whether it is possible at all.
        self.convert(intent, &staging, &Places::default()).await?;
        log.extend(staging.create.clone());
        let first_load = log.len();

        super::progress::phase("stage the rows");
        self.savepoint(SAVEPOINT).await?;
        let (staged, inlines) = match input {
            Some(Input::Query(query)) => {
                let fill = staging.query(&expr::statement(&query.sql, "--query")?);
                if goal.rehearses() {
                    // This lasts until the savepoint is released.
                    self.command(fixed!("session/read_only.sql").to_owned())
                        .await?;
                }
                let count = self
                    .with_params(&fill.sql, query)
                    .await
                    .map_err(|error| error.at("the query"))?;
                self.convert(intent, &staging, &Places::default()).await?;
                log.push(fill);
                ((count, Places::default()), !query.params.is_empty())
            }
            Some(Input::Feed(feed)) => {
                let columns = intent.fit.raw.as_ref().unwrap_or(&intent.fit.input);
                feed.start(
                    &columns
                        .iter()
                        .map(|column| column.ty.clone())
                        .collect::<Vec<_>>(),
                )?;
                let callers_zone = match intent.context.host {
                    Host::Caller { .. } => Some(self.exchange(vec![settings::utc()]).await?),
                    _ => None,
                };
                let mut packer = Packer::new(
                    &mut **feed,
                    router.map(|router| (router, Sorting(draft))),
                    Keys::new(intent.plain_key()),
                );
                let (count, sides) =
                    copy(self, draft, &mut packer, &staging.entry, SAVEPOINT).await?;
                let Packer {
                    places,
                    staged_values,
                    keys,
                    ..
                } = { packer };
                (draft.copied, draft.aside) = sides
                    .into_iter()
                    .partition(|side| side.destination.joins().is_some());
                draft.found.staged_values = draft.sorts.then_some(staged_values);
                draft.found.plain_keys = fast::is_large(draft, count) && keys.differ();
                draft.done.warnings.extend(feed.warnings());
                let staged = (count, places);
                self.convert(intent, &staging, &staged.1).await?;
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
        draft.found.staged = staged.0;
        draft.done.rows.read = staged.0
            + draft
                .aside
                .iter()
                .chain(&draft.copied)
                .map(|side| side.rows)
                .sum::<u64>();
        Ok(staged.1)
    }

    async fn convert(&self, intent: &Intent<'_>, staging: &Staging, places: &Places) -> Result<()> {
        let Some(step) = &staging.convert else {
            return Ok(());
        };
        self.savepoint(CONVERT).await?;
        let Err(error) = self.client.execute_typed(&step.sql, &[]).await else {
            return self.release(CONVERT).await;
        };
        let error = Error::from(error);
        Err(
            match error.server().map(|server| server.message().to_owned()) {
                Some(words) if error.code() == "42804" => {
                    let message = format!(
                        "{words}, and Postgres has no assignment cast between them. Convert it in the source"
                    );
                    error.restated(ErrorKind::SchemaMismatch, message)
                }
                _ if error.in_class("22") || error.in_class("23") => {
                    let place = self.find_misfit(intent, staging, places).await;
                    let error = error.advise(
                        ErrorKind::InvalidInput,
                        "Correct the value, or widen the column",
                    );
                    error.at(place
                        .as_deref()
                        .unwrap_or("a value does not fit its column"))
                }
                _ => error,
            },
        )
    }

    /// INSERT does not say which row it failed on, so the server goes through them again, one by one.
    async fn find_misfit(
        &self,
        intent: &Intent<'_>,
        staging: &Staging,
        places: &Places,
    ) -> Option<String> {
        let columns: Vec<_> = intent
            .fit
            .input
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let body = Misfit {
            staging: &intent.staging(),
            raw: &staging.entry,
            columns: &columns,
        }
        .to_string();
        self.undo(CONVERT).await.ok()?;
        let found = self
            .command(
                Do {
                    body: Literal(&body),
                }
                .to_string(),
            )
            .await
            .err()?;
        let mut words = found.server()?.hint()?.splitn(3, ' ');
        let (row, position) = (
            words.next()?.parse().ok()?,
            words.next()?.parse::<usize>().ok()?,
        );
        let (column, value) = (
            intent.fit.input.get(position - 1)?,
            words.next().map_or("NULL".to_owned(), shown),
        );
        Some(format!(
            "{}, column {}: {value} does not fit {}",
            places.name(row),
            column.name,
            column.ty.name
        ))
    }

    async fn inline(&self, intent: &Intent<'_>, count: u64) -> Result<Option<Step>> {
        if count > script::MOST_ROWS {
            return Err(Error::invalid_options(format!(
                "a script holds at most {} rows, and the input has {count}. Use write, or a query",
                script::MOST_ROWS
            )));
        }
        // Only this style's text means the same under every other.
        self.set(&vec![("IntervalStyle", Expr::literal("postgres"))])
            .await?;
        let columns: Vec<_> = intent
            .fit
            .input
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let read = ReadStaged {
            staging: &intent.staging(),
            columns: &columns,
        }
        .to_string();
        let rows = self.client.query_typed(&read, &[]).await?;
        Ok(script::inline(
            intent,
            &rows
                .iter()
                .map(|row| row.try_get(0))
                .collect::<Result<Vec<_>, _>>()?,
        ))
    }
}
