//! What the console asks of the service. These routes belong to the console, and change with it.

use std::{cmp::Reverse, sync::Arc};

use axum::{Json, extract::State};
use leaseq_proto::{Diagnosis, Error, MessageId, wire};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Shared, views};
use crate::{http::refusal::Refusal, service::Caller};

const QUEUES_SHOWN: usize = 50;
const MESSAGES_SHOWN: u32 = 20;

pub(super) type Context = State<Arc<Shared>>;
pub(super) type JsonResult = Result<Json<Value>, Refusal>;

/// The fields of every call. Each uses a few.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
    queue: String,
    containing: String,
    filter: Filter,
    cursor: u64,
    id: u64,
    paused: bool,
    dry_run: bool,
}

#[derive(Default, Deserialize)]
struct Filter {
    id: Option<String>,
    reason: Option<String>,
    state: Option<String>,
}

impl Filter {
    fn into_wire(self) -> Result<Option<Box<wire::Filter>>, Error> {
        let id = self.id.map(|id| id.parse::<MessageId>()).transpose()?.map(u64::from);
        let state = self.state.map_or(Some(Default::default()), |name| {
            wire::MessageState::from_str_name(&format!("MESSAGE_STATE_{}", name.to_uppercase()))
        });
        let state = state.ok_or_else(|| Error::invalid("the filter names an unknown state"))?;
        Ok(Some(Box::new(wire::Filter {
            id,
            reason: self.reason,
            state: state.into(),
            ..Default::default()
        })))
    }
}

/// The queues in most trouble come first. An empty dead-letter queue is listed only in a search.
pub async fn queues(
    State(it): Context,
    caller: Caller,
    Json(request): Json<Request>,
) -> JsonResult {
    let (service, sought) = (&it.service, request.containing.trim().to_lowercase());
    let mut queues = service.queues(&caller).await?;
    queues.retain(|queue| match &*sought {
        "" => !queue.is_dlq || queue.depth != [0; 4],
        _ => queue.name.to_lowercase().contains(&sought),
    });
    queues.sort_by_cached_key(|queue| {
        Reverse(match service.forecast(queue).diagnosis {
            Diagnosis::Overloaded
            | Diagnosis::NoWorkers
            | Diagnosis::Stuck
            | Diagnosis::BreakerOpen => 2,
            Diagnosis::KeepingUp => 0,
            _ => 1,
        })
    });
    let shown =
        Vec::from_iter(queues.iter().take(QUEUES_SHOWN).map(|it| views::queue(service, it)));
    Ok(Json(json!({ "more": queues.len() - shown.len(), "queues": shown })))
}

pub async fn queue(State(it): Context, caller: Caller, Json(request): Json<Request>) -> JsonResult {
    Ok(Json(views::queue(&it.service, &it.service.queue(&caller, &request.queue).await?)))
}

pub async fn pause(State(it): Context, caller: Caller, Json(request): Json<Request>) -> JsonResult {
    let call = wire::PauseQueue { name: request.queue, paused: request.paused, for_ms: None };
    Ok(Json(it.service.ask(&caller, call).await?.paused.into()))
}

pub async fn messages(
    State(it): Context,
    caller: Caller,
    Json(request): Json<Request>,
) -> JsonResult {
    let Request { queue, filter, cursor, .. } = request;
    let call =
        wire::Peek { queue, filter: filter.into_wire()?, max_messages: MESSAGES_SHOWN, cursor };
    let page = it.service.ask(&caller, call).await?;
    let messages = Vec::from_iter(page.messages.iter().map(views::message));
    Ok(Json(json!({ "messages": messages, "next": page.next_cursor })))
}

pub async fn failures(
    State(it): Context,
    caller: Caller,
    Json(request): Json<Request>,
) -> JsonResult {
    let call = wire::SummarizeFailures { queue: request.queue, filter: None };
    let summary = it.service.ask(&caller, call).await?;
    let reasons = Vec::from_iter(summary.reasons.iter().map(views::reason));
    Ok(Json(json!({ "reasons": reasons, "others": summary.others })))
}

pub async fn redrive(
    State(it): Context,
    caller: Caller,
    Json(request): Json<Request>,
) -> JsonResult {
    let Request { queue, filter, dry_run, .. } = request;
    let call =
        wire::StartRedrive { queue, filter: filter.into_wire()?, dry_run, ..Default::default() };
    Ok(Json(views::redrive(&it.service.ask(&caller, call).await?)))
}

/// A queue's five latest redrives.
pub async fn redrives(
    State(it): Context,
    caller: Caller,
    Json(request): Json<Request>,
) -> JsonResult {
    let mut redrives = it.service.ask(&caller, wire::ListRedrives {}).await?.redrives;
    redrives.retain(|redrive| redrive.queue == request.queue);
    redrives.sort_by_key(|redrive| Reverse(redrive.id));
    Ok(Json(redrives.iter().take(5).map(views::redrive).collect()))
}

pub async fn cancel_redrive(
    State(it): Context,
    caller: Caller,
    Json(request): Json<Request>,
) -> JsonResult {
    let call = wire::CancelRedrive { id: request.id };
    Ok(Json(views::redrive(&it.service.ask(&caller, call).await?)))
}
