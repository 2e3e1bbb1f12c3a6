//! `[proposals]`.

use reveille_core::settings::ProposalSpec;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct ProposalsTable {
    /// How many tasks the whole fleet may propose in a day, from midnight UTC.
    #[schemars(range(max = 1_000_000))]
    per_day: Option<u32>,
    /// With 1, a task that was itself proposed may propose nothing.
    #[schemars(range(max = 1000))]
    max_depth: Option<u32>,
}

impl ProposalsTable {
    pub(super) fn build(&self) -> ProposalSpec {
        let base = ProposalSpec::default();
        ProposalSpec {
            per_day: self.per_day.unwrap_or(base.per_day),
            max_depth: self.max_depth.unwrap_or(base.max_depth),
        }
    }
}
