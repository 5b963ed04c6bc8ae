use bytes::BytesMut;
use chrono::{DateTime, NaiveDate, NaiveTime};
use postgres_types::{FromSql, Kind, ToSql, Type};
use proptest::prelude::*;

use super::Encoder;

fn encoded(wire: &Type, text: &str) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    Encoder::of(wire)?.encode(text, &mut out).map(|()| out)
}

#[track_caller]
fn same(wire: Type, text: &str, value: impl ToSql) {
    let mut expected = BytesMut::new();
    value.to_sql_checked(&wire, &mut expected).unwrap();
    assert_eq!(
        encoded(&wire, text).as_deref(),
        Some(&*expected),
        "{text} as {wire}"
    );
}

#[test]
fn values_match_the_drivers_encoding() {
    let day = NaiveDate::from_ymd_opt(1999, 12, 31).unwrap();
    let instant = |text| DateTime::parse_from_rfc3339(text).unwrap();
    same(Type::BOOL, "TRUE", true);
    same(Type::BOOL, "f", false);
    same(Type::INT2, "-32768", i16::MIN);
    same(Type::INT4, "+007", 7);
    same(Type::INT8, "9223372036854775807", i64::MAX);
    same(Type::FLOAT4, "0.1", 0.1_f32);
    same(Type::FLOAT8, "-0", -0.0_f64);
    same(Type::FLOAT8, "-Infinity", f64::NEG_INFINITY);
    same(Type::VARCHAR, " Zoë ", " Zoë ");
    same(Type::DATE, "1999-12-31", day);
    same(
        Type::TIME,
        "23:59:59.25",
        NaiveTime::from_hms_milli_opt(23, 59, 59, 250).unwrap(),
    );
    same(
        Type::TIMESTAMP,
        "1999-12-31T10:30",
        day.and_hms_opt(10, 30, 0),
    );
    same(
        Type::TIMESTAMPTZ,
        "1999-12-31",
        instant("1999-12-31T00:00:00Z"),
    );
    same(
        Type::TIMESTAMPTZ,
        "2026-01-01 00:00:00.000001-0330",
        instant("2026-01-01T03:30:00.000001Z"),
    );
    same(Type::BYTEA, "\\x00fF", vec![0_u8, 255]);
    same(Type::BYTEA, "ab", b"ab".to_vec());
    assert_eq!(encoded(&Type::JSONB, "[1]").unwrap(), b"\x01[1]");
    assert_eq!(
        encoded(&Type::UUID, "{0000-0000000000000000000000000A0b}").unwrap()[14..],
        [10, 11]
    );
}

#[test]
fn what_is_not_certain_is_left_to_the_server() {
    let cases: [(Type, &[&str]); 11] = [
        (Type::BOOL, &["", "yes", " t"]),
        (Type::INT2, &["", "32768", "1.0", " 1", "1_000", "0x10"]),
        (Type::FLOAT4, &["1e39", "1e-46", "1e-40", "nan", "0x1p3"]),
        (
            Type::NUMERIC,
            &["", "-", ".", "1.", "1e", "1e1001", "NaN", "1,5"],
        ),
        (
            Type::DATE,
            &[
                "2026-02-30",
                "0000-01-01",
                "2026-1-1",
                "2026-01-01 BC",
                "infinity",
                "2026-01-0é",
            ],
        ),
        (
            Type::TIME,
            &[
                "24:00",
                "10:00:60",
                "10:00:00.",
                "10:00:00.0000005",
                "10:00+01",
                "10:00 PM",
            ],
        ),
        (
            Type::TIMESTAMPTZ,
            &["2026-01-01T", "2026-01-01 10:00+16", "2026-01-01 10:00 CET"],
        ),
        (
            Type::UUID,
            &[
                "",
                "-00000000000000000000000000000000",
                "00000000000000000000000000000000-",
            ],
        ),
        (Type::BYTEA, &["\\x0", "\\x+1", "\\000"]),
        (Type::INTERVAL, &["1 day"]),
        (Type::INT4_ARRAY, &["{1}"]),
    ];
    for (wire, texts) in cases {
        for text in texts {
            assert_eq!(encoded(&wire, text), None, "{text:?} as {wire}");
        }
    }
}

#[test]
fn a_domain_is_encoded_as_its_base() {
    let custom = |kind| Type::new("custom".to_owned(), 20_000, kind, "public".to_owned());
    assert_eq!(
        Encoder::of(&custom(Kind::Domain(custom(Kind::Domain(Type::INT2))))),
        Some(Encoder::Int2)
    );
    assert_eq!(
        Encoder::of(&custom(Kind::Enum(Vec::new()))),
        Some(Encoder::Verbatim)
    );
}

#[test]
fn numeric_digits_align_on_the_point() {
    // The count of digits, the weight, the sign, the scale, and the digits.
    let cases: [(&str, &[i16]); 5] = [
        ("-0.00", &[0, 0, 0, 2]),
        ("12345.6", &[3, 1, 0, 1, 1, 2345, 6000]),
        ("-.00001", &[1, -2, 0x4000, 5, 1000]),
        ("1.5e3", &[1, 0, 0, 0, 1500]),
        ("12e-3", &[1, -1, 0, 3, 120]),
    ];
    for (text, words) in cases {
        let expected: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        assert_eq!(encoded(&Type::NUMERIC, text), Some(expected), "{text}");
    }
}

proptest! {
    #[test]
    fn a_numeric_keeps_its_digits_and_scale(digits: i64, scale in 0..20_u32) {
        let text = rust_decimal::Decimal::new(digits, scale).to_string();
        let bytes = encoded(&Type::NUMERIC, &text).unwrap();
        let decoded = rust_decimal::Decimal::from_sql(&Type::NUMERIC, &bytes).unwrap();
        prop_assert_eq!(decoded.to_string(), text);
    }
}
