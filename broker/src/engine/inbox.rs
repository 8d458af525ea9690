//! What waits for the engine's next step.
//!
//! The inbox has no bound of its own. A request holds a permit from the handle's budget until it
//! runs, and whatever comes without one follows from a request that had one.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use leaseq_proto::Result;
use parking_lot::{Condvar, Mutex};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{Poll, Received, Renewal, RequestClass, Survey, wait_list::WaiterId};
use crate::{
    core::{Backpressure, QueueId, SendBatch, Txn},
    store::Reader,
};

/// Tells a caller its result, once the commit is durable.
pub type Answer = Box<dyn FnOnce() + Send>;

pub type Command = Box<dyn FnOnce(&mut Txn<'_>, Backpressure) -> Answer + Send>;

pub type Reply<T> = oneshot::Sender<Result<T>>;

pub struct Request {
    pub work: Work,
    /// No less than it can add to a transaction's weight.
    pub weight: usize,
    pub _permit: Option<OwnedSemaphorePermit>,
}

pub enum Work {
    Run(Command),
    Receive {
        id: WaiterId,
        poll: Poll,
        ack: Vec<Bytes>,
        reply: Reply<Received>,
    },
    Send {
        id: WaiterId,
        queue: String,
        sending: SendBatch,
        wait: Duration,
        reply: Reply<SendBatch>,
    },
    RenewTicket {
        id: WaiterId,
        renewal: Renewal,
        reply: Reply<Option<u32>>,
    },
    Survey {
        from: QueueId,
        reply: Reply<Survey>,
    },
    /// Ends a wait. It goes in the lane of its request, and so never overtakes it.
    Cancel(WaiterId),
}

#[derive(Default)]
pub struct Requests {
    pub control: VecDeque<Request>,
    pub sends: VecDeque<Request>,
    /// These wait for the next checkpoint.
    pub snapshots: Vec<Reader>,
}

#[derive(Default)]
struct Contents {
    requests: Requests,
    /// Whether the engine has anything new to look at.
    rung: bool,
    closed: bool,
}

#[derive(Default)]
pub struct Inbox {
    contents: Mutex<Contents>,
    bell: Condvar,
}

impl Inbox {
    /// Once the inbox is closed this drops the request, which its caller sees.
    pub fn push(&self, class: RequestClass, request: Request) {
        let mut contents = self.contents.lock();
        match class {
            // The guard goes first, since dropping a request may push another.
            _ if contents.closed => return drop(contents),
            RequestClass::Control => contents.requests.control.push_back(request),
            RequestClass::Sends => contents.requests.sends.push_back(request),
        }
        contents.rung = true;
        drop(contents);
        self.bell.notify_one();
    }

    pub fn push_reader(&self, reader: Reader) {
        let mut contents = self.contents.lock();
        if !contents.closed {
            contents.requests.snapshots.push(reader);
        }
        drop(contents);
        self.ring();
    }

    /// Wakes the engine with no request.
    pub fn ring(&self) {
        self.contents.lock().rung = true;
        self.bell.notify_one();
    }

    /// Blocks until there is news, or for `timeout`.
    pub fn wait(&self, timeout: Option<Duration>) {
        let mut contents = self.contents.lock();
        match timeout {
            _ if contents.rung => {}
            Some(timeout) => _ = self.bell.wait_for(&mut contents, timeout),
            None => self.bell.wait(&mut contents),
        }
        contents.rung = false;
    }

    pub fn take_into(&self, requests: &mut Requests) {
        let mut contents = self.contents.lock();
        requests.control.append(&mut contents.requests.control);
        requests.sends.append(&mut contents.requests.sends);
        requests.snapshots.append(&mut contents.requests.snapshots);
    }

    pub fn close(&self) {
        let mut contents = self.contents.lock();
        contents.closed = true;
        let _unanswered = std::mem::take(&mut contents.requests);
        drop(contents);
    }
}
