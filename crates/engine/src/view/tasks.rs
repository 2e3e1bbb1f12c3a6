//! Tasks, as people and scripts see them.

use reveille_api::view;
use reveille_core::concern::Concern;
use reveille_core::delivery::{Check, Opinion, PullRequest, Stack};
use reveille_core::forge::{CiCheck, State};
use reveille_core::project::{given_key, split};
use reveille_core::source::Item;
use reveille_core::text::clip;
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{CommitId, ModelName, Task, TaskId, TaskState};

use super::{PAGE, Reader, Result, inbox, standing_revert};
use crate::version;

/// A page of tasks ends once its texts come to this much.
const PAGE_BYTES: usize = 4 << 20;
/// How much of a text a listing gets.
const BRIEF_CHARS: usize = 200;

impl Reader<'_> {
    pub(super) fn task(&self, task: &Task, brief: bool) -> Result<view::Task> {
        let chars = if brief { BRIEF_CHARS } else { usize::MAX };
        let question = task.question().map(|question| inbox::question(question, task.id, chars));
        // The checkout of a review or a plan is thrown away, and no branch comes of it.
        let work = task.work.as_ref().filter(|_| !task.only_reads()).map(|work| view::Work {
            repo: work.site.repo.path.clone(),
            branch: work.site.branch.name(),
            commit: work.commit.as_ref().map(CommitId::to_string),
            saved: work.dirty.then(|| work.site.branch.saved_ref()),
            landed: work.landed,
            start: work.site.start.as_ref().map(CommitId::to_string),
            approved: work.approved.as_ref().map(CommitId::to_string),
        });
        let review = task.terms.review_of.as_ref().map(|subject| view::Review {
            of: subject.task,
            commit: subject.commit.to_string(),
            approves: (task.state() == TaskState::Done)
                .then(|| task.opinion() == Some(Opinion::Approves)),
        });
        let shorten = |Concern { kind, detail }: &Concern| Concern {
            kind: *kind,
            detail: clip(detail, chars).into_owned(),
        };
        let text = self.store.task_text(task.id, usize::MAX)?;
        Ok(view::Task {
            version: version::of_task(task, &text, self.store)?,
            reverts: task.terms.revert_of.as_ref().map(|of| of.task),
            reverted_in: standing_revert(task, self.store)?.map(|revert| revert.id),
            id: task.id,
            state: task.state(),
            text: if text.len() > chars { text.chars().take(chars).collect() } else { text },
            queue: task.terms.queue.short(),
            worker: task.worker.clone(),
            attempts: task.attempts,
            result: task.result().map(|result| clip(result, chars).into_owned()),
            priority: task.terms.priority,
            key: self
                .store
                .task_key(task.id)?
                .map(|key| given_key(&key, &task.terms.queue).to_owned()),
            after: task.terms.after.clone(),
            pinned_to: task.terms.pinned_to.clone(),
            proposed_by: task.terms.proposed_by.clone(),
            proposed_in: task.terms.proposed_in,
            item: task
                .terms
                .item
                .clone()
                .map(|item| Item { source: split(item.source.as_str()).1.into(), ..item }),
            schedule: task.terms.schedule.clone(),
            work,
            question,
            hold: self.hold(self.hold_of(task)?.as_ref()),
            cost_usd: task.cost,
            tokens: task.tokens,
            added_at: task.added_at,
            since: task.since,
            checks: Vec::new(),
            verify: task.terms.verify.clone(),
            concerns: task.assessment.concerns().iter().map(shorten).collect(),
            explanation: task.assessment.explanation().map(|text| clip(text, chars).into_owned()),
            reviewed_in: task.assessment.approved_in(),
            review,
            project: self.project_of(task)?,
            model: self.model_of(task)?,
            conversation: task.conversation.as_ref().map(|conversation| conversation.id.clone()),
            base: task.terms.base.clone(),
            follows: task
                .follow_up
                .as_ref()
                .map(|its| view::Follows { task: its.of(), resumed: its.resumed() }),
            plan: task.terms.is_plan.then(Vec::new),
            assumptions: if brief { Vec::new() } else { task.assessment.assumptions().to_vec() },
            stands_on: task.stack.iter().flat_map(Stack::unfinished).collect(),
            messages_waiting: task.messages_waiting(),
            pull_request: task.pull_request().and_then(pull_request),
        })
    }

    pub(super) fn model_of(&self, task: &Task) -> Result<Option<ModelName>> {
        let settings = self.settings()?;
        let chosen = match task.state() {
            TaskState::Proposed | TaskState::Blocked | TaskState::Queued => {
                task.model_when_claimed(settings.queue_or_default(&task.terms.queue))
            }
            TaskState::Running
            | TaskState::NeedsHuman
            | TaskState::Verifying
            | TaskState::Done
            | TaskState::Failed
            | TaskState::Cancelled => task.model.clone(),
        };
        Ok(chosen.or_else(|| settings.workers.get(task.worker.as_ref()?)?.model.clone()))
    }

    /// All that it has proposed, whatever has become of them.
    fn tasks_of_plan(&self, plan: &Task) -> Result<Vec<view::Task>> {
        let (mut found, mut after) = (Vec::new(), plan.id);
        loop {
            let page = self.store.tasks(None, after, PAGE)?;
            for task in page.iter().filter(|task| task.terms.proposed_in == Some(plan.id)) {
                found.push(self.task(task, false)?);
            }
            match page.last() {
                Some(last) if !plan.state().is_finished() || last.added_at <= plan.since => {
                    after = last.id
                }
                Some(_) | None => return Ok(found),
            }
        }
    }

    pub(super) fn task_with_checks(&self, id: TaskId) -> Result<view::Task> {
        let show = |check: Check| view::Check {
            command: check.command,
            of: check.of,
            commit: check.commit.map(|commit| commit.to_string()),
            tree: check.tree.map(|tree| tree.to_string()),
            verdict: check.verdict,
            flaky: check.flaky,
            time: check.ended_at,
            took_secs: check.took.as_secs_f64(),
            output: check.output,
        };
        let checks = self.store.checks(id)?.into_iter().map(show).collect();
        let task = self.find(id)?;
        let plan = task.terms.is_plan.then(|| self.tasks_of_plan(&task)).transpose()?;
        Ok(view::Task { checks, plan, ..self.task(&task, false)? })
    }

    pub(super) fn tasks(
        &self,
        state: Option<TaskState>,
        after: TaskId,
        brief: bool,
    ) -> Result<Vec<view::Task>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        for task in self.store.tasks(state, after, PAGE / 4)? {
            let task = page.push_mut(self.task(&task, brief)?);
            bytes += task.text.len() + task.result.as_ref().map_or(0, String::len);
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }

    /// As many as are asked for, which one page of [`Reader::tasks`] might not hold.
    pub(super) fn latest(&self, count: usize) -> Result<Vec<view::Task>> {
        self.store.newest_tasks(count)?.iter().map(|task| self.task(task, true)).collect()
    }

    /// Its last lines. If there are more, the first line says so.
    pub(super) fn transcript_of(&self, id: TaskId) -> Result<Vec<Line>> {
        let mut lines =
            self.store.task_transcript(self.find(id)?.id, Default::default(), PAGE + 1)?;
        if lines.len() > PAGE {
            let notice = format!(
                "(only the last {PAGE} lines are shown; `reveille logs {id} -n N` has more)"
            );
            lines[0] = Line::new(lines[0].at, Some(id), Speaker::System, &notice);
        }
        Ok(lines)
    }

    pub(super) fn progress(&self, ids: &[TaskId]) -> Result<view::Progress> {
        let mut progress = view::Progress::new();
        for id in ids {
            *progress.entry(self.find(*id)?.state()).or_default() += 1;
        }
        if ids.is_empty() {
            for (state, count) in self.store.counts()?.into_values().flatten() {
                *progress.entry(state).or_default() += count;
            }
        }
        Ok(progress)
    }
}

fn pull_request(pull: &PullRequest) -> Option<view::PullRequest> {
    let seen = pull.seen()?;
    let check = |CiCheck { name, state, url, .. }: &CiCheck| view::CiCheck {
        name: name.clone(),
        state: *state,
        url: url.clone(),
    };
    Some(view::PullRequest {
        number: seen.number,
        url: seen.url.clone(),
        state: match seen.state {
            State::Open => view::PullRequestState::Open,
            State::Closed => view::PullRequestState::Closed,
            State::Merged(_) => view::PullRequestState::Merged,
        },
        base: seen.base.clone(),
        head: seen.head.to_string(),
        checks: seen.checks.iter().map(check).collect(),
        rounds: pull.rounds(),
    })
}

/// Adds the task's pull request to a text about it, unless that names it already.
pub(super) fn with_link(text: String, task: &Task) -> String {
    match task.pull_request().and_then(pull_request).filter(|pull| !text.contains(&pull.url)) {
        Some(pull) => format!("{text}\nIts pull request, {}, is {}.", pull.url, pull.state),
        None => text,
    }
}
