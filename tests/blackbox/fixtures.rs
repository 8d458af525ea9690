//! Data stored by every released version must open whole. `tests/fixtures/make` says what it holds.

use std::{fs, path::PathBuf, process::Command};

use leaseq_client::{ErrorCode, MessageState, NewMessage, Unique};

use crate::harness::*;

fn fixtures(ending: &str) -> Vec<PathBuf> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("format-") && name.ends_with(ending)
    }));
    assert!(!paths.is_empty());
    paths
}

async fn assert_whole(broker: &mut Broker, running: MessageState) -> Result {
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

#[tokio::test]
async fn every_data_folder_opens() -> Result {
    for archive in fixtures(".tar.gz") {
        let mut broker = Broker::stopped();
        if archive.to_string_lossy().ends_with(".node.tar.gz") {
            broker.enlist(1, "1=node.invalid:7411");
        }
        run(Command::new("tar").arg("-xzf").arg(archive).current_dir(broker.path(""))).await.ok();
        assert_whole(&mut broker, MessageState::Leased).await?;
    }
    Ok(())
}

#[tokio::test]
async fn every_backup_restores() -> Result {
    for backup in fixtures(".backup") {
        let mut broker = Broker::stopped();
        run(broker.command("restore --data-dir data").arg(backup)).await.ok();
        assert_whole(&mut broker, MessageState::Ready).await?;
    }
    Ok(())
}
