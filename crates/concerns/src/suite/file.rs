//! One version of a file, divided into its code, its tests, and what those share.

use super::assertions::{self, Assertion};
use super::skips::{self, Reach};
use super::{Purpose, cases, inline};
use crate::source::{Language, Token, tokenize};
use crate::work::file_name;

#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub(crate) code: Vec<Token<'a>>,
    pub(crate) cases: Vec<Case<'a>>,
    /// What is for the tests and in none of them, such as imports and fixtures.
    pub(crate) support: Vec<Token<'a>>,
}

/// One test. A script that is not divided into tests is one as a whole.
pub(crate) struct Case<'a> {
    pub(crate) path: &'a str,
    pub(crate) language: Language,
    pub(crate) name: &'a str,
    pub(crate) line: usize,
    pub(crate) tokens: Vec<Token<'a>>,
    pub(crate) assertions: Vec<Assertion<'a>>,
    /// The first token of each thing that may keep it from running.
    pub(crate) skips: Vec<Token<'a>>,
}

impl<'a> Parts<'a> {
    pub(super) fn of(path: &'a str, text: &'a str, language: Language, purpose: Purpose) -> Self {
        let tokens = tokenize(text, language);
        let (code, tests) = match purpose {
            Purpose::Tests | Purpose::Script => (Vec::new(), tokens),
            Purpose::Code if language == Language::Rust => {
                let items = inline::test_items(&tokens).into_iter().map(|item| item.tokens);
                let (code, tests) = divide(&tokens, items);
                (code, tests.concat())
            }
            Purpose::Code => return Self { code: tokens, ..Self::default() },
        };
        if purpose != Purpose::Script && !cases::is_searched(path, language) {
            return Self { code, cases: Vec::new(), support: tests };
        }
        let mut found = cases::find(&tests, language);
        let may_be_script = !matches!(language, Language::Rust | Language::Go);
        if found.is_empty() && may_be_script && !assertions::find(&tests, language).is_empty() {
            found.push((file_name(path), 0..tests.len()));
        }
        let (marks, mut previous_end) = (skips::find(&tests, language), 0);
        let cases = found.iter().map(|(name, range)| {
            let applies = |(at, reach): &&(usize, Reach)| match reach {
                Reach::Body => range.contains(at),
                Reach::Test => (previous_end..range.end).contains(at),
                Reach::File => true,
            };
            let skips = marks.iter().filter(applies).map(|(at, _)| tests[*at]).collect();
            previous_end = range.end;
            Case::new(path, language, name, &tests[range.clone()], skips)
        });
        let cases = cases.collect();
        let (support, _) = divide(&tests, found.into_iter().map(|(_, range)| range));
        Self { code, cases, support }
    }

    pub(crate) fn has_tests(&self) -> bool {
        !self.cases.is_empty() || !self.support.is_empty()
    }
}

impl<'a> Case<'a> {
    fn new(
        path: &'a str,
        language: Language,
        name: &'a str,
        tokens: &[Token<'a>],
        mut skips: Vec<Token<'a>>,
    ) -> Self {
        let assertions = assertions::find(tokens, language);
        let last = assertions.last().and_then(|last| last.tokens.first()).map_or(0, |it| it.offset);
        let returns = skips::returns(tokens).map(|at| tokens[at]);
        skips.extend(returns.filter(|token| token.offset < last));
        let line = tokens.first().map_or(1, |first| first.line);
        Self { path, language, name, line, tokens: tokens.to_vec(), assertions, skips }
    }

    /// Its assertions that can fail.
    pub(crate) fn checks(&self) -> impl Iterator<Item = &Assertion<'a>> {
        self.assertions.iter().filter(|assertion| !assertion.is_trivial)
    }
}

/// What is outside the ranges, and what is in each. They are in order and do not overlap.
fn divide<'t, 'a>(
    tokens: &'t [Token<'a>],
    ranges: impl Iterator<Item = std::ops::Range<usize>>,
) -> (Vec<Token<'a>>, Vec<&'t [Token<'a>]>) {
    let (mut outside, mut inside, mut done) = (Vec::new(), Vec::new(), 0);
    for range in ranges {
        outside.extend(&tokens[done..range.start]);
        done = range.end;
        inside.push(&tokens[range]);
    }
    outside.extend(&tokens[done..]);
    (outside, inside)
}
