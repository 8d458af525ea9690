//! A leader whose store turns out to be damaged lets another node lead.

use std::{future::pending, time::Duration};

use tokio::time::sleep;

use crate::{
    engine::{Event, Handle, Running},
    journal,
    service::Service,
};

const WATCH: Duration = Duration::from_millis(250);
/// Time for the calls that met the damage to get their answers.
const GRACE: Duration = Duration::from_secs(1);

/// Gives the event that ends a node's leading engine, which is stopped if its store needs a repair.
pub async fn lead_until_damaged(engine: &mut Running, service: &Service) -> Event {
    let handle = engine.handle.clone();
    tokio::select! {
        event = engine.next_event() => return event,
        () = repair_begins(&handle) => {}
    }
    tracing::warn!("giving up the lead, since the store is damaged");
    service.close();
    engine.stop();
    match engine.next_event().await {
        Event::Ended(Ok(())) => {
            Event::Ended(Err(journal::Error::Superseded("this node's store is damaged").into()))
        }
        event => event,
    }
}

async fn repair_begins(engine: &Handle) {
    let repairs = || engine.blobs().map(|blobs| blobs.damage().repairs()).ok();
    let before = repairs();
    while let Some(now) = repairs() {
        if Some(now) != before {
            return sleep(GRACE).await;
        }
        sleep(WATCH).await;
    }
    pending().await
}
