//! A task's change, for a command or the page. It is read from git, with or without a daemon.

use reveille_api::{Error, Home};
use reveille_config::Config;
use reveille_core::errand::Change;
use reveille_errands::{ChangeReader, Found};

use crate::{applied, walls};

pub struct TaskChange {
    pub reader: ChangeReader,
    change: Change,
    config: Config,
    home: Home,
}

impl TaskChange {
    pub fn open(mut change: Change, home: &Home) -> Result<Self, Error> {
        let config = applied::load(home).unwrap_or_default();
        // Each host has its own path to the repository, and the store has that of the last to work on it.
        if let Some(here) = &config.settings.queue_or_default(&change.queue).repo {
            change.site.repo.path.clone_from(&here.path);
        }
        let reader = ChangeReader::open(&change.site.repo, &home.worktrees());
        Ok(Self { reader: reader.map_err(Error::refused)?, change, config, home: home.clone() })
    }

    /// `None` if the task has no work so far.
    pub fn find(&self) -> Result<Option<Found>, Error> {
        let Self { reader, change, config, home } = self;
        // Only a workspace needs walls, and they take a while to work out.
        let walls =
            (!change.is_final).then(|| walls::for_workspace(&change.site.repo, config, home));
        reader.find(change, &walls.unwrap_or_default()).map_err(Error::refused)
    }

    pub(crate) fn text(&self) -> Result<String, Error> {
        let text = self.find()?.map(|found| self.reader.text(&found.commits)).transpose();
        Ok(text.map_err(Error::refused)?.unwrap_or_default())
    }
}
