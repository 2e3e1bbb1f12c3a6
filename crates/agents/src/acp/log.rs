//! Reading opencode's log. It retries a limit, an overload or an answer that was cut off for ever,
//! and tells its client nothing.

use reveille_core::observation::Fault;
use reveille_core::text::quote;
use serde::{Deserialize, Serialize};

use crate::api_error;

/// One error may pass by the agent's own retry.
const ERRORS: u32 = 2;
/// It calls the model again with no pause, so this many come within a second.
const CALLS_UNANSWERED: u32 = 6;

/// What the log has had since the model last said anything.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Failures {
    calls: u32,
    errors: u32,
    /// The latest error. Its own account of that may be wrong.
    pub(super) latest: Option<(Fault, String)>,
}

impl Failures {
    /// Returns the fault for which the turn must be stopped, if this line shows one.
    pub(super) fn read(&mut self, line: &str, session: &str) -> Option<(Fault, String)> {
        let (_, message) = entry(line)?;
        // A small model only writes titles, and a turn does not depend on that.
        if !message.contains(" small=false ") {
            return None;
        }
        let is_ours = message.contains(&format!(" session.id={session} "));
        if message.starts_with("stream ") && is_ours {
            self.calls += 1;
            let detail = "the API's answers keep ending before they have begun";
            return (self.calls >= CALLS_UNANSWERED)
                .then(|| (Fault::Overloaded, detail.to_owned()));
        }
        let (_, error) = message.strip_prefix(r#""stream error" "#)?.split_once(" error.error")?;
        let words = error.split_once('=')?.1.trim().trim_matches('"');
        let fault = match api_error::classify(None, words) {
            // It deals with this one by compacting.
            Fault::ContextFull => return None,
            // A subagent that meets one of these fails, and the turn goes on without it.
            Fault::StaleLogin | Fault::NoCredential | Fault::UnknownModel | Fault::Refused
                if !is_ours =>
            {
                return None;
            }
            fault => fault,
        };
        (self.errors, self.latest) = (self.errors + 1, Some((fault, quote(words))));
        // It retries only what it takes for a passing fault.
        let fault = if fault == Fault::Other { Fault::Overloaded } else { fault };
        (self.errors >= ERRORS).then(|| (fault, quote(words)))
    }
}

/// Whether a line is only of use here, and not to a person.
pub(super) fn is_routine(line: &str) -> bool {
    entry(line).is_some_and(|(level, _)| matches!(level, "INFO" | "WARN"))
}

/// Its level, and all from its message on. Those are read by their places, since a later field can
/// quote a command of the model's.
fn entry(line: &str) -> Option<(&str, &str)> {
    let mut fields = line.strip_prefix("timestamp=")?.splitn(4, ' ');
    Some((fields.nth(1)?.strip_prefix("level=")?, fields.nth(1)?.strip_prefix("message=")?))
}
