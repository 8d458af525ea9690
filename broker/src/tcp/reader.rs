//! Reads calls from a client that is not trusted.
//!
//! Memory is reserved as a frame's bytes arrive, not when its length is announced, and is held
//! until the call is answered or begins to wait. Each connection also has a little of its own, so a
//! client with a few small calls is read at once, however busy the others keep the budgets.

use std::{pin::Pin, sync::Arc, time::Duration};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use leaseq_proto::{
    Error, ErrorCode,
    frame::{self, PREFIX_BYTES, Undecoded},
    limits,
    wire::ClientFrame,
};
use tokio::{
    io::{AsyncReadExt, ReadHalf},
    sync::Semaphore,
    time::{Instant, Sleep, sleep, timeout_at},
};

use crate::{
    memory::{Account, Budgets, Permits, Reservation},
    transport::Socket,
};

/// Frames up to this size are read through the connection's own buffer.
const BUFFER_BYTES: usize = 8 << 10;
/// What a connection's calls may take without drawing on any budget.
const OWN_BYTES: usize = 12 << 10;
/// Enough of a frame to tell which call it is.
const START_BYTES: usize = 16;
const SMALL_FRAME_BYTES: usize = 64 << 10;
const LARGE_FRAME_BYTES: usize = 2 << 20;
/// What a call and each of its entries take in memory beside their bytes.
const CALL_BYTES: usize = 1 << 10;
const ENTRY_BYTES: usize = 192;

/// A frame that has begun may fall this far behind the slowest pace. Sending faster earns no
/// extra time, or a client could reserve much memory quickly and then stall.
const FRAME_TIME: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_PER_SECOND: f64 = 128_000.0;

/// Why a connection ends.
pub enum Ending {
    /// There is nobody left to tell.
    Gone,
    Stopped,
    Refused(Error),
    SpokeHttp,
}

/// A connection's accounts with the budgets for frames.
pub struct Accounts {
    own: Arc<Semaphore>,
    huge: Account,
    large: Account,
    sends: Account,
    other: Account,
    max_frame_bytes: usize,
}

impl Accounts {
    pub fn new(budgets: &Budgets) -> Self {
        Self {
            own: Arc::new(Semaphore::new(OWN_BYTES)),
            huge: budgets.huge_frames.account(),
            large: budgets.large_frames.account(),
            sends: budgets.small_sends.account(),
            other: budgets.other_frames.account(),
            max_frame_bytes: budgets.plan.max_frame_bytes,
        }
    }

    /// The account for a frame of this length, which begins with `start`.
    fn for_frame(&self, length: usize, start: &[u8]) -> &Account {
        match length {
            0..=SMALL_FRAME_BYTES if frame::carries_messages(start) => &self.sends,
            0..=SMALL_FRAME_BYTES => &self.other,
            _ if length <= LARGE_FRAME_BYTES => &self.large,
            _ => &self.huge,
        }
    }
}

pub struct Incoming {
    /// A call, or the refusal of one that need not end the connection.
    pub frame: Result<ClientFrame, Undecoded>,
    pub permits: Permits,
}

pub struct Reader<'a> {
    socket: ReadHalf<&'a mut Socket>,
    buffer: BytesMut,
    accounts: &'a Accounts,
    max_frame_bytes: usize,
    /// How long the client may be silent between frames.
    idle_timeout: Duration,
    /// Putting one timer off costs less than setting a new one for each frame.
    idle: Pin<Box<Sleep>>,
}

fn bad_frame(message: impl Into<String>) -> Ending {
    Ending::Refused(Error::new(ErrorCode::BadFrame, message))
}

impl<'a> Reader<'a> {
    pub fn new(socket: ReadHalf<&'a mut Socket>, accounts: &'a Accounts) -> Self {
        let (buffer, max_frame_bytes) = (BytesMut::new(), limits::HANDSHAKE_FRAME_BYTES);
        let idle = Box::pin(sleep(FRAME_TIME));
        Self { socket, buffer, accounts, max_frame_bytes, idle_timeout: FRAME_TIME, idle }
    }

    pub fn after_handshake(self, idle_timeout: Duration) -> Self {
        Self { max_frame_bytes: self.accounts.max_frame_bytes, idle_timeout, ..self }
    }

