//! Every decision that Reveille makes about a worker, a task, its delivery or an account.
//!
//! This crate has no clock, no I/O and no randomness. It does not know what a process, a database
//! or an agent's protocol is: [`Observation`]s come in, and [`Action`]s and [`Event`]s go out.
//!
//! Two rules of the product are types here. An agent can be signalled only with a [`Warrant`],
//! which no other crate can issue, and a worker can wait only by returning a [`Hold`], which cannot
//! be built without its remedy, its wake-up and its escalation.
//!
//! This crate is internal to Reveille. It was never offered as a library, and any release may change
//! it. The exception is those of its types that `reveille-api` exposes, which change only as that
//! crate's own do.
//!
//! # Words
//!
//! | Word | Its one meaning |
//! |---|---|
//! | order | What a person or an agent asks of the fleet. It is obeyed, or gets a [`Refusal`]. |
//! | action | What a worker has its caller do, to its agent or as an errand. |
//! | project | A directory with queues of its own. A task stays in the one that it was added to. |
//! | turn | One stretch of an agent's work. |
//! | launch | One run of a worker's agent. |
//! | lease | One claim of a task by a worker. An attempt at a task may span many. |
//! | hold | Any reason for not progressing, with what will end it. |
//! | gate | What must let work through: an account's, for a turn, or one of a delivery's. |
//! | canary | The one worker that tries for all those of a held account. |
//! | rest | A hold on an account that a person has planned, and in which nothing is wrong. |
//! | feedback | Why finished work goes back to its agent. |
//! | concern | Something that a reviewer of finished work would want to know first. |
//! | candidate | The base's tip with the work of a batch of tasks on it. |
//! | remark | What a person who may write to the repository has said on a pull request. |
//! | checker | A runner of errands that has a workspace and no agent. |
//! | record | The stored form of a task, a worker or an account. |

pub mod account;
pub mod action;
pub mod breaker;
pub mod concern;
pub mod delivery;
pub mod dispatch;
pub mod errand;
pub mod event;
pub mod forge;
pub mod gist;
pub mod health;
pub mod hours;
pub mod id;
pub mod limits;
mod merge_queue;
pub mod money;
pub mod night;
pub mod observation;
pub mod project;
pub mod proposal;
pub mod record;
pub mod refusal;
pub mod remedy;
pub mod rest;
pub mod schedule;
pub mod settings;
pub mod source;
pub mod task;
pub mod text;
pub mod time;
pub mod transcript;
pub mod usage;
pub mod worker;

pub use account::Account;
pub use action::{Action, Warrant};
pub use event::{Event, Kind, Log};
pub use id::{
    AccountName, AgentName, CommitId, ConversationId, LaunchId, Lease, ModelName, ProjectName,
    QueueName, SourceName, TaskId, TreeId, WorkerName,
};
pub use money::{Tokens, Usd};
pub use observation::Observation;
pub use refusal::Refusal;
pub use remedy::Hold;
pub use settings::Settings;
pub use task::{Task, TaskState};
pub use time::{Alarm, Timestamp};
pub use worker::{Worker, WorkerState};

/// An enum that [`words!`] has made.
pub trait Words: std::str::FromStr<Err = String> {
    const WORDS: &[&str];
}

/// Defines an enum whose variants each have one public word, used in JSON, config and messages.
///
/// Its `FromStr` fails with a `String`. `reveille-api` exposes several of these enums, and a
/// program that parses one may depend on that type.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$each])* #[serde(rename = $word)] $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl $crate::Words for $name {
            const WORDS: &[&str] = &[$($word,)+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|each| each.as_str() == word);
                found.ok_or_else(|| $crate::text::suggest(word, [$($word,)+]))
            }
        }
    };
}
