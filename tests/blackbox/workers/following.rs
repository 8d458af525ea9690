//! Results, progress and cancels, as a `Worker` gives and hears them.

use std::sync::Arc;

use leaseq_client::{Ack, Cancelled, ErrorCode, MessageState};
use tokio::{join, sync::Notify, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::*;

/// Long enough for a worker to have begun to watch a lease.
const UNTIL_WATCHED: Duration = Duration::from_millis(700);

/// Runs jobs that end only when they are cancelled, and that report the cause as progress.
fn wait_for_cancels(worker: Worker) -> AbortOnDropHandle<leaseq_client::Result<()>> {
    AbortOnDropHandle::new(tokio::spawn(worker.run_until(pending(), async |job: Job| {
        job.progress(format!("{:?}", job.cancelled().await)).await;
        Ok(())
    })))
}

async fn until_watched(client: &Client, jobs: u64) {
    until("the leases", async || client.stats("jobs").await.leased == jobs).await;
    sleep(UNTIL_WATCHED).await;
}

async fn assert_heard_of_cancel(client: &Client, id: MessageId) {
    let found = ended(client, id).await;
    assert_eq!(found.state, MessageState::Cancelled);
    assert_eq!(found.message.progress.as_deref(), Some("Requested"));
}

#[tokio::test]
async fn a_result_is_stored_and_one_that_is_too_large_does_not_run_the_job_again() -> Result {
    let (_broker, client) = Broker::with_queue("jobs", [RETAINED, ONE_ATTEMPT]).await;
    client.create_queue("next", []).await?;
    let mut ids = Vec::new();
    for body in ["small", "small, forward", "large", "large, forward"] {
        ids.push(send(&client, body).await);
    }

    drain(worker(&client).concurrency(2), async |job: Job| {
        let result = if job.body().starts_with(b"large") { vec![0; 40 * MIB] } else { "ok".into() };
        let done = Done::new().result(result);
        Ok(if job.body().ends_with(b"forward") { done.send("next", "follow-up") } else { done })
    })
    .await;

    for &small in &ids[..2] {
        assert_eq!(ended(&client, small).await.into_result()?, "ok");
    }
    for &large in &ids[2..] {
        let found = ended(&client, large).await;
        assert_eq!((found.state, found.result), (MessageState::Acked, None));
        assert_mentions(&found.result_error.unwrap(), &(40 * MIB).to_string());
    }
    assert_eq!(client.bodies("next").await.len(), 2);
    Ok(())
}

#[tokio::test]
async fn results_that_each_fit_a_small_broker_also_fit_it_in_one_batch() -> Result {
    let mut broker = Broker::stopped();
    broker.configure("memory_limit = '256MiB'\nmax_body_bytes = '7MiB'");
    broker.start().await;
    let client = Client::builder().timeout(15 * SECOND).connect(&broker.url()).await?;
    client.create_queue("jobs", [RETAINED]).await?;
    client.fill("jobs", ["a", "b"]).await;

    let leases = client.lease_ready("jobs").await.into_iter().zip([4 * MIB - 1000, 7 * MIB]);
    let acks = leases.map(|(it, bytes)| Ack::new(it.receipt).result(vec![0; bytes]));

    for outcome in client.ack_batch_with("jobs", acks).await {
        assert_eq!(outcome?.result_error, None);
    }
    Ok(())
}

#[tokio::test]
async fn progress_outlives_a_crash_and_is_given_to_the_next_attempt() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [RETAINED, NO_BACKOFF]).await;
    let id = send(&client, "job").await;
    let steps = Arc::new([Notify::new(), Notify::new()]);
    let ([reported, crashed], shared) = (&*steps, steps.clone());

    let working = drain(worker(&client), move |job: Job| {
        let steps = shared.clone();
        async move {
            if job.attempt() > 1 {
                return Ok(Done::new().result(format!("{:?}", job.last_progress())));
            }
            let first = job.progress("page 1").await;
            let too_large = job.progress("x".repeat(40 * MIB)).await.map(|error| error.code());
            let last = job.blocking(|job| job.blocking_progress("page 2")).await;
            steps[0].notify_one();
            steps[1].notified().await;
            match (first, too_large, last, job.cancellation()) {
                (None, Some(ErrorCode::MessageTooLarge), None, None) => {
                    Err(JobError::retry("again"))
                }
                wrong => Err(JobError::permanent(format!("{wrong:?}"))),
            }
        }
    });
    join!(working, async {
        reported.notified().await;
        broker.crash().await;
        crashed.notify_one();
    });

    assert_eq!(ended(&client, id).await.into_result()?, r#"Some("page 2")"#);
    Ok(())
}

