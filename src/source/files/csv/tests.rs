use std::io::{self, Read};

use proptest::prelude::*;

use super::dialect::Dialect;
use super::*;
use crate::source::chunk::MAX_COLUMNS;
use crate::source::feed::Origin;
use crate::source::files::options::Format;

type Records = Vec<(u64, Vec<Option<String>>)>;

#[derive(Debug, PartialEq)]
pub(super) struct Table {
    pub names: Vec<String>,
    pub records: Records,
    is_in_doubt: bool,
    warnings: Vec<String>,
}

/// Gives at most so many bytes at a time.
struct Steps(io::Cursor<Vec<u8>>, usize);

impl Read for Steps {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

/// `input` is called for each pass.
fn read_through<R: Read + Send + 'static>(
    input: impl Fn() -> R,
    options: &Options,
) -> Result<Table> {
    let text = || Text::new(Box::new(input()), "t.csv", options);
    let layout = Layout::find(
        text()?,
        "t.csv",
        options.format.unwrap_or(Format::Csv),
        options,
    )?;
    let mut reader = CsvReader::new(text()?, &layout, options, 0)?;
    let mut records = Vec::new();
    while let Some(batch) = reader.next_batch()? {
        let owned = |value: Option<&str>| value.map(str::to_owned);
        records.extend(
            batch
                .records()
                .map(|(line, values)| (line, values.map(owned).collect())),
        );
    }
    Ok(Table {
        names: layout.names.to_vec(),
        is_in_doubt: layout.doubt.is_some(),
        records,
        warnings: reader.findings().iter().map(ToString::to_string).collect(),
    })
}

pub(super) fn read_in_steps(input: &[u8], step: usize, options: &Options) -> Result<Table, String> {
    read_through(|| Steps(io::Cursor::new(input.to_vec()), step), options)
        .map_err(|error| error.message_with_flags().to_owned())
}

pub(super) fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn read(input: &[u8]) -> Result<Records, String> {
    let options = Options {
        nulls: vec!["NA".to_owned()],
        ..Options::default()
    };
    read_in_steps(input, usize::MAX, &options).map(|table| table.records)
}

#[test]
fn splitting_does_not_depend_on_where_a_buffer_ends() {
    let input = b"a,\"b\"\"\r\n\",5\"\r\n,\"\"\r\r\n\nlast";
    let [whole, split] = [4096, 1].map(|buffer| {
        let origin = Arc::new(Origin {
            file: None,
            unit: "line",
        });
        let mut splitter = Splitter::new(
            io::BufReader::with_capacity(buffer, &input[..]),
            origin,
            Dialect::declared(Format::Csv, &Options::default()),
        );
        while splitter.record().unwrap().is_some() {}
        (splitter.text, splitter.spans, splitter.record_line)
    });
    assert_eq!(whole, split);
    assert_eq!(whole.1.len(), 7);
}

#[test]
fn the_header_and_the_delimiter_are_found() {
    let cases = [
        ("name;amount, net\nx;1\n", "name|amount, net"),
        ("a;\"b,c\"\n1;\"2,3\"\n", "a|b,c"),
        ("id,tags\n1,a;b\n2,c;d\n", "id|tags"),
        ("tags\na;b\nc;d\n", "tags"),
        ("path\na|1\nb|2\n", "path"),
        ("Orders\nid,name\n1,Ann\n", "id|name"),
        ("Orders, May\nid;amount\n1;2,5\n", "id|amount"),
        ("Our people\n\nname\tcity\nAnn\tOslo\n", "name|city"),
        ("People,,\nname,city,job\nAnn,Oslo,cook\n", "name|city|job"),
        ("Sales,,\n,,\nland,2025,2026\nNO,1,2\n", "land|2025|2026"),
        (",,,\n,a,b,\n,1,2,\n", "column0|a|b|column3"),
        ("a;\n1;\n", "a|column1"),
        ("a,b,,\n1,2\n", "a|b|column2|column3"),
        ("a, \"b, c\"\n1, 2\n", "a|b, c"),
    ];
    for (input, names) in cases {
        let table = read_in_steps(input.as_bytes(), usize::MAX, &Options::default()).expect(input);
        assert_eq!(table.names.join("|"), names, "{input}");
    }
}

