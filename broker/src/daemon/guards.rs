//! Loads the tokens and the certificates, and reloads them when they change.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Result, ensure};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::reload::{File, Watched};
use crate::{
    access::{self, Channel, Token},
    config::{Config, decode_text},
    service::{AuthPolicy, Service},
    transport::{self, Transport},
};

pub struct Guards {
    tokens: Option<Watched<Vec<Token>>>,
    tls: Option<Watched<TlsAcceptor>>,
    to_nodes: Option<Watched<TlsConnector>>,
    hangups: Signal,
    pub transport: Arc<Transport>,
}

impl Guards {
    pub fn load(config: &Config) -> Result<(Self, AuthPolicy)> {
        // From here on SIGHUP does not end the broker, whether or not there is anything to reload.
        let hangups = signal(SignalKind::hangup())?;
        let tokens = config.tokens_file.clone().map(|it| Watched::load("tokens", [it], tokens));
        let (first_tokens, tokens) = tokens.transpose()?.unzip();
        let tls = config.tls.clone().map(|files| {
            let paths = [files.cert, files.key].into_iter().chain(files.client_ca);
            Watched::load("certificates", paths, tls)
        });
        let (first_tls, tls) = tls.transpose()?.unzip();
        let cluster_ca = config.cluster.as_ref().and_then(|cluster| cluster.ca.clone());
        let to_nodes = cluster_ca.map(|it| Watched::load("cluster's authorities", [it], to_nodes));
        let (first_to_nodes, to_nodes) = to_nodes.transpose()?.unzip();
        let transport = Arc::new(Transport::default());
        first_to_nodes.into_iter().for_each(|tls| transport.use_tls_to_nodes(tls));
        first_tls.into_iter().for_each(|tls| transport.use_tls(tls));
        let policy = AuthPolicy { tokens: first_tokens, channel: channel(config) };
        Ok((Self { tokens, tls, to_nodes, hangups, transport }, policy))
    }

    pub fn follow(mut self, service: Arc<Service>) -> Result<()> {
        if self.tokens.is_none() && self.tls.is_none() {
            tokio::spawn(async move {
                while self.hangups.recv().await.is_some() {
                    tracing::info!("nothing to reload; the config file is read only at start");
                }
            });
        }
        if let Some(file) = self.tokens {
            file.follow(move |tokens| service.replace_tokens(tokens))?;
        }
        if let Some(file) = self.to_nodes {
            let transport = self.transport.clone();
            file.follow(move |tls| transport.use_tls_to_nodes(tls))?;
        }
        if let Some(files) = self.tls {
            files.follow(move |tls| self.transport.use_tls(tls))?;
        }
        Ok(())
    }
}

/// Refuses to serve other machines without authentication, unless that was asked for.
pub fn check_exposure(config: &Config, address: SocketAddr) -> Result<()> {
    ensure!(
        !config.is_temporary() || is_loopback(address),
        "--temporary listens only on loopback, and {address} is not"
    );
    ensure!(
        authenticates(config) || may_be_open(config, address),
        "anybody who can reach {address} could read and delete every message; \
         set --tokens-file or --tls-client-ca, or else --allow-anonymous"
    );
    Ok(())
}

/// A node can do anything, so where clients must prove themselves nodes must too.
pub fn check_secret(config: &Config, address: SocketAddr) -> Result<()> {
    let lacks_one = config.cluster.as_ref().is_some_and(|cluster| cluster.secret_file.is_none());
    ensure!(
        !lacks_one || (!authenticates(config) && may_be_open(config, address)),
        "anybody who can reach {address} could pose as a node; set --cluster-secret-file"
    );
    Ok(())
}

fn authenticates(config: &Config) -> bool {
    config.tokens_file.is_some() || channel(config) == Channel::Certified
}

fn may_be_open(config: &Config, address: SocketAddr) -> bool {
    config.allow_anonymous || is_loopback(address)
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

fn channel(config: &Config) -> Channel {
    match &config.tls {
        None => Channel::Plain,
        Some(files) if files.client_ca.is_none() => Channel::Encrypted,
        Some(_) => Channel::Certified,
    }
}

fn tokens(files: &[File]) -> Result<Vec<Token>> {
    files[0].parse(|bytes| Ok(access::file::parse(decode_text(bytes)?)?))
}

fn to_nodes(files: &[File]) -> Result<TlsConnector> {
    transport::tls_to_nodes(files[0].parse(transport::certificates)?)
}

fn tls(files: &[File]) -> Result<TlsAcceptor> {
    let client_cas = files.get(2).map(|file| file.parse(transport::certificates)).transpose()?;
    let chain = files[0].parse(transport::certificates)?;
    transport::tls(chain, files[1].parse(transport::private_key)?, client_cas)
}
