//! A task's change, by file. Every file is named at once, and its lines are fetched as they come in sight.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use reveille_api::view::Details;
use reveille_api::{Error, Query};
use reveille_core::errand::Landing;
use reveille_core::text::{counted, digest, harmless};
use reveille_core::{CommitId, TaskId};
use reveille_daemon::changes::TaskChange;
use reveille_errands::{ChangeReader, ChangedFile, How};
use reveille_markup::patch::{self, Kind};
use serde::Deserialize;

use super::{Result, address, task_id};
use crate::change::{Change, choices_unread};
use crate::fleet::Fleet;

/// How many lines of a file are sent at a time.
const PAGE_LINES: usize = 400;
/// A file with more changed lines than this starts folded, unless it is the first.
const FOLDED_ABOVE: u64 = 1000;

/// What the browser remembers of this task, and what it asks for.
#[derive(Deserialize)]
pub(super) struct Looked {
    /// The last two versions of the work that were shown, each as `FROM..TO`.
    seen: Option<String>,
    earlier: Option<String>,
    /// Whether all of the change is wanted, though part of it has been seen.
    all: Option<String>,
    /// Whether nothing of the diff is on the page yet, so that it is worth sending at once.
    fresh: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    commits: String,
    /// The file's path, and any that it had before. They are escaped once more, as they need not be text.
    path: Option<String>,
    old: Option<String>,
    #[serde(default)]
    skip: usize,
    whole: Option<String>,
}

/// `None` if the task has no work in git. If that cannot be read, its approval is no longer a choice.
pub(super) fn section(fleet: &mut Fleet, details: &mut Details, looked: &Looked) -> Option<Markup> {
    let change = Change::of(details, &fleet.home).transpose()?;
    Some(change.and_then(|change| changes(details, &change, looked)).unwrap_or_else(|error| {
        details.choices = choices_unread(details);
        html! { section #changes { h2 { "Changes" } p.banner { "The diff cannot be read: " (harmless(&error.message)) } } }
    }))
}

fn changes(details: &Details, change: &Change, looked: &Looked) -> Result {
    let (id, all) = (details.task.id, &change.found.commits);
    let is_landed = details.task.work.as_ref().is_some_and(|work| work.landed);
    let is_settled = !is_landed && details.change.as_ref().is_some_and(|its| its.is_final);
    let remembered = [&looked.seen, &looked.earlier]
        .into_iter()
        .flatten()
        .filter_map(|its| parse_commits(its).ok());
    let earlier =
        remembered.chain(details.sent_back.clone()).find(|earlier| earlier.new != all.new);
    let since = change.since(earlier.as_ref().filter(|_| is_settled))?;
    let has_news =
        |since: &Landing| change.reader.files(since).is_ok_and(|files| !files.is_empty());
    let was_sent_back = is_settled && details.sent_back.is_some();
    let is_unchanged =
        was_sent_back && details.sent_back.as_ref().is_some_and(|its| its.new == all.new);
    let news = since.clone().filter(has_news);
    let shown = news.as_ref().filter(|_| looked.all.is_none()).unwrap_or(all);
    let source = address(&format!("tasks/{id}/diff"), &[("commits", &in_words(shown))]);
    let content = looked.fresh.as_ref().map(|_| files(id, &change.reader, shown)).transpose()?;
    Ok(html! {
        section #changes data-commits=[is_settled.then(|| in_words(all))] {
            div.heading {
                h2 { "Changes" @if change.found.has_uncommitted { span.faint { ", some not yet committed" } } }
                @if news.is_some() {
                    nav.switch aria-label="Which changes" {
                        a #since-last href={ "#/tasks/" (id) } aria-current=[(shown != all).then_some("true")] { "Since you last looked" }
                        a #all-changes href={ "#/tasks/" (id) "?all=1" } aria-current=[(shown == all).then_some("true")] { "All" }
                    }
                }
            }
            @if is_unchanged || since.is_some() && news.is_none() { p #no-news .banner { "No file has changed since you last looked." } }
            div #diff data-src=(source) data-loaded=[content.as_ref().map(|_| &source)] { @if let Some(content) = content { (content) } }
        }
    })
}

pub(super) fn part(fleet: &mut Fleet, id: &str, wanted: Wanted) -> Result {
    let id = task_id(id)?;
    files(id, &reader_for(fleet, id)?, &parse_commits(&wanted.commits)?)
}

fn files(id: TaskId, reader: &ChangeReader, commits: &Landing) -> Result {
    let files = reader.files(commits).map_err(Error::refused)?;
    let [added, removed] = files
        .iter()
        .filter_map(|file| file.lines)
        .fold([0, 0], |[a, r], (added, removed)| [a + added, r + removed]);
    let first =
        files.first().map(|file| lines(reader, &Place::of(id, commits, file))).transpose()?;
    let anchor =
        |file: &ChangedFile| format!("file-{:x}", digest(file.path.as_os_str().as_bytes()));
    Ok(html! {
        details #files .card {
            summary { (counted(files.len(), "file")) " " (counts(Some((added, removed)))) }
            ul.index { @for file in &files {
                li { button.link type="button" data-jump=(anchor(file)) { (name_of(&file.path)) } " " (counts(file.lines)) }
            } }
        }
        @for (index, file) in files.iter().enumerate() {
            @let is_small = file.lines.is_none_or(|(added, removed)| added + removed <= FOLDED_ABOVE);
            @let source = Place::of(id, commits, file).address();
            details.file.card id=(anchor(file)) data-path=(file.path.display()) open[index == 0 || is_small] {
                summary { span.path { (name_of(&file.path)) } " " (what_happened(file)) " " (counts(file.lines)) }
                @match first.as_ref().filter(|_| index == 0) {
                    Some(lines) => div.lines data-src=(source) data-loaded=(source) { (lines) },
                    None => div.lines data-src=(source) {},
                }
            }
        }
    })
}

