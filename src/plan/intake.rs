//! Decides which of a source's files are new to a table.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, OptionName, Result, message};
use crate::report::{FileCounts, Report};
use crate::request::load::{ChangedFiles, Load};
use crate::source::file_set::ListedFile;
use crate::syntax::name::TableName;

/// What has been learnt of a source's files before they are read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Intake {
    /// One for all of them, if the write has a run id.
    pub checksum: Option<String>,
    /// `None` unless only new files are loaded.
    pub files: Option<FileCounts>,
    /// The paths of the files that are loaded again, since they have changed.
    pub corrections: Vec<String>,
    pub file_column: Option<String>,
    pub warnings: Vec<String>,
}

impl Intake {
    pub fn is_empty_handed(&self) -> bool {
        self.files.is_some_and(|files| files.loaded == 0)
    }

    /// The report of a write that has done nothing else yet.
    pub fn report(&self, load: &Load, table: &TableName) -> Report {
        let mut report = load.blank_report(table.plainly());
        report.files = self.files;
        report.warnings.extend_from_slice(&self.warnings);
        report
    }
}

/// What the ledger has of a file.
pub(crate) struct KnownFile {
    pub bytes: u64,
    pub checksum: String,
    pub stamp: String,
}

/// A source's files, by their positions, beside those that the table has had, by their paths.
pub(crate) struct Comparison<'a> {
    pub load: &'a Load,
    pub listed: &'a [ListedFile],
    pub known: HashMap<String, KnownFile>,
}

#[derive(Default)]
pub(crate) struct Choice {
    /// The files to read, each with its checksum.
    pub to_load: Vec<(usize, String)>,
    /// Those that have only been touched or copied, and need a new stamp.
    pub to_restamp: Vec<(usize, String)>,
    /// As in [`Intake`].
    pub corrections: Vec<String>,
    pub warnings: Vec<String>,
}

impl Comparison<'_> {
    /// The files that only their checksums can settle. A new one with no bytes may still be on its way.
    pub fn in_doubt(&self) -> Vec<usize> {
        let mut seen = HashSet::new();
        let is_in_doubt = |at: &usize| {
            let file = &self.listed[*at];
            let is_new_or_touched = match self.known.get(&file.path) {
                Some(known) => (known.bytes, &known.stamp) != (file.bytes, &file.stamp),
                None => file.bytes > 0,
            };
            is_new_or_touched && seen.insert(&file.path)
        };
        (0..self.listed.len()).filter(is_in_doubt).collect()
    }

    /// `checksums` are those of the files [in doubt](Self::in_doubt). `twins` has, by checksum, the
    /// path of a file that the table has had.
    pub fn choose(
        &self,
        checksums: Vec<(usize, String)>,
        twins: &HashMap<String, String>,
    ) -> Result<Choice> {
        let mut choice = Choice::default();
        let mut changed = Vec::new();
        let mut copies = Vec::new();
        for (at, checksum) in checksums {
            let path = &self.listed[at].path;
            match self.known.get(path) {
                Some(known) if known.checksum == checksum => choice.to_restamp.push((at, checksum)),
                Some(_) if self.load.changed_files != Some(ChangedFiles::Load) => {
                    changed.push(path)
                }
                known => {
                    let twin = twins.get(&checksum).filter(|_| known.is_none());
                    copies.extend(twin.map(|twin| (path, twin)));
                    choice.corrections.extend(known.map(|_| path.clone()));
                    choice.to_load.push((at, checksum));
                }
            }
        }
        if let Some(first) = changed.first() {
            let what = format!(
                "{first}{} has changed since it was loaded",
                others(changed.len())
            );
            if self.load.changed_files.is_none() {
                let option = OptionName::ChangedFiles;
                let message = message!("{what}. Give {} load, or {} skip", option, option);
                return Err(Error::input(message).in_file(first));
            }
            choice.warnings.push(format!("{what}, and is left out"));
        }
        if let Some((path, twin)) = copies.first() {
            choice.warnings.push(format!(
                "{path}{} is loaded as new, though the table has had the same bytes from {twin}",
                others(copies.len())
            ));
        }
        Ok(choice)
    }
}

fn others(all: usize) -> String {
    match all {
        1 => String::new(),
        _ => format!(" (like {} more)", all - 1),
    }
}
