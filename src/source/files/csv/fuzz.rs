//! Reads damaged files. None may cause a panic, a short record or an error that names no file.

use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use super::tests::{read_in_steps, utf16};
use crate::source::files::mutate::{config, mutated};
use crate::source::files::options::{Format, Options};

const FILES: [&str; 10] = [
    "id,name,note\n1,Zoë,\"a,\"\"b\"\"\r\nc\"\n2,,NA\n",
    "\u{feff}sep=;\r\nid;amount\r\n1;2,5\r\n;\r\n2;€3\r\n\x1a",
    "Orders export,,,\n,,,\n,id,name,\n,1,🐘,\n",
    "Sales report\n\nid\tday\n1\t2026-01-01\n",
    "a|b\r1|\"x\ry\"\r",
    "note\na;b\n\nc;d",
    "a,b\r\r\n1,2\r\r\n",
    "id\tv\n1\ta\\nb\\303\\251\n2\t\\N\n\\.\n",
    "id, v\n1, \"a\\\"b\",\nid, v\n2, 'c',\n(2 rows)\n",
    "1|Ann|\n2|Bo|\n3\n",
];

const PIECES: [&[u8]; 21] = [
    b"\\",
    b"\\x",
    b"'",
    b",",
    b";",
    b"\t",
    b"|",
    b"\"",
    b"\"\"",
    b"\r",
    b"\n",
    b"\r\n",
    b" ",
    b"\0",
    b"\x1a",
    b"\xe9",
    b"\xc3\xab",
    b"\xff\xfe",
    b"\x00\xd8",
    b"\x81",
    b"sep=",
];

/// One of the files, in one of four encodings.
fn file() -> impl Strategy<Value = Vec<u8>> {
    // Twelve copies are longer than the head of a file, which is always read in one piece.
    let copies = select(&[1, 1, 12]);
    (select(&FILES), copies, 0..6).prop_map(|(file, copies, encoding)| {
        let text = file.repeat(copies);
        match encoding {
            0 => utf16(&text, u16::to_le_bytes),
            1 => utf16(&text, u16::to_be_bytes),
            2 => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
            _ => text.into_bytes(),
        }
    })
}

fn piece() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        3 => select(&PIECES).prop_map(<[u8]>::to_vec),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ]
}

prop_compose! {
    fn options()(
        format in weighted(0.2, select(&[Format::Text, Format::Tsv])),
        delimiter in weighted(0.25, select(&[',', ';', ' '])),
        quote in weighted(0.2, select(&[None, Some('"'), Some('\'')])),
        escape in weighted(0.2, select(&['\\', ','])),
        header in weighted(0.3, any::<bool>()),
        names in weighted(0.1, Just(vec!["x".to_owned(), "y".to_owned()])),
        null_padding in prop::bool::weighted(0.2),
        encoding in weighted(0.15, "utf-8|utf-16be|latin1|shift_jis"),
        skip_rows in weighted(0.25, 0..4_u64),
        skip_footer in select(&[0, 0, 0, 1, 2]),
    ) -> Options {
        let nulls = vec!["NA".to_owned()];
        Options {
            format, nulls, delimiter, quote, escape, header, names, null_padding, encoding,
            skip_rows, skip_footer,
            ..Options::default()
        }
    }
}

fn valid_options() -> impl Strategy<Value = Options> {
    options().prop_filter("options that are refused", |options| {
        options.check(options.format.unwrap_or(Format::Csv)).is_ok()
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_result_depends_on_the_size_of_the_reads(
        bytes in mutated(file(), piece()),
        options in valid_options(),
        step in 1..8_usize,
    ) {
        let whole = read_in_steps(&bytes, usize::MAX, &options);
        prop_assert_eq!(&whole, &read_in_steps(&bytes, step, &options));
        match whole {
            Ok(table) => {
                for (_, row) in &table.records {
                    prop_assert_eq!(row.len(), table.names.len());
                }
            }
            Err(message) => prop_assert!(message.contains("t.csv"), "{}", message),
        }
    }
}
