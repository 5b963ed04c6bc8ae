//! Runs a write's steps on a connection.

mod absorb;
mod blockers;
mod bulk;
mod caller;
mod cluster;
mod copy;
mod fields;
mod gate;
mod keys;
mod lease;
mod locate;
mod order;
mod packer;
mod pipeline;
mod progress;
mod quick;
mod resolve;
mod router;
mod session;
mod settings;
mod stage;
mod transaction;
mod view;
mod write;

pub(crate) use caller::in_callers;
pub(crate) use lease::Connections;
pub(crate) use quick::Quick;
pub(crate) use session::Session;
pub(crate) use transaction::OwnTransaction;
pub(crate) use view::view;
pub(crate) use write::{Outcome, Write};
