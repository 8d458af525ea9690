//! Several leaseq nodes on this machine, as one cluster.

use std::time::Duration;

use anyhow::Result;
use leaseq_client::{Client, NodeRole};

use super::leaseq::{BINARY, Leaseq, Reachable};
use crate::server::free_address;

pub struct LeaseqCluster {
    /// By id.
    pub nodes: Vec<Leaseq>,
    url: String,
}

impl LeaseqCluster {
    /// Returns once every node has caught up.
    pub async fn start(size: usize) -> Result<Self> {
        let addresses = (0..size).map(|_| free_address()).collect::<Result<Vec<_>>>()?;
        let peers = addresses.iter().enumerate().map(|(id, address)| format!("{id}={address}"));
        let peers = Vec::from_iter(peers).join(",");
        let nodes = addresses.iter().enumerate().map(|(id, &address)| {
            let flags = ["--node-id", &id.to_string(), "--peers", &peers];
            Leaseq::spawn(BINARY.as_ref(), tempfile::tempdir()?, address, &flags)
        });
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        let hosts = Vec::from_iter(addresses.iter().map(ToString::to_string)).join(",");
        let url = format!("leaseq://{hosts}");
        let client = nodes[0].server.reach(async || Ok(Client::connect(&url).await?)).await?;
        let lags = |node: &leaseq_client::Node| {
            node.role != NodeRole::Leader && node.lag_commits != Some(0)
        };
        while client.cluster().await?.nodes.iter().any(lags) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(Self { nodes, url })
    }
}

impl Reachable for LeaseqCluster {
    fn brokers(&self) -> &[Leaseq] {
        &self.nodes
    }

    fn url(&self) -> String {
        self.url.clone()
    }
}
