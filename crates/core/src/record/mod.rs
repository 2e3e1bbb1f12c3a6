//! What is written to the store. A record is a format, apart from the types in memory.
//!
//! Each is a JSON object whose first field, `v`, is its version. One with no `v` is of version 1.
//! An older record is brought up to date as it is read, and saved in the newest form when it next
//! changes. To change a record's shape, add a function to its [`Record::UPGRADES`], and give the
//! store a new format so that older builds stay out.
//!
//! The records of a task, a worker, an account and a check are the plain structs in this module's files.
//! They use no type from the rest of the crate but those whose JSON is fixed for another reason:
//! ids, times and costs, and what the API, a holder, a bridge, an errand or a forge's client also reads.

pub(crate) mod account;
pub(crate) mod delivery;
mod mirror;
pub(crate) mod pull_request;
pub(crate) mod task;
mod v1;
mod v2;
pub(crate) mod worker;

pub(crate) use mirror::mirror;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Rewrites the fields of a record of one version as those of the next.
pub type Upgrade = fn(&mut Map<String, Value>);

/// A struct that is stored.
pub trait Record: Serialize + DeserializeOwned {
    /// The first takes version 1 to version 2, and so on. A released one is never edited.
    const UPGRADES: &[Upgrade] = &[];
    const VERSION: u64 = Self::UPGRADES.len() as u64 + 1;
}

/// Why a record cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not in the form that Reveille writes ({0})")]
    Malformed(#[from] serde_json::Error),
    #[error("it is of version {found}, and this Reveille reads versions 1 to {known}")]
    UnknownVersion { found: Value, known: u64 },
    #[error("it contradicts itself: {0}")]
    Inconsistent(&'static str),
}

pub fn encode<R: Record>(record: &R) -> Result<String, Error> {
    #[derive(Serialize)]
    struct Versioned<'a, R> {
        v: u64,
        #[serde(flatten)]
        record: &'a R,
    }
    Ok(serde_json::to_string(&Versioned { v: R::VERSION, record })?)
}

pub fn decode<R: Record>(text: &str) -> Result<R, Error> {
    // Nearly every record is as `encode` left it, and needs no tree of values to be built.
    let stated = text.strip_prefix(r#"{"v":"#).and_then(|rest| rest.split_once(','));
    if stated.is_some_and(|(version, _)| version.parse() == Ok(R::VERSION)) {
        return Ok(serde_json::from_str(text)?);
    }
    let mut fields: Map<String, Value> = serde_json::from_str(text)?;
    // Some records of version 1 are maps of users' names, and a user may have named something "v".
    let has_version = fields.get("v").is_some_and(|version| !version.is_object());
    let found = has_version.then(|| fields.remove("v")).flatten().unwrap_or(1.into());
    let upgrades = found
        .as_u64()
        .and_then(|version| R::UPGRADES.get(usize::try_from(version.checked_sub(1)?).ok()?..))
        .ok_or(Error::UnknownVersion { found, known: R::VERSION })?;
    upgrades.iter().for_each(|upgrade| upgrade(&mut fields));
    Ok(serde_json::from_value(fields.into())?)
}

impl Record for crate::Settings {}

impl<R: Record> Record for std::sync::Arc<R> {
    const UPGRADES: &[Upgrade] = R::UPGRADES;
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Timer {
        millis: u64,
    }

    impl Record for Timer {
        const UPGRADES: &[Upgrade] = &[
            |fields| {
                let seconds = fields.remove("length").unwrap_or_default();
                fields.insert("seconds".to_owned(), seconds);
            },
            |fields| {
                let seconds = fields.remove("seconds").and_then(|seconds| seconds.as_u64());
                fields.insert("millis".to_owned(), seconds.map(|seconds| seconds * 1000).into());
            },
        ];
    }

    #[test]
    fn a_record_of_each_older_version_goes_through_the_upgrades_that_follow_it() {
        let timer = Timer { millis: 2000 };
        assert_eq!(encode(&timer).unwrap(), r#"{"v":3,"millis":2000}"#);
        for text in [r#"{"length":2}"#, r#"{"v":2,"seconds":2}"#, r#"{"millis": 2000, "v": 3}"#] {
            assert_eq!(decode::<Timer>(text).unwrap(), timer, "{text}");
        }
    }

    #[test]
    fn a_record_of_an_unknown_version_is_refused_and_not_misread() {
        for version in ["4", "30", "0", "-1", r#""3""#] {
            let read = decode::<Timer>(&format!(r#"{{"v":{version},"millis":1}}"#));
            assert!(matches!(read, Err(Error::UnknownVersion { known: 3, .. })), "{read:?}");
        }
    }
}
