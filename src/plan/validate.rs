//! Refuses the options that do not apply to a mode or contradict each other, whatever the source
//! and the table are.

use super::modes;
use super::rules::{Conditions, Deletes, IndexRule, KeyRule, ModeRules};
use crate::error::{Error, Message, OptionName, Result, message};
use crate::request::load::{Limit, Load, Strategy};
use crate::request::mode::{Action, Case, Clause, Mode, OnDuplicate};
use crate::request::shaping::Shaping;
use crate::request::target::Target;
use crate::syntax::name::Ident;

const MOST_RUN_ID_BYTES: usize = 1000;
/// A writer's own pool has room for them, beside the write's connection.
const MOST_JOBS: usize = 12;

pub(crate) fn load(load: &Load) -> Result<()> {
    let mode = &load.mode;
    let rules = modes::of(mode).rules(mode);
    if mode.empty_key && mode.key.is_empty() {
        return Err(Error::invalid_options(
            "the key's list of columns is empty. Name them, or give PRIMARY_KEY",
        ));
    }
    if let Some(option) = mode.update.given().filter(|_| !mode.when.is_empty()) {
        return clash("`when` clauses", option);
    }
    settings_apply(load, &rules)?;
    settings_agree(mode)?;
    for (position, clause) in mode.when.iter().enumerate() {
        if let Some(fault) = clause_fault(clause, &mode.when[..position]) {
            let number = position + 1;
            return Err(Error::invalid_options(format!(
                "clause {number} ({}) {fault}",
                clause.case.name()
            )));
        }
    }
    if load.strategy == Strategy::Swap && !rules.can_swap() {
        let modes = modes_that(mode, ModeRules::can_swap);
        return refuse(message!(
            "{} swap does not apply to this mode, only to {modes}",
            OptionName::Strategy
        ));
    }
    if !(1..=MOST_JOBS).contains(&load.jobs) {
        return refuse(message!(
            "{} takes a number from 1 to {MOST_JOBS}",
            OptionName::Jobs
        ));
    }
    if let Some(id) = &load.run_id
        && (id.trim().is_empty() || id.len() > MOST_RUN_ID_BYTES || id.contains('\0'))
    {
        return refuse(message!(
            "{} takes text of 1 to 1,000 bytes that is not blank",
            OptionName::RunId
        ));
    }
    shaping_is_whole(&load.shaping)?;
    target_agrees(&load.target)?;
    if load.changed_files.is_some() && !load.new_files {
        return needs(OptionName::ChangedFiles, OptionName::NewFiles);
    }
    rejects(load, &rules)?;
    max_delete(load, &rules)
}

fn refuse(fault: Message) -> Result<()> {
    Err(Error::invalid_options(fault))
}

fn clash(one: impl Into<Message>, other: impl Into<Message>) -> Result<()> {
    refuse(message!(
        "{} and {} contradict each other. Give one of them",
        one.into(),
        other.into()
    ))
}

fn needs(given: OptionName, lacking: OptionName) -> Result<()> {
    refuse(message!("{} needs {}. Give both", given, lacking))
}

