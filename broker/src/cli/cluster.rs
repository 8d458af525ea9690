//! `leaseq cluster`: shows and changes a cluster's nodes.

use std::time::Duration;

use anyhow::{Result, ensure};
use leaseq_client::{Cluster, Node};
use serde_json::json;
use tokio::time::timeout;

use super::{
    Context,
    output::{Output, titled_table},
    values,
};

/// How long the leader gets to give its fuller view.
const LEADER_TIME: Duration = Duration::from_secs(5);

/// Show or change a cluster's nodes
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  leaseq cluster status
  leaseq cluster add 4 queue-4.internal:7411
  leaseq cluster remove 1")]
pub enum Command {
    /// Show each node's role, release, lag and trouble, and the data format; fails if there is no leader
    #[command(after_help = "Examples:
  leaseq cluster status --url leaseq://queue-1,queue-2,queue-3")]
    Status,
    /// Take in a node that is running, or note its new address
    #[command(after_help = "Examples:
  leaseq cluster add 4 queue-4.internal:7411

Start it first, on an empty folder. It gets its vote once it has caught up.")]
    Add {
        /// Its --node-id
        #[arg(value_parser = values::number(0..=u32::MAX))]
        id: u32,
        /// HOST:PORT, as the other nodes reach its client port
        address: String,
    },
    /// Take a node out; stop it afterwards
    #[command(after_help = "Examples:
  leaseq cluster remove 1")]
    Remove {
        /// Its --node-id
        #[arg(value_parser = values::number(0..=u32::MAX))]
        id: u32,
    },
}

pub async fn run(command: Command, context: &mut Context) -> Result<()> {
    let cluster = match &command {
        Command::Status => status(context).await?,
        Command::Add { id, address } => context.connect().await?.add_node(*id, address).await?,
        Command::Remove { id } => context.connect().await?.remove_node(*id).await?,
    };
    report(&mut context.out, &cluster);
    ensure!(
        cluster.leader().is_some() || !matches!(command, Command::Status),
        "unavailable: node {} knows of no leader; {}",
        cluster.answered_by,
        match cluster.id {
            Some(_) => "a majority of the nodes must run and reach each other",
            None => "it belongs to no cluster yet, and its log says what it waits for",
        }
    );
    Ok(())
}

/// The leader's view, or failing that any node's.
async fn status(context: &Context) -> Result<Cluster> {
    let view = context.connect_to_any_node().await?.cluster().await?;
    if view.leader().is_some_and(|leader| leader.id == view.answered_by) {
        return Ok(view);
    }
    let wait = if view.leader().is_some() { LEADER_TIME } else { LEADER_TIME / 5 };
    let leaders = timeout(wait, async { context.connect().await?.cluster().await }).await;
    let Ok(Ok(mut fuller)) = leaders else { return Ok(view) };
    // A leader of 0.1.0 knows no node's release, but the first node may.
    for node in fuller.nodes.iter_mut().filter(|node| node.release.is_none()) {
        node.release =
            view.nodes.iter().find(|it| it.id == node.id).and_then(|it| it.release.clone());
    }
    Ok(fuller)
}

fn report(out: &mut Output, cluster: &Cluster) {
    let id = cluster.id.map(|id| format!("{id:016x}"));
    let to_json = |node: &Node| {
        json!({
            "id": node.id,
            "address": node.address,
            "role": node.role.to_string(),
            "release": node.release,
            "lag_commits": node.lag_commits,
            "trouble": node.trouble,
        })
    };
    let row = |node: &Node| {
        [
            node.id.to_string(),
            node.address.clone(),
            node.role.to_string(),
            node.release.clone().unwrap_or("-".into()),
            node.lag_commits.map_or("-".into(), |lag| lag.to_string()),
            node.trouble.clone().unwrap_or("-".into()),
        ]
    };
    let Cluster { answered_by, term, nodes, format, .. } = cluster;
    out.print(
        || {
            let nodes = Vec::from_iter(nodes.iter().map(to_json));
            json!({ "id": id, "answered_by": answered_by, "term": term, "format": format, "nodes": nodes })
        },
        || {
            let name = id.as_deref().unwrap_or("not formed");
            let headings = ["NODE", "ADDRESS", "ROLE", "RELEASE", "LAG", "TROUBLE"];
            let table = titled_table(headings, nodes.iter().map(row));
            format!("cluster {name}, term {term}, data format {format}, as node {answered_by} sees it\n{table}")
        },
    );
}
