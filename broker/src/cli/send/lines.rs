//! Splits a stream into batches of numbered lines, in bounded memory.
//!
//! A line is bytes, in any encoding that ends lines with LF or CRLF. Numbers count empty lines too,
//! so they match an editor's and are the same on every run.

use std::io::{self, BufRead, BufReader, Read};

use bytes::Bytes;
use leaseq_proto::limits;

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";
const UTF16_BOMS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
/// A batch ends at this size, so that it fits one frame and no later batch overtakes part of it.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct Line {
    pub number: u64,
    /// `None` if the line is too long to send.
    pub body: Option<Bytes>,
}

#[derive(Clone, Copy)]
pub struct Sizes {
    pub max_body_bytes: usize,
    /// The size of the headers that each line's message gets.
    pub header_bytes: usize,
}

pub struct Lines<R> {
    input: BufReader<R>,
    sizes: Sizes,
    lines_read: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R, sizes: Sizes) -> Self {
        Self { input: BufReader::with_capacity(BATCH_BYTES, input), sizes, lines_read: 0 }
    }

    /// The next non-empty lines; none at the end of the input.
    ///
    /// A batch also ends where a read could block. So lines from a slow pipe are sent as they come,
    /// and a failed read takes no earlier line with it.
    pub fn next_batch(&mut self) -> io::Result<Vec<Line>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < limits::BATCH
            && bytes < BATCH_BYTES
            && (batch.is_empty() || self.input.buffer().contains(&b'\n'))
            && let Some(line) = self.next_line()?
        {
            if !line.body.as_ref().is_some_and(Bytes::is_empty) {
                bytes += line.body.as_ref().map_or(0, Bytes::len) + self.sizes.header_bytes;
                batch.push(line);
            }
        }
        Ok(batch)
    }

    fn next_line(&mut self) -> io::Result<Option<Line>> {
        let most_bytes = UTF8_BOM.len() + self.sizes.max_body_bytes + "\r\n".len();
        let mut raw = Vec::new();
        if self.input.by_ref().take(most_bytes as u64).read_until(b'\n', &mut raw)? == 0 {
            return Ok(None);
        }
        self.lines_read += 1;
        let mut text = &raw[..];
        if self.lines_read == 1 {
            let refuse = |advice| Err(io::Error::new(io::ErrorKind::InvalidData, advice));
            if UTF16_BOMS.iter().any(|bom| text.starts_with(bom)) {
                return refuse("it is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`");
            } else if !text.ends_with(b"\n") && text.contains(&b'\r') {
                return refuse(r"its lines end with CR alone; convert it with `tr '\r' '\n'`");
            }
            text = text.strip_prefix(UTF8_BOM).unwrap_or(text);
        }
        if let Some(ended) = text.strip_suffix(b"\n") {
            text = ended.strip_suffix(b"\r").unwrap_or(ended);
        } else if raw.len() == most_bytes {
            self.input.skip_until(b'\n')?;
        }
        let fits = text.len() <= self.sizes.max_body_bytes;
        Ok(Some(Line { number: self.lines_read, body: fits.then(|| Bytes::copy_from_slice(text)) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZES: Sizes = Sizes { max_body_bytes: 4, header_bytes: 0 };

    fn batches(input: impl Read, sizes: Sizes) -> Vec<Vec<Line>> {
        let mut lines = Lines::new(input, sizes);
        std::iter::from_fn(|| Some(lines.next_batch().unwrap()).filter(|batch| !batch.is_empty()))
            .collect()
    }

    fn read(input: &[u8]) -> Vec<Line> {
        batches(input, SIZES).into_iter().flatten().collect()
    }

    fn line(number: u64, body: &'static [u8]) -> Line {
        Line { number, body: Some(body.into()) }
    }

    #[test]
    fn marks_and_line_ends_are_dropped_and_all_else_is_kept() {
        assert_eq!(
            read(b"\xef\xbb\xbffull\r\n\r\n\n \n\xff\xfe\na\rb\nlast"),
            [
                line(1, b"full"),
                line(4, b" "),
                line(5, b"\xff\xfe"),
                line(6, b"a\rb"),
                line(7, b"last")
            ]
        );
        assert_eq!(read(UTF8_BOM), []);
    }

    #[test]
    fn a_long_line_fails_alone_whatever_its_length() {
        for length in 5..20 {
            let input = format!("a\n{}\nb\n", "x".repeat(length));
            let too_long = Line { number: 2, body: None };
            assert_eq!(
                read(input.as_bytes()),
                [line(1, b"a"), too_long, line(3, b"b")],
                "{length}"
            );
        }
    }

    #[test]
    fn a_file_that_would_be_misread_is_refused_by_name() {
        for (input, named) in [(&b"\xff\xfea\0\n\0"[..], "UTF-16"), (b"a\rb\r", "CR alone")] {
            let error = Lines::new(input, SIZES).next_batch().unwrap_err();
            assert!(error.to_string().contains(named), "{error}");
        }
    }

    #[test]
    fn a_batch_ends_when_it_is_full_or_the_input_pauses() {
        let lengths = |batches: Vec<Vec<Line>>| batches.iter().map(Vec::len).collect::<Vec<_>>();
        let many = "a\n".repeat(1001);
        assert_eq!(lengths(batches(many.as_bytes(), SIZES)), [1000, 1]);
        let heavy = Sizes { header_bytes: BATCH_BYTES / 2, ..SIZES };
        assert_eq!(lengths(batches(&b"a\nb\nc\n"[..], heavy)), [2, 1]);
        assert_eq!(lengths(batches(b"a\nb\n\nc".chain(&b"d\n"[..]), SIZES)), [2, 1]);
    }
}
