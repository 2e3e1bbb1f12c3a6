//! The gate at which work is put on its pull request, and waits for that to be merged.

use std::fmt;

use super::ci::{Ci, Reading};
use super::{Merging, Phase, PullRequest};
use crate::CommitId;
use crate::concern::ConcernKind;
use crate::delivery::{Case, Gate, Verdict, Verifying};
use crate::errand::{Feedback, Landing, Occasion, Published, Purpose};
use crate::forge::{CiCheck, CiState, Sighting, State, is_task_branch};
use crate::record::{mirror, pull_request as stored};
use crate::remedy::Reason;
use crate::settings::{Land, QueueSpec};
use crate::task::Question;
use crate::text::quote;

/// What a pull request waits for, as its gate last found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Waiting {
    /// For the forge or git to catch up.
    Forge,
    /// These three have the names of checks.
    Ci(Vec<String>),
    SilentCi(Vec<String>),
    RedBase(Vec<String>),
    Turn,
    Merge,
    /// With what they are to do.
    Person(String),
    /// For the merge of the work that it is stacked on.
    Below,
}

impl Waiting {
    pub(super) fn obstacle(&self) -> Option<Reason> {
        match self {
            Self::SilentCi(_) => Some(Reason::CiSilent),
            Self::RedBase(_) => Some(Reason::RedBase),
            Self::Forge
            | Self::Ci(_)
            | Self::Turn
            | Self::Merge
            | Self::Person(_)
            | Self::Below => None,
        }
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &[String]| quote(&names.join(", "));
        match self {
            Self::Forge => f.write_str("its branch to be brought up to date"),
            Self::Ci(names) if names.is_empty() => f.write_str("CI to begin"),
            Self::Ci(names) => write!(f, "CI: {}", list(names)),
            Self::SilentCi(names) if names.is_empty() => {
                f.write_str("CI, which has reported nothing within ci_timeout")
            }
            Self::SilentCi(names) => write!(f, "CI, which has given no verdict on {}", list(names)),
            Self::RedBase(names) => write!(
                f,
                "its base, where CI fails too ({}); wait_for_base = false would blame the task",
                list(names)
            ),
            Self::Turn => f.write_str("its turn to be merged"),
            Self::Merge => f.write_str("the forge to merge it"),
            Self::Person(what) => f.write_str(what),
            Self::Below => f.write_str("the pull request below it to be merged first"),
        }
    }
}

/// What follows if the pull request has ended, at whichever gate the work is by then.
pub(in crate::delivery) fn judge_ending(gate: &Gate, case: &mut Case) -> Option<Verdict> {
    // Work is committed first, so that none of it is lost.
    if matches!(gate, Gate::Commit | Gate::Announce) {
        return None;
    }
    let work = case.work.as_deref_mut()?;
    let pull = work.pull_request.as_mut()?;
    let Sighting { number, state, head, base, .. } = pull.seen()?.clone();
    let commit = match state {
        State::Open => return None,
        // A person may have merged it in git, and closed it for that reason.
        State::Closed if base == pull.base => {
            let find = Purpose::FindMerge { commit: None, number, head, into: base };
            return Some(Verdict::Run(find));
        }
        State::Closed => return Some(no_merge(case)),
        State::Merged(commit) => commit,
    };
    if is_task_branch(&base) && base != pull.base {
        // Its work is now the lower task's to land. Git will show whether that has brought all of it.
        pull.start_over();
        return (*gate == Gate::PullRequest)
            .then(|| wait_for_the_stack(case).unwrap_or(Verdict::Enter(Gate::Stack)));
    }
    Some(match gate {
        Gate::Merged => {
            Verdict::Run(Purpose::FindMerge { commit: Some(commit), number, head, into: base })
        }
        _ => Verdict::Enter(Gate::Merged),
    })
}

/// The base does not have its work, so it is rejected, unless it has been reopened meanwhile.
pub(in crate::delivery) fn no_merge(case: &Case) -> Verdict {
    let seen = case.work.as_ref().and_then(|work| work.pull_request.as_ref()?.seen());
    seen.filter(|seen| seen.state == State::Closed).map_or(Verdict::Wait, |seen| {
        Verdict::Rejected(format!("{} was closed without a merge", seen.url))
    })
}

/// The base has all of the work. A pull request that is still open is closed before the task is done.
pub(in crate::delivery) fn already_landed(landing: Landing, case: &mut Case) -> Verdict {
    let open = case.work.as_deref_mut().and_then(|work| {
        let tip = work.commit.as_ref()?;
        work.pull_request.as_mut().filter(|pull| pull.number_at(tip).is_some())
    });
    let Some(pull) = open else { return Verdict::Landed(landing) };
    pull.merging = Merging::FoundInGit(landing.new);
    Verdict::Enter(Gate::PullRequest)
}

