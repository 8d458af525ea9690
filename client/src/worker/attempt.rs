//! One job, from the call of its handler until the broker has heard how it ended.
//!
//! A message is handed back only after the handler's future is gone and its threads have returned,
//! so the next attempt never runs beside this one.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use leaseq_proto::ErrorCode;
use tokio::{select, time::sleep};

use super::{
    Cancelled, Done, Job, JobError,
    job::{TRACEPARENT, TRACESTATE},
    outcome::Next,
};

/// What an attempt leaves for the supervisor to do.
pub enum Ended {
    /// Plain acks are left to it because it can batch them.
    NeedsAck,
    Settled,
}

/// `work` calls the handler when it is first polled, so a panic in that call is caught too.
pub async fn run(
    job: Job,
    work: impl Future<Output = Result<Done, JobError>>,
    cleanup: Duration,
) -> Ended {
    let out_of_time = async {
        job.cancelled().await;
        sleep(cleanup).await;
    };
    let returned = select! {
        biased;
        returned = AssertUnwindSafe(work).catch_unwind() => {
            returned.unwrap_or_else(|panic| Err(JobError::from_panic(&*panic)))
        }
        () = out_of_time => Ok(Done::new()),
    };
    job.threads_stopped().await;
    let outcome = match job.cancellation() {
        Some(why) => Err(cancelled(why, returned.err())),
        None => returned,
    };
    match outcome {
        Ok(done) if done.follow_ups.is_empty() => Ended::NeedsAck,
        // Boxed, so that the usual job does not carry the room for these calls.
        outcome => Box::pin(settle(&job, outcome)).await,
    }
}

fn cancelled(why: Cancelled, handler_error: Option<JobError>) -> JobError {
    let error = match why {
        Cancelled::Timeout => JobError::retry("timeout"),
        // A lease that ran out may have no new holder yet. If it has, the release changes nothing.
        Cancelled::LeaseLost => JobError::postpone("lease_lost", Duration::ZERO),
        Cancelled::Shutdown => JobError::postpone("shutdown", Duration::ZERO),
    };
    error.detail(handler_error.map(|error| error.detail).unwrap_or_default())
}

async fn settle(job: &Job, outcome: Result<Done, JobError>) -> Ended {
    let acked = match outcome {
        Ok(done) => ack_and_send(job, done).await,
        Err(error) => Err(error),
    };
    if let Err(error) = acked {
        hand_back(job, &error).await;
    }
    Ended::Settled
}

async fn ack_and_send(job: &Job, Done { mut follow_ups }: Done) -> Result<(), JobError> {
    if job.traceparent().is_some() {
        let headers = &job.message().headers;
        let context = [TRACEPARENT, TRACESTATE].map(|name| headers.get_key_value(name));
        for (_, message) in &mut follow_ups {
            let headers = message.headers_mut();
            if !headers.contains_key(TRACEPARENT) {
                headers.extend(context.iter().flatten().map(|&(k, v)| (k.clone(), v.clone())));
            }
        }
    }
    let (link, receipt) = (job.link(), &job.delivery().receipt);
    let sent = link.retry(|| link.client.ack_and_send(&link.queue, receipt, follow_ups.clone()));
    // Handing back is safe even if the dropped call took effect, since that ended the receipt.
    select! {
        sent = sent => sent.map(drop).map_err(|error| {
            JobError::retry(format!("follow-up refused: {}", error.code())).detail(error.message())
        }),
        why = job.cancelled() => Err(cancelled(why, None)),
    }
}

async fn hand_back(job: &Job, error: &JobError) {
    let (link, receipt, reason) = (job.link(), &job.delivery().receipt, &error.reason);
    let answer = if let Next::Postpone(delay) = error.next {
        tracing::info!(reason, ?delay, "releasing the job");
        link.retry(|| link.client.release(&link.queue, receipt, delay)).await
    } else {
        tracing::warn!(reason, permanent = error.next == Next::DeadLetter, "the job failed");
        link.retry(|| link.client.nack(&link.queue, receipt, error.to_nack())).await
    };
    // A stale receipt is what a repeat gets after a lost reply, and what a lost lease gets.
    if let Some(error) = answer.err().filter(|error| error.code() != ErrorCode::StaleReceipt) {
        tracing::warn!(%error, "the job could not be handed back; its lease will run out");
    }
}
