//! `leaseq get`: finding a message, and what is shown of it.

use leaseq_client::{ErrorCode, Unique};
use serde_json::json;

use super::*;
use crate::cli::{assert_has, row, text};

#[tokio::test]
async fn get_shows_each_step_from_the_send_to_the_result() -> Result {
    let (broker, client) = with_retention().await;
    let id = send(&client, NewMessage::new("export 7").group("acme").header("by", "ada")).await;
    let get = async || broker.cli(&format!("get jobs {id} --json")).await.object();

    let ready = get().await;
    assert_eq!(ready, broker.cli("peek jobs --json").await.object());
    assert_has(
        &ready,
        json!({
            "id": id.to_string(), "queue": "jobs", "state": "ready", "body": "export 7",
            "unique_key": null, "progress": null, "result": null, "result_error": null,
            "ended_at": null, "replaced_by": null, "cancel_requested": false, "partial": false,
        }),
    );
    humantime::parse_rfc3339(text(&ready, "due_at"))?;

    let receipt = client.lease("jobs").await.receipt;
    client.extend_with("jobs", &receipt, HOUR, Some("half")).await?;
    assert_has(&get().await, json!({ "state": "leased", "progress": "half" }));
    client.nack("jobs", &receipt, Nack::new("timeout").delay(Duration::ZERO)).await?;

    let again = broker.cli("receive jobs --json").await.object();
    assert_eq!(again["progress"], "half");
    client.ack_with("jobs", Ack::new(text(&again, "receipt").parse()?).result("7.csv")).await?;
    let acked = get().await;
    assert_has(
        &acked,
        json!({
            "state": "acked", "result": "7.csv", "due_at": null, "receive_count": 2,
            "body": "export 7", "group": "acme", "headers": { "by": "ada" },
            "sent_at": ready["sent_at"],
        }),
    );
    assert_eq!(acked["failures"][0]["reason"], "timeout");
    assert!(text(&acked, "ended_at") >= text(&acked, "sent_at"));
    Ok(())
}

#[tokio::test]
async fn a_key_or_an_id_as_sqs_spells_it_names_a_message_too() {
    let (broker, client) = with_retention().await;
    let keyed = NewMessage::new("job").idempotency_key("order-1").unique(Unique::new("shop-7"));
    let id = send(&client, keyed).await.to_string();
    let as_sqs = format!("00000000-0000-4000-{}-{}", &id[..4], &id[4..]);

    for name in ["--unique-key shop-7", "--idempotency-key order-1", &as_sqs] {
        let found = broker.cli(&format!("get jobs {name} --json")).await.object();
        assert_has(&found, json!({ "id": id, "unique_key": "shop-7" }));
    }

    finish(&client, "done").await;
    broker.cli("get jobs --unique-key shop-7").await.failed("message_not_found").failed("shop-7");
    assert_eq!(row(&broker.cli("get jobs --idempotency-key order-1").await.ok(), "result"), "done");
    broker.cli("get jobs --idempotency-key order-2").await.failed("message_not_found");
}

#[tokio::test]
async fn a_message_that_is_not_found_names_retention_if_the_queue_has_none() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let id = send(&client, "job").await;
    finish(&client, "done").await;

    for command in ["get jobs ID", "get jobs ID --wait 1h", "cancel jobs ID"] {
        let exit = broker.cli(&command.replace("ID", &id.to_string())).await;
        assert_eq!(exit.failed("message_not_found").failed("--retention").stdout, "");
    }

    client.update_queue("jobs", [RETAINED]).await?;
    let exit = broker.cli("get jobs ffffffffffffffff").await;
    assert!(!exit.failed("message_not_found").stderr.contains("--retention"));
    Ok(())
}

#[tokio::test]
async fn an_id_finds_nothing_in_another_queue() -> Result {
    let (_broker, client) = with_retention().await;
    client.create_queue("other", [RETAINED]).await?;
    let (finished, ready) = (send(&client, "a").await, send(&client, "b").await);
    finish(&client, "done").await;

    for id in [finished, ready] {
        assert_eq!(refusal(client.get("other", id).await), ErrorCode::MessageNotFound);
        assert_eq!(refusal(client.cancel("other", id).await), ErrorCode::MessageNotFound);
    }
    Ok(())
}

#[tokio::test]
async fn get_follows_a_message_into_its_dead_letter_queue_and_back() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let id = send(&client, "poison").await;
    dead_letter(&client, "bad_address").await;

    let dead = broker.cli(&format!("get jobs {id} --json")).await.object();
    assert_has(&dead, json!({ "state": "dead_lettered", "queue": "jobs.dlq", "body": "poison" }));
    assert!(dead["failures"][0]["reason"] == "bad_address" && dead["ended_at"].is_string());
    assert_eq!(broker.cli(&format!("get jobs.dlq {id} --json")).await.object()["state"], "ready");

    broker.cli("redrive jobs.dlq").await.ok();
    assert_eq!(state(&client, id).await, MessageState::Ready);
}

#[tokio::test]
async fn a_result_and_progress_stay_text_for_people_and_bytes_for_programs() -> Result {
    let (broker, client) = with_retention().await;
    let id = send(&client, "job").await;
    let receipt = client.lease("jobs").await.receipt;
    client.extend_with("jobs", &receipt, HOUR, Some("50%\n\u{1b}[2J")).await?;
    let running = broker.cli(&format!("get jobs {id}")).await.ok();
    assert_eq!(row(&running, "progress"), r"50%\n\u{1b}[2J");

    client.ack_with("jobs", Ack::new(receipt).result(&b"\xff\x1b[2J"[..])).await?;

    let acked = broker.cli(&format!("get jobs {id}")).await.ok();
    assert_eq!(row(&acked, "result"), r"\xff\u{1b}[2J");
    let json = broker.cli(&format!("get jobs {id} --json")).await.object();
    assert_eq!((json.get("result"), text(&json, "result_base64")), (None, "/xtbMko="));
    Ok(())
}

#[tokio::test]
async fn a_result_that_is_too_large_is_named_and_the_job_does_not_run_again() {
    let (broker, client) = with_retention().await;
    let id = send(&client, "job").await;

    finish(&client, vec![b'x'; client.max_body_bytes() + 1]).await;

    let acked = broker.cli(&format!("get jobs {id} --json")).await.object();
    assert_has(&acked, json!({ "state": "acked", "result": null }));
    assert_mentions(text(&acked, "result_error"), "limit");
    assert_eq!(client.bodies("jobs").await, [""; 0]);
}

#[tokio::test]
async fn a_message_must_be_named_in_exactly_one_way() {
    let (broker, _) = with_retention().await;
    for (command, cause) in [
        ("get jobs", "--unique-key"),
        ("get jobs 4711", "16 hex digits"),
        ("get jobs 0000000000000001 --unique-key k", "cannot be used with"),
        ("get jobs --unique-key k --idempotency-key k", "cannot be used with"),
        ("get jobs --unique-key=", "must not be empty"),
        ("get jobs 0000000000000001 --wait 30", "unit"),
        ("cancel jobs", "--unique-key"),
        ("cancel jobs 0000000000000001 4711", "16 hex digits"),
        ("reschedule jobs --delay 1m", "--unique-key"),
    ] {
        broker.cli(command).await.misused(cause);
    }
    broker.cli(&format!("get jobs --unique-key {}", "k".repeat(513))).await.failed("512 bytes");
}
