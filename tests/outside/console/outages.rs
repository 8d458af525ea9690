//! A broker that hangs or dies, and a leader that does.

use rustix::process::Signal;

use super::*;

const WARNING: &str = "The broker does not answer. What you see is from";

#[tokio::test]
async fn an_outage_is_told_of_and_a_page_opened_during_one_loads_after_it() {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let browser = Browser::open(&broker).await;
    browser.sees("live Queues 1 in all").await;

    broker.process().signal(Signal::STOP);
    browser.sees(WARNING).await;
    browser.photograph("outage");
    assert_mentions(&browser.text(), "stale");
    assert_eq!(browser.evaluate("document.title"), "Stale · Queues · leaseq");
    browser.click("jobs").await;
    browser.sees("Waiting for the broker").await;
    broker.process().signal(Signal::CONT);
    browser.sees("Since it was made").await;
    browser.stops_seeing(WARNING).await;

    client.fill("jobs", ["survivor"]).await;
    broker.kill().await;
    browser.click("Messages").await;
    browser.sees("Waiting for the broker").await;
    browser.click("Pause").await;
    browser.click("Pause").await;
    browser.sees("may or may not have happened").await;
    browser.click("Close").await;
    broker.start().await;
    browser.sees("survivor").await;
    browser.stops_seeing("does not answer").await;
}

#[tokio::test]
async fn a_redrive_through_a_follower_goes_on_through_a_failover() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let reasons = ["a", "b", "c", "d", "e"];
    fail(&client, "jobs", &reasons).await;
    // This holds the redrive halfway, for as long as the failover takes.
    client.update_queue("jobs", [Setting::MaxMessages(Some(2))]).await?;
    client.create_queue("mail", []).await?;
    fail(&client, "mail", &["counted"]).await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let browser = Browser::open(&cluster.nodes[follower]).await;

    browser.click("Cluster").await;
    browser.sees("Nodes well 3 of 3").await;
    browser.go("queue/jobs.dlq/failures");
    browser.click("Redrive all").await;
    browser.click("Redrive 5 messages").await;
    browser.sees("2 of 5 moved It waits for room in jobs,").await;

    // Another is counted by one leader, and confirmed to the next.
    browser.go("queue/mail.dlq/failures");
    browser.click("Redrive all").await;
    browser.sees("Redrive 1 message").await;

    cluster.nodes[leader].kill().await;
    let lift = async || client.update_queue("jobs", [Setting::MaxMessages(None)]).await.is_ok();
    until("a new leader", lift).await;

    fail(&client, "mail", &["late"]).await;
    browser.click("Redrive 1 message").await;
    browser.sees("Redrove 1 message").await;
    assert_eq!(client.bodies("mail").await, ["counted"]);
    browser.go("queue/jobs.dlq/failures");
    browser.sees("5 of 5 moved").await;
    browser.sees("No message here has failed").await;
    assert_eq!(client.bodies("jobs").await, reasons);
    browser.click("Cluster").await;
    browser.sees("Nodes well 2 of 3").await;
    browser.photograph("cluster");

    cluster.nodes[3 - leader - follower].kill().await;
    browser.sees("No node leads").await;
    Ok(())
}
