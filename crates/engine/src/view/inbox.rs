//! All that waits for a person.

use std::borrow::Cow;
use std::collections::BTreeSet;

use reveille_api::view::{self, InboxItem, QuestionKind};
use reveille_core::health::{Alert, FAILURE_WINDOW, Finding};
use reveille_core::limits::QUOTE_BYTES;
use reveille_core::remedy::Reason;
use reveille_core::task::Question;
use reveille_core::text::{clip, quote};
use reveille_core::{Task, TaskId, TaskState, Worker};

use super::survey::latest_failures;
use super::tasks::with_link;
use super::{Reader, Result, title_of};
use crate::fleet::plans::proposals_of;

pub(super) fn question(
    question: &Question,
    subject: impl std::fmt::Display,
    chars: usize,
) -> view::Question {
    let (kind, text) = match question {
        Question::Asked(text) => (QuestionKind::Question, text),
        Question::Permission(call) => (QuestionKind::Permission, &call.to_string()),
        Question::Unreported(last_words) => (QuestionKind::NoReport, last_words),
        Question::Review(summary) => (QuestionKind::Review, summary),
        Question::Unannounced(output) => (QuestionKind::OnDone, output),
        // A released client cannot decode a new kind, so the text says what this one is.
        Question::Looping(_)
        | Question::Refused(_)
        | Question::TakenOver
        | Question::Stranded(_)
        | Question::OutOfRounds(_)
        | Question::CiFails(_) => (QuestionKind::Question, &format!("The agent {question}")),
    };
    view::Question { kind, text: clip(text, chars).into_owned(), fix: question.fix(subject) }
}

/// As much of a text as the inbox shows. Nobody must take that for all that they would approve.
fn with_mark(text: &str, subject: impl std::fmt::Display) -> String {
    match clip(text, QUOTE_BYTES) {
        Cow::Borrowed(whole) => whole.to_owned(),
        Cow::Owned(start) => {
            format!("{start}\n[The rest is cut; `reveille review {subject}` shows it.]")
        }
    }
}

