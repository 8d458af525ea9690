//! The variables through which a command learns of its job.

use leaseq_client::Job;
use leaseq_proto::limits::show_duration;
use tokio::process::Command;

pub const RECEIPT: &str = "LEASEQ_RECEIPT";
pub const LEASE: &str = "LEASEQ_LEASE";
/// Linux's limit for one variable, with its name, the `=` and a final NUL.
const VARIABLE_BYTES: usize = 128 << 10;

/// A value that would keep the command from starting is left out, or one message could stop every
/// worker of its queue.
pub fn describe(job: &Job, command: &mut Command) {
    let message = job.message();
    let headers = serde_json::to_string(&message.headers).expect("text has a JSON form");
    let variables = [
        ("LEASEQ_MESSAGE_ID", job.id().to_string()),
        ("LEASEQ_QUEUE", job.queue().to_owned()),
        ("LEASEQ_RECEIVE_COUNT", job.attempt().to_string()),
        (RECEIPT, job.receipt().to_string()),
        (LEASE, show_duration(job.lease())),
        ("LEASEQ_GROUP", message.group.clone().unwrap_or_default()),
        ("LEASEQ_FLOW", job.flow().map(|id| id.to_string()).unwrap_or_default()),
        ("LEASEQ_HEADERS", headers),
        ("LEASEQ_PROGRESS", job.last_progress().unwrap_or_default().to_owned()),
    ];
    for (name, value) in variables {
        if let Some(fault) = fault(name, &value) {
            tracing::warn!("{name} is left out of the command's environment, since {fault}");
            command.env_remove(name);
        } else {
            command.env(name, value);
        }
    }
    command.envs(job.traceparent().map(|traceparent| ("TRACEPARENT", traceparent)));
}

fn fault(name: &str, value: &str) -> Option<&'static str> {
    if value.contains('\0') {
        Some("it holds a NUL")
    } else {
        (name.len() + value.len() + 2 > VARIABLE_BYTES).then_some("it is over 128 KiB")
    }
}
