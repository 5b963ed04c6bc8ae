use std::io::BufReader;
use std::time::{Duration, Instant};

use super::*;

/// Each record as its place and members, read through a buffer of this size.
fn read(input: &[u8], buffer: usize) -> Result<Vec<String>, String> {
    let mut input = BufReader::with_capacity(buffer, input);
    let mut records = Vec::new();
    let mut all = || {
        let mut framer = Framer::new(&mut input, "f")?;
        let origin = framer.origin();
        while let Some((place, record)) = framer.next(&mut input)? {
            let members = members(record, &origin, place)?;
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

/// Whatever the bytes, the reader agrees with itself at any buffer size, and with serde_json on arrays.
#[test]
fn fuzz_the_framer() {
    let seconds =
        std::env::var("PGWRIGHT_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let seeds = [
        r#"[{"a":"x\"}\\","b":[1,["\u00e9",null]]}, {"a":{"c":1e400}}]"#,
        "{\"a\":1}\r\n\n{\"b\":\"é]\"}\n",
    ];
    let (end, mut state) = (Instant::now() + Duration::from_secs(seconds), 1_u64);
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let mut cases = 0;
    while cases < 2000 || Instant::now() < end {
        let mut input = seeds[cases % 2].as_bytes().to_vec();
        for _ in 0..below(4) {
            let (at, bytes) = (below(input.len()), b"{}[]\",:\\\n u0d8\xff\0");
            input.splice(
                at..at + below(2),
                (below(3) > 0).then(|| bytes[below(bytes.len())]),
            );
        }
        let whole = read(&input, 4096);
        assert_eq!(whole, read(&input, 1 + below(5)), "{input:?}");
        if input.starts_with(b"[") {
            let theirs = serde_json::from_slice::<Vec<HashMap<String, &RawValue>>>(&input);
            assert_eq!(
                whole.ok().map(|records| records.len()),
                theirs.ok().map(|records| records.len()),
                "{input:?}"
            );
        }
        cases += 1;
    }
    eprintln!("{cases} cases");
}
