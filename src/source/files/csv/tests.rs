use std::io::{self, BufReader, Read};

use proptest::prelude::*;

use super::*;

type Records = Vec<(u64, Vec<Option<String>>)>;

fn read_through(buffer: usize, input: impl Read + Send + 'static) -> Result<Records> {
    let options = Options { nulls: vec!["NA".to_owned()], ..Options::default() };
    let mut reader = CsvReader::new(BufReader::with_capacity(buffer, Box::new(input)), "t.csv", &options)?;
    let mut records = Vec::new();
    while let Some(batch) = reader.next_batch()? {
        let owned = |value: Option<&str>| value.map(str::to_owned);
        records.extend(batch.records().map(|(line, values)| (line, values.map(owned).collect())));
    }
    Ok(records)
}

/// Also byte by byte, so that every construct is split between two reads.
fn read(input: &[u8]) -> Result<Records, String> {
    let [whole, split] = [4096, 1].map(|buffer| {
        read_through(buffer, io::Cursor::new(input.to_vec())).map_err(|error| error.to_string())
    });
    assert_eq!(whole, split);
    whole
}

#[test]
fn records_follow_copy() {
    let cases: [(&str, &[&str]); 10] = [
        ("a,b\n,\"\"\n", &["2: NULL|"]),
        ("NA,b\nNA,\"NA\"\nNA,NA", &["2: NULL|NA", "3: NULL|NULL"]),
        ("a,b\r\n x , NA\r\n\\N,\\.\r\n", &["2:  x | NA", "3: \\N|\\."]),
        ("a,b\n\"1,\r\n\"\"2\"\"\",3\n4,", &["2: 1,\r\n\"2\"|3", "4: 4|NULL"]),
        ("\n,\na,b\n\n,\n,,,\n1,2\n\n", &["7: 1|2"]),
        ("a\n1\n\n\"\"\n,\n\r\n", &["2: 1", "3: NULL", "4: ", "6: NULL"]),
        ("a,b\n5\" pipe,say \"hi\"\n", &["2: 5\" pipe|say \"hi\""]),
        ("\"a;b\"\n1\n", &["2: 1"]),
        ("a,b\n", &[]),
        ("a", &[]),
    ];
    for (input, expected) in cases {
        let show = |(line, values): (u64, Vec<Option<String>>)| {
            let values: Vec<&str> = values.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect();
            format!("{line}: {}", values.join("|"))
        };
        assert_eq!(read(input.as_bytes()).unwrap().into_iter().map(show).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_broken_file_is_refused_at_its_line() {
    let cases: [(&[u8], &str); 13] = [
        (b"", "t.csv is empty"),
        (b"\n\r\n", "t.csv is empty"),
        (b"a,b\n\"1\n\",2\n3\n", "t.csv, line 4: the record has 1 field and the header has 2: column \"b\""),
        (b"a,b\n1,2,3\n", "line 2: the record has 3 fields"),
        (b"a,b\n1,2\n3,\"open\n\n", "line 3: the file ends inside quotes"),
        (b"a,b\n\"x\"y,2\n", "line 2: text follows the closing quote of \"x\""),
        (b"a,b\r1,2\r", "line 1: a carriage return"),
        (b"a,b\n1,2\n\n3,x\0y\n", "line 4, column \"b\": \"x\\0y\" holds a NUL"),
        (b"a,b\n1,Zo\xeb\n", "line 2, column \"b\": \"Zo\u{fffd}\" is not UTF-8"),
        (b"a,b\n\xc3,\xab\n", "line 2, column \"a\""),
        (b"a,\xff\n", "line 1: the column name"),
        (b"a;b\n1;2\n", "line 1: the header \"a;b\" is not separated by commas"),
        (&b"a,".repeat(MAX_COLUMNS), "the header has 1601 columns"),
    ];
    for (input, expected) in cases {
        let message = read(input).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_endless_record_is_refused() {
    let error = read_through(1 << 16, b"a\n\"".chain(io::repeat(b'x'))).unwrap_err();
    assert!(error.to_string().contains("line 2: the record is longer than the limit"), "{error}");
}

proptest! {
    #[test]
    fn what_was_written_is_read(rows in prop::collection::vec([prop::option::of("[a,\"\r\n é]{0,4}"), prop::option::of("a?")], 0..8)) {
        let quoted = |value: &Option<String>| value.as_ref().map(|value| format!("\"{}\"", value.replace('"', "\"\"")));
        let lines = rows.iter().map(|row| format!("1,{}\n", row.each_ref().map(quoted).map(Option::unwrap_or_default).join(",")));
        let records = read(format!("n,a,b\n{}", lines.collect::<String>()).as_bytes()).unwrap();
        prop_assert_eq!(records.iter().map(|(_, values)| &values[1..]).collect::<Vec<_>>(), rows);
    }

    #[test]
    fn any_bytes_give_full_records_or_an_error(input in prop::collection::vec(prop::sample::select(&b"aa,,\"\r\n\n\0\xc3\xab"[..]), 0..24)) {
        match read(&[b"a,b\n", &*input].concat()) {
            Ok(records) => prop_assert!(records.iter().all(|(_, values)| values.len() == 2)),
            Err(message) => prop_assert!(message.starts_with("t.csv, line ")),
        }
    }
}
