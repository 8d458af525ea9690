//! The queue rules again, as naively as they can be written: vectors and scans, and no index.
//!
//! Where the rules leave a choice (whose turn it is, jitter, the order of timers) the model is
//! told what was chosen, panics unless that was allowed, and works out the effect for itself.

mod background;
mod breakers;
mod damage;
mod flows;
mod following;
mod groups;
mod leases;
mod queues;
mod schedules;
mod sends;
mod sweeps;
mod turns;

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
    time::Duration,
};

use bytes::Bytes;
pub use following::{Kept, Place};
pub use groups::GROUPS;
use leaseq_proto::{ErrorCode, Settings};
pub use sends::Answers;

use crate::core::{MessageState::*, *};

pub type Reply<T> = Result<T, ErrorCode>;

#[derive(Default)]
pub struct Model {
    pub has_format_2: bool,
    pub now: Now,
    pub secret: Secret,
    pub next_id: BlobId,
    pub queues: Vec<Queue>,
    pub sweeps: Vec<sweeps::Sweep>,
    /// Every delivery that there ever was. A delivery is known by its place here.
    pub deliveries: Vec<Delivered>,
    /// How each message has left a queue for good.
    pub exits: HashMap<(QueueId, BlobId), Exit>,
    pub schedules: Vec<schedules::Scheduled>,
    pub flows: Vec<flows::Flowing>,
    flow_keys: Vec<sends::FlowKey>,
    /// The members in deleted queues, which their flows count as the timers remove them.
    doomed: Vec<(QueueId, Job)>,
    queues_made: u32,
    calls: Vec<sends::Call>,
    /// It was a group's bound that refused the last send.
    was_group_full: bool,
}

#[derive(Clone, Default)]
pub struct Queue {
    pub id: QueueId,
    pub name: Rc<str>,
    pub settings: Settings,
    pub paused: bool,
    pub paused_until: Option<Time>,
    pub now: Time,
    pub breaker_openings: u64,
    tenants: BTreeMap<Rc<str>, groups::Tenant>,
    breakers: BTreeMap<breakers::Scope, breakers::Breaker>,
    evidence: breakers::Evidence,
    pub jobs: Vec<Job>,
    /// In the order in which they ended.
    pub finished: Vec<Kept>,
    pub next_seq: Seq,
    pub ledger: Ledger,
    /// The ledger as of the last commit.
    pub durable_ledger: Ledger,
    keys: Vec<(Time, Rc<str>, BlobId)>,
    /// When each delivery under the present rate limit was made.
    delivered_at: Vec<Time>,
    /// Each group that is waiting for its turn, with a group that has had one meanwhile.
    overtaken: Vec<(Rc<str>, Rc<str>)>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub seq: Seq,
    pub id: BlobId,
    pub payload: Bytes,
    pub size: u32,
    pub priority: u8,
    pub group: Rc<str>,
    pub state: MessageState,
    pub due: Time,
    pub ready_at: Time,
    pub receive_count: u32,
    deliveries: u32,
    pub failures: Vec<Failure>,
    pub failures_left_out: u32,
    pub source: Option<Rc<str>>,
    pub damaged: bool,
    pub flow: Option<FlowId>,
    is_counted: bool,
    first_source: Option<Rc<str>>,
    pub progress: Option<String>,
    pub is_cancelled: bool,
    pub due_wall_ms: Option<u64>,
    replaced_by: Option<BlobId>,
    debounced_since: Option<Time>,
    earlier_receive_count: u32,
    arrived: Time,
    expires: Option<Time>,
    unique: Option<Rc<str>>,
    /// The delivery whose receipt works.
    holder: Option<usize>,
}

pub struct Delivered {
    pub receipt: Receipt,
    pub queue: QueueId,
    pub message: BlobId,
    seq: Seq,
    worker: String,
    granted: Time,
    length: Duration,
    until: Time,
    acked: bool,
    /// When its message left the queue.
    gone: Option<Time>,
}

impl Queue {
    pub fn depth(&self, state: MessageState) -> u64 {
        self.jobs.iter().filter(|job| job.state == state).count() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.jobs.iter().map(|job| u64::from(job.size)).sum()
    }

    fn len(&self) -> u64 {
        self.jobs.len() as u64
    }

    fn has_room(&self, size: u32) -> bool {
        let Settings { max_messages, max_bytes, .. } = self.settings;
        max_messages.is_none_or(|most| self.len() < most)
            && max_bytes.is_none_or(|most| most > 0 && self.bytes() + u64::from(size) <= most)
    }

    fn can_ever_hold(&self, job: &Job) -> bool {
        self.settings.max_bytes.is_none_or(|most| most == 0 || most >= job.size.into())
    }

    fn position(&self, seq: Seq) -> Option<usize> {
        self.jobs.binary_search_by_key(&seq, |job| job.seq).ok()
    }

    fn get(&self, seq: Seq) -> Option<&Job> {
        self.position(seq).map(|at| &self.jobs[at])
    }

    fn push(&mut self, job: Job) {
        self.jobs.push(Job { seq: self.next_seq, ..job });
        self.next_seq.0 += 1;
    }

    fn oldest_held(&self) -> Option<&Job> {
        self.jobs.iter().find(|job| job.state == Held && !job.damaged)
    }

    /// When the shorter of its own ttl and the queue's ends.
    fn expiry(&self, job: &Job) -> Option<Time> {
        job.expires.into_iter().chain(self.settings.ttl.map(|ttl| job.arrived + ttl)).min()
    }

