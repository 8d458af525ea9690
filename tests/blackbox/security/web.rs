//! Who can reach the HTTP port: not other machines unasked, and not other web sites.

use super::{get_with, post_with};
use crate::harness::*;

#[tokio::test]
async fn listening_beyond_loopback_needs_authentication_or_consent() {
    let broker = Broker::stopped();
    // An address kept for documentation, which no machine has, so nothing is ever exposed.
    for (open, other) in [("--listen", "--http-listen"), ("--http-listen", "--listen")] {
        let serve = format!("serve {open} 192.0.2.1:0 {other} 127.0.0.1:0");
        broker.cli(&serve).await.failed("--allow-anonymous");
        broker.cli(&format!("{serve} --allow-anonymous")).await.failed("Cannot assign");
    }
}

#[tokio::test]
async fn another_site_can_neither_drive_nor_read_the_console() -> Result {
    let mut broker = Broker::stopped();
    broker.configure("http_hosts = ['Queues.example']\n[queues.jobs]");
    broker.start().await;
    let pause = async |host, origin| {
        let headers = [("host", host), ("origin", origin)];
        post_with(&broker, "/v1/queues/jobs/pause", &headers, "").await
    };

    for (host, origin) in [
        ("127.0.0.1:7412", "http://evil.example"),
        ("127.0.0.1:7412", "http://127.0.0.1:8080"),
        ("127.0.0.1:7412", "null"),
        ("evil.example:7412", "http://evil.example:7412"),
    ] {
        assert_eq!(pause(host, origin).await.0, 403, "{host} from {origin}");
    }
    assert!(!broker.client().await.queue("jobs").await?.paused);
    for path in ["/", "/metrics"] {
        let (status, text) = get_with(&broker, path, &[("host", "evil.example")]).await;
        assert!(status == 403 && text.contains("--http-hosts"), "{path}: {text}");
    }

    for (host, origin) in
        [("queues.example", "https://queues.example"), ("[::1]:1", "http://[::1]:1")]
    {
        assert_eq!(pause(host, origin).await.0, 200);
    }
    assert!(broker.client().await.queue("jobs").await?.paused);
    Ok(())
}
