//! Finding each old test among the new, though it may have been moved, renamed or edited.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Case;
use crate::source::{Kind, texts};

/// The share of their words that two tests of different names must have in common.
const LEAST_LIKENESS: f64 = 0.7;
/// With more pairs than this left to compare, tests are paired only by their names.
const MOST_COMPARISONS: usize = 250_000;

pub(crate) struct Pairing<'t, 'a> {
    /// Each old test that is still there, with what it has become.
    pub(crate) kept: Vec<(&'t Case<'a>, &'t Case<'a>)>,
    pub(crate) gone: Vec<&'t Case<'a>>,
    pub(crate) added: Vec<&'t Case<'a>>,
}

impl<'t, 'a> Pairing<'t, 'a> {
    pub(super) fn of(old: Vec<&'t Case<'a>>, new: Vec<&'t Case<'a>>) -> Self {
        let mut pairing = Self { kept: Vec::new(), gone: old, added: new };
        pairing.pair_by(|case| (case.path, texts(&case.tokens)));
        pairing.pair_by(|case| texts(&case.tokens));
        pairing.pair_by(|case| (case.path, case.name));
        pairing.pair_by(|case| case.name);
        if pairing.gone.len().saturating_mul(pairing.added.len()) <= MOST_COMPARISONS {
            pairing.pair_by_likeness();
        }
        pairing
    }

    fn pair_by<Key: Ord>(&mut self, key: impl Fn(&Case<'a>) -> Key) {
        let mut waiting: BTreeMap<Key, VecDeque<&Case>> = BTreeMap::new();
        for new in self.added.drain(..) {
            waiting.entry(key(new)).or_default().push_back(new);
        }
        self.gone.retain(|old| {
            let new = waiting.get_mut(&key(old)).and_then(VecDeque::pop_front);
            self.kept.extend(new.map(|new| (*old, new)));
            new.is_none()
        });
        self.added.extend(waiting.into_values().flatten());
    }

    fn pair_by_likeness(&mut self) {
        let mut waiting: Vec<_> = self.added.drain(..).map(|new| (new, vocabulary(new))).collect();
        self.gone.retain(|old| {
            let words = vocabulary(old);
            let scores = waiting.iter().map(|(_, other)| likeness(&words, other)).enumerate();
            let best = scores.max_by(|one, other| one.1.total_cmp(&other.1));
            let best = best.filter(|(_, score)| *score >= LEAST_LIKENESS);
            self.kept.extend(best.map(|(index, _)| (*old, waiting.remove(index).0)));
            best.is_none()
        });
        self.added.extend(waiting.into_iter().map(|(new, _)| new));
    }
}

/// Its words and literals, but for its name.
fn vocabulary<'a>(case: &Case<'a>) -> BTreeSet<&'a str> {
    let telling = case.tokens.iter().filter(|token| token.kind != Kind::Symbol);
    telling
        .map(|token| token.text)
        .filter(|text| text.trim_matches(['"', '\'', '`']) != case.name)
        .collect()
}

fn likeness(one: &BTreeSet<&str>, other: &BTreeSet<&str>) -> f64 {
    let shared = one.intersection(other).count();
    shared as f64 / (one.len() + other.len() - shared).max(1) as f64
}
