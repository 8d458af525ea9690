//! Picking out stored messages without leasing them: to read, count or purge them.

use std::{fmt, mem, str::FromStr};

use leaseq_proto::{
    Error, MessageId, Result, limits,
    wire::{self, Call, Reply},
};

use crate::{Client, Message, connection::unexpected_reply, message::non_empty};

/// Where a message is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MessageState {
    /// Waiting for a worker.
    Ready,
    /// With a worker.
    Leased,
    /// Not yet due, or backing off.
    Delayed,
    /// A dead letter for which there is no room or no dead-letter queue, or a damaged message.
    Held,
    /// A state from a newer broker. A filter cannot ask for it.
    Other,
}

impl MessageState {
    const ALL: [Self; 4] = [Self::Ready, Self::Leased, Self::Delayed, Self::Held];

    /// The state as the command line and the metrics spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Leased => "leased",
            Self::Delayed => "delayed",
            Self::Held => "held",
            Self::Other => "other",
        }
    }

    fn to_wire(self) -> i32 {
        let known = match self {
            Self::Ready => wire::MessageState::Ready,
            Self::Leased => wire::MessageState::Leased,
            Self::Delayed => wire::MessageState::Delayed,
            Self::Held => wire::MessageState::Held,
            // Not 0, which in a filter matches everything.
            Self::Other => return -1,
        };
        known.into()
    }
}

impl fmt::Display for MessageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for MessageState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|state| state.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| Error::invalid("a state is ready, leased, delayed or held"))
    }
}

/// Picks messages. Every condition that is set must hold.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Filter(pub(crate) wire::Filter);

impl Filter {
    /// Picks every message.
    pub fn all() -> Self {
        Self::default()
    }

    /// Only the message with this id.
    pub fn id(mut self, id: MessageId) -> Self {
        self.0.id = Some(id.into());
        self
    }

    /// Only those whose latest failure has this text in its reason or detail.
    pub fn reason(mut self, text: impl Into<String>) -> Self {
        self.0.reason = Some(text.into());
        self
    }

    /// Only those in this state.
    pub fn state(mut self, state: MessageState) -> Self {
        self.0.state = state.to_wire();
        self
    }
}

/// A place in a queue, from which a peek goes on. It has a text form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor(u64);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self).map_err(|_| Error::invalid("pass a cursor as a peek gave it"))
    }
}

/// What to peek at. By default, the ten oldest messages.
#[derive(Clone, Debug)]
#[must_use]
pub struct PeekOptions {
    filter: Filter,
    max: usize,
    after: Option<Cursor>,
}

impl Default for PeekOptions {
    fn default() -> Self {
        Self { filter: Filter::all(), max: 10, after: None }
    }
}

impl PeekOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these messages. A filter by id also looks in the queue's dead-letter queue.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = filter;
        self
    }

    /// The most that the page may hold, brought within 1 to 1,000.
    pub fn max(mut self, messages: usize) -> Self {
        self.max = messages;
        self
    }

    /// Goes on from where an earlier page ended; `None` starts at the oldest message.
    pub fn after(mut self, cursor: impl Into<Option<Cursor>>) -> Self {
        self.after = cursor.into();
        self
    }
}

/// One page of a peek.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Oldest first. A page that is short, or even empty, need not be the last.
    pub messages: Vec<Peeked>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<Cursor>,
}

/// A message, and where it was found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peeked {
    /// The message.
    pub message: Message,
    /// The queue that it is in.
    pub queue: String,
    /// Its state there.
    pub state: MessageState,
}

impl Peeked {
    fn from_wire(mut message: wire::Message) -> Self {
        let state = MessageState::ALL.into_iter().find(|state| state.to_wire() == message.state);
        Self {
            state: state.unwrap_or(MessageState::Other),
            queue: mem::take(&mut message.queue),
            message: Message::from_wire(message),
        }
    }
}

/// A queue's messages, counted by their latest failure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailureSummary {
    /// Most frequent first.
    pub reasons: Vec<ReasonCount>,
    /// Messages that never failed, or whose reasons did not fit the list.
    pub others: u64,
}

/// The messages from one queue that last failed for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReasonCount {
    /// The reason.
    pub reason: String,
    /// The queue that dead-lettered them.
    pub source_queue: Option<String>,
    /// How many there are.
    pub count: u64,
}

impl Client {
    /// Reads a page of messages, and changes nothing.
    ///
    /// ```no_run
    /// # use leaseq_client::{Client, Filter, PeekOptions};
    /// # async fn example(client: Client) -> leaseq_client::Result<()> {
    /// let mut options = PeekOptions::new().filter(Filter::all().reason("timeout")).max(100);
    /// loop {
    ///     let page = client.peek("emails.dlq", options.clone()).await?;
    ///     page.messages.iter().for_each(|peeked| println!("{}", peeked.message.id));
    ///     let Some(next) = page.next else { break };
    ///     options = options.after(next);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn peek(&self, queue: &str, options: PeekOptions) -> Result<Page> {
        let call = Call::Peek(wire::Peek {
            queue: queue.to_owned(),
            filter: Some(options.filter.0.into()),
            max_messages: options.max.clamp(1, limits::BATCH) as u32,
            cursor: options.after.map_or(0, |cursor| cursor.0),
        });
        let Reply::Peeked(page) = self.connection.call(call).await? else {
            return Err(unexpected_reply());
        };
        let messages = page.messages.into_iter().map(Peeked::from_wire).collect();
        Ok(Page { messages, next: page.next_cursor.map(Cursor) })
    }

    /// Counts a queue's messages by their latest failure.
    ///
    /// The broker reads the whole queue, for which it gets 15 minutes beyond the timeout.
    pub async fn failure_summary(&self, queue: &str) -> Result<FailureSummary> {
        let call = Call::SummarizeFailures(wire::SummarizeFailures {
            queue: queue.to_owned(),
            filter: None,
        });
        let Reply::FailureSummary(summary) = self.connection.call(call).await? else {
            return Err(unexpected_reply());
        };
        let reasons = summary.reasons.into_iter().map(|row| ReasonCount {
            reason: row.reason,
            source_queue: non_empty(row.source_queue),
            count: row.count,
        });
        Ok(FailureSummary { reasons: reasons.collect(), others: summary.others })
    }

    /// Removes the matching messages that are in the queue now, and says how many there were.
    ///
    /// The broker gets 15 minutes beyond the timeout. A repeat would remove newer messages too, so
    /// a lost reply is `outcome_unknown`.
    pub async fn purge(&self, queue: &str, filter: Filter) -> Result<u64> {
        let call = Call::Purge(wire::Purge {
            queue: queue.to_owned(),
            filter: Some(filter.0.into()),
            dry_run: false,
        });
        match self.connection.call(call).await? {
            Reply::Purged(purged) => Ok(purged.count),
            _ => Err(unexpected_reply()),
        }
    }
}
