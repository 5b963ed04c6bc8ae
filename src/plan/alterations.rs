//! What a write changes in its table beside adding columns: wider types, and new indexes.

use super::hazard::HazardKind;
use super::key::MatchKey;
use super::step::{Effect, Step};
use crate::error::{Error, OptionName, Result, message};
use crate::request::load::Load;
use crate::sql::CreateIndex;
use crate::syntax::name::{Ident, listed};
use crate::table::Table;

#[derive(Debug)]
pub(crate) struct Alterations {
    /// A warning for each column that has been widened. That is done before the rows are read.
    pub widened: Vec<String>,
    /// The columns of each index to make.
    pub indexes: Vec<Vec<Ident>>,
}

impl Alterations {
    /// With every index that the load asks for, unless a key is known to bring it.
    pub(super) fn new(load: &Load, table: &Table, key: &MatchKey) -> Result<Self> {
        let resolve = |name: &String| {
            let column = table.find(name).map(|column| column.name.clone());
            column.ok_or_else(|| {
                let choices = table.choices(name);
                Error::invalid_options(message!(
                    "{} names {name}, but the columns of the table are {choices}",
                    OptionName::Index
                ))
            })
        };
        let mut indexes = Vec::new();
        for names in &load.target.indexes {
            let columns: Vec<Ident> = names.iter().map(resolve).collect::<Result<_>>()?;
            let mut unique = table.traits.unique.iter();
            let is_a_key = (key.index.is_some() && key.target == columns)
                || unique.any(|index| index.plain && index.columns() == columns);
            if !is_a_key && !indexes.contains(&columns) {
                indexes.push(columns);
            }
        }
        Ok(Self {
            widened: Vec::new(),
            indexes,
        })
    }

    pub fn has_any(&self) -> bool {
        !self.widened.is_empty() || !self.indexes.is_empty()
    }

    pub(super) fn create_indexes(&self, table: &Table, is_new: bool) -> Vec<Step> {
        let table = &table.name;
        let create = |columns: &Vec<Ident>| {
            let purpose = format!("index ({})", listed(columns));
            let step = Step::new(purpose, CreateIndex { table, columns }, Effect::Define);
            if is_new {
                return step;
            }
            let hazard = format!("writes to {} wait until the commit", table.plainly());
            step.hazard(HazardKind::BlocksWriters, hazard)
        };
        self.indexes.iter().map(create).collect()
    }
}

/// Whether the load asks for an index that is not among the table's `existing` ones.
pub(crate) fn lacks_index(load: &Load, table: &Table, existing: &[Vec<Ident>]) -> bool {
    let exists = |names: &Vec<String>| {
        let resolve = |name: &String| Some(table.find(name)?.name.clone());
        let columns: Option<Vec<Ident>> = names.iter().map(resolve).collect();
        columns.is_some_and(|columns| existing.contains(&columns))
    };
    !load.target.indexes.iter().all(exists)
}
