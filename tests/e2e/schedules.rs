//! Scheduled tasks, and groups of workers.

use crate::*;

#[test]
fn a_schedule_skips_while_its_last_task_is_unfinished_and_makes_up_one_missed_run() {
    let fleet = shell(&format!(
        "[schedule.tick]\ncron = '* * * * * *'\nzone = 'Asia/Tokyo'\ntext = '{WAITS}'"
    ));
    fleet.await_events("schedule.skipped", 2);
    assert_eq!(
        (fleet.events("task.added").len(), &fleet.json(&["show", "1"])["schedule"]),
        (1, &"tick".into())
    );

    fleet.write("go", "");
    fleet.await_events("task.done", 2);
    fleet.ok(&["pause", "w"]);
    fleet.ok(&["down"]);
    let (added, missed_three) = (fleet.events("task.added").len(), at_epoch(epoch_in(4)));
    fleet.run(&["cancel", &added.to_string()]);
    reveille_testkit::until("three runs are missed", || SystemTime::now() > missed_three);
    let skipped = fleet.events("schedule.skipped").len();
    fleet.ok(&["up"]);
    let (started, skips) =
        (fleet.events("daemon.started"), fleet.await_events("schedule.skipped", skipped + 1));
    let made_up = &fleet.events("task.added")[added..];
    assert!(
        made_up.len() == 1
            && made_up[0]["at"] == started[1]["at"]
            && skips[skipped]["at"] != started[1]["at"]
    );
}

#[test]
fn a_wrong_schedule_is_refused() {
    let fleet = sandbox();
    for (keys, words) in [
        ("cron = '61 * * * *'\ntext = 'x'", "30 2 * *"),
        ("cron = '@daily'\nzone = 'Mars/Base'\ntext = 'x'", "no time zone"),
        ("cron = '@daily'", "is empty"),
        ("cron = '0 0 30 2 *'\ntext = 'x'", "never due"),
    ] {
        fleet.write("reveille.toml", format!("{SHELL}[schedule.s]\n{keys}"));
        fleet.run(&["check"]).fails(2, &[words]);
    }
}

#[test]
fn a_group_starts_and_stops_together_and_a_stop_interrupts_nothing() {
    let groups =
        "[group]\nday = { workers = ['w'] }\nnight = { workers = ['owl'], autostart = false }";
    let fleet = shell(&format!("count = 2\n{}{groups}", SHELL.replace("worker.w", "worker.owl")));
    let states = || {
        fleet.workers().iter().map(|worker| text(&worker["state"]).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(states(), ["stopped", "idle", "idle"]);

    let (id, tool) = (fleet.add(WAITS), fleet.await_process("tool"));
    fleet.ok(&["start", "night", "--only"]);
    assert_eq!(
        (fleet.finish(&fleet.add("true"))["worker"].as_str(), tool.is_alive()),
        (Some("owl"), true)
    );
    fleet.write("go", "");
    fleet.done(&id);
    ["down", "up"].iter().for_each(|verb| drop(fleet.ok(&[verb])));
    assert_eq!(states(), ["idle", "stopped", "stopped"]);

    assert_eq!(fleet.ok(&["stop", "night"]), "owl is stopped");
    let id = fleet.add("true");
    assert_says(text(&fleet.finding("no-progress").unwrap()["problem"]), &["reveille start"]);
    fleet.ok(&["start", "w-2"]);
    assert_eq!(fleet.finish(&id)["worker"], "w-2");
    fleet.run(&["start", "nigth"]).fails(2, &["did you mean \"night\""]);
}
