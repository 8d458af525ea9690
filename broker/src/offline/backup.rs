//! The backup file.
//!
//! ```text
//! "leaseq backup\n"
//! records   each a length, that many bytes, and the CRC-32 of all lengths and bytes so far
//!           the first: the format version, and about how many bytes follow
//!           then one for each piece of a snapshot
//!           the last: empty
//! ```
//!
//! Numbers are big-endian. The chained checksum gives away a record that is changed, lost, repeated
//! or moved, and the last record a file that is cut short. The framing is the same in every format
//! version, so any leaseq can tell whether a backup is whole.

use std::io::Read;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use crc32fast::Hasher;

use super::Error;
use crate::{
    core::Format,
    store::{self, Piece, Snapshot},
};

const MAGIC: &[u8] = b"leaseq backup\n";
/// A piece is no larger than the journal that it came through.
const RECORD_BYTES: usize = 64 << 20;
const CHUNK_BYTES: usize = 1 << 20;

/// Turns a snapshot into the bytes of a backup.
pub struct BackupWriter {
    snapshot: Snapshot,
    /// `None` after the last record.
    chain: Option<Hasher>,
    unsent: BytesMut,
}

impl BackupWriter {
    pub fn new(snapshot: Snapshot) -> Self {
        let format = snapshot.format().number();
        let head = [&format.to_be_bytes()[..], &snapshot.total_bytes().to_be_bytes()].concat();
        let (mut chain, mut unsent) = (Hasher::new(), BytesMut::from(MAGIC));
        put_record(&head, &mut chain, &mut unsent);
        Self { snapshot, chain: Some(chain), unsent }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn is_finished(&self) -> bool {
        self.chain.is_none() && self.unsent.is_empty()
    }

    /// The next bytes, up to 1 MiB. This blocks.
    pub fn next_chunk(&mut self) -> Result<Bytes, store::Error> {
        while self.unsent.len() < CHUNK_BYTES
            && let Some(chain) = &mut self.chain
        {
            let piece = self.snapshot.next().transpose()?;
            let encode = |piece| postcard::to_stdvec(piece).expect("a piece can be encoded");
            put_record(&piece.as_ref().map(encode).unwrap_or_default(), chain, &mut self.unsent);
            self.chain.take_if(|_| piece.is_none());
        }
        Ok(self.unsent.split_to(self.unsent.len().min(CHUNK_BYTES)).freeze())
    }
}

fn put_record(record: &[u8], chain: &mut Hasher, out: &mut BytesMut) {
    let start = out.len();
    out.put_u32(record.len() as u32);
    out.put_slice(record);
    chain.update(&out[start..]);
    out.put_u32(chain.clone().finalize());
}

/// Whether a record after the first stands for blobs that were damaged when it was written.
pub fn is_of_lost_blobs(record: &[u8]) -> bool {
    // Any larger piece is of another kind, and would only be copied by decoding it.
    const LARGEST: usize = 32;
    record.len() <= LARGEST && matches!(postcard::from_bytes(record), Ok(Piece::Lost { .. }))
}

/// Splits the bytes of a backup into checked records, as they arrive.
#[derive(Default)]
pub struct Records {
    unread: BytesMut,
    /// Where in the file `unread` starts.
    position: u64,
    chain: Hasher,
    has_ended: bool,
}

impl Records {
    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    /// The next record but the last, if all of it has arrived.
    pub fn pop(&mut self) -> Result<Option<Bytes>, Error> {
        if self.position == 0 {
            match self.unread.get(..MAGIC.len()) {
                None => return Ok(None),
                Some(MAGIC) => _ = self.take(MAGIC.len()),
                Some(_) => return Err(Error::NotABackup),
            }
        }
        let at = self.position;
        if self.has_ended && !self.unread.is_empty() {
            return Err(Error::Damaged(format!("it goes on after its end at byte {at}")));
        }
        let Ok(length) = (&self.unread[..]).try_get_u32().map(|length| length as usize) else {
            return Ok(None);
        };
        if length > RECORD_BYTES {
            return Err(Error::Damaged(format!("the record at byte {at} has no sane length")));
        }
        if self.unread.len() < 4 + length + 4 {
            return Ok(None);
        }
        let record = self.take(4 + length);
        self.chain.update(&record);
        if self.take(4).get_u32() != self.chain.clone().finalize() {
            return Err(Error::Damaged(format!("the record at byte {at} fails its checksum")));
        }
        self.has_ended = length == 0;
        if self.has_ended { self.pop() } else { Ok(Some(record.slice(4..))) }
    }

