//! A connection's bytes, with or without TLS. Both ports use this.
//!
//! A broker that has a certificate still lets a client connect without TLS, so that health checks
//! work and a wrong URL gets a clear error. It is `service` that turns such a caller away.
//!
//! A cluster's nodes reach each other on the client port, and begin with a byte of their own.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::RwLock;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::{
    TlsAcceptor, TlsConnector, TlsStream,
    rustls::{
        self, CertificateError, ClientConfig, RootCertStore, ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};
use tokio_util::either::Either;

use crate::access::{Channel, Peer};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// The first byte of a TLS connection. No frame and no HTTP request begins with it.
const HANDSHAKE_RECORD: u8 = 0x16;
/// The first byte from another node. No TLS record, frame or HTTP request begins with it.
const FROM_NODE: u8 = 0xff;
const PEM_FORM: &str = "that is ASCII or UTF-8 text, with a line that starts with -----BEGIN";

pub type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

#[derive(Default)]
pub struct Transport {
    tls: RwLock<Option<TlsAcceptor>>,
    to_nodes: RwLock<Option<TlsConnector>>,
}

impl Transport {
    /// New connections get these certificates. Open ones carry on.
    pub fn use_tls(&self, tls: TlsAcceptor) {
        *self.tls.write() = Some(tls);
    }

    pub fn use_tls_to_nodes(&self, tls: TlsConnector) {
        *self.to_nodes.write() = Some(tls);
    }

    pub async fn connect_to_node(&self, address: &str) -> io::Result<Socket> {
        let mut socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        socket.write_u8(FROM_NODE).await?;
        let Some(tls) = self.to_nodes.read().clone() else { return Ok(Either::Left(socket)) };
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let socket = Box::pin(tls.connect(name.map_err(io::Error::other)?, socket)).await;
        Ok(Either::Right(Box::new(socket.map_err(explained)?.into())))
    }

    /// Looks at the first byte, and consumes it only if it is a node's. `None` if no byte comes.
    pub async fn is_from_node(socket: &mut TcpStream) -> Option<bool> {
        let mut first = [0];
        timeout(HANDSHAKE_TIME, socket.peek(&mut first)).await.ok()?.ok()?;
        Some(first == [FROM_NODE] && socket.read_u8().await.is_ok())
    }

    /// A broker that has a certificate talks to other nodes only with TLS.
    pub fn is_good_for_node(&self, peer: Peer) -> bool {
        peer.channel > Channel::Plain || self.tls.read().is_none()
    }

    /// `None` if the client fails its handshake.
    pub async fn open(&self, socket: TcpStream, address: SocketAddr) -> Option<(Socket, Peer)> {
        let opened = timeout(HANDSHAKE_TIME, self.handshake(socket)).await;
        let opened = opened.unwrap_or_else(|late| Err(late.into())).map_err(explained);
        let (socket, channel) =
            opened.inspect_err(|error| tracing::debug!(%address, %error, "no handshake")).ok()?;
        Some((socket, Peer { address, channel }))
    }

    async fn handshake(&self, socket: TcpStream) -> io::Result<(Socket, Channel)> {
        socket.set_nodelay(true)?;
        let (tls, mut first) = (self.tls.read().clone(), [0]);
        match tls {
            Some(tls) if socket.peek(&mut first).await? == 1 && first == [HANDSHAKE_RECORD] => {
                let socket = Box::new(TlsStream::from(Box::pin(tls.accept(socket)).await?));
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
    ensure!(!all.is_empty(), "it has no certificate in PEM form: {PEM_FORM}");
    Ok(all)
}

/// The error is left out, since it may quote the key.
pub fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    let key = PrivateKeyDer::from_pem_slice(without_bom(pem)).ok();
    key.with_context(|| format!("it has no unencrypted private key in PEM form: {PEM_FORM}"))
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
            let verifier = WebPkiClientVerifier::builder_with_provider(roots(cas)?, crypto.clone());
            verifier.allow_unauthenticated().build()?
        }
    };
    let config =
        ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions()?;
    let config = config.with_client_cert_verifier(clients).with_single_cert(chain, key);
    let config = config.map_err(|error| match (certificate_fault(&error), &error) {
        (Some(fault), _) => anyhow!("the certificate {fault}"),
        (_, rustls::Error::InconsistentKeys(_)) => {
            anyhow!(
                "the certificate and the key do not make a pair; in a chain, put the key's first"
            )
        }
        (_, rustls::Error::InvalidCertificate(_)) => anyhow!("cannot use the certificate: {error}"),
        _ => anyhow!("cannot use the key: {error}; RSA needs 2048 bits, and ECDSA a NIST curve"),
    })?;
    Ok(Arc::new(config).into())
}

/// The faults that OpenSSL's defaults give a certificate, for which rustls has only a code.
fn certificate_fault(error: &rustls::Error) -> Option<&'static str> {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else {
        return None;
    };
    match other.0.downcast_ref()? {
        webpki::Error::UnsupportedCertVersion => {
            Some("is X.509 version 1; issue it again with a subjectAltName, to get version 3")
        }
        webpki::Error::CaUsedAsEndEntity => Some(
            "is an authority's (CA:TRUE), as `openssl req -x509` makes by default; make it with \
             `-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:HOST`",
        ),
        _ => None,
    }
}

/// Explains a failed handshake, if the other end's certificate has one of those faults.
fn explained(error: io::Error) -> io::Error {
    let fault = error.get_ref().and_then(|cause| certificate_fault(cause.downcast_ref()?));
    fault.map_or(error, |fault| io::Error::other(format!("its certificate {fault}")))
}

/// Trusts the nodes whose certificates one of `cas` has signed.
pub fn tls_to_nodes(cas: Vec<CertificateDer<'static>>) -> Result<TlsConnector> {
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_root_certificates(roots(cas)?);
    Ok(Arc::new(config.with_no_client_auth()).into())
}

fn roots(cas: Vec<CertificateDer<'static>>) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    cas.into_iter().try_for_each(|ca| roots.add(ca))?;
    Ok(roots.into())
}
