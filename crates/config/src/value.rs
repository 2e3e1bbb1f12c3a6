//! The types of values that are more than a plain string, number or list.
//!
//! A type's `title` ends the sentence "it must be …" in the error for a value of another type.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::time::Duration;

use reveille_core::time::{parse_span, span_in_words};
use reveille_core::{ModelName, Usd, Words};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::document::Place;

/// Why a value is refused. It must not quote one that could be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{problem}\n{help}")]
pub(crate) struct Invalid {
    /// What follows the key in a sentence, such as "is too short".
    pub(crate) problem: String,
    pub(crate) help: String,
}

impl Invalid {
    pub(crate) fn new(problem: impl Into<String>, help: impl ToString) -> Self {
        Self { problem: problem.into(), help: help.to_string() }
    }

    /// serde carries an error only as its text, from which this takes it back.
    pub(crate) fn from_message(message: &str) -> Option<Self> {
        message.split_once('\n').map(|(problem, help)| Self::new(problem, help))
    }
}

/// A length of time. The usual least is for timers, which would spin if they were any shorter.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(title = "a duration in quotes, such as \"30s\" or \"10m\"")]
#[schemars(extend("examples" = ["30s", "10m", "1h30m"]))]
pub(crate) struct Span<const LEAST_MILLIS: u64 = 10>(Duration);

pub(crate) type SpanOrZero = Span<0>;

impl<const LEAST_MILLIS: u64> TryFrom<String> for Span<LEAST_MILLIS> {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let span = parse_span(&text).map_err(|why| Invalid::new("has a wrong value", why))?;
        let least = Duration::from_millis(LEAST_MILLIS);
        if span < least {
            let help = format!("the least is {}", span_in_words(least));
            return Err(Invalid::new("is too short", help));
        }
        Ok(Self(span))
    }
}

impl<const LEAST_MILLIS: u64> From<Span<LEAST_MILLIS>> for Duration {
    fn from(span: Span<LEAST_MILLIS>) -> Self {
        span.0
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(!try_from, title = Self::WANTED, extend("exclusiveMinimum" = 0))]
pub(crate) struct Dollars(f64);

impl Dollars {
    const WANTED: &str = "a number of US dollars above zero, such as 2.50";
}

impl TryFrom<toml::Value> for Dollars {
    type Error = Invalid;

    fn try_from(value: toml::Value) -> Result<Self, Invalid> {
        let whole = || u32::try_from(value.as_integer()?).ok().map(f64::from);
        let dollars = value.as_float().or_else(whole);
        dollars.filter(|dollars| dollars.is_finite() && *dollars > 0.0).map(Self).ok_or_else(|| {
            Invalid::new("has a wrong value", format!("it must be {}", Self::WANTED))
        })
    }
}

impl From<Dollars> for Usd {
    fn from(dollars: Dollars) -> Self {
        dollars.0.into()
    }
}

/// A program and its arguments.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct CommandLine {
    program: String,
    args: Vec<String>,
}

impl CommandLine {
    /// A program that is looked for on `PATH`, with no arguments.
    pub(crate) fn named(program: &str) -> Self {
        Self { program: program.to_owned(), args: Vec::new() }
    }

    /// The program and its arguments. A program that is named by a path is relative to the config.
    pub(crate) fn resolve(&self, place: &Place) -> (String, Vec<String>) {
        let program = if self.program.contains('/') {
            place.resolve(&self.program).display().to_string()
        } else {
            self.program.clone()
        };
        (program, self.args.clone())
    }

    /// As [`Self::resolve`], in one list.
    pub(crate) fn words(&self, place: &Place) -> Vec<String> {
        let (program, args) = self.resolve(place);
        [vec![program], args].concat()
    }
}

impl TryFrom<Vec<String>> for CommandLine {
    type Error = Invalid;

    fn try_from(words: Vec<String>) -> Result<Self, Invalid> {
        match words.split_first() {
            Some((program, args)) if !program.is_empty() => {
                Ok(Self { program: program.clone(), args: args.to_vec() })
            }
            _ => Err(Invalid::new("names no program", "write it like [\"./run.sh\", \"--fast\"]")),
        }
    }
}

/// An HTTP or HTTPS URL. That of a webhook is a secret.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Url(pub(crate) String);

impl TryFrom<String> for Url {
    type Error = Invalid;

    fn try_from(url: String) -> Result<Self, Invalid> {
        let is_http = url.starts_with("http://") || url.starts_with("https://");
        if !is_http || url.contains(char::is_whitespace) {
            let help = "it must begin with https:// or http://, and have no spaces";
            return Err(Invalid::new("is not a URL", help));
        }
        Ok(Self(url))
    }
}

/// It is sent to other people's servers, so it may hold no secret. It ends in a slash.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct PageUrl(pub(crate) String);

impl TryFrom<String> for PageUrl {
    type Error = Invalid;

    fn try_from(url: String) -> Result<Self, Invalid> {
        let Url(url) = url.try_into()?;
        if url.contains(['?', '#', '@']) {
            let help = "leave out any token or password, and all from `?` or `#` on; the browser remembers the token";
            return Err(Invalid::new("is more than the page's address", help));
        }
        Ok(Self(format!("{}/", url.trim_end_matches('/'))))
    }
}

/// The name of a worker, a queue or the like.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Name(pub(crate) String);

impl Name {
    pub(crate) const RULE: &str =
        "a name is a letter, then up to 63 letters, digits, dots, dashes or underscores";

    /// Names become directories and arguments, and must not be taken for a task's id.
    pub(crate) fn is_valid(name: &str) -> bool {
        name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    }
}

impl TryFrom<String> for Name {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        if !Self::is_valid(&name) {
            return Err(Invalid::new("holds something that is not a name", Self::RULE));
        }
        Ok(Self(name))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Model(String);

impl Model {
    pub(crate) fn name(&self) -> ModelName {
        self.0.as_str().into()
    }
}

impl TryFrom<String> for Model {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        let model = Some(Self(name)).filter(|model| model.name().is_valid());
        model.ok_or_else(|| Invalid::new("does not name a model", ModelName::RULE))
    }
}

/// The schema of one of the core's enums, which have none of their own.
pub(crate) struct OneOf<T>(PhantomData<T>);

impl<T: Words> JsonSchema for OneOf<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": T::WORDS})
    }
}
