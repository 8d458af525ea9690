//! Lets any node of a cluster answer the API and SQS, by passing requests on to the leader.
//!
//! Each client connection gets a tunnel of its own, which tells the leader who the client is. The
//! leader authenticates and authorises as usual. Large bodies stream through, and nothing is sent
//! twice.

use std::time::Duration;

use axum::{body::Body, extract::Request, response::Response};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use leaseq_proto::{Error, ErrorCode, Result};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Shutdown;
use crate::{
    access::Peer,
    service::{Cluster, Service},
};

/// How long a request waits for there to be a leader: enough for an election.
const LEADER_WAIT: Duration = Duration::from_secs(4);
const CHECK_INTERVAL: Duration = Duration::from_millis(25);
/// An idle tunnel is reused for this long, which is well before a leader of any release closes it.
const REUSE_TIME: Duration = Duration::from_secs(10);

/// The relaying state of one client connection.
pub struct Relay {
    pub client: Peer,
    /// The connection is a tunnel from another node, so its requests are not relayed again.
    pub is_relayed: bool,
    idle: Mutex<Option<Tunnel>>,
}

pub struct Tunnel {
    leader: String,
    requests: SendRequest<Body>,
    used_at: Instant,
}

impl Relay {
    pub fn new(client: Peer, is_relayed: bool) -> Self {
        Self { client, is_relayed, idle: Mutex::default() }
    }

    /// A tunnel to the leader, or `None` if this node is to answer, as the leader or with an error.
    pub async fn find_leader(&self, service: &Service, shutdown: &Shutdown) -> Option<Tunnel> {
        let (cluster, deadline) = (service.cluster()?, Instant::now() + LEADER_WAIT);
        let may_wait = || Instant::now() < deadline && !shutdown.stopping.is_cancelled();
        while service.check_ready().is_err() && may_wait() {
            if let Some(leader) = cluster.leader_address() {
                if self.is_relayed {
                    break;
                } else if let Some(tunnel) = self.tunnel(cluster, leader).await {
                    return Some(tunnel);
                }
            }
            sleep(CHECK_INTERVAL).await;
        }
        None
    }

    async fn tunnel(&self, cluster: &dyn Cluster, leader: String) -> Option<Tunnel> {
        let is_fresh = |it: &Tunnel| it.leader == leader && it.used_at.elapsed() < REUSE_TIME;
        let idle = self.idle.lock().take().filter(is_fresh);
        if let Some(mut tunnel) = idle
            && tunnel.requests.ready().await.is_ok()
        {
            return Some(tunnel);
        }
        let socket = cluster.tunnel(&leader, self.client).await.ok()?;
        let (requests, connection) = handshake(TokioIo::new(socket)).await.ok()?;
        tokio::spawn(connection);
        Some(Tunnel { leader, requests, used_at: Instant::now() })
    }

    pub async fn pass(
        &self,
        service: &Service,
        mut tunnel: Tunnel,
        request: Request,
    ) -> Result<Response> {
        let deposed = async {
            let leads = || service.cluster()?.leader_address().filter(|it| *it == tunnel.leader);
            while leads().is_some() {
                sleep(CHECK_INTERVAL * 10).await;
            }
        };
        let response = tokio::select! {
            biased;
            response = tunnel.requests.send_request(request) => response.ok(),
            () = deposed => None,
        };
        let lost = "the leader was lost before it answered, so this may or may not have happened";
        let response = response.ok_or_else(|| Error::new(ErrorCode::OutcomeUnknown, lost))?;
        *self.idle.lock() = Some(Tunnel { used_at: Instant::now(), ..tunnel });
        Ok(response.map(Body::new))
    }
}
