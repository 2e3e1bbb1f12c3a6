//! A backup that is restored after its unfinished tasks have landed.

use std::fs;

use crate::*;

/// Follows the worker's table. Its agent is relaunched twice, as it is lost and then has no worktree.
const MERGE: &str = "cooldown = '0s'\n[queue.default]\nrepo = 'repo'\nland = 'merge'\non_done = 'echo >> ~/announced'\n";
const PUSH: &str = "push = 'origin'\n";
/// Whenever this runs, it makes a new commit.
const WORK: &str = "echo $REVEILLE_TASK | tee -a ~/runs >> file-$REVEILLE_TASK";

#[test]
fn work_that_has_landed_is_not_done_again_in_an_empty_state_directory() {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}{MERGE}"));
    let landed = back_up_and_land(&fleet, &format!("{WORK}; {}", waits_here(&fleet)));

    fs::remove_dir_all(&fleet.state).unwrap();
    restore(&fleet);

    assert_lands_no_more(&fleet, &landed);
    assert_eq!(fleet.read("../home/runs"), "1\n2\n");
    assert_eq!(fleet.read("../home/announced").lines().count(), 4, "on_done runs at least once");
}

#[test]
fn work_that_was_pushed_is_not_done_again_in_a_new_clone() {
    let fleet = with_origin();
    fleet.up(&format!("{SHELL}{MERGE}{PUSH}"));
    let landed = back_up_and_land(&fleet, &format!("{WORK}; {}", waits_here(&fleet)));

    fs::remove_dir_all(&fleet.state).unwrap();
    fleet.sh("rm -rf repo; git clone -q origin repo");
    restore(&fleet);

    assert_lands_no_more(&fleet, &landed);
    assert_eq!(fleet.read("../home/runs"), "1\n2\n");
}

#[test]
fn a_backup_from_the_middle_of_a_check_goes_on_beside_the_newer_files() {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}{MERGE}verify = '{}'", waits_here(&fleet)));
    let landed = back_up_and_land(&fleet, WORK);

    restore(&fleet);

    assert_lands_no_more(&fleet, &landed);
    assert_eq!(fleet.read("../home/runs"), "1\n2\n");
}

#[test]
fn an_agent_that_is_resumed_in_the_worktree_that_it_landed_from_lands_nothing() {
    let fleet = with_repo(sandbox());
    // The fleet stops in `on_done`, so the worktree still holds the task.
    let on_done = "echo $$ > ~/announcing; until test -e ~/restored; do sleep 0.05; done";
    fleet.up(&format!("{SHELL}{}", MERGE.replace("echo >> ~/announced", on_done)));
    let id = fleet.add(&format!("{WORK}; {}", waits_here(&fleet)));
    fleet.await_file("tool");
    fleet.ok(&["backup", "backup.db"]);
    fleet.write("go", "");
    fleet.await_file("../home/announcing");
    fleet.cut_power();
    let landed = in_repo(&fleet, "git rev-parse main");

    // Its journal would show that its turn had ended.
    fs::remove_dir_all(fleet.state.join("workers")).unwrap();
    fleet.write("../home/restored", "");
    restore(&fleet);

    fleet.done(&id);
    assert_eq!(fleet.read("../home/runs"), "1\n1\n");
    assert_eq!(in_repo(&fleet, "git rev-parse main"), landed);
    assert_eq!(fleet.json(&["show", &id])["work"]["commit"], landed);
}

#[test]
fn no_id_that_was_given_after_a_backup_is_given_again() {
    let fleet = shell("");
    fleet.done(&fleet.add("true"));
    fleet.ok(&["backup", "backup.db"]);
    assert_eq!([fleet.add("true"), fleet.add("true")], ["2", "3"]);
    fleet.run(&["store", "restore", "backup.db"]).fails(1, &["reveille down"]);
    fleet.ok(&["down"]);

    fleet.run(&["store", "restore", "backup.db"]).fails(0, &["replaced-"]);
    assert_eq!(fleet.add("true"), "4");
    assert_says(text(&fleet.finding("store-rolled-back").unwrap()["problem"]), &["tasks 2 to 3"]);

    // A new machine cannot know how many there were, and a plain copy of the file is enough.
    fleet.sh("rm -r ../state; mkdir -m 700 ../state; cp backup.db ../state/reveille.db");
    assert_eq!(fleet.add("true"), "20001");
}

#[test]
fn a_remote_that_takes_nothing_but_branches_is_landed_on_all_the_same() {
    let fleet = with_origin();
    fleet.write_script("origin/hooks/pre-receive", "! grep -v refs/heads/ >> ~/refused");
    fleet.up(&format!("{SHELL}{MERGE}{PUSH}"));

    fleet.done(&fleet.add(WORK));

    assert_eq!(fleet.sh("git -C origin show main:file-1"), "1");
    assert_says(&fleet.read("../home/refused"), &["refs/reveille/landed/1-"]);
}

#[test]
fn work_that_was_about_to_land_and_did_not_is_done_again() {
    let fleet = with_repo(sandbox());
    fleet.write("reveille.toml", format!("{SHELL}{MERGE}"));
    let id = fleet.add(WORK);
    fleet.ok(&["backup", "backup.db"]);
    in_repo(&fleet, "echo in-the-way > file-1");
    fleet.ok(&["up"]);
    reveille_testkit::until("it cannot land", || {
        fleet.json(&["show", &id])["hold"]["kind"] == "cannot-land"
    });
    fleet.ok(&["down", "--now"]);
    assert_ne!(in_repo(&fleet, "git for-each-ref refs/reveille/landed"), "");

    in_repo(&fleet, "rm file-1");
    restore(&fleet);

    fleet.done(&id);
    assert_eq!(fleet.read("../home/runs"), "1\n1\n");
    assert_eq!(in_repo(&fleet, "git rev-parse main"), fleet.json(&["show", &id])["work"]["commit"]);
}

fn with_origin() -> Sandbox {
    let fleet = with_repo(sandbox());
    fleet.sh("git clone -q --bare repo origin; git -C repo remote add origin ../origin");
    fleet
}

/// Takes a backup while task 1 waits in [`WAITS`] and task 2 is queued. Returns their commits.
fn back_up_and_land(fleet: &Sandbox, first: &str) -> [String; 2] {
    let ids = [first, WORK].map(|text| fleet.add(text));
    fleet.await_file("tool");
    fleet.ok(&["backup", "backup.db"]);
    fleet.write("go", "");
    ids.iter().for_each(|id| drop(fleet.done(id)));
    fleet.ok(&["down"]);
    ["main^", "main"].map(|name| in_repo(fleet, &format!("git rev-parse {name}")))
}

fn restore(fleet: &Sandbox) {
    fleet.ok(&["store", "restore", "backup.db"]);
    assert_eq!(fleet.json(&["tasks", "--state", "done"]), serde_json::json!([]));
    fleet.ok(&["up"]);
}

#[track_caller]
fn assert_lands_no_more(fleet: &Sandbox, commits: &[String; 2]) {
    let tasks = ["1", "2"].map(|id| fleet.finish(id));
    assert_eq!(in_repo(fleet, "git rev-parse main"), commits[1]);
    for (task, commit) in tasks.iter().zip(commits) {
        let (state, work) = (text(&task["state"]), &task["work"]);
        assert_eq!(
            (state, text(&work["commit"]), &work["landed"]),
            ("done", &**commit, &true.into())
        );
    }
}
