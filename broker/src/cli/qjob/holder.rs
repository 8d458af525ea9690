//! Renews a ticket, and computes until when it is sure to be valid.
//!
//! A lease begins at the broker no earlier than its renewal was asked for, so every time here counts
//! from the call. The command is killed with a tenth of the lease to spare.

use std::time::Duration;

use leaseq_client::{Client, Error, ErrorCode, Line, Result, Ticket, TicketOptions, Turn};
use leaseq_proto::limits::{self, show_duration};
use tokio::time::{sleep, timeout};

use super::{Args, Context};
use crate::cli::watchdog::{Deadline, KILL_AFTER, Uptime};

/// Frequent renewals leave most of a lease for riding out an outage.
const RENEWALS_PER_LEASE: u32 = 10;
/// The pause before a call that failed is made again.
const PAUSE: Duration = Duration::from_millis(200);
/// How long `qjob` puts off its exit to return its ticket.
const RETURN_TIME: Duration = Duration::from_secs(2);

pub struct Holder<'a> {
    client: Client,
    queue: &'a str,
    ticket: Ticket,
    lease: Duration,
}

/// The broker's reply to a renewal, and when the call was made.
#[derive(Clone, Copy)]
pub struct Renewal {
    pub turn: Turn,
    asked: Uptime,
}

impl<'a> Holder<'a> {
    pub async fn connect(args: &'a Args, ticket: Ticket, context: &Context) -> Result<Self> {
        Ok(Self { client: context.connect().await?, queue: &args.queue, ticket, lease: args.lease })
    }

    pub async fn take(&self, options: TicketOptions) -> Result<Renewal> {
        let asked = Uptime::now();
        let turn = self.client.take_ticket(self.queue, self.ticket, options).await?;
        Ok(Renewal { turn, asked })
    }

    /// Renews until the ticket is being served, and has enough of its lease left to start on.
    pub async fn await_turn(&self, mut latest: Renewal) -> Result<Renewal> {
        while latest.turn.teller.is_none() || latest.asked + self.lease / 2 < Uptime::now() {
            let renewal = self.renew(self.period().min(limits::WAIT));
            latest = timeout(self.lease, renewal).await.map_err(|_| {
                let lease = show_duration(self.lease);
                let message = format!("the broker was away for {lease}, so the job left the line");
                Error::new(ErrorCode::Unavailable, message)
            })??;
        }
        Ok(latest)
    }

    /// Makes the next renewal when it is due.
    pub async fn renew_after(&self, latest: Renewal) -> Result<Renewal> {
        (latest.asked + self.period()).reached().await;
        self.renew(Duration::ZERO).await
    }

    /// When the command must be ended, if there is no further renewal.
    pub fn deadline(&self, latest: Renewal) -> Deadline {
        let kill = self.lease - self.period();
        let terminate = kill - self.period().min(KILL_AFTER);
        Deadline { terminate: latest.asked + terminate, kill: latest.asked + kill }
    }

    pub async fn line(&self) -> Result<Line> {
        self.client.line(self.queue).await
    }

    /// Returns the ticket, and says whether the broker has dealt with that.
    pub async fn leave(&self) -> bool {
        let answer = timeout(RETURN_TIME, self.client.return_ticket(self.queue, self.ticket)).await;
        answer.is_ok_and(|answer| !answer.is_err_and(|error| error.is_retryable()))
    }

    async fn renew(&self, wait: Duration) -> Result<Renewal> {
        retry(async || {
            let asked = Uptime::now();
            let turn = self.client.renew_ticket(self.queue, self.ticket, wait).await?;
            Ok(Renewal { turn, asked })
        })
        .await
    }

    fn period(&self) -> Duration {
        self.lease / RENEWALS_PER_LEASE
    }
}

/// Returns the ticket of a `qjob` that has gone. A broker that restarts would honour the ticket for
/// another lease, so one that is away is waited for.
pub async fn return_abandoned(
    args: &Args,
    ticket: Ticket,
    context: &Context,
) -> anyhow::Result<()> {
    let call = async || context.connect().await?.return_ticket(&args.queue, ticket).await;
    Ok(timeout(args.lease, retry(call)).await??)
}

/// Makes a call until it works, or fails in a way that no retry can help.
async fn retry<T>(call: impl AsyncFn() -> Result<T>) -> Result<T> {
    loop {
        match call().await {
            Err(error) if error.is_retryable() => sleep(PAUSE).await,
            answer => return answer,
        }
    }
}
