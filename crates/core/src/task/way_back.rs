//! The one way back from any gate to the agent, and what bounds it.

use super::delivery::Conditions;
use super::rut::Rut;
use super::{Note, Question, Stage, Task};
use crate::delivery::Work;
use crate::errand::Feedback;
use crate::text::{counted, ends_of, quote};
use crate::{Kind, Log};

/// How often in one attempt work may go back for what is not its agent's mistake, such as a
/// conflict with a task that landed first.
const MISHAPS: u32 = 10;

impl Task {
    /// Gives the work back to its agent. If that has been done too often the attempt fails, and if it
    /// keeps failing in the same way a person is asked.
    pub(super) fn send_back(&mut self, feedback: Feedback, conditions: Conditions, log: &mut Log) {
        let Conditions { rules, breaker, heal, noise, .. } = conditions;
        let why = in_words(&feedback);
        let (used, most, rut) = match feedback {
            Feedback::CheckFailed(_) | Feedback::CommitRefused(_) | Feedback::PushRefused(_) => {
                self.used.rut = (heal.max_repeats > 0).then(|| Rut::after(self.used.rut, &why));
                (&mut self.used.fixes, rules.max_fixes, self.used.rut)
            }
            Feedback::Conflict { .. } | Feedback::MergeConflict { .. } | Feedback::WorkLost => {
                (&mut self.used.conflicts, MISHAPS, None)
            }
            // Its gate bounds these rounds, and each begins with all of its fixes.
            Feedback::PullRequest { .. } => {
                (self.used.fixes, self.used.rut) = (0, None);
                return self.return_to_agent(feedback, Kind::TaskSentBack, log);
            }
            // A person says the first. The gates that give the others bound them themselves.
            Feedback::ChangesRequested(_)
            | Feedback::RedBase(_)
            | Feedback::Concerns(_)
            | Feedback::Objection(_) => {
                return self.return_to_agent(feedback, Kind::TaskSentBack, log);
            }
        };
        let is_attempt_over = *used >= most;
        let is_task_over = is_attempt_over && self.used.failures + 1 >= rules.max_attempts;
        if let Some(rut) = rut.filter(|rut| rut.is_loop() && !is_task_over) {
            return self.stop_fixing(rut, feedback, log);
        }
        if is_attempt_over {
            let reason = format!("after {}, {why}", counted(*used, "correction"));
            self.reopen();
            self.fail_attempt(reason, rules, breaker, noise, log);
        } else {
            *used += 1;
            self.return_to_agent(feedback, Kind::TaskSentBack, log);
        }
        if rut.is_some_and(Rut::calls_for_warning) && !self.state().is_finished() {
            self.notes.add(Note::SameFailure);
        }
    }

    /// The agent will be given the failure along with the person's answer.
    fn stop_fixing(&mut self, rut: Rut, feedback: Feedback, log: &mut Log) {
        let question = Question::Looping(format!(
            "its work has failed in the same way {} times in a row; {}",
            rut.times,
            ends_of(&in_words(&feedback))
        ));
        (self.used.rut, self.used.fixes) = (None, 0);
        self.reopen();
        self.notes.add(Note::Feedback(feedback));
        let reserve = self.work.is_none();
        self.set_reserved(reserve);
        self.ask_and_park(question, reserve, log);
    }

    /// Queues it for its own conversation, unless its worker still has it.
    pub(super) fn return_to_agent(&mut self, feedback: Feedback, kind: Kind, log: &mut Log) {
        let message = quote(&in_words(&feedback));
        self.notes.add(Note::Feedback(feedback));
        self.resume_with_agent(kind, message, log);
    }

    /// `kind` is [`Kind::TaskSettled`] if it is a person who sends it back.
    pub(super) fn resume_with_agent(&mut self, kind: Kind, message: String, log: &mut Log) {
        if kind == Kind::TaskSettled {
            self.work.iter_mut().for_each(Work::note_sent_back);
        }
        self.reopen();
        let stage = if self.lease().is_some() {
            Stage::Running
        } else {
            // Only its last worker can resume its conversation, or reach work that is not in git.
            self.set_reserved(self.conversation.is_some() || self.work.is_none());
            Stage::Queued { not_before: None }
        };
        self.enter(stage, kind, message, log);
    }

    /// Ends the delivery so that the work can be changed, and keeps its summary for the result.
    pub(super) fn reopen(&mut self) {
        self.stack.iter_mut().for_each(|stack| stack.owes_review = false);
        if let Some(delivery) = self.delivery.take() {
            self.earlier_summaries = delivery.result;
        }
    }
}

/// For the log. What the agent is told is in the `agents` crate.
fn in_words(feedback: &Feedback) -> String {
    match feedback {
        Feedback::CheckFailed(output) => format!("verify failed: {output}"),
        Feedback::RedBase(output) => format!("verify failed, and the base fails too: {output}"),
        Feedback::Conflict { files, .. } => format!("it conflicts with the base in {files}"),
        Feedback::MergeConflict { with, files } => {
            format!("it conflicts with commit {with:.12} in {files}")
        }
        Feedback::PullRequest { failures, remarks } => {
            let failures = failures.iter().map(|check| format!("{} failed", check.name));
            let remarks =
                remarks.iter().map(|its| format!("{} says: {}", its.author, its.text.trim()));
            format!("on its pull request, {}", Vec::from_iter(failures.chain(remarks)).join("; "))
        }
        Feedback::CommitRefused(why) => format!("its work cannot be committed: {why}"),
        Feedback::PushRefused(words) => format!("its push was refused: {words}"),
        Feedback::WorkLost => "its workspace or its commits have gone".to_owned(),
        Feedback::ChangesRequested(changes) => format!("changes requested: {}", changes.trim()),
        Feedback::Concerns(held) => {
            let mut kinds: Vec<&str> = held.iter().map(|concern| concern.kind.as_str()).collect();
            kinds.dedup();
            format!("its agent may mend or explain: {}", kinds.join(", "))
        }
        Feedback::Objection(objection) => format!("its reviewer objects: {}", objection.trim()),
    }
}
