//! What in the catalog could tell how rows come into a table, and which shortcuts that rules out.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::plan::context::TransactionOwner;
use crate::plan::failure::Failure;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::{Obstacles, Reason};
use crate::plan::program::Program;
use crate::plan::rules::Deletes;
use crate::plan::step::{Effect, Step};
use crate::sql::Expr;
use crate::syntax::name::Literal;
use crate::table::Table;

#[derive(askama::Template)]
#[template(path = "bulk/observers.sql")]
struct FindObservers<'a> {
    family: &'a [u32],
    schema: Literal<'a>,
    absent: &'a [Expr],
}

/// A report names the first of these that is in a method's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Observer {
    BeforeInsertTrigger,
    AfterInsertTrigger,
    InsertStatementTrigger,
    UpdateStatementTrigger,
    /// After an UPDATE or a DELETE.
    AfterChangeTrigger,
    OtherTrigger,
    SelfReference,
    UnvalidatedForeignKey,
    ForeignKey,
    DeferrableConstraint,
    /// Its policies restrict this role.
    ActiveRowSecurity,
    RowSecurity,
    Rule,
    UnstableCheck,
    /// One that an input row can fail though its match has passed: it reads a column that the input
    /// lacks, or is not valid yet.
    CheckBeyondMatch,
    GeneratingPartition,
    Publication,
    Subscription,
    DecodingSlot,
    MissingPrivilege,
}

/// A way to write rows that is faster than the mode's plain statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shortcut {
    /// One COPY into the table, of all the rows in the input's order.
    OneCopy,
    /// Any number of them, in any order.
    ManyCopies,
    Attach,
    /// The same in a mode that matches rows, which attaches after its updates and deletes.
    AttachLate,
    Swap,
    /// An upsert that updates by a join, and inserts without ON CONFLICT.
    Join,
    /// Leaving out the rows that the table has already.
    Comparison,
}

impl Observer {
    /// The shortcuts that it could not tell from the plain statements.
    fn allows(self) -> &'static [Shortcut] {
        use Shortcut::{Attach, AttachLate, Comparison, Join, ManyCopies, OneCopy, Swap};
        match self {
            // ON CONFLICT fires it for matched rows too.
            Self::BeforeInsertTrigger => &[OneCopy],
            // These act at the end of a statement, and expect all its rows then.
            Self::AfterInsertTrigger | Self::SelfReference => &[OneCopy, Join, Comparison],
            Self::InsertStatementTrigger => &[OneCopy, Comparison],
            // These may look at the table, and would find the rows that the statement has inserted.
            Self::UpdateStatementTrigger => &[OneCopy, ManyCopies, Attach, Comparison],
            Self::AfterChangeTrigger => &[OneCopy, ManyCopies, Attach, Join, Comparison],
            // ATTACH checks the constraints for all rows at once. A swap would drop their triggers.
            Self::OtherTrigger | Self::ForeignKey | Self::DeferrableConstraint => {
                &[OneCopy, ManyCopies, Attach, AttachLate, Join, Comparison]
            }
            // ON CONFLICT tries it on the row to insert, even if it then finds a match.
            Self::CheckBeyondMatch => &[OneCopy, ManyCopies, Attach, AttachLate, Swap],
            // These hold for all rows that come in through the table, and for no load table.
            Self::UnvalidatedForeignKey
            | Self::RowSecurity
            | Self::Publication
            | Self::Subscription
            | Self::DecodingSlot
            | Self::MissingPrivilege => &[OneCopy, ManyCopies, Join, Comparison],
            Self::ActiveRowSecurity
            | Self::Rule
            | Self::UnstableCheck
            | Self::GeneratingPartition => &[],
        }
    }
}

/// The first of each kind that a table has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observers(pub BTreeMap<Observer, Reason>);

impl Observers {
    pub fn against(&self, shortcut: Shortcut) -> Option<Reason> {
        let mut found = self.0.iter();
        let (_, reason) = found.find(|(observer, _)| !observer.allows().contains(&shortcut))?;
        Some(reason.clone())
    }

    pub fn obstacles(&self, write: &LogicalWrite<'_>) -> Obstacles {
        // The first has a DELETE for each partition, between its COPYs. In the second, a trigger
        // would run under the time zone that the input is read in.
        let needs_many_copies = write.rules.deletes == Deletes::Groups
            || matches!(write.context.owner, TransactionOwner::Caller { .. });
        Obstacles {
            copy: self.against(match needs_many_copies {
                true => Shortcut::ManyCopies,
                false => Shortcut::OneCopy,
            }),
            attach: self.against(match write.rules.matches_rows() {
                true => Shortcut::AttachLate,
                false => Shortcut::Attach,
            }),
            swap: self.against(Shortcut::Swap),
        }
    }
}

pub(crate) fn find(write: &LogicalWrite<'_>, table: &Table) -> Program<'static, Observers> {
    let purpose = "see what could tell how the rows come in";
    query(write, table, purpose, Effect::Probe)
}

/// Falls back if the table has an observer of another kind by now. Once the rows are in, the write
/// holds locks that keep a trigger from being made until the commit.
pub(crate) fn none_has_come<'a>(
    write: &LogicalWrite<'_>,
    table: &Table,
    known: &'a Observers,
) -> Program<'a, ()> {
    let purpose = "see that nothing has come that could tell how the rows came in";
    query(write, table, purpose, Effect::Inspect).and_then(|now| {
        let mut found = now.0.into_iter();
        match found.find(|(observer, _)| !known.0.contains_key(observer)) {
            Some((_, reason)) => Err(Failure::FallBack(reason)),
            None => Ok(()),
        }
    })
}

fn query<'a>(
    write: &LogicalWrite<'_>,
    table: &Table,
    purpose: &str,
    effect: Effect,
) -> Program<'a, Observers> {
    let names = table.columns.iter().map(|column| &column.name);
    let absent: Vec<Expr> = names
        .filter(|name| !write.stores(name))
        .map(|name| Expr::literal(name.as_str()))
        .collect();
    let sql = FindObservers {
        family: &table.tree.oids(),
        // A table that a plan has not made has no oid, but its schema may be published.
        schema: Literal(table.name.schema.as_str()),
        absent: &absent,
    };
    let step = Step::new(purpose, sql, effect);
    Program::query(step, Observers::default(), |rows| {
        let mut found = BTreeMap::new();
        for row in rows {
            let kind: &str = row.get(0)?;
            let observer = serde_json::from_value(kind.into()).expect("the query names a kind");
            found.insert(observer, Reason::new(row.get::<&str>(1)?));
        }
        Ok(Observers(found))
    })
}
