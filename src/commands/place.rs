//! Which project a command is run in, and so which config it means.

use std::path::{Path, PathBuf};

use reveille_api::view::Project;
use reveille_api::{Caller, ErrorKind, NewTask, Query};
use reveille_config::config_in;
use reveille_core::errand::Runner;
use reveille_core::project::no_such_project;
use reveille_core::{ProjectName, TaskId};
use reveille_daemon::recorded_config;
use reveille_errands::{in_main_checkout, top_of};

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print;

pub(super) enum Place {
    Served(Box<Project>),
    /// Under this config, which the fleet does not serve.
    Unserved(PathBuf),
    Nowhere,
}

/// The place of a command, and all of the fleet's projects.
pub(super) struct Surroundings {
    pub(super) place: Place,
    pub(super) projects: Vec<Project>,
}

impl Surroundings {
    pub(super) fn of(fleet: &mut Fleet) -> Self {
        // If the store cannot say, whatever is asked of it next will fail with the reason.
        let mut projects: Vec<Project> = fleet.query(Query::Projects).unwrap_or_default();
        projects.retain(|project| project.served);
        let place =
            match (fleet.config.clone().filter(|_| fleet.is_config_named), taken_over(fleet)) {
                (Some(config), _) => {
                    let its =
                        projects.iter().find(|project| project.config.as_ref() == Some(&config));
                    its.map_or(Place::Unserved(config), Place::served)
                }
                (None, Some(id)) => {
                    let task = fleet.query::<reveille_api::view::Task>(Query::Task(id)).ok();
                    let its = projects.iter().find(|project| {
                        task.as_ref().is_some_and(|task| task.project == project.name)
                    });
                    its.map_or(Place::Nowhere, Place::served)
                }
                (None, None) => {
                    std::env::current_dir().map_or(Place::Nowhere, |dir| Place::of(&dir, &projects))
                }
            };
        Self { place, projects }
    }

    /// The config that has the workers, for a command that starts them. A project that has been added
    /// to a fleet starts that fleet, and any other config starts itself.
    pub(super) fn fleet_config(&self, fleet: &Fleet) -> Option<PathBuf> {
        let own = || self.projects.iter().find(|project| project.has_workers)?.config.clone();
        let recorded = || recorded_config(&fleet.home).or_else(own);
        match &self.place {
            _ if fleet.is_config_named => fleet.config.clone(),
            Place::Served(project) if project.added && !project.leads => {
                let lead = self.projects.iter().find(|project| project.leads);
                lead.unwrap_or(project).config.clone()
            }
            Place::Served(project) => {
                let beside =
                    fleet.config.clone().filter(|config| config.parent() == Some(&project.dir));
                beside.or(project.config.clone()).or(fleet.config.clone()).or_else(recorded)
            }
            Place::Unserved(config) => Some(config.clone()),
            Place::Nowhere => fleet.config.clone().or_else(recorded),
        }
    }

    /// The project that a task would go to, if that works on other repositories than the one that
    /// the command is run in. A submodule or a linked worktree has no `.git` directory of its own.
    fn foreign_project(&self, fleet: &Fleet) -> Option<&Project> {
        let here = std::env::current_dir().ok().filter(|_| !fleet.is_config_named)?;
        let top = top_of(&here).filter(|_| taken_over(fleet).is_none())?;
        let project = match &self.place {
            Place::Served(project)
                if top.join(".git").is_dir() && !project.dir.starts_with(top) =>
            {
                project
            }
            Place::Nowhere => self.projects.iter().find(|project| project.has_workers)?,
            Place::Served(_) | Place::Unserved(_) => return None,
        };
        Some(project)
            .filter(|its| !its.repos.is_empty() && !its.repos.iter().any(|repo| repo == top))
    }

    /// The config of the linked worktree that the command is run in, if it says something else
    /// than that of the main checkout.
    pub(super) fn config_of_worktree(&self, fleet: &Fleet) -> Option<PathBuf> {
        let Place::Served(project) = &self.place else { return None };
        let (nearest, main) = (fleet.config.as_ref()?, project.config.as_ref()?);
        let is_twin = in_main_checkout(nearest.parent()?)? == project.dir;
        (is_twin && std::fs::read(nearest).ok() != std::fs::read(main).ok())
            .then(|| nearest.clone())
    }

    /// For a config that is not that of any project.
    pub(super) fn not_served(&self, config: &Path) -> Exit {
        let dir = config.parent().unwrap_or(config);
        match self.projects.iter().find(|its| its.dir == dir).and_then(|its| its.config.as_ref()) {
            Some(its) => Exit::usage(format!(
                "the fleet serves that directory with {}, and not {}\nhelp: run `reveille down` first, or give each fleet a REVEILLE_HOME of its own",
                its.display(),
                config.display()
            )),
            None => reveille_api::Error::not_served(dir).into(),
        }
    }

    /// As [`NewTask::project`] takes it.
    fn project_for_task(&self) -> Result<Option<String>> {
        let standing: Vec<&str> = self
            .projects
            .iter()
            .filter(|its| its.added || its.has_workers)
            .map(|its| its.name.as_str())
            .collect();
        match &self.place {
            Place::Served(project) => Ok(Some(project.name.to_string())),
            Place::Unserved(config) => Ok(config.parent().map(|dir| dir.display().to_string())),
            Place::Nowhere if standing.len() <= 1 => Ok(None),
            Place::Nowhere => Err(Exit::usage(format!(
                "this directory is in none of the fleet's projects; go to one, or name one with --project: {}",
                standing.join(", ")
            ))),
        }
    }
}

