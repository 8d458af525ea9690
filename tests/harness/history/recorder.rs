//! Makes calls, and writes down what came of them.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use leaseq_client::{
    Ack, Client, Error, ErrorCode, FlowId, Message, MessageId, MessageState, NewMessage,
    QueueStats, Receipt, ReceiveOptions, Result,
};
use parking_lot::Mutex;
use rand::random_range;

use super::{
    Act, History, Lease, Moment, Origin, Outcome, Send, Sighting, Span, Tag, Verb,
    fan_out::is_bound_to_close,
    follower::Target,
    load::{CLOSINGS, FOLLOWED},
};
use crate::harness::{Calls, PATIENCE, eventually};

const TAG_HEADER: &str = "tag";

pub struct Recorder {
    started: Instant,
    tags: AtomicU64,
    /// Those of the messages that the broker sent by itself.
    tags_by_id: Mutex<BTreeMap<MessageId, Tag>>,
    /// Confirmed acks.
    pub acks: AtomicU64,
    pub history: Mutex<History>,
    /// The errors of calls that the broker did not serve, unlike those that a queue's rules refused.
    pub failed_calls: Mutex<Vec<Error>>,
    /// Held during the calls that a client never repeats.
    pub unrepeatable_calls: tokio::sync::Mutex<()>,
}

/// A message that has yet to be sent.
#[derive(Clone)]
pub struct Draft {
    tag: Tag,
    group: String,
    digest: u32,
    flow: Option<FlowId>,
    pub message: NewMessage,
}

impl Draft {
    /// The same message with other options.
    pub fn with(self, message: NewMessage) -> Self {
        Self { message, ..self }
    }

    /// With an idempotency key, so that it may be sent twice.
    pub fn keyed(self) -> Self {
        Self { message: self.message.idempotency_key(self.tag.to_string()), ..self }
    }

    pub fn member_of(self, flow: FlowId) -> Self {
        Self { message: self.message.flow(flow), flow: Some(flow), ..self }
    }

    /// As the follow-up of a member, it joins that flow without naming it.
    pub fn inheriting(self, flow: FlowId) -> Self {
        Self { flow: Some(flow), ..self }
    }
}

/// A lease in hand.
pub struct Held {
    /// Its place in the history.
    index: usize,
    pub tag: Option<Tag>,
    pub flow: Option<FlowId>,
    pub receipt: Receipt,
    /// In the followed queue, with a result of its own.
    pub ack: Ack,
}

fn digest(body: &[u8], headers: &BTreeMap<String, String>, group: &str) -> u32 {
    crc32fast::hash(body) ^ crc32fast::hash(format!("{headers:?}{group}").as_bytes())
}

impl Recorder {
    pub fn new() -> Self {
        let (tags, tags_by_id, acks, failed_calls, unrepeatable_calls) = Default::default();
        Self {
            started: Instant::now(),
            tags,
            tags_by_id,
            acks,
            history: Mutex::default(),
            failed_calls,
            unrepeatable_calls,
        }
    }

    /// A load asks for nothing wrong, so an error that blames the call or the data fails the test.
    pub fn note_error(&self, error: &Error) {
        use ErrorCode::*;
        match error.code() {
            StaleReceipt | ReceiptExpired | LeaseLimit | QueueFull | TooManyCopies => {}
            MessageNotFound | MessageEnded | MessageNotWaiting | FlowSealed | FlowEnded => {}
            _ if error.is_retryable() => self.failed_calls.lock().push(error.clone()),
            _ => panic!("{error}"),
        }
    }

    pub fn outcome<T>(&self, result: &Result<T>) -> Outcome {
        match result.as_ref().inspect_err(|error| self.note_error(error)) {
            Ok(_) => Outcome::Done,
            Err(error) if error.is_outcome_unknown() => Outcome::Unknown,
            Err(error) if error.code() == ErrorCode::ReceiptExpired => Outcome::Unknown,
            Err(_) => Outcome::Refused,
        }
    }

    pub fn now(&self) -> Moment {
        self.started.elapsed()
    }

