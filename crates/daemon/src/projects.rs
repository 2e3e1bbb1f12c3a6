//! Which projects a fleet serves. The store has the list, since its tasks' queues refer to that.

use std::collections::BTreeMap;

use reveille_api::{Error, Home, ProjectChange};
use reveille_config::{Config, MissingPaths};
use reveille_core::project::{Project, Projects, Served};
use reveille_core::text::counted;
use reveille_core::{ProjectName, QueueName, TaskState};
use reveille_engine::recorded_projects;
use reveille_store::Store;

/// `config` as the fleet's own, with the work of each project that is `known`.
pub(crate) fn serve(home: &Home, config: Config, known: Projects) -> Config {
    let implicit = reveille_config::named_config(Some(&home.implicit_config()));
    let is_implicit = Some(&config.path) == implicit.as_ref();
    config.serving(known, is_implicit)
}

/// The fleet's config and its projects' as they now are on disk.
pub(crate) fn read_again(
    home: &Home,
    running: &Config,
    missing: MissingPaths,
) -> Result<Config, reveille_config::Error> {
    Ok(serve(home, Config::load(&running.path, missing)?, running.settings.projects.clone()))
}

/// What a store says of the projects.
pub(crate) struct Record {
    pub(crate) projects: Projects,
    /// `None` if the store cannot be read.
    counts: Option<BTreeMap<QueueName, BTreeMap<TaskState, u64>>>,
}

impl Record {
    /// The projects of `applied` stand in if the store has none, as after an upgrade or a loss.
    pub(crate) fn read(store: &mut dyn Store, host: &str, applied: Option<&Config>) -> Self {
        let read =
            store.read().and_then(|read| Ok((recorded_projects(&*read, host)?, read.counts()?)));
        let (stored, counts) = read.ok().unzip();
        let projects = stored.filter(|stored| !stored.all.is_empty());
        let projects = projects.or_else(|| Some(applied?.settings.projects.clone()));
        Self { projects: projects.unwrap_or_default(), counts }
    }

    /// For when the store could not be opened.
    pub(crate) fn of(applied: Option<&Config>) -> Self {
        let projects = applied.map(|config| config.settings.projects.clone());
        Self { projects: projects.unwrap_or_default(), counts: None }
    }

    fn count(&self, project: &Project, counts: impl Fn(TaskState) -> bool) -> Option<u64> {
        let own = self.counts.as_ref()?.iter().filter(|(queue, _)| project.has(queue.as_str()));
        Some(
            own.flat_map(|(_, states)| states)
                .filter(|(state, _)| counts(**state))
                .map(|(_, count)| count)
                .sum(),
        )
    }

    /// For a start. A project that nobody has added is served while it has unfinished tasks, and is
    /// remembered while it has any.
    pub(crate) fn without_idle(&self) -> Projects {
        let review = |project: &Project| {
            let unfinished = self.count(project, |state| !state.is_finished());
            match (project.served, unfinished, self.count(project, |_| true)) {
                (Served::ForItsTasks | Served::No, _, Some(0)) => None,
                (Served::ForItsTasks, Some(0), _) => {
                    Some(Project { served: Served::No, ..project.clone() })
                }
                (Served::Always | Served::ForItsTasks | Served::No, _, _) => Some(project.clone()),
            }
        };
        Projects {
            all: self.projects.all.iter().filter_map(review).collect(),
            own: None,
            lead: self.projects.lead.clone(),
        }
    }

    /// Returns the name of the project that it is about. No other project's config is read again.
    pub(crate) fn change(
        &self,
        config: &mut Config,
        change: ProjectChange,
    ) -> Result<ProjectName, Error> {
        config.settings.projects.join(self.projects.all.iter().cloned());
        let before = config.settings.projects.clone();
        let name = match change {
            ProjectChange::Add { config: path, name } => config.add_project(&path, name),
            ProjectChange::Visit { dir } => Ok(config.visit(&dir)),
            ProjectChange::Remove(name) => config.remove_project(&name).map(|()| name),
        };
        let name = name.map_err(Error::invalid)?;
        for project in before.served() {
            let is_dropped = config.settings.projects.served().all(|its| its.name != project.name);
            if let Some(count @ 1..) =
                self.count(project, |state| !state.is_finished()).filter(|_| is_dropped)
            {
                let (name, tasks) = (&project.name, counted(count, "unfinished task"));
                return Err(Error::refused(format!(
                    "project {name} has {tasks}; wait for them or cancel them, as `reveille tasks --project {name}` lists them"
                )));
            }
        }
        Ok(name)
    }
}
