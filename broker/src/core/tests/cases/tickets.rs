//! Tickets: the line, the clone limit, lapses and restarts.

use std::sync::Arc;

use leaseq_proto::limits;
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;

const BANK: &str = "bank";
const LEASE: Duration = mins(1);

fn id(number: u32) -> TicketId {
    TicketId(u128::from(number).to_le_bytes())
}

/// Its number is also its pid, by which it shows in the line.
fn ticket(job: &str, number: u32) -> NewTicket {
    NewTicket {
        id: id(number),
        holder: Arc::new(Holder { job: job.into(), pid: number, ..Holder::default() }),
        lease: LEASE,
        max_clones: 1,
        count_running: false,
        tellers: None,
    }
}

impl Broker {
    fn take(&mut self, ticket: NewTicket) -> Result<Option<u32>> {
        self.txn(|txn| txn.take_ticket(BANK, ticket))
    }

    fn renew(&mut self, number: u32) -> Result<Option<u32>> {
        self.on(BANK, |txn, queue| txn.renew_ticket(queue, id(number)))
    }

    fn leave(&mut self, number: u32) {
        self.on(BANK, |txn, queue| txn.return_ticket(queue, id(number)));
    }

    /// Each ticket's number and teller.
    fn line(&mut self) -> Vec<(u32, Option<u32>)> {
        let places = self.on(BANK, |txn, queue| txn.line_info(queue)).places;
        places.iter().map(|place| (place.holder.pid, place.teller)).collect()
    }
}

#[test]
fn one_teller_serves_one_job_while_one_clone_of_another_waits() {
    let mut broker = Broker::with("");
    assert_eq!(broker.take(ticket("withdraw", 11)), Ok(Some(1)));
    assert_eq!(broker.take(ticket("deposit", 22)), Ok(None));
    let refused = broker.take(ticket("deposit", 33)).unwrap_err().to_string();
    let expected = r#"too_many_copies: job "deposit" has 1 waiting in queue "bank""#;
    assert!(refused.starts_with(expected), "{refused}");
    broker.leave(11);
    assert_eq!(broker.line(), [(22, Some(1))]);
}

#[test]
fn running_clones_count_only_when_asked_to() {
    let mut broker = Broker::with("");
    broker.take(NewTicket { tellers: Some(2), ..ticket("job", 1) }).unwrap();
    let strict = NewTicket { count_running: true, ..ticket("job", 2) };
    assert_eq!(refusal(broker.take(strict)), Some(ErrorCode::TooManyCopies));
    assert_eq!(broker.take(ticket("job", 2)), Ok(Some(2)));
}

#[test]
fn a_repeated_take_or_return_does_nothing_twice() {
    let mut broker = Broker::with("");
    for _ in 0..2 {
        assert_eq!(broker.take(ticket("job", 1)), Ok(Some(1)));
        assert_eq!(broker.take(ticket("job", 2)), Ok(None));
    }
    broker.leave(1);
    broker.leave(1);
    assert_eq!(broker.line(), [(2, Some(1))]);
}

#[test]
fn a_ticket_lapses_on_time_and_its_teller_goes_to_the_next() {
    let mut broker = Broker::with("");
    broker.take(ticket("job", 1)).unwrap();
    broker.take(ticket("job", 2)).unwrap();
    broker.pass(LEASE - ms(1));
    assert_eq!(broker.renew(2), Ok(None));
    broker.pass(ms(1));
    assert_eq!(broker.line(), [(2, Some(1))]);
    assert_eq!(refusal(broker.renew(1)), Some(ErrorCode::StaleTicket));
}

#[test]
fn a_restart_keeps_the_line_and_gives_each_ticket_its_full_length() {
    let mut broker = Broker::with("");
    for number in 1..=3 {
        broker.take(NewTicket { tellers: Some(2), ..ticket("job", number) }).unwrap();
    }
    broker.pass(secs(50));
    broker.restart_after(HOUR);
    broker.pass(LEASE - ms(1));
    assert_eq!(broker.line(), [(1, Some(1)), (2, Some(2)), (3, None)]);
    broker.pass(ms(1));
    assert_eq!(broker.line(), []);
}

#[test]
fn a_queue_with_tickets_cannot_be_deleted_and_has_no_message_for_a_worker() {
    let mut broker = Broker::with("");
    broker.take(ticket("job", 1)).unwrap();
    assert!(broker.receive(BANK, 1).is_empty());
    assert_eq!(refusal(broker.txn(|txn| txn.delete_queue(BANK))), Some(ErrorCode::QueueInUse));
    broker.leave(1);
    assert_eq!(broker.txn(|txn| txn.delete_queue(BANK)), Ok(()));
}

