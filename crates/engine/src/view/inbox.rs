//! All that waits for a person.

use reveille_api::view::{self, InboxItem, QuestionKind};
use reveille_core::health::{Alert, FAILURE_WINDOW, Finding};
use reveille_core::limits::QUOTE_BYTES;
use reveille_core::task::Question;
use reveille_core::text::{clip, quote};
use reveille_core::{Task, TaskId, TaskState, Worker};

use super::survey::latest_failures;
use super::{Reader, Result};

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
        Question::Looping(_) => (QuestionKind::Question, &format!("The agent {question}")),
    };
    view::Question { kind, text: clip(text, chars).into_owned(), fix: question.fix(subject) }
}

impl Reader<'_> {
    pub(super) fn inbox(&self, workers: &[Worker], findings: &[Finding]) -> Result<Vec<InboxItem>> {
        let incidents = findings.iter().filter(|finding| finding.alert == Alert::Incident).cloned();
        let mut items: Vec<_> = incidents
            .map(|found| InboxItem {
                kind: QuestionKind::Incident,
                subject: found.subject,
                text: found.problem,
                fix: found.fix,
            })
            .collect();

        let tasks = self.store.tasks(Some(TaskState::NeedsHuman), TaskId(0), usize::MAX)?;
        let of_tasks = tasks.iter().map(|task| (task.id.to_string(), task.question()));
        for (subject, asked) in workers
            .iter()
            .map(|worker| (worker.name().to_string(), worker.question()))
            .chain(of_tasks)
        {
            let asked = asked.map(|asked| question(asked, &subject, QUOTE_BYTES));
            items.extend(asked.map(|view::Question { kind, text, fix }| InboxItem {
                kind,
                subject,
                text,
                fix,
            }));
        }
        items.extend(self.failures()?);
        for task in self.store.tasks(Some(TaskState::Proposed), TaskId(0), usize::MAX)? {
            let (id, text) = (task.id, self.store.task_text(task.id, QUOTE_BYTES)?);
            let fix = format!("reveille approve {id}, or reveille reject {id}");
            items.push(InboxItem {
                kind: QuestionKind::Proposal,
                subject: id.to_string(),
                text,
                fix,
            });
        }
        Ok(items)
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
        let item = |task: &Task| InboxItem {
            kind: QuestionKind::Incident,
            subject: format!("task {}", task.id),
            text: format!("failed: {}", quote(task.result().unwrap_or_default())),
            fix: format!("reveille retry {}", task.id),
        };
        Ok(failed.iter().map(item).collect())
    }
}
