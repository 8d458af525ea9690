//! The ways in which one queue leads to another, none of which gets round a right.

use leaseq_client::{
    Client, ErrorCode, Filter, MessageId, Nack, PeekOptions, RedriveOptions, Setting,
};

use super::{client_as, get_as, guarded};
use crate::harness::*;

/// Makes `queue`, and fails one message of it, for a reason of that name, into the queue `dead`.
async fn poison(root: &Client, queue: &str) -> Result<MessageId> {
    root.create_queue(queue, [Setting::DeadLetterQueue(Some("dead".into()))]).await?;
    let id = root.send(queue, queue).await?.id;
    root.nack(queue, &root.lease(queue).await.receipt, Nack::new(queue).permanent()).await?;
    Ok(id)
}

#[tokio::test]
async fn a_redrive_to_the_sources_needs_the_right_to_send_to_each() -> Result {
    let (broker, root) = guarded(&[("team", "admin = 'dead'\nsend = 'ours'")]).await;
    poison(&root, "ours").await?;
    poison(&root, "theirs").await?;
    let team = client_as(&broker, "team").await;

    let error = team.redrive("dead", RedriveOptions::new()).await.unwrap_err();
    assert_mentions(
        &error.to_string(),
        r#"forbidden: token "team" lacks the send right on queue "theirs""#,
    );
    assert_eq!(root.bodies("dead").await, ["ours", "theirs"]);

    team.redrive("dead", RedriveOptions::new().filter(Filter::all().reason("ours"))).await?;
    assert_eq!(root.bodies("ours").await, ["ours"]);
    assert_eq!(root.bodies("dead").await, ["theirs"]);
    Ok(())
}

#[tokio::test]
async fn a_peek_by_id_follows_a_message_only_into_a_queue_that_may_be_observed() -> Result {
    let tokens = [("one", "observe = 'ours'"), ("both", "observe = ['ours', 'dead']")];
    let (broker, root) = guarded(&tokens).await;
    let by_id = PeekOptions::new().filter(Filter::all().id(poison(&root, "ours").await?));

    for (token, found) in [("one", 0), ("both", 1)] {
        let page = client_as(&broker, token).await.peek("ours", by_id.clone()).await?;
        assert_eq!(page.messages.len(), found, "{token}");
    }
    Ok(())
}

#[tokio::test]
async fn lists_and_metrics_have_only_the_queues_that_may_be_observed() -> Result {
    let (broker, root) = guarded(&[("team", "observe = 'ours*'\nsend = '*'")]).await;
    for queue in ["ours", "theirs"] {
        root.create_queue(queue, []).await?;
        root.redrive(queue, RedriveOptions::new()).await?;
    }
    let team = client_as(&broker, "team").await;

    let queues: Vec<_> = team.queues().await?.into_iter().map(|it| it.name).collect();
    let redrives: Vec<_> = team.redrives().await?.into_iter().map(|it| it.queue).collect();
    let (_, metrics) = get_as(&broker, "/metrics", "team").await;

    assert_eq!(queues, ["ours", "ours.dlq"]);
    assert_eq!(redrives, ["ours"]);
    assert!(metrics.contains(r#"queue="ours""#) && !metrics.contains("theirs"), "{metrics}");
    // A queue that exists cannot be told from one that does not.
    assert_eq!(refusal(team.queue("theirs").await), ErrorCode::Forbidden);
    assert_eq!(refusal(team.queue("nobodys").await), ErrorCode::Forbidden);
    Ok(())
}
