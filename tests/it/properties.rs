//! Random writes against the model.

use pgwright::{Bulk, Method, Strategy};

use crate::harness::Db;
use crate::model::repeats;
use crate::model::runner::Runner;
use crate::model::table::Spread;

async fn runner(strategy: Strategy, bulk: Bulk) -> Runner {
    let runner = Runner::new(Db::new().await, Spread::Local, strategy).await;
    runner.bulk(bulk)
}

#[tokio::test]
async fn random_writes_agree_with_the_model() {
    let runner = runner(Strategy::Rows, Bulk::Auto).await;
    runner.run(90, &[Method::Dml]).await;
}

#[tokio::test]
async fn random_writes_agree_with_the_model_in_bulk() {
    let runner = runner(Strategy::Rows, Bulk::Always).await;
    runner
        .run(90, &[Method::Dml, Method::Copy, Method::Attach])
        .await;
}

#[tokio::test]
async fn random_writes_agree_with_the_model_when_partitions_are_swapped() {
    let runner = runner(Strategy::Swap, Bulk::Auto).await;
    runner.run(60, &[Method::Dml, Method::Swap]).await;
}

#[tokio::test]
async fn random_writes_agree_with_the_model_when_partitions_are_swapped_in_bulk() {
    let runner = runner(Strategy::Swap, Bulk::Always).await;
    runner
        .run(
            60,
            &[Method::Dml, Method::Copy, Method::Attach, Method::Swap],
        )
        .await;
}

#[tokio::test]
async fn repeated_small_writes_agree_with_the_model() {
    repeats::run(runner(Strategy::Rows, Bulk::Auto).await, 60).await;
}
