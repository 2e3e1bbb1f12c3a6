//! `[forge.NAME]`: where pull requests are opened.

use std::process::Command;
use std::time::Duration;

use reveille_core::settings::Repo;
use reveille_core::time::SECOND;
use schemars::JsonSchema;
use serde::Deserialize;

use super::env::EnvKeys;
use crate::document::Place;
use crate::program::Variables;
use crate::value::{OneOf, Span, Url};
use crate::{Forge, ForgeKind, MissingPaths, Result};

pub(super) const GITHUB_API: &str = "https://api.github.com";

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct ForgeTable {
    /// The kind of forge. Forgejo is "gitea". Required.
    #[schemars(with = "Option<OneOf<ForgeKind>>")]
    kind: Option<ForgeKind>,
    /// The address of its API. Required, unless it is github.com.
    api: Option<Url>,
    /// The repository, as "owner/name". By default, it is read from the address of the queue's remote.
    repo: Option<String>,
    /// How often it is polled.
    every: Option<Span>,
    #[serde(flatten)]
    env: EnvKeys,
}

/// A table that has been checked, and that a queue can complete with its remote.
#[derive(Clone)]
pub(super) struct Declared {
    kind: ForgeKind,
    api: Option<String>,
    repo: Option<String>,
    pub(super) every: Option<Duration>,
    env: Variables,
}

impl ForgeTable {
    pub(super) fn build(&self, table: &Place, missing: MissingPaths) -> Result<Declared> {
        let Some(kind) = self.kind else {
            let error = table.key_error(format!("forge {} has no `kind`", table.key()));
            return Err(error.help("add kind = \"github\" or kind = \"gitea\""));
        };
        if kind == ForgeKind::Gitea && self.api.is_none() {
            let error = table.key_error(format!("forge {} has no `api`", table.key()));
            return Err(
                error.help("add its address, as in api = \"https://git.example.com/api/v1\"")
            );
        }
        if self.repo.as_ref().is_some_and(|repo| !is_repo_name(repo)) {
            let error = table.at("repo").error("that does not name a repository");
            return Err(error.help("write it like repo = \"owner/name\""));
        }
        Ok(Declared {
            kind,
            api: self.api.as_ref().map(|Url(url)| url.trim_end_matches('/').to_owned()),
            repo: self.repo.clone(),
            every: self.every.map(Into::into),
            env: self.env.build(table, missing)?,
        })
    }
}

/// The forge of a queue that opens pull requests. `place` is that queue's table. `None` if its
/// remote must say more than it does, and that is allowed to be `missing`.
pub(super) fn of_queue(
    declared: Option<&Declared>,
    repo: &Repo,
    place: &Place,
    missing: MissingPaths,
) -> Result<Option<Forge>> {
    let github = Declared {
        kind: ForgeKind::GitHub,
        api: None,
        repo: None,
        every: None,
        env: Variables::default(),
    };
    let Declared { kind, api, repo: name, env, .. } = declared.cloned().unwrap_or(github);
    let remote = if name.is_none() { read_remote(repo) } else { None };
    let is_on_github = remote.as_ref().is_none_or(|(host, _)| is_github(host));
    let (name, remote) =
        (name.or(remote.map(|(_, name)| name)), repo.push.as_deref().unwrap_or_default());
    match (api.or(is_on_github.then(|| GITHUB_API.to_owned())), name) {
        (Some(api), Some(repo)) => Ok(Some(Forge { kind, api, repo, env })),
        _ if missing == MissingPaths::Allow => Ok(None),
        _ if declared.is_none() => Err(place
            .at("land")
            .error(format!("pull requests need a forge, and the remote {remote} is not on github.com"))
            .help("add forge = \"NAME\", and a table [forge.NAME] with its `kind` and `api`")),
        (None, _) => Err(place
            .at("forge")
            .error(format!("the remote {remote} is not on github.com"))
            .help("give the forge its `api`, as in \"https://github.example.com/api/v3\"; or its `repo`, if it is there after all")),
        (Some(_), None) => Err(place
            .at("forge")
            .error(format!("the address of the remote {remote} does not show its repository"))
            .help("add that remote, or give the forge repo = \"owner/name\"")),
    }
}

/// People tell their keys apart with names for SSH such as `github.com-work`.
fn is_github(host: &str) -> bool {
    ["github.com", "www.github.com", "ssh.github.com"].contains(&host)
        || host.starts_with("github.com-")
}

/// Its host, and its repository's name: as it is written, or else as git expands that.
fn read_remote(repo: &Repo) -> Option<(String, String)> {
    let remote = repo.push.as_deref()?;
    let ask = |args: &[&str]| {
        let mut git = Command::new("git");
        let ran =
            reveille_os::run(git.args(["-C", &repo.path]).args(args), "", SECOND * 10).ok()?;
        split_address(ran.into_result("git").ok()?.trim())
    };
    let written = ask(&["config", "--get", &format!("remote.{remote}.url")]);
    written
        .clone()
        .filter(|(host, _)| host.contains('.'))
        .or_else(|| ask(&["remote", "get-url", remote]))
        .or(written)
}

/// For `SCHEME://HOST/…/OWNER/NAME` and `USER@HOST:OWNER/NAME`.
fn split_address(address: &str) -> Option<(String, String)> {
    let (authority, path) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => address.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next().filter(|host| !host.is_empty())?;
    let mut parts = path.rsplit('/').filter(|part| !part.is_empty());
    let (name, owner) = (parts.next()?, parts.next()?);
    let repo = format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(name));
    is_repo_name(&repo).then(|| (host.to_lowercase(), repo))
}

pub(super) fn is_repo_name(repo: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    repo.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_remotes_address_gives_its_host_and_its_repository() {
        for (address, host) in [
            ("https://github.com/acme/my.app.git", "github.com"),
            ("https://user:token@GitHub.com/acme/my.app/", "github.com"),
            ("git@github.com:acme/my.app.git", "github.com"),
            ("ssh://git@git.example.com:2222/acme/my.app.git", "git.example.com"),
            ("http://localhost:3000/gitea/acme/my.app", "localhost"),
        ] {
            assert_eq!(
                split_address(address),
                Some((host.into(), "acme/my.app".into())),
                "{address}"
            );
        }
        for address in
            ["/srv/acme/app.git", "file:///srv/acme/app", "https://github.com/acme", "host:../app"]
        {
            assert_eq!(split_address(address), None, "{address}");
        }
    }
}
