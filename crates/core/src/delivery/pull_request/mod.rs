//! A task's pull request: what is known of it, and what its forge is to do next.
//!
//! It outlasts any one delivery, since the work goes back to its agent and returns many times.
//!
//! | Part | Its job |
//! |---|---|
//! | `gate` | What the work does next, at the gate where it waits for its merge. |
//! | `ci` | What the checks of the pushed commit mean for the task. |
//! | `dialogue` | What the agent has been told, and what it has answered. |
//! | `merging` | How far `auto_merge` has got. |

mod ci;
mod dialogue;
pub(super) mod gate;
mod merging;

use ci::Ci;
use dialogue::Dialogue;
pub(crate) use gate::Waiting;
use merging::Merging;

use crate::errand::Published;
use crate::forge::{Answer, Change, Changed, NotMerged, Sighting, State, Trouble, is_task_branch};
use crate::record::{mirror, pull_request as stored};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::{Heal, PullRequestSpec};
use crate::time::HOUR;
use crate::{CommitId, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PullRequest {
    pub(crate) branch: Published,
    /// Someone else's commit that has been taken into the work since that was pushed.
    taken_in: Option<CommitId>,
    /// The branch that it finally lands on. In a stack it is first aimed at another.
    base: String,
    template: String,
    phase: Phase,
    /// As in a [`Request`](crate::forge::Request).
    pub(crate) earlier: Option<u64>,
    /// A commit at which the forge shows the branch, and git does not. A forge is a moment late.
    stale_head: Option<CommitId>,
    /// A commit of the base that the forge took for a conflict, and git does not.
    false_conflict: Option<CommitId>,
    ci: Ci,
    dialogue: Dialogue,
    merging: Merging,
    /// How often its merge has had to be tried again, as when its base had moved on.
    setbacks: u32,
    waiting: Waiting,
    outage: Option<Outage>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Phase {
    /// An earlier one has ended, and its branch may have been deleted.
    Unpushed,
    Pushed,
    Seen(Box<Sighting>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Outage {
    trouble: Trouble,
    since: Timestamp,
    escalates_at: Timestamp,
}

/// The terms on which a forge's answer is taken in.
#[derive(Clone, Copy)]
pub struct Poll<'a> {
    pub spec: &'a PullRequestSpec,
    pub heal: &'a Heal,
    /// Whether it came by the clock, and not because a task had something to ask.
    pub is_regular: bool,
}

impl PullRequest {
    fn new(branch: Published, now: Timestamp) -> Self {
        Self {
            branch,
            taken_in: None,
            base: String::new(),
            template: String::new(),
            phase: Phase::Unpushed,
            earlier: None,
            stale_head: None,
            false_conflict: None,
            ci: Ci::new(now),
            dialogue: Dialogue::default(),
            merging: Merging::Idle,
            setbacks: 0,
            waiting: Waiting::Forge,
            outage: None,
        }
    }

    pub fn seen(&self) -> Option<&Sighting> {
        if let Phase::Seen(seen) = &self.phase { Some(seen) } else { None }
    }

    /// How its branch was last known to stand on the remote.
    pub fn published(&self) -> Published {
        let theirs =
            |commit: &CommitId| Published { pushed: commit.clone(), kept: Some(commit.clone()) };
        self.taken_in.as_ref().map_or_else(|| self.branch.clone(), theirs)
    }

    pub(super) fn took_in(&mut self, theirs: Option<CommitId>) {
        self.taken_in = theirs.or(self.taken_in.take());
    }

    /// How often its work has gone back to the agent for what was said or found there.
    pub fn rounds(&self) -> u32 {
        self.dialogue.rounds
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.outage.as_ref().map(|outage| &outage.trouble)
    }

    pub(crate) fn state(&self) -> Option<&State> {
        self.seen().map(|seen| &seen.state)
    }

    /// Whether the forge may have a pull request that is open, or that has been merged.
    pub(crate) fn is_live(&self) -> bool {
        self.phase != Phase::Unpushed && self.state() != Some(&State::Closed)
    }

    /// Its number, if it is open with exactly this commit.
    pub(crate) fn number_at(&self, commit: &CommitId) -> Option<u64> {
        let seen = self.seen().filter(|seen| seen.state == State::Open)?;
        (self.branch.pushed == *commit).then_some(seen.number)
    }

    pub(crate) fn waiting(&self) -> &Waiting {
        &self.waiting
    }

    pub(crate) fn awaits_ci(&self) -> bool {
        self.seen().is_none_or(|seen| self.ci.is_expected(&seen.checks))
    }

    pub(crate) fn heard(&self) -> std::collections::BTreeSet<String> {
        self.dialogue.heard()
    }

    pub(crate) fn base(&self) -> &str {
        &self.base
    }

    pub(crate) fn template(&self) -> &str {
        &self.template
    }

    /// What is owed to one that is open, wherever its task is. `target` is the branch that it
    /// should now be aimed at. One that a person has aimed at a branch of their own is let be.
    pub(crate) fn upkeep(&self, target: &str) -> Option<Change> {
        let seen = self.seen().filter(|seen| seen.state == State::Open)?;
        let is_misaimed = is_task_branch(&seen.base) && seen.base != target;
        let retarget = is_misaimed.then(|| Change::Retarget(target.to_owned()));
        retarget.or_else(|| self.dialogue.outbox.first().cloned().map(Change::Reply))
    }

    /// For one whose agent has stopped. That is said once for each commit and round.
    pub(crate) fn notice(&self) -> Option<Change> {
        let is_open = self.state() == Some(&State::Open);
        self.dialogue.unsaid_notice(&self.branch.pushed).filter(|_| is_open).map(Change::Stopped)
    }

    /// The merge to ask for, if the work has passed on top of the base and nothing is against it.
    pub(crate) fn merge(&self, squash: bool) -> Option<Change> {
        if let Some(commit) = self.merging.found_in_git() {
            let is_open = self.state() == Some(&State::Open);
            return is_open.then(|| Change::CloseAsMerged(commit.clone()));
        }
        let base = self.merging.verified_base().filter(|_| self.waiting == Waiting::Merge)?;
        Some(Change::Merge { head: self.branch.pushed.clone(), base: base.clone(), squash })
    }

    /// Only a poll moves its clocks on, so nothing is ever concluded from an old sighting.
    pub(crate) fn take(&mut self, answer: Answer, poll: Poll, now: Timestamp) {
        let Answer { seen, changed, trouble, .. } = answer;
        let since = self.outage.as_ref().map_or(now, |outage| outage.since);
        self.outage = trouble.map(|mut trouble| {
            // No limit of a forge's lasts longer, so a later time is from a clock that is wrong.
            trouble.until = trouble.until.map(|until| until.min(now + HOUR));
            let patience = (!trouble.needs_person).then_some(poll.heal.escalate_after);
            Outage { trouble, since, escalates_at: since + patience.unwrap_or_default() }
        });
        let is_current =
            |seen: &Sighting| seen.state == State::Open || Some(seen.number) > self.earlier;
        if let Some(seen) = seen.filter(|seen| self.phase != Phase::Unpushed && is_current(seen)) {
            self.see(seen, poll, now);
        }
        match changed {
            Some(Changed::Commented(id)) => self.dialogue.posted(id),
            Some(Changed::NeverOpened) => self.phase = Phase::Unpushed,
            Some(Changed::NotMerged(why)) => {
                let is_setback = !matches!(why, NotMerged::Refused(_));
                self.setbacks = self.setbacks.saturating_add(is_setback.into());
                self.merging = Merging::after(why, self.setbacks, now);
            }
            None => {}
        }
    }

    fn see(&mut self, mut seen: Sighting, poll: Poll, now: Timestamp) {
        let heard = self.heard();
        seen.remarks.retain(|remark| !heard.contains(&remark.id));
        // It was closed only because it is merged, which reopening it does not undo.
        if let Some(commit) = self.merging.found_in_git()
            && (seen.state == State::Closed || matches!(self.state(), Some(State::Merged(_))))
        {
            seen.state = State::Merged(commit.clone());
        }
        let earlier = self.seen();
        let has_ci_news = earlier.is_none_or(|earlier| earlier.checks != seen.checks);
        let has_news = has_ci_news || earlier.is_none_or(|its| its.updated_at != seen.updated_at);
        if earlier.is_none() {
            self.ci = Ci::new(now);
        }
        let was_patient = self.ci.is_patient();
        self.ci.polled(has_ci_news, poll, now);
        self.merging.polled(has_news, poll.heal, now);
        // No forge is that late, so a person may have put the branch back there. Git is asked again.
        let has_lasted = was_patient && !self.ci.is_patient();
        self.stale_head.take_if(|_| has_lasted || seen.head == self.branch.pushed);
        self.false_conflict.take_if(|_| seen.may_conflict_with.is_none());
        self.phase = Phase::Seen(Box::new(seen));
    }

    /// The agent has reported its work done, with this summary.
    pub(crate) fn hear_agent(&mut self, summary: &str) {
        self.merging = Merging::Idle;
        if self.seen().is_some() {
            self.dialogue.hear_agent(summary);
        }
    }

    /// The work is being tried on this commit of the base.
    pub(super) fn tried_on(&mut self, base: &CommitId) {
        self.merging.tried_on(base);
    }

    pub(crate) fn take_turn_to_merge(&mut self) {
        self.merging = Merging::Due;
    }

    pub(crate) fn has_turn_to_merge(&self) -> bool {
        self.merging.has_turn()
    }

    /// A new attempt has a new agent, which must be told what the last one left unanswered.
    pub(crate) fn close_attempt(&mut self) {
        if self.dialogue.drop_round() {
            self.ci.forget_blame();
        }
    }

    /// A person has had the task begin again. If this has ended, the work gets another.
    pub(crate) fn renew(&mut self) {
        self.dialogue.rounds = 0;
        if self.state() == Some(&State::Closed) {
            self.start_over();
        }
    }

    fn start_over(&mut self) {
        self.earlier = self.seen().map(|seen| seen.number);
        (self.phase, self.dialogue, self.merging) =
            (Phase::Unpushed, Dialogue::default(), Merging::Idle);
    }

    pub(crate) fn allow_rounds(&mut self, rounds: u32) {
        self.dialogue.grant(rounds);
    }

    /// Has the commit go on whatever CI says of it.
    pub(crate) fn waive_ci(&mut self) {
        self.ci.waive();
    }

    /// Has the forge asked again at once.
    pub(crate) fn try_now(&mut self) {
        self.outage = None;
    }

    /// The hold that a person may have to end, while its work is at its gate.
    pub(crate) fn obstacle(&self) -> Option<Hold> {
        let Some(Outage { trouble, since, escalates_at }) = self.outage.clone() else {
            let kind = self.waiting.obstacle()?;
            return Some(self.hold(kind, self.ci.since, self.ci.since));
        };
        let (detail, wake) = (trouble.why, trouble.until.map_or(Wake::OnEvent, Wake::At));
        Some(Hold { kind: Reason::ForgeDown, detail, since, wake, escalates_at })
    }

    pub(crate) fn hold(&self, kind: Reason, since: Timestamp, escalates_at: Timestamp) -> Hold {
        let detail = match self.seen() {
            Some(seen) => format!("{} waits for {}", seen.url, self.waiting),
            None => "its pull request is being opened".to_owned(),
        };
        Hold { kind, detail, since, wake: Wake::OnEvent, escalates_at }
    }
}

mirror!(struct PullRequest = stored::PullRequest {
    branch, taken_in, base, template, phase, earlier, stale_head, false_conflict, ci, dialogue, merging,
    setbacks, waiting, outage?
});
mirror!(enum Phase = stored::Phase { Unpushed, Pushed, Seen(seen) });
mirror!(struct Outage = stored::Outage { trouble, since, escalates_at });
