//! A repository's settings, as git sees them there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Git;
use super::call::{path_of, split_once, text_of};
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Config(Vec<Setting>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setting {
    /// In lower case, but for any part between the first dot and the last.
    pub(crate) key: String,
    pub(crate) value: Vec<u8>,
    /// Whether another repository of the same user could lack it.
    pub(crate) is_particular: bool,
}

impl Git {
    pub(crate) fn config(&self) -> Result<Config> {
        self.list_config(&["--includes"])
    }

    /// What its own file says, and no more.
    pub(crate) fn local_config(&self) -> Result<Config> {
        self.list_config(&["--local", "--no-includes"])
    }

    /// The `.gitmodules` among its files.
    pub(crate) fn submodule_config(&self) -> Result<Config> {
        if !self.dir.join(".gitmodules").is_file() {
            return Ok(Config::default());
        }
        match self.list_config(&["--no-includes", "--file", ".gitmodules"]) {
            // A file that a task has spoilt names no submodule, and is no fault of git's.
            Err(error) if error.says(&["bad config line"]) => Ok(Config::default()),
            listed => listed,
        }
    }

    fn list_config(&self, options: &[&str]) -> Result<Config> {
        let list = ["config", "--list", "-z", "--show-scope", "--show-origin"];
        let output = self.call(&list).args(options).bytes()?;
        let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
        let (mut settings, mut includer) = (Vec::<Setting>::new(), None);
        for &[scope, origin, entry] in fields.as_chunks().0 {
            if origin.starts_with(b"command line") {
                continue;
            }
            let (key, value) = split_once(entry, b'\n').unwrap_or((entry, b"true"));
            let key = text_of(key);
            // What a conditional include brings in is listed after it, until its own file goes on.
            includer = includer.filter(|includer| *includer != origin);
            let is_particular = matches!(scope, b"local" | b"worktree")
                || includer.is_some()
                || settings.iter().any(|earlier| earlier.is_particular && earlier.key == key);
            if key.starts_with("includeif.") {
                includer = includer.or(Some(origin));
            }
            settings.push(Setting { key, value: value.to_owned(), is_particular });
        }
        Ok(Config(settings))
    }
}

impl Config {
    pub(crate) fn settings(&self) -> &[Setting] {
        &self.0
    }

    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.value(key).map(text_of)
    }

    pub(crate) fn path(&self, key: &str) -> Option<PathBuf> {
        let path = path_of(self.value(key)?);
        Some(match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path,
        })
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        let is_false = |value: &str| matches!(value, "" | "0" | "false" | "no" | "off");
        self.text(key).is_some_and(|value| !is_false(&value.to_lowercase()))
    }

    /// The settings that make Reveille the author of a commit, where git has nobody else.
    pub(super) fn missing_identity(&self) -> Vec<&'static str> {
        let has_email = self.value("user.email").is_some() || std::env::var_os("EMAIL").is_some();
        let name = self.value("user.name").is_none().then_some("user.name=Reveille");
        name.into_iter().chain((!has_email).then_some("user.email=reveille@localhost")).collect()
    }

    fn value(&self, key: &str) -> Option<&[u8]> {
        self.0.iter().rfind(|setting| setting.key == key).map(|setting| setting.value.as_slice())
    }
}

impl Setting {
    pub(crate) fn new(key: &str, value: impl Into<Vec<u8>>) -> Self {
        Self { key: key.to_owned(), value: value.into(), is_particular: true }
    }

    /// As it is written in a config file.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (section, name) = self.key.rsplit_once('.').unwrap_or_default();
        let header = match section.split_once('.') {
            Some((section, inner)) => [section.as_bytes(), &quoted(inner.as_bytes())].join(&b' '),
            None => section.into(),
        };
        [b"[", &header[..], b"]\n\t", name.as_bytes(), b" = ", &quoted(&self.value), b"\n"].concat()
    }
}

fn quoted(text: &[u8]) -> Vec<u8> {
    let escaped = text.iter().flat_map(|byte| match byte {
        b'"' | b'\\' => vec![b'\\', *byte],
        b'\n' => b"\\n".to_vec(),
        _ => vec![*byte],
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}