    /// Once no more bytes will come and no record is left, says whether that was the end.
    pub fn finish(&self) -> Result<(), Error> {
        match self.position {
            _ if self.has_ended => Ok(()),
            0 if !MAGIC.starts_with(&self.unread) => Err(Error::NotABackup),
            at => Err(Error::Damaged(format!("it is cut short in the record at byte {at}"))),
        }
    }

    fn take(&mut self, bytes: usize) -> Bytes {
        self.position += bytes as u64;
        self.unread.split_to(bytes).freeze()
    }
}

/// Reads the pieces of a backup.
pub struct BackupReader<R> {
    input: R,
    records: Records,
    format: Format,
    total_bytes: u64,
}

impl<R: Read> BackupReader<R> {
    pub fn open(input: R) -> Result<Self, Error> {
        let mut reader =
            Self { input, records: Records::default(), format: Format::V1, total_bytes: 0 };
        let mut head = reader.next_record()?.unwrap_or_default();
        let format = head.try_get_u32().map(|number| Format::from_number(number).ok_or(number));
        match (format, head.try_get_u64()) {
            (Ok(Ok(format)), Ok(total_bytes)) => Ok(Self { format, total_bytes, ..reader }),
            (Ok(Err(found @ 1..)), _) => Err(Error::NewerFormat(found)),
            _ => Err(Error::Damaged("it names no format".into())),
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// What it took in the store that it came from, which is about its own size or more.
    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    pub fn read_bytes(&self) -> u64 {
        self.records.position
    }

    /// `None` only at the end of a backup that is whole.
    pub fn next_piece(&mut self) -> Result<Option<Piece>, Error> {
        let Some(record) = self.next_record()? else { return Ok(None) };
        let end = self.read_bytes();
        let unreadable = |_| Error::Damaged(format!("the record before byte {end} is unreadable"));
        postcard::from_bytes(&record).map(Some).map_err(unreadable)
    }

    fn next_record(&mut self) -> Result<Option<Bytes>, Error> {
        let mut chunk = Vec::new();
        loop {
            if let Some(record) = self.records.pop()? {
                return Ok(Some(record));
            }
            chunk.clear();
            let mut input = self.input.by_ref().take(CHUNK_BYTES as u64);
            if input.read_to_end(&mut chunk).map_err(Error::Unreadable)? == 0 {
                return self.records.finish().map(|()| None);
            }
            self.records.push(&chunk);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::PartKey;

    const FORMAT: u32 = Format::NEWEST as u32;

    fn pieces() -> [Piece; 3] {
        [1, 2, 3].map(|n| Piece::Part(PartKey::Outcomes(n), vec![n as u8; 20].into()))
    }

    /// The magic, and then each record with its framing.
    fn sections(format: u32) -> Vec<BytesMut> {
        let head = [&format.to_be_bytes()[..], &[0; 8]].concat();
        let pieces = pieces().map(|piece| postcard::to_stdvec(&piece).unwrap());
        let (mut chain, mut sections) = (Hasher::new(), vec![MAGIC.into()]);
        for record in [head].into_iter().chain(pieces).chain([Vec::new()]) {
            put_record(&record, &mut chain, sections.push_mut(BytesMut::new()));
        }
        sections
    }

    fn read(file: &[u8]) -> Result<Vec<Piece>, Error> {
        let mut reader = BackupReader::open(file)?;
        std::iter::from_fn(|| reader.next_piece().transpose()).collect()
    }

    #[track_caller]
    fn assert_damaged(file: &[u8]) {
        let result = read(file);
        assert!(matches!(result, Err(Error::Damaged(_) | Error::NotABackup)), "{result:?}");
    }

    #[test]
    fn every_flipped_bit_and_every_other_length_is_damage() {
        let file = sections(FORMAT).concat();
        assert_eq!(read(&file).unwrap(), pieces());
        for bit in 0..file.len() * 8 {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_damaged(&flipped);
        }
        (0..file.len()).for_each(|length| assert_damaged(&file[..length]));
        assert_damaged(&[&file[..], &[0]].concat());
    }

    #[test]
    fn a_whole_record_that_is_lost_repeated_or_moved_is_damage() {
        let edits: [fn(&mut Vec<BytesMut>); 3] =
            [|it| _ = it.remove(3), |it| it.insert(3, it[3].clone()), |it| it.swap(2, 3)];
        for edit in edits {
            let mut sections = sections(FORMAT);
            edit(&mut sections);
            assert_damaged(&sections.concat());
        }
    }

    #[test]
    fn a_newer_format_is_named() {
        let newer = sections(FORMAT + 1).concat();
        assert!(matches!(read(&newer), Err(Error::NewerFormat(found)) if found == FORMAT + 1));
    }
}
