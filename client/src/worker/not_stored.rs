//! Logs the results and the progress that the broker did not store.
//!
//! A cause such as a missing retention hits every job, so each is logged the first time, the tenth,
//! the hundredth, and so on.

use std::{collections::HashMap, sync::Mutex};

use leaseq_proto::{Error, ErrorCode};

#[derive(Default)]
pub struct NotStored {
    results: Counts,
    progress: Counts,
}

impl NotStored {
    pub fn result(&self, error: &Error) {
        if let Some(times) = self.results.add(error.code()) {
            tracing::warn!(%error, times, "a job is done, but its result was not stored");
        }
    }

    pub fn progress(&self, error: &Error) {
        if let Some(times) = self.progress.add(error.code()) {
            tracing::warn!(%error, times, "a job's progress was not stored");
        }
    }
}

#[derive(Default)]
struct Counts(Mutex<HashMap<ErrorCode, u64>>);

impl Counts {
    /// Counts one more, and gives the count if it is one to log.
    fn add(&self, code: ErrorCode) -> Option<u64> {
        let mut counts = self.0.lock().expect("counting does not panic");
        let count = counts.entry(code).or_default();
        *count += 1;
        (*count == 10_u64.pow(count.ilog10())).then_some(*count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_is_logged_at_the_powers_of_ten() {
        let counts = Counts::default();
        let logged = (0..2000).filter_map(|_| counts.add(ErrorCode::NoRetention));
        assert!(logged.eq([1, 10, 100, 1000]));
        assert_eq!(counts.add(ErrorCode::MessageTooLarge), Some(1));
    }
}
