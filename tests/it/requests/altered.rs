//! What a repeated write has assumed may no longer hold.

use std::time::Duration;

use pgwright::{ErrorKind, Mode, Source, Writer};

use super::{LINES, Line, lines};
use crate::harness::link::Link;
use crate::harness::{Db, assert_error, counts, load, written};

#[tokio::test]
async fn ddl_in_the_callers_own_transaction_is_noticed() {
    let db = Db::with(LINES).await;
    let mut client = db.client().await;
    let sync = load(Mode::sync(["order_id", "line"]));
    let mut transaction = client.transaction().await.unwrap();
    transaction
        .batch_execute("SET LOCAL lock_timeout = '7s'")
        .await
        .unwrap();
    for quantity in 0..4 {
        sync.write_in(&mut transaction, lines(&[(1, 1, quantity)]))
            .await
            .unwrap();
    }
    transaction
        .batch_execute("ALTER TABLE t ADD note text")
        .await
        .unwrap();
    let refused = sync.write_in(&mut transaction, lines(&[(1, 1, 9)])).await;
    assert_error(refused, ErrorKind::SchemaMismatch, &["note"]);

    let kept = "SELECT concat_ws(' ', quantity, current_setting('lock_timeout'), current_setting('plan_cache_mode')) FROM t";
    let kept: String = transaction.query_one(kept, &[]).await.unwrap().get(0);
    assert_eq!(kept, "3 7s auto");
}

#[tokio::test]
async fn a_change_to_a_partition_alone_is_noticed() {
    let db = Db::with(&format!(
        "{LINES} PARTITION BY LIST (line);
         CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2)"
    ))
    .await;
    let writer = db.writer().await;
    let append = load(Mode::append());
    let write = async |order| {
        writer
            .write(&append, lines(&[(order, 1, 0), (order, 2, 0)]))
            .await
            .unwrap()
    };
    for order in 0..5 {
        assert_eq!(written(&write(order).await), ["line=1", "line=2"]);
    }
    db.sql(
        "CREATE FUNCTION drop_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER drop_row BEFORE INSERT ON two FOR EACH ROW EXECUTE FUNCTION drop_row()",
    )
    .await;
    assert_eq!(written(&write(5).await), ["line=1"]);
}

#[tokio::test]
async fn a_table_of_the_same_name_elsewhere_loses_no_identity_value() {
    let append = load(Mode::append()).returning(["id"]);
    for _ in 0..2 {
        let db = Db::with(&format!(
            "{LINES}; ALTER TABLE t ADD id int GENERATED ALWAYS AS IDENTITY"
        ))
        .await;
        let mut client = db.client().await;
        let mut transaction = client.transaction().await.unwrap();
        let report = append
            .write_in(&mut transaction, lines(&[(1, 1, 1)]))
            .await
            .unwrap();
        assert_eq!(report.changes()[0].get::<i32>("id").unwrap(), 1);
    }
}

#[tokio::test]
async fn a_callers_transaction_outlasts_a_failed_repeat_and_a_dropped_one() {
    let db = Db::with(LINES).await;
    let (mut client, holder) = tokio::join!(db.client(), db.client());
    let append = load(Mode::append());
    let mut transaction = client.transaction().await.unwrap();
    for order in 1..=3 {
        append
            .write_in(&mut transaction, lines(&[(order, 1, 0)]))
            .await
            .unwrap();
    }
    let refused = append
        .write_in(&mut transaction, lines(&[(4, 1, 0), (1, 1, 0)]))
        .await;
    assert_eq!(
        assert_error(refused, ErrorKind::Constraint, &[]).row(),
        Some(2)
    );

    holder
        .batch_execute("BEGIN; INSERT INTO t VALUES (6, 1, 0)")
        .await
        .unwrap();
    let waiting = append.write_in(&mut transaction, lines(&[(5, 1, 0), (6, 1, 0)]));
    assert!(
        tokio::time::timeout(Duration::from_millis(100), waiting)
            .await
            .is_err()
    );
    holder.batch_execute("ROLLBACK").await.unwrap();
    transaction.batch_execute("DEALLOCATE ALL").await.unwrap();
    let report = append
        .write_in(&mut transaction, lines(&[(7, 1, 0)]))
        .await
        .unwrap();
    assert_eq!(counts(&report), (1, 0, 0));
    transaction.commit().await.unwrap();
    assert_eq!(
        db.select("SELECT order_id FROM t").await,
        ["(1)", "(2)", "(3)", "(7)"]
    );
}

#[tokio::test]
async fn an_iterator_loses_no_row_when_its_write_starts_over() {
    let db = Db::with(&format!(
        "{LINES} PARTITION BY LIST (line); CREATE TABLE one PARTITION OF t FOR VALUES IN (1)"
    ))
    .await;
    let link = Link::to(db.url()).await;
    let writer = Writer::connect(&link.url).await.unwrap();
    let append = load(Mode::append());
    let mut next = 0;
    let mut write = async |count: i64, line| {
        let rows = (next..next + count).map(move |order_id| Line {
            order_id,
            line,
            quantity: 0,
        });
        next += count;
        let (report, round_trips) = link.count(writer.write(&append, Source::iter(rows))).await;
        assert_eq!(counts(&report.unwrap()), (count as u64, 0, 0));
        round_trips
    };
    write(2, 1).await;
    assert_eq!(write(2, 1).await, 3);
    // A new partition, then more rows than fill a chunk, then another type.
    write(2, 2).await;
    write(2, 2).await;
    write(40_000, 1).await;
    write(2, 1).await;
    db.sql("CREATE DOMAIN amount AS int; ALTER TABLE t ALTER quantity TYPE amount")
        .await;
    write(2, 1).await;
    assert_eq!(db.value("SELECT count(*) FROM t").await, "40012");
}

#[tokio::test]
async fn a_sequence_that_cannot_be_moved_fails_the_write_alone() {
    let db = Db::with("CREATE TABLE t (order_id serial, line int, quantity int); ALTER TABLE t ALTER order_id TYPE bigint").await;
    let writer = db.writer().await;
    let append = load(Mode::append());
    for order in [5, 9] {
        writer
            .write(&append, lines(&[(order, 1, 1)]))
            .await
            .unwrap();
    }
    assert_eq!(db.value("SELECT nextval('t_order_id_seq')").await, "10");
    let too_far = lines(&[(1 << 40, 1, 1)]);
    assert_error(
        writer.write(&append, &too_far).await,
        ErrorKind::Database,
        &["out of bounds"],
    );
    let mut batch = writer.batch().await.unwrap();
    assert_error(
        batch.write(&append, &too_far).await,
        ErrorKind::Database,
        &["out of bounds"],
    );
    batch.write(&append, lines(&[(11, 1, 1)])).await.unwrap();
    batch.commit().await.unwrap();
    assert_eq!(db.rows("t").await.len(), 3);
}
