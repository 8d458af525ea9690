//! The broker's configuration: flags, then the environment, then a TOML file, then defaults.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use clap::{Args, FromArgMatches, ValueEnum, builder::BoolishValueParser};
use leaseq_proto::{Setting, limits};
use toml::{Table, Value};

use crate::cluster;

/// Run the broker
#[derive(Args)]
#[command(after_help = "Examples:
  leaseq serve
  leaseq serve --data-dir /var/lib/leaseq --config /etc/leaseq.toml
  LEASEQ_LOG_FORMAT=json leaseq serve --listen 127.0.0.1:7500
  leaseq serve --config node.toml --node-id 1 --peers 1=q1:7411,2=q2:7411,3=q3:7411

Each option is also a key of the config file, in snake_case. A table such as [queues.emails]
declares a queue, which is made or updated at start.")]
pub struct ServeArgs {
    /// A TOML file of options and queues
    #[arg(long, env = "LEASEQ_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Args, Default)]
struct Options {
    /// Where messages are kept [default: ./leaseq-data]
    #[arg(long, env = "LEASEQ_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The address for clients [default: 127.0.0.1:7411]
    #[arg(long, env = "LEASEQ_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The address for the console, metrics and health checks [default: 127.0.0.1:7412]
    #[arg(long, env = "LEASEQ_HTTP_LISTEN", value_name = "ADDR")]
    http_listen: Option<String>,
    /// What to log: a level, or a filter such as warn,leaseq=debug [default: info]
    #[arg(long, env = "LEASEQ_LOG", value_name = "FILTER")]
    log: Option<String>,
    /// How to log [default: text]
    #[arg(long, env = "LEASEQ_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    log_format: Option<LogFormat>,
    /// The largest body, up to 16MiB [default: 1MiB]
    #[arg(long, env = "LEASEQ_MAX_BODY_BYTES", value_name = "SIZE")]
    max_body_bytes: Option<ByteSize>,
    /// The most client connections [default: 10000]
    #[arg(long, env = "LEASEQ_MAX_CONNECTIONS", value_name = "COUNT")]
    max_connections: Option<u32>,
    /// A TOML file of tokens and their rights; every caller then needs one
    #[arg(long, env = "LEASEQ_TOKENS_FILE", value_name = "FILE")]
    tokens_file: Option<PathBuf>,
    /// A PEM certificate chain; both ports then need TLS
    #[arg(long, env = "LEASEQ_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "LEASEQ_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// PEM certificate authorities; every caller then needs a certificate from one
    #[arg(long, env = "LEASEQ_TLS_CLIENT_CA", value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
    /// Listen beyond loopback even with no tokens or client certificates
    #[arg(long, env = "LEASEQ_ALLOW_ANONYMOUS", value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    allow_anonymous: Option<bool>,
    /// The DNS names by which browsers and Prometheus reach the HTTP port, with commas between
    #[arg(long, env = "LEASEQ_HTTP_HOSTS", value_name = "NAMES")]
    http_hosts: Option<String>,
    /// This broker's number among --peers, which makes it a cluster's node
    #[arg(long, env = "LEASEQ_NODE_ID", value_name = "ID")]
    node_id: Option<u32>,
    /// Every node of the cluster, this one too, and its client port: 1=HOST:PORT,2=HOST:PORT,…
    #[arg(long, env = "LEASEQ_PEERS", value_name = "NODES")]
    peers: Option<String>,
    /// A file with the secret by which the nodes know each other
    #[arg(long, env = "LEASEQ_CLUSTER_SECRET_FILE", value_name = "FILE")]
    cluster_secret_file: Option<PathBuf>,
    /// PEM authorities of the other nodes' certificates [default: --tls-client-ca]
    #[arg(long, env = "LEASEQ_CLUSTER_CA", value_name = "FILE")]
    cluster_ca: Option<PathBuf>,
    /// Keep the data in its present format, so that the release before can be put back
    #[arg(long, env = "LEASEQ_KEEP_FORMAT", value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    keep_format: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, PartialEq)]
pub struct Config {
    pub data_dir: PathBuf,
    pub listen: String,
    pub http_listen: String,
    pub log: String,
    pub log_format: LogFormat,
    pub max_body_bytes: usize,
    pub max_connections: usize,
    pub tokens_file: Option<PathBuf>,
    pub tls: Option<TlsFiles>,
    pub allow_anonymous: bool,
    pub http_hosts: Vec<String>,
    pub cluster: Option<ClusterConfig>,
    pub keep_format: bool,
    /// In the order in which to declare them.
    pub queues: Vec<Declared>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TlsFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub client_ca: Option<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub struct ClusterConfig {
    pub node: u32,
    pub peers: BTreeMap<u32, String>,
    pub secret_file: Option<PathBuf>,
    /// Set if, and only if, there is TLS.
    pub ca: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub name: String,
    pub settings: Vec<Setting>,
}

impl Config {
    pub fn load(args: ServeArgs) -> Result<Self> {
        check_environment(std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()))?;
        let read = |path: &Path| parse(&fs::read_to_string(path)?);
        let (file, queues) = match &args.config {
            Some(path) => read(path).with_context(|| format!("config file {}", path.display()))?,
            None => Default::default(),
        };
        let given = args.options;
        let max_body_bytes = given.max_body_bytes.or(file.max_body_bytes);
        let max_body_bytes = max_body_bytes.map_or(limits::DEFAULT_BODY_BYTES, |it| it.0 as usize);
        ensure!(max_body_bytes <= limits::BODY_BYTES, "max_body_bytes cannot be over 16MiB");
        let max_connections = given.max_connections.or(file.max_connections).unwrap_or(10_000);
        ensure!(max_connections > 0, "max_connections must be at least 1");
        let client_ca = given.tls_client_ca.or(file.tls_client_ca);
        let tls = match (given.tls_cert.or(file.tls_cert), given.tls_key.or(file.tls_key)) {
            (Some(cert), Some(key)) => Some(TlsFiles { cert, key, client_ca }),
            (None, None) if client_ca.is_none() => None,
            _ => bail!("TLS needs both tls_cert and tls_key"),
        };
        let secret_file = given.cluster_secret_file.or(file.cluster_secret_file);
        let ca = given.cluster_ca.or(file.cluster_ca);
        let cluster = match (given.node_id.or(file.node_id), given.peers.or(file.peers)) {
            (Some(node), Some(peers)) => {
                let ca = ca.or(tls.as_ref().and_then(|tls| tls.client_ca.clone()));
                ensure!(
                    ca.is_some() == tls.is_some(),
                    "TLS between nodes needs tls_cert and cluster_ca"
                );
                Some(ClusterConfig { node, peers: parse_peers(&peers, node)?, secret_file, ca })
            }
            (None, None) if secret_file.is_none() && ca.is_none() => None,
            _ => bail!("a cluster's node needs both node_id and peers"),
        };
        let http_hosts = given.http_hosts.or(file.http_hosts).unwrap_or_default();
        let without_port = |host: &str| host.split(':').next().unwrap_or(host).trim().to_owned();
        Ok(Self {
            data_dir: given.data_dir.or(file.data_dir).unwrap_or("./leaseq-data".into()),
            listen: given.listen.or(file.listen).unwrap_or("127.0.0.1:7411".into()),
            http_listen: given.http_listen.or(file.http_listen).unwrap_or("127.0.0.1:7412".into()),
            log: given.log.or(file.log).unwrap_or("info".into()),
            log_format: given.log_format.or(file.log_format).unwrap_or(LogFormat::Text),
            max_body_bytes,
            max_connections: max_connections as usize,
            tokens_file: given.tokens_file.or(file.tokens_file),
            tls,
            allow_anonymous: given.allow_anonymous.or(file.allow_anonymous).unwrap_or(false),
            http_hosts: http_hosts.split(',').map(without_port).collect(),
            cluster,
            keep_format: given.keep_format.or(file.keep_format).unwrap_or(false),
            queues,
        })
    }
}

fn parse_peers(text: &str, own: u32) -> Result<BTreeMap<u32, String>> {
    let mut peers = BTreeMap::new();
    for peer in text.split(',').map(str::trim).filter(|peer| !peer.is_empty()) {
        let parts =
            peer.split_once('=').and_then(|(id, at)| Some((id.trim().parse().ok()?, at.trim())));
        let (id, address) =
            parts.with_context(|| format!("peers has {peer:?}; write ID=HOST:PORT"))?;
        cluster::check_address(address).context("peers")?;
        ensure!(peers.values().all(|other| other != address), "peers has {address} twice");
        ensure!(peers.insert(id, address.to_owned()).is_none(), "peers has node {id} twice");
    }
    ensure!(peers.contains_key(&own), "peers must list this node, {own}, too");
    ensure!(peers.len() <= cluster::MAX_NODES, "a cluster may have {} nodes", cluster::MAX_NODES);
    Ok(peers)
}

/// The options as a command of their own, which reads a key of the file just as it reads the flag.
fn option_parser() -> clap::Command {
    let parser = Options::augment_args(clap::Command::new("").no_binary_name(true));
    parser.mut_args(|option| option.env(None))
}

fn option_names() -> Vec<String> {
    option_parser().get_arguments().map(|option| option.get_id().to_string()).collect()
}

/// Refuses a variable that looks like a misspelt option. Others with our prefix are left alone:
/// clients have some, and Kubernetes makes `LEASEQ_PORT` and more for a service of that name.
fn check_environment(variables: impl Iterator<Item = String>) -> Result<()> {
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

fn parse(text: &str) -> Result<(Options, Vec<Declared>)> {
    let (mut options, mut queues) = (Options::default(), Vec::new());
    for (key, value) in normalized(text.parse()?)? {
        if key == "queues" {
            for (name, settings) in table(&key, value)? {
                queues.push(declared(&name, settings).with_context(|| format!("queue {name:?}"))?);
            }
        } else if option_names().contains(&key) {
            let text = scalar(&key, value)?;
            let flag = format!("--{}={text}", key.replace('_', "-"));
            let matches = option_parser().try_get_matches_from([flag]);
            let matches = matches.map_err(|_| anyhow!("{key} cannot be {text:?}; see --help"))?;
            options.update_from_arg_matches(&matches)?;
        } else {
            bail!("unknown key {key:?}; use {} or [queues.NAME]", option_names().join(", "));
        }
    }
    // A dead-letter queue is made with its source, with defaults of its own, and updated after.
    let dlqs =
        queues.iter().flat_map(|queue| &queue.settings).filter_map(|setting| match setting {
            Setting::DeadLetterQueue(name) => name.clone(),
            _ => None,
        });
    let dlqs: Vec<_> = dlqs.collect();
    queues.sort_by_key(|queue| dlqs.contains(&queue.name));
    Ok((options, queues))
}

fn declared(name: &str, settings: Value) -> Result<Declared> {
    limits::check_queue_name(name)?;
    let settings = normalized(table(name, settings)?)?.into_iter().map(|(key, value)| {
        ensure!(!value.is_table(), "to put a dot in a name, quote it: [queues.\"{name}.{key}\"]");
        Ok(Setting::parse(&key, &scalar(&key, value)?)?)
    });
    Ok(Declared { name: name.into(), settings: settings.collect::<Result<_>>()? })
}

/// Keys may be spelt as their flags are, and in any case.
fn normalized(table: Table) -> Result<Table> {
    let mut normal = Table::new();
    for (key, value) in table {
        let key = key.to_lowercase().replace('-', "_");
        ensure!(normal.insert(key.clone(), value).is_none(), "{key} is set twice");
    }
    Ok(normal)
}

fn table(key: &str, value: Value) -> Result<Table> {
    match value {
        Value::Table(table) => Ok(table),
        other => {
            bail!("{key} is of type {}; write a table such as [queues.NAME]", other.type_str())
        }
    }
}

fn scalar(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Boolean(switch) => Ok(switch.to_string()),
        Value::Array(items) if matches!(key, "http_hosts" | "peers") => {
            let items = items.into_iter().map(|item| scalar(key, item));
            Ok(items.collect::<Result<Vec<_>>>()?.join(","))
        }
        other => bail!("{key} cannot be of type {}", other.type_str()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"
listen = "127.0.0.1:1"
max_body_bytes = "2MiB"

[queues.dead]
max_messages = 10

[queues.Emails]
dead_letter_queue = "dead"
ordered = true
"#;

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let forms = [
            FILE.to_owned(),
            format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
            FILE.replace("max_", "Max-").replace("queues", "QUEUES"),
        ];
        for form in forms {
            let (options, queues) = parse(&form).unwrap();
            assert_eq!(options.listen.as_deref(), Some("127.0.0.1:1"));
            assert_eq!(options.max_body_bytes, Some(ByteSize::mib(2)));
            let names: Vec<_> = queues.iter().map(|queue| queue.name.as_str()).collect();
            assert_eq!(names, ["Emails", "dead"], "a source comes before its dead-letter queue");
            assert_eq!(queues[1].settings, [Setting::MaxMessages(Some(10))]);
        }
    }

    #[test]
    fn a_mistake_in_the_file_is_named() {
        for (text, named) in [
            ("lisen = 'x'", "\"lisen\""),
            ("log_format = 'xml'", "log_format cannot be \"xml\""),
            ("listen = 'a'\nLISTEN = 'b'", "listen is set twice"),
            ("[queues.a]\ncolour = 1", "\"colour\" is not a queue setting"),
            ("[queues.a]\nttl = 30", "ttl cannot be \"30\""),
            ("[queues.a.dlq]\nttl = '1s'", "[queues.\"a.dlq\"]"),
            ("[queues.'a b']", "not a queue name"),
            ("listen = ", "line 1"),
        ] {
            let error = format!("{:#}", parse(text).err().expect(text));
            assert!(error.contains(named), "{text}: {error}");
        }
    }

    #[test]
    fn peers_may_be_spaced_out_and_a_mistake_in_them_is_named() {
        let peers = parse_peers(" 2 = b:2, 1=[::1]:1,", 1).unwrap();
        assert_eq!(peers, [(1, "[::1]:1".into()), (2, "b:2".into())].into());
        for (text, named) in [
            ("a:1,b:2", "write ID=HOST:PORT"),
            ("1=a", "\"a\" is not a node's address"),
            ("1=a:1,1=b:1", "node 1 twice"),
            ("1=a:1,2=a:1", "a:1 twice"),
            ("2=a:1", "must list this node"),
        ] {
            let error = format!("{:#}", parse_peers(text, 1).unwrap_err());
            assert!(error.contains(named), "{text}: {error}");
        }
    }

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
