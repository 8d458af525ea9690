//! Members that fail, and flows that reach their deadline.

use serde_json::json;

use super::*;
use crate::cli::{assert_has, text};

#[tokio::test]
async fn by_default_a_flow_waits_until_its_dead_letters_are_redriven_or_purged() -> Result {
    let (_process, broker, client) = start().await;
    let (mended, given_up) =
        (sealed(&client, new_flow(), 1).await, sealed(&client, new_flow(), 1).await);
    dead_letter_next(&client).await;
    dead_letter_next(&client).await;
    let shown = broker.cli(&format!("flow show {mended} --json")).await.object();
    assert_has(&shown, json!({ "pending": 1, "dead_letters": 1, "waits_for": "dead_letters" }));
    assert_mentions(text(&shown, "explanation"), &format!("--flow {mended}"));

    broker.cli(&format!("redrive jobs.dlq --flow {mended}")).await.ok();
    assert_waits_for(&client, mended, "members").await;
    ack_next(&client, "jobs").await;
    assert_eq!(outcome(&client, mended).await, "failed=0 succeeded=1");

    broker.cli(&format!("queue purge jobs.dlq --yes --flow {mended}")).await.ok();
    assert_waits_for(&client, given_up, "dead_letters").await;
    broker.cli(&format!("queue purge jobs.dlq --yes --flow {given_up}")).await.ok();
    assert_eq!(outcome(&client, given_up).await, "failed=1 succeeded=0");
    Ok(())
}

#[tokio::test]
async fn with_continue_a_dead_letter_counts_as_failed_even_if_it_is_redriven() -> Result {
    let (_process, broker, client) = start().await;
    let id = sealed(&client, new_flow().on_failure(OnFailure::Continue), 2).await;
    dead_letter_next(&client).await;
    let other = client.lease("jobs").await.receipt;

    broker.cli("redrive jobs.dlq").await.ok();
    ack_next(&client, "jobs").await;
    assert_waits_for(&client, id, "members").await;
    client.ack("jobs", &other).await?;

    assert_eq!(outcome(&client, id).await, "failed=1 succeeded=1");
    Ok(())
}

#[tokio::test]
async fn with_cancel_a_dead_letter_cancels_the_rest() {
    let (_process, _broker, client) = start().await;
    let id = sealed(&client, new_flow().on_failure(OnFailure::Cancel), 4).await;
    ack_next(&client, "jobs").await;

    dead_letter_next(&client).await;

    assert_eq!(outcome(&client, id).await, "cancelled=true failed=3 succeeded=1");
    assert_eq!(client.stats("jobs").await.ready, 0);
    assert_eq!(client.stats("jobs.dlq").await.ready, 1);
}

#[tokio::test]
async fn a_held_member_is_treated_as_a_dead_letter() -> Result {
    let (_process, _broker, client) = start().await;
    client.update_queue("jobs", [Setting::DeadLetterQueue(None)]).await?;
    let waiting = sealed(&client, new_flow(), 1).await;
    let going_on = sealed(&client, new_flow().on_failure(OnFailure::Continue), 1).await;

    dead_letter_next(&client).await;
    dead_letter_next(&client).await;

    assert_eq!(outcome(&client, going_on).await, "failed=1 succeeded=0");
    assert_waits_for(&client, waiting, "dead_letters").await;
    Ok(())
}

#[tokio::test]
async fn a_member_that_is_cancelled_or_expires_counts_as_failed() -> Result {
    let (_process, _broker, client) = start().await;
    client.update_queue("jobs", [Setting::OnExpiry(leaseq_client::OnExpiry::Drop)]).await?;
    let id = client.create_flow(new_flow()).await?.id;
    let cancelled = client.send("jobs", NewMessage::new("a").flow(id)).await?.id;
    client.send("jobs", NewMessage::new("b").flow(id).ttl(HOUR)).await?;
    client.seal_flow(id).await?;

    client.cancel("jobs", cancelled).await?;
    client.advance_clock(HOUR).await?;

    assert_eq!(outcome(&client, id).await, "failed=2 succeeded=0");
    Ok(())
}

#[tokio::test]
async fn at_its_deadline_a_flow_ends_sealed_or_not_and_its_members_go_on_uncounted() -> Result {
    let (_process, broker, client) = start().await;
    let unsealed = client.create_flow(new_flow()).await?.id;
    let id = broker.cli("flow create --then done=x --deadline 1h").await.ok().trim_end().parse()?;
    client.fill("jobs", vec![NewMessage::new("member").flow(id); 2]).await;
    client.seal_flow(id).await?;
    ack_next(&client, "jobs").await;

    client.advance_clock(HOUR).await?;
    ack_next(&client, "jobs").await;
    assert_eq!(outcome(&client, id).await, "failed=0 incomplete=true succeeded=1");
    let ended = client.flow(id).await?;
    assert_eq!((ended.state, ended.pending, ended.succeeded), (FlowState::Incomplete, 1, 1));

    client.advance_clock((7 * 24 - 2) * HOUR).await?;
    assert_waits_for(&client, unsealed, "seal").await;
    client.advance_clock(HOUR).await?;
    assert_eq!(outcome(&client, unsealed).await, "failed=0 incomplete=true succeeded=0");
    let late = client.send("jobs", NewMessage::new("late").flow(unsealed)).await;
    assert_eq!(refusal(late), ErrorCode::FlowSealed);
    Ok(())
}
