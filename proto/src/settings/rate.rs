//! A rate, and its text form.

use std::{fmt, str::FromStr, time::Duration};

use crate::{Error, Result, limits, millis, parse_duration, wire};

/// So many in so long. Written like `50/s`, `1000/m`, `5/10s` or `0.5/s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many.
    pub count: u64,
    /// In how long.
    pub per: Duration,
}

impl Rate {
    /// Refuses a rate that lets nothing through or spans too long, naming `what` it is for.
    #[doc(hidden)]
    pub fn check(self, what: &str) -> Result<()> {
        if self.count == 0 {
            return Err(Error::invalid(format!("{what} must allow at least 1")));
        }
        let period = format!("the period of {what}");
        limits::check_duration(&period, self.per, Duration::from_millis(1), limits::DELAY)
    }
}

impl FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::invalid("write a rate such as 50/s, 1000/m or 5/10s");
        let (count, per) = text.split_once('/').ok_or_else(malformed)?;
        let (count, periods) = fraction(count.trim()).ok_or_else(malformed)?;
        let per = per.trim();
        let one = if per.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
        let per = parse_duration(&format!("{one}{per}")).map_err(|error| {
            Error::invalid(format!(
                "the period of a rate such as 50/s or 5/10s: {}",
                error.message()
            ))
        })?;
        // In much of the world 1.500 is fifteen hundred.
        if text.split_once('.').is_some_and(|(whole, rest)| {
            matches!(whole.trim().parse(), Ok(1..=999))
                && rest.find(|c: char| !c.is_ascii_digit()) == Some(3)
        }) {
            return Err(Error::invalid("the point may mark thousands; write 1500/s, or 1.5/s"));
        }
        let per = per.checked_mul(periods).ok_or_else(malformed)?;
        if !per.is_zero() && per < Duration::from_millis(1) {
            return Err(Error::invalid("the period of a rate must be at least 1ms"));
        }
        Ok(Self { count, per })
    }
}

/// A decimal number as a numerator and a denominator, in lowest terms: 2.5 is 5 over 2.
fn fraction(text: &str) -> Option<(u64, u32)> {
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    let mut numerator: u64 = format!("{whole}{decimals}").parse().ok()?;
    let mut denominator = 10u32.checked_pow(decimals.len().try_into().ok()?)?;
    for factor in [2, 5] {
        while numerator.is_multiple_of(factor.into()) && denominator.is_multiple_of(factor) {
            (numerator, denominator) = (numerator / u64::from(factor), denominator / factor);
        }
    }
    Some((numerator, denominator))
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per = limits::show_duration(self.per);
        let unit =
            per.strip_prefix('1').filter(|unit| unit.bytes().all(|b| b.is_ascii_lowercase()));
        write!(f, "{}/{}", self.count, unit.unwrap_or(&per))
    }
}

impl From<Rate> for wire::Rate {
    fn from(rate: Rate) -> Self {
        Self { count: rate.count, per_ms: millis(rate.per) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_may_have_a_fraction_and_any_letter_case() {
        for (text, meant) in [
            ("50/S", "50/s"),
            ("50 / Minute", "50/m"),
            ("0.5/s", "1/2s"),
            (".1/s", "1/10s"),
            ("2.50/h", "5/2h"),
            ("0.125/s", "1/8s"),
            ("3.0/1.5s", "3/1s 500ms"),
        ] {
            assert_eq!(text.parse::<Rate>().map(|rate| rate.to_string()).as_deref(), Ok(meant));
        }
        for (text, cause) in
            [("5/M", "ambiguous"), ("1.500/s", "thousands"), ("1,5/s", "50/s"), ("1/1us", "1ms")]
        {
            assert!(text.parse::<Rate>().unwrap_err().message().contains(cause), "{text}");
        }
    }
}
