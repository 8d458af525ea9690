//! Making a damaged ring readable, at the cost of all that follows the damage.

use std::{
    collections::VecDeque,
    fs::{self, File},
    path::Path,
};

use super::{BLOCK, EntryHeader, Error, HEADS, Head, Ring, entry_bytes, failed};

/// Ends the ring at `path` before its first bad entry, and says how many entries that drops,
/// unless the file has been cut short. It changes the file, so give it a copy.
pub fn cut_at_damage(path: &Path) -> Result<Option<u64>, Error> {
    let mut contents = fs::read(path).map_err(failed("read", path))?;
    let heads = contents.chunks_exact(BLOCK).take(2).filter_map(Head::decode);
    let Some(head) = heads.max_by_key(|head| head.first) else { return Ok(None) };
    let is_cut_short = (contents.len() as u64) < HEADS + head.ring_bytes;
    contents.resize((HEADS + head.ring_bytes) as usize, 0);
    let entries = &mut contents[HEADS as usize..];

    let file = File::open(path).map_err(failed("open", path))?;
    let mut ring = Ring { file, path: path.into(), head, ends: VecDeque::new(), buffer: vec![] };
    let from_entries = |at: u64, buffer: &mut [u8]| {
        buffer.copy_from_slice(&entries[at as usize..][..buffer.len()]);
        Ok(())
    };
    while let Ok(Some(body)) = ring.entry(ring.indexes().end, ring.end(), from_entries) {
        ring.ends.push_back(ring.end() + entry_bytes(body.len()) as u64);
    }

    let (first_bad, mut dropped) = (ring.indexes().end, 0);
    for block in entries.chunks_mut(BLOCK) {
        if let Some(header) = EntryHeader::decode(block, head.salt)
            && header.index >= first_bad
        {
            dropped = dropped.max(header.index - first_bad + 1);
            block.fill(0);
        }
    }
    fs::write(path, contents).map_err(failed("write", path))?;
    Ok((!is_cut_short).then_some(dropped))
}
