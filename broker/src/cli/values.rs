//! Parsers for the values of flags. Each refusal is an `invalid_argument` that shows the right form.

use std::{fmt::Display, ops::RangeInclusive, path::PathBuf, str::FromStr};

use bytesize::ByteSize;
use clap::builder::{PathBufValueParser, TypedValueParser};
use leaseq_client::{Error, Rate, Result};
use leaseq_proto::limits;
pub use leaseq_proto::{parse_duration as duration, parse_time as time};

use crate::config;

/// Expands a leading `~`, which no shell does in a variable or after `--flag=`.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(config::expand_home)
}

pub fn number<T>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T> + Clone
where
    T: FromStr + PartialOrd + Display + Clone,
{
    move |text| {
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            Error::invalid(format!(
                "write a whole number from {} to {}",
                range.start(),
                range.end()
            ))
        })
    }
}

/// How many messages to ask for.
pub fn count(text: &str) -> Result<usize> {
    let count = text.parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| Error::invalid("write a whole number, 1 or more"))
}

pub fn body_size(text: &str) -> Result<usize> {
    match text.parse::<ByteSize>() {
        Ok(size) if size.as_u64() <= limits::BODY_BYTES as u64 => Ok(size.as_u64() as usize),
        _ => Err(Error::invalid("write a size such as 256 or 64KiB, up to 16MiB")),
    }
}

/// A rate, where a bare number is so many a second.
pub fn rate(text: &str) -> Result<Rate> {
    let rate: Rate = if text.contains('/') { text.parse() } else { format!("{text}/s").parse() }?;
    rate.check("a rate").map(|()| rate)
}

pub fn queue_name(text: &str) -> Result<String> {
    limits::check_queue_name(text).map(|()| text.into())
}

/// A key or a search. An empty one, as from an unset shell variable, would quietly mean "any".
pub fn text(text: &str) -> Result<String> {
    if text.is_empty() { Err(Error::invalid("it must not be empty")) } else { Ok(text.into()) }
}

/// `NAME=VALUE`, split at the first `=`.
pub fn pair(text: &str) -> Result<(String, String)> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(Error::invalid("write a name, then =, then its value")),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_bare_rate_is_per_second() {
        assert_eq!(rate("50"), rate("50/s"));
        assert_eq!(rate("5/m").unwrap().per, Duration::from_secs(60));
        assert_eq!(rate("0.5"), rate("1/2s"));
        assert!(rate("0").is_err());
    }

    #[test]
    fn a_value_may_be_empty_or_hold_equals_signs() {
        assert_eq!(pair("q=a=b").unwrap(), ("q".into(), "a=b".into()));
        assert_eq!(pair("q=").unwrap(), ("q".into(), String::new()));
        assert!(pair("=a").is_err());
    }
}
