//! Putting the configs of many projects together, as that of one fleet.
//!
//! The fleet's own config gives the workers, the accounts and all else that there is one of. Each
//! project gives only its queues, forges, sources and schedules, under [names](reveille_core::project) of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reveille_core::project::{Problem, Project, Projects, Served, no_such_project};
use reveille_core::schedule::ScheduleSpec;
use reveille_core::settings::{QueueSpec, SourceSpec};
use reveille_core::text::digest;
use reveille_core::{ProjectName, QueueName, SourceName};

use crate::value::Name;
use crate::{Config, Error, Forge, MissingPaths, Tracker, paths};

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error(transparent)]
    Config(#[from] Error),
    #[error("that cannot name a project; {}", Name::RULE)]
    BadName,
    #[error("project {name} is in {dir}; choose another name, or remove that one first")]
    NameInUse { name: ProjectName, dir: String },
    #[error("{dir} is project {name} already, and a project keeps its name for good")]
    DirInUse { name: ProjectName, dir: String },
    #[error("{0}")]
    Unknown(String),
    #[error("project {0} has the fleet's own config; `reveille down`, and then `up` with another")]
    HasWorkers(ProjectName),
}

/// What one project's config gives the fleet.
#[derive(Default, PartialEq)]
struct Work {
    queues: BTreeMap<QueueName, QueueSpec>,
    forges: BTreeMap<QueueName, Forge>,
    sources: BTreeMap<SourceName, SourceSpec>,
    trackers: BTreeMap<SourceName, Tracker>,
    schedules: BTreeMap<String, ScheduleSpec>,
}

impl Config {
    /// This as a fleet's own config, with the projects that the fleet is `known` to have. A project
    /// whose config cannot be used is marked, and stops no other. An `implicit` config stands for
    /// the directory that its worker is in.
    pub fn serving(mut self, known: Projects, implicit: bool) -> Self {
        let own_work = self.take_work(|_| true);
        self.settings.projects = known;
        let workdir = self.programs.values().next().map(|program| program.workdir.clone());
        let own = match workdir.filter(|_| implicit) {
            Some(dir) => self.enter(&dir, None, None),
            None => {
                let (dir, path) = (self.dir().to_owned(), self.path.clone());
                self.enter(&dir, Some(&path), None)
            }
        };
        self.settings.projects.own = Some(own.name.clone());
        if own.served == Served::Always && !implicit {
            self.settings.projects.lead = Some(own.name.clone());
        }
        // Until this is done, the workers' queues would pass for those of the first project.
        for spec in self.settings.workers.values_mut() {
            spec.queues = spec.queues.iter().map(|name| own.queue(name)).collect();
        }
        match implicit && own.config.is_some() {
            true => self.load_work(&own),
            false => self.put_work(&own, Ok(own_work)),
        }
        let others = self.settings.projects.served().filter(|project| project.name != own.name);
        Vec::from_iter(others.cloned()).iter().for_each(|project| self.load_work(project));
        self
    }

    /// Serves the directory of a config from now on. With the `name` of a project whose directory
    /// has gone, this is where that one now is.
    pub fn add_project(
        &mut self,
        path: &Path,
        name: Option<ProjectName>,
    ) -> Result<ProjectName, ProjectError> {
        let loaded = Self::load_as_project(path, self)?;
        let (path, dir) = (paths::normalize(path), loaded.dir().to_owned());
        name.iter().try_for_each(|name| self.claim_name(name, &dir))?;
        let mut project = self.enter(&dir, Some(&path), name);
        // Whoever adds a project means the first one to stay too, wherever `up` is next run.
        let Projects { all, own, lead } = &mut self.settings.projects;
        let is_first_of_all = |each: &Project| {
            lead.is_none() && Some(&each.name) == own.as_ref() && each.config.is_some()
        };
        let first = all.iter().find(|each| is_first_of_all(each)).map(|each| each.name.clone());
        let stays =
            |each: &&mut Project| each.name == project.name || Some(&each.name) == first.as_ref();
        all.iter_mut().filter(stays).for_each(|each| each.served = Served::Always);
        *lead = first.or(lead.take());
        project.served = Served::Always;
        if path == self.path {
            let known = self.settings.projects.clone();
            *self = Self::load(&path, MissingPaths::Allow)?.serving(known, false);
        } else {
            let work = self.work_in(loaded, &project);
            self.put_work(&project, Ok(work));
        }
        Ok(project.name)
    }

    /// Serves a directory that has no config.
    pub fn visit(&mut self, dir: &Path) -> ProjectName {
        let project = self.enter(dir, None, None);
        if self.settings.projects.own.as_ref() != Some(&project.name) {
            self.load_work(&project);
        }
        project.name
    }