    fn is_out_of_attempts(&self, job: &Job) -> bool {
        self.settings.max_receive_count.is_some_and(|most| u64::from(job.receive_count) >= most)
    }
}

impl Job {
    fn is_waiting(&self) -> bool {
        matches!(self.state, Ready | Delayed)
    }

    fn wait_until(&mut self, ready_at: Time, now: Time) {
        self.state = if ready_at <= now { Ready } else { Delayed };
        self.ready_at = ready_at;
    }
}

impl Model {
    pub fn set_clocks(&mut self, now: Now) {
        self.now = now;
        self.queues.iter_mut().for_each(|queue| queue.now = now.time);
    }

    pub fn find(&self, name: &str) -> Reply<QueueId> {
        let found = self.queues.iter().find(|queue| *queue.name == *name);
        found.map(|queue| queue.id).ok_or(ErrorCode::QueueNotFound)
    }

    pub fn exists(&self, id: QueueId) -> bool {
        self.queues.iter().any(|queue| queue.id == id)
    }

    pub fn queue(&self, id: QueueId) -> &Queue {
        self.queues.iter().find(|queue| queue.id == id).expect("no such queue")
    }

    /// Running leases start again, and counts that no commit carried are lost.
    pub fn restart(&mut self) {
        for queue in &mut self.queues {
            queue.ledger = queue.durable_ledger;
            queue.overtaken.clear();
            queue.evidence = Default::default();
            for job in queue.jobs.iter().filter(|job| job.state == Leased) {
                let delivery = &mut self.deliveries[job.holder.unwrap()];
                delivery.until = self.now.time + delivery.length;
            }
        }
    }

    fn queue_mut(&mut self, id: QueueId) -> &mut Queue {
        self.queues.iter_mut().find(|queue| queue.id == id).expect("no such queue")
    }

    fn job(&mut self, id: QueueId, seq: Seq) -> &mut Job {
        let queue = self.queue_mut(id);
        let at = queue.position(seq).expect("no such message");
        &mut queue.jobs[at]
    }

    fn dlq(&self, id: QueueId) -> Option<&Queue> {
        let name = self.queue(id).settings.dead_letter_queue.as_deref()?;
        Some(self.queue(self.find(name).expect("a dead-letter queue in use is missing")))
    }

    fn new_id(&mut self) -> BlobId {
        self.next_id.0 += 1;
        BlobId(self.next_id.0 - 1)
    }

    /// Takes a message out of its queue, and counts it on a line of the ledger.
    fn remove(&mut self, id: QueueId, seq: Seq, line: fn(&mut Ledger) -> &mut u64) -> Job {
        let its_own = self.deliveries.iter_mut().filter(|it| (it.queue, it.seq) == (id, seq));
        its_own.for_each(|delivery| delivery.gone = Some(self.now.time));
        let queue = self.queue_mut(id);
        *line(&mut queue.ledger) += 1;
        let job = queue.jobs.remove(queue.position(seq).expect("no such message"));
        queue.close_idle_breakers();
        job
    }

    fn relocate(&mut self, id: QueueId, seq: Seq, to: QueueId, source: Option<Rc<str>>) {
        let (now, job) = (self.now.time, self.remove(id, seq, |ledger| &mut ledger.moved_out));
        let is_going_back = job.source.as_ref() == Some(&self.queue(to).name);
        let earlier_receive_count =
            source.as_ref().map_or(0, |_| job.earlier_receive_count + job.receive_count);
        let (source, first_source) = match source {
            Some(source) if self.has_format_2 => (Some(source), job.first_source.or(job.source)),
            Some(source) => (Some(source), None),
            None => (job.first_source.filter(|_| is_going_back), None),
        };
        let target = self.queue_mut(to);
        target.ledger.moved_in += 1;
        target.push(Job {
            state: Ready,
            arrived: now,
            due: now,
            ready_at: now,
            expires: None,
            receive_count: 0,
            deliveries: 0,
            unique: None,
            holder: None,
            source,
            first_source,
            replaced_by: None,
            due_wall_ms: None,
            debounced_since: None,
            earlier_receive_count,
            ..job
        });
        self.count_dead();
    }

    fn dead_letter(&mut self, id: QueueId, seq: Seq) {
        let size = self.job(id, seq).size;
        match self.dlq(id).filter(|dlq| dlq.has_room(size)) {
            Some(dlq) => self.relocate(id, seq, dlq.id, Some(self.queue(id).name.clone())),
            None => self.job(id, seq).state = Held,
        }
        self.queue_mut(id).close_idle_breakers();
        self.count_dead();
    }

    /// What follows a lease that ended without an ack. Says whether the message is not retried.
    fn after_lease(&mut self, id: QueueId, seq: Seq, is_dead: bool) -> bool {
        match self.job(id, seq) {
            Job { is_cancelled: true, .. } => self.end(id, seq, Exit::Cancelled, None),
            _ if is_dead => self.dead_letter(id, seq),
            Job { replaced_by: Some(_), .. } => self.end(id, seq, Exit::Dropped, None),
            _ => return false,
        }
        true
    }

    fn fail(&mut self, id: QueueId, seq: Seq, text: [&str; 3]) {
        self.new_id();
        let (wall_ms, has_format_2) = (self.now.wall_ms, self.has_format_2);
        let job = self.job(id, seq);
        let [reason, detail, worker] = text.map(String::from);
        if !has_format_2 {
            job.failures.truncate(1);
        } else if job.failures.len() == 10 {
            job.failures.remove(1);
            job.failures_left_out += 1;
        }
        job.failures.push(Failure { wall_ms, reason, detail, worker, attempt: job.receive_count });
    }
}
