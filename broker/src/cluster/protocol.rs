//! What nodes say to each other after the handshake. A frame is a 4-byte big-endian length and a
//! postcard value. Each request has one response, except for the pieces of a store.
//!
//! From peer version 2 on, a [`DiskReport`] follows a response within its frame. A node of version 1
//! reads no further than the response.

use std::io;

use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, TryStreamExt};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use super::peer_error;
use crate::{
    core::{BlobId, DiskLevel},
    journal::{
        self, Index,
        replica::{LogEntry, LogId, RaftId, SnapshotMeta, Vote},
    },
    store::{BlobCopy, Piece},
    transport::Socket,
};

/// The largest frame from a node that has not yet proved that it knows the secret.
const HANDSHAKE_FRAME_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
pub enum Request {
    AppendEntries {
        vote: Vote,
        prev: Option<LogId>,
        entries: Vec<LogEntry>,
        commit_id: Option<LogId>,
    },
    /// A pre-vote asks whether the vote would be granted, and changes nothing.
    Vote {
        vote: Vote,
        last: Option<LogId>,
        pre_vote: bool,
        leader_transfer: bool,
    },
    TransferLeader {
        vote: Vote,
        to: RaftId,
        last: Option<LogId>,
    },
    /// After `Done` comes each [`Piece`] as a `Some`, and then `None`, to which the reply
    /// is `SnapshotInstalled`.
    InstallSnapshot {
        vote: Vote,
        position: SnapshotMeta,
        bytes: u64,
    },
    /// From version 2, like all that follows. The reply is `Blobs`.
    ReadBlobs(Vec<BlobId>),
    /// Asks for a checkpoint that has commit `least`. The reply is `Store`, and then each [`Piece`]
    /// as a `Some`, `None` and `Done`.
    ReadStore {
        least: Index,
    },
}

pub type StoreFrame = Option<Piece>;

#[derive(Serialize, Deserialize)]
pub enum Response {
    Done,
    /// The node lacks the entry that these come after.
    Conflict,
    HigherVote(Vote),
    Voted {
        vote: Vote,
        is_granted: bool,
        last: Option<LogId>,
    },
    SnapshotInstalled(Vote),
    Failed(String),
    Blobs(Vec<BlobCopy>),
    Store {
        index: Index,
        bytes: u64,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DiskReport {
    pub level: DiskLevel,
    /// The node could not take what the leader last sent it.
    pub is_out_of_room: bool,
    /// The bytes that it could give to a store that it is sent.
    pub room_for_store: u64,
}

impl Response {
    /// For one that is not what the request called for.
    pub fn into_error(self) -> io::Error {
        if let Self::Failed(why) = self { peer_error(why) } else { peer_error("it made no sense") }
    }
}

pub struct Connection {
    frames: Framed<Socket, LengthDelimitedCodec>,
    disk_report: Option<DiskReport>,
}

impl Connection {
    pub fn new(socket: Socket) -> Self {
        let mut codec = LengthDelimitedCodec::builder();
        let frames = codec.max_frame_length(HANDSHAKE_FRAME_BYTES).new_framed(socket);
        Self { frames, disk_report: None }
    }

    pub fn trust(&mut self) {
        self.frames.codec_mut().set_max_frame_length(journal::BYTES);
    }

    /// Nothing has been read ahead, as long as the other end was waiting for its turn.
    pub fn into_socket(self) -> Socket {
        self.frames.into_inner()
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.frames.send(Bytes::from(encode(message))).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        decode(&self.next_frame().await?)
    }

    pub async fn ask(&mut self, request: &Request) -> io::Result<Response> {
        self.send(request).await?;
        let frame = self.next_frame().await?;
        let (response, rest) = decode_start(&frame)?;
        self.disk_report = decode(rest).ok();
        Ok(response)
    }

    /// The report that came with the last response, if any did.
    pub fn disk_report(&self) -> Option<DiskReport> {
        self.disk_report
    }

    async fn next_frame(&mut self) -> io::Result<BytesMut> {
        self.frames.try_next().await?.ok_or_else(|| peer_error("it closed the connection"))
    }
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("a message can be encoded")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    decode_start(bytes).map(|(message, _)| message)
}

/// A message, and the bytes that follow it.
fn decode_start<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<(T, &[u8])> {
    postcard::take_from_bytes(bytes)
        .map_err(|_| peer_error("it does not speak as a cluster node does"))
}
