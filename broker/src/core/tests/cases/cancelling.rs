//! A cancel against each thing that it can race with.

use super::*;

/// A broker with one message, which is leased and has been cancelled.
fn cancelled_while_running(settings: &str) -> (Broker, BlobId, Delivery) {
    let mut broker = Broker::with(&format!("retention=1d {settings}"));
    let id = broker.send(Q, message("job"));
    let got = broker.receive_one(Q);
    assert_eq!(broker.cancel(Q, id), Ok(Cancelled { id, is_running: true }));
    (broker, id, got)
}

#[test]
fn a_waiting_message_goes_at_once_and_cancelling_again_succeeds() {
    let mut broker = Broker::with("retention=1d");
    let id = broker.send(Q, message("job"));
    for _ in 0..2 {
        assert_eq!(broker.cancel(Q, id), Ok(Cancelled { id, is_running: false }));
    }
    let info = broker.info(Q);
    assert_eq!((info.depth, info.ledger.purged, info.cancelled), ([0; 4], 1, 1));
    assert_eq!(broker.exit(Q, id), Some(Exit::Cancelled));
}

#[test]
fn an_ack_after_a_cancel_counts_and_a_cancel_after_an_ack_is_too_late() {
    let (mut broker, id, got) = cancelled_while_running("");
    broker.ack(Q, &got).unwrap();
    assert_eq!(broker.exit(Q, id), Some(Exit::Acked));
    assert_eq!(refusal(broker.cancel(Q, id)), Some(ErrorCode::MessageEnded));
}

#[test]
fn every_other_end_of_the_lease_leaves_it_cancelled_even_on_its_last_attempt() {
    let ends: [fn(&mut Broker, &Delivery); 5] = [
        |broker, got| _ = broker.nack(Q, got, Retry::Backoff).unwrap(),
        |broker, got| _ = broker.nack(Q, got, Retry::Never).unwrap(),
        |broker, got| broker.release(Q, got).unwrap(),
        |broker, _| broker.pass(HOUR),
        |broker, _| {
            broker.restart_after(HOUR);
            broker.pass(HOUR);
        },
    ];
    for (end, attempts) in ends.into_iter().flat_map(|end| [(end, 1), (end, 5)]) {
        let (mut broker, id, got) =
            cancelled_while_running(&format!("max_receive_count={attempts}"));
        end(&mut broker, &got);
        assert_eq!(broker.exit(Q, id), Some(Exit::Cancelled));
        assert_eq!([broker.depth(Q), broker.depth(DLQ)], [[0; 4]; 2]);
    }
}

#[test]
fn its_slot_stays_taken_and_its_worker_is_told_also_after_a_restart() {
    let (mut broker, _, got) = cancelled_while_running("max_leased=1");
    broker.send(Q, message("next"));
    broker.restart_after(mins(1));
    assert!(broker.receive(Q, 1).is_empty());
    assert!(broker.on(Q, |txn, id| txn.is_cancelled(id, got.receipt.as_ref())));
    broker.release(Q, &got).unwrap();
    assert_eq!(broker.receive_bodies(Q), ["next"]);
}

#[test]
fn a_restore_does_not_bring_a_cancelled_message_back() {
    let (mut broker, ..) = cancelled_while_running("");
    let wall_ms = broker.now.wall_ms + 1;
    broker.txn(|txn| txn.begin_epoch(Secret([9; 16]), wall_ms));
    assert_eq!(broker.depth(Q), [0; 4]);
}

#[test]
fn a_dead_letter_is_cancelled_before_or_after_a_redrive_reaches_it() {
    let mut broker = Broker::with("retention=1d");
    let ids = ["moved", "not yet"].map(|body| broker.send(Q, message(body)));
    broker.fail_all(Q);
    let redrive = broker.redrive(DLQ, mins(1));
    for id in ids {
        broker.cancel(Q, id).unwrap();
        assert_eq!(broker.exit(Q, id), Some(Exit::Cancelled));
    }
    broker.pass(HOUR);
    assert_eq!(broker.progress(&redrive), (SweepState::Done, 1));
    assert_eq!([broker.depth(Q), broker.depth(DLQ)], [[0; 4]; 2]);
}
