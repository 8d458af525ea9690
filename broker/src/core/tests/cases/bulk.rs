//! Large queues: work on them comes in slices, and looking at them changes nothing.

use super::*;

const MANY: u64 = 6_000;

fn stored(broker: &Broker) -> u64 {
    broker.state.queues.values().map(|queue| queue.len()).sum()
}

#[test]
fn bulk_work_leaves_room_for_the_timers_of_another_queue() {
    let starts: [fn(&mut Broker); 3] = [
        |broker| _ = broker.purge(Q),
        |broker| _ = broker.update(Q, "ttl=1ms on_expiry=drop").unwrap(),
        |broker| broker.txn(|txn| txn.delete_queue(Q)).unwrap(),
    ];
    for start in starts {
        let mut broker = Broker::with("");
        broker.flood(Q, MANY as usize, message("job"));
        broker.create("other", "");
        broker.send("other", NewMessage { due: Due::After(secs(1)), ..message("timely") });
        start(&mut broker);
        broker.jump(secs(1));
        broker.txn(|txn| txn.run_timers());
        assert_eq!(broker.work_off("other", 1), Some(NOW));
        assert!((MANY / 2..MANY).contains(&stored(&broker)));
        broker.pass(NOW);
        assert_eq!((stored(&broker), broker.blobs.len()), (0, 0));
    }
}

#[test]
fn queues_with_more_chores_than_one_commit_holds_take_turns() {
    let mut broker = Broker::with("");
    for queue in ["a", "b", "c", "d", "e"] {
        broker.create(queue, "ttl=1s");
        broker.flood(queue, 3_000, message("job"));
    }
    broker.send(Q, NewMessage { due: Due::After(secs(2)), ..message("timely") });
    broker.jump(secs(2));
    for is_delivered in [false, true] {
        broker.txn(|txn| txn.run_timers());
        assert_eq!(broker.work_off(Q, 1).is_some(), is_delivered);
    }
}

#[test]
fn a_large_redrive_comes_in_slices_and_keeps_the_order() {
    let mut broker = Broker::with("");
    broker.flood(Q, MANY as usize, NewMessage { ttl: Some(secs(1)), ..message("job") });
    broker.pass(secs(1));
    let redrive = broker.redrive(DLQ, NOW);
    assert!(redrive.swept < MANY / 2);
    broker.pass(NOW);
    assert_eq!(broker.progress(&redrive), (SweepState::Done, MANY));
    assert!(broker.receive(Q, usize::MAX).is_sorted_by_key(|got| got.message.id));
}

#[test]
fn a_checkpoint_follows_the_few_messages_that_stay_and_not_the_many_that_passed() {
    let mut broker = Broker::with("");
    for _ in 0..10 {
        broker.send(Q, NewMessage { due: Due::After(DAY), ..message("stays") });
        broker.flood(Q, 1_000, message("passes"));
        broker.checkpoint();
        broker.work_off(Q, 1_000);
    }
    broker.checkpoint();
    assert_eq!(broker.blobs.len(), 10);
    assert!(broker.parts.values().map(Vec::len).sum::<usize>() < 1_000);
}

#[test]
fn a_restart_keeps_the_order_and_the_figures_of_a_backlog() {
    let mut broker = Broker::with("");
    broker.flood(Q, MANY as usize, message("job"));
    broker.work_off(Q, 300);
    let before = broker.info(Q);
    broker.restart_after(NOW);
    let after = broker.info(Q);
    assert_eq!(after, QueueInfo { activity: after.activity, ..before });
    assert!(broker.receive(Q, usize::MAX).is_sorted_by_key(|got| got.message.id));
}

#[test]
fn a_scan_of_a_deep_queue_comes_in_parts_unless_it_is_for_an_id() {
    let mut broker = Broker::with("");
    broker.flood(Q, 20_000, message("job"));
    let last = broker.send(Q, NewMessage { due: Due::After(DAY), ..message("last") });
    let mut scan = |from, id, state| {
        let scan = Scan { from, end: Seq(20_001), id, state, ..Scan::all(10) };
        let Scanned { found, next } = broker.on(Q, |txn, id| txn.scan(id, scan)).unwrap();
        (found.iter().map(|(_, message)| message.id).collect::<Vec<_>>(), next)
    };
    assert_eq!(scan(Seq(0), Some(last), None), (vec![last], None));
    let (found, next) = scan(Seq(0), None, Some(MessageState::Delayed));
    assert_eq!(found, []);
    assert_eq!(scan(next.unwrap(), None, Some(MessageState::Delayed)), (vec![last], None));
}

#[test]
fn looking_changes_nothing_even_when_timers_are_overdue() {
    let mut broker = Broker::with("ttl=1m");
    broker.flood(Q, 3, message("job"));
    broker.receive_one(Q);
    broker.checkpoint();
    let (saved, last_commit) = (broker.parts.clone(), broker.state.last_commit());
    broker.jump(HOUR);
    assert_eq!(broker.peek(Q).len(), 3);
    broker.txn(|txn| (txn.queue_infos(), txn.sweeps()));
    broker.checkpoint();
    assert_eq!((broker.parts, broker.state.last_commit()), (saved, last_commit));
}
