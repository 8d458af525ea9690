//! Calls that wait: for a message, for room, for a ticket's turn, for an end or a cancel.
//!
//! Each waits for one [`Condition`], in the order of arrival and until a deadline. When `core` says
//! that a condition may have come true, its waiters are tried in that order, until one cannot
//! finish. So a waiter is answered in the same commit as the change that it waited for.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use leaseq_proto::Result;

use super::context::{Context, ReplySender};
use crate::core::{Condition, Time};

/// A lease may make room for a send, and that send may serve a receive. Longer chains go on in the
/// next step.
const ROUNDS: usize = 4;

/// Names a waiter. Lower ones came first.
pub type WaiterId = u64;

/// One kind of waiting call.
pub trait Waiter: Send + 'static {
    type Output: Send + 'static;

    fn condition(&self) -> Condition;

    /// How much it asks for, in the condition's own unit. It does not change while it waits.
    fn demand(&self) -> u64 {
        0
    }

    fn is_done(&self) -> bool;

    /// Whether the transaction can take all that [`Self::retry`] may add.
    fn fits(&self, _: &Context<'_>) -> bool {
        true
    }

    /// Does as much as can be done now. An error ends the wait.
    fn retry(&mut self, cx: &mut Context<'_>) -> Result<()>;

    /// The reply, once it is done, its time is up, or it has been cancelled.
    fn finish(self, cx: &mut Context<'_>) -> Result<Self::Output>;
}

/// A waiter of any kind, with the way back to its caller.
trait AnyWaiter: Send {
    fn try_to_finish(&mut self, cx: &mut Context<'_>) -> Attempt;
    fn reply(self: Box<Self>, cx: &mut Context<'_>, outcome: Result<()>);
}

enum Attempt {
    Ended(Result<()>),
    KeepsWaiting,
    /// The transaction is too heavy to try.
    Postponed,
}

impl<W: Waiter> AnyWaiter for (W, ReplySender<W::Output>) {
    fn try_to_finish(&mut self, cx: &mut Context<'_>) -> Attempt {
        let (waiter, caller) = self;
        if caller.is_closed() {
            return Attempt::Ended(Ok(()));
        }
        if !waiter.fits(cx) {
            return Attempt::Postponed;
        }
        match waiter.retry(cx) {
            Ok(()) if !waiter.is_done() => Attempt::KeepsWaiting,
            outcome => Attempt::Ended(outcome),
        }
    }

    fn reply(self: Box<Self>, cx: &mut Context<'_>, outcome: Result<()>) {
        let (waiter, caller) = *self;
        let result = outcome.and_then(|()| waiter.finish(cx));
        cx.reply(caller, result);
    }
}

struct Waiting {
    condition: Condition,
    deadline: Time,
    demand: u64,
    waiter: Box<dyn AnyWaiter>,
}

/// The waiters for one condition. It is never empty.
#[derive(Default)]
struct WaitList {
    ids: BTreeSet<WaiterId>,
    demand: u64,
}

#[derive(Default)]
pub struct Waiters {
    all: BTreeMap<WaiterId, Waiting>,
    lists: BTreeMap<Condition, WaitList>,
    deadlines: BTreeSet<(Time, WaiterId)>,
    /// The conditions whose first waiter is still to be tried.
    to_try: BTreeSet<Condition>,
}

impl Waiters {
    pub fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    pub fn has_any_to_try(&self) -> bool {
        !self.to_try.is_empty()
    }

    pub fn count(&self, condition: Condition) -> usize {
        self.lists.get(&condition).map_or(0, |list| list.ids.len())
    }

    pub fn demand(&self, condition: Condition) -> u64 {
        self.lists.get(&condition).map_or(0, |list| list.demand)
    }

    /// Puts a waiter behind the others for its condition. It is tried later in this step, unless
    /// that would try all the others too.
    pub fn add<W: Waiter>(
        &mut self,
        id: WaiterId,
        deadline: Time,
        waiter: W,
        caller: ReplySender<W::Output>,
    ) {
        let (condition, demand) = (waiter.condition(), waiter.demand());
        let list = self.lists.entry(condition).or_default();
        list.ids.insert(id);
        list.demand += demand;
        self.deadlines.insert((deadline, id));
        if !condition.is_broadcast() {
            self.to_try.insert(condition);
        }
        let waiter = Box::new((waiter, caller));
        self.all.insert(id, Waiting { condition, deadline, demand, waiter });
    }

    /// Ends a wait with what it has so far, unless it has ended already.
    pub fn end_wait(&mut self, cx: &mut Context<'_>, id: WaiterId) {
        let Some(Waiting { condition, waiter, .. }) = self.remove(id) else { return };
        waiter.reply(cx, Ok(()));
        // If it was the first, the next may need less than it did.
        if !condition.is_broadcast() && self.first(condition).is_some_and(|first| first > id) {
            self.to_try.insert(condition);
        }
    }

    /// Serves the sends that wait for room, before a new send can take it.
    pub fn serve_waiting_sends(&mut self, cx: &mut Context<'_>) {
        if let Some((Condition::Room(_), _)) = self.lists.first_key_value() {
            self.note_woken(cx);
            let for_room = self.to_try.iter().take_while(|it| matches!(it, Condition::Room(_)));
            for condition in Vec::from_iter(for_room.copied()) {
                self.serve_list(cx, condition);
            }
        }
    }

    /// Serves every waiter that can finish, and then ends the waits whose time is up.
    pub fn serve(&mut self, cx: &mut Context<'_>) {
        let mut postponed = BTreeSet::new();
        self.note_woken(cx);
        for _ in 0..ROUNDS {
            if self.to_try.is_empty() {
                break;
            }
            for condition in std::mem::take(&mut self.to_try) {
                if let Attempt::Postponed = self.serve_list(cx, condition) {
                    postponed.insert(condition);
                }
            }
            self.note_woken(cx);
        }
        self.to_try.append(&mut postponed);

        // A waiter that has yet to be tried gets that try first, however late it is.
        let due = self.deadlines.range(..=(cx.txn.now(), WaiterId::MAX)).map(|&(_, id)| id);
        let due = due.filter(|id| !self.to_try.contains(&self.all[id].condition));
        for id in Vec::from_iter(due) {
            self.end_wait(cx, id);
        }
    }

    /// Serves the waiters that only wait to hear of a change. Sends and receives stay to be tried.
    pub fn serve_observers(&mut self, cx: &mut Context<'_>) {
        self.note_woken(cx);
        let observed = |it: &Condition| !matches!(it, Condition::Room(_) | Condition::Ready(_));
        for condition in Vec::from_iter(self.to_try.extract_if(.., observed)) {
            if let Attempt::Postponed = self.serve_list(cx, condition) {
                self.to_try.insert(condition);
            }
        }
    }

    pub fn postpone_deadlines(&mut self, by: Duration) {
        self.all.values_mut().for_each(|waiting| waiting.deadline = waiting.deadline + by);
        self.deadlines = self.all.iter().map(|(&id, waiting)| (waiting.deadline, id)).collect();
    }

    fn note_woken(&mut self, cx: &mut Context<'_>) {
        let woken = cx.txn.take_woken().into_iter();
        self.to_try.extend(woken.filter(|condition| self.lists.contains_key(condition)));
    }

    /// Tries a condition's waiters in order, and gives the last attempt.
    fn serve_list(&mut self, cx: &mut Context<'_>, condition: Condition) -> Attempt {
        let mut from = 0;
        while let Some(&id) = self.lists.get(&condition).and_then(|it| it.ids.range(from..).next())
        {
            let waiting = self.all.get_mut(&id).expect("a list names only waiters that exist");
            match waiting.waiter.try_to_finish(cx) {
                Attempt::Ended(outcome) => {
                    self.remove(id).expect("it was just tried").waiter.reply(cx, outcome);
                }
                Attempt::KeepsWaiting if condition.is_broadcast() => from = id + 1,
                unfinished => return unfinished,
            }
        }
        Attempt::Ended(Ok(()))
    }

    fn first(&self, condition: Condition) -> Option<WaiterId> {
        self.lists.get(&condition)?.ids.first().copied()
    }

    fn remove(&mut self, id: WaiterId) -> Option<Waiting> {
        let waiting = self.all.remove(&id)?;
        let Waiting { condition, deadline, demand, .. } = waiting;
        self.deadlines.remove(&(deadline, id));
        let list = self.lists.get_mut(&condition).expect("every waiter is in a list");
        list.ids.remove(&id);
        list.demand -= demand;
        if list.ids.is_empty() {
            self.lists.remove(&condition);
        }
        Some(waiting)
    }
}
