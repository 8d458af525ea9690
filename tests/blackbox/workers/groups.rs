//! Postponing a job's whole group: from a handler, a command and a web application.

use super::{
    application::Application,
    http::{post_to, reply},
    own_lease::with_own,
    *,
};
use crate::groups::fill;

/// Waits until the group is postponed, and checks that this lasts so long and has cost nothing.
async fn assert_postponed(client: &Client, name: &str, minutes: u64) {
    let look = async || Some(client.group("jobs", name).await.unwrap()).filter(|it| it.paused);
    let group = eventually("the postponement", look).await;
    let left = group.resumes_at.unwrap().duration_since(std::time::SystemTime::now()).unwrap();
    assert!(left.as_secs().abs_diff(minutes * 60) < 120, "{left:?}");
    assert_eq!((group.ready, group.delayed), (1, 1));
    assert_eq!(client.stats("jobs").await.ledger.moved_out, 0);
}

async fn until_acked(client: &Client, count: u64) {
    until("the acks", async || client.stats("jobs").await.ledger.acked == count).await;
}

#[tokio::test]
async fn a_handler_postpones_its_group_for_at_most_an_hour() -> Result {
    let (_process, _home, client) = crate::temporary::with_jobs([ONE_ATTEMPT]).await;
    fill(&client, &[("limited", 2), ("fine", 2)]).await;
    let handler = async |job: Job| match job.message().group.as_deref() {
        Some("limited") => Err(JobError::postpone_group("http 429", 5 * HOUR)),
        _ => Ok(()),
    };

    worker(&client).run_until(until_acked(&client, 2), handler).await?;

    assert_postponed(&client, "limited", 60).await;
    Ok(())
}

#[tokio::test]
async fn a_broker_that_cannot_pause_a_group_postpones_the_job_at_no_cost() -> Result {
    let mut broker = Broker::stopped();
    broker.configure("keep_format = true\n[queues.jobs]\nmax_receive_count = 1");
    broker.start().await;
    let client = broker.client().await;
    fill(&client, &[("limited", 2)]).await;
    let handler = async |_: Job| Err::<(), _>(JobError::postpone_group("http 429", HOUR));

    let postponed = until("both", async || client.stats("jobs").await.delayed == 2);
    worker(&client).run_until(postponed, handler).await?;

    assert!(!client.group("jobs", "limited").await?.paused);
    Ok(())
}

#[tokio::test]
async fn a_command_postpones_its_group_with_its_receipt() {
    let (_process, home, client) = crate::temporary::with_jobs([ONE_ATTEMPT]).await;
    fill(&client, &[("limited", 2), ("fine", 2)]).await;

    let script = "test $LEASEQ_GROUP = fine || { own release --delay 20m --whole-group; exit 1; }";
    let worker = work(&home, "", &with_own(script));

    until_acked(&client, 2).await;
    assert_postponed(&client, "limited", 20).await;
    assert!(!worker.stderr().contains("WARN"), "{}", worker.stderr());
}

#[tokio::test]
async fn a_429_postpones_a_named_group_and_a_503_only_its_message() -> Result {
    let (_process, home, client) = crate::temporary::with_jobs([ONE_ATTEMPT]).await;
    let app = Application::start(None).await;
    for (group, status) in [("limited", 429), ("unavailable", 503), ("", 429)] {
        let bodies = [reply(&format!("{status}\r\nretry-after: 600"), ""), reply("200", "")];
        client.fill("jobs", bodies.map(|body| NewMessage::new(body).group(group))).await;
    }

    let _worker = Process::spawn(&mut post_to(&app.url, &home, ""));

    until_acked(&client, 2).await;
    assert_postponed(&client, "limited", 10).await;
    let stats = client.stats("jobs").await;
    assert_eq!((stats.delayed, stats.groups_paused), (3, 1));
    Ok(())
}