impl Reader<'_> {
    pub(super) fn inbox(&self, workers: &[Worker], findings: &[Finding]) -> Result<Vec<InboxItem>> {
        let mut items = Vec::new();
        for found in findings.iter().filter(|finding| finding.alert == Alert::Incident) {
            let Finding { subject, problem: text, fix, .. } = found.clone();
            let project = self.project_of_finding(found)?;
            items.push(InboxItem { kind: QuestionKind::Incident, subject, text, fix, project });
        }
        let item = |asked, subject: String, project| {
            let view::Question { kind, text, fix } = question(asked, &subject, usize::MAX);
            InboxItem { kind, text: with_mark(&text, &subject), subject, fix, project }
        };
        for worker in workers {
            items.extend(
                worker.question().map(|asked| item(asked, worker.name().to_string(), None)),
            );
        }
        let tasks = self.store.tasks(Some(TaskState::NeedsHuman), TaskId(0), usize::MAX)?;
        for task in &tasks {
            let project = Some(self.project_of(task)?);
            let mut asked = task.question().map(|asked| item(asked, task.id.to_string(), project));
            let lower = task.stack.as_ref().and_then(|stack| stack.unfinished().next());
            if let Some((item, lower)) = asked.as_mut().zip(lower).filter(|_| task.is_in_review()) {
                item.fix += &format!("; it lands only after task {lower}, which it is built on");
            }
            items.extend(asked.map(|item| InboxItem { text: with_link(item.text, task), ..item }));
        }
        for found in findings.iter().filter(|finding| finding.check == Reason::PullRequest.as_str())
        {
            let (subject, project) = (
                found.subject.trim_start_matches("task ").to_owned(),
                self.project_of_finding(found)?,
            );
            let (text, fix) = (found.problem.clone(), found.fix.clone());
            items.push(InboxItem { kind: QuestionKind::Merge, subject, text, fix, project });
        }
        items.extend(self.assumptions()?);
        items.extend(self.failures()?);
        items.extend(self.proposals()?);
        Ok(items)
    }

    /// Those of the tasks that are at work. An answer now saves their agents from doing it twice.
    fn assumptions(&self) -> Result<Vec<InboxItem>> {
        let mut running = self.store.tasks(Some(TaskState::Running), TaskId(0), usize::MAX)?;
        running.extend(self.store.tasks(Some(TaskState::Verifying), TaskId(0), usize::MAX)?);
        running.retain(Task::goes_on_assuming);
        let item = |task: &Task| {
            let (id, assumed) =
                (task.id, task.assessment.assumptions().iter().map(ToString::to_string));
            Ok(InboxItem {
                kind: QuestionKind::Question,
                subject: id.to_string(),
                text: quote(&format!(
                    "The task goes on meanwhile. {}",
                    Vec::from_iter(assumed).join("\n")
                )),
                fix: format!(
                    "reveille approve {id} to confirm that, or reveille answer {id} \"…\""
                ),
                project: Some(self.project_of(task)?),
            })
        };
        running.iter().map(item).collect()
    }

    /// The proposals, but for those of a plan. That stands for them all, once it is done.
    pub(super) fn awaiting_approval(&self) -> Result<Vec<Task>> {
        let (mut all, mut plans) = (Vec::new(), BTreeSet::new());
        for task in self.store.tasks(Some(TaskState::Proposed), TaskId(0), usize::MAX)? {
            let origin =
                task.terms.proposed_in.map(|id| self.store.task(id)).transpose()?.flatten();
            all.extend(match origin.filter(|origin| origin.terms.is_plan) {
                Some(plan) => {
                    (plan.state() == TaskState::Done && plans.insert(plan.id)).then_some(plan)
                }
                None => Some(task),
            });
        }
        Ok(all)
    }

    fn proposals(&self) -> Result<Vec<InboxItem>> {
        let item = |task: Task| {
            let id = task.id;
            let text = match task.state() == TaskState::Done {
                true => self.outline(id)?,
                false => with_mark(&self.store.task_text(id, usize::MAX)?, id),
            };
            Ok(InboxItem {
                kind: QuestionKind::Proposal,
                subject: id.to_string(),
                text,
                fix: format!("reveille approve {id}, or reveille reject {id}"),
                project: Some(self.project_of(&task)?),
            })
        };
        self.awaiting_approval()?.into_iter().map(item).collect()
    }

    /// Each `verify` is shown whole, because to approve the plan is to have it run.
    fn outline(&self, plan: TaskId) -> Result<String> {
        let title = |id| title_of(id, self.store);
        let mut lines = vec![format!("A plan for: {}", title(plan)?)];
        for Task { id, terms, .. } in proposals_of(plan, self.store)? {
            let after: Vec<String> = terms.after.iter().map(TaskId::to_string).collect();
            let after = if after.is_empty() {
                String::new()
            } else {
                format!(" (after {})", after.join(", "))
            };
            lines.push(format!("{id}{after}: {}", title(id)?));
            lines.extend(terms.verify.map(|command| format!("    verify: {command}")));
        }
        Ok(lines.join("\n"))
    }

    /// A failed task stays until it is retried, or is as old as the [`FAILURE_WINDOW`].
    fn failures(&self) -> Result<Vec<InboxItem>> {
        let mut failed = Vec::new();
        for queue in self.store.counts()?.keys() {
            failed.extend(latest_failures(self.store, queue, usize::MAX, self.now)?);
        }
        // The work that a failed review was of is in the inbox in its place.
        failed.retain(|task| self.now < task.since + FAILURE_WINDOW && !task.is_review());
        failed.sort_by_key(|task| task.id);
        let item = |task: &Task| {
            Ok(InboxItem {
                kind: QuestionKind::Incident,
                subject: format!("task {}", task.id),
                text: with_link(
                    format!("failed: {}", quote(task.result().unwrap_or_default())),
                    task,
                ),
                fix: format!("reveille retry {}", task.id),
                project: Some(self.project_of(task)?),
            })
        };
        failed.iter().map(item).collect()
    }
}
