//! A worker's calls to the broker, repeated through outages of any length.
//!
//! Only the end of the grace period puts a limit on them. A lease that could not be settled by then
//! runs out by itself. A result never holds up its ack: one that the broker refuses is left out.

use std::{env, time::Duration};

use futures_util::future::join_all;
use leaseq_proto::{DEFAULT_PORT, Error, ErrorCode, Result};
use tokio::{select, time::sleep};

use super::{not_stored::NotStored, shutdown::Shutdown};
use crate::{
    Ack, AckOutcome, Client, Delivery, Extended, Receipt, ReceiveOptions, connection::pauses,
};

/// How long a call may go on once the grace period is over.
const FINAL_CALL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Link {
    pub client: Client,
    pub queue: String,
    pub shutdown: Shutdown,
    pub not_stored: NotStored,
}

/// What an extend found out about a lease.
pub enum LeaseState {
    /// It is still this worker's, or the broker did not say.
    Held,
    CancelRequested,
    /// Its own receipt has acked the message.
    Acked,
    Lost(Error),
}

impl Link {
    /// Acks, and then polls until there are messages, the wait is over or the shutdown begins.
    /// Whatever the answer, the acks are dealt with.
    pub async fn ack_and_receive(
        &self,
        acks: Vec<Ack>,
        options: ReceiveOptions,
    ) -> Result<Vec<Delivery>> {
        let stop = &self.shutdown.begun;
        let polled = self.retry(|| async {
            let poll = self.client.poll(&self.queue, acks.iter().cloned(), options, Some(stop));
            match poll.await {
                Err(_) if stop.is_cancelled() => Ok(None),
                Err(error) if is_unsupported(&error) && has_results(&acks) => Ok(None),
                polled => polled.map(Some),
            }
        });
        match polled.await {
            Ok(Some((outcomes, deliveries))) => {
                if errors(&outcomes).any(|it| it.is_retryable() || is_unsupported(it)) {
                    self.ack(acks).await;
                } else {
                    self.log(&outcomes);
                }
                Ok(deliveries)
            }
            unanswered => {
                self.ack(acks).await;
                unanswered.map(|_| Vec::new())
            }
        }
    }

    pub async fn ack(&self, mut acks: Vec<Ack>) {
        let mut outcomes = self.ack_until_answered(&acks).await;
        let refusal = errors(&outcomes).find(|error| is_unsupported(error));
        if let Some(refusal) = refusal.filter(|_| has_results(&acks)).cloned() {
            for _ in acks.iter_mut().filter_map(|ack| ack.result.take()) {
                self.not_stored.result(&refusal);
            }
            outcomes = self.ack_until_answered(&acks).await;
        }
        self.log(&outcomes);
    }

    async fn ack_until_answered(&self, acks: &[Ack]) -> Vec<Result<AckOutcome>> {
        let answered = self.retry(|| async {
            let outcomes = self.client.ack_batch_with(&self.queue, acks.iter().cloned()).await;
            let unanswered = errors(&outcomes).find(|error| error.is_retryable()).cloned();
            unanswered.map_or(Ok(outcomes), Err)
        });
        answered.await.unwrap_or_else(|error| vec![Err(error)])
    }

    fn log(&self, outcomes: &[Result<AckOutcome>]) {
        for outcome in outcomes {
            match outcome {
                Ok(AckOutcome { result_error: Some(error), .. }) => self.not_stored.result(error),
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(%error, "a finished job could not be acked, and may run again");
                }
            }
        }
    }

    pub async fn release(&self, receipt: &Receipt, delay: Duration) -> Result<()> {
        self.retry(|| self.client.release(&self.queue, receipt, delay)).await
    }

    /// If the broker cannot pause a group, the message is still released, or it would lose an attempt.
    pub async fn release_whole_group(&self, receipt: &Receipt, delay: Duration) -> Result<()> {
        match self.retry(|| self.client.release_whole_group(&self.queue, receipt, delay)).await {
            Err(error) if is_unsupported(&error) => {
                tracing::warn!(%error, "only the job is postponed, and not its group");
                self.release(receipt, delay).await
            }
            answer => answer,
        }
    }

    /// Tries once to extend these leases.
    pub async fn extend(&self, receipts: Vec<Receipt>, by: Duration) -> Vec<LeaseState> {
        let answers = self.client.extend_all(&self.queue, receipts.iter().cloned(), by, None).await;
        let states = receipts.iter().zip(&answers).map(|(it, answer)| self.state_of(it, answer));
        join_all(states).await
    }

    /// Extends one lease, and repeats that until the broker answers.
    pub async fn extend_until_answered(
        &self,
        Delivery { receipt, lease, .. }: &Delivery,
        progress: Option<&str>,
    ) -> Result<Extended> {
        let answered = self.retry(|| async {
            match self.client.extend_with(&self.queue, receipt, *lease, progress).await {
                Err(error) if is_unanswered(&error) => Err(error),
                answer => Ok(answer),
            }
        });
        answered.await?
    }

    /// What the answer to an extend says of its lease.
    pub async fn state_of(&self, receipt: &Receipt, answer: &Result<Extended>) -> LeaseState {
        match answer {
            Ok(extended) if extended.cancel_requested => LeaseState::CancelRequested,
            Ok(_) => LeaseState::Held,
            Err(error) if is_unanswered(error) => LeaseState::Held,
            // A stale receipt can ack nothing, but an ack says whether it did so before.
            Err(error) if error.code() == ErrorCode::StaleReceipt => {
                match self.client.ack(&self.queue, receipt).await {
                    Ok(_) => LeaseState::Acked,
                    Err(error) if error.is_retryable() => LeaseState::Held,
                    Err(_) => LeaseState::Lost(error.clone()),
                }
            }
            Err(error) => LeaseState::Lost(error.clone()),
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

/// Whether the broker is too old for the call, so that an ack might work without its result.
pub fn is_unsupported(error: &Error) -> bool {
    error.code() == ErrorCode::Unsupported
}

/// Whether an extend that failed so has told nothing about its lease.
fn is_unanswered(error: &Error) -> bool {
    error.is_retryable() && error.code() != ErrorCode::LeaseLimit
}

fn has_results(acks: &[Ack]) -> bool {
    acks.iter().any(Ack::has_result)
}

fn errors(outcomes: &[Result<AckOutcome>]) -> impl Iterator<Item = &Error> {
    outcomes.iter().filter_map(|outcome| outcome.as_ref().err())
}
