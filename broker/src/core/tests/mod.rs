//! Tests of the queue rules under a virtual clock, and what other modules' tests borrow from them.

mod broker;
mod cases;
mod model;
mod random;

use super::{
    Commit, Now, QueueId, Seq,
    change::{Change, MessageChange},
};

/// A commit that takes a little over `bytes` in the journal.
pub fn commit_of_size(bytes: usize) -> Commit {
    let failed = MessageChange::Failed(vec![bytes as u8; bytes].into());
    Commit { now: Now::default(), changes: vec![Change::Message(QueueId(0), Seq(0), failed)] }
}
