//! Work that Reveille does for a task, and not by its agent: git, `verify`, and claims in a tracker.
//!
//! A [`Runner`] has one errand at a time, and a newer one takes the place of any that still runs.
//! Each is safe to run twice, so after a crash it is simply asked for again.
//!
//! An errand's process outlives the daemon, so the JSON of these types is only ever added to.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::concern::{Concern, Experiment, Inspection};
use crate::forge::{CiCheck, Remark};
use crate::settings::Repo;
use crate::source::Item;
use crate::{CommitId, LaunchId, QueueName, TaskId, Timestamp, TreeId, WorkerName, words};

/// What carries out an errand. Each has a workspace of its own in each repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    Worker(WorkerName),
    /// One of a host's runners that have no agent. They are numbered from 1.
    Checker(usize),
    /// The person who has taken over this task.
    Person(TaskId),
}

/// The name of its directories. A worker's name begins with a letter, so the kinds never meet.
impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worker(name) => name.fmt(f),
            Self::Checker(number) => write!(f, "{}{number}", Self::CHECKER_PREFIX),
            Self::Person(task) => write!(f, "{}{task}", Self::PERSON_PREFIX),
        }
    }
}

impl Runner {
    const CHECKER_PREFIX: &str = "_check-";
    const PERSON_PREFIX: &str = "_task-";

    /// The one whose directories have this name.
    pub fn with_name(name: &str) -> Option<Self> {
        let checker =
            name.strip_prefix(Self::CHECKER_PREFIX).and_then(|number| number.parse().ok());
        let worker = name.starts_with(char::is_alphabetic).then(|| Self::Worker(name.into()));
        worker.or(checker.map(Self::Checker)).or(Self::task_of_person(name).map(Self::Person))
    }

    /// The task that a person has taken over, if this is the name of their directory.
    pub fn task_of_person(name: &str) -> Option<TaskId> {
        name.strip_prefix(Self::PERSON_PREFIX)?.parse().ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Errand {
    /// Greater than that of each earlier errand of its runner.
    pub id: LaunchId,
    /// If it is for several tasks, the first of them.
    pub task: TaskId,
    /// Where the task's work is, if it is in git.
    pub site: Option<Site>,
    pub purpose: Purpose,
    /// For the queue's own commands, and the repository's hooks.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub repo: Repo,
    pub branch: Branch,
    /// That of the task's latest lease, which says whose copy of the work is the newest.
    pub token: u64,
    /// The commit that the task's own work begins after. Release 0.1.0 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<CommitId>,
    /// For a review, the branch under review. The workspace is then a throwaway checkout of `start`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review_of: Option<Branch>,
    /// For a plan, the workspace is a throwaway checkout of the base.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_plan: bool,
}

/// A task's branch. Its name has nothing of the task's text in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Branch(String);

impl Branch {
    /// Ids start again with each new store, and `salt` keeps those apart in one repository.
    pub fn of(task: TaskId, salt: u16) -> Self {
        Self(format!("{task}-{salt:04x}"))
    }

    /// From what follows `reveille/` in its name. `None` if that is not of this form.
    pub fn from_short_name(name: &str) -> Option<Self> {
        let (task, salt) = name.split_once('-')?;
        Some(Self::of(task.parse().ok()?, u16::from_str_radix(salt, 16).ok()?))
            .filter(|it| it.0 == name)
    }

    pub fn task(&self) -> Option<TaskId> {
        self.0.split_once('-')?.0.parse().ok()
    }

    pub fn name(&self) -> String {
        format!("reveille/{}", self.0)
    }

    /// Where each lease's work is put for other hosts.
    pub fn shared_refs(&self) -> String {
        format!("refs/reveille/shared/{}", self.0)
    }

    /// The ref that holds what was uncommitted, as one commit on top of the rest.
    pub fn saved_ref(&self) -> String {
        format!("refs/reveille/saved/{}", self.0)
    }

    /// The ref that holds [`Site::start`].
    pub fn start_ref(&self) -> String {
        format!("refs/reveille/start/{}", self.0)
    }
}

/// A commit, with the tree by which its verdict is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revision {
    pub commit: CommitId,
    pub tree: TreeId,
}

/// The commits `old..new`, which one task adds to the base, or would.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Landing {
    pub old: CommitId,
    pub new: CommitId,
}

