//! Renewals of tickets, which wait for the ticket's turn.
//!
//! The state decides the order of service. This only tells each holder, in the commit that does.

use std::time::Duration;

use leaseq_proto::Result;

use crate::{
    core::{Condition, QueueId, TicketId, weight},
    engine::{
        Handle, RequestClass,
        context::Context,
        handle::Wait,
        waiters::{Waiter, Waiters},
    },
};

pub struct Renewal {
    pub queue: String,
    pub ticket: TicketId,
    pub wait: Duration,
}

struct WaitingTicket {
    queue: QueueId,
    ticket: TicketId,
    teller: Option<u32>,
}

impl Handle {
    /// Renews a ticket, and then waits for its teller until the time is up or it is cancelled.
    pub async fn renew_ticket(
        &self,
        Renewal { queue, ticket, wait }: Renewal,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Option<u32>> {
        let start = move |cx: &mut Context<'_>, _: &Waiters| {
            let queue = cx.txn.find(&queue)?;
            Ok(WaitingTicket { queue, ticket, teller: cx.txn.renew_ticket(queue, ticket)? })
        };
        self.wait(RequestClass::Control, weight::small(), start, Wait { time: wait, cancelled })
            .await
    }
}

impl Waiter for WaitingTicket {
    type Output = Option<u32>;

    fn condition(&self) -> Condition {
        Condition::Turn(self.queue, self.ticket)
    }

    fn is_done(&self) -> bool {
        self.teller.is_some()
    }

    fn retry(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.txn.teller_of(self.queue, self.ticket).map(|teller| self.teller = teller)
    }

    fn finish(self, cx: &mut Context<'_>) -> Result<Option<u32>> {
        cx.txn.teller_of(self.queue, self.ticket)
    }
}