    pub fn remove_project(&mut self, name: &ProjectName) -> Result<(), ProjectError> {
        let projects = &self.settings.projects;
        let Some(project) = projects.served().find(|project| project.name == *name).cloned() else {
            let known = projects.served().map(|its| its.name.as_str());
            return Err(ProjectError::Unknown(no_such_project(name.as_str(), known)));
        };
        if projects.own.as_ref() == Some(name) {
            return Err(ProjectError::HasWorkers(project.name));
        }
        self.settings.projects.lead.take_if(|lead| lead == name);
        self.put_work(&Project { served: Served::No, ..project }, Ok(Work::default()));
        Ok(())
    }

    /// The same with each project held whose directory or repository has gone, and let go if that
    /// is back. `None` if nothing has changed. A fleet of one project has no other work to protect.
    pub fn following_paths(&self) -> Option<Self> {
        let mut changed: Option<Self> = None;
        let projects = &self.settings.projects;
        for project in projects.served().filter(|_| projects.are_many()) {
            let repos = self.settings.repos_of(project);
            let missing = [project.dir.as_str()]
                .into_iter()
                .chain(repos)
                .find(|path| !Path::new(path).is_dir());
            let problem = missing.map(|path| Problem::Gone(path.to_owned()));
            if problem == project.problem || matches!(project.problem, Some(Problem::Broken(_))) {
                continue;
            }
            let config = changed.get_or_insert_with(|| self.clone());
            match self.settings.queues.keys().any(|queue| project.has(queue.as_str())) {
                true => config.record(Project { problem, ..project.clone() }),
                false => config.load_work(project),
            }
        }
        changed
    }

    /// The config of the first project that is otherwise in `newer`, or else the fleet's own, if
    /// anything differs. One whose directory has gone is left out.
    pub fn first_difference(&self, newer: &Self) -> Option<PathBuf> {
        let (mut old, mut new) = (self.clone(), newer.clone());
        for project in self.settings.projects.served() {
            let [was, is] = [&mut old, &mut new].map(|config| {
                let problem = config
                    .settings
                    .projects
                    .of(&project.qualify(""))
                    .map(|its| its.problem.clone());
                (config.take_work(|name| project.has(name)), problem)
            });
            if was != is && !matches!(project.problem, Some(Problem::Gone(_))) {
                return Some(project.config.as_ref().map_or(self.path.clone(), Into::into));
            }
        }
        for config in [&mut old, &mut new] {
            config.settings.projects = Projects::default();
            config.settings.workers.values_mut().for_each(|spec| spec.queues = spec.short_queues());
        }
        (old != new).then(|| self.path.clone())
    }

    fn claim_name(&mut self, name: &ProjectName, dir: &Path) -> Result<(), ProjectError> {
        let (projects, dir) = (&self.settings.projects, dir.display().to_string());
        if !Name::is_valid(name.as_str()) {
            return Err(ProjectError::BadName);
        }
        let there = projects.at(&dir).filter(|project| project.name != *name).cloned();
        let Some(named) = projects.named(name.as_str()).cloned() else {
            return there.map_or(Ok(()), |its| Err(ProjectError::DirInUse { name: its.name, dir }));
        };
        if named.dir != dir && Path::new(&named.dir).is_dir() {
            return Err(ProjectError::NameInUse { name: named.name, dir: named.dir });
        }
        // An `up` in the new place has made another project of it, which now has no directory.
        if let Some(there) = there {
            if there.served == Served::Always {
                return Err(ProjectError::DirInUse { name: there.name, dir });
            }
            if let Some(own) = self.settings.projects.own.as_mut().filter(|own| **own == there.name)
            {
                own.clone_from(name);
            }
            let nowhere = Project { dir: named.dir.clone(), served: Served::No, ..there };
            self.put_work(&nowhere, Ok(Work::default()));
        }
        self.record(Project { dir, ..named });
        Ok(())
    }

    /// The project in `dir`, which is made if there is none. It is served from now on.
    fn enter(&mut self, dir: &Path, config: Option<&Path>, name: Option<ProjectName>) -> Project {
        let projects = &self.settings.projects;
        let (text, config) =
            (dir.display().to_string(), config.map(|path| path.display().to_string()));
        let project = match projects.at(&text).cloned() {
            Some(known) if known.served == Served::No => {
                Project { config, served: Served::ForItsTasks, ..known }
            }
            Some(known) => Project { config: config.or(known.config), ..known },
            None => Project {
                name: name.unwrap_or_else(|| name_for(dir, projects)),
                dir: text,
                config,
                is_first: !projects.all.iter().any(|project| project.is_first),
                served: Served::ForItsTasks,
                problem: None,
            },
        };
        self.record(project.clone());
        project
    }

    fn record(&mut self, project: Project) {
        let all = &mut self.settings.projects.all;
        match all.iter_mut().find(|known| known.name == project.name) {
            Some(known) => *known = project,
            None => all.push(project),
        }
    }

