//! Taking typed values out of a TOML table, so that each mistake has a place and a suggestion.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reveille_core::text::suggest;
use reveille_core::time::{parse_span, span_in_words};
use reveille_core::{Usd, Words};
use serde_json::{Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::Error;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) path: &'a Path,
    pub(crate) text: &'a str,
    /// Is told of each key that is asked for.
    pub(crate) schema: Option<&'a RefCell<Value>>,
}

impl Source<'_> {
    pub(crate) fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        Error::at(self.path, self.text, offset, message)
    }

    /// A path as the config wrote it: relative to the config, or with `~/` to the home directory.
    pub(crate) fn resolve(&self, written: &str) -> PathBuf {
        let in_home =
            written.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.path.with_file_name("").join(written)).components().collect()
    }
}

/// A table. Asking for a key is what makes it a known one.
pub(crate) struct Section<'a> {
    pub(crate) source: Source<'a>,
    /// How messages name it, such as `[worker.builder]`.
    title: String,
    /// Its place in the schema, as a JSON pointer.
    pointer: String,
    pub(crate) offset: usize,
    table: Option<&'a DeTable<'a>>,
    known: Vec<&'static str>,
}

impl<'a> Section<'a> {
    pub(crate) fn root(source: Source<'a>, table: &'a DeTable<'a>) -> Self {
        Self {
            source,
            title: "the config".to_owned(),
            pointer: String::new(),
            offset: 0,
            table: Some(table),
            known: Vec::new(),
        }
    }

    /// An error that points at `key`'s value, or at the table if the key is absent.
    pub(crate) fn error(&self, key: &str, message: impl Into<String>) -> Error {
        let value = self.table.and_then(|table| table.get(key));
        self.source.error(value.map_or(self.offset, |value| value.span().start), message)
    }

    fn describe(&self, place: &str, shape: Value) {
        self.source.schema.iter().for_each(|schema| {
            crate::schema::put(
                &mut schema.borrow_mut(),
                &format!("{}{place}", self.pointer),
                &shape,
            )
        });
    }

    fn get<T>(
        &mut self,
        key: &'static str,
        wanted: &str,
        shape: Value,
        read: impl FnOnce(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        self.describe(&format!("/properties/{key}"), shape);
        let Some(value) = self.table.and_then(|table| table.get(key)) else { return Ok(None) };
        let wrong = || {
            self.error(key, format!("`{key}` in {} has a wrong value", self.title))
                .help(format!("it must be {wanted}"))
        };
        read(value.get_ref()).map(Some).ok_or_else(wrong)
    }

    pub(crate) fn string(&mut self, key: &'static str) -> Result<Option<String>> {
        self.get(key, "a string, in quotes", json!({"type": "string"}), string)
    }

    pub(crate) fn strings(&mut self, key: &'static str) -> Result<Option<Vec<String>>> {
        let wanted = "a list of strings, such as [\"one\", \"two\"]";
        self.get(key, wanted, json!({"type": "array", "items": {"type": "string"}}), |value| {
            value.as_array()?.iter().map(|each| string(each.get_ref())).collect()
        })
    }

    /// A program and its arguments. A program named by a path is relative to the config.
    pub(crate) fn command(&mut self, key: &'static str) -> Result<Option<Vec<String>>> {
        let Some(mut words) = self.strings(key)? else { return Ok(None) };
        match words.first_mut().filter(|program| !program.is_empty()) {
            Some(program) if program.contains('/') => {
                *program = self.source.resolve(program).display().to_string()
            }
            Some(_) => {}
            None => {
                return Err(self
                    .error(key, format!("`{key}` names no program"))
                    .help("write it like [\"./run.sh\", \"--fast\"]"));
            }
        }
        Ok(Some(words))
    }

    pub(crate) fn boolean(&mut self, key: &'static str) -> Result<Option<bool>> {
        self.get(key, "true or false, without quotes", json!({"type": "boolean"}), DeValue::as_bool)
    }

    pub(crate) fn number(
        &mut self,
        key: &'static str,
        range: RangeInclusive<u32>,
    ) -> Result<Option<u32>> {
        let wanted =
            format!("a whole number from {} to {}, without quotes", range.start(), range.end());
        self.get(
            key,
            &wanted,
            json!({"type": "integer", "minimum": range.start(), "maximum": range.end()}),
            |value| integer(value).filter(|number| range.contains(number)),
        )
    }

    pub(crate) fn signed(&mut self, key: &'static str) -> Result<Option<i32>> {
        self.get(key, "a whole number, without quotes", json!({"type": "integer"}), |value| {
            value.as_integer()?.as_str().parse().ok()
        })
    }

    pub(crate) fn dollars(&mut self, key: &'static str) -> Result<Option<Usd>> {
        self.get(
            key,
            "a number of US dollars above zero, such as 2.50",
            json!({"type": "number", "exclusiveMinimum": 0}),
            |value| {
                let dollars = value.as_float().map_or_else(
                    || integer(value).map(f64::from),
                    |float| float.as_str().parse().ok(),
                );
                dollars.filter(|dollars| dollars.is_finite() && *dollars > 0.0).map(Usd::from)
            },
        )
    }

    pub(crate) fn span(&mut self, key: &'static str, least: Duration) -> Result<Option<Duration>> {
        let Some(text) = self.get(
            key,
            "a duration in quotes, such as \"30s\" or \"10m\"",
            json!({"type": "string", "examples": ["30s", "10m", "1h30m"]}),
            string,
        )?
        else {
            return Ok(None);
        };
        let span = parse_span(&text).map_err(|why| {
            self.error(key, format!("`{key}` has a wrong value")).help(why.to_string())
        })?;
        if span < least {
            return Err(self
                .error(key, format!("`{key}` is too short"))
                .help(format!("the least is {}", span_in_words(least))));
        }
        Ok(Some(span))
    }

    pub(crate) fn choices(&self, key: &str, words: &[&str]) {
        self.describe(&format!("/properties/{key}"), json!({"enum": words}));
    }

    pub(crate) fn word<T: Words>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.choices(key, T::WORDS);
        let Some(word) = self.string(key)? else { return Ok(None) };
        word.parse()
            .map(Some)
            .map_err(|help| self.error(key, format!("`{key}` cannot be {word:?}")).help(help))
    }

