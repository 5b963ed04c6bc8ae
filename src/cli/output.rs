//! What goes to stdout, and what goes to stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::builder::styling::{AnsiColor, Style};
use pgwright::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::failure::{Failure, invalid};
use crate::redact::without_passwords;

/// Prints for people, or as one line of JSON.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    json: bool,
    /// Whether this is for one part of a command, whose result is not the command's.
    within: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            within: false,
        }
    }

    /// For a part of a command: its commentary is indented, and its result left out.
    pub fn within(self) -> Self {
        Self {
            within: true,
            ..self
        }
    }

    /// Prints what was asked for. It is a failure if that cannot be done.
    pub fn answer(self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let text = if self.json {
            serde_json::to_string(value)
        } else {
            Ok(text.to_string())
        };
        let printed = text
            .map_err(io::Error::from)
            .and_then(|text| print(text.trim_end()));
        match printed {
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::new(
                ErrorKind::Database,
                format!("cannot write to standard output: {error}"),
            )),
            _ => Ok(()),
        }
    }

    /// Prints what was done. It stays done, so a failure to print must not change the exit code.
    pub fn outcome(self, value: &impl Serialize, text: impl Display) {
        if !self.within
            && let Err(error) = self.answer(value, text)
        {
            self.warn(error.message_with_flags());
        }
    }

    /// Prints a running commentary, which JSON leaves out.
    pub fn narrate(self, text: impl Display) {
        if self.json {
            return;
        }
        let mut text = text.to_string();
        if self.within {
            text = indented(&text);
        }
        // The work must go on even if nobody reads of it.
        let _ = print(text);
    }

    pub fn warn(self, warning: impl Display) {
        complain(format_args!(
            "{} {warning}",
            label("warning:", AnsiColor::Yellow)
        ));
    }

    pub fn warn_all(self, warnings: &[String]) {
        for warning in warnings {
            self.warn(warning);
        }
    }

    pub fn failure(self, failure: &Failure) -> ExitCode {
        #[derive(Serialize)]
        #[serde(tag = "status", rename = "failed")]
        struct Failed<'a> {
            error: &'a Failure,
        }

        if self.json {
            self.outcome(&Failed { error: failure }, "");
        } else {
            complain(format_args!(
                "{} {}",
                label("error:", AnsiColor::Red),
                failure.message
            ));
        }
        ExitCode::from(failure.exit_code)
    }

    /// Prints what the parser had to say in place of a command: help, the version or a usage error.
    pub fn usage(self, error: &clap::Error) -> ExitCode {
        let text = error.to_string();
        if self.json && error.use_stderr() {
            let words: Vec<&str> = text
                .trim_start_matches("error: ")
                .lines()
                .take_while(|line| {
                    !line.starts_with("Usage:") && !line.starts_with("For more information")
                })
                .flat_map(str::split_whitespace)
                .collect();
            return self.failure(&invalid(words.join(" ")).into());
        }
        let redacted = without_passwords(&text);
        if redacted == text || !error.use_stderr() {
            let _ = error.print();
        } else {
            complain(redacted.trim_end());
        }
        ExitCode::from(if error.use_stderr() { 2 } else { 0 })
    }
}

/// A word for stderr, in colour only if that is a terminal whose user wants colour.
fn label(word: &str, colour: AnsiColor) -> String {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    let coloured =
        io::stderr().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb";
    let style = if coloured {
        colour.on_default().bold()
    } else {
        Style::new()
    };
    format!("{style}{word}{style:#}")
}

pub fn indented(text: &str) -> String {
    text.lines()
        .map(|line| format!("   {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn print(text: impl Display) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{text}").and_then(|()| stdout.flush())
}

/// Unlike `eprintln!`, this does not panic when stderr is closed.
fn complain(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
