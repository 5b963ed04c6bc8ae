//! Matches input rows with the table's, and does with each what its clauses say.

use super::operation::{Operation, of_input};
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::citus;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::dml::{classify, merge};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::{Obstacles, Reason};
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, IndexRule, KeyRule, ModeRules};
use crate::report::Method;
use crate::request::mode::Mode;

pub(super) struct Merge;

impl Operation for Merge {
    fn rules(&self, mode: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::Matches(IndexRule::Plain),
            on_duplicate: None,
            keeps_first: false,
            conditions: Conditions::Any,
            clauses: mode.clauses(),
            deletes: Deletes::ByClause,
            stores_rows: true,
            can_share: false,
            keeps_versions: false,
            own_columns: None,
        }
    }

    fn check(&self, _: &LogicalWrite<'_>) -> Result<()> {
        Ok(())
    }

    fn sharing(&self, _: &LogicalWrite<'_>) -> Sharing {
        Sharing::Exclusive
    }

    fn obstacles(&self, write: &LogicalWrite<'_>) -> Obstacles {
        let why = if write.key.pairs_different_columns() {
            "the key pairs different columns".to_owned()
        } else if let Some(option) = write.load.mode.update.given() {
            format!("{} is given", option.flag())
        } else if !write.stores_rows_as_given() && !write.columns.is_sparse {
            "the mode has conditions or clauses".to_owned()
        } else {
            return of_matching(write);
        };
        Obstacles::all(Reason::new(why))
    }

    fn classify<'a>(&self, operands: Operands<'a>) -> Program<'a, Option<Classified>> {
        if operands.write.is_distributed() {
            citus::classify::classify(operands)
        } else {
            classify::classify(operands)
        }
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        Ok(if dml.operands.write.is_distributed() {
            citus::merge::statements(dml)
        } else {
            merge::statements(dml)
        })
    }
}

/// The obstacles of a mode that matches rows, and stores each unmatched one as it is.
pub(super) fn of_matching(write: &LogicalWrite<'_>) -> Obstacles {
    if write.key.arbiter.is_some() {
        return Obstacles::all(Reason::new("only --key-index says which rows match"));
    }
    // The rows of a new partition can match nothing, so those may still be attached.
    let mode = write.load.mode.name();
    let reason = Reason::new(format!("mode {mode} compares each row with the table's"));
    let mut obstacles = of_input(write);
    obstacles.add(Obstacles::against(Method::Copy, reason));
    obstacles
}
