//! What is refused, and how.

use super::*;

#[tokio::test]
async fn a_mistaken_filter_purges_nothing() {
    let (broker, client) = with_jobs().await;
    client.fill("jobs", ["a", "b"]).await;

    for (query, body, cause) in [
        ("grop=acme", "", "unknown field `grop`"),
        ("dry_run=true", "", "`dry-run`"),
        ("dry-run=maybe", "", "dry-run: write true or false"),
        ("reason=", "", "reason: it must not be empty"),
        ("group=", "", "group: it must not be empty"),
        ("id=", "", "16 hex digits"),
        ("state=", "", "unknown variant"),
        ("header=tenant", "", "then ="),
        ("header=a=1&header=a=2", "", "given twice"),
        ("group=a&group=b", "", "group"),
        ("group=%ff", "", "not UTF-8"),
        ("exact", "", "needs a reason"),
        ("", "group=acme", "takes no body"),
        ("", r#"{"group": "acme"}"#, "takes no body"),
    ] {
        let why = refused(&broker, &format!("POST /queues/jobs/purge?{query}"), body).await;
        assert_mentions(&why, "400 invalid_argument");
        assert_mentions(&why, cause);
    }
    for call in ["GET /queues/jobs/purge", "DELETE /queues/jobs/messages"] {
        assert_mentions(&refused(&broker, call, "").await, "405 unsupported");
    }
    for call in ["DELETE /queues/jobs?group=acme", "DELETE /queues/jobs/message"] {
        assert_mentions(&refused(&broker, call, "").await, "400 invalid_argument");
    }
    assert_eq!(client.bodies("jobs").await, ["a", "b"]);
}

#[tokio::test]
async fn every_refusal_is_json_that_names_the_cause_and_nothing_is_sent() {
    let (broker, client) = with_jobs().await;
    let too_many = json!({ "messages": vec![json!({}); 1_500] }).to_string();
    let headers = Value::from_iter((0..70).map(|name| (name.to_string(), "")));
    let headers = json!({ "messages": [{ "headers": headers }] }).to_string();
    let too_large = "x".repeat(20 * MIB);

    for (call, body, start, cause) in [
        ("GET ", "", "404 unsupported", "openapi.json"),
        ("POST /nothing", &*too_large, "404 unsupported", "POST /v1/nothing"),
        ("PUT /queues", "", "405 unsupported", "PUT /v1/queues"),
        ("GET /queues/%ff", "", "400 invalid_argument", "UTF-8"),
        ("POST /queues/other/messages", "x", "404 queue_not_found", "other"),
        ("GET /queues/jobs/messages/7", "", "400 invalid_argument", "16 hex digits"),
        ("GET /redrives/7", "", "404 redrive_not_found", "7"),
        ("GET /cluster", "", "409 unsupported", "single broker"),
        ("POST /advance-clock?by=1s", "", "409 unsupported", "--temporary"),
        ("PUT /queues/jobs", r#"{"ttl": "1h"}"#, "409 queue_exists", "jobs"),
        ("PATCH /queues/jobs", r#"{"colour": "red"}"#, "400", "not a queue setting"),
        ("PATCH /queues/jobs", r#"{"owner": 7}"#, "400", "JSON type"),
        ("POST messages", &too_large, "413 message_too_large", "1048576 bytes"),
        ("POST messages?dely=5m", &too_large, "400 invalid_argument", "`dely`"),
        ("POST messages?delay=5", "x", "400", "delay: write a duration with its unit"),
        ("POST messages?at=2999-01-01T00:00", "x", "400", "no zone"),
        ("POST messages?at=2999-01-01T00:00:00+01:00", "x", "400", "%2B"),
        ("POST messages?delay=0s&at=2999-01-01T00:00:00Z", "x", "400", "only one of"),
        ("POST messages?replace", "x", "400", "give a unique key"),
        ("POST messages?wait=3m&await=3m", "x", "400", "wait and await"),
        ("POST receive?wait=6m", "", "400", "the wait is 6m"),
        ("POST send-batch", "{", "400 invalid_argument", "EOF"),
        ("POST send-batch", r#"{"messages": []} x"#, "400", "trailing"),
        ("POST send-batch", r#"{"messages": [["x"]]}"#, "400", "expected an object"),
        ("POST send-batch", r#"{"messages": [{}, {"bdy": ""}]}"#, "400", "messages[1].bdy"),
        ("POST send-batch", &too_many, "413 batch_too_large", "not 1500"),
        ("POST send-batch", &headers, "413 message_too_large", "70 headers"),
        ("POST ack", "", "400 invalid_argument", "missing field `receipt`"),
        ("POST ack", "\u{feff}{\"receipt\": \"zz\"}\r\n", "400 invalid_receipt", "hex digits"),
    ] {
        let is_whole = call.contains(" /") || call == "GET ";
        let call = if is_whole { call.into() } else { call.replace(' ', " /queues/jobs/") };
        let why = refused(&broker, &call, body).await;
        assert!(why.starts_with(start) && why.contains(cause), "{call}: {why}");
    }
    assert_eq!(client.stats("jobs").await.ledger.accepted, 0);
}

#[tokio::test]
async fn a_body_in_chunks_is_sent_only_if_it_is_whole_and_within_the_limit() -> Result {
    let (broker, client) = with_jobs().await;
    let post = async |chunks: usize, end: &str| {
        let head = "POST /v1/queues/jobs/messages HTTP/1.1\r\nconnection: close\r\n\
                    transfer-encoding: chunked\r\n\r\n";
        let chunks = format!("10000\r\n{}\r\n", "x".repeat(0x10000)).repeat(chunks);
        let mut socket = TcpStream::connect(broker.http_port.address()).await?;
        socket.write_all([head, &chunks, end].concat().as_bytes()).await?;
        anyhow::Ok(finish(socket).await?.0)
    };

    assert_eq!(post(17, "0\r\n\r\n").await?, 413);
    assert_eq!(post(1, "nonsense\r\n").await?, 400);
    assert_eq!(post(16, "0\r\n\r\n").await?, 200);

    assert_eq!(client.bodies("jobs").await, ["x".repeat(MIB)]);
    let series = r#"leaseq_memory_used_bytes{budget="http_requests"}"#;
    assert_eq!(broker.metrics().await.value(series), 0.0);
    Ok(())
}

#[tokio::test]
async fn another_site_can_neither_send_nor_read() {
    let (broker, client) = with_jobs().await;

    for header in [("origin", "http://evil.example"), ("host", "evil.example")] {
        for call in ["POST /queues/jobs/messages", "GET /queues", "DELETE /queues/jobs"] {
            assert_mentions(&describe(api(&broker, call, &[header], "").await), "403 forbidden");
        }
    }
    assert_eq!(client.stats("jobs").await.ledger.accepted, 0);
}
