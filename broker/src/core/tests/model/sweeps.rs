//! The model's purges and redrives: a list of messages, made at the start and worked through.

use std::{collections::VecDeque, time::Duration};

use super::{Job, Kept, Model, Reply};
use crate::core::{MessageState::*, change::Change, tests::broker::ms, *};

pub struct Sweep {
    pub queue: QueueId,
    pub info: SweepInfo,
    ahead: VecDeque<(Seq, BlobId)>,
    /// The ids of the finished messages that it is still to purge, if it meets them.
    finished: Box<dyn Fn(BlobId) -> bool>,
    next_finished: BlobId,
    moved_at: Vec<Time>,
}

enum Fate {
    Purged,
    Skipped(fn(&mut Skips) -> &mut u64),
    Blocked,
    Moved { to: QueueId, in_exchange_for: Option<Seq> },
}

impl Sweep {
    pub fn cancel(&mut self) {
        if !self.info.state.has_ended() {
            self.info.state = SweepState::Cancelled;
        }
    }

    fn pace(&self) -> Duration {
        self.info.action.pace()
    }

    /// It may catch up on a late wake, but by no more than 20 ms.
    fn keep_pace(&mut self, now: Time) {
        for (since, &at) in (1..).zip(self.moved_at.iter().rev().take(20)) {
            assert!(self.pace() * since <= now.since(at) + ms(20), "{:?} is too fast", self.info);
        }
        self.moved_at.push(now);
    }
}

impl Model {
    /// `changes` are those that starting it made.
    pub fn start_sweep(
        &mut self,
        id: QueueId,
        action: Action,
        only: Option<&[u64]>,
        only_finished: Vec<u64>,
        changes: &[Change],
    ) -> Reply<SweepInfo> {
        if let Action::Redrive { to: Some(to), .. } = &action {
            self.find(to)?;
        }
        let queue = self.queue(id);
        let chosen = queue.jobs.iter().filter(|job| only.is_none_or(|it| it.contains(&job.seq.0)));
        let ahead: VecDeque<_> = chosen.map(|job| (job.seq, job.id)).collect();
        let info = SweepInfo {
            id: self.sweeps.len() as u64 + 1,
            queue: (*queue.name).into(),
            action,
            state: SweepState::Running,
            started_wall_ms: self.now.wall_ms,
            total: only.map_or(ahead.len(), <[_]>::len) as u64,
            swept: 0,
            swept_finished: 0,
            skipped: 0,
            skips: Skips::default(),
        };
        let (is_purge, is_filtered, end) =
            (info.action == Action::Purge, only.is_some(), self.next_id);
        let finished = Box::new(move |id: BlobId| {
            is_purge && if is_filtered { only_finished.contains(&id.0) } else { id < end }
        });
        self.sweeps.push(Sweep {
            queue: id,
            info,
            ahead,
            finished,
            next_finished: BlobId(0),
            moved_at: Vec::new(),
        });
        self.follow_background(&changes[1..]);
        Ok(self.sweeps.last().unwrap().info.clone())
    }

