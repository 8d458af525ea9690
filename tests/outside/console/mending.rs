//! Redrives and purges.

use super::*;

#[tokio::test]
async fn a_redrive_or_a_purge_covers_exactly_what_was_shown() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.create_queue("mail", [Setting::DeadLetterQueue(Some("jobs.dlq".into()))]).await?;
    fail(&client, "jobs", &["exit 1", "exit 127", "exit 1", "exit 1"]).await;
    fail(&client, "mail", &["exit 1"]).await;
    let browser = Browser::open(&broker).await;

    browser.click("jobs.dlq").await;
    browser.click("Failures").await;
    browser.sees("3 exit 1 jobs").await;
    browser.photograph("failures");
    browser.click_in_row(&["exit 1", "jobs"], "Redrive").await;
    browser.sees("Redrive 3 messages").await;
    browser.photograph("redrive");
    fail(&client, "jobs", &["exit 1"]).await;
    browser.click("Redrive 3 messages").await;

    browser.sees("3 of 3 moved").await;
    browser.sees("1 exit 1 jobs").await;
    assert_eq!(client.bodies("jobs").await, ["exit 1"; 3]);
    assert_eq!(client.bodies("jobs.dlq").await, ["exit 127", "exit 1", "exit 1"]);

    browser.click("Purge all").await;
    browser.sees("Purge 3 messages").await;
    fail(&client, "mail", &["late"]).await;
    browser.click("Purge 3 messages").await;
    browser.sees("1 late mail").await;
    browser.stops_seeing("exit 127").await;
    assert_eq!(client.bodies("jobs.dlq").await, ["late"]);

    // A message is put off, and so matches, while the question is open.
    client.send("jobs", NewMessage::new("later").delay(HOUR)).await?;
    browser.go("queue/jobs/messages?state=delayed");
    browser.click("Purge all that match").await;
    browser.sees("Purge 1 message").await;
    client.release("jobs", &client.lease("jobs").await.receipt, HOUR).await?;
    browser.click("Purge 1 message").await;
    browser.sees("nothing was done").await;
    browser.sees("Purge 2 messages").await;
    assert_eq!(client.stats("jobs").await.delayed, 2);
    Ok(())
}

#[tokio::test]
async fn held_messages_are_redriven_at_a_rate_which_stays_in_sight_and_skips_are_explained()
-> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::DeadLetterQueue(None)]).await;
    fail(&client, "jobs", &["bounce"; 3]).await;
    let browser = Browser::open(&broker).await;

    browser.go("queue/jobs/failures");
    browser.click("Redrive all held").await;
    browser.fill("Rate", "often").await;
    browser.click("Redrive 3 messages").await;
    browser.sees("write a rate such as").await;
    browser.fill("Rate", &format!("1/h{ENTER}")).await;
    browser.sees("1 of 3 moved at 1/h, 2 h to go").await;

    client.lease("jobs").await;
    for _ in 0..6 {
        ok(&broker, "POST /queues/jobs/redrive?state=leased", "").await;
    }
    browser.sees("Redrive 7 of jobs").await;
    browser.sees("Skipped 1 leased to a worker").await;
    browser.sees("running Redrive 1 of jobs").await;
    browser.click("Redrives").await;
    browser.sees("Redrive 2 of jobs").await;
    browser.photograph("redrives");
    browser.click("Cancel").await;
    browser.sees("cancelled Redrive 1 of jobs").await;
    assert_eq!(client.stats("jobs").await.held, 2);
    Ok(())
}
