//! Each thing that the fleet keeps on the disk, and whether it may go.

use reveille_api::view::{Details, LaterTask, Status, Task};
use reveille_api::{Error, ErrorKind, Query};
use reveille_core::errand::Runner;
use reveille_core::settings::Repo;
use reveille_core::{TaskId, TaskState, WorkerState};
use reveille_daemon::leftovers::{Directory, DirectoryKind, Leftovers};
use reveille_errands::{KeptRef, OnBase, RefKind};

use crate::fleet::Fleet;

type Result<T> = std::result::Result<T, Error>;

pub(super) struct Piece {
    pub(super) name: String,
    pub(super) task: Option<TaskId>,
    pub(super) bytes: u64,
    pub(super) standing: Standing,
    pub(super) thing: Thing,
}

pub(super) enum Thing {
    Ref(Repo, KeptRef),
    Directory(Directory),
}

#[derive(PartialEq, Eq)]
pub(super) enum Standing {
    Landed,
    /// It holds no work.
    Empty,
    /// It goes only if it is named. The words say what it is.
    Unlanded(String),
    /// It cannot go now, for this reason.
    InUse(String),
}

impl Piece {
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.task.is_some() && self.task == name.parse().ok()
    }

    pub(super) fn kind(&self) -> &'static str {
        match &self.thing {
            Thing::Ref(_, KeptRef { kind: RefKind::Branch(_), .. }) => "branch",
            Thing::Ref(_, KeptRef { kind: RefKind::Saved(_), .. }) => "saved",
            Thing::Ref(_, KeptRef { kind: RefKind::Stray, .. }) => "stray",
            Thing::Directory(Directory { kind: DirectoryKind::Workspace { .. }, .. }) => {
                "workspace"
            }
            Thing::Directory(Directory { kind: DirectoryKind::SetAside, .. }) => "set-aside",
            Thing::Directory(Directory { kind: DirectoryKind::Cache, .. }) => "cache",
        }
    }
}

/// Also returns why any repository could not be read. That keeps no other from being cleaned.
pub(super) fn all(fleet: &mut Fleet, leftovers: &Leftovers) -> Result<(Vec<Piece>, Vec<Error>)> {
    let (directories, mut pieces, mut troubles) = (leftovers.directories(), Vec::new(), Vec::new());
    // Measuring is slow, so the fleet is asked only afterwards.
    let status: Status = fleet.query(Query::Status)?;
    for directory in directories {
        let name = directory.path.strip_prefix(fleet.home.path()).unwrap_or(&directory.path);
        let (name, (task, standing)) =
            (name.display().to_string(), of_directory(&directory.kind, &status, fleet)?);
        pieces.push(Piece {
            name,
            task,
            bytes: directory.bytes,
            standing,
            thing: Thing::Directory(directory),
        });
    }
    for repo in leftovers.repos() {
        match refs_in(repo, leftovers, fleet) {
            Ok(refs) => pieces.extend(refs),
            Err(trouble) => troubles.push(trouble),
        }
    }
    Ok((pieces, troubles))
}

fn of_directory(
    kind: &DirectoryKind,
    status: &Status,
    fleet: &mut Fleet,
) -> Result<(Option<TaskId>, Standing)> {
    let is_up = fleet.is_up();
    let is_at_rest = |worker: &&reveille_api::view::Worker| {
        // A turn outlasts its daemon.
        worker.task.is_none()
            && (!is_up || [WorkerState::Paused, WorkerState::Stopped].contains(&worker.state))
    };
    let busy = Vec::from_iter(
        status.workers.iter().filter(|worker| !is_at_rest(worker)).map(|worker| &worker.name),
    );
    let unless = |is_in_use: bool, fix: String, what: &str| match is_in_use {
        true => Standing::InUse(format!("it is in use until {fix}")),
        false => Standing::Unlanded(what.to_owned()),
    };
    let (is_serving, down) = (is_up || !busy.is_empty(), "`reveille down`".to_owned());
    let standing = match kind {
        DirectoryKind::Workspace { runner: Runner::Person(id), repo } => {
            let standing = match known(fleet.query::<Task>(Query::Task(*id)))? {
                Some(Task { state: TaskState::Done, work: Some(work), .. })
                    if work.landed && repo.is_some() =>
                {
                    Standing::Landed
                }
                Some(Task { state, .. }) if !state.is_finished() => {
                    Standing::InUse(format!("task {id} is {state}"))
                }
                Some(_) | None => Standing::Unlanded(format!("you had task {id} in it")),
            };
            return Ok((Some(*id), standing));
        }
        DirectoryKind::Workspace { repo: None, .. } => {
            unless(is_serving, down, "no queue has its repository, so nothing in it can be saved")
        }
        DirectoryKind::Workspace { runner: Runner::Worker(name), .. } => {
            unless(busy.contains(&name), format!("`reveille stop {name}`"), "it keeps builds warm")
        }
        DirectoryKind::Workspace { runner: Runner::Checker(_), .. } => {
            unless(is_serving, down, "it keeps checks warm")
        }
        DirectoryKind::Cache => unless(is_serving, down, "builds would download it again"),
        DirectoryKind::SetAside => {
            Standing::Unlanded("git could not save what is in it".to_owned())
        }
    };
    Ok((None, standing))
}

