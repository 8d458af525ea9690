//! Wires the parts together, starts them in order and stops them in reverse.
//!
//! The ports open before recovery, so that a health check gets an answer however long that takes.

mod cluster;
mod damage;
mod engines;
mod guards;
mod listen;
mod memory;
mod process;
mod reload;
mod router;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use engines::{Engines, Storage};
use guards::Guards;
use listen::Listener;
pub use process::{Signals, prepare_offline};
use router::Router;
use tokio::{runtime::Builder, sync::Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use crate::config::ServeArgs;
use crate::{
    config::Config,
    http::{self, Metrics},
    memory::Budgets,
    service::{FormatPolicy, Service},
    store::Folder,
    tcp,
};

/// How long calls in flight get to finish when the broker stops.
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// However few client connections are allowed, Prometheus and the console get in.
const LEAST_HTTP_CONNECTIONS: usize = 64;
/// How many connections over the limit are told so at once. Further ones wait to be accepted.
const REFUSALS: usize = 64;
/// The files that the broker needs for itself.
const OWN_FILES: usize = 96;
/// And a cluster's node, for its links to the others.
const NODE_FILES: usize = 192;

/// Where a broker listens.
pub struct Urls {
    pub clients: String,
    pub http: String,
}

/// Runs the broker until it is told to stop, or cannot go on. A temporary one calls `announce` once
/// it is ready.
pub fn run(args: ServeArgs, announce: impl FnOnce(Urls) -> Result<()>) -> Result<()> {
    let config = Config::load(args)?;
    process::start_logging(&config)?;
    process::exit_on_panic();
    // The engine has a thread of its own, and a core is left for it.
    let workers = (std::thread::available_parallelism()?.get() - 1).max(1);
    let runtime = Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(serve(config, announce));
    // Recovery may still be running, and it is safe to interrupt.
    runtime.shutdown_background();
    outcome
}

async fn serve(mut config: Config, announce: impl FnOnce(Urls) -> Result<()>) -> Result<()> {
    let budgets = Budgets::new(memory::plan(&mut config)?);
    let mut signals = Signals::listen()?;
    let (guards, entrance) = Guards::load(&config)?;
    let folder = config.data_dir.as_deref().map(Folder::open).transpose()?.map(Arc::new);
    let allowed = |address| guards::check_exposure(&config, address);
    let for_nodes_too = |address| allowed(address).and(guards::check_secret(&config, address));
    let clients = Listener::bind("--listen", &config.listen, for_nodes_too).await?;
    let browsers = Listener::bind("--http-listen", &config.http_listen, allowed).await?;
    let (listen, http_listen) = (clients.address(), browsers.address());

    let (metrics, transport) = (Metrics::install()?, guards.transport.clone());
    let (storage, node) = match (folder.clone(), &config.cluster) {
        (None, _) => (Storage::Temporary, None),
        (Some(folder), Some(cluster)) => {
            let node = cluster::open_node(
                cluster,
                config.keep_format,
                budgets.plan.limit,
                folder.clone(),
                transport.clone(),
            )
            .await?;
            (Storage::Node(folder, node.clone()), Some(node))
        }
        (Some(folder), None) if folder.is_replica() => bail!(
            "{} is a cluster node's; give it its --node-id and --peers, \
             or save what it holds with `leaseq backup --from-data-dir`",
            folder.path().display()
        ),
        (Some(folder), None) => (Storage::Single(folder), None),
    };
    let (stopping, cluster) = (CancellationToken::new(), node.clone().map(|node| node as _));
    let format_policy = FormatPolicy { folder: folder.clone(), keep: config.keep_format };
    let service = Arc::new(Service::new(
        config.max_body_bytes,
        budgets,
        entrance,
        format_policy,
        cluster,
        stopping.clone(),
    ));
    guards.follow(service.clone())?;

    let own_files = if node.is_some() { OWN_FILES + NODE_FILES } else { OWN_FILES };
    let [most, most_http] =
        process::fit_open_files(config.max_connections, REFUSALS + own_files, node.is_some());
    let connections = TaskTracker::new();
    let shutdown = http::Shutdown { stopping: stopping.clone(), connections: connections.clone() };
    let router = Arc::new(Router {
        transport,
        tcp: tcp::Front::new(service.clone(), stopping.clone(), most, http_listen),
        http: http::Front::new(service.clone(), metrics, config.http_hosts, shutdown),
        node: node.clone(),
        clients: connections,
        http_places: Arc::new(Semaphore::new(most_http.max(LEAST_HTTP_CONNECTIONS))),
    });
    let places = Arc::new(Semaphore::new(most + REFUSALS));
    let client_port = tokio::spawn(clients.accept(places, router.clone(), Router::client_port));
    tokio::spawn(browsers.accept(router.http_places.clone(), router.clone(), Router::http_port));
    let data_dir = folder.as_ref().map(|folder| tracing::field::display(folder.path().display()));
    tracing::info!(%listen, %http_listen, data_dir, version = env!("CARGO_PKG_VERSION"), "listening");

    let mut engines = Engines::new(storage, service, config.declared);
    let ready = engines.ready.clone();
    let announced = async {
        ready.notified().await;
        let s = if config.tls.is_some() { "s" } else { "" };
        let clients = format!("leaseq{s}://{listen}");
        announce(Urls { clients, http: format!("http{s}://{http_listen}") })
    };
    let failure = tokio::select! {
        () = signals.stop() => None,
        () = process::stdin_closes(), if config.until_stdin_closes => None,
        Err(error) = announced, if folder.is_none() => Some(error),
        Err(error) = engines.run() => Some(error),
    };
    match &failure {
        Some(error) => tracing::error!(%error, "stopping; nothing more will be confirmed"),
        None => tracing::info!("stopping"),
    }
    stopping.cancel();
    // The other nodes need it to the last, to take the lead over.
    if router.node.is_none() {
        client_port.abort();
    }
    router.clients.close();
    _ = tokio::time::timeout(DRAIN_TIME, router.clients.wait()).await;
    failure.map_or(Ok(()), Err)?;
    engines.stop().await?;
    tracing::info!("stopped");
    Ok(())
}
