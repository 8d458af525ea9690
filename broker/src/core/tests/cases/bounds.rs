//! What happens at each bound: a queue's own, and those on what the broker remembers.

use ErrorCode::*;

use super::*;
use crate::core::{
    change::Change,
    producers::RememberedSend,
    receipts::{Claim, Outcome, Outcomes},
};

#[test]
fn a_bound_of_zero_admits_nothing_and_removes_nothing() {
    for bound in ["max_messages=0", "max_bytes=0"] {
        let mut broker = Broker::with("overflow=drop-oldest");
        broker.send(Q, message("kept"));
        broker.update(Q, bound).unwrap();
        assert_eq!(refusal(broker.try_send(Q, message(""))), Some(QueueFull));
        assert_eq!(broker.receive_bodies(Q), ["kept"]);
    }
}

#[test]
fn drop_oldest_takes_only_ready_messages_and_none_in_vain() {
    let mut broker = Broker::with("max_bytes=10 overflow=drop-oldest");
    for body in ["leased", "ab", "cd"] {
        broker.send(Q, message(body));
    }
    broker.receive_one(Q);
    assert_eq!(refusal(broker.try_send(Q, message("large"))), Some(QueueFull));
    broker.send(Q, message("ef"));
    assert_eq!(broker.receive_bodies(Q), ["cd", "ef"]);
}

#[test]
fn queue_full_names_the_bound_that_was_met() {
    for (settings, bound) in [("max_messages=2", "max_messages"), ("max_bytes=8", "max_bytes")] {
        let mut broker = Broker::with(settings);
        broker.send(Q, message("job"));
        let got = broker.receive_one(Q);
        let sends = vec![(Q.to_owned(), message("job")); 3];
        let result = broker.on(Q, |txn, id| {
            txn.ack_and_send(id, (got.receipt.as_ref(), None), sends, Backpressure::None)
        });
        let error = result.unwrap_err();
        assert!(error.message().contains(bound) && error.retry_after().is_some(), "{error}");
    }
}

#[test]
fn refusals_are_made_durable_within_a_second() {
    let mut broker = Broker::with("max_messages=0");
    broker.flood(Q, 3, message("refused"));
    broker.pass(secs(1));
    broker.restart_after(NOW);
    assert_eq!(broker.info(Q).ledger.rejected, 3);
}

#[test]
fn an_outcome_is_remembered_for_fifteen_minutes_at_least_and_thirty_at_most() {
    for work in [NOW, mins(15) - ms(1), mins(15), HOUR] {
        let mut broker = Broker::with("visibility_timeout=2h");
        broker.flood(Q, 2, message("job"));
        let [acked, purged] = [broker.receive_one(Q), broker.receive_one(Q)];
        broker.pass(work);
        broker.ack(Q, &acked).unwrap();
        broker.purge(Q);
        broker.restart_after(mins(15));
        assert_eq!(broker.ack(Q, &acked), Ok(Acked::Already));
        assert_eq!(refusal(broker.ack(Q, &purged)), Some(StaleReceipt));
        broker.pass(mins(15));
        assert_eq!(refusal(broker.ack(Q, &acked)), Some(ReceiptExpired));
        assert_eq!(refusal(broker.ack(Q, &purged)), Some(ReceiptExpired));
    }
}

#[test]
fn an_outcome_that_is_crowded_out_is_never_taken_for_an_ack() {
    let mut broker = Broker::with("");
    broker.send(Q, message("job"));
    let (delivered, queue) = (broker.receive_one(Q).message, QueueId(0));
    let mut outcomes = Outcomes::default();
    for seq in 0..=250_000 {
        outcomes.note_end((queue, Seq(seq)), &delivered, None, Time(0));
    }
    outcomes.forget(outcomes.excess(Capacity::default().outcomes, Time(0)).count());
    let claim = |seq| Claim { queue, seq: Seq(seq), delivery: 1, issued: Time(0) };
    assert!(outcomes.of(claim(0), Time(0)) == Outcome::Forgotten);
    assert!(outcomes.of(claim(1), Time(0)) == Outcome::EndedOtherwise);
}

