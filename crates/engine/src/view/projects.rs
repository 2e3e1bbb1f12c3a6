//! The projects, and which of them a finding is about.

use std::path::PathBuf;

use reveille_api::{Error, view};
use reveille_core::ProjectName;
use reveille_core::health::Finding;
use reveille_core::project::{Project, Projects, Served, no_such_project};

use super::{Reader, Result};

pub(crate) fn no_project(name: &str, projects: &Projects) -> Error {
    Error::invalid(no_such_project(name, projects.served().map(|project| project.name.as_str())))
}

impl Reader<'_> {
    /// All that are known, with that of the fleet's own config first.
    pub(super) fn projects(&self) -> Result<Vec<view::Project>> {
        let (settings, counts) = (self.settings()?, self.store.counts()?);
        let show = |project: &Project| {
            let mut tasks = view::Progress::new();
            let own = counts.iter().filter(|(queue, _)| project.has(queue.as_str()));
            for (state, count) in own.flat_map(|(_, states)| states) {
                *tasks.entry(*state).or_default() += count;
            }
            let hold = settings.projects.hold(&project.queue(&Default::default()), self.now);
            view::Project {
                name: project.name.clone(),
                dir: project.dir.clone().into(),
                config: project.config.clone().map(Into::into),
                repos: settings.repos_of(project).into_iter().map(PathBuf::from).collect(),
                has_workers: settings.projects.own.as_ref() == Some(&project.name),
                leads: settings.projects.lead.as_ref() == Some(&project.name),
                added: project.served == Served::Always,
                served: project.served != Served::No,
                hold: self.hold(hold.as_ref()),
                tasks,
            }
        };
        let mut all: Vec<view::Project> = settings.projects.all.iter().map(show).collect();
        all.sort_by_key(|project| (!project.has_workers, project.name.clone()));
        Ok(all)
    }

    /// `None` if it concerns the whole fleet.
    pub(super) fn project_of_finding(&self, finding: &Finding) -> Result<Option<ProjectName>> {
        Ok(match finding.subject.split_once(' ') {
            Some(("project", name)) => Some(name.into()),
            Some(("queue" | "source", name)) => {
                Some(self.settings()?.projects.name_of(&name.into()))
            }
            Some(("task", id)) => {
                let task = id.parse().ok().map(|id| self.store.task(id)).transpose()?.flatten();
                task.map(|task| self.project_of(&task)).transpose()?
            }
            Some(_) | None => None,
        })
    }
}
