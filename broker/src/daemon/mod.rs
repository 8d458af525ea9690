//! Wires the parts together, starts them in order and stops them in reverse.
//!
//! The ports open before recovery, so that a health check gets an answer however long that takes.

mod guards;
mod listen;
mod process;
mod reload;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use guards::Guards;
use listen::Listener;
pub use process::{Signals, prepare_offline};
use tokio::runtime::Builder;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use crate::config::ServeArgs;
use crate::{
    config::{Config, Declared},
    engine::{self, Engine, Running},
    http::{self, Metrics},
    service::Service,
    store::{Folder, Space},
    tcp,
};

/// How long calls in flight get to finish when the broker stops.
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// However few client connections are allowed, Prometheus and the console get in.
const LEAST_HTTP_CONNECTIONS: usize = 64;
/// How many connections over the limit are told so at once. Further ones wait to be accepted.
const REFUSALS: usize = 64;
/// The files that the broker needs for itself.
const OWN_FILES: usize = 64;

/// Runs the broker until it is told to stop, or cannot go on.
pub fn run(args: ServeArgs) -> Result<()> {
    let config = Config::load(args)?;
    process::start_logging(&config)?;
    process::exit_on_panic();
    // The engine has a thread of its own, and a core is left for it.
    let workers = (std::thread::available_parallelism()?.get() - 1).max(1);
    let runtime = Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(serve(config));
    // Recovery may still be running, and it is safe to interrupt.
    runtime.shutdown_background();
    outcome
}

async fn serve(config: Config) -> Result<()> {
    let mut signals = Signals::listen()?;
    let (guards, entrance) = Guards::load(&config)?;
    let folder = Arc::new(Folder::open(&config.data_dir)?);
    let allowed = |address| guards::check_exposure(&config, address);
    let clients = Listener::bind("--listen", &config.listen, allowed).await?;
    let browsers = Listener::bind("--http-listen", &config.http_listen, allowed).await?;
    let (listen, http_listen) = (clients.address(), browsers.address());

    let metrics = Metrics::install()?;
    let (stopping, connections) = (CancellationToken::new(), TaskTracker::new());
    let service = Arc::new(Service::new(config.max_body_bytes, entrance, stopping.clone()));
    let transport = guards.transport.clone();
    guards.follow(service.clone())?;
    let [most, most_http] = process::fit_open_files(config.max_connections, REFUSALS + OWN_FILES);
    let tcp = Arc::new(tcp::Front::new(service.clone(), stopping.clone(), most, http_listen));
    let http = Arc::new(http::Front::new(service.clone(), metrics, config.http_hosts));
    let tracked = connections.clone();
    let accept_clients = clients.accept(most + REFUSALS, transport.clone(), move |socket, peer| {
        let tcp = tcp.clone();
        tracked.track_future(async move { tcp.serve(socket, peer).await })
    });
    tokio::spawn(stopping.clone().run_until_cancelled_owned(accept_clients));
    tokio::spawn(browsers.accept(
        most_http.max(LEAST_HTTP_CONNECTIONS),
        transport,
        move |socket, peer| {
            let http = http.clone();
            async move { http.serve(socket, peer).await }
        },
    ));
    let data_dir = folder.path().display();
    tracing::info!(%listen, %http_listen, %data_dir, version = env!("CARGO_PKG_VERSION"), "listening");

    let recovery = tokio::task::spawn_blocking({
        let folder = folder.clone();
        move || recover(&folder)
    });
    let mut engine = tokio::select! {
        engine = recovery => engine??,
        () = signals.stop() => return Ok(()),
    };
    for Declared { name, settings } in config.queues {
        let declared = Service::declare_queue(&engine.handle, name.clone(), settings).await;
        declared.with_context(|| format!("cannot declare queue {name:?} of the config file"))?;
    }
    service.open(engine.handle.clone());
    tokio::spawn(async move { service.keep_histories().await });
    tracing::info!("ready");

    let failure = tokio::select! {
        () = signals.stop() => None,
        ended = engine.ended() => ended.err(),
    };
    match &failure {
        Some(error) => tracing::error!(%error, "stopping; nothing more will be confirmed"),
        None => tracing::info!("stopping"),
    }
    stopping.cancel();
    connections.close();
    _ = tokio::time::timeout(DRAIN_TIME, connections.wait()).await;
    if let Some(error) = failure {
        return Err(error.into());
    }
    engine.stop();
    engine.ended().await?;
    tracing::info!("stopped");
    Ok(())
}

fn recover(folder: &Folder) -> Result<Running, engine::Error> {
    let (engine, store) = Engine::open(folder)?;
    engine::start(engine, store, Space::open(folder)?)
}
