//! A history sorted by message.

use std::collections::BTreeMap;

use super::{Follow, History, Lease, Origin, Outcome, Send, Sighting, Tag, Verb};

/// All that is known of one tag.
#[derive(Debug, Default)]
pub struct Story<'a> {
    pub sends: Vec<&'a Send>,
    pub leases: Vec<&'a Lease>,
    pub follows: Vec<&'a Follow>,
    pub remains: Vec<&'a Sighting>,
}

/// Sightings with no tag come under `None`.
pub fn stories(history: &History) -> BTreeMap<Option<Tag>, Story<'_>> {
    let mut stories = BTreeMap::<_, Story>::new();
    for send in &history.sends {
        stories.entry(Some(send.tag)).or_default().sends.push(send);
    }
    for lease in &history.leases {
        stories.entry(lease.message.tag).or_default().leases.push(lease);
    }
    for follow in &history.follows {
        stories.entry(Some(follow.tag)).or_default().follows.push(follow);
    }
    for sighting in &history.remains {
        stories.entry(sighting.tag).or_default().remains.push(sighting);
    }
    stories
}

impl<'a> Story<'a> {
    pub fn sightings(&self) -> impl Iterator<Item = &'a Sighting> {
        self.leases.iter().map(|lease| &lease.message).chain(self.remains.iter().copied())
    }

    pub fn origin(&self) -> Option<&'a Origin> {
        self.sightings().next()?.origin.as_ref()
    }

    /// The queue that a client, a schedule or a flow sent it to.
    pub fn home(&self) -> Option<&'a str> {
        let sent_to = self.sends.first().map(|send| send.queue.as_str());
        sent_to.or_else(|| self.origin().and(self.sightings().next()).map(Sighting::home))
    }

    /// Every two different leases, in both orders.
    pub fn pairs(&self) -> impl Iterator<Item = (&'a Lease, &'a Lease)> {
        let all = self.leases.iter().flat_map(|&a| self.leases.iter().map(move |&b| (a, b)));
        all.filter(|&(a, b)| !std::ptr::eq(a, b))
    }

    /// Whether the broker stored it. Showing a message confirms it as well as a reply does.
    pub fn stored(&self) -> Outcome {
        match self.sends.iter().map(|send| send.outcome).max().unwrap_or(Outcome::Refused) {
            Outcome::Unknown if self.sightings().next().is_some() => Outcome::Done,
            _ if self.origin().is_some() => Outcome::Done,
            outcome => outcome,
        }
    }

    pub fn acked(&self) -> Outcome {
        let acks = self.leases.iter().map(|lease| lease.outcome_of(Verb::Ack));
        acks.max().unwrap_or(Outcome::Refused)
    }

    /// Whether it was stored and is gone, with no ack to explain that.
    pub fn has_vanished(&self) -> bool {
        self.stored() == Outcome::Done
            && self.acked() == Outcome::Refused
            && self.remains.is_empty()
    }
}
