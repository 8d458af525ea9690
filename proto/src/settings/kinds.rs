//! The kinds of value that a setting can have, each with its text form and its wire form.

use std::{marker::PhantomData, time::Duration};

use bytesize::ByteSize;

use super::rate::Rate;
use crate::{Error, Result, limits, millis, parse_duration, wire};

/// Stands on the wire for "unlimited" and "none".
const ABSENT: u64 = u64::MAX;

pub trait Kind {
    type Value;
    type Wire;
    const VALUE_NAME: &str;

    fn parse(text: &str) -> Result<Self::Value, String>;
    fn show(value: &Self::Value) -> String;
    fn encode(value: Self::Value) -> Self::Wire;
    fn decode(wire: Self::Wire) -> Option<Self::Value>;
}

fn unless_absent<T>(
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let absent = ["unlimited", "none"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if absent { Ok(None) } else { parse(text).map(Some) }
}

pub struct Span;

impl Kind for Span {
    type Value = Duration;
    type Wire = u64;
    const VALUE_NAME: &str = "DURATION";

    fn parse(text: &str) -> Result<Duration, String> {
        parse_duration(text).map_err(|error| error.message().into())
    }
    fn show(value: &Duration) -> String {
        limits::show_duration(*value)
    }
    fn encode(value: Duration) -> u64 {
        millis(value)
    }
    fn decode(wire: u64) -> Option<Duration> {
        (wire != ABSENT).then(|| Duration::from_millis(wire))
    }
}

pub struct OptionalSpan;

impl Kind for OptionalSpan {
    type Value = Option<Duration>;
    type Wire = u64;
    const VALUE_NAME: &str = Span::VALUE_NAME;

    fn parse(text: &str) -> Result<Self::Value, String> {
        unless_absent(text, Span::parse)
    }
    fn show(value: &Self::Value) -> String {
        value.as_ref().map_or("none".into(), Span::show)
    }
    fn encode(value: Self::Value) -> u64 {
        value.map_or(ABSENT, millis)
    }
    fn decode(wire: u64) -> Option<Self::Value> {
        Some((wire != ABSENT).then(|| Duration::from_millis(wire)))
    }
}

pub struct Count;

impl Kind for Count {
    type Value = Option<u64>;
    type Wire = u64;
    const VALUE_NAME: &str = "COUNT";

    fn parse(text: &str) -> Result<Self::Value, String> {
        unless_absent(text, |n| n.parse().map_err(|_| "write a whole number or unlimited".into()))
    }
    fn show(value: &Self::Value) -> String {
        value.map_or("unlimited".into(), |count| count.to_string())
    }
    fn encode(value: Self::Value) -> u64 {
        value.unwrap_or(ABSENT)
    }
    fn decode(wire: u64) -> Option<Self::Value> {
        Some((wire != ABSENT).then_some(wire))
    }
}

pub struct Size;

impl Kind for Size {
    type Value = Option<u64>;
    type Wire = u64;
    const VALUE_NAME: &str = "SIZE";

    fn parse(text: &str) -> Result<Self::Value, String> {
        unless_absent(text, |size| match size.parse::<ByteSize>() {
            Ok(size) => Ok(size.as_u64()),
            Err(_) => Err("write a size such as 4096, 500MB or 10GiB, or unlimited".into()),
        })
    }
    fn show(value: &Self::Value) -> String {
        let exact = |bytes: u64| {
            let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
            let (shift, unit) = units.into_iter().find(|unit| bytes.trailing_zeros() >= unit.0)?;
            (bytes > 0).then(|| format!("{}{unit}", bytes >> shift))
        };
        value.and_then(exact).unwrap_or_else(|| Count::show(value))
    }
    fn encode(value: Self::Value) -> u64 {
        Count::encode(value)
    }
    fn decode(wire: u64) -> Option<Self::Value> {
        Count::decode(wire)
    }
}

pub struct Name;

impl Kind for Name {
    type Value = Option<String>;
    type Wire = String;
    const VALUE_NAME: &str = "NAME";

    fn parse(text: &str) -> Result<Self::Value, String> {
        Ok((!text.is_empty() && !text.eq_ignore_ascii_case("none")).then(|| text.to_owned()))
    }
    fn show(value: &Self::Value) -> String {
        value.clone().unwrap_or("none".into())
    }
    fn encode(value: Self::Value) -> String {
        value.unwrap_or_default()
    }
    fn decode(wire: String) -> Option<Self::Value> {
        Some((!wire.is_empty()).then_some(wire))
    }
}

/// A [`Name`] that people may take for a switch.
pub struct QueueName;

impl Kind for QueueName {
    type Value = Option<String>;
    type Wire = String;
    const VALUE_NAME: &str = Name::VALUE_NAME;

    fn parse(text: &str) -> Result<Self::Value, String> {
        match Switch::parse(text) {
            Ok(false) => Ok(None),
            Ok(true) => Err("write the name of a queue, or none".into()),
            Err(_) => Name::parse(text),
        }
    }
    fn show(value: &Self::Value) -> String {
        Name::show(value)
    }
    fn encode(value: Self::Value) -> String {
        Name::encode(value)
    }
    fn decode(wire: String) -> Option<Self::Value> {
        Name::decode(wire)
    }
}

pub struct Switch;

impl Kind for Switch {
    type Value = bool;
    type Wire = bool;
    const VALUE_NAME: &str = "BOOL";

    fn parse(text: &str) -> Result<bool, String> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" => Ok(true),
            "false" | "off" | "no" => Ok(false),
            _ => Err("write true or false".into()),
        }
    }
    fn show(value: &bool) -> String {
        value.to_string()
    }
    fn encode(value: bool) -> bool {
        value
    }
    fn decode(wire: bool) -> Option<bool> {
        Some(wire)
    }
}

