//! Joins a cluster node to the rest of the broker, none of which names it.

use std::{io, sync::Arc};

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use leaseq_proto::wire;
use tokio::task::spawn_blocking;

use crate::{
    access::{Peer, Secret},
    cluster::{Node, Settings},
    config::{ClusterConfig, read_text},
    core::{BlobId, Format},
    service::Cluster,
    store::{BlobCopy, Folder},
    transport::{Socket, Transport},
};

pub async fn open_node(
    config: &ClusterConfig,
    keep_format: bool,
    memory_limit: usize,
    folder: Arc<Folder>,
    transport: Arc<Transport>,
) -> Result<Arc<Node>> {
    let secret = config.secret_file.as_ref().map(|path| {
        let secret = read_text(path).and_then(|text| secret_in(&text));
        secret.with_context(|| format!("cannot load the cluster's secret: {}", path.display()))
    });
    let secret = secret.transpose()?.unwrap_or_default();
    let settings = Settings {
        node: config.node,
        peers: config.peers.clone(),
        secret,
        keep_format,
        memory_limit,
    };
    Ok(spawn_blocking(move || Node::open(settings, folder, transport)).await??)
}

fn secret_in(text: &str) -> Result<String> {
    let secret = Secret::new(text.trim());
    let (least, most) = Secret::LENGTHS.into_inner();
    let rule = || format!("it must be one word of {least} to {most} ASCII characters");
    Ok(secret.with_context(rule)?.expose().into())
}

impl Cluster for Node {
    fn leader_address(&self) -> Option<String> {
        self.leader_address()
    }

    fn is_standing_by(&self) -> bool {
        self.is_standing_by()
    }

    fn local_view(&self) -> wire::Cluster {
        self.local_view()
    }

    fn probed_view(&self) -> BoxFuture<'_, wire::Cluster> {
        Box::pin(self.probed_view())
    }

    fn add(&self, node: u32, address: String) -> BoxFuture<'_, leaseq_proto::Result<()>> {
        Box::pin(self.add(node, address))
    }

    fn remove(&self, node: u32) -> BoxFuture<'_, leaseq_proto::Result<()>> {
        Box::pin(self.remove(node))
    }

    fn allow_format(&self, format: Format) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(self.allow_format(format))
    }

    fn fetch_blobs<'a>(&'a self, ids: &'a [BlobId]) -> BoxFuture<'a, Vec<BlobCopy>> {
        Box::pin(self.fetch_blobs(ids))
    }

    fn tunnel<'a>(&'a self, address: &'a str, client: Peer) -> BoxFuture<'a, io::Result<Socket>> {
        Box::pin(self.tunnel(address, client))
    }
}
