//! Chains a builder's methods for options that may not have been given.

use crate::request::load::Load;
use crate::request::mode::Mode;
use crate::request::target::Target;
use crate::source::Files;

/// Calls a builder's method only for an option that was given.
pub(super) trait Given: Sized {
    fn with<T>(self, option: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match option {
            Some(value) => set(self, value),
            None => self,
        }
    }

    fn with_flag(self, flag: bool, set: impl FnOnce(Self) -> Self) -> Self {
        if flag { set(self) } else { self }
    }
}

impl Given for Target {}
impl Given for Mode {}
impl Given for Load {}
impl Given for Files {}
