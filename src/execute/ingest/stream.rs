//! Routes a large input on the client as it is read, under the table's lock.

use std::collections::{BTreeSet, HashSet};

use super::buffers::HELD_BYTES;
use super::check::check;
use super::chunks::Chunks;
use super::compare::Comparer;
use super::copy;
use super::destinations::Destinations;
use super::edges::Edges;
use super::numbers::Numbering;
use super::router::Router;
use super::rows::Ingested;
use super::tuple_routing::TupleRouting;
use crate::driver::Pool;
use crate::execute::jobs::Jobs;
use crate::execute::progress;
use crate::execute::runner::Runner;
use crate::execute::session::Session;
use crate::plan::bulk::comparison::Comparison;
use crate::plan::bulk::numbers;
use crate::plan::bulk::observers::Shortcut;
use crate::plan::chooser::{Chooser, RowOrder};
use crate::plan::delivery::{self, Delivery};
use crate::plan::failure::Failure;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::routing::Route;
use crate::plan::staging::Staging;
use crate::source::feed::CopyFormat;
use crate::table::Table;

/// A source whose rows are still to be read.
pub(crate) struct Stream<'a> {
    pub(super) session: Session<'a>,
    pub(super) chunks: Chunks<'a>,
    /// Where jobs get their connections.
    pub(super) pool: Option<&'a Pool>,
}

impl Stream<'_> {
    /// The routes of the rows that were read ahead, as far as the client can tell them.
    pub fn first_routes(&self, write: &LogicalWrite<'_>, table: &Table) -> Vec<Route> {
        let Some(router) = Router::new(table, &write.columns.input) else {
            return Vec::new();
        };
        let groups: BTreeSet<Vec<u8>> = self
            .chunks
            .held()
            .flat_map(|chunk| router.groups_in(chunk).unwrap_or_default())
            .collect();
        let values = groups.iter().filter_map(|group| router.values(group));
        values
            .map(|values| Route::of_values(&table.tree, values))
            .collect()
    }

    /// Sends each row where the chooser says, and checks them all.
    pub async fn ingest(
        self,
        runner: &mut Runner<'_>,
        write: &LogicalWrite<'_>,
        locked: &LockedTable,
        chooser: &Chooser<'_>,
        jobs: &mut Jobs,
    ) -> Result<Ingested, Failure> {
        self.load(runner, write, locked, chooser, jobs)
            .await
            .map_err(Failure::during_bulk_load)
    }

    async fn load(
        mut self,
        runner: &mut Runner<'_>,
        write: &LogicalWrite<'_>,
        locked: &LockedTable,
        chooser: &Chooser<'_>,
        jobs: &mut Jobs,
    ) -> Result<Ingested, Failure> {
        let Some(router) = Router::new(&locked.table, &write.columns.input) else {
            return Err(Failure::FallBack(Reason::new(
                "the table's partitioning has just changed",
            )));
        };
        let session = self.session;
        let order = chooser.row_order(locked);
        let drawn = match order {
            RowOrder::Numbered => numbers::counting(write, &locked.table),
            _ => Vec::new(),
        };
        let draws = !drawn.is_empty() && runner.executes();
        let numbering = draws.then(|| Numbering::new(session.connection, &drawn));
        let mut routing = TupleRouting::new(&router, write, locked, chooser, numbering);
        if order == RowOrder::OneCopy {
            self.hold_all_rows(chooser).await?;
        }
        if order != RowOrder::Any {
            // So far a fallback wastes no work, and no numbers.
            for route in self.first_routes(write, &locked.table) {
                routing.method_for(&route)?;
            }
        }

        let staging = Staging::new(write);
        runner.send(Program::of(staging.create())).await?;
        let mut destinations =
            Destinations::open(runner, write, locked, chooser, &staging, &drawn, jobs).await?;
        runner.list((!drawn.is_empty()).then(|| numbers::draw(&drawn)));

        self.chunks.note_edges(Edges::new(write));
        let comparison = Comparison::new(write, locked);
        let mut read_back = None;
        // Only tokio-postgres can read a COPY piece by piece.
        if let Some(connection) = session
            .connection
            .native()
            .filter(|_| chooser.may_compare())
        {
            let comparer = Comparer {
                write,
                locked,
                comparison: &comparison,
                router: &router,
                connection,
            };
            let first_routes = self.first_routes(write, &locked.table);
            read_back = Box::pin(comparer.run(runner, &mut self.chunks, &first_routes)).await?;
        }

        progress::phase("stage the rows");
        let chunks = &mut self.chunks;
        let ways = Some((&mut routing, &mut destinations));
        let copied = copy::copy(runner, session, write, &staging, chunks, ways).await?;
        if copied.rows.count > 0 {
            runner.list([staging.copy(CopyFormat::Binary)]);
        }

        let mut staged = check(runner, write, copied.rows).await?;
        if let Some(part) = &read_back {
            runner
                .send(comparison.no_second_match(&staged.table, part))
                .await?;
            staged.counterpart = comparison.counterpart(self.chunks.left_out());
        }
        let mut loaded = destinations.close(runner, routing.staged_values).await?;
        loaded.changes.rows.unchanged = self.chunks.left_out();
        loaded.changes.edges = self.chunks.into_edges();
        Ok(Ingested {
            bound: None,
            staged,
            delivery: Delivery::Streamed,
            loaded,
            warnings: copied.warnings,
        })
    }

    /// Reads the input to its end, and falls back unless one COPY can take it.
    async fn hold_all_rows(&mut self, chooser: &Chooser<'_>) -> Result<(), Failure> {
        let is_too_large = self.chunks.has_bytes(HELD_BYTES).await?;
        let formats: HashSet<CopyFormat> = self.chunks.held().map(|chunk| chunk.format).collect();
        if !is_too_large && formats.len() == 1 {
            return Ok(());
        }
        let observers = chooser.observers().filter(|_| !formats.is_empty());
        let why = observers.and_then(|observers| observers.against(Shortcut::ManyCopies));
        Err(Failure::FallBack(
            why.map_or_else(delivery::no_rows, |why| {
                Reason::new(format!("{why}, and the rows do not fit in one COPY"))
            }),
        ))
    }
}
