//! The directories that one fleet serves.
//!
//! Each project has its own queues, sources and schedules. Within the fleet their names begin with
//! the project's, as in `shop/default`. A task's queue so says which project it belongs to, and
//! counts, breakers and rules are kept apart with no further code.
//!
//! The names of a store's first project have no such prefix. That is how release 0.1.0 stored them,
//! so its tasks join that project without being rewritten.

use serde::{Deserialize, Serialize};

use crate::remedy::{Hold, Reason, Wake};
use crate::text::{clip, suggest};
use crate::{ProjectName, QueueName, Timestamp};

/// No name in a config can have this.
const SEPARATOR: char = '/';
/// A task's key can have any character that a person would type.
const KEY_SEPARATOR: char = '\u{1f}';

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Projects {
    pub all: Vec<Project>,
    /// That of the config which has the fleet's workers.
    pub own: Option<ProjectName>,
    /// The last of the added projects to have been that one. It is what `up` starts in any of them.
    pub lead: Option<ProjectName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub name: ProjectName,
    pub dir: String,
    /// `None` for a directory in which `run` was used with no config.
    pub config: Option<String>,
    pub is_first: bool,
    pub served: Served,
    pub problem: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Served {
    /// A person has added it.
    Always,
    /// Nobody has. Unless the fleet's config is there, its sources and schedules rest, and it is
    /// left out of the first start at which it has no unfinished task.
    ForItsTasks,
    /// It is only remembered, so that its stored tasks never pass for another's.
    No,
}

/// Why none of a project's tasks can start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    /// This is its directory, or one of its repositories.
    Gone(String),
    /// This is what is wrong with its config.
    Broken(String),
}

/// A name in the fleet, as its project's prefix and the name in that project's config.
pub fn split(name: &str) -> (Option<&str>, &str) {
    name.split_once(SEPARATOR).map_or((None, name), |(project, own)| (Some(project), own))
}

/// A task's key as it was given, from the one that is stored.
pub fn given_key<'a>(stored: &'a str, queue: &QueueName) -> &'a str {
    let rest = queue.prefix().and_then(|prefix| stored.strip_prefix(prefix));
    rest.and_then(|rest| rest.strip_prefix(KEY_SEPARATOR)).unwrap_or(stored)
}

/// The key to store, so that two projects can use the same one for different tasks.
pub fn stored_key(given: &str, queue: &QueueName) -> String {
    queue.prefix().map_or(given.to_owned(), |prefix| format!("{prefix}{KEY_SEPARATOR}{given}"))
}

impl QueueName {
    /// Two queues have the same one if they are in the same project.
    pub fn prefix(&self) -> Option<&str> {
        split(self.as_str()).0
    }

    /// Its name in its project's config.
    pub fn short(&self) -> Self {
        split(self.as_str()).1.into()
    }

    /// The queue of the same project that its config calls `short`.
    pub fn sibling(&self, short: &Self) -> Self {
        self.prefix()
            .map_or(short.clone(), |prefix| format!("{prefix}{SEPARATOR}{short}")[..].into())
    }
}

impl Project {
    /// The fleet's name for one of its queues, sources or schedules.
    pub fn qualify(&self, short: &str) -> String {
        if self.is_first { short.to_owned() } else { format!("{}{SEPARATOR}{short}", self.name) }
    }

    pub fn queue(&self, short: &QueueName) -> QueueName {
        self.qualify(short.as_str())[..].into()
    }

    /// Whether this is the fleet's name for something of its own.
    pub fn has(&self, name: &str) -> bool {
        split(name).0 == (!self.is_first).then_some(self.name.as_str())
    }

    /// Why its tasks cannot start, and what a person can do about that.
    pub fn obstacle(&self) -> Option<(String, String)> {
        let Self { name, dir, .. } = self;
        Some(match (&self.problem, self.served) {
            (_, Served::No) => (
                format!("the fleet does not serve project {name}"),
                format!("run reveille project add in {dir}"),
            ),
            (Some(Problem::Gone(path)), _) => (
                format!("{path}, of project {name}, does not exist"),
                format!(
                    "put it back; if the project has moved, run reveille project add --name {name} where it is now"
                ),
            ),
            (Some(Problem::Broken(why)), _) => (
                format!("the config of project {name} cannot be used: {why}"),
                "mend it, and run reveille reload".to_owned(),
            ),
            (None, Served::Always | Served::ForItsTasks) => return None,
        })
    }
}

impl Projects {
    pub fn named(&self, name: &str) -> Option<&Project> {
        self.all.iter().find(|project| project.name.as_str() == name)
    }

    pub fn at(&self, dir: &str) -> Option<&Project> {
        self.all.iter().find(|project| project.dir == dir)
    }

    pub fn own(&self) -> Option<&Project> {
        self.named(self.own.as_ref()?.as_str())
    }

    /// The project of a queue, a source or a schedule.
    pub fn of(&self, name: &str) -> Option<&Project> {
        self.all.iter().find(|project| project.has(name))
    }

    /// Empty only for a queue of a store that no config has yet been used with.
    pub fn name_of(&self, queue: &QueueName) -> ProjectName {
        let unlisted = || queue.prefix().unwrap_or_default().into();
        self.of(queue.as_str()).map_or_else(unlisted, |project| project.name.clone())
    }

    pub fn served(&self) -> impl Iterator<Item = &Project> {
        self.all.iter().filter(|project| project.served != Served::No)
    }

    pub fn are_many(&self) -> bool {
        self.served().count() > 1
    }

    /// The name by which a command finds a queue, wherever it is run.
    pub fn address_of(&self, queue: &QueueName) -> String {
        match self.are_many() {
            true => format!("{}{SEPARATOR}{}", self.name_of(queue), queue.short()),
            false => queue.short().to_string(),
        }
    }

    /// Whether it is more than a place where tasks were left.
    pub fn is_in_full_service(&self, project: &Project) -> bool {
        project.served == Served::Always || self.own.as_ref() == Some(&project.name)
    }

    /// Whether a queue, a source or a schedule must rest, because of its project.
    pub fn holds(&self, name: &str) -> bool {
        self.of(name)
            .is_some_and(|project| project.problem.is_some() || project.served == Served::No)
    }

    /// The hold on a task of this queue that has been queued since then.
    pub fn hold(&self, queue: &QueueName, since: Timestamp) -> Option<Hold> {
        let (why, fix) = self.of(queue.as_str())?.obstacle()?;
        let detail = format!("{why}\nTo end that, {fix}");
        Some(Hold {
            kind: Reason::Project,
            detail,
            since,
            wake: Wake::OnEvent,
            escalates_at: since,
        })
    }

    /// Adds those of `other` that are not among these.
    pub fn join(&mut self, other: impl IntoIterator<Item = Project>) {
        for project in other {
            let is_known =
                |known: &Project| known.has(&project.qualify("")) || known.name == project.name;
            if !self.all.iter().any(is_known) {
                self.all.push(project);
            }
        }
    }
}

pub fn no_such_project<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    format!("there is no project {:?}; {}", clip(name, 64), suggest(name, known))
}
