//! Partitions that follow the days of a time zone.

use pgwright::ErrorKind::{InvalidOptions, PartitionMismatch};
use pgwright::{Bulk, Load, Mode};

use crate::harness::{Db, load, t, written};

fn by(level: &str) -> Load {
    Load::new(t().partition_by([level]), Mode::recreate_partition())
}

#[tokio::test]
async fn each_partition_is_one_local_day_month_or_year_by_any_way_in() {
    let db = Db::new().await;
    let hours = "SELECT generate_series(timestamptz '2025-12-30', '2026-04-08', '7 hours') AS ts";
    let file = format!(
        "ts\n{}",
        db.value(&format!(
            "SELECT string_agg(ts::text, E'\\n') FROM ({hours}) AS h"
        ))
        .await
    );
    for (unit, zone) in [
        ("day", "America/New_York"),
        ("month", "Australia/Lord_Howe"),
        ("year", "Asia/Kathmandu"),
    ] {
        for (bulk, rows) in [(Bulk::Never, hours), (Bulk::Always, &file)] {
            db.sql("DROP TABLE IF EXISTS t").await;
            let writer = db.writer().await.bulk(bulk);
            writer
                .write(&by(&format!("{unit}(ts, '{zone}')")), db.source(rows))
                .await
                .unwrap();
            let local = format!("date_trunc('{unit}', ts AT TIME ZONE '{zone}')");
            let one_to_one = format!(
                "SELECT count(DISTINCT (tableoid, {local})) = ALL (ARRAY[count(DISTINCT tableoid), count(DISTINCT {local})]),
                     bool_and(tableoid::regclass::text = to_char({local}, '\"t_\"YYYY_MM_DD')) FROM t"
            );
            assert_eq!(db.select(&one_to_one).await, ["(t,t)"], "{unit} {bulk:?}");
        }
    }
}

#[tokio::test]
async fn a_local_days_file_replaces_only_its_own_day() {
    let db = Db::new().await;
    let level = "day(ts, 'America/New_York')";
    let report = db
        .write(
            &by(level),
            "id,ts\n1,2026-03-08T00:30-05:00\n2,2026-03-08T23:30-04:00\n",
        )
        .await;
    assert_eq!(written(&report), ["ts=2026-03-08T05:00:00Z+"]);
    let writer = db.writer().await;
    for id in 3..6 {
        let next_day = db.source(&format!("id,ts\n{id},2026-03-09T00:30-04:00\n"));
        writer
            .write(&load(Mode::recreate_partition()), next_day)
            .await
            .unwrap();
    }
    assert_eq!(db.select("SELECT id FROM t").await, ["(1)", "(2)", "(5)"]);
    assert_eq!(writer.describe("t").await.unwrap().partition_by(), [level]);
    db.refuses(&by("day(ts)"), "id,ts\n", PartitionMismatch, &[level])
        .await;
}

#[tokio::test]
async fn only_a_layout_with_a_zone_has_the_second_format() {
    let db = Db::new().await;
    let format = "SELECT substring(pg_get_constraintdef(oid) FROM 'format.:(.)') FROM pg_constraint WHERE conrelid = 't'::regclass";
    for (level, expected) in [
        ("day(ts)", "1"),
        ("day(ts, 'UTC')", "1"),
        ("day(ts, 'europe/oslo')", "2"),
    ] {
        db.sql("DROP TABLE IF EXISTS t").await;
        db.write(&by(level), "ts\n2026-01-01T00:00Z\n").await;
        assert_eq!(db.value(format).await, expected);
    }
    db.sql("DROP TABLE t").await;
    let refused = [
        ("day(ts, 'Mars/Olympus')", "Europe/Oslo"),
        ("hour(ts, 'Asia/Kolkata')", "only day"),
        ("day(ts, 'Europe/Oslo')", "--timezone"),
    ];
    for (level, word) in refused {
        db.refuses(
            &by(level),
            "ts\n2026-01-01 00:00\n",
            InvalidOptions,
            &[word],
        )
        .await;
    }
}
