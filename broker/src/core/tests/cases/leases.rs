//! Leases, and what their receipts may still do.

use ErrorCode::{InvalidReceipt, LeaseLimit, QueueFull, StaleReceipt};

use super::*;

#[test]
fn an_ack_from_the_holder_before_last_leaves_the_lease_alone() {
    let mut broker = Broker::with("");
    broker.send(Q, message("job"));
    let first = broker.receive_one(Q);
    broker.pass(secs(30));
    let second = broker.receive_one(Q);
    assert_eq!(refusal(broker.ack(Q, &first)), Some(StaleReceipt));
    assert_eq!(broker.depth(Q), [0, 1, 0, 0]);
    assert_eq!(broker.ack(Q, &second), Ok(Acked::Now(NOW)));
    assert_eq!(broker.ack(Q, &second), Ok(Acked::Already));
    assert_eq!(refusal(broker.ack(Q, &first)), Some(StaleReceipt));
}

#[test]
fn a_stale_receipt_among_acks_fails_alone() {
    let mut broker = Broker::with("");
    broker.flood(Q, 3, message("job"));
    let got = broker.receive(Q, 3);
    broker.release(Q, &got[1]).unwrap();
    let refusals: Vec<_> = broker
        .on(Q, |txn, id| got.iter().map(|it| refusal(txn.ack(id, it.receipt.as_ref()))).collect());
    assert_eq!(refusals, [None, Some(StaleReceipt), None]);
    assert_eq!(broker.depth(Q), [1, 0, 0, 0]);
}

#[test]
fn a_late_ack_works_but_a_late_extend_needs_room() {
    let mut broker = Broker::with("max_leased=1");
    broker.send(Q, message("slow"));
    let slow = broker.receive_one(Q);
    broker.send(Q, NewMessage { priority: 9, ..message("urgent") });
    broker.pass(secs(30));
    broker.receive_one(Q);
    assert_eq!(refusal(broker.extend(Q, &slow, secs(30))), Some(LeaseLimit));
    assert_eq!(broker.ack(Q, &slow), Ok(Acked::Now(secs(30))));
}

#[test]
fn a_job_that_extends_runs_once_and_is_back_a_period_after_it_stops() {
    let mut broker = Broker::with("visibility_timeout=2s");
    broker.send(Q, message("long"));
    let got = broker.receive_one(Q);
    for _ in 0..200 {
        broker.pass(secs(1));
        assert!(broker.receive(Q, 1).is_empty());
        broker.extend(Q, &got, secs(2)).unwrap();
    }
    broker.pass(secs(2));
    assert_eq!(broker.receive_one(Q).message.extra.receive_count, 2);
}

#[test]
fn releases_use_no_attempts() {
    let mut broker = Broker::with("max_receive_count=2");
    broker.send(Q, message("job"));
    for _ in 0..5 {
        let got = broker.receive_one(Q);
        assert_eq!(got.message.extra.receive_count, 1);
        broker.release(Q, &got).unwrap();
        assert_eq!(refusal(broker.release(Q, &got)), Some(StaleReceipt));
    }
    assert_eq!(broker.depth(Q), [1, 0, 0, 0]);
}

#[test]
fn downtime_longer_than_a_lease_uses_no_attempt() {
    let mut broker = Broker::with("");
    broker.send(Q, message("job"));
    let got = broker.receive_one(Q);
    broker.restart_after(HOUR);
    broker.pass(secs(29));
    assert!(broker.receive(Q, 1).is_empty());
    assert_eq!(broker.ack(Q, &got), Ok(Acked::Now(HOUR + secs(29))));
    assert_eq!(broker.ack(Q, &got), Ok(Acked::Already));
}

#[test]
fn a_receipt_never_matches_a_recreated_queue() {
    let mut broker = Broker::with("");
    broker.send(Q, message("old"));
    let old = broker.receive_one(Q);
    broker.txn(|txn| txn.delete_queue(Q)).unwrap();
    broker.create(Q, "");
    broker.send(Q, message("new"));
    broker.receive_one(Q);
    assert_eq!(refusal(broker.ack(Q, &old)), Some(StaleReceipt));
}

#[test]
fn a_receipt_that_was_cut_or_altered_is_invalid() {
    let mut broker = Broker::with("");
    broker.send(Q, message("job"));
    let genuine = broker.receive_one(Q).receipt.as_ref().to_vec();
    for at in 0..genuine.len() {
        let mut altered = genuine.clone();
        altered[at] ^= 1;
        for receipt in [&altered, &genuine[..at]] {
            assert_eq!(refusal(broker.on(Q, |txn, id| txn.ack(id, receipt))), Some(InvalidReceipt));
        }
    }
}

#[test]
fn an_ack_and_its_follow_ups_happen_together_or_not_at_all() {
    let mut broker = Broker::with("");
    broker.create("next", "max_messages=2");
    broker.send(Q, message("job"));
    let ack_and_send = |broker: &mut Broker, got: &Delivery, count| {
        let sends = vec![("next".to_owned(), message("step")); count];
        let result = broker.on(Q, |txn, id| {
            txn.ack_and_send(id, (got.receipt.as_ref(), None), sends, Backpressure::None)
        });
        (refusal(result), broker.info(Q).ledger.acked, broker.depth("next")[0])
    };
    let stale = broker.receive_one(Q);
    broker.pass(secs(30));
    let got = broker.receive_one(Q);
    assert_eq!(ack_and_send(&mut broker, &stale, 1), (Some(StaleReceipt), 0, 0));
    assert_eq!(ack_and_send(&mut broker, &got, 3), (Some(QueueFull), 0, 0));
    assert_eq!(ack_and_send(&mut broker, &got, 1), (None, 1, 1));
    broker.restart_after(NOW);
    assert_eq!(ack_and_send(&mut broker, &got, 1), (None, 1, 1));
}
