//! One TCP connection to a broker: its handshake, its buffers and its signs of life.
//!
//! Reading never waits for writing, so a broker that stops reading until its replies are taken
//! cannot deadlock with this client. Every error from here ends the connection.

use std::{
    fmt::Display,
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use bytes::{Buf, BytesMut};
use leaseq_proto::{
    Error, ErrorCode, MISSED_HEARTBEATS, Result, VERSION, frame, limits,
    wire::{self, Call, Reply},
};
use prost::Message;
use tokio::{io::AsyncWrite, net::TcpStream};
use tokio_util::{
    codec::{Decoder, LengthDelimitedCodec},
    either::Either,
    io::poll_read_buf,
};

use super::unexpected_reply;
use crate::{
    tls::{self, Tls},
    url::Address,
};

/// The least room for a read. Kept small, since a fleet's buffers should fit the processor's cache;
/// the codec makes room for a larger frame once it has seen its length.
const READ_BYTES: usize = 4 << 10;
/// Nothing else is unanswered during the handshake, so this clashes with no other call.
const HELLO_ID: u64 = 1;

pub struct Socket {
    address: Address,
    stream: Either<TcpStream, tls::Stream>,
    codec: LengthDelimitedCodec,
    input: BytesMut,
    /// Frames that are still to be written.
    pub output: BytesMut,
    welcome: wire::Welcome,
    silent_heartbeats: u32,
}

/// Why there is no connection.
pub enum DialError {
    /// Nothing at the address speaks leaseq.
    NoBroker(Error),
    /// A broker said no.
    Refused(Error),
}

impl DialError {
    pub fn no_broker(address: &Address, cause: impl Display) -> Self {
        let message = format!("no broker at {address} ({cause}); check the URL, or start one");
        Self::NoBroker(Error::new(ErrorCode::Unavailable, message))
    }
}

impl Socket {
    pub async fn open(
        address: &Address,
        tls: Option<&Tls>,
        hello: wire::Hello,
    ) -> Result<Self, DialError> {
        let no_broker = |cause: io::Error| match tls::refusal(&cause) {
            None => DialError::no_broker(address, cause),
            Some(why) => {
                let message = format!("TLS with {address} failed: {why}");
                DialError::Refused(Error::new(ErrorCode::Unauthenticated, message))
            }
        };
        let refused =
            |code, why: &str| Error::new(code, format!("the broker at {address} refused: {why}"));
        let stream = TcpStream::connect((&*address.host, address.port)).await.map_err(no_broker)?;
        stream.set_nodelay(true).map_err(no_broker)?;
        let stream = match tls {
            None => Either::Left(stream),
            Some(tls) => {
                Either::Right(tls.connect(&address.host, stream).await.map_err(no_broker)?)
            }
        };
        let mut socket = Self {
            address: address.clone(),
            stream,
            codec: frame::codec(),
            input: BytesMut::new(),
            output: BytesMut::new(),
            welcome: wire::Welcome::default(),
            silent_heartbeats: 0,
        };
        let refusal = match socket.greet(hello).await.map_err(no_broker)? {
            Some(Reply::Welcome(welcome)) if (1..=VERSION).contains(&welcome.version) => {
                return Ok(Self { welcome, ..socket });
            }
            Some(Reply::Error(error)) => {
                let error = Error::from(error);
                let leader = error.leader().map(str::to_owned);
                leader.into_iter().fold(refused(error.code(), error.message()), Error::with_leader)
            }
            _ => refused(ErrorCode::Unsupported, "it speaks another version of the protocol"),
        };
        Err(DialError::Refused(refusal))
    }

    async fn greet(&mut self, hello: wire::Hello) -> io::Result<Option<Reply>> {
        let hello = wire::ClientFrame { id: HELLO_ID, call: Some(Call::Hello(hello)) };
        frame::encode(&hello, &mut self.output);
        self.codec.set_max_frame_length(limits::HANDSHAKE_FRAME_BYTES);
        loop {
            self.read_or_write().await?;
            if let Some(frame) = self.decode()? {
                self.codec.set_max_frame_length(limits::FRAME_BYTES);
                return Ok(frame.reply);
            }
        }
    }

    pub fn welcome(&self) -> &wire::Welcome {
        &self.welcome
    }

    pub fn heartbeat_interval(&self) -> Duration {
        Duration::from_millis(self.welcome.heartbeat_ms)
            .clamp(Duration::from_millis(1), limits::DELAY)
    }

    /// Counts one heartbeat interval, and fails once too many whole ones have been silent.
    pub fn count_heartbeat(&mut self) -> Result<()> {
        self.silent_heartbeats += 1;
        if self.silent_heartbeats > MISSED_HEARTBEATS {
            return Err(self.lost(format!("it was silent for {MISSED_HEARTBEATS} heartbeats")));
        }
        Ok(())
    }

    /// Writes what the socket takes without waiting.
    pub fn flush(&mut self) -> Result<()> {
        let wrote = self.write(&mut Context::from_waker(Waker::noop()));
        wrote.map(drop).map_err(|error| self.lost(error))
    }

    /// Whether the stream took anything.
    fn write(&mut self, cx: &mut Context<'_>) -> io::Result<bool> {
        let (mut stream, before) = (Pin::new(&mut self.stream), self.output.len());
        while !self.output.is_empty()
            && let Poll::Ready(written @ 1..) = stream.as_mut().poll_write(cx, &self.output)?
        {
            self.output.advance(written);
        }
        // TLS has a buffer of its own.
        _ = stream.poll_flush(cx)?;
        Ok(self.output.len() < before)
    }

    /// Waits until some bytes have moved, either way. Safe to cancel.
    ///
    /// After a [flush](Self::flush), output is left only if the socket is full. It then moves only
    /// when the broker takes some, so both ways are signs of life, however large the frame.
    pub async fn transfer(&mut self) -> Result<()> {
        self.read_or_write().await.map_err(|error| self.lost(error))?;
        self.silent_heartbeats = 0;
        Ok(())
    }

    async fn read_or_write(&mut self) -> io::Result<()> {
        if self.input.capacity() - self.input.len() < READ_BYTES / 4 {
            self.input.reserve(READ_BYTES);
        }
        poll_fn(|cx| match poll_read_buf(Pin::new(&mut self.stream), cx, &mut self.input)? {
            Poll::Ready(0) => Poll::Ready(Err(io::Error::other("it closed the connection"))),
            Poll::Ready(_) => Poll::Ready(Ok(())),
            Poll::Pending if self.write(cx)? => Poll::Ready(Ok(())),
            Poll::Pending => Poll::Pending,
        })
        .await
    }

    /// The next reply that has fully arrived, with the id of its call.
    pub fn next_reply(&mut self) -> Result<Option<(u64, Result<Reply>)>> {
        let Some(frame) = self.decode().map_err(|error| self.lost(error))? else { return Ok(None) };
        let reply = match frame.reply {
            Some(Reply::Error(error)) => Err(error.into()),
            reply => reply.ok_or_else(unexpected_reply),
        };
        match (frame.id, reply) {
            (0, Err(fatal)) => Err(self.lost(fatal)),
            answered => Ok(Some(answered)),
        }
    }

    fn decode(&mut self) -> io::Result<Option<wire::BrokerFrame>> {
        let garbled = || io::Error::other("its reply is not in the leaseq protocol");
        let frame = self.codec.decode(&mut self.input).map_err(|_| garbled())?;
        frame
            .map(|frame| wire::BrokerFrame::decode(frame.freeze()).map_err(|_| garbled()))
            .transpose()
    }

    pub fn lost(&self, cause: impl Display) -> Error {
        Error::new(ErrorCode::Unavailable, format!("lost the broker at {}: {cause}", self.address))
    }
}
