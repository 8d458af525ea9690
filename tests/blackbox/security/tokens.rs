//! Showing a token, changing the tokens of a running broker, and what the log says of it all.

use leaseq_client::{Client, ErrorCode, ReceiveOptions};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{client_as, get_as, guarded, secret, tokens_file};
use crate::harness::*;

#[tokio::test]
async fn only_the_exact_secret_is_let_in() {
    let (broker, _) = guarded(&[]).await;
    let right = secret("root");
    let (short, loud) = (right[..right.len() - 1].to_owned(), right.to_uppercase());

    for wrong in [String::new(), "root".into(), short, loud, format!("{right}\0"), right.repeat(99)]
    {
        let connected = Client::builder().token(wrong).connect(&broker.url()).await;
        assert_eq!(refusal(connected), ErrorCode::Unauthenticated);
    }
    assert_eq!(broker.status("/metrics").await, 401);
    assert_eq!(get_as(&broker, "/metrics", "nobody").await.0, 401);
    assert_eq!([broker.status("/healthz").await, broker.status("/readyz").await], [200, 200]);
}

#[tokio::test]
async fn a_command_takes_its_token_from_the_environment_or_a_file() {
    let (broker, _) = guarded(&[("web", "send = '*'")]).await;
    broker.file("root.token", format!("\u{feff}{}\r\n\r\n", secret("root")));
    let as_web = async |line| run(broker.command(line).env("LEASEQ_TOKEN", secret("web"))).await;

    broker.cli("queue create q").await.failed("unauthenticated");
    as_web("queue create q").await.failed("forbidden");
    as_web("queue create q --token-file root.token").await.ok();
    as_web("send q hello").await.ok();
    as_web("send q hello --token-file gone").await.failed("--token-file gone");
    let mixed_up = as_web("send q hello --token-file tokens.toml").await;
    assert!(!mixed_up.failed("one secret and nothing else").stderr.contains("hunter2"));
}

#[tokio::test]
async fn the_broker_does_not_start_open_because_of_a_slip() {
    let broker = Broker::stopped();
    broker.file("empty.toml", "");
    let serve = async |flag, file| run(broker.serve().args([flag, file])).await;

    serve("--tokens-file", "gone.toml").await.failed("gone.toml: No such file");
    serve("--tokens-file", "empty.toml").await.failed("empty.toml: line 1: there are no tokens");
    serve("--token-file", "empty.toml").await.misused("the broker takes --tokens-file");
}

#[tokio::test]
async fn an_edit_of_the_file_reaches_open_connections_and_spares_the_others() -> Result {
    let tokens = [("gone", "consume = 'q'"), ("moved", "send = 'q'")];
    let (mut broker, root) = guarded(&tokens).await;
    root.create_queue("q", []).await?;
    let (gone, moved) = (client_as(&broker, "gone").await, client_as(&broker, "moved").await);
    let poll = gone.clone();
    let poll =
        tokio::spawn(async move { poll.receive("q", ReceiveOptions::new().wait(PATIENCE)).await });
    let logged_peer = |broker: &mut Broker| {
        admin_actions(&broker.process().stderr()).pop().unwrap()["peer"].clone()
    };
    let roots_connection = logged_peer(&mut broker);

    broker.file("tokens.toml", tokens_file(&[("moved", "consume = 'q'"), ("new", "send = 'q'")]));
    assert!(broker.logs("reloaded the tokens").await);

    client_as(&broker, "new").await.send("q", "not for the revoked").await?;
    assert!(poll.await?.unwrap_or_default().is_empty());
    // A call that meets the closing connection cannot know how it ended, and the next one can.
    for (client, code) in [(&gone, ErrorCode::Unauthenticated), (&moved, ErrorCode::Forbidden)] {
        until("a refusal", async || refusal(client.send("q", "late").await) == code).await;
    }
    assert_eq!(moved.lease("q").await.message.body, "not for the revoked");
    root.create_queue("q", []).await?;
    assert_eq!(logged_peer(&mut broker), roots_connection);
    Ok(())
}

#[tokio::test]
async fn a_bad_edit_leaves_the_old_tokens_in_force_and_sighup_reads_the_file_again() {
    let (mut broker, _) = guarded(&[]).await;

    broker.process().signal(Signal::HUP);
    assert!(broker.logs("reloaded the tokens").await);
    broker.file("tokens.toml", format!("[tokens.root]\nsecret = {}", secret("root")));
    assert!(broker.logs("kept the old tokens").await);

    client_as(&broker, "root").await;
    let log = broker.stop().await;
    assert!(log.contains("tokens.toml: line 2") && !log.contains("hunter2"), "{log}");
}

fn admin_actions(log: &str) -> Vec<Value> {
    let lines = log.lines().filter(|line| line.contains(r#""message":"admin action""#));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn the_log_says_who_did_what_and_never_a_secret() {
    let (mut broker, _) = guarded(&[("web", "send = '*'")]).await;
    for (token, line) in [
        ("root", "queue create q --ttl 5m"),
        ("web", "send q hello"),
        ("web", "queue delete q --yes"),
        ("stranger", "queue delete q --yes"),
        ("root", "queue pause q"),
        ("root", "redrive q.dlq --to q"),
        ("root", "queue purge q --reason spam --yes"),
        ("root", "queue resume nowhere"),
    ] {
        _ = run(broker.command(line).env("LEASEQ_TOKEN", secret(token))).await;
    }
    get_as(&broker, "/metrics", "root").await;

    let log = broker.stop().await;

    let fields =
        |it: Value| json!(["who", "action", "queue", "detail", "outcome"].map(|key| &it[key]));
    assert_eq!(
        admin_actions(&log).into_iter().map(fields).collect::<Value>(),
        json!([
            ["root", "create", "q", "ttl=5m", "ok"],
            ["web", "delete", "q", null, "forbidden"],
            ["root", "pause", "q", null, "ok"],
            ["root", "redrive", "q.dlq", "to=q", "ok"],
            ["root", "purge", "q", "reason=spam", "ok"],
            ["root", "resume", "nowhere", null, "queue_not_found"],
        ])
    );
    assert!(log.contains("not authenticated") && !log.contains("hunter2"), "{log}");
}
