//! Finished messages: how long they stay, and how they are listed, counted and purged.

use leaseq_client::{ErrorCode, OnExpiry, Unique};
use serde_json::json;

use super::*;
use crate::{
    cli::{assert_has, column, row, text},
    temporary,
};

#[tokio::test]
async fn finished_messages_are_listed_by_their_ending_and_counted_outside_the_ledger() -> Result {
    let settings = [RETAINED, Setting::OnExpiry(OnExpiry::Drop)];
    let (_broker, home, client) = temporary::with_jobs(settings).await;
    send(&client, "acked").await;
    finish(&client, "result").await;
    client.cancel("jobs", send(&client, "cancelled").await).await?;
    send(&client, NewMessage::new("expired").ttl(MINUTE)).await;
    let version = |body| NewMessage::new(body).unique(Unique::new("key").replace());
    client.fill("jobs", [version("dropped"), version("ready")]).await;
    client.advance_clock(2 * MINUTE).await?;

    for state in ["acked", "cancelled", "expired", "dropped", "ready"] {
        let listed = home.cli(&format!("peek jobs --state {state} --json")).await.object();
        assert_has(&listed, json!({ "state": state, "body": state }));
    }
    assert_eq!(row(&home.cli("peek jobs --state ACKED").await.ok(), "result"), "result");
    assert_eq!(client.bodies("jobs").await, ["ready"]);
    home.cli("peek jobs --state dead_lettered").await.failed("dead-letter queue");
    home.cli("peek jobs --state purged").await.failed("never kept");

    assert_eq!(client.stats("jobs").await.finished, 4);
    let stats = home.cli("stats jobs --json").await.object();
    assert_has(&stats, json!({ "ready": 1, "bytes": 5, "finished": 4 }));
    assert!(
        stats["finished_bytes"].as_u64().unwrap()
            >= "ackedresultcancelledexpireddropped".len() as u64
    );
    assert!(row(&home.cli("stats jobs").await.ok(), "finished").starts_with("4 ("));
    Ok(())
}

#[tokio::test]
async fn a_peek_pages_through_finished_messages_and_filters_them() {
    let (broker, client) = with_retention().await;
    for (body, group) in [("a", "acme"), ("b", "zeta"), ("c", "acme")] {
        send(&client, NewMessage::new(body).group(group)).await;
        finish(&client, body).await;
    }
    let peek = async |flags: &str| {
        broker.cli(&format!("peek jobs --state acked --json {flags}")).await.objects()
    };

    let first = peek("--max 2").await;
    let rest = peek(&format!("--after {}", text(&first[1], "next_cursor"))).await;

    assert_eq!((column(&first, "result"), column(&rest, "result")), (vec!["a", "b"], vec!["c"]));
    assert_eq!(column(&peek("--group acme").await, "result"), ["a", "c"]);
}

#[tokio::test]
async fn a_finished_message_is_forgotten_when_its_retention_is_over() -> Result {
    let (_broker, _home, client) = temporary::with_jobs([RETAINED]).await;
    let id = send(&client, "job").await;
    client.advance_clock(5 * HOUR).await?;
    finish(&client, "done").await;

    client.advance_clock(HOUR / 2).await?;
    assert_eq!(state(&client, id).await, MessageState::Acked);
    client.advance_clock(HOUR).await?;

    assert_eq!(refusal(client.get("jobs", id).await), ErrorCode::MessageNotFound);
    let stats = client.stats("jobs").await;
    assert_eq!((stats.finished, stats.finished_bytes), (0, 0));
    Ok(())
}

#[tokio::test]
async fn finished_messages_refuse_no_send_and_the_oldest_go_first() {
    let (broker, client) =
        Broker::with_queue("jobs", [RETAINED, Setting::MaxMessages(Some(2))]).await;
    for body in ["a", "b", "c", "d"] {
        send(&client, body).await;
        finish(&client, "done").await;
    }

    client.fill("jobs", ["e", "f"]).await;

    until("the oldest to go", async || client.stats("jobs").await.finished == 2).await;
    let kept = broker.cli("peek jobs --state acked --json").await.objects();
    assert_eq!(column(&kept, "body"), ["c", "d"]);
}

#[tokio::test]
async fn a_purge_removes_the_finished_messages_that_it_matches() {
    let (broker, client) = with_retention().await;
    let of = |account| NewMessage::new("personal").header("account", account);
    let (erased, kept) = (send(&client, of("7")).await, send(&client, of("8")).await);
    finish(&client, "done").await;
    finish(&client, "done").await;
    let waiting = send(&client, of("7")).await;

    let counted = broker.cli("queue purge jobs --header account=7 --dry-run --json").await.object();
    assert_has(&counted, json!({ "matched": 2, "finished": 1 }));
    let purged = broker.cli("queue purge jobs --header account=7 --yes --json").await.object();
    assert_has(&purged, json!({ "purged": 1, "finished": 1 }));

    for id in [erased, waiting] {
        assert_eq!(refusal(client.get("jobs", id).await), ErrorCode::MessageNotFound);
    }
    assert_eq!(state(&client, kept).await, MessageState::Acked);
    assert_eq!(client.stats("jobs").await.ledger.purged, 1);

    send(&client, "stays").await;
    let purged = broker.cli("queue purge jobs --state acked --yes").await.ok();
    assert_eq!(purged, "purged 1 message (1 finished) from jobs\n");
    assert_eq!(client.bodies("jobs").await, ["stays"]);
}
