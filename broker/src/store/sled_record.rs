//! One record of sled's log, as sled 0.34.7 lays it out.
//!
//! ```text
//! checksum, kind, length of the body, number of the segment, number of the page, body
//! ```

use std::ops::Range;

use bytes::Buf;

use super::db::SEGMENT_BYTES;

pub const SEGMENT_HEADER: usize = 20;
/// No record starts closer than this to the end of its segment.
const LARGEST_HEADER: usize = 32;
const CHECKSUM_BYTES: usize = 4;
const CRC_POLYNOMIAL: u32 = 0xEDB8_8320;

/// The kinds of record.
const PADDING: u8 = 2;
const FREE: u8 = 4;
const COUNTER: u8 = 5;
const TREE_LIST: u8 = 6;
const PAGE: u8 = 8;
const EDIT: u8 = 10;
const LAST_KIND: u8 = 11;

/// Every key of the store has this length. sled's other keys mean nothing.
pub type Key = [u8; 12];

pub struct Record<'a> {
    /// Where it is in its segment.
    pub start: usize,
    pub end: usize,
    kind: u8,
    pub segment: u64,
    pub page: u64,
    pub body: &'a [u8],
    /// The one byte of its body that is wrong, in a record that fails its checksum.
    pub bad_byte: Option<usize>,
}

