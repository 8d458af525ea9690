//! Receipts and their text form.

use std::{fmt, str::FromStr};

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode};

/// Far longer than any receipt, yet short enough that a batch of them fits a frame.
const MOST_BYTES: usize = 256;

/// The right to ack, nack, release or extend one delivery of a message.
///
/// It belongs to no connection: `to_string` and `parse` carry it to another process. Whoever has it
/// holds the lease, so `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Receipt(pub(crate) Bytes);

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Receipt(..)")
    }
}

impl FromStr for Receipt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match hex::decode(text) {
            Ok(bytes) if (1..=MOST_BYTES).contains(&bytes.len()) => Ok(Self(bytes.into())),
            _ => Err(Error::new(
                ErrorCode::InvalidReceipt,
                "this is not a receipt; pass the hex digits exactly as the receive gave them",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_survives_its_text_form_and_stays_out_of_logs() {
        let receipt: Receipt = "00c0ffee".parse().unwrap();
        assert_eq!(receipt.to_string(), "00c0ffee");
        assert_eq!(format!("{receipt:?}"), "Receipt(..)");
    }

    #[test]
    fn malformed_text_is_an_invalid_receipt() {
        for text in ["", "abc", "receipt!", &"00".repeat(MOST_BYTES + 1)] {
            assert_eq!(text.parse::<Receipt>().unwrap_err().code(), ErrorCode::InvalidReceipt);
        }
    }
}
