//! The history checker must notice each kind of bug. Each is planted in a real history.

use std::{collections::BTreeSet, time::Duration};

use leaseq_client::MessageState;

use crate::{
    checker_senders,
    harness::{
        history::{
            Cancel, Event, Follow, History, Lease, Load, Outcome, Promise, Span, Status, Verb,
        },
        *,
    },
};

/// A delivery from this queue that was its message's only one, and was acked at once.
fn only_lease<'a>(history: &'a History, queue: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_alone = |lease: &Lease| {
        history.leases.iter().filter(|it| it.message.tag == lease.message.tag).count() == 1
    };
    let is_prompt = |it: &Lease| it.acts.len() == 1 && it.outcome_of(Verb::Ack) == Outcome::Done;
    (0..history.leases.len()).filter(move |&at| {
        let lease = &history.leases[at];
        lease.message.queue == queue && is_prompt(lease) && is_alone(lease)
    })
}

fn plain_lease(history: &mut History) -> &mut Lease {
    let at = only_lease(history, "plain-1").next().unwrap();
    &mut history.leases[at]
}

/// The same delivery, made again so much later.
fn repeated(lease: &Lease, later: Duration) -> Lease {
    let mut again = Lease { acts: Vec::new(), ..lease.clone() };
    again.received.began += later;
    again.received.ended += later;
    again.message.receive_count += 1;
    again
}

fn swap_two_of_a_group(history: &mut History) {
    let leases = Vec::from_iter(only_lease(history, "ordered-0"));
    let group = |at: usize| {
        let tag = history.leases[at].message.tag;
        &history.sends.iter().find(|send| Some(send.tag) == tag).unwrap().group
    };
    let are_apart = |a: usize, b: usize| !history.leases[b].may_precede(&history.leases[a]);
    let mut pairs = leases.iter().flat_map(|&a| leases.iter().map(move |&b| (a, b)));
    let (a, b) = pairs.find(|&(a, b)| a < b && group(a) == group(b) && are_apart(a, b)).unwrap();
    let [a, b] = history.leases.get_disjoint_mut([a, b]).unwrap();
    std::mem::swap(&mut a.message, &mut b.message);
}

/// A delivery from the followed queue that was its message's only one, and was acked.
fn followed_lease(history: &mut History) -> &mut Lease {
    let is_alone = |lease: &Lease| {
        history.leases.iter().filter(|it| it.message.tag == lease.message.tag).count() == 1
    };
    let has_reported =
        |lease: &Lease| lease.acts.iter().filter(|it| it.outcome == Outcome::Done).count() > 2;
    let is_uncancelled = |lease: &Lease| {
        let mut follows = history.follows.iter().filter(|it| Some(it.tag) == lease.message.tag);
        !follows.any(|it| matches!(it.event, Event::Cancel(Cancel::Marked)))
    };
    let at = history.leases.iter().position(|it| {
        let is_acked = it.outcome_of(Verb::Ack) == Outcome::Done;
        it.message.queue == "followed"
            && is_acked
            && has_reported(it)
            && is_alone(it)
            && is_uncancelled(it)
    });
    &mut history.leases[at.unwrap()]
}

/// What the last get of that message showed.
fn last_status(history: &mut History) -> &mut Option<Status> {
    let tag = followed_lease(history).message.tag;
    let last = history.follows.iter_mut().rev().find_map(|follow| match &mut follow.event {
        Event::Got { status, .. } if Some(follow.tag) == tag => Some(status),
        _ => None,
    });
    last.unwrap()
}

/// Adds a call about that message, which ends just before the receive that got it.
fn before_delivery(history: &mut History, event: Event) {
    let lease = followed_lease(history);
    let (tag, at) = (lease.message.tag.unwrap(), lease.received.began.saturating_sub(SECOND / 50));
    history.follows.push(Follow { tag, span: Span { began: at, ended: at }, event });
}

