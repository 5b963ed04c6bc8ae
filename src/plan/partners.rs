//! A table's partners are the tables that it refers to, with their partitions, and those that refer
//! to it.
//!
//! ATTACH locks them against writers. It would wait in their lock queues for as long as it takes,
//! and might close a circle there. So a write takes those locks first, in tries.

use std::time::Duration;

use super::changes::Changes;
use super::failure::{Failure, Hold, Remedy};
use super::locked::LockedTable;
use super::logical::LogicalWrite;
use super::program::Program;
use super::step::{Effect, Step};
use super::table_locks::TableLocks;
use super::{locks, settings};
use crate::sql::{Expr, FindPartners, LockMode, Set};
use crate::syntax::name::{Ident, TableName};

/// Long enough for the locks that Postgres holds for a moment, as to add a page to a table.
const INSTANT: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Partners {
    /// LOCK needs a privilege that ATTACH does not, so the others are left to ATTACH.
    pub lockable: Vec<TableName>,
    /// Whether one of the others refers to the table.
    pub has_other_referrer: bool,
    /// Whether a hold also keeps out the sessions that only lock the partners' rows. That is the
    /// last resort, since the check of any foreign key to them is among those.
    pub excludes_row_locks: bool,
}

/// The partners of the write's table, and of these of its partitions.
pub(crate) fn of(write: &LogicalWrite<'_>, tables: &[TableName]) -> Program<'static, Partners> {
    let traits = &write.table().traits;
    let has_referrer = !traits.referrers.is_empty();
    // A script may be run by another role. Citus has its own order for locks on its workers.
    if !(has_referrer || traits.has_foreign_key)
        || write.creates()
        || write.context.is_script
        || write.is_distributed()
    {
        return Program::ready(Partners {
            has_other_referrer: has_referrer,
            ..Partners::default()
        });
    }
    find(tables)
}

/// The partners of these tables. Their names and the role's rights are in no cached snapshot.
pub(crate) fn find(tables: &[TableName]) -> Program<'static, Partners> {
    let name = |table: &TableName| Expr::literal(&table.to_string());
    let query = FindPartners {
        tables: &tables.iter().map(name).collect::<Vec<_>>(),
    };
    let purpose = "find the tables that share a foreign key with the table";
    let step = Step::new(purpose, query, Effect::Probe);
    Program::query(step, Partners::default(), |rows| {
        let mut partners = Partners::default();
        for row in rows {
            let is_lockable: bool = row.get(2)?;
            let is_referrer: bool = row.get(3)?;
            if is_lockable {
                partners.lockable.push(TableName {
                    schema: Ident::new(row.get::<&str>(0)?),
                    name: Ident::new(row.get::<&str>(1)?),
                });
            } else if is_referrer {
                partners.has_other_referrer = true;
            }
        }
        Ok(partners)
    })
}

/// Goes before any stronger lock on the partners.
pub(crate) fn reserve(partners: &Partners) -> Option<Step> {
    (!partners.lockable.is_empty()).then(|| locks::reserve(&as_attach_does(partners)))
}

/// Takes the locks that ATTACH is about to need.
pub(crate) fn lock(partners: &Partners) -> Program<'static, ()> {
    let Some(reserve) = reserve(partners) else {
        return Program::nothing();
    };
    let purpose = "keep writers out of the tables that share a foreign key, as ATTACH does";
    Program::of([reserve, locks::in_tries(purpose, as_attach_does(partners))])
}

fn as_attach_does(partners: &Partners) -> TableLocks {
    let mode = LockMode::ShareRowExclusive;
    TableLocks::new(Vec::new(), mode).with_partners(&partners.lockable, mode)
}

/// Has the mode's `statements` give way where they would wait for a row, if the write has locked
/// partners. The row's session may be waiting for one of those, and would be the deadlock's victim.
pub(crate) fn without_waiting<'a>(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    statements: Program<'a, Changes>,
) -> Program<'a, Changes> {
    if !locked.holds_partners {
        return statements;
    }
    let remedy = match (locked.lock.hold, locked.lock.excludes_everyone) {
        (Hold::Nothing, _) => Remedy::HoldEarlier,
        // The row is not the table's, but may be one that it refers to.
        (_, false) => Remedy::LockTable,
        (_, true) => return statements,
    };
    let wait_for = |purpose, timeout| {
        let settings = &[settings::lock_timeout(timeout)];
        Program::from(Step::new(purpose, Set { settings }, Effect::Setting))
    };
    let give_way = move |failure| match failure {
        Failure::Fatal(cause) if cause.code() == "55P03" => Failure::Retry { cause, remedy },
        failure => failure,
    };
    wait_for("wait for no other session's rows", INSTANT)
        .then(statements.map_failure(give_way))
        .followed_by(wait_for(
            "wait for locks as before",
            write.load.lock_timeout,
        ))
}