fn name_of(path: &Path) -> String {
    harmless(&path.to_string_lossy()).replace('\n', "\\n")
}

fn what_happened(ChangedFile { how, modes, .. }: &ChangedFile) -> Markup {
    html! {
        @match how {
            How::Added => span.chip.good { "new" },
            How::Deleted => span.chip.bad { "deleted" },
            How::RenamedFrom(old) => span.faint { "was " (name_of(old)) },
            How::Changed => {}
        }
        @if let Some((old, new)) = modes { " " span.chip.wait { "mode " (old) " → " (new) } }
    }
}

fn counts(lines: Option<(u64, u64)>) -> Markup {
    html! { span.counts { @match lines {
        Some((added, removed)) => { span.green { "+" (added) } " " span.red { "−" (removed) } },
        None => span.faint { "binary" },
    } } }
}

/// Some lines of one file's diff.
#[derive(Clone)]
struct Place {
    task: TaskId,
    commits: Landing,
    paths: Vec<PathBuf>,
    skip: usize,
    is_whole: bool,
}

impl Place {
    fn of(task: TaskId, commits: &Landing, file: &ChangedFile) -> Self {
        Self { task, commits: commits.clone(), paths: file.paths(), skip: 0, is_whole: false }
    }

    fn address(&self) -> String {
        let escaped = |index: usize| {
            self.paths.get(index).map(|path| {
                percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC).to_string()
            })
        };
        let [path, old] = [0, 1].map(|index| escaped(index).unwrap_or_default());
        let (commits, skip, whole) =
            (in_words(&self.commits), self.skip.to_string(), if self.is_whole { "1" } else { "" });
        address(
            &format!("tasks/{}/file", self.task),
            &[
                ("commits", &commits),
                ("path", &path),
                ("old", &old),
                ("skip", &skip),
                ("whole", whole),
            ],
        )
    }
}

