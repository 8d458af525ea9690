//! The JSON protocol of Amazon SQS, on the same queues. All of SQS's quirks live in this module.

mod attributes;
mod batch;
mod envelope;
mod fault;
mod message;
mod moves;
mod profile;
mod queues;
mod receipts;
mod receive;
mod send;
mod signature;
mod tags;

use axum::{extract::Request, response::Response};
pub use envelope::is_sqs;
use envelope::{Envelope, RequestBudget};
use fault::{Fault, Result};
use profile::{Endpoint, Profiles};
use receive::Attempts;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    access::Peer,
    service::{Caller, Service},
};

#[derive(Default)]
pub struct Sqs {
    budget: RequestBudget,
    profiles: Profiles,
    attempts: Attempts,
}

/// The state of one request. Each action is a method of it.
struct Context<'a> {
    sqs: &'a Sqs,
    service: &'a Service,
    caller: &'a Caller,
    endpoint: Endpoint,
}

impl Sqs {
    pub async fn serve(&self, service: &Service, peer: Peer, request: Request) -> Response {
        if let Some(refusal) = envelope::refuse_query_protocol(&request) {
            return refusal;
        }
        let answer = async {
            let Envelope { head, body, permit } = self.budget.read(request).await?;
            let (caller, region) = signature::authenticate(service, peer, &head, &body)?;
            let endpoint = Endpoint::new(&head.headers, peer.channel, region);
            let context = Context { sqs: self, service, caller: &caller, endpoint };
            let action = envelope::action(&head);
            // A poll may wait for long, so it gives its share of the budget back first.
            let _permit = permit.filter(|_| action != "ReceiveMessage");
            let result = context.run(action, body).await?;
            Ok::<_, Fault>(envelope::reply(result, caller))
        };
        answer.await.unwrap_or_else(envelope::refusal)
    }
}

pub fn refuse(error: leaseq_proto::Error) -> Response {
    envelope::refusal(error.into())
}

fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| fault::MALFORMED.because(error.to_string()))
}

impl Context<'_> {
    async fn run(&self, action: &str, body: bytes::Bytes) -> Result<Value> {
        match action {
            "SendMessage" => self.send_message(&body).await,
            "SendMessageBatch" => self.send_message_batch(parse(&body)?).await,
            "ReceiveMessage" => {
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
