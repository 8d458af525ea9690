//! `leaseq ack`, `nack`, `extend` and `release`.

use leaseq_client::Setting;
use serde_json::json;

use super::*;

async fn receipt(broker: &Broker, flags: &str) -> String {
    let message = broker.cli(&format!("receive jobs --wait 90s --json {flags}")).await.object();
    text(&message, "receipt").to_owned()
}

#[tokio::test]
async fn a_stale_or_malformed_receipt_fails_alone() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", ["work"]).await;
    let stale = receipt(&broker, "--visibility-timeout 1ms").await;
    let live = receipt(&broker, "").await;

    let exit = broker.cli(&format!("ack jobs {stale} nonsense c0ffee {live} --json")).await;

    exit.failed("receipt 1: stale_receipt");
    exit.failed("receipt 2: invalid_receipt").failed("receipt 3: invalid_receipt");
    assert_eq!(exit.stdout.trim(), json!({ "receipt": live, "duplicate": false }).to_string());
    assert_eq!(client.stats("jobs").await.ledger.acked, 1);
}

#[tokio::test]
async fn a_nack_is_recorded_and_retried_after_its_delay_or_the_backoff() {
    let (broker, client) = Broker::with_queue("jobs", [Setting::Backoff(HOUR)]).await;
    client.fill("jobs", ["work"]).await;

    let first = receipt(&broker, "").await;
    let nack = format!("nack jobs {first} --reason timeout --detail smtp:25 --delay 0s --json");
    broker.cli(&nack).await.object();
    broker.cli(&nack).await.failed("stale_receipt");

    let retry = broker.cli("receive jobs --json").await.object();
    assert_eq!(retry["receive_count"], 2);
    assert_has(&retry["failures"][0], json!({ "reason": "timeout", "detail": "smtp:25" }));
    assert_mentions(text(&retry["failures"][0], "worker"), "leaseq[");

    assert_eq!(
        broker.cli(&format!("nack jobs {}", text(&retry, "receipt"))).await.ok(),
        "nacked\n"
    );
    assert_eq!(client.stats("jobs").await.delayed, 1);
}

#[tokio::test]
async fn a_release_uses_no_attempt() {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxReceiveCount(Some(1))]).await;
    client.fill("jobs", ["one", "two"]).await;
    let both = [receipt(&broker, "").await, receipt(&broker, "").await].join(" ");

    assert_eq!(broker.cli(&format!("release jobs {both} --json")).await.objects().len(), 2);

    let again = broker.cli("receive jobs --json").await.object();
    assert_has(&again, json!({ "body": "one", "receive_count": 1, "failures": [] }));
    let release = format!("release jobs {} --delay 1h", text(&again, "receipt"));
    assert_eq!(broker.cli(&release).await.ok(), "released\n");
    let stats = client.stats("jobs").await;
    assert_eq!((stats.ready, stats.delayed), (1, 1));
}

#[tokio::test]
async fn extend_sets_the_end_of_a_lease_even_after_it_ran_out() {
    let (broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    client.fill("jobs", ["work"]).await;
    let receipt = receipt(&broker, "").await;
    let extend = async |by| broker.cli(&format!("extend jobs {receipt} --by {by}")).await;

    extend("1ms --json").await.object();
    until("the lease to end", async || client.stats("jobs").await.ready == 1).await;

    assert_mentions(&extend("1h").await.ok(), "the lease ends in 1h");
    assert_eq!(client.stats("jobs").await.leased, 1);
    extend("13h").await.failed("invalid_argument");
}

#[tokio::test]
async fn an_ack_with_follow_ups_does_all_or_nothing() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.create_queue("emails", []).await?;
    client.create_queue("shipping", [Setting::MaxMessages(Some(0))]).await?;
    client.send("jobs", "order").await?;
    let receipt = receipt(&broker, "").await;
    let ack = format!("ack jobs {receipt} --send emails=confirm --send shipping=ship --json");

    broker.cli(&ack).await.failed("queue_full");
    assert_eq!(client.bodies("jobs").await, ["order"]);

    client.update_queue("shipping", [Setting::MaxMessages(None)]).await?;
    let done = broker.cli(&ack).await.object();
    assert_eq!(column(done["sent"].as_array().unwrap(), "queue"), ["emails", "shipping"]);
    assert_has(&broker.cli(&ack).await.object(), json!({ "duplicate": true, "sent": [] }));
    assert_eq!(client.bodies("emails").await, ["confirm"]);
    assert_eq!(client.bodies("shipping").await, ["ship"]);
    Ok(())
}

#[tokio::test]
async fn progress_and_a_result_are_stored_and_an_extend_tells_of_a_cancel() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::Retention(Some(HOUR))]).await;
    let id = client.send("jobs", "work").await?.id;
    let receipt = receipt(&broker, "").await;
    client.cancel("jobs", id).await?;

    let extend = format!("extend jobs {receipt} --by 1h --progress half --json");
    assert_eq!(broker.cli(&extend).await.object()["cancel_requested"], true);
    broker.cli(&format!("ack jobs {receipt} {receipt} --result x")).await.misused("one receipt");
    broker.cli(&format!("ack jobs {receipt} --result -7")).await.ok();

    let found = broker.cli(&format!("get jobs {id} --json")).await.object();
    assert_has(&found, json!({ "state": "acked", "progress": "half", "result": "-7" }));
    Ok(())
}

#[tokio::test]
async fn progress_or_a_result_that_cannot_be_stored_is_a_warning() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", ["work"]).await;
    let (receipt, long) = (receipt(&broker, "").await, "x".repeat(4097));

    for (call, field, code) in [
        (
            format!("extend jobs {receipt} --by 1h --progress {long}"),
            "progress",
            "message_too_large",
        ),
        (format!("ack jobs {receipt} --result done"), "result", "no_retention"),
    ] {
        let exit = broker.cli(&format!("{call} --json")).await;
        assert_mentions(&exit.stderr, &format!("warning: the {field} was not stored: {code}"));
        assert_mentions(text(&exit.object(), &format!("{field}_error")), code);
    }
    assert_eq!(client.stats("jobs").await.ledger.acked, 1);
}
