//! From an agent's `done` to the base, judged by git and by the files that the commands write.
//!
//! Commands run in workspaces that come and go, so they leave their evidence in the home directory.

mod approvals;
mod assumptions;
mod blame;
mod checks;
mod clean;
mod concerns;
mod holds;
mod hooks;
mod merge_queue;
mod morning;
mod own_work;
mod page;
mod pull_requests;
mod remotes;
mod reverts;
mod reviewers;
mod stacks;
mod tonight;
mod workspaces;

use reveille_testkit::{Process, eventually, until};

use crate::*;

/// A worker whose tasks are shell scripts, and which is quick to try again and to tell a person.
const WORKER: &str = "[worker.w]\nagent = 'command'\ncommand = ['agent']\ncooldown = '0s'\nbackoff = '50ms'\nescalate_after = '10ms'\n";
const BRANCH: &str = "[queue.default]\nrepo = 'repo'\nbackoff = '0s'\n";
const MERGE: &str = "[queue.default]\nrepo = 'repo'\nbackoff = '0s'\nland = 'merge'\n";
const PUSH: &str = "push = 'origin'\n";
/// With these keys a task that is sent back fails instead.
const NO_FIXES: &str = "max_fixes = 0\nmax_attempts = 1\n";

/// Records each run and its feedback. A task can read in `RUN` which of its runs this is.
const AGENT: &str = r#"echo $REVEILLE_TASK >> ~/runs
echo "$REVEILLE_NOTES" >> ~/notes-$REVEILLE_TASK
RUN=$(grep -cx $REVEILLE_TASK ~/runs) exec bash"#;
/// `gate NAME` writes its process id to `~/NAME`, and lasts until there is a file `~/NAME.open`.
const GATE: &str =
    "test ! -e ~/$1.open || exit 0; echo $$ > ~/$1; until test -e ~/$1.open; do sleep 0.05; done";
/// A command that waits at the gate `queue` if it runs in a check workspace.
const GATES_THE_QUEUE: &str = "case $PWD in */_check-*) gate queue;; esac";
/// A command that adds the tree in which it runs to `~/trees`.
const RECORDS_TREE: &str = "git rev-parse HEAD^{tree} >> ~/trees";

/// A sandbox with the repository `repo`, and no fleet yet.
fn project() -> Sandbox {
    with_scripts(with_repo(sandbox()))
}

fn with_scripts(fleet: Sandbox) -> Sandbox {
    fleet.write_script("../bin/agent", AGENT);
    fleet.write_script("../bin/gate", GATE);
    fleet
}

/// Adds the remote `origin`, and `other`, which is someone else's clone of it.
fn with_origin(fleet: Sandbox) -> Sandbox {
    fleet.sh("git clone -q --bare repo origin; git -C origin config core.logAllRefUpdates true");
    in_repo(&fleet, "git remote add origin $(realpath ../origin)");
    clone(&fleet, "origin", "other");
    fleet
}

/// Adds the submodule `lib` to the base. Its file `version` holds 1.
fn with_submodule(fleet: Sandbox) -> Sandbox {
    fleet.sh("git config --global protocol.file.allow always");
    clone(&fleet, "repo", "library");
    fleet.sh("cd library; echo 1 > version; git add .; git commit -qm one");
    in_repo(&fleet, "git submodule -q add $(realpath ../library) lib; git commit -qm lib");
    fleet
}

#[track_caller]
fn clone(fleet: &Sandbox, from: &str, to: &str) {
    let identity = "-c user.name=other -c user.email=o@localhost";
    fleet.sh(&format!("git clone -q {identity} {from} {to}"));
}

/// Commits what a script changes in the user's own checkout, which is on the base.
#[track_caller]
fn commit(fleet: &Sandbox, script: &str) {
    in_repo(fleet, &format!("{script}; git add -A; git commit -qm 'by a person'"));
}

/// Commits what a script changes in someone else's clone, and pushes it to the base.
#[track_caller]
fn push_from_elsewhere(fleet: &Sandbox, script: &str) {
    let publish = "git add -A; git commit -qm 'from elsewhere'; git push -q";
    fleet.sh(&format!("cd other; git pull -q; {script}; {publish}"));
}

