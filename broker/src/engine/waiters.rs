//! Receives that wait for a message and sends that wait for room.
//!
//! Every receive joins the line, even one that will not wait, so none can jump it, and a send and
//! the lease that hands it on share a commit.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bytes::Bytes;
use leaseq_proto::Result;

use super::{
    Poll, Received, Survey,
    inbox::{Answer, Inbox, Reply},
    turns::Turns,
    wait_list::{WaitList, WaiterId},
};
use crate::core::{
    Acked, Backpressure, Delivery, OnFull, QueueId, ReceiveParams, SendBatch, Time, Txn,
};

/// How much sends that wait for room may hold, over all queues.
const MAX_BLOCKED_BYTES: usize = 64 << 20;
/// A lease may free a blocked send, and that a poll. Longer chains go on in the next step.
const ROUNDS: usize = 4;
const SURVEY_QUEUES: usize = 256;

struct Polling {
    params: ReceiveParams,
    acked: Vec<Result<Acked>>,
    reply: Reply<Received>,
}

struct Blocked {
    sending: SendBatch,
    bytes: usize,
    reply: Reply<SendBatch>,
}

/// What a step has to work with.
pub struct Context<'a> {
    pub txn: Txn<'a>,
    pub backpressure: Backpressure,
    /// A send may run if it leaves the transaction no heavier than this,
    pub send_limit: usize,
    /// and receives are served until it is this heavy.
    pub receive_limit: usize,
    pub answers: Vec<Answer>,
}

impl Context<'_> {
    pub fn answer<T: Send + 'static>(&mut self, reply: Reply<T>, result: Result<T>) {
        self.answers.push(Box::new(move || _ = reply.send(result)));
    }
}

pub struct Waiters {
    inbox: Arc<Inbox>,
    polls: WaitList<Polling>,
    blocked: WaitList<Blocked>,
    blocked_bytes: usize,
    pub turns: Turns,
    /// Queues whose waiters may be able to get on.
    unserved: BTreeSet<QueueId>,
}

impl Waiters {
    pub fn new(inbox: Arc<Inbox>) -> Self {
        let (polls, blocked, turns, unserved) = Default::default();
        Self { inbox, polls, blocked, blocked_bytes: 0, turns, unserved }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let deadlines =
            [self.polls.next_deadline(), self.blocked.next_deadline(), self.turns.next_deadline()];
        deadlines.into_iter().flatten().min()
    }

    pub fn has_unserved(&self) -> bool {
        !self.unserved.is_empty()
    }

    pub fn receive(
        &mut self,
        cx: &mut Context<'_>,
        (id, reply): (WaiterId, Reply<Received>),
        poll: Poll,
        ack: &[Bytes],
    ) {
        let queue = match cx.txn.find(&poll.queue) {
            Ok(queue) => queue,
            Err(error) => return cx.answer(reply, Err(error)),
        };
        let acked = ack.iter().map(|receipt| cx.txn.ack(queue, receipt)).collect();
        let polling = Polling { params: poll.params, acked, reply };
        self.polls.join(id, queue, cx.txn.now() + poll.wait, polling);
        self.unserved.insert(queue);
    }

    pub fn send(
        &mut self,
        cx: &mut Context<'_>,
        (id, reply): (WaiterId, Reply<SendBatch>),
        (name, mut sending): (&str, SendBatch),
        wait: Duration,
    ) {
        let bytes = sending.weight() + size_of_val(&sending.entries[..]);
        let may_wait = !wait.is_zero() && self.blocked_bytes + bytes <= MAX_BLOCKED_BYTES;
        let on_full = if may_wait { OnFull::Wait } else { OnFull::Reject };
        let tried = cx.txn.find(name).and_then(|queue| {
            let behind =
                cx.backpressure == Backpressure::None && self.blocked.first(queue).is_some();
            let backpressure = if behind { Backpressure::BehindWaiters } else { cx.backpressure };
            cx.txn.send(queue, &mut sending, backpressure, on_full).map(|()| queue)
        });
        match tried {
            Ok(queue) if !sending.is_answered() => {
                self.blocked_bytes += bytes;
                let deadline = cx.txn.now() + wait;
                self.blocked.join(id, queue, deadline, Blocked { sending, bytes, reply });
            }
            _ => cx.answer(reply, tried.map(|_| sending)),
        }
    }

