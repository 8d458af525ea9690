//! The calls that need more of the engine than one command, each a method of [`Handle`].
//!
//! [`Handle`]: super::Handle

mod receive;
mod send;
mod survey;
mod ticket;

pub use receive::Poll;
#[cfg(test)]
pub use receive::Received;
pub use ticket::Renewal;
