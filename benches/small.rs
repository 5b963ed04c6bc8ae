//! Small writes of typed rows, beside the prepared statements that one would write by hand.

mod common;

use std::time::{Duration, Instant};

use common::{Outcome, median};
use futures_util::future::try_join_all;
use pgwright::{Load, Mode, Target, Writer, col};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

const ROWS: i64 = 50;
/// Many short ones, so that the machine's slow spells hit both sides alike.
const ROUNDS: i64 = 35;
const KEY: [&str; 3] = ["order_id", "line", "shop"];
const SOURCE: &str = "unnest($1, $2, $3, $4, $5) AS source (order_id, line, shop, status, amount)";
const MATCHES: &str = "(t.order_id, t.line, t.shop) = (source.order_id, source.line, source.shop)";
const PARAMETERS: [Type; 5] = [
    Type::INT8_ARRAY,
    Type::INT8_ARRAY,
    Type::INT4_ARRAY,
    Type::TEXT_ARRAY,
    Type::INT8_ARRAY,
];

struct Line {
    order_id: i64,
    line: i64,
    shop: i32,
    status: String,
    amount: i64,
}
pgwright::record!(Line {
    order_id,
    line,
    shop,
    status,
    amount
});

struct Workload {
    name: &'static str,
    /// For the rows of this order.
    mode: fn(i64) -> Mode,
    /// How far the lines move on with each write. At half the rows, half are there already.
    stride: i64,
    by_hand: Vec<String>,
}

fn workloads() -> Vec<Workload> {
    let insert = format!("INSERT INTO t SELECT * FROM {SOURCE}");
    let on_conflict =
        |action: &str| format!("{insert} ON CONFLICT (order_id, line, shop) DO {action}");
    let upsert = on_conflict("UPDATE SET status = excluded.status, amount = excluded.amount");
    let add =
        on_conflict("UPDATE SET status = excluded.status, amount = t.amount + excluded.amount");
    let merge = format!(
        "MERGE INTO t USING {SOURCE} ON {MATCHES}
         WHEN MATCHED THEN UPDATE SET status = source.status, amount = source.amount
         WHEN NOT MATCHED THEN INSERT VALUES (order_id, line, shop, status, amount)"
    );
    let delete = format!("DELETE FROM t USING {SOURCE} WHERE {MATCHES}");
    let clear = "DELETE FROM t WHERE order_id = $1[1]".to_owned();
    let trim = format!("{clear} AND line <> ALL ($2)");
    let workload = |name, mode, stride, by_hand: &[&String]| Workload {
        name,
        mode,
        stride,
        by_hand: by_hand.iter().copied().cloned().collect(),
    };
    let half = ROWS / 2;
    vec![
        workload("append", |_| Mode::append(), ROWS, &[&insert]),
        workload("upsert", |_| Mode::upsert(KEY), half, &[&upsert]),
        workload(
            "counters",
            |_| Mode::upsert(KEY).update_set("amount", "target.amount + source.amount"),
            half,
            &[&add],
        ),
        workload(
            "insert-new",
            |_| Mode::insert_new(KEY),
            half,
            &[&on_conflict("NOTHING")],
        ),
        workload("delete", |_| Mode::delete(KEY), ROWS, &[&delete]),
        workload(
            "overwrite an order",
            |order| Mode::overwrite_where(col("order_id").eq(order)),
            half,
            &[&clear, &insert],
        ),
        workload(
            "recreate an order",
            |_| Mode::recreate_partition().key(["order_id"]),
            half,
            &[&clear, &insert],
        ),
        workload("merge", |_| Mode::merge(KEY), half, &[&merge]),
        workload(
            "sync an order",
            |order| Mode::sync_where(KEY, col("order_id").eq(order)),
            half,
            &[&trim, &merge],
        ),
    ]
}

/// How the table is partitioned, and who writes it over what link.
struct Setting {
    partitions: i32,
    writers: i64,
    round_trip: Duration,
    writes: i64,
}

impl Setting {
    /// One writer's rows. Each order gets four writes, so that its dead rows stay few.
    fn rows(&self, workload: &Workload, writer: i64, number: i64) -> Vec<Line> {
        let first = number % 4 * workload.stride;
        let line = |line| Line {
            order_id: number / 4 * self.writers + writer + 1,
            line,
            shop: (line % 10) as i32,
            status: format!("step {number}"),
            amount: 1,
        };
        (first..first + ROWS).map(line).collect()
    }

    /// A table with rows enough for the planner to use its index, and those that are to be deleted.
    async fn make_table(&self, admin: &Client, schema: &str, workload: &Workload) -> Outcome {
        let table = format!("{schema}.t");
        let partitioning = if self.partitions > 0 {
            "PARTITION BY LIST (shop)"
        } else {
            ""
        };
        let create = format!(
            "CREATE SCHEMA {schema};
             CREATE TABLE {table} (order_id bigint, line bigint, shop int, status text, amount bigint,
                                   PRIMARY KEY (order_id, line, shop)) {partitioning}"
        );
        admin.batch_execute(&create).await?;
        for shop in 0..self.partitions {
            let create =
                format!("CREATE TABLE {table}{shop} PARTITION OF {table} FOR VALUES IN ({shop})");
            admin.batch_execute(&create).await?;
        }
        let last = if workload.name == "delete" {
            ROUNDS * self.writes / 4 * self.writers
        } else {
            0
        };
        let fill = format!(
            "INSERT INTO {table} SELECT o, l, l % 10, '', 1 FROM generate_series(-500, {last}) o, generate_series(0, 199) l;
             ANALYZE {table}"
        );
        Ok(admin.batch_execute(&fill).await?)
    }

