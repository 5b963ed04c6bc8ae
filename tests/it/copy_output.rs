//! Whatever the server's COPY writes reads back the same.

use futures_util::TryStreamExt;
use pgwright::{Files, Format, Mode};

use crate::harness::{Db, load};
use crate::model::dice::{Dice, seeds};

const TABLE: &str = "n int, a text, b text, x float8, d date, at timestamptz, bytes bytea, list text[], j jsonb, m money";
/// Every mark that a dialect may use is among these, with all that a reader might take for a sign.
const PIECES: [&str; 30] = [
    ",", "\t", ";", "|", " ", "^", "\"", "'", "`", "\\", "a", "1", "\n", "\r", "\r\n", "\\N",
    "\\.", "\\n", "NA", "é", "🐘", "\u{8}", "\u{b}", "\u{c}", "\u{1a}", "\u{1}", "sep=", ", ",
    "\"\"", "-",
];

struct Dialect {
    /// COPY's options.
    sql: String,
    apply: Box<dyn Fn(Files) -> Files>,
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn dialect(dice: &mut Dice) -> Dialect {
    let has_header = dice.chance(50);
    let delimiter = dice.pick(&[',', '\t', ';', '|', ' ', '^', '\'', '"', '\u{1}', '-']);
    let mark = |mark: char| literal(&mark.to_string());
    let mut sql = format!("HEADER {has_header}, DELIMITER {}", mark(delimiter));
    let mut quoting = None;
    if dice.chance(65) {
        let mut quotes = vec!['"', '\'', '`', '|', '\\', 'a', '1'];
        quotes.retain(|quote| *quote != delimiter);
        let quote = dice.pick(&quotes);
        let escape = dice.pick(&[quote, quote, '\\', '"', '^', 'a', delimiter]);
        let force = dice.pick(&["", ", FORCE_QUOTE *"]);
        sql += &format!(
            ", FORMAT csv, QUOTE {}, ESCAPE {}{force}",
            mark(quote),
            mark(escape)
        );
        quoting = Some((quote, escape));
    }
    let apply = move |files: Files| {
        let files = files.delimiter(delimiter);
        let files = if has_header { files } else { files.no_header() };
        match quoting {
            Some((quote, escape)) => files.quote(quote).escape(escape),
            None => files.format(Format::Text),
        }
    };
    Dialect {
        sql,
        apply: Box::new(apply),
    }
}

fn row(dice: &mut Dice) -> String {
    let text = |dice: &mut Dice| {
        literal(
            &(0..dice.below(5))
                .map(|_| dice.pick(&PIECES))
                .collect::<String>(),
        )
    };
    let values = [
        dice.pick(&["0", "-7", "2026"]).to_owned(),
        text(dice),
        text(dice),
        dice.pick(&["1.234", "1e300", "'NaN'", "'-Infinity'"])
            .to_owned(),
        dice.pick(&["'2026-03-04'", "'infinity'", "'0044-03-15 BC'"])
            .to_owned(),
        dice.pick(&["'2026-03-04 05:06:07.8+02'", "'-infinity'"])
            .to_owned(),
        format!("convert_to({}, 'UTF8')", text(dice)),
        format!("ARRAY[{}, NULL]", text(dice)),
        format!("to_jsonb({}::text)", text(dice)),
        dice.pick(&["1.5", "-1234", "1234567.89"]).to_owned(),
    ];
    let share_of_nulls = dice.pick(&[20, 20, 20, 100]);
    let values = values.map(|value| {
        if dice.chance(share_of_nulls) {
            "NULL".to_owned()
        } else {
            value
        }
    });
    format!("INSERT INTO given VALUES ({});", values.join(", "))
}

#[tokio::test]
async fn text_and_csv_with_any_quote_escape_and_delimiter_read_back_the_same() {
    let db = Db::with(&format!("CREATE TABLE given ({TABLE})")).await;
    let client = db.client().await;
    let writer = db.writer().await;
    for seed in seeds(150) {
        let dice = &mut Dice::new(seed);
        let dialect = dialect(dice);
        let columns = dice.pick(&["*", "*", "a", "a, b", "n", "n, a"]);
        let rows: String = (0..=dice.below(12)).map(|_| row(dice)).collect();
        let query = format!("SELECT {columns} FROM given");
        db.sql(&format!(
            "TRUNCATE given; {rows} DROP TABLE IF EXISTS t; CREATE TABLE t AS {query} LIMIT 0"
        ))
        .await;
        let copy = format!("COPY ({query}) TO STDOUT ({})", dialect.sql);
        let pieces: Vec<_> = client
            .copy_out(&copy)
            .await
            .unwrap()
            .try_collect()
            .await
            .unwrap();
        let content = pieces.concat();
        let case = format!("seed {seed}: {copy}\n{}", content.escape_ascii());

        let files = (dialect.apply)(db.saved("dump.csv", content));
        writer
            .write(&load(Mode::append()), files)
            .await
            .expect(&case);
        assert_eq!(db.rows("t").await, db.select(&query).await, "{case}");
    }
}
