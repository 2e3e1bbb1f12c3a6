//! Taking a fingerprint of a directory, to tell whether an agent that repeats itself is changing anything.
//!
//! It needs no git, and follows no link. Two kinds of write leave it as it was, because an agent in a
//! loop makes them too: saving a file with the content that it had, and a build tool refreshing its cache.

use std::collections::VecDeque;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reveille_core::observation::Fingerprint;
use reveille_core::{LaunchId, WorkerName};
use reveille_engine::Input;

use crate::run::{Inbox, Message};

/// Beyond either of these, a directory has no fingerprint.
const MOST_FILES: usize = 200_000;
const LONGEST_WALK: Duration = Duration::from_secs(5);
/// So many of the files that were written last are compared by their content, if they are small.
const NEWEST_FILES: usize = 32;
const SMALL_BYTES: u64 = 1 << 20;
/// Ignored files can be far too many, so only this many entries nearest to the top are looked at.
const NEAREST_ENTRIES: usize = 5_000;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("it has too many files")]
    TooLarge,
    #[error(transparent)]
    Walk(#[from] ignore::Error),
    #[error(transparent)]
    Read(#[from] io::Error),
}

/// Takes it on a thread of its own, and sends the engine the answer. `state` is the state directory.
pub(crate) fn start(worker: WorkerName, id: LaunchId, dir: PathBuf, state: PathBuf, inbox: Inbox) {
    tokio::task::spawn_blocking(move || {
        let found = Tree::new(&dir, &state, std::env::home_dir())
            .and_then(|tree| tree.fingerprint(MOST_FILES))
            .inspect_err(|error| tracing::info!(%worker, %error, "a workspace has no fingerprint"))
            .ok();
        inbox.blocking_send(Message::Input(Input::Fingerprinted { worker, id, found })).ok();
    });
}

#[derive(Clone)]
struct Tree {
    top: PathBuf,
    state: Option<PathBuf>,
    user_home: Option<PathBuf>,
}

impl Tree {
    fn new(top: &Path, state: &Path, user_home: Option<PathBuf>) -> Result<Self, Error> {
        let user_home = user_home.and_then(|home| home.canonicalize().ok());
        Ok(Self { top: top.canonicalize()?, state: state.canonicalize().ok(), user_home })
    }

    /// Whether this is where git, Reveille or an agent keeps its own records. Those change with every call.
    fn is_bookkeeping(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        name == b".git"
            || Some(path) == self.state.as_deref()
            || name.starts_with(b".") && path.parent() == self.user_home.as_deref()
    }

    fn fingerprint(&self, most_files: usize) -> Result<Fingerprint, Error> {
        // A fingerprint from another build may differ, which only starts the count again.
        let mut hasher = DefaultHasher::new();
        let mut files = self.unignored_files(most_files)?;
        files.sort_by_key(|(_, file)| std::cmp::Reverse((file.ctime(), file.ctime_nsec())));
        let versions = files.iter().enumerate().map(|(age, (path, file))| {
            let is_read = age < NEWEST_FILES && file.is_file() && file.len() <= SMALL_BYTES;
            let content = is_read.then(|| content(path)).flatten();
            let changed_at = content.is_none().then(|| (file.ctime(), file.ctime_nsec()));
            (path, file.mode(), file.len(), changed_at, content)
        });
        let mut versions: Vec<_> = versions.collect();
        versions.sort();
        (versions, self.nearest_sizes()).hash(&mut hasher);
        Ok(Fingerprint(hasher.finish()))
    }

    /// All that no `.gitignore` leaves out.
    fn unignored_files(&self, most: usize) -> Result<Vec<(PathBuf, fs::Metadata)>, Error> {
        let (tree, deadline) = (self.clone(), Instant::now() + LONGEST_WALK);
        let walk = ignore::WalkBuilder::new(&self.top)
            .standard_filters(false)
            .git_ignore(true)
            .git_exclude(true)
            .require_git(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| !tree.is_bookkeeping(entry.path()))
            .build();
        let mut files = Vec::new();
        for (count, entry) in walk.enumerate() {
            if count > most || Instant::now() > deadline {
                return Err(Error::TooLarge);
            }
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((file, path)) => files.extend((!file.is_dir()).then_some((path, file))),
                // The agent is the same user, so it is not working there either.
                Err(error) if is_forbidden(&error) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(files)
    }

    /// The names and sizes of files, ignored or not. A log that grows shows here, and a cache that
    /// is written again does not.
    fn nearest_sizes(&self) -> Vec<(PathBuf, Option<u64>)> {
        let (mut sizes, mut dirs) = (Vec::new(), VecDeque::from([self.top.clone()]));
        while let Some(dir) = dirs.pop_front().filter(|_| sizes.len() < NEAREST_ENTRIES) {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            let mut paths: Vec<_> = entries.take(NEAREST_ENTRIES).map(|each| each.path()).collect();
            paths.sort();
            for path in paths.into_iter().filter(|path| !self.is_bookkeeping(path)) {
                let Ok(file) = path.symlink_metadata() else { continue };
                dirs.extend(file.is_dir().then(|| path.clone()));
                sizes.push((path, file.is_file().then_some(file.len())));
            }
        }
        sizes
    }
}

fn is_forbidden(error: &ignore::Error) -> bool {
    error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// It does not block, even if the file has just been replaced by a pipe.
fn content(path: &Path) -> Option<Vec<u8>> {
    let file = reveille_os::open_without_waiting(path).ok()?;
    let mut bytes = Vec::new();
    file.take(SMALL_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Whether `script` changes the fingerprint of a directory that is also a home, with the state in it.
    fn changes(script: &str) -> bool {
        let dir = tempfile::tempdir().unwrap();
        let run = |script: &str| {
            let status = Command::new("sh").args(["-ec", script]).current_dir(&dir).status();
            assert!(status.unwrap().success(), "{script}");
        };
        run("mkdir -p src target state .claude sub/.git; mkfifo pipe; ln -s . cycle
             printf 'target/\\n*.log\\n' > .gitignore; echo one | tee src/a target/cache > a.log");
        let tree = Tree::new(dir.path(), &dir.path().join("state"), Some(dir.path().into()));
        let tree = tree.unwrap();
        let before = tree.fingerprint(MOST_FILES).unwrap();
        run(script);
        before != tree.fingerprint(MOST_FILES).unwrap()
    }

    #[test]
    fn work_changes_it_even_in_ignored_files() {
        for script in [
            "echo two > src/a",
            "echo x >> src/a",
            "rm src/a",
            "mv src/a src/b",
            "chmod +x src/a",
            "mkdir src/new",
            "echo x >> a.log",
            "touch target/new",
        ] {
            assert!(changes(script), "{script}");
        }
    }

    #[test]
    fn a_write_that_achieves_nothing_does_not_and_nor_does_bookkeeping() {
        for script in [
            "true",
            "echo one > src/a",
            "echo two > target/cache",
            "touch state/journal .claude/transcript sub/.git/index",
        ] {
            assert!(!changes(script), "{script}");
        }
    }

    #[test]
    fn a_directory_that_is_too_large_or_missing_has_none_unless_the_bulk_is_ignored() {
        let dir = tempfile::tempdir().unwrap();
        let take = |top: &Path| Tree::new(top, Path::new(""), None)?.fingerprint(10);
        fs::create_dir(dir.path().join("bulk")).unwrap();
        (0..20).for_each(|name| fs::write(dir.path().join(format!("bulk/{name}")), "").unwrap());
        assert!(matches!(take(dir.path()), Err(Error::TooLarge)));
        assert!(matches!(take(&dir.path().join("missing")), Err(Error::Read(_))));
        fs::write(dir.path().join(".gitignore"), "bulk").unwrap();
        assert!(take(dir.path()).is_ok());
    }
}
