//! The tests on each side of a change, and what became of each.

mod assertions;
mod cases;
mod file;
mod inline;
mod pairing;
mod removed;
mod skips;

use reveille_core::concern::Inspection;

pub(crate) use self::file::{Case, Parts};
pub(crate) use self::inline::splice;
pub(crate) use self::pairing::Pairing;
pub(crate) use self::removed::RemovedNames;
use crate::patterns::Patterns;
use crate::source::Language;
use crate::verify::{Judges, Role};
use crate::work::{Change, Version, Work};
use crate::{bulky, places};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is in one of the places for tests, and may be their data.
    Tests,
    /// It is run by `verify`.
    Script,
    /// Anything else. In Rust, it may have tests inside it.
    Code,
}

/// A changed file. Its parts are empty on a side where it is missing, or in no known language.
pub(crate) struct File<'a> {
    pub(crate) change: &'a Change,
    pub(crate) purpose: Purpose,
    pub(crate) language: Option<Language>,
    pub(crate) old: Parts<'a>,
    pub(crate) new: Parts<'a>,
}

pub(crate) struct Comparison<'t, 'a> {
    /// One for each change, in the same order.
    pub(crate) files: &'t [File<'a>],
    pub(crate) cases: Pairing<'t, 'a>,
    pub(crate) removed: RemovedNames<'a>,
}

impl<'t, 'a> Comparison<'t, 'a> {
    pub(crate) fn of(files: &'t [File<'a>]) -> Self {
        let old = files.iter().flat_map(|file| &file.old.cases).collect();
        let new = files.iter().flat_map(|file| &file.new.cases).collect();
        Self { files, cases: Pairing::of(old, new), removed: RemovedNames::of(files) }
    }
}

pub(crate) fn read<'a>(work: &'a Work, rules: &Inspection, judges: &Judges) -> Vec<File<'a>> {
    let chosen = rules.tests.as_deref().map(Patterns::new);
    let is_for_tests = |path: &str| match &chosen {
        Some(chosen) => chosen.matches(path),
        None => places::USUAL_TESTS.matches(path) && !places::CI.matches(path),
    };
    let file = |change: &'a Change| {
        let path = change.path.as_str();
        let purpose = match judges.role_of(path) {
            Some(Role::Script) => Purpose::Script,
            _ if is_for_tests(path) && !bulky::is_always_generated(path) => Purpose::Tests,
            Some(Role::Argument | Role::Recipe) | None => Purpose::Code,
        };
        // Tests that can no longer be read are as good as gone, but code is not.
        let is_unread =
            |side: &Option<Version>| side.as_ref().is_some_and(|it| it.text().is_none());
        let is_opaque =
            is_unread(&change.old) || purpose == Purpose::Code && is_unread(&change.new);
        let mut texts = change.old_text().into_iter().chain(change.new_text());
        let language = texts
            .find_map(|text| Language::of(path, text))
            .or((purpose == Purpose::Script).then_some(Language::Shell))
            .filter(|_| !is_opaque && !bulky::is_always_generated(path));
        let parts = |text: Option<&'a str>| {
            let known = text.zip(language);
            known.map_or_else(Parts::default, |(text, it)| Parts::of(path, text, it, purpose))
        };
        let (old, new) = (parts(change.old_text()), parts(change.new_text()));
        File { change, purpose, language, old, new }
    };
    work.changes.iter().map(file).collect()
}
