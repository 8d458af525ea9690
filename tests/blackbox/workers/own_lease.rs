//! What a command of `leaseq work` is told of its job, and what it can do with its receipt.

use leaseq_client::MessageState;
use serde_json::{Value, json};

use super::*;

/// `own VERB FLAGS` makes a call with the job's receipt.
pub fn with_own(script: &str) -> String {
    let own = r#"verb=$1; shift; leaseq $verb "$LEASEQ_QUEUE" "$LEASEQ_RECEIPT" "$@""#;
    format!("leaseq() {{ '{BINARY}' \"$@\"; }}; own() {{ {own}; }}; {script}")
}

#[tokio::test]
async fn the_environment_has_the_group_and_headers_unless_it_cannot_hold_them() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [RETAINED]).await;
    let odd = "$(touch pwned) \"é\"\n\0";
    let usual = send(&client, NewMessage::new("").group("a b").header("k", odd)).await;
    let huge = send(&client, NewMessage::new("").header("k", "\u{1}".repeat(60_000))).await;

    let script = r#"printf '%s|%s' "$LEASEQ_GROUP" "${LEASEQ_HEADERS-unset}""#;
    let exit = work(&broker, "--until-empty --result stdout", script).exit().await;

    assert_mentions(&exit.stderr, "LEASEQ_HEADERS is left out");
    assert_eq!(exit.ok(), "");
    let printed = ended(&client, usual).await.into_result()?;
    let headers: Value = serde_json::from_slice(printed.strip_prefix(b"a b|").unwrap())?;
    assert_eq!(headers, json!({ "k": odd }));
    assert_eq!(ended(&client, huge).await.into_result()?, "|unset");
    Ok(())
}

#[tokio::test]
async fn the_output_is_the_result_and_a_flood_of_it_fails_nothing() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [RETAINED, ONE_ATTEMPT]).await;
    let flood = send(&client, "head -c 100000000 /dev/zero").await;
    let binary = send(&client, r"printf 'a\0\377\n'").await;
    let mut worker = work(&broker, "--result stdout", r#"eval "$(cat)""#);

    assert_eq!(ended(&client, binary).await.into_result()?, &b"a\0\xff\n"[..]);
    let flood = ended(&client, flood).await;
    assert_eq!(flood.state, MessageState::Acked);
    assert_mentions(&flood.result_error.unwrap(), "100000000");
    assert!(worker.says("its result was not stored").await);
    assert!(worker.peak_bytes() < 48 * MIB, "{}", worker.peak_bytes());
    Ok(())
}

#[tokio::test]
async fn progress_reaches_the_next_attempt_and_neither_the_result_nor_the_lease() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [RETAINED, NO_BACKOFF, LONG_LEASES]).await;
    let id = send(&client, "job").await;

    let script = r#"own extend --by 1ms --progress "after $LEASEQ_RECEIVE_COUNT"
        leaseq get jobs $LEASEQ_MESSAGE_ID --json > seen
        printf %s "$LEASEQ_PROGRESS"; test $LEASEQ_RECEIVE_COUNT = 2"#;
    work(&broker, "--until-empty --result stdout", &with_own(script)).exit().await.ok();

    assert_eq!(broker.read("seen").parse::<Value>()?["state"], "leased");
    assert_eq!(ended(&client, id).await.into_result()?, "after 1");
    Ok(())
}

#[tokio::test]
async fn a_command_that_settles_its_own_lease_is_left_to_finish() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [RETAINED]).await;
    client.create_queue("next", []).await?;
    let acks = send(&client, "own ack --result mine --send next=follow-up; status=1").await;
    // With no notice to its worker, as from any other client.
    let acks_quietly = send(&client, "unset LEASEQ_WORKER_SOCKET; own ack; status=1").await;
    let nacks = send(&client, "own nack --reason bad_address --permanent; status=0").await;
    let releases = send(&client, "own release --delay 1h; status=0").await;

    // The worker tries several extends during the sleep.
    let script = with_own(r#"eval "$(cat)"; sleep 2; echo >> finished; exit $status"#);
    let mut worker = work(&broker, "--concurrency 4 --visibility-timeout 2s", &script);
    until("every command to finish", async || broker.read("finished").len() == 4).await;
    worker.signal(rustix::process::Signal::TERM);
    let log = worker.exit().await.stderr;

    assert!(!log.contains("WARN"), "{log}");
    assert_eq!(ended(&client, acks).await.into_result()?, "mine");
    assert_eq!(client.bodies("next").await, ["follow-up"]);
    assert_eq!(ended(&client, acks_quietly).await.state, MessageState::Acked);
    assert_eq!(ended(&client, nacks).await.message.failures[0].reason, "bad_address");
    assert_eq!(client.get("jobs", releases).await?.state, MessageState::Delayed);
    Ok(())
}

#[tokio::test]
async fn a_command_whose_own_ack_was_refused_is_still_stopped_by_a_purge() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    send(&client, "job").await;
    let script = with_own("own ack --send missing=follow-up; echo $$ > pid; exec sleep 600");
    let _worker = work(&broker, "--visibility-timeout 2s", &script);
    let command = pid_in(&broker, "pid").await;

    client.purge("jobs", leaseq_client::Filter::all()).await?;

    until("the command to end", async || !is_running(command)).await;
    Ok(())
}

#[tokio::test]
async fn a_cancel_ends_the_command_whatever_its_status_then_is() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [RETAINED, LONG_LEASES]).await;
    let id = send(&client, "job").await;
    let script = "trap 'echo > told; exit 0' TERM; own extend --by 1h --progress begun
        while :; do sleep 0.1; done";
    let _worker = work(&broker, "", &with_own(script));
    until_progress(&client, id, "begun").await;

    client.cancel("jobs", id).await?;

    assert_eq!(ended(&client, id).await.state, MessageState::Cancelled);
    assert_eq!(broker.read("told"), "\n");
    Ok(())
}

#[tokio::test]
async fn only_calls_with_the_receipt_use_the_workers_broker_and_credentials() -> Result {
    const SECRET: &str = "hunter2-hunter2-worker";
    let (mut source, authority) = (Broker::stopped(), Authority::new());
    authority.equip(&source, "127.0.0.1");
    source.file("tokens.toml", format!("[tokens.worker]\nsecret = '{SECRET}'\nadmin = '*'"));
    source.file("token", SECRET);
    source.configure("tls_cert = 'cert.pem'\ntls_key = 'key.pem'\ntokens_file = 'tokens.toml'");
    source.start().await;
    let url = format!("leaseqs://{}", source.port);
    let client = authority.trusted().token(SECRET).connect(&url).await?;
    client.create_queue("jobs", [RETAINED, ONE_ATTEMPT]).await?;
    let id = send(&client, "job").await;
    let (target, target_client) = Broker::with_queue("copies", []).await;

    let flags = format!("--url {url} --ca-cert ca.pem --token-file token --until-empty");
    let mut worker = source.command(&format!("work jobs {flags} -- sh -c"));
    worker
        .arg(with_own(r#"env > env; cd /; leaseq send copies "$(cat)"; own ack --result copied"#));
    run(worker.env("LEASEQ_URL", target.url())).await.ok();

    assert_eq!(ended(&client, id).await.into_result()?, "copied");
    assert_eq!(target_client.bodies("copies").await, ["job"]);
    assert!(source.read("env").contains("LEASEQ_RECEIPT") && !source.read("env").contains(SECRET));
    Ok(())
}
