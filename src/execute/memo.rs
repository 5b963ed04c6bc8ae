//! What a small write leaves for the next of its kind.

use std::collections::BTreeSet;
use std::sync::Arc;

use quick_cache::sync::Cache;

use super::flight::Unaltered;
use super::ingest::Router;
use crate::plan::bound::layout::Layout;
use crate::plan::bound::{self, MOST_ROWS};
use crate::plan::columns::ColumnMap;
use crate::plan::context::Context;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::routing::Route;
use crate::source::feed::Chunk;
use crate::table::{CatalogSnapshot, Shared};

const MOST_ROUTES_KEPT: usize = 100_000;

pub(crate) struct Memo {
    pub(super) context: Context,
    pub(super) catalog: Arc<CatalogSnapshot>,
    pub(super) columns: Shared<ColumnMap>,
    pub(super) layout: Layout,
    pub(super) unaltered: Arc<Unaltered>,
    router: Option<Router>,
    /// The route of each of the router's groups.
    routes: Cache<Vec<u8>, Route>,
}

impl Memo {
    /// `None` if the write has `read` too many rows, or has left the table other than it found it.
    pub(super) fn after(write: &LogicalWrite<'_>, locked: &LockedTable, read: u64) -> Option<Self> {
        let table = write.table();
        let is_unchanged = locked.table.traits.stamp == table.traits.stamp
            && locked.first_added == locked.table.tree.nodes.len();
        if read > MOST_ROWS as u64 || !is_unchanged || !bound::suits_write(write) {
            return None;
        }
        // The default of a partition column that a row leaves out is not in its bytes.
        let router = Router::new(table, &write.columns.input)
            .filter(|_| !write.load.sparse || !table.tree.is_partitioned());
        Some(Self {
            context: write.context,
            catalog: Arc::clone(&write.catalog),
            columns: write.columns.clone(),
            layout: Layout::of(write)?,
            unaltered: Arc::new(Unaltered::of(write)),
            router,
            routes: Cache::new(MOST_ROUTES_KEPT),
        })
    }

    /// `None` if only the server can tell.
    pub(super) fn routes(&self, chunks: &[Chunk]) -> Option<Vec<Route>> {
        let router = self.router.as_ref()?;
        let mut groups = BTreeSet::new();
        for chunk in chunks {
            groups.append(&mut router.groups_in(chunk)?);
        }
        let route = |group: Vec<u8>| {
            if let Some(route) = self.routes.get(&group) {
                return Some(route);
            }
            let route = Route::of_values(&self.columns.table.tree, router.values(&group)?);
            self.routes.insert(group, route.clone());
            Some(route)
        };
        groups.into_iter().map(route).collect()
    }
}
