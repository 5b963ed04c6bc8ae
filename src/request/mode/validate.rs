//! Refuses the settings that do not apply to a mode, or contradict each other.

use super::{Action, Case, Clause, Kind, Mode, OnDuplicate};
use crate::error::{Error, Result};

impl Mode {
    pub(crate) fn validate(&self) -> Result<()> {
        if self.empty_key && self.key.is_empty() {
            return Err(Error::invalid_options(
                "the key's list of columns is empty. Name them, or give PRIMARY_KEY",
            ));
        }
        let merge = matches!(self.kind, Kind::Merge);
        let custom = matches!(self.kind, Kind::Custom(_));
        let keyed = self.matches_rows() || (custom && !self.key.is_empty());
        let takes_key = !matches!(self.kind, Kind::Append | Kind::Overwrite);
        let keyed_modes = "upsert, merge and sync";
        let settings = [
            (
                "--key",
                !self.key.is_empty(),
                takes_key,
                "recreate-partition, upsert, merge and sync",
            ),
            (
                "--key TARGET=SOURCE",
                self.key.iter().any(|(target, source)| target != source),
                merge,
                "merge",
            ),
            (
                "--on-duplicate",
                self.on_duplicate.is_some(),
                keyed,
                keyed_modes,
            ),
            ("--order-by", self.order_by.is_some(), keyed, keyed_modes),
            ("--null-keys", self.null_keys.is_some(), keyed, keyed_modes),
            (
                "--update-if",
                self.update_if.is_some(),
                merge || matches!(self.kind, Kind::Upsert),
                "upsert and merge",
            ),
            ("--delete-if", self.delete_if.is_some(), merge, "merge"),
            ("--insert-if", self.insert_if.is_some(), merge, "merge"),
            ("--delete-missing", self.delete_missing, merge, "merge"),
            (
                "--delete-missing-if",
                self.delete_missing_if.is_some(),
                merge,
                "merge",
            ),
            ("a `when` clause", !self.when.is_empty(), merge, "merge"),
        ];
        if let Some((setting, .., modes)) = settings
            .iter()
            .find(|(_, given, applies, _)| *given && !applies)
        {
            let mode = self.name();
            return Err(Error::invalid_options(format!(
                "{setting} does not apply to mode {mode}, only to {modes}"
            )));
        }

        let shorthand = [
            &self.update_if,
            &self.delete_if,
            &self.insert_if,
            &self.delete_missing_if,
        ];
        let shorthand =
            self.delete_missing || shorthand.iter().any(|condition| condition.is_some());
        let clashes = [
            ("--on", "--key", self.on.is_some() && !self.key.is_empty()),
            (
                "--on",
                "--null-keys",
                self.on.is_some() && self.null_keys.is_some(),
            ),
            (
                "--order-by",
                "--on-duplicate fail",
                self.order_by.is_some() && self.on_duplicate == Some(OnDuplicate::Fail),
            ),
            (
                "--delete-missing",
                "--delete-missing-if",
                self.delete_missing && self.delete_missing_if.is_some(),
            ),
            (
                "`when` clauses",
                "flags such as --update-if",
                shorthand && !self.when.is_empty(),
            ),
        ];
        if let Some((one, other, _)) = clashes.iter().find(|(.., both)| *both) {
            return Err(Error::invalid_options(format!(
                "{one} and {other} contradict each other. Give one of them"
            )));
        }

        for (position, clause) in self.when.iter().enumerate() {
            if let Some(fault) = fault(clause, &self.when[..position]) {
                return Err(Error::invalid_options(format!(
                    "clause {} ({}) {fault}",
                    position + 1,
                    clause.case.name()
                )));
            }
        }
        Ok(())
    }
}

fn fault(clause: &Clause, earlier: &[Clause]) -> Option<&'static str> {
    if earlier
        .iter()
        .any(|other| other.case == clause.case && other.condition.is_none())
    {
        return Some(
            "can never run, because an earlier one of its case has no condition. Put that one last",
        );
    }
    match (clause.case, clause.action, clause.set.is_empty()) {
        (Case::NotMatched, Action::Update | Action::Delete, _) => {
            Some("has no target row, so it can only insert or do nothing")
        }
        (Case::Matched | Case::NotMatchedBySource, Action::Insert, _) => {
            Some("has a target row, so it can only update, delete or do nothing")
        }
        (Case::NotMatchedBySource, Action::Update, true) => {
            Some("has no input row to update from. Give it `set`")
        }
        (_, Action::Delete | Action::Nothing, false) => {
            Some("has `set`, which only an update or an insert takes")
        }
        _ => None,
    }
}
