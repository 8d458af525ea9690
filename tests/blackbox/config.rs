//! The config file, and the environment and flags that override it.

use leaseq_client::{Client, ErrorCode, Overflow, Setting};

use crate::harness::*;

#[tokio::test]
async fn flags_beat_the_environment_and_that_beats_the_file() -> Result {
    let broker = Broker::stopped();
    let (port, http_port) = (&broker.port, &broker.http_port);
    let config = format!(
        r#"
        data_dir = "from-file"
        listen = "{port}"
        http_listen = "{http_port}"
        log_format = "json"
        "#
    );
    let config = broker.file("leaseq.toml", config);

    for (env, flag, winner) in [
        (None, "", "from-file"),
        (Some(("LEASEQ_DATA_DIR", "from-env")), "", "from-env"),
        (Some(("LEASEQ_DATA_DIR", "from-env")), "--data-dir from-flag", "from-flag"),
    ] {
        let mut serve = broker.command(&format!("serve --config leaseq.toml {flag}"));
        let mut serving = Process::spawn(serve.envs(env));
        assert!(serving.says(r#""message":"ready""#).await);
        assert!(config.with_file_name(winner).exists(), "{winner}");
        Client::connect(&broker.url()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_mistake_in_the_file_is_named_and_nothing_is_served() {
    let mut broker = Broker::stopped();
    for (toml, cause) in [
        ("max_conections = 5", "max_conections"),
        ("max_body_bytes = 'large'", "max_body_bytes"),
        ("max_body_bytes = '17MiB'", "max_body_bytes"),
        ("listen = ", "leaseq.toml"),
        ("[queues.jobs]\nvisibilty_timeout = '1m'", "visibilty_timeout"),
        ("[queues.jobs]\nttl = 'soon'", "ttl"),
        ("[queues.jobs]\nbackoff = '2m'\nmax_backoff = '1m'", "max_backoff"),
        ("[queues.'a b']", "a b"),
    ] {
        broker.configure(toml);
        broker.try_start().await.expect_err(toml).failed(cause);
    }
}

#[tokio::test]
async fn declared_queues_are_made_and_later_updated_with_their_messages_kept() -> Result {
    let mut broker = Broker::stopped();
    broker.configure(
        r#"
        [queues."Billing.EU"]
        visibility_timeout = "1h"
        max_receive_count = 3
        ordered = true

        [queues.plain]
        "#,
    );
    broker.start().await;
    let client = broker.client().await;
    let names = Vec::from_iter(client.queues().await?.into_iter().map(|queue| queue.name));
    assert_eq!(names, ["Billing.EU", "Billing.EU.dlq", "plain", "plain.dlq"]);
    let made = client.queue("Billing.EU").await?.settings;
    assert_eq!((made.visibility_timeout, made.max_receive_count), (HOUR, Some(3)));
    assert!(made.ordered);
    client.send("Billing.EU", "invoice").await?;
    client.create_queue("by-hand", [Setting::Ttl(Some(HOUR))]).await?;

    broker.configure("[queues.'Billing.EU']\noverflow = 'drop-oldest'");
    broker.restart().await;

    assert_eq!(client.queue("Billing.EU").await?.settings.overflow, Overflow::DropOldest);
    assert_eq!(client.bodies("Billing.EU").await, ["invoice"]);
    assert_eq!(client.queues().await?.len(), 6, "a queue that is not declared stays");
    Ok(())
}

#[tokio::test]
async fn the_largest_body_can_be_allowed_and_survives_a_restart() -> Result {
    let mut broker = Broker::stopped();
    broker.configure("max_body_bytes = '16MiB'\n[queues.videos]");
    broker.start().await;
    let client = broker.client().await;
    let body = b"0123456789abcdef".repeat(MIB);

    client.send("videos", body.clone()).await?;
    let too_large = client.send("videos", vec![0; 16 * MIB + 1]).await;
    broker.restart().await;

    assert_eq!(refusal(too_large), ErrorCode::MessageTooLarge);
    assert!(client.lease("videos").await.message.body == body);
    Ok(())
}

#[tokio::test]
async fn a_connection_over_the_limit_is_told_so_and_gets_in_when_another_leaves() {
    let mut broker = Broker::stopped();
    broker.env.push(("LEASEQ_MAX_CONNECTIONS", "1".into()));
    broker.start().await;
    let only = Wire::greeted(&broker).await;

    let refused = Wire::open(&broker).await.last_words().await;
    assert_eq!(refused.code(), ErrorCode::TooManyConnections);

    drop(only);
    let connect = async || leaseq_client::Client::connect(&broker.url()).await.ok();
    eventually("the broker to see it leave", connect).await;
}
