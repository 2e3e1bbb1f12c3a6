//! Finding what a reviewer would want to know first about a change, with no model.
//!
//! This crate is given the texts of files. It runs neither git nor any test, and does no I/O.
//!
//! | Module | Its job |
//! |---|---|
//! | `bent`, `bulky`, `leaks`, `protected` | One kind of concern each. |
//! | `experiments` | Which tests to put with which code, for a run that shows what a diff cannot. |
//! | `suite` | The tests on each side of a change, and what became of each. |
//! | `verify` | The files that a command names. |
//! | `source` | Languages, and their tokens. |
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.

mod bent;
mod bulky;
mod evidence;
mod experiments;
mod leaks;
mod patterns;
mod places;
mod protected;
mod source;
mod suite;
#[cfg(test)]
mod tests;
mod verify;
mod work;

pub use experiments::{Edit, Mixture};
pub use leaks::{Leaks, Origin};
pub use patterns::{PatternError, check_pattern};
pub use places::reading_order;
use reveille_core::concern::{Concern, ConcernKind, Inspection};
pub use verify::is_recipe_file;
pub use work::{Change, Content, Version, Work};

use crate::suite::Comparison;
use crate::verify::Judges;

#[derive(Debug, Default)]
pub struct Findings {
    /// At most one of each kind.
    pub concerns: Vec<Concern>,
    pub experiments: Vec<Mixture>,
}

/// Finds all that the net change shows. Secrets are found by [`Leaks`], which needs every commit.
pub fn inspect(work: &Work, rules: &Inspection) -> Findings {
    if work.changes.is_empty() {
        let detail = "every file is as it was when the task started".to_owned();
        let concerns = vec![Concern { kind: ConcernKind::NoChange, detail }];
        return Findings { concerns, experiments: Vec::new() };
    }
    let judges = Judges::of(work, rules);
    let files = suite::read(work, rules, &judges);
    let tests = Comparison::of(&files);
    let bent = bent::find(&tests);
    let experiments = match rules.verify {
        Some(_) => experiments::plan(&tests, &judges, bent.is_some()),
        None => Vec::new(),
    };
    let concerns = [bent, protected::find(work, rules, &judges), bulky::find(work)];
    Findings { concerns: concerns.into_iter().flatten().collect(), experiments }
}
