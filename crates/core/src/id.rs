//! Names and numbers that must not be mistaken for one another.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

macro_rules! name {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name!(
    /// Outlives every process, and owns its claims.
    WorkerName
);
name!(ProjectName);
name!(
    /// With the prefix of its [project](crate::project), if that has one.
    QueueName
);
name!(SourceName);
name!(
    /// A model, as its agent names it.
    ModelName
);
name!(
/// A kind of agent, as the config names it.
AgentName
);
name!(
    /// What shares a login and a rate limit.
    AccountName
);
name!(
    /// The agent's own name for a conversation.
    ConversationId
);

name!(
    /// The full id of a commit in git.
    CommitId
);
name!(
    /// The full id of a tree in git. Commits that have the same files have the same tree.
    TreeId
);

impl Default for ProjectName {
    fn default() -> Self {
        "".into()
    }
}

impl WorkerName {
    /// Whether `name` is its own, or that of the table whose `count` made it.
    pub fn is_meant_by(&self, name: &str) -> bool {
        let is_numbered =
            |(stem, number): (&str, &str)| stem == name && number.parse::<u32>().is_ok();
        *self.0 == *name || self.0.rsplit_once('-').is_some_and(is_numbered)
    }
}

impl ModelName {
    pub const RULE: &str = "a model's name is one word of up to 200 characters, such as sonnet";

    /// It becomes an argument of an agent's program, so it must not pass for a flag.
    pub fn is_valid(&self) -> bool {
        let is_odd = |c: char| c.is_whitespace() || c.is_control();
        (1..=200).contains(&self.0.len()) && !self.0.starts_with('-') && !self.0.contains(is_odd)
    }
}

impl Default for QueueName {
    fn default() -> Self {
        "default".into()
    }
}

/// A string in JSON. Worker names begin with a letter, so one argument can take either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TaskId(pub u64);

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The error is a `String` because `reveille-api` exposes this type, and its users may depend on that.
impl FromStr for TaskId {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        // Stores count in signed integers.
        let number = id.parse::<i64>().ok().and_then(|number| u64::try_from(number).ok());
        number
            .map(Self)
            .ok_or_else(|| format!("{id:?} is not a task id; `reveille tasks` lists them"))
    }
}

impl From<TaskId> for String {
    fn from(id: TaskId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for TaskId {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        id.parse()
    }
}

/// One run of a worker's agent.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LaunchId(pub u64);

impl LaunchId {
    /// Moves on to the next id, and returns it.
    ///
    /// Ids start from the clock. If the store is deleted and a holder's journal is not, the launches
    /// in that journal are then older than any that the new store makes.
    pub(crate) fn advance(&mut self, now: Timestamp) -> Self {
        self.0 = self.0.saturating_add(1).max(now.as_millis().try_into().unwrap_or(0));
        *self
    }
}

/// One claim of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lease {
    pub task: TaskId,
    /// The fencing token, which grows with each claim.
    pub token: u64,
}
