//! Sending one message with a raw body, or many as JSON.

use std::time::Instant;

use axum::http::HeaderMap;
use bytes::Bytes;
use leaseq_proto::{Error, Result, limits, millis, wire};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes, follow,
    input::{Batch, Context, Headers, Input, Object, Path},
    message::Message,
    reply::{self, Answer, Entry, ErrorFields},
    values::{self, Base64, Binary, Count, Duration, Header, Id, Joined, Switch, Text, Time},
};

pub fn routes() -> Routes {
    Routes::default().routes(routes!(send)).routes(routes!(send_batch))
}

/// A message to send. The fields after its body mean what the parameters of a single send do.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    body: Option<String>,
    /// In place of `body`.
    body_base64: Option<Base64>,
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    headers: Headers,
    delay: Option<Duration>,
    at: Option<Time>,
    ttl: Option<Duration>,
    /// From 0 to 9. In a batch, a message with a higher one fails alone.
    #[serde(default)]
    priority: u8,
    group: Option<String>,
    idempotency_key: Option<Text>,
    unique_key: Option<Text>,
    max_copies: Option<Count>,
    #[serde(default)]
    count_running: bool,
    #[serde(default)]
    replace: bool,
    debounce: Option<Duration>,
    debounce_max: Option<Duration>,
    flow: Option<Joined>,
}

impl NewMessage {
    pub fn into_wire(self) -> Result<wire::NewMessage> {
        let due = [self.delay.is_some(), self.at.is_some(), self.debounce.is_some()];
        if due.into_iter().filter(|&is_given| is_given).count() > 1 {
            return Err(Error::invalid("give only one of delay, at and debounce"));
        }
        Ok(wire::NewMessage {
            unique: self.unique()?.map(Box::new),
            body: values::bytes("body", self.body, self.body_base64)?.unwrap_or_default(),
            headers: self.headers.into_map()?,
            delay_ms: self.delay.unwrap_or_default().0,
            due_at_ms: self.at.map(|it| it.0),
            ttl_ms: self.ttl.map(|it| it.0),
            priority: self.priority.into(),
            group: self.group.unwrap_or_default(),
            idempotency_key: self.idempotency_key.map(|it| it.0).unwrap_or_default(),
            awaited: false,
            flow: self.flow.map(|it| it.0),
        })
    }

