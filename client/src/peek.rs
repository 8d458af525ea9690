//! Picking out stored messages without leasing them, to read or count them.

use std::{fmt, mem, str::FromStr, time::SystemTime};

use bytes::Bytes;
use leaseq_proto::{
    Error, FlowId, MessageId, Result, limits,
    wire::{self, Call, Reply},
};

use crate::{
    Client, Message, MessageState,
    connection::unexpected_reply,
    message::{non_empty, wall_time},
};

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
        (self.0.reason, self.0.exact) = (Some(text.into()), false);
        self
    }

    /// Only those whose latest failure has this as its whole reason.
    pub fn exact_reason(mut self, reason: impl Into<String>) -> Self {
        (self.0.reason, self.0.exact) = (Some(reason.into()), true);
        self
    }

    /// Only those in this group. The empty one picks the messages that have no group.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.0.group = Some(group.into());
        self
    }

    /// Only those that have this header with this value.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.insert(name.into(), value.into());
        self
    }

    /// Only those that this queue dead-lettered.
    pub fn source_queue(mut self, queue: impl Into<String>) -> Self {
        self.0.source_queue = Some(queue.into());
        self
    }

    /// Only the members of this flow. A peek then covers the finished messages too.
    pub fn flow(mut self, flow: FlowId) -> Self {
        self.0.flow = Some(flow.into());
        self
    }

    /// Only those in this state. An ending picks among the finished messages, which otherwise only
    /// a purge covers.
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

/// A message, where it was found, and what has become of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peeked {
    /// The message.
    pub message: Message,
    /// The queue that it is in.
    pub queue: String,
    /// Its state there, or how it ended.
    pub state: MessageState,
    /// When it is, or last became, ready; `None` once it has finished.
    pub due_at: Option<SystemTime>,
    /// Its unique key.
    pub unique_key: Option<String>,
    /// It is leased, and was cancelled.
    pub cancel_requested: bool,
    /// When it ended.
    pub ended_at: Option<SystemTime>,
    /// The result that came with its ack.
    pub result: Option<Bytes>,
    /// Why the result that its worker gave was not stored.
    pub result_error: Option<String>,
    /// The message that took its place.
    pub replaced_by: Option<MessageId>,
    /// Only its id, its state and how it ended are known, and the rest of `message` is blank. It
    /// ended during a wait and was not kept, or it is in a dead-letter queue on which the caller has
    /// no right. In that case its one failure has only the last reason and its time.
    pub partial: bool,
}

impl Peeked {
    pub(crate) fn from_wire(mut message: wire::Message) -> Self {
        let details = message.details.take().unwrap_or_default();
        Self {
            state: MessageState::from_wire(message.state()),
            queue: mem::take(&mut message.queue),
            message: Message::from_wire(message),
            due_at: details.due_at_ms.map(wall_time),
            unique_key: non_empty(details.unique_key),
            cancel_requested: details.cancel_requested,
            ended_at: details.ended_at_ms.map(wall_time),
            result: details.result,
            result_error: non_empty(details.result_error),
            replaced_by: details.replaced_by.map(MessageId::from),
            partial: details.partial,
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

impl FailureSummary {
    pub(crate) fn from_wire(summary: wire::FailureSummary) -> Self {
        let reasons = summary.reasons.into_iter().map(|row| ReasonCount {
            reason: row.reason,
            source_queue: non_empty(row.source_queue),
            count: row.count,
        });
        Self { reasons: reasons.collect(), others: summary.others }
    }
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
        self.failure_summary_of(queue, Filter::all()).await
    }

    /// As [`failure_summary`](Self::failure_summary), for the messages that match.
    pub async fn failure_summary_of(&self, queue: &str, filter: Filter) -> Result<FailureSummary> {
        // A broker of version 1 can answer only a call that has no filter.
        let filter = (filter != Filter::all()).then(|| filter.0.into());
        let call = wire::SummarizeFailures { queue: queue.to_owned(), filter };
        match self.connection.call(Call::SummarizeFailures(call)).await? {
            Reply::FailureSummary(summary) => Ok(FailureSummary::from_wire(summary)),
            _ => Err(unexpected_reply()),
        }
    }
}
