//! The client in conversation with a scripted broker.
//!
//! Each test joins the client's side with the broker's, and both wait on events alone.

mod batching;
mod connecting;
mod dropping;
mod fake;
mod outages;
