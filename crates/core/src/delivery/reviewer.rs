//! The gate at which another agent judges the work, in a task of its own.
//!
//! Only that task's `done` lets the work pass. Any end without a verdict leaves it for a person.

use super::{Case, Verdict, approval};
use crate::TaskId;
use crate::concern::ConcernKind;
use crate::errand::{Feedback, Outcome, Purpose};
use crate::record::{delivery as stored, mirror};
use crate::text::clip;

/// So that both sides of a dispute fit in one concern.
const SIDE_BYTES: usize = 800;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Reviewing {
    /// The diff is being read, for the review's text.
    #[default]
    Diff,
    /// A task is to be added for the review of this diff.
    Wanted(String),
    Asked(TaskId),
    Ended {
        review: TaskId,
        opinion: Opinion,
    },
}

/// How a review ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Opinion {
    Approves,
    Objects(String),
    /// It failed or was cancelled, for this reason.
    NoVerdict(String),
}

impl Reviewing {
    pub(super) fn judge(&self, summary: &str, case: &mut Case) -> Verdict {
        let (rules, assessment) = (case.rules, &mut *case.assessment);
        let is_settled = assessment.approved_in().is_some()
            || assessment.has(ConcernKind::Unreviewed)
            || assessment.is_plain_revert();
        let tip = case.work.as_ref().and_then(|work| work.commit.clone());
        let Some(tip) = tip.filter(|_| rules.reviewer.is_some() && !is_settled) else {
            return Verdict::Pass;
        };
        // To show the work to a reviewer is to send it to that model's vendor.
        if assessment.held(rules).iter().any(|concern| concern.kind == ConcernKind::Secret) {
            return Verdict::Ask(approval::question(summary, case));
        }
        let doubt = match self {
            Self::Diff => return Verdict::Run(Purpose::Diff { tip }),
            Self::Wanted(_) | Self::Asked(_) => return Verdict::Wait,
            Self::Ended { review, opinion: Opinion::Approves } => {
                assessment.approve_in(*review);
                return Verdict::Pass;
            }
            Self::Ended { review, opinion: Opinion::NoVerdict(why) } => {
                let (why, task) = (clip(why, SIDE_BYTES), case.task);
                format!(
                    "review {review} gave no verdict: {why}\n`reveille retry {task}` asks for another"
                )
            }
            Self::Ended { review, opinion: Opinion::Objects(objection) } => {
                if assessment.object(objection, rules.max_objections) {
                    return Verdict::Feedback(Feedback::Objection(objection.clone()));
                }
                let reply = assessment.dispute().map_or(summary, |(_, reply)| reply);
                let [objection, reply] = [objection, reply].map(|side| clip(side, SIDE_BYTES));
                format!(
                    "review {review} objects, and max_objections is used up.\nThe reviewer: {objection}\nThe author: {reply}"
                )
            }
        };
        assessment.raise(ConcernKind::Unreviewed, &doubt);
        Verdict::Pass
    }

    pub(super) fn hear(&mut self, outcome: Outcome) {
        if let (Self::Diff, Outcome::Diffed(diff)) = (&self, outcome) {
            *self = Self::Wanted(diff);
        }
    }

    pub(super) fn in_words(&self) -> String {
        match self {
            Self::Asked(review) => format!("it waits for its review, task {review}"),
            Self::Diff | Self::Wanted(_) | Self::Ended { .. } => {
                "it is being put to its reviewer".to_owned()
            }
        }
    }
}

mirror!(enum Reviewing = stored::Reviewing {
    Diff, Wanted(diff), Asked(review), Ended { review, opinion }
});
mirror!(enum Opinion = stored::Opinion { Approves, Objects(text), NoVerdict(why) });
