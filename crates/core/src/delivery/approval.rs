//! The gate at which work waits for a person, because its queue asks for that or a concern holds it.

use super::{Case, Verdict, Work};
use crate::concern::ConcernKind;
use crate::limits::QUOTE_BYTES;
use crate::task::Question;
use crate::text::{clip, ends_within, quote};

/// What is left of a quotation, after the heading, for the evidence and the agent's words.
const EVIDENCE_BYTES: usize = QUOTE_BYTES - 200;
const CONCERN_BYTES: usize = 600;
const AGENT_BYTES: usize = 400;

pub(super) fn judge(summary: &str, case: &Case) -> Verdict {
    let is_approved =
        case.work.as_deref().is_some_and(Work::is_approved) || case.assessment.is_plain_revert();
    let is_wanted = case.rules.review && !is_approved;
    if is_wanted || !case.assessment.held(case.rules).is_empty() {
        Verdict::Ask(question(summary, case))
    } else {
        Verdict::Pass
    }
}

/// It fits in a notification. What holds the work comes first, and `show` has all of the evidence.
pub(super) fn question(summary: &str, Case { assessment, rules, .. }: &Case) -> Question {
    let held = assessment.held(rules);
    if assessment.concerns().is_empty() {
        return Question::Review(quote(summary));
    }
    let mut kinds: Vec<ConcernKind> = held.iter().map(|concern| concern.kind).collect();
    kinds.dedup();
    let names: Vec<&str> = kinds.iter().map(|kind| kind.as_str()).collect();
    let is_chosen = kinds.iter().any(|kind| *kind != ConcernKind::Unreviewed);
    let key = if is_chosen { " (hold_for)" } else { "" };
    let heading = (!held.is_empty()).then(|| format!("held for {}{key}", names.join(", ")));

    let words = match assessment.explanation() {
        Some(words) => format!("Its agent's explanation: {}", clip(words, AGENT_BYTES)),
        None => format!("Its agent's summary: {}", clip(summary.trim(), AGENT_BYTES)),
    };
    let others = assessment.concerns().iter().filter(|concern| !held.contains(concern));
    let mut room = EVIDENCE_BYTES - words.len();
    let mut lines = Vec::from_iter(heading);
    for (done, concern) in held.iter().copied().chain(others).enumerate() {
        let share = room / (assessment.concerns().len() - done);
        let line = ends_within(&concern.to_string(), share.min(CONCERN_BYTES));
        room = room.saturating_sub(line.len());
        lines.push(line);
    }
    lines.push(words);
    Question::Review(lines.join("\n"))
}
