//! The token and certificates of a client command. No flag takes a secret itself, since any user of
//! the machine can read a process's arguments.

use std::{
    env,
    ffi::OsString,
    path::{self, PathBuf},
};

use anyhow::{Context, Result, ensure};
use leaseq_client::ClientBuilder;

use super::{output::note, values};
use crate::config::read_text;

/// Where a command of `leaseq work` finds the files of its worker's credentials.
const WORKER_FILES: [&str; 4] = [
    "LEASEQ_WORKER_TOKEN_FILE",
    "LEASEQ_WORKER_CA_CERT",
    "LEASEQ_WORKER_CLIENT_CERT",
    "LEASEQ_WORKER_CLIENT_KEY",
];

/// Variables for the environment of another process.
pub type Variables = Vec<(&'static str, OsString)>;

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
    /// Names these files for a child in any folder. A pipe or a descriptor cannot be read a second
    /// time, so its variable is empty.
    pub fn worker_variables(&self) -> Variables {
        let files = [&self.token_file, &self.ca_cert, &self.client_cert, &self.client_key];
        let paths = files.map(|file| {
            let path = file.as_ref().and_then(|file| path::absolute(file).ok());
            let is_descriptor = |it: &PathBuf| it.starts_with("/dev/fd") || it == "/dev/stdin";
            path.filter(|it| it.is_file() && !is_descriptor(it)).unwrap_or_default().into()
        });
        WORKER_FILES.into_iter().zip(paths).collect()
    }

    /// Takes the certificates of the worker that runs this process, and its token file unless
    /// another was given.
    pub fn with_workers_files(self) -> Self {
        let [token_file, ca_cert, client_cert, client_key] = WORKER_FILES
            .map(|name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from));
        Self {
            token_file: self.token_file.or(token_file),
            ca_cert: ca_cert.or(self.ca_cert),
            client_cert: client_cert.or(self.client_cert),
            client_key: client_key.or(self.client_key),
        }
    }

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
