//! Converting a task to and from its [record](crate::record).

use super::{
    Attempt, Conversation, Failure, Note, Question, ReviewOf, Stage, Task, TaskState, Terms, Used,
};
use crate::record::{self, mirror, task as stored};

impl Task {
    pub fn to_record(&self) -> Result<String, record::Error> {
        record::encode(&stored::Task::from(self.clone()))
    }

    pub fn from_record(text: &str) -> Result<Self, record::Error> {
        let task = Self::from(record::decode::<stored::Task>(text)?);
        if task.lease().is_some() && task.worker.is_none() {
            return Err(record::Error::Inconsistent("it is leased, and names no worker"));
        }
        if task.state() == TaskState::Verifying && task.delivery.is_none() {
            return Err(record::Error::Inconsistent("it is verifying, and has no work to deliver"));
        }
        Ok(task)
    }
}

mirror!(struct Task = stored::Task {
    id, terms, added_at, stage, since, due_since, worker, workdir, host, token, attempts, attempt?,
    used, cost, tokens, conversation?, notes, approved, last_words, earlier_summaries, work?,
    delivery?, assessment, rules, claimants, item_version, model, follow_up?, is_wanted_by_person, stack?
});
mirror!(struct Terms = stored::Terms {
    queue, priority, after, pinned_to, proposed_by, proposed_in, depth, item, schedule, verify,
    review_of?, revert_of?, model, base, is_plan
});
mirror!(struct ReviewOf = stored::ReviewOf { task, queue, site, commit });
mirror!(enum Stage = stored::Stage {
    Proposed, Blocked, Left { why }, Queued { not_before }, Running, Verifying, Delivering { host },
    NeedsHuman { question, parked }, Done { result }, Objected { objection },
    Failed { reason, cause }, Cancelled, Withdrawn
});
mirror!(enum Failure = stored::Failure { Own, Rejected, Dependency { by_order } });
mirror!(enum Question = stored::Question {
    Asked(text), Permission(call), Unreported(text), Review(text), Unannounced(text), Looping(text), TakenOver, Stranded(lower),
    OutOfRounds(why), CiFails(why), Refused(why)
});
mirror!(struct Attempt = stored::Attempt { begun, reserved });
mirror!(struct Used = stored::Used { failures, deaths, fixes, conflicts, rut?, time, cost });
mirror!(struct Conversation = stored::Conversation { id, account, briefed });
mirror!(enum Note = stored::Note {
    Retry { reason, workdir }, HandOver { from, last_words, workdir }, Interrupted { by }, Nudge,
    Answer(text), Message { from, text },
    Correction { assumptions, answer }, Approved(call), Rejected { call, why }, Caveat(text), Feedback(feedback),
    SameFailure, Continue, Probe
});
