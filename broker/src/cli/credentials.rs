//! The token and certificates of a client command. No flag takes a secret itself, since any user of
//! the machine can read a process's arguments.

use std::{env, path::PathBuf};

use anyhow::{Context, Result, ensure};
use leaseq_client::ClientBuilder;

use super::{output::note, values};
use crate::config::read_text;

#[derive(clap::Args)]
pub struct Credentials {
    /// A file that holds a token's secret, in place of LEASEQ_TOKEN
    #[arg(long, global = true, value_name = "FILE")]
    #[arg(value_parser = values::path())]
    pub token_file: Option<PathBuf>,
    /// For leaseqs://, the PEM certificate authorities to trust [default: the system's]
    #[arg(long, global = true, env = "LEASEQ_CA_CERT", value_name = "FILE")]
    #[arg(value_parser = values::path())]
    ca_cert: Option<PathBuf>,
    /// A PEM certificate chain to show the broker
    #[arg(long, global = true, env = "LEASEQ_CLIENT_CERT", value_name = "FILE")]
    #[arg(requires = "client_key", value_parser = values::path())]
    client_cert: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(long, global = true, env = "LEASEQ_CLIENT_KEY", value_name = "FILE")]
    #[arg(requires = "client_cert", value_parser = values::path())]
    client_key: Option<PathBuf>,
}

impl Credentials {
    pub fn apply(self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let read = |flag, path: &PathBuf| {
            read_text(path).with_context(|| format!("invalid_argument: {flag} {}", path.display()))
        };
        if let Some(path) = &self.ca_cert {
            builder = builder.ca_certificates(read("--ca-cert", path)?);
        }
        if let (Some(cert), Some(key)) = (&self.client_cert, &self.client_key) {
            builder = builder.identity(read("--client-cert", cert)?, read("--client-key", key)?);
        }
        let token = match &self.token_file {
            Some(path) => read("--token-file", path)?,
            None => env::var("LEASEQ_TOKEN").unwrap_or_default(),
        };
        let token = token.trim_start_matches('\u{feff}').trim();
        // A broker that has no tokens needs none, so this is no error yet.
        if let Some(path) = self.token_file.filter(|_| token.is_empty()) {
            note(format_args!(
                "warning: --token-file {} is empty; put a secret in it",
                path.display()
            ));
        }
        ensure!(
            !token.contains(char::is_whitespace),
            "invalid_argument: --token-file or LEASEQ_TOKEN must hold one secret and nothing else"
        );
        Ok(builder.token(token))
    }
}
