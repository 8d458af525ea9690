//! The broker's configuration: flags, then the environment, then a TOML file, then defaults.

mod file;
mod log_filter;
mod options;
mod paths;
mod schedules;
mod text;

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
pub use file::Declared;
use file::File;
use leaseq_proto::limits;
pub use options::{LogFormat, ServeArgs};
use options::{Options, check_environment};
pub use paths::expand_home;
pub use text::{decode_text, read_text};

use crate::cluster;

#[derive(Debug, PartialEq)]
pub struct Config {
    /// `None` for a temporary broker.
    pub data_dir: Option<PathBuf>,
    pub until_stdin_closes: bool,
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
    pub memory_limit: Option<ByteSize>,
    /// In the order in which to declare them.
    pub declared: Vec<Declared>,
    /// Values that were corrected or are doubtful, to be logged once there is a log.
    pub warnings: Vec<String>,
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

impl Config {
    pub fn is_temporary(&self) -> bool {
        self.data_dir.is_none()
    }

    pub fn load(args: ServeArgs) -> Result<Self> {
        if !args.temporary {
            check_environment(env::vars_os().filter_map(|(name, _)| name.into_string().ok()))?;
        }
        let read = |path: &Path| file::parse(&read_text(path)?);
        let File { options: file, declared, mut warnings } = match &args.config.map(expand_home) {
            Some(path) => read(path).with_context(|| format!("config file {}", path.display()))?,
            None => Default::default(),
        };
        let given = args.options;
        if args.temporary {
            [&given, &file].into_iter().try_for_each(Options::check_temporary)?;
        }
        let loopback = |port: u16| format!("127.0.0.1:{}", if args.temporary { 0 } else { port });
        let log = given.log.or(file.log);
        let log = log.map_or("info".into(), |log| log_filter::correct(&log, &mut warnings));
        let mut path = |key, given: Option<PathBuf>, from_file| {
            let path = expand_home(given.or(from_file)?);
            warnings.extend(paths::unexpanded(key, &path));
            Some(path)
        };
        let max_body_bytes = given.max_body_bytes.or(file.max_body_bytes);
        let max_body_bytes = max_body_bytes.map_or(limits::DEFAULT_BODY_BYTES, |it| it.0 as usize);
        ensure!(max_body_bytes <= limits::BODY_BYTES, "max_body_bytes cannot be over 16MiB");
        let max_connections = given.max_connections.or(file.max_connections).unwrap_or(10_000);
        ensure!(max_connections > 0, "max_connections must be at least 1");
        let client_ca = path("tls_client_ca", given.tls_client_ca, file.tls_client_ca);
        let tls = match (
            path("tls_cert", given.tls_cert, file.tls_cert),
            path("tls_key", given.tls_key, file.tls_key),
        ) {
            (Some(cert), Some(key)) => Some(TlsFiles { cert, key, client_ca }),
            (None, None) if client_ca.is_none() => None,
            _ => bail!("TLS needs both tls_cert and tls_key"),
        };
        let secret_file =
            path("cluster_secret_file", given.cluster_secret_file, file.cluster_secret_file);
        let ca = path("cluster_ca", given.cluster_ca, file.cluster_ca);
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
        Ok(Self {
            data_dir: path("data_dir", given.data_dir, file.data_dir)
                .or((!args.temporary).then(|| "./leaseq-data".into())),
            until_stdin_closes: args.until_stdin_closes,
            listen: given.listen.or(file.listen).unwrap_or(loopback(7411)),
            http_listen: given.http_listen.or(file.http_listen).unwrap_or(loopback(7412)),
            log,
            log_format: given.log_format.or(file.log_format).unwrap_or(LogFormat::Text),
            max_body_bytes,
            max_connections: max_connections as usize,
            tokens_file: path("tokens_file", given.tokens_file, file.tokens_file),
            tls,
            allow_anonymous: given.allow_anonymous.or(file.allow_anonymous).unwrap_or(false),
            http_hosts: http_hosts.split(',').map(host_name).collect(),
            cluster,
            keep_format: given.keep_format.or(file.keep_format).unwrap_or(false),
            memory_limit: given.memory_limit.or(file.memory_limit),
            declared,
            warnings,
        })
    }
}

/// The name alone, of an address or a URL that was pasted whole.
fn host_name(text: &str) -> String {
    let address = text.split_once("://").map_or(text, |(_, address)| address);
    address.split([':', '/']).next().unwrap_or(address).trim().to_owned()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_may_be_pasted_as_a_url() {
        for text in ["queue.example", " queue.example:7412", "https://queue.example/"] {
            assert_eq!(host_name(text), "queue.example");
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
}
