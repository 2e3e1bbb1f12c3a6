//! One task, for a person who is to decide about it; and the tasks that may depend on its work.

use std::collections::{BTreeMap, BTreeSet};

use reveille_api::view::{self, Choice, Verb};
use reveille_core::text::clip;
use reveille_core::{Kind, Task, TaskId, TaskState};
use reveille_store::{EventFilter, Page, Read};

use super::{PAGE, Reader, Result};
use crate::fleet::dependencies;
use crate::fleet::errands::share_a_repository;

const TITLE_BYTES: usize = 200;

/// The first line of a task's text, with a mark if that is cut.
pub(crate) fn title_of(id: TaskId, store: &dyn Read) -> reveille_store::Result<String> {
    let text = store.task_text(id, usize::MAX)?;
    Ok(clip(text.trim().lines().next().unwrap_or_default(), TITLE_BYTES).into_owned())
}

/// The revert of its work that is under way, or that has landed and has not itself been taken back.
pub(crate) fn standing_revert(
    task: &Task,
    store: &dyn Read,
) -> reveille_store::Result<Option<Task>> {
    let Some(revert) = task.reverted_in().map(|id| store.task(id)).transpose()?.flatten() else {
        return Ok(None);
    };
    let stands = match revert.landing() {
        Some(_) => standing_revert(&revert, store)?.is_none_or(|next| next.landing().is_none()),
        None => !revert.state().is_finished(),
    };
    Ok(stands.then_some(revert))
}

impl Reader<'_> {
    pub(super) fn details(&self, id: TaskId) -> Result<view::Details> {
        let (task, shown, settings) =
            (self.find(id)?, self.task_with_checks(id)?, self.settings()?);
        let (rules, outlook) =
            (task.rules_under(settings), dependencies(self.store, &task.terms.after)?);
        let mut choices = task.choices(&rules, outlook, self.now);
        choices.retain(|choice| choice.verb != Verb::Revert || shown.reverted_in.is_none());
        let has_proposals = shown.plan.iter().flatten().any(|its| its.state == TaskState::Proposed);
        if has_proposals && task.state() == TaskState::Done {
            choices.splice(..0, Choice::for_plan());
        }
        Ok(view::Details {
            task: shown,
            choices,
            summary: task.delivery.as_ref().map(|delivery| delivery.result.clone()),
            change: task.change(),
            sent_back: task.work.as_ref().and_then(|work| work.sent_back.clone()),
            reviews: self.reviews_of(&task)?,
        })
    }

    fn reviews_of(&self, task: &Task) -> Result<Vec<view::Task>> {
        let filter = EventFilter { task: Some(task.id), ..Page::Last(PAGE).into() };
        let events = self.store.events(&filter)?.into_iter().map(|(_, event)| event);
        let asked = events
            .filter(|event| event.kind == Kind::TaskVerifying)
            .filter_map(|event| event.detail("review"));
        let mut reviews = Vec::new();
        for id in asked.chain(task.assessment.approved_in()).collect::<BTreeSet<TaskId>>() {
            let review =
                self.store.task(id)?.map(|review| self.task(&review, false)).transpose()?;
            // Its text is the work that it judges, all over again.
            reviews.extend(review.map(|review| view::Task { text: String::new(), ..review }));
        }
        Ok(reviews)
    }

    /// All that come after it and have not been given up, and all that landed after it.
    pub(super) fn later_tasks(&self, id: TaskId) -> Result<Vec<view::LaterTask>> {
        let (task, settings) = (self.find(id)?, self.settings()?);
        let (mut later, mut unseen) = (BTreeMap::new(), vec![id]);
        while let Some(next) = unseen.pop() {
            for id in self.store.dependents(next)? {
                if let Some(dependent) = self.store.task(id)?.filter(|_| !later.contains_key(&id)) {
                    later.insert(id, (dependent, true));
                    unseen.push(id);
                }
            }
        }
        let landings =
            |page| EventFilter { kind: Some(Kind::TaskLanded), ..EventFilter::from(page) };
        let own = self.store.events(&EventFilter { task: Some(id), ..landings(Page::Last(1)) })?;
        let seq = own.first().map_or(0, |(seq, _)| *seq);
        for (_, event) in self.store.events(&landings(Page::After { seq, limit: usize::MAX }))? {
            let other = event.task.map(|id| self.store.task(id)).transpose()?.flatten();
            if let Some(other) = other.filter(|other| share_a_repository(settings, &task, other)) {
                later.entry(other.id).or_insert((other, false));
            }
        }
        let counts = |(other, _): &(Task, bool)| {
            !other.state().is_abandoned() && Some(other.id) != task.reverted_in()
        };
        let show = |(other, comes_after): (Task, bool)| {
            let (id, state, landing) = (other.id, other.state(), other.landing());
            Ok(view::LaterTask {
                id,
                state,
                title: title_of(id, self.store)?,
                comes_after,
                landing,
            })
        };
        later.into_values().filter(counts).map(show).collect()
    }
}
