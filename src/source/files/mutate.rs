//! Damages ordinary inputs at random, for the readers' property tests.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// The same cases on every run. `PROPTEST_CASES` asks for more, and `PROPTEST_RNG_SEED` for others.
pub(super) fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// An `original` in which up to four stretches are each replaced by a `piece`, or removed.
pub(super) fn mutated<T: Clone + std::fmt::Debug>(
    original: impl Strategy<Value = Vec<T>>,
    piece: impl Strategy<Value = Vec<T>>,
) -> impl Strategy<Value = Vec<T>> {
    // The longest stretch cuts the input off.
    let length = prop_oneof![6 => 0..2_usize, 3 => 2..8_usize, 1 => Just(usize::MAX)];
    let edit = (any::<Index>(), length, prop::option::weighted(0.7, piece));
    (original, prop::collection::vec(edit, 0..=4)).prop_map(|(mut input, edits)| {
        for (place, length, piece) in edits {
            let start = place.index(input.len() + 1);
            let end = start.saturating_add(length).min(input.len());
            input.splice(start..end, piece.unwrap_or_default());
        }
        input
    })
}
