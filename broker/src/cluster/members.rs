//! Changing who belongs, which only the leader does.
//!
//! A node always joins as a learner, and gets its vote once it has caught up. In that same change
//! an earlier incarnation of it loses its own, so replacing a node is just adding it again.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::join_all;
use leaseq_proto::{Error, ErrorCode, Result};
use openraft::ChangeMembers;
use tokio::time::{sleep, timeout};

use super::{
    Node,
    handshake::Standing,
    status::{self, Seat},
};
use crate::journal::replica::{Incarnation, Member};

pub const MOST_NODES: usize = 9;
pub const OTHER_CLUSTER: &str = "it belongs to another cluster";
pub const OTHER_FOLDER: &str = "it has another data folder than the one that joined";

/// A learner gets its vote when it lacks no more entries than this.
const CAUGHT_UP: u64 = 256;
const INTERVAL: Duration = Duration::from_millis(250);
const CHANGE_TIME: Duration = Duration::from_secs(10);

pub fn check_address(address: &str) -> Result<()> {
    let in_host = |c: char| c.is_ascii_alphanumeric() || ".-_[:]".contains(c);
    let is_good = address.rsplit_once(':').is_some_and(|(host, port)| {
        (1..=255).contains(&host.len()) && host.chars().all(in_host) && port.parse::<u16>().is_ok()
    });
    let bad =
        || Error::invalid(format!("{address:.300?} is not a node's address; write HOST:PORT"));
    is_good.then_some(()).ok_or_else(bad)
}

fn refused(why: impl Into<String>) -> Error {
    Error::new(ErrorCode::MembershipRefused, why)
}

impl Node {
    /// Takes a running node in, or notes that it has a new address or a new data folder.
    pub async fn add(&self, node: u32, address: String) -> Result<()> {
        check_address(&address)?;
        let cannot = |why| refused(format!("cannot add node {node} at {address}: {why}"));
        let standing = self.probe(&address).await.map_err(|why| cannot(why.to_string()))?;
        let id = self.check_newcomer(node, &standing).map_err(cannot)?;
        let _turn = self.changing.lock().await;
        self.enrol(id, Member { node, address }).await
    }

    pub async fn remove(&self, node: u32) -> Result<()> {
        let _turn = self.changing.lock().await;
        let (going, staying): (Vec<_>, Vec<_>) =
            self.seats().into_iter().partition(|seat| seat.member.node == node);
        let voters = Vec::from_iter(staying.iter().filter(|seat| seat.votes));
        if going.is_empty() {
            return Err(refused(format!("the cluster has no node {node}")));
        } else if voters.is_empty() {
            return Err(refused(format!("node {node} is the last that votes")));
        } else if 2 * voters.iter().filter(|seat| seat.is_heard).count() <= voters.len() {
            return Err(refused(format!(
                "without node {node} no majority would be running; first start or remove the others"
            )));
        }
        let learners = ids(going.iter().filter(|seat| !seat.votes));
        if !learners.is_empty() {
            self.change(ChangeMembers::RemoveNodes(learners)).await?;
        }
        self.change(ChangeMembers::ReplaceAllVoters(ids(voters))).await
    }

    /// While this node leads: sees changes through, and takes in nodes that have lost their disks.
    pub(super) async fn keep_members(self: Arc<Self>) {
        loop {
            sleep(INTERVAL).await;
            if self.observe(status::term_led).flatten().is_some()
                && let Err(error) = self.promote().await.and(self.enrol_wiped().await)
            {
                tracing::warn!(%error, "cannot change the members");
            }
        }
    }

    async fn promote(&self) -> Result<()> {
        let _turn = self.changing.lock().await;
        if self.observe(|it| it.membership_config.get_joint_config().len() > 1) == Some(true) {
            // An earlier change was cut off half way. Any change finishes it.
            return self.change(ChangeMembers::AddVoterIds(BTreeSet::new())).await;
        }
        let seats = self.seats();
        let is_ready =
            |it: &&Seat| !it.votes && it.is_heard && it.lag.is_some_and(|it| it <= CAUGHT_UP);
        let Some(learner) = seats.iter().find(is_ready) else { return Ok(()) };
        let node = learner.member.node;
        let others = seats.iter().filter(|seat| seat.votes && seat.member.node != node);
        self.change(ChangeMembers::ReplaceAllVoters(ids(others.chain([learner])))).await?;
        tracing::info!(node, "a node has caught up, and votes");
        Ok(())
    }

    async fn enrol_wiped(&self) -> Result<()> {
        let before = self.seats();
        // One that an operator is moving to another address is left alone.
        let is_moving = |Member { node, address }: &Member| {
            before.iter().any(|it| it.member.node == *node && it.member.address != *address)
        };
        let silent = before.iter().filter(|seat| !seat.is_heard && !is_moving(&seat.member));
        let found = silent.map(async |Seat { member, .. }| {
            let id = self.check_newcomer(member.node, &self.probe(&member.address).await.ok()?);
            Some((id.ok()?, member.clone()))
        });
        for (id, member) in join_all(found).await.into_iter().flatten() {
            let _turn = self.changing.lock().await;
            if self.seats().iter().any(|seat| seat.member == member) {
                self.enrol(id, member).await?;
            }
        }
        Ok(())
    }

    /// Its incarnation, if this is the node that it was said to be and may belong here.
    pub(super) fn check_newcomer(
        &self,
        node: u32,
        standing: &Standing,
    ) -> Result<Incarnation, String> {
        let Standing { identity, has_data, .. } = *standing;
        if identity.node != node {
            Err(format!("that is node {}", identity.node))
        } else if identity.cluster.is_some() && identity.cluster != self.log.identity().cluster {
            Err(OTHER_CLUSTER.into())
        } else if has_data {
            Err("its folder has a single broker's data; give it an empty one".into())
        } else {
            Ok(identity.incarnation)
        }
    }

    async fn enrol(&self, id: Incarnation, member: Member) -> Result<()> {
        let (seats, node) = (self.seats(), member.node);
        if seats.iter().any(|seat| seat.id == id && seat.member == member) {
            return Ok(());
        }
        let mut nodes = BTreeSet::from_iter(seats.iter().map(|seat| seat.member.node));
        if nodes.insert(node) && nodes.len() > MOST_NODES {
            return Err(refused(format!("a cluster may have {MOST_NODES} nodes")));
        }
        let outdated = seats.iter().filter(|it| !it.votes && it.member.node == node && it.id != id);
        let changes = [
            ChangeMembers::RemoveNodes(ids(outdated)),
            ChangeMembers::SetNodes([(id, member)].into()),
        ];
        self.change(ChangeMembers::Batch(changes.into())).await?;
        tracing::info!(node, "took a node in");
        Ok(())
    }

    async fn change(&self, change: ChangeMembers<Incarnation, Member>) -> Result<()> {
        if let Ok(Ok(_)) = timeout(CHANGE_TIME, self.raft().change_membership(change, false)).await
        {
            return Ok(());
        }
        let message = "no majority confirmed the change of members; see `leaseq cluster status`";
        Err(Error::new(ErrorCode::OutcomeUnknown, message))
    }
}

fn ids<'a>(seats: impl IntoIterator<Item = &'a Seat>) -> BTreeSet<Incarnation> {
    seats.into_iter().map(|seat| seat.id).collect()
}
