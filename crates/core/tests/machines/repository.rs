//! A repository and a tracker, as the outcomes of errands.

use reveille_core::TaskId;
use reveille_core::errand::{Errand, Outcome, Purpose};

/// What befalls one errand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Setback {
    CommandFails,
    Conflicts,
    BaseMoves,
    IsHindered,
    CannotVerify,
    CannotLand,
    /// It has its effect, and says that it had none.
    SeemsHindered,
    ItemIsWithdrawn,
    FindsChanges,
}

impl Setback {
    pub(crate) const LASTING: [Self; 4] =
        [Self::IsHindered, Self::CannotVerify, Self::CannotLand, Self::CommandFails];
    pub(crate) const PASSING: [Self; 7] = [
        Self::CommandFails,
        Self::Conflicts,
        Self::BaseMoves,
        Self::IsHindered,
        Self::SeemsHindered,
        Self::ItemIsWithdrawn,
        Self::FindsChanges,
    ];

    pub(crate) fn can_befall(self, purpose: &Purpose) -> bool {
        match (self, purpose) {
            (
                Self::CommandFails,
                Purpose::Verify { command }
                | Purpose::Rebase { command, .. }
                | Purpose::Announce { command, .. },
            ) => command.is_some(),
            (Self::Conflicts, Purpose::Rebase { .. })
            | (Self::CannotVerify, Purpose::Verify { .. })
            | (Self::BaseMoves | Self::CannotLand | Self::SeemsHindered, Purpose::Land { .. })
            | (Self::IsHindered, _)
            | (Self::ItemIsWithdrawn, Purpose::Claim { .. })
            | (Self::FindsChanges, Purpose::Prepare | Purpose::Shelve { .. }) => true,
            (_, _) => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Repository {
    /// How often the base has moved.
    base: u8,
    pub(crate) landed: Vec<TaskId>,
}

impl Repository {
    /// An `Err` is a breach.
    pub(crate) fn run(
        &mut self,
        errand: &Errand,
        dir: &str,
        setback: Option<Setback>,
    ) -> Result<Outcome, String> {
        use Setback::*;
        let (task, setback) =
            (errand.task, setback.filter(|setback| setback.can_befall(&errand.purpose)));
        self.base += u8::from(setback == Some(BaseMoves));
        let (base, landed) = (format!("base{}", self.base), self.landed.contains(&task));
        let commit = errand.site.as_ref().map(|_| format!("work{task}"));
        let hindered = Outcome::Hindered("something is in the way".to_owned());
        let outcome = match (&errand.purpose, setback) {
            (_, Some(IsHindered | CannotVerify | CannotLand)) => return Ok(hindered),
            (_, Some(CommandFails)) => Outcome::CommandFailed("2 tests fail".to_owned()),
            (_, Some(Conflicts)) => Outcome::Conflict { onto: base, files: "main.rs".to_owned() },
            (_, Some(ItemIsWithdrawn)) => Outcome::Withdrawn("it was closed".to_owned()),
            (Purpose::Claim { .. }, _) => Outcome::Claimed,
            (Purpose::Prepare, _) => {
                let caveats = Vec::from_iter(setback.map(|_| "It has changes.".to_owned()));
                Outcome::Prepared { dir: dir.to_owned(), caveats }
            }
            (Purpose::Verify { .. }, _) => Outcome::Verified { commit },
            (Purpose::Rebase { .. }, _) => {
                Outcome::Rebased { new: format!("{base}+{task}"), old: base }
            }
            (Purpose::Land { .. }, _) if landed => Outcome::Landed,
            (Purpose::Land { old, .. }, _) if *old != base => Outcome::BaseMoved,
            (Purpose::Land { .. }, _) => {
                self.base += 1;
                self.landed.push(task);
                Outcome::Landed
            }
            (Purpose::Announce { landed: said, .. }, _) if *said != landed => {
                return Err(format!("task {task} is announced as what it is not"));
            }
            (Purpose::Announce { .. }, _) => Outcome::Announced,
            (Purpose::Shelve { landed: true }, _) if !landed => {
                return Err(format!("task {task}'s branch is deleted, and it has not landed"));
            }
            (Purpose::Shelve { .. }, _) => Outcome::Shelved { commit, dirty: setback.is_some() },
        };
        Ok(if setback == Some(SeemsHindered) { hindered } else { outcome })
    }
}
