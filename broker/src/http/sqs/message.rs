//! A message's attributes and ids, to and from the native ones.
//!
//! An attribute is a header of the same name, in base64 if it is binary. Any type but `String`, and
//! all else that SQS knows of a message, goes in headers that begin `sqs:`, which no attribute can.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use leaseq_proto::limits::HEADER_BYTES;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Result, fault};

pub const DEDUPLICATION_ID: &str = "sqs:deduplication-id";
pub const TRACE_HEADER: &str = "sqs:trace-header";
const TYPE_PREFIX: &str = "sqs:type:";
const MOST_ATTRIBUTES: usize = 10;

pub type Headers = BTreeMap<String, String>;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Attribute {
    data_type: String,
    string_value: Option<String>,
    /// In base64.
    binary_value: Option<String>,
}

impl Attribute {
    pub fn new(data_type: &str, value: String) -> Self {
        let attribute = Self { data_type: data_type.into(), ..Self::default() };
        if attribute.is_binary() {
            Self { binary_value: Some(value), ..attribute }
        } else {
            Self { string_value: Some(value), ..attribute }
        }
    }

    fn is_binary(&self) -> bool {
        self.data_type.starts_with("Binary")
    }

    pub fn text(&self) -> &str {
        let value = if self.is_binary() { &self.binary_value } else { &self.string_value };
        value.as_deref().unwrap_or_default()
    }

    /// Empty if it does not decode.
    fn bytes(&self) -> Vec<u8> {
        if self.is_binary() {
            BASE64_STANDARD.decode(self.text()).unwrap_or_default()
        } else {
            self.text().into()
        }
    }

    fn check(&self, name: &str) -> Result<()> {
        let kind = self.data_type.split('.').next().unwrap_or_default();
        let is_number = || self.text().parse::<f64>().is_ok_and(f64::is_finite);
        let why = match kind {
            _ if !is_attribute_name(name) => {
                "has a name that is not 1 to 256 letters, digits, _, - and single dots, or that \
                 begins with AWS. or Amazon."
            }
            "String" | "Number" | "Binary" if self.data_type.len() <= 256 => match kind {
                _ if self.bytes().is_empty() => {
                    "must have a value of its type, and not an empty one."
                }
                "Number" if !is_number() => "is of type Number, and has no number.",
                _ if !is_text(self.text()) => "has a character that SQS does not allow.",
                _ => return Ok(()),
            },
            _ => {
                "has an invalid message attribute type, the set of supported type prefixes is \
                  Binary, Number, and String."
            }
        };
        Err(fault::INVALID.because(format!("The message attribute '{name}' {why}")))
    }
}

#[derive(Default, Deserialize, Serialize)]
pub struct Attributes(pub BTreeMap<String, Attribute>);

impl Attributes {
    /// The headers that can be attributes.
    pub fn from_headers(headers: &Headers) -> Self {
        let attributes = headers.iter().map(|(name, value)| {
            let data_type = headers.get(&format!("{TYPE_PREFIX}{name}"));
            (name.clone(), Attribute::new(data_type.map_or("String", |it| it), value.clone()))
        });
        Self(attributes.filter(|(name, attribute)| attribute.check(name).is_ok()).collect())
    }

    pub fn to_headers(&self) -> Result<Headers> {
        if self.0.len() > MOST_ATTRIBUTES {
            return Err(fault::INVALID.because(format!(
                "Number of message attributes [{}] exceeds the allowed maximum [{MOST_ATTRIBUTES}].",
                self.0.len()
            )));
        }
        let bytes: usize = self.0.iter().map(|(name, it)| name.len() + it.bytes().len()).sum();
        if bytes > HEADER_BYTES {
            return Err(fault::INVALID.because(format!(
                "The names and values of the message attributes have {bytes} bytes, \
                 and leaseq allows {HEADER_BYTES}."
            )));
        }
        let mut headers = Headers::new();
        for (name, attribute) in &self.0 {
            attribute.check(name)?;
            headers.insert(name.clone(), attribute.text().into());
            if attribute.data_type != "String" {
                headers.insert(format!("{TYPE_PREFIX}{name}"), attribute.data_type.clone());
            }
        }
        Ok(headers)
    }

    /// What they add to a message's size.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(name, it)| name.len() + it.data_type.len() + it.bytes().len()).sum()
    }

    pub fn md5(&self) -> Option<String> {
        let field = |md5: Md5, bytes: &[u8]| {
            md5.chain_update((bytes.len() as u32).to_be_bytes()).chain_update(bytes)
        };
        let md5 = self.0.iter().fold(Md5::new(), |md5, (name, attribute)| {
            let md5 = field(field(md5, name.as_bytes()), attribute.data_type.as_bytes());
            field(md5.chain_update([if attribute.is_binary() { 2 } else { 1 }]), &attribute.bytes())
        });
        (!self.0.is_empty()).then(|| hex::encode(md5.finalize()))
    }
}

fn is_attribute_name(name: &str) -> bool {
    let allowed = |it: char| it.is_alphanumeric() || it == '_' || it == '-';
    let is_reserved = name.split_once('.').is_some_and(|(first, _)| {
        first.eq_ignore_ascii_case("aws") || first.eq_ignore_ascii_case("amazon")
    });
    name.chars().count() <= 256
        && name.split('.').all(|part| !part.is_empty() && part.chars().all(allowed))
        && !is_reserved
}

/// Whether SQS allows each of its characters, which are those of XML.
pub fn is_text(text: &str) -> bool {
    text.chars().all(is_xml_char)
}

pub fn is_xml_char(it: char) -> bool {
    matches!(it, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

pub fn md5(body: &str) -> String {
    hex::encode(Md5::digest(body))
}

/// Shaped like a UUID, as programs expect. Its last 16 digits are the native id.
pub fn message_id(id: u64) -> String {
    Uuid::from_u64_pair(0x4000, id).to_string()
}

/// Ids rise in the order of sending.
pub fn sequence_number(id: u64) -> String {
    format!("{id:020}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_agree_with_those_that_aws_gives() {
        let md5 = |pairs: &[(&str, &str)]| {
            let headers = pairs.iter().map(|&(name, value)| (name.into(), value.into()));
            Attributes::from_headers(&headers.collect()).md5()
        };
        assert_eq!(md5(&[("k", "x")]).unwrap(), "a45daa70926828a2f0a1db3418e6feb4");
        let two = md5(&[("Hello", "There"), ("General", "Kenobi")]);
        assert_eq!(two.unwrap(), "fca026605781cb4126a1e9044df24232");
        assert_eq!(md5(&[("not an attribute", "x"), ("empty", "")]), None);
    }
}
