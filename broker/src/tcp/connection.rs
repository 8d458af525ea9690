//! One connection: the handshake, and then any number of calls at once on a single task.
//!
//! When the connection ends its calls are dropped, which takes its polls out of their lines.

use std::{collections::HashMap, pin::pin, time::Duration};

use bytes::{Buf, BytesMut};
use futures_util::{FutureExt, StreamExt, stream, stream::FuturesUnordered};
use leaseq_proto::{
    Error, ErrorCode, MISSED_HEARTBEATS, Result, VERSION,
    frame::{self, Undecoded},
    limits, millis,
    wire::{self, BrokerFrame, Call, ClientFrame, Reply},
};
use tokio::{
    io::{self, AsyncWriteExt, WriteHalf},
    sync::oneshot,
    time::{Instant, timeout_at},
};

use super::{
    Front,
    reader::{Accounts, Ending, Incoming, Reader},
};
use crate::{
    access::{Channel, Peer},
    memory::Permits,
    service::{Caller, Credentials, Response},
    transport::Socket,
};

const HEARTBEAT: Duration = Duration::from_secs(5);
/// By default a cluster's clients notice a silent leader about as soon as there is a new one.
const CLUSTER_HEARTBEAT: Duration = Duration::from_millis(600);
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(60);
/// Less, if a connection's share of the memory for sends is less.
const SEND_CREDIT_BYTES: usize = 8 << 20;

/// With this much unwritten, the connection takes no more calls until its client has read some.
const UNWRITTEN_BYTES: usize = 128 << 10;
/// A client that takes nothing for this long is dropped.
const WRITE_TIME: Duration = Duration::from_secs(15);

pub struct Connection<'a> {
    front: &'a Front,
    unwritten: &'a mut BytesMut,
    /// For the replies in `unwritten`.
    permits: Permits,
    /// When the client last took some bytes, or had none to take.
    written_at: Instant,
    /// The protocol version that the handshake agreed on.
    version: u32,
    /// Dropping one of these ends that call's wait.
    waits: HashMap<u64, oneshot::Sender<()>>,
}

/// A call that the service is to carry out.
struct Accepted {
    id: u64,
    call: Call,
    cancelled: Option<oneshot::Receiver<()>>,
    permits: Permits,
}

impl<'a> Connection<'a> {
    /// What is left in `unwritten` afterwards are whole replies, or the rest of one.
    pub async fn run(
        front: &'a Front,
        socket: &mut Socket,
        peer: Peer,
        unwritten: &'a mut BytesMut,
    ) -> Ending {
        let (permits, waits) = Default::default();
        let mut this =
            Self { front, unwritten, permits, written_at: Instant::now(), version: 1, waits };
        let (reader, mut writer) = io::split(socket);
        let accounts = Accounts::new(front.service.budgets());
        let mut reader = Reader::new(reader, &accounts);
        let hello = tokio::select! {
            hello = reader.next() => hello,
            () = front.stopping.cancelled() => Err(Ending::Stopped),
        };
        let (caller, heartbeat) = match hello.and_then(|hello| this.greet(hello, peer)) {
            Ok(greeted) => greeted,
            Err(ending) => return ending,
        };

        // As a stream, a half-read frame outlives the turn of the loop that began it.
        let reader = reader.after_handshake(heartbeat * MISSED_HEARTBEATS);
        let mut frames =
            pin!(stream::unfold(reader, |mut it| async { Some((it.next().await, it)) }));
        let mut calls = FuturesUnordered::new();
        let mut stop = pin!(caller.ended());
        // TLS has a buffer of its own, which may still hold what was written.
        let (mut stopping, mut unflushed) = (false, false);

        while !(stopping && calls.is_empty() && this.unwritten.is_empty()) {
            let has_room = this.unwritten.len() < UNWRITTEN_BYTES;
            let (has_output, write_by) = (!this.unwritten.is_empty(), this.written_at + WRITE_TIME);
            let may_write = has_output || unflushed;
            tokio::select! {
                biased;
                // Replies that are ready together go out in one write.
                Some((id, result)) = calls.next(), if has_room => this.reply(id, result),
                written = write(&mut writer, this.unwritten, write_by), if may_write => {
                    if !written {
                        return Ending::Gone;
                    }
                    unflushed = has_output && peer.channel != Channel::Plain;
                    this.note_written();
                }
                Some(incoming) = frames.next(), if has_room => {
                    match incoming.and_then(|incoming| this.accept(incoming, calls.len())) {
                        Ok(Some(accepted)) => calls.push(carry_out(front, &caller, accepted)),
                        Ok(None) => {}
                        Err(ending) => return ending,
                    }
                }
                () = &mut stop, if !stopping => {
                    stopping = true;
                    this.waits.clear();
                }
            }
        }
        // Every call that was read has its reply. Saying so lets the client repeat the others, even
        // those that are not safe to repeat.
        if this.version >= 2 {
            this.reply(0, Ok(Reply::Done(wire::Done {}).into()));
        }
        Ending::Stopped
    }