/// What the store knows of where a task's own change is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub queue: QueueName,
    pub site: Site,
    /// It is `start..commit`, as far as those are known.
    pub start: Option<CommitId>,
    pub commit: Option<CommitId>,
    /// Whether that is what has landed, or what would. Otherwise a workspace or the branch may have more.
    pub is_final: bool,
}

/// One task's finished work, to be put on the base.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    pub task: TaskId,
    /// With its id, this names the task in git.
    pub added_at: Timestamp,
    pub branch: Branch,
    pub start: Option<CommitId>,
    pub tip: CommitId,
    pub squash: bool,
    /// Earlier landings of it that may have taken effect, though none was seen to.
    pub attempted: Vec<Landing>,
}

words! {
    /// What a check is run on.
    pub enum Checked {
        /// One task's work, as its agent left it.
        Work = "work",
        /// The work of one task or more, on the base's tip.
        Candidate = "candidate",
        Base = "base",
        /// One task's code, with the tests that it started from. It should pass.
        OldTests = "old-tests",
        /// One task's tests, with the code that it started from. It should fail.
        NewTests = "new-tests",
    }
}

/// One run of `verify`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CheckRequest {
    pub command: String,
    /// `None` for work that is not in git.
    pub revision: Option<Revision>,
    pub of: Checked,
    /// The tasks that wait for its verdict.
    pub tasks: Vec<TaskId>,
    /// Whether the same tree has just failed.
    pub is_rerun: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Take the item in its tracker, from nobody or from one of `claimants`.
    Claim {
        item: Item,
        claimants: Vec<WorkerName>,
    },
    /// Put the task's work so far in the worker's workspace, or else a new branch from the base.
    Prepare,
    /// Commit what is uncommitted, and put the branch in the user's repository.
    Commit,
    /// Put a commit that takes these back on the task's branch, on top of the base.
    Revert(Landing),
    Check(CheckRequest),
    /// Look at the task's own commits for concerns. No command of the queue's runs.
    Inspect(Inspection),
    /// Read the task's own change, up to this commit, for its reviewer.
    Diff {
        tip: CommitId,
    },
    /// Save all that the workspace holds, and let go of the branch.
    Shelve {
        /// Only release 0.1.0 sets this, to have the branch deleted.
        landed: bool,
    },
    /// Put the task's own commits, up to `tip`, on the work that it comes after, and move its branch there.
    Restack {
        tip: CommitId,
        /// The tips of that work. The [`Brief`] says which of them have landed.
        below: Vec<CommitId>,
    },
    /// Try what a queue's tasks will depend on, in a throwaway checkout of the base.
    Rehearse {
        verify: Option<String>,
        /// Whether work is pushed to the base, and not only to a branch of its own.
        merges: bool,
        /// Whether the remote must have the base already, as for a pull request.
        #[serde(default)]
        needs_base: bool,
    },
    /// Find out where the base is now.
    FindBase,
    /// Put each entry's own commits on the base's tip, one entry on top of another. No branch moves.
    Combine {
        entries: Vec<Entry>,
    },
    /// Move the base from the first `old` to the last `new`, if it is at that `old`.
    MoveBase {
        landings: Vec<(Entry, Landing)>,
    },
    /// Make the remote's branch and the task's the same, for a pull request. If people have pushed
    /// to it, their commits are taken into the work instead, which must then be verified again.
    Publish {
        tip: CommitId,
        occasion: Occasion,
    },
    /// Find the commits that a pull request's merge has put on the branch `into`.
    FindMerge {
        /// The last of them. `None` if it is closed, and may have been merged without the forge.
        commit: Option<CommitId>,
        number: u64,
        /// The pull request's own last commit, as its forge shows that.
        head: CommitId,
        into: String,
    },
    /// Push the branch unless it has landed, and run the command. Then delete one that has landed.
    Announce {
        command: Option<String>,
        landed: bool,
    },
    /// Do nothing, in the place of an errand that is no longer wanted.
    Stop,

    /// Only release 0.1.0 asks for these three. One that it left unfinished is [`Outcome::Stopped`].
    Verify {
        command: Option<String>,
    },
    Rebase {
        command: Option<String>,
        verified: Option<String>,
    },
    Land {
        old: String,
        new: String,
    },
}

