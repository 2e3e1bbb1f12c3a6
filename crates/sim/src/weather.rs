//! How often things go wrong.

use std::time::Duration;

use fastrand::Rng;
use reveille_core::time::DAY;

/// The kind of run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Climate {
    /// Every fault, in bursts, among people who meddle. Some 430 things happen, over a day that is
    /// stretched up to 256 times by the seed, so that fleets are met busy as well as long at rest.
    Storm,
    /// The same faults over one to four days, with a queue that is never empty, so that they meet agents at work.
    BusyStorm,
    /// Four weeks of a queue that is never empty, with faults at the rates in `everyday.rs`.
    Everyday,
}

pub(crate) struct Weather {
    /// `None` once it is calm.
    pub(crate) climate: Option<Climate>,
    pub(crate) stretch: u32,
    pub(crate) odds: Odds,
}

impl Weather {
    pub(crate) fn new(climate: Climate, seed: u64) -> Self {
        let (stretch, odds) = match climate {
            Climate::Storm => ([1, 2, 4, 8, 16, 64, 256][seed as usize % 7], Odds::STORM),
            Climate::BusyStorm => ([1, 2, 3, 4][seed as usize / 4 % 4], Odds::STORM),
            Climate::Everyday => (28, Odds::EVERYDAY),
        };
        Self { climate: Some(climate), stretch, odds }
    }

    pub(crate) fn lasts(&self) -> Duration {
        DAY * self.stretch
    }

    pub(crate) fn is_stormy(&self) -> bool {
        matches!(self.climate, Some(Climate::Storm | Climate::BusyStorm))
    }

    pub(crate) fn calm(&mut self) {
        (self.climate, self.odds) = (None, Odds::default());
    }
}

/// An agent's own mishaps, each one time in so many that it could happen. Zero is never.
#[derive(Default)]
pub(crate) struct Odds {
    pub(crate) context_full: u32,
    pub(crate) compaction_fails: u32,
    pub(crate) unknown_error: u32,
    pub(crate) hang: u32,
    pub(crate) resume_refused: u32,
    pub(crate) lingers: u32,
    pub(crate) no_report: u32,
    pub(crate) failure: u32,
    pub(crate) question: u32,
    pub(crate) assumes: u32,
    pub(crate) permission: u32,
    pub(crate) background: u32,
    pub(crate) noise: u32,
    /// A result goes missing, or a screen is misread.
    pub(crate) misleads: u32,
}

impl Odds {
    const STORM: Self = Self {
        context_full: 60,
        compaction_fails: 3,
        unknown_error: 100,
        hang: 80,
        resume_refused: 10,
        lingers: 20,
        no_report: 10,
        failure: 20,
        question: 20,
        assumes: 0,
        permission: 30,
        background: 15,
        noise: 10,
        misleads: 15,
    };

    const EVERYDAY: Self = Self {
        context_full: 200,
        compaction_fails: 10,
        unknown_error: 1000,
        hang: 5000,
        resume_refused: 100,
        lingers: 100,
        no_report: 100,
        failure: 50,
        question: 100,
        assumes: 0,
        permission: 0,
        background: 0,
        noise: 50,
        misleads: 1000,
    };

    pub(crate) fn strike(odds: u32, rng: &mut Rng) -> bool {
        odds > 0 && rng.u32(..odds) == 0
    }
}
