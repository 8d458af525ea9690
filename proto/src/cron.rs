//! Cron expressions in a time zone, and the times at which they fire.

use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::{Timestamp, tz::TimeZone};

use crate::{Error, Result, limits, time::time_zone};

const EXPRESSION_BYTES: usize = 512;

/// A cron expression in a time zone.
#[derive(Clone, Debug)]
pub struct Cron {
    pattern: croner::Cron,
    zone: TimeZone,
}

impl Cron {
    /// Takes five fields, six with seconds first, or a name such as `@daily`.
    pub fn parse(expression: &str, zone: &str) -> Result<Self> {
        let refuse = |cause: &str| {
            let expression = limits::cut(expression, EXPRESSION_BYTES);
            Error::invalid(format!("the cron expression {expression:?} {cause}"))
        };
        let fields = Vec::from_iter(expression.split_whitespace());
        let hours = match fields[..] {
            _ if expression.len() > EXPRESSION_BYTES => {
                return Err(refuse(&format!("is longer than {EXPRESSION_BYTES} bytes")));
            }
            [name] if name.eq_ignore_ascii_case("@hourly") => "*",
            [name] if name.starts_with('@') => "0",
            [_, hours, _, _, _] | [_, _, hours, _, _, _] => hours,
            _ => {
                return Err(refuse(&format!(
                    "has {} fields; write minute, hour, day, month and weekday, such as \
                     \"30 2 * * *\", or six with seconds first",
                    fields.len()
                )));
            }
        };
        // Where the clocks change, fixed hours fire once and wildcard hours follow real time.
        let rule = if hours.contains('*') { FixedTimeRule::NoWildcard } else { FixedTimeRule::All };
        let parser = CronParser::builder().year(Year::Disallowed).sloppy_ranges(true);
        let parser = parser.fixed_time_rule(rule).build();
        let pattern = parser.parse(expression).map_err(|error| {
            let place = bad_field(&parser, &fields).map(|name| format!(" in its {name}"));
            refuse(&format!(
                "is not valid{}: {}",
                place.unwrap_or_default(),
                error.to_string().escape_debug()
            ))
        })?;
        if [&pattern.pattern.seconds, &pattern.pattern.minutes, &pattern.pattern.hours]
            .iter()
            .any(|field| field.step > field.max + 1)
        {
            return Err(refuse(
                "has a step that is longer than its field, which would start over first; use an interval",
            ));
        }
        let cron = Self { pattern, zone: time_zone(zone)? };
        cron.after(0).map(|_| cron).ok_or_else(|| refuse("never fires, since no date matches it"))
    }

    /// Its first time after this one. Both are in milliseconds since the Unix epoch.
    pub fn after(&self, wall_ms: u64) -> Option<u64> {
        let second = Timestamp::from_second(i64::try_from(wall_ms / 1_000).ok()?).ok()?;
        let next =
            self.pattern.find_next_occurrence(&second.to_zoned_datetime(self.zone.clone()), false);
        next.ok()?.timestamp().as_millisecond().try_into().ok()
    }

    /// A time that [`Self::after`] gave, as the clocks of its zone show it.
    pub fn show_local(&self, wall_ms: u64) -> String {
        let time = Timestamp::from_millisecond(wall_ms as i64).unwrap_or(Timestamp::MAX);
        time.to_zoned_datetime(self.zone.clone()).strftime("%a %F %T %Z").to_string()
    }

    /// Its zone's name, as the database spells it.
    pub fn zone(&self) -> &str {
        self.zone.iana_name().expect("the zone was found by its name")
    }
}

