//! Random files with bad rows. A write that sets those aside must give what the same write gives of
//! the good rows alone, and the other model vouches for that.

use pgwright::{Bulk, ErrorKind, Load, Mode, OnDuplicate, Predicate, Target};

use super::dice::{Dice, seeds};
use crate::harness::{Db, assert_error, counts};

const TABLES: &str = "DROP TABLE IF EXISTS t, clean, bad, parent;
    CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (0), (1), (2)";

fn table(name: &str, is_partitioned: bool, has_array: bool) -> String {
    let partitioning = if is_partitioned {
        "PARTITION BY LIST (day)"
    } else {
        ""
    };
    // An array has no encoder, so its rows go as text.
    let tags = if has_array { "int[]" } else { "json" };
    format!(
        "CREATE TABLE {name} (id int, day int, n int NOT NULL CHECK (n < 10), parent int REFERENCES parent,
             note varchar(3), tags {tags}, PRIMARY KEY (id, day)) {partitioning}"
    )
}

/// A record in CSV or JSON, and whether it is good.
fn record(dice: &mut Dice, is_json: bool, has_array: bool, has_scope: bool) -> (String, bool) {
    let names = ["id", "day", "n", "parent", "note", "tags"];
    let mut values = [4, 2, 10, 3, 100]
        .map(|limit| dice.below(limit).to_string())
        .to_vec();
    values.push(if has_array { "{1}" } else { "1" }.to_owned());
    let mut faults = vec![
        (0, ""),
        (0, "x"),
        (2, ""),
        (2, "10"),
        (2, "4.5"),
        (2, "NA"),
        (3, "7"),
        (4, "long"),
    ];
    faults.extend((has_array || !is_json).then_some((5, "{")));
    faults.extend(has_scope.then_some((1, "5")));
    let fault = dice.maybe(30, |dice| dice.pick(&faults));
    if let Some((column, value)) = fault {
        values[column] = value.to_owned();
    }
    let mut text = values.join(",");
    if is_json {
        let members = names
            .iter()
            .zip(&values)
            .map(|(name, value)| match value.as_str() {
                "" => format!("\"{name}\":null"),
                value => format!("\"{name}\":\"{value}\""),
            });
        text = format!("{{{}}}", Vec::from_iter(members).join(","));
    }
    if !dice.chance(10) {
        return (text, fault.is_none());
    }
    let cut_off = text[..text.len() / 3].to_owned();
    let broken = dice.pick(&[cut_off, format!("\"{text}"), "oops".to_owned()]);
    (broken, false)
}

pub async fn run(db: &Db, cases: u64) {
    let writer = db.writer().await;
    for seed in seeds(cases) {
        let dice = &mut Dice::new(seed);
        let writer = writer.clone().bulk(dice.pick(&[Bulk::Auto, Bulk::Always]));
        let [is_partitioned, has_array, is_json] = [(); 3].map(|()| dice.chance(50));
        let tables = ["t", "clean"].map(|name| table(name, is_partitioned, has_array));
        db.sql(&format!("{TABLES}; {}", tables.join("; "))).await;
        let key = ["id", "day"];
        let modes = [
            (Mode::upsert(key), false),
            (Mode::insert_new(key), false),
            (Mode::merge(key).on_duplicate(OnDuplicate::Last), false),
            (Mode::overwrite_where(Predicate::sql("day < 2")), true),
        ];
        for _ in 0..3 {
            let (mode, has_scope) = dice.pick(&modes);
            let mut records =
                Vec::from_iter((0..12).map(|_| record(dice, is_json, has_array, has_scope)));
            if has_scope {
                // An overwrite takes a key only once.
                records.retain(|(_, is_good)| !is_good);
            }
            // The first row shows how the file is written.
            let first = std::iter::repeat_with(|| record(dice, is_json, has_array, has_scope));
            records.insert(0, { first }.find(|(_, is_good)| *is_good).unwrap());
            let (name, header) = if is_json {
                ("in.jsonl", "")
            } else {
                ("in.csv", "id,day,n,parent,note,tags\n")
            };
            let file = |all: bool| {
                let kept = records.iter().filter(|(_, is_good)| all || *is_good);
                db.saved(
                    name,
                    kept.fold(header.to_owned(), |file, (text, _)| file + text + "\n"),
                )
            };
            let lines = (1 + header.lines().count()..).zip(&records);
            let bad = lines.filter(|(_, (_, is_good))| !is_good);
            let bad = Vec::from_iter(bad.map(|(line, (text, _))| format!("{line:02} {text}")));

            let load = |table| Load::new(Target::new(table).unwrap(), mode.clone());
            let tolerant = |most: usize| load("t").rejects("bad").max_rejects(most as u64);
            let clean = writer.write(&load("clean"), file(false)).await.unwrap();
            if !bad.is_empty() {
                assert_error(
                    writer.write(&tolerant(bad.len() - 1), file(true)).await,
                    ErrorKind::Guard,
                    &[],
                );
            }
            let case = format!("seed {seed}: {mode:?} {records:#?}");
            let report = writer
                .write(&tolerant(bad.len()), file(true))
                .await
                .expect(&case);
            assert_eq!(counts(&report), counts(&clean), "{case}");
            assert_eq!(report.rows().read(), records.len() as u64, "{case}");
            assert_eq!(db.rows("t").await, db.rows("clean").await, "{case}");
            let set_aside =
                "SELECT string_agg(to_char(line, 'FM00 ') || raw, E'\\n' ORDER BY line) FROM bad";
            assert_eq!(db.value(set_aside).await, bad.join("\n"), "{case}");
            db.sql("TRUNCATE bad").await;
        }
    }
}
