//! What a client command shows the broker. No flag takes a secret itself, since any user of the
//! machine can read a process's arguments.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use leaseq_client::ClientBuilder;

#[derive(clap::Args)]
pub struct Credentials {
    /// A file that holds a token's secret, in place of LEASEQ_TOKEN
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

impl Credentials {
    pub fn apply(self, builder: ClientBuilder) -> Result<ClientBuilder> {
        let token = match &self.token_file {
            Some(path) => fs::read_to_string(path)
                .with_context(|| format!("invalid_argument: --token-file {}", path.display()))?,
            None => env::var("LEASEQ_TOKEN").unwrap_or_default(),
        };
        let token = token.trim_start_matches('\u{feff}').trim();
        ensure!(
            !token.contains(char::is_whitespace),
            "invalid_argument: --token-file or LEASEQ_TOKEN must hold one secret and nothing else"
        );
        Ok(builder.token(token))
    }
}