/// Says what a person who merged too soon has left unchecked, or left out.
pub(in crate::delivery) fn merge_found(is_whole: bool, head: &CommitId, case: &mut Case) {
    let Some(work) = &case.work else { return };
    let Some((pull, tip)) = work.pull_request.as_ref().zip(work.commit.as_ref()) else { return };
    let (pushed, branch) = (&pull.branch.pushed, work.site.branch.name());
    let doubt = if !is_whole {
        format!(
            "it was merged without the last of the work, which is commit {tip:.12} on branch {branch}"
        )
    } else if head != pushed {
        format!(
            "it was merged at {head:.12}, and the last commit that Reveille checked is {pushed:.12}"
        )
    } else {
        return;
    };
    case.assessment.add(ConcernKind::MergedEarly, &doubt);
}

/// Sends work back to wait until all that it stands on is done, if any of that is not.
fn wait_for_the_stack(case: &mut Case) -> Option<Verdict> {
    let stack = case.stack.as_deref_mut().filter(|stack| !stack.is_all_done())?;
    stack.waits_for_base = true;
    Some(Verdict::Enter(Gate::Stack))
}

pub(in crate::delivery) fn judge(case: &mut Case) -> Verdict {
    let work = case.work.as_deref_mut().filter(|_| case.rules.land == Land::PullRequest);
    let Some((tip, work)) = work.and_then(|work| Some((work.commit.clone()?, work))) else {
        return Verdict::Pass;
    };
    let is_there =
        |pull: &&mut PullRequest| pull.phase != Phase::Unpushed && pull.branch.pushed == tip;
    let Some(pull) = work.pull_request.as_mut().filter(is_there) else {
        work.pull_request.iter_mut().for_each(|pull| pull.waiting = Waiting::Forge);
        let is_open = work.pull_request.as_ref().is_some_and(PullRequest::is_live);
        let occasion = if is_open { Occasion::NewWork } else { Occasion::Opening };
        return Verdict::Run(Purpose::Publish { tip, occasion });
    };
    pull.dialogue.end_round(&tip, case.assessment.concerns());
    let Some(seen) = pull.seen().cloned() else { return Verdict::Wait };
    let is_stacked = case.stack.as_ref().is_some_and(|stack| !stack.is_all_done());
    let (waiting, verdict) = match pull.next_step(seen, is_stacked, case.rules) {
        Step::Wait(waiting) => (waiting, Verdict::Wait),
        Step::Publish(occasion) => {
            let waiting = match (&occasion, &pull.waiting) {
                // The conflict may be false, so a person is still wanted until git has confirmed it.
                (Occasion::Conflict(_), Waiting::Person(_)) => pull.waiting.clone(),
                _ => Waiting::Forge,
            };
            (waiting, Verdict::Run(Purpose::Publish { tip, occasion }))
        }
        Step::SendBack(feedback) => (Waiting::Forge, Verdict::Feedback(feedback)),
        Step::Ask(question) => (Waiting::Forge, Verdict::Ask(question)),
        Step::TryOnBase => (Waiting::Merge, Verdict::Enter(Gate::Verify(Verifying::on_the_base()))),
    };
    if waiting != Waiting::Merge && pull.merging.has_turn() {
        pull.merging = Merging::Idle;
    }
    pull.waiting = waiting;
    verdict
}

enum Step {
    Wait(Waiting),
    Publish(Occasion),
    SendBack(Feedback),
    Ask(Question),
    TryOnBase,
}

impl PullRequest {
    /// Its priorities, first to last.
    fn next_step(&mut self, seen: Sighting, is_stacked: bool, rules: &QueueSpec) -> Step {
        let Sighting { url, head, base, may_conflict_with, checks, remarks, objectors, .. } = seen;
        if self.merging.found_in_git().is_some() {
            return Step::Wait(Waiting::Merge);
        }
        let is_for_base = base == self.base;
        let is_current = head == self.branch.pushed;
        if !is_current && self.stale_head.as_ref() != Some(&head) {
            return Step::Publish(Occasion::Moved(head));
        }
        let is_new = |with: &CommitId| self.false_conflict.as_ref() != Some(with);
        if let Some(with) = may_conflict_with.filter(is_new).filter(|_| is_current && is_for_base) {
            return Step::Publish(Occasion::Conflict(with));
        }
        let reading = match self.ci.read(if is_current { &checks } else { &[] }, rules) {
            Reading::Passed if !is_current => self.ci.nothing_yet(),
            reading => reading,
        };
        let failures =
            if let Reading::Failed(failures) = &reading { failures.clone() } else { Vec::new() };
        if !failures.is_empty() || !remarks.is_empty() {
            let news = if failures.is_empty() { "new remarks" } else { "failed checks" };
            return match self.begin_round(failures, rules.pull_requests.max_rounds) {
                Some(feedback) => Step::SendBack(feedback),
                None => Step::Ask(Question::OutOfRounds(format!("{url} has {news}"))),
            };
        }
        let person = |what| Step::Wait(Waiting::Person(what));
        match reading {
            Reading::Pending(names) => return Step::Wait(Waiting::Ci(names)),
            Reading::Silent(names) => return Step::Wait(Waiting::SilentCi(names)),
            Reading::RedBase(names) => return Step::Wait(Waiting::RedBase(names)),
            Reading::Outdated => return Step::Publish(Occasion::Behind),
            Reading::StillFailing(names) => {
                return Step::Ask(Question::CiFails(format!(
                    "CI fails on {url}: {}",
                    quote(&names.join(", "))
                )));
            }
            Reading::Passed | Reading::Failed(_) => {}
        }
        if !objectors.is_empty() {
            person(format!("another review from {}, who asked for changes", objectors.join(", ")))
        } else if is_stacked || !is_for_base && is_task_branch(&base) {
            Step::Wait(Waiting::Below)
        } else if !is_for_base {
            person(format!("a person to merge it into {base}"))
        } else if rules.pull_requests.auto_merge {
            self.step_to_merge()
        } else {
            person("a person to review and merge it".to_owned())
        }
    }

