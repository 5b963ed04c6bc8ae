//! Mutates ordinary files. `PGWRIGHT_FUZZ_SECONDS` runs it for that long instead of for a fixed count.

use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::tests::{read_in_steps, utf16};
use crate::source::files::options::Options;

const CASES: u64 = 2000;

const FILES: [&str; 7] = [
    "id,name,note\n1,Zoë,\"a,\"\"b\"\"\r\nc\"\n2,,NA\n",
    "\u{feff}sep=;\r\nid;amount\r\n1;2,5\r\n;\r\n2;€3\r\n\x1a",
    "Orders export,,,\n,,,\n,id,name,\n,1,🐘,\n",
    "Sales report\n\nid\tday\n1\t2026-01-01\n",
    "a|b\r1|\"x\ry\"\r",
    "note\na;b\n\nc;d",
    "a,b\r\r\n1,2\r\r\n",
];

const PIECES: [&[u8]; 18] = [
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

fn case(seed: u64) {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let mut below = |limit: usize| rng.next_u32() as usize % limit;
    // Some are longer than the head that is read in one piece.
    let text = FILES[below(FILES.len())].repeat([1, 1, 12][below(3)]);
    let mut bytes = match below(6) {
        0 => utf16(&text, u16::to_le_bytes),
        1 => utf16(&text, u16::to_be_bytes),
        2 => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
        _ => text.into_bytes(),
    };
    for _ in 0..below(5) {
        let at = below(bytes.len() + 1);
        let end = bytes.len().min(at + below(8));
        match below(8) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, below(256) as u8),
            2 => bytes.extend_from_within(at..end),
            3 | 4 => drop(bytes.drain(at..end)),
            _ => drop(bytes.splice(at..at, PIECES[below(PIECES.len())].iter().copied())),
        }
    }
    let options = Options {
        nulls: vec!["NA".to_owned()],
        delimiter: [',', ';', ' '].get(below(12)).copied(),
        encoding: ["utf-8", "utf-16be", "latin1", "shift_jis"]
            .get(below(24))
            .map(|&name| name.to_owned()),
        skip_rows: [0, 1, 3].get(below(12)).copied(),
        ..Options::default()
    };
    let shown = format!("seed {seed}: {}", bytes.escape_ascii());
    let [whole, split] = [usize::MAX, 1 + below(7)].map(|step| {
        let read = std::panic::AssertUnwindSafe(|| read_in_steps(&bytes, step, &options));
        std::panic::catch_unwind(read).expect(&shown)
    });
    assert_eq!(whole, split, "{shown}");
    match whole {
        Ok(table) => assert!(
            table
                .records
                .iter()
                .all(|(_, row)| row.len() == table.names.len()),
            "{shown}"
        ),
        Err(message) => assert!(message.contains("t.csv"), "{shown}: {message}"),
    }
}

#[test]
fn fuzz_finds_no_panic_and_no_result_that_depends_on_the_reads() {
    let Ok(seconds) = std::env::var("PGWRIGHT_FUZZ_SECONDS") else {
        return (0..CASES).for_each(case);
    };
    let end =
        Instant::now() + Duration::from_secs(seconds.parse().expect("a whole number of seconds"));
    let cases = (0..)
        .take_while(|_| Instant::now() < end)
        .inspect(|&seed| case(seed))
        .count();
    println!("{cases} cases");
}
