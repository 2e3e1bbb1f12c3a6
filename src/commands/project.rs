//! `project add`, `list` and `remove`.

use std::path::{Path, PathBuf};

use reveille_api::view::{Project, Status};
use reveille_api::{ProjectChange, Query};
use reveille_config::FILE_NAME;
use reveille_core::ProjectName;

use super::place::{Place, Surroundings};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside, say};

/// `dir` may also be the config itself. With none, it is the config that the current directory is under.
pub(super) fn register(
    fleet: &mut Fleet,
    dir: Option<&Path>,
    name: Option<&str>,
) -> Result<Project> {
    let config = match (dir, Surroundings::of(fleet).place) {
        (Some(file), _) if file.is_file() => Some(file.to_owned()),
        (Some(dir), _) => Some(dir.join(FILE_NAME)),
        (None, Place::Served(project)) => project.config,
        (None, Place::Unserved(config)) => Some(config),
        (None, Place::Nowhere) => None,
    };
    let config = reveille_config::named_config(Some(&config.unwrap_or(PathBuf::from(FILE_NAME))));
    let config = config.filter(|path| path.exists()).ok_or_else(|| {
        let dir = dir.map_or("this directory".to_owned(), |dir| dir.display().to_string());
        Exit::usage(format!("{dir} has no {FILE_NAME}; `reveille init` there writes one"))
    })?;
    let name = fleet.change_projects(ProjectChange::Add { config, name: name.map(Into::into) })?;
    find(fleet, &name)
}

fn find(fleet: &mut Fleet, name: &ProjectName) -> Result<Project> {
    let found =
        fleet.query::<Vec<Project>>(Query::Projects)?.into_iter().find(|its| its.name == *name);
    found.ok_or_else(|| Exit::failure(format!("project {name} has been forgotten meanwhile")))
}

pub(super) fn add(fleet: &mut Fleet, dir: Option<&Path>, name: Option<&str>, json: bool) -> Result {
    let project = register(fleet, dir, name)?;
    super::present(&project, json, |Project { name, dir, .. }| {
        say(format!("the fleet serves {} as project {name}", dir.display()))
    });
    // With no daemon, its config has yet to be applied, and nothing is known of its queues.
    if project.has_workers || !fleet.is_up() {
        return Ok(());
    }
    if project.repos.is_empty() {
        aside(
            "warning: none of its queues has a `repo`, so agents will work in that directory itself",
        );
    }
    let queues = fleet.query::<Status>(Query::Status)?.queues;
    for queue in queues.iter().filter(|queue| queue.project == project.name && queue.workers == 0) {
        aside(format!(
            "warning: none of the fleet's workers serves its queue {}; this config's own workers are not used",
            queue.name
        ));
    }
    Ok(())
}

pub(super) fn remove(fleet: &mut Fleet, name: Option<&str>, json: bool) -> Result {
    let around = Surroundings::of(fleet);
    let dir = name.and_then(|name| Path::new(name).canonicalize().ok());
    let is_name = around.projects.iter().any(|project| Some(project.name.as_str()) == name);
    let at_dir =
        around.projects.iter().find(|project| !is_name && Some(&project.dir) == dir.as_ref());
    let name = match (at_dir, name, &around.place) {
        (Some(project), _, _) => project.name.clone(),
        (None, Some(name), _) => name.into(),
        (None, None, Place::Served(project)) => project.name.clone(),
        (None, None, Place::Unserved(_) | Place::Nowhere) => {
            return Err(Exit::usage("this directory is in none of the fleet's projects; name one"));
        }
    };
    fleet.change_projects(ProjectChange::Remove(name.clone()))?;
    super::present(&find(fleet, &name)?, json, |_| {
        say(format!("the fleet no longer serves project {name}"))
    });
    Ok(())
}

pub(super) fn list(fleet: &mut Fleet, json: bool) -> Result {
    let mut projects: Vec<Project> = fleet.query(Query::Projects)?;
    projects.retain(|project| project.served);
    super::present(&projects, json, |projects| {
        let row = |project: &Project| {
            [project.name.to_string(), project.dir.display().to_string(), in_words(project)]
        };
        print::table(&projects.iter().map(row).collect::<Vec<_>>());
        if projects.is_empty() {
            aside("no projects; `reveille up` or `reveille project add` gives the fleet its first");
        }
    });
    Ok(())
}

fn in_words(project: &Project) -> String {
    let mut notes = vec![super::wait::in_words(&project.tasks)];
    notes.extend(project.has_workers.then(|| "its config has the workers".to_owned()));
    notes.extend(
        (!project.has_workers && !project.added).then(|| "served only for its tasks".to_owned()),
    );
    notes.extend(
        project.hold.iter().map(|hold| format!("held: {}", print::one_line(&hold.reason, 400))),
    );
    notes.join("; ")
}
