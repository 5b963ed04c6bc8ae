//! Seeded choices.

use std::ops::Range;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

pub struct Dice(TestRunner);

impl Dice {
    pub fn new(seed: u64) -> Self {
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        Self(TestRunner::new_with_rng(Config::default(), rng))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (0..limit)
            .new_tree(&mut self.0)
            .expect("a number")
            .current()
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn maybe<T>(&mut self, percent: usize, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.chance(percent).then(|| make(self))
    }
}

/// One seed for each case to run.
pub fn seeds(default_cases: u64) -> Range<u64> {
    let number = |name: &str, default| match std::env::var(name) {
        Ok(text) => text
            .parse()
            .unwrap_or_else(|_| panic!("{name} is {text:?}, which is no whole number")),
        Err(_) => default,
    };
    let first = number("PGWRIGHT_MODEL_SEED", 0);
    first..first + number("PGWRIGHT_MODEL_CASES", default_cases)
}