    pub fn next_tag(&self) -> Tag {
        self.tags.fetch_add(1, Relaxed)
    }

    pub fn draft(&self, body: Bytes, group: String) -> Draft {
        let tag = self.next_tag();
        let headers = BTreeMap::from([(TAG_HEADER.to_owned(), tag.to_string())]);
        let digest = digest(&body, &headers, &group);
        let message = NewMessage::new(body).header(TAG_HEADER, tag.to_string()).group(&group);
        Draft { tag, group, digest, flow: None, message }
    }

    fn sighting(&self, queue: &str, message: &Message) -> Sighting {
        let Message { id, body, headers, receive_count, group, flow, .. } = message;
        let origin = Origin::of(headers);
        let tag = match origin {
            Some(_) => Some(*self.tags_by_id.lock().entry(*id).or_insert_with(|| self.next_tag())),
            None => headers.get(TAG_HEADER).and_then(|tag| tag.parse().ok()),
        };
        Sighting {
            tag,
            id: *id,
            queue: queue.into(),
            digest: digest(body, headers, group.as_deref().unwrap_or_default()),
            receive_count: *receive_count,
            is_held: false,
            flow: *flow,
            origin,
        }
    }

    /// Gives those that were confirmed.
    pub async fn send(
        &self,
        client: &Client,
        queue: &str,
        drafts: &[Draft],
        wait: Duration,
    ) -> Vec<Target> {
        let messages = Vec::from_iter(drafts.iter().map(|draft| draft.message.clone()));
        let results = client.send_batch_waiting(queue, messages, wait).await;
        let confirmed = drafts.iter().zip(results).filter_map(|(draft, result)| {
            let (outcome, id) = (self.outcome(&result), result.ok().map(|sent| sent.id));
            self.note_send(queue, draft, outcome, id);
            Some(Target { tag: draft.tag, id: id? })
        });
        confirmed.collect()
    }

    fn note_send(&self, queue: &str, draft: &Draft, outcome: Outcome, id: Option<MessageId>) {
        let Draft { tag, group, digest, flow, .. } = draft.clone();
        let send = Send { tag, queue: queue.into(), group, digest, outcome, id, flow };
        self.history.lock().sends.push(send);
    }

    /// Acks `done`, and receives.
    pub async fn receive(
        &self,
        client: &Client,
        queue: &str,
        done: &[Held],
        options: ReceiveOptions,
    ) -> Vec<Held> {
        let began = self.now();
        let acks = Vec::from_iter(done.iter().map(|held| held.ack.clone()));
        let reply = client.ack_and_receive_with(queue, acks, options).await;
        let received = Span { began, ended: self.now() };
        for (at, held) in done.iter().enumerate() {
            // The acks take effect before the wait, so a failed call says nothing of them.
            let acked = reply.as_ref().map_or(Outcome::Unknown, |it| self.outcome(&it.acked[at]));
            self.note_act(
                held,
                Act { verb: Verb::Ack, began, ended: received.ended, outcome: acked },
            );
        }
        let deliveries = reply
            .inspect_err(|error| self.note_error(error))
            .map(|it| it.deliveries)
            .unwrap_or_default();
        let hold = |delivery: leaseq_client::Delivery| {
            let (message, length) = (self.sighting(queue, &delivery.message), delivery.lease);
            let (tag, flow, progress) = (message.tag, message.flow, delivery.message.progress);
            let result = (queue == FOLLOWED).then(|| self.some_result());
            let ack = result.iter().cloned().fold(Ack::new(delivery.receipt.clone()), Ack::result);
            let result = result.map(|result| crc32fast::hash(&result));
            let leases = &mut self.history.lock().leases;
            leases.push(Lease { message, received, length, progress, result, acts: Vec::new() });
            Held { index: leases.len() - 1, tag, flow, receipt: delivery.receipt, ack }
        };
        deliveries.into_iter().map(hold).collect()
    }

    fn some_result(&self) -> Bytes {
        let repeats = if random_range(0..50) == 0 { 10_000 } else { random_range(0..30) };
        format!("result {}, ", self.next_tag()).repeat(repeats).into()
    }

