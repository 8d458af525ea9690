//! Finished messages give way when the disk runs short.

use leaseq_client::{Ack, MessageId, MessageState, Setting};

use super::*;

const RETENTION: Setting = Setting::Retention(Some(HOUR));

fn result_of(id: MessageId) -> Vec<u8> {
    id.to_string().repeat(BODY_BYTES / 16).into()
}

/// Sends messages and acks them with results, none of which may be refused. Gives their ids in the
/// order in which they ended.
async fn finish(client: &Client, count: usize) -> Result<Vec<MessageId>> {
    for sent in client.send_batch("jobs", vec![vec![b'x'; BODY_BYTES]; count]).await {
        sent?;
    }
    let mut ids = Vec::new();
    while ids.len() < count {
        let jobs = client.lease_ready("jobs").await;
        ids.extend(jobs.iter().map(|job| job.message.id));
        let acks =
            jobs.into_iter().map(|job| Ack::new(job.receipt).result(result_of(job.message.id)));
        for acked in client.ack_batch_with("jobs", acks).await {
            assert_eq!(acked?.result_error, None);
        }
    }
    Ok(ids)
}

/// Asserts that those which are kept are the newest, with their results. Gives their number.
async fn count_kept(client: &Client, ids: &[MessageId]) -> usize {
    let mut is_kept = Vec::new();
    // Newest first, since more of the oldest may go meanwhile.
    for &id in ids.iter().rev() {
        let found = client.get("jobs", id).await;
        match &found {
            Ok(found) => assert!(found.result.as_deref() == Some(&result_of(id)), "{id}'s result"),
            Err(error) => assert_eq!(error.code(), ErrorCode::MessageNotFound, "{error}"),
        }
        is_kept.push(found.is_ok());
    }
    let kept = is_kept.iter().take_while(|&&it| it).count();
    assert!(!is_kept[kept..].contains(&true), "one has outlasted a newer one");
    kept
}

#[tokio::test]
async fn finished_messages_go_oldest_first_and_cause_no_refusal() -> Result {
    const BYTES: usize = 640 * MIB;
    let Some(disk) = Disk::of(BYTES).await else { return Ok(()) };
    let (mut broker, client) = broker_on(&disk).await;
    client.update_queue("jobs", [RETENTION]).await?;

    // With their results, they come to more than the disk.
    let mut ids = Vec::new();
    while ids.len() * 2 * BODY_BYTES <= BYTES {
        ids.extend(finish(&client, 8).await?);
        // The store's file may grow to twice this, and must still leave the headroom.
        let kept_bytes = client.stats("jobs").await.finished as usize * 2 * BODY_BYTES;
        assert!(kept_bytes < BYTES / 3, "{} MiB are kept", kept_bytes / MIB);
    }

    let kept = count_kept(&client, &ids).await;
    assert!((1..ids.len() / 2).contains(&kept), "{kept} are kept");
    broker.crash().await;
    assert!(count_kept(&client, &ids).await <= kept);

    // Messages that wait take their room, and only then are refused.
    until("the finished messages to give way", async || {
        !try_send(&client).await && client.stats("jobs").await.finished == 0
    })
    .await;
    Ok(())
}

#[tokio::test]
async fn jobs_end_once_on_a_full_disk_and_are_told_what_was_not_stored() -> Result {
    let Some(disk) = Disk::of(512 * MIB).await else { return Ok(()) };
    let (mut broker, client) = broker_on(&disk).await;
    client.update_queue("jobs", [RETENTION]).await?;
    client.fill("jobs", ["running"]).await;
    let job = client.lease("jobs").await;
    let unwanted = client.send("jobs", "unwanted").await?.id;
    client.extend_with("jobs", &job.receipt, HOUR, Some("before")).await?;

    let hog = disk.fill();
    until_full(&broker).await;

    let extended = client.extend_with("jobs", &job.receipt, HOUR, Some("after")).await?;
    assert_eq!(extended.progress_error.unwrap().code(), ErrorCode::StorageFull);
    let running = client.get("jobs", job.message.id).await?;
    assert_eq!(running.state, MessageState::Leased);
    assert_eq!(running.message.progress.as_deref(), Some("before"));
    client.reschedule("jobs", unwanted, HOUR).await?;
    client.cancel("jobs", unwanted).await?;
    let acked = client.ack_with("jobs", Ack::new(job.receipt).result(vec![7; MIB])).await?;
    assert_eq!(acked.result_error.unwrap().code(), ErrorCode::StorageFull);

    broker.crash().await;
    let ledger = client.stats("jobs").await.ledger;
    assert_eq!((ledger.accepted, ledger.acked, ledger.purged), (2, 1, 1));

    drop(hog);
    until_sends_resume(&client).await;
    client.ack("jobs", &client.lease("jobs").await.receipt).await?;
    assert_eq!(count_kept(&client, &finish(&client, 1).await?).await, 1);
    Ok(())
}
