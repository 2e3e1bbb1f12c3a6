//! An errand's process, and finding it or its outcome again.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use reveille_core::LaunchId;
use reveille_core::errand::{Outcome, Purpose};
use reveille_os::{Lock, end_all};
use serde::{Deserialize, Serialize};

use crate::Plan;

/// Inherited by all that an errand starts, so that they can be found if its process is killed.
const MARKER: &str = "REVEILLE_ERRAND";
pub(crate) const TERM_GRACE: Duration = Duration::from_secs(2);
/// How often an errand's process may die before that is a hindrance.
const DEATHS: u32 = 3;

/// A worker's directory, where its one errand keeps a lock and a slip.
#[derive(Clone, Debug)]
pub struct Desk(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Slip {
    id: LaunchId,
    /// A move of the base is never cut short, as it may be changing a person's checkout.
    lands: bool,
    outcome: Option<Outcome>,
}

impl Desk {
    pub fn lock(&self) -> PathBuf {
        self.0.join("errand.lock")
    }

    fn slip(&self) -> Option<Slip> {
        serde_json::from_slice(&std::fs::read(self.0.join("errand.json")).ok()?).ok()
    }

    fn write(&self, slip: &Slip) -> io::Result<()> {
        reveille_os::replace_file(&self.0.join("errand.json"), &serde_json::to_vec(slip)?).map(drop)
    }

    /// Blocks until the errand has run, here or under an earlier daemon. `None` if it is no longer
    /// wanted. `runner` makes a command that calls [`serve`].
    pub fn see_through(
        &self,
        plan: &Plan,
        is_wanted: impl Fn() -> bool,
        runner: impl Fn() -> Result<Command, String>,
    ) -> Option<Outcome> {
        let (id, mut deaths) = (plan.errand.id, 0);
        loop {
            match (Lock::owner(&self.lock()), self.slip()) {
                _ if !is_wanted() => return None,
                (_, Some(slip)) if slip.id > id => return None,
                (_, Some(Slip { id: found, outcome: Some(outcome), .. })) if found == id => {
                    return Some(outcome);
                }
                (Some(process), Some(slip))
                    if slip.id < id && !slip.lands && slip.outcome.is_none() =>
                {
                    end_all(TERM_GRACE, |_| vec![process]);
                }
                (Some(process), _) => {
                    process.signal(reveille_os::Signal::CONT);
                    process.wait(Duration::from_secs(1));
                }
                (None, _) if deaths == DEATHS => {
                    return Some(Outcome::Hindered(
                        "its process keeps dying; is the disk full?".to_owned(),
                    ));
                }
                (None, _) => match runner()
                    .and_then(|command| self.run(command, plan).map_err(|error| error.to_string()))
                {
                    Ok(()) => deaths += 1,
                    Err(why) => return Some(Outcome::Hindered(why)),
                },
            }
        }
    }

    fn run(&self, mut command: Command, plan: &Plan) -> io::Result<()> {
        reveille_os::create_private_dir(&self.0)?;
        let mut child = command.arg(&self.0).env(MARKER, &self.0).stdin(Stdio::piped()).spawn()?;
        let plan = serde_json::to_vec(plan)?;
        child.stdin.take().map(|mut stdin| stdin.write_all(&plan));
        child.wait().map(drop)
    }

    /// Ends what an errand that was killed has left running.
    fn end_strays(&self) {
        end_all(TERM_GRACE, |table| table.marked(MARKER, &self.0.to_string_lossy()));
    }
}

/// Runs the plan that is on stdin, unless another errand has the desk.
pub fn serve(desk: &Desk) -> io::Result<()> {
    reveille_os::detach();
    reveille_os::adopt_orphans(true)?;
    let plan: Plan = serde_json::from_reader(io::stdin().lock())?;
    let Some(lock) = Lock::try_take(&desk.lock())? else { return Ok(()) };
    let earlier = desk.slip();
    let mut slip = Slip {
        id: plan.errand.id,
        lands: matches!(plan.errand.purpose, Purpose::Land { .. }),
        outcome: None,
    };
    if earlier
        .as_ref()
        .is_some_and(|earlier| (earlier.id, earlier.outcome.is_some()) > (slip.id, false))
    {
        return Ok(());
    }
    lock.sign()?;
    if earlier.is_some_and(|earlier| earlier.outcome.is_none()) {
        desk.end_strays();
    }
    desk.write(&slip)?;
    slip.outcome = Some(crate::carry_out(&plan).unwrap_or_else(Outcome::Hindered));
    desk.write(&slip)
}
