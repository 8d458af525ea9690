//! The native protocol: frames in, calls to the service, frames out.

mod connection;
mod reader;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::BytesMut;
use connection::Connection;
use leaseq_proto::{
    Error, ErrorCode, frame,
    wire::{BrokerFrame, Reply},
};
use metrics::gauge;
use reader::Ending;
use tokio::{
    io::{self, AsyncWriteExt},
    sync::Semaphore,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{access::Peer, service::Service, transport::Socket};

/// How long the last frames may take to be written, and the client to hang up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Front {
    service: Arc<Service>,
    stopping: CancellationToken,
    places: Semaphore,
    max_connections: usize,
    /// Where to send someone who speaks HTTP here.
    http_listen: SocketAddr,
}

impl Front {
    pub fn new(
        service: Arc<Service>,
        stopping: CancellationToken,
        max_connections: usize,
        http_listen: SocketAddr,
    ) -> Self {
        let places = Semaphore::new(max_connections);
        gauge!("leaseq_connections").set(0);
        Self { service, stopping, places, max_connections, http_listen }
    }

    /// Serves one client until it goes, breaks the protocol, or the broker stops.
    pub async fn serve(&self, mut socket: Socket, peer: Peer) {
        let mut unwritten = BytesMut::new();
        let ending = if let Ok(_place) = self.places.try_acquire() {
            gauge!("leaseq_connections").increment(1);
            let ending = Connection::run(self, &mut socket, peer, &mut unwritten).await;
            gauge!("leaseq_connections").decrement(1);
            ending
        } else {
            let message = format!(
                "the broker has its {} connections; share a client, or raise max_connections or memory_limit",
                self.max_connections
            );
            Ending::Refused(Error::new(ErrorCode::TooManyConnections, message))
        };

        match ending {
            Ending::Gone => return,
            Ending::Stopped => {}
            Ending::Refused(error) => {
                tracing::debug!(peer = %peer.address, %error, "connection ended");
                let reply = Some(Reply::Error(error.into()));
                frame::encode(&BrokerFrame { id: 0, reply }, &mut unwritten);
            }
            Ending::SpokeHttp => {
                let text = format!(
                    "bad_frame: this port speaks the leaseq protocol, not HTTP; \
                     /metrics and /healthz are on port {}\n",
                    self.http_listen.port()
                );
                let head =
                    "HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close";
                let response = format!("{head}\r\ncontent-length: {}\r\n\r\n{text}", text.len());
                unwritten.extend_from_slice(response.as_bytes());
            }
        }
        // Closing with input unread would reset the connection and lose what was just written.
        let close = async {
            socket.write_all(&unwritten).await?;
            socket.shutdown().await?;
            io::copy(&mut socket, &mut io::sink()).await
        };
        _ = timeout(CLOSE_TIMEOUT, close).await;
    }
}
