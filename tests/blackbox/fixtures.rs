//! Data stored by every released version must open whole. `tests/fixtures/make` says what it holds.

use std::{collections::HashMap, fs, path::PathBuf, process::Command};

use leaseq_client::{
    ErrorCode, MessageState, NewMessage,
    RedriveState::{Blocked, Done, Running},
    Setting, Unique,
};
use serde_json::json;

use crate::harness::*;

fn fixtures(set: &str, ending: &str) -> Vec<PathBuf> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with(set) && name.ends_with(ending)
    }));
    assert!(!paths.is_empty());
    paths
}

async fn unpacked(archive: PathBuf) -> Broker {
    let mut broker = Broker::stopped();
    if archive.to_string_lossy().ends_with(".node.tar.gz") {
        broker.enlist(1, "1=node.invalid:7411");
    }
    run(Command::new("tar").arg("-xzf").arg(archive).current_dir(broker.path(""))).await.ok();
    broker
}

async fn restored(backup: PathBuf) -> Broker {
    let broker = Broker::stopped();
    run(broker.command("restore --data-dir data").arg(backup)).await.ok();
    broker
}

async fn assert_whole(mut broker: Broker, running: MessageState) -> Result {
    broker.start().await;
    let client = broker.client().await;
    for name in ["stored", "journaled"] {
        let queue = client.queue(name).await?;
        let (settings, ledger) = (queue.settings, client.stats(name).await.ledger);
        assert_eq!((settings.max_receive_count, settings.owner), (Some(3), Some("billing".into())));
        assert_eq!((queue.paused, ledger.accepted, ledger.acked), (true, 5, 1));

        assert_eq!(client.bodies(name).await, ["leased", "ready", "delayed"]);
        let [leased, ready, _] = client.contents(name).await.try_into().unwrap();
        assert_eq!(leased.state, running);
        let ready = ready.message;
        assert_eq!((ready.priority, ready.group.as_deref()), (7, Some("acme")));
        assert_eq!(ready.headers["tenant"], "acme");

        let dead = client.contents(&format!("{name}.dlq")).await.remove(0).message;
        assert_eq!((&dead.body[..], dead.source_queue.as_deref()), (&b"poison"[..], Some(name)));
        assert_eq!(
            [&dead.failures[0].reason, &dead.failures[0].detail],
            ["bad_address", "no such user"]
        );

        let copy = client.send(name, NewMessage::new("").unique(Unique::new("nightly"))).await;
        assert_eq!(refusal(copy), ErrorCode::TooManyCopies);
    }
    Ok(())
}

async fn assert_extras_whole(mut broker: Broker) -> Result {
    broker.start().await;
    let client = broker.client().await;
    for name in ["stored", "journaled"] {
        let places = client.line(name).await?.places;
        let places = Vec::from_iter(places.iter().map(|place| (&*place.job, place.teller)));
        assert_eq!(places, [("report", Some(1)), ("backup", None)]);

        let (dlq, small) = (format!("{name}.dlq"), format!("{name}-small"));
        let redrives = async || {
            let redrives = client.redrives().await.unwrap().into_iter();
            let redrives = redrives.filter(|redrive| redrive.queue == dlq);
            HashMap::<_, _>::from_iter(redrives.map(|redrive| (redrive.state, redrive.total)))
        };
        assert_eq!(redrives().await, HashMap::from([(Running, 3), (Blocked, 2)]));
        client.update_queue(&small, [Setting::MaxMessages(None)]).await?;
        until("the blocked redrive to end", async || redrives().await.contains_key(&Done)).await;
        assert_eq!(client.bodies(&small).await, ["timeout"; 2]);

        let ask = json!({ "QueueUrl": format!("{name}.fifo"), "AttributeNames": ["All"] });
        assert_eq!(sqs(&broker, "ListQueueTags", &ask).await["Tags"], json!({ "team": "billing" }));
        let attributes = &sqs(&broker, "GetQueueAttributes", &ask).await["Attributes"];
        let names = ["FifoQueue", "ContentBasedDeduplication", "DelaySeconds"];
        assert_eq!(names.map(|name| &attributes[name]), ["true", "true", "7"]);
    }
    Ok(())
}

#[tokio::test]
async fn every_data_folder_opens() -> Result {
    for archive in fixtures("format-", ".tar.gz") {
        assert_whole(unpacked(archive).await, MessageState::Leased).await?;
    }
    Ok(())
}

#[tokio::test]
async fn every_backup_restores() -> Result {
    for backup in fixtures("format-", ".backup") {
        assert_whole(restored(backup).await, MessageState::Ready).await?;
    }
    Ok(())
}

#[tokio::test]
async fn every_folder_and_backup_keeps_its_tickets_redrives_and_tags() -> Result {
    for archive in fixtures("extras-", ".tar.gz") {
        assert_extras_whole(unpacked(archive).await).await?;
    }
    for backup in fixtures("extras-", ".backup") {
        assert_extras_whole(restored(backup).await).await?;
    }
    Ok(())
}
