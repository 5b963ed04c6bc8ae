//! What each event costs a watcher, and that saving on it loses nothing.

use pgwright::{Job, Load, Mode, Source, Target, WatchNotice, Watcher, Writer};

use crate::harness::link::Link;
use crate::harness::pooler::Pooler;
use crate::harness::proxy::Proxy;
use crate::harness::{Db, connect, load};

const JOB: &str = "
    name = 'copy'
    on_update = 'up'
    [[write]]
    table = 't'
    query = 'SELECT {{ run.k }}::int AS k'";

/// A DEFAULT partition gives an event for each value, without a table for each.
const TABLES: &str = "
    CREATE TABLE up (k int) PARTITION BY LIST (k); CREATE TABLE rest PARTITION OF up DEFAULT;
    CREATE TABLE t (k int)";

/// Handles the waiting events, none of which may fail.
async fn drain(writer: &Writer) {
    let job = Job::parse(JOB, "copy.toml").unwrap();
    let watcher = Watcher::new([job]).unwrap().once();
    let notify = |notice: WatchNotice<'_>| {
        assert!(
            matches!(notice, WatchNotice::Committed { .. }),
            "{notice:?}"
        );
    };
    watcher.run(writer, notify).await.unwrap();
}

async fn add_events(db: &Db, count: usize) {
    let up = Load::new(Target::new("up").unwrap(), Mode::append());
    let values = Source::query(format!("SELECT generate_series(1, {count}) AS k"), &[]);
    db.writer().await.write(&up, values).await.unwrap();
}

/// A writer that has subscribed the job, and handled two events.
async fn warm_writer(db: &Db, url: &str) -> Writer {
    let writer = Writer::connect(url).await.unwrap();
    drain(&writer).await;
    add_events(db, 2).await;
    drain(&writer).await;
    writer
}

#[tokio::test]
async fn an_event_does_not_read_the_whole_catalog_entry_of_any_table() {
    let db = Db::with(TABLES).await;
    let proxy = Proxy::to(db.url()).await;
    let writer = warm_writer(&db, proxy.url()).await;
    let readings_for = async |events| {
        add_events(&db, events).await;
        proxy.take_transcript();
        drain(&writer).await;
        let statements = proxy.take_transcript().statements;
        let texts = statements.iter().map(|statement| &statement.sql);
        texts
            .filter(|sql| sql.starts_with("-- Everything the planner needs"))
            .count()
    };
    let to_subscribe = readings_for(1).await;
    assert!(to_subscribe > 0);
    assert_eq!(readings_for(5).await, to_subscribe);
    assert_eq!(db.value("SELECT count(*) FROM t").await, "8");
}

#[tokio::test]
async fn an_event_takes_few_round_trips() {
    let db = Db::with(TABLES).await;
    let link = Link::to(db.url()).await;
    let writer = warm_writer(&db, &link.url).await;
    let trips_for = async |events| {
        add_events(&db, events).await;
        link.count(drain(&writer)).await.1
    };
    let for_one = trips_for(1).await;
    let each = (trips_for(11).await - for_one) / 10;
    assert!(each <= 17, "{each} round trips");
}

#[tokio::test]
async fn a_watcher_leaves_nothing_prepared_behind_a_pooler() {
    let db = Db::with(TABLES).await;
    let Some(pooler) = Pooler::start(&db, 1) else {
        return;
    };
    warm_writer(&db, &pooler.url).await;
    assert_eq!(db.rows("t").await, ["(1)", "(2)"]);
    let client = connect(&pooler.url).await;
    let left = client
        .query_typed("SELECT FROM pg_prepared_statements", &[])
        .await;
    assert_eq!(left.unwrap().len(), 0);
}

#[tokio::test]
async fn catalog_queries_keep_their_plans_and_change_no_setting() {
    let db = Db::with("CREATE TABLE t (settings text)").await;
    let writer = db.writer().await;
    let mut batch = writer.batch().await.unwrap();
    let own = "SET LOCAL plan_cache_mode = force_custom_plan";
    batch.client().batch_execute(own).await.unwrap();
    let query = "SELECT current_setting('plan_cache_mode') || '/' || current_setting('enable_seqscan') AS settings";
    for _ in 0..3 {
        let source = Source::query(query, &[]);
        batch.write(&load(Mode::append()), source).await.unwrap();
    }
    let kept = "SELECT FROM pg_prepared_statements
                WHERE statement ~ 'pg_attribute' AND generic_plans > 1 AND custom_plans = 0";
    let kept = batch.client().query_typed(kept, &[]).await.unwrap();
    assert_eq!(kept.len(), 2, "the stamps, and the query's columns");
    batch.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(force_custom_plan/on)"; 3]);
}

#[tokio::test]
async fn kept_plans_see_an_altered_table_and_another_query() {
    let db = Db::with("CREATE TABLE t (k int)").await;
    let writer = db.writer().await;
    let append = load(Mode::append());
    let write = async |query| writer.write(&append, Source::query(query, &[])).await;
    for _ in 0..3 {
        write("SELECT 1 AS k").await.unwrap();
    }
    db.sql("TRUNCATE t; ALTER TABLE t ALTER k TYPE numeric(3, 1), ADD v text")
        .await;
    write("SELECT 'a' AS v, 2.5 AS k").await.unwrap();
    assert_eq!(db.rows("t").await, ["(2.5,a)"]);

    db.sql("DROP TABLE t; CREATE TABLE t (day date)").await;
    write("SELECT DATE '2026-03-01' AS day").await.unwrap();
    assert_eq!(db.rows("t").await, ["(2026-03-01)"]);
}

#[tokio::test]
async fn a_batch_goes_on_after_its_statements_are_deallocated() {
    let db = Db::with("CREATE TABLE t (k int)").await;
    let writer = db.writer().await;
    let mut batch = writer.batch().await.unwrap();
    for k in 1..=3 {
        let source = Source::query("SELECT $1::int AS k", &[&k]);
        batch.write(&load(Mode::append()), source).await.unwrap();
        let deallocating = batch.client().batch_execute("DEALLOCATE ALL");
        deallocating.await.unwrap();
    }
    batch.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(1)", "(2)", "(3)"]);
}

#[tokio::test]
async fn a_watcher_goes_on_after_its_statements_are_deallocated() {
    let db = Db::with(TABLES).await;
    let writer = warm_writer(&db, db.url()).await;
    let subscriber = &mut writer.subscribe("copy", ["up"]).await.unwrap();
    let kept = "SELECT quote_ident(name) FROM pg_prepared_statements WHERE statement ~ $1";
    // Each of these statements is in turn the only one that is lost.
    for opening in ["^-- The server's version", "^-- Claims", "^-- Removes"] {
        add_events(&db, 2).await;
        let mut claim = subscriber.claim().await.unwrap().unwrap();
        let client = claim.batch().client();
        let name: String = client.query_one(kept, &[&opening]).await.unwrap().get(0);
        let deallocate = format!("DEALLOCATE {name}");
        client.batch_execute(&deallocate).await.unwrap();
        claim.commit().await.unwrap();

        let claim = subscriber.claim().await.unwrap().unwrap();
        claim.commit().await.unwrap();
        assert!(writer.events(None).await.unwrap().is_empty());
    }
}
