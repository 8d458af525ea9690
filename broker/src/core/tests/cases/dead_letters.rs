//! Failing, being dead-lettered or held, and being redriven.

use super::*;

#[test]
fn the_last_lease_ends_in_the_dead_letter_queue_though_nobody_polls() {
    let mut broker = Broker::with("max_receive_count=1");
    let id = broker.send(Q, message("job"));
    broker.receive_one(Q);
    broker.pass(secs(30));
    broker.restart_after(NOW);
    assert_eq!((broker.depth(Q), broker.depth(DLQ)), ([0; 4], [1, 0, 0, 0]));
    let dead = broker.peek(DLQ).remove(0);
    assert_eq!((dead.id, dead.extra.source.as_deref()), (id, Some(Q)));
    assert_eq!(broker.reasons(&dead), ["lease_expired"]);
}

#[test]
fn dead_letter_queues_cannot_form_a_cycle_or_be_deleted_in_use() {
    let mut broker = Broker::with("");
    for (queue, text) in [(Q, "dead_letter_queue=q"), (DLQ, "dead_letter_queue=q")] {
        assert_eq!(refusal(broker.update(queue, text)), Some(ErrorCode::InvalidArgument));
    }
    assert_eq!(refusal(broker.txn(|txn| txn.delete_queue(DLQ))), Some(ErrorCode::QueueInUse));
}

#[test]
fn a_week_old_message_gets_the_whole_ttl_of_its_dead_letter_queue() {
    let mut broker = Broker::with("");
    broker.update(DLQ, "ttl=1d on_expiry=drop").unwrap();
    broker.send(Q, message("old"));
    broker.pass(7 * DAY);
    broker.fail_all(Q);
    broker.pass(DAY - ms(1));
    assert_eq!(broker.info(DLQ).oldest_age, DAY - ms(1));
    broker.pass(ms(1));
    assert_eq!(broker.info(DLQ).ledger.expired, 1);
}

#[test]
fn ten_thousand_failures_keep_only_the_first_and_the_last_nine() {
    let mut broker = Broker::with("max_receive_count=unlimited backoff=0s");
    broker.send(Q, message("poison"));
    for attempt in 1..=10_000 {
        let (got, nack) = (broker.receive_one(Q), failure(&attempt.to_string(), Retry::Backoff));
        broker.on(Q, |txn, id| txn.nack(id, got.receipt.as_ref(), &nack)).unwrap();
    }
    broker.restart_after(NOW);
    let poison = broker.peek(Q).remove(0);
    let kept = [1].into_iter().chain(9_992..=10_000).map(|attempt| attempt.to_string());
    assert_eq!(broker.reasons(&poison), Vec::from_iter(kept));
    assert_eq!((poison.failures_left_out(), broker.blobs.len()), (9_990, 11));
}

#[test]
fn a_full_dead_letter_queue_holds_messages_until_it_has_room() {
    let mut broker = Broker::with("ordered=true");
    broker.update(DLQ, "max_messages=1 overflow=drop-oldest").unwrap();
    for body in ["first", "second", "third"] {
        broker.send(Q, message(body));
        broker.fail_all(Q);
    }
    assert_eq!(broker.depth(Q), [0, 0, 0, 2]);
    broker.work_off(DLQ, 1);
    broker.pass(NOW);
    assert_eq!(broker.receive_bodies(DLQ), ["second"]);
    assert_eq!((broker.depth(Q), broker.info(DLQ).ledger.dropped), ([0, 0, 0, 1], 0));
}

#[test]
fn a_redrive_gets_on_when_both_queues_are_full_of_failures() {
    let mut broker = Broker::with("max_messages=3 overflow=drop-oldest");
    broker.update(DLQ, "max_messages=3").unwrap();
    for body in ["dead", "held"] {
        broker.flood(Q, 3, message(body));
        broker.fail_all(Q);
    }
    assert_eq!(broker.redrive(DLQ, NOW).state, SweepState::Done);
    assert_eq!(broker.receive_bodies(Q), ["dead"; 3]);
    assert_eq!(broker.receive_bodies(DLQ), ["held"; 3]);
}

#[test]
fn a_blocked_redrive_wakes_for_room_that_a_purge_makes() {
    let mut broker = Broker::with("max_messages=1");
    broker.send(Q, message("dead"));
    broker.fail_all(Q);
    broker.send(Q, message("in the way"));
    let redrive = broker.redrive(DLQ, NOW);
    broker.pass(DAY);
    assert_eq!(broker.progress(&redrive), (SweepState::Blocked, 0));
    broker.purge(Q);
    broker.pass(NOW);
    assert_eq!(broker.receive_bodies(Q), ["dead"]);
}

#[test]
fn a_paced_redrive_outlives_a_restart_and_ends_though_its_messages_fail_again() {
    let mut broker = Broker::with("");
    broker.flood(Q, 10, message("poison"));
    broker.fail_all(Q);
    let redrive = broker.redrive(DLQ, secs(1));
    broker.pass(secs(3));
    broker.restart_after(HOUR);
    broker.pass(NOW);
    assert_eq!(broker.progress(&redrive), (SweepState::Running, 5));
    let again = broker.peek(Q).remove(0);
    assert_eq!((again.extra.receive_count, broker.reasons(&again)), (0, vec!["failed".into()]));
    for _ in 0..10 {
        broker.fail_all(Q);
        broker.pass(secs(1));
    }
    assert_eq!(broker.progress(&redrive), (SweepState::Done, 10));
    assert_eq!(broker.depth(DLQ), [10, 0, 0, 0]);
}

#[test]
fn a_dead_letter_queue_has_the_owner_of_its_source() {
    assert_eq!(Broker::with("owner=billing").info(DLQ).owner.as_deref(), Some("billing"));
}