    /// Makes a call that does `verb` with a receipt.
    pub async fn act<T>(
        &self,
        held: &Held,
        verb: Verb,
        call: impl Future<Output = Result<T>>,
    ) -> Outcome {
        let began = self.now();
        let outcome = match (verb, self.outcome(&call.await)) {
            // The client repeats these after a lost reply, and is refused if the first try ended
            // the lease, as an extend can by shortening it.
            (Verb::Nack | Verb::Release | Verb::Extend(_), Outcome::Refused) => Outcome::Unknown,
            (_, outcome) => outcome,
        };
        self.note_act(held, Act { verb, began, ended: self.now(), outcome });
        outcome
    }

    pub async fn ack_and_send(
        &self,
        client: &Client,
        queue: &str,
        held: &Held,
        to: &str,
        draft: Draft,
    ) {
        let (follow_ups, mut at_most) = ([(to, draft.message.clone())], Outcome::Done);
        let call = async {
            let reply = client.ack_and_send_with(queue, held.ack.clone(), follow_ups).await?;
            // A cancelled flow sends no follow-ups, and the reply to a repeat does not say so.
            match held.flow {
                Some(_) if reply.acked.duplicate => at_most = Outcome::Unknown,
                Some(_) if reply.flow_cancelled => at_most = Outcome::Refused,
                _ => {}
            }
            Result::Ok(())
        };
        let outcome = self.act(held, Verb::Ack, call).await;
        self.note_send(to, &draft, outcome.min(at_most), None);
    }

    fn note_act(&self, held: &Held, act: Act) {
        let is_ack = (act.verb, act.outcome) == (Verb::Ack, Outcome::Done);
        self.acks.fetch_add(is_ack.into(), Relaxed);
        self.history.lock().leases[held.index].acts.push(act);
    }

    pub async fn audit(&self, client: &Client) -> Option<BTreeMap<String, QueueStats>> {
        let queues = client.queues().await.inspect_err(|error| self.note_error(error)).ok()?;
        let audit = BTreeMap::from_iter(queues.into_iter().map(|queue| (queue.name, queue.stats)));
        self.history.lock().audits.push(audit.clone());
        Some(audit)
    }

    /// Lists every message and flow. Timers still move some, so this tries until none moved meanwhile.
    pub async fn take_census(&self, client: &Client) {
        let (has_flows, began) = (self.history.lock().queues.contains_key(CLOSINGS), self.now());
        let ledgers = async || {
            let audit = self.audit(client).await.expect("the broker is up");
            Vec::from_iter(audit.into_iter().map(|(queue, stats)| (queue, stats.ledger)))
        };
        let census = async || {
            let (before, mut remains) = (ledgers().await, Vec::new());
            let flows = if has_flows { client.flows_with_ended().await.unwrap() } else { vec![] };
            // One that does not close in all this time is left for the checker to report.
            if flows.iter().any(is_bound_to_close) && self.now() < began + PATIENCE / 3 {
                return None;
            }
            for (queue, _) in &before {
                for peeked in client.contents(queue).await {
                    let is_held = peeked.state == MessageState::Held;
                    remains.push(Sighting { is_held, ..self.sighting(queue, &peeked.message) });
                }
            }
            (before == ledgers().await).then_some((remains, flows))
        };
        let (remains, flows) = eventually("the queues to come to rest", census).await;
        let history = &mut self.history.lock();
        history.remains = remains;
        history.last_flows = flows.into_iter().map(|flow| (flow.id, flow)).collect();
    }

    /// Asks after every message that was sent to the followed queue.
    pub async fn get_all(&self, client: &Client) {
        let target = |send: &Send| Some(Target { tag: send.tag, id: send.id? });
        let targets = Vec::from_iter(
            self.history.lock().sends.iter().filter(|it| it.queue == FOLLOWED).filter_map(target),
        );
        let get = async |target| _ = self.get(client, target, Duration::ZERO).await;
        stream::iter(targets).for_each_concurrent(64, get).await;
    }
}
