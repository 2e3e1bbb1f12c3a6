//! A promise that the engine has broken.

use std::fmt::{self, Display};

pub(crate) type Result<T = ()> = std::result::Result<T, Breach>;

/// What went wrong, in words, with where and when.
#[derive(Debug, PartialEq, Eq)]
pub struct Breach(pub(crate) String);

impl Breach {
    pub(crate) fn of<T>(what: impl Display) -> Result<T> {
        Err(Self(what.to_string()))
    }
}

impl Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) fn ensure(holds: bool, breach: impl FnOnce() -> String) -> Result {
    if holds { Ok(()) } else { Breach::of(breach()) }
}
