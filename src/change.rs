//! A task's change in git, as `diff`, `review`, `revert` and the page read it.

use std::path::PathBuf;

use reveille_api::view::{Choice, Details, LaterTask, Verb};
use reveille_api::{Error, Home, Query};
use reveille_core::errand::Landing;
use reveille_core::{TaskId, TaskState};
use reveille_daemon::changes::TaskChange;
use reveille_errands::{ChangeReader, Found};
use serde::Serialize;

use crate::fleet::Fleet;

type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Change {
    pub(crate) reader: ChangeReader,
    pub(crate) found: Found,
}

impl Change {
    /// `None` if the task has no work in git so far.
    pub(crate) fn of(details: &Details, home: &Home) -> Result<Option<Self>> {
        let Some(change) = details.change.clone() else { return Ok(None) };
        let change = TaskChange::open(change, home)?;
        Ok(change.find()?.map(|found| Self { reader: change.reader, found }))
    }

    /// What it has changed since it was `earlier`. `None` if that is no other version, or has gone.
    pub(crate) fn since(&self, earlier: Option<&Landing>) -> Result<Option<Landing>> {
        let Some(earlier) = earlier.filter(|earlier| earlier.new != self.found.commits.new) else {
            return Ok(None);
        };
        self.reader.between(earlier, &self.found.commits).map_err(Error::refused)
    }
}

/// What can be done with a task whose change cannot be read. Work is not approved unread.
pub(crate) fn choices_unread(details: &Details) -> Vec<Choice> {
    let is_of_work = details.change.as_ref().is_some_and(|change| change.is_final);
    details.choices.iter().filter(|its| !is_of_work || its.verb != Verb::Approve).cloned().collect()
}

/// A later task that may rely on the landed work of another.
#[derive(Debug, Serialize)]
pub(crate) struct Dependent {
    pub(crate) id: TaskId,
    pub(crate) state: TaskState,
    pub(crate) title: String,
    pub(crate) comes_after: bool,
    /// Those that both have changed.
    pub(crate) files: Vec<PathBuf>,
}

impl Dependent {
    pub(crate) fn all_of(details: &Details, fleet: &mut Fleet) -> Result<Vec<Self>> {
        let is_landed = details.task.work.as_ref().is_some_and(|work| work.landed);
        let change = is_landed.then(|| Change::of(details, &fleet.home)).transpose()?.flatten();
        let Some(Change { reader, found }) = change else { return Ok(Vec::new()) };
        let later: Vec<LaterTask> = fleet.query(Query::LaterTasks(details.task.id))?;
        let landings = Vec::from_iter(later.iter().filter_map(|task| task.landing.clone()));
        let mut shared =
            reader.shared_files(&found.commits, &landings).map_err(Error::refused)?.into_iter();
        let dependent = |LaterTask { id, state, title, comes_after, landing }| {
            let files = landing.and_then(|_| shared.next()).unwrap_or_default();
            (comes_after || !files.is_empty()).then_some(Self {
                id,
                state,
                title,
                comes_after,
                files,
            })
        };
        Ok(later.into_iter().filter_map(dependent).collect())
    }

    /// Such as "comes after it, and changed src/a.rs too".
    pub(crate) fn why(&self) -> String {
        let files = self.files.first().map(|first| match self.files.len() {
            1 => format!("changed {} too", first.display()),
            count => format!("changed {} and {} more of its files too", first.display(), count - 1),
        });
        let after = self.comes_after.then(|| "comes after it".to_owned());
        Vec::from_iter(after.into_iter().chain(files)).join(", and ")
    }
}
