use proptest::prelude::*;
use proptest::sample::select;

use super::Way::{self, *};
use super::{date, iso};
use crate::source::encode::datetime::Moment;
use crate::source::files::mutate::{config, mutated};

/// A value, and how it reads with a decimal point and with a decimal comma. Empty if it does not.
const NUMBERS: &[[&str; 3]] = &[
    ["1,234", "1234", "1.234"],
    ["1.234", "1.234", "1234"],
    ["0,123", "", "0.123"],
    ["1234,567", "", "1234.567"],
    ["-1,234,567.50", "-1234567.50", ""],
    ["1.234.567,50", "", "1234567.50"],
    ["12,34,567.5", "1234567.5", ""],
    ["\u{2212}1\u{a0}234,5", "", "-1234.5"],
    ["1'234.5", "1234.5", ""],
    ["1 234", "1234", "1234"],
    ["+1.", "+1", ""],
    ["1,5E-03", "", "1.5E-03"],
    ["1,23,4", "", ""],
    ["1 234'567", "", ""],
    ["12 34", "", ""],
    ["1.2.3", "", ""],
    ["-.", "", ""],
    ["1e", "", ""],
];

/// A value, and how it reads with the day first and with the month first.
const DATES: &[[&str; 3]] = &[
    ["03/04/2026", "2026-04-03", "2026-03-04"],
    ["31.01.2026", "2026-01-31", ""],
    ["1/31/69", "", "2069-01-31"],
    ["31-01-70", "1970-01-31", ""],
    ["2026/01/02", "2026-01-02", "2026-01-02"],
    ["31-JAN-2026", "2026-01-31", "2026-01-31"],
    ["Sept. 1st, 2026", "2026-09-01", "2026-09-01"],
    ["1/31/2026 12:05 AM", "", "2026-01-31 00:05:00"],
    ["1/31/2026, 12:05:09\u{202f}p.m.", "", "2026-01-31 12:05:09"],
    ["31/01/2026 1pm -0530", "2026-01-31 13:00:00-05:30", ""],
    [
        "31.01.2026 9:00:01,25 +1",
        "2026-01-31 09:00:01.25+01:00",
        "",
    ],
    [
        "Sat, 31 January 2026 23:59:59 GMT",
        "2026-01-31 23:59:59Z",
        "2026-01-31 23:59:59Z",
    ],
    ["29/02/2026", "", ""],
    ["31/01-2026", "", ""],
    ["31/01/2026 13:00 PM", "", ""],
    ["31/01/2026 10:00 GMT+1", "2026-01-31 10:00:00+01:00", ""],
    ["1/31/2026 10:00 UTC-02:30", "", "2026-01-31 10:00:00-02:30"],
    [
        "Sat Jan 31 2026 10:00:00 GMT+0100 (Central European Standard Time)",
        "2026-01-31 10:00:00+01:00",
        "2026-01-31 10:00:00+01:00",
    ],
    ["Jan 31 10:00", "", ""],
    ["1.2.3", "", ""],
];

#[test]
fn each_way_reads_what_fits_it() {
    for (cases, ways) in [
        (NUMBERS, [DecimalPoint, DecimalComma]),
        (DATES, [DayFirst, MonthFirst]),
    ] {
        for [value, expected @ ..] in cases {
            assert_eq!(
                ways.map(|way| way.read(value).unwrap_or_default()),
                *expected,
                "{value}"
            );
        }
    }
}

/// One of the values above, with some characters replaced by those of the others or by odd ones.
fn damaged_value() -> impl Strategy<Value = String> {
    let values: Vec<Vec<char>> = NUMBERS
        .iter()
        .chain(DATES)
        .map(|case| case[0].chars().collect())
        .collect();
    let mut alphabet = values.concat();
    alphabet.extend("é\t\u{2019}٣😀{=".chars());
    let piece = prop::collection::vec(select(alphabet), 1..3);
    mutated(select(values), piece).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn whatever_is_read_is_plain_and_reads_as_itself(value in damaged_value()) {
        check(&value);
    }
}

fn check(value: &str) {
    let digits = |text: &str| {
        text.chars()
            .filter(char::is_ascii_digit)
            .collect::<String>()
    };
    for plain in [DecimalPoint, DecimalComma]
        .into_iter()
        .filter_map(|way: Way| way.read(value))
    {
        assert!(plain.parse::<f64>().is_ok(), "{value:?} gave {plain:?}");
        assert_eq!(digits(&plain), digits(value), "{value:?}");
        assert_eq!(
            DecimalPoint.read(&plain).as_ref(),
            Some(&plain),
            "{value:?}"
        );
    }
    for way in [DayFirst, MonthFirst, YearFirst] {
        let Some(plain) = way.read(value) else {
            continue;
        };
        // Our encoder leaves digits finer than a microsecond to the server.
        assert!(
            Moment::parse(&plain).is_some() || plain.contains('.'),
            "{value:?} gave {plain:?}"
        );
        assert!(iso::is_iso_date(&plain), "{value:?} gave {plain:?}");
        assert_eq!(way.read(&plain).as_ref(), Some(&plain), "{value:?}");
    }
    if Moment::parse(value).is_some() {
        assert!(
            iso::are_iso_dates(value) && !date::may_be_version(value),
            "{value:?}"
        );
    }
}
