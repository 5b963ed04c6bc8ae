//! Every method must leave the rows, the errors and the catalog that plain SQL leaves, whatever
//! unusual features the table has.
//!
//! `PGWRIGHT_MODEL_CASES` sets the number of random cases and `PGWRIGHT_MODEL_SEED` the first seed.

mod features;
mod shape;
mod ways;
mod write;

use std::collections::BTreeSet;

use pgwright::Method;

use crate::harness::announce;
use crate::model::dice::{Dice, seeds};
use features::Feature;
use shape::Shape;
use ways::{Bench, Case};
use write::Write;

const RANDOM_CASES: u64 = 20;

/// Tries each feature of this file by itself. It must rule out just the methods that it names.
async fn each_feature_alone(file: &str) {
    let mut bench = Bench::new().await;
    for feature in features::read(file, bench.version()) {
        let shape = Shape::two_levels();
        let case = Case {
            title: feature.name.clone(),
            writes: Write::for_every_method(shape),
            features: vec![&feature],
            shape,
        };
        let reached = bench.compare(&case).await;
        let ruled_out: BTreeSet<Method> = [Method::Copy, Method::Attach, Method::Swap]
            .into_iter()
            .filter(|method| !reached.contains(method))
            .collect();
        if ruled_out != feature.rules_out {
            bench.fault(format!("{} rules out {ruled_out:?}", feature.name));
        }
    }
    bench.finish().await;
}

#[tokio::test]
async fn features_of_columns() {
    each_feature_alone("columns").await;
}

#[tokio::test]
async fn features_of_levels() {
    each_feature_alone("levels").await;
}

#[tokio::test]
async fn features_of_a_partition() {
    each_feature_alone("partition").await;
}

#[tokio::test]
async fn features_of_the_database() {
    each_feature_alone("database").await;
}

#[tokio::test]
async fn random_tables_with_several_features() {
    let mut bench = Bench::new().await;
    let all: Vec<Feature> = ["columns", "levels", "partition", "database"]
        .into_iter()
        .flat_map(|file| features::read(file, bench.version()))
        .collect();
    let mut reached = BTreeSet::new();
    for seed in seeds(RANDOM_CASES) {
        let mut dice = Dice::new(seed);
        let shape = Shape::random(&mut dice);
        let mut case = Case {
            title: format!("PGWRIGHT_MODEL_SEED={seed} PGWRIGHT_MODEL_CASES=1"),
            writes: (0..4)
                .map(|turn| Write::random(&mut dice, shape, turn))
                .collect(),
            features: Vec::new(),
            shape,
        };
        for _ in 0..3 {
            case.features.push(&all[dice.below(all.len())]);
            // Postgres refuses some features for this shape, or beside another feature.
            if bench.set_up(&case).await.is_err() {
                case.features.pop();
            }
        }
        reached.extend(bench.compare(&case).await);
    }
    bench.finish().await;
    announce(&format!("tables with random features reached {reached:?}"));
    // A few cases that are replayed need not reach them all.
    if seeds(RANDOM_CASES).count() as u64 >= RANDOM_CASES {
        let every_method = [Method::Dml, Method::Copy, Method::Attach, Method::Swap];
        assert_eq!(reached, BTreeSet::from(every_method));
    }
}
