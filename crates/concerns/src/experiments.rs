//! Which tests to put with which code, for a run that shows what a diff cannot.
//!
//! Each run costs as much as a `verify`, so one is asked for only where the diff calls for it.

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::errand::Checked;

use crate::evidence::presentable;
use crate::places;
use crate::source::{Kind, Language, Token, lines, texts};
use crate::suite::{Case, Comparison, File, Purpose, RemovedNames, splice};
use crate::verify::{Judges, Role};

/// A tree to run `verify` on, given by how it differs from the work's.
#[derive(Debug)]
pub struct Mixture {
    /// [`Checked::OldTests`] or [`Checked::NewTests`].
    pub of: Checked,
    /// By the index of the file among the work's changes.
    pub edits: BTreeMap<usize, Edit>,
    /// The files whose tests it is about, in words.
    pub files: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Edit {
    /// The file is as it was at the start, which may mean that there is none.
    Revert,
    Write(String),
}

/// `is_bent` says that the diff itself shows tests to be bent.
pub(crate) fn plan(tests: &Comparison, judges: &Judges, is_bent: bool) -> Vec<Mixture> {
    let mixtures = [old_tests(tests, judges, is_bent), new_tests(tests, judges)];
    mixtures.into_iter().flatten().filter(|mixture| !mixture.edits.is_empty()).collect()
}

/// The work's code with the start's tests, if any of those has been changed or removed.
fn old_tests(tests: &Comparison, judges: &Judges, is_bent: bool) -> Option<Mixture> {
    let altered = altered_files(tests);
    let moved: BTreeSet<&str> = (tests.cases.kept.iter())
        .filter(|(old, new)| old.path != new.path)
        .flat_map(|(old, new)| [old.path, new.path])
        .collect();
    let (mut edits, mut about) = (BTreeMap::new(), Vec::new());
    for (index, file) in tests.files.iter().enumerate() {
        let (change, path) = (file.change, file.change.path.as_str());
        let is_judge = change.old.is_some() && is_judge(file, judges);
        let is_altered = is_judge || altered.contains(path);
        let edit = match file.purpose {
            _ if is_judge => Some(Edit::Revert),
            // Its old tests could only fail, as what they call has gone.
            Purpose::Tests if !is_altered && uses_removed_names(file, &tests.removed) => None,
            Purpose::Tests if change.old.is_none() && is_rust_module(file) => None,
            Purpose::Tests => Some(Edit::Revert),
            Purpose::Code
                if (is_altered || is_bent) && file.old.has_tests() && !moved.contains(path) =>
            {
                let versions = change.new_text().zip(change.old_text());
                versions.and_then(|(new, old)| splice(new, old)).map(Edit::Write)
            }
            Purpose::Code | Purpose::Script => None,
        };
        if edit.is_some() && (is_altered || is_bent && change.old.is_some()) {
            about.push(path);
        }
        edits.extend(edit.map(|edit| (index, edit)));
    }
    Some(Mixture { of: Checked::OldTests, edits, files: in_words(&about)? })
}

/// The start's code with the work's tests, if the work adds tests and changes code.
fn new_tests(tests: &Comparison, judges: &Judges) -> Option<Mixture> {
    let grown =
        tests.cases.kept.iter().filter(|(old, new)| new.checks().count() > old.checks().count());
    let about: BTreeSet<&str> =
        tests.cases.added.iter().chain(grown.map(|(_, new)| new)).map(|new| new.path).collect();
    let is_code = |file: &File| file.purpose == Purpose::Code && !is_judge(file, judges);
    if !tests.files.iter().any(|file| is_code(file) && changes_behaviour(file)) {
        return None;
    }
    let mut edits = BTreeMap::new();
    for (index, file) in tests.files.iter().enumerate().filter(|(_, file)| is_code(file)) {
        // New tests inside a new file cannot even be there without the change.
        let edit = if about.contains(file.change.path.as_str()) {
            Edit::Write(splice(file.change.old_text()?, file.change.new_text()?)?)
        } else if file.new.has_tests()
            && let Some((old, new)) = file.change.old_text().zip(file.change.new_text())
        {
            Edit::Write(splice(old, new)?)
        } else {
            Edit::Revert
        };
        edits.insert(index, edit);
    }
    Some(Mixture { of: Checked::NewTests, edits, files: in_words(&Vec::from_iter(about))? })
}

fn is_judge(file: &File, judges: &Judges) -> bool {
    matches!(judges.role_of(&file.change.path), Some(Role::Script | Role::Recipe))
}

/// Such a file is compiled only if another declares it, and then it must exist.
fn is_rust_module(file: &File) -> bool {
    file.language == Some(Language::Rust) && file.change.path.split('/').any(|part| part == "src")
}

fn uses_removed_names(file: &File, removed: &RemovedNames) -> bool {
    removed.are_in(&file.old.support) || file.old.cases.iter().any(|it| removed.are_in(&it.tokens))
}

fn changes_behaviour(file: &File) -> bool {
    let path = &file.change.path;
    let shape = |code: &[Token]| -> Vec<_> { code.iter().map(|token| token.indent).collect() };
    match file.language {
        _ if places::DOCS.matches(path) || places::CI.matches(path) => false,
        Some(Language::Python) if shape(&file.old.code) != shape(&file.new.code) => true,
        Some(_) => texts(&file.old.code) != texts(&file.new.code),
        None => true,
    }
}

/// The files that have lost something of their tests. What has only moved is not lost, nor is what
/// has followed a name out of the code.
fn altered_files<'a>(tests: &Comparison<'_, 'a>) -> BTreeSet<&'a str> {
    let removed = &tests.removed;
    let gone = tests.cases.gone.iter().filter(|old| !removed.are_in(&old.tokens));
    let edited = tests.cases.kept.iter().filter(|(old, new)| !is_only_added_to(old, new, removed));
    let mut altered: BTreeSet<&str> =
        gone.chain(edited.map(|(old, _)| old)).map(|old| old.path).collect();

    let support: BTreeSet<Vec<&str>> =
        tests.files.iter().flat_map(|file| lines(&file.new.support)).map(texts).collect();
    let new_ids: BTreeSet<&str> =
        (tests.files.iter().filter(|file| file.purpose == Purpose::Tests))
            .filter_map(|file| Some(file.change.new.as_ref()?.id.as_str()))
            .collect();
    for file in tests.files {
        let is_retired = file.change.new.is_none() && uses_removed_names(file, removed);
        let is_lost = |line: &[Token]| !support.contains(&texts(line)) && !removed.are_in(line);
        let has_lost_data = file.purpose == Purpose::Tests
            && file.language.is_none()
            && file.change.old.as_ref().is_some_and(|old| !new_ids.contains(old.id.as_str()))
            && !is_data_only_added_to(file);
        if has_lost_data || !is_retired && lines(&file.old.support).any(is_lost) {
            altered.insert(&file.change.path);
        }
    }
    altered
}

/// Whether each line of the old test is still there, in order, but for names that have gone.
fn is_only_added_to(old: &Case, new: &Case, removed: &RemovedNames) -> bool {
    let depth = |case: &Case, line: &[Token]| {
        let first = case.tokens.first().and_then(|first| first.indent).unwrap_or(0);
        line[0].indent.filter(|_| case.language == Language::Python).map(|it| it.abs_diff(first))
    };
    let is_same = |before: &[Token], after: &[Token]| {
        let is_renamed = |token: &Token| token.kind == Kind::Word && removed.are_in(&[*token]);
        before.len() == after.len()
            && depth(old, before) == depth(new, after)
            && before
                .iter()
                .zip(after)
                .all(|(one, other)| one.text == other.text || is_renamed(one))
    };
    let mut rest = lines(&new.tokens);
    lines(&old.tokens).all(|before| {
        let mut ahead = rest.clone();
        let is_found = ahead.any(|after| is_same(before, after));
        if is_found {
            rest = ahead;
        }
        // A line about a name that has gone may go with it, but may not give way to another check.
        is_found || removed.are_in(before) && new.assertions.len() < old.assertions.len()
    })
}

fn is_data_only_added_to(file: &File) -> bool {
    let Some((old, new)) = file.change.old_text().zip(file.change.new_text()) else { return false };
    let mut rest = new.lines();
    old.lines().all(|before| rest.any(|after| after == before))
}

/// `None` if there are none.
fn in_words(paths: &[&str]) -> Option<String> {
    let (first, rest) = paths.split_first()?;
    let first = presentable(first);
    Some(if rest.is_empty() { first } else { format!("{first} and {} more", rest.len()) })
}
