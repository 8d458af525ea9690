//! What the service needs to know of a cluster, and the calls about its nodes.

use std::io;

use futures_util::future::BoxFuture;
use leaseq_proto::{Error, ErrorCode, Result, wire};

use super::Service;
use crate::{
    access::Peer,
    engine::{BlobId, Format},
    store::BlobCopy,
    transport::Socket,
};

/// This broker's place among its fellow nodes.
pub trait Cluster: Send + Sync {
    /// Where the leader is, if it is another node.
    fn leader_address(&self) -> Option<String>;

    /// Whether this node follows a leader, and could take over at once.
    fn is_standing_by(&self) -> bool;

    /// What this node knows without asking anybody.
    fn local_view(&self) -> wire::Cluster;

    /// That, with what each node says when it is asked: its release, or why it cannot answer.
    fn probed_view(&self) -> BoxFuture<'_, wire::Cluster>;

    fn add(&self, node: u32, address: String) -> BoxFuture<'_, Result<()>>;

    fn remove(&self, node: u32) -> BoxFuture<'_, Result<()>>;

    /// Asks every member, and if all allow this format, raises that of this node's folder. The error
    /// says what to do about each that does not.
    fn allow_format(&self, format: Format) -> BoxFuture<'_, Result<(), String>>;

    /// The best copy of each blob among the other nodes. It is `Lost` only if they all say so.
    fn fetch_blobs<'a>(&'a self, ids: &'a [BlobId]) -> BoxFuture<'a, Vec<BlobCopy>>;

    /// A way for this client's HTTP requests to the node at `address`.
    fn tunnel<'a>(&'a self, address: &'a str, client: Peer) -> BoxFuture<'a, io::Result<Socket>>;
}

impl Service {
    /// `None` for a single broker.
    pub fn cluster(&self) -> Option<&dyn Cluster> {
        self.cluster.as_deref()
    }

    pub(super) async fn get_cluster(&self) -> Result<wire::Cluster> {
        let _turn = self.surveys.acquire().await;
        Ok(self.needs_cluster()?.probed_view().await)
    }

    pub(super) async fn add_node(&self, call: wire::AddNode) -> Result<wire::Cluster> {
        self.needs_cluster()?.add(call.id, call.address).await?;
        self.get_cluster().await
    }

    pub(super) async fn remove_node(&self, call: wire::RemoveNode) -> Result<wire::Cluster> {
        self.needs_cluster()?.remove(call.id).await?;
        self.get_cluster().await
    }

    fn needs_cluster(&self) -> Result<&dyn Cluster> {
        let message = "this is a single broker; a cluster's nodes run with --node-id and --peers";
        self.cluster().ok_or_else(|| Error::new(ErrorCode::Unsupported, message))
    }
}
