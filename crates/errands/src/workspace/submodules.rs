//! Submodules, each of which is a private clone too.
//!
//! One borrows the objects of the user's own copy, if there is one, and so needs no network.

use std::path::{Component, Path, PathBuf};

use reveille_core::CommitId;

use super::checkout;
use super::clone::{self, PrivateClone, Source};
use crate::error::Result;
use crate::git::{Config, Git, Index, Layout, Refs, Setting, read_id, twice};
use crate::{disk, walls};

/// A submodule can name the repository that holds it.
const MAX_DEPTH: usize = 8;

/// A gitlink in the index.
pub(crate) struct Gitlink {
    pub(crate) path: PathBuf,
    pub(crate) commit: CommitId,
    /// `None` if `.gitmodules` does not have it.
    entry: Option<Entry>,
    dir: PathBuf,
}

struct Entry {
    name: String,
    url: String,
    is_wanted: bool,
}

/// The repository that holds some submodules.
#[derive(Clone, Copy)]
pub(super) struct Parent<'a> {
    pub(super) git: &'a Git,
    pub(super) source: Option<Source<'a>>,
    /// What a relative address is relative to.
    pub(super) url: &'a str,
    pub(super) depth: usize,
}

pub(super) fn list(git: &Git, index: &Index) -> Result<Vec<Gitlink>> {
    if index.gitlinks.is_empty() {
        return Ok(Vec::new());
    }
    let modules = git.submodule_config()?;
    let gitlink = |(path, commit): &(PathBuf, CommitId)| Gitlink {
        path: path.clone(),
        commit: commit.clone(),
        entry: Entry::find(&modules, path),
        dir: git.dir().join(path),
    };
    Ok(index.gitlinks.iter().map(gitlink).collect())
}

/// Starts each afresh at its commit. One that cannot be fetched is left empty, and a sentence about
/// it is returned.
pub(super) fn check_out(parent: Parent, gitlinks: &[&Gitlink]) -> Result<Vec<String>> {
    let mut missing = Vec::new();
    for gitlink in gitlinks {
        let Some(entry) = gitlink.entry.as_ref().filter(|entry| entry.is_wanted) else {
            gitlink.empty()?;
            continue;
        };
        if parent.depth < MAX_DEPTH {
            missing.extend(gitlink.check_out(parent, entry)?);
        }
    }
    Ok(missing)
}

/// Whether it is a submodule that is still just as it was checked out.
pub(super) fn is_untouched(dir: &Path) -> Result<bool> {
    let Some(Layout { own, .. }) = Layout::of(dir) else { return Ok(false) };
    let is_unmoved = clone::given_commit(&own).is_some_and(|id| Some(id) == read_id(&own, "HEAD"));
    Ok(is_unmoved && !own.join("logs/HEAD").exists() && !has_changes(dir)?)
}

/// One that git cannot read counts as changed, as its files may be.
fn has_changes(dir: &Path) -> Result<bool> {
    // Its `.git` may be a file that names any repository at all.
    let is_inside = |layout: &Layout| {
        walls::workspace_of(&layout.own) == walls::workspace_of(&layout.top)
            && walls::workspace_of(&layout.own).is_some() == walls::are_up()
    };
    Layout::of(dir).filter(is_inside).map_or(Ok(()), |layout| clone::remove_locks(&layout.own))?;
    match twice(|| Git::at(dir).status_with_submodules()) {
        Err(error) if error.is_from_git() => Ok(true),
        status => Ok(status?.is_dirty),
    }
}

impl Entry {
    fn find(modules: &Config, path: &Path) -> Option<Self> {
        let mut names = modules.settings().iter().filter_map(|setting| {
            let name = setting.key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            (modules.path(&setting.key)? == path).then_some(name)
        });
        let name = names.next_back()?;
        let value = |key| modules.text(&format!("submodule.{name}.{key}"));
        let is_wanted = value("update").is_none_or(|update| update != "none");
        Some(Self { name: name.to_owned(), url: value("url")?, is_wanted })
    }
}

impl Gitlink {
    pub(crate) fn is_submodule(&self) -> bool {
        self.entry.is_some()
    }

    pub(crate) fn is_populated(&self) -> bool {
        disk::is_dir(&self.dir) && !disk::entries(&self.dir).is_empty()
    }

    pub(crate) fn has_changes(&self) -> Result<bool> {
        Ok(self.is_populated() && has_changes(&self.dir)?)
    }

    /// The commit that staging it would record.
    pub(crate) fn current(&self) -> Result<CommitId> {
        let head = match Layout::of(&self.dir) {
            Some(_) => Git::at(&self.dir).resolve("HEAD")?,
            None => None,
        };
        Ok(head.map_or_else(|| self.commit.clone(), |head| head.commit))
    }

    /// Whether anyone else could get this commit of it.
    pub(crate) fn is_published(&self, commit: &CommitId) -> Result<bool> {
        let Some(layout) = Layout::of(&self.dir) else { return Ok(false) };
        let (git, given) = (Git::at(&self.dir), clone::given_commit(&layout.own));
        let is_known = || git.is_unpublished(commit, &Vec::from_iter(&given)).map(|is| !is);
        // The agent may have fetched or pushed it in a way that moves no remote branch.
        Ok(is_known()? || twice(|| git.fetch_submodule(None)).is_ok() && is_known()?)
    }