    fn load_work(&mut self, project: &Project) {
        let loaded = match &project.config {
            _ if !Path::new(&project.dir).is_dir() => Err(Problem::Gone(project.dir.clone())),
            Some(path) => Self::load_as_project(Path::new(path), self)
                .map_err(|error| Problem::Broken(error.to_string())),
            None => Ok(Self::default()),
        };
        let work = loaded.map(|config| self.work_in(config, project));
        self.put_work(project, work);
    }

    /// The fleet's workers have their directories elsewhere, so a queue with no repository is given
    /// that of the project's own worker, or else the project's.
    fn work_in(&self, mut config: Self, project: &Project) -> Work {
        let mut work = config.take_work(|_| true);
        for (name, queue) in &mut work.queues {
            queue.prefer.retain(|worker| self.settings.workers.contains_key(worker));
            let own = config.programs.iter().find(|(worker, program)| {
                config.settings.workers[*worker].queues.contains(name) && program.workdir.is_dir()
            });
            let dir = own
                .map_or(project.dir.clone(), |(_, program)| program.workdir.display().to_string());
            queue.workdir = queue.repo.is_none().then_some(dir);
        }
        work
    }

    fn take_work(&mut self, is_wanted: impl Fn(&str) -> bool) -> Work {
        let Self { settings, trackers, forges, .. } = self;
        Work {
            queues: settings.queues.extract_if(.., |name, _| is_wanted(name.as_str())).collect(),
            forges: forges.extract_if(.., |name, _| is_wanted(name.as_str())).collect(),
            sources: settings.sources.extract_if(.., |name, _| is_wanted(name.as_str())).collect(),
            trackers: trackers.extract_if(.., |name, _| is_wanted(name.as_str())).collect(),
            schedules: settings.schedules.extract_if(.., |name, _| is_wanted(name)).collect(),
        }
    }

    /// It is 0 for a fleet with no forge.
    fn digest_of_withheld(&self) -> u64 {
        self.forge_variables().iter().fold(0, |all, name| all ^ digest(name.as_bytes()))
    }

    /// Takes the place of what the project had, and has each worker serve the queues that it names.
    fn put_work(&mut self, project: &Project, work: Result<Work, Problem>) {
        let withheld = self.digest_of_withheld();
        self.take_work(|name| project.has(name));
        self.record(Project { problem: work.as_ref().err().cloned(), ..project.clone() });
        let Work { queues, forges, sources, trackers, schedules } = work.unwrap_or_default();
        self.forges.extend(forges.into_iter().map(|(name, forge)| (project.queue(&name), forge)));
        // An agent that was launched with a token which is now a forge's must be replaced.
        let change = withheld ^ self.digest_of_withheld();
        self.settings.workers.values_mut().for_each(|spec| spec.digest ^= change);
        let (settings, source) =
            (&mut self.settings, |name: SourceName| project.qualify(name.as_str())[..].into());
        let is_own = settings.projects.own.as_ref() == Some(&project.name);
        // A worker's queues in the fleet's own project stay, as the record of what its table names.
        for spec in settings.workers.values_mut().filter(|spec| !is_own && !spec.is_adopted()) {
            spec.queues.retain(|queue| !project.has(queue.as_str()));
            let named = spec.short_queues().into_iter().filter(|name| queues.contains_key(name));
            spec.queues.extend(named.map(|name| project.queue(&name)));
        }
        for (name, mut queue) in queues {
            queue.reviewer = queue.reviewer.map(|reviews| project.queue(&reviews));
            settings.queues.insert(project.queue(&name), queue);
        }
        if !settings.projects.is_in_full_service(project) {
            return;
        }
        for (name, spec) in sources {
            settings
                .sources
                .insert(source(name), SourceSpec { queue: project.queue(&spec.queue), ..spec });
        }
        self.trackers.extend(trackers.into_iter().map(|(name, tracker)| (source(name), tracker)));
        for (name, mut spec) in schedules {
            spec.terms.queue = project.queue(&spec.terms.queue);
            settings.schedules.insert(project.qualify(&name), spec);
        }
    }
}

/// That of its directory, as far as a name may be, and with a number if that is taken.
fn name_for(dir: &Path, projects: &Projects) -> ProjectName {
    let written = dir.file_name().unwrap_or_default().to_string_lossy();
    let plain = written.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
    let plain = plain.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).trim_end_matches('-');
    let stem = if plain.is_empty() { "project" } else { &plain[..plain.len().min(56)] };
    let mut names =
        (1..).map(|number| if number == 1 { stem.to_owned() } else { format!("{stem}-{number}") });
    names.find(|name| projects.named(name).is_none()).unwrap_or_default()[..].into()
}
