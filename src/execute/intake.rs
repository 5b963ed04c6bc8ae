//! Compares a source's files with what the ledger has of them.

use std::collections::HashMap;
use std::sync::Arc;

use postgres_types::Type;

use super::progress;
use super::runner::Runner;
use super::session::Session;
use crate::driver::{Connection, Row};
use crate::error::{Error, OptionName, Result, message};
use crate::plan::failure::Failure;
use crate::plan::intake::{Choice, Comparison, Intake, KnownFile};
use crate::plan::{ledger, locks};
use crate::report::FileCounts;
use crate::request::load::Load;
use crate::source::Input;
use crate::source::file_set::{FileSet, ListedFile};
use crate::sql::fixed;
use crate::syntax::name::stable_hash;
use crate::table::CatalogSnapshot;

fn files<'a>(input: &'a mut Input<'_>) -> Option<&'a mut dyn FileSet> {
    match input {
        Input::Feed(feed) => feed.files(),
        Input::Query(_) | Input::Columns(_) => None,
    }
}

/// One checksum for all the files of a write that has a run id. There is none if they cannot be
/// read: that is for the write to report, and no matter if it was applied before. Nor is there one
/// for a landing folder, whose new files wait for the next run.
pub(super) async fn checksum(load: &Load, input: &mut Input<'_>) -> Option<String> {
    load.run_id.as_ref().filter(|_| !load.new_files)?;
    let files = files(input)?;
    let listed = files.list().await.ok()??;
    progress::phase("take the files' checksums");
    let mut parts = files.checksums((0..listed.len()).collect()).await.ok()?;
    parts.sort();
    Some(format!("{:016x}", stable_hash(&parts.join("\n"))))
}

/// Leaves only the new files in the source, and notes them in the ledger. It returns the catalog as
/// the write before this one has left it.
pub(super) async fn select_new_files(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    load: &Load,
    catalog: &CatalogSnapshot,
    input: &mut Input<'_>,
) -> Result<(Intake, Arc<CatalogSnapshot>), Failure> {
    let not_files = || {
        Error::invalid_options(message!(
            "{} applies only to files and folders, and not to a query, a pipe or other rows",
            OptionName::NewFiles
        ))
    };
    let files = files(input).ok_or_else(not_files)?;
    let listed = files.list().await?.ok_or_else(not_files)?;
    let table = &catalog.name.plainly();
    let wait = locks::advisory("wait for other writes of new files", "files", table);
    runner.send(wait.into()).await?;
    let catalog = runner.look_up(session, &load.target).await?;

    let register = Register {
        connection: session.connection,
        table,
        // A table that was dropped has none of its files any more.
        is_valid: catalog.ledger.files && catalog.table.is_some(),
        may_change: catalog.ledger.files && runner.executes(),
    };
    let remedy = ledger::grant("SELECT, INSERT, UPDATE, DELETE", "files", &catalog);
    let choice = register.update(load, files, &listed).await;
    let choice = choice.map_err(|error| error.if_denied(&remedy))?;
    files.select(choice.to_load.iter().map(|(at, _)| *at).collect());
    let intake = Intake {
        checksum: None,
        files: Some(FileCounts {
            loaded: choice.to_load.len() as u64,
            skipped: (listed.len() - choice.to_load.len()) as u64,
        }),
        corrections: choice.corrections,
        file_column: files.file_column().map(str::to_owned),
        warnings: choice.warnings,
    };
    Ok((intake, catalog))
}

/// One table's rows in `pgwright.files`.
struct Register<'a> {
    connection: Connection<'a>,
    table: &'a str,
    is_valid: bool,
    may_change: bool,
}

impl Register<'_> {
    async fn update(
        &self,
        load: &Load,
        files: &mut dyn FileSet,
        listed: &[ListedFile],
    ) -> Result<Choice> {
        let paths = Vec::from_iter(listed.iter().map(|file| file.path.clone()));
        let mut known = HashMap::new();
        for row in self.look_up(fixed!("ledger/files.sql"), &paths).await? {
            let file = KnownFile {
                bytes: row.count(1)?,
                checksum: row.get(2)?,
                stamp: row.get(3)?,
            };
            known.insert(row.get(0)?, file);
        }
        let comparison = Comparison {
            load,
            listed,
            known,
        };
        let in_doubt = comparison.in_doubt();
        progress::phase("take the files' checksums");
        let checksums = files.checksums(in_doubt.clone()).await?;
        let mut twins = HashMap::new();
        for row in self.look_up(fixed!("ledger/twins.sql"), &checksums).await? {
            twins.insert(row.get(0)?, row.get(1)?);
        }
        let choice = comparison.choose(in_doubt.into_iter().zip(checksums).collect(), &twins)?;
        self.note(listed, &choice).await?;
        Ok(choice)
    }

    async fn look_up(&self, sql: &str, wanted: &[String]) -> Result<Vec<Row>> {
        if !self.is_valid || wanted.is_empty() {
            return Ok(Vec::new());
        }
        let params = [
            (&self.table as _, Type::TEXT),
            (&wanted as _, Type::TEXT_ARRAY),
        ];
        self.connection.query(sql, &params).await
    }

    async fn note(&self, listed: &[ListedFile], choice: &Choice) -> Result<()> {
        let noted = Vec::from_iter(choice.to_load.iter().chain(&choice.to_restamp));
        if !self.may_change || noted.is_empty() {
            return Ok(());
        }
        if !self.is_valid {
            let params = [(&self.table as _, Type::TEXT)];
            let forget = fixed!("ledger/forget_files.sql");
            self.connection.execute(forget, &params).await?;
        }
        let files = noted.iter().map(|(at, _)| &listed[*at]);
        let paths = Vec::from_iter(files.clone().map(|file| &file.path));
        let sizes = Vec::from_iter(files.clone().map(|file| file.bytes.cast_signed()));
        let checksums = Vec::from_iter(noted.iter().map(|(_, checksum)| checksum));
        let stamps = Vec::from_iter(files.map(|file| &file.stamp));
        let params = [
            (&self.table as _, Type::TEXT),
            (&paths as _, Type::TEXT_ARRAY),
            (&sizes as _, Type::INT8_ARRAY),
            (&checksums as _, Type::TEXT_ARRAY),
            (&stamps as _, Type::TEXT_ARRAY),
        ];
        let note = fixed!("ledger/note_files.sql");
        self.connection.execute(note, &params).await.map(drop)
    }
}