fn refs_in(repo: &Repo, leftovers: &Leftovers, fleet: &mut Fleet) -> Result<Vec<Piece>> {
    let (all, mut pieces) = (leftovers.refs_in(repo)?.list().map_err(Error::refused)?, Vec::new());
    for kept in &all {
        let branch = kept.kind.branch();
        let details = branch
            .and_then(|branch| branch.task())
            .map(|id| known(fleet.query::<Details>(Query::Details(id))));
        // Another fleet, or an earlier store, may have had a task of the same id.
        let is_its = |details: &Details| {
            details.task.work.as_ref().map(|work| work.branch.clone()) == branch.map(|it| it.name())
        };
        let details = details.transpose()?.flatten().filter(is_its);
        let has_saved = all
            .iter()
            .any(|other| matches!(&other.kind, RefKind::Saved(its) if Some(its) == branch));
        let standing = match of_ref(kept, repo, details.as_ref(), leftovers, fleet)? {
            Standing::Empty if has_saved => {
                Standing::Unlanded("its task has saved changes".to_owned())
            }
            standing => standing,
        };
        let (name, task) = (
            kept.name.trim_start_matches("refs/heads/").to_owned(),
            details.map(|its| its.task.id),
        );
        pieces.push(Piece {
            name,
            task,
            bytes: kept.bytes,
            standing,
            thing: Thing::Ref(repo.clone(), kept.clone()),
        });
    }
    Ok(pieces)
}

fn of_ref(
    kept: &KeptRef,
    repo: &Repo,
    details: Option<&Details>,
    leftovers: &Leftovers,
    fleet: &mut Fleet,
) -> Result<Standing> {
    let task = details.map(|details| &details.task);
    if kept.is_checked_out {
        return Ok(Standing::InUse("it is checked out".to_owned()));
    }
    if let Some(Task { id, state, work, .. }) = task {
        if !state.is_finished() {
            return Ok(Standing::InUse(format!("task {id} is {state}")));
        }
        let is_built_on =
            *state == TaskState::Done && work.as_ref().is_some_and(|work| !work.landed);
        let later = is_built_on
            .then(|| fleet.query::<Vec<LaterTask>>(Query::LaterTasks(*id)))
            .transpose()?;
        if let Some(later) =
            later.iter().flatten().find(|its| its.comes_after && !its.state.is_finished())
        {
            return Ok(Standing::InUse(format!("task {} builds on it", later.id)));
        }
    }
    // Each task may have a base of its own.
    let base = details
        .and_then(|details| details.change.as_ref())
        .map(|change| change.site.repo.base.clone());
    let refs =
        leftovers.refs_in(&Repo { base: base.unwrap_or(repo.base.clone()), ..repo.clone() })?;
    Ok(match (refs.on_base(kept, task.map(|task| (task.id, task.added_at))), task) {
        (Ok(OnBase::All), _) => Standing::Landed,
        (Ok(OnBase::Empty), Some(_)) => Standing::Empty,
        (Ok(OnBase::NotAll), Some(task)) => Standing::Unlanded(format!(
            "task {} is {}, and the base lacks this",
            task.id, task.state
        )),
        (Ok(OnBase::NotAll | OnBase::Empty), None) => {
            Standing::Unlanded("it is of no task of this fleet".to_owned())
        }
        (Err(error), _) => {
            Standing::Unlanded(format!("it cannot be told whether it has landed: {error}"))
        }
    })
}

/// `None` if there is no such task.
fn known<T>(answer: Result<T>) -> Result<Option<T>> {
    answer
        .map(Some)
        .or_else(|error| if error.kind == ErrorKind::Invalid { Ok(None) } else { Err(error) })
}
