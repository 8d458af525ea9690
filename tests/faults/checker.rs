//! The history checker must notice each kind of bug. Each is planted in a real history.

use std::{collections::BTreeSet, time::Duration};

use crate::harness::{
    history::{History, Lease, Load, Outcome, Promise, Verb},
    *,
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

type Bug = (&'static str, Promise, fn(&mut History));

const BUGS: [Bug; 12] = [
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
];

#[tokio::test(flavor = "multi_thread")]
async fn a_planted_bug_of_each_kind_is_caught() {
    let mut broker = Broker::stopped();
    broker.configure(Load::CONFIG);
    broker.start().await;
    let mut load = Load::start(&broker.url()).await;
    load.progress(3_000).await;
    load.stop().await;
    broker.restart().await;
    let sound = load.take_history(&broker.client().await).await;
    sound.assert_sound();

    for (bug, promise, plant) in BUGS {
        let mut history = sound.clone();
        plant(&mut history);
        let broken = BTreeSet::from_iter(history.breaches().iter().map(|breach| breach.promise));
        assert!(broken.contains(&promise), "{bug}: the checker found only {broken:?}");
    }
}
