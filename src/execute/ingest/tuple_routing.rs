//! Finds each streamed row's destination on the client.

use std::collections::HashMap;

use super::numbers::Numbering;
use super::router::Router;
use crate::plan::bulk::copy;
use crate::plan::chooser::{Choice, Chooser, RowOrder};
use crate::plan::failure::Failure;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::routing::Route;
use crate::report::Method;
use crate::source::feed::{Chunk, CopyFormat};

/// The position of the staging table's buffer.
pub(super) const STAGING: usize = 0;
/// A DEFAULT partition can take any number of values, and the client keeps each.
const MOST_GROUPS: usize = 100_000;

/// Where the rows with some partition values go in place of the staging table.
#[derive(Clone)]
pub(super) struct Destination {
    /// Tells it from the others of this write.
    pub id: usize,
    pub route: Route,
    pub method: Method,
}

pub(super) struct TupleRouting<'a> {
    router: &'a Router,
    locked: &'a LockedTable,
    chooser: &'a Chooser<'a>,
    pub order: RowOrder,
    numbering: Option<Numbering<'a>>,
    /// The columns to sort a direct COPY by. A load table has no index yet, and needs no order.
    pub sort_columns: Vec<usize>,
    destinations: usize,
    most_destinations: usize,
    /// The buffer for each of the router's groups.
    buffer_of: HashMap<Vec<u8>, usize>,
    /// Room to work in.
    group: Vec<u8>,
    /// The partition values of the rows that go to the staging table.
    pub staged_values: Vec<Vec<Option<String>>>,
}

impl<'a> TupleRouting<'a> {
    pub fn new(
        router: &'a Router,
        write: &LogicalWrite<'_>,
        locked: &'a LockedTable,
        chooser: &'a Chooser<'a>,
        numbering: Option<Numbering<'a>>,
    ) -> Self {
        let order = chooser.row_order(locked);
        let sort_columns = if chooser.copies_directly() && order == RowOrder::Any {
            copy::sort_columns(write, locked)
        } else {
            Vec::new()
        };
        let most_new = write.load.target.max_new_partitions;
        Self {
            router,
            locked,
            chooser,
            order,
            numbering,
            sort_columns,
            destinations: 0,
            most_destinations: most_new.saturating_add(locked.table.tree.nodes.len()),
            buffer_of: HashMap::new(),
            group: Vec::new(),
            staged_values: Vec::new(),
        }
    }

    /// The chunk as it is to be sent.
    pub async fn admit(&mut self, chunk: Chunk) -> Result<Chunk, Failure> {
        match &self.numbering {
            Some(numbering) => numbering.number(chunk).await,
            None => Ok(chunk),
        }
    }

    /// The position of the row's buffer, and its destination if it is the first to go there.
    pub fn buffer_for(
        &mut self,
        row: &[u8],
        format: CopyFormat,
    ) -> Result<(usize, Option<Destination>), Failure> {
        self.router
            .group(row, format, &mut self.group)
            .ok_or_else(unreadable)?;
        if let Some(at) = self.buffer_of.get(&self.group) {
            return Ok((*at, None));
        }
        if self.buffer_of.len() >= MOST_GROUPS || self.destinations > self.most_destinations {
            let reason = Reason::new("the input has too many partition values");
            return Err(Failure::FallBack(reason));
        }
        let values = self.router.values(&self.group).ok_or_else(unreadable)?;
        let route = Route::of_values(&self.locked.table.tree, values);
        let method = self.method_for(&route)?;
        if method == Method::Dml {
            self.staged_values.push(route.values);
            self.buffer_of.insert(self.group.clone(), STAGING);
            return Ok((STAGING, None));
        }
        self.destinations += 1;
        let id = self.destinations;
        let at = match self.order {
            RowOrder::Any | RowOrder::Numbered => id,
            RowOrder::Input | RowOrder::OneCopy => STAGING + 1,
        };
        self.buffer_of.insert(self.group.clone(), at);
        Ok((at, Some(Destination { id, route, method })))
    }

    /// Falls back if the rows on `route` would have to be staged, and so to leave their order.
    pub fn method_for(&self, route: &Route) -> Result<Method, Failure> {
        match self.chooser.choose_for(self.locked, route) {
            Choice {
                method: Method::Dml,
                why: Some(why),
            } if self.order != RowOrder::Any => Err(Failure::FallBack(why)),
            choice => Ok(choice.method),
        }
    }
}

fn unreadable() -> Failure {
    let why = "only the server can read one of the partition values";
    Failure::FallBack(Reason::new(why))
}
