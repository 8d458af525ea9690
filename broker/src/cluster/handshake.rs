//! How two nodes agree on a version, prove that they know the cluster's secret, and make sure that
//! each is who the other takes it for.
//!
//! ```text
//! caller → Offer, ← Offer, → sealed Introduction, ← sealed Standing or refusal
//! ```
//!
//! A seal is an HMAC over the sender's side, both offers and the message, so the secret never
//! travels and nothing can be replayed. An offer keeps its form in every version.

use std::{collections::BTreeSet, io, ops::RangeInclusive, time::Duration};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::Sha256;

use super::{
    Node,
    members::{OTHER_CLUSTER, OTHER_FOLDER},
    protocol::{Connection, decode, encode},
    trouble, within,
};
use crate::{
    access::Peer,
    journal::replica::{Identity, Incarnation},
    transport::Socket,
};

/// A release speaks its predecessor's newest version too.
const VERSIONS: RangeInclusive<u32> = 1..=1;
const PATIENCE: Duration = Duration::from_secs(2);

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
    /// Only to learn the node's standing.
    Probe,
    Raft {
        with: Incarnation,
    },
    /// The rest of the connection is this client's HTTP.
    Tunnel(Peer),
}

#[derive(Serialize, Deserialize)]
pub struct Standing {
    pub identity: Identity,
    /// Its folder is still a single broker's.
    pub has_data: bool,
    /// The nodes of its `--peers`.
    pub peers: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    message: Vec<u8>,
    seal: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Side {
    Caller,
    Callee,
}

/// Keyed by the secret, and fed both offers.
struct Sealer(Hmac<Sha256>);

impl Sealer {
    async fn agree(connection: &mut Connection, side: Side, secret: &str) -> io::Result<Self> {
        let ours = Offer { versions: VERSIONS, nonce: rand::random() };
        connection.send(&ours).await?;
        let theirs: Offer = connection.receive().await?;
        check_versions(&VERSIONS, &theirs.versions)?;
        let offers = if let Side::Caller = side { [ours, theirs] } else { [theirs, ours] };
        let mac = Hmac::new_from_slice(secret.as_bytes()).expect("a key may have any length");
        Ok(Self(mac.chain_update(encode(&offers))))
    }

    fn mac(&self, from: Side, message: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update([from as u8]).chain_update(message)
    }

    fn seal(&self, from: Side, message: &impl Serialize) -> Sealed {
        let message = encode(message);
        Sealed { seal: self.mac(from, &message).finalize().into_bytes().to_vec(), message }
    }

    fn open<T: DeserializeOwned>(&self, from: Side, sealed: &Sealed) -> io::Result<T> {
        let checked = self.mac(from, &sealed.message).verify_slice(&sealed.seal);
        checked.map_err(|_| trouble(OTHER_SECRET)).and_then(|()| decode(&sealed.message))
    }
}

pub(super) fn check_versions(
    ours: &RangeInclusive<u32>,
    theirs: &RangeInclusive<u32>,
) -> io::Result<()> {
    if ours.start().max(theirs.start()) <= ours.end().min(theirs.end()) {
        return Ok(());
    }
    Err(trouble(format!(
        "it speaks versions {theirs:?} of the nodes' protocol and this node {ours:?}; \
         upgrade one release at a time"
    )))
}

impl Node {
    pub(super) async fn dial(
        &self,
        address: &str,
        purpose: Purpose,
    ) -> io::Result<(Connection, Standing)> {
        within(PATIENCE, async {
            let mut connection = Connection::new(self.transport.connect_to_node(address).await?);
            let sealer =
                Sealer::agree(&mut connection, Side::Caller, &self.settings.secret).await?;
            let introduction = Introduction { identity: self.log.identity(), purpose };
            connection.send(&sealer.seal(Side::Caller, &introduction)).await?;
            let reply: Result<Standing, String> =
                sealer.open(Side::Callee, &connection.receive().await?)?;
            connection.trust();
            Ok((connection, reply.map_err(trouble)?))
        })
        .await
    }

    pub(super) async fn probe(&self, address: &str) -> io::Result<Standing> {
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
        within(PATIENCE, async {
            let mut connection = Connection::new(socket);
            let sealer =
                Sealer::agree(&mut connection, Side::Callee, &self.settings.secret).await?;
            let introduction = sealer.open(Side::Caller, &connection.receive().await?);
            let Ok(Introduction { identity, purpose }) = introduction else {
                // A stranger gets no seal to make guesses against.
                connection.send(&Sealed { message: Vec::new(), seal: Vec::new() }).await?;
                return Err(trouble(OTHER_SECRET));
            };
            let refusal = self.refusal(identity, purpose, peer).await?;
            let reply = refusal.map_or_else(|| Ok(self.standing()), Err);
            connection.send(&sealer.seal(Side::Callee, &reply)).await?;
            connection.trust();
            reply.map(|_| (connection, purpose)).map_err(trouble)
        })
        .await
    }

    /// Why this node turns the caller away, in the words that the caller will show. A new node
    /// joins the first cluster that calls it by its own incarnation.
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
            (Purpose::Raft { with }, _) if with != own.incarnation => OTHER_FOLDER,
            (_, Some(_)) if caller.cluster == own.cluster => return Ok(None),
            (Purpose::Raft { .. }, Some(cluster))
                if self.folder.is_replica() && self.log.join(cluster, None).await? =>
            {
                return Ok(None);
            }
            _ => OTHER_CLUSTER,
        }))
    }

    pub(super) fn standing(&self) -> Standing {
        Standing {
            identity: self.log.identity(),
            has_data: !self.folder.is_replica(),
            peers: self.settings.peers.keys().copied().collect(),
        }
    }
}
