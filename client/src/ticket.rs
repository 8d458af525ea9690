//! Tickets: turns at a queue's tellers, for a program that does its own work.

use std::{fmt, process, str::FromStr, time::Duration};

use bytes::Bytes;
use leaseq_proto::{
    Error, Result, limits, millis,
    wire::{self, Call, Reply},
};

use crate::{
    Client,
    connection::{check_wait, unexpected_reply},
};

/// A claim to a place in a line. Whoever knows it can renew and return it.
///
/// It is made before it is [taken](Client::take_ticket), so it can be returned even if the reply
/// to that call is lost. Its text form can be handed to another process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket([u8; 16]);

/// Leaves it out, since whoever has it can use it.
impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ticket(..)")
    }
}

impl Ticket {
    /// One that nobody else has.
    pub fn random() -> Self {
        Self(rand::random())
    }

    fn to_wire(self) -> Bytes {
        Bytes::from_owner(self.0)
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| Error::invalid("that is not a ticket"))
    }
}

/// What a ticket is taken for.
#[derive(Clone, Debug)]
#[must_use]
pub struct TicketOptions(wire::TakeTicket);

impl TicketOptions {
    /// For a job of this name. The ticket lapses if it is not renewed for the length of `lease`.
    pub fn new(job: impl Into<String>, lease: Duration) -> Self {
        let (job, lease_ms) = (job.into(), millis(lease));
        Self(wire::TakeTicket { job, lease_ms, max_clones: 1, ..wire::TakeTicket::default() })
    }

    /// How many tickets of this job may wait. By default, one; with 0 it is now or never.
    pub fn max_clones(mut self, clones: u32) -> Self {
        self.0.max_clones = clones;
        self
    }

    /// Counts the clones that are being served, too.
    pub fn count_running(mut self) -> Self {
        self.0.count_running = true;
        self
    }

    /// Changes how many tickets the queue serves at once. A queue starts with one teller.
    pub fn tellers(mut self, tellers: u32) -> Self {
        self.0.tellers = Some(tellers);
        self
    }

    /// What the [line](Client::line) shows beside this process's id. Each is cut to 512 bytes.
    pub fn holder(mut self, host: &str, command: &str) -> Self {
        let [host, command] = [host, command].map(|it| limits::cut(it, limits::KEY_BYTES).into());
        self.0.holder = Some(wire::Holder { host, pid: process::id(), command });
        self
    }
}

/// How a ticket stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turn {
    /// The teller that serves it, from 1. `None` while it waits.
    pub teller: Option<u32>,
}

/// A queue's tellers and tickets, as they were when the broker answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// How many tickets are served at once.
    pub tellers: u32,
    /// A paused queue serves no more tickets.
    pub paused: bool,
    /// In the order in which they were taken, so those being served come first.
    pub places: Vec<Place>,
}

/// One ticket, as others see it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The job's name.
    pub job: String,
    /// The holder's machine.
    pub host: String,
    /// The holder's process.
    pub pid: u32,
    /// What the holder says that it runs.
    pub command: String,
    /// The teller that serves it, from 1. `None` while it waits.
    pub teller: Option<u32>,
    /// How long it has been served, or else how long it has waited.
    pub elapsed: Duration,
}

impl Place {
    fn from_wire(wire::Place { job, holder, teller, elapsed_ms }: wire::Place) -> Self {
        let wire::Holder { host, pid, command } = holder.unwrap_or_default();
        Self { job, host, pid, command, teller, elapsed: Duration::from_millis(elapsed_ms) }
    }
}

impl Client {
    /// Joins the back of a queue's line, making the queue if there is none. Past the job's clone
    /// limit this is `too_many_copies`.
    pub async fn take_ticket(
        &self,
        queue: &str,
        ticket: Ticket,
        options: TicketOptions,
    ) -> Result<Turn> {
        let (queue, ticket) = (queue.to_owned(), ticket.to_wire());
        let call = wire::TakeTicket { queue, ticket, ..options.0 };
        self.call_for_turn(Call::TakeTicket(Box::new(call))).await
    }

    /// Starts a ticket's lease afresh, and then waits up to `wait` for its turn.
    ///
    /// The new lease begins no earlier than this call. To be sure that no other holder is served in
    /// your place, count it from there, and stop working before it ends.
    pub async fn renew_ticket(&self, queue: &str, ticket: Ticket, wait: Duration) -> Result<Turn> {
        check_wait(wait)?;
        let (queue, ticket) = (queue.to_owned(), ticket.to_wire());
        let call = wire::RenewTicket { queue, ticket, wait_ms: millis(wait) };
        self.call_for_turn(Call::RenewTicket(call)).await
    }

    /// Leaves the teller or the line. It succeeds even if the ticket has ended.
    pub async fn return_ticket(&self, queue: &str, ticket: Ticket) -> Result<()> {
        let call = wire::ReturnTicket { queue: queue.to_owned(), ticket: ticket.to_wire() };
        match self.connection.call(Call::ReturnTicket(call)).await? {
            Reply::Done(_) => Ok(()),
            _ => Err(unexpected_reply()),
        }
    }

    /// Who is being served at a queue's tellers, and who waits.
    pub async fn line(&self, queue: &str) -> Result<Line> {
        let call = wire::GetLine { queue: queue.to_owned() };
        match self.connection.call(Call::GetLine(call)).await? {
            Reply::Line(wire::Line { tellers, paused, places }) => {
                let places = places.into_iter().map(Place::from_wire).collect();
                Ok(Line { tellers, paused, places })
            }
            _ => Err(unexpected_reply()),
        }
    }

    async fn call_for_turn(&self, call: Call) -> Result<Turn> {
        match self.connection.call(call).await? {
            Reply::Turn(wire::Turn { teller }) => Ok(Turn { teller }),
            _ => Err(unexpected_reply()),
        }
    }
}
