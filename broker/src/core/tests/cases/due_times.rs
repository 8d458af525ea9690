//! Times of day, debouncing and rescheduling.

use super::*;

fn at(broker: &Broker, after: Duration) -> Due {
    Due::At { wall_ms: broker.now.wall_ms + after.as_millis() as u64 }
}

fn debounced(body: &'static str) -> NewMessage {
    let (key, debounce_max) = ("k".into(), Some(secs(25)));
    let unique = Unique { key, max_copies: 1, count_running: false, replace: true, debounce_max };
    NewMessage { due: Due::After(secs(10)), unique: Some(unique.into()), ..message(body) }
}

#[test]
fn a_time_of_day_holds_through_downtime_that_broker_time_does_not_count() {
    let mut broker = Broker::with("");
    broker.send(Q, NewMessage { due: at(&broker, HOUR), ..message("at") });
    broker.send(Q, NewMessage { due: Due::After(HOUR), ..message("after") });
    broker.now.wall_ms += mins(50).as_millis() as u64;
    broker.restart_after(NOW);

    broker.pass(mins(10) - ms(1));
    assert!(broker.receive(Q, 9).is_empty());
    broker.pass(ms(1));
    assert_eq!(broker.receive_bodies(Q), ["at"]);
}

#[test]
fn a_time_that_has_passed_is_too_far_off_or_is_past_the_ttl_is_refused() {
    let mut broker = Broker::with("");
    let past = Due::At { wall_ms: broker.now.wall_ms - 3_000 };
    for (due, ttl) in
        [(past, None), (Due::At { wall_ms: u64::MAX }, None), (at(&broker, HOUR), Some(HOUR))]
    {
        let sent = broker.try_send(Q, NewMessage { due, ttl, ..message("never") });
        assert_eq!(refusal(sent), Some(ErrorCode::InvalidArgument));

        let key = MessageKey::Id(broker.send(Q, NewMessage { ttl, ..message("now") }));
        let moved = broker.on(Q, |txn, id| txn.reschedule_message(id, &key, due));
        assert_eq!(refusal(moved), Some(ErrorCode::InvalidArgument));
        assert_eq!(broker.receive_bodies(Q), ["now"]);
    }
}

#[test]
fn each_debounced_send_starts_the_delay_again_up_to_the_longest() {
    let mut broker = Broker::with("retention=1d");
    let mut ids = Vec::new();
    for body in ["at 0", "at 8", "at 16"] {
        ids.push(broker.send(Q, debounced(body)));
        broker.pass(secs(8));
        assert_eq!(broker.depth(Q), [0, 0, 1, 0]);
    }
    broker.pass(secs(1));
    assert_eq!(broker.receive_bodies(Q), ["at 16"]);

    let Entry::Finished(first, _) = broker.get(Q, ids[0]).unwrap().entry else { panic!() };
    assert_eq!(broker.decode::<Completion>(first.completion.id).replaced_by, Some(ids[1]));
}

#[test]
fn rescheduling_cuts_a_backoff_short_and_is_refused_while_leased() {
    let mut broker = Broker::with("backoff=10m");
    let key = MessageKey::Id(broker.send(Q, message("job")));
    let run_now = |broker: &mut Broker| {
        broker.on(Q, |txn, id| txn.reschedule_message(id, &key, Due::default()))
    };
    let got = broker.receive_one(Q);
    assert_eq!(refusal(run_now(&mut broker)), Some(ErrorCode::MessageNotWaiting));

    broker.nack(Q, &got, Retry::Backoff).unwrap();
    run_now(&mut broker).unwrap();
    assert_eq!(broker.receive_one(Q).message.extra.receive_count, 2);
}

#[test]
fn a_time_is_shown_the_same_however_the_clocks_were_read_and_after_a_restart() {
    let mut broker = Broker::with("");
    let id = broker.send(Q, NewMessage { due: Due::After(HOUR), ..message("a") });
    let shown = |broker: &mut Broker| {
        let Found { entry: Entry::Unfinished(_, it), at, .. } = broker.get(Q, id).unwrap() else {
            panic!("it has ended")
        };
        it.ready_at_wall_ms(at)
    };
    let first = shown(&mut broker);

    broker.now.wall_ms += 1;
    assert_eq!(shown(&mut broker), first);
    broker.restart_after(mins(1));
    assert_eq!(shown(&mut broker), first);
    broker.now.wall_ms += 5_000;
    assert_eq!(shown(&mut broker), first + 5_001, "the wall clock was set");
}
