//! A merge that also deletes the rows which the input lacks.

use super::merge::Merge;
use super::operation::Operation;
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Obstacles;
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, IndexRule, KeyRule, ModeRules};
use crate::request::mode::{Action, Clause, Mode, OnDuplicate};

pub(super) struct Sync;

impl Operation for Sync {
    fn rules(&self, mode: &Mode) -> ModeRules {
        let mut clauses = mode.clauses();
        clauses.push(Clause::not_matched_by_source(Action::Delete));
        ModeRules {
            key: KeyRule::Matches(IndexRule::UniqueIfPossible),
            on_duplicate: Some(OnDuplicate::Fail),
            keeps_first: false,
            conditions: Conditions::None,
            clauses,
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
        Merge.obstacles(write)
    }

    fn classify<'a>(&self, operands: Operands<'a>) -> Program<'a, Option<Classified>> {
        Merge.classify(operands)
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        Merge.statements(dml)
    }
}
