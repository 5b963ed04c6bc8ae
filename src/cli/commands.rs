//! Each command, as a call to the library.

use pgwright::{Load, Report, Result, Source, Writer};
use serde::Serialize;

use crate::args::Command;
use crate::database::Database;
use crate::output::Output;
use crate::values::invalid;
use crate::{demo, show, summary};

/// A command whose arguments have been checked as far as they can be without a database.
pub enum Task {
    Write(Load, Source<'static>),
    Plan(Load, Source<'static>),
    Script(Load, Source<'static>),
    View { name: String, query: String },
    Show { table: String },
    Demo,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "planned")]
struct Script<'a> {
    script: &'a str,
}

impl Task {
    pub fn new(command: Command) -> Result<Self> {
        Ok(match command {
            Command::Write(write) => Self::Write(write.load()?, write.source()?),
            Command::Plan { write, .. } if write.dry_run => {
                return Err(invalid(
                    "--dry-run does not apply to plan, which changes nothing. Use it with write",
                ));
            }
            Command::Plan { write, script: false } => Self::Plan(write.load()?, write.source()?),
            Command::Plan { write, script: true } => Self::Script(write.load()?, write.source()?),
            Command::View { name, query } => Self::View { name, query },
            Command::Show { table } => Self::Show { table },
            Command::Demo => Self::Demo,
        })
    }

    pub async fn run(self, writer: &Writer, database: &Database, output: Output) -> Result<()> {
        let done = |report: Report, summary: fn(&Report) -> String| {
            report.warnings().iter().for_each(|warning| output.warn(warning));
            output.outcome(&report, summary(&report));
            Ok(())
        };
        match self {
            Self::Write(load, source) => done(writer.write(&load, source).await?, summary::write),
            Self::View { name, query } => done(writer.view(&name, &query).await?, summary::view),
            Self::Plan(load, source) => {
                let plan = writer.plan(&load, source).await?;
                output.answer(&plan, &plan)
            }
            Self::Script(load, source) => {
                let script = writer.script(&load, source).await?;
                output.answer(&Script { script: &script }, &script)
            }
            Self::Show { table } => {
                let description = writer.describe(&table).await?;
                output.answer(&description, show::text(&description))
            }
            Self::Demo => demo::run(writer, output, database.flag()).await,
        }
    }
}
