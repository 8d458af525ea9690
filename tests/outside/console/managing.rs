//! Queues, messages, groups, schedules and flows.

use super::*;

#[tokio::test]
async fn a_queue_is_made_and_changed_and_a_message_sent_found_and_followed() -> Result {
    let broker = Broker::running().await;
    let (client, browser) = (broker.client().await, Browser::open(&broker).await);

    browser.click("New queue").await;
    browser.fill("Name", "jobs").await;
    browser.click("Settings").await;
    browser.fill("Retention", "1h").await;
    browser.click("Create").await;
    browser.sees("Created jobs").await;
    browser.click("Settings").await;
    browser.fill("Max receive count", "7").await;

    assert_eq!(browser.evaluate("document.querySelector('[name=max_bytes]').value"), "10GiB");
    browser.photograph("settings");
    browser.click("Review changes").await;
    browser.sees("Setting From To Max receive count 5 7 Close").await;
    client.update_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await?;
    browser.click("Save").await;
    browser.sees("Saved the settings").await;
    let settings = client.queue("jobs").await?.settings;
    assert_eq!((settings.retention, settings.max_receive_count), (Some(HOUR), Some(7)));
    assert_eq!(settings.visibility_timeout, HOUR);

    browser.click("Send a message").await;
    for (label, text) in
        [("Body", "export"), ("Headers", "a=b=c"), ("Delay", "1h"), ("Unique key", "k 7")]
    {
        browser.fill(label, text).await;
    }
    browser.click("Send").await;
    browser.stops_seeing("Send to jobs").await;
    browser.sees(&format!("Sent {}", client.contents("jobs").await[0].message.id)).await;
    browser.click("Find").await;
    browser.fill("Id or key", "k 7").await;
    browser.fill("Queue", &format!("jobs{ENTER}")).await;
    browser.sees("delayed Reschedule Cancel Body export Headers a=b=c").await;
    browser.click("Reschedule").await;
    browser.fill("After", &format!("0s{ENTER}")).await;

    let receipt =
        async || ok(&broker, "POST /queues/jobs/receive?wait=1m", "").await["messages"][0].take();
    let first = receipt().await;
    let nack =
        json!({ "receipt": first["receipt"], "reason": "busy", "detail": "why", "delay": "0s" });
    ok(&broker, "POST /queues/jobs/nack", &nack.to_string()).await;
    let receipt = receipt().await["receipt"].take();
    let extend = json!({ "receipt": receipt, "by": "1h", "progress": "half" });
    ok(&broker, "POST /queues/jobs/extend", &extend.to_string()).await;
    browser.go(&format!("find?text={}", first["id"].as_str().unwrap()));
    browser.sees("Progress half").await;
    browser.sees("Attempt 1 failed: busy").await;
    browser.click("Cancel").await;
    browser.click("Cancel the message").await;
    browser.sees("its worker has yet to stop").await;
    let ack = json!({ "receipt": receipt, "result": "7.csv" });
    ok(&broker, "POST /queues/jobs/ack", &ack.to_string()).await;
    browser.sees("Result 7.csv").await;
    browser.photograph("message");
    browser.go("find?text=unknown&queue=jobs");
    browser.sees("No message has the id or key “unknown”").await;

    browser.go("queue/jobs/settings");
    browser.click("Delete the queue").await;
    browser.fill("Type its name to confirm", &format!("jobs{ENTER}")).await;
    browser.sees("Deleted jobs").await;
    client.queue("jobs").await.unwrap_err();
    Ok(())
}

#[tokio::test]
async fn groups_schedules_and_flows_are_shown_and_steered() -> Result {
    let broker = Broker::running().await;
    let settings =
        r#"{"breaker": "group", "ordered": true, "max_receive_count": null, "backoff": "0s"}"#;
    ok(&broker, "PUT /queues/jobs", settings).await;
    let (client, browser) = (broker.client().await, Browser::open(&broker).await);
    client.send("jobs", NewMessage::new("hook").group("a&b")).await?;
    let group = async || ok(&broker, "GET /queues/jobs/group?group=a%26b", "").await;
    until("the breaker to open", async || {
        for delivery in client.lease_ready("jobs").await {
            client.nack("jobs", &delivery.receipt, Nack::new("refused")).await.unwrap();
        }
        group().await["breaker"] == "open"
    })
    .await;

    browser.go("queue/jobs/groups");
    browser.sees("open for 1 group Commonest reason refused").await;
    browser.sees("a&b breaker open").await;
    browser.photograph("groups");
    browser.click_in_row(&["a&b"], "Limits").await;
    browser.fill("Max messages", &format!("20{ENTER}")).await;
    browser.sees("max messages 20").await;
    browser.click_in_row(&["a&b"], "Pause").await;
    browser.fill("For", &format!("2h{ENTER}")).await;
    browser.sees("paused resumes in 2 h").await;
    assert!(group().await["paused"] == true && !client.queue("jobs").await?.paused);

    browser.click("Schedules").await;
    browser.click("New schedule").await;
    for (label, text) in
        [("Name", "yearly"), ("Queue", "jobs"), ("Cron", "@yearly"), ("Body", "old")]
    {
        browser.fill(label, text).await;
    }
    browser.click("Create").await;
    browser.click("Edit").await;
    browser.fill("Body", "new").await;
    browser.click("Save").await;
    browser.sees("Body new").await;
    browser.click("Run now").await;
    browser.click("Send it").await;
    browser.sees("Sent 1").await;
    browser.photograph("schedule");
    browser.click("Schedules").await;
    browser.click_in_row(&["yearly"], "Pause").await;
    browser.sees("yearly paused jobs @yearly").await;
    assert_eq!(client.bodies("jobs").await, ["hook", "new"]);

    let flow = ok(&broker, "POST /flows", r#"{"then": {"queue": "jobs"}}"#).await;
    let id = flow["id"].as_str().unwrap();
    ok(&broker, &format!("POST /queues/jobs/messages?flow={id}"), "member").await;
    browser.click("Flows").await;
    browser.click(id).await;
    browser.click("Seal").await;
    browser.click("Seal the flow").await;
    browser.sees("sealed Cancel").await;
    browser.photograph("flow");
    browser.fill("List those in the queue", &format!("jobs{ENTER}")).await;
    browser.sees("ready member").await;
    browser.back();
    browser.click("Cancel").await;
    browser.click("Cancel the flow").await;
    browser.sees("Members 1 Pending 0 Succeeded 0 Failed 1").await;
    Ok(())
}
