//! Reads a duration as people type it.

use std::time::Duration;

use crate::{Error, Result};

/// Takes units in any letter case, apart from a lone `M`: some write it for minutes, and others
/// for months.
pub fn parse_duration(text: &str) -> Result<Duration> {
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(Error::invalid("M is ambiguous; write m for minutes, or months"));
    }
    humantime::parse_duration(&text.to_lowercase()).map_err(|_| {
        Error::invalid("write a duration with its unit, such as 500ms, 30s, 15m, 2h or 7d")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_may_have_any_case_unless_that_leaves_two_meanings() {
        for (text, seconds) in [
            ("1H", 3600),
            ("10 Minutes", 600),
            ("2000MS", 2),
            (" 1D 1Min\r", 86_460),
            ("1.5h", 5400),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["10M", "10 M", "1h30M", "1M5s"] {
            assert!(parse_duration(text).unwrap_err().message().contains("ambiguous"), "{text}");
        }
    }
}
