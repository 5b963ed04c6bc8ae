//! Events, and handling them through the library.

use std::time::Duration;

use pgwright::{ErrorKind, Event, Load, Mode, Subscriber, Target, Writer};

use crate::harness::{Db, assert_error, load, t};

async fn subscribed() -> (Db, Writer, Subscriber) {
    let db = Db::new().await;
    let writer = db.writer().await;
    assert_error(
        writer.subscribe("s", ["t"]).await,
        ErrorKind::InvalidOptions,
        &["migrate"],
    );
    writer.migrate().await.unwrap();
    let subscriber = writer.subscribe("s", ["t"]).await.unwrap();
    (db, writer, subscriber)
}

fn by_k(mode: Mode) -> Load {
    Load::new(t().partition_by(["k"]), mode)
}

fn shown(event: &Event) -> String {
    event
        .values()
        .chain(event.ends())
        .map(|(_, value)| value.unwrap_or("NULL"))
        .collect::<Vec<_>>()
        .join(" ")
}

async fn waiting(writer: &Writer) -> Vec<String> {
    writer
        .events(Some("s"))
        .await
        .unwrap()
        .iter()
        .map(shown)
        .collect()
}

#[tokio::test]
async fn each_written_partition_is_an_event_and_nothing_else_is() {
    let (db, writer, _) = subscribed().await;
    let sync = by_k(Mode::sync(["id"]));
    db.write(&sync, "id,k\n1,a\n2,\n").await;
    db.write(&sync, "id,k\n1,a\n2,\n").await;
    db.write(&sync.clone().dry_run(), "id,k\n1,z\n").await;
    writer
        .ensure_partitions(&t(), db.source("k\nahead\n"))
        .await
        .unwrap();
    db.write(&sync, "id,k\n1,b\n2,\n").await;
    assert_eq!(waiting(&writer).await, ["NULL", "a", "a", "b"]);
    assert_eq!(writer.history(None).await.unwrap().len(), 2);

    assert_error(
        writer.subscribe("s", ["other"]).await,
        ErrorKind::InvalidOptions,
        &["public.t", "unsubscribe"],
    );
    let late = writer.subscribe("late", ["t"]).await.unwrap();
    assert!(writer.events(Some("late")).await.unwrap().is_empty());
    assert_eq!(late.backfill().await.unwrap(), 4);
    assert_eq!(
        (
            writer.unsubscribe("s").await.unwrap(),
            writer.unsubscribe("s").await.unwrap()
        ),
        (true, false)
    );
    assert_eq!(writer.events(None).await.unwrap().len(), 4);
}

#[tokio::test]
async fn a_range_gives_both_its_ends() {
    let (db, writer, _) = subscribed().await;
    db.write(
        &Load::new(
            t().partition_by(["month(ts)", "hash(n, 2)"]),
            Mode::append(),
        ),
        "ts,n\n2026-01-31T10:00:00Z,1\n",
    )
    .await;
    assert_eq!(
        waiting(&writer).await,
        ["2026-01-01T00:00:00Z 2026-02-01T00:00:00Z"]
    );
}

#[tokio::test]
async fn a_claim_takes_its_whole_partition_and_commits_with_its_writes() {
    let (db, writer, mut subscriber) = subscribed().await;
    for rows in ["k\na\n", "k\na\nb\n"] {
        db.write(&by_k(Mode::append()), rows).await;
    }
    let log = Load::new(Target::new("log").unwrap(), Mode::append());
    let mut first = subscriber.claim().await.unwrap().unwrap();
    first
        .batch()
        .write(&log, db.source("SELECT count(*) FROM t WHERE k = 'a'"))
        .await
        .unwrap();
    db.write(&by_k(Mode::append()), "k\na\n").await;

    let mut other = writer.subscribe("s", ["t"]).await.unwrap();
    let second = other.claim().await.unwrap().unwrap();
    assert_eq!([shown(first.event()), shown(second.event())], ["a", "b"]);
    assert!(other.claim().await.unwrap().is_none());
    drop(second);
    first.commit().await.unwrap();
    assert_eq!(
        (db.rows("log").await, waiting(&writer).await),
        (vec!["(2)".into()], vec!["b".into(), "a".into()])
    );
}

#[tokio::test]
async fn a_failed_event_is_kept_held_back_and_holds_up_no_other() {
    let (db, writer, mut subscriber) = subscribed().await;
    db.write(&by_k(Mode::append()), "k\na\nb\n").await;
    subscriber
        .claim()
        .await
        .unwrap()
        .unwrap()
        .fail(&"no luck")
        .await
        .unwrap();
    assert_eq!(
        db.value("SELECT count(*) FROM pgwright.events WHERE not_before > created_at")
            .await,
        "1"
    );
    db.sql("UPDATE pgwright.events SET not_before = not_before + interval '1 hour'")
        .await;
    subscriber
        .claim()
        .await
        .unwrap()
        .unwrap()
        .commit()
        .await
        .unwrap();
    assert!(subscriber.claim().await.unwrap().is_none());

    let mut once = writer.subscribe("s", ["t"]).await.unwrap().single_pass();
    let claim = once.claim().await.unwrap().unwrap();
    assert_eq!(
        (claim.event().attempts(), claim.event().error()),
        (1, Some("no luck"))
    );
    claim.fail(&"again").await.unwrap();
    assert!(once.claim().await.unwrap().is_none());
    db.sql("UPDATE pgwright.events SET not_before = now()")
        .await;
    assert_eq!(
        subscriber
            .claim()
            .await
            .unwrap()
            .unwrap()
            .event()
            .attempts(),
        2
    );
}

#[tokio::test]
async fn a_role_that_may_not_add_events_may_not_write() {
    let (db, writer, _) = subscribed().await;
    db.sql("CREATE TABLE t (k text); GRANT ALL ON t TO pg_signal_backend")
        .await;
    let mut client = db.client().await;
    client
        .batch_execute("SET ROLE pg_signal_backend")
        .await
        .unwrap();
    let mut transaction = client.transaction().await.unwrap();
    let append = load(Mode::append());
    let error = assert_error(
        append.write_in(&mut transaction, db.source("k\na\n")).await,
        ErrorKind::Permission,
        &["GRANT"],
    );
    db.sql(error.to_string().split_once("To allow it: ").unwrap().1)
        .await;
    append
        .write_in(&mut transaction, db.source("k\na\n"))
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(
        (db.rows("t").await.len(), waiting(&writer).await),
        (1, vec![String::new()])
    );
}

#[tokio::test]
async fn a_listener_wakes_on_a_write_and_after_losing_its_connection() {
    let (db, writer, _) = subscribed().await;
    let mut listener = writer.listener();
    let listening =
        "FROM pg_stat_activity WHERE query = 'LISTEN pgwright' AND datname = current_database()";
    let woken = async {
        for _ in 0..2 {
            while db.value(&format!("SELECT count(*) {listening}")).await == "0" {
                listener.wait(Duration::from_millis(20)).await;
            }
            listener.wait(Duration::from_millis(20)).await;
            let append = load(Mode::append());
            tokio::join!(
                listener.wait(Duration::from_secs(3600)),
                db.write(&append, "k\na\n")
            );
            db.sql(&format!(
                "SELECT pg_terminate_backend(pid, 5000) {listening}"
            ))
            .await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), woken)
        .await
        .unwrap();
}
