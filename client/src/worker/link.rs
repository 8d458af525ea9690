//! A worker's calls to the broker, repeated through outages of any length.
//!
//! Only the end of the grace period puts a limit on them. A lease that could not be settled by then
//! runs out by itself.

use std::{env, time::Duration};

use leaseq_proto::{DEFAULT_PORT, Error, ErrorCode, Result};
use tokio::{select, time::sleep};

use super::shutdown::Shutdown;
use crate::{Client, Delivery, Receipt, ReceiveOptions, connection::pauses};

/// How long a call may go on once the grace period is over.
const FINAL_CALL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Link {
    pub client: Client,
    pub queue: String,
    pub shutdown: Shutdown,
}

impl Link {
    /// Acks, and then polls until there are messages, the wait is over or the shutdown begins.
    /// Whatever the answer, the acks are dealt with.
    pub async fn ack_and_receive(
        &self,
        done: Vec<Receipt>,
        options: ReceiveOptions,
    ) -> Result<Vec<Delivery>> {
        let stop = &self.shutdown.begun;
        let polled = self.retry(|| async {
            let poll = self.client.poll(
                &self.queue,
                done.iter().cloned().map(crate::Ack::new),
                options,
                Some(stop),
            );
            match poll.await {
                Err(_) if stop.is_cancelled() => Ok(None),
                polled => polled.map(Some),
            }
        });
        match polled.await {
            Ok(Some(polled)) => {
                polled.acked.iter().for_each(log_failed_ack);
                Ok(polled.deliveries)
            }
            unanswered => {
                self.ack(done).await;
                unanswered.map(|_| Vec::new())
            }
        }
    }

    pub async fn ack(&self, done: Vec<Receipt>) {
        let acked = self.retry(|| async {
            let results = self.client.ack_batch(&self.queue, done.clone()).await;
            let mut errors = results.iter().filter_map(|result| result.as_ref().err());
            errors.find(|error| error.is_retryable()).cloned().map_or(Ok(results), Err)
        });
        match acked.await {
            Ok(results) => results.iter().for_each(log_failed_ack),
            Err(error) => log_failed_ack::<()>(&Err(error)),
        }
    }

    /// Whether the queue has nothing that a worker could ever be given.
    pub async fn is_empty(&self) -> Result<bool> {
        let asked = self.retry(|| self.client.queue(&self.queue));
        let Some(queue) = self.shutdown.begun.run_until_cancelled(asked).await else {
            return Ok(false);
        };
        queue.map(|queue| queue.stats.ready + queue.stats.leased + queue.stats.delayed == 0)
    }

    /// Makes a call until it works, fails in a way that no retry can help, or the shutdown ends.
    pub async fn retry<T, F>(&self, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let out_of_time = async {
            self.shutdown.grace_over.cancelled().await;
            sleep(FINAL_CALL_TIMEOUT).await;
        };
        select! {
            biased;
            answer = retry(call) => answer,
            () = out_of_time => {
                let message = "the worker shut down before the broker had taken the call";
                Err(Error::new(ErrorCode::OutcomeUnknown, message))
            }
        }
    }
}

/// Connects to the broker that the environment names, and waits for it if it is not there yet.
pub async fn connect() -> Result<Client> {
    let url = env::var("LEASEQ_URL").unwrap_or(format!("leaseq://127.0.0.1:{DEFAULT_PORT}"));
    let token = env::var("LEASEQ_TOKEN").unwrap_or_default();
    retry(|| Client::builder().token(token.trim()).connect(&url)).await
}

/// Makes a call until it works, or fails in a way that no retry can help.
async fn retry<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let mut pauses = pauses().enumerate();
    loop {
        let error = match call().await {
            Err(error) if error.is_retryable() => error,
            answer => return answer,
        };
        let (repeats, pause) = pauses.next().expect("the pauses never end");
        if repeats == 0 {
            tracing::warn!(%error, "repeating a call until the broker takes it");
        }
        sleep(pause).await;
    }
}

fn log_failed_ack<T>(result: &Result<T>) {
    if let Err(error) = result {
        tracing::warn!(%error, "a finished job could not be acked, and may run again");
    }
}
