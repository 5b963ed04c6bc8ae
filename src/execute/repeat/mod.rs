//! A small write that repeats an earlier one.
//!
//! It is the same [attempt](super::attempt) as any write's, with [bound](crate::plan::bound) rows and
//! a runner that assumes the earlier write's answers. If anything fails, it is rolled back and the
//! write starts over with staged rows. So only that write words errors, and tries again.

mod arrays;
mod memos;
mod read_ahead;
mod ready;
mod run;

pub(crate) use memos::{MemoKey, Memos};
pub(crate) use ready::Place;
