//! What is old goes, and a copy can be made of what is not.

use reveille_testkit::until;

use crate::*;

#[test]
fn old_tasks_events_and_transcripts_go_and_what_is_still_needed_stays() {
    let fleet =
        shell("[retention]\ntasks = '1s'\ntranscripts = '1s'\nmax_events = 100\n[queue.idle]");
    let needed = fleet.add("echo needed");
    let waiting = fleet.ok(&["add", "x", "--queue", "idle", "--after", &needed]);
    fleet.write("many", "{\"text\": \"echo old\"}\n".repeat(40));
    fleet.done(fleet.ok(&["add", "--from", "many"]).lines().last().unwrap());
    let ids = || {
        fleet
            .json(&["tasks"])
            .as_array()
            .unwrap()
            .iter()
            .map(|task| text(&task["id"]).to_owned())
            .collect::<Vec<_>>()
    };
    until("only the newest and the needed are left", || {
        fleet.ok(&["post", "pruning rides on other work"]);
        ids() == [&needed, &waiting, "42"]
    });
    assert!(
        fleet.ok(&["events", "--json"]).lines().count() < 130
            && !fleet.ok(&["logs", "w"]).contains("needed")
    );
    assert_eq!(fleet.add("true"), "43");
}

#[test]
fn a_backup_of_a_busy_fleet_is_whole_and_runs() {
    let fleet = shell("");
    fleet.write("many", "{\"text\": \"true\"}\n".repeat(100));
    fleet.ok(&["add", "--from", "many"]);
    fleet.done("3");
    fleet.ok(&["backup", "copy.db"]);
    fleet.run(&["backup", "copy.db"]).fails(2, &["already exists"]);

    let restored = sandbox();
    restored.run(&["backup", "copy.db"]).fails(2, &["no fleet"]);
    std::fs::create_dir(&restored.state).unwrap();
    std::fs::copy(fleet.path("copy.db"), restored.state.join("reveille.db")).unwrap();
    assert_eq!(
        restored.json(&["tasks", "--state", "done"]).as_array().unwrap().len(),
        restored.events("task.done").len()
    );
    restored.up(SHELL);
    assert_eq!(restored.ok(&["wait", "--all"]), "100 done");
}