/// The built-in modes whose rules pass the test, as `a, b and c`.
fn modes_that(mode: &Mode, test: impl Fn(&ModeRules) -> bool) -> String {
    let passing = modes::BUILT_IN
        .iter()
        .filter(|kind| test(&modes::of_kind(kind).rules(mode)));
    let names: Vec<&str> = passing.map(|kind| kind.name()).collect();
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

fn settings_apply(load: &Load, rules: &ModeRules) -> Result<()> {
    let mode = &load.mode;
    let require = |setting: Message, applies: &dyn Fn(&ModeRules) -> bool| {
        if applies(rules) {
            return Ok(());
        }
        let name = mode.name();
        let modes = modes_that(mode, applies);
        refuse(message!(
            "{} does not apply to mode {name}, only to {modes}",
            setting
        ))
    };
    let has_key = !mode.key.is_empty();
    let tells_rows_apart =
        |rules: &ModeRules| rules.matches_rows() || (rules.key == KeyRule::Identifies && has_key);
    let takes_clauses = |rules: &ModeRules| rules.conditions == Conditions::Any;

    if has_key {
        require(OptionName::Key.into(), &|rules| rules.key != KeyRule::None)?;
    }
    if mode.key.iter().any(|(target, source)| target != source) {
        require(
            message!("{} TARGET=SOURCE", OptionName::Key),
            &takes_clauses,
        )?;
    }
    for (option, is_given) in [
        (OptionName::OnDuplicate, mode.on_duplicate.is_some()),
        (OptionName::OrderBy, mode.order_by.is_some()),
    ] {
        if is_given {
            require(option.into(), &tells_rows_apart)?;
        }
    }
    if mode.null_keys.is_some() {
        require(OptionName::NullKeys.into(), &|rules| {
            tells_rows_apart(rules) || rules.needs_key()
        })?;
    }
    if mode.key_index.is_some() {
        require(OptionName::KeyIndex.into(), &|rules| {
            rules.key == KeyRule::Matches(IndexRule::Arbiter)
        })?;
    }
    if let Some(option) = mode.update.given() {
        require(option.into(), &|rules| {
            rules
                .clauses
                .iter()
                .any(|clause| clause.action == Action::Update)
        })?;
    }
    for (option, is_given) in [
        (OptionName::TruncateTable, load.target.truncate),
        (OptionName::RecreateTable, load.target.recreate),
        (OptionName::AddColumns, load.target.add_columns),
        (OptionName::WidenColumns, load.target.widen_columns),
    ] {
        if is_given {
            require(option.into(), &|rules| rules.stores_rows)?;
        }
    }
    if load.sparse {
        // A custom mode's statements would not know which values a row lacks.
        require(OptionName::Sparse.into(), &|rules| {
            rules.stores_rows && rules.deletes != Deletes::ByStatement
        })?;
    }
    if let Some(option) = mode.versioning.given() {
        require(option.into(), &|rules| rules.keeps_versions)?;
    }
    if mode.update_if.is_some() {
        require(OptionName::UpdateIf.into(), &|rules| {
            rules.conditions != Conditions::None
        })?;
    }
    for (option, is_given) in [
        (OptionName::DeleteIf, mode.delete_if.is_some()),
        (OptionName::InsertIf, mode.insert_if.is_some()),
        (OptionName::DeleteMissing, mode.delete_missing),
        (
            OptionName::DeleteMissingIf,
            mode.delete_missing_if.is_some(),
        ),
    ] {
        if is_given {
            require(option.into(), &takes_clauses)?;
        }
    }
    if !mode.when.is_empty() {
        require("a `when` clause".into(), &takes_clauses)?;
    }
    Ok(())
}

fn settings_agree(mode: &Mode) -> Result<()> {
    let [valid_from, valid_to] = mode.versioning.columns();
    if valid_from == valid_to {
        return refuse(message!(
            "{} takes two different columns",
            OptionName::ValidColumns
        ));
    }
    if mode.on.is_some() && !mode.key.is_empty() {
        return clash(OptionName::On, OptionName::Key);
    }
    if mode.on.is_some() && mode.null_keys.is_some() {
        return clash(OptionName::On, OptionName::NullKeys);
    }
    if mode.order_by.is_some() && mode.on_duplicate == Some(OnDuplicate::Fail) {
        return clash(
            OptionName::OrderBy,
            message!("{} fail", OptionName::OnDuplicate),
        );
    }
    if mode.update.only.is_some() && !mode.update.except.is_empty() {
        return clash(OptionName::UpdateOnly, OptionName::NoUpdate);
    }
    if mode.delete_missing && mode.delete_missing_if.is_some() {
        return clash(OptionName::DeleteMissing, OptionName::DeleteMissingIf);
    }
    let conditions = [
        &mode.update_if,
        &mode.delete_if,
        &mode.insert_if,
        &mode.delete_missing_if,
    ];
    let has_shorthand =
        mode.delete_missing || conditions.iter().any(|condition| condition.is_some());
    if has_shorthand && !mode.when.is_empty() {
        return clash(
            "`when` clauses",
            message!("options such as {}", OptionName::UpdateIf),
        );
    }
    Ok(())
}

fn clause_fault(clause: &Clause, earlier: &[Clause]) -> Option<&'static str> {
    if earlier
        .iter()
        .any(|other| other.case == clause.case && other.condition.is_none())
    {
        return Some(
            "can never run, because an earlier one of its case has no condition. Put that one last",
        );
    }
    let has_set = !clause.set.is_empty();
    match (clause.case, clause.action) {
        (Case::NotMatched, Action::Update | Action::Delete) => {
            Some("has no target row, so it can only insert or do nothing")
        }
        (Case::Matched | Case::NotMatchedBySource, Action::Insert) => {
            Some("has a target row, so it can only update, delete or do nothing")
        }
        (Case::NotMatchedBySource, Action::Update) if !has_set => {
            Some("has no input row to update from. Give it `set`")
        }
        (_, Action::Delete | Action::Nothing) if has_set => {
            Some("has `set`, which only an update or an insert takes")
        }
        _ => None,
    }
}

