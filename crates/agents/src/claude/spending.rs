//! What a conversation has cost. Claude Code gives running totals, which include its subagents.

use reveille_core::{Observation, Tokens, Usd};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Out;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Spending {
    /// The totals as last reported. State that was stored with no `tokens` counts from the next report.
    cost: Usd,
    tokens: Option<Tokens>,
    /// Whether each request for the totals also calls the vendor, as it does on a subscription.
    asking_calls_vendor: bool,
    /// Whether a limit on cost applies.
    pub(super) metered: bool,
}

impl Spending {
    /// The totals start again with each conversation.
    pub(super) fn reset(&mut self) {
        (self.cost, self.tokens) = (Usd::ZERO, Some(Tokens::default()));
    }

    /// Whether to ask in mid-turn, so that a turn which is killed has been counted.
    pub(super) fn is_worth_asking(&self) -> bool {
        self.metered || !self.asking_calls_vendor
    }

    /// Takes in the answer to `get_usage`.
    pub(super) fn read_answer(&mut self, answer: &Value, out: &mut Out) {
        self.asking_calls_vendor = answer["rate_limits_available"] == true;
        let session = &answer["session"];
        self.count(&session["total_cost_usd"], &session["model_usage"], out);
    }

    pub(super) fn count(&mut self, total_cost: &Value, by_model: &Value, out: &mut Out) {
        if let Some(total) = total_cost.as_f64().map(Usd::from).filter(|total| *total > self.cost) {
            let earlier = std::mem::replace(&mut self.cost, total);
            out.observe(Observation::Spent(total.saturating_sub(earlier)));
        }
        let mut total = Tokens::default();
        for usage in by_model.as_object().into_iter().flat_map(|models| models.values()) {
            let count = |field: &str| usage[field].as_u64().unwrap_or(0);
            let input = ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
            let input = input.map(count).into_iter().fold(0, u64::saturating_add);
            total += Tokens { input, output: count("outputTokens") };
        }
        let counted = self.tokens.get_or_insert(total);
        let tokens = total.saturating_sub(*counted);
        if tokens != Tokens::default() {
            *counted += tokens;
            // Its own cost allows for the cache.
            out.observe(Observation::Used { tokens, cached: 0 });
        }
    }
}
