//! Textbook queueing problems, whose answers are known.

use std::collections::VecDeque;

use super::*;

/// Arrivals and then eight completions, ten times. Gives the depth after each step.
fn ten_steps(broker: &mut Broker, arrivals: usize) -> [u64; 10] {
    std::array::from_fn(|_| {
        broker.flood(Q, arrivals, message("job"));
        broker.work_off(Q, 8);
        broker.depth(Q)[0]
    })
}

#[test]
fn an_unbounded_queue_grows_until_arrivals_fall() {
    let mut broker = Broker::with("max_messages=unlimited");
    assert_eq!(ten_steps(&mut broker, 12)[9], 40);
    assert_eq!(ten_steps(&mut broker, 4)[8..], [4, 0]);
}

#[test]
fn a_bounded_queue_rejects_what_its_workers_cannot_do() {
    let mut broker = Broker::with("max_messages=20");
    assert_eq!(ten_steps(&mut broker, 12), [4, 8, 12, 12, 12, 12, 12, 12, 12, 12]);
    let Ledger { accepted, rejected, acked, .. } = broker.info(Q).ledger;
    assert_eq!((accepted, rejected, acked), (92, 28, 80));
}

/// The ready messages at the end of each second, and the worst wait.
struct Outcome {
    backlog: Vec<u64>,
    worst_wait: Duration,
}

/// `arrivals` are jobs a second, and for how many seconds.
fn serve(workers: usize, job_time: Duration, arrivals: &[(usize, usize)]) -> Outcome {
    const TICKS: usize = 20;
    let mut broker = Broker::with("");
    let mut running = VecDeque::<(Time, Delivery)>::new();
    let mut outcome = Outcome { backlog: Vec::new(), worst_wait: Duration::ZERO };
    for rate in arrivals.iter().flat_map(|&(rate, seconds)| vec![rate; seconds]) {
        for _ in 0..TICKS {
            broker.flood(Q, rate / TICKS, message("ticket"));
            broker.on(Q, |txn, id| {
                while let Some((_, got)) = running.pop_front_if(|(end, _)| *end <= txn.now()) {
                    txn.ack(id, got.receipt.as_ref()).unwrap();
                }
                for got in txn.receive(id, &params(workers - running.len())) {
                    outcome.worst_wait = outcome.worst_wait.max(got.waited);
                    running.push_back((txn.now() + job_time, got));
                }
            });
            broker.pass(secs(1) / TICKS as u32);
        }
        outcome.backlog.push(broker.depth(Q)[0]);
    }
    outcome
}

#[track_caller]
fn assert_within_one_percent(got: u64, expected: u64) {
    assert!(got.abs_diff(expected) * 100 <= expected, "{got} is not about {expected}");
}

#[test]
fn a_ticket_rush_of_thirty_seconds_takes_almost_ten_minutes_to_drain() {
    let Outcome { backlog, worst_wait } = serve(6, ms(250), &[(20, 5), (100, 30), (20, 580)]);
    assert_within_one_percent(*backlog.iter().max().unwrap(), 2_280);
    assert_within_one_percent(worst_wait.as_millis() as u64, 95_000);
    let drained = backlog[35..].iter().position(|&ready| ready == 0).unwrap();
    assert_within_one_percent(drained as u64 + 1, 570);
}

#[test]
fn nine_workers_are_the_fewest_that_keep_a_ticket_wait_under_a_minute() {
    let worst_wait = |workers| serve(workers, ms(250), &[(20, 5), (100, 30), (20, 70)]).worst_wait;
    assert!(worst_wait(8) > mins(1));
    assert!(worst_wait(9) < mins(1));
}

#[test]
fn a_fleet_slower_than_the_usual_arrivals_never_drains() {
    let backlog = serve(6, ms(1_500), &[(20, 5), (100, 30), (20, 30)]).backlog;
    assert!(backlog[35..].is_sorted_by(|before, after| before < after));
}

#[test]
fn a_backlog_is_the_excess_rate_times_its_duration() {
    assert_within_one_percent(serve(10, ms(200), &[(80, 60)]).backlog[59], 1_800);
}

#[test]
fn month_end_exports_are_oldest_after_the_rush_is_over() {
    let mut broker = Broker::with("");
    let (mut minutes, mut worst_wait) = (Vec::new(), None);
    for minute in 0..160 {
        broker.flood(Q, if minute < 120 { 1_200 } else { 400 }, message("export"));
        worst_wait = worst_wait.max(broker.work_off(Q, 1_000));
        let info = broker.info(Q);
        minutes.push((info.depth[0], info.oldest_age.as_secs() / 60));
        broker.pass(mins(1));
    }
    let (depth, age): (Vec<_>, Vec<_>) = minutes.into_iter().unzip();
    let samples = [0, 30, 60, 90, 119, 120, 150, 159];
    assert_eq!(samples.map(|at| depth[at]), [200, 6_200, 12_200, 18_200, 24_000, 23_400, 5_400, 0]);
    assert_eq!(samples.map(|at| age[at]), [0, 5, 10, 15, 19, 20, 13, 0]);
    assert_eq!((worst_wait, age.iter().max()), (Some(mins(24)), Some(&23)));
    let page = (10..160).find(|&at| age[at] >= 20 && age[at] > age[at - 10]);
    assert_eq!(page, Some(120));
}

/// One job in a hundred always fails. Gives the failing attempts of each minute.
fn poison(broker: &mut Broker, jobs_a_minute: usize, minutes: usize) -> Vec<u64> {
    let (bad, nack) = (message("poison"), failure("failed", Retry::After(mins(5))));
    let minute = |_| {
        broker.pass(mins(1));
        broker.flood(Q, jobs_a_minute / 100, bad.clone());
        broker.flood(Q, jobs_a_minute / 100 * 99, message("job"));
        broker.on(Q, |txn, id| {
            let all = txn.receive(id, &params(usize::MAX)).into_iter();
            let (failing, good): (Vec<_>, _) = all.partition(|got| got.message.size == bad.size);
            good.iter().for_each(|got| _ = txn.ack(id, got.receipt.as_ref()).unwrap());
            failing.iter().for_each(|got| _ = txn.nack(id, got.receipt.as_ref(), &nack).unwrap());
            failing.len() as u64
        })
    };
    (0..minutes).map(minute).collect()
}

#[test]
fn poison_without_a_receive_limit_outgrows_the_fleet_in_a_day() {
    // Every figure is in proportion to the arrivals, so a quarter of 400 a minute will do.
    let mut broker = Broker::with("max_receive_count=unlimited");
    let failing = poison(&mut broker, 100, 24 * 60);
    assert_eq!(broker.depth(Q).map(|depth| 4 * depth), [0, 0, 5_760, 0]);
    assert_eq!(4 * failing.last().unwrap(), 1_152);
    assert_within_one_percent(4 * failing[23 * 60..].iter().sum::<u64>() / 60, 1_130);
}

#[test]
fn poison_with_a_receive_limit_costs_a_steady_two_percent() {
    let mut broker = Broker::with("max_receive_count=5");
    assert_eq!(poison(&mut broker, 400, 60)[20..], [20; 40]);
    assert_eq!((broker.depth(Q), broker.depth(DLQ)), ([0, 0, 80, 0], [160, 0, 0, 0]));
}
