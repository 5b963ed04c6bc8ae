//! Fills `{{ run.day }}` and its like into SQL and paths, always as data.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::{Error, OptionName, Result, message};
use crate::syntax::lexer::{self, Region};
use crate::syntax::name::{Literal, listed};

const TODAY: &str = "fn.today()";

/// Values for the templates `{{ run.NAME }}`, `{{ vars.NAME }}` and `{{ fn.today() }}`. No value
/// can change the shape of what it is put into, so values may come from users' rows.
///
/// ```
/// let mut variables = pgwright::Variables::new();
/// variables.set("run.shop", Some("o'x"))?;
/// let filled = variables.sql("shop = '{{ run.shop }}' AND tags = '{{a}}'")?;
/// assert_eq!(filled, "shop = 'o''x' AND tags = '{{a}}'");
/// # Ok::<(), pgwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Variables(BTreeMap<String, Option<String>>);

impl Default for Variables {
    fn default() -> Self {
        Self::new()
    }
}

impl Variables {
    /// Starts with only `fn.today()`, which is fixed now, in UTC.
    pub fn new() -> Self {
        let today = chrono::Utc::now().date_naive().to_string();
        Self(BTreeMap::from([(TODAY.to_owned(), Some(today))]))
    }

    /// Gives `run.NAME` or `vars.NAME` a value, or NULL.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let mut variables = Variables::new();
    /// variables.set("run.shop", Some("north"))?;
    /// assert!(variables.set("shop", None).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) for another name, or a value with a NUL
    /// character.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let own_name = name.strip_prefix("run.").or(name.strip_prefix("vars."));
        if own_name.is_none_or(str::is_empty) {
            return Err(Error::invalid_options(format!(
                "{name:?} is no variable's name. Write run.NAME or vars.NAME"
            )));
        }
        if value.is_some_and(|value| value.contains('\0')) {
            return Err(Error::invalid_options(format!(
                "the value of {name} holds a NUL character"
            )));
        }
        self.0.insert(name.to_owned(), value.map(str::to_owned));
        Ok(())
    }

    /// Fills in SQL for a write. Inside a string or a quoted name a value is escaped; elsewhere it
    /// becomes a quoted literal, or NULL.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let mut variables = Variables::new();
    /// variables.set("run.shop", Some("north"))?;
    /// assert_eq!(variables.sql("shop = '{{ run.shop }}'")?, "shop = 'north'");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) for an unknown variable, for one in a
    /// comment or a dollar quote, and for NULL inside quotes.
    pub fn sql(&self, sql: &str) -> Result<String> {
        self.fill(sql, |at, value| {
            // A name such as `run.o'x` must not pass for the start of a string.
            let mut masked = sql.to_owned();
            for (range, _) in templates(sql).map_err(|_| "is followed by a broken template")? {
                masked.replace_range(range.clone(), &"?".repeat(range.len()));
            }
            let regions = lexer::regions(&masked)?;
            let around = regions.into_iter().find(|(_, range)| range.contains(&at));
            let (region, Range { start, .. }) = around.ok_or("stands nowhere")?;
            escaped(value, region, &masked[..start], &masked[start..at])
        })
    }

    /// Fills in a table's or view's name. Outside double quotes a value may have only small
    /// letters, digits and `_`.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let mut variables = Variables::new();
    /// variables.set("run.shop", Some("north"))?;
    /// assert_eq!(variables.name("orders_{{ run.shop }}")?, "orders_north");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) for an unknown variable, or such a
    /// value.
    pub fn name(&self, name: &str) -> Result<String> {
        self.fill(name, |at, value| {
            let value = value.ok_or("is NULL, which cannot be part of a name")?;
            let in_quotes = name[..at].matches('"').count() % 2 == 1;
            if in_quotes {
                return Ok(value.replace('"', "\"\""));
            }
            let is_plain = |c| matches!(c, 'a'..='z' | '0'..='9' | '_');
            if !value.chars().all(is_plain) {
                return Err("has a value that needs double quotes around this part of the name");
            }
            Ok(value.to_owned())
        })
    }

    /// Fills in a file's path. A value stays within one segment.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let mut variables = Variables::new();
    /// variables.set("run.shop", Some("north"))?;
    /// assert_eq!(variables.path("in/{{ run.shop }}.csv")?, "in/north.csv");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) for an unknown variable, NULL, or a
    /// value that would lead to another folder.
    pub fn path(&self, path: &str) -> Result<String> {
        let filled = self.fill(path, |_, value| {
            let value = value.ok_or("is NULL, which cannot be part of a path")?;
            if value.contains(['/', '\\']) {
                return Err("has a value with a slash, which would lead to another folder");
            }
            Ok(value.to_owned())
        })?;
        let special = |path: &str| {
            path.split('/')
                .filter(|segment| ["", ".", "..", "-"].contains(segment))
                .count()
        };
        if special(&filled) > special(path) {
            return Err(Error::invalid_options(format!(
                "{path} would become {filled:?}, which leads elsewhere. Check the values"
            )));
        }
        Ok(filled)
    }

    /// Fills in plain text, such as a run id. NULL becomes `NULL`.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let mut variables = Variables::new();
    /// variables.set("run.shop", Some("north"))?;
    /// assert_eq!(variables.text("load {{ run.shop }}")?, "load north");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) for an unknown variable.
    pub fn text(&self, text: &str) -> Result<String> {
        self.fill(text, |_, value| Ok(value.unwrap_or("NULL").to_owned()))
    }

    /// The names that have been [set](Self::set).
    #[cfg(feature = "jobs")]
    pub(crate) fn given(&self) -> impl Iterator<Item = &str> {
        self.0
            .keys()
            .map(String::as_str)
            .filter(|name| *name != TODAY)
    }

    /// Replaces each template with what `write` makes of its position and its value. An error of
    /// `write` continues a sentence whose subject is the template.
    fn fill(
        &self,
        text: &str,
        write: impl Fn(usize, Option<&str>) -> Result<String, &'static str>,
    ) -> Result<String> {
        let mut filled = String::new();
        let mut done = 0;
        for (range, name) in templates(text)? {
            let Some(value) = self.0.get(name) else {
                let known = listed(self.0.keys());
                return Err(Error::invalid_options(message!(
                    "{name} is unknown. Give it with {} {name}=VALUE, or use one of {known}",
                    OptionName::Set
                )));
            };
            let written = write(range.start, value.as_deref())
                .map_err(|why| Error::invalid_options(format!("{{{{ {name} }}}} {why}")))?;
            filled.push_str(&text[done..range.start]);
            filled.push_str(&written);
            done = range.end;
        }
        Ok(filled + &text[done..])
    }
}

