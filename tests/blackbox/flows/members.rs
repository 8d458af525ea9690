//! Joining a flow, being counted, and the closing message.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;

use super::*;
use crate::cli::{assert_has, column, row, text};

#[tokio::test]
async fn a_fan_out_from_the_shell_can_be_run_again_and_closes_once() -> Result {
    let (_process, broker, client) = start().await;
    let create = "flow create --then done=a=b --key night --header h=1 --priority 2 --group g";
    let id = broker.cli(create).await.ok().trim_end().to_owned();
    let send = format!("send jobs --lines pieces --flow {id} --idempotency-key k");
    broker.file("pieces", "a\nb\n");
    broker.cli(&send).await.ok();
    client.fill("jobs", ["no member"]).await;
    let work = ["--", "/bin/sh", "-c", r#"printf %s "$LEASEQ_FLOW""#];
    let work =
        async || run(broker.command("work jobs --until-empty --result stdout").args(work)).await;
    work().await.ok();

    // The flow's keys outlast the queue's idempotency window.
    client.advance_clock(HOUR / 2).await?;
    let again = broker.cli(&format!("{create} --json")).await.object();
    assert_has(&again, json!({ "id": id, "duplicate": true, "waits_for": "seal" }));
    broker.file("pieces", "a\nb\nc\n");
    assert_mentions(&broker.cli(&send).await.ok(), "sent 1 message to jobs; 2 lines had been");
    assert_mentions(&broker.cli(&format!("flow seal {id}")).await.ok(), "is sealed");
    assert_has(
        &broker.cli(&format!("flow show {id} --json")).await.object(),
        json!({ "state": "sealed", "total": 3, "pending": 1, "succeeded": 2, "failed": 0,
                "waits_for": "members", "ended_at": null }),
    );
    assert_eq!(column(&broker.cli("flow list --json").await.objects(), "id"), [&id]);
    assert!(client.contents("done").await.is_empty());
    work().await.ok();

    let closing = closing_message(&client, id.parse()?).await;
    assert_eq!(
        (&closing.body[..], closing.priority, &*closing.headers["h"]),
        (&b"a=b"[..], 2, "1")
    );
    assert_eq!((closing.group.as_deref(), closing.flow), (Some("g"), None));
    assert_mentions(&broker.cli(&send).await.ok(), "sent 0 messages to jobs; 3 lines had been");
    broker.cli(&format!("flow seal {id}")).await.ok();
    assert_eq!(outcome(&client, id.parse()?).await, "failed=0 succeeded=3");
    let members = broker.cli(&format!("peek jobs --flow {id} --json")).await.objects();
    assert_eq!(
        (column(&members, "flow"), column(&members, "result")),
        (vec![&*id; 3], vec![&*id; 3])
    );
    assert_eq!(row(&broker.cli(&format!("flow show {id}")).await.ok(), "state"), "completed");
    assert!(broker.cli("flow list --json").await.objects().is_empty());
    assert_eq!(broker.cli("flow list --all --json").await.objects().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_key_gives_the_same_flow_until_a_day_after_its_end() -> Result {
    let (_process, _broker, client) = start().await;
    let id = sealed(&client, new_flow().key("k"), 0).await;
    assert_eq!(outcome(&client, id).await, "failed=0 succeeded=0");

    client.advance_clock(23 * HOUR).await?;
    assert_eq!(client.create_flow(new_flow().key("k")).await?.id, id);
    client.advance_clock(2 * HOUR).await?;

    assert_eq!(refusal(client.flow(id).await), ErrorCode::FlowNotFound);
    assert_ne!(client.create_flow(new_flow().key("k")).await?.id, id);
    Ok(())
}

#[tokio::test]
async fn a_member_that_runs_twice_counts_once() -> Result {
    let (_process, _broker, client) = start().await;
    let id = sealed(&client, new_flow(), 2).await;
    let first_try = client.lease("jobs").await.receipt;
    client.release("jobs", &first_try, Duration::ZERO).await?;
    let [one, other] = client.lease_ready("jobs").await.try_into().unwrap();

    for receipt in [&one.receipt, &one.receipt, &first_try] {
        _ = client.ack("jobs", receipt).await;
    }
    assert_eq!(client.flow(id).await?.pending, 1);

    client.ack("jobs", &other.receipt).await?;
    assert_eq!(outcome(&client, id).await, "failed=0 succeeded=2");
    Ok(())
}

#[tokio::test]
async fn after_the_seal_only_follow_ups_join_unless_they_opt_out() -> Result {
    let (_process, broker, client) = start().await;
    let id = sealed(&client, new_flow(), 1).await;
    broker.cli(&format!("send jobs late --flow {id}")).await.failed("flow_sealed");

    let member = broker.cli("receive jobs --json").await.object();
    assert_eq!(text(&member, "flow"), id.to_string());
    broker.cli(&format!("ack jobs {} --send jobs=next", text(&member, "receipt"))).await.ok();
    let next = client.lease("jobs").await;
    assert_eq!(next.message.flow, Some(id));
    assert_waits_for(&client, id, "members").await;
    broker.cli(&format!("ack jobs {} --send jobs=aside --no-flow", next.receipt)).await.ok();

    assert_eq!(outcome(&client, id).await, "failed=0 succeeded=2");
    assert_has(&broker.cli("receive jobs --json").await.object(), json!({ "flow": null }));
    Ok(())
}

#[tokio::test]
async fn a_replacement_takes_the_place_of_a_member() -> Result {
    let (_process, broker, client) = start().await;
    let id = client.create_flow(new_flow()).await?.id;
    broker.cli(&format!("send jobs old --unique-key u --flow {id}")).await.ok();
    client.seal_flow(id).await?;

    broker.cli("send jobs new --unique-key u --replace").await.ok();
    assert_waits_for(&client, id, "members").await;
    ack_next(&client, "jobs").await;

    assert_eq!(outcome(&client, id).await, "failed=0 succeeded=1");
    Ok(())
}

#[tokio::test]
async fn a_parent_waits_for_its_childs_closing_message_from_the_childs_creation() -> Result {
    let (_process, broker, client) = start().await;
    let parent = client.create_flow(new_flow()).await?.id;
    let create = format!("flow create --then jobs=merge --parent {parent}");
    let child = broker.cli(&create).await.ok().trim_end().parse()?;
    assert_eq!(client.seal_flow(parent).await?.pending, 1);
    broker.cli(&create).await.failed("flow_sealed");

    client.seal_flow(child).await?;
    let merge = client.lease("jobs").await;
    assert_eq!(merge.message.flow, Some(parent));
    assert_waits_for(&client, parent, "members").await;
    client.ack("jobs", &merge.receipt).await?;

    assert_eq!(outcome(&client, parent).await, "failed=0 succeeded=1");
    Ok(())
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause() -> Result {
    let (_process, broker, client) = start().await;
    let unknown = "0123456789abcdef";
    for command in ["flow show", "flow seal", "flow cancel", "send jobs x --flow"] {
        broker.cli(&format!("{command} {unknown}")).await.failed("flow_not_found");
        broker.cli(&format!("{command} 7")).await.misused("16 hex digits");
    }
    for (flags, cause) in [
        ("nowhere=x", "queue_not_found"),
        ("done=x --deadline 0s", "deadline"),
        ("done=x --header leaseq-flow-failed=0", "leaseq-"),
        (&format!("done=x --parent {unknown}"), "flow_not_found"),
        (&format!("done={}", "x".repeat(65 << 10)), "message_too_large"),
    ] {
        broker.cli(&format!("flow create --then {flags}")).await.failed(cause);
    }
    assert!(client.flows().await?.is_empty() && client.contents("jobs").await.is_empty());

    let mut parent = client.create_flow(new_flow()).await?.id;
    for _ in 1..8 {
        parent = client.create_flow(new_flow().parent(parent)).await?.id;
    }
    broker.cli(&format!("flow create --then done= --parent {parent}")).await.failed("only 8 deep");
    Ok(())
}

#[tokio::test]
async fn a_list_has_every_flow_of_every_page() -> Result {
    let (_process, _broker, client) = start().await;
    let mut flows = try_join_all((0..1100).map(|_| client.create_flow(new_flow()))).await?;
    flows.sort_by_key(|flow| flow.id);

    let listed = client.flows().await?;
    assert!(listed.iter().map(|it| it.id).eq(flows.iter().map(|it| it.id)));
    Ok(())
}
