//! The data formats: how commits, parts of a checkpoint, failures and envelopes become bytes.
//!
//! - **Format 1** is postcard, in which fields have only their position. Its layouts are frozen in
//!   [`v1`], which has the only serde implementations of these types.
//! - **Format 2** is CBOR, in which each field and variant has the number that its `#[n(..)]` gives
//!   it. A record that lacks a field is read with the field's default, so fields can be added.
//!
//! Every record says which format it has, so one folder may hold both. Raising the format therefore
//! rewrites nothing, and a crash cannot leave it half done. Records are written in the format in
//! force, which is part of the replicated state.

#[cfg(test)]
mod tests;
mod v1;

use std::fmt;

use leaseq_proto::Setting;
use minicbor::{CborLen, Decode, Decoder, Encode};
use serde::{Serialize, de::DeserializeOwned};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, CborLen)]
#[cbor(index_only)]
pub enum Format {
    /// Every state and every data folder begins in this one.
    #[default]
    #[n(1)]
    V1 = 1,
    #[n(2)]
    V2 = 2,
}

/// A value that has a layout in each format.
pub trait Stored:
    Serialize + DeserializeOwned + Encode<()> + for<'b> Decode<'b, ()> + CborLen<()>
{
}

impl<T> Stored for T where
    T: Serialize + DeserializeOwned + Encode<()> + for<'b> Decode<'b, ()> + CborLen<()>
{
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it has format {0}, which this leaseq does not know")]
    UnknownFormat(u8),
    #[error(transparent)]
    V1(#[from] postcard::Error),
    #[error(transparent)]
    V2(#[from] minicbor::decode::Error),
    #[error("its values contradict each other")]
    Inconsistent,
}

/// A record of format 2 or later begins with its format's number, as a varint that is padded to two
/// bytes. Every record of format 1 begins with a varint too, but postcard never pads one.
const HEADER_BYTES: usize = 2;
const VARINT_CONTINUES: u8 = 0x80;

impl Format {
    pub const ALL: [Self; 2] = [Self::V1, Self::V2];
    pub const NEWEST: Self = Self::V2;

    pub fn number(self) -> u32 {
        self as u32
    }

    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.number() == number)
    }

    /// The format of an encoded record.
    pub fn of(record: &[u8]) -> Result<Self, Unreadable> {
        let &[first @ VARINT_CONTINUES..=u8::MAX, 0, ..] = record else { return Ok(Self::V1) };
        let number = first - VARINT_CONTINUES;
        let format = Self::from_number(number.into()).filter(|&format| format != Self::V1);
        format.ok_or(Unreadable::UnknownFormat(number))
    }

    /// The lowest format that can store these settings.
    pub fn needed_for(settings: &[Setting]) -> Self {
        if settings.iter().all(|setting| setting.version() == 1) { Self::V1 } else { Self::V2 }
    }

    /// Appends a record. It panics if this format has no place for the value, since a command must
    /// check that before it records anything.
    pub fn encode_into(self, value: &impl Stored, out: &mut Vec<u8>) {
        match self {
            Self::V1 => _ = postcard::to_io(value, out).expect("format 1 can store the value"),
            Self::V2 => {
                out.extend([VARINT_CONTINUES | self as u8, 0]);
                minicbor::encode(value, out).expect("format 2 can store any value");
            }
        }
    }

    pub fn encode(self, value: &impl Stored) -> Vec<u8> {
        let mut record = Vec::with_capacity(self.record_len(value));
        self.encode_into(value, &mut record);
        record
    }

    /// The bytes of a value as a record of its own.
    pub fn record_len(self, value: &impl Stored) -> usize {
        self.len(value) + if self == Self::V1 { 0 } else { HEADER_BYTES }
    }

    /// The bytes of a value within a record, or 0 if this format has no place for it.
    pub(super) fn len(self, value: &impl Stored) -> usize {
        match self {
            Self::V1 => {
                let size = postcard::ser_flavors::Size::default();
                postcard::serialize_with_flavor(value, size).unwrap_or(0)
            }
            Self::V2 => minicbor::len(value),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}

/// Reads a record of any format.
pub fn decode<T: Stored>(record: &[u8]) -> Result<T, Unreadable> {
    decode_prefix(record).map(|(value, _)| value)
}

/// Reads the record at the start of `bytes`, and gives the bytes that follow it.
pub fn decode_prefix<T: Stored>(bytes: &[u8]) -> Result<(T, &[u8]), Unreadable> {
    match Format::of(bytes)? {
        Format::V1 => Ok(postcard::take_from_bytes(bytes)?),
        Format::V2 => {
            let mut decoder = Decoder::new(&bytes[HEADER_BYTES..]);
            Ok((decoder.decode()?, &bytes[HEADER_BYTES + decoder.position()..]))
        }
    }
}
