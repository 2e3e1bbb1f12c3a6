//! A push that the user's `pre-push` hook may refuse.
//!
//! It is made from a workspace that is at the commit, where the hook finds the files. With a
//! sandbox, only the hook runs there, and the push is made from the user's repository, which has
//! their credentials and no setting of an agent's.

use super::Job;
use crate::error::{Error, Result};
use crate::git::{Git, Offered, Push, Pushed, Refusal, twice};
use crate::repository::remote;
use crate::walls;
use crate::workspace::Workspace;

impl Job<'_> {
    pub(super) fn push(&self, workspace: &Workspace, push: &Push) -> Result<Pushed> {
        Ok(match self.before_push(workspace, push)? {
            Ok((git, push)) => git.push(&push)?,
            Err(Refusal(words)) => Pushed::RefusedHere(words),
        })
    }

    /// As [`Git::offer`].
    pub(super) fn offer(&self, workspace: &Workspace, push: &Push) -> Result<Offered> {
        match self.before_push(workspace, push)? {
            Ok((git, push)) => git.offer(&push),
            Err(Refusal(words)) => Err(Error::PushRefused(words)),
        }
    }

    /// Returns where to push from, and what is left to do.
    fn before_push<'w, 'p>(
        &'w self,
        workspace: &'w Workspace,
        push: &Push<'p>,
    ) -> Result<Result<(&'w Git, Push<'p>), Refusal>> {
        if !walls::are_up() {
            return Ok(Ok((&workspace.git, push.clone())));
        }
        let (repository, git) = (&self.repository, &self.repository.git);
        let mut updates = Vec::new();
        for (source, name) in push.refspecs.iter().filter_map(|refspec| refspec.split_once(':')) {
            updates.push((source.trim_start_matches('+'), name.to_owned()));
        }
        if let Some(within) = push.hook_time
            && repository.may_have_hook(&["pre-push"])?
        {
            let names = Vec::from_iter(updates.iter().map(|(_, name)| name.clone()));
            let there = remote::list(repository, push.remote, &names)?;
            let line = |(commit, name): &(&str, String)| {
                let old = there.get(name).map_or("0".repeat(commit.len()), ToString::to_string);
                format!("{name} {commit} {name} {old}\n")
            };
            let (key, config) = (|it| format!("remote.{}.{it}", push.remote), repository.config()?);
            let url = config.text(&key("pushurl")).or_else(|| config.text(&key("url")));
            let (url, lines) =
                (url.unwrap_or(push.remote.into()), updates.iter().map(line).collect());
            if let Err(refusal) = workspace.git.run_pre_push([push.remote, &url], lines, within)? {
                return Ok(Err(refusal));
            }
        }
        let newest = updates.first().map(|(commit, _)| *commit).filter(|it| !it.is_empty());
        if let Some(commit) = newest
            && repository.large_files()?.join("objects").is_dir()
        {
            twice(|| git.push_large_files(push.remote, &commit.into()))?;
        }
        Ok(Ok((git, Push { hook_time: None, ..push.clone() })))
    }
}
