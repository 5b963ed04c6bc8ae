//! Refuses a job that no event could ever run. An upstream table that does not exist yet passes.

use super::file::Job;
use super::options::lookalikes;
use crate::api::writer::Writer;
use crate::error::{Error, Result};
use crate::request::variables::{self, Variables};
use crate::syntax::name::listed;
use crate::table::{PartitionStrategy, Table};

pub(super) async fn check(job: &Job, writer: &Writer) -> Result<()> {
    for name in &job.on_update {
        let Some(mut table) = writer.look_up(name).await?.table else {
            continue;
        };
        table.settle(&[])?;
        let checked = check_kind(&table).and_then(|()| check_variables(job, &table));
        checked.map_err(|error| error.at(job.path.display()))?;
    }
    Ok(())
}

fn check_kind(table: &Table) -> Result<()> {
    let name = table.name.plainly();
    let fault = match (&table.traits.root, table.traits.kind) {
        (Some(root), _) => format!(
            "is a partition. Its events are those of {}, so name that",
            root.plainly()
        ),
        (None, 'r' | 'p') => return Ok(()),
        (None, 'v' | 'm') => {
            "is a view, which no write makes events for. Name the tables that it reads".to_owned()
        }
        (None, _) => "is no table that pgwright can write, so it has no events".to_owned(),
    };
    Err(Error::invalid_options(format!(
        "{name} in on_update {fault}"
    )))
}

fn check_variables(job: &Job, table: &Table) -> Result<()> {
    // A table that was made by hand may have more levels than its partitions show so far.
    let has_leaf = table.tree.nodes.iter().any(|node| node.key.is_none());
    if !has_leaf && table.recorded.is_none() {
        return Ok(());
    }
    let upstream = table.name.plainly();
    let keys = table
        .tree
        .keys
        .iter()
        .filter(|key| key.strategy != PartitionStrategy::Hash);
    let columns = Vec::from_iter(keys.flat_map(|key| {
        let has_end = key.strategy == PartitionStrategy::Range;
        key.parts.iter().map(move |part| (&part.label, has_end))
    }));
    let mut all = job.variables()?;
    let own_names = columns.iter().map(|(column, _)| (*column, *column));
    for (name, column) in own_names.chain(&job.run_mapping) {
        let Some((_, has_end)) = columns.iter().find(|(other, _)| *other == column) else {
            return Err(Error::invalid_options(format!(
                "run_mapping reads {column}, which is no partition column of {upstream}"
            )));
        };
        all.set(&format!("run.{name}"), None)?;
        if *has_end {
            all.set(&format!("run.{name}_end"), None)?;
        }
    }
    let texts = job.texts();
    check_known(&texts, &all, &upstream)?;
    lookalikes::check(&texts, &all)
}

fn check_known(texts: &[String], all: &Variables, upstream: &str) -> Result<()> {
    let mut used = texts.iter().flat_map(|text| variables::names_in(text));
    let Some(name) = used.find(|name| all.text(&format!("{{{{ {name} }}}}")).is_err()) else {
        return Ok(());
    };
    let known = listed(all.given());
    Err(Error::invalid_options(format!(
        "{name} is unknown. An event of {upstream} and the job itself give only ({known}), so use \
         one of those, or map a partition column to it with run_mapping"
    )))
}
