//! The connections of a write's jobs, each with a transaction and a task of its own.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};

use crate::driver::Pool;
use crate::error::{Error, ErrorKind, Result};
use crate::execute::runner::Runner;
use crate::execute::transaction::OwnTransaction;
use crate::plan::bulk::jobs;
use crate::plan::failure::{Failure, Remedy};
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::request::load::Load;
use crate::table::Table;

/// The write may hold what a pool or a pooler would need to give another connection.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub(super) enum Order {
    Run(Program<'static, ()>),
    Copy(String, Bytes),
}

pub(super) struct Connections {
    orders: Vec<mpsc::Sender<Order>>,
    /// Each ends at its first failure, or with its transaction open once there are no more orders.
    tasks: JoinSet<Result<OwnTransaction, Failure>>,
}

/// A transaction beside the write's.
pub(super) async fn begin(pool: &Pool, lock_timeout: Duration) -> Result<OwnTransaction> {
    let beginning = OwnTransaction::begin_writing(pool, lock_timeout);
    let begun = tokio::time::timeout(LONGEST_WAIT, beginning).await;
    begun.unwrap_or_else(|_| Err(Error::new(ErrorKind::Connection, "no connection is free")))
}

impl Connections {
    /// Makes do with fewer than the load asks for. The error says why there is none.
    pub async fn open(pool: &Pool, load: &Load, table: &Table) -> Result<Self, Reason> {
        let open = |_| async {
            let transaction = begin(pool, load.lock_timeout).await?;
            match run(&transaction, Order::Run(jobs::begin(table))).await {
                Ok(()) => Ok(transaction),
                Err(failure) => {
                    transaction.rollback().await;
                    Err(failure.into_error())
                }
            }
        };
        let mut connections = Self {
            orders: Vec::new(),
            tasks: JoinSet::new(),
        };
        let mut refusal = None;
        for opened in join_all((0..load.jobs).map(open)).await {
            match opened {
                Ok(transaction) => connections.add(transaction),
                Err(error) => refusal = Some(error),
            }
        }
        match refusal {
            Some(error) if connections.orders.is_empty() => Err(Reason::new(format!(
                "no other connection could use the table: {error}"
            ))),
            _ => Ok(connections),
        }
    }

    fn add(&mut self, transaction: OwnTransaction) {
        let (sender, mut orders) = mpsc::channel(1);
        self.orders.push(sender);
        self.tasks.spawn(async move {
            while let Some(order) = orders.recv().await {
                if let Err(failure) = run(&transaction, order).await {
                    transaction.rollback().await;
                    return Err(failure);
                }
            }
            Ok(transaction)
        });
    }

    pub fn len(&self) -> usize {
        self.orders.len()
    }

    pub async fn send(&mut self, job: usize, order: Order) -> Result<(), Failure> {
        if self.orders[job].send(order).await.is_ok() {
            return Ok(());
        }
        // While it has a sender, a task ends only if it fails.
        let ended = self.tasks.join_next().await.expect("the job has a task");
        Err(outcome(ended).err().expect("the task has failed"))
    }

    /// Waits until all orders are carried out, and only then commits any.
    pub async fn commit(mut self) -> Result<(), Failure> {
        self.orders.clear();
        let mut transactions = Vec::new();
        while let Some(ended) = self.tasks.join_next().await {
            transactions.push(outcome(ended)?);
        }
        // All are awaited, so that none commits after the sweep that follows a failure.
        let commits = transactions.into_iter().map(|open| open.end(Ok(())));
        let committed: Result<()> = join_all(commits).await.into_iter().collect();
        committed.map_err(|error| fall_back(error.into()))
    }
}

async fn run(transaction: &OwnTransaction, order: Order) -> Result<(), Failure> {
    match order {
        Order::Run(program) => Runner::execute(transaction.session()).send(program).await,
        Order::Copy(sql, data) => {
            transaction.connection().copy_in(&sql, &data).await?;
            Ok(())
        }
    }
}

fn outcome(
    ended: Result<Result<OwnTransaction, Failure>, JoinError>,
) -> Result<OwnTransaction, Failure> {
    match ended {
        Ok(outcome) => outcome.map_err(fall_back),
        Err(error) => Err(Failure::conflict(
            Remedy::OneConnection,
            format!("a job has ended: {error}"),
        )),
    }
}

/// Whatever has happened to a job, the write's own connection can still do all the work. If the
/// rows are at fault, only the mode's statements can say how.
fn fall_back(failure: Failure) -> Failure {
    match failure {
        Failure::Fatal(error) if error.in_class("22") || error.in_class("23") => {
            Failure::Fatal(error).during_bulk_load()
        }
        Failure::Fatal(cause) | Failure::Retry { cause, .. } => Failure::Retry {
            cause,
            remedy: Remedy::OneConnection,
        },
        fall_back => fall_back,
    }
}