    /// Goes as far as the first slice in `changes` did, and gives back the rest.
    pub(super) fn follow_sweep<'a>(&mut self, changes: &'a [Change]) -> &'a [Change] {
        let [first, rest @ ..] = changes else { panic!("a sweep did not record its progress") };
        let &Change::SweepAdvanced(id, progress) = first else {
            let advanced = rest.iter().position(|it| matches!(it, Change::SweepAdvanced(..)));
            return self.follow_sweep(&rest[advanced.unwrap_or(rest.len())..]);
        };
        let at = id as usize - 1;
        assert!(!self.sweeps[at].info.state.has_ended());
        while let Some((job, fate)) = self.next_of(&self.sweeps[at])
            && job.seq < progress.next
        {
            self.sweep_one(at, job.seq, fate);
        }
        self.purge_finished(at, progress.next_finished, progress.state);
        match (progress.state, self.next_of(&self.sweeps[at])) {
            (SweepState::Running, _) | (SweepState::Done, None) => {}
            (SweepState::Blocked, Some((_, Fate::Blocked))) => {}
            (state, next) => panic!("sweep {id} is {state:?} at {:?}", next.map(|(job, _)| job)),
        }
        self.sweeps[at].info.state = progress.state;
        rest
    }

    pub(super) fn next_work_of(&self, sweep: &Sweep) -> Option<Time> {
        let is_blocked = || matches!(self.next_of(sweep), Some((_, Fate::Blocked)));
        match sweep.info.state {
            SweepState::Done | SweepState::Cancelled => None,
            SweepState::Blocked if is_blocked() => None,
            _ => Some(sweep.moved_at.last().map_or(Time(0), |&at| at + sweep.pace() + ms(1))),
        }
    }

    /// A full source gives its dead-letter queue a held message for each that it takes back.
    pub(super) fn held_to_exchange(&self, source: QueueId, dlq: QueueId) -> Option<Seq> {
        let queue = self.queue(source);
        let is_over = queue.settings.max_bytes.is_some_and(|most| queue.bytes() > most);
        let can_drain = queue.depth(Held) < queue.len();
        let allowed = self.dlq(source)?.id == dlq && !(is_over && can_drain);
        queue.oldest_held().filter(|_| allowed).map(|job| job.seq)
    }

    /// The first of a sweep's messages that is still there, and what would become of it now.
    fn next_of(&self, sweep: &Sweep) -> Option<(&Job, Fate)> {
        let queue = self.queue(sweep.queue);
        let present = |&(seq, id): &(Seq, BlobId)| queue.get(seq).filter(|job| job.id == id);
        let job = sweep.ahead.iter().find_map(present)?;
        let Action::Redrive { to, .. } = &sweep.info.action else {
            return Some((job, Fate::Purged));
        };
        let home = job.source.as_deref().or((job.state == Held).then_some(&*queue.name));
        let target = to.as_deref().or(home).and_then(|name| self.find(name).ok());
        let fate = match target {
            _ if job.damaged => Fate::Skipped(|skips| &mut skips.damaged),
            _ if job.state == Leased => Fate::Skipped(|skips| &mut skips.leased),
            None => Fate::Skipped(|skips| &mut skips.no_queue),
            Some(to) if to != queue.id && !self.queue(to).can_ever_hold(job) => {
                Fate::Skipped(|skips| &mut skips.too_large)
            }
            Some(to) if to != queue.id && self.queue(to).blocks_redrive_to(&job.group) => {
                Fate::Blocked
            }
            Some(to) if to == queue.id || self.queue(to).has_room(job.size) => {
                Fate::Moved { to, in_exchange_for: None }
            }
            Some(to) => match self.held_to_exchange(to, queue.id) {
                None => Fate::Blocked,
                held => Fate::Moved { to, in_exchange_for: held },
            },
        };
        Some((job, fate))
    }

    fn purge_finished(&mut self, at: usize, until: BlobId, state: SweepState) {
        let is_through = self.next_of(&self.sweeps[at]).is_none();
        let sweep = &mut self.sweeps[at];
        let from = std::mem::replace(&mut sweep.next_finished, until);
        assert!(is_through || from == until, "a message may yet finish behind the purge");
        let kept = &mut self.queues.iter_mut().find(|it| it.id == sweep.queue).unwrap().finished;
        let is_purged =
            |it: &mut Kept| (from..until).contains(&it.job.id) && (sweep.finished)(it.job.id);
        sweep.info.swept_finished += kept.extract_if(.., is_purged).count() as u64;
        let is_left = |it: &Kept| it.job.id >= until && (sweep.finished)(it.job.id);
        assert!(state != SweepState::Done || !kept.iter().any(is_left), "it stopped short");
    }

    fn sweep_one(&mut self, at: usize, seq: Seq, fate: Fate) {
        let sweep = &mut self.sweeps[at];
        while sweep.ahead.pop_front_if(|(ahead, _)| *ahead <= seq).is_some() {}
        let id = sweep.queue;
        match fate {
            Fate::Blocked => panic!("{:?} passed a message that had no room", sweep.info),
            Fate::Skipped(cause) => {
                sweep.info.skipped += 1;
                *cause(&mut sweep.info.skips) += u64::from(self.has_format_2);
            }
            Fate::Purged => {
                sweep.info.swept += 1;
                self.end(id, seq, Exit::Purged, None);
            }
            Fate::Moved { to, in_exchange_for } => {
                sweep.info.swept += 1;
                sweep.keep_pace(self.now.time);
                if let Some(held) = in_exchange_for {
                    self.relocate(to, held, id, Some(self.queue(to).name.clone()));
                }
                self.relocate(id, seq, to, None);
            }
        }
    }
}