/// What a send to a full queue does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// It fails with `queue_full`.
    Reject,
    /// The oldest ready messages make room for it.
    DropOldest,
}

/// What happens to a message past its ttl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnExpiry {
    /// It moves to the dead-letter queue.
    DeadLetter,
    /// It is removed, and counted as expired.
    Drop,
}

/// What a queue's circuit breaker covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BreakerScope {
    /// The queue has no breaker.
    Off,
    /// One breaker covers the whole queue.
    Queue,
    /// Each group has a breaker of its own.
    Group,
}

/// An enum whose variants each have a word and a wire number.
pub trait Words: Copy + PartialEq + 'static {
    const WORDS: &[(Self, &str, i32)];

    fn row(self) -> (Self, &'static str, i32) {
        *Self::WORDS.iter().find(|row| row.0 == self).expect("every variant has a row")
    }
}

impl Words for Overflow {
    const WORDS: &[(Self, &str, i32)] = &[
        (Self::Reject, "reject", wire::Overflow::Reject as i32),
        (Self::DropOldest, "drop-oldest", wire::Overflow::DropOldest as i32),
    ];
}

impl Words for OnExpiry {
    const WORDS: &[(Self, &str, i32)] = &[
        (Self::DeadLetter, "dead-letter", wire::OnExpiry::DeadLetter as i32),
        (Self::Drop, "drop", wire::OnExpiry::Drop as i32),
    ];
}

impl Words for BreakerScope {
    const WORDS: &[(Self, &str, i32)] = &[
        (Self::Off, "off", wire::BreakerScope::Off as i32),
        (Self::Queue, "queue", wire::BreakerScope::Queue as i32),
        (Self::Group, "group", wire::BreakerScope::Group as i32),
    ];
}

pub struct Choice<T>(PhantomData<T>);

impl<T: Words> Kind for Choice<T> {
    type Value = T;
    type Wire = i32;
    const VALUE_NAME: &str = "POLICY";

    fn parse(text: &str) -> Result<T, String> {
        let word = text.to_ascii_lowercase().replace('_', "-");
        T::WORDS.iter().find(|row| row.1 == word).map(|row| row.0).ok_or_else(|| {
            let words: Vec<_> = T::WORDS.iter().map(|row| row.1).collect();
            format!("write {}", words.join(" or "))
        })
    }
    fn show(value: &T) -> String {
        value.row().1.into()
    }
    fn encode(value: T) -> i32 {
        value.row().2
    }
    fn decode(wire: i32) -> Option<T> {
        T::WORDS.iter().find(|row| row.2 == wire).map(|row| row.0)
    }
}

impl wire::Rate {
    /// The rate, unless it is "unlimited".
    pub fn limited(self) -> Option<Rate> {
        let per = Duration::from_millis(self.per_ms);
        (self.count != ABSENT).then_some(Rate { count: self.count, per })
    }
}

pub struct RateLimit;

impl Kind for RateLimit {
    type Value = Option<Rate>;
    type Wire = wire::Rate;
    const VALUE_NAME: &str = "RATE";

    fn parse(text: &str) -> Result<Self::Value, String> {
        unless_absent(text, |rate| rate.parse().map_err(|error: Error| error.message().into()))
    }
    fn show(value: &Self::Value) -> String {
        value.map_or("unlimited".into(), |rate| rate.to_string())
    }
    fn encode(value: Self::Value) -> wire::Rate {
        value.map_or(wire::Rate { count: ABSENT, per_ms: 0 }, Into::into)
    }
    fn decode(wire: wire::Rate) -> Option<Self::Value> {
        (wire.per_ms != ABSENT).then(|| wire.limited())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_not_taken_for_the_name_of_a_queue() {
        for text in ["false", "Off", "no", "NONE", ""] {
            assert_eq!(QueueName::parse(text), Ok(None));
        }
        assert!(QueueName::parse("true").is_err());
        assert_eq!(QueueName::parse("failed"), Ok(Some("failed".into())));
    }
}
