//! `leaseq serve`: runs the broker, and prints where a temporary one listens.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde_json::json;

use super::{GlobalArgs, Usage};
use crate::daemon::{self, ServeArgs, Urls};

pub fn run(args: ServeArgs, global: GlobalArgs) -> Result<()> {
    // The two flags differ by one letter, and ignoring this one would leave the broker open.
    if global.credentials.token_file.is_some() {
        return Err(Usage("--token-file is for clients; the broker takes --tokens-file").into());
    }
    daemon::run(args, move |Urls { clients, http }| {
        let line = if global.json {
            json!({ "url": clients, "http": http, "pid": std::process::id() }).to_string()
        } else {
            format!("{clients} {http}")
        };
        writeln!(io::stdout(), "{line}").context("cannot write to standard output")
    })
}
