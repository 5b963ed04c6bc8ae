//! From the paths that a user gave to the files that are read, each with its format and path
//! columns.

use std::io::Read;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::options::Format;
use super::part::{Part, unreadable};
use super::stamp;
use crate::error::{Error, OptionName, Result, message};
use crate::syntax::name::listed;

/// What Hive and Spark, and DuckDB, call the folder for NULL.
const NULLS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

#[derive(Clone, Debug)]
pub(super) enum Location {
    Path(PathBuf),
    Stdin,
}

pub(super) fn parts(
    locations: &[Location],
    format: Option<Format>,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<Vec<Part>> {
    let mut lister = Lister {
        format,
        go_on,
        parts: Vec::new(),
    };
    for location in locations {
        match location {
            Location::Stdin => {
                let name = "standard input";
                let input = stamp::stdin().map_err(|cause| unreadable(name, cause))?;
                lister.add(Part::spooled(name.to_owned(), input, go_on)?, None)?
            }
            Location::Path(path) => lister.given(path)?,
        }
    }
    let parts = lister.parts;
    let first = parts
        .first()
        .ok_or_else(|| Error::invalid_options("no files were given; name at least one"))?;
    let names = |part: &Part| listed(part.path_columns.iter().map(|(name, _)| name));
    for part in &parts {
        let this = &part.name;
        let that = &first.name;
        if part.format.family() != first.format.family() {
            let its = part.format.family();
            let theirs = first.format.family();
            return Err(Error::input(format!(
                "{this} is {its}, but {that} is {theirs}; write them separately"
            ))
            .in_file(this));
        }
        if names(part) != names(first) {
            let its = names(part);
            let theirs = names(first);
            return Err(Error::input(format!(
                "the folders of {this} name the columns ({its}), but those of {that} name \
                 ({theirs}); write them separately"
            ))
            .in_file(this));
        }
    }
    Ok(parts)
}

struct Lister<'a> {
    format: Option<Format>,
    go_on: &'a dyn Fn() -> Result<()>,
    parts: Vec<Part>,
}

impl Lister<'_> {
    fn given(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let metadata = path.metadata().map_err(|cause| unreadable(&name, cause))?;
        let kind = metadata.file_type();
        // Only the nearest folders count, so that one far up the path, such as `env=prod`, adds no
        // column.
        let mut columns: Vec<_> = path
            .ancestors()
            .skip(usize::from(!kind.is_dir()))
            .map_while(path_column)
            .collect();
        columns.reverse();
        if kind.is_dir() {
            let before = self.parts.len();
            self.folder(path, &columns)?;
            if self.parts.len() == before {
                return Err(Error::input(format!(
                    "the folder {name} is empty: it has no data files"
                ))
                .in_file(&name));
            }
            return Ok(());
        }
        let mut part = if kind.is_file() {
            Part::at(path, &metadata)
        } else {
            let pipe = std::fs::File::open(path).map_err(|cause| unreadable(&name, cause))?;
            Part::spooled(name, pipe, self.go_on)?
        };
        part.path_columns = columns;
        self.add(part, by_extension(path))
    }

    fn folder(&mut self, folder: &Path, columns: &[(String, Option<String>)]) -> Result<()> {
        (self.go_on)()?;
        let entries = folder
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> =
            entries.map_err(|cause| unreadable(&folder.display().to_string(), cause))?;
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let column = path_column(&path);
            if name == "_delta_log" || name == ".hoodie" {
                return Err(Error::input(format!(
                    "{} is a Delta or Hudi table, whose folder also holds rows that were deleted; \
                     export it first",
                    folder.display()
                )));
            }
            // Markers and checksums, such as `_SUCCESS`, hold no rows.
            if name.starts_with(['.', '_']) && column.is_none() {
                continue;
            }
            let shown = path.display().to_string();
            let metadata = path.metadata().map_err(|cause| unreadable(&shown, cause))?;
            if metadata.is_dir() {
                let mut columns = columns.to_vec();
                columns.extend(column);
                self.folder(&path, &columns)?;
            } else if !metadata.is_file() {
                // Reading it might never end, and nobody has asked for it by name.
                return Err(Error::input(format!(
                    "{shown} is a pipe, a socket or a device, not a file; move it out of the folder"
                ))
                .in_file(&shown));
            } else if let Some(format) = self.format.or(by_extension(&path)) {
                let mut part = Part::at(&path, &metadata);
                part.path_columns = columns.to_vec();
                self.add(part, Some(format))?;
            } else {
                return Err(Error::input(message!(
                    "{shown} has no extension that pgwright knows; move it out of the folder, or \
                     give {}",
                    OptionName::Format
                ))
                .in_file(&shown));
            }
        }
        Ok(())
    }

    fn add(&mut self, mut part: Part, by_extension: Option<Format>) -> Result<()> {
        part.format = match self.format.or(by_extension) {
            Some(format) => format,
            None => by_content(&part)?,
        };
        self.parts.push(part);
        Ok(())
    }
}

/// The column and value of a folder named `dt=2026-01-01`.
fn path_column(folder: &Path) -> Option<(String, Option<String>)> {
    let (name, value) = folder.file_name()?.to_str()?.split_once('=')?;
    if name.is_empty() {
        return None;
    }
    let decoded = |text: &str| {
        percent_decode_str(text)
            .decode_utf8()
            .map_or_else(|_| text.to_owned(), Into::into)
            .replace('\0', "%00")
    };
    let value = (!NULLS.contains(&value)).then(|| decoded(value));
    Some((decoded(name), value))
}

fn by_extension(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let extension = name
        .rsplit('.')
        .find(|extension| !["gz", "gzip", "zst", "zstd"].contains(extension))?;
    // In `json` and `json.gz`, that word is the file's name and not its extension.
    if name == extension || name.starts_with(&format!("{extension}.")) {
        return None;
    }
    match extension {
        "csv" => Some(Format::Csv),
        "tsv" | "tab" => Some(Format::Tsv),
        "json" | "jsonl" | "ndjson" => Some(Format::Json),
        "parquet" | "pq" => Some(Format::Parquet),
        _ => None,
    }
}

fn by_content(part: &Part) -> Result<Format> {
    let mut start = Vec::new();
    part.bytes()?
        .take(1024)
        .read_to_end(&mut start)
        .map_err(|cause| unreadable(&part.name, cause))?;
    if start.starts_with(b"PAR1\x15") {
        return Ok(Format::Parquet);
    }
    // This also passes over a byte order mark, and the zeros of UTF-16.
    let marks: Vec<u8> = start
        .iter()
        .copied()
        .filter(u8::is_ascii_graphic)
        .take(2)
        .collect();
    Ok(match &marks[..] {
        b"{\"" | b"{}" | b"[{" | b"[]" => Format::Json,
        _ => Format::Csv,
    })
}
