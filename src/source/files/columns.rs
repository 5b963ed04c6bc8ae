//! The columns of the whole input, and where each file has them.

use std::sync::Arc;

use super::options::Options;
use super::part::Part;
use crate::error::{Error, OptionName, Result, message};
use crate::source::feed::{Declared, SourceColumn};
use crate::syntax::name::{find, listed};

/// The files' own columns, then those that their folders supply, then the file column.
#[derive(Default)]
pub(super) struct InputColumns {
    pub names: Arc<[String]>,
    /// How many are the files' own.
    pub own: usize,
    has_file_column: bool,
    may_differ: bool,
    /// The name of the first file, which the others are held to.
    first: String,
}

/// What a column holds in the rows of one file.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Supply {
    /// The file's column at this position.
    Field(usize),
    /// The same in every row. `None` is NULL.
    Constant(Option<String>),
    /// The file does not have it.
    Lacking,
}

/// Adds to `known` those of a file's `names` that it lacks.
pub(super) fn unite(known: &mut Vec<String>, names: &[String]) {
    let found = positions(known, names);
    let is_new = |(at, _): &(usize, &String)| !found.contains(&Some(*at));
    known.extend(
        names
            .iter()
            .enumerate()
            .filter(is_new)
            .map(|(_, name)| name.clone()),
    );
}

/// For each `wanted` name, its position among `names`. No position is given twice, and a name that
/// is spelt exactly has the first claim.
fn positions(wanted: &[String], names: &[String]) -> Vec<Option<usize>> {
    if wanted == names {
        return (0..names.len()).map(Some).collect();
    }
    let exact = |wanted: &String| names.iter().position(|name| name == wanted);
    let mut found: Vec<Option<usize>> = wanted.iter().map(exact).collect();
    for at in 0..wanted.len() {
        if found[at].is_none() {
            let alike = find(&wanted[at], names.iter().map(String::as_str));
            found[at] = alike.filter(|alike| !found.contains(&Some(*alike)));
        }
    }
    found
}

impl InputColumns {
    pub fn new(mut names: Vec<String>, parts: &[Part], options: &Options) -> Result<Self> {
        let own = names.len();
        let first = &parts[0];
        let in_folders = |part: &Part| -> Vec<String> {
            let columns = part.path_columns.iter();
            columns.map(|(name, _)| name.clone()).collect()
        };
        for part in parts {
            if !options.union_by_name && in_folders(part) != in_folders(first) {
                let this = &part.name;
                let that = &first.name;
                let its = listed(in_folders(part));
                let theirs = listed(in_folders(first));
                let error = Error::input(message!(
                    "the folders of {this} name the columns ({its}), but those of {that} name \
                     ({theirs}); write them separately, or give {}",
                    OptionName::UnionByName
                ));
                return Err(error.in_file(this));
            }
            unite(&mut names, &in_folders(part));
        }
        if let Some(name) = &options.file_column {
            if name.trim().is_empty() || find(name, names.iter().map(String::as_str)).is_some() {
                return Err(Error::invalid_options(message!(
                    "{} takes a name that no column of the input has, and not {name:?}",
                    OptionName::FileColumn
                )));
            }
            names.push(name.clone());
        }
        // Files with no rows name no columns, and that must stay so.
        if own == 0 {
            return Ok(Self::default());
        }
        Ok(Self {
            names: names.into(),
            own,
            has_file_column: options.file_column.is_some(),
            may_differ: options.union_by_name,
            first: first.name.clone(),
        })
    }

    /// The column at this position, if its values are text.
    pub fn as_text(&self, at: usize) -> SourceColumn {
        SourceColumn {
            name: self.names[at].clone(),
            declared: if self.is_file_column(at) {
                Declared::Typed("text".to_owned())
            } else {
                Declared::Text
            },
        }
    }

    /// What each column holds in a file whose header has these `names`. Those at the `optional`
    /// positions need not be the input's.
    pub fn supplies(
        &self,
        part: &Part,
        names: &[String],
        optional: &[usize],
    ) -> Result<Vec<Supply>> {
        let found = positions(&self.names[..self.own], names);
        let mut faults = Vec::new();
        for (name, _) in self.names.iter().zip(&found).filter(|(_, at)| at.is_none()) {
            faults.push(format!("{name:?} is missing"));
        }
        for (at, name) in names.iter().enumerate() {
            if !found.contains(&Some(at)) && !optional.contains(&at) {
                faults.push(format!("{name:?} is extra"));
            }
        }
        if !faults.is_empty() && !self.may_differ {
            let first = &self.first;
            let faults = faults.join(", ");
            return Err(Error::input(message!(
                "the columns differ from those of {first}: {faults}; write the files separately, \
                 or give {}",
                OptionName::UnionByName
            )));
        }
        let supply = |at: usize| {
            let in_folders = part.path_columns.iter().map(|(name, _)| name.as_str());
            if let Some(Some(field)) = found.get(at) {
                Supply::Field(*field)
            } else if self.is_file_column(at) {
                Supply::Constant(Some(part.name.clone()))
            } else if let Some(folder) = find(&self.names[at], in_folders) {
                Supply::Constant(part.path_columns[folder].1.clone())
            } else {
                Supply::Lacking
            }
        };
        Ok((0..self.names.len()).map(supply).collect())
    }

    /// The names of the columns that some file lacks.
    pub fn lacking(&self, files: &[Vec<Supply>]) -> Vec<String> {
        let is_lacking = |at: &usize| files.iter().any(|file| file[*at] == Supply::Lacking);
        let positions = (0..self.names.len()).filter(is_lacking);
        positions.map(|at| self.names[at].clone()).collect()
    }

    fn is_file_column(&self, at: usize) -> bool {
        self.has_file_column && at + 1 == self.names.len()
    }
}
