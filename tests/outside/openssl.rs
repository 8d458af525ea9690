//! Certificates as OpenSSL makes them: its defaults are refused with their cause, and the command
//! of the manual works.

use std::process::Command;

use crate::harness::*;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem";

/// A broker that has yet to run, with the `cert.pem` and `key.pem` that `script` makes.
async fn with_certificate(script: &str) -> Broker {
    let broker = Broker::stopped();
    run(Command::new("sh").args(["-ec", script]).current_dir(broker.path(""))).await.ok();
    broker.configure("tls_cert = 'cert.pem'\ntls_key = 'key.pem'");
    broker
}

async fn stats(broker: &Broker, flags: &str) -> Exit {
    broker.cli(&format!("stats --url leaseqs://{} --ca-cert cert.pem {flags}", broker.port)).await
}

#[tokio::test]
async fn the_certificate_of_the_manual_works() {
    let manual = include_str!("../../docs/security.md");
    let command = manual[manual.find("openssl req -x509 ").unwrap()..].split_once("```").unwrap().0;
    let mut broker = with_certificate(command).await;
    broker.start().await;

    stats(&broker, "").await.ok();
}

#[tokio::test]
async fn a_self_signed_certificate_is_refused_for_what_it_lacks() {
    for (options, cause) in
        [("", "CA:TRUE"), ("-addext basicConstraints=CA:FALSE", "has no subjectAltName")]
    {
        let plain = format!("openssl req -x509 {NEW_KEY} -subj /CN=127.0.0.1 -out cert.pem");
        let mut broker = with_certificate(&format!("{plain} {options}")).await;
        broker.start().await;

        stats(&broker, "").await.failed(cause);
    }
}

#[tokio::test]
async fn a_certificate_of_version_1_is_named_by_the_broker_and_by_a_client() {
    // From 3.2 on, OpenSSL makes version 1 only when asked to.
    let mut broker = with_certificate(&format!(
        "openssl req -x509 -x509v1 -config /dev/null {NEW_KEY} -subj /CN=a -out cert.pem ||
         openssl req -new {NEW_KEY} -subj /CN=a | openssl x509 -req -key key.pem -out cert.pem"
    ))
    .await;

    broker.try_start().await.unwrap_err().failed("X.509 version 1");
    stats(&broker, "--client-cert cert.pem --client-key key.pem").await.failed("X.509 version 1");
}
