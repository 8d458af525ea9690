//! Renewals that wait for their ticket's turn.
//!
//! The order of service is the state's. This only tells the holders, in the commit that decides it.

use std::time::Duration;

use super::{
    inbox::Reply,
    wait_list::{WaitList, WaiterId},
    waiters::Context,
};
use crate::core::{TicketId, Time};

pub struct Renewal {
    pub queue: String,
    pub ticket: TicketId,
    pub wait: Duration,
}

#[derive(Default)]
pub struct Turns(WaitList<(TicketId, Reply<Option<u32>>)>);

impl Turns {
    pub fn next_deadline(&self) -> Option<Time> {
        self.0.next_deadline()
    }

    pub fn renew(
        &mut self,
        cx: &mut Context<'_>,
        (waiter, reply): (WaiterId, Reply<Option<u32>>),
        Renewal { queue, ticket, wait }: Renewal,
    ) {
        match cx.txn.find(&queue).and_then(|id| Ok((id, cx.txn.renew_ticket(id, ticket)?))) {
            Ok((queue, None)) => self.0.join(waiter, queue, cx.txn.now() + wait, (ticket, reply)),
            renewed => cx.answer(reply, renewed.map(|(_, teller)| teller)),
        }
    }

    /// Ends a wait with how its ticket stands.
    pub fn end_wait(&mut self, cx: &mut Context<'_>, waiter: WaiterId) {
        if let Some((queue, (ticket, reply))) = self.0.leave(waiter) {
            cx.answer(reply, cx.txn.teller_of(queue, ticket));
        }
    }

    /// Ends the waits whose time is up, or whose tickets wait no more.
    pub fn serve(&mut self, cx: &mut Context<'_>) {
        let mut over = self.0.overdue(cx.txn.now(), &Default::default());
        for queue in cx.txn.take_moved_lines() {
            let has_news = |ticket| cx.txn.teller_of(queue, ticket) != Ok(None);
            let told = self.0.all(queue).filter(|(_, (ticket, _))| has_news(*ticket));
            over.extend(told.map(|(waiter, _)| waiter));
        }
        over.into_iter().for_each(|waiter| self.end_wait(cx, waiter));
    }
}
