//! A queue's tickets: who is being served at its tellers, and who waits.
//!
//! Tickets are served in the order in which they were taken, so those at tellers come first in the
//! list. They are few, and apart from the queue's messages.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{change::TicketChange, ids::Time};

/// Chosen at random by the ticket's holder, and shown to nobody else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TicketId(pub [u8; 16]);

/// What a ticket was taken for, and by whom.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub job: String,
    pub host: String,
    pub pid: u32,
    pub command: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub id: TicketId,
    pub holder: Arc<Holder>,
    pub lease: Duration,
    pub lapses: Time,
    /// From 1. `None` while it waits.
    pub teller: Option<u32>,
    /// When it was served, or else when it was taken.
    pub since: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tickets {
    pub tellers: u32,
    pub all: Vec<Ticket>,
}

impl Default for Tickets {
    fn default() -> Self {
        Self { tellers: 1, all: Vec::new() }
    }
}

impl Tickets {
    pub fn get(&self, id: TicketId) -> Option<&Ticket> {
        self.all.iter().find(|ticket| ticket.id == id)
    }

    /// How many are at tellers. That is more than there are tellers if some were taken away.
    pub fn served(&self) -> usize {
        self.all.partition_point(|ticket| ticket.teller.is_some())
    }

    pub fn next_lapse(&self) -> Option<Time> {
        self.all.iter().map(|ticket| ticket.lapses).min()
    }

    pub fn apply(&mut self, change: &TicketChange, now: Time) {
        match *change {
            TicketChange::TellersSet(tellers) => self.tellers = tellers,
            TicketChange::Taken { id, ref holder, lease } => {
                let (holder, lapses) = (holder.clone(), now + lease);
                self.all.push(Ticket { id, holder, lease, lapses, teller: None, since: now });
            }
            TicketChange::Renewed(id) => self.renew(now, |ticket| ticket.id == id),
            TicketChange::Served(count) => {
                let busy: BTreeSet<_> = self.all.iter().map_while(|it| it.teller).collect();
                let free = (1..).filter(|teller| !busy.contains(teller));
                for (ticket, teller) in self.all[busy.len()..][..count].iter_mut().zip(free) {
                    (ticket.teller, ticket.since) = (Some(teller), now);
                }
            }
            TicketChange::Ended(id) => self.all.retain(|ticket| ticket.id != id),
        }
    }

    pub fn renew(&mut self, now: Time, is_chosen: impl Fn(&Ticket) -> bool) {
        for ticket in self.all.iter_mut().filter(|ticket| is_chosen(ticket)) {
            ticket.lapses = now + ticket.lease;
        }
    }
}
