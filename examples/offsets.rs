//! Exactly-once appends from a queue: the consumer's offset moves in the same commit as its rows.
//!
//! `cargo run --example offsets -- postgres://localhost/scratch` writes the tables `messages` and
//! `consumer_offsets`. Run it again, or several times at once: each message lands once.

use pgwright::postgres_types::Type;
use pgwright::{Load, Mode, Result, Schema, Target, Writer};

const CONSUMER: &str = "example";
const QUEUE_LENGTH: i64 = 100;
const CHUNK: i64 = 10;

struct Message {
    position: i64,
    body: String,
}
pgwright::record!(Message { position, body });

struct Offset {
    consumer: &'static str,
    next: i64,
}
pgwright::record!(Offset { consumer, next });

/// Stands for a queue that can be read from any position.
fn poll(from: i64) -> Vec<Message> {
    let message = |position| Message {
        position,
        body: format!("message {position}"),
    };
    (from..QUEUE_LENGTH.min(from + CHUNK))
        .map(message)
        .collect()
}

/// Lands the messages that follow the stored offset, and returns how many this call landed.
/// After any error, `CommitUnknown` included, call it again.
pub(crate) async fn consume(writer: &Writer) -> Result<u64> {
    let append = Load::new(Target::new("messages")?, Mode::append());
    writer
        .ensure_table(&append, &Schema::of::<Message>())
        .await?;
    let register = Load::new(
        Target::new("consumer_offsets")?,
        Mode::upsert(["consumer"]).update_if("false"),
    );
    writer
        .write(
            &register,
            &[Offset {
                consumer: CONSUMER,
                next: 0,
            }],
        )
        .await?;

    let mut from = stored_offset(writer).await?;
    let mut landed = 0;
    loop {
        let messages = poll(from);
        let Some(next) = messages.last().map(|last| last.position + 1) else {
            return Ok(landed);
        };
        let mut batch = writer.batch().await?;
        // This comes first, so a rival waits here holding nothing, and then finds the offset
        // changed.
        let advance = "UPDATE consumer_offsets SET next = $3 WHERE consumer = $1 AND next = $2";
        let params = [
            (&CONSUMER as _, Type::TEXT),
            (&from as _, Type::INT8),
            (&next as _, Type::INT8),
        ];
        if batch.client().execute_typed(advance, &params).await? == 0 {
            batch.rollback().await;
            from = stored_offset(writer).await?;
            continue;
        }
        let report = batch.write(&append, &messages).await?;
        batch.commit().await?;
        (from, landed) = (next, landed + report.rows().inserted());
    }
}

async fn stored_offset(writer: &Writer) -> Result<i64> {
    let batch = writer.batch().await?;
    let read = "SELECT next FROM consumer_offsets WHERE consumer = $1";
    let row = batch
        .client()
        .query_typed_one(read, &[(&CONSUMER, Type::TEXT)])
        .await?;
    batch.rollback().await;
    Ok(row.try_get(0)?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args()
        .nth(1)
        .ok_or("give the URL of a database to write messages in")?;
    println!(
        "messages landed: {}",
        consume(&Writer::connect(&url).await?).await?
    );
    Ok(())
}
