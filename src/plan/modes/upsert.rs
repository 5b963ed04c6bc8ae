//! Updates by a unique key and inserts the rest. It is INSERT ON CONFLICT where that can do it, and
//! else a merge.

use super::merge::Merge;
use super::operation::Operation;
use crate::error::{Error, OptionName, Result, message};
use crate::plan::changes::Changes;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::dml::{on_conflict, upsert_by_join};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Obstacles;
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, IndexRule, KeyRule, ModeRules};
use crate::request::mode::{Mode, OnDuplicate};

pub(super) struct Upsert;

impl Operation for Upsert {
    fn rules(&self, mode: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::Matches(IndexRule::Arbiter),
            on_duplicate: Some(OnDuplicate::Last),
            keeps_first: false,
            conditions: Conditions::UpdateIf,
            clauses: mode.clauses(),
            deletes: Deletes::Nothing,
            stores_rows: true,
            can_share: true,
            keeps_versions: false,
            own_columns: None,
        }
    }

    fn check(&self, write: &LogicalWrite<'_>) -> Result<()> {
        let Some(index) = &write.key.arbiter else {
            return Ok(());
        };
        // Duplicates would be judged by NULL, and not by the default that the index sees.
        let sparse = || message!("{} is given", OptionName::Sparse);
        let obstacle = write.columns.is_sparse.then(sparse);
        let Some(obstacle) = obstacle.or_else(|| on_conflict::obstacle(write)) else {
            return Ok(());
        };
        let name = index.name.as_str();
        Err(Error::unsupported(message!(
            "rows cannot be matched by {} {name}, because {}. Change that, or use {} merge with \
             the index's condition in {}",
            OptionName::KeyIndex,
            obstacle,
            OptionName::Mode,
            OptionName::On
        )))
    }

    fn sharing(&self, write: &LogicalWrite<'_>) -> Sharing {
        if on_conflict::is_possible(write) {
            Sharing::OwnRows
        } else {
            Sharing::Exclusive
        }
    }

    fn obstacles(&self, write: &LogicalWrite<'_>) -> Obstacles {
        Merge.obstacles(write)
    }

    fn classify<'a>(&self, operands: Operands<'a>) -> Program<'a, Option<Classified>> {
        if on_conflict::is_possible(operands.write) {
            Program::ready(None)
        } else {
            Merge.classify(operands)
        }
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        if on_conflict::is_possible(dml.operands.write) {
            Ok(upsert_by_join::statements(dml).unwrap_or_else(|| on_conflict::statements(dml)))
        } else {
            Merge.statements(dml)
        }
    }
}
