//! A task that goes on from a finished one: in its conversation if that can be, and on top of its work.

use super::attempt::Attempt;
use super::{Conversation, Note, Task, TaskState, Terms};
use crate::concern::{Concern, ConcernKind};
use crate::delivery::Work;
use crate::errand::{Landing, Site};
use crate::limits::RECAP_BYTES;
use crate::record::{mirror, task as stored};
use crate::text::clip;
use crate::{ConversationId, Kind, Log, Refusal, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FollowUp {
    recap: Recap,
    /// That of the earlier task.
    conversation: Option<ConversationId>,
    /// The earlier task's own commits, until their diff has been read.
    unread_commits: Option<Landing>,
    /// Whether its first prompt could do without the recap. `None` until it has had one.
    resumed: Option<bool>,
}

/// What an agent needs to know of the earlier task, if it cannot have that task's conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recap {
    pub task: TaskId,
    pub text: String,
    pub result: String,
    pub diff: String,
}

impl FollowUp {
    pub fn of(&self) -> TaskId {
        self.recap.task
    }

    /// `None` while it may still turn out either way.
    pub fn resumed(&self) -> Option<bool> {
        self.resumed.or(self.conversation.is_none().then_some(false))
    }

    pub fn unread_commits(&self) -> Option<&Landing> {
        self.unread_commits.as_ref()
    }

    pub(crate) fn set_diff(&mut self, diff: String) {
        (self.recap.diff, self.unread_commits) = (diff, None);
    }
}

impl Task {
    /// The terms that a follow-up of this task has, unless it is given others.
    pub fn terms_for_follow_up(&self) -> Result<Terms, Refusal> {
        let (task, state) = (self.id, self.state());
        if let Some(subject) = &self.terms.review_of {
            return Err(Refusal::OnlyAReview { task, of: subject.task });
        }
        if !state.is_finished() {
            return Err(Refusal::Unfinished { task, state });
        }
        let Terms { queue, priority, base, is_plan, model, verify, .. } = self.terms.clone();
        // That is what starts it on work which was left on its branch.
        let after = match state {
            TaskState::Done => vec![task],
            // The work that it takes over must still not land before what that stands on.
            _ if self.stack.is_some() => self.terms.after.clone(),
            _ => Vec::new(),
        };
        let model = model.or(self.model.clone());
        // Work that has yet to pass must not land just because it has changed hands.
        let verify = verify.filter(|_| state != TaskState::Done);
        Ok(Terms { queue, priority, after, base, is_plan, model, verify, ..Terms::default() })
    }

    /// Makes a task that has just been added the follow-up of `earlier`, whose text is `text`.
    pub fn go_on_from(&mut self, earlier: &Self, text: &str) {
        let cut = |text| clip(text, RECAP_BYTES).into_owned();
        let (text, result) = (cut(text), cut(earlier.result().unwrap_or_default()));
        let work = earlier.work.as_ref().filter(|_| !earlier.only_reads());
        let conversation = earlier.conversation.clone().filter(|_| earlier.is_briefed());
        self.follow_up = Some(FollowUp {
            recap: Recap { task: earlier.id, text, result, diff: String::new() },
            conversation: conversation.as_ref().map(|conversation| conversation.id.clone()),
            unread_commits: work.and_then(|work| {
                let old = work.landed_on.as_ref().or(work.site.start.as_ref())?.clone();
                Some(Landing { old, new: work.commit.clone()? })
            }),
            resumed: None,
        });
        // Only its worker can resume its conversation, or reach work that is not in git.
        if conversation.is_some() || earlier.workdir.is_some() {
            self.conversation = conversation.map(|its| Conversation { briefed: false, ..its });
            (self.worker, self.host) = (earlier.worker.clone(), earlier.host.clone());
            self.attempt = Some(Attempt { begun: false, reserved: true });
        }
        let concerns = earlier.assessment.concerns().iter();
        for Concern { detail, .. } in concerns.filter(|its| its.kind == ConcernKind::MergedEarly) {
            self.notes.add(Note::Caveat(format!(
                "Of the pull request of task {}: {detail}.",
                earlier.id
            )));
        }
        if let Some(work) = earlier.abandoned_work() {
            self.adopt(work);
            self.inherit_assumptions(earlier);
            self.stack.clone_from(&earlier.stack);
        }
    }

    /// That of a task which has ended, and was never delivered.
    pub fn abandoned_work(&self) -> Option<&Work> {
        let is_abandoned = self.state().is_abandoned();
        self.work.as_ref().filter(|work| is_abandoned && !work.landed && !self.only_reads())
    }

    /// Work that was never delivered becomes this task's own, and so passes every gate with it.
    fn adopt(&mut self, earlier: &Work) {
        let site = Site { branch: self.branch(), token: 0, ..earlier.site.clone() };
        self.work = Some(Work { commit: earlier.commit.clone(), ..Work::at(site) });
    }

    pub(super) fn is_in_followed_conversation(&self) -> bool {
        let followed =
            self.follow_up.as_ref().and_then(|follow_up| follow_up.conversation.as_ref());
        followed.is_some() && followed == self.conversation.as_ref().map(|own| &own.id)
    }

    /// For a prompt that states the task.
    pub(crate) fn recap(&mut self, log: &mut Log) -> Option<Recap> {
        let (resumed, has_begun) = (self.is_in_followed_conversation(), self.has_begun());
        let follow_up = self.follow_up.as_mut()?;
        let is_first = self.attempts <= 1 && !has_begun;
        let is_news = is_first && follow_up.resumed.replace(resumed) != Some(resumed);
        let recap = (!resumed).then(|| follow_up.recap.clone())?;
        if is_news {
            let message = format!(
                "the conversation of task {} cannot be resumed, so its agent is given that task, its result and its diff",
                recap.task
            );
            self.record(Kind::TaskSettled, message, log);
        }
        Some(recap)
    }
}

mirror!(struct FollowUp = stored::FollowUp { recap, conversation, unread_commits, resumed });
mirror!(struct Recap = stored::Recap { task, text, result, diff });
