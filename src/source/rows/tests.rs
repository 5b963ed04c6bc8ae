use std::error::Error as _;

use bytes::BytesMut;
use postgres_types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

use super::*;
use crate::source::feed::{ABSENT, Declared};
use crate::{ErrorKind, Maybe, record};

struct One<T> {
    value: T,
}
record!(One<i16> { value });
record!(One<Option<&str>> { value });
record!(One<Maybe<Option<i16>>> { value });
record!(One<Spelt> { value });
record!(One<Vec<Option<&str>>> { value });

/// A value whose `ToSql` writes the text format, for any type.
#[derive(Debug)]
struct Spelt(&'static str);

impl ToSql for Spelt {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Cause> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn custom(kind: Kind) -> Type {
    Type::new("custom".to_owned(), 20_000, kind, "public".to_owned())
}

async fn drain(source: &mut Source<'_>, wire: Type) -> Result<Vec<Chunk>> {
    let Input::Feed(feed) = &mut source.0 else {
        unreachable!()
    };
    feed.start(&[ColumnType::plain(wire.clone().name(), wire)])?;
    let mut chunks = Vec::new();
    while let Some(chunk) = feed.next().await? {
        chunks.push(chunk);
    }
    Ok(chunks)
}

/// The bytes of the value, without the row's framing.
async fn encoded<T: Send>(value: T, wire: Type) -> Result<Vec<u8>>
where
    One<T>: Record,
{
    Ok(drain(&mut vec![One { value }].into(), wire).await?[0].data[6..].to_vec())
}

#[test]
fn fields_become_columns() {
    struct Order<'a> {
        id: i64,
        r#type: &'a str,
        amount: Option<rust_decimal::Decimal>,
        cache: std::cell::Cell<u8>,
        at: std::time::SystemTime,
        blob: Vec<u8>,
        tags: Vec<String>,
        any: Spelt,
    }
    record!(Order<'a> {
        id as "Id", r#type, amount as "Net Sum": "numeric(12,2)", cache: skip, at, blob, tags, any,
    });

    let show = |column: SourceColumn| {
        let Declared::Rust {
            stated, natural, ..
        } = column.declared
        else {
            unreachable!()
        };
        format!(
            "{}: {} {}",
            column.name,
            natural.unwrap_or("-"),
            stated.unwrap_or("-")
        )
    };
    let expected = [
        "Id: bigint -",
        "type: text -",
        "Net Sum: numeric numeric(12,2)",
        "at: timestamp with time zone -",
        "blob: bytea -",
        "tags: text[] -",
        "any: - -",
    ];
    assert_eq!(
        columns_of::<Order>()
            .into_iter()
            .map(show)
            .collect::<Vec<_>>(),
        expected
    );
}

#[tokio::test]
async fn a_field_fits_domains_and_a_string_fits_more() {
    assert_eq!(
        encoded(7, custom(Kind::Domain(Type::INT2))).await.unwrap(),
        [0, 7]
    );
    assert_eq!(
        encoded(Some("ok"), custom(Kind::Enum(Vec::new())))
            .await
            .unwrap(),
        b"ok"
    );
    assert_eq!(
        encoded(Some("[]"), custom(Kind::Domain(Type::JSONB)))
            .await
            .unwrap(),
        b"\x01[]"
    );
    assert_eq!(
        encoded(Some(&*"01".repeat(16)), Type::UUID).await.unwrap(),
        [1; 16]
    );
    assert_eq!(encoded(None, Type::UUID).await.unwrap(), b"");

    let error = encoded(Some("nope"), Type::UUID).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "row 1, column \"value\": \"nope\" is not a valid uuid"
    );
    assert_eq!(
        encoded(Some("1"), Type::INT2).await.unwrap_err().kind(),
        ErrorKind::SchemaMismatch
    );
    assert_eq!(
        encoded(1, Type::JSONB).await.unwrap_err().kind(),
        ErrorKind::SchemaMismatch
    );
}

#[tokio::test]
async fn the_elements_of_an_array_fit_as_single_values_do() {
    let words = [1, 1, Type::JSONB.oid() as i32, 2, 1, -1, 2].map(i32::to_be_bytes);
    let array = encoded(vec![None, Some("7")], Type::JSONB_ARRAY)
        .await
        .unwrap();
    assert_eq!(array, [words.as_flattened(), b"\x017"].concat());

    let error = encoded(vec![Some("nope")], Type::UUID_ARRAY)
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "row 1, column \"value\": \"nope\" is not a valid uuid"
    );
    assert_eq!(
        encoded(vec![None], Type::INT4_ARRAY)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::SchemaMismatch
    );
}

#[tokio::test]
async fn the_text_format_is_never_sent_as_binary() {
    assert_eq!(encoded(Spelt("12"), Type::INT2).await.unwrap(), [0, 12]);
    let error = encoded(Spelt("1 day"), Type::INTERVAL).await.unwrap_err();
    assert!(error.to_string().contains("text format"), "{error}");
}

#[tokio::test]
async fn a_slice_is_chunked_and_can_be_replayed() {
    let text = "x".repeat(1000);
    let rows: Vec<_> = (0..2500)
        .map(|_| One {
            value: Some(&*text),
        })
        .collect();
    let mut source = Source::from(&rows);
    for _replay in 0..2 {
        let chunks = drain(&mut source, Type::TEXT).await.unwrap();
        assert_eq!(chunks.len(), 3);
        assert!(
            chunks
                .into_iter()
                .flat_map(|chunk| chunk.places)
                .eq(1..=2500)
        );
    }
    assert!(
        drain(&mut Source::iter(&rows[..0]), Type::TEXT)
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
async fn a_failed_stream_gives_its_row_and_cause() {
    let rows = stream::iter(["1", "2", "x"]).then(|text| async move {
        tokio::task::yield_now().await;
        text.parse::<i16>().map(|value| One { value })
    });
    let error = drain(&mut Source::stream(rows), Type::INT2)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(
        error
            .to_string()
            .starts_with("row 3: the stream failed: invalid digit"),
        "{error}"
    );
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());
}

#[tokio::test]
async fn a_marking_feed_tells_an_unset_field_from_null() {
    let values = [Maybe::Unset, Maybe::Set(None), Maybe::Set(Some(7_i16))];
    let Source(Input::Feed(mut feed)) = values.map(|value| One { value }).into() else {
        unreachable!()
    };
    assert!(feed.mark_absent());
    assert_eq!(feed.open().await.unwrap()[1].name, ABSENT);
    let types = [Type::INT2, Type::TEXT].map(|wire| ColumnType::plain(wire.name(), wire.clone()));
    feed.start(&types).unwrap();
    let chunk = feed.next().await.unwrap().unwrap();
    let expected: [&[u8]; 3] = [
        b"\0\x02\xff\xff\xff\xff\0\0\0\x011",
        b"\0\x02\xff\xff\xff\xff\0\0\0\x010",
        b"\0\x02\0\0\0\x02\0\x07\0\0\0\x010",
    ];
    assert_eq!(Vec::from_iter(chunk.rows()), expected);
    assert_eq!(feed.absent_columns(), ["value"]);

    let Source(Input::Feed(mut plain)) = [One { value: 7_i16 }].into() else {
        unreachable!()
    };
    assert!(!plain.mark_absent());
}
