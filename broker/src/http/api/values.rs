//! The values of parameters and fields, each spelled as on the command line.

use std::{collections::BTreeMap, time::SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, MessageId, Result, limits, millis, wire};
use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

use crate::{plan, service};

/// Gives each type a `Deserialize` that parses a string.
macro_rules! parsed {
    ($($name:ident: $parse:expr;)*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let parse: fn(&str) -> Result<Self> = $parse;
                let text = String::deserialize(deserializer)?;
                parse(&text).map_err(|error| de::Error::custom(error.message()))
            }
        }
    )*};
}

parsed! {
    Duration: |text| leaseq_proto::parse_duration(text).map(|it| Self(millis(it)));
    Time: parse_time;
    Rate: parse_rate;
    Id: |text| text.parse::<MessageId>().map(|id| Self(id.into()));
    FlowId: |text| text.parse::<leaseq_proto::FlowId>().map(|id| Self(id.into()));
    Joined: parse_joined;
    Text: Text::new;
    Header: parse_header;
    Switch: parse_switch;
    Base64: parse_base64;
    Cutoff: |text| text.parse().map(Self);
    Arrivals: |text| text.parse().map(Self);
    Share: |text| plan::parse_share(text).map(Self);
}

/// A duration with its unit, such as `500ms`, `30s`, `15m`, `2h` or `7d`.
#[derive(Clone, Copy, Default, ToSchema)]
#[schema(value_type = String, examples("1s"))]
pub struct Duration(pub u64);

/// RFC 3339, or a local time with its zone: `2027-01-05T09:00[Europe/Berlin]`.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String, examples("2027-01-05T08:00:00Z"))]
pub struct Time(pub u64);

fn parse_time(text: &str) -> Result<Time> {
    let hint = if text.contains(' ') { "; in a URL, write + as %2B" } else { "" };
    let time = leaseq_proto::parse_time(text)
        .map_err(|error| Error::invalid(format!("{}{hint}", error.message())))?;
    Ok(Time(millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())))
}

/// Such as `50/s` or `1000/m`. A bare number is per second.
#[derive(ToSchema)]
#[schema(value_type = String, examples("50/s"))]
pub struct Rate(pub leaseq_proto::Rate);

fn parse_rate(text: &str) -> Result<Rate> {
    if text.contains('/') { text.parse() } else { format!("{text}/s").parse() }.map(Rate)
}

/// Rates that follow one another, as `RATE:DURATION,…`. The last goes on.
#[derive(ToSchema)]
#[schema(value_type = String, examples("20/s:1m,100/s:30s,20/s"))]
pub struct Arrivals(pub plan::Arrivals);

/// From `0%` to `100%`. In a URL, write the sign as `%25`.
#[derive(ToSchema)]
#[schema(value_type = String, examples("1%"))]
pub struct Share(pub f64);

/// The moment of a dry run. Pass it exactly as that gave it.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String)]
pub struct Cutoff(pub service::Cutoff);

impl Serialize for Cutoff {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// A message's id: 16 hex digits, or the UUID that an SQS client was given.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String, examples("00000000000004d2"))]
#[schema(pattern = "^([0-9a-fA-F]{4}|00000000-0000-4000-[0-9a-fA-F]{4}-)[0-9a-fA-F]{12}$")]
pub struct Id(pub u64);

impl Serialize for Id {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&MessageId::from(self.0))
    }
}

/// A flow's id: 16 hex digits.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String, pattern = "^[0-9a-fA-F]{16}$", examples("9c3e51b07d2a64f8"))]
pub struct FlowId(pub u64);

impl Serialize for FlowId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&leaseq_proto::FlowId::from(self.0))
    }
}

/// The id of the flow that a message joins, or `none` to keep a follow-up out of the acked message's.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String, pattern = "^([0-9a-fA-F]{16}|none)$", examples("9c3e51b07d2a64f8"))]
pub struct Joined(pub u64);

fn parse_joined(text: &str) -> Result<Joined> {
    if text == "none" {
        Ok(Joined(0))
    } else {
        text.parse::<leaseq_proto::FlowId>().map(|id| Joined(id.into()))
    }
}

/// Text that is not empty. An empty key or search, as from an unset variable, would mean "any".
#[derive(ToSchema)]
#[schema(min_length = 1)]
pub struct Text(pub String);

impl Text {
    pub fn new(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::invalid("it must not be empty"));
        }
        Ok(Self(text.into()))
    }
}

/// `NAME=VALUE`.
#[derive(ToSchema)]
#[schema(value_type = String, pattern = "^[^=]+=", examples("tenant=acme"))]
pub struct Header((String, String));

