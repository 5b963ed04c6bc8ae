//! Reads a job file, and says on which line it is wrong.

use std::collections::BTreeMap;
use std::path::Path;

use pgwright::Result;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::{Job, View};
use crate::options::WriteOptions;
use crate::values::{List, invalid};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Option<String>,
    on_update: Option<List>,
    #[serde(default)]
    run_mapping: BTreeMap<String, String>,
    #[serde(default)]
    vars: BTreeMap<String, Spanned<Value>>,
    #[serde(default)]
    write: Vec<Spanned<BTreeMap<Spanned<String>, Value>>>,
    #[serde(default)]
    view: Vec<Spanned<View>>,
}

impl Job {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes =
            std::fs::read(path).map_err(|cause| invalid(format!("cannot read {name}: {cause}")))?;
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        if damaged {
            return Err(invalid(format!(
                "{name} is not UTF-8, as TOML must be. Save it so"
            )));
        }
        // Otherwise a query's strings would depend on who last saved the file.
        let text = text.replace("\r\n", "\n");
        let line = |offset: usize| {
            1 + text
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count()
        };
        let fault = |offset: usize, what: &str| {
            invalid(format!(
                "{name}, line {}: {}",
                line(offset),
                what.trim_end()
            ))
        };
        let file: File = toml::from_str(&text)
            .map_err(|error| fault(error.span().map_or(0, |span| span.start), error.message()))?;

        let mut writes = Vec::new();
        for write in file.write {
            let (start, mut all) = (write.span().start, Table::new());
            // One key at a time, because serde forgets where a value was once it flattens a struct.
            for (key, value) in write.into_inner() {
                let alone = Table::from_iter([(key.get_ref().clone(), value)]);
                let blame = |error: toml::de::Error| {
                    fault(
                        key.span().start,
                        &format!("{}: {}", key.get_ref(), error.message()),
                    )
                };
                alone.clone().try_into::<WriteOptions>().map_err(blame)?;
                all.extend(alone);
            }
            if !all.contains_key("table") {
                return Err(fault(start, "this write has no `table`"));
            }
            writes.push((
                line(start),
                all.try_into()
                    .map_err(|error: toml::de::Error| fault(start, error.message()))?,
            ));
        }
        let text_of = |(key, value): (String, Spanned<Value>)| match value.get_ref() {
            Value::String(text) => Ok((key, text.clone())),
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) | Value::Datetime(_) => {
                Ok((key, text[value.span()].replace('_', "")))
            }
            Value::Array(_) | Value::Table(_) => Err(fault(
                value.span().start,
                &format!("vars.{key} must be a single value"),
            )),
        };
        let vars = file.vars.into_iter().map(text_of).collect::<Result<_>>()?;
        let views: Vec<_> = file
            .view
            .into_iter()
            .map(|view| (line(view.span().start), view.into_inner()))
            .collect();
        let on_update: Vec<String> = file.on_update.iter().flatten().cloned().collect();
        if writes.is_empty() && views.is_empty() {
            return Err(invalid(format!(
                "{name} has no [[write]] and no [[view]], so there is nothing to run"
            )));
        }
        if file.name.is_none() && !on_update.is_empty() {
            return Err(invalid(format!(
                "{name} has on_update, so it needs a `name` to keep its events under"
            )));
        }
        Ok(Self {
            path: path.to_owned(),
            text,
            name: file.name,
            on_update,
            run_mapping: file.run_mapping,
            vars,
            writes,
            views,
        })
    }
}