    /// Not cancel-safe.
    pub async fn next(&mut self) -> Result<Incoming, Ending> {
        if self.buffer.is_empty() {
            self.await_frame().await?;
        }
        let deadline = Instant::now() + FRAME_TIME;
        self.fill(PREFIX_BYTES, deadline).await?;
        let length = self.take_length()?;
        self.fill(length.min(START_BYTES), deadline).await?;

        let account = self.accounts.for_frame(length, &self.buffer);
        let (bytes, reservation) = if length <= BUFFER_BYTES {
            self.fill(length, deadline).await?;
            (self.buffer.split_to(length).freeze(), None)
        } else {
            let asked = Instant::now();
            let mut reservation = account.begin(length).await;
            let deadline = deadline + asked.elapsed();
            (self.read_large(length, deadline, &mut reservation).await?, Some(reservation))
        };

        let (frame, entries) = match frame::decode_call(bytes) {
            Ok(decoded) => decoded,
            Err(Undecoded { id: 0, error }) => return Err(Ending::Refused(error)),
            Err(refusal) => return Ok(Incoming { frame: Err(refusal), permits: Permits::new() }),
        };
        let decoded_bytes = length.min(BUFFER_BYTES) + CALL_BYTES + entries * ENTRY_BYTES;
        let mut reservation = match reservation {
            Some(reservation) => reservation,
            None => match self.accounts.own.clone().try_acquire_many_owned(decoded_bytes as u32) {
                Ok(own) => return Ok(Incoming { frame: Ok(frame), permits: vec![own] }),
                Err(_) => account.begin(decoded_bytes).await,
            },
        };
        reservation.grow(decoded_bytes).await;
        Ok(Incoming { frame: Ok(frame), permits: reservation.permits })
    }

    async fn await_frame(&mut self) -> Result<(), Ending> {
        self.buffer.reserve(BUFFER_BYTES / 2);
        self.idle.as_mut().reset(Instant::now() + self.idle_timeout);
        tokio::select! {
            biased;
            read = self.socket.read_buf(&mut self.buffer) => match read {
                Ok(0) | Err(_) => Err(Ending::Gone),
                Ok(_) => Ok(()),
            },
            () = &mut self.idle => {
                let silent = limits::show_duration(self.idle_timeout);
                let message = format!("nothing came for {silent}; send a ping every heartbeat");
                Err(Ending::Refused(Error::new(ErrorCode::Unavailable, message)))
            }
        }
    }

    fn take_length(&mut self) -> Result<usize, Ending> {
        let prefix = self.buffer.get_u32();
        let (length, most) = (prefix as usize, self.max_frame_bytes);
        if length <= most {
            return Ok(length);
        }
        let is_method = prefix.to_be_bytes().iter().all(|&b| b.is_ascii_uppercase() || b == b' ');
        if is_method && most == limits::HANDSHAKE_FRAME_BYTES {
            return Err(Ending::SpokeHttp);
        }
        let remedy = if most != limits::HANDSHAKE_FRAME_BYTES && length <= limits::FRAME_BYTES {
            "or raise the broker's memory_limit"
        } else {
            "and check that this client speaks the leaseq protocol"
        };
        let message = format!(
            "a frame of {length} bytes was announced and the limit is {most}; send less at once, {remedy}"
        );
        Err(Ending::Refused(Error::new(ErrorCode::FrameTooLarge, message)))
    }

    async fn fill(&mut self, bytes: usize, deadline: Instant) -> Result<(), Ending> {
        while self.buffer.len() < bytes {
            self.buffer.reserve(BUFFER_BYTES);
            read_more(&mut self.socket, &mut self.buffer, deadline).await?;
        }
        Ok(())
    }

    /// Reads a frame into an allocation of its own, so that the connection's buffer stays small.
    async fn read_large(
        &mut self,
        length: usize,
        mut deadline: Instant,
        reservation: &mut Reservation<'_>,
    ) -> Result<Bytes, Ending> {
        let mut frame = self.buffer.split_to(length.min(self.buffer.len())).to_vec();
        while frame.len() < length {
            let step = (length - frame.len()).min(frame.len().max(SMALL_FRAME_BYTES));
            let asked = Instant::now();
            reservation.grow(step).await;
            deadline += asked.elapsed();
            frame.reserve_exact(step);
            let mut room = (&mut frame).limit(step);
            while room.has_remaining_mut() {
                let read = read_more(&mut self.socket, &mut room, deadline).await?;
                let earned = Duration::from_secs_f64(read as f64 / SLOWEST_BYTES_PER_SECOND);
                deadline = (deadline + earned).min(Instant::now() + FRAME_TIME);
            }
        }
        Ok(frame.into())
    }
}

async fn read_more(
    socket: &mut ReadHalf<&mut Socket>,
    into: &mut impl BufMut,
    deadline: Instant,
) -> Result<usize, Ending> {
    match timeout_at(deadline, socket.read_buf(into)).await {
        Ok(Ok(0)) => Err(bad_frame("the connection ended in the middle of a frame")),
        Ok(Ok(read)) => Ok(read),
        Ok(Err(_)) => Err(Ending::Gone),
        Err(_) => Err(bad_frame("a frame began and was not finished in time")),
    }
}
