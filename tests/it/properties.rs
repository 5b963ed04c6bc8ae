//! Random writes against the model.

use pgwright::Strategy;

use crate::harness::Db;
use crate::model::runner::Runner;
use crate::model::table::Spread;

#[tokio::test]
async fn random_writes_agree_with_the_model() {
    Runner::new(Db::new().await, Spread::Local, Strategy::Rows)
        .await
        .run(100)
        .await;
}

#[tokio::test]
async fn random_writes_agree_with_the_model_when_partitions_are_swapped() {
    Runner::new(Db::new().await, Spread::Local, Strategy::Swap)
        .await
        .run(60)
        .await;
}
