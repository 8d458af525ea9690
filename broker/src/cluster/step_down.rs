//! Making way for another leader when this one cannot serve.
//!
//! In openraft a leader stays one until it meets a higher term, and a node that hears its
//! heartbeats votes for no other. So a leader without an engine hands over, and a leader without a
//! majority stops its heartbeats.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::sleep;

use super::{NODE_TIMEOUT, Node, status, types::Metrics};
use crate::journal::replica::RaftId;

const INTERVAL: Duration = Duration::from_millis(50);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);

impl Node {
    /// Loading an engine takes as long as the store is deep, while a follower has one ready.
    pub(super) async fn hand_over_without_engine(self: Arc<Self>) {
        loop {
            sleep(INTERVAL).await;
            if !self.has_engine.load(Relaxed) {
                self.hand_over().await;
            }
        }
    }

    /// Asks the best placed follower to take the lead, once in a term. If that one cannot, the
    /// followers hold an ordinary election. False if there is no lead to give, or nobody to take it.
    pub(super) async fn hand_over(&self) -> bool {
        let choice = self.observe(|it| status::term_led(it).zip(status::successor(it)));
        let Some((term, successor)) = choice.flatten() else { return false };
        if self.handed_over_in.lock().replace(term) != Some(term) {
            _ = self.raft().trigger().transfer_leader(successor).await;
        }
        true
    }

    /// A follower that still heard this node would neither vote with the others nor report that
    /// there is no quorum. openraft's `quorum_loss_probe_interval` is not used, since it resumes the
    /// heartbeats every few seconds and the follower would report a quorum each time.
    pub(super) async fn pause_heartbeats_without_majority(self: Arc<Self>) {
        let lacks_majority = |it: &Metrics| it.state.is_leader() && status::term_led(it).is_none();
        let raft = self.raft();
        loop {
            sleep(INTERVAL).await;
            if self.observe(lacks_majority) != Some(true) {
                continue;
            }
            raft.runtime_config().heartbeat(false);
            let wait = raft.wait(None);
            tokio::select! {
                () = self.until_majority_answers() => {}
                _ = wait.metrics(|it| !lacks_majority(it), "a majority, or another leader") => {}
            }
            raft.runtime_config().heartbeat(true);
            _ = raft.trigger().heartbeat().await;
            sleep(NODE_TIMEOUT).await;
        }
    }

    /// This asks by probes, which a follower does not take for a sign of a leader.
    async fn until_majority_answers(&self) {
        loop {
            let voters = self.statuses().into_iter().filter(|voter| voter.votes);
            let mut probes = FuturesUnordered::from_iter(voters.map(|voter| async move {
                let info = self.ask(&voter).await.ok()?;
                self.check_member(&voter, &info).ok().map(|()| voter.id)
            }));
            let mut answered = BTreeSet::new();
            while let Some(id) = probes.next().await {
                answered.extend(id);
                if self.observe(|it| is_majority(it, &answered)) == Some(true) {
                    return;
                }
            }
            sleep(PROBE_INTERVAL).await;
        }
    }
}

/// While the members change, it takes a majority of both the old voters and the new.
fn is_majority(metrics: &Metrics, ids: &BTreeSet<RaftId>) -> bool {
    let mut voter_sets = metrics.membership_config.get_joint_config().iter();
    voter_sets.all(|voters| 2 * voters.intersection(ids).count() > voters.len())
}
