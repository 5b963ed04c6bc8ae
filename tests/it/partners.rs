//! A write that adds a partition, beside sessions that use the tables that share its foreign keys.

use std::time::Duration;

use pgwright::{ErrorKind, Mode};

use crate::harness::{Db, PrivateServer, assert_error, lacks_binaries, load};
use crate::locks::{commit, finish, outsider, pid, start, until};
use crate::methods::DAYS;
use crate::readers::at_gate;
use crate::traffic::{Traffic, UPDATE, WAITS_OUTSIDE};

const PARTNERS: &str = "CREATE TABLE owners (id serial PRIMARY KEY);
    INSERT INTO owners DEFAULT VALUES;
    ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES owners;
    CREATE TABLE notes (day int, id int, FOREIGN KEY (day, id) REFERENCES t)";

#[tokio::test]
async fn a_session_that_also_writes_across_a_foreign_key_sees_no_error() {
    let owner = "INSERT INTO owners DEFAULT VALUES; SELECT pg_sleep(0.01)";
    let note = "INSERT INTO notes VALUES (1, 1); SELECT pg_sleep(0.01)";
    let locked_owner = "SELECT FROM owners WHERE id = 1 FOR UPDATE; SELECT pg_sleep(0.01);
        UPDATE owners SET id = 1 WHERE id = 1";
    for other in [owner, note, locked_owner] {
        for sql in [format!("{other}; {UPDATE}"), format!("{UPDATE}; {other}")] {
            let db = Db::with(&format!("{DAYS}; {PARTNERS}")).await;
            let application = Traffic::steady(&db, &sql).await;
            // The reader makes the write give way, so that the next try holds writers off.
            let reader = outsider(&db, "TABLE t").await;
            let upsert = load(Mode::upsert(["day", "id"]));
            let write = start(&db, upsert, "day,id,v\n1,1,new\n3,1,new").await;
            at_gate(&db, 1).await;
            db.sql(UPDATE).await;
            commit(&reader).await;
            assert_eq!(finish(write).await, (1, 1, 0), "{sql}");
            application.stop().await;
        }
    }
}

#[tokio::test]
async fn a_long_writer_of_a_referenced_table_does_not_make_its_others_queue() {
    let db = Db::with(&format!("{DAYS}; {PARTNERS}")).await;
    let long = outsider(&db, "INSERT INTO owners DEFAULT VALUES").await;
    let write = start(&db, load(Mode::append()), "day,id,v\n3,1,new").await;
    until(&db, WAITS_OUTSIDE).await;
    db.sql("INSERT INTO owners DEFAULT VALUES").await;
    commit(&long).await;
    assert_eq!(finish(write).await, (1, 0, 0));
}

#[tokio::test]
async fn nor_does_a_long_writer_of_one_of_its_partitions() {
    let owners = "CREATE TABLE owners (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE some_owners PARTITION OF owners DEFAULT;
        INSERT INTO owners VALUES (1);
        ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES owners";
    let db = Db::with(&format!("{DAYS}; {owners}")).await;
    let long = outsider(&db, "INSERT INTO some_owners VALUES (2)").await;
    let write = start(&db, load(Mode::append()), "day,id,v\n3,1,new").await;
    until(&db, WAITS_OUTSIDE).await;
    db.sql("INSERT INTO owners VALUES (3)").await;
    commit(&long).await;
    assert_eq!(finish(write).await, (1, 0, 0));
}

#[tokio::test]
async fn a_lock_timeout_names_the_referenced_table_and_its_writer() {
    let db = Db::with(&format!("{DAYS}; {PARTNERS}")).await;
    let long = outsider(&db, "INSERT INTO owners DEFAULT VALUES").await;
    let append = load(Mode::append()).lock_timeout(Duration::from_millis(200));
    let result = db.try_write(&append, "day,id,v\n3,1,new").await;
    let words = ["public.owners", &pid(&long).await];
    assert_error(result, ErrorKind::Conflict, &words);
}

