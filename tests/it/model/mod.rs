//! Random sequences of writes, each compared with an in-memory model of what the modes promise.
//!
//! `PGWRIGHT_MODEL_CASES` sets the number of cases and `PGWRIGHT_MODEL_SEED` the seed of the first.
//! A failure prints its case, and the seed that runs it alone.

mod by_source;
pub mod dice;
mod expr;
mod generate;
mod oracle;
mod row;
mod runner;
mod source;
mod table;
mod write;

pub use runner::{Hook, run};

struct Unchanged;

impl Hook for Unchanged {}

#[tokio::test]
async fn random_writes_agree_with_the_model() {
    run(&Unchanged, 100).await;
}

struct Swapping;

impl Hook for Swapping {
    fn load(&self, load: pgwright::Load) -> pgwright::Load {
        let replaces = ["kind: overwrite", "kind: recreate-partition"]
            .iter()
            .any(|kind| format!("{load:?}").contains(kind));
        if replaces { load.strategy(pgwright::Strategy::Swap) } else { load }
    }
}

#[tokio::test]
async fn random_writes_agree_with_the_model_when_partitions_are_swapped() {
    run(&Swapping, 60).await;
}
