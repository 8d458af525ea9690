//! Changing who belongs, which only the leader does.
//!
//! A node always joins as a learner, and gets its vote once it has caught up. In that same change
//! its earlier Raft id, if any, loses its vote, so replacing a node is just adding it again.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::join_all;
use leaseq_proto::{Error, ErrorCode, Result};
use openraft::ChangeMembers;
use tokio::time::{sleep, timeout};

use super::{
    Node,
    status::{self, MemberStatus},
};
use crate::journal::replica::{Member, RaftId};

pub const MAX_NODES: usize = 9;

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
        let info = self.probe(&address).await.map_err(|why| cannot(why.to_string()))?;
        let _turn = self.changing.lock().await;
        let id = self.check_node(node, &info).map_err(cannot)?;
        self.add_learner(id, Member { node, address }).await
    }

    pub async fn remove(&self, node: u32) -> Result<()> {
        let _turn = self.changing.lock().await;
        let (going, staying): (Vec<_>, Vec<_>) =
            self.statuses().into_iter().partition(|status| status.member.node == node);
        let voters = Vec::from_iter(staying.iter().filter(|status| status.votes));
        if going.is_empty() {
            return Err(refused(format!("the cluster has no node {node}")));
        } else if voters.is_empty() {
            return Err(refused(format!("node {node} is the last that votes")));
        } else if 2 * voters.iter().filter(|status| status.is_heard).count() <= voters.len() {
            return Err(refused(format!(
                "without node {node} no majority would be running; first start or remove the others"
            )));
        }
        let learners = ids(going.iter().filter(|status| !status.votes));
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
                && let Err(error) = self.promote().await.and(self.add_wiped_nodes().await)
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
        let statuses = self.statuses();
        let is_ready = |it: &&MemberStatus| {
            !it.votes && it.is_heard && it.lag.is_some_and(|it| it <= CAUGHT_UP)
        };
        let Some(learner) = statuses.iter().find(is_ready) else { return Ok(()) };
        let node = learner.member.node;
        let others = statuses.iter().filter(|status| status.votes && status.member.node != node);
        self.change(ChangeMembers::ReplaceAllVoters(ids(others.chain([learner])))).await?;
        tracing::info!(node, "a node has caught up, and votes");
        Ok(())
    }

    async fn add_wiped_nodes(&self) -> Result<()> {
        let before = self.statuses();
        // One that an operator is moving to another address is left alone.
        let is_moving = |Member { node, address }: &Member| {
            before.iter().any(|it| it.member.node == *node && it.member.address != *address)
        };
        let silent = before.iter().filter(|status| !status.is_heard && !is_moving(&status.member));
        let found = silent.map(async |MemberStatus { member, .. }| {
            Some((self.probe(&member.address).await.ok()?, member.clone()))
        });
        for (info, member) in join_all(found).await.into_iter().flatten() {
            let _turn = self.changing.lock().await;
            if let Ok(id) = self.check_node(member.node, &info)
                && self.statuses().iter().any(|status| status.member == member)
            {
                self.add_learner(id, member).await?;
            }
        }
        Ok(())
    }

    async fn add_learner(&self, id: RaftId, member: Member) -> Result<()> {
        let (statuses, node) = (self.statuses(), member.node);
        if statuses.iter().any(|status| status.id == id && status.member == member) {
            return Ok(());
        }
        let mut nodes = BTreeSet::from_iter(statuses.iter().map(|status| status.member.node));
        if nodes.insert(node) && nodes.len() > MAX_NODES {
            return Err(refused(format!("a cluster may have {MAX_NODES} nodes")));
        }
        let outdated =
            statuses.iter().filter(|it| !it.votes && it.member.node == node && it.id != id);
        let changes = [
            ChangeMembers::RemoveNodes(ids(outdated)),
            ChangeMembers::SetNodes([(id, member)].into()),
        ];
        self.change(ChangeMembers::Batch(changes.into())).await?;
        tracing::info!(node, "took a node in");
        Ok(())
    }

    async fn change(&self, change: ChangeMembers<RaftId, Member>) -> Result<()> {
        if let Ok(Ok(_)) = timeout(CHANGE_TIME, self.raft().change_membership(change, false)).await
        {
            return Ok(());
        }
        let message = "no majority confirmed the change of members; see `leaseq cluster status`";
        Err(Error::new(ErrorCode::OutcomeUnknown, message))
    }
}

fn ids<'a>(statuses: impl IntoIterator<Item = &'a MemberStatus>) -> BTreeSet<RaftId> {
    statuses.into_iter().map(|status| status.id).collect()
}
