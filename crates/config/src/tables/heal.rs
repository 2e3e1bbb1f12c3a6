//! `[heal]`, whose keys a worker can also set for itself.

use reveille_core::settings::Heal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::value::{Span, SpanOrZero};

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct HealTable {
    /// No output, no running tool and no CPU for this long is a stall.
    stall_after: Option<Span>,
    /// How long a fault that is read from a screen must last.
    confirm_after: Option<SpanOrZero>,
    /// The wait between relaunches of one worker. The first is never delayed.
    cooldown: Option<SpanOrZero>,
    /// How many relaunches without a good turn there may be, before giving up.
    #[schemars(range(max = 1_000_000))]
    max_relaunches: Option<u32>,
    /// How many tool calls in a row may repeat earlier ones and change nothing, before that is a loop. 0 turns this off.
    #[schemars(range(max = 1_000_000))]
    max_repeats: Option<u32>,
    /// The first wait after an overload, or after a limit with no usable reset. It doubles.
    backoff: Option<Span>,
    /// How often one turn is tried after giving up, or before a distant reset.
    probe_every: Option<Span>,
    /// How long a hold that should end by itself may last before a person is told.
    escalate_after: Option<Span>,
    /// How long a worker waits for an answer before it parks the task.
    park_after: Option<SpanOrZero>,
    /// How long what a finished task left running may last.
    tidy_after: Option<SpanOrZero>,
    /// How long an unreported task's background work is waited for, before a nudge.
    background_for: Option<SpanOrZero>,
    /// Tells a resident to continue after this long at rest.
    continue_after: Option<Span>,
    /// Lets a headless agent exit after this long at rest.
    idle_timeout: Option<Span>,
}

impl HealTable {
    /// `base`, but for the keys that are set here.
    pub(super) fn over(&self, base: Heal) -> Heal {
        Heal {
            stall_after: self.stall_after.map_or(base.stall_after, Into::into),
            confirm_after: self.confirm_after.map_or(base.confirm_after, Into::into),
            cooldown: self.cooldown.map_or(base.cooldown, Into::into),
            max_relaunches: self.max_relaunches.unwrap_or(base.max_relaunches),
            max_repeats: self.max_repeats.unwrap_or(base.max_repeats),
            backoff: self.backoff.map_or(base.backoff, Into::into),
            probe_every: self.probe_every.map_or(base.probe_every, Into::into),
            escalate_after: self.escalate_after.map_or(base.escalate_after, Into::into),
            park_after: self.park_after.map_or(base.park_after, Into::into),
            tidy_after: self.tidy_after.map_or(base.tidy_after, Into::into),
            background_for: self.background_for.map_or(base.background_for, Into::into),
            continue_after: self.continue_after.map(Into::into).or(base.continue_after),
            idle_timeout: self.idle_timeout.map(Into::into).or(base.idle_timeout),
        }
    }
}
