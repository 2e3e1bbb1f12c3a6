//! A task's net change, as this crate is given it.

use std::collections::{BTreeMap, BTreeSet};

use crate::source::Language;

/// How a compiled program begins, on Linux and on macOS.
const PROGRAM_MAGIC: [&[u8]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];

/// Paths are relative to the top of the repository, with `/` between their parts.
#[derive(Debug, Default)]
pub struct Work {
    /// A file that has moved is here twice, as deleted and as added.
    pub changes: Vec<Change>,
    /// Every file that the task started with.
    pub start_paths: BTreeSet<String>,
    /// The text at the start of those for which [`crate::is_recipe_file`] holds.
    pub recipes: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Change {
    pub path: String,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

#[derive(Debug)]
pub struct Version {
    /// The same for any two files with the same bytes.
    pub id: String,
    pub bytes: u64,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    Program,
    Binary,
    /// It is a submodule, or there was too much to read.
    Unread,
}

impl Content {
    /// Only the name and the bytes decide, so that no setting of git's can hide a text.
    pub fn of(path: &str, bytes: &[u8]) -> Self {
        if PROGRAM_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
            return Self::Program;
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if !text.contains('\0') {
            Self::Text(text.into_owned())
        } else if Language::of(path, &text).is_some() {
            Self::Text(text.replace('\0', ""))
        } else {
            Self::Binary
        }
    }
}

impl Version {
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            Content::Program | Content::Binary | Content::Unread => None,
        }
    }
}

impl Change {
    pub(crate) fn old_text(&self) -> Option<&str> {
        self.old.as_ref()?.text()
    }

    pub(crate) fn new_text(&self) -> Option<&str> {
        self.new.as_ref()?.text()
    }

    /// The number of the first line that differs.
    pub(crate) fn first_line(&self) -> usize {
        let (old, new) = self.old_text().zip(self.new_text()).unwrap_or_default();
        old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count() + 1
    }

    /// The lines that only the new text has, each with its number.
    pub(crate) fn added_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let old: BTreeSet<&str> = self.old_text().unwrap_or_default().lines().collect();
        let lines = (1..).zip(self.new_text().unwrap_or_default().lines());
        lines.filter(move |(_, line)| !old.contains(line))
    }
}

/// The directory, which is empty at the top, and the name.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(crate) fn file_name(path: &str) -> &str {
    split_path(path).1
}

pub(crate) fn extension(path: &str) -> Option<&str> {
    file_name(path).rsplit_once('.').map(|(_, extension)| extension)
}
