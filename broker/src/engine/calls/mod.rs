//! The calls that need more of the engine than one command, each a method of [`Handle`].
//!
//! [`Handle`]: super::Handle

mod follow;
mod receive;
mod send;
mod survey;
mod ticket;

pub use follow::Status;
pub use receive::{Acks, POLL_BYTES, Poll, Received};
pub use send::{CheckEntry, SendRequest};
pub use ticket::Renewal;
