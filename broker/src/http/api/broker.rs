//! The calls about the whole broker: its cluster, a backup, and the clock of a temporary one.

use std::mem;

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use leaseq_proto::{Error, wire};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes,
    input::{Context, Input, NoParams, Object, Path},
    reply::{self, Answer, Done, Refusal},
    values::{Binary, Duration, non_empty},
};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(get_cluster))
        .routes(routes!(add_node, remove_node))
        .routes(routes!(backup))
        .routes(routes!(advance_clock))
}

/// The cluster as one node sees it.
#[derive(Serialize, ToSchema)]
struct Cluster {
    /// Null until it has formed.
    id: Option<String>,
    answered_by: u32,
    /// Rises with each election.
    term: u64,
    /// The data format in force.
    format: u32,
    nodes: Vec<Node>,
}

#[derive(Serialize, ToSchema)]
struct Node {
    id: u32,
    address: String,
    /// `leader`, `follower`, or `learner` while it catches up.
    role: String,
    release: Option<String>,
    /// How many of the leader's commits it lacks. Only a leader knows.
    lag_commits: Option<u64>,
    /// What is wrong with it, for people.
    trouble: Option<String>,
}

impl From<wire::Cluster> for Cluster {
    fn from(cluster: wire::Cluster) -> Self {
        let node = |node: wire::Node| Node {
            id: node.id,
            role: node.role().as_str_name().replace("NODE_ROLE_", "").to_lowercase(),
            address: node.address,
            release: non_empty(node.release),
            lag_commits: node.lag_commits,
            trouble: non_empty(node.trouble),
        };
        Self {
            id: (cluster.id != 0).then(|| format!("{:016x}", cluster.id)),
            answered_by: cluster.answered_by,
            term: cluster.term,
            format: cluster.format,
            nodes: cluster.nodes.into_iter().map(node).collect(),
        }
    }
}

/// Get the cluster's nodes
///
/// The leader answers, or while there is none, the node that was asked.
#[utoipa::path(
    get, path = "/v1/cluster", tag = "broker",
    responses((status = OK, description = "The cluster.", body = Cluster)),
)]
async fn get_cluster(Input { mut context, .. }: Input) -> Answer<Cluster> {
    let cluster = context.ask(wire::GetCluster {}).await?;
    context.reply(cluster.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewNode {
    /// `HOST:PORT`, as the other nodes reach its client port.
    address: String,
}

/// Take in a node that is running, or note its new address
#[utoipa::path(
    put, path = "/v1/cluster/nodes/{id}", tag = "broker",
    params(("id" = u32, Path)),
    request_body = NewNode,
    responses((status = OK, description = "The cluster with it.", body = Cluster)),
)]
async fn add_node(
    Path(id): Path<u32>,
    Input { mut context, body: Object(node), .. }: Input<NoParams, Object<NewNode>>,
) -> Answer<Cluster> {
    let cluster = context.ask(wire::AddNode { id, address: node.address }).await?;
    context.reply(cluster.into())
}

/// Take a node out
#[utoipa::path(
    delete, path = "/v1/cluster/nodes/{id}", tag = "broker",
    params(("id" = u32, Path)),
    responses((status = OK, description = "The cluster without it.", body = Cluster)),
)]
async fn remove_node(Path(id): Path<u32>, Input { mut context, .. }: Input) -> Answer<Cluster> {
    let cluster = context.ask(wire::RemoveNode { id }).await?;
    context.reply(cluster.into())
}

/// Make a backup
///
/// Gives the file that `leaseq restore` reads. A failure on the way breaks the connection.
#[utoipa::path(
    post, path = "/v1/backup", tag = "broker",
    responses((
        status = OK, description = "The backup.",
        body = Binary, content_type = "application/octet-stream",
    )),
)]
async fn backup(Input { context, .. }: Input) -> Result<Response, Refusal> {
    let next_chunk = |next: Option<(Context, wire::Backup)>| async move {
        let Some((mut context, call)) = next else { return Ok(None) };
        let chunk = context.ask(call).await?;
        let call = wire::Backup { id: chunk.id, offset: call.offset + chunk.data.len() as u64 };
        let data = reply::reserved(chunk.data, mem::take(&mut context.reply_memory));
        Ok::<_, Error>(Some((data, (!chunk.last).then_some((context, call)))))
    };
    let mut chunks = stream::try_unfold(Some((context, Default::default())), next_chunk).boxed();
    // A backup that cannot start is refused with a status.
    let first = chunks.next().await.transpose()?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(chunks));
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], body).into_response())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ClockParams {
    /// How far to move it.
    by: Duration,
}

/// Move time on
///
/// Only a broker that runs with `--temporary` allows this.
#[utoipa::path(
    post, path = "/v1/advance-clock", tag = "broker",
    params(ClockParams),
    responses((status = OK, description = "All that was due has happened.", body = Done)),
)]
async fn advance_clock(Input { mut context, params, .. }: Input<ClockParams>) -> Answer<Done> {
    context.ask(wire::AdvanceClock { by_ms: params.by.0 }).await?;
    context.reply(Done {})
}