    /// Whether starting it afresh would lose anything.
    pub(super) fn holds_work(&self) -> Result<bool> {
        if !self.is_populated() {
            return Ok(false);
        }
        let Some(layout) = Layout::of(&self.dir).filter(|_| self.is_submodule()) else {
            return Ok(true);
        };
        let (git, given) = (Git::at(&self.dir), clone::given_commit(&layout.own));
        let has_commits = || twice(|| git.has_unpublished(&Vec::from_iter(&given))).unwrap_or(true);
        Ok(self.has_changes()? || has_commits())
    }

    /// Whether the index has moved on, as in a rebase, and it has been left behind.
    pub(super) fn is_left_behind(&self) -> Result<bool> {
        let given = Layout::of(&self.dir).and_then(|layout| clone::given_commit(&layout.own));
        Ok(given.is_some_and(|given| given != self.commit) && is_untouched(&self.dir)?)
    }

    pub(super) fn empty(&self) -> Result<()> {
        disk::remove(&self.dir).and_then(|()| disk::make_dir(&self.dir))
    }

    fn check_out(&self, parent: Parent, entry: &Entry) -> Result<Vec<String>> {
        let Self { path, commit, dir, .. } = self;
        let users = parent.source.and_then(|source| users_copy(source.layout, path, &entry.name));
        // A sandbox has no credentials to fetch with. If this fails too, the sentence below says so.
        if let Some(git) = users.as_ref().filter(|_| walls::are_up()).map(Layout::git)
            && !git.has(commit).unwrap_or(true)
        {
            git.fetch_objects("origin", &[commit.as_str()]).ok();
        }
        let read = |layout: &Layout| {
            twice(|| {
                Ok((layout.git().config()?, layout.git().refs(&["refs/remotes", "refs/tags"])?))
            })
        };
        let users = users.and_then(|layout| Some((read(&layout).ok()?, layout)));
        let source = users.as_ref().map(|((config, _), layout)| Source { layout, config });
        let refs = users.as_ref().map_or_else(Refs::default, |((_, refs), _)| refs.clone());

        let key = format!("submodule.{}.url", entry.name);
        let url = parent.source.and_then(|source| source.config.text(&key));
        let url = url.unwrap_or_else(|| absolute_url(parent.url, &entry.url));
        let mut origin = vec![
            Setting::new("remote.origin.url", url.as_str()),
            Setting::new("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"),
        ];
        origin.retain(|new| source.is_none_or(|source| source.config.text(&new.key).is_none()));
        disk::make_dir(dir)?;
        let clone = PrivateClone { top: dir, git_dir: dir.join(".git"), source };
        clone.reset(commit, None, &refs, &origin)?;

        let git = Git::at(dir);
        for wanted in [None, Some(commit)] {
            if !git.has(commit)?
                && let Err(why) = twice(|| git.fetch_submodule(wanted))
            {
                self.empty()?;
                return Ok(vec![format!("Submodule {} is empty: {why}", path.display())]);
            }
        }
        let inner = list(&git, &checkout::force(&git, commit)?)?;
        register(parent.git, &Setting::new(&key, url.as_str()))?;
        let parent = Parent { git: &git, source, url: &url, depth: parent.depth + 1 };
        check_out(parent, &Vec::from_iter(&inner))
    }
}

/// The user's clone of a submodule, even if their checkout does not have it just now.
fn users_copy(parent: &Layout, path: &Path, name: &str) -> Option<Layout> {
    let is_plain = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    let stored = [&parent.own, &parent.common].map(|dir| dir.join("modules").join(name));
    // Git never checks a `.git` out, so tracked files and links cannot pass for the user's own clone.
    let is_clone = |dir: &PathBuf| {
        disk::exists(&dir.join(".git")) && dir.canonicalize().is_ok_and(|real| real == *dir)
    };
    let checked_out = Some(parent.top.join(path)).filter(|dir| !walls::are_up() || is_clone(dir));
    let mut places = checked_out.into_iter().chain(stored.into_iter().filter(|_| is_plain));
    places.find_map(|place| Layout::of(&place))
}

/// Does what `git submodule init` would, so that the agent's own submodule commands work.
fn register(parent: &Git, url: &Setting) -> Result<()> {
    let file = parent.dir().join(".git/config");
    let config = disk::read(&file)?;
    let line = url.to_bytes();
    if config.windows(line.len()).any(|found| found == line) {
        return Ok(());
    }
    disk::write(&file, [config, line].concat())
}

fn absolute_url(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let (mut base, mut rest) = (format!("{}/", parent.trim_end_matches('/')), url);
    loop {
        if let Some(after) = rest.strip_prefix("../") {
            let cut = base[..base.len().saturating_sub(1)].rfind(['/', ':']);
            base.truncate(cut.map_or(0, |at| at + 1));
            rest = after;
        } else if let Some(after) = rest.strip_prefix("./") {
            rest = after;
        } else {
            return base + rest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_address_is_taken_from_the_parents() {
        for (parent, url, expected) in [
            ("https://example.com/a/b.git", "../c.git", "https://example.com/a/c.git"),
            ("git@example.com:a/b", "../../c/d", "git@example.com:c/d"),
            ("/code/app/", "./lib", "/code/app/lib"),
            ("/code/app", "/code/lib", "/code/lib"),
        ] {
            assert_eq!(absolute_url(parent, url), expected);
        }
    }
}
