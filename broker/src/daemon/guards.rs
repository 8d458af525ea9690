//! Loads the files that guard the broker, and keeps them in force as they change.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Result, ensure};
use tokio_rustls::TlsAcceptor;

use super::reload::{File, Watched};
use crate::{
    access::{self, Channel, Token},
    config::Config,
    service::{Entrance, Service},
    transport::{self, Transport},
};

pub struct Guards {
    tokens: Option<Watched<Vec<Token>>>,
    tls: Option<Watched<TlsAcceptor>>,
    pub transport: Arc<Transport>,
}

impl Guards {
    pub fn load(config: &Config) -> Result<(Self, Entrance)> {
        let tokens = config.tokens_file.clone().map(|it| Watched::load("tokens", [it], tokens));
        let (first_tokens, tokens) = tokens.transpose()?.unzip();
        let tls = config.tls.clone().map(|files| {
            let paths = [files.cert, files.key].into_iter().chain(files.client_ca);
            Watched::load("certificates", paths, tls)
        });
        let (first_tls, tls) = tls.transpose()?.unzip();
        let transport = Arc::new(Transport::default());
        first_tls.into_iter().for_each(|tls| transport.use_tls(tls));
        let entrance = Entrance { tokens: first_tokens, channel: channel(config) };
        Ok((Self { tokens, tls, transport }, entrance))
    }

    pub fn follow(self, service: Arc<Service>) -> Result<()> {
        if let Some(file) = self.tokens {
            file.follow(move |tokens| service.replace_tokens(tokens))?;
        }
        if let Some(files) = self.tls {
            files.follow(move |tls| self.transport.use_tls(tls))?;
        }
        Ok(())
    }
}

/// Refuses to serve other machines without authentication, unless that was asked for.
pub fn check_exposure(config: &Config, address: SocketAddr) -> Result<()> {
    let authenticates = config.tokens_file.is_some() || channel(config) == Channel::Certified;
    ensure!(
        authenticates || config.allow_anonymous || address.ip().to_canonical().is_loopback(),
        "anybody who can reach {address} could read and delete every message; \
         set --tokens-file or --tls-client-ca, or else --allow-anonymous"
    );
    Ok(())
}

fn channel(config: &Config) -> Channel {
    match &config.tls {
        None => Channel::Plain,
        Some(files) if files.client_ca.is_none() => Channel::Encrypted,
        Some(_) => Channel::Certified,
    }
}

fn tokens(files: &[File]) -> Result<Vec<Token>> {
    files[0].parse(|bytes| Ok(access::file::parse(str::from_utf8(bytes)?)?))
}

fn tls(files: &[File]) -> Result<TlsAcceptor> {
    let client_cas = files.get(2).map(|file| file.parse(transport::certificates)).transpose()?;
    let chain = files[0].parse(transport::certificates)?;
    transport::tls(chain, files[1].parse(transport::private_key)?, client_cas)
}
