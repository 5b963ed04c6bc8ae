//! What is unusual about the files, as one warning for each finding however many files share it.

use std::fmt::Display;

/// Something that a reader has found out about one file.
#[derive(Clone, Debug)]
pub(super) struct Finding {
    /// The file's name, perhaps with a line.
    place: String,
    /// The rest of the sentence. It says nothing that is particular to the file.
    what: String,
}

impl Finding {
    /// A sentence whose subject is the `place`: `a.csv is read as UTF-16LE`.
    pub fn about(place: impl Display, predicate: &str) -> Self {
        Self {
            place: place.to_string(),
            what: format!(" {predicate}"),
        }
    }

    /// A sentence after its `place`: `a.csv, line 3: empty rows are skipped`.
    pub fn at(place: impl Display, sentence: &str) -> Self {
        Self {
            place: place.to_string(),
            what: format!(": {sentence}"),
        }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.place, self.what)
    }
}

/// The findings of every pass over the input.
#[derive(Default)]
pub(super) struct Findings {
    of_files: Vec<Shared>,
    of_columns: Vec<String>,
}

/// A finding, as the first file to have it gave it.
struct Shared {
    first: Finding,
    other_files: usize,
    /// The position of the last file that was counted. Every pass takes the files in order, so none
    /// is counted twice.
    last: usize,
}

impl Findings {
    /// Adds a finding in the file at this position.
    pub fn add(&mut self, file: usize, finding: Finding) {
        let mut known = self.of_files.iter_mut();
        match known.find(|known| known.first.what == finding.what) {
            Some(known) if file > known.last => {
                known.other_files += 1;
                known.last = file;
            }
            Some(_) => {}
            None => self.of_files.push(Shared {
                first: finding,
                other_files: 0,
                last: file,
            }),
        }
    }

    /// Adds a warning that is about a column of the whole input.
    pub fn add_for_column(&mut self, warning: String) {
        if !self.of_columns.contains(&warning) {
            self.of_columns.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let of_files = self.of_files.iter().map(Shared::warning);
        of_files.chain(self.of_columns.iter().cloned()).collect()
    }
}

impl Shared {
    fn warning(&self) -> String {
        let first = &self.first;
        match self.other_files {
            0 => first.to_string(),
            1 => format!("{first}. The same goes for 1 more file"),
            more => format!("{first}. The same goes for {more} more files"),
        }
    }
}
