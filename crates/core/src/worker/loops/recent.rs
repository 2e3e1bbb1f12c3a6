//! Telling whether an agent's tool calls repeat.
//!
//! A call repeats if one of the last few different calls had the same input and the same result.
//! Their order does not matter, because calls that run in parallel end in any order.

use std::fmt;

use crate::observation::EndedCall;
use crate::record::{mirror, worker as stored};
use crate::text::counted;

/// The most different calls that a loop can have.
const REMEMBERED: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct RecentCalls {
    /// The latest is last. Each has how often it has been repeated since the last new call.
    calls: Vec<(EndedCall, u32)>,
}

impl RecentCalls {
    pub(super) fn add(&mut self, call: EndedCall) {
        let earlier = self.calls.iter().position(|(earlier, _)| earlier.digest == call.digest);
        let repeats = match earlier {
            Some(index) => self.calls.remove(index).1.saturating_add(1),
            None => {
                self.restart_count();
                self.calls.drain(..self.calls.len().saturating_sub(REMEMBERED - 1));
                0
            }
        };
        self.calls.push((call, repeats));
    }

    pub(super) fn restart_count(&mut self) {
        self.calls.iter_mut().for_each(|(_, repeats)| *repeats = 0);
    }

    /// How many calls in a row have been repeats.
    pub(super) fn repeats(&self) -> u32 {
        self.calls.iter().fold(0, |sum, (_, repeats)| sum.saturating_add(*repeats))
    }

    /// How many different calls are being repeated.
    pub(super) fn cycle_length(&self) -> u32 {
        self.repeated().count() as u32
    }

    fn repeated(&self) -> impl Iterator<Item = &(EndedCall, u32)> {
        self.calls.iter().filter(|(_, repeats)| *repeats > 0)
    }
}

/// One line for each call that is being repeated.
impl fmt::Display for RecentCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |(EndedCall { call, result, .. }, repeats): &(EndedCall, u32)| {
            let result = if result.is_empty() { "(no output)" } else { result };
            format!("{}, {call} -> {result}", counted(repeats.saturating_add(1), "time"))
        };
        f.write_str(&self.repeated().map(line).collect::<Vec<_>>().join("\n"))
    }
}

mirror!(struct RecentCalls = stored::RecentCalls { calls });
