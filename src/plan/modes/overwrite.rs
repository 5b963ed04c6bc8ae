//! Replaces all rows, or those inside a predicate.

use super::operation::{Operation, of_input};
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::citus;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::dml::{insert, replace};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Obstacles;
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, KeyRule, ModeRules};
use crate::request::mode::Mode;

pub(super) struct Overwrite;

impl Operation for Overwrite {
    fn rules(&self, _: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::None,
            on_duplicate: None,
            keeps_first: false,
            conditions: Conditions::None,
            clauses: Vec::new(),
            deletes: Deletes::Scope,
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
        of_input(write)
    }

    fn classify<'a>(&self, _: Operands<'a>) -> Program<'a, Option<Classified>> {
        Program::ready(None)
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        let delete = if dml.operands.write.is_distributed() {
            citus::replace::delete_scope(dml)
        } else {
            replace::delete_scope(dml.counter(), dml.swapped)
        };
        Ok(delete.plus(insert::staged_rows(dml)))
    }
}