#[tokio::test]
async fn a_cancel_stops_its_job_and_no_other_among_more_than_one_call_can_watch() -> Result {
    const JOBS: u64 = 1100;
    let (_broker, client) = Broker::with_queue("jobs", [RETAINED, LONG_LEASES]).await;
    let sent = client.send_batch("jobs", ["job"; JOBS as usize]).await;
    let ids = Vec::from_iter(sent.into_iter().map(|sent| sent.unwrap().id));
    let _working = wait_for_cancels(worker(&client).concurrency(JOBS as usize));
    until_watched(&client, JOBS).await;

    for &id in &ids[..3] {
        client.cancel("jobs", id).await?;
        assert_heard_of_cancel(&client, id).await;
    }
    assert_eq!(client.stats("jobs").await.leased, JOBS - 3);

    let cancels = ids[3..].iter().map(|&id| client.cancel("jobs", id));
    futures_util::future::try_join_all(cancels).await?;
    until("every job to stop", async || client.stats("jobs").await.ledger.purged == JOBS).await;
    Ok(())
}

#[tokio::test]
async fn a_cancel_is_heard_though_its_reply_is_lost_and_after_a_crash() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [RETAINED, LONG_LEASES]).await;
    let (first, second) = (send(&client, "first").await, send(&client, "second").await);
    let proxy = Proxy::to(&broker).await;
    let _working = wait_for_cancels(worker(&Client::connect(&proxy.url).await?).concurrency(2));
    until_watched(&client, 2).await;

    proxy.cause(Fault::LoseReply);
    client.cancel("jobs", first).await?;
    proxy.played_out().await;
    assert_heard_of_cancel(&client, first).await;

    broker.crash().await;
    client.cancel("jobs", second).await?;
    assert_heard_of_cancel(&client, second).await;
    Ok(())
}

#[tokio::test]
async fn a_cancel_is_heard_through_a_failover() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    client.update_queue("jobs", [RETAINED]).await?;
    let (before, after) = (send(&client, "before").await, send(&client, "after").await);
    let _working = wait_for_cancels(worker(&cluster.client().await).concurrency(2).cleanup(HOUR));
    until_watched(&client, 2).await;
    let leader = cluster.leader().await;

    client.cancel("jobs", before).await?;
    cluster.nodes[leader].kill().await;
    client.cancel("jobs", after).await?;

    assert_heard_of_cancel(&client, before).await;
    assert_heard_of_cancel(&client, after).await;
    Ok(())
}

#[tokio::test]
async fn a_cancelled_job_is_acked_only_if_it_finishes_without_having_been_told() -> Result {
    let (_broker, client) = Broker::with_queue("jobs", [RETAINED, LONG_LEASES]).await;
    client.create_queue("full", [Setting::MaxMessages(Some(1))]).await?;
    client.fill("full", ["in the way"]).await;
    client.fill("jobs", ["finishes", "is told", "fails", "never returns", "waits for room"]).await;
    let ids = Vec::from_iter(client.contents("jobs").await.iter().map(|it| it.message.id));

    let canceller = client.clone();
    drain(worker(&client).concurrency(5), move |job: Job| {
        let client = canceller.clone();
        async move {
            client.cancel("jobs", job.id()).await?;
            // The reply tells the worker of the cancel, but not the handler.
            job.progress("nearly").await;
            match &job.body()[..] {
                b"is told" => assert_eq!(job.cancellation(), Some(Cancelled::Requested)),
                b"fails" => return Err(JobError::permanent("broken")),
                b"never returns" => pending().await,
                b"waits for room" => return Ok(Done::new().send("full", "follow-up")),
                _ => {}
            }
            Ok(Done::new().result("done"))
        }
    })
    .await;

    assert_eq!(ended(&client, ids[0]).await.into_result()?, "done");
    for &id in &ids[1..] {
        assert_eq!(ended(&client, id).await.state, MessageState::Cancelled);
    }
    Ok(())
}
