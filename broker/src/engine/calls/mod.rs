//! The calls that need more of the engine than one command, each a method of [`Handle`].
//!
//! [`Handle`]: super::Handle

mod receive;
mod send;
mod survey;
mod ticket;

pub use receive::{POLL_BYTES, Poll, Received};
pub use send::SendRequest;
pub use ticket::Renewal;
