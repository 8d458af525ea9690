//! A connection's bytes, with or without TLS. Both ports use this.
//!
//! A broker that has a certificate still lets a client connect without TLS, so that health checks
//! work and a wrong URL gets a clear error. It is `service` that turns such a caller away.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use parking_lot::RwLock;
use tokio::net::TcpStream;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
    server::TlsStream,
};
use tokio_util::either::Either;

use crate::access::{Channel, Peer};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// How TLS begins. Neither a frame's length nor an HTTP method can.
const HANDSHAKE_RECORD: u8 = 0x16;

pub type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

#[derive(Default)]
pub struct Transport(RwLock<Option<TlsAcceptor>>);

impl Transport {
    /// New connections get these certificates. Open ones carry on.
    pub fn use_tls(&self, tls: TlsAcceptor) {
        *self.0.write() = Some(tls);
    }

    /// `None` if the client fails its handshake.
    pub async fn open(&self, socket: TcpStream, address: SocketAddr) -> Option<(Socket, Peer)> {
        let opened = tokio::time::timeout(HANDSHAKE_TIME, self.shake_hands(socket)).await;
        let opened = opened.unwrap_or_else(|late| Err(late.into()));
        let (socket, channel) =
            opened.inspect_err(|error| tracing::debug!(%address, %error, "no handshake")).ok()?;
        Some((socket, Peer { address, channel }))
    }

    async fn shake_hands(&self, socket: TcpStream) -> io::Result<(Socket, Channel)> {
        socket.set_nodelay(true)?;
        let (tls, mut first) = (self.0.read().clone(), [0]);
        match tls {
            Some(tls) if socket.peek(&mut first).await? == 1 && first == [HANDSHAKE_RECORD] => {
                let socket = Box::new(Box::pin(tls.accept(socket)).await?);
                let is_certified = socket.get_ref().1.peer_certificates().is_some();
                let channel = if is_certified { Channel::Certified } else { Channel::Encrypted };
                Ok((Either::Right(socket), channel))
            }
            _ => Ok((Either::Left(socket), Channel::Plain)),
        }
    }
}

pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(without_bom(pem)).collect::<Result<_, _>>()?;
    ensure!(!all.is_empty(), "it has no certificate in PEM form");
    Ok(all)
}

/// The error is left out, since it may quote the key.
pub fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    let key = PrivateKeyDer::from_pem_slice(without_bom(pem)).ok();
    key.context("it has no unencrypted private key in PEM form")
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// With `client_cas`, a client may show a certificate that one of them has signed.
pub fn tls(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    client_cas: Option<Vec<CertificateDer<'static>>>,
) -> Result<TlsAcceptor> {
    let crypto = Arc::new(aws_lc_rs::default_provider());
    let clients = match client_cas {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(cas) => {
            let mut roots = RootCertStore::empty();
            cas.into_iter().try_for_each(|ca| roots.add(ca))?;
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone());
            verifier.allow_unauthenticated().build()?
        }
    };
    let config =
        ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions()?;
    let config = config.with_client_cert_verifier(clients).with_single_cert(chain, key);
    Ok(Arc::new(config.context("the certificate and the key do not make a pair")?).into())
}
