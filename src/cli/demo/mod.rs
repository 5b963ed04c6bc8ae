//! A tour of every mode. Each step goes through the parser, so the command shown is the one that
//! runs.

mod pipeline;
mod tour;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use clap::{Args, Command, FromArgMatches};
use pgwright::tokio_postgres::error::SqlState;
use pgwright::{Description, Error, ErrorKind, Report, Result, WriteOptions, Writer};
use serde::Serialize;

use crate::failure::invalid;
use crate::output::{Output, indented};
use crate::summary::changes::{Mark, table};
use crate::{summary, text};
use tour::{STEPS, Step, TABLE};

const CLAIM: &str = include_str!("../../../templates/demo/claim.sql");
const TAKE_TURN: &str = include_str!("../../../templates/demo/take_turn.sql");

#[derive(Serialize)]
#[serde(tag = "status", rename = "committed")]
struct Tour {
    writes: Vec<Report>,
}

/// `place` is how the commands that are shown name the database.
pub async fn run(writer: &Writer, output: Output, place: &str) -> Result<()> {
    let connect = async || {
        writer
            .pool()
            .get()
            .await
            .map_err(|error| Error::new(ErrorKind::Connection, error.to_string()))
    };
    let mut holder = connect().await?;
    let turn = holder.transaction().await?;
    turn.batch_execute(TAKE_TURN).await?;
    connect()
        .await?
        .batch_execute(CLAIM)
        .await
        .map_err(not_ours)?;

    let folder = tempfile::tempdir().map_err(no_file)?;
    let mut writes = Vec::new();
    let mut before = None;
    output.narrate(format_args!(
        "A tour of every mode, on the table {TABLE}. It keeps to that schema and the ledger."
    ));
    for (number, step) in (1..).zip(STEPS) {
        output.narrate(format_args!(
            "\n{number}. {}\n\n{}",
            step.title,
            indented(&typed(step, place))
        ));
        let said = match (write(writer, step, folder.path()).await, step.refusal) {
            (Ok(report), _) => {
                output.warn_all(report.warnings());
                let said = summary::report(&report);
                writes.push(report);
                said
            }
            (Err(error), Some(kind)) if error.kind() == kind => {
                let path = folder.path().join(step.file);
                format!("error: {}", error.message_with_flags())
                    .replace(&*path.to_string_lossy(), step.file)
            }
            (Err(error), _) => return Err(error),
        };
        let after = writer.describe(TABLE).await?;
        output.narrate(format_args!(
            "{}\n\n{}",
            indented(&said),
            changes(before.as_ref(), &after)
        ));
        before = Some(after);
    }
    pipeline::run(writer, output, folder.path(), STEPS.len() + 1, place).await?;
    turn.rollback().await?;

    let next = format!(
        "\nThe tables are still there. Look at one, then load a file of your own:\n\n   \
         pgwright show {TABLE} {place}\n   pgwright write my_table my_file.csv {place}"
    );
    output.outcome(&Tour { writes }, next);
    Ok(())
}

async fn write(writer: &Writer, step: &Step, folder: &Path) -> Result<Report> {
    let path = folder.join(step.file);
    std::fs::write(&path, step.csv).map_err(no_file)?;
    let mut arguments = vec![TABLE.as_ref(), path.as_os_str()];
    arguments.extend(step.flags.iter().map(OsStr::new));
    let options: WriteOptions = parse(&arguments)?;
    writer.write(&options.load()?, options.source()?).await
}

/// Reads a command's options from the arguments that would follow its name.
fn parse<Options: Args + FromArgMatches>(arguments: &[&OsStr]) -> Result<Options> {
    Options::augment_args(Command::new("pgwright").no_binary_name(true))
        .try_get_matches_from(arguments)
        .and_then(|matches| Options::from_arg_matches(&matches))
        .map_err(|error| invalid(error.to_string()))
}

/// The step as it would look in a shell.
fn typed(step: &Step, place: &str) -> String {
    let quoted = |word: &&str| {
        if word.contains(' ') {
            format!(" \"{word}\"")
        } else {
            format!(" {word}")
        }
    };
    let flags: String = step.flags.iter().map(quoted).collect();
    format!(
        "$ cat {file}\n{}$ pgwright write {TABLE} {file}{flags} {place}",
        step.csv,
        file = step.file
    )
}

/// The table's rows by id, with `-` before those that went and `+` before those that came.
fn changes(before: Option<&Description>, after: &Description) -> String {
    let rows = |description: &Description| -> BTreeSet<Vec<String>> {
        let cells = |row: &Vec<Option<String>>| {
            row.iter()
                .map(|value| text::cell(value.as_deref()))
                .collect()
        };
        description.first_rows().iter().map(cells).collect()
    };
    let old = before.map(rows).unwrap_or_default();
    let new = rows(after);
    let mut all: Vec<&Vec<String>> = old.union(&new).collect();
    all.sort_by_key(|row| {
        (
            row.first().map(|first| (first.len(), first)),
            new.contains(*row),
        )
    });
    let marked = |row: &Vec<String>| {
        let mark = match (old.contains(row), new.contains(row)) {
            (true, false) => Mark::Went,
            (false, true) => Mark::Came,
            _ => Mark::Stayed,
        };
        (mark, row.clone())
    };
    let columns = after.columns().iter().map(|column| column.name());
    indented(&table(columns, all.into_iter().map(marked)))
}

fn not_ours(error: pgwright::tokio_postgres::Error) -> Error {
    let obstacle = match error.as_db_error() {
        Some(server) if *server.code() == SqlState::DUPLICATE_SCHEMA => server.message(),
        Some(server) if *server.code() == SqlState::DEPENDENT_OBJECTS_STILL_EXIST => {
            server.detail().unwrap_or(server.message())
        }
        _ => return error.into(),
    };
    let message =
        format!("{obstacle}, so the demo leaves it alone. Run the demo on another database");
    Error::new(ErrorKind::UnsupportedTarget, message)
}

fn no_file(error: std::io::Error) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("cannot make the demo's files: {error}. Check TMPDIR"),
    )
}
