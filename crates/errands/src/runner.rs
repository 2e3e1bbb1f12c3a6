//! Running an errand in a process of its own, and finding that process or its outcome again.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use reveille_core::LaunchId;
use reveille_core::errand::{Outcome, Purpose};
use reveille_os::{Lock, Process, Signal, end_all};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::repository::Repository;
use crate::{Error, Plan};

/// Inherited by all that an errand starts, so that they can be found if its process is killed.
const MARKER: &str = "REVEILLE_ERRAND";
pub(crate) const TERM_GRACE: Duration = Duration::from_secs(2);
/// How often an errand's process is started again after dying, before the errand is given up.
const MAX_DEATHS: u32 = 3;

/// A runner's directory, where its one errand keeps a lock and its outcome.
#[derive(Clone, Debug)]
pub struct ErrandDir(pub PathBuf);

/// `errand.json`, which is written before an errand does anything, and again with its outcome.
#[derive(Serialize, Deserialize)]
struct OutcomeFile {
    id: LaunchId,
    /// A move of the base is never cut short, as it may be changing a person's checkout.
    #[serde(rename = "lands")]
    moves_base: bool,
    outcome: Option<Outcome>,
}

/// A daemon of release 0.1.0 starts whichever program is installed, and could not read most of
/// this one's outcomes.
#[derive(Deserialize)]
struct OldPlan {
    errand: ErrandId,
    #[serde(rename = "worker")]
    _worker: IgnoredAny,
}

#[derive(Deserialize)]
struct ErrandId {
    id: LaunchId,
}

impl ErrandDir {
    pub fn lock(&self) -> PathBuf {
        self.0.join("errand.lock")
    }

    /// Blocks until the errand has an outcome, starting it unless an earlier daemon already has.
    /// Returns `None` if it is no longer wanted. `command` makes a command that calls [`serve`].
    pub fn run_to_end<E: Display>(
        &self,
        plan: &Plan,
        is_wanted: impl Fn() -> bool,
        command: impl Fn() -> Result<Command, E>,
    ) -> Option<Outcome> {
        let hindered = |why: &dyn Display| Some(Outcome::Hindered(why.to_string()));
        let (id, mut deaths) = (plan.errand.id, 0);
        loop {
            match (Lock::owner(&self.lock()), self.read()) {
                _ if !is_wanted() => return None,
                // If it is still wanted, the store is older than this directory, as after a restore.
                (_, Some(file)) if file.id > id => return hindered(&Error::Overtaken),
                (_, Some(OutcomeFile { id: found, outcome: Some(outcome), .. })) if found == id => {
                    return Some(with_tree(outcome, plan));
                }
                // An earlier errand is still running, and this one replaces it.
                (Some(process), Some(file))
                    if file.id < id && !file.moves_base && file.outcome.is_none() =>
                {
                    end_all(TERM_GRACE, |_| vec![process]);
                }
                (Some(process), _) => {
                    process.signal(Signal::CONT);
                    process.wait(Duration::from_secs(1));
                }
                (None, _) if deaths == MAX_DEATHS => return hindered(&Error::ProcessKeepsDying),
                (None, _) => match command().map(|command| self.run_process(command, plan)) {
                    // If it left an outcome, the next round returns that.
                    Ok(Ok(())) => deaths += 1,
                    Ok(Err(error)) => return hindered(&Error::ProcessNotStarted(error)),
                    Err(error) => return hindered(&error),
                },
            }
        }
    }

    /// Ends the errand under way and all that it started, unless it is moving the base.
    ///
    /// This writes nothing, so it works on a full disk. The errand is left with no outcome, as
    /// after a crash: a [`Self::run_to_end`] that still wants it will start it again.
    pub fn stop(&self) {
        // While suspended, it can neither begin a move of the base after the look at its file, nor
        // record the death of its command as a failure of the work.
        let process = Lock::owner(&self.lock());
        process.into_iter().for_each(suspend);
        if self.read().is_some_and(|file| file.moves_base && file.outcome.is_none()) {
            process.map(|process| process.signal(Signal::CONT));
        } else {
            self.end_processes(process);
        }
    }

    fn read(&self) -> Option<OutcomeFile> {
        serde_json::from_slice(&std::fs::read(self.0.join("errand.json")).ok()?).ok()
    }

    fn write(&self, file: &OutcomeFile) -> io::Result<()> {
        reveille_os::replace_file(&self.0.join("errand.json"), &serde_json::to_vec(file)?).map(drop)
    }

    fn run_process(&self, mut command: Command, plan: &Plan) -> io::Result<()> {
        reveille_os::create_private_subdir(&self.0, 1)?;
        let mut child = command.arg(&self.0).env(MARKER, &self.0).stdin(Stdio::piped()).spawn()?;
        let plan = serde_json::to_vec(plan)?;
        child.stdin.take().map(|mut stdin| stdin.write_all(&plan));
        child.wait().map(drop)
    }

    /// Ends `owner` with its descendants, and whatever any errand here has left running.
    fn end_processes(&self, owner: Option<Process>) {
        let dir = self.0.to_string_lossy();
        end_all(TERM_GRACE, |table| owner.into_iter().chain(table.marked(MARKER, &dir)).collect());
    }
}

/// Release 0.1.0 did not say which tree it had verified.
fn with_tree(outcome: Outcome, plan: &Plan) -> Outcome {
    let (Outcome::Verified { commit: Some(commit), tree: None }, Some(site)) =
        (&outcome, &plan.errand.site)
    else {
        return outcome;
    };
    let found = Repository::open(&site.repo, &plan.worktrees)
        .and_then(|repository| repository.git.revision(commit.as_str()));
    Outcome::Verified { commit: Some(commit.clone()), tree: found.ok().map(|found| found.tree) }
}

/// A signal takes effect a moment after it is sent, or much later if its process waits for a disk.
fn suspend(process: Process) {
    let deadline = Instant::now() + TERM_GRACE;
    process.signal(Signal::STOP);
    while process.is_alive() && !process.is_suspended() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs the plan that is on stdin, unless another errand holds the directory's lock.
pub fn serve(dir: &ErrandDir) -> io::Result<()> {
    reveille_os::detach();
    reveille_os::adopt_orphans(true)?;
    let input = io::read_to_string(io::stdin())?;
    let (id, plan) = match serde_json::from_str::<Plan>(&input) {
        Ok(plan) => (plan.errand.id, Some(plan)),
        Err(error) => (serde_json::from_str::<OldPlan>(&input).map_err(|_| error)?.errand.id, None),
    };
    let Some(lock) = Lock::try_take(&dir.lock())? else { return Ok(()) };
    let earlier = dir.read();
    let is_finished_or_replaced =
        |file: &OutcomeFile| file.id > id || file.id == id && file.outcome.is_some();
    if earlier.as_ref().is_some_and(is_finished_or_replaced) {
        return Ok(());
    }
    lock.sign()?;
    if earlier.is_some_and(|earlier| earlier.outcome.is_none()) {
        dir.end_processes(None);
    }
    let purpose = plan.as_ref().map(|plan| &plan.errand.purpose);
    let moves_base = matches!(purpose, Some(Purpose::MoveBase { .. } | Purpose::Land { .. }));
    dir.write(&OutcomeFile { id, moves_base, outcome: None })?;
    let outcome = plan
        .as_ref()
        .map_or_else(|| Outcome::Hindered(Error::Upgraded.to_string()), crate::carry_out);
    dir.write(&OutcomeFile { id, moves_base, outcome: Some(outcome) })
}
