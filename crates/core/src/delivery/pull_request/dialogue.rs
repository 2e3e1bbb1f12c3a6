//! What a task's agent has been told of its pull request, and what it has answered.

use std::collections::BTreeSet;

use crate::CommitId;
use crate::concern::Concern;
use crate::forge::{CiCheck, Prompt, Remark, Reply};
use crate::limits::REMARK_BYTES;
use crate::record::{mirror, pull_request as stored};
use crate::task::summary;
use crate::text::{clip, digest};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Dialogue {
    /// The ids of the remarks that have been answered.
    answered: BTreeSet<String>,
    pub(super) rounds: u32,
    /// How many a person has allowed beyond `max_rounds`.
    more_rounds: u32,
    round: Option<Round>,
    /// Replies that the forge has yet to be seen to have, oldest first.
    pub(super) outbox: Vec<Reply>,
    /// The id of the last comment to say that the agent has stopped.
    notice: Option<u64>,
}

/// From when the work goes back to its agent until it is on the pull request again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Round {
    remarks: BTreeSet<String>,
    prompt: Prompt,
    answer: Option<String>,
    has_pushed: bool,
}

impl Dialogue {
    pub(super) fn heard(&self) -> BTreeSet<String> {
        let in_round = self.round.iter().flat_map(|round| &round.remarks);
        self.answered.iter().chain(in_round).cloned().collect()
    }

    /// Returns whether it may begin, as `most` may.
    pub(super) fn begin_round(
        &mut self,
        failures: &[CiCheck],
        remarks: &[Remark],
        most: u32,
    ) -> bool {
        if self.rounds >= most.saturating_add(self.more_rounds) {
            return false;
        }
        let prompt = Prompt {
            failed: failures.iter().map(|check| check.name.clone()).collect(),
            remarks: remarks.iter().map(|remark| remark.url.clone()).collect(),
        };
        let remarks = remarks.iter().map(|remark| remark.id.clone()).collect();
        (self.rounds, self.round) =
            (self.rounds + 1, Some(Round { remarks, prompt, ..Round::default() }));
        true
    }

    pub(super) fn grant(&mut self, rounds: u32) {
        self.more_rounds = self.more_rounds.saturating_add(rounds.max(1));
    }

    /// Work also goes back for a conflict, or with a person's `answer`. Reviewers are told of that too.
    pub(super) fn hear_agent(&mut self, summary: &str) {
        let answer = &mut self.round.get_or_insert_default().answer;
        let joined = summary::join(answer.take().unwrap_or_default(), summary.to_owned());
        *answer = Some(clip(&joined, REMARK_BYTES * 2).into_owned());
    }

    pub(super) fn mark_pushed(&mut self) {
        self.round.iter_mut().for_each(|round| round.has_pushed = true);
    }

    /// The work is on the pull request as `commit`, so what its agent said of it can be posted.
    pub(super) fn end_round(&mut self, commit: &CommitId, concerns: &[Concern]) {
        let Some(Round { remarks, prompt, answer, has_pushed }) = self.round.take() else { return };
        let answer = answer.unwrap_or_default();
        let id = digest(format!("{commit} {} {remarks:?} {answer}", self.rounds).as_bytes());
        self.answered.extend(remarks);
        if has_pushed || prompt != Prompt::default() {
            let (commit, is_new_commit) = (commit.clone(), has_pushed);
            let concerns = if has_pushed { concerns.to_vec() } else { Vec::new() };
            self.outbox.push(Reply { id, prompt, answer, commit, is_new_commit, concerns });
        }
    }

    pub(super) fn unsaid_notice(&self, commit: &CommitId) -> Option<u64> {
        let id = digest(format!("stopped at {commit} {}", self.rounds).as_bytes());
        Some(id).filter(|id| self.notice != Some(*id))
    }

    pub(super) fn posted(&mut self, id: u64) {
        match self.outbox.iter().position(|reply| reply.id == id) {
            Some(index) => drop(self.outbox.remove(index)),
            None => self.notice = Some(id),
        }
    }

    /// Returns whether one was under way.
    pub(super) fn drop_round(&mut self) -> bool {
        self.round.take().is_some()
    }
}

mirror!(struct Dialogue = stored::Dialogue { answered, rounds, more_rounds, round?, outbox, notice });
mirror!(struct Round = stored::Round { remarks, prompt, answer, has_pushed });
