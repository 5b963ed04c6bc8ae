//! Inserts the rows whose unique key is new. It is INSERT ON CONFLICT DO NOTHING where that can do
//! it, and else a merge.

use super::merge::{Merge, of_matching};
use super::operation::{Operation, skipping_rest};
use super::upsert::Upsert;
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::dml::on_conflict;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Obstacles;
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, IndexRule, KeyRule, ModeRules};
use crate::request::mode::{Action, Clause, Mode, OnDuplicate};

pub(super) struct InsertNew;

impl Operation for InsertNew {
    fn rules(&self, _: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::Matches(IndexRule::Arbiter),
            on_duplicate: Some(OnDuplicate::Last),
            keeps_first: true,
            conditions: Conditions::None,
            clauses: vec![Clause::not_matched(Action::Insert)],
            deletes: Deletes::Nothing,
            stores_rows: true,
            can_share: true,
            keeps_versions: false,
            own_columns: None,
        }
    }

    fn check(&self, write: &LogicalWrite<'_>) -> Result<()> {
        Upsert.check(write)
    }

    fn sharing(&self, write: &LogicalWrite<'_>) -> Sharing {
        Upsert.sharing(write)
    }

    fn obstacles(&self, write: &LogicalWrite<'_>) -> Obstacles {
        of_matching(write)
    }

    fn classify<'a>(&self, operands: Operands<'a>) -> Program<'a, Option<Classified>> {
        Upsert.classify(operands)
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        if !on_conflict::is_possible(dml.operands.write) {
            return Merge.statements(dml);
        }
        Ok(on_conflict::insert_new(dml).map(move |changes| skipping_rest(changes, dml.rows)))
    }
}
