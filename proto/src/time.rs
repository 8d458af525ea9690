//! Reads a point in time as people type it.
//!
//! The zones come from a database that is built in, so a time means the same on every machine, and
//! in an image that has none.

use std::time::{Duration, SystemTime};

use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::temporal::{Pieces, TimeZoneAnnotationKind},
    tz::{self, AmbiguousOffset, TimeZone},
};

use crate::{Error, Result, limits};

const FORMS: &str = "such as 2027-01-05T08:00:00Z or 2027-01-05T09:00[Europe/Berlin]";

/// Takes RFC 3339, or a local time with its zone: `2027-01-05T09:00[Europe/Berlin]`. It never
/// guesses a zone, nor what is meant by a local time that the clocks skip or repeat.
pub fn parse_time(text: &str) -> Result<SystemTime> {
    let malformed = |_| Error::invalid(format!("write a date and a time with a zone, {FORMS}"));
    let text = text.trim();
    let pieces = Pieces::parse(text).map_err(malformed)?;
    let zone = match pieces.time_zone_annotation().map(|it| it.kind()) {
        Some(TimeZoneAnnotationKind::Named(name)) => Some(time_zone(name.as_str())?),
        _ => pieces.to_time_zone().map_err(malformed)?,
    };
    let time = match (zone, pieces.offset()) {
        (None, None) => {
            return Err(Error::invalid(format!("the time has no zone; write one, {FORMS}")));
        }
        (None, Some(_)) => text.parse().map_err(malformed)?,
        (Some(zone), None) => {
            in_zone(pieces.date().to_datetime(pieces.time().unwrap_or_default()), &zone)?
        }
        (Some(_), Some(_)) => text
            .parse::<jiff::ZonedDateTime>()
            .map_err(|_| Error::invalid("the time zone does not have that offset at that time"))?
            .timestamp(),
    };
    let since_epoch = Duration::try_from(time.as_duration());
    Ok(SystemTime::UNIX_EPOCH
        + since_epoch.map_err(|_| Error::invalid("the time is before 1970"))?)
}

/// A time in RFC 3339 and in UTC, with a fraction only if it has one.
pub fn show_time(wall_ms: u64) -> String {
    Timestamp::from_millisecond(wall_ms as i64).unwrap_or(Timestamp::MAX).to_string()
}

/// The zone of this name, in any letter case.
pub(crate) fn time_zone(name: &str) -> Result<TimeZone> {
    let name = limits::cut(name.trim(), 64);
    TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some()).ok_or_else(|| {
        let typed = name.to_lowercase();
        let distance = |known: &String| {
            let known = known.to_lowercase();
            let city = known.rsplit('/').next().unwrap_or_default();
            strsim::levenshtein(&typed, &known).min(strsim::levenshtein(&typed, city))
        };
        let nearest = tz::db().available().map(|it| it.to_string()).min_by_key(distance);
        Error::invalid(format!(
            "the time zone {name:?} is unknown; write an IANA name, of which the nearest is {}",
            nearest.unwrap_or_default()
        ))
    })
}

fn in_zone(local: DateTime, zone: &TimeZone) -> Result<Timestamp> {
    let time = zone.to_ambiguous_timestamp(local);
    let name = zone.iana_name().unwrap_or("that zone");
    match time.offset() {
        AmbiguousOffset::Unambiguous { .. } => {
            time.unambiguous().map_err(|_| Error::invalid("the time is out of range"))
        }
        AmbiguousOffset::Gap { .. } => Err(Error::invalid(format!(
            "{local} does not exist in {name}, since the clocks go forward past it"
        ))),
        AmbiguousOffset::Fold { before, after } => Err(Error::invalid(format!(
            "{local} comes twice in {name}, since the clocks go back; \
             write {local}{before} for the first or {local}{after} for the second"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_may_have_an_offset_a_zone_or_both() {
        for (text, utc) in [
            ("2027-01-05T08:00:00Z", "2027-01-05T08:00:00Z"),
            (" 2027-01-05t08:00:00.25z\r", "2027-01-05T08:00:00.25Z"),
            ("2027-01-05 03:00:00-05:00", "2027-01-05T08:00:00Z"),
            ("2027-01-05T09:00[Europe/Berlin]", "2027-01-05T08:00:00Z"),
            ("2027-07-05T09:00[europe/berlin]", "2027-07-05T07:00:00Z"),
            ("2027-01-05[Asia/Kolkata]", "2027-01-04T18:30:00Z"),
            ("2027-10-31T02:30+01:00[Europe/Berlin]", "2027-10-31T01:30:00Z"),
            ("2027-10-31T02:30:00+02", "2027-10-31T00:30:00Z"),
        ] {
            assert_eq!(parse_time(text), Ok(humantime::parse_rfc3339(utc).unwrap()), "{text}");
        }
    }

    #[test]
    fn a_time_that_is_not_one_clear_instant_is_refused_with_the_cause() {
        for (text, cause) in [
            ("2027-01-05T09:00", "no zone"),
            ("2027-01-05", "no zone"),
            ("2027-01-05T09:00[Europe/Atlantis]", "\"Europe/Atlantis\" is unknown"),
            ("2027-03-28T02:30[Europe/Berlin]", "does not exist in Europe/Berlin"),
            ("2027-10-31T02:30[Europe/Berlin]", "write 2027-10-31T02:30:00+02 for the first"),
            ("2027-01-05T09:00+02:00[Europe/Berlin]", "does not have that offset"),
            ("1969-12-31T23:59:59Z", "before 1970"),
            ("2027-02-30T09:00:00Z", "write a date and a time"),
            ("tomorrow", "write a date and a time"),
            ("", "write a date and a time"),
        ] {
            let error = parse_time(text).unwrap_err();
            assert!(error.message().contains(cause), "{text}: {error}");
        }
    }
}