    pub fn survey(&self, cx: &mut Context<'_>, from: QueueId, reply: Reply<Survey>) {
        let ids: Vec<_> = cx.txn.queue_ids(from).take(SURVEY_QUEUES + 1).collect();
        let polling = |id| self.polls.of(id).map(|poll| poll.params.max_messages as u64).sum();
        let queues = ids.iter().take(SURVEY_QUEUES).map(|&id| (cx.txn.queue_info(id), polling(id)));
        let (queues, next) = (queues.collect(), ids.get(SURVEY_QUEUES).copied());
        cx.answer(reply, Ok(Survey { at: cx.txn.now(), queues, next }));
    }

    /// Ends a wait with what it has: no messages, or `queue_full` for the entries left.
    pub fn give_up(&mut self, cx: &mut Context<'_>, id: WaiterId) {
        self.end_poll(cx, id, Ok(Vec::new()));
        self.turns.end_wait(cx, id);
        if let Some((queue, mut blocked)) = self.leave_blocked(id) {
            let refused = cx.txn.check_exists(queue).and_then(|()| {
                cx.txn.send(queue, &mut blocked.sending, Backpressure::TimedOut, OnFull::Reject)
            });
            cx.answer(blocked.reply, refused.map(|()| blocked.sending));
            self.unserved.insert(queue);
        }
    }

    /// Lets in the blocked sends that now have room, before any newcomer can take it.
    pub fn serve_blocked(&mut self, cx: &mut Context<'_>) {
        if !self.blocked.is_empty() {
            self.unserved.append(&mut cx.txn.take_stirred());
            for queue in self.unserved.clone() {
                self.serve_sends(cx, queue);
            }
        }
    }

    /// Serves every waiter that can get on, and then ends the waits whose time is up.
    pub fn serve(&mut self, cx: &mut Context<'_>) {
        let mut cut_short = BTreeSet::new();
        for round in 0..=ROUNDS {
            let stirred = cx.txn.take_stirred().into_iter();
            self.unserved.extend(stirred.filter(|&queue| {
                self.polls.first(queue).is_some() || self.blocked.first(queue).is_some()
            }));
            if self.unserved.is_empty() || round == ROUNDS {
                break;
            }
            for queue in std::mem::take(&mut self.unserved) {
                if !(self.serve_sends(cx, queue) & self.serve_polls(cx, queue)) {
                    cut_short.insert(queue);
                }
            }
        }
        self.unserved.append(&mut cut_short);

        let now = cx.txn.now();
        let overdue =
            [self.polls.overdue(now, &self.unserved), self.blocked.overdue(now, &self.unserved)];
        overdue.into_iter().flatten().for_each(|id| self.give_up(cx, id));
        self.turns.serve(cx);
    }

    /// False if the transaction had no room to finish.
    fn serve_polls(&mut self, cx: &mut Context<'_>, queue: QueueId) -> bool {
        while let Some((id, polling)) = self.polls.first(queue) {
            let result = match cx.txn.check_exists(queue) {
                Ok(()) if polling.reply.is_closed() => Ok(Vec::new()),
                Ok(()) if cx.txn.weight() > cx.receive_limit => return false,
                Ok(()) => match cx.txn.receive(queue, &polling.params) {
                    nothing if nothing.is_empty() => break,
                    deliveries => Ok(deliveries),
                },
                Err(error) => Err(error),
            };
            self.end_poll(cx, id, result);
        }
        true
    }

    /// False if the transaction had no room to finish.
    fn serve_sends(&mut self, cx: &mut Context<'_>, queue: QueueId) -> bool {
        while let Some((id, Blocked { sending, reply, .. })) = self.blocked.first(queue) {
            let mut tried = cx.txn.check_exists(queue);
            if tried.is_ok() && !reply.is_closed() {
                if cx.txn.weight() + sending.weight() > cx.send_limit {
                    return false;
                }
                tried = cx.txn.send(queue, sending, cx.backpressure, OnFull::Wait);
                if tried.is_ok() && !sending.is_answered() {
                    break;
                }
            }
            let (_, blocked) = self.leave_blocked(id).expect("it was first in line");
            cx.answer(blocked.reply, tried.map(|()| blocked.sending));
        }
        true
    }

    fn end_poll(&mut self, cx: &mut Context<'_>, id: WaiterId, result: Result<Vec<Delivery>>) {
        if let Some((queue, Polling { acked, reply, .. })) = self.polls.leave(id) {
            let inbox = self.inbox.clone();
            cx.answer(reply, result.map(|deliveries| Received { acked, deliveries, queue, inbox }));
        }
    }

    fn leave_blocked(&mut self, id: WaiterId) -> Option<(QueueId, Blocked)> {
        self.blocked.leave(id).inspect(|(_, blocked)| self.blocked_bytes -= blocked.bytes)
    }
}
