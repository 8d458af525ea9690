//! A queue's tickets: who is being served at its tellers, and who waits.
//!
//! Tickets are served in the order in which they were taken, so those at tellers come first in the
//! list. They are few, and apart from the queue's messages.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use minicbor::{CborLen, Decode, Encode};

use super::{
    foreign,
    ids::{TicketId, Time},
};

/// What a ticket was taken for, and by whom.
#[derive(Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Holder {
    #[n(0)]
    pub job: String,
    #[n(1)]
    pub host: String,
    #[n(2)]
    pub pid: u32,
    #[n(3)]
    pub command: String,
}

#[derive(Debug, Encode, Decode, CborLen)]
pub struct Ticket {
    #[n(0)]
    pub id: TicketId,
    #[cbor(n(1), with = "foreign")]
    pub holder: Arc<Holder>,
    #[n(2)]
    pub lease: Duration,
    #[n(3)]
    pub lapses: Time,
    /// From 1. `None` while it waits.
    #[n(4)]
    pub teller: Option<u32>,
    /// When it was served, or else when it was taken.
    #[n(5)]
    pub since: Time,
}

#[derive(Debug, Encode, Decode, CborLen)]
pub struct Tickets {
    #[n(0)]
    pub tellers: u32,
    #[n(1)]
    pub all: Vec<Ticket>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum TicketChange {
    /// The queue has so many tellers.
    #[n(0)]
    TellersSet(#[n(0)] u32),
    #[n(1)]
    Taken {
        #[n(0)]
        id: TicketId,
        #[cbor(n(1), with = "foreign")]
        holder: Arc<Holder>,
        #[n(2)]
        lease: Duration,
    },
    #[n(2)]
    Renewed(#[n(0)] TicketId),
    /// So many of the first tickets that wait get the lowest free tellers.
    #[n(3)]
    Served(#[n(0)] usize),
    /// It was returned, or has lapsed.
    #[n(4)]
    Ended(#[n(0)] TicketId),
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
