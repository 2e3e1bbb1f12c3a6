//! A workspace is its task's alone, and is rebuilt with nothing lost when it is broken.

use std::collections::BTreeMap;

use super::*;

#[test]
fn a_task_whose_workspace_is_deleted_is_run_again_at_no_cost() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}"));

    let id = add_and_interpose(&fleet, "touch work; pwd > ~/workspace", |_| {
        std::fs::remove_dir_all(home(&fleet, "workspace").trim()).unwrap();
    });
    fleet.done(&id);

    assert_eq!((files(&fleet, "repo", "main").as_str(), runs(&fleet, &id)), ("shared work", 2));
}

#[test]
fn a_lock_that_a_killed_git_leaves_in_any_workspace_is_cleared() {
    let fleet = project();
    let plants = "touch $(git rev-parse --git-path CHERRY_PICK_HEAD.lock) && pwd >> ~/planted";
    fleet.up(&format!("{WORKER}{MERGE}verify = '{plants}'"));

    for name in ["a", "b"] {
        fleet.done(&add_behind_the_base(&fleet, &format!("touch {name}")));
    }

    assert_eq!(files(&fleet, "repo", "main"), "a b moved-1 moved-2 shared");
    assert_says(&home(&fleet, "planted"), &["/worktrees/w/", "/worktrees/_check-"]);
}

#[test]
fn a_repository_that_is_cloned_again_at_the_same_path_is_worked_on_as_before() {
    let fleet = with_origin(project());
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}verify = 'true'"));
    fleet.done(&fleet.add("touch before"));
    await_idle_workers(&fleet);

    fleet.sh("mv repo discarded");
    clone(&fleet, "origin", "repo");
    fleet.done(&fleet.add("touch after"));

    assert_eq!(files(&fleet, "origin", "main"), "after before shared");
    assert_eq!(files(&fleet, "repo", "main"), "after before shared");
}

#[test]
fn a_full_volume_of_workspaces_holds_the_worker_and_costs_no_attempt() {
    if !has_own_mounts() {
        return;
    }
    let fleet = project();
    let volume = "../state/worktrees";
    fleet.sh(&format!("mkdir -m 700 ../state {volume}; mount -t tmpfs -o size=16m tmpfs {volume}"));
    fleet.up(&format!("{WORKER}{MERGE}"));
    fleet.done(&fleet.add("touch before"));
    await_idle_workers(&fleet);

    // This leaves room for git to move a task in, and none for the task's own work.
    fleet.sh(&format!("cd {volume}; ! cat /dev/zero > filler; truncate -s -512K filler"));
    let ids = ["a", "b"].map(|name| {
        fleet.add(&format!("head -c 1M /dev/zero > {name} || {{ rm {name}; false; }}"))
    });
    until("the worker is blocked", || {
        assert_eq!(runs(&fleet, &ids[0]), 0, "a task was started with no room to work");
        fleet.worker("w")["state"] == "blocked"
    });
    fleet.sh(&format!("rm {volume}/filler"));

    ids.iter().for_each(|id| drop(fleet.done(id)));
    assert_eq!(files(&fleet, "repo", "main"), "a b before shared");
    fleet.ok(&["down"]);
    fleet.sh(&format!("umount --lazy {volume}"));
}

#[test]
fn each_workspace_has_twenty_ports_of_its_own() {
    let fleet = project();
    let records = "echo $PWD $REVEILLE_PORT $REVEILLE_PORTS >> ~/ports";
    fleet.up(&format!("{WORKER}count = 2\n{MERGE}setup = '{records}'\nverify = '{records}'"));

    let ids = ["a", "b"].map(|name| fleet.add(&format!("{records}; touch {name}; gate {name}")));
    for name in ["a", "b"] {
        await_gate(&fleet, name);
    }
    for name in ["a", "b"] {
        open_gate(&fleet, name);
    }
    ids.iter().for_each(|id| drop(fleet.done(id)));

    let recorded = home(&fleet, "ports");
    let mut first_ports = BTreeMap::new();
    for line in recorded.lines() {
        let [workspace, port, range] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a command had no ports: {line}");
        };
        let port: u16 = port.parse().unwrap();
        assert_eq!(range, format!("{port}-{}", port + 19));
        assert_eq!(*first_ports.entry(workspace).or_insert(port), port, "{recorded}");
    }
    assert_says(&recorded, &["/worktrees/w-1/", "/worktrees/w-2/", "/worktrees/_check-"]);
    let mut first_ports: Vec<u16> = first_ports.into_values().collect();
    first_ports.sort_unstable();
    assert!(first_ports.windows(2).all(|pair| pair[1] - pair[0] >= 20), "{recorded}");
}

#[test]
fn the_files_of_copy_reach_every_workspace_and_are_never_committed() {
    let fleet = project();
    commit(&fleet, "echo .env > .gitignore; echo key > .env");
    fleet.up(&format!("{WORKER}{MERGE}copy = ['.env']\nverify = 'cat .env >> ~/keys'"));

    assert_eq!(fleet.done(&add_behind_the_base(&fleet, "cat .env; touch work")), "key\n");
    assert_eq!(home(&fleet, "keys"), "key\nkey\n");

    fleet.write("repo/.env", "new key\n");
    assert_eq!(fleet.done(&fleet.add("cat .env; rm .gitignore")), "new key\n");
    assert_eq!(files(&fleet, "repo", "main"), "moved-1 shared work");
    assert_eq!(in_repo(&fleet, "git log --all --oneline -- .env"), "");
}

#[test]
fn a_removed_workers_workspace_is_deleted_once_its_work_is_saved() {
    let fleet = project();
    let removed = WORKER.replace("worker.w", "worker.removed");
    fleet.up(&format!("{WORKER}{removed}{MERGE}{NO_FIXES}"));
    let script = "echo draft > unfinished; pwd > ~/workspace; gate task; false";
    let id = fleet.ok(&["add", "--worker=removed", script]);
    await_gate(&fleet, "task");
    let workspace = std::path::PathBuf::from(home(&fleet, "workspace").trim());

    fleet.write("reveille.toml", format!("{WORKER}{MERGE}{NO_FIXES}"));
    assert_says(&fleet.ok(&["reload"]), &["removed removed"]);
    assert!(workspace.join("unfinished").exists(), "its turn is not over");
    open_gate(&fleet, "task");

    until("the workspace is deleted", || !workspace.exists());
    let saved = eventually("its work is recorded", || {
        fleet.json(&["show", &id])["work"]["saved"].as_str().map(str::to_owned)
    });
    assert_eq!(in_repo(&fleet, &format!("git show {saved}:unfinished")), "draft");
}

#[test]
fn changes_that_belong_to_no_task_are_saved_under_a_ref_that_the_user_is_told_of() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}"));
    let workspace = fleet.done(&fleet.add("touch a; pwd"));
    await_idle_workers(&fleet);

    fleet.sh(&format!("echo mine > {}/stray", workspace.trim()));
    fleet.done(&fleet.add("touch b"));

    assert_eq!(files(&fleet, "repo", "main"), "a b shared");
    let name = in_repo(&fleet, "git for-each-ref --format='%(refname)' refs/reveille/stray");
    assert_eq!(in_repo(&fleet, &format!("git show {name}:stray")), "mine");
    assert_says(&fleet.ok(&["events", "--kind", "task.saved"]), &[&name]);
}
