//! The programs in `examples/`.

#[allow(dead_code, reason = "its main is not called")]
#[path = "../../examples/offsets.rs"]
mod offsets;
#[allow(dead_code, reason = "its main is not called")]
#[path = "../../examples/reference_data.rs"]
mod reference_data;
#[allow(dead_code, reason = "its main is not called")]
#[path = "../../examples/seeded_tests.rs"]
mod seeded_tests;
#[allow(dead_code, reason = "its main is not called")]
#[path = "../../examples/service.rs"]
mod service;

use std::net::SocketAddr;

use pgwright::ErrorKind;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::harness::{Db, assert_error, counts};

/// Posts a reading of each sensor, and returns the status and the body.
async fn post(address: SocketAddr, sensors: &[i32], value: f64) -> String {
    let reading = |sensor| serde_json::json!({ "sensor": sensor, "minute": 0, "value": value });
    let body = serde_json::Value::from_iter(sensors.iter().map(reading)).to_string();
    let length = body.len();
    let request = format!(
        "POST /readings HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    let mut stream = TcpStream::connect(address).await.unwrap();
    let mut reply = String::new();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_string(&mut reply).await.unwrap();
    format!(
        "{} {}",
        reply.split(' ').nth(1).unwrap(),
        reply.lines().last().unwrap()
    )
}

#[tokio::test]
async fn the_service_upserts_and_maps_errors_to_statuses() {
    let db = Db::new().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, service::app(db.url()).await.unwrap()).into_future());

    assert_eq!(
        post(address, &[1, 2], 1.0).await,
        r#"200 {"inserted":2,"updated":0}"#
    );
    assert_eq!(
        post(address, &[2, 3], 2.0).await,
        r#"200 {"inserted":1,"updated":1}"#
    );
    db.sql("ALTER TABLE readings ADD CHECK (value >= 0)").await;
    let refused = post(address, &[4], -1.0).await;
    assert!(
        refused.starts_with(r#"422 {"error":"constraint","message""#),
        "{refused}"
    );
    assert!(
        post(address, &[], 1.0)
            .await
            .starts_with(r#"422 {"error":"guard""#)
    );
    db.sql("BEGIN; LOCK readings").await;
    assert_eq!(
        post(address, &[4], 1.0).await,
        r#"503 {"error":"conflict"}"#
    );
    db.sql("ALTER TABLE readings RENAME value TO other; COMMIT")
        .await;
    assert_eq!(
        post(address, &[4], 1.0).await,
        r#"500 {"error":"schema_mismatch"}"#
    );
    assert_eq!(db.rows("readings").await, ["(1,0,1)", "(2,0,2)", "(3,0,2)"]);
}

#[tokio::test]
async fn rival_consumers_land_each_message_once_after_a_failure() {
    let db = Db::with(
        "CREATE TABLE messages (position bigint CONSTRAINT early CHECK (position < 35), body text)",
    )
    .await;
    let writer = db.writer().await;
    assert_error(
        offsets::consume(&writer).await,
        ErrorKind::Constraint,
        &["early"],
    );
    assert_eq!(db.rows("consumer_offsets").await, ["(example,30)"]);

    db.sql("ALTER TABLE messages DROP CONSTRAINT early").await;
    let (one, other) =
        tokio::try_join!(offsets::consume(&writer), offsets::consume(&writer)).unwrap();
    assert_eq!(
        (one + other, offsets::consume(&writer).await.unwrap()),
        (70, 0)
    );
    assert_eq!(
        db.select("SELECT count(*), count(DISTINCT position) FROM messages")
            .await,
        ["(100,100)"]
    );
}

#[tokio::test]
async fn the_reviewed_migration_does_what_the_tool_does() {
    let old = "CREATE TABLE currencies (code text PRIMARY KEY, name text NOT NULL);
        INSERT INTO currencies VALUES ('DEM', 'Mark'), ('EUR', 'Euro'), ('JPY', 'Yen')";
    let db = Db::with(old).await;
    let other = Db::with(old).await;
    let mut client = db.client().await;
    let before = db.state().await;
    let script = reference_data::review(&mut client).await.unwrap();
    assert!(
        script.contains("-- Hazard: rows of public.currencies that the input lacks are deleted"),
        "{script}"
    );
    assert_eq!(db.state().await, before);

    assert_eq!(
        counts(&reference_data::apply(&mut client).await.unwrap()),
        (1, 1, 1)
    );
    other.sql(&script).await;
    for db in [db, other] {
        assert_eq!(
            db.rows("currencies").await,
            ["(EUR,Euro,2)", "(JPY,Yen,0)", "(KWD,\"Kuwaiti dinar\",3)"]
        );
    }
}

#[tokio::test]
async fn the_seeded_suite_leaves_its_last_seed() {
    let db = Db::new().await;
    seeded_tests::suite(&db.writer().await).await.unwrap();
    assert_eq!(db.rows("orders").await, ["(1,1,10)", "(2,2,20)"]);
}
