//! Moving time on, in a broker for tests.

use std::time::Duration;

use leaseq_proto::{
    Result, millis,
    wire::{self, Call, Reply},
};

use crate::{Client, connection::unexpected_reply};

impl Client {
    /// Moves the clock of a broker that runs with `--temporary`, and returns once every delay,
    /// lease, ttl and retention that ends in that time has ended. Any other broker answers
    /// `unsupported`. The call is never repeated.
    pub async fn advance_clock(&self, by: Duration) -> Result<()> {
        let call = wire::AdvanceClock { by_ms: millis(by) };
        match self.connection.call(Call::AdvanceClock(call)).await? {
            Reply::Done(_) => Ok(()),
            _ => Err(unexpected_reply()),
        }
    }
}
