//! The ids of messages and flows, and their text form.

use std::{fmt, str::FromStr};

use crate::Error;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u64);

        impl From<u64> for $name {
            fn from(id: u64) -> Self {
                Self(id)
            }
        }

        impl From<$name> for u64 {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:016x}", self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

ids! {
    /// Names one message for its whole life, in whichever queue. Written as 16 hex digits.
    MessageId;
    /// Names one flow, and cannot be guessed. Written as 16 hex digits.
    FlowId;
}

fn from_digits(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16)
}

impl FromStr for FlowId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let id = from_digits(text).filter(|&id| id != 0).map(Self);
        id.ok_or_else(|| Error::invalid("a flow's id is 16 hex digits, as creating it gives them"))
    }
}

/// SQS spells an id as a UUID: this, and then the 16 digits with a hyphen after the fourth.
const SQS_PREFIX: &str = "00000000-0000-4000-";

/// Takes the 16 hex digits, or the UUID that an SQS client was given.
impl FromStr for MessageId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = match text.strip_prefix(SQS_PREFIX).and_then(|rest| rest.split_once('-')) {
            Some((high, low)) if high.len() == 4 => &[high, low].concat(),
            _ => text,
        };
        from_digits(digits).map(Self).ok_or_else(|| {
            Error::invalid(format!(
                "a message id is 16 hex digits, as a send or a peek gives it, \
                 or an SQS MessageId that begins {SQS_PREFIX}"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_give_the_same_id_and_a_foreign_uuid_gives_none() {
        let id = |text: &str| text.parse::<MessageId>().ok().map(u64::from);
        assert_eq!(id("0123456789abcdef"), Some(0x0123_4567_89ab_cdef));
        assert_eq!(id("00000000-0000-4000-0123-456789ABCDEF"), id("0123456789abcdef"));
        assert_eq!(id("5fea7756-0ea4-451a-0123-456789abcdef"), None);
        assert_eq!(id("00000000-0000-4000-012-3456789abcdef"), None);
        assert_eq!(id("00000000-0000-4000-0123-456789abcde"), None);
    }
}
