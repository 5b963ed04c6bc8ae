//! Subscribers, and the events that writes leave for them.

mod claim;
mod event;
mod list;
mod listener;
mod subscribe;

pub use claim::{Claim, Subscriber};
pub use event::Event;
pub use listener::Listener;
