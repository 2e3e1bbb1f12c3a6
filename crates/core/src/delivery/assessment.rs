//! What has been found out about a task's work, and what its agent, its reviewer and a person have
//! said to that.

use crate::concern::{Concern, ConcernKind};
use crate::limits::ASSUMPTIONS;
use crate::record::{delivery as stored, mirror};
use crate::settings::QueueSpec;
use crate::task::Assumption;
use crate::text::quote;
use crate::{CommitId, TaskId, TreeId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Assessment {
    findings: Findings,
    /// The kinds of concern that its agent has had a chance at in this attempt.
    told: Vec<ConcernKind>,
    explanation: Response,
    dispute: Option<Dispute>,
    /// Those that no person has settled. They outlast a commit and an attempt, as the work does.
    assumptions: Vec<Assumption>,
}

/// What holds for one commit, and for no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Findings {
    /// `None` for work that is not in git.
    commit: Option<CommitId>,
    tree: Option<TreeId>,
    concerns: Vec<Concern>,
    is_inspected: bool,
    /// The kinds that a person has been shown, and has approved the commit in spite of.
    accepted: Vec<ConcernKind>,
    /// The review that approved it.
    approved_in: Option<TaskId>,
    /// Whether it is exactly the revert that a person ordered, and so is for `verify` alone to judge.
    is_plain_revert: bool,
}

