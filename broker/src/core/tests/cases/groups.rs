//! One group's rate, bound and pause leave the other groups alone.

use leaseq_proto::limits;

use super::*;

impl Broker {
    fn pause_group(&mut self, group: &str, pause: Pause) {
        self.on(Q, |txn, id| txn.pause_group(id, group, pause)).unwrap();
    }

    fn override_group(&mut self, group: &str, text: &str) -> Result<Group> {
        self.on(Q, |txn, id| txn.override_group(id, group, &settings(text), OtherOverrides::Keep))
    }

    fn received_of(&mut self, body: &str) -> usize {
        self.receive_bodies(Q).iter().filter(|it| *it == body).count()
    }
}

#[test]
fn a_groups_rate_holds_in_every_window_and_through_a_restart() {
    let mut broker = Broker::with("rate_limit_per_group=5/s");
    broker.override_group("large", "rate_limit_per_group=20/s").unwrap();
    broker.flood(Q, 200, in_group("small", "small"));
    broker.flood(Q, 500, in_group("large", "large"));
    let mut times = [Vec::new(), Vec::new()];
    for step in 0..1_000 {
        for got in broker.receive(Q, 1 + step % 2) {
            times[usize::from(broker.body(&got.message) == "large")].push(broker.now.time);
        }
        if step % 97 == 0 { broker.restart_after(ms(10)) } else { broker.pass(ms(10)) }
    }
    for (times, rate) in times.iter().zip([5, 20]) {
        assert!(times.windows(rate + 1).all(|it| it[rate].since(it[0]) > secs(1)));
        assert!(times.len() >= rate * 10 * 95 / 100, "{} at {rate}/s", times.len());
    }
}

#[test]
fn a_group_that_empties_keeps_its_rate_and_then_costs_nothing() {
    let mut broker = Broker::with("rate_limit_per_group=1/m");
    let empty = broker.info(Q).index_bytes;
    broker.send(Q, in_group("a", "first"));
    broker.work_off(Q, 1);
    broker.send(Q, in_group("a", "second"));
    assert_eq!(broker.received_of("second"), 0);
    broker.pass(secs(61));
    assert!(broker.work_off(Q, 1).is_some());

    broker.pass(secs(62));
    broker.checkpoint();
    assert_eq!(broker.info(Q).index_bytes, empty);
    assert!(!broker.parts.keys().any(|key| matches!(key, PartKey::Groups(..))));
}

#[test]
fn a_flood_fills_only_its_own_group_and_never_waits_in_front_of_another() {
    let mut broker = Broker::with("max_messages_per_group=3");
    broker.flood(Q, 10, in_group("flood", "flood"));
    let entries = ["flood", "quiet"].map(|it| BatchEntry::Pending(in_group(it, "job"))).into();
    let mut batch = SendBatch { identity: None, entries };
    broker.on(Q, |txn, id| txn.send(id, &mut batch, Backpressure::None, OnFull::Wait)).unwrap();
    let [BatchEntry::Answered(Err(error)), BatchEntry::Answered(Ok(_))] = &batch.entries[..] else {
        panic!("{batch:?}")
    };
    assert!(error.message().starts_with(r#"group "flood" of queue "q" has 3"#), "{error}");
}

#[test]
fn a_full_group_drops_its_own_oldest() {
    let mut broker = Broker::with("max_messages_per_group=2 overflow=drop-oldest");
    for (group, body) in [("quiet", "q"), ("flood", "1"), ("flood", "2"), ("flood", "3")] {
        broker.send(Q, in_group(group, body));
    }
    assert_eq!(broker.receive_bodies(Q), ["q", "2", "3"]);
}

#[test]
fn a_worker_lengthens_a_pause_and_never_shortens_one() {
    let mut broker = Broker::with("visibility_timeout=1h");
    broker.flood(Q, 4, in_group("a", "a"));
    let got = broker.receive(Q, 2);
    broker.pause_group("a", Pause::For(secs(10)));
    for (got, delay) in got.iter().zip([secs(20), secs(5)]) {
        broker.on(Q, |txn, id| txn.postpone(id, got.receipt.as_ref(), delay)).unwrap();
    }
    broker.send(Q, in_group("b", "b"));
    broker.pass(secs(19));
    assert_eq!(broker.receive_bodies(Q), ["b"]);
    broker.pass(secs(1));
    assert!(broker.receive(Q, 10).iter().map(|it| it.message.extra.receive_count).eq([1; 4]));
}

#[test]
fn a_run_in_an_ordered_group_stops_at_its_rate() {
    let mut broker = Broker::with("ordered=true rate_limit_per_group=3/s");
    broker.flood(Q, 10, in_group("a", "a"));
    let params = ReceiveParams { runs: Runs::Exclusive, ..params(10) };
    assert_eq!(broker.on(Q, |txn, id| txn.receive(id, &params)).len(), 3);
}

#[test]
fn overrides_are_bounded_and_one_that_is_there_can_still_be_changed() {
    let mut broker = Broker::with("");
    let limit = settings("max_leased_per_group=1");
    broker.on(Q, |txn, id| {
        for group in 0..limits::GROUP_OVERRIDES {
            txn.override_group(id, &group.to_string(), &limit, OtherOverrides::Keep).unwrap();
        }
    });
    let one_more = broker.override_group("new", "max_leased_per_group=2");
    assert_eq!(refusal(one_more), Some(ErrorCode::TooManyOverrides));
    broker.override_group("7", "max_leased_per_group=2").unwrap();
}

#[test]
fn a_scan_of_one_group_takes_one_step_in_a_deep_queue() {
    let mut broker = Broker::with("");
    broker.send(Q, in_group("small", "first"));
    broker.flood(Q, 20_000, in_group("large", "large"));
    broker.send(Q, in_group("small", "last"));
    let scanned = broker
        .on(Q, |txn, id| txn.scan(id, Scan { group: Some(txn.group("small")), ..Scan::all(10) }));
    assert_eq!(scanned.map(|it| (it.found.len(), it.next)), Ok((2, None)));
}

#[test]
fn every_group_is_ranked_once_over_the_slices() {
    let mut broker = Broker::with("");
    broker
        .send_batch(Q, None, (0..3_000).map(|n| in_group(&n.to_string(), "job")).collect())
        .unwrap();
    (2_000..5_000).for_each(|n| broker.pause_group(&n.to_string(), Pause::UntilResumed));
    let (mut all, mut next) = (Vec::new(), Some(Group(0)));
    while let Some(from) = next {
        let ranked = broker
            .on(Q, |txn, id| txn.rank_groups(id, from, GroupOrder::Deepest, GroupFilter::All));
        let slice;
        (slice, next) = ranked.unwrap();
        all.extend(slice);
    }
    assert!(all.is_sorted_by(|a, b| a.1 < b.1));
    assert_eq!((all.len(), all.iter().map(|it| it.0).sum()), (5_000, 3_000u64));
}

#[test]
fn a_deleted_queue_leaves_nothing_of_its_groups() {
    let mut broker = Broker::with("");
    broker.pause_group("a", Pause::UntilResumed);
    broker.checkpoint();
    broker.txn(|txn| txn.delete_queue(Q)).unwrap();
    broker.pass(secs(1));
    broker.checkpoint();
    assert!(!broker.parts.keys().any(|key| matches!(key, PartKey::Groups(..))));
}
