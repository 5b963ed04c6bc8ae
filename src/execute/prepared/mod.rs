//! A small write that repeats an earlier one: no catalog read, no temporary table, and one round
//! trip before COMMIT.
//!
//! It sends the write along with the checks that it rests on. If anything is not as it was, the
//! transaction is rolled back and an ordinary write takes over, which also words every error.

mod arrays;
mod cache;
mod write;

pub(crate) use cache::PreparedWrites;
pub(crate) use write::PreparedWrite;