/// The name of a field that is refused also when all the others are `*`.
fn bad_field(parser: &CronParser, fields: &[&str]) -> Option<&'static str> {
    const NAMES: [&str; 6] = ["second", "minute", "hour", "day", "month", "weekday"];
    let mut places = (0..NAMES.len()).rev().zip(fields.iter().rev()).filter(|_| fields.len() > 1);
    places.find_map(|(place, field)| {
        let mut alone = ["*"; NAMES.len()];
        alone[place] = field;
        parser.parse(&alone.join(" ")).is_err().then_some(NAMES[place])
    })
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    /// Its first times after `from`, in UTC, without the year.
    fn times(expression: &str, zone: &str, from: &str, count: usize) -> Vec<String> {
        let cron = Cron::parse(expression, zone).unwrap();
        let from = from.parse::<Timestamp>().unwrap().as_millisecond() as u64;
        let times = iter::successors(cron.after(from), |&time| cron.after(time));
        let show = |ms| Timestamp::from_millisecond(ms as i64).unwrap().strftime("%m-%d %T");
        times.take(count).map(|ms| show(ms).to_string().trim_end_matches(":00").into()).collect()
    }

    #[test]
    fn every_form_of_expression_fires_when_it_says() {
        for (expression, expected) in [
            ("30 2 * * *", ["01-01 02:30", "01-02 02:30"]),
            ("*/20 30 2 * * *", ["01-01 02:30", "01-01 02:30:20"]),
            (" 5/15\t1 * * *\r", ["01-01 01:05", "01-01 01:20"]),
            ("1 1 * feb Mon-TUE", ["02-01 01:01", "02-02 01:01"]),
            ("1 1 L * *", ["01-31 01:01", "02-28 01:01"]),
            ("1 1 * * FRI#2", ["01-08 01:01", "02-12 01:01"]),
            ("1 1 * * 5L", ["01-29 01:01", "02-26 01:01"]),
            ("1 1 * * 7", ["01-03 01:01", "01-10 01:01"]),
            ("@daily", ["01-02 00", "01-03 00"]),
            // With both day fields set, either may match.
            ("1 1 2 * MON", ["01-02 01:01", "01-04 01:01"]),
            ("1 1 */10 * MON", ["01-01 01:01", "01-04 01:01"]),
        ] {
            let got = times(expression, "UTC", "2027-01-01T00:00:00.5Z", 2);
            assert_eq!(got, expected, "{expression}");
        }
    }

    #[test]
    fn a_fixed_time_that_spring_skips_fires_once_at_the_end_of_the_gap() {
        let from = "2027-03-27T23:00:00Z";
        let berlin = |expression| times(expression, "Europe/Berlin", from, 2);
        assert_eq!(berlin("30 2 * * *"), ["03-28 01", "03-29 00:30"]);
        assert_eq!(berlin("*/20 2 * * *"), ["03-28 01", "03-29 00"]);
        assert_eq!(berlin("0 2,3,14 * * *"), ["03-28 01", "03-28 12"]);
    }

    #[test]
    fn a_fixed_time_that_autumn_repeats_fires_once() {
        let berlin = |expression, from| times(expression, "Europe/Berlin", from, 2);
        assert_eq!(berlin("30 2 * * *", "2027-10-30T23:00:00Z"), ["10-31 00:30", "11-01 01:30"]);
        assert_eq!(berlin("30 1-3 * * *", "2027-10-31T00:00:00Z"), ["10-31 00:30", "10-31 02:30"]);
        // From within the second pass, as after a restart.
        assert_eq!(berlin("30 2 * * *", "2027-10-31T01:10:00Z"), ["11-01 01:30", "11-02 01:30"]);
    }

    #[test]
    fn wildcard_hours_follow_real_time() {
        for from in ["2027-03-27T22:00:00Z", "2027-10-30T22:00:00Z"] {
            for expression in ["30 * * * *", "*/30 * * * *", "@hourly"] {
                let [berlin, utc] =
                    ["Europe/Berlin", "UTC"].map(|it| times(expression, it, from, 12));
                assert_eq!(berlin, utc, "{expression}");
            }
        }
    }

    #[test]
    fn a_bad_expression_or_zone_is_refused_with_the_cause() {
        for (expression, zone, cause) in [
            ("", "UTC", "has 0 fields"),
            ("30 2 * *", "UTC", "has 4 fields"),
            ("0 30 2 * * * 2027", "UTC", "has 7 fields"),
            ("61 * * * *", "UTC", "is not valid in its minute"),
            ("0 0 0 * FOO *", "UTC", "is not valid in its month"),
            ("*/90 * * * *", "UTC", "longer than its field"),
            ("*/0 * * * *", "UTC", "is not valid"),
            ("\u{1b} * * * *", "UTC", "is not valid"),
            ("@sometimes", "UTC", "is not valid"),
            ("0 0 30 2 *", "UTC", "never fires"),
            ("@daily", "Europe/Berln", "the nearest is Europe/Berlin"),
            ("@daily", "new york", "the nearest is America/New_York"),
        ] {
            let error = Cron::parse(expression, zone).unwrap_err();
            assert!(error.message().contains(cause), "{expression}: {error}");
            assert!(!error.message().contains(char::is_control), "{error}");
        }
    }
}