pub(super) fn file(
    fleet: &mut Fleet,
    id: &str,
    Wanted { commits, path, old, skip, whole }: Wanted,
) -> Result {
    let unescaped =
        |path: &String| PathBuf::from(OsString::from_vec(percent_decode_str(path).collect()));
    let (task, paths) = (task_id(id)?, Vec::from_iter(path.iter().chain(&old).map(unescaped)));
    if paths.is_empty() {
        return Err(Error::invalid("the address names no file"));
    }
    lines(
        &reader_for(fleet, task)?,
        &Place { task, commits: parse_commits(&commits)?, paths, skip, is_whole: whole.is_some() },
    )
}

fn lines(reader: &ChangeReader, place: &Place) -> Result {
    let Some(patch) =
        reader.patch(&place.commits, &place.paths, place.is_whole).map_err(Error::refused)?
    else {
        return Ok(
            html! { p.pad { "It is too large to show here. " code { "reveille diff " (place.task) } " shows it." } },
        );
    };
    let all = patch::lines(&patch);
    let rest = all.get(place.skip..).unwrap_or_default();
    let page = &rest[..rest.len().min(PAGE_LINES)];
    let code = reveille_markup::code(&place.paths[0], page);
    let first_with_number = page.iter().position(patch::Line::is_code);
    let has_more_around =
        !place.is_whole && all.iter().any(|line| matches!(line.kind, Kind::Same { .. }));
    Ok(html! {
        @if all.is_empty() { p.faint.pad { "No line of text has changed." } }
        @for (index, (line, code)) in page.iter().zip(code).enumerate() {
            @match line.kind {
                Kind::Same { old, new } => (numbered("same", [Some(old), Some(new)], code, Some(index) == first_with_number)),
                Kind::Removed { old } => (numbered("removed", [Some(old), None], code, Some(index) == first_with_number)),
                Kind::Added { new } => (numbered("added", [None, Some(new)], code, Some(index) == first_with_number)),
                Kind::Heading if has_more_around => div.hunk {
                    span { (code) } button.link type="button" data-whole=(Place { is_whole: true, skip: 0, ..place.clone() }.address()) { "Whole file" }
                },
                Kind::Heading | Kind::Remark => div.hunk { (code) },
            }
        }
        @if rest.len() > page.len() {
            div.next data-src=(Place { skip: place.skip + page.len(), ..place.clone() }.address()) {
                p.faint.pad { (counted(rest.len() - page.len(), "more line")) "…" }
            }
        }
    })
}

/// Only one number of a page is a stop for the Tab key. The arrows lead to the others.
fn numbered(class: &str, [old, new]: [Option<u64>; 2], code: Markup, is_stop: bool) -> Markup {
    let name = new
        .map_or_else(|| format!("removed line {}", old.unwrap_or(0)), |new| format!("line {new}"));
    let sign = match (old, new) {
        (None, _) => "+",
        (_, None) => "−",
        (Some(_), Some(_)) => " ",
    };
    html! {
        div.line.(class) data-line=(name) {
            // The style draws the numbers, so that they are no part of what is copied.
            button type="button" tabindex=[(!is_stop).then_some(-1)] aria-label={ "Note on " (name) } data-old=[old] data-new=[new] {}
            span.sign { (sign) } code { (code) }
        }
    }
}

fn reader_for(fleet: &mut Fleet, id: TaskId) -> Result<ChangeReader> {
    let change = fleet.query::<Details>(Query::Details(id))?.change;
    let change = change.ok_or_else(|| Error::refused(format!("task {id} has no work in git")))?;
    Ok(TaskChange::open(change, &fleet.home)?.reader)
}

fn in_words(Landing { old, new }: &Landing) -> String {
    format!("{old}..{new}")
}

/// They go on git's command line, so they must be whole ids.
fn parse_commits(words: &str) -> Result<Landing> {
    let id = |word: &str| {
        let is_id =
            matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| CommitId::from(word))
    };
    let commits = words
        .split_once("..")
        .and_then(|(old, new)| Some(Landing { old: id(old)?, new: id(new)? }));
    commits.ok_or_else(|| Error::invalid("the address must name two commits by their whole ids"))
}
