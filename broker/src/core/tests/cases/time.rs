//! Delays, ttl and ages.

use super::*;

fn delayed(delay: Duration) -> NewMessage {
    NewMessage { due: Due::After(delay), ..message("later") }
}

fn ages(broker: &mut Broker) -> (Duration, Duration) {
    let info = broker.info(Q);
    (info.oldest_age, info.oldest_ready_age)
}

#[test]
fn a_delay_of_a_month_is_kept_exactly_over_a_restart() {
    let mut broker = Broker::with("visibility_timeout=1s");
    broker.send(Q, delayed(30 * DAY));
    broker.pass(10 * DAY);
    broker.restart_after(DAY);
    broker.pass(19 * DAY - ms(1));
    assert!(broker.receive(Q, 1).is_empty());
    broker.pass(ms(1));
    assert_eq!(broker.work_off(Q, 1), Some(NOW));
    assert_eq!((broker.depth(Q), broker.state.next_wake()), ([0; 4], None));
}

#[test]
fn a_delayed_message_has_no_age_until_it_is_due() {
    let mut broker = Broker::with("");
    broker.send(Q, delayed(10 * HOUR));
    broker.pass(10 * HOUR - ms(1));
    assert_eq!(ages(&mut broker), (NOW, NOW));
    broker.pass(mins(1) + ms(1));
    assert_eq!(ages(&mut broker), (mins(1), mins(1)));
}

#[test]
fn one_failing_message_among_healthy_ones_keeps_the_oldest_age_rising() {
    let mut broker = Broker::with("max_receive_count=unlimited");
    broker.send(Q, message("poison"));
    for minute in 0..10 {
        broker.flood(Q, 5, message("job"));
        let poison = broker.receive_one(Q);
        broker.nack(Q, &poison, Retry::After(mins(1))).unwrap();
        broker.work_off(Q, 5);
        assert_eq!(ages(&mut broker), (mins(minute), NOW));
        broker.pass(mins(1));
    }
}

#[test]
fn a_starved_priority_shows_in_both_ages() {
    let mut broker = Broker::with("");
    broker.send(Q, message("low"));
    for _ in 0..10 {
        broker.send(Q, NewMessage { priority: 1, ..message("high") });
        assert_eq!(broker.work_off(Q, 1), Some(NOW));
        broker.pass(mins(1));
    }
    assert_eq!(ages(&mut broker), (mins(10), mins(10)));
}

#[test]
fn a_step_of_the_wall_clock_moves_no_lease_and_no_age() {
    for step in [-3_600_000, 3_600_000] {
        let mut broker = Broker::with("");
        broker.send(Q, message("job"));
        broker.receive_one(Q);
        broker.now.wall_ms = broker.now.wall_ms.strict_add_signed(step);
        broker.txn(|txn| txn.run_timers());
        broker.pass(secs(29));
        assert_eq!((broker.depth(Q), ages(&mut broker).0), ([0, 1, 0, 0], secs(29)));
        broker.pass(secs(1));
        assert_eq!(broker.depth(Q), [1, 0, 0, 0]);
    }
}

#[test]
fn a_ttl_waits_for_a_running_lease() {
    let mut broker = Broker::with("ttl=10s");
    broker.flood(Q, 2, message("job"));
    broker.receive_one(Q);
    broker.pass(secs(29));
    assert_eq!((broker.depth(Q), broker.depth(DLQ)[0]), ([0, 1, 0, 0], 1));
    broker.pass(secs(1));
    let reasons: Vec<_> = broker.peek(DLQ).iter().map(|dead| broker.reasons(dead)).collect();
    assert_eq!(reasons, [vec!["ttl_expired"], vec!["lease_expired", "ttl_expired"]]);
    let Ledger { moved_out, expired, .. } = broker.info(Q).ledger;
    assert_eq!((moved_out, expired), (2, 0));
}

#[test]
fn a_ttl_finer_than_the_clock_is_rounded_up() {
    let mut broker = Broker::with("ttl=1500us");
    broker.send(Q, message("job"));
    assert_eq!(broker.state.next_wake(), Some(Time(2)));
}
