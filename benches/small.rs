//! A 50-row upsert of typed rows, beside the prepared statement that one would write by hand.

mod common;

use std::time::{Duration, Instant};

use common::{Outcome, median};
use futures_util::future::try_join_all;
use pgwright::{Load, Mode, Target, Writer};

const ROWS: i64 = 50;
const BATCHES: i64 = 200;
const ROUNDS: i64 = 7;

struct Order {
    id: i64,
    shop: i32,
    status: String,
    amount: i64,
}
pgwright::record!(Order {
    id,
    shop,
    status,
    amount
});

/// Rows for ten partitions. Half of them are in the batch before, with other values.
fn batch(writer: i64, number: i64) -> Vec<Order> {
    let first = (writer << 32) + number * ROWS / 2;
    (first..first + ROWS)
        .map(|id| Order {
            id,
            shop: (id % 10) as i32,
            status: format!("step {number}"),
            amount: id,
        })
        .collect()
}

async fn by_hand(
    client: &mut tokio_postgres::Client,
    statement: &tokio_postgres::Statement,
    rows: &[Order],
) -> Outcome {
    let (ids, shops): (Vec<i64>, Vec<i32>) = rows.iter().map(|row| (row.id, row.shop)).unzip();
    let (statuses, amounts): (Vec<&str>, Vec<i64>) =
        rows.iter().map(|row| (&*row.status, row.amount)).unzip();
    let transaction = client.transaction().await?;
    transaction
        .execute(statement, &[&ids, &shops, &statuses, &amounts])
        .await?;
    Ok(transaction.commit().await?)
}

/// The time for each batch, when all these workers run at once.
async fn timed(workers: impl Iterator<Item = impl Future<Output = Outcome>>) -> Outcome<Duration> {
    let started = Instant::now();
    try_join_all(workers).await?;
    Ok(started.elapsed() / BATCHES as u32)
}

#[tokio::main]
async fn main() -> Outcome {
    let url = common::database().await?;
    let admin = common::connect(&url).await?;
    let writer = Writer::connect(&url).await?;
    for (table, partitions) in [("hand", 10), ("few", 10), ("many", 2000)] {
        let columns = "id bigint, shop int, status text, amount bigint, PRIMARY KEY (id, shop)";
        admin
            .batch_execute(&format!(
                "CREATE TABLE {table} ({columns}) PARTITION BY LIST (shop)"
            ))
            .await?;
        for shop in 0..partitions {
            admin
                .batch_execute(&format!(
                    "CREATE TABLE {table}_{shop} PARTITION OF {table} FOR VALUES IN ({shop})"
                ))
                .await?;
        }
    }
    let sql = "INSERT INTO hand SELECT * FROM unnest($1::int8[], $2::int4[], $3::text[], $4::int8[])
               ON CONFLICT (id, shop) DO UPDATE SET status = excluded.status, amount = excluded.amount";
    let loads = [Target::new("few")?, Target::new("many")?]
        .map(|target| Load::new(target, Mode::upsert(["id", "shop"])));
    for writers in [1, 8] {
        let mut clients = Vec::new();
        for number in 0..writers {
            let client = common::connect(&url).await?;
            clients.push((writers * 8 + number, client.prepare(sql).await?, client));
        }
        let mut times: [Vec<Duration>; 3] = Default::default();
        for round in 0..ROUNDS {
            let numbers = || round * BATCHES..(round + 1) * BATCHES;
            let hands = clients.iter_mut().map(async |(id, statement, client)| {
                for number in numbers() {
                    by_hand(client, statement, &batch(*id, number)).await?;
                }
                Ok(())
            });
            times[0].push(timed(hands).await?);
            for (load, times) in loads.iter().zip(&mut times[1..]) {
                let ours = clients.iter().map(async |(id, ..)| {
                    for number in numbers() {
                        writer.write(load, batch(*id, number)).await?;
                    }
                    Ok(())
                });
                times.push(timed(ours).await?);
            }
        }
        let [hand, few, many] = times.map(median);
        println!(
            "{writers} writers: by hand {hand:.2?}; pgwright {few:.2?} ({:.2} times that); with 2,000 partitions {many:.2?} ({:.2} times that)",
            few.div_duration_f64(hand),
            many.div_duration_f64(few)
        );
    }
    Ok(())
}
