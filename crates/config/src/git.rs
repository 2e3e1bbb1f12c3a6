//! Whether the git that is installed can do the work of a config's queues.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crate::Config;

/// The oldest release on which the tests of `errands` have been run.
pub const OLDEST: (u32, u32) = (2, 30);
const ANSWER_WITHIN: Duration = Duration::from_secs(5);

/// A program's path, and when it was last changed.
type Identity = (PathBuf, Option<SystemTime>);

/// The last git that was new enough. An idle daemon keeps looking, and should start no process.
static PASSED: Mutex<Option<Identity>> = Mutex::new(None);

/// The cause and the fix, if a queue has a repository and git is missing or too old.
pub fn problem(config: &Config) -> Option<String> {
    let (queue, _) = config.settings.queues.iter().find(|(_, queue)| queue.repo.is_some())?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let cause = match reveille_os::find_program("git", &path, config.dir()) {
        Some(git) => format!("{} is version {}, which is too old", git.display(), too_old(&git)?),
        None => "git is not on PATH".to_owned(),
    };
    let (major, minor) = OLDEST;
    Some(format!(
        "queue {queue} has a repository, and {cause}; install git {major}.{minor} or later"
    ))
}

/// Its version, if that is known to be too old.
fn too_old(git: &Path) -> Option<String> {
    let identity = Some((git.to_owned(), git.metadata().and_then(|file| file.modified()).ok()));
    let mut passed = PASSED.lock().ok()?;
    if *passed == identity {
        return None;
    }
    let said = reveille_os::run(Command::new(git).arg("version"), "", ANSWER_WITHIN).ok()?.stdout;
    let version = said.strip_prefix("git version ")?.split_whitespace().next()?;
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    if (numbers.next()??, numbers.next()??) < OLDEST {
        return Some(version.to_owned());
    }
    *passed = identity;
    None
}
