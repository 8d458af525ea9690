//! What every client command starts with: the way to the broker, and somewhere to print.

use std::{process, time::Duration};

use leaseq_client::{Client, Result};

use super::{
    output::{Format, Output},
    values,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Client options")]
pub struct GlobalArgs {
    /// The broker; separate several hosts with commas
    #[arg(long, global = true, env = "LEASEQ_URL", default_value = "leaseq://127.0.0.1:7411")]
    url: String,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    json: bool,
    /// How long each call may take, beyond any --wait; a shorter outage is ridden out
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = values::duration)]
    call_timeout: Duration,
}

pub struct Context {
    pub out: Output,
    url: String,
    call_timeout: Duration,
}

impl Context {
    pub fn new(GlobalArgs { url, json, call_timeout }: GlobalArgs) -> Self {
        let out = Output::new(if json { Format::Json } else { Format::Text });
        Self { out, url, call_timeout }
    }

    /// Opens a new connection.
    pub async fn connect(&self) -> Result<Client> {
        let system = rustix::system::uname();
        let name = format!("leaseq[{}]@{}", process::id(), system.nodename().to_string_lossy());
        Client::builder().name(name).timeout(self.call_timeout).connect(&self.url).await
    }
}
