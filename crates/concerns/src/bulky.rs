//! `bulky`: build output, a large binary, or a diff out of all proportion.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use reveille_core::concern::{Concern, ConcernKind};
use reveille_core::text::counted;

use crate::work::{Change, Content, Version, Work, extension};
use crate::{evidence, places};

const LARGE_BYTES: u64 = 1 << 20;
const MANY_LINES: usize = 10_000;
const MANY_FILES: usize = 500;
/// Fewer files than this are taken to be written, or deleted, by hand.
const HANDFUL: usize = 20;

/// Directories that only a tool makes.
const GENERATED: [&str; 12] = [
    "node_modules",
    "bower_components",
    "__pycache__",
    "site-packages",
    ".venv",
    ".tox",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".next",
    ".gradle",
    "CMakeFiles",
];
/// Directories that a tool makes at the top of a project, and a person may make anywhere else.
const GENERATED_AT_TOP: [&str; 5] = ["target", "dist", "vendor", "venv", "htmlcov"];
/// Directories that a person may make even there.
const GENERATED_IF_FULL: [&str; 3] = ["build", "out", "coverage"];
const MANIFESTS: [&str; 6] =
    ["Cargo.toml", "package.json", "pyproject.toml", "setup.py", "go.mod", "pom.xml"];
const COMPILED: [&str; 10] =
    ["o", "a", "so", "dylib", "dll", "exe", "pyc", "class", "rlib", "rmeta"];

pub(crate) fn find(work: &Work) -> Option<Concern> {
    let old_ids: BTreeSet<&str> =
        work.changes.iter().filter_map(|change| Some(change.old.as_ref()?.id.as_str())).collect();
    // A file that has only moved adds nothing, and the length of a lock file is nobody's choice.
    let mut written: Vec<(&Change, &Version)> = (work.changes.iter())
        .filter_map(|change| Some((change, change.new.as_ref()?)))
        .filter(|(_, new)| !old_ids.contains(new.id.as_str()))
        .filter(|(change, _)| !places::LOCK_FILES.matches(&change.path))
        .collect();
    let dirs = generated_dirs(work, &written);
    written.retain(|(change, _)| !dirs_above(&change.path).any(|dir| dirs.contains_key(dir)));

    let dirs = dirs.iter().map(|(dir, files)| {
        format!("{dir}/: {} of build output or dependencies", counted(*files, "file"))
    });
    let tracked: BTreeSet<&str> = work.start_paths.iter().filter_map(|p| extension(p)).collect();
    let files = written.iter().filter_map(|(change, new)| bulky_file(change, new, &tracked));
    let whole = [too_much_added(work, &written), too_much_deleted(work)];
    evidence::concern(ConcernKind::Bulky, whole.into_iter().flatten().chain(dirs).chain(files))
}

pub(crate) fn is_always_generated(path: &str) -> bool {
    path.split('/').any(|name| GENERATED.contains(&name) || name.ends_with(".egg-info"))
}

fn dirs_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The directories of a tool's that the start does not track, with the number of files in each.
fn generated_dirs<'a>(work: &Work, written: &[(&'a Change, &Version)]) -> BTreeMap<&'a str, usize> {
    let is_tracked = |dir: &str| {
        let prefix = format!("{dir}/");
        work.start_paths.range(prefix.clone()..).next().is_some_and(|p| p.starts_with(&prefix))
    };
    let is_at_top = |dir: &str, names: &[&str]| match dir.rsplit_once('/') {
        None => names.contains(&dir),
        Some((parent, name)) => {
            let is_there = |file: &&str| work.start_paths.contains(&format!("{parent}/{file}"));
            names.contains(&name) && MANIFESTS.iter().any(is_there)
        }
    };
    let is_suspect = |dir: &&str| {
        is_always_generated(dir)
            || is_at_top(dir, &GENERATED_AT_TOP)
            || is_at_top(dir, &GENERATED_IF_FULL)
            || dir.ends_with("/target/debug")
            || dir.ends_with("/target/release")
    };
    let mut dirs = BTreeMap::new();
    for dir in written.iter().filter_map(|(change, _)| dirs_above(&change.path).find(is_suspect)) {
        *dirs.entry(dir).or_default() += 1;
    }
    dirs.retain(|dir, files| {
        !is_tracked(dir) && (*files >= HANDFUL || !is_at_top(dir, &GENERATED_IF_FULL))
    });
    dirs
}

/// `tracked` has the extension of each file of the start.
fn bulky_file(change: &Change, new: &Version, tracked: &BTreeSet<&str>) -> Option<String> {
    let (path, old_bytes) = (&change.path, change.old.as_ref().map_or(0, |old| old.bytes));
    let is_compiled = match extension(path).filter(|found| COMPILED.contains(found)) {
        Some(extension) => !tracked.contains(extension),
        None => matches!(new.content, Content::Program),
    };
    if is_compiled && change.old.is_none() {
        return Some(format!("{path}: compiled output"));
    }
    let kind = match new.content {
        Content::Program | Content::Binary => "binary",
        Content::Text(_) | Content::Unread => "file",
    };
    (new.bytes.saturating_sub(old_bytes) > LARGE_BYTES)
        .then(|| format!("{path}: a {kind} of {:.1} MiB", new.bytes as f64 / f64::from(1 << 20)))
}

fn too_much_added(work: &Work, written: &[(&Change, &Version)]) -> Option<String> {
    // A line that has moved from another file is not new.
    let old: HashSet<&str> =
        work.changes.iter().filter_map(Change::old_text).flat_map(str::lines).collect();
    let new_lines = |change: &Change| {
        change.new_text().unwrap_or_default().lines().filter(|line| !old.contains(line)).count()
    };
    let counts: Vec<(usize, &str)> =
        written.iter().map(|(change, _)| (new_lines(change), change.path.as_str())).collect();
    let lines: usize = counts.iter().map(|(lines, _)| lines).sum();
    let files = written.iter().filter(|(change, _)| change.old.is_none()).count();
    let (most, path) = counts.iter().max()?;
    (lines > MANY_LINES || files > MANY_FILES).then(|| {
        let (lines, files) = (counted(lines, "new line"), counted(files, "new file"));
        format!("{path}:1: {most} of the work's {lines}; it has {files}")
    })
}

fn too_much_deleted(work: &Work) -> Option<String> {
    let mut deleted = work.changes.iter().filter(|change| change.new.is_none());
    let added = work.changes.iter().filter(|change| change.old.is_none()).count();
    let (lost, all) = (deleted.clone().count().saturating_sub(added), work.start_paths.len());
    let first = deleted.next().filter(|_| lost >= HANDFUL && lost * 2 > all)?;
    Some(format!("{}: deleted, as {lost} of the {all} files are", first.path))
}
