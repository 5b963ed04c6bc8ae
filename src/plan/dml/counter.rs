//! Has a statement say how many rows it wrote, and in which partitions.

use super::following;
use crate::plan::changes::Changes;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::routing::{self, Route};
use crate::plan::step::{Effect, Step};
use crate::plan::{returned, tally};
use crate::request::mode::Action;
use crate::sql::{Expr, Returning};
use crate::syntax::name::Ident;

/// The partitions that a statement writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Just those that the staged rows were routed to.
    Routes,
    /// Only the statement can tell.
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct Counter<'a> {
    pub write: &'a LogicalWrite<'a>,
    pub locked: &'a LockedTable,
    /// `None` if nobody has looked where the rows go.
    pub routes: Option<&'a [Route]>,
}

impl<'a> Counter<'a> {
    /// A statement of one action, which calls the table `alias`. It gets a RETURNING clause if its
    /// tag is not enough.
    ///
    /// A row that an UPDATE moves is seen only in the partition where it arrives.
    pub fn statement(
        self,
        purpose: &str,
        sql: &str,
        alias: &Ident,
        action: Action,
        reach: Reach,
    ) -> Program<'a, Changes> {
        self.joining(purpose, sql, alias, action, reach, None)
    }

    /// The same for a statement whose RETURNING clause can name the input `row`.
    pub fn joining(
        self,
        purpose: &str,
        sql: &str,
        alias: &Ident,
        action: Action,
        reach: Reach,
        row: Option<Expr>,
    ) -> Program<'a, Changes> {
        let table = &self.locked.table;
        let wanted = self.write.wanted.as_ref();
        // A trigger may drop a row, and a sequence may put it anywhere.
        let is_unknowable = |key| routing::is_unknowable(self.write, table, key);
        let follows_routes = reach == Reach::Routes
            && self.routes.is_some()
            && !table.traits.row_triggers
            && !table.tree.keys.iter().any(is_unknowable);
        let is_tag_enough = follows_routes || !table.tree.is_partitioned();
        if (is_tag_enough && wanted.is_none()) || self.write.context.is_script {
            return self.by_tag(Step::new(purpose, sql, Effect::Write), action);
        }
        let mut returned = tally::returned(table, alias);
        returned.extend(wanted.map(|wanted| match action {
            Action::Delete => returned::pack(row, Some(wanted.image(alias)), None),
            _ => following::inserted(wanted),
        }));
        let written = &Expr::word("written");
        let returning = Returning {
            statement: sql,
            returned: &returned,
            tallies: &[tally::of_statement(table, wanted, written, action)],
        };
        self.by_tally(Step::new(purpose, returning, Effect::Write))
    }

    /// A step whose command tag counts rows of this action.
    pub fn by_tag(self, step: Step, action: Action) -> Program<'a, Changes> {
        Program::count(step, Changes::unknown(), move |rows| {
            Ok(self.credit(action, rows))
        })
    }

    /// A step that returns a [tally](crate::plan::tally).
    pub fn by_tally(self, step: Step) -> Program<'a, Changes> {
        Program::query(step, Changes::unknown(), move |rows| {
            tally::read(self.locked, self.write.wanted.as_ref(), rows)
        })
    }

    /// For rows whose statement did not say where they lie. Inserted and updated ones went where
    /// they were routed. Whoever deletes rows of a partitioned table accounts for their partitions.
    pub fn credit(self, action: Action, rows: u64) -> Changes {
        let mut changes = Changes::default();
        if rows == 0 {
            return changes;
        }
        changes.rows.add(action, rows);
        if !self.locked.table.tree.is_partitioned() {
            changes.mark(self.locked, 0, &[]);
        } else if matches!(action, Action::Insert | Action::Update) {
            changes.mark_routes(self.locked, self.routes.unwrap_or_default());
        }
        changes
    }
}