#[test]
fn tickets_are_bounded_in_each_queue_and_over_all() {
    let mut broker = Broker::with("");
    let mut take = |queue: u32, number| {
        let ticket = NewTicket { max_clones: usize::MAX, ..ticket("job", number) };
        refusal(broker.txn(|txn| txn.take_ticket(&queue.to_string(), ticket)))
    };
    let most = limits::TICKETS as u32;
    for queue in 0..10 {
        (0..most).for_each(|number| assert_eq!(take(queue, number), None));
        assert_eq!(take(queue, most), Some(ErrorCode::TooManyTickets));
    }
    assert_eq!(take(10, 0), Some(ErrorCode::TooManyTickets));
    assert_eq!(refusal(broker.txn(|txn| txn.find("10"))), Some(ErrorCode::QueueNotFound));
}

/// The rules at their plainest: join, serve, and undo it if that broke the clone limit.
#[derive(Clone)]
struct Bank {
    tellers: u32,
    paused: bool,
    customers: Vec<Customer>,
}

#[derive(Clone)]
struct Customer {
    ticket: NewTicket,
    renewed: Time,
    teller: Option<u32>,
}

impl Bank {
    fn serve(&mut self) {
        for next in 0..self.customers.len() {
            let busy: Vec<_> = self.customers.iter().filter_map(|it| it.teller).collect();
            if !self.paused && busy.len() < self.tellers as usize {
                let free = (1..).find(|teller| !busy.contains(teller));
                self.customers[next].teller = self.customers[next].teller.or(free);
            }
        }
    }

    fn take(&mut self, ticket: &NewTicket, now: Time) -> Option<ErrorCode> {
        let mut after = self.clone();
        after.tellers = ticket.tellers.unwrap_or(self.tellers);
        after.customers.push(Customer { ticket: ticket.clone(), renewed: now, teller: None });
        after.serve();
        let clones = after.customers.iter().filter(|it| it.ticket.holder.job == ticket.holder.job);
        let clones = clones.filter(|it| ticket.count_running || it.teller.is_none());
        if clones.count() > ticket.max_clones {
            return Some(ErrorCode::TooManyCopies);
        }
        *self = after;
        None
    }
}

#[test]
fn random_tickets_behave_as_the_model_does_through_replay_and_restarts() {
    for seed in 0..40 {
        println!("seed {seed}");
        let mut rng = StdRng::seed_from_u64(seed);
        let mut broker = Broker::with("");
        broker.create(BANK, "");
        broker.checkpoint();
        let mut follower = broker.restore();
        let mut bank = Bank { tellers: 1, paused: false, customers: Vec::new() };
        for number in 10..310 {
            broker.jump(secs(rng.random_range(0..10)));
            let (now, recent) = (broker.now.time, id(number - rng.random_range(1..10)));
            let mut txn = broker.state.begin(broker.now);
            let queue = txn.find(BANK).unwrap();
            match rng.random_range(0..20) {
                0..9 => {
                    let new = NewTicket {
                        max_clones: rng.random_range(0..4),
                        count_running: rng.random_ratio(1, 5),
                        tellers: rng.random_ratio(1, 5).then(|| rng.random_range(1..5)),
                        ..ticket(["a", "b"][rng.random_range(0..2)], number)
                    };
                    assert_eq!(bank.take(&new, now), refusal(txn.take_ticket(BANK, new)));
                }
                9..13 => {
                    let known = bank.customers.iter_mut().find(|it| it.ticket.id == recent);
                    let expected = known.as_ref().map(|it| it.teller);
                    assert_eq!(txn.renew_ticket(queue, recent).ok(), expected);
                    known.into_iter().for_each(|it| it.renewed = now);
                }
                13..18 => {
                    txn.return_ticket(queue, recent);
                    bank.customers.retain(|it| it.ticket.id != recent);
                }
                18 => {
                    bank.paused = !bank.paused;
                    txn.pause_queue(
                        BANK,
                        if bank.paused { Pause::UntilResumed } else { Pause::Off },
                    )
                    .unwrap();
                }
                _ => {
                    txn.start(Secret::default());
                    bank.customers.iter_mut().for_each(|it| it.renewed = now);
                }
            }
            bank.serve();
            txn.run_timers();
            bank.customers.retain(|it| it.renewed + LEASE > now);
            bank.serve();
            if let Some(commit) = txn.finish() {
                follower.replay(&Commit::from_bytes(&commit.to_bytes()).unwrap());
            }

            let record = |state: &State| format!("{:?}", state.queue(queue).record);
            assert_eq!(record(&follower), record(&broker.state));
            if rng.random_ratio(1, 10) {
                broker.checkpoint();
                broker.state = broker.restore();
            }
            let expected = bank.customers.iter().map(|it| (it.ticket.holder.pid, it.teller));
            assert_eq!(broker.line(), expected.collect::<Vec<_>>());
        }
    }
}
