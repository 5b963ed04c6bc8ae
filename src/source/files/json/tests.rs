use std::io::BufReader;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::error::Error;
use crate::source::files::mutate::{config, mutated};

/// Each record as its place and members, read through a buffer of this size.
fn read(input: &[u8], buffer: usize) -> Result<Vec<String>, String> {
    read_beneath(None, input, buffer)
}

fn read_beneath(path: Option<&str>, input: &[u8], buffer: usize) -> Result<Vec<String>, String> {
    let mut input = BufReader::with_capacity(buffer, input);
    let mut records = Vec::new();
    let mut all = || {
        let mut framer = Framer::new(&mut input, "f", path)?;
        let origin = framer.origin();
        while let Some((place, record)) = framer.next(&mut input)? {
            let members = members(record).map_err(|error| error.at(origin.place(place)))?;
            let shown = members
                .iter()
                .map(|(key, value)| format!("{}={:?}", key.0, write(value, &Type::TEXT_ARRAY)));
            records.push(format!("{place}: {}", shown.collect::<Vec<_>>().join(" ")));
        }
        Ok(())
    };
    all()
        .map_err(|error: Error| error.to_string())
        .map(|()| records)
}

#[test]
fn a_broken_file_says_where() {
    let deep = format!("{{\"a\":{}", "[".repeat(2000));
    let cases = [
        (" \n", "f is empty"),
        ("{\"a\":1}\n{\"a\":", "line 2: this object is never closed"),
        (
            "{\"a\":1}\n\n{\"a\":\"x\n",
            "line 3: a string is not closed",
        ),
        ("{\"a\":1}\n{\"a\":NaN}", "line 2: not valid JSON"),
        ("[{\"a\":1},\n7]", "line 2: a row must be a JSON object"),
        ("[{\"a\":1}", "never closed"),
        ("[{\"a\":1}{}]", "comma"),
        ("[]\n[]", "line 2: there is more"),
        (&deep, "1000 levels"),
    ];
    for (input, expected) in cases {
        let error = read(input.as_bytes(), 64).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

const ENVELOPE: &str = r#"{"n": -1.5e3, "x": {"b": [{"id": 0}]}, "a": {"s": "]}\"", "b": [{"id": 1}, {"id": 2}]}, "z": null}"#;

#[test]
fn a_path_leads_through_envelopes_pages_and_arrays() {
    let pages = format!("{ENVELOPE}\n{ENVELOPE}");
    let cases = [
        (ENVELOPE, 2),
        (&pages, 4),
        (r#"[{"a": [{"b": {"id": 1}}, {"b": []}]}]"#, 1),
        (r#"{"ab": 1, "a.b": [{"id": 1}]}"#, 1),
    ];
    for (input, rows) in cases {
        let records = read_beneath(Some("a.b"), input.as_bytes(), 3).unwrap();
        assert_eq!(records.len(), rows, "{input}");
        assert_eq!(records[0], r#"1: id=Ok(Some("1"))"#);
    }
    let refused = [
        (r#"{"error": 1, "code": 2}"#, "whose keys are (error, code)"),
        (r#"{"a": {"b": null}}"#, "no array of objects"),
        (r#"{"a": {"b": [1]}}"#, "a row must be a JSON object"),
        (r#"{"a": {"b": [{"id": 1}]}"#, "never closed"),
    ];
    for (input, expected) in refused {
        let error = read_beneath(Some("a.b"), input.as_bytes(), 64).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

fn damaged_json() -> impl Strategy<Value = Vec<u8>> {
    let files = select(&[
        ENVELOPE,
        r#"[{"a":"x\"}\\","b":[1,["\u00e9",null]]}, {"a":{"c":1e400}}]"#,
        "{\"a\":1}\r\n\n{\"b\":\"é]\"}\n",
    ]);
    let bytes = select(b"{}[]\",:\\\n u0d8\xff\0");
    mutated(files.prop_map(Vec::from), bytes.prop_map(|byte| vec![byte]))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_path_finds_what_serde_json_finds(input in damaged_json(), buffer in 1..6_usize) {
        let whole = read_beneath(Some("a.b"), &input, 4096);
        prop_assert_eq!(&whole, &read_beneath(Some("a.b"), &input, buffer));
        let document = serde_json::from_slice::<serde_json::Value>(&input).unwrap_or_default();
        if let Some(rows) = document["a"]["b"].as_array()
            && rows.iter().all(serde_json::Value::is_object)
        {
            prop_assert_eq!(whole.map(|records| records.len()), Ok(rows.len()));
        }
    }

    #[test]
    fn the_framer_agrees_with_itself_and_with_serde_json(
        input in damaged_json(),
        buffer in 1..6_usize,
    ) {
        let whole = read(&input, 4096);
        prop_assert_eq!(&whole, &read(&input, buffer));
        // serde_json reads a whole file only if it is one array.
        if input.starts_with(b"[") {
            let theirs = serde_json::from_slice::<Vec<HashMap<String, &RawValue>>>(&input);
            let theirs = theirs.ok().map(|records| records.len());
            prop_assert_eq!(whole.ok().map(|records| records.len()), theirs);
        }
    }
}
