//! Replicas forget the same things, whatever their own limits.

use std::ops::Range;

use super::*;
use crate::core::tests::assert_same;

const TINY: Capacity =
    Capacity { producers: 2, producer_ids: 10, outcomes: 2, ended_sweeps: 2, ..Capacity::DEFAULT };

struct Pair {
    leader: Broker,
    follower: State,
}

impl Pair {
    fn new(format: Format, leader: Capacity, follower: Capacity) -> Self {
        let mut pair = Self { leader: Broker::blank(), follower: State::default() };
        pair.leader.state.set_capacity(leader);
        pair.follower.set_capacity(follower);
        pair.commit(|txn| {
            txn.start(Secret([7; 16]));
            txn.raise_format(format);
            txn.create_queue(Q, &[]).unwrap();
        });
        pair
    }

    fn commit(&mut self, commands: impl FnOnce(&mut Txn<'_>)) {
        self.leader.jump(ms(1));
        let mut txn = self.leader.state.begin(self.leader.now);
        commands(&mut txn);
        self.follower.replay(&Commit::from_bytes(&txn.finish().unwrap().to_bytes()).unwrap());
    }

    /// Each round adds one producer, one outcome and one ended sweep.
    fn play(&mut self, rounds: Range<u8>) {
        for round in rounds {
            self.commit(|txn| {
                let queue = txn.find(Q).unwrap();
                let identity = Identity {
                    producer: [round; 16],
                    number: 0,
                    lowest_unanswered: 0,
                    first_tried_ago: None,
                };
                let entries = vec![BatchEntry::Pending(message("job"))];
                let mut batch = SendBatch { identity: Some(identity), entries };
                txn.send(queue, &mut batch, Backpressure::None, OnFull::Reject).unwrap();
                txn.receive(queue, &params(1));
                txn.start_sweep(queue, Action::Purge, Selection::All).unwrap();
            });
        }
        assert_same(&self.follower, &self.leader.state);
    }

    fn remembered(&self) -> [usize; 3] {
        let State { producers, outcomes, sweeps, .. } = &self.follower;
        [producers.excess(0, 0).count(), outcomes.notes.len(), sweeps.ended.len()]
    }
}

#[test]
fn a_follower_evicts_what_the_leader_does_and_no_more() {
    for (leader, follower, kept) in [(TINY, Capacity::default(), 2), (Capacity::default(), TINY, 5)]
    {
        let mut pair = Pair::new(Format::V2, leader, follower);
        pair.play(0..5);
        assert_eq!(pair.remembered(), [kept; 3]);
    }
}

#[test]
fn in_format_1_every_node_evicts_as_the_first_release_does() {
    let mut pair = Pair::new(Format::V1, TINY, TINY);
    pair.play(0..105);
    assert_eq!(pair.remembered(), [105, 105, 100]);

    pair.leader.jump(mins(30));
    pair.play(105..106);
    assert_eq!(pair.remembered(), [106, 1, 100]);
}