    pub(crate) fn section(&mut self, key: &'static str) -> Result<Self> {
        let table = self.get(
            key,
            &format!("a table, such as [{key}]"),
            crate::schema::table(),
            DeValue::as_table,
        )?;
        let offset = self
            .table
            .and_then(|table| table.get(key))
            .map_or(self.offset, |value| value.span().start);
        Ok(Self {
            source: self.source,
            title: format!("[{key}]"),
            pointer: format!("{}/properties/{key}", self.pointer),
            offset,
            table,
            known: Vec::new(),
        })
    }

    /// The tables `[key.NAME]`, each with its name.
    pub(crate) fn named(&mut self, key: &'static str) -> Result<Vec<(&'a str, Self)>> {
        let source = self.source;
        let each =
            |(name, value): (&'a Spanned<std::borrow::Cow<'a, str>>, &'a Spanned<DeValue<'a>>)| {
                let (offset, name) = (name.span().start, name.get_ref().as_ref());
                let Some(table) = value.get_ref().as_table() else {
                    let error = source.error(offset, format!("`{name}` is directly under [{key}]"));
                    return Err(error.help(format!(
                        "each {key} has a table with its name, such as [{key}.main]"
                    )));
                };
                check_name(name).map_err(|help| {
                    source.error(offset, format!("{name:?} cannot name a {key}")).help(help)
                })?;
                Ok((
                    name,
                    Self {
                        source,
                        title: format!("[{key}.{name}]"),
                        pointer: format!("/properties/{key}/additionalProperties"),
                        offset,
                        table: Some(table),
                        known: Vec::new(),
                    },
                ))
            };
        let all = self.section(key)?;
        all.describe("/additionalProperties", crate::schema::table());
        all.table.into_iter().flatten().map(each).collect()
    }

    pub(crate) fn variables(&mut self, key: &'static str) -> Result<Vec<(String, String)>> {
        let table = self.get(
            key,
            "a table, such as { NAME = \"value\" }",
            json!({"type": "object", "additionalProperties": {"type": "string"}}),
            DeValue::as_table,
        )?;
        let each = |(name, value): (&Spanned<std::borrow::Cow<str>>, &Spanned<DeValue>)| {
            let text = string(value.get_ref()).filter(|_| crate::env_file::is_name(name.get_ref()));
            let wrong = || {
                self.source.error(
                    name.span().start,
                    format!("`{}` is not a variable with a string value", name.get_ref()),
                )
            };
            Ok((
                name.get_ref().to_string(),
                text.ok_or_else(|| wrong().help("write it as NAME = \"value\""))?,
            ))
        };
        table.into_iter().flatten().map(each).collect()
    }

    /// Refuses any key that was not asked for.
    pub(crate) fn finish(&self) -> Result<()> {
        let mut keys = self.table.into_iter().flat_map(|table| table.keys());
        let Some(key) = keys.find(|key| !self.known.contains(&key.get_ref().as_ref())) else {
            return Ok(());
        };
        let error = self
            .source
            .error(key.span().start, format!("unknown key {:?} in {}", key.get_ref(), self.title));
        Err(error.help(suggest(key.get_ref(), self.known.iter().copied())))
    }
}

/// Names become directories and arguments, and must not be taken for a task's id.
pub(crate) fn check_name(name: &str) -> std::result::Result<(), &'static str> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    let fits = plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic());
    fits.then_some(())
        .ok_or("a name is a letter, then up to 63 letters, digits, dots, dashes or underscores")
}

fn string(value: &DeValue) -> Option<String> {
    value.as_str().filter(|text| !text.contains('\0')).map(str::to_owned)
}

fn integer(value: &DeValue) -> Option<u32> {
    let integer = value.as_integer()?;
    u32::from_str_radix(integer.as_str(), integer.radix()).ok()
}
