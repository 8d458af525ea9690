//! Finds a broker among the addresses of a URL, and paces the tries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use leaseq_proto::{Error, ErrorCode, Result, limits, wire};
use tokio::time::{Instant, sleep, timeout};

use super::socket::{DialError, Socket};
use crate::{tls::Tls, url::Address};

/// The longest that one address gets to accept a connection and answer its Hello.
const PATIENCE: Duration = Duration::from_secs(5);

/// The pauses between tries, without end: from about 20 ms up to half a second, jitter included.
/// A restarted broker gives each lease one more length, in which its holder must be back.
pub fn pauses() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(15))
        .with_max_delay(Duration::from_millis(250))
        .with_jitter()
        .without_max_times()
        .build()
}

pub struct Dialer {
    addresses: Vec<Address>,
    tls: Option<Tls>,
    hello: wire::Hello,
    patience: Duration,
}

impl Dialer {
    pub fn new(
        addresses: Vec<Address>,
        tls: Option<Tls>,
        hello: wire::Hello,
        timeout: Duration,
    ) -> Self {
        Self { addresses, tls, hello, patience: timeout.min(PATIENCE) }
    }

    /// Makes the first connection. With no broker there the URL is likely wrong, so this fails at
    /// once; only a broker that says it is unavailable for now is tried again.
    pub(super) async fn dial_first(&mut self, deadline: Instant) -> Result<Socket> {
        let mut pauses = pauses();
        loop {
            let pause = pauses.next().expect("the pauses never end");
            match self.try_each().await {
                Ok(socket) => return Ok(socket),
                Err(DialError::Refused(error))
                    if error.code() == ErrorCode::Unavailable
                        && Instant::now() + pause < deadline =>
                {
                    sleep(pause).await;
                }
                Err(DialError::Refused(error) | DialError::NoBroker(error)) => return Err(error),
            }
        }
    }

    /// Tries once more to replace a lost connection.
    pub(super) async fn dial_after(&mut self, pause: Duration) -> Result<Socket> {
        sleep(pause).await;
        self.try_each().await.map_err(|(DialError::Refused(why) | DialError::NoBroker(why))| why)
    }

    /// Tries each address once. The one that answers goes last, since it is next needed when lost.
    async fn try_each(&mut self) -> Result<Socket, DialError> {
        let (mut refusal, mut absences) = (None, Vec::new());
        for _ in 0..self.addresses.len() {
            let address = &self.addresses[0];
            let opening = Box::pin(Socket::open(address, self.tls.as_ref(), self.hello.clone()));
            let opened = timeout(self.patience, opening).await.unwrap_or_else(|_| {
                let cause = format!("no answer in {}", limits::show_duration(self.patience));
                Err(DialError::no_broker(address, cause))
            });
            self.addresses.rotate_left(1);
            match opened {
                Ok(socket) => return Ok(socket),
                Err(DialError::Refused(error)) => refusal = Some(error),
                Err(DialError::NoBroker(error)) => absences.push(error.message().to_owned()),
            }
        }
        Err(match refusal {
            Some(error) => DialError::Refused(error),
            None => DialError::NoBroker(Error::new(ErrorCode::Unavailable, absences.join("; "))),
        })
    }
}
