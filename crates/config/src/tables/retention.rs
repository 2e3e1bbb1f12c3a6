//! `[retention]`.

use reveille_core::settings::Retention;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::value::Span;

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct RetentionTable {
    /// How long events are kept.
    events: Option<Span<1000>>,
    /// How many events are kept at most.
    #[schemars(range(min = 100, max = u32::MAX))]
    max_events: Option<u32>,
    /// How long transcripts are kept.
    transcripts: Option<Span<1000>>,
    /// How long a task is kept once it has finished.
    tasks: Option<Span<1000>>,
}

impl RetentionTable {
    pub(super) fn build(&self) -> Retention {
        let base = Retention::default();
        Retention {
            events: self.events.map_or(base.events, Into::into),
            max_events: self.max_events.unwrap_or(base.max_events),
            transcripts: self.transcripts.map_or(base.transcripts, Into::into),
            tasks: self.tasks.map_or(base.tasks, Into::into),
        }
    }
}
