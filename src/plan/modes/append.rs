//! Adds the rows.

use super::operation::{Operation, of_input};
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::dml::insert;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Obstacles;
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, KeyRule, ModeRules};
use crate::request::mode::Mode;

pub(super) struct Append;

impl Operation for Append {
    fn rules(&self, _: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::None,
            on_duplicate: None,
            keeps_first: false,
            conditions: Conditions::None,
            clauses: Vec::new(),
            deletes: Deletes::Nothing,
            stores_rows: true,
            can_share: true,
            keeps_versions: false,
            own_columns: None,
        }
    }

    fn check(&self, _: &LogicalWrite<'_>) -> Result<()> {
        Ok(())
    }

    fn sharing(&self, _: &LogicalWrite<'_>) -> Sharing {
        Sharing::OwnRows
    }

    fn obstacles(&self, write: &LogicalWrite<'_>) -> Obstacles {
        of_input(write)
    }

    fn classify<'a>(&self, _: Operands<'a>) -> Program<'a, Option<Classified>> {
        Program::ready(None)
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        Ok(insert::staged_rows(dml))
    }
}
