//! What waits for the engine's next step.
//!
//! The inbox has no bound of its own. Each front reserves memory for a call before it reads it, and
//! holds that at least until the engine has run the call's request.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

use super::{advance::Advance, context::Context, waiters::Waiters};
use crate::store::Reader;

/// Requests of one class run in order. Sends have classes of their own, so that when those to one
/// queue must wait for the disk, nothing else does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestClass {
    Control,
    /// To the queue whose name has this hash.
    Sends(u64),
}

impl RequestClass {
    pub fn sends_to(queue: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        queue.hash(&mut hasher);
        Self::Sends(hasher.finish())
    }
}

pub type Work = Box<dyn FnOnce(&mut Context<'_>, &mut Waiters) + Send>;

pub struct Request {
    pub work: Work,
    /// The most that it can add to a transaction's weight.
    pub weight: usize,
    pub class: RequestClass,
}

#[derive(Default)]
pub struct Requests {
    pub control: VecDeque<Request>,
    pub sends: VecDeque<Request>,
    /// These wait for the next checkpoint.
    pub snapshots: Vec<Reader>,
    /// Of the clock. They run between steps, one at a time.
    pub advances: VecDeque<Advance>,
}

#[derive(Default)]
struct Contents {
    requests: Requests,
    /// Whether the engine has anything new to look at.
    has_news: bool,
    closed: bool,
}

#[derive(Default)]
pub struct Inbox {
    contents: Mutex<Contents>,
    news: Condvar,
}

impl Inbox {
    /// Once the inbox is closed this drops the request, which its caller sees.
    pub fn push(&self, request: Request) {
        let mut contents = self.contents.lock();
        match request.class {
            // The guard goes first, since dropping a request may push another.
            _ if contents.closed => return drop(contents),
            RequestClass::Control => contents.requests.control.push_back(request),
            RequestClass::Sends(_) => contents.requests.sends.push_back(request),
        }
        contents.has_news = true;
        drop(contents);
        self.news.notify_one();
    }

    pub fn push_reader(&self, reader: Reader) {
        self.push_with(|requests| requests.snapshots.push(reader));
    }

    pub fn push_advance(&self, advance: Advance) {
        self.push_with(|requests| requests.advances.push_back(advance));
    }

    fn push_with(&self, push: impl FnOnce(&mut Requests)) {
        let mut contents = self.contents.lock();
        if !contents.closed {
            push(&mut contents.requests);
        }
        drop(contents);
        self.wake();
    }

    /// Wakes the engine with no request.
    pub fn wake(&self) {
        self.contents.lock().has_news = true;
        self.news.notify_one();
    }

    /// Blocks until there is news, or for `timeout`.
    pub fn wait(&self, timeout: Option<Duration>) {
        let mut contents = self.contents.lock();
        match timeout {
            _ if contents.has_news => {}
            Some(timeout) => _ = self.news.wait_for(&mut contents, timeout),
            None => self.news.wait(&mut contents),
        }
        contents.has_news = false;
    }

    pub fn take_into(&self, requests: &mut Requests) {
        let mut contents = self.contents.lock();
        requests.control.append(&mut contents.requests.control);
        requests.sends.append(&mut contents.requests.sends);
        requests.snapshots.append(&mut contents.requests.snapshots);
        requests.advances.append(&mut contents.requests.advances);
    }

    pub fn close(&self) {
        let mut contents = self.contents.lock();
        contents.closed = true;
        let _unanswered = std::mem::take(&mut contents.requests);
        drop(contents);
    }
}