impl Place {
    fn served(project: &Project) -> Self {
        Self::Served(Box::new(project.clone()))
    }

    /// The nearest directory that is a project, has a config or is a project's repository decides.
    /// One in a linked worktree counts as its twin in the main checkout.
    fn of(start: &Path, projects: &[Project]) -> Self {
        let at = |dir: &Path| {
            // One that `run` made has no config, and is that directory alone.
            let is_it = |project: &&Project| {
                project.dir == dir
                    && (project.config.is_some() || dir == start && config_in(dir).is_none())
            };
            projects.iter().find(is_it).map(Self::served)
        };
        let with_repo = |dir: &Path| {
            let mut found =
                projects.iter().filter(|project| project.repos.iter().any(|repo| repo == dir));
            found.next().filter(|_| found.next().is_none()).map(Self::served)
        };
        let decide = |dir: &Path| {
            let twin = in_main_checkout(dir);
            let both = || [dir].into_iter().chain(twin.as_deref());
            let unserved = || both().find_map(config_in).map(Self::Unserved);
            both().find_map(at).or_else(unserved).or_else(|| both().find_map(with_repo))
        };
        start.ancestors().find_map(decide).unwrap_or(Self::Nowhere)
    }
}

/// The task whose work the current directory is, if a person has taken one over.
pub(super) fn taken_over(fleet: &Fleet) -> Option<TaskId> {
    let (here, all) = (std::env::current_dir().ok()?, fleet.home.worktrees().canonicalize().ok()?);
    Runner::task_of_person(here.strip_prefix(all).ok()?.iter().next()?.to_str()?)
}

/// Gives the project of the current directory to each task that has none. With no daemon, that
/// directory's config is also what the tasks are checked against. Returns what the user may not expect.
pub(crate) fn assign(fleet: &mut Fleet, tasks: &mut [NewTask]) -> Result<Option<String>> {
    let is_open = |task: &NewTask| task.project.is_none() && task.follows.is_none();
    // An agent's tasks are in the project of the one that it is working on.
    if matches!(fleet.caller(), Caller::Agent { .. }) || !tasks.iter().any(is_open) {
        return Ok(None);
    }
    let around = Surroundings::of(fleet);
    if let Place::Unserved(config) = &around.place
        && !around.projects.is_empty()
        && fleet.is_up()
    {
        return Err(around.not_served(config));
    }
    let project = around.project_for_task()?.filter(|_| !is_release_that_runs_here(fleet, &around));
    let (foreign, unused) = (around.foreign_project(fleet), around.config_of_worktree(fleet));
    fleet.config = around.fleet_config(fleet);
    for task in tasks.iter_mut().filter(|task| is_open(task)) {
        task.project.clone_from(&project);
    }
    let Some(Project { name, .. }) = foreign else {
        return Ok(unused.as_deref().map(unused_config));
    };
    let (problem, fix) = (
        "this repository is not one of the fleet's",
        "`reveille init` and `reveille project add` here",
    );
    // A script that was written for release 0.1.0 may add tasks from anywhere.
    match print::columns(std::io::stderr()) {
        Some(_) => Err(Exit::usage(format!("{problem}\nhelp: run {fix}, or say --project {name}"))),
        None => Ok(Some(format!(
            "{problem}, so that is for project {name}; to have it served, run {fix}"
        ))),
    }
}

pub(super) fn unused_config(path: &Path) -> String {
    format!(
        "{} differs from the config of the main checkout, which is the one that counts",
        path.display()
    )
}

/// A daemon of release 0.1.0 knows no projects, and refuses a task that names one.
fn is_release_that_runs_here(fleet: &mut Fleet, around: &Surroundings) -> bool {
    let Place::Unserved(config) = &around.place else { return false };
    fleet
        .query::<Vec<Project>>(Query::Projects)
        .is_err_and(|error| error.kind == ErrorKind::Invalid)
        && fleet.ping().is_some_and(|pong| pong.daemon.config.as_ref() == Some(config))
}

/// The name of the current directory's project, or else of the fleet's only one, for a queue's name.
pub(super) fn current(fleet: &mut Fleet) -> Result<Option<String>> {
    let around = Surroundings::of(fleet);
    match &around.place {
        Place::Unserved(config) if !around.projects.is_empty() => Err(around.not_served(config)),
        Place::Unserved(_) => Ok(None),
        Place::Served(_) | Place::Nowhere => around.project_for_task(),
    }
}

/// What `--project` asks for in a listing, which is refused if there is no such project.
pub(super) fn filter(fleet: &mut Fleet, name: Option<&str>) -> Result<Option<ProjectName>> {
    let Some(name) = name else { return Ok(None) };
    let projects: Vec<Project> = fleet.query(Query::Projects)?;
    let names = || projects.iter().map(|project| project.name.as_str());
    match names().any(|known| known == name) {
        true => Ok(Some(name.into())),
        false => Err(Exit::usage(no_such_project(name, names()))),
    }
}

/// Whether a listing should say which project each thing is in.
pub(super) fn has_many(fleet: &mut Fleet) -> bool {
    fleet.query::<Vec<Project>>(Query::Projects).is_ok_and(|projects| projects.len() > 1)
}
