//! A parsed TOML file that remembers where each key is, so that an error can point at it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Error, Result, paths};

pub(crate) struct Document<'a> {
    pub(crate) path: &'a Path,
    text: &'a str,
    root: DeValue<'a>,
}

impl<'a> Document<'a> {
    pub(crate) fn parse(path: &'a Path, text: &'a str) -> Result<Self> {
        match DeTable::parse(text) {
            Ok(root) => Ok(Self { path, text, root: DeValue::Table(root.into_inner()) }),
            Err(error) => {
                let help = syntax_help(text, error.span().map_or(0, |span| span.start));
                Err(Self::toml_error(path, text, error).help(help))
            }
        }
    }

    pub(crate) fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        deserialize(self.root.clone())
            .map_err(|error| Self::toml_error(self.path, self.text, error))
    }

    fn toml_error(path: &Path, text: &str, mut error: toml::de::Error) -> Error {
        // With its input, the error would print the line to whoever follows the chain of sources.
        error.set_input(None);
        let offset = error.span().map_or(0, |span| span.start);
        Error::at(path, text, offset, format!("this is not TOML: {}", error.message()))
            .caused_by(error)
    }

    pub(crate) fn root(&self) -> Place<'_> {
        Place {
            document: self,
            keys: Vec::new(),
            value: Some(&self.root),
            key_offset: 0,
            value_offset: 0,
        }
    }
}

/// Text that was pasted from a page or a chat brings mistakes that are hard to see.
fn syntax_help(text: &str, offset: usize) -> &'static str {
    let line_start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |end| end + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    if line.trim_start().starts_with("```") {
        "remove this line, which is Markdown's fence round a block of code"
    } else if line.contains('\u{a0}') {
        "this line has a no-break space; replace it with a plain one"
    } else if line.contains(['“', '”', '‘', '’']) && !line.contains(['"', '\'']) {
        "this line has curly quotes; use straight ones"
    } else {
        "look for a missing quote, bracket or `=`, or a key that is given twice"
    }
}

/// Where a key is in a document, such as `worker.builder.count`. The place of a key that is not
/// there is that of the table which lacks it.
#[derive(Clone)]
pub(crate) struct Place<'a> {
    document: &'a Document<'a>,
    /// From the top of the document down to this key.
    keys: Vec<&'a str>,
    value: Option<&'a DeValue<'a>>,
    key_offset: usize,
    value_offset: usize,
}

impl<'a> Place<'a> {
    pub(crate) fn key(&self) -> &'a str {
        self.keys.last().copied().unwrap_or_default()
    }

    pub(crate) fn value(&self) -> Option<&'a DeValue<'a>> {
        self.value
    }

    /// The place of `key` in this table.
    pub(crate) fn at(&self, key: &'a str) -> Self {
        let entry = self.value.and_then(|value| value.as_table()?.get_key_value(key));
        Self {
            document: self.document,
            keys: [&self.keys[..], &[key]].concat(),
            value: entry.map(|(_, value)| value.get_ref()),
            key_offset: entry.map_or(self.key_offset, |(key, _)| key.span().start),
            value_offset: entry.map_or(self.key_offset, |(_, value)| value.span().start),
        }
    }

    /// The place of each key in this table, from the top of the file down.
    pub(crate) fn entries(&self) -> Vec<Self> {
        let keys = self.value.and_then(DeValue::as_table).into_iter().flat_map(DeTable::keys);
        let mut entries: Vec<Self> = keys.map(|key| self.at(key.get_ref())).collect();
        entries.sort_by_key(|entry| entry.key_offset);
        entries
    }

    /// An error that points at the value.
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.document.path, self.document.text, self.value_offset, message)
    }

    /// An error that points at the key.
    pub(crate) fn key_error(&self, message: impl Into<String>) -> Error {
        Error::at(self.document.path, self.document.text, self.key_offset, message)
    }

    /// What a path that is written here refers to.
    pub(crate) fn resolve(&self, written: &str) -> PathBuf {
        paths::resolve(self.document.path, written)
    }

    /// Deserializes the document as if this key were the only one in it.
    pub(crate) fn deserialize_alone<T: DeserializeOwned>(&self) -> Result<T, toml::de::Error> {
        let value = self.value.cloned().unwrap_or(DeValue::Table(DeTable::new()));
        deserialize(self.keys.iter().rfold(value, |inner, key| {
            let entry = (Spanned::new(0..0, (*key).into()), Spanned::new(0..0, inner));
            DeValue::Table(DeTable::from_iter([entry]))
        }))
    }
}

/// How a message names the table here, such as `[worker.builder]`.
impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.keys.is_empty() {
            f.write_str("the config")
        } else {
            write!(f, "[{}]", self.keys.join("."))
        }
    }
}

pub(crate) fn deserialize<T: DeserializeOwned>(value: DeValue) -> Result<T, toml::de::Error> {
    T::deserialize(Spanned::new(0..0, value).into_deserializer())
}
