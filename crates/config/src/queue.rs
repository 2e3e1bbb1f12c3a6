//! A `[queue.NAME]` table.

use std::time::Duration;

use reveille_core::settings::{Land, QueueSpec, Repo, WorkerSpec};

use crate::parse::{self, BRIEFEST};
use crate::section::{Result, Section};
use crate::{Config, Presence};

pub(crate) fn read(
    name: &str,
    mut section: Section,
    config: &Config,
    presence: Presence,
) -> Result<QueueSpec> {
    let (base, serves) =
        (QueueSpec::default(), |worker: &WorkerSpec| worker.queues.contains(&name.into()));
    let spec = QueueSpec {
        max_attempts: section.number("max_attempts", 1..=1_000_000)?.unwrap_or(base.max_attempts),
        backoff: section.span("backoff", Duration::ZERO)?.unwrap_or(base.backoff),
        max_time: section.span("max_time", BRIEFEST)?,
        max_cost: section.dollars("max_cost")?,
        progress_within: section.span("progress_within", BRIEFEST)?.unwrap_or(base.progress_within),
        prefer: parse::workers(
            &mut section,
            "prefer",
            &config.settings,
            serves,
            &format!("serves queue {name}"),
        )?,
        spill_after: section.span("spill_after", Duration::ZERO)?.unwrap_or(base.spill_after),
        repo: repo(&mut section, config.store.is_some(), presence)?,
        verify: section.string("verify")?,
        on_done: section.string("on_done")?,
        verify_timeout: section.span("verify_timeout", BRIEFEST)?.unwrap_or(base.verify_timeout),
        max_fixes: section.number("max_fixes", 0..=1000)?.unwrap_or(base.max_fixes),
        review: section.boolean("review")?.unwrap_or(base.review),
        land: section.word("land")?.unwrap_or(base.land),
    };
    section.finish()?;
    if spec.land == Land::Merge && spec.repo.is_none() {
        return Err(section
            .error("land", "there is no repository to merge in")
            .help("add repo = \".\""));
    }
    let mut adopted =
        config.programs.iter().filter(|(_, program)| program.adopted).map(|(worker, _)| worker);
    if let Some(worker) =
        adopted.find(|worker| spec.repo.is_some() && serves(&config.settings.workers[*worker]))
    {
        let error = section.error(
            "repo",
            format!("{worker} is in an adopted pane, which cannot move to a worktree"),
        );
        return Err(error.help("give it another queue, or let Reveille make its pane"));
    }
    Ok(spec)
}

fn repo(section: &mut Section, many_hosts: bool, presence: Presence) -> Result<Option<Repo>> {
    let path = section.string("repo")?.map(|path| section.source.resolve(&path));
    let (base, push, setup) =
        (git_name(section, "base")?, git_name(section, "push")?, section.string("setup")?);
    let Some(path) = path else {
        return match [("base", &base), ("push", &push), ("setup", &setup)]
            .into_iter()
            .find(|(_, value)| value.is_some())
        {
            Some((key, _)) => Err(section
                .error(key, format!("`{key}` is for a queue with a repository"))
                .help("add repo = \".\"")),
            None => Ok(None),
        };
    };
    // A bare repository has its HEAD at the top.
    if presence == Presence::Required
        && ![".git", "HEAD"].iter().any(|name| path.join(name).exists())
    {
        let error =
            section.error("repo", format!("{} is not the top of a git repository", path.display()));
        return Err(error
            .help("correct the path, which is relative to the config, or run `git init` there"));
    }
    let path = path.canonicalize().unwrap_or(path).display().to_string();
    Ok(Some(Repo { path, base, shared: many_hosts && push.is_some(), push, setup }))
}

fn git_name(section: &mut Section, key: &'static str) -> Result<Option<String>> {
    let is_name = |name: &str| {
        !name.is_empty()
            && !name.starts_with('-')
            && !name.contains(|c: char| c.is_whitespace() || "~^:?*[\\".contains(c))
    };
    match section.string(key)? {
        Some(name) if !is_name(&name) => {
            Err(section.error(key, format!("`{key}` cannot be {name:?}")).help(
                "`base` names a branch, such as \"main\", and `push` a remote, such as \"origin\"",
            ))
        }
        name => Ok(name),
    }
}
