//! What every client command starts with: how to connect to the broker, and its output.

use std::{process, time::Duration};

use leaseq_client::{Client, ClientBuilder, Result};

use super::{
    credentials::Credentials,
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
    #[command(flatten)]
    pub credentials: Credentials,
}

pub struct Context {
    pub out: Output,
    url: String,
    builder: ClientBuilder,
}

impl Context {
    pub fn new(
        GlobalArgs { url, json, call_timeout, credentials }: GlobalArgs,
    ) -> anyhow::Result<Self> {
        let out = Output::new(if json { Format::Json } else { Format::Text });
        Ok(Self { out, url, builder: credentials.apply(Client::builder().timeout(call_timeout))? })
    }

    /// Opens a new connection.
    pub async fn connect(&self) -> Result<Client> {
        let system = rustix::system::uname();
        let name = format!("leaseq[{}]@{}", process::id(), system.nodename().to_string_lossy());
        self.builder.clone().name(name).connect(&self.url).await
    }

    pub async fn connect_to_any_node(&self) -> Result<Client> {
        self.builder.clone().any_node().connect(&self.url).await
    }
}
