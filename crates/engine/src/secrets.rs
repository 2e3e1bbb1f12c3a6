//! Keeping secrets out of what the engine stores, shows and sends.
//!
//! The outcome of an errand comes without any, so only events and an agent's own words pass here.

use std::borrow::Cow;

use reveille_core::observation::{Observation, Outcome, Report};
use reveille_secrets::redact;

pub(crate) fn remove_from(text: &mut String) {
    if let Cow::Owned(redacted) = redact(text) {
        *text = redacted;
    }
}

/// For work in git, whose summary goes into a commit message. The result of any other task is what
/// its owner asked for, and that may be a key.
pub(crate) fn remove_from_summary(observation: &mut Observation) {
    if let Observation::Reported { report: Report::Assume(assumption), .. } = observation {
        [&mut assumption.question, &mut assumption.choice].into_iter().for_each(remove_from);
    }
    if let Observation::Reported {
        report: Report::Done(text) | Report::Fail(text) | Report::Ask(text),
        ..
    }
    | Observation::TurnEnded {
        outcome: Outcome::Completed { last_words: text } | Outcome::Failed { reason: text },
        ..
    } = observation
    {
        remove_from(text);
    }
}
