//! Reads the text files that people write: the config, tokens and secrets.

use std::{fs, path::Path};

use anyhow::{Result, anyhow};

pub fn read_text(path: &Path) -> Result<String> {
    decode_text(&fs::read(path)?).map(String::from)
}

/// UTF-8 without its byte-order mark. The error quotes nothing, since the file may hold secrets.
pub fn decode_text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        anyhow!("line {line} is not UTF-8; save the file as UTF-8, or convert it with iconv")
    })?;
    Ok(text.trim_start_matches('\u{feff}'))
}
