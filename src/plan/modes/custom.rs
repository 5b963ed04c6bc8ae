//! A mode that the user has written. Nothing is known of its statements but their action.

use std::sync::Arc;

use super::operation::Operation;
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::dml::counter::Reach;
use crate::plan::dml::insert::target_alias;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::hazard::HazardKind;
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::{Obstacles, Reason};
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, KeyRule, ModeRules};
use crate::request::mode::{Action, CustomMode, Mode, ModeContext, OnDuplicate};
use crate::sql::expr;
use crate::syntax::name::Ident;

impl Operation for Arc<dyn CustomMode> {
    fn rules(&self, _: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::Identifies,
            on_duplicate: Some(OnDuplicate::Fail),
            keeps_first: false,
            conditions: Conditions::None,
            clauses: Vec::new(),
            deletes: Deletes::ByStatement,
            stores_rows: true,
            can_share: false,
            keeps_versions: false,
            own_columns: self.own_columns().map(str::to_owned),
        }
    }

    fn check(&self, _: &LogicalWrite<'_>) -> Result<()> {
        Ok(())
    }

    fn sharing(&self, _: &LogicalWrite<'_>) -> Sharing {
        Sharing::Exclusive
    }

    fn obstacles(&self, _: &LogicalWrite<'_>) -> Obstacles {
        Obstacles::all(Reason::new("a custom mode has statements of its own"))
    }

    fn classify<'a>(&self, _: Operands<'a>) -> Program<'a, Option<Classified>> {
        Program::ready(None)
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        let write = dml.operands.write;
        let table = &dml.operands.table().name;
        let quoted = |names: &[Ident]| names.iter().map(ToString::to_string).collect();
        let context = ModeContext {
            target: table.to_string(),
            staging: dml.operands.input.to_string(),
            columns: quoted(&write.columns.stored),
            key: quoted(&write.key.target),
        };
        let mut programs = Vec::new();
        for (number, statement) in (1..).zip(CustomMode::statements(&**self, &context)?) {
            let origin = format!("statement {number} of mode {}", self.name());
            let sql = expr::statement(&statement.sql, origin.as_str())?.to_string();
            let purpose = format!("run {origin}");
            let mut program = dml.counter().statement(
                &purpose,
                &sql,
                &target_alias(),
                statement.action,
                Reach::Unknown,
            );
            if statement.action == Action::Delete {
                let hazard = format!("{origin} deletes rows of {}", table.plainly());
                program = program.hazard(HazardKind::DeletesRows, hazard);
            }
            programs.push(program);
        }
        Ok(Program::all(programs).map(Changes::sum))
    }
}
