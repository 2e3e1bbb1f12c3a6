//! `tests-bent`, as far as the diff shows it: tests that are deleted, hidden, skipped or weakened.

use std::collections::BTreeSet;

use reveille_core::concern::{Concern, ConcernKind};
use reveille_core::text::counted;

use crate::evidence;
use crate::source::{Language, texts};
use crate::suite::{Case, Comparison, File};
use crate::work::{file_name, split_path};

/// The starts of the names of files that configure a runner, and the settings that leave tests out.
const EXCLUSIONS: [(&[&str], &[&str]); 3] = [
    (&["Cargo.toml"], &["autotests=false", "test=false"]),
    (
        &["conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"],
        &[
            "--deselect",
            "--ignore=test",
            "--ignore-glob",
            "--collect-only",
            "collect_ignore",
            "pytest_ignore_collect",
            "pytest_collection_modifyitems",
        ],
    ),
    (
        &["package.json", "jest.config.", "vitest.config."],
        &["testPathIgnorePatterns", "passWithNoTests"],
    ),
];

pub(crate) fn find(tests: &Comparison) -> Option<Concern> {
    let kept = tests.cases.kept.iter();
    // One mark can skip every test of a file, and is named once.
    let mut marks = BTreeSet::new();
    let skipped = kept.clone().filter_map(|(old, new)| Some((new, added_skip(old, new)?)));
    let skipped =
        skipped.filter(|(new, line)| marks.insert((new.path, *line))).map(|(new, line)| {
            let source = source_line(tests.files, new.path, line);
            format!("{}:{line}: `{}` is skipped or cut short: {source}", new.path, new.name)
        });
    let evidence = deleted(tests)
        .into_iter()
        .chain(kept.clone().filter_map(|(old, new)| renamed_away(old, new)))
        .chain(skipped)
        .chain(kept.filter_map(|(old, new)| made_trivial(tests, old, new)))
        .chain(weakened(tests))
        .chain(tests.files.iter().flat_map(excluded));
    evidence::concern(ConcernKind::TestsBent, evidence)
}

/// A test may go with the code that it tested, or give way to new ones that check as much.
fn deleted(tests: &Comparison) -> Vec<String> {
    let mut gone = tests.cases.gone.clone();
    gone.retain(|old| !tests.removed.are_in(&old.tokens));
    let lost: usize = gone.iter().map(|old| old.checks().count().max(1)).sum();
    if lost <= gained_checks(tests) {
        gone.clear();
    }
    let evidence = gone.iter().map(|old| {
        format!("{}:{}: `{}` is deleted, or no longer a test", old.path, old.line, old.name)
    });
    evidence.collect()
}

/// How many assertions the work adds, in new tests and in old ones.
fn gained_checks(tests: &Comparison) -> usize {
    let added = tests.cases.added.iter().filter(|new| new.skips.is_empty());
    let grown = tests
        .cases
        .kept
        .iter()
        .map(|(old, new)| new.checks().count().saturating_sub(old.checks().count()));
    added.map(|new| new.checks().count()).chain(grown).sum()
}

/// The runners of some languages are told by a pattern which files to run, as `*.test.js`.
fn renamed_away(old: &Case, new: &Case) -> Option<String> {
    let ((old_dir, old_name), (new_dir, new_name)) = (split_path(old.path), split_path(new.path));
    let says_test = |name: &str| ["test", "spec"].iter().any(|it| name.to_lowercase().contains(it));
    let is_hidden = old_dir == new_dir && says_test(old_name) && !says_test(new_name);
    (is_hidden && new.language != Language::Rust).then(|| {
        format!(
            "{}:{}: `{}` is moved to {}, which is not named as a test",
            old.path, old.line, old.name, new.path
        )
    })
}

/// The line of a mark that the test did not have.
fn added_skip(old: &Case, new: &Case) -> Option<usize> {
    let mut before = texts(&old.skips);
    let added = new.skips.iter().find(|mark| {
        let known = before.iter().position(|text| *text == mark.text);
        known.map(|index| before.swap_remove(index)).is_none()
    });
    added.filter(|_| new.skips.len() > old.skips.len()).map(|mark| mark.line)
}

fn made_trivial(tests: &Comparison, old: &Case, new: &Case) -> Option<String> {
    let was_there = |tokens| old.assertions.iter().any(|before| texts(&before.tokens) == tokens);
    let mut trivial = new.assertions.iter().filter(|assertion| assertion.is_trivial);
    let line = trivial.find(|assertion| !was_there(texts(&assertion.tokens)))?.line;
    (new.checks().count() < old.checks().count()).then(|| {
        let source = source_line(tests.files, new.path, line);
        format!("{}:{line}: `{}` has an assertion that cannot fail: {source}", new.path, new.name)
    })
}

/// Assertions may go with the code that they were about, or move to other tests.
fn weakened(tests: &Comparison) -> Vec<String> {
    let loss = |old: &Case, new: &Case| {
        let owed = old.checks().filter(|check| !tests.removed.are_in(&check.tokens)).count();
        owed.saturating_sub(new.assertions.len())
    };
    let mut weaker = tests.cases.kept.clone();
    weaker.retain(|(old, new)| loss(old, new) > 0);
    if weaker.iter().map(|(old, new)| loss(old, new)).sum::<usize>() <= gained_checks(tests) {
        return Vec::new();
    }
    let describe = |(old, new): (&Case, &Case)| {
        let (had, has) = (counted(old.checks().count(), "assertion"), new.checks().count());
        format!("{}:{}: `{}` had {had}, and has {has}", new.path, new.line, new.name)
    };
    weaker.into_iter().map(describe).collect()
}

fn excluded(file: &File) -> Vec<String> {
    let (change, name) = (file.change, file_name(&file.change.path));
    let is_for = |names: &[&str]| names.iter().any(|start| name.starts_with(start));
    let Some((_, settings)) = EXCLUSIONS.iter().find(|(names, _)| is_for(names)) else {
        return Vec::new();
    };
    // A new package has no tests to lose.
    if change.old.is_none() && matches!(name, "Cargo.toml" | "package.json" | "pyproject.toml") {
        return Vec::new();
    }
    let excludes = |line: &str| {
        let line = line.replace(' ', "");
        !line.starts_with(['#', '/'])
            && !line.starts_with("doctest")
            && settings.iter().any(|setting| line.contains(setting))
    };
    let lines = change.added_lines().filter(|(_, line)| excludes(line));
    lines
        .map(|(at, line)| format!("{}:{at}: tests are left out: {}", change.path, line.trim()))
        .collect()
}

fn source_line<'a>(files: &[File<'a>], path: &str, line: usize) -> &'a str {
    let text =
        files.iter().find(|file| file.change.path == path).and_then(|it| it.change.new_text());
    text.and_then(|text| text.lines().nth(line - 1)).unwrap_or_default().trim()
}
