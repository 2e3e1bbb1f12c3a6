//! A person takes a task's work from its agent, and hands it back.

use serde::{Deserialize, Serialize};

use super::{Dependencies, Note, Question, Stage, Task, Used, summary};
use crate::delivery::{Progress, PullRequest};
use crate::errand::Revision;
use crate::settings::QueueSpec;
use crate::worker::Message;
use crate::{Kind, Log, Refusal};

const CHANGED_BY_HAND: &str = "A person took this task over, and may have changed the work. Look at what is in \
    your own working directory before you go on, and keep what they did. Any other directory that this \
    conversation mentions was theirs, and has gone.";

/// What a person's own run of [`Purpose::Commit`](crate::errand::Purpose::Commit) has made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    pub start: Revision,
    pub tip: Revision,
    pub is_shared: bool,
}

impl Task {
    pub fn is_taken_over(&self) -> bool {
        self.question() == Some(&Question::TakenOver)
    }

    pub fn is_wanted_by_person(&self) -> bool {
        self.is_wanted_by_person && self.stage == Stage::Running
    }

    /// A running task is taken when its agent's turn has ended, or `now`. `host` is the person's.
    pub fn take_over(
        &mut self,
        now: bool,
        host: &str,
        queue: &QueueSpec,
        dependencies: Dependencies,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        if let Some(why) = self.obstacle_to_takeover(host, queue, dependencies) {
            return Err(Refusal::CannotTakeOver { task: self.id, why });
        }
        if self.stage == Stage::Running && !now {
            if !std::mem::replace(&mut self.is_wanted_by_person, true) {
                self.record(Kind::TaskSettled, "a person takes it over when this turn ends", log);
            }
        } else if !self.is_taken_over() {
            host.clone_into(&mut self.host);
            self.hand_to_person(None, queue, log);
        }
        Ok(())
    }

    fn obstacle_to_takeover(
        &self,
        host: &str,
        queue: &QueueSpec,
        dependencies: Dependencies,
    ) -> Option<&'static str> {
        let obstacles = [
            (self.only_reads(), "a review or a plan has no work of its own"),
            (
                matches!(self.stage, Stage::Done { .. }),
                "it is done; `reveille followup` asks for more",
            ),
            (self.stage == Stage::Proposed, "it is only proposed; approve it first"),
            (
                dependencies != Dependencies::Done && self.stack.is_none(),
                "a task that it comes after is not done",
            ),
            (
                self.has_landed() || self.landing_progress() == Some(Progress::Landing),
                "its work is landing, or has landed",
            ),
            (
                queue.repo.is_none() && self.workdir.is_none(),
                "it has not started, and its queue has no repo to give you a branch of",
            ),
            (
                !self.host.is_empty() && !host.is_empty() && self.host != host,
                "its work and its conversation are on another host; run this there",
            ),
        ];
        obstacles.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }

    /// Ends any lease or delivery. `summary` is what its agent has just reported as done, if it has.
    pub(crate) fn hand_to_person(
        &mut self,
        summary: Option<String>,
        queue: &QueueSpec,
        log: &mut Log,
    ) {
        self.reopen();
        let has_ended = self.state().is_finished();
        self.pull_request_mut().filter(|_| has_ended).into_iter().for_each(PullRequest::renew);
        let earlier = std::mem::take(&mut self.earlier_summaries);
        self.earlier_summaries = summary::join(earlier, summary.unwrap_or_default());
        (self.is_wanted_by_person, self.used) = (false, Used::default());
        self.change_hands(queue);
        let stage = Stage::NeedsHuman { question: Question::TakenOver, parked: true };
        self.enter(stage, Kind::TaskParked, "a person has taken it over", log);
    }

    fn check_taken_over(&self) -> Result<(), Refusal> {
        let refusal = Refusal::NotTakenOver { task: self.id, state: self.state() };
        self.is_taken_over().then_some(()).ok_or(refusal)
    }

    /// Sends the work on through its gates. With `committed`, it needs no worker for that.
    pub fn hand_back(
        &mut self,
        committed: Option<Committed>,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        self.check_taken_over()?;
        // An agent that hears of a failed check must know whose changes it is looking at.
        self.notes.add(Note::Caveat(CHANGED_BY_HAND.to_owned()));
        self.assessment.bypass_agent();
        self.submit("A person took it over, and finished it.".to_owned(), log);
        // Only a worker can claim an item in its tracker, which closes none that is unclaimed.
        let needs_claim = self.terms.item.is_some() && self.claimants.is_empty();
        if let (Some(committed), Some(delivery), Some(work)) =
            (committed.filter(|_| !needs_claim), &mut self.delivery, &mut self.work)
        {
            delivery.committed(committed, work, &mut self.assessment);
            self.resume_delivery(Kind::TaskVerifying, "a person has committed its work", log);
        }
        Ok(())
    }

    /// If the turn that a takeover waits for is still going on, the agent just keeps the task.
    pub fn hand_back_to_agent(
        &mut self,
        note: Option<Message>,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        if self.is_wanted_by_person() {
            note.into_iter().try_for_each(|note| self.tell(note, log))?;
            self.is_wanted_by_person = false;
            self.record(Kind::TaskSettled, "a person no longer wants to take it over", log);
            return Ok(());
        }
        self.check_taken_over()?;
        self.notes.add(Note::Caveat(CHANGED_BY_HAND.to_owned()));
        note.into_iter().for_each(|note| self.keep_message(note, log));
        self.set_reserved(self.conversation.is_some() || self.work.is_none());
        self.enqueue("a person has handed it back to an agent", log);
        Ok(())
    }
}