#[test]
fn a_first_row_is_in_doubt_only_if_it_reads_as_data() {
    let is_in_doubt = |input: &str| {
        let table = read_in_steps(input.as_bytes(), usize::MAX, &Options::default());
        table.expect(input).is_in_doubt
    };
    let data = [
        "1,Ann\n2,Bo\n",
        "1,Ann\n",
        "0,1,2\n3,4,5\n",
        "Ann,1990\nBo,1985\n",
        "Ann,31/01/2026\nBo,01/02/2026\n",
        "NA,true\n5,false\n",
        "ann@example.com\nbo@example.com\n",
        "x;$1.25\ny;$3\n",
        "Sales,,\nland,2025,2026\nNO,1,2\n",
    ];
    let headers = [
        "land,2019,2020\nNO,5,6\n",
        "2019,2020\n5,2000\n",
        "land,2026-01-31,2026-02-01\nNO,5,6\n",
        "land,0-17,18-64\nNO,5,6\n",
        "id,10,20\n1,5,6\n",
        ",0,1\n0,5,6\n",
        "name,city\nAnn,Oslo\n",
        "a,b\n",
    ];
    for input in data {
        assert!(is_in_doubt(input), "{input}");
    }
    for input in headers {
        assert!(!is_in_doubt(input), "{input}");
    }
}

#[test]
fn a_single_column_that_could_be_split_is_a_warning() {
    let table = read_in_steps(b"tags\na;b\nc;d\n", usize::MAX, &Options::default()).unwrap();
    assert!(
        matches!(&*table.warnings, [only] if only.contains("one column")),
        "{table:?}"
    );
}

#[test]
fn a_character_far_into_the_file_decides_its_encoding() {
    let start = format!("a\n{}", "plain\n".repeat(50_000));
    for (end, value) in [
        (&b"Zo\xeb\nGru\xdf\x93"[..], "Gruß“"),
        (b"Zo\xc3\xab", "Zoë"),
    ] {
        let records = read(&[start.as_bytes(), end].concat()).unwrap();
        assert_eq!(records.last().unwrap().1, [Some(value.to_owned())]);
    }
}