    fn greet(&mut self, hello: Incoming, peer: Peer) -> Result<(Caller, Duration), Ending> {
        let Ok(ClientFrame { id, call: Some(Call::Hello(hello)) }) = hello.frame else {
            let message = "the first frame must be a Hello";
            return Err(Ending::Refused(Error::new(ErrorCode::BadFrame, message)));
        };
        let supported = if hello.version > 0 {
            Ok(())
        } else {
            let message = format!("this broker speaks protocol versions 1 to {VERSION}, not 0");
            Err(Error::new(ErrorCode::Unsupported, message))
        };
        let service = &self.front.service;
        let caller = supported
            .and_then(|()| service.authenticate(&Credentials { peer, token: &hello.token }))
            .and_then(|caller| match service.cluster() {
                Some(_) if hello.any_node => Ok(caller),
                _ => service.check_ready().map(|()| caller),
            })
            .map_err(|error| {
                self.reply(id, Err(error));
                Ending::Stopped
            })?;
        let heartbeat = match hello.heartbeat_ms {
            0 => HEARTBEAT,
            ms => Duration::from_millis(ms).clamp(SHORTEST_HEARTBEAT, LONGEST_HEARTBEAT),
        };
        let is_quick = hello.heartbeat_ms == 0 && service.cluster().is_some();
        self.version = hello.version.min(VERSION);
        let welcome = wire::Welcome {
            version: self.version,
            broker_version: env!("CARGO_PKG_VERSION").into(),
            heartbeat_ms: millis(if is_quick { CLUSTER_HEARTBEAT } else { heartbeat }),
            send_credit_bytes: SEND_CREDIT_BYTES.min(service.budgets().small_sends.share()) as u64,
            max_body_bytes: self.front.service.max_body_bytes() as u64,
        };
        self.reply(id, Ok(Reply::Welcome(welcome).into()));
        Ok((caller.named(&hello.name).of_version(self.version), heartbeat))
    }

    /// Answers a frame at once, or passes it on.
    fn accept(&mut self, incoming: Incoming, in_flight: usize) -> Result<Option<Accepted>, Ending> {
        let Incoming { frame, permits } = incoming;
        let (id, call) = match frame {
            Ok(ClientFrame { id: 0, .. }) => {
                let message = "a call needs an id other than 0";
                return Err(Ending::Refused(Error::new(ErrorCode::BadFrame, message)));
            }
            Ok(ClientFrame { id, call: Some(call) }) => (id, Ok(call)),
            Ok(ClientFrame { id, call: None }) => {
                let message = "this broker does not know that call; upgrade it";
                (id, Err(Error::new(ErrorCode::Unsupported, message)))
            }
            Err(Undecoded { id, error }) => (id, Err(error)),
        };
        match call {
            Ok(Call::Ping(_)) => self.reply(id, Ok(Reply::Done(wire::Done {}).into())),
            Ok(Call::Cancel(_)) => _ = self.waits.remove(&id),
            call => match call.and_then(|call| self.check_call(&call, in_flight).map(|()| call)) {
                Err(error) => self.reply(id, Err(error)),
                Ok(call) => {
                    let waits = matches!(
                        call,
                        Call::Send(wire::Send { wait_ms: 1.., .. })
                            | Call::Receive(wire::Receive { wait_ms: 1.., .. })
                            | Call::RenewTicket(wire::RenewTicket { wait_ms: 1.., .. })
                            | Call::GetMessage(wire::GetMessage { wait_ms: 1.., .. })
                            | Call::WatchLeases(wire::WatchLeases { wait_ms: 1.., .. })
                    );
                    let cancelled = waits.then(oneshot::channel).map(|(cancel, cancelled)| {
                        self.waits.insert(id, cancel);
                        cancelled
                    });
                    return Ok(Some(Accepted { id, call, cancelled, permits }));
                }
            },
        }
        Ok(None)
    }

    fn check_call(&self, call: &Call, in_flight: usize) -> Result<()> {
        if call.version() > self.version {
            let (needed, agreed) = (call.version(), self.version);
            let message = format!(
                "this call needs protocol version {needed}, and the Hello asked for {agreed}"
            );
            return Err(Error::new(ErrorCode::Unsupported, message));
        }
        if in_flight >= limits::CALLS_IN_FLIGHT {
            let message =
                format!("a connection may have {in_flight} calls unanswered; wait for some");
            return Err(Error::new(ErrorCode::Overloaded, message));
        }
        if matches!(call, Call::GetCluster(_)) { Ok(()) } else { self.front.service.check_ready() }
    }

    fn reply(&mut self, id: u64, result: Result<Response>) {
        let Response { reply, permits } =
            result.unwrap_or_else(|it| Reply::Error(it.into()).into());
        if self.unwritten.is_empty() {
            self.written_at = Instant::now();
        }
        frame::encode(&BrokerFrame { id, reply: Some(reply) }, self.unwritten);
        self.permits.extend(permits);
        self.waits.remove(&id);
    }

    fn note_written(&mut self) {
        self.written_at = Instant::now();
        if self.unwritten.len() < UNWRITTEN_BYTES && !self.permits.is_empty() {
            // The buffer grew for large replies, and its memory goes back with their permits.
            *self.unwritten = BytesMut::from(&self.unwritten[..]);
            self.permits.clear();
        }
    }
}

async fn carry_out(front: &Front, caller: &Caller, accepted: Accepted) -> (u64, Result<Response>) {
    let Accepted { id, call, cancelled, permits } = accepted;
    let cancelled = match cancelled {
        Some(cancelled) => cancelled.map(drop).left_future(),
        None => std::future::pending().right_future(),
    };
    (id, front.service.call(caller, call, permits, cancelled).await)
}

/// Whether the client took some bytes in time. With none to write, this flushes.
async fn write(
    socket: &mut WriteHalf<&mut Socket>,
    bytes: &mut BytesMut,
    deadline: Instant,
) -> bool {
    if bytes.is_empty() {
        return matches!(timeout_at(deadline, socket.flush()).await, Ok(Ok(())));
    }
    let Ok(Ok(written @ 1..)) = timeout_at(deadline, socket.write(bytes)).await else {
        return false;
    };
    bytes.advance(written);
    true
}
