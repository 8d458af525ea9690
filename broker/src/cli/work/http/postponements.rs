//! How long an application may put a message off without its using an attempt.
//!
//! The hour runs from the message's first delivery, which the broker remembers for all workers. It
//! does not know that time for a redriven message, so a worker also adds up what it has granted.

use std::time::{Duration, SystemTime};

use hyper::header::HeaderValue;
use leaseq_client::{Job, MessageId};
use quick_cache::sync::Cache;

const IN_ALL: Duration = Duration::from_secs(3600);
/// So that `Retry-After: 0` makes no busy loop.
const SHORTEST: Duration = Duration::from_secs(1);
const REMEMBERED_MESSAGES: usize = 100_000;

/// What was granted to a message. A redrive starts it afresh, and can be told by `first_received_at`.
pub struct Postponements(Cache<(MessageId, bool), Duration>);

impl Postponements {
    pub fn new() -> Self {
        Self(Cache::new(REMEMBERED_MESSAGES))
    }

    /// As much of `asked` as the job has left, unless that is nothing.
    pub fn grant(&self, job: &Job, asked: Duration, now: SystemTime) -> Option<Duration> {
        let first = job.first_received_at();
        let key = (job.id(), first.is_some());
        let granted = self.0.get(&key).unwrap_or_default();
        let passed = first.and_then(|first| now.duration_since(first).ok()).unwrap_or_default();
        let spent = granted.max(passed);
        let delay = asked.min(IN_ALL.checked_sub(spent).filter(|&left| left >= SHORTEST)?);
        self.0.insert(key, spent + delay);
        Some(delay)
    }
}

/// The delay that a `Retry-After` asks for, in seconds or as a date, brought within bounds.
pub fn retry_after(value: &HeaderValue, now: SystemTime) -> Option<Duration> {
    let text = value.to_str().ok()?;
    let delay = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default(),
    };
    Some(delay.clamp(SHORTEST, IN_ALL))
}

#[cfg(test)]
mod tests {
    use leaseq_client::TestJob;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn retry_after_is_seconds_or_a_date_and_from_a_second_to_an_hour() {
        let now = httpdate::parse_http_date("Wed, 21 Oct 2026 07:28:00 GMT").unwrap();
        for (text, seconds) in [
            ("120", Some(120)),
            ("0", Some(1)),
            ("18446744073709551615", Some(3600)),
            ("Wed, 21 Oct 2026 07:30:00 GMT", Some(120)),
            ("Tue, 20 Oct 2026 07:30:00 GMT", Some(1)),
            ("-5", None),
            ("soon", None),
        ] {
            let delay = retry_after(&HeaderValue::from_static(text), now);
            assert_eq!(delay, seconds.map(Duration::from_secs), "{text}");
        }
    }

    #[test]
    fn postponements_add_up_to_an_hour() {
        let (postponements, job) = (Postponements::new(), TestJob::new("").job());
        let grant = || postponements.grant(&job, 25 * MINUTE, job.first_received_at().unwrap());
        let minutes = [(); 4].map(|()| grant().map(|delay| delay.as_secs() / 60));
        assert_eq!(minutes, [Some(25), Some(25), Some(10), None]);
    }

    #[test]
    fn a_new_worker_counts_from_the_first_delivery() {
        let job = TestJob::new("").job();
        let grant = |passed| {
            Postponements::new().grant(&job, 25 * MINUTE, job.first_received_at().unwrap() + passed)
        };
        assert_eq!([grant(50 * MINUTE), grant(61 * MINUTE)], [Some(10 * MINUTE), None]);
    }
}
