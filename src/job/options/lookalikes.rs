//! Finds text that looks like a template and is none, such as `{{ var.region }}`.
//!
//! It stays as it is, since an array may be written so. In a predicate it would match no row, and an
//! overwrite would then empty its table.

use crate::error::{Error, Result};
use crate::request::variables::{self, Variables};

/// Refuses such text if one of the variables is in none of the `texts`.
pub(in crate::job) fn check(texts: &[String], variables: &Variables) -> Result<()> {
    let used = Vec::from_iter(texts.iter().flat_map(|text| variables::names_in(text)));
    for unused in variables.given().filter(|name| !used.contains(name)) {
        let own_name = unused.split_once('.').map_or(unused, |(_, name)| name);
        let mut braced = texts.iter().flat_map(|text| braced(text));
        if let Some(found) = braced.find(|inside| is_lookalike(inside) || *inside == own_name) {
            return Err(Error::invalid_options(format!(
                "{{{{{found}}}}} is no template, and the value of {unused} goes unused. If it is \
                 meant, write {{{{ {unused} }}}}"
            )));
        }
    }
    Ok(())
}

pub(in crate::job) fn warnings(texts: &[String]) -> Vec<String> {
    let mut braced = texts.iter().flat_map(|text| braced(text));
    let warning = braced.find(|inside| is_lookalike(inside)).map(|found| {
        format!(
            "{{{{{found}}}}} is no template, and is left as it is. A template begins with run., \
             vars. or fn."
        )
    });
    Vec::from_iter(warning)
}

/// What stands between each pair of double braces, if it is a name but not a variable's.
fn braced(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |inside: &&str| {
        let name = inside.trim();
        name.starts_with(char::is_alphabetic)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "._() ".contains(c))
            && !variables::is_name(name)
    };
    let openings = text.split("{{").skip(1);
    let insides = openings.filter_map(|rest| Some(rest.split_once("}}")?.0));
    insides.filter(is_name)
}

/// `{{a}}` is more likely an array.
fn is_lookalike(inside: &str) -> bool {
    inside.contains(['.', '(']) || inside.trim() != inside
}