#[tokio::test]
async fn autovacuum_gives_up_a_referenced_table() {
    if lacks_binaries() {
        return;
    }
    let server = PrivateServer::start(&["autovacuum=on", "autovacuum_naptime=1"]).unwrap();
    let db = Db::on(&server).await;
    db.sql(&format!("{DAYS}; {PARTNERS}")).await;
    let slow_vacuum = "ALTER TABLE owners SET (fillfactor = 10,
            autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
        INSERT INTO owners SELECT generate_series(2, 100000)";
    db.sql(slow_vacuum).await;
    let is_vacuumed = "EXISTS (SELECT FROM pg_locks
        WHERE relation = 'owners'::regclass AND mode = 'ShareUpdateExclusiveLock')";
    until(&db, is_vacuumed).await;
    let append = load(Mode::append()).lock_timeout(Duration::from_secs(20));
    db.write(&append, "day,id,v\n3,1,new").await;
    assert_eq!(db.rows("t_3").await, ["(3,1,new)"]);
}

#[tokio::test]
async fn a_write_with_no_gate_waits_for_no_reader_after_it_has_given_way() {
    let upsert = || load(Mode::upsert(["day", "id"]));
    for load in [upsert().no_commit_gate(), upsert().dry_run()] {
        let db = Db::with(&format!("{DAYS}; {PARTNERS}")).await;
        let _reader = outsider(&db, "TABLE t").await;
        let locks_row = outsider(&db, "SELECT FROM t WHERE day = 1 FOR UPDATE").await;
        let write = start(&db, load, "day,id,v\n1,1,new\n3,1,new").await;
        until(&db, WAITS_OUTSIDE).await;
        commit(&locks_row).await;
        assert_eq!(finish(write).await, (1, 1, 0));
    }
}

#[tokio::test]
async fn a_write_that_has_given_way_still_lets_others_refer_to_the_same_table() {
    let sibling = "CREATE TABLE sibling (id int REFERENCES owners)";
    let db = Db::with(&format!("{DAYS}; {PARTNERS}; {sibling}")).await;
    let _refers = outsider(&db, "INSERT INTO sibling VALUES (1)").await;
    let locks_row = outsider(&db, "SELECT FROM t WHERE day = 1 FOR UPDATE").await;
    let upsert = load(Mode::upsert(["day", "id"]));
    let write = start(&db, upsert, "day,id,v\n1,1,new\n3,1,new").await;
    until(&db, WAITS_OUTSIDE).await;
    commit(&locks_row).await;
    assert_eq!(finish(write).await, (1, 1, 0));
}

#[tokio::test]
async fn a_session_that_has_locked_a_referenced_row_can_go_on_to_change_it() {
    let db = Db::with(&format!("{DAYS}; {PARTNERS}")).await;
    let application = outsider(&db, "SELECT FROM owners FOR UPDATE").await;
    let write = start(&db, load(Mode::append()), "day,id,v\n3,1,new").await;
    until(&db, WAITS_OUTSIDE).await;
    let change = "UPDATE owners SET id = 1; COMMIT";
    application.batch_execute(change).await.unwrap();
    assert_eq!(finish(write).await, (1, 0, 0));
}

#[tokio::test]
async fn a_write_waits_for_an_index_build_on_a_referenced_table() {
    let slow = "CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_sleep(1.5); RETURN $1; END'";
    let db = Db::with(&format!("{DAYS}; {PARTNERS}; {slow}")).await;
    // A build that happens to see one of the write's looks waits for it, and the write then fails.
    for day in 3..6 {
        let client = db.client().await;
        let build = "CREATE INDEX CONCURRENTLY ON owners (slow(id))";
        let build = tokio::spawn(async move { client.batch_execute(build).await });
        let builds = "EXISTS (SELECT FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'PgSleep')";
        until(&db, builds).await;
        let rows = format!("day,id,v\n{day},1,new");
        let result = db.try_write(&load(Mode::append()), &rows).await;
        build.await.unwrap().unwrap();
        if result.is_ok() {
            return;
        }
        assert_error(result, ErrorKind::Conflict, &["waits for this write"]);
    }
    panic!("every write failed");
}
