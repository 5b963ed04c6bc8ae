//! Many writers on one table, by every method, beside an application and an operator's maintenance,
//! while clients, connections, backends and the server fail.
//!
//! A *job* is a write with a run id, so the ledger says whether it happened and when. The other
//! rows are *outsiders'*: those of plain INSERTs and of repeated small writes. They go into the
//! partitions that the jobs replace. Each takes a *ticket* in its own transaction, which stays when
//! the row is deleted.
//!
//! `PGWRIGHT_SOAK_WRITES` sets how many writes are made at least.

mod application;
mod audit;
mod faults;
mod figures;
mod job;
mod maintenance;
mod server;
mod shared;
mod writer;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use pgwright::Writer;
use tokio::task::{JoinSet, block_in_place};

use self::figures::Topic;
use self::server::{Server, reconnect};
use self::shared::Soak;
use self::writer::{METHODS, Outcome, SoakWriter};
use crate::harness::{announce, lacks_binaries};

const WRITERS: usize = 16;

/// With `growth`, readers can add up the ledger without parsing each report.
const SCHEMA: &str = "
    CREATE TABLE tickets (id int GENERATED ALWAYS AS IDENTITY);
    CREATE FUNCTION take_ticket() RETURNS int LANGUAGE sql AS 'INSERT INTO public.tickets DEFAULT VALUES RETURNING id';
    CREATE TABLE t (p int, k int, v int DEFAULT take_ticket(), PRIMARY KEY (p, k)) PARTITION BY LIST (p);
    ALTER TABLE pgwright.runs ADD growth int
        GENERATED ALWAYS AS ((report->'rows'->>'inserted')::int - (report->'rows'->>'deleted')::int) STORED";

/// What must have happened at least once, besides the [`METHODS`].
const NEEDED: [(Topic, &str); 13] = [
    (Topic::Faults, "clients killed"),
    (Topic::Faults, "backends killed"),
    (Topic::Faults, "crashes"),
    (Topic::Faults, "clients stopped"),
    (Topic::Faults, "connections silenced"),
    (Topic::Neighbours, "plain inserts"),
    (Topic::Neighbours, "plain updates"),
    (Topic::Neighbours, "point reads"),
    (Topic::Neighbours, "whole reads"),
    (Topic::Neighbours, "slow reads"),
    (Topic::Neighbours, "dumps"),
    (Topic::Neighbours, "vacuums"),
    (Topic::Neighbours, "index builds"),
];
/// How many writes a run may add while it waits for the last of those.
const MOST_EXTRA_WRITES: i32 = 2000;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_row_is_accounted_for_and_no_neighbour_fails() {
    if lacks_binaries() {
        return;
    }
    let writes = std::env::var("PGWRIGHT_SOAK_WRITES").map_or(300, |text| {
        text.parse()
            .expect("a whole number in PGWRIGHT_SOAK_WRITES")
    });
    let server = block_in_place(Server::start);
    let soak = Arc::new(Soak::new(server.url(), writes));
    let server = Arc::new(Mutex::new(server));
    let version = set_up(&soak).await;

    let started = Instant::now();
    run(&soak, &server).await;
    let seconds = started.elapsed().as_secs();
    audit::audit(&soak).await;
    announce(&format!(
        "soaked Postgres {version} with {} writes in {seconds} s{}",
        soak.progress(),
        soak.figures.table()
    ));

    let broken = soak.broken.lock().unwrap();
    let first = broken[..broken.len().min(20)].join("\n");
    assert!(broken.is_empty(), "{} in all:\n{first}", broken.len());
    assert_eq!(soak.figures.get(Topic::Rows, "lost"), 0);
    assert_eq!(soak.figures.get(Topic::Rows, "doubled"), 0);
    assert_eq!(not_reached(&soak), [""; 0]);
}

/// Makes the tables, with a partition for the application. Returns the server's version.
async fn set_up(soak: &Arc<Soak>) -> String {
    let ledger = Writer::connect(&soak.url).await.unwrap();
    ledger.migrate().await.unwrap();
    let client = reconnect(&soak.url).await;
    client.batch_execute(SCHEMA).await.unwrap();

    let writer = SoakWriter::connect(soak, "first").await;
    let job = soak.next_job();
    let Outcome::Landed(report) = writer.try_job(&job).await else {
        panic!("the first write failed: {:?}", soak.broken);
    };
    writer.acknowledge(&job, &report, false);
    let version = client.query_one("SHOW server_version", &[]).await.unwrap();
    version.get(0)
}

/// The writers and the application go on until everything else has had its turn beside them.
async fn run(soak: &Arc<Soak>, server: &Arc<Mutex<Server>>) {
    let mut steady = JoinSet::new();
    for _ in 0..WRITERS {
        steady.spawn(SoakWriter::connect(soak, faults::MORTAL).await.run());
    }
    steady.spawn(application::insert(soak.clone()));
    steady.spawn(application::update(soak.clone()));
    steady.spawn(application::read_points(soak.clone()));
    steady.spawn(application::read_whole(soak.clone()));
    steady.spawn(faults::kill_backends(soak.clone()));

    let pg_dump = server.lock().unwrap().program("pg_dump");
    let writer = SoakWriter::connect(soak, "hanging").await;
    let slow_faults = faults::cause_slow_faults(soak.clone(), server.clone(), writer);
    let mut occasional = JoinSet::new();
    occasional.spawn(application::read_slowly(soak.clone()));
    occasional.spawn(maintenance::dump(soak.clone(), pg_dump));
    occasional.spawn(maintenance::vacuum(soak.clone()));
    occasional.spawn(maintenance::build_indexes(soak.clone()));
    occasional.spawn(slow_faults);

    let ending = async {
        occasional.join_all().await;
        soak.reach(soak.writes).await;
        let limit = soak.progress() + MOST_EXTRA_WRITES;
        while !not_reached(soak).is_empty() && soak.progress() < limit {
            soak.reach(soak.progress() + 1).await;
        }
        soak.end();
    };
    tokio::join!(steady.join_all(), ending);
}

fn not_reached(soak: &Soak) -> Vec<&'static str> {
    let methods = METHODS.map(|method| (Topic::Methods, method));
    let needed = methods.into_iter().chain(NEEDED);
    needed
        .filter(|(topic, name)| soak.figures.get(*topic, name) == 0)
        .map(|(_, name)| name)
        .collect()
}
