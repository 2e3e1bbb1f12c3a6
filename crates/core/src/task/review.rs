//! The two sides of a review: the task whose work is judged, and the task that judges it.
//!
//! Neither holds the other. The caller adds the review that one wants, and tells it how that ended.

use super::{Stage, Task, Terms};
use crate::concern::ConcernKind;
use crate::delivery::{Gate, Opinion, Reviewing};
use crate::errand::Site;
use crate::settings::{Land, QueueSpec, Repo};
use crate::text::quote;
use crate::{CommitId, Kind, Log, QueueName, Settings, TaskId};

/// What a review is of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReviewOf {
    pub task: TaskId,
    pub queue: QueueName,
    pub site: Box<Site>,
    pub commit: CommitId,
}

/// The task whose work is judged.
impl Task {
    fn reviewing(&self) -> Option<&Reviewing> {
        let gate = self.gate().filter(|_| self.delivering_host().is_some())?;
        if let Gate::Reviewer(reviewing) = gate { Some(reviewing) } else { None }
    }

    fn set_reviewing(&mut self, reviewing: Reviewing) {
        if let Some(delivery) = &mut self.delivery {
            delivery.enter(Gate::Reviewer(reviewing));
        }
    }

    /// The terms of the review that is to be added for it, and the diff for that review's text.
    pub fn wanted_review(&self, rules: &QueueSpec) -> Option<(Terms, &str)> {
        let (Reviewing::Wanted(diff), work) = (self.reviewing()?, self.work.as_ref()?) else {
            return None;
        };
        let (site, commit) = (Box::new(work.site.clone()), work.commit.clone()?);
        let terms = Terms {
            queue: rules.reviewer.clone()?,
            // A worker that both writes and reviews must not leave every review for last.
            priority: self.terms.priority.saturating_add(1),
            depth: self.terms.depth,
            review_of: Some(ReviewOf {
                task: self.id,
                queue: self.terms.queue.clone(),
                site,
                commit,
            }),
            ..Terms::default()
        };
        Some((terms, diff))
    }

    pub fn review_added(&mut self, review: TaskId, log: &mut Log) {
        self.set_reviewing(Reviewing::Asked(review));
        let message = format!("its work is to be reviewed in task {review}");
        self.event(Kind::TaskVerifying, message, log).with("review", review);
    }

    pub fn awaited_review(&self) -> Option<TaskId> {
        if let Reviewing::Asked(review) = self.reviewing()? { Some(*review) } else { None }
    }

    /// The [awaited review](Self::awaited_review) has ended.
    pub fn review_ended(&mut self, opinion: Opinion, log: &mut Log) {
        let Some(review) = self.awaited_review() else { return };
        if opinion == Opinion::Approves {
            self.record(Kind::TaskVerifying, format!("review {review} approves its work"), log);
        }
        self.due_since = log.now();
        self.set_reviewing(Reviewing::Ended { review, opinion });
    }

    /// Asks for another review, if it waits for a person for want of one. Returns whether it does.
    pub(super) fn review_again(&mut self, log: &mut Log) -> bool {
        let is_stuck = self.question().is_some()
            && self.gate() == Some(&Gate::Review)
            && self.assessment.has(ConcernKind::Unreviewed);
        if is_stuck {
            self.assessment.withdraw(ConcernKind::Unreviewed);
            self.set_reviewing(Reviewing::default());
            self.resume_delivery(Kind::TaskSettled, "a person asked for another review", log);
        }
        is_stuck
    }
}

/// The task that judges.
impl Task {
    pub fn is_review(&self) -> bool {
        self.terms.review_of.is_some()
    }

    /// A review has its own queue's limits and the repository of the work, and nothing of it is
    /// ever delivered. `None` if this is no review.
    pub fn rules_of_review(&self, settings: &Settings) -> Option<QueueSpec> {
        let ReviewOf { queue, site, .. } = self.terms.review_of.as_ref()?;
        // Each host may have its own path to the repository.
        let repo = settings.queue_or_default(queue).repo.as_ref().unwrap_or(&site.repo);
        Some(QueueSpec {
            repo: Some(Repo { base: site.repo.base.clone(), ..repo.clone() }),
            verify: None,
            on_done: None,
            review: false,
            reviewer: None,
            land: Land::Branch,
            ..settings.queue(&self.terms.queue)
        })
    }

    pub(crate) fn object(&mut self, objection: String, log: &mut Log) {
        self.rules = None;
        let message = quote(&format!("it objects: {objection}"));
        self.enter(Stage::Objected { objection }, Kind::TaskDone, message, log);
    }

    /// `None` until it has finished.
    pub fn opinion(&self) -> Option<Opinion> {
        Some(match &self.stage {
            // One that stands in for a lost record is no longer a review, and its verdict is unknown.
            Stage::Done { result } if !self.is_review() => Opinion::NoVerdict(result.clone()),
            Stage::Done { .. } => Opinion::Approves,
            Stage::Objected { objection } => Opinion::Objects(objection.clone()),
            Stage::Failed { reason, .. } => Opinion::NoVerdict(quote(reason)),
            Stage::Cancelled | Stage::Withdrawn => {
                Opinion::NoVerdict("it was cancelled".to_owned())
            }
            Stage::Proposed
            | Stage::Blocked
            | Stage::Left { .. }
            | Stage::Queued { .. }
            | Stage::Running
            | Stage::Verifying
            | Stage::Delivering { .. }
            | Stage::NeedsHuman { .. } => return None,
        })
    }

    /// Cancels one that is unfinished, because the work no longer waits for it.
    pub fn drop_review(&mut self, log: &mut Log) {
        let why = "the work that it was to review no longer waits for it";
        self.enter(Stage::Cancelled, Kind::TaskCancelled, why, log);
    }
}
