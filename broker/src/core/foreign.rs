//! How format 2 stores the types of other crates, for which minicbor has no encoding or a wasteful
//! one. A field of such a type is marked `#[cbor(with = "foreign")]`.

use std::sync::Arc;

use bytes::Bytes;
use leaseq_proto::{Setting, Settings, wire::QueueSettings};
use minicbor::{
    CborLen, Decode, Decoder, Encode, Encoder,
    bytes::{ByteArray, ByteSlice, ByteVec},
    decode::Error,
    encode::{self, Write},
};
use prost::Message;
use roaring::RoaringTreemap;

/// A type that is written as another, which minicbor knows.
pub trait ToStored {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()>;
}

/// The way back from [`ToStored`].
pub trait FromStored: Sized {
    type Read: for<'b> Decode<'b, ()>;

    fn from_stored(stored: Self::Read) -> Result<Self, Error>;
}

pub fn encode<C, W: Write>(
    value: &impl ToStored,
    encoder: &mut Encoder<W>,
    _: &mut C,
) -> Result<(), encode::Error<W::Error>> {
    encoder.encode(value.to_stored())?.ok()
}

pub fn decode<C, T: FromStored>(decoder: &mut Decoder<'_>, _: &mut C) -> Result<T, Error> {
    T::from_stored(decoder.decode()?)
}

pub fn cbor_len<C>(value: &impl ToStored, _: &mut C) -> usize {
    minicbor::len(value.to_stored())
}

impl<T: ToStored> ToStored for &T {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        T::to_stored(self)
    }
}

impl<T: ToStored> ToStored for Option<T> {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        self.as_ref().map(T::to_stored)
    }
}

impl<T: FromStored> FromStored for Option<T> {
    type Read = Option<T::Read>;

    fn from_stored(stored: Self::Read) -> Result<Self, Error> {
        stored.map(T::from_stored).transpose()
    }
}

impl<T: Encode<()> + CborLen<()> + ?Sized> ToStored for Arc<T> {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        &**self
    }
}

impl<T: ?Sized> FromStored for Arc<T>
where
    Box<T>: for<'b> Decode<'b, ()>,
{
    type Read = Box<T>;

    fn from_stored(stored: Box<T>) -> Result<Self, Error> {
        Ok(stored.into())
    }
}

impl ToStored for Bytes {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        <&ByteSlice>::from(&self[..])
    }
}

impl FromStored for Bytes {
    type Read = ByteVec;

    fn from_stored(stored: ByteVec) -> Result<Self, Error> {
        Ok(Vec::from(stored).into())
    }
}

impl ToStored for [u8; 16] {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        ByteArray::from(*self)
    }
}

impl FromStored for [u8; 16] {
    type Read = ByteArray<16>;

    fn from_stored(stored: ByteArray<16>) -> Result<Self, Error> {
        Ok(stored.into())
    }
}

/// In the portable form that all Roaring libraries share.
impl ToStored for RoaringTreemap {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        let mut bytes = Vec::with_capacity(self.serialized_size());
        self.serialize_into(&mut bytes).expect("a vector takes any bytes");
        ByteVec::from(bytes)
    }
}

impl FromStored for RoaringTreemap {
    type Read = ByteVec;

    fn from_stored(stored: ByteVec) -> Result<Self, Error> {
        Self::deserialize_from(&stored[..]).map_err(Error::custom)
    }
}

/// As on the wire, so that the one table of settings also says how they are stored.
impl ToStored for Vec<Setting> {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        encode_settings(self.clone())
    }
}

impl FromStored for Vec<Setting> {
    type Read = ByteVec;

    fn from_stored(stored: ByteVec) -> Result<Self, Error> {
        let present = QueueSettings::decode(&stored[..]).map_err(Error::custom)?.present();
        present.collect::<Result<_, _>>().map_err(Error::custom)
    }
}

fn encode_settings(settings: Vec<Setting>) -> ByteVec {
    QueueSettings::from_iter(settings).encode_to_vec().into()
}

impl ToStored for Settings {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        encode_settings(self.to_vec())
    }
}

impl FromStored for Settings {
    type Read = ByteVec;

    fn from_stored(stored: ByteVec) -> Result<Self, Error> {
        Ok(Self::default().with(Vec::<Setting>::from_stored(stored)?))
    }
}

impl ToStored for Box<Settings> {
    fn to_stored(&self) -> impl Encode<()> + CborLen<()> {
        Settings::to_stored(self)
    }
}

impl FromStored for Box<Settings> {
    type Read = ByteVec;

    fn from_stored(stored: ByteVec) -> Result<Self, Error> {
        Settings::from_stored(stored).map(Box::new)
    }
}
