//! Costs, as the agents estimate them.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// US dollars, counted in millionths so that sums are exact; a number of dollars in JSON.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(from = "f64", into = "f64")]
pub struct Usd(u64);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub fn millionths(self) -> u64 {
        self.0
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<f64> for Usd {
    fn from(dollars: f64) -> Self {
        // The cast takes what is negative or not a number to zero.
        Self((dollars * 1e6).round() as u64)
    }
}

impl From<Usd> for f64 {
    fn from(cost: Usd) -> Self {
        cost.0 as f64 / 1e6
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, more: Self) {
        self.0 = self.0.saturating_add(more.0);
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if (1..10_000).contains(&self.0) { 4 } else { 2 };
        write!(f, "${:.digits$}", f64::from(*self))
    }
}

/// What a model has read and written. Input includes what was cached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl Tokens {
    pub fn saturating_sub(self, other: Self) -> Self {
        let input = self.input.saturating_sub(other.input);
        Self { input, output: self.output.saturating_sub(other.output) }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
    }
}

/// What a million tokens cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
    /// With none, it is a tenth of `input`, which is what the vendors charge for most models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input: Option<Usd>,
}

impl Price {
    /// `cached` is the part of the input that was read from a cache.
    pub fn of(self, tokens: Tokens, cached: u64) -> Usd {
        let part = |price: Usd, count: u64| price.0.saturating_mul(count) / 1_000_000;
        let cached = cached.min(tokens.input);
        let of_cached = part(self.cached_input.unwrap_or(Usd(self.input.0 / 10)), cached);
        Usd(part(self.input, tokens.input - cached) + of_cached + part(self.output, tokens.output))
    }
}
