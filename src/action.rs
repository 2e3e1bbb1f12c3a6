//! One decision of a person's, from `review` or the page. Each is one order, so it happens whole and once.

use reveille_api::view::Verb;
use reveille_api::{Changes, Command, Error, NewTask, Subject};
use reveille_core::TaskId;
use reveille_core::task::Decision;
use serde_json::Value;

pub(crate) struct Action {
    pub(crate) subject: Subject,
    pub(crate) verb: Verb,
    pub(crate) text: String,
    /// For an edit. Its `model` is also that of a retry or a follow-up, and its `verify` that of a follow-up.
    pub(crate) changes: Changes,
    /// That of its command: `takeover --now`, or `handback --agent`.
    pub(crate) has_flag: bool,
}

/// The key for it, which is the same in the terminal and on the page.
pub(crate) fn key_of(verb: Verb) -> char {
    match verb {
        Verb::Approve => 'a',
        Verb::Answer => 's',
        Verb::Reject => 'r',
        Verb::Handback => 'h',
        Verb::Retry => 'y',
        Verb::Tell => 'm',
        Verb::Followup => 'f',
        Verb::Edit => 'e',
        Verb::Takeover => 't',
        Verb::Revert => 'v',
        Verb::Cancel => 'c',
    }
}

impl Action {
    pub(crate) fn command(self) -> Result<Command, Error> {
        let Self { subject, verb, text, changes, has_flag } = self;
        let note = Some(text.clone()).filter(|text| !text.trim().is_empty());
        let model = changes.model.clone().filter(|model| !model.as_str().is_empty());
        let decide = |decision| Command::Decide { subject: subject.clone(), decision };
        Ok(match (verb, subject.clone()) {
            (Verb::Approve, subject) if note.is_some() => Command::ApproveWith { subject, text },
            (Verb::Approve, _) => decide(Decision::Approve),
            (Verb::Answer, _) => decide(Decision::Answer(text)),
            (Verb::Reject, _) => decide(Decision::Reject(text)),
            (Verb::Tell, Subject::Worker(worker)) => Command::Tell { worker, text },
            (_, Subject::Worker(name)) => {
                return Err(Error::invalid(format!(
                    "{verb} is for a task, and {name:?} is no task's id"
                )));
            }
            (Verb::Tell, Subject::Task(task)) => Command::TellTask { task, text },
            (Verb::Retry, Subject::Task(task)) if note.is_none() && model.is_none() => {
                Command::Retry(task)
            }
            (Verb::Retry, Subject::Task(task)) => Command::RetryWith { task, note, model },
            // The next worker saves whatever the person's directory holds, before it goes on.
            (Verb::Handback, Subject::Task(task)) if note.is_none() && !has_flag => {
                Command::HandBack { task, committed: None }
            }
            (Verb::Handback, Subject::Task(task)) => Command::HandBackToAgent { task, note },
            (Verb::Followup, Subject::Task(task)) => {
                let verify = changes.verify.filter(|command| !command.is_empty());
                Command::Add(vec![NewTask {
                    text,
                    model,
                    verify,
                    follows: Some(task),
                    ..NewTask::default()
                }])
            }
            (Verb::Edit, Subject::Task(task)) => Command::Edit { task, changes },
            (Verb::Takeover, Subject::Task(task)) => Command::TakeOver { task, now: has_flag },
            (Verb::Revert, Subject::Task(task)) => Command::Revert(task),
            (Verb::Cancel, Subject::Task(task)) => Command::Cancel(task),
        })
    }
}

/// The task that an order has added, by its reply.
pub(crate) fn added_by(reply: &Value) -> Option<TaskId> {
    reply.get(0).unwrap_or(reply).as_str()?.parse().ok()
}
