//! Keeps an engine behind the service.
//!
//! A single broker has one for its whole life. A cluster's node recovers a new one each time that
//! it loses the lead or is sent the leader's store, and so forgets all that was not committed.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::{task::spawn_blocking, time::sleep};

use crate::{
    cluster::Node,
    config::Declared,
    engine::{self, Engine, Event, Running},
    journal::{self, Index, Journal},
    service::Service,
    store::{Folder, Sled, Space},
};

pub struct Engines {
    folder: Arc<Folder>,
    node: Option<Arc<Node>>,
    service: Arc<Service>,
    queues: Vec<Declared>,
    current: Option<Running>,
}

impl Engines {
    pub fn new(
        folder: Arc<Folder>,
        node: Option<Arc<Node>>,
        service: Arc<Service>,
        queues: Vec<Declared>,
    ) -> Self {
        Self { folder, node, service, queues, current: None }
    }

    /// Runs until the broker cannot go on. It may be cancelled at any point.
    pub async fn run(&mut self) -> Result<Infallible> {
        let Some(node) = self.node.clone() else {
            let folder = self.folder.clone();
            let engine = spawn_blocking(move || {
                let (engine, store) = Engine::open(&folder)?;
                engine::start(engine, store, Space::open(&folder)?)
            });
            return Err(self.serve_with(engine.await??).await?.into());
        };
        tokio::select! {
            biased;
            error = node.failed() => Err(error.into()),
            ended = self.run_node(&node) => ended,
        }
    }

    /// Has the engine, if there is one, hand the lead over and save everything.
    pub async fn stop(self) -> Result<()> {
        let Some(mut engine) = self.current else { return Ok(()) };
        engine.stop();
        loop {
            match engine.next_event().await {
                Event::Leads => {}
                Event::Ended(Err(error)) if !is_superseded(&error) => return Err(error.into()),
                Event::Ended(_) => return Ok(()),
            }
        }
    }

    async fn run_node(&mut self, node: &Arc<Node>) -> Result<Infallible> {
        let folder = self.folder.clone();
        node.start(spawn_blocking(move || save_own_data(&folder)).await??).await?;
        let mut sled = None;
        loop {
            // The last engine's threads, and whoever reads its snapshots, must be done.
            while sled.as_ref().is_some_and(|sled| Arc::strong_count(sled) > 1) {
                sleep(Duration::from_millis(5)).await;
            }
            let (folder, journal) = (self.folder.clone(), node.journal());
            let recovered;
            (recovered, sled) =
                spawn_blocking(move || (recover_node(&folder, journal, &mut sled), sled)).await?;
            let ending = match recovered {
                Ok(engine) => {
                    node.offer(engine.store.clone());
                    tracing::info!("following");
                    self.serve_with(engine).await?
                }
                Err(error) => error,
            };
            if !is_superseded(&ending) {
                return Err(ending.into());
            }
            tracing::info!(why = %ending, "recovering");
        }
    }

    /// Keeps the service open for as long as this engine leads, and gives the error that ends it.
    async fn serve_with(&mut self, engine: Running) -> Result<engine::Error> {
        let engine = self.current.insert(engine);
        let mut event = engine.next_event().await;
        if let Event::Leads = event {
            for Declared { name, settings } in self.queues.clone() {
                let declared = Service::declare_queue(&engine.handle, name.clone(), settings).await;
                match declared
                    .with_context(|| format!("cannot declare queue {name:?} of the config file"))
                {
                    // The same file would end each node in turn.
                    Err(error) if self.node.is_some() => tracing::error!("{error:#}"),
                    declared => declared?,
                }
            }
            self.service.open(engine.handle.clone());
            tokio::spawn(self.service.clone().keep_histories(engine.handle.clone()));
            tracing::info!("ready");
            event = engine.next_event().await;
        }
        self.current = None;
        self.service.close();
        let Event::Ended(Err(error)) = event else { unreachable!("it was not asked to stop") };
        Ok(error)
    }
}

fn is_superseded(error: &engine::Error) -> bool {
    matches!(error, engine::Error::Journal(journal::Error::Superseded(_)))
}

/// Puts all that a single broker had into its store, and gives the last commit of that.
fn save_own_data(folder: &Folder) -> Result<Index, engine::Error> {
    if folder.is_replica() {
        return Ok(0);
    }
    let (mut engine, mut store) = Engine::open(folder)?;
    engine.save_all(&mut store)?;
    Ok(engine.applied())
}

/// `sled` stays open from one engine to the next, unless the leader has sent another store.
fn recover_node(
    folder: &Folder,
    journal: impl Journal + 'static,
    sled: &mut Option<Arc<Sled>>,
) -> Result<Running, engine::Error> {
    let checkpoint = journal.indexes().start - 1;
    if folder.has_received(checkpoint) {
        *sled = None;
        folder.adopt_received(checkpoint)?;
    }
    let sled = match sled {
        Some(sled) => sled,
        None => sled.insert(Arc::new(Sled::open(folder, &folder.store())?)),
    };
    let (engine, store) = Engine::recover(Box::new(journal), sled.clone())?;
    engine::start(engine, store, Space::open(folder)?)
}
