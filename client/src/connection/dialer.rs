//! Finds the broker that takes calls among the addresses of a URL, and paces the tries.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use leaseq_proto::{Error, ErrorCode, Result, limits, wire};
use tokio::time::{Instant, sleep, timeout};

use super::socket::{DialError, Socket};
use crate::{tls::Tls, url::Address};

/// The longest that one address gets to accept a connection and answer its Hello.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long one address has to itself, before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(150);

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
    tls: Option<Arc<Tls>>,
    hello: wire::Hello,
    connect_timeout: Duration,
    attempts: FuturesUnordered<BoxFuture<'static, (Address, Result<Socket, DialError>)>>,
    /// The addresses of those attempts.
    attempted: Vec<Address>,
}

impl Dialer {
    pub fn new(
        addresses: Vec<Address>,
        tls: Option<Tls>,
        hello: wire::Hello,
        timeout: Duration,
    ) -> Self {
        let (tls, connect_timeout) = (tls.map(Arc::new), timeout.min(CONNECT_TIMEOUT));
        let (attempts, attempted) = Default::default();
        Self { addresses, tls, hello, connect_timeout, attempts, attempted }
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

    /// Tries each address once, and any leader that a node points to. A slow one holds up neither
    /// the others nor, once some broker has answered, the next round; its attempt carries on.
    async fn try_each(&mut self) -> Result<Socket, DialError> {
        let mut to_try = VecDeque::from(self.addresses.clone());
        let (mut refusal, mut unreachable, mut may_follow) = (None::<Error>, Vec::new(), true);
        while !(to_try.is_empty() && self.attempts.is_empty()) {
            to_try.pop_front().into_iter().for_each(|address| self.attempt(address));
            let (address, opened) = match timeout(HEAD_START, self.attempts.next()).await {
                Ok(Some(ended)) => ended,
                _ if to_try.is_empty() && refusal.is_some() => break,
                _ => continue,
            };
            self.attempted.retain(|other| *other != address);
            match opened {
                Ok(socket) => {
                    (self.attempts, self.attempted) = Default::default();
                    // The next dial comes when this connection is lost, so it tries this one last.
                    self.addresses.sort_by_key(|other| *other == address);
                    return Ok(socket);
                }
                Err(DialError::Refused(error)) => {
                    if let Some(leader) = error.leader().and_then(Address::parse)
                        && mem::take(&mut may_follow)
                    {
                        to_try.retain(|other| *other != leader);
                        to_try.push_front(leader);
                    }
                    // Any other refusal says more than a follower's pointer to its leader.
                    refusal = refusal.filter(|_| error.leader().is_some()).or(Some(error));
                }
                Err(DialError::NoBroker(error)) => unreachable.push(error.message().to_owned()),
            }
        }
        Err(match refusal {
            Some(error) => DialError::Refused(error),
            None => DialError::NoBroker(Error::new(ErrorCode::Unavailable, unreachable.join("; "))),
        })
    }

    fn attempt(&mut self, address: Address) {
        if self.attempted.contains(&address) {
            return;
        }
        self.attempted.push(address.clone());
        let (tls, hello, connect_timeout) =
            (self.tls.clone(), self.hello.clone(), self.connect_timeout);
        self.attempts.push(Box::pin(async move {
            let opened =
                timeout(connect_timeout, Socket::open(&address, tls.as_deref(), hello)).await;
            let opened = opened.unwrap_or_else(|_| {
                let cause = format!("no answer in {}", limits::show_duration(connect_timeout));
                Err(DialError::no_broker(&address, cause))
            });
            (address, opened)
        }));
    }
}
