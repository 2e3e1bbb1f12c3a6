//! Moving work in progress between hosts, through the remote.
//!
//! Each lease has refs of its own, so a host that has lost its lease overwrites nobody's work.

use crate::error::Result;
use crate::worktree::{Worktree, keep_stray};

impl Worktree {
    /// Marks the work as this lease's, and with `push` lets other hosts have it.
    pub(crate) fn share(&self, push: bool) -> Result<()> {
        let Some(remote) = self.sharing_remote() else { return Ok(()) };
        let (git, refs) = (&self.repository.git, self.site.branch.shared_refs());
        let Some(tip) = git.commit(&self.branch_ref()) else { return Ok(()) };
        let saved = git.commit(&self.site.branch.saved_ref()).unwrap_or(tip.clone());
        for (name, commit) in [("tip", tip), ("saved", saved)] {
            git.run(&["update-ref", &format!("{refs}/{}/{name}", self.site.token), &commit])?;
        }
        if push {
            git.run(&[
                "push",
                "--atomic",
                "--",
                remote,
                &format!("+{refs}/{0}/*:{refs}/{0}/*", self.site.token),
            ])?;
        }
        Ok(())
    }

    /// Takes the work of a later lease than any that this host has seen.
    pub(crate) fn fetch_shared(&self) -> Result<()> {
        if self.sharing_remote().is_none() || self.site.token == 1 {
            return Ok(());
        }
        let (git, refs) = (&self.repository.git, self.site.branch.shared_refs());
        let known = self.latest_shared()?;
        self.repository.fetch(&format!("{refs}/*"), &format!("{refs}/*"))?;
        let Some(token) = self.latest_shared()?.filter(|token| Some(*token) > known) else {
            return Ok(());
        };
        let [tip, saved] =
            ["tip", "saved"].map(|name| git.commit(&format!("{refs}/{token}/{name}")));
        for (name, commit) in [
            (self.site.branch.saved_ref(), saved.filter(|saved| Some(saved) != tip.as_ref())),
            (self.branch_ref(), tip),
        ] {
            git.commit(&name).map(|ours| keep_stray(git, &ours)).transpose()?;
            commit.map_or_else(
                || git.run(&["update-ref", "-d", &name]),
                |commit| git.run(&["update-ref", &name, &commit]),
            )?;
        }
        Ok(())
    }

    /// Deletes the shared refs of work that has landed, here and on the remote.
    pub(crate) fn unshare(&self) -> Result<()> {
        let Some(remote) = self.sharing_remote() else { return Ok(()) };
        let (git, refs) = (&self.repository.git, self.site.branch.shared_refs());
        for name in git.run(&["for-each-ref", "--format=%(refname)", &refs])?.lines() {
            git.run(&["update-ref", "-d", name])?;
        }
        git.run(&["push", "--prune", "--", remote, &format!("{refs}/*:{refs}/*")]).map(drop)
    }

    fn latest_shared(&self) -> Result<Option<u64>> {
        let names = self.repository.git.run(&[
            "for-each-ref",
            "--format=%(refname)",
            &self.site.branch.shared_refs(),
        ])?;
        Ok(names.lines().filter_map(|name| name.rsplit('/').nth(1)?.parse().ok()).max())
    }

    fn sharing_remote(&self) -> Option<&str> {
        self.repository.remote.as_deref().filter(|_| self.site.repo.shared)
    }
}