fn parse_header(text: &str) -> Result<Header> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok(Header((name.into(), value.into()))),
        _ => Err(Error::invalid("write a name, then =, then its value")),
    }
}

pub fn header_map(headers: Vec<Header>) -> Result<BTreeMap<String, String>> {
    let mut map = BTreeMap::new();
    for Header((name, value)) in headers {
        if map.contains_key(&name) {
            return Err(Error::invalid(format!("the header {name:?} is given twice")));
        }
        map.insert(name, value);
    }
    Ok(map)
}

/// `true` or `false`. The parameter's name alone means `true`.
#[derive(Clone, Copy, Default, ToSchema)]
#[schema(value_type = String, pattern = "^(true|false|True|False|1|0)?$", examples("true"))]
pub struct Switch(pub bool);

fn parse_switch(text: &str) -> Result<Switch> {
    match text {
        "" | "true" | "True" | "1" => Ok(Switch(true)),
        "false" | "False" | "0" => Ok(Switch(false)),
        _ => Err(Error::invalid("write true or false")),
    }
}

/// A number of messages or groups.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "u32")]
#[schema(minimum = 1, maximum = 1000)]
pub struct Count(pub u32);

impl TryFrom<u32> for Count {
    type Error = String;

    fn try_from(count: u32) -> Result<Self, String> {
        let fits = (1..=limits::BATCH).contains(&(count as usize));
        fits.then_some(Self(count))
            .ok_or_else(|| format!("write a whole number from 1 to {}", limits::BATCH))
    }
}

/// Any bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(#[expect(dead_code, reason = "it only describes")] Bytes);

/// Bytes in base64, with padding.
#[derive(ToSchema)]
#[schema(value_type = String, content_encoding = "base64")]
pub struct Base64(Bytes);

fn parse_base64(text: &str) -> Result<Base64> {
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| Error::invalid("this is not base64"))?;
    Ok(Base64(bytes.into()))
}

/// The bytes of the field `name`, or of its twin `name_base64`.
pub fn bytes(name: &str, text: Option<String>, base64: Option<Base64>) -> Result<Option<Bytes>> {
    match (text, base64) {
        (Some(_), Some(_)) => {
            Err(Error::invalid(format!("give {name} or {name}_base64, not both")))
        }
        (text, base64) => Ok(text.map(Bytes::from).or(base64.map(|it| it.0))),
    }
}

/// Names one lease. Pass it exactly as the receive gave it.
#[derive(Deserialize, ToSchema)]
#[schema(pattern = "^([0-9a-fA-F]{2})+$")]
pub struct Receipt(pub String);

impl Receipt {
    /// This is apart from parsing, since its error has a code of its own.
    pub fn decode(&self) -> Result<Bytes> {
        let why = "this is not a receipt; pass the hex digits exactly as the receive gave them";
        let bytes = hex::decode(&self.0).ok().filter(|bytes| !bytes.is_empty());
        bytes.map(Bytes::from).ok_or_else(|| Error::new(ErrorCode::InvalidReceipt, why))
    }
}

/// Where a message is in its life: one of four states, or one of the endings after them.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ready,
    Leased,
    Delayed,
    Held,
    Acked,
    Cancelled,
    DeadLettered,
    Expired,
    Dropped,
    Purged,
}

impl State {
    const ALL: [(Self, wire::MessageState); 10] = [
        (Self::Ready, wire::MessageState::Ready),
        (Self::Leased, wire::MessageState::Leased),
        (Self::Delayed, wire::MessageState::Delayed),
        (Self::Held, wire::MessageState::Held),
        (Self::Acked, wire::MessageState::Acked),
        (Self::Cancelled, wire::MessageState::Cancelled),
        (Self::DeadLettered, wire::MessageState::DeadLettered),
        (Self::Expired, wire::MessageState::Expired),
        (Self::Dropped, wire::MessageState::Dropped),
        (Self::Purged, wire::MessageState::Purged),
    ];

    pub fn from_wire(state: wire::MessageState) -> Self {
        Self::ALL.iter().find(|it| it.1 == state).expect("a stored message has a state").0
    }

    pub fn to_wire(self) -> wire::MessageState {
        Self::ALL.iter().find(|it| it.0 == self).expect("every state has a row").1
    }
}

pub fn seconds(ms: u64) -> f64 {
    std::time::Duration::from_millis(ms).as_secs_f64()
}

pub fn timestamp(unix_ms: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + std::time::Duration::from_millis(unix_ms);
    humantime::format_rfc3339_millis(time).to_string()
}

/// The wire spells "none" as an empty string.
pub fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