/// What the agent said when it next reported, after its work was sent back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Response {
    #[default]
    Unasked,
    Awaited,
    Given(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Dispute {
    /// How many objections have gone back to the agent in this attempt.
    rounds: u32,
    objection: String,
    reply: Response,
}

impl Assessment {
    pub fn concerns(&self) -> &[Concern] {
        &self.findings.concerns
    }

    /// What its agent said of the concerns that it was told of, if any of those still stands.
    pub fn explanation(&self) -> Option<&str> {
        let still_stands = self.told.iter().any(|kind| self.has(*kind));
        self.explanation.text().filter(|_| still_stands)
    }

    /// The last objection that went back to its agent, and what the agent said to it.
    pub fn dispute(&self) -> Option<(&str, &str)> {
        let Dispute { objection, reply, .. } = self.dispute.as_ref()?;
        Some((objection, reply.text().unwrap_or_default()))
    }

    pub fn approved_in(&self) -> Option<TaskId> {
        self.findings.approved_in
    }

    pub(crate) fn has(&self, kind: ConcernKind) -> bool {
        self.concerns().iter().any(|concern| concern.kind == kind)
    }

    /// The concerns that keep the work from landing until a person has seen them.
    pub(crate) fn held(&self, rules: &QueueSpec) -> Vec<&Concern> {
        let is_held = |concern: &&Concern| {
            rules.holds_for(concern.kind) && !self.findings.accepted.contains(&concern.kind)
        };
        self.concerns().iter().filter(is_held).collect()
    }

    /// The work is now this commit. What was found of another no longer counts.
    pub(crate) fn follow(&mut self, commit: CommitId, tree: Option<TreeId>) {
        if self.findings.commit.as_ref() == Some(&commit) {
            return;
        }
        // A tree that has passed is not run again, so a new commit of it would hide its flake.
        let is_same_tree = tree.is_some() && tree == self.findings.tree;
        let mut concerns = std::mem::take(&mut self.findings.concerns);
        concerns.retain(|concern| is_same_tree && concern.kind == ConcernKind::Flaky);
        self.findings = Findings { commit: Some(commit), tree, concerns, ..Findings::default() };
        self.raise_assumptions();
    }

    /// The same change is now this commit, on other work. Those who approved it are not asked again,
    /// as they are not when the merge queue puts it on a newer base.
    pub(super) fn follow_rebase(&mut self, commit: CommitId, tree: TreeId) {
        let Findings { accepted, approved_in, concerns, is_plain_revert, .. } =
            self.findings.clone();
        self.follow(commit, Some(tree));
        self.findings.is_plain_revert = is_plain_revert;
        (self.findings.accepted, self.findings.approved_in) = (accepted, approved_in);
        let lasting = [ConcernKind::Assumed, ConcernKind::Unreviewed];
        for Concern { kind, detail } in concerns.iter().filter(|its| lasting.contains(&its.kind)) {
            self.add(*kind, detail);
        }
    }

    /// The commit that it is of, which is still the branch's once a copy of that has landed.
    pub(crate) fn commit(&self) -> Option<&CommitId> {
        self.findings.commit.as_ref()
    }

    pub(crate) fn assume(&mut self, assumption: Assumption) {
        // An agent that is resumed may say it again.
        if self.assumptions.contains(&assumption) {
            return;
        }
        if self.assumptions.len() < ASSUMPTIONS {
            self.assumptions.push(assumption);
        } else if self.assumptions.len() == ASSUMPTIONS {
            let question = format!("It has made more than {ASSUMPTIONS} assumptions.");
            let choice = "what `reveille events --kind worker.reported` shows".to_owned();
            self.assumptions.push(Assumption { question, choice });
        }
        self.findings.accepted.retain(|kind| *kind != ConcernKind::Assumed);
        self.raise_assumptions();
    }

    pub fn assumptions(&self) -> &[Assumption] {
        &self.assumptions
    }

    fn raise_assumptions(&mut self) {
        for assumption in self.assumptions.clone() {
            self.add(ConcernKind::Assumed, &assumption.to_string());
        }
    }

    /// A person has answered them, so they are no longer a concern.
    pub(crate) fn take_assumptions(&mut self) -> Vec<Assumption> {
        self.withdraw(ConcernKind::Assumed);
        std::mem::take(&mut self.assumptions)
    }

    /// Returns whether it is the first of its kind. If it is not, the earlier one stands alone.
    pub(crate) fn raise(&mut self, kind: ConcernKind, detail: &str) -> bool {
        let is_new = !self.has(kind);
        if is_new {
            self.add(kind, detail);
        }
        is_new
    }

    /// Adds evidence, whether or not there is some of its kind already.
    pub(super) fn add(&mut self, kind: ConcernKind, detail: &str) {
        let concern = Concern { kind, detail: quote(detail) };
        if !self.concerns().contains(&concern) {
            self.findings.concerns.push(concern);
            self.findings.concerns.sort_by_key(|concern| concern.kind);
        }
    }

    pub(crate) fn withdraw(&mut self, kind: ConcernKind) {
        self.findings.concerns.retain(|concern| concern.kind != kind);
    }

    pub(super) fn is_inspected(&self) -> bool {
        self.findings.is_inspected || self.is_plain_revert()
    }

    pub(super) fn is_plain_revert(&self) -> bool {
        self.findings.is_plain_revert
    }

    /// No agent has made the commit, so none is asked to answer for it.
    pub(super) fn mark_plain_revert(&mut self) {
        self.findings.is_plain_revert = true;
        self.bypass_agent();
    }

    pub(super) fn mark_inspected(&mut self) {
        self.findings.is_inspected = true;
    }

    /// The held concerns, if its agent has yet to have its one chance at any of them.
    pub(super) fn tell_agent(&mut self, rules: &QueueSpec) -> Option<Vec<Concern>> {
        let mut held: Vec<Concern> = self.held(rules).into_iter().cloned().collect();
        // Only a person can settle these.
        held.retain(|its| !matches!(its.kind, ConcernKind::Unreviewed | ConcernKind::Assumed));
        let told_before = self.told.len();
        for Concern { kind, .. } in &held {
            self.told.extend((!self.told.contains(kind)).then_some(*kind));
        }
        (self.told.len() > told_before).then(|| {
            self.explanation = Response::Awaited;
            held
        })
    }

    /// The work is a person's, so a concern goes straight to them, and no agent is asked to undo it.
    pub(crate) fn bypass_agent(&mut self) {
        (self.told, self.explanation) = (ConcernKind::ALL.to_vec(), Response::Unasked);
    }

    /// Returns whether the objection may go back to the agent, as `most` may in one attempt.
    pub(super) fn object(&mut self, objection: &str, most: u32) -> bool {
        let rounds = self.dispute.as_ref().map_or(0, |dispute| dispute.rounds);
        if rounds < most {
            let (objection, reply) = (quote(objection), Response::Awaited);
            self.dispute = Some(Dispute { rounds: rounds + 1, objection, reply });
        }
        rounds < most
    }

    pub(super) fn approve_in(&mut self, review: TaskId) {
        self.findings.approved_in = Some(review);
    }

    /// The agent has reported its work done, with this summary.
    pub(crate) fn hear_agent(&mut self, summary: &str) {
        let reply = self.dispute.as_mut().map(|dispute| &mut dispute.reply);
        for response in reply.into_iter().chain([&mut self.explanation]) {
            if *response == Response::Awaited {
                *response = Response::Given(quote(summary));
            }
        }
    }

    /// A person has approved the work, with all that has been found of it.
    pub(crate) fn accept(&mut self) {
        self.findings.accepted = self.concerns().iter().map(|concern| concern.kind).collect();
        self.assumptions.clear();
    }

    /// A new attempt has a new agent, which gets its own chances. Outside git it has new work too.
    pub(crate) fn close_attempt(&mut self) {
        let findings = Some(std::mem::take(&mut self.findings)).filter(|its| its.commit.is_some());
        let assumptions = std::mem::take(&mut self.assumptions);
        *self = Self { findings: findings.unwrap_or_default(), assumptions, ..Self::default() };
        self.raise_assumptions();
    }
}

impl Response {
    fn text(&self) -> Option<&str> {
        if let Self::Given(text) = self { Some(text) } else { None }
    }
}

mirror!(struct Assessment = stored::Assessment { findings, told, explanation, dispute?, assumptions });
mirror!(struct Findings = stored::Findings {
    commit, tree, concerns, is_inspected, accepted, approved_in, is_plain_revert
});
mirror!(enum Response = stored::Response { Unasked, Awaited, Given(text) });
mirror!(struct Dispute = stored::Dispute { rounds, objection, reply });
