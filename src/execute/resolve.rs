//! Learns the table, the source's columns and their types, and has the server parse the user's SQL.

use futures_util::future::join_all;
use postgres_types::Type;

use super::session::Session;
use crate::catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{self, Context, Intent, Offer};
use crate::request::load::Load;
use crate::source::feed::{Declared, SourceColumn};
use crate::source::{Input, Query};
use crate::sql::{CreateTemporary, DescribeQuery, Expr, expr, fixed};
use crate::syntax::name::{Ident, TableName};
use crate::table::{CatalogSnapshot, Column, Table};

const SAVEPOINT: &str = "pgwright_probe";
/// The types to try for [`Offer::adaptable`] columns, and for how many of those.
const ADAPTED: [&str; 4] = ["text", "boolean", "numeric", "timestamptz"];
const MOST_ADAPTED: usize = 4;

/// A source's columns.
pub(super) enum Heading {
    Client(Vec<SourceColumn>),
    Server(Vec<Column>),
}

impl Heading {
    pub fn offer<'a>(&self, load: &'a Load, kept: Option<&'a Table>) -> Result<Offer<'a>> {
        match (self, kept) {
            (Self::Server(columns), _) => Offer::of_query(load, kept, columns),
            (Self::Client(columns), _) if !columns.is_empty() => Offer::new(load, kept, columns),
            (Self::Client(_), None) => Err(Error::input(
                "the input is empty and names no columns to create the table with",
            )),
            // With no rows and no columns, the input says nothing against the table's.
            (Self::Client(_), Some(table)) => {
                let names = table
                    .columns
                    .iter()
                    .filter(|column| !column.traits.generated)
                    .map(|column| column.name.as_str());
                let excluded = load
                    .exclude
                    .iter()
                    .map(String::as_str)
                    .filter(|name| table.find(name).is_none());
                let text = |name: &str| SourceColumn {
                    name: name.to_owned(),
                    declared: Declared::Text,
                };
                Offer::new(
                    load,
                    kept,
                    &names.chain(excluded).map(text).collect::<Vec<_>>(),
                )
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Client(columns) if columns.is_empty())
    }
}

impl Session<'_> {
    /// Also says whether the source reads the target.
    pub(super) async fn heading(
        &self,
        input: &mut Input<'_>,
        lookup: &CatalogSnapshot,
    ) -> Result<(Heading, bool)> {
        let query = match input {
            Input::Feed(feed) => return Ok((Heading::Client(feed.open().await?), false)),
            Input::Columns(columns) => return Ok((Heading::Client(columns.clone()), false)),
            Input::Query(query) => query,
        };
        let table = &probe_table();
        let describe = DescribeQuery {
            table,
            query: &expr::statement(&query.sql, "--query")?.parenthesized(),
        }
        .to_string();
        self.savepoint(SAVEPOINT).await?;
        self.with_params(&describe, query)
            .await
            .map_err(|error| match error.code() {
                "42701" => error.advise(
                    ErrorKind::InvalidOptions,
                    "Give each column of the query a name of its own with AS",
                ),
                _ => error.at("the query"),
            })?;
        let oids = lookup
            .table
            .as_ref()
            .map(|table| table.tree.oids())
            .unwrap_or_default();
        let reads_target = self
            .client
            .query_typed_one(fixed!("catalog/touched.sql"), &[(&oids, Type::OID_ARRAY)])
            .await?
            .try_get(0)?;
        Ok((Heading::Server(self.probed().await?.columns), reads_target))
    }

    /// Runs a statement around a user's query. Only the server can say what types its parameters have,
    /// and the driver asks that with a named statement, which it closes before the transaction ends.
    pub(super) async fn with_params(&self, sql: &str, query: &Query<'_>) -> Result<u64> {
        Ok(match &query.params[..] {
            [] => self.client.execute_typed(sql, &[]).await?,
            params => self.client.execute(sql, params).await?,
        })
    }

    /// What the server makes of these definitions.
    async fn probe(&self, columns: &[Expr]) -> Result<Table> {
        let create = CreateTemporary {
            table: &probe_table(),
            columns,
        }
        .to_string();
        self.savepoint(SAVEPOINT).await?;
        self.client.execute_typed(&create, &[]).await?;
        self.probed().await
    }

    async fn probed(&self) -> Result<Table> {
        let table = catalog::look_up(self.client, &(&probe_table()).into(), false)
            .await?
            .table;
        self.undo(SAVEPOINT).await?;
        table.ok_or_else(|| {
            Error::new(
                ErrorKind::Database,
                "a temporary table is gone as soon as it was made",
            )
        })
    }

    pub(super) async fn intent<'l>(
        &self,
        load: &'l Load,
        context: Context,
        lookup: &CatalogSnapshot,
        mut offer: Offer<'_>,
        inferred: Vec<String>,
    ) -> Result<Intent<'l>> {
        let unknown = offer.name_types(inferred)?;
        if !unknown.is_empty() {
            let columns: Vec<Expr> = unknown
                .iter()
                .map(|(at, ty)| Expr::from(&Ident::new(at.to_string())).then(ty))
                .collect();
            let probed = self
                .probe(&columns)
                .await
                .map_err(|error| error.blame("a source column's type"))?;
            unknown
                .iter()
                .zip(&probed.columns)
                .for_each(|((at, _), column)| offer.learn(*at, column));
        }
        let defined = match offer.definitions() {
            Some(columns) => Some(
                self.probe(&columns)
                    .await
                    .map_err(|error| error.blame("--columns"))?,
            ),
            None => None,
        };
        let adaptable: Vec<usize> = offer.adaptable().into_iter().take(MOST_ADAPTED).collect();
        let mut refusal = None;
        for choice in 0..ADAPTED.len().pow(adaptable.len() as u32) {
            for (digit, at) in (0..).zip(&adaptable) {
                let name = ADAPTED[choice / ADAPTED.len().pow(digit) % ADAPTED.len()];
                offer.learn(*at, &Column::assumed(Ident::new(""), name));
            }
            let intent = Intent::new(
                load,
                context,
                lookup,
                offer.fit(&lookup.name, defined.as_ref())?,
            )?;
            match self.parse(&intent).await {
                Ok(()) => return Ok(intent),
                Err(error) if error.kind() == ErrorKind::InvalidOptions => {
                    refusal = refusal.or(Some(error))
                }
                Err(error) => return Err(error),
            }
        }
        Err(refusal.expect("there is always a first choice"))
    }

    async fn parse(&self, intent: &Intent<'_>) -> Result<()> {
        let parses = plan::parses(intent);
        if parses.is_empty() {
            return Ok(());
        }
        // A subquery may lock the target, which must not be held while the write waits for its turn.
        self.savepoint(SAVEPOINT).await?;
        let answers = join_all(
            parses
                .iter()
                .map(|(_, sql)| self.client.execute_typed(sql, &[])),
        )
        .await;
        self.undo(SAVEPOINT).await?;
        let blamed =
            |((option, _), answer): (&(&str, String), Result<u64, tokio_postgres::Error>)| {
                answer
                    .map(drop)
                    .map_err(|error| Error::from(error).blame(*option))
            };
        parses.iter().zip(answers).try_for_each(blamed)
    }
}

fn probe_table() -> TableName {
    TableName::temporary("pgwright_probe")
}
