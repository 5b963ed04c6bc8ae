//! What a file's column names must satisfy, alone and beside the first file's.

use std::collections::HashSet;

use crate::error::{Error, Result};
use crate::source::chunk::shown;
use crate::syntax::lexer::MAX_NAME_BYTES;
use crate::syntax::name::find;

pub(super) fn check(names: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    for (number, name) in (1..).zip(names.iter().map(|name| name.trim())) {
        let fault = if name.is_empty() {
            format!("column {number} of the header is blank; give it a name")
        } else if name.len() > MAX_NAME_BYTES {
            format!(
                "the column name {} is over {MAX_NAME_BYTES} bytes long; shorten it",
                shown(name)
            )
        } else if !seen.insert(name) {
            format!("the header repeats the column {name:?}; rename one of them")
        } else {
            continue;
        };
        return Err(Error::input(fault));
    }
    Ok(())
}

/// For each of the `wanted` columns, which come from the file `first`, its position among `names`.
pub(super) fn align(wanted: &[String], first: &str, names: &[String]) -> Result<Vec<usize>> {
    let mut order = Vec::new();
    let mut faults = Vec::new();
    for name in wanted {
        match find(name, names.iter().map(String::as_str)) {
            Some(position) if !order.contains(&position) => order.push(position),
            _ => faults.push(format!("{name:?} is missing")),
        }
    }
    for (position, name) in names.iter().enumerate() {
        if !order.contains(&position) {
            faults.push(format!("{name:?} is extra"));
        }
    }
    if faults.is_empty() {
        return Ok(order);
    }
    let faults = faults.join(", ");
    Err(Error::input(format!(
        "the columns differ from those of {first}: {faults}; write the files separately"
    )))
}
