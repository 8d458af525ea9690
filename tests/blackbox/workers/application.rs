//! A web application for `work --http` to post to. It answers each request with that request's body
//! as the raw reply, so a test's message says what the application does.

use std::{collections::BTreeMap, io, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpListener,
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::Authority;

/// A reply that ends with this is written without it, and its connection is then closed.
pub const HANG_UP: &str = "<hang up>";

pub struct Application {
    pub url: String,
    pub seen: Arc<Mutex<Seen>>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct Seen {
    pub opened: usize,
    pub closed: usize,
    /// The first line and the headers of each request.
    pub requests: Vec<(String, BTreeMap<String, String>)>,
}

impl Application {
    /// With an authority, it speaks TLS.
    pub async fn start(authority: Option<&Authority>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if authority.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let seen = Arc::default();
        let accepting = tokio::spawn(accept(listener, authority.map(tls), Arc::clone(&seen)));
        Self { url, seen, _accepting: AbortOnDropHandle::new(accepting) }
    }
}

fn tls(authority: &Authority) -> TlsAcceptor {
    let (cert, key) = authority.certify("127.0.0.1");
    let cert = CertificateDer::from_pem_slice(cert.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![cert], key);
    Arc::new(config.unwrap()).into()
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, seen: Arc<Mutex<Seen>>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        seen.lock().opened += 1;
        let (tls, seen) = (tls.clone(), seen.clone());
        connections.spawn(async move {
            let served = match tls {
                Some(tls) => serve(tls.accept(socket).await?, &seen).await,
                None => serve(socket, &seen).await,
            };
            seen.lock().closed += 1;
            served
        });
    }
}

async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, seen: &Mutex<Seen>) -> io::Result<()> {
    let mut lines = BufReader::new(socket).lines();
    while let Some(first) = lines.next_line().await? {
        let mut headers = BTreeMap::<String, String>::new();
        while let Some((name, value)) = lines.next_line().await?.unwrap().split_once(": ") {
            headers.insert(name.into(), value.into());
        }
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        let socket = lines.get_mut();
        socket.read_exact(&mut body).await?;
        seen.lock().requests.push((first, headers));
        match body.strip_suffix(HANG_UP.as_bytes()) {
            Some(last) => return socket.write_all(last).await,
            None => socket.write_all(&body).await?,
        }
        socket.flush().await?;
    }
    Ok(())
}
