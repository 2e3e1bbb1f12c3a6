//! Records that do not decode. One of them fails no query.
//!
//! A query passes over it, or gives a stand-in, and its transaction keeps a note of it. Whoever
//! writes to the store can then set it aside, and put something sound in its place.

use std::fmt;

use reveille_core::{AccountName, TaskId, WorkerName};

/// Which record is meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Task(TaskId),
    Worker(WorkerName),
    Account(AccountName),
    Fact(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub key: Key,
    pub why: String,
    /// The record as it was found.
    pub text: String,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(id) => write!(f, "task {id}"),
            Self::Worker(name) => write!(f, "worker {name}"),
            Self::Account(name) => write!(f, "account {name}"),
            Self::Fact(name) => write!(f, "the fleet's {}", name.trim_end()),
        }
    }
}
