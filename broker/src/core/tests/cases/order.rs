//! Who goes first, and the limits on how many go at all.

use super::*;

#[test]
fn a_group_waits_for_its_head_to_retry_while_others_flow() {
    let mut broker = Broker::with("ordered=true");
    for (group, body) in [("a", "a1"), ("a", "a2"), ("b", "b1")] {
        broker.send(Q, in_group(group, body));
    }
    let a1 = broker.receive_one(Q);
    broker.nack(Q, &a1, Retry::Backoff).unwrap();
    assert_eq!(broker.receive_bodies(Q), ["b1"]);
    broker.pass(secs(10));
    assert_eq!(broker.receive_bodies(Q), ["a1"]);
}

#[test]
fn a_run_takes_a_group_in_order_as_far_as_it_is_ready_and_then_blocks_it() {
    let mut broker = Broker::with("ordered=true");
    let a1 = broker.send(Q, in_group("a", "a1"));
    let b1 = broker.send(Q, in_group("b", "b1"));
    let a2 = broker.send(Q, NewMessage { priority: 9, ..in_group("a", "a2") });
    broker.send(Q, NewMessage { due: Due::After(HOUR), ..in_group("a", "a3") });
    broker.send(Q, in_group("a", "a4"));
    let in_runs = |broker: &mut Broker| {
        broker.on(Q, |txn, id| {
            txn.receive(id, &ReceiveParams { runs: Runs::Exclusive, ..params(10) })
        })
    };

    let first = in_runs(&mut broker);
    assert_eq!(Vec::from_iter(first.iter().map(|it| it.message.id)), [a1, a2, b1]);
    broker.nack(Q, &first[0], Retry::After(Duration::ZERO)).unwrap();
    assert!(in_runs(&mut broker).is_empty(), "a2 is still running");
    broker.nack(Q, &first[1], Retry::After(Duration::ZERO)).unwrap();
    assert_eq!(Vec::from_iter(in_runs(&mut broker).iter().map(|it| it.message.id)), [a1, a2]);
}

#[test]
fn only_an_overlapping_run_takes_a_head_again_while_later_messages_are_leased() {
    let mut broker = Broker::with("ordered=true");
    let [a1, _, _] = ["a1", "a2", "a3"].map(|body| broker.send(Q, in_group("a", body)));
    let take = |broker: &mut Broker, runs, most| {
        broker.on(Q, |txn, id| txn.receive(id, &ReceiveParams { runs, ..params(most) }))
    };
    let first = take(&mut broker, Runs::Overlapping, 3);
    broker.release(Q, &first[2]).unwrap();
    assert!(take(&mut broker, Runs::Overlapping, 3).is_empty(), "a3 may not pass a1 and a2");
    broker.release(Q, &first[0]).unwrap();
    assert!([Runs::No, Runs::Exclusive].iter().all(|&it| take(&mut broker, it, 3).is_empty()));

    let b1 = broker.send(Q, in_group("b", "b1"));

    let again = take(&mut broker, Runs::Overlapping, 10);
    assert_eq!(Vec::from_iter(again.iter().map(|it| it.message.id)), [a1, b1]);
}

#[test]
fn priority_ranks_groups_but_never_reorders_an_ordered_one() {
    let mut broker = Broker::with("ordered=true");
    for (group, body, priority) in [("a", "a1", 0), ("a", "a2", 9), ("b", "b1", 5)] {
        broker.send(Q, NewMessage { priority, ..in_group(group, body) });
    }
    assert_eq!(broker.receive_bodies(Q), ["b1", "a1"]);
    broker.update(Q, "ordered=false").unwrap();
    assert_eq!(broker.receive_bodies(Q), ["a2"]);
}

#[test]
fn one_tenants_flood_takes_every_worker_but_does_not_delay_another() {
    let mut broker = Broker::with("");
    broker.flood(Q, 100_000, in_group("large", "flood"));
    assert_eq!(broker.receive(Q, 200).len(), 200);
    let id = broker.send(Q, in_group("small", "one"));
    assert!(broker.receive(Q, 2).iter().any(|got| got.message.id == id));
}

#[test]
fn messages_that_are_backing_off_use_none_of_max_leased() {
    let mut broker = Broker::with("max_leased=2");
    broker.flood(Q, 3, message("job"));
    for got in broker.receive(Q, 3) {
        broker.nack(Q, &got, Retry::After(HOUR)).unwrap();
    }
    assert_eq!(broker.receive(Q, 3).len(), 1);
}

#[test]
fn no_window_holds_more_deliveries_than_the_rate_even_over_a_restart() {
    let mut broker = Broker::with("rate_limit=50/s");
    broker.flood(Q, 200, message("call"));
    assert_eq!(broker.receive(Q, 1).len(), 1);
    broker.pass(ms(900));
    assert_eq!(broker.receive(Q, 200).len(), 49);
    broker.restart_after(ms(200));
    broker.pass(NOW);
    assert_eq!(broker.receive(Q, 200).len(), 1);
    assert_eq!(broker.state.next_wake(), Some(Time(1_901)));
}

#[test]
fn polls_are_woken_for_the_rate_limit_even_if_the_timers_are_late() {
    let mut broker = Broker::with("rate_limit=1/s max_messages=2");
    broker.flood(Q, 2, message("call"));
    broker.receive_one(Q);
    broker.try_send(Q, message("refused")).unwrap_err();
    broker.jump(secs(2));
    // This commits the count of refusals, and so edits the queue after polls have been served.
    broker.txn(|_| ());
    let is_stirred = broker.on(Q, |txn, id| {
        txn.run_timers();
        txn.take_woken().contains(&Condition::Ready(id))
    });
    assert!(is_stirred);
}

#[test]
fn retries_are_spread_over_the_second_half_of_their_backoff() {
    let mut broker = Broker::with("backoff=10s");
    broker.flood(Q, 1_000, message("job"));
    for got in broker.receive(Q, 1_000) {
        broker.nack(Q, &got, Retry::Backoff).unwrap();
    }
    let ready = [4_999, 2_501, 2_500].map(|wait| {
        broker.pass(ms(wait));
        broker.depth(Q)[0]
    });
    assert!(matches!(ready, [0, 400..600, 1_000]), "{ready:?}");
}
