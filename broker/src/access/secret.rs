//! A value that can be compared, in constant time, and cannot be printed.

use std::{fmt, ops::RangeInclusive};

use subtle::ConstantTimeEq;

const MOST_BYTES: usize = 128;

/// Padded with zeros, so that not even its length shows in the time of a comparison.
pub struct Secret([u8; MOST_BYTES]);

impl Secret {
    pub const LENGTHS: RangeInclusive<usize> = 16..=MOST_BYTES;

    /// `None` unless `text` is long enough to resist guessing, and fit for an HTTP header.
    pub fn new(text: &str) -> Option<Self> {
        if !Self::LENGTHS.contains(&text.len()) || !text.bytes().all(|it| it.is_ascii_graphic()) {
            return None;
        }
        let mut padded = [0; MOST_BYTES];
        padded[..text.len()].copy_from_slice(text.as_bytes());
        Some(Self(padded))
    }

    /// For checking a signature.
    pub fn expose(&self) -> &str {
        str::from_utf8(&self.0).expect("it is ASCII").trim_end_matches('\0')
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}
