//! Each command, as a call to the library.

use std::rc::Rc;
use std::time::Duration;

use clap::CommandFactory;
use pgwright::{Load, Report, Result, Source, Writer};
use serde::Serialize;

use crate::args::{Cli, Command};
use crate::database::Database;
use crate::job::run::Run;
use crate::job::watch::Watch;
use crate::output::Output;
use crate::progress::shown;
use crate::values::invalid;
use crate::{demo, ledger, show, summary};

/// A command whose arguments have been checked as far as they can be without a database.
pub enum Task {
    Write {
        load: Load,
        source: Source<'static>,
        needs_ledger: bool,
    },
    Plan(Load, Source<'static>),
    Script(Load, Source<'static>),
    View {
        name: String,
        query: String,
    },
    Show {
        table: String,
    },
    History {
        table: Option<String>,
        prune: Option<Duration>,
    },
    Migrate,
    /// A script that needs no database.
    Print(String),
    Run(Run),
    /// Shared with `main`, which prints its totals however it ends.
    Watch(Rc<Watch>),
    Events {
        subscriber: Option<String>,
    },
    Unsubscribe {
        subscriber: String,
    },
    Demo,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "planned")]
struct Script<'a> {
    script: &'a str,
}

pub fn print_script(script: &str, output: Output) -> Result<()> {
    output.answer(&Script { script }, script)
}

impl Task {
    pub fn new(command: Command) -> Result<Self> {
        Ok(match command {
            Command::Write(write) => {
                let write = write.filled()?;
                Self::Write {
                    load: write.load()?,
                    source: write.source()?,
                    needs_ledger: write.needs_ledger(),
                }
            }
            Command::Plan { write, script } => {
                let write = write.filled()?;
                if write.dry_run {
                    return Err(invalid(
                        "--dry-run does not apply to plan, which changes nothing. Use it with write",
                    ));
                }
                (if script { Self::Script } else { Self::Plan })(write.load()?, write.source()?)
            }
            Command::Run(options) => Self::Run(Run::new(options)?),
            Command::Watch(options) => Self::Watch(Rc::new(Watch::new(options)?)),
            Command::Events { subscriber } => Self::Events { subscriber },
            Command::Unsubscribe { subscriber } => Self::Unsubscribe { subscriber },
            Command::View { name, query } => Self::View { name, query },
            Command::Show { table } => Self::Show { table },
            Command::History { table, prune } => Self::History {
                table,
                prune: prune.map(|age| age.0),
            },
            Command::Migrate { print: true } => Self::Print(pgwright::ledger_sql()),
            Command::Migrate { print: false } => Self::Migrate,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "pgwright", &mut script);
                Self::Print(String::from_utf8_lossy(&script).into_owned())
            }
            Command::Demo => Self::Demo,
        })
    }

    pub async fn run(self, writer: &Writer, database: &Database, output: Output) -> Result<()> {
        let done = |report: Report, summary: fn(&Report) -> String| {
            report
                .warnings()
                .iter()
                .for_each(|warning| output.warn(warning));
            output.outcome(&report, summary(&report));
            Ok(())
        };
        match self {
            Self::Write {
                load,
                source,
                needs_ledger,
            } => {
                if needs_ledger {
                    writer.migrate().await?;
                }
                done(shown(writer.write(&load, source)).await?, summary::write)
            }
            Self::History { table, prune } => {
                ledger::history(writer, table.as_deref(), prune, output).await
            }
            Self::Print(script) => print_script(&script, output),
            Self::Migrate => ledger::migrate(writer, output).await,
            Self::View { name, query } => done(writer.view(&name, &query).await?, summary::view),
            Self::Plan(load, source) => {
                let plan = shown(writer.plan(&load, source)).await?;
                plan.warnings()
                    .iter()
                    .for_each(|warning| output.warn(warning));
                output.answer(&plan, &plan)
            }
            Self::Script(load, source) => {
                print_script(&writer.script(&load, source).await?, output)
            }
            Self::Show { table } => {
                let description = writer.describe(&table).await?;
                output.answer(&description, show::text(&description))
            }
            Self::Run(run) => run.run(writer, output).await,
            Self::Watch(watch) => watch.run(writer, output).await,
            Self::Events { subscriber } => {
                ledger::events(writer, subscriber.as_deref(), output).await
            }
            Self::Unsubscribe { subscriber } => {
                ledger::unsubscribe(writer, &subscriber, output).await
            }
            Self::Demo => demo::run(writer, output, database.flag()).await,
        }
    }
}
