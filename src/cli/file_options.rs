//! The options that say how to read files.

use clap::Args;
use pgwright::Files;
use serde::Deserialize;

use crate::help::INPUT;

#[derive(Debug, Default, PartialEq, Args, Deserialize)]
#[serde(default)]
pub struct FileOptions {
    /// Read this unquoted field as NULL, besides the empty one. May be repeated
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true, help_heading = INPUT)]
    null: Vec<String>,
}

impl FileOptions {
    pub fn apply(&self, files: Files) -> Files {
        self.null.iter().fold(files, Files::null)
    }

    /// A flag that was given, for a source that takes none of them to name in its refusal.
    pub fn first_given(&self) -> Option<&'static str> {
        // With no `..`, a new option does not compile until it is listed here.
        let Self { null } = self;
        [("--null", !null.is_empty())].into_iter().find_map(|(flag, given)| given.then_some(flag))
    }
}
