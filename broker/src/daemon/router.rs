//! Routes each new connection to its front, or to the cluster if it is from another node.

use std::{net::SocketAddr, sync::Arc};

use tokio::{net::TcpStream, sync::Semaphore};
use tokio_util::task::TaskTracker;

use crate::{cluster::Node, http, tcp, transport::Transport};

pub struct Router {
    pub transport: Arc<Transport>,
    pub tcp: tcp::Front,
    pub http: http::Front,
    pub node: Option<Arc<Node>>,
    /// Clients' connections, which get time to finish when the broker stops.
    pub clients: TaskTracker,
    /// For the HTTP port's own connections and for those that other nodes relay.
    pub http_places: Arc<Semaphore>,
}

impl Router {
    pub async fn client_port(
        self: Arc<Self>,
        mut socket: TcpStream,
        from: SocketAddr,
    ) -> Option<()> {
        let node = match &self.node {
            Some(node) => Transport::is_from_node(&mut socket).await?.then_some(node),
            None => None,
        };
        let (socket, peer) = self.transport.open(socket, from).await?;
        let Some(node) = node else {
            self.clients.track_future(self.tcp.serve(socket, peer)).await;
            return Some(());
        };
        let (tunnel, client) = node.clone().admit(socket, peer).await?;
        let place = self.http_places.clone().try_acquire_owned().ok()?;
        tokio::spawn(async move {
            self.http.serve_relayed(tunnel, client).await;
            drop(place);
        });
        Some(())
    }

    pub async fn http_port(self: Arc<Self>, socket: TcpStream, from: SocketAddr) -> Option<()> {
        let (socket, peer) = self.transport.open(socket, from).await?;
        self.http.serve(socket, peer).await;
        Some(())
    }
}
