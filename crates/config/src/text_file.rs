//! Text files as people really save them.

use std::io::Read;
use std::path::Path;

use reveille_core::limits::REQUEST_BYTES;

pub fn read(path: &Path) -> Result<String, String> {
    read_from(
        std::fs::File::open(path).map_err(|error| format!("the file cannot be read: {error}"))?,
    )
}

/// Takes UTF-8, or UTF-16 with a byte order mark, and gives lines that end in `\n`.
pub fn read_from(source: impl Read) -> Result<String, String> {
    let mut bytes = Vec::new();
    source
        .take(REQUEST_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("the file cannot be read: {error}"))?;
    if bytes.len() > REQUEST_BYTES {
        return Err(format!("the file is over the limit of {} MiB; split it", REQUEST_BYTES >> 20));
    }
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            format!(
                "line {} is not UTF-8; save the file as UTF-8",
                valid.split(|byte| *byte == b'\n').count()
            )
        })?,
    };
    // Editors for DOS end a file with Ctrl-Z.
    Ok(text
        .trim_start_matches('\u{feff}')
        .trim_end_matches('\x1a')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks();
    let text =
        char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| "the file is broken UTF-16; save it as UTF-8".to_owned())
}