/// Why a branch is published.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// It is to get a pull request.
    Opening,
    NewWork,
    /// The forge shows the branch at this other commit.
    Moved(CommitId),
    /// The forge says that it may conflict with the base, which it has at this commit.
    Conflict(CommitId),
    /// The base is to be merged into it.
    Behind,
}

/// How a pull request's branch stands on the remote.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Published {
    /// The commit that Reveille last left there, or has last taken in from there.
    pub pushed: CommitId,
    /// The last that anyone else has pushed there. No push of Reveille's may lose it.
    pub kept: Option<CommitId>,
}

/// Why work goes back to its agent. Each text is a tool's or a person's own words.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feedback {
    CheckFailed(String),
    /// The check fails, and it fails on the base too.
    RedBase(String),
    /// The work that follows `start` cannot be put on the commit `onto`.
    Conflict {
        onto: CommitId,
        start: Option<CommitId>,
        files: String,
    },
    /// The commit `with` cannot be merged into work that people have seen, and so is not to be rebased.
    MergeConflict {
        with: CommitId,
        files: String,
    },
    /// What has come of its pull request.
    PullRequest {
        failures: Vec<CiCheck>,
        remarks: Vec<Remark>,
    },
    /// A hook refused the commit, or the workspace is in a state that must not be committed.
    CommitRefused(String),
    PushRefused(String),
    /// The workspace, or the commit that was made in it, has gone.
    WorkLost,
    ChangesRequested(String),
    /// These would hold the work for a person.
    Concerns(Vec<Concern>),
    /// What its reviewer has against it.
    Objection(String),
}

/// What became of one [`Entry`] of a [`Purpose::Combine`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// This is its last commit, on top of the entries before it that were applied.
    Applied(Revision),
    /// It adds nothing to what is under it.
    Empty,
    AlreadyLanded(Landing),
    /// Someone has added to its branch, which is now at this commit.
    Changed(CommitId),
    Refused(Feedback),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Claimed,
    /// The item is not ours to work on, for this reason.
    Withdrawn(String),
    /// The item's tracker has asked for a rest. The daemon sees to that, and passes this on as
    /// [`Outcome::Hindered`].
    Limited {
        why: String,
        until: Timestamp,
    },
    Prepared {
        dir: String,
        /// For the agent.
        caveats: Vec<String>,
        #[serde(default)]
        start: Option<CommitId>,
        /// Whether `dir` had to be made, so that an agent which was started there has lost it.
        #[serde(default)]
        is_new: bool,
        /// The refs in which changes that belong to no task have just been kept.
        #[serde(default)]
        strays: Vec<String>,
        /// That of [`Brief::followed`].
        #[serde(default)]
        followed_diff: Option<String>,
    },
    Committed {
        start: Revision,
        tip: Revision,
        /// Whether other hosts can fetch it.
        is_shared: bool,
    },
    /// `output` is the end of what it printed. That of a failure begins with how it ended.
    Checked {
        passed: bool,
        output: String,
        took: Duration,
    },
    /// There is at most one concern of each kind, and one experiment of each.
    Inspected {
        concerns: Vec<Concern>,
        experiments: Vec<Experiment>,
    },
    /// If it was too long, it says what was cut.
    Diffed(String),
    Shelved {
        commit: Option<CommitId>,
        dirty: bool,
    },
    /// Someone has added to the task's branch, which is now at this commit.
    BranchMoved(CommitId),
    Published {
        branch: Published,
        /// The name of the base.
        base: String,
        /// The base's template for pull requests, if it has one.
        template: String,
    },
    /// People's commits on the branch are now part of the work.
    TookIn {
        /// The last of them, if they are on the remote.
        theirs: Option<CommitId>,
        start: Revision,
        tip: Revision,
        is_shared: bool,
    },
    NothingToPublish,
    FoundMerge {
        landing: Landing,
        /// Whether it has all of the task's work.
        is_whole: bool,
        /// The pull request's last commit when it was merged.
        head: CommitId,
    },
    NoMerge,
    Rehearsed(Rehearsal),
    FoundBase(Revision),
    /// There is one placement for each entry, in order.
    Combined {
        base: Revision,
        placements: Vec<Placement>,
    },
    Landed,
    /// Git shows that the task has landed, though the store does not.
    AlreadyLanded(Landing),
    BaseMoved,
    /// The base cannot take these commits for now, as when a person's own changes are in their way.
    /// It may take others.
    Obstructed(String),
    Announced,
    /// `on_done` failed, and this is the end of its output.
    CommandFailed(String),
    /// It could not be done, because of the work.
    Refused(Feedback),
    /// It could not be done, through no fault of the work.
    Hindered(String),
    /// It cannot be done for this task, though it could for any other.
    Impossible(String),
    Stopped,

    /// Only a process of release 0.1.0 leaves these three.
    Verified {
        commit: Option<CommitId>,
        /// That release did not give it, so it is looked up as the outcome is read.
        #[serde(default)]
        tree: Option<TreeId>,
    },
    Rebased {},
    Conflict {},
}

