//! How long a write may stand in a table's lock queue.
//!
//! New queries wait behind a lock that is waited for. But only a try that outlasts the queries
//! under way gets the lock, and on a busy table some are always under way. So the first try is
//! brief, and the next is as long as those in the way of the last turned out to need.

use std::time::Duration;

use crate::sql::LockMode;

/// The length of the first try.
pub(crate) const BRIEF: Duration = Duration::from_millis(10);
/// Long enough for another write at its gate to see that we are queued behind it.
const IN_A_CIRCLE: Duration = Duration::from_millis(400);
const LONGEST: Duration = Duration::from_secs(2);
/// What all tries together may take at first.
const ALLOWANCE: Duration = Duration::from_secs(4);
/// The allowance grows by one part in so many of the time that has passed.
const GROWTH: u32 = 30;

pub(crate) struct Tries {
    /// Whether queries wait behind a try.
    stalls_queries: bool,
    longest: Duration,
    spent: Duration,
}

/// What became of a try that did not get the lock.
pub(crate) struct Missed {
    /// How long it stood in the queue.
    pub queued: Duration,
    /// From its start until all those in its way had gone.
    pub needed: Duration,
    /// Whether gates wait for each other, and ours is the one to join the queue.
    pub goes_first: bool,
    /// Whether autovacuum is in the way.
    pub met_autovacuum: bool,
}

impl Tries {
    pub fn new(mode: LockMode, deadlock_timeout: Duration) -> Self {
        // A session looks for a deadlock once, when it has waited for `deadlock_timeout`, and is
        // the victim if it finds one. One that comes to wait for us early in a try is preceded by
        // our own look. One that comes later finds the try ended.
        let is_harmless = deadlock_timeout.mul_f32(1.9).max(IN_A_CIRCLE);
        let stalls_queries = mode != LockMode::ShareUpdateExclusive;
        Self {
            stalls_queries,
            longest: if stalls_queries {
                is_harmless.min(LONGEST)
            } else {
                is_harmless
            },
            spent: Duration::ZERO,
        }
    }

    /// Whether to stay out of the queue until those in the way of a try have gone. Autovacuum gives
    /// up its lock only for someone who has stood in the queue for `deadlock_timeout`. But CREATE
    /// INDEX CONCURRENTLY would find us there, and wait for our whole transaction.
    pub fn waits_outside(&self, met_autovacuum: bool) -> bool {
        self.stalls_queries || !met_autovacuum
    }

    /// The length of the next try, when the write has `waited` so long in all.
    pub fn next(&mut self, last: &Missed, waited: Duration) -> Duration {
        self.spent += last.queued;
        if last.goes_first {
            return IN_A_CIRCLE;
        }
        if !self.waits_outside(last.met_autovacuum) {
            return self.longest;
        }
        let length = self.longest.min(last.needed * 2);
        let is_hopeless = last.needed > self.longest;
        let is_allowed = self.spent + length <= ALLOWANCE + waited / GROWTH;
        if !self.stalls_queries || (is_allowed && !is_hopeless) {
            length
        } else {
            BRIEF
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gate() -> Tries {
        Tries::new(LockMode::AccessExclusive, Duration::from_secs(1))
    }

    fn missed(queued: u64, needed: u64) -> Missed {
        Missed {
            queued: Duration::from_millis(queued),
            needed: Duration::from_millis(needed),
            goes_first: false,
            met_autovacuum: false,
        }
    }

    #[test]
    fn a_try_outlasts_short_queries_and_stays_brief_beside_long_ones() {
        let after = |needed| gate().next(&missed(10, needed), Duration::ZERO);
        assert_eq!(after(50), Duration::from_millis(100));
        assert_eq!(after(1100), gate().longest);
        assert_eq!(after(2500), BRIEF);
        assert!(gate().longest < Duration::from_secs(2));
    }

    #[test]
    fn long_tries_that_keep_missing_take_six_seconds_of_a_minute_at_most() {
        let mut tries = gate();
        let mut length = BRIEF;
        let mut waited = Duration::ZERO;
        let mut long_ones = Duration::ZERO;
        while waited < Duration::from_secs(60) {
            waited += length + Duration::from_secs(1);
            length = tries.next(&missed(length.as_millis() as u64, 1000), waited);
            if length > BRIEF {
                long_ones += length;
            }
        }
        assert!(long_ones > ALLOWANCE / 2 && long_ones <= Duration::from_secs(6));
    }
}
