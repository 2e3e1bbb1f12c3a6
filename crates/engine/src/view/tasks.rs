//! Tasks, as people and scripts see them.

use reveille_api::view;
use reveille_core::concern::Concern;
use reveille_core::delivery::{Check, Opinion};
use reveille_core::text::clip;
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{CommitId, Task, TaskId, TaskState};

use super::{PAGE, Reader, Result, inbox};

/// A page of tasks ends once its texts come to this much.
const PAGE_BYTES: usize = 4 << 20;
/// How much of a text a listing gets.
const BRIEF_CHARS: usize = 200;

impl Reader<'_> {
    pub(super) fn task(&self, task: &Task, brief: bool) -> Result<view::Task> {
        let chars = if brief { BRIEF_CHARS } else { usize::MAX };
        let question = task.question().map(|question| inbox::question(question, task.id, chars));
        // The checkout of a review is thrown away, and no branch comes of it.
        let work = task.work.as_ref().filter(|_| !task.is_review()).map(|work| view::Work {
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
        Ok(view::Task {
            id: task.id,
            state: task.state(),
            text: self.store.task_text(task.id, chars)?,
            queue: task.terms.queue.clone(),
            worker: task.worker.clone(),
            attempts: task.attempts,
            result: task.result().map(|result| clip(result, chars).into_owned()),
            priority: task.terms.priority,
            key: self.store.task_key(task.id)?,
            after: task.terms.after.clone(),
            pinned_to: task.terms.pinned_to.clone(),
            proposed_by: task.terms.proposed_by.clone(),
            proposed_in: task.terms.proposed_in,
            item: task.terms.item.clone(),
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
        })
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
        Ok(view::Task { checks, ..self.task(&self.find(id)?, false)? })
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
        let mut lines = self.store.task_transcript(self.find(id)?.id, PAGE + 1)?;
        if lines.len() > PAGE {
            let notice =
                format!("(only the last {PAGE} lines are shown; `reveille logs WORKER` has more)");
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
