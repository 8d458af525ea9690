//! The calls that need more of the engine than one command, each a method of [`Handle`].
//!
//! [`Handle`]: super::Handle

mod receive;
mod send;
mod survey;
mod ticket;

#[cfg(test)]
pub use receive::Received;
pub use receive::{POLL_BYTES, Poll};
pub use send::SendRequest;
pub use ticket::Renewal;
