//! Routes a large input on the client as it is read, under the table's lock.

use super::buffers::TupleRouting;
use super::check::check;
use super::chunks::Chunks;
use super::copy;
use super::destinations::Destinations;
use super::router::Router;
use super::rows::Ingested;
use crate::execute::progress;
use crate::execute::runner::Runner;
use crate::execute::session::Session;
use crate::plan::chooser::Chooser;
use crate::plan::delivery::Delivery;
use crate::plan::failure::Failure;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::routing::Route;
use crate::plan::staging::Staging;
use crate::source::feed::CopyFormat;

/// A source whose rows are still to be read.
pub(crate) struct Stream<'a> {
    pub(super) session: Session<'a>,
    pub(super) chunks: Chunks<'a>,
}

impl Stream<'_> {
    /// The routes of the rows that were read ahead, as far as the client can tell them.
    pub fn first_routes(&self, write: &LogicalWrite<'_>) -> Vec<Route> {
        let table = write.table();
        let Some(router) = Router::new(table, &write.columns.input) else {
            return Vec::new();
        };
        let groups = self
            .chunks
            .held()
            .flat_map(|chunk| router.groups_in(chunk).unwrap_or_default());
        let values = groups.filter_map(|group| router.values(&group));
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
    ) -> Result<Ingested, Failure> {
        self.load(runner, write, locked, chooser)
            .await
            .map_err(Failure::during_bulk_load)
    }

    async fn load(
        self,
        runner: &mut Runner<'_>,
        write: &LogicalWrite<'_>,
        locked: &LockedTable,
        chooser: &Chooser<'_>,
    ) -> Result<Ingested, Failure> {
        let Some(router) = Router::new(&locked.table, &write.columns.input) else {
            return Err(Failure::FallBack(Reason::new(
                "the table's partitioning has just changed",
            )));
        };
        let staging = Staging::new(write);
        runner.send(Program::of(staging.create())).await?;
        let mut destinations = Destinations::open(runner, write, locked, chooser, &staging).await?;

        progress::phase("stage the rows");
        let routing = (
            TupleRouting::new(router, write, locked, chooser),
            &mut destinations,
        );
        let copied = copy::copy(
            runner,
            self.session,
            write,
            &staging,
            self.chunks,
            Some(routing),
        )
        .await?;
        if copied.rows.count > 0 {
            runner.list([staging.copy(CopyFormat::Binary)]);
        }

        let staged = check(runner, write, copied.rows).await?;
        let streamed = destinations.close(runner, copied.staged_values).await?;
        Ok(Ingested {
            bound: None,
            staged,
            delivery: Delivery::Streamed,
            streamed: Some(streamed),
            warnings: copied.warnings,
        })
    }
}
