//! The user's table for the rows that are set aside.

use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::plan::ddl;
use crate::plan::logical::LogicalWrite;
use crate::plan::step::{Effect, Step};
use crate::sql::rejects::{CreateRejects, InsertRejects};
use crate::syntax::name::{Ident, listed};
use crate::table::CatalogSnapshot;

/// A table of the user's own making needs the first, and gets those of the others that it has.
const REQUIRED: [&str; 4] = ["file", "line", "raw", "reason"];
const OPTIONAL: [&str; 3] = ["rejected_at", "table_name", "run_id"];

/// The steps that make the table, if it is missing.
pub(crate) fn create(write: &LogicalWrite<'_>, found: &CatalogSnapshot) -> Result<Vec<Step>> {
    let table = &found.name;
    let name = table.plainly();
    if *table == write.table().name {
        return Err(Error::invalid_options(message!(
            "{} names {name}, which is the table to write. Name another",
            OptionName::Rejects
        )));
    }
    if found.table.is_some() {
        return Ok(Vec::new());
    }
    if write.load.target.no_create {
        return Err(Error::unsupported(message!(
            "{name} does not exist, and {} forbids creating it",
            OptionName::NoCreate
        )));
    }
    let mut steps = Vec::new();
    if !found.schema_exists {
        steps.extend(ddl::create_schema(&table.schema));
    }
    steps.push(Step::new(
        format!("create table {name}"),
        CreateRejects { table },
        Effect::Define,
    ));
    Ok(steps)
}

/// The statement that adds to it.
pub(crate) fn insert(found: &CatalogSnapshot) -> Result<Step> {
    let has = |name: &&str| {
        let table = found.table.as_ref();
        table.is_none_or(|table| table.column(&Ident::new(*name)).is_some())
    };
    if !REQUIRED.iter().all(has) {
        let name = found.name.plainly();
        let required = listed(REQUIRED);
        let message = message!(
            "{} names {name}, which lacks some of the columns {required}. Name a table that does \
             not exist yet, and it is made",
            OptionName::Rejects
        );
        return Err(Error::of(ErrorKind::SchemaMismatch, message));
    }
    let insert = InsertRejects {
        table: &found.name,
        columns: &Vec::from_iter(OPTIONAL.into_iter().chain(REQUIRED).filter(has)),
    };
    Ok(Step::new("set the bad rows aside", insert, Effect::Record))
}