/// Each part is `None` if it was not tried, and has its failure in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rehearsal {
    /// The checkout.
    pub dir: String,
    pub base: String,
    pub setup: Option<Result<(), String>>,
    pub verify: Option<Result<Duration, String>>,
    /// `Ok(false)` if the remote lets the user in, and cannot be asked more without being changed.
    pub push: Option<Result<bool, String>>,
}

/// What an errand needs to know of its task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// The first line of its text.
    pub title: String,
    pub result: String,
    /// The commits of the tasks that it comes after, and that have not landed.
    pub dependencies: Vec<CommitId>,
    /// Whether it is stacked on one task alone, and so starts exactly where that one's work ends.
    pub stands_on_one: bool,
    /// More commits that are not its own, wherever they turn up in its branch's history.
    pub foreign: Vec<CommitId>,
    /// With its id, this names the task in git.
    pub added_at: Option<Timestamp>,
    /// Its last commit as far as the store knows: on the base if it has `landed`, else on its branch.
    pub commit: Option<CommitId>,
    pub landed: bool,
    /// Whether its work is to be moved onto the base's tip, if that can be done cleanly, so that its
    /// agent can see a failure that arose there.
    pub is_behind: bool,
    /// Whether its base is one that it names itself, and not its queue's.
    pub has_own_base: bool,
    /// For a follow-up, the commits of the task that it follows, if their diff is wanted.
    pub followed: Option<Landing>,
    /// For a follow-up, the branch of work that was never delivered, and that it starts with.
    pub inherited: Option<Branch>,
    /// As [`QueueSpec::workdir`](crate::settings::QueueSpec::workdir).
    pub workdir: Option<String>,
    /// Set once its branch has been pushed for a pull request.
    pub published: Option<Published>,
    /// The digest of its item's text. An item that now says something else is not to be claimed.
    pub item_text: Option<u64>,
}

impl Brief {
    /// Whether it is in a stack, on work that has yet to land.
    pub fn is_stacked(&self) -> bool {
        !self.dependencies.is_empty() && !self.foreign.is_empty()
    }

    /// Commits whose history is no part of the task's own work.
    pub fn others(&self) -> Vec<CommitId> {
        [&self.dependencies[..], &self.foreign].concat()
    }
}
