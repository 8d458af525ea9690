//! Amazon SQS, on the same queues. All of SQS's quirks live in this module.

mod attributes;
mod batch;
mod envelope;
mod fault;
mod handle;
mod message;
mod moves;
mod profile;
mod query;
mod queues;
mod receipts;
mod receive;
mod send;
mod signature;
mod tags;

use axum::{extract::Request, response::Response};
pub use envelope::is_sqs;
use envelope::{Envelope, Protocol};
use fault::{Fault, Result};
use profile::{Endpoint, Profiles};
use receive::Attempts;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{
    access::Peer,
    http::body,
    memory::Budget,
    service::{Caller, Service},
};

const POLL: &str = "ReceiveMessage";

pub struct Sqs {
    profiles: Profiles,
    attempts: Attempts,
}

/// The state of one request. Each action is a method of it.
struct Context<'a> {
    sqs: &'a Sqs,
    service: &'a Service,
    caller: &'a Caller,
    endpoint: Endpoint,
    /// The request's `X-Amzn-Trace-Id`, or empty.
    trace_header: &'a str,
}

impl Sqs {
    pub fn new(service: &Service) -> Self {
        Self {
            profiles: Profiles::default(),
            attempts: Attempts::new(service.budgets().plan.cache),
        }
    }

    pub async fn serve(&self, service: &Service, peer: Peer, request: Request) -> Response {
        let protocol = Protocol::of(request.headers());
        let answer = async {
            let Envelope { head, body, memory } =
                Envelope::read(request, &service.budgets().http_requests).await?;
            let (caller, region) = signature::authenticate(service, peer, &head, &body)?;
            let (action, json) = protocol.decode(&head, body)?;
            let endpoint = Endpoint::new(&head.headers, peer.channel, region);
            let trace_header = envelope::text(&head.headers, "x-amzn-trace-id");
            let context = Context { sqs: self, service, caller: &caller, endpoint, trace_header };
            // A poll may wait for long, so it gives its share of the budget back first.
            let _memory = (action != POLL).then_some(memory);
            let result = context.run(&action, json).await?;
            Ok(protocol.reply(&action, result, Some(caller)))
        };
        answer.await.unwrap_or_else(|fault| protocol.refusal(fault))
    }
}

/// Has `pass` take a request to the leader. If this node stops first, it ends a poll itself, with
/// no messages, since the leader would let the poll wait on.
pub async fn relay<F>(
    request: Request,
    pass: impl FnOnce(Request) -> F,
    budget: &Budget,
    stopping: &CancellationToken,
) -> Response
where
    F: Future<Output = leaseq_proto::Result<Response>>,
{
    let protocol = Protocol::of(request.headers());
    let answer = async {
        let (head, mut body) = request.into_parts();
        // A form names its action in its body. That of a poll is always small.
        let mut is_poll = false;
        if body::is_small(&body) {
            let (bytes, _) = envelope::read_body(body, budget).await?;
            is_poll = protocol.decode(&head, bytes.clone()).is_ok_and(|(action, _)| action == POLL);
            body = bytes.into();
        }
        tokio::select! {
            biased;
            response = pass(Request::from_parts(head, body)) => Ok(response?),
            () = stopping.cancelled(), if is_poll => Ok(protocol.reply(POLL, json!({}), None)),
        }
    };
    answer.await.unwrap_or_else(|fault| protocol.refusal(fault))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| fault::MALFORMED.because(error.to_string()))
}

impl Context<'_> {
    async fn run(&self, action: &str, body: bytes::Bytes) -> Result<Value> {
        match action {
            "SendMessage" => self.send_message(&body).await,
            "SendMessageBatch" => self.send_message_batch(parse(&body)?).await,
            POLL => {
                let request = parse(&body)?;
                drop(body);
                self.receive_message(request).await
            }
            "DeleteMessage" => self.delete_message(&body).await,
            "DeleteMessageBatch" => self.delete_message_batch(parse(&body)?).await,
            // Boxed, so that the state of these rare actions does not make every request large.
            _ => Box::pin(self.run_rare(action, &body)).await,
        }
    }

    async fn run_rare(&self, action: &str, body: &[u8]) -> Result<Value> {
        match action {
            "ChangeMessageVisibility" => self.change_visibility(body).await,
            "ChangeMessageVisibilityBatch" => self.change_visibility_batch(parse(body)?).await,
            "CreateQueue" => self.create_queue(parse(body)?).await,
            "GetQueueUrl" => self.get_queue_url(parse(body)?).await,
            "ListQueues" => self.list_queues(parse(body)?).await,
            "ListDeadLetterSourceQueues" => self.list_sources(parse(body)?).await,
            "DeleteQueue" => self.delete_queue(parse(body)?).await,
            "PurgeQueue" => self.purge_queue(parse(body)?).await,
            "GetQueueAttributes" => self.get_queue_attributes(parse(body)?).await,
            "SetQueueAttributes" => self.set_queue_attributes(parse(body)?).await,
            "TagQueue" => self.tag_queue(parse(body)?).await,
            "UntagQueue" => self.untag_queue(parse(body)?).await,
            "ListQueueTags" => self.list_queue_tags(parse(body)?).await,
            "StartMessageMoveTask" => self.start_move(parse(body)?).await,
            "CancelMessageMoveTask" => self.cancel_move(parse(body)?).await,
            "ListMessageMoveTasks" => self.list_moves(parse(body)?).await,
            "AddPermission" | "RemovePermission" => Err(fault::no_policies()),
            _ => Err(fault::UNKNOWN_ACTION.because(format!("SQS has no action {action:?}."))),
        }
    }
}
