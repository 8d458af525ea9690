//! `leaseq send`, and what `receive` and `peek` then show.

use std::fs::File;

use leaseq_client::Setting;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_body_comes_from_an_argument_a_file_or_standard_input() -> Result {
    let (broker, _) = Broker::with_queue("jobs", []).await;
    broker.file("binary", b"\xff\x00");
    broker.file("empty", "");
    let piped = File::open(broker.file("piped", "two\nlines"))?;

    let sent = broker.cli("send jobs plain --header a=1 --header b=x=y --json").await.object();
    broker.cli("send jobs --file binary").await.ok();
    broker.cli("send jobs --file empty").await.ok();
    run(broker.command("send jobs -").stdin(piped)).await.ok();

    let got = broker.cli("receive jobs --max 10 --json").await.objects();
    assert_has(&sent, json!({ "id": got[0]["id"], "duplicate": false }));
    assert_has(&got[0], json!({ "body": "plain", "headers": { "a": "1", "b": "x=y" } }));
    assert_has(&got[1], json!({ "body_base64": "/wA=", "receive_count": 1, "failures": [] }));
    assert_eq!(column(&got[2..], "body"), ["", "two\nlines"]);
    Ok(())
}

#[tokio::test]
async fn a_body_that_is_too_large_or_unreadable_is_refused() {
    let (broker, _) = Broker::with_queue("jobs", []).await;
    broker.file("large", vec![b'x'; MIB + 1]);

    broker.cli("send jobs --file large").await.failed("message_too_large");
    broker.cli("send jobs --file missing").await.failed("cannot read missing");
}

#[tokio::test]
async fn priority_delay_ttl_and_group_reach_the_broker() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    broker.cli("send jobs fleeting --ttl 1ms").await.ok();
    assert_eq!(client.lease("jobs.dlq").await.message.body, "fleeting");

    broker.cli("send jobs later --delay 1h --priority 9").await.ok();
    broker.cli("send jobs routine").await.ok();
    broker.cli("send jobs urgent --priority 5 --group acme").await.ok();

    let got = broker.cli("receive jobs --max 10 --json").await.objects();
    assert_eq!(column(&got, "body"), ["urgent", "routine"]);
    assert_has(&got[0], json!({ "priority": 5, "group": "acme" }));
    let delayed = broker.cli("peek jobs --state delayed --json").await.object();
    assert_has(&delayed, json!({ "body": "later", "state": "delayed" }));
}

#[tokio::test]
async fn a_repeated_import_with_an_idempotency_key_adds_nothing() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    broker.file("lines", "one\n\ntwo\ntwo");
    let import = "send jobs --lines lines --idempotency-key spring --json";

    let first = broker.cli(import).await.objects();
    let again = broker.cli(import).await.objects();

    assert_eq!(column(&again, "id"), column(&first, "id"));
    assert!(again.iter().all(|sent| sent["duplicate"] == true), "{again:?}");
    assert_eq!(client.bodies("jobs").await, ["one", "two", "two"]);
}

#[tokio::test]
async fn an_import_of_an_edited_file_adds_its_new_lines_though_the_old_are_done() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let import = async |key: &str, lines: &str| {
        broker.file("lines", lines);
        broker.cli(&format!("send jobs --lines lines --idempotency-key {key}")).await.ok()
    };
    import("k", "ann\nbob\n").await;
    import("k", "new\nann\nbob\n").await;
    assert_eq!(client.bodies("jobs").await, ["ann", "bob", "new"]);
    for job in client.lease_ready("jobs").await {
        assert!(job.message.headers.is_empty());
        client.ack("jobs", &job.receipt).await.unwrap();
    }

    let summary = import("k", "bob\r\n\r\nanne\r\nbob\r\nnew").await;
    import("another", "ann").await;

    assert_eq!(summary, "sent 2 messages to jobs; 2 lines had been sent before\n");
    assert_eq!(client.bodies("jobs").await, ["anne", "bob", "ann"]);
    assert_eq!(client.stats("jobs").await.bytes, 10);
}

#[tokio::test]
async fn an_import_names_the_lines_that_a_full_queue_refused() {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxMessages(Some(2))]).await;
    broker.file("lines", "1\n2\n3\n4\n");

    broker.cli("send jobs --lines lines").await.failed("lines 3-4: queue_full");

    assert_eq!(client.bodies("jobs").await, ["1", "2"]);
}

#[tokio::test]
async fn a_waiting_import_trickles_through_a_small_queue_in_order() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxMessages(Some(1))]).await;
    broker.file("lines", "1\n2\n3\n");
    client.send("jobs", "0").await?;
    broker.cli("send jobs impatient --wait 50ms").await.failed("queue_full");

    let import = Process::spawn(&mut broker.command("send jobs --lines lines --wait 5m"));
    for body in ["0", "1", "2", "3"] {
        let job = client.lease("jobs").await;
        assert_eq!(job.message.body, body);
        client.ack("jobs", &job.receipt).await?;
    }

    assert_eq!(import.exit().await.ok(), "sent 3 messages to jobs\n");
    Ok(())
}

#[tokio::test]
async fn a_unique_key_limits_or_replaces_copies() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let send = async |rest| broker.cli(&format!("send jobs --unique-key shop-7 {rest}")).await;

    send("v1").await.ok();
    send("v2").await.failed("too_many_copies");
    send("v3 --replace").await.ok();
    assert_eq!(client.lease("jobs").await.message.body, "v3");
    send("v4 --count-running").await.failed("too_many_copies");
    send("v5 --count-running --max-copies 2").await.ok();

    assert_eq!(client.bodies("jobs").await, ["v3", "v5"]);
}

#[tokio::test]
async fn peek_pages_through_a_queue_and_leases_nothing() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", ["1", "2", "3"]).await;

    let first = broker.cli("peek jobs --max 2 --json").await;
    let (_, cursor) = first.stderr.split_once("--after").expect("a way to go on");
    assert_mentions(&first.stdout, &format!(r#""next_cursor":"{}""#, cursor.trim()));
    let rest = broker.cli(&format!("peek jobs --json --after {cursor}")).await;

    assert_eq!(column(&first.objects(), "body"), ["1", "2"]);
    assert_has(&rest.object(), json!({ "body": "3", "state": "ready", "receive_count": 0 }));
    assert_eq!(client.stats("jobs").await.ready, 3);
}
