//! Printing, for people or as JSON lines.
//!
//! Bodies, headers and reasons are other people's text, and none of it may reach a terminal as a
//! control character. JSON and notes are made safe here; text must come through [`printable`].

use std::{
    fmt::{Display, Write as _},
    io::{self, IsTerminal, Write as _},
};

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use serde_json::Value;
use tokio::io::{AsyncWriteExt, Stdout};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// Standard output. It is written off the runtime's thread, so a slow reader stops no heartbeat.
pub struct Output {
    format: Format,
    pending: Vec<u8>,
    /// `None` once the reader has gone.
    stdout: Option<Stdout>,
}

impl Output {
    pub fn new(format: Format) -> Self {
        Self { format, pending: Vec::new(), stdout: Some(tokio::io::stdout()) }
    }

    /// Prints one result, in whichever form was asked for.
    pub fn print(&mut self, json: impl FnOnce() -> Value, text: impl FnOnce() -> String) {
        self.json(json);
        self.text(text);
    }

    /// Prints only under `--json`.
    pub fn json(&mut self, json: impl FnOnce() -> Value) {
        if self.format == Format::Json {
            self.line(&json_line(&json()));
        }
    }

    /// Prints only for people.
    pub fn text(&mut self, text: impl FnOnce() -> String) {
        if self.format == Format::Text {
            self.line(&text());
        }
    }

    /// Prints other people's bytes exactly, unless that would be to a terminal.
    pub fn bytes(&mut self, bytes: &[u8]) {
        if io::stdout().is_terminal() {
            for line in bytes.split_inclusive(|&byte| byte == b'\n') {
                self.line(&printable(line.strip_suffix(b"\n").unwrap_or(line)));
            }
        } else {
            self.pending.extend(bytes);
        }
    }

    fn line(&mut self, line: &str) {
        self.pending.extend(line.as_bytes());
        self.pending.push(b'\n');
    }

    /// Writes what has been printed. A reader that has gone, as `head` does, is no error.
    pub async fn flush(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let Some(stdout) = &mut self.stdout else { return Ok(()) };
        match stdout.write_all(&pending).await.and(stdout.flush().await) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.stdout = None,
            written => written.context("cannot write to standard output")?,
        }
        Ok(())
    }

    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Json)
    }

    pub fn has_reader(&self) -> bool {
        self.stdout.is_some()
    }
}

/// Prints a line on standard error. A failure to write is ignored, as it could not be reported.
pub fn note(text: impl Display) {
    // An error of several lines, such as a config file's, stays readable.
    let lines: Vec<_> = text.to_string().lines().map(printable).collect();
    writeln!(io::stderr(), "{}", lines.join("\n")).ok();
}

/// Text on one line, with escapes for control characters and for bytes that are not UTF-8.
pub fn printable(text: impl AsRef<[u8]>) -> String {
    let mut shown = String::new();
    for chunk in text.as_ref().utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_terminal_control(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
        }
        shown.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    shown
}

/// JSON itself escapes only the controls below the space.
fn json_line(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        if is_terminal_control(c) {
            write!(line, "\\u{:04x}", u32::from(c)).expect("a String takes any text");
        } else {
            line.push(c);
        }
    }
    line
}

/// Control characters, and those that reverse the direction of the text after them.
fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Rows in aligned columns, every cell made [`printable`].
pub fn table(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> String {
    let rows = rows.into_iter().map(|row| Vec::from_iter(row.into_iter().map(printable)));
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// A [`table`] with a heading over each column.
pub fn titled_table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table([headings.map(String::from)].into_iter().chain(rows))
}

/// A line for each field that says something, with its value made [`printable`].
#[derive(Default)]
pub struct Lines(Vec<String>);

impl Lines {
    pub fn add(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.0.push(format!("{name:15}{}", printable(value)));
    }

    pub fn add_each(&mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        values.into_iter().for_each(|value| self.add(name, value));
    }

    pub fn into_text(self) -> String {
        self.0.join("\n")
    }
}

/// A count with its noun: "1 line", "2 lines".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\n\u{1b}[2J\u{7f}\u{9b}\u{202e}";

    #[test]
    fn text_shows_controls_and_stray_bytes_as_escapes() {
        assert_eq!(printable(HOSTILE), r"é\n\u{1b}[2J\u{7f}\u{9b}\u{202e}");
        assert_eq!(printable(b"a\xffb"), r"a\xffb");
    }

    #[test]
    fn json_has_no_controls_and_keeps_its_meaning() {
        let line = json_line(&HOSTILE.into());
        assert!(!line.contains(is_terminal_control), "{line:?}");
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), HOSTILE);
    }
}
