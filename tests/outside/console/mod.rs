//! The console, as an operator uses it.

mod access;
mod looking;
mod managing;
mod mending;
mod outages;

use leaseq_client::{Client, Nack, NewMessage, Setting};
use serde_json::{Value, json};

use crate::{browser::*, harness::*};

/// Fails a new message for good for each reason, which is also its body.
async fn fail(client: &Client, queue: &str, reasons: &[&str]) {
    for &reason in reasons {
        client.send(queue, reason.to_owned()).await.unwrap();
        let nack = Nack::new(reason).detail("the particulars").permanent();
        client.nack(queue, &client.lease(queue).await.receipt, nack).await.unwrap();
    }
}

/// The reply of a call of the API that must succeed.
async fn ok(broker: &Broker, call: &str, body: &str) -> Value {
    let (status, reply) = api(broker, call, &[], body).await;
    assert_eq!(status, 200, "{call}: {reply}");
    reply
}

impl Browser {
    fn go(&self, page: &str) {
        self.evaluate(&format!("location.assign('#/{page}')"));
    }

    /// The text of each element that a selector picks.
    fn texts(&self, selector: &str) -> Value {
        self.evaluate(&format!(
            "[...document.querySelectorAll('{selector}')].map(it => it.innerText)"
        ))
    }
}
