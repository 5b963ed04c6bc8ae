//! Service files, which give a name to a set of keys.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::keys::{self, Values};
use crate::error::{Error, Result};

/// The keys of the service, from the first of the files that has it.
pub(super) fn find(name: &str, files: &[PathBuf]) -> Result<Values> {
    let header = format!("[{name}]");
    for file in files {
        let text = match std::fs::read_to_string(file) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => {
                return Err(Error::invalid_options(format!(
                    "cannot read the service file {}: {error}",
                    file.display()
                )));
            }
        };
        let mut lines = (1..).zip(text.lines().map(str::trim));
        if !lines.any(|(_, line)| line.starts_with(&header)) {
            continue;
        }
        let mut values = Values::new();
        for (number, line) in lines {
            if line.starts_with('[') {
                break;
            }
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let Some((key, value)) = setting(line) else {
                let file = file.display();
                return Err(Error::invalid_options(format!(
                    "{file}, line {number}: expected a connection key, = and a value"
                )));
            };
            values.entry(key).or_insert_with(|| value.to_owned());
        }
        return Ok(values);
    }
    let files: Vec<_> = files
        .iter()
        .map(|file| file.display().to_string())
        .collect();
    Err(Error::invalid_options(format!(
        "there is no service {name:?} in [{}]. Add it, or set PGSERVICEFILE to the file that \
         has it",
        files.join(", ")
    )))
}

/// Reads `key=value`. One service cannot name another.
fn setting(line: &str) -> Option<(&'static str, &str)> {
    let (name, value) = line.split_once('=')?;
    let key = keys::known(name.trim_end())?;
    if key == "service" {
        return None;
    }
    Some((key, value.trim_start()))
}
