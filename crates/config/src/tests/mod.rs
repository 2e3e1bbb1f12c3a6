//! Tests of whole configs. None needs a program to be installed.

mod file_forms;
mod forges;
mod harness;
mod meaning;
mod mistakes;
mod projects;
mod released;
mod sandbox;
mod services;
mod starters;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Config, FILE_NAME, MissingPaths, Result};

/// Three lines, so what a test adds to it begins on line 4.
const WORKER: &str = "[worker.w]\nagent = \"command\"\ncommand = [\"./task\"]\n";

/// A temporary directory that has the program of [`WORKER`].
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::set_permissions(project.write("task", ""), fs::Permissions::from_mode(0o700)).unwrap();
        project
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    fn load(&self, config: impl AsRef<[u8]>) -> Result<Config> {
        Config::load(&self.write(FILE_NAME, config), MissingPaths::Refuse)
    }
}

/// Reads a config as if it were in `/fleet`, where none of what it names has to exist.
fn parse(text: &str) -> Result<Config> {
    Config::parse(Path::new("/fleet/reveille.toml"), text, MissingPaths::Allow)
}

/// `text` in each encoding, with each kind of line ending.
pub(crate) fn saved_forms(text: &str) -> Vec<(String, Vec<u8>)> {
    let mut forms = Vec::new();
    for (ending, text) in [("LF", text.to_owned()), ("CRLF", text.replace('\n', "\r\n"))] {
        let marked = format!("\u{feff}{text}");
        let encodings = [
            ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            ("UTF-8 with a mark", marked.into_bytes()),
            ("UTF-8", text.into_bytes()),
        ];
        forms.extend(encodings.map(|(encoding, bytes)| (format!("{encoding}, {ending}"), bytes)));
    }
    forms
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
