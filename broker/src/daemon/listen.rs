//! Accepting connections, no more at once than a bound.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
};

/// Deep enough for a fleet that reconnects all at once after a restart.
const BACKLOG: u32 = 4_096;
/// The pause after a failed accept, which usually means that the process is out of files.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub async fn bind(
        flag: &str,
        address: &str,
        check: impl FnOnce(SocketAddr) -> Result<()>,
    ) -> Result<Self> {
        let bind = async {
            let address = tokio::net::lookup_host(address).await?.next().context("no such host")?;
            check(address)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            anyhow::Ok(Self { address: socket.local_addr()?, socket })
        };
        bind.await.with_context(|| {
            format!("cannot listen on {address} (set another HOST:PORT with {flag})")
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Runs `serve` on a task for each connection, for ever.
    pub async fn accept<D, F: Future + Send + 'static>(
        self,
        places: Arc<Semaphore>,
        router: Arc<D>,
        serve: impl Fn(Arc<D>, TcpStream, SocketAddr) -> F,
    ) {
        while let Ok(place) = places.clone().acquire_owned().await {
            match self.socket.accept().await {
                Ok((socket, address)) => {
                    let served = serve(router.clone(), socket, address);
                    tokio::spawn(async move {
                        served.await;
                        drop(place);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, address = %self.address, "cannot accept a connection");
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    }
}
