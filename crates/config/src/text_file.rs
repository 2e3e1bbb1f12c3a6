//! Reading a text file as an editor saved it: as UTF-8, or as UTF-16 with a byte order mark.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use reveille_core::limits::REQUEST_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the file cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("the file is over the limit of {} MiB; split it", REQUEST_BYTES >> 20)]
    TooLarge,
    #[error("line {line} is not {encoding}; save the file as UTF-8")]
    Malformed { line: usize, encoding: &'static str },
    #[error(
        "line {line} has a NUL, so the file is binary, or is UTF-16 with no byte order mark; save it as UTF-8"
    )]
    Nul { line: usize },
}

/// The file's text, with lines that end in `\n`.
pub fn read(path: &Path) -> Result<String, ReadError> {
    read_from(File::open(path)?)
}

pub fn read_from(source: impl Read) -> Result<String, ReadError> {
    let text = decode(source)?;
    match line_with('\0', &text) {
        Some(line) => Err(ReadError::Nul { line }),
        None => Ok(text),
    }
}

/// For text that is passed on and never parsed, in which a NUL does no harm.
pub(crate) fn read_prose(path: &Path) -> Result<String, ReadError> {
    decode(File::open(path)?)
}

fn decode(source: impl Read) -> Result<String, ReadError> {
    let mut bytes = Vec::new();
    if source.take(REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes)? > REQUEST_BYTES {
        return Err(ReadError::TooLarge);
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = with_unix_lines(&text);
    if malformed {
        let line = line_with(char::REPLACEMENT_CHARACTER, &text).unwrap_or(1);
        return Err(ReadError::Malformed { line, encoding: encoding.name() });
    }
    Ok(text)
}

/// Also drops what some editors put round the lines: a second byte order mark, or DOS's Ctrl-Z.
fn with_unix_lines(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').trim_end_matches('\x1a');
    lines.replace("\r\n", "\n").replace('\r', "\n")
}

fn line_with(wanted: char, text: &str) -> Option<usize> {
    text.lines().position(|line| line.contains(wanted)).map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::saved_forms;

    #[test]
    fn every_form_that_an_editor_saves_gives_the_same_text() {
        let text = "café 日本語 🦀\n\nend\n";
        for (form, bytes) in saved_forms(text) {
            assert_eq!(read_from(&bytes[..]).unwrap(), text, "{form}");
        }
        assert_eq!(read_from(&b"a\rb\r\n\x1a"[..]).unwrap(), "a\nb\n");
    }

    #[test]
    fn bytes_that_are_not_text_are_refused_with_their_line_and_the_fix() {
        let cases: [(&[u8], &str); 4] = [
            (b"a\r\ncaf\xe9\r\n", "line 2 is not UTF-8; save the file as UTF-8"),
            (b"\xff\xfea\0\n\0b", "line 2 is not UTF-16LE; save the file as UTF-8"),
            (b"\xfe\xff\xd8\x00\0a", "line 1 is not UTF-16BE; save the file as UTF-8"),
            (b"a\0=\0b\0", "UTF-16 with no byte order mark; save it as UTF-8"),
        ];
        for (bytes, expected) in cases {
            let error = read_from(bytes).unwrap_err().to_string();
            assert!(error.ends_with(expected), "{error}");
        }
    }

    #[test]
    fn an_endless_file_is_refused_with_the_limit() {
        let error = read_from(io::repeat(b' ')).unwrap_err();
        assert_eq!(error.to_string(), "the file is over the limit of 64 MiB; split it");
    }
}
