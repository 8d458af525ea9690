//! Decides what is written and when, and what becomes of each call. It reads no clock or socket.
//!
//! An exchange is either in its class's backlog or unanswered on the current connection. A backlog
//! has the repeats first, in the order in which they were first written. An exchange that has been
//! written stays until its reply comes or its connection ends, even if its callers have gone,
//! because the broker still counts it against this client.

use std::{
    collections::{HashMap, VecDeque},
    mem,
    time::Duration,
};

use bytes::BytesMut;
use leaseq_proto::{
    Error, ErrorCode, Result, frame,
    wire::{self, Call, Reply},
};
use tokio::time::Instant;

use super::{
    exchange::{CallClass, Exchange, PerClass},
    producer::Producers,
};

/// Sends stay in the backlog while this much is unwritten, so that an ack has little to wait behind.
const UNWRITTEN_BYTES: usize = 256 << 10;
/// Calls are merged into frames of up to this size.
const MERGED_BYTES: usize = 1 << 20;
/// How many calls to other queues a merge looks past.
const MERGE_LOOKAHEAD: usize = 64;
/// How long nothing is written after the broker has said that it is unavailable.
const PAUSE: Duration = Duration::from_millis(50);
/// A sweep visits every exchange, so those for deadlines are at least this far apart.
const SWEEP_GAP: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Dispatcher {
    backlog: PerClass<VecDeque<Exchange>>,
    unanswered: HashMap<u64, Exchange>,
    unanswered_bytes: PerClass<usize>,
    to_cancel: Vec<u64>,
    producers: Producers,
    last_id: u64,
    send_credit: usize,
    /// The protocol version of the current connection, and the release of its broker.
    version: u32,
    broker_release: String,
    paused_until: Option<Instant>,
    /// No exchange runs out of time much before this.
    next_deadline: Option<Instant>,
    /// Why the broker is not answering, if that is known.
    trouble: Option<Error>,
}

impl Dispatcher {
    pub fn connected(&mut self, welcome: &wire::Welcome) {
        self.send_credit = welcome.send_credit_bytes.try_into().unwrap_or(usize::MAX);
        (self.version, self.broker_release) = (welcome.version, welcome.broker_version.clone());
        self.paused_until = None;
        self.trouble = None;
    }

    /// The connection has ended, or a new one could not be made.
    pub fn disconnected(&mut self, cause: Error) {
        self.unanswered_bytes = PerClass::default();
        self.to_cancel.clear();
        for mut exchange in mem::take(&mut self.unanswered).into_values() {
            exchange.reply_lost();
            if exchange.is_safe_to_repeat() {
                self.repeat(exchange);
            } else {
                exchange.give_up(&format!("{}; check before you repeat it", cause.message()));
            }
        }
        // Waiting does not bring back a revoked token, so its callers hear at once.
        if cause.code() == ErrorCode::Unauthenticated {
            for class in CallClass::ALL {
                for mut exchange in mem::take(&mut self.backlog[class]) {
                    self.finish_send(&exchange);
                    exchange.refuse(&cause);
                }
            }
        }
        self.trouble = Some(cause);
    }

    pub fn submit(&mut self, exchange: Exchange) {
        self.watch(exchange.deadline());
        self.backlog[exchange.class].push_back(exchange);
    }

    fn repeat(&mut self, exchange: Exchange) {
        if !exchange.is_wanted() {
            return self.discard(exchange);
        }
        self.watch(exchange.deadline());
        let backlog = &mut self.backlog[exchange.class];
        let place = backlog.partition_point(|other| other.id.is_some() && other.id < exchange.id);
        backlog.insert(place, exchange);
    }

