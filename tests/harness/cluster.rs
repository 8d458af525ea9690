//! Brokers that make one cluster. A node's id is its place in the list.

use leaseq_client::{Client, ClientBuilder, NodeRole};

use super::*;

pub struct Cluster {
    pub nodes: Vec<Broker>,
    /// How its clients are made, and the scheme of their URL.
    pub access: (ClientBuilder, &'static str),
}

impl Broker {
    /// Makes its next runs those of node `id`.
    pub fn enlist(&mut self, id: usize, peers: &str) {
        self.env
            .extend([("LEASEQ_NODE_ID", id.to_string().into()), ("LEASEQ_PEERS", peers.into())]);
    }

    /// Kills it, and takes its data away.
    pub async fn lose_disk(&mut self) {
        self.kill().await;
        std::fs::remove_dir_all(&self.data_dir).unwrap();
    }
}

impl Cluster {
    /// A cluster that has yet to run.
    pub fn of(nodes: impl IntoIterator<Item = Broker>) -> Self {
        let access = (Client::builder().timeout(PATIENCE), "leaseq");
        let mut cluster = Self { nodes: nodes.into_iter().collect(), access };
        let peers = cluster.peers();
        cluster.nodes.iter_mut().enumerate().for_each(|(id, node)| node.enlist(id, &peers));
        cluster
    }

    pub fn stopped(size: usize) -> Self {
        Self::of((0..size).map(|_| Broker::stopped()))
    }

    /// Three running nodes that have the queue `jobs`, and a client of them.
    pub async fn with_jobs() -> (Self, Client) {
        let mut cluster = Self::stopped(3);
        cluster.start().await;
        let client = cluster.client().await;
        client
            .create_queue("jobs", [leaseq_client::Setting::VisibilityTimeout(HOUR)])
            .await
            .unwrap();
        (cluster, client)
    }

    pub fn peers(&self) -> String {
        let peers = self.nodes.iter().enumerate().map(|(id, node)| format!("{id}={}", node.port));
        Vec::from_iter(peers).join(",")
    }

    pub fn url(&self) -> String {
        let addresses = Vec::from_iter(self.nodes.iter().map(|node| node.port.to_string()));
        format!("{}://{}", self.access.1, addresses.join(","))
    }

    pub async fn client(&self) -> Client {
        eventually("a leader", async || self.access.0.clone().connect(&self.url()).await.ok()).await
    }

    pub async fn cli(&self, arguments: &str) -> Exit {
        run(self.nodes[0].command(arguments).env("LEASEQ_URL", self.url())).await
    }

    pub async fn start(&mut self) {
        self.nodes.iter_mut().for_each(Broker::spawn);
        self.until_whole().await;
    }

    /// Waits until every node votes and is ready.
    pub async fn until_whole(&mut self) {
        let client = self.client().await;
        until("the cluster to be whole", async || {
            for node in &mut self.nodes {
                assert!(node.process().is_running(), "a node has ended by itself");
                if !matches!(get(&node.http_port, "/readyz").await, Ok((200, _))) {
                    return false;
                }
            }
            let nodes = client.cluster().await.unwrap().nodes;
            let votes =
                |it: &leaseq_client::Node| it.role != NodeRole::Learner && it.trouble.is_none();
            nodes.len() == self.nodes.len() && nodes.iter().all(votes)
        })
        .await;
    }

    pub async fn leader(&self) -> usize {
        let client = self.client().await;
        let leader = async || Some(client.cluster().await.ok()?.leader()?.id as usize);
        eventually("a leader", leader).await
    }

    pub async fn follower(&self) -> usize {
        (self.leader().await + 1) % self.nodes.len()
    }
}
