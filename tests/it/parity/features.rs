//! Reads the features that a table can be given, from the files in `features/`.
//!
//! A line `-- NAME | FACT | ...` begins a feature, and its SQL follows. A fact is `since VERSION`,
//! `until VERSION` or `rules out METHOD ...`. The SQL may name `{leaf}`, a partition that holds
//! rows, its `{parent}` and its `{bound}`, the `{database}`, and a spare `{tablespace}`.

use std::collections::BTreeSet;
use std::path::Path;

use pgwright::Method;

#[derive(Default)]
pub struct Feature {
    pub name: String,
    pub sql: String,
    pub rules_out: BTreeSet<Method>,
    since: u32,
    until: Option<u32>,
}

/// Those in this file that a server of this `version` knows.
pub fn read(file: &str, version: u32) -> Vec<Feature> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/parity/features");
    let text = std::fs::read_to_string(folder.join(format!("{file}.sql"))).unwrap();
    let mut features: Vec<Feature> = Vec::new();
    for line in text.lines() {
        match line.strip_prefix("-- ") {
            Some(heading) => features.push(from_heading(heading)),
            None => features.last_mut().expect("a heading").sql += &format!("{line}\n"),
        }
    }
    features
        .retain(|feature| (feature.since..=feature.until.unwrap_or(version)).contains(&version));
    assert!(!features.is_empty(), "no features in {file}");
    features
}

fn from_heading(heading: &str) -> Feature {
    let mut parts = heading.split(" | ");
    let mut feature = Feature {
        name: parts.next().unwrap().to_owned(),
        ..Feature::default()
    };
    for fact in parts {
        if let Some(version) = fact.strip_prefix("since ") {
            feature.since = version.parse().unwrap();
        } else if let Some(version) = fact.strip_prefix("until ") {
            feature.until = Some(version.parse().unwrap());
        } else {
            let methods = fact.strip_prefix("rules out ").expect(heading);
            let method = |name: &str| serde_json::from_value::<Method>(name.into()).unwrap();
            feature.rules_out = methods.split(' ').map(method).collect();
        }
    }
    feature
}