    fn watch(&mut self, deadline: Instant) {
        self.next_deadline = Some(self.next_deadline.map_or(deadline, |next| next.min(deadline)));
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Appends a ping. Nothing waits for its reply, since any bytes at all are a sign of life.
    pub fn write_ping(&mut self, out: &mut BytesMut) {
        let call = Some(Call::Ping(wire::Ping {}));
        frame::encode(&wire::ClientFrame { id: self.next_id(), call }, out);
    }

    /// Appends every frame that may go now.
    pub fn write(&mut self, now: Instant, out: &mut BytesMut) {
        for id in self.to_cancel.drain(..) {
            frame::encode(
                &wire::ClientFrame { id, call: Some(Call::Cancel(wire::Cancel {})) },
                out,
            );
        }
        if self.paused_until.is_some() {
            return;
        }
        for class in CallClass::ALL {
            while let Some(mut exchange) = self.next_frame(class, now, out.len()) {
                if let Err(error) = self.check_version(exchange.version) {
                    self.finish_send(&exchange);
                    exchange.refuse(&error);
                    continue;
                }
                if let Call::Send(send) = &mut exchange.call {
                    self.producers.of(class, &send.queue).identify(send);
                }
                let id = exchange.id.unwrap_or_else(|| self.next_id());
                exchange.write(id, now, out);
                self.unanswered_bytes[class] += exchange.bytes();
                self.unanswered.insert(id, exchange);
            }
        }
    }

    /// An older broker would ignore the fields that it does not know, and do something else.
    fn check_version(&self, needed: u32) -> Result<()> {
        let Self { version, broker_release, .. } = self;
        if needed <= *version {
            return Ok(());
        }
        let message = format!(
            "this call needs protocol version {needed}, and the broker (leaseq {broker_release:.40}) \
             speaks {version}; upgrade it, and every node of its cluster"
        );
        Err(Error::new(ErrorCode::Unsupported, message))
    }

    /// Takes the class's first exchange if it may go now, merged with those that can share its frame.
    fn next_frame(&mut self, class: CallClass, now: Instant, unwritten: usize) -> Option<Exchange> {
        while let Some(dead) = self.backlog[class].pop_front_if(|first| !is_live(first, now)) {
            self.discard(dead);
        }
        let room = self.room(class);
        let backlog = &mut self.backlog[class];
        let first = backlog.front()?;
        if let Call::Send(send) = &first.call {
            let has_number = first.id.is_some() || self.producers.of(class, &send.queue).has_room();
            if !has_number || first.bytes() > room || unwritten >= UNWRITTEN_BYTES {
                return None;
            }
        }
        let mut first = backlog.pop_front()?;
        let most_bytes = room.min(self.send_credit).min(MERGED_BYTES);
        let mut passed = 0;
        while first.merge_key().is_some()
            && passed < MERGE_LOOKAHEAD
            && let Some(later) = backlog.get(passed)
        {
            if later.merge_key() != first.merge_key() || !is_live(later, now) {
                passed += 1;
            } else if first.can_absorb(later, most_bytes) {
                first.absorb(backlog.remove(passed).expect("it was just looked at"));
            } else {
                break;
            }
        }
        Some(first)
    }

    /// The largest frame that the send credit lets this class write. One alone may be of any size.
    fn room(&self, class: CallClass) -> usize {
        let left = |credit: usize, spent| match spent {
            0 => usize::MAX,
            _ => credit.saturating_sub(spent),
        };
        let waiting = self.unanswered_bytes[CallClass::WaitingSend];
        let for_sends = left(self.send_credit, waiting + self.unanswered_bytes[CallClass::Send]);
        match class {
            CallClass::Prompt | CallClass::Receive | CallClass::Following => usize::MAX,
            CallClass::Send => for_sends,
            // Sends stuck at one full queue must leave credit for the others.
            CallClass::WaitingSend => for_sends.min(left(self.send_credit / 2, waiting)),
        }
    }

    /// The broker is ending the connection, and has read none of the calls that are unanswered.
    pub fn none_was_read(&mut self) {
        for mut exchange in mem::take(&mut self.unanswered).into_values() {
            exchange.turned_away();
            self.repeat(exchange);
        }
    }

    pub fn on_reply(&mut self, id: u64, reply: Result<Reply>, now: Instant) {
        let Some(mut exchange) = self.unanswered.remove(&id) else { return };
        self.unanswered_bytes[exchange.class] -= exchange.bytes();
        match reply {
            Err(error) if is_worth_repeating(&exchange, &error) => {
                if error.is_outcome_unknown() {
                    exchange.reply_lost()
                } else {
                    exchange.turned_away()
                }
                self.repeat(exchange);
                self.paused_until = Some(now + PAUSE);
                self.trouble = Some(error);
            }
            reply => {
                self.trouble = None;
                self.finish_send(&exchange);
                if let Some(release) = exchange.answer(reply, now) {
                    self.submit(release);
                }
            }
        }
    }

    /// When [`Self::sweep`] is next due.
    pub fn next_sweep(&self) -> Option<Instant> {
        self.next_deadline.into_iter().chain(self.paused_until).min()
    }

    /// Fails what has run out of time, and withdraws or cancels what nobody waits for.
    pub fn sweep(&mut self, now: Instant) {
        self.paused_until.take_if(|until| *until <= now);
        for class in CallClass::ALL {
            for exchange in mem::take(&mut self.backlog[class]) {
                if is_live(&exchange, now) {
                    self.backlog[class].push_back(exchange);
                } else {
                    self.discard(exchange);
                }
            }
        }
        for (&id, exchange) in &mut self.unanswered {
            if exchange.deadline() <= now {
                exchange.give_up(out_of_time(self.trouble.as_ref()));
            }
            if exchange.should_cancel() {
                self.to_cancel.push(id);
            }
        }
        let earliest = self.deadlines().filter(|&deadline| deadline > now).min();
        self.next_deadline = earliest.map(|deadline| deadline.max(now + SWEEP_GAP));
    }

    /// Whether any exchange still has time to finish.
    pub fn is_busy(&self, now: Instant) -> bool {
        self.deadlines().any(|deadline| deadline > now)
    }

    fn deadlines(&self) -> impl Iterator<Item = Instant> {
        let backlog = CallClass::ALL.into_iter().flat_map(|class| &self.backlog[class]);
        backlog.chain(self.unanswered.values()).map(Exchange::deadline)
    }

    fn discard(&mut self, mut exchange: Exchange) {
        self.finish_send(&exchange);
        exchange.give_up(out_of_time(self.trouble.as_ref()));
    }

    fn finish_send(&mut self, exchange: &Exchange) {
        if let Call::Send(wire::Send { queue, identity: Some(identity), .. }) = &exchange.call {
            self.producers.of(exchange.class, queue).finish(identity.number);
        }
    }
}

/// The broker did not take the call, or it ended or lost the lead part way through.
fn is_worth_repeating(exchange: &Exchange, error: &Error) -> bool {
    match error.code() {
        ErrorCode::Unavailable => !error.is_outcome_unknown(),
        ErrorCode::OutcomeUnknown => error.retry_after().is_some() && exchange.is_safe_to_repeat(),
        _ => false,
    }
}

fn is_live(exchange: &Exchange, now: Instant) -> bool {
    exchange.deadline() > now && exchange.is_wanted()
}

fn out_of_time(trouble: Option<&Error>) -> &str {
    trouble.map_or("the broker did not answer in time", Error::message)
}