    fn unique(&self) -> Result<Option<wire::Unique>> {
        if self.debounce_max.is_some() && self.debounce.is_none() {
            return Err(Error::invalid("a limit on the debounce needs a debounce"));
        }
        // On the wire, zero stands for none.
        if [self.debounce, self.debounce_max].iter().flatten().any(|it| it.0 == 0) {
            return Err(Error::invalid("a debounce and its limit must be longer than 0s"));
        }
        let unique = wire::Unique {
            key: String::new(),
            max_copies: self.max_copies.map_or(0, |it| it.0),
            count_running: self.count_running,
            replace: self.replace,
            debounce_ms: self.debounce.unwrap_or_default().0,
            debounce_max_ms: self.debounce_max.unwrap_or_default().0,
        };
        match &self.unique_key {
            Some(Text(key)) => Ok(Some(wire::Unique { key: key.clone(), ..unique })),
            None if unique == wire::Unique::default() => Ok(None),
            None => Err(Error::invalid("to count, replace or debounce copies, give a unique key")),
        }
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[into_params(parameter_in = Query)]
struct SendParams {
    /// Sets a header of the message. It may be repeated.
    header: Vec<Header>,
    /// Do not deliver it for this long.
    delay: Option<Duration>,
    /// Do not deliver it before this time.
    at: Option<Time>,
    /// Expire it after this long, unless the queue's ttl is shorter.
    ttl: Option<Duration>,
    /// Higher goes first.
    #[param(maximum = 9)]
    priority: u8,
    /// Groups share deliveries fairly, and an ordered queue keeps each in order.
    group: Option<String>,
    /// A repeat with this key adds nothing, and gets the first id.
    idempotency_key: Option<Text>,
    /// Refuse it if a message with this key is already waiting.
    unique_key: Option<Text>,
    /// Allow this many copies under the unique key, in place of one.
    max_copies: Option<Count>,
    /// Count leased copies as well as waiting ones.
    count_running: Switch,
    /// At the limit, take the place of the newest waiting copy.
    replace: Switch,
    /// Replace the waiting copy, and be due this long from now.
    debounce: Option<Duration>,
    /// But be due no later than this after the first send that was replaced.
    debounce_max: Option<Duration>,
    /// Make it a member of this flow.
    flow: Option<Joined>,
    /// How long to wait in line for room in a full queue.
    wait: Duration,
    /// How long to wait for the message to end. The queue must have a retention.
    r#await: Option<Duration>,
}

impl SendParams {
    fn into_message(self, key_in_header: Option<Text>) -> Result<NewMessage> {
        let idempotency_key = match (self.idempotency_key, key_in_header) {
            (Some(one), Some(other)) if one.0 != other.0 => {
                return Err(Error::invalid("Idempotency-Key and idempotency-key differ; give one"));
            }
            (in_query, in_header) => in_query.or(in_header),
        };
        Ok(NewMessage {
            body: None,
            body_base64: None,
            headers: values::header_map(self.header)?.into(),
            delay: self.delay,
            at: self.at,
            ttl: self.ttl,
            priority: self.priority,
            group: self.group,
            idempotency_key,
            unique_key: self.unique_key,
            max_copies: self.max_copies,
            count_running: self.count_running.0,
            replace: self.replace.0,
            debounce: self.debounce,
            debounce_max: self.debounce_max,
            flow: self.flow,
        })
    }
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<Text>> {
    let parse = |bytes| str::from_utf8(bytes).ok().and_then(|text| Text::new(text).ok());
    let invalid = || Error::invalid("Idempotency-Key must be UTF-8, and not empty");
    headers.get("idempotency-key").map(|it| parse(it.as_bytes()).ok_or_else(invalid)).transpose()
}

#[derive(Serialize, ToSchema)]
pub struct Sent {
    id: Id,
    /// An earlier send made this message, and none was added.
    duplicate: bool,
    /// With `await`: the message, or the one that replaced it, when it ended or the time was up.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Box<Message>>,
    /// In place of `message`: the send succeeded, but the wait did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    await_error: Option<ErrorFields>,
}

impl From<wire::EntryResult> for Sent {
    fn from(entry: wire::EntryResult) -> Self {
        Self { id: Id(entry.id), duplicate: entry.duplicate, message: None, await_error: None }
    }
}

/// Send a message
///
/// The request's body is the message's, byte for byte. It is durable once this answers.
#[utoipa::path(
    post, path = "/v1/queues/{queue}/messages", tag = "messages",
    params(
        ("queue" = String, Path),
        ("Idempotency-Key" = Option<Text>, Header, nullable = false, description = "As `idempotency-key`."),
        SendParams,
    ),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = OK, description = "It was sent.", body = Sent)),
)]
async fn send(
    Path(queue): Path<String>,
    headers: HeaderMap,
    Input { mut context, params, body }: Input<SendParams, Bytes>,
) -> Answer<Sent> {
    let (wait_ms, await_ms) = (params.wait.0, params.r#await.map(|it| it.0));
    let await_time = await_ms.map(std::time::Duration::from_millis);
    if let Some(time) = await_time {
        let both = time.saturating_add(std::time::Duration::from_millis(wait_ms));
        limits::check_duration(
            "the sum of wait and await",
            both,
            Default::default(),
            limits::WAIT,
        )?;
    }
    let message = params.into_message(idempotency_key(&headers)?)?.into_wire()?;
    let messages = vec![wire::NewMessage { body, awaited: await_time.is_some(), ..message }];
    let call = wire::Send { queue: queue.clone(), messages, wait_ms, identity: None };
    let mut sent = Sent::from(reply::only_entry(context.ask(call).await?)?);
    if let Some(time) = await_time {
        // An error status would say that nothing was sent.
        match await_ending(&mut context, &queue, sent.id, Instant::now() + time).await {
            Ok(message) => sent.message = Some(Box::new(message.into())),
            Err(error) => sent.await_error = Some(error.into()),
        }
    }
    context.reply(sent)
}

/// Waits for a message to end, and goes on to any that replaces it.
async fn await_ending(
    context: &mut Context,
    queue: &str,
    mut id: Id,
    deadline: Instant,
) -> Result<wire::Message> {
    loop {
        let wait_ms = millis(deadline.saturating_duration_since(Instant::now()));
        let call = wire::GetMessage { queue: queue.into(), key: follow::by_id(id), wait_ms };
        let message = context.ask(call).await?;
        match message.details.as_ref().and_then(|details| details.replaced_by) {
            Some(next) if wait_ms > 0 => id = Id(next),
            _ => return Ok(*message),
        }
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct BatchParams {
    /// How long to wait in line for room in a full queue.
    wait: Duration,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SendBatch {
    #[schema(value_type = Vec<NewMessage>, max_items = 1000)]
    messages: Batch<NewMessage>,
}

#[derive(Serialize, ToSchema)]
struct SentBatch {
    /// One for each message, in the same order.
    results: Vec<Entry<Sent>>,
}

/// Send many messages
///
/// Each succeeds or fails alone, so look at every result.
#[utoipa::path(
    post, path = "/v1/queues/{queue}/send-batch", tag = "messages",
    params(
        ("queue" = String, Path),
        ("Idempotency-Key" = Option<Text>, Header, nullable = false,
         description = "Gives each message without a key this one, with `#` and its index."),
        BatchParams,
    ),
    request_body = SendBatch,
    responses((status = OK, description = "The outcome for each message.", body = SentBatch)),
)]
async fn send_batch(
    Path(queue): Path<String>,
    headers: HeaderMap,
    Input { mut context, params, body: Object(batch) }: Input<BatchParams, Object<SendBatch>>,
) -> Answer<SentBatch> {
    let batch_key = idempotency_key(&headers)?;
    let to_wire = |(index, mut message): (usize, NewMessage)| {
        let key = || batch_key.as_ref().map(|key| Text(format!("{}#{index}", key.0)));
        message.idempotency_key = message.idempotency_key.or_else(key);
        let name =
            |it: Error| Error::new(it.code(), format!("messages[{index}]: {}", it.message()));
        message.into_wire().map_err(name)
    };
    let messages = batch.messages.into_vec()?.into_iter().enumerate().map(to_wire);
    let messages = messages.collect::<Result<_>>()?;
    let call = wire::Send { queue, messages, wait_ms: params.wait.0, identity: None };
    let results = reply::entries(context.ask(call).await?).map(|it| it.map(Sent::from).into());
    context.reply(SentBatch { results: results.collect() })
}
