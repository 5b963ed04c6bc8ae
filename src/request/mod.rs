//! What a user asks for: a target, a mode and the options of a write.

pub(crate) mod bulk;
pub(crate) mod expiry;
pub(crate) mod load;
pub(crate) mod mode;
pub(crate) mod predicate;
pub(crate) mod schema;
pub(crate) mod shaping;
pub(crate) mod target;
pub(crate) mod variables;