fn shaping_is_whole(shaping: &Shaping) -> Result<()> {
    let renamed = shaping
        .renamed
        .iter()
        .map(|(_, to)| (OptionName::Rename, to));
    let derived = shaping
        .derived
        .iter()
        .map(|(name, _)| (OptionName::Derive, name));
    for (option, name) in renamed.chain(derived) {
        if let Some(fault) = Ident::new(name.trim()).fault() {
            return refuse(message!("{}: {fault}", option));
        }
    }
    if shaping.timezone.is_some() && shaping.zone_setting().is_none() {
        return refuse(message!(
            "{} takes a zone such as Europe/Oslo, or an offset such as +02:00",
            OptionName::Timezone
        ));
    }
    Ok(())
}

fn target_agrees(target: &Target) -> Result<()> {
    let forbidden = |option: OptionName| {
        refuse(message!(
            "{} forbids the DDL of {}. Give one of them",
            OptionName::NoCreate,
            option
        ))
    };
    if target.truncate && target.recreate {
        return clash(OptionName::TruncateTable, OptionName::RecreateTable);
    }
    if target.distribute_by.is_some() && target.reference {
        return clash(OptionName::DistributeBy, OptionName::Reference);
    }
    if target.no_create && target.recreate {
        return forbidden(OptionName::RecreateTable);
    }
    if target.no_create && target.add_columns {
        return forbidden(OptionName::AddColumns);
    }
    if target.no_create && target.widen_columns {
        return forbidden(OptionName::WidenColumns);
    }
    if target.no_create && !target.indexes.is_empty() {
        return forbidden(OptionName::Index);
    }
    if target.indexes.iter().any(Vec::is_empty) {
        return refuse(message!("{} takes one or more columns", OptionName::Index));
    }
    Ok(())
}

fn rejects(load: &Load, rules: &ModeRules) -> Result<()> {
    let limit = match (&load.rejects, load.max_rejects) {
        (None, None) => return Ok(()),
        (Some(_), None) => return needs(OptionName::Rejects, OptionName::MaxRejects),
        (None, Some(_)) => return needs(OptionName::MaxRejects, OptionName::Rejects),
        (Some(_), Some(limit)) => limit,
    };
    let mut cases = rules.clauses.iter().map(|clause| clause.case);
    if cases.any(|case| case == Case::NotMatchedBySource) || load.mode.versioning.close_missing {
        let mode = load.mode.name();
        return refuse(message!(
            "{} does not apply to this {mode}, which would take a rejected row for one that the \
             input lacks, and remove its older self. Load a staging table with it first",
            OptionName::MaxRejects
        ));
    }
    is_percentage(OptionName::MaxRejects, limit)
}

fn is_percentage(option: OptionName, limit: Limit) -> Result<()> {
    if matches!(limit, Limit::Percent(share) if !(0.0..=100.0).contains(&share)) {
        return refuse(message!("{} takes a percentage from 0 to 100", option));
    }
    Ok(())
}

fn max_delete(load: &Load, rules: &ModeRules) -> Result<()> {
    let Some(limit) = load.max_delete else {
        return Ok(());
    };
    let mode_deletes = match rules.deletes {
        Deletes::Nothing => false,
        Deletes::ByClause => rules
            .clauses
            .iter()
            .any(|clause| clause.action == Action::Delete),
        Deletes::Scope | Deletes::Groups => true,
        Deletes::ByStatement => !rules.keeps_versions || load.mode.versioning.close_missing,
    };
    if !mode_deletes && !load.target.reloads() {
        return refuse(message!(
            "{} does not apply to a write that deletes nothing, such as an append, or a merge with \
             no clause that deletes",
            OptionName::MaxDelete
        ));
    }
    is_percentage(OptionName::MaxDelete, limit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::load as load_of;

    #[test]
    fn a_setting_that_does_not_apply_names_the_modes_that_take_it() {
        let cases = [
            (
                Mode::append().key(["id"]),
                "--key does not apply to mode append, only to recreate-partition, insert-new, upsert, merge, sync, delete and scd2",
            ),
            (
                Mode::sync(["id"]).update_if("true"),
                "--update-if does not apply to mode sync, only to upsert and merge",
            ),
            (
                Mode::upsert(["id"]).delete_missing(),
                "--delete-missing does not apply to mode upsert, only to merge",
            ),
        ];
        for (mode, expected) in cases {
            assert_eq!(
                load(&load_of(mode)).unwrap_err().message_with_flags(),
                expected
            );
        }
    }

    #[test]
    fn a_merge_takes_a_limit_on_deletes_only_with_a_clause_that_deletes() {
        let merge = Mode::merge(["id"]);
        let error = load(&load_of(merge.clone()).max_delete(1)).unwrap_err();
        assert_eq!(error.options(), [OptionName::MaxDelete]);
        assert!(error.to_string().starts_with("`max_delete` does not apply"));
        assert!(load(&load_of(merge.delete_missing()).max_delete(1)).is_ok());
    }
}
