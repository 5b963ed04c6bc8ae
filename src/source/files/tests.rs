//! The stages together, as the writer sees them.

use std::io::Read;

use postgres_types::Type;
use tempfile::TempDir;

use super::part::Part;
use super::*;
use crate::error::Result;
use crate::source::feed::{ABSENT, Chunk, CopyFormat, Feed};
use crate::table::types::ColumnType;

fn feed_of(contents: &[&[u8]]) -> (Dispatch, TempDir) {
    let folder = TempDir::new().unwrap();
    let save = |(number, content)| {
        let path = folder.path().join(format!("{number}.csv"));
        std::fs::write(&path, content).unwrap();
        Location::Path(path)
    };
    (
        Dispatch::new((1..).zip(contents).map(save).collect(), Options::default()),
        folder,
    )
}

async fn chunks(feed: &mut Dispatch, types: &[Type]) -> Result<Vec<Chunk>> {
    feed.open().await?;
    feed.start(
        &types
            .iter()
            .map(|wire| ColumnType::plain(wire.name(), wire.clone()))
            .collect::<Vec<_>>(),
    )?;
    let mut chunks = Vec::new();
    while let Some(chunk) = feed.next().await? {
        chunks.push(chunk);
    }
    Ok(chunks)
}

#[tokio::test]
async fn files_are_matched_by_name_and_each_chunk_picks_its_format() {
    let (mut feed, _folder) =
        feed_of(&[b"\xef\xbb\xbfn,s\n1,\n", b" S ,n\n\"a\\\t\r\n\", 2\n,3\n"]);
    let names: Vec<String> = feed
        .open()
        .await
        .unwrap()
        .into_iter()
        .map(|column| column.name)
        .collect();
    assert_eq!(names, ["n", "s"]);
    for _replay in 0..2 {
        let [first, second] = &chunks(&mut feed, &[Type::INT2, Type::TEXT]).await.unwrap()[..]
        else {
            panic!()
        };
        assert_eq!(
            (first.format, &*first.data),
            (
                CopyFormat::Binary,
                &b"\0\x02\0\0\0\x02\0\x01\xff\xff\xff\xff"[..]
            )
        );
        assert_eq!(
            (second.format, &*second.data),
            (CopyFormat::Text, &b" 2\ta\\\\\\t\\r\\n\n3\t\\N\n"[..])
        );
        assert_eq!(
            (&*second.ends, &*second.places),
            (&[13, 18][..], &[2, 4][..])
        );
        assert!(
            second
                .origin
                .place(4)
                .to_string()
                .ends_with("2.csv, line 4")
        );
    }
}

#[tokio::test]
async fn a_long_input_is_inferred_whole_and_sent_in_chunks() {
    let long = format!("n,none,day\n{}", "1,,2026-01-01\n".repeat(70_000));
    let (mut feed, _folder) = feed_of(&[long.as_bytes(), b"day,none,n\n,,1.5\n"]);
    feed.open().await.unwrap();
    assert_eq!(
        feed.infer(&[2, 0, 1]).await.unwrap(),
        ["date", "numeric", "text"]
    );
    let chunks = chunks(&mut feed, &[Type::NUMERIC, Type::TEXT, Type::DATE])
        .await
        .unwrap();
    assert!(chunks.len() > 2);
    assert!(
        chunks
            .iter()
            .flat_map(|chunk| chunk.places.clone())
            .eq((2..70_002).chain([2]))
    );
}

#[tokio::test]
async fn a_bad_input_says_where() {
    let cases: [(&[&[u8]], &str); 6] = [
        (&[], "no files"),
        (&[b"", b"\xef\xbb\xbf"], "1.csv is empty"),
        (
            &[b"twin, twin\n"],
            "1.csv, line 1: the header repeats the column \"twin\"",
        ),
        (
            &[b"a,b\n", b"a,c\n"],
            "1.csv: \"b\" is missing, \"c\" is extra",
        ),
        (&[b"PK\x03\x04"], "1.csv is a zip archive"),
        (
            &[b"due\n2026-01-01\n03/04/2026\n"],
            "line 3, column \"due\": \"03/04/2026\" could be",
        ),
    ];
    for (contents, expected) in cases {
        let (mut feed, _folder) = feed_of(contents);
        let message = chunks(&mut feed, &[Type::DATE])
            .await
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn a_stray_quote_is_one_warning_however_often_it_is_read() {
    let (mut feed, _folder) = feed_of(&[b"a\nx\n5\"\n6\"\n"]);
    for _replay in 0..2 {
        chunks(&mut feed, &[Type::TEXT]).await.unwrap();
    }
    assert!(matches!(&*feed.warnings(), [only] if only.contains("line 3: quotes")));
}

#[test]
fn a_pipe_can_be_read_twice_at_once() {
    let content = "0123456789".repeat(250_000);
    let part = Part::spooled("pipe".to_owned(), content.as_bytes(), &|| Ok(())).unwrap();
    for mut reader in [part.bytes().unwrap(), part.bytes().unwrap()] {
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert!(text == content);
    }
}

#[test]
fn a_file_that_changes_during_a_pass_fails_the_next_read() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("in.csv");
    std::fs::write(&path, "a\n1\n2\n3\n").unwrap();
    let mut reader = Part::at(&path, &path.metadata().unwrap()).bytes().unwrap();
    reader.read_exact(&mut [0; 6]).unwrap();
    // What has been read is now the whole file, so only the stamp can tell.
    std::fs::write(&path, "a\n1\n2\n").unwrap();
    let error = reader.read(&mut [0; 6]).unwrap_err();
    assert!(error.to_string().contains("changed while it was read"));
}

#[tokio::test]
async fn a_marking_feed_tells_an_absent_key_from_null() {
    let json = br#"{"a": 1, "b": null} {"b": 2, "c": 3} {"b": null}"#;
    let cases: [(&[u8], _, &str, &[&str]); 2] = [
        (
            json,
            Format::Json,
            "1\t\\N\t\\N\t001\n\\N\t2\t3\t100\n\\N\t\\N\t\\N\t101\n",
            &["a", "c"],
        ),
        (b"a,b,c\n1,,3\n", Format::Csv, "1\t\\N\t3\t000\n", &[]),
    ];
    for (content, format, rows, absent) in cases {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("rows");
        std::fs::write(&path, content).unwrap();
        let files = Files::new([path]).format(format);
        let mut feed = Dispatch::new(files.locations, files.options);
        assert!(feed.mark_absent());
        assert_eq!(feed.open().await.unwrap()[3].name, ABSENT);
        assert_eq!(feed.absent_columns(), absent);
        // There is no encoder for money, so the chunk is text.
        let types = [Type::MONEY, Type::TEXT, Type::TEXT, Type::TEXT];
        let chunks = chunks(&mut feed, &types).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&chunks[0].data), rows);
    }
}