pub type Bug = (&'static str, Promise, fn(&mut History));

const BUGS: [Bug; 25] = [
    ("a confirmed send vanishes", Promise::NothingLost, |history| {
        let at = history.remains.iter().position(|it| it.queue == "plain-1").unwrap();
        history.remains.remove(at);
        // Without a policy to blame.
        let ledger = &mut history.audits.last_mut().unwrap().get_mut("plain-1").unwrap().ledger;
        (ledger.dropped, ledger.expired, ledger.purged) = (0, 0, 0);
    }),
    ("a refused send is delivered", Promise::NothingInvented, |history| {
        let tag = plain_lease(history).message.tag;
        let sends = history.sends.iter_mut().filter(|send| Some(send.tag) == tag);
        sends.for_each(|send| send.outcome = Outcome::Refused);
    }),
    ("a send is stored twice", Promise::NothingInvented, |history| {
        let mut twin = plain_lease(history).message.clone();
        twin.id = 1.into();
        history.remains.push(twin);
    }),
    ("an acked message is delivered again", Promise::AckIsFinal, |history| {
        let again = repeated(plain_lease(history), HOUR);
        history.leases.push(again);
    }),
    ("two workers hold one message", Promise::OneHolder, |history| {
        let lease = plain_lease(history);
        (lease.acts, lease.length) = (Vec::new(), HOUR);
        let again = repeated(lease, SECOND);
        history.leases.push(again);
    }),
    ("an attempt too many", Promise::BoundedAttempts, |history| {
        plain_lease(history).message.receive_count = 4;
    }),
    ("an attempt is forgotten", Promise::BoundedAttempts, |history| {
        let lease = plain_lease(history);
        let mut again = repeated(lease, HOUR);
        again.message.receive_count -= 1;
        lease.acts.clear();
        history.leases.push(again);
    }),
    ("a group is out of order", Promise::GroupOrder, swap_two_of_a_group),
    ("a dead letter stays in its source too", Promise::OneQueue, |history| {
        let mut twin = history.remains.iter().find(|it| it.queue == "plain-1").unwrap().clone();
        twin.queue = "plain-1.dlq".into();
        history.remains.push(twin);
    }),
    ("a body changes", Promise::IntactBodies, |history| plain_lease(history).message.digest ^= 1),
    ("the ledger is off by one", Promise::LedgerBalances, |history| {
        history.audits[0].get_mut("plain-1").unwrap().ledger.acked += 1;
    }),
    ("the ledger balances and is untrue", Promise::LedgerBalances, |history| {
        let ledger = &mut history.audits.last_mut().unwrap().get_mut("plain-1").unwrap().ledger;
        (ledger.accepted, ledger.acked) = (ledger.accepted * 2, ledger.acked + ledger.accepted);
    }),
    ("a finished message is forgotten", Promise::NothingLost, |history| {
        *last_status(history) = None
    }),
    ("a message is not kept, on a disk with room", Promise::NothingLost, |history| {
        last_status(history).as_mut().unwrap().is_partial = true;
    }),
    ("an ending changes", Promise::EndingIsFinal, |history| {
        last_status(history).as_mut().unwrap().ended_at = None;
    }),
    ("a result changes", Promise::ResultIsKept, |history| followed_lease(history).result = Some(1)),
    ("an ack is forgotten", Promise::ResultIsKept, |history| {
        let status = last_status(history).as_mut().unwrap();
        (status.state, status.result) = (MessageState::Ready, None);
    }),
    ("progress is lost", Promise::ProgressIsKept, |history| {
        last_status(history).as_mut().unwrap().progress = None;
    }),
    ("progress goes back", Promise::ProgressIsKept, |history| {
        before_delivery(history, Event::Progress { text: "old".into(), outcome: Outcome::Done });
        followed_lease(history).progress = Some("old".into());
        last_status(history).as_mut().unwrap().progress = Some("old".into());
    }),
    ("a cancelled message is delivered", Promise::CancelHolds, |history| {
        before_delivery(history, Event::Cancel(Cancel::Removed));
    }),
    ("a worker is not told of a cancel", Promise::CancelHolds, |history| {
        let lease = followed_lease(history);
        let (tag, span) = (lease.message.tag.unwrap(), lease.received);
        history.follows.push(Follow { tag, span, event: Event::Cancel(Cancel::Marked) });
    }),
    ("a message is cancelled by nobody", Promise::CancelHolds, |history| {
        history.follows.retain(|follow| !matches!(follow.event, Event::Cancel(_)));
    }),
    ("a rescheduled message is early", Promise::NotEarly, |history| {
        before_delivery(history, Event::Reschedule { delay: HOUR, outcome: Outcome::Done });
    }),
    ("a wait hangs", Promise::WaitEndsInTime, |history| before_delivery(history, Event::Hung)),
    ("a wait gives up", Promise::WaitEndsInTime, |history| {
        let (state, is_partial) = (MessageState::Ready, false);
        let status =
            Some(Status { state, progress: None, result: None, ended_at: None, is_partial });
        before_delivery(history, Event::Got { wait: HOUR, status });
    }),
];

/// A promise is checked only if the load gives it occasion.
fn assert_has_every_kind_of_follow(history: &History) {
    let kinds = BTreeSet::from_iter(history.follows.iter().filter_map(|it| match &it.event {
        Event::Got { status: Some(status), .. } => Some(status.state.to_string()),
        Event::Cancel(Cancel::Marked) => Some("marked".into()),
        Event::Cancel(Cancel::Removed) => Some("removed".into()),
        Event::Reschedule { outcome: Outcome::Done, .. } => Some("rescheduled".into()),
        Event::Extended { cancel_requested: true } => Some("told".into()),
        _ => None,
    }));
    let states = ["delayed", "leased", "acked", "cancelled", "dead_lettered"];
    for kind in states.into_iter().chain(["marked", "removed", "rescheduled", "told"]) {
        assert!(kinds.contains(kind), "{kind} is not among {kinds:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_planted_bug_of_each_kind_is_caught() {
    let mut broker = Broker::stopped();
    broker.configure(Load::CONFIG);
    broker.start().await;
    let mut load = Load::start(&broker.url()).await;
    load.progress(3_600).await;
    load.stop().await;
    broker.restart().await;
    let sound = load.take_history(&broker.client().await).await;
    sound.assert_sound();
    assert_has_every_kind_of_follow(&sound);
    checker_senders::assert_has_every_kind_of_sender(&sound);

    for (bug, promise, plant) in BUGS.into_iter().chain(checker_senders::BUGS) {
        let mut history = sound.clone();
        plant(&mut history);
        let broken = BTreeSet::from_iter(history.breaches().iter().map(|breach| breach.promise));
        assert!(broken.contains(&promise), "{bug}: the checker found only {broken:?}");
    }
}
