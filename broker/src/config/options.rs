//! The options of `leaseq serve`, as flags and as variables.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use clap::{Args, ValueEnum, builder::BoolishValueParser};

/// Run the broker
#[derive(Args)]
#[command(after_help = "Examples:
  leaseq serve
  leaseq serve --data-dir /var/lib/leaseq --config /etc/leaseq.toml
  leaseq serve --temporary --json
  LEASEQ_LOG_FORMAT=json leaseq serve --listen 127.0.0.1:7500
  leaseq serve --config node.toml --node-id 1 --peers 1=q1:7411,2=q2:7411,3=q3:7411

Each option that has a variable is also a key of the config file, in snake_case. A table such as
[queues.emails] declares a queue and [schedules.nightly] a schedule, which are made or updated at start.")]
pub struct ServeArgs {
    /// A TOML file of options and queues
    #[arg(long, env = "LEASEQ_CONFIG", value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// For tests: keep nothing, listen on free loopback ports and print them, allow advance-clock,
    /// and ignore the variables of all options but those of the log
    #[arg(long)]
    pub(super) temporary: bool,
    /// Stop a temporary broker when standard input closes, as a pipe does when its test ends
    #[arg(long, requires = "temporary")]
    pub(super) until_stdin_closes: bool,
    #[command(flatten)]
    pub(super) options: Options,
}

impl ServeArgs {
    /// Has `serve` read only the log's variables. A temporary broker inherits the environment of a
    /// test, where the others are meant for a real broker.
    pub fn without_variables(serve: clap::Command) -> clap::Command {
        serve.mut_args(|option| match option.get_id().as_str() {
            "log" | "log_format" => option,
            _ => option.env(None),
        })
    }
}

#[derive(Args, Default)]
pub(super) struct Options {
    /// Where messages are kept [default: ./leaseq-data]
    #[arg(long, env = "LEASEQ_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The address for clients [default: 127.0.0.1:7411]
    #[arg(long, env = "LEASEQ_LISTEN", value_name = "ADDR")]
    pub listen: Option<String>,
    /// The address for the console, metrics and health checks [default: 127.0.0.1:7412]
    #[arg(long, env = "LEASEQ_HTTP_LISTEN", value_name = "ADDR")]
    pub http_listen: Option<String>,
    /// What to log: a level, or a filter such as warn,leaseq=debug [default: info]
    #[arg(long, env = "LEASEQ_LOG", value_name = "FILTER")]
    pub log: Option<String>,
    /// How to log [default: text]
    #[arg(long, env = "LEASEQ_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<LogFormat>,
    /// The largest body, up to 16MiB [default: 1MiB]
    #[arg(long, env = "LEASEQ_MAX_BODY_BYTES", value_name = "SIZE")]
    pub max_body_bytes: Option<ByteSize>,
    /// The most client connections [default: 10000]
    #[arg(long, env = "LEASEQ_MAX_CONNECTIONS", value_name = "COUNT")]
    pub max_connections: Option<u32>,
    /// A TOML file of tokens and their rights; every caller then needs one
    #[arg(long, env = "LEASEQ_TOKENS_FILE", value_name = "FILE")]
    pub tokens_file: Option<PathBuf>,
    /// A PEM certificate chain; both ports then need TLS
    #[arg(long, env = "LEASEQ_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "LEASEQ_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// PEM certificate authorities; every caller then needs a certificate from one
    #[arg(long, env = "LEASEQ_TLS_CLIENT_CA", value_name = "FILE")]
    pub tls_client_ca: Option<PathBuf>,
    /// Listen beyond loopback even with no tokens or client certificates
    #[arg(long, env = "LEASEQ_ALLOW_ANONYMOUS", value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    pub allow_anonymous: Option<bool>,
    /// The DNS names by which browsers and Prometheus reach the HTTP port, with commas between
    #[arg(long, env = "LEASEQ_HTTP_HOSTS", value_name = "NAMES")]
    pub http_hosts: Option<String>,
    /// This broker's number among --peers, which makes it a cluster's node
    #[arg(long, env = "LEASEQ_NODE_ID", value_name = "ID")]
    pub node_id: Option<u32>,
    /// Every node of the cluster, this one too, and its client port: 1=HOST:PORT,2=HOST:PORT,…
    #[arg(long, env = "LEASEQ_PEERS", value_name = "NODES")]
    pub peers: Option<String>,
    /// A file with the secret by which the nodes know each other
    #[arg(long, env = "LEASEQ_CLUSTER_SECRET_FILE", value_name = "FILE")]
    pub cluster_secret_file: Option<PathBuf>,
    /// PEM authorities of the other nodes' certificates [default: --tls-client-ca]
    #[arg(long, env = "LEASEQ_CLUSTER_CA", value_name = "FILE")]
    pub cluster_ca: Option<PathBuf>,
    /// Keep the data in its present format, so that the release before can be put back
    #[arg(long, env = "LEASEQ_KEEP_FORMAT", value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    pub keep_format: Option<bool>,
    /// The memory to stay within, such as 2GiB [default: the container's limit, or else the machine's]
    #[arg(long, env = "LEASEQ_MEMORY_LIMIT", value_name = "SIZE")]
    pub memory_limit: Option<ByteSize>,
}

impl Options {
    /// Refuses those that a temporary broker cannot have.
    pub fn check_temporary(&self) -> Result<()> {
        ensure!(self.data_dir.is_none(), "--temporary keeps nothing, so it takes no data_dir");
        for (option, is_set) in [
            ("node_id", self.node_id.is_some()),
            ("peers", self.peers.is_some()),
            ("cluster_secret_file", self.cluster_secret_file.is_some()),
            ("cluster_ca", self.cluster_ca.is_some()),
        ] {
            ensure!(!is_set, "--temporary runs a single broker, so it takes no {option}");
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// The options as a command of their own, which reads a key of the file just as it reads the flag.
pub fn option_parser() -> clap::Command {
    let parser = Options::augment_args(clap::Command::new("").no_binary_name(true));
    parser.mut_args(|option| option.env(None))
}

pub fn option_names() -> Vec<String> {
    option_parser().get_arguments().map(|option| option.get_id().to_string()).collect()
}

/// Refuses a variable that looks like a misspelt option. Others with our prefix are left alone:
/// clients have some, and Kubernetes makes `LEASEQ_PORT` and more for a service of that name.
pub fn check_environment(variables: impl Iterator<Item = String>) -> Result<()> {
    let mut options = option_names();
    options.push("config".into());
    for variable in variables {
        let Some(key) = variable.strip_prefix("LEASEQ_").map(str::to_lowercase) else { continue };
        let is_near = |name: &&String| strsim::normalized_damerau_levenshtein(name, &key) > 0.65;
        if let Some(near) = options.iter().find(is_near).filter(|_| !options.contains(&key)) {
            bail!("{variable} is not an option; did you mean LEASEQ_{}?", near.to_uppercase());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_variable_is_refused_and_those_of_others_are_not() {
        let check = |names: &[&str]| check_environment(names.iter().map(ToString::to_string));
        check(&["LEASEQ_LOG", "LEASEQ_HTTP_LISTEN", "LEASEQ_URL", "LEASEQ_PORT", "HOME"]).unwrap();
        check(&["LEASEQ_TOKEN", "LEASEQ_CA_CERT", "LEASEQ_CLIENT_CERT", "LEASEQ_CLIENT_KEY"])
            .unwrap();
        let error = check(&["LEASEQ_DATADIR"]).unwrap_err().to_string();
        assert_eq!(error, "LEASEQ_DATADIR is not an option; did you mean LEASEQ_DATA_DIR?");
    }
}
