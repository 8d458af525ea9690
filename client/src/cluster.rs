//! The nodes of a cluster.

use std::fmt;

use leaseq_proto::{
    Result,
    wire::{self, Call, Reply},
};

use crate::{Client, connection::unexpected_reply};

/// A cluster, as one of its nodes sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cluster {
    /// Tells it from other clusters. `None` until it has formed.
    pub id: Option<u64>,
    /// The node whose view this is.
    pub answered_by: u32,
    /// Rises with each election.
    pub term: u64,
    /// By id. One that is being replaced is here twice: as it was, and as a learner.
    pub nodes: Vec<Node>,
    /// The data format in force. It rises once every node runs a release that has the next.
    pub format: u32,
}

/// One broker of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Its `--node-id`.
    pub id: u32,
    /// Where the other nodes reach it.
    pub address: String,
    /// Its part in the cluster.
    pub role: NodeRole,
    /// How many of the leader's commits it lacks. Only a leader knows.
    pub lag_commits: Option<u64>,
    /// What is wrong with it, for people.
    pub trouble: Option<String>,
    /// The version of leaseq that it runs, if the node that answered could find out.
    pub release: Option<String>,
}

/// A node's part in its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeRole {
    /// It takes all calls.
    Leader,
    /// It keeps a copy, and votes.
    Follower,
    /// It has no vote yet.
    Learner,
}

impl fmt::Display for NodeRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Learner => "learner",
        })
    }
}

impl Cluster {
    /// `None` during an election, or if the node that answered is cut off from a majority.
    pub fn leader(&self) -> Option<&Node> {
        self.nodes.iter().find(|node| node.role == NodeRole::Leader)
    }
}

impl Client {
    /// The nodes and how they are doing. A single broker answers `unsupported`.
    pub async fn cluster(&self) -> Result<Cluster> {
        self.call_for_cluster(Call::GetCluster(wire::GetCluster {})).await
    }

    /// Takes in a node that is running at `HOST:PORT`, or notes its new address or data folder. It
    /// gets its vote once it has caught up.
    pub async fn add_node(&self, id: u32, address: &str) -> Result<Cluster> {
        self.call_for_cluster(Call::AddNode(wire::AddNode { id, address: address.into() })).await
    }

    /// Takes a node out, unless that would leave no majority running.
    pub async fn remove_node(&self, id: u32) -> Result<Cluster> {
        self.call_for_cluster(Call::RemoveNode(wire::RemoveNode { id })).await
    }

    async fn call_for_cluster(&self, call: Call) -> Result<Cluster> {
        let Reply::Cluster(cluster) = self.connection.call(call).await? else {
            return Err(unexpected_reply());
        };
        let wire::Cluster { id, answered_by, term, nodes, format } = cluster;
        let nodes = nodes.into_iter().map(|node| Node {
            id: node.id,
            role: match node.role() {
                wire::NodeRole::Leader => NodeRole::Leader,
                wire::NodeRole::Follower => NodeRole::Follower,
                wire::NodeRole::Learner | wire::NodeRole::Unspecified => NodeRole::Learner,
            },
            address: node.address,
            lag_commits: node.lag_commits,
            trouble: Some(node.trouble).filter(|trouble| !trouble.is_empty()),
            release: Some(node.release).filter(|release| !release.is_empty()),
        });
        // A broker of protocol version 1 names no format, and has the first.
        let (id, format) = ((id != 0).then_some(id), format.max(1));
        Ok(Cluster { id, answered_by, term, nodes: nodes.collect(), format })
    }
}