#[test]
fn at_the_bound_on_keys_new_ones_are_refused_and_none_is_forgotten() {
    let keyed = |key: &str| NewMessage { idempotency_key: Some(key.into()), ..message("job") };
    let mut broker = Broker::with("");
    broker.state.key_count = 999_999;
    let id = broker.send(Q, keyed("last"));
    assert_eq!(refusal(broker.try_send(Q, keyed("one more"))), Some(TooManyKeys));
    assert_eq!(broker.try_send(Q, keyed("last")), Ok(Sent { id, duplicate: true }));
    broker.send(Q, message("needs no key"));
    broker.pass(mins(5) + secs(1));
    broker.send(Q, keyed("one more"));
}

#[test]
fn a_queue_and_its_dead_letter_queue_must_both_fit_the_bound_on_queues() {
    let mut broker = Broker::with("");
    broker.txn(|txn| {
        (3..10_000).for_each(|n| _ = txn.create_queue(&format!("{n}.dlq"), &[]).unwrap());
        assert_eq!(refusal(txn.create_queue("last", &[])), Some(TooManyQueues));
        assert_eq!(refusal(txn.find("last.dlq")), Some(QueueNotFound));
        txn.create_queue("last", &settings("dead_letter_queue=q.dlq")).unwrap();
    });
    assert_eq!(refusal(broker.update(Q, "dead_letter_queue=new")), Some(TooManyQueues));
}

/// The first try of a producer's call, before which none has been answered.
fn call(producer: u128, number: u64) -> Identity {
    Identity {
        producer: producer.to_be_bytes(),
        number,
        lowest_unanswered: 0,
        first_tried_ago: None,
    }
}

/// Has the broker remember calls of a thousand entries each, without the cost of sending them.
fn remember(broker: &mut Broker, calls: impl Iterator<Item = Identity>) {
    let answers =
        calls.map(|identity| Box::new(RememberedSend { identity, ids: vec![None; 1_000] }));
    broker.txn(|txn| answers.for_each(|answer| txn.record(Change::SendRemembered(answer))));
}

#[test]
fn a_forgotten_producer_is_told_that_the_outcome_of_its_repeat_is_unknown() {
    let mut broker = Broker::with("");
    let send = |broker: &mut Broker, call, first_tried_ago| {
        refusal(broker.send_batch(Q, Some(Identity { first_tried_ago, ..call }), vec![message("")]))
    };
    assert_eq!(send(&mut broker, call(0, 0), None), None);
    broker.pass(secs(1));
    remember(&mut broker, (1..=1_000).map(|producer| call(producer, 0)));
    broker.restart_after(HOUR);
    assert_eq!(send(&mut broker, call(0, 0), Some(HOUR + secs(1))), Some(OutcomeUnknown));
    assert_eq!(broker.depth(Q)[0], 1);
    // This was first tried long after anything that was forgotten.
    assert_eq!(send(&mut broker, call(0, 1), Some(secs(1))), None);
}

#[test]
fn a_producer_may_run_only_so_far_past_its_oldest_unanswered_call() {
    let mut broker = Broker::with("");
    remember(&mut broker, (0..100).map(|number| call(1, number)));
    let mut send = |call| refusal(broker.send_batch(Q, Some(call), vec![message("job")]));
    assert_eq!(send(call(1, 100)), Some(Overloaded));
    assert_eq!(send(Identity { lowest_unanswered: 1, ..call(1, 100) }), None);
}

#[test]
fn settings_that_contradict_each_other_change_nothing() {
    let mut broker = Broker::with("ordered=true");
    let before = broker.txn(|txn| txn.queue_infos());
    for (text, culprit) in [
        ("dead_letter_queue=new backoff=2m max_backoff=1m", "max_backoff"),
        ("dead_letter_queue=new ordered=true max_leased_per_group=2", "max_leased_per_group"),
        ("ttl=1h max_receive_count=0", "max_receive_count"),
    ] {
        let created = broker.txn(|txn| txn.create_queue("other", &settings(text)));
        for error in [created.unwrap_err(), broker.update(Q, text).unwrap_err()] {
            assert!(
                error.code() == InvalidArgument && error.message().contains(culprit),
                "{error}"
            );
        }
    }
    assert_eq!(refusal(broker.txn(|txn| txn.create_queue(Q, &[]))), Some(QueueExists));
    assert_eq!(broker.txn(|txn| txn.queue_infos()), before);
}

#[test]
fn a_receive_takes_no_more_than_fits_a_frame() {
    let mut broker = Broker::with("");
    let size = leaseq_proto::limits::BODY_BYTES as u32;
    broker.flood(Q, 3, NewMessage { size, ..message("large") });
    assert_eq!(broker.receive(Q, 3).len(), 1);
}