/// A file in the home directory, which is empty if there is none.
fn home(fleet: &Sandbox, name: &str) -> String {
    fleet.read(&format!("../home/{name}"))
}

/// How often the agent has been run for a task.
fn runs(fleet: &Sandbox, id: &str) -> usize {
    home(fleet, "runs").lines().filter(|line| *line == id).count()
}

/// All the feedback that the agent has had on a task.
fn notes(fleet: &Sandbox, id: &str) -> String {
    home(fleet, &format!("notes-{id}"))
}

#[track_caller]
fn await_gate(fleet: &Sandbox, name: &str) -> Process {
    fleet.await_process(&format!("../home/{name}"))
}

fn open_gate(fleet: &Sandbox, name: &str) {
    fleet.write(&format!("../home/{name}.open"), "");
}

/// Runs a task, and calls `meanwhile` after its script has first run and before it reports.
#[track_caller]
fn add_and_interpose(fleet: &Sandbox, script: &str, meanwhile: impl FnOnce(&str)) -> String {
    let id = fleet.add(&format!("{script}; gate task-$REVEILLE_TASK"));
    let gate = format!("task-{id}");
    await_gate(fleet, &gate);
    meanwhile(&id);
    open_gate(fleet, &gate);
    id
}

/// Runs a task while the file `moved-ID` is added to the base, so that its candidate needs a check.
#[track_caller]
fn add_behind_the_base(fleet: &Sandbox, script: &str) -> String {
    add_and_interpose(fleet, script, |id| commit(fleet, &format!("touch moved-{id}")))
}

fn branch(fleet: &Sandbox, id: &str) -> String {
    text(&fleet.json(&["show", id])["work"]["branch"]).to_owned()
}

/// The commit or other object that a name stands for in a repository.
#[track_caller]
fn resolve(fleet: &Sandbox, repo: &str, name: &str) -> String {
    fleet.sh(&format!("git -C {repo} rev-parse --verify '{name}'"))
}

/// The commits that the base has stood at, the newest first.
#[track_caller]
fn positions_of_the_base(fleet: &Sandbox, repo: &str) -> Vec<String> {
    let log = fleet.sh(&format!("git -C {repo} reflog --format=%H main"));
    log.lines().map(str::to_owned).collect()
}

/// Asserts that [`RECORDS_TREE`] has run in the tree of a commit.
#[track_caller]
fn assert_was_checked(fleet: &Sandbox, repo: &str, commit: &str) {
    assert_says(&home(fleet, "trees"), &[&resolve(fleet, repo, &format!("{commit}^{{tree}}"))]);
}

/// Waits until a task in delivery has a hold of this kind, and returns the hold.
#[track_caller]
fn await_hold(fleet: &Sandbox, id: &str, kind: &str) -> Value {
    let task = eventually(&format!("task {id} is held for {kind}"), || {
        let task = fleet.json(&["show", id]);
        let has_ended = ["done", "failed", "cancelled"].contains(&text(&task["state"]));
        assert!(!has_ended, "it was to be held for {kind}: {task}");
        (task["hold"]["kind"] == kind).then_some(task)
    });
    assert_eq!((text(&task["state"]), &task["attempts"]), ("verifying", &1.into()), "{task}");
    task["hold"].clone()
}

#[track_caller]
fn await_idle_workers(fleet: &Sandbox) {
    until("every worker is idle", || {
        fleet.workers().iter().all(|worker| worker["state"] == "idle")
    });
}

/// Waits for `doctor` to report an error under this check.
#[track_caller]
fn await_error(fleet: &Sandbox, check: &str) {
    until(&format!("doctor reports {check}"), || {
        fleet.finding(check).is_some_and(|finding| finding["severity"] == "error")
    });
}

/// Asserts that a person has heard of one incident under this check, and then of its end.
#[track_caller]
fn assert_told_once_and_then_cleared(fleet: &Sandbox, check: &str) {
    until("the fleet is healthy", || fleet.run(&["doctor"]).code == 0);
    let told = notified(fleet, 2);
    let openings: Vec<bool> = told.iter().map(|event| event["kind"] == "incident.opened").collect();
    assert_eq!((openings, text(&told[0]["check"])), (vec![true, false], check), "{told:#?}");
}
