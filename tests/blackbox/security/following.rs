//! What a right on a queue shows of its dead letters, and who may wait for a result.

use leaseq_client::{Client, ErrorCode, MessageId, Nack, NewMessage, Setting};
use serde_json::json;

use super::{client_as, guarded, secret};
use crate::{cli::assert_has, harness::*};

async fn cli_as(broker: &Broker, token: &str, command: &str) -> Exit {
    run(broker.command(command).env("LEASEQ_TOKEN", secret(token))).await
}

/// Makes a queue that dead-letters into `dead`, and one dead letter from it.
async fn dead_letter_of(root: &Client, queue: &str) -> Result<MessageId> {
    root.create_queue(queue, [Setting::DeadLetterQueue(Some("dead".into()))]).await?;
    let message = NewMessage::new("private").header("private", "private").group("private");
    let id = root.send(queue, message).await?.id;
    let earlier = Nack::new("private").delay(std::time::Duration::ZERO);
    for nack in [earlier, Nack::new("bad_address").detail("private").permanent()] {
        let receipt = root.lease(queue).await.receipt;
        root.extend_with(queue, &receipt, HOUR, Some("private")).await?;
        root.nack(queue, &receipt, nack).await?;
    }
    Ok(id)
}

#[tokio::test]
async fn without_a_right_on_its_queue_a_dead_letter_shows_only_its_state_and_last_reason() -> Result
{
    let (broker, root) = guarded(&[
        ("follower", "follow = 'q'"),
        ("observer", "observe = 'q'"),
        ("support", "follow = 'q'\nobserve = 'dead'"),
    ])
    .await;
    let get = format!("get q {}", dead_letter_of(&root, "q").await?);

    for token in ["follower", "observer"] {
        let shown = cli_as(&broker, token, &format!("{get} --json")).await.object();
        assert_has(
            &shown,
            json!({ "state": "dead_lettered", "partial": true, "body": null, "sent_at": null }),
        );
        assert_eq!(shown["failures"][0]["reason"], "bad_address");
        let text = cli_as(&broker, token, &get).await.ok();
        assert_mentions(&text, "bad_address");
        assert!(!format!("{shown} {text}").contains("private"), "{shown} {text}");
    }
    let whole = cli_as(&broker, "support", &format!("{get} --json")).await.object();
    assert_has(&whole, json!({ "state": "dead_lettered", "partial": false, "body": "private" }));
    Ok(())
}

#[tokio::test]
async fn cancelling_a_dead_letter_shows_no_more_of_it() -> Result {
    let (broker, root) = guarded(&[("app", "follow = 'q'\nobserve = 'q'")]).await;
    let id = dead_letter_of(&root, "q").await?;
    root.update_queue("q", [Setting::Retention(Some(HOUR))]).await?;
    cli_as(&broker, "app", &format!("cancel q {id}")).await.ok();

    for command in [format!("get q {id} --json"), "peek q --state cancelled --json".into()] {
        let shown = cli_as(&broker, "app", &command).await.object();
        assert_has(&shown, json!({ "state": "cancelled", "body": null }));
        assert!(!shown.to_string().contains("private"), "{shown}");
    }
    assert_eq!(root.get("q", id).await?.message.body, "private");
    Ok(())
}

#[tokio::test]
async fn a_dead_letter_of_another_source_is_out_of_reach() -> Result {
    let (broker, root) = guarded(&[("follower", "follow = 'q'")]).await;
    let (own, foreign) = (dead_letter_of(&root, "q").await?, dead_letter_of(&root, "other").await?);
    let follower = client_as(&broker, "follower").await;

    assert_eq!(refusal(follower.get("q", foreign).await), ErrorCode::MessageNotFound);
    assert_eq!(refusal(follower.cancel("q", foreign).await), ErrorCode::MessageNotFound);
    assert_eq!(refusal(follower.reschedule("q", foreign, HOUR).await), ErrorCode::MessageNotFound);
    assert_eq!(refusal(follower.get("dead", foreign).await), ErrorCode::Forbidden);
    follower.cancel("q", own).await?;

    let left = root.contents("dead").await;
    assert_eq!(Vec::from_iter(left.iter().map(|it| it.message.id)), [foreign]);
    Ok(())
}

#[tokio::test]
async fn a_sender_that_could_not_get_the_result_may_not_await_it() -> Result {
    let (broker, root) =
        guarded(&[("sender", "send = 'q'"), ("app", "send = 'q'\nfollow = 'q'")]).await;
    root.create_queue("q", [Setting::Retention(Some(HOUR))]).await?;

    cli_as(&broker, "sender", "send q job --await 1h").await.failed("forbidden").failed("follow");
    assert_eq!(root.stats("q").await.ledger.accepted, 0);

    cli_as(&broker, "app", "send q job --await 10ms").await.failed("still ready");
    Ok(())
}

#[tokio::test]
async fn a_cancel_and_a_reschedule_are_audited() -> Result {
    let (mut broker, root) = guarded(&[("app", "follow = 'q'")]).await;
    root.create_queue("q", []).await?;
    let handle = client_as(&broker, "app").await.handle("q", root.send("q", "job").await?.id);

    handle.reschedule(HOUR).await?;
    handle.cancel().await?;

    let log = broker.stop().await;
    for action in ["reschedule", "cancel"] {
        let parts = ["audit", action, "app", &handle.id().to_string()];
        assert!(log.lines().any(|line| parts.iter().all(|part| line.contains(part))), "{log}");
    }
    Ok(())
}
