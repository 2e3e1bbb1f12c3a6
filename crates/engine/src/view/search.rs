//! Finding tasks among all that are stored.

use reveille_api::{Error, Search, view};
use reveille_core::TaskId;
use reveille_store::TaskFilter;

use super::{Reader, Result, no_project};

const PAGE: usize = 50;
const MOST_WORDS: usize = 16;
const TEXT_BYTES: usize = 1024;

impl Reader<'_> {
    pub(super) fn search(&self, search: Search) -> Result<view::Search> {
        let Search { text, state, project, concerns, before } = search;
        let words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
        if words.len() > MOST_WORDS || text.len() > TEXT_BYTES {
            let why = format!(
                "a search has at most {MOST_WORDS} words and {TEXT_BYTES} bytes; use fewer"
            );
            return Err(Error::invalid(why).into());
        }
        let projects = &self.settings()?.projects;
        let mut queues = None;
        if let Some(name) = &project {
            projects.named(name.as_str()).ok_or_else(|| no_project(name.as_str(), projects))?;
            let all = self.store.counts()?.into_keys();
            queues = Some(all.filter(|queue| projects.name_of(queue) == *name).collect());
        }
        let concerns = Some(concerns).filter(|kinds| !kinds.is_empty());
        let filter = TaskFilter { words, state, queues, concerns, before, limit: PAGE + 1 };
        let mut found = self.store.search(&filter)?;
        let next = found.get(PAGE).map(|_| found[PAGE - 1].id);
        found.truncate(PAGE);

        let named = text.trim().trim_start_matches('#').parse::<TaskId>().ok();
        found.retain(|task| Some(task.id) != named);
        if let Some(id) = named.filter(|_| before.is_none()) {
            let before = Some(TaskId(id.0.saturating_add(1)));
            let nearest =
                self.store.search(&TaskFilter { words: Vec::new(), before, limit: 1, ..filter })?;
            found.splice(..0, nearest.into_iter().filter(|task| task.id == id));
        }
        let tasks = found.iter().map(|task| self.task(task, true)).collect::<Result<_>>()?;
        Ok(view::Search { tasks, next })
    }
}
