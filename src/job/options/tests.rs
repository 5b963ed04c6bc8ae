//! Ties the flags, the keys, the templates and the names in errors to each other.

use std::path::Path;

use clap::{Args, Command, FromArgMatches};
use serde_json::{from_value, json};

use super::WriteOptions;
use crate::error::OptionName;
use crate::request::variables::Variables;

fn command() -> Command {
    WriteOptions::augment_args(Command::new("write"))
}

fn is_key(key: &str) -> bool {
    // No option takes an object, so a key that is known fails on its value.
    let error = from_value::<WriteOptions>(json!({ key: {} })).unwrap_err();
    !error.to_string().contains("unknown field")
}

#[test]
fn every_flag_is_a_key_with_underscores() {
    let command = command();
    for flag in command.get_arguments().filter_map(|flag| flag.get_long()) {
        assert!(is_key(&flag.replace('-', "_")), "{flag}");
    }
    assert!(!is_key("partition"));
}

#[test]
fn every_option_that_an_error_can_name_is_a_key() {
    let options_of_a_run = ["commit_each", "each", "set"];
    for option in OptionName::ALL {
        let name = option.as_str();
        assert!(is_key(name) || options_of_a_run.contains(&name), "{name}");
    }
}

#[test]
fn every_option_that_takes_sql_has_its_templates_filled() {
    let mut variables = Variables::new();
    variables.set("run.shop", Some("north")).unwrap();
    let command = command();
    let takes_sql =
        |flag: &&clap::Arg| flag.get_value_names().is_some_and(|names| names == ["SQL"]);
    let flags: Vec<_> = command.get_arguments().filter(takes_sql).collect();
    assert!(!flags.is_empty());
    for flag in flags {
        let key = flag.get_id().as_str();
        let options = |sql: &str| from_value::<WriteOptions>(json!({ key: sql })).unwrap();
        let filled = options("'{{ run.shop }}'").filled(&variables, Path::new(""));
        assert_eq!(filled.unwrap(), options("'north'"), "{key}");
    }
}

#[test]
fn flags_and_keys_give_the_same_options() {
    let flags = "write t a.csv --mode upsert-no-delete --key a,b --partition-by hash(a,4),b --null NA \
                 --where x --max-delete 5 --lock-timeout 200ms --null-keys match --cast \
                 --update-set n=1 --update-only a,b --newer-by v --sparse --diff b.csv";
    let keys = json!({
        "table": "t", "files": ["a.csv", "b.csv"], "mode": "upsert-no-delete", "key": ["a", "b"],
        "partition_by": ["hash(a,4)", "b"], "null": ["NA"], "where": "x", "max_delete": 5,
        "lock_timeout": "200ms", "null_keys": "match", "cast": true,
        "update_set": "n = 1", "update_only": ["a", "b"], "newer_by": "v", "sparse": true, "diff": 100,
    });
    let matches = command()
        .try_get_matches_from(flags.split_whitespace())
        .unwrap();
    assert_eq!(
        WriteOptions::from_arg_matches(&matches).unwrap(),
        from_value(keys).unwrap()
    );
}