    /// The time for a write of each writer: by hand, and through pgwright.
    async fn measure(&self, workload: &Workload) -> Outcome<[Duration; 2]> {
        let direct = common::database().await?;
        let admin = common::connect(&direct).await?;
        for schema in ["hand", "ours"] {
            self.make_table(&admin, schema, workload).await?;
        }
        let url = delayed(&direct, self.round_trip).await?;
        let writer = Writer::connect(&url).await?;
        writer.pool().resize(self.writers as usize);
        let mut hands = Vec::new();
        for _ in 0..self.writers {
            hands.push(Hand::new(&url, workload).await?);
        }
        let target = Target::new("ours.t")?;
        let mut times: [Vec<Duration>; 2] = Default::default();
        for round in 0..ROUNDS {
            let numbers = || round * self.writes..(round + 1) * self.writes;
            let by_hand = (0..).zip(&mut hands).map(async |(id, hand)| {
                for number in numbers() {
                    hand.write(&self.rows(workload, id, number)).await?;
                }
                Ok(())
            });
            times[0].push(timed(by_hand).await?);
            let ours = (0..self.writers).map(async |id| {
                for number in numbers() {
                    let rows = self.rows(workload, id, number);
                    let load = Load::new(target.clone(), (workload.mode)(rows[0].order_id));
                    writer.write(&load, rows).await?;
                }
                Ok(())
            });
            times[1].push(timed(ours).await?);
        }
        let differ =
            "(TABLE hand.t EXCEPT TABLE ours.t) UNION ALL (TABLE ours.t EXCEPT TABLE hand.t)";
        if !admin.query(differ, &[]).await?.is_empty() {
            return Err(format!("{}: the two tables differ", workload.name).into());
        }
        Ok(times.map(|times| median(times) / self.writes as u32))
    }
}

struct Hand {
    client: Client,
    statements: Vec<Statement>,
}

impl Hand {
    async fn new(url: &str, workload: &Workload) -> Outcome<Self> {
        let client = common::connect(url).await?;
        client.batch_execute("SET search_path = hand").await?;
        let mut statements = Vec::new();
        for sql in &workload.by_hand {
            statements.push(client.prepare_typed(sql, &PARAMETERS).await?);
        }
        Ok(Self { client, statements })
    }

    async fn write(&mut self, rows: &[Line]) -> Outcome {
        let orders = Vec::from_iter(rows.iter().map(|row| row.order_id));
        let lines = Vec::from_iter(rows.iter().map(|row| row.line));
        let shops = Vec::from_iter(rows.iter().map(|row| row.shop));
        let statuses = Vec::from_iter(rows.iter().map(|row| &*row.status));
        let amounts = Vec::from_iter(rows.iter().map(|row| row.amount));
        let params: [&(dyn ToSql + Sync); 5] = [&orders, &lines, &shops, &statuses, &amounts];
        let transaction = self.client.transaction().await?;
        for statement in &self.statements {
            transaction.execute(statement, &params).await?;
        }
        Ok(transaction.commit().await?)
    }
}

async fn timed(workers: impl Iterator<Item = impl Future<Output = Outcome>>) -> Outcome<Duration> {
    let started = Instant::now();
    try_join_all(workers).await?;
    Ok(started.elapsed())
}

/// A URL for the same database, over a link with this `round_trip`.
async fn delayed(url: &str, round_trip: Duration) -> Outcome<String> {
    if round_trip.is_zero() {
        return Ok(url.to_owned());
    }
    let after_user = url
        .rsplit_once('@')
        .and_then(|(_, rest)| rest.split_once('/'));
    let server = after_user.ok_or("the URL names no user")?.0.to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = url.replace(&server, &listener.local_addr()?.to_string());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(&server).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            let (mut from_client, to_client) = client.into_split();
            let (from_server, mut to_server) = server.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
            tokio::spawn(relay_late(from_server, to_client, round_trip));
        }
        Outcome::Ok(())
    });
    Ok(url)
}

async fn relay_late(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    delay: Duration,
) -> Outcome {
    let (send, mut receive) = tokio::sync::mpsc::unbounded_channel();
    let reading = async move {
        let mut bytes = vec![0; 1 << 16];
        while let read @ 1.. = from.read(&mut bytes).await? {
            send.send((tokio::time::Instant::now() + delay, bytes[..read].to_vec()))?;
        }
        Outcome::Ok(())
    };
    let writing = async {
        while let Some((due, bytes)) = receive.recv().await {
            tokio::time::sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        Outcome::Ok(())
    };
    tokio::try_join!(reading, writing).map(drop)
}

/// Arguments narrow it to the lines that hold all of them.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let side_by_side = ["counters", "delete", "overwrite an order"];
    let settings: [(i32, i64, u64, &[&str]); 5] = [
        (0, 1, 0, &[]),
        (10, 1, 0, &[]),
        (2000, 1, 0, &["upsert"]),
        (0, 8, 0, &side_by_side),
        (0, 8, 10, &side_by_side),
    ];
    for (partitions, writers, milliseconds, only) in settings {
        let setting = Setting {
            partitions,
            writers,
            round_trip: Duration::from_millis(milliseconds),
            writes: if milliseconds > 0 { 4 } else { 40 },
        };
        for workload in workloads() {
            let name = workload.name;
            let title =
                format!("{name}, {partitions} partitions, {writers} writers, {milliseconds} ms");
            if !(only.is_empty() || only.contains(&name))
                || !wanted.iter().all(|word| title.contains(word))
            {
                continue;
            }
            let [hand, ours] = setting.measure(&workload).await?;
            let ratio = ours.div_duration_f64(hand);
            println!("{title}: by hand {hand:.2?}, pgwright {ours:.2?}, {ratio:.2} times as long");
        }
    }
    Ok(())
}