/// A page stores only the end of each key: see [`whole_key`]. Values are spans of the body.
pub enum Content<'a> {
    Page(PageImage<'a>),
    Set(&'a [u8], Range<usize>),
    Remove(&'a [u8]),
}

#[derive(Default)]
pub struct PageImage<'a> {
    pub lowest_key: &'a [u8],
    /// The number of the page to its right, or 0, and the lowest key of that.
    pub next: u64,
    pub next_key: &'a [u8],
    /// Only a leaf has any.
    pub values: Vec<(&'a [u8], Range<usize>)>,
}

/// A key starts as the lowest key of its page does.
pub fn whole_key(lowest_key: &[u8], end: &[u8]) -> Option<Key> {
    let start = lowest_key.get(..size_of::<Key>().checked_sub(end.len())?)?;
    [start, end].concat().try_into().ok()
}

impl<'a> Record<'a> {
    pub fn can_start_at(at: usize) -> bool {
        at + LARGEST_HEADER <= SEGMENT_BYTES
    }

    /// The first usable record from `at` on, where a record of segment `number` should start.
    pub fn at_or_after(bytes: &'a [u8], at: usize, number: u64) -> Option<Self> {
        // A bad record's own length is tried first, since its body may look like records.
        let following = || Self::good(bytes, Self::unchecked(bytes, at)?.end, Some(number));
        Self::good(bytes, at, Some(number))
            .or_else(|| Self::with_one_bad_value(bytes, at, number))
            .or_else(following)
            .or_else(|| Self::find(bytes, at, Some(number)))
    }

    /// Tries each byte from `from` on as the start of a record.
    pub fn find(bytes: &'a [u8], from: usize, number: Option<u64>) -> Option<Self> {
        const BLOCK: usize = 4096;
        let kinds = bytes.get(from + CHECKSUM_BYTES..)?.chunks(BLOCK);
        let written = (from..).step_by(BLOCK).zip(kinds).filter(|(_, it)| **it != [0; BLOCK]);
        let mut starts = written.flat_map(|(first, kinds)| first..first + kinds.len());
        starts.find_map(|at| Self::good(bytes, at, number))
    }

    fn good(bytes: &'a [u8], at: usize, number: Option<u64>) -> Option<Self> {
        let record = Self::unchecked(bytes, at)?;
        let is_good = number.is_none_or(|it| it == record.segment) && record.mismatch(bytes) == 0;
        is_good.then_some(record)
    }

    /// A page has many values, and a CRC can tell where a single flipped bit is. If that is within
    /// a value, the others can be kept. The bit is not flipped back: wider damage may pass for one
    /// bit, and would then be served.
    fn with_one_bad_value(bytes: &'a [u8], at: usize, number: u64) -> Option<Self> {
        let record = Self::unchecked(bytes, at).filter(|it| it.segment == number)?;
        let Content::Page(page) = record.content()? else { return None };
        let (mismatch, checked_bytes) = (record.mismatch(bytes), record.end - at - CHECKSUM_BYTES);
        // What flipping each bit does to the CRC, from the last bit back.
        let shift = |crc: &u32| Some((crc >> 1) ^ ((crc & 1) * CRC_POLYNOMIAL));
        let mut effects = std::iter::successors(shift(&1), shift).take(8 * checked_bytes);
        let byte = checked_bytes - 1 - effects.position(|effect| effect == mismatch)? / 8;
        let is_in_value = page.values.iter().any(|(_, span)| span.contains(&byte));
        is_in_value.then_some(Self { bad_byte: Some(byte), ..record })
    }

    /// The bits in which its checksum is wrong. That covers the body, and then the header.
    fn mismatch(&self, bytes: &[u8]) -> u32 {
        let mut header = &bytes[self.start..self.end - self.body.len()];
        let (checksum, mut hasher) = (!header.get_u32_le(), crc32fast::Hasher::new());
        hasher.update(self.body);
        hasher.update(header);
        hasher.finalize() ^ checksum
    }

    fn unchecked(bytes: &'a [u8], start: usize) -> Option<Self> {
        let kind @ 1..=LAST_KIND = *bytes.get(start + CHECKSUM_BYTES)? else { return None };
        let mut fields = Fields { bytes, at: start + CHECKSUM_BYTES + 1 };
        let (length, segment, page) = (fields.number()?, fields.number()?, fields.number()?);
        let body = &bytes[fields.span(length)?];
        Some(Self { start, end: fields.at, kind, segment, page, body, bad_byte: None })
    }

    pub fn ends_segment(&self) -> bool {
        self.kind == PADDING
    }

    /// `None` if it changes no key.
    pub fn content(&self) -> Option<Content<'a>> {
        let mut fields = Fields { bytes: self.body, at: 0 };
        match self.kind {
            FREE | COUNTER | TREE_LIST => Some(Content::Page(PageImage::default())),
            PAGE => fields.page(),
            EDIT => match fields.byte()? {
                0 => Some(Content::Set(fields.string()?, fields.string_span()?)),
                1 => Some(Content::Remove(fields.string()?)),
                _ => None,
            },
            _ => None,
        }
    }
}

struct Fields<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Fields<'a> {
    fn page(&mut self) -> Option<Content<'a>> {
        let next = self.number()?;
        // The child that is being merged, whether the page itself is, and its prefix's length.
        _ = (self.number()?, self.byte()?, self.byte()?);
        let (lowest_key, next_key) = (self.string()?, self.string()?);
        let is_leaf = self.byte()? == 0;
        let count = if is_leaf { self.number()? } else { 0 };
        let keys = (0..count).map(|_| self.string()).collect::<Option<Vec<_>>>()?;
        let values = keys.into_iter().map(|key| Some((key, self.string_span()?)));
        let values = values.collect::<Option<_>>()?;
        Some(Content::Page(PageImage { lowest_key, next, next_key, values }))
    }

    fn span(&mut self, length: u64) -> Option<Range<usize>> {
        let end = self.at.checked_add(length as usize).filter(|&end| end <= self.bytes.len())?;
        Some(std::mem::replace(&mut self.at, end)..end)
    }

    fn byte(&mut self) -> Option<u64> {
        self.at += 1;
        self.bytes.get(self.at - 1).map(|&byte| byte.into())
    }

    /// The first byte is the number itself, or says how many bytes follow.
    fn number(&mut self) -> Option<u64> {
        Some(match self.byte()? {
            small @ ..=240 => small,
            high @ 241..=248 => 240 + 256 * (high - 241) + self.byte()?,
            249 => 2_288 + 256 * self.byte()? + self.byte()?,
            tag => (&self.bytes[self.span(tag - 247)?]).get_uint_le(tag as usize - 247),
        })
    }

    fn string_span(&mut self) -> Option<Range<usize>> {
        let length = self.number()?;
        self.span(length)
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        self.string_span().map(|span| &self.bytes[span])
    }
}