    /// With these failures and all new remarks. `None` if there have been `most` rounds already.
    fn begin_round(&mut self, failures: Vec<CiCheck>, most: u32) -> Option<Feedback> {
        let Phase::Seen(seen) = &mut self.phase else { return None };
        self.dialogue.begin_round(&failures, &seen.remarks, most).then_some(())?;
        if !failures.is_empty() {
            self.ci.mark_told();
        }
        Some(Feedback::PullRequest { failures, remarks: std::mem::take(&mut seen.remarks) })
    }

    /// A person allows one more, with whatever has been waiting for it.
    pub(crate) fn begin_extra_round(&mut self) -> Option<Feedback> {
        let is_own = |check: &&CiCheck| {
            check.state == CiState::Failed && check.on_base != Some(CiState::Failed)
        };
        let failures = self.seen()?.checks.iter().filter(is_own).cloned().collect();
        self.dialogue.grant(1);
        self.begin_round(failures, u32::MAX)
    }

    fn step_to_merge(&self) -> Step {
        match &self.merging {
            Merging::Refused { why, .. } => {
                Step::Wait(Waiting::Person(format!("a person, as it cannot be merged: {why}")))
            }
            Merging::Behind => Step::Publish(Occasion::Behind),
            Merging::Outdated => Step::Wait(Waiting::Merge),
            _ if !self.ci.is_settled() => {
                Step::Wait(Waiting::Ci(vec!["any check that has yet to begin".to_owned()]))
            }
            Merging::Idle => Step::Wait(Waiting::Turn),
            Merging::Due => Step::TryOnBase,
            Merging::TriedOn(_) | Merging::FoundInGit(_) => Step::Wait(Waiting::Merge),
        }
    }
}

/// Takes in that the remote's branch is as the task's.
pub(in crate::delivery) fn published(
    occasion: &Occasion,
    branch: Published,
    (base, template): (String, String),
    case: &mut Case,
) {
    let Some(work) = &mut case.work else { return };
    let pull = work.pull_request.get_or_insert_with(|| PullRequest::new(branch.clone(), case.now));
    let earlier = std::mem::replace(&mut pull.branch, branch).pushed;
    (pull.base, pull.template, pull.taken_in) = (base, template, None);
    if pull.phase == Phase::Unpushed {
        pull.phase = Phase::Pushed;
    }
    if earlier != pull.branch.pushed {
        (pull.ci, pull.merging) = (Ci::new(case.now), Merging::Idle);
        (pull.stale_head, pull.false_conflict) = (Some(earlier), None);
        pull.dialogue.mark_pushed();
    }
    match occasion {
        Occasion::Opening | Occasion::NewWork => {}
        Occasion::Moved(head) => pull.stale_head = Some(head.clone()),
        Occasion::Conflict(with) => pull.false_conflict = Some(with.clone()),
        Occasion::Behind => {
            pull.ci.mark_up_to_date();
            if pull.merging == Merging::Behind {
                pull.merging = Merging::Outdated;
            }
        }
    }
}

/// The work adds nothing, so it gets no pull request.
pub(in crate::delivery) fn nothing_to_publish(case: &mut Case) -> Verdict {
    wait_for_the_stack(case).unwrap_or_else(|| {
        case.work.iter_mut().for_each(|work| work.commit = None);
        Verdict::Pass
    })
}

mirror!(enum Waiting = stored::Waiting {
    Forge, Ci(names), SilentCi(names), RedBase(names), Turn, Merge, Person(what), Below
});
