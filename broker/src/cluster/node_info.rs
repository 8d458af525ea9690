//! What a node tells another about itself, and what follows from that.

use std::collections::BTreeSet;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::Node;
use crate::{
    core::Format,
    journal::replica::{Identity, RaftId},
};

pub const OTHER_CLUSTER: &str = "it belongs to another cluster";
pub const OTHER_FOLDER: &str = "it has another data folder than the one that joined";

#[derive(Serialize, Deserialize)]
pub struct NodeInfo {
    pub identity: Identity,
    /// Its folder is still a single broker's.
    pub has_data: bool,
    /// The nodes of its `--peers`.
    pub peers: BTreeSet<u32>,
    /// From peer version 2 on, the handshake sends this after the rest.
    #[serde(skip)]
    pub release: Release,
}

/// The leaseq that a node runs, and how. It is sent as CBOR, so fields can be added.
#[derive(Encode, Decode)]
pub struct Release {
    #[n(0)]
    pub version: String,
    /// The number of the newest data format that it knows.
    #[n(1)]
    pub newest_format: u32,
    /// It runs with `--keep-format`.
    #[n(2)]
    pub keeps_format: bool,
    #[n(3)]
    pub memory_limit: Option<usize>,
}

/// The only release whose newest peer version is 1.
impl Default for Release {
    fn default() -> Self {
        Self { version: "0.1.0".into(), newest_format: 1, keeps_format: false, memory_limit: None }
    }
}

impl Release {
    /// Fails unless it can store data of this format.
    pub fn check_format(&self, format: Format) -> Result<(), String> {
        if self.newest_format >= format.number() {
            return Ok(());
        }
        Err(format!(
            "it runs leaseq {}, which lacks data format {format}; upgrade it",
            self.version
        ))
    }
}

impl Node {
    pub(super) fn info(&self) -> NodeInfo {
        NodeInfo {
            identity: self.log.identity(),
            has_data: !self.folder.is_replica(),
            peers: self.settings.peers.keys().copied().collect(),
            release: Release {
                version: env!("CARGO_PKG_VERSION").into(),
                newest_format: Format::NEWEST.number(),
                keeps_format: self.settings.keep_format,
                memory_limit: Some(self.settings.memory_limit),
            },
        }
    }

    /// Its Raft id, if this is the node that it was said to be and it may belong to this cluster.
    pub(super) fn check_node(&self, node: u32, info: &NodeInfo) -> Result<RaftId, String> {
        let NodeInfo { identity, has_data, release, .. } = info;
        if identity.node != node {
            Err(format!("that is node {}", identity.node))
        } else if identity.cluster.is_some() && identity.cluster != self.log.identity().cluster {
            Err(OTHER_CLUSTER.into())
        } else if *has_data {
            Err("its folder has a single broker's data; give it an empty one".into())
        } else {
            release.check_format(self.folder.format()).map(|()| identity.raft_id)
        }
    }
}
