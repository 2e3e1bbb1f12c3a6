//! What the checks of a pushed commit mean for its task.

use super::Poll;
use crate::Timestamp;
use crate::forge::{CiCheck, CiState};
use crate::record::{mirror, pull_request as stored};
use crate::settings::QueueSpec;

/// A failure waits this many polls for the other checks, so that one message can have them all.
const POLLS_FOR_THE_REST: u8 = 5;

/// It is for one commit, and begins again with each push.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ci {
    pub(super) since: Timestamp,
    is_overdue: bool,
    /// How many regular polls in a row have found the checks as they were.
    quiet_polls: u8,
    blame: Blame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Blame {
    Open,
    /// A check that fails has been seen to fail on the base.
    Base,
    /// The branch has all of the base, so an older base explains no failure.
    UpToDate,
    /// The agent has been told.
    Told,
    /// A person has said to go on whatever CI says.
    Waived,
}

pub(super) enum Reading {
    Passed,
    /// These checks have yet to report. There are none if nothing has.
    Pending(Vec<String>),
    /// The same, after `ci_timeout`, or once nothing is left that could report.
    Silent(Vec<String>),
    /// These fail on the base too.
    RedBase(Vec<String>),
    /// What fails did so on the base, which has been mended since.
    Outdated,
    Failed(Vec<CiCheck>),
    /// The agent has been told of these, and has left the commit as it was.
    StillFailing(Vec<String>),
}

impl Ci {
    pub(super) fn new(since: Timestamp) -> Self {
        Self { since, is_overdue: false, quiet_polls: 0, blame: Blame::Open }
    }

    pub(super) fn polled(&mut self, has_news: bool, poll: Poll, now: Timestamp) {
        self.is_overdue = now >= self.since + poll.spec.ci_timeout;
        let quiet = (self.quiet_polls + u8::from(poll.is_regular)).min(POLLS_FOR_THE_REST);
        self.quiet_polls = if has_news { 0 } else { quiet };
    }

    /// A quick check can pass before a slow one has shown itself, so one pass is not yet the last word.
    pub(super) fn is_settled(&self) -> bool {
        self.quiet_polls > 0
    }

    pub(super) fn is_expected(&self, checks: &[CiCheck]) -> bool {
        let is_open = |check: &CiCheck| check.state == CiState::Pending;
        !self.is_settled() || !self.is_overdue && (checks.is_empty() || checks.iter().any(is_open))
    }

    pub(super) fn read(&mut self, checks: &[CiCheck], rules: &QueueSpec) -> Reading {
        let that_are = |state| checks.iter().filter(move |check: &&CiCheck| check.state == state);
        let fails_on =
            |state: Option<CiState>| rules.wait_for_base && state == Some(CiState::Failed);
        let (of_base, own): (Vec<_>, Vec<_>) =
            that_are(CiState::Failed).partition(|check| fails_on(check.on_base));
        let (pending, no_verdict) =
            (names(that_are(CiState::Pending)), that_are(CiState::NoVerdict));
        let is_patient = self.is_patient();
        match self.blame {
            Blame::Waived => return Reading::Passed,
            Blame::Told if !own.is_empty() => return Reading::StillFailing(names(own)),
            Blame::Open | Blame::Base | Blame::UpToDate | Blame::Told => {}
        }
        if !own.is_empty() {
            let awaits_base = |check: &&CiCheck| check.on_base == Some(CiState::Pending);
            let was_the_base = self.blame == Blame::Base
                || self.blame == Blame::Open && own.iter().any(|check| fails_on(check.on_start));
            let is_mended = own.iter().any(|check| check.on_base == Some(CiState::Passed));
            return if was_the_base && is_mended {
                Reading::Outdated
            } else if was_the_base {
                // The base has moved, and CI has yet to say whether that has mended it.
                Reading::RedBase(names(own))
            } else if rules.wait_for_base && !self.is_overdue && own.iter().all(awaits_base) {
                Reading::Pending(
                    own.iter().map(|its| format!("{} on the base", its.name)).collect(),
                )
            } else if is_patient && !pending.is_empty() {
                Reading::Pending(pending)
            } else {
                Reading::Failed(own.into_iter().cloned().collect())
            };
        }
        if !of_base.is_empty() {
            if self.blame != Blame::Told {
                self.blame = Blame::Base;
            }
            return Reading::RedBase(names(of_base));
        }
        let unreported = [pending.clone(), names(no_verdict)].concat();
        let has_stopped = pending.is_empty() && !checks.is_empty() && !is_patient;
        if unreported.is_empty() && !(checks.is_empty() && rules.pull_requests.wait_for_ci) {
            Reading::Passed
        } else if self.is_overdue || has_stopped {
            Reading::Silent(unreported)
        } else {
            Reading::Pending(unreported)
        }
    }

    /// Whether a failure would still wait for other checks.
    pub(super) fn is_patient(&self) -> bool {
        self.quiet_polls < POLLS_FOR_THE_REST
    }

    /// For a commit that the forge does not show yet.
    pub(super) fn nothing_yet(&self) -> Reading {
        if self.is_overdue { Reading::Silent(Vec::new()) } else { Reading::Pending(Vec::new()) }
    }

    pub(super) fn mark_told(&mut self) {
        self.blame = Blame::Told;
    }

    pub(super) fn mark_up_to_date(&mut self) {
        if matches!(self.blame, Blame::Open | Blame::Base) {
            self.blame = Blame::UpToDate;
        }
    }

    pub(super) fn forget_blame(&mut self) {
        self.blame = Blame::Open;
    }

    pub(super) fn waive(&mut self) {
        self.blame = Blame::Waived;
    }
}

fn names<'a>(checks: impl IntoIterator<Item = &'a CiCheck>) -> Vec<String> {
    checks.into_iter().map(|check| check.name.clone()).collect()
}

mirror!(struct Ci = stored::Ci { since, is_overdue, quiet_polls, blame });
mirror!(enum Blame = stored::Blame { Open, Base, UpToDate, Told, Waived });
