//! The shared journal as one engine sees it. Each call blocks the engine's thread.

use std::{
    ops::Range,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use openraft::{
    ReadPolicy,
    errors::{ClientWriteError, ForwardReason},
    impls::ProgressResponder,
};
use tokio::{
    runtime,
    time::{sleep, timeout},
};

use super::{
    Node, status,
    types::{LeaderId, Proposal},
};
use crate::{
    core::{Commit, DiskLevel, DiskStatus},
    journal::{
        self, Error, Index, Journal,
        replica::{self, Content},
    },
};

/// How often a wait for the other nodes checks that this node still leads.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(2);

const NOT_LEADER: Error = Error::Superseded("this node has lost the lead, or its majority");
const REPLACED: Error = Error::Superseded("this node was sent the leader's store");

pub struct SharedJournal {
    node: Arc<Node>,
    runtime: runtime::Handle,
    store_serial: u64,
    checkpoint: Index,
    /// The one term in which this engine's commits can be confirmed.
    term: Option<LeaderId>,
}

impl Node {
    /// The journal for a new engine; the previous engine must have ended. If a snapshot was
    /// received for the index before the journal's first, the engine must use that store.
    pub fn journal(self: &Arc<Self>) -> impl Journal + use<> {
        let progress = self.state_machine.progress();
        SharedJournal {
            node: self.clone(),
            runtime: runtime::Handle::current(),
            store_serial: progress.store_serial,
            checkpoint: progress.checkpoint,
            term: None,
        }
    }

    fn note_engine(&self, is_there: bool) {
        self.has_engine.store(is_there, Relaxed);
        self.raft().runtime_config().elect(is_there);
    }
}

impl SharedJournal {
    fn current_term(&self) -> Option<LeaderId> {
        self.node.observe(status::term_led)?
    }

    /// Waits for `work` for as long as this node leads in `term`.
    fn while_leading<T>(
        &self,
        term: LeaderId,
        work: impl Future<Output = Option<T>>,
    ) -> Result<T, Error> {
        self.runtime.block_on(async {
            let mut work = pin!(work);
            loop {
                match timeout(POLL_INTERVAL, &mut work).await {
                    Ok(done) => return done.ok_or(NOT_LEADER),
                    Err(_) if self.current_term() == Some(term) => {}
                    Err(_) => return Err(NOT_LEADER),
                }
            }
        })
    }
}

impl Journal for SharedJournal {
    fn indexes(&self) -> Range<Index> {
        self.checkpoint + 1
            ..self.node.state_machine.progress().commit_index.max(self.checkpoint) + 1
    }

    fn used(&self) -> usize {
        self.node.log.weight(self.indexes())
    }

    fn room(&self) -> usize {
        journal::BYTES.saturating_sub(self.used()).min(self.node.log.room())
    }

    fn append(&mut self, commit: &Commit) -> Result<Index, Error> {
        let term = self.term.ok_or(NOT_LEADER)?;
        let proposal = Proposal(commit.to_bytes().into());
        self.while_leading(term, async {
            loop {
                let (responder, response) = ProgressResponder::complete_only();
                let write = self.node.raft().write(proposal.clone());
                write.with_leader(term).responder(responder).await.ok()?;
                match response.await.ok()? {
                    Ok(written) => return Some(written.log_id.index),
                    // Raft refused it, since no majority has answered lately. One may yet.
                    Err(ClientWriteError::ForwardToLeader(refusal))
                        if refusal.reason == ForwardReason::LeaseExpired =>
                    {
                        sleep(POLL_INTERVAL).await
                    }
                    Err(_) => return None,
                }
            }
        })
    }

    fn read(&self, index: Index) -> Result<Option<Commit>, Error> {
        match self.node.log.content(index).ok_or(REPLACED)? {
            Content::Commit(commit) => {
                replica::decode(&commit, index, &self.node.log.path).map(Some)
            }
            Content::Blank | Content::Members(_) => Ok(None),
        }
    }

    fn forget_through(&mut self, index: Index) -> Result<(), Error> {
        let mut progress = self.node.state_machine.progress();
        if progress.store_serial != self.store_serial {
            return Err(REPLACED);
        }
        (self.checkpoint, progress.checkpoint) = (index, index);
        self.node.checkpointed.notify_one();
        Ok(())
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn leads(&mut self) -> Result<bool, Error> {
        if let Some(term) = self.term {
            return if self.current_term() == Some(term) { Ok(true) } else { Err(NOT_LEADER) };
        }
        if self.node.state_machine.progress().store_serial != self.store_serial {
            return Err(REPLACED);
        }
        self.node.note_engine(true);
        let Some(term) = self.current_term() else { return Ok(false) };
        // This node's previous engine may have proposed a commit in this same term. Once a blank
        // entry has been committed after it, that commit is in `indexes`, to be replayed.
        let barrier = async { Some(self.node.raft().write_blank().await.ok()?.log_id.leader_id) };
        self.term = self.while_leading(term, barrier).ok();
        Ok(self.term.is_some())
    }

    fn confirm(&mut self) -> Result<(), Error> {
        let term = self.term.ok_or(NOT_LEADER)?;
        self.while_leading(term, async {
            loop {
                match self.node.raft().ensure_linearizable(ReadPolicy::ReadIndex).await {
                    Ok(read) => return (*read.committed_leader_id() == term).then_some(()),
                    Err(_) => sleep(POLL_INTERVAL).await,
                }
            }
        })
    }

    fn least_memory_limit(&self) -> Option<usize> {
        Some(self.node.least_memory_limit())
    }

    fn fullest_disk(&self, own: DiskLevel) -> DiskStatus {
        self.node.fullest_disk(own)
    }

    fn resign(&mut self) {
        self.node.note_engine(false);
        let Some(term) = self.term else { return };
        _ = self.while_leading(term, async {
            self.node.hand_over().await.then_some(())?;
            let wait = self.node.raft().wait(Some(TRANSFER_TIMEOUT));
            wait.metrics(|it| it.vote.leader_id != term, "the hand-over").await.ok()
        });
    }
}

impl Drop for SharedJournal {
    fn drop(&mut self) {
        self.node.note_engine(false);
    }
}
