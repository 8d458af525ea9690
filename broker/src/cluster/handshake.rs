//! How two nodes agree on a version, prove that they know the cluster's secret, and make sure that
//! each is who the other takes it for.
//!
//! ```text
//! caller → Offer, ← Offer, → signed Introduction, ← signed NodeInfo or refusal
//! from version 2, after a NodeInfo: ← signed Release
//! ```
//!
//! A signature is an HMAC over the sender's side, both offers and the message, so the secret never
//! travels and nothing can be replayed. An offer keeps its form in every version.

use std::{io, ops::RangeInclusive, time::Duration};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::Sha256;

use super::{
    Node,
    node_info::{NodeInfo, OTHER_CLUSTER, OTHER_FOLDER},
    peer_error,
    protocol::{Connection, decode, encode},
    with_timeout,
};
use crate::{
    access::Peer,
    journal::replica::{Identity, RaftId},
    transport::Socket,
};

/// A release speaks its predecessor's newest version too.
const VERSIONS: RangeInclusive<u32> = 1..=2;
const TIMEOUT: Duration = Duration::from_secs(2);

const OTHER_SECRET: &str = "it has another cluster secret";

#[derive(Serialize, Deserialize)]
struct Offer {
    versions: RangeInclusive<u32>,
    nonce: [u8; 16],
}

#[derive(Serialize, Deserialize)]
struct Introduction {
    identity: Identity,
    purpose: Purpose,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Purpose {
    /// Only to get the node's [`NodeInfo`].
    Probe,
    Raft {
        with: RaftId,
    },
    /// The rest of the connection is this client's HTTP.
    Tunnel(Peer),
}

#[derive(Serialize, Deserialize)]
struct Signed {
    message: Vec<u8>,
    signature: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Side {
    Caller,
    Callee,
}

/// Signs and verifies the messages that follow the offers.
struct Signer {
    /// Keyed by the secret, and fed both offers.
    mac: Hmac<Sha256>,
    /// The newest version that both nodes speak.
    version: u32,
}

impl Signer {
    async fn agree(connection: &mut Connection, side: Side, secret: &str) -> io::Result<Self> {
        let ours = Offer { versions: VERSIONS, nonce: rand::random() };
        connection.send(&ours).await?;
        let theirs: Offer = connection.receive().await?;
        let version = common_version(&VERSIONS, &theirs.versions)?;
        let offers = if let Side::Caller = side { [ours, theirs] } else { [theirs, ours] };
        let mac = Hmac::new_from_slice(secret.as_bytes()).expect("a key may have any length");
        Ok(Self { mac: mac.chain_update(encode(&offers)), version })
    }

    fn mac(&self, from: Side, message: &[u8]) -> Hmac<Sha256> {
        self.mac.clone().chain_update([from as u8]).chain_update(message)
    }

    fn sign(&self, from: Side, message: &impl Serialize) -> Signed {
        let message = encode(message);
        Signed { signature: self.mac(from, &message).finalize().into_bytes().to_vec(), message }
    }

    fn verify<T: DeserializeOwned>(&self, from: Side, signed: &Signed) -> io::Result<T> {
        let checked = self.mac(from, &signed.message).verify_slice(&signed.signature);
        checked.map_err(|_| peer_error(OTHER_SECRET)).and_then(|()| decode(&signed.message))
    }
}

pub(super) fn common_version(
    ours: &RangeInclusive<u32>,
    theirs: &RangeInclusive<u32>,
) -> io::Result<u32> {
    let newest = *ours.end().min(theirs.end());
    if *ours.start().max(theirs.start()) <= newest {
        return Ok(newest);
    }
    Err(peer_error(format!(
        "it speaks versions {theirs:?} of the nodes' protocol and this node {ours:?}; \
         upgrade one release at a time"
    )))
}

impl Node {
    pub(super) async fn dial(
        &self,
        address: &str,
        purpose: Purpose,
    ) -> io::Result<(Connection, NodeInfo)> {
        with_timeout(TIMEOUT, async {
            let mut connection = Connection::new(self.transport.connect_to_node(address).await?);
            let signer =
                Signer::agree(&mut connection, Side::Caller, &self.settings.secret).await?;
            let introduction = Introduction { identity: self.log.identity(), purpose };
            connection.send(&signer.sign(Side::Caller, &introduction)).await?;
            let reply: Result<NodeInfo, String> =
                signer.verify(Side::Callee, &connection.receive().await?)?;
            let mut info = reply.map_err(peer_error)?;
            if signer.version >= 2 {
                let release: Vec<u8> = signer.verify(Side::Callee, &connection.receive().await?)?;
                info.release = minicbor::decode(&release).map_err(peer_error)?;
            }
            if let Purpose::Raft { with } = purpose {
                self.note_memory_limit(with, info.release.memory_limit);
            }
            connection.trust();
            Ok((connection, info))
        })
        .await
    }

    pub(super) async fn probe(&self, address: &str) -> io::Result<NodeInfo> {
        Ok(self.dial(address, Purpose::Probe).await?.1)
    }

    /// A way for this client's HTTP requests to the node at `address`.
    pub async fn tunnel(&self, address: &str, client: Peer) -> io::Result<Socket> {
        Ok(self.dial(address, Purpose::Tunnel(client)).await?.0.into_socket())
    }

    pub(super) async fn greet(
        &self,
        socket: Socket,
        peer: Peer,
    ) -> io::Result<(Connection, Purpose)> {
        with_timeout(TIMEOUT, async {
            let mut connection = Connection::new(socket);
            let signer =
                Signer::agree(&mut connection, Side::Callee, &self.settings.secret).await?;
            let introduction = signer.verify(Side::Caller, &connection.receive().await?);
            let Ok(Introduction { identity, purpose }) = introduction else {
                // A caller without the secret gets no signature against which to test guesses.
                connection.send(&Signed { message: Vec::new(), signature: Vec::new() }).await?;
                return Err(peer_error(OTHER_SECRET));
            };
            let refusal = self.refusal(identity, purpose, peer).await?;
            let reply = refusal.map_or_else(|| Ok(self.info()), Err);
            connection.send(&signer.sign(Side::Callee, &reply)).await?;
            let info = reply.map_err(peer_error)?;
            if signer.version >= 2 {
                let release = minicbor::to_vec(&info.release).expect("a release can be encoded");
                connection.send(&signer.sign(Side::Callee, &release)).await?;
            }
            connection.trust();
            Ok((connection, purpose))
        })
        .await
    }

    /// Why this node turns the caller away, in the words that the caller will show. A new node
    /// joins the first cluster that calls it by its Raft id.
    async fn refusal(
        &self,
        caller: Identity,
        purpose: Purpose,
        peer: Peer,
    ) -> io::Result<Option<&'static str>> {
        let own = self.log.identity();
        Ok(Some(match (purpose, caller.cluster) {
            _ if !self.transport.is_good_for_node(peer) => "it needs TLS",
            (Purpose::Probe, _) => return Ok(None),
            (Purpose::Raft { with }, _) if with != own.raft_id => OTHER_FOLDER,
            (_, Some(_)) if caller.cluster == own.cluster => return Ok(None),
            (Purpose::Raft { .. }, Some(cluster))
                if self.folder.is_replica() && self.log.join(cluster, None).await? =>
            {
                return Ok(None);
            }
            _ => OTHER_CLUSTER,
        }))
    }
}