/// A value as it must be written in a `region` of SQL. `before` is the SQL in front of the region,
/// and `inside` is the region's own text in front of the value.
fn escaped(
    value: Option<&str>,
    region: Region,
    before: &str,
    inside: &str,
) -> Result<String, &'static str> {
    match (region, value) {
        (Region::Code, None) => Ok(" NULL ".to_owned()),
        (Region::Code, Some(value)) => Ok(format!(" {} ", Literal(value))),
        (Region::Comment | Region::DollarQuote, _) => {
            Err("stands in a comment or a dollar quote, where nothing can be escaped. Move it out")
        }
        (_, None) => Err(
            "is NULL, which cannot stand inside quotes. Take the quotes away, and compare with \
             IS NOT DISTINCT FROM",
        ),
        (_, Some(_)) if before.to_lowercase().ends_with("u&") => {
            Err("stands in quotes with escapes of their own. Use plain ones")
        }
        (Region::Identifier, Some(value)) => Ok(value.replace('"', "\"\"")),
        (Region::String, Some(value)) => Ok(value.replace('\'', "''")),
        (Region::EscapeString, Some(value)) => {
            if ends_in_escape(inside) {
                return Err("follows a backslash escape that it would become part of");
            }
            Ok(value.replace('\\', "\\\\").replace('\'', "''"))
        }
    }
}

/// Whether this text, behind double braces, begins a template.
pub(crate) fn is_name(text: &str) -> bool {
    ["run.", "vars.", "fn."]
        .iter()
        .any(|opening| text.starts_with(opening))
}

/// The variables that a text uses. There are none if a template in it is broken.
#[cfg(feature = "jobs")]
pub(crate) fn names_in(text: &str) -> Vec<&str> {
    let templates = templates(text).unwrap_or_default();
    templates.into_iter().map(|(_, name)| name).collect()
}

/// Each template's place and name. Other double braces are left alone, since an array may have
/// them.
fn templates(text: &str) -> Result<Vec<(Range<usize>, &str)>> {
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(start) = text[from..].find("{{").map(|offset| from + offset) {
        let inside = &text[start + 2..];
        from = start + 1;
        if !is_name(inside.trim_start()) {
            continue;
        }
        let Some((name, _)) = inside.split_once("}}") else {
            let rest = &text[start..];
            return Err(Error::invalid_options(format!(
                "a template is never closed with }}}}: {rest}"
            )));
        };
        from = start + name.len() + 4;
        found.push((start..from, name.trim()));
    }
    Ok(found)
}

/// Whether more characters could extend an escape at the end of this part of an `E'...'` string.
fn ends_in_escape(text: &str) -> bool {
    let rest = text.trim_end_matches(|c: char| c.is_ascii_hexdigit());
    let rest = rest.strip_suffix(['x', 'u', 'U']).unwrap_or(rest);
    (rest.len() - rest.trim_end_matches('\\').len()) % 2 == 1
}
