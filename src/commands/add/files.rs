//! `add --file`: a file that is a task's text, or that goes with it.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use reveille_api::Home;
use reveille_config::text_file;
use reveille_core::limits::REQUEST_BYTES;
use reveille_core::text::digest;

use crate::exit::{Exit, Result};

/// A longer text is better read by the agent when it needs it.
const QUOTED_BYTES: usize = 64 * 1024;

/// With no `text`, the first file is the text. Each file is taken as it is now, since the task may run hours later.
pub(super) fn with_files(
    text: Option<String>,
    mut files: &[PathBuf],
    home: &Home,
) -> Result<String> {
    let unreadable = |path: &Path, why: &dyn std::fmt::Display| {
        Exit::usage(format!("{}: {why}", path.display()))
    };
    let mut parts = Vec::from_iter(text);
    if let Some(first) = parts.is_empty().then(|| files.split_off_first()).flatten() {
        parts.push(text_file::read(first).map_err(|why| unreadable(first, &why))?);
    }
    for path in files {
        let mut bytes = Vec::new();
        let read = fs::File::open(path)
            .and_then(|file| file.take(REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(|why| unreadable(path, &why))? > REQUEST_BYTES {
            return Err(unreadable(path, &text_file::ReadError::TooLarge));
        }
        let name = path.file_name().unwrap_or_default();
        parts.push(
            match text_file::read_from(&bytes[..]).ok().filter(|text| text.len() <= QUOTED_BYTES) {
                Some(text) => format!(
                    "This is the file {}:\n\n<file>\n{}\n</file>",
                    name.display(),
                    text.trim_end()
                ),
                None => {
                    let dir = home.files().join(format!("{:016x}", digest(&bytes)));
                    home.create()?;
                    fs::create_dir_all(&dir).and_then(|()| fs::write(dir.join(name), bytes))?;
                    format!("This file goes with the task: {}", dir.join(name).display())
                }
            },
        );
    }
    Ok(parts.join("\n\n"))
}