#[test]
fn records_follow_copy() {
    let cases: [(&str, &[&str]); 10] = [
        ("a,b\n,\"\"\n", &["2: NULL|"]),
        ("NA,b\nNA,\"NA\"\nNA,NA", &["2: NULL|NA", "3: NULL|NULL"]),
        (
            "a,b\r\n x , NA\r\n\\N,\\.\r\n",
            &["2:  x | NA", "3: \\N|\\."],
        ),
        (
            "a,b\n\"1,\r\n\"\"2\"\"\",3\n4,",
            &["2: 1,\r\n\"2\"|3", "4: 4|NULL"],
        ),
        ("\n,\na,b\n\n,\n,,,\n1,2\n\n", &["7: 1|2"]),
        (
            "a\n1\n\n\"\"\n,\n\r\n",
            &["2: 1", "3: NULL", "4: ", "6: NULL"],
        ),
        ("a,b\n5\" pipe,say \"hi\"\n", &["2: 5\" pipe|say \"hi\""]),
        ("\"a;b\"\n1\n", &["2: 1"]),
        ("a,b\n", &[]),
        ("a", &[]),
    ];
    for (input, expected) in cases {
        let show = |(line, values): (u64, Vec<Option<String>>)| {
            let values: Vec<&str> = values
                .iter()
                .map(|value| value.as_deref().unwrap_or("NULL"))
                .collect();
            format!("{line}: {}", values.join("|"))
        };
        assert_eq!(
            read(input.as_bytes())
                .unwrap()
                .into_iter()
                .map(show)
                .collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn a_broken_file_is_refused_at_its_line() {
    let cases: [(&[u8], &str); 21] = [
        (b"", "t.csv is empty"),
        (b"\n\r\n", "t.csv is empty"),
        (
            b"a,b\n\"1\n\",2\n3\n",
            "t.csv, line 4: the record has 1 field and the header has 2: column \"b\"",
        ),
        (b"a,b\n1,2,3\n", "line 2: the record has 3 fields"),
        (
            b"a,b\n1,2\n3,\"open\n\n",
            "line 3: the file ends inside quotes",
        ),
        (
            b"a,b\n\"x\"y,2\n",
            "line 2: text follows the closing quote of \"x\"",
        ),
        (b"a\n1\r2\n", "line 2: a carriage return"),
        (b"a,b\r1,\"x\ry\"\r3\r", "line 4: the record has 1 field"),
        (
            b"a,b\n1,2\n\n3,x\0y\n",
            "line 4, column \"b\": \"x\\0y\" holds a NUL",
        ),
        (
            b"a\nZo\xc3\xab\nZo\xeb\n",
            "line 3: cannot read on: the text is not UTF-8",
        ),
        (
            b"a\nZo\xeb\nZo\xc3\xab\n",
            "line 3: cannot read on: 'ë' is UTF-8",
        ),
        (b"a\nZo\xc3", "cut off"),
        (b"a\n\x81\n", "--encoding"),
        (
            b"\xff\xfea\0\n\0b",
            "line 2: cannot read on: the text is not UTF-16LE",
        ),
        (
            b"a,b;c\n1,2;3\n",
            "commas or by semicolons; say which with --delimiter",
        ),
        (b"Full name\nAnn;Lee\nBo;Ek\n", "may be one column"),
        (
            b"name\nLee, Ann\nEk, Bo\n",
            "line 2: the record has 2 fields",
        ),
        (b"a,a\nx,y\n", "line 1: the header repeats the column \"a\""),
        (b"a,b\n1,2\nLee, Ann,\n", "line 3: the record has 3 fields"),
        (
            b"a,b,\n1,2\nLee, Ann,\n",
            "line 3: the record has 3 fields and those before it have 2",
        ),
        (
            &b"a,".repeat(MAX_COLUMNS + 1),
            "the header has 1600 columns",
        ),
    ];
    for (input, expected) in cases {
        let message = read(input).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_error_of_the_decoder_names_its_option() {
    let error = read_through(|| &b"a\n\x81\n"[..], &Options::default()).unwrap_err();
    assert_eq!(error.options(), [OptionName::Encoding]);
    assert!(error.to_string().ends_with("with `encoding`"), "{error}");
    assert!(error.message_with_flags().ends_with("with --encoding"));
}

#[test]
fn an_endless_record_is_refused() {
    let error = read_through(|| b"a\n\"".chain(io::repeat(b'x')), &Options::default()).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("line 2: the record is longer than the limit"),
        "{error}"
    );
}

/// Two values, of which the first may hold any character that needs quotes.
fn row() -> impl Strategy<Value = [Option<String>; 2]> {
    [
        prop::option::of("[a,\"\r\n é]{0,4}"),
        prop::option::of("a?"),
    ]
}

fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop::sample::select(b"aa,,\"\r\n\n\0\xc3\xab");
    prop::collection::vec(byte, 0..24)
}

proptest! {
    #[test]
    fn what_was_written_is_read(rows in prop::collection::vec(row(), 0..8)) {
        let field = |value: &Option<String>| match value {
            Some(value) => format!("\"{}\"", value.replace('"', "\"\"")),
            None => String::new(),
        };
        let mut file = String::from("n,a,b\n");
        for [a, b] in &rows {
            file += &format!("1,{},{}\n", field(a), field(b));
        }
        let records = read(file.as_bytes()).unwrap();
        let found: Vec<_> = records.iter().map(|(_, values)| &values[1..]).collect();
        prop_assert_eq!(found, rows);
    }

    #[test]
    fn any_bytes_give_full_records_or_an_error(input in awkward_bytes()) {
        match read(&[b"a,b\n", &*input].concat()) {
            Ok(records) => prop_assert!(records.iter().all(|(_, values)| values.len() == 2)),
            Err(message) => prop_assert!(message.starts_with("t.csv, line ")),
        }
    }
}
