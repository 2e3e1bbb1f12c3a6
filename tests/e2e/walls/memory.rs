//! A tool that takes too much, and a machine that has too little.

use super::*;

/// It takes three times the limit of these tests, and keeps it.
const HOG: &str = "python3 -c 'import time; hog = b\"x\" * (1200 << 20); time.sleep(600)'";
const LIMIT: &str = "memory = '400M'\n";

#[test]
fn the_tool_is_ended_and_named_and_the_agent_is_told_and_goes_on() {
    if !is_ordinary_user() {
        return;
    }
    let fleet = claude(&format!("sandbox = true\n{LIMIT}"));
    let id = fleet.add(&format!("[[sh {HOG}]] [[sh {WAITS}]] [[done less]]"));
    let (next, agent) = (fleet.add("[[done]]"), fleet.agent("w"));
    fleet.await_events("message.delivered", 1);
    fleet.write("go", "");

    assert_eq!(fleet.done(&id), "less");
    fleet.done(&next);

    let [event] = &fleet.events("agent.over-memory")[..] else { panic!("not just one was ended") };
    assert_says(text(&event["message"]), &["`python3 -c import time; hog", "allows 400 MiB"]);
    assert_eq!(text(&event["task"]), id);
    assert!(fleet.model.heard("was ended because it took") && agent.is_alive());
    leaves_nothing(&fleet);
}

#[test]
fn with_no_sandbox_it_bounds_what_has_left_the_tree_and_a_check_too() {
    let fleet =
        shell(&format!("{LIMIT}[queue.default]\nmax_attempts = 1\nmax_fixes = 0\nreruns = 0"));
    let detached =
        format!("({HOG} & echo $! > hog); while kill -0 $(cat hog); do sleep 0.05; done; exit 1");

    let failed = [fleet.add(&detached), fleet.ok(&["add", "true", "--verify", HOG])];

    for id in failed {
        assert_eq!(fleet.finish(&id)["state"], "failed");
        assert_says(&fleet.ok(&["show", &id]), &["hog = ", "was ended because it took"]);
    }
    fleet.done(&fleet.add("true"));
}

#[test]
fn no_task_is_taken_while_the_machine_is_short_of_memory_or_disk() {
    if !has_own_mounts() {
        return;
    }
    let fleet = sandbox();
    mount_state(&fleet, 400);
    let memory =
        |free: u32| format!("printf 'MemTotal: 8000000 kB\\nMemAvailable: {free} kB\\n' > meminfo");
    fleet.sh(&format!("{}; mount --bind meminfo /proc/meminfo", memory(300_000)));
    fleet.up(SHELL);
    let id = fleet.add("true");
    let is_held_for = |what: &str| {
        reveille_testkit::until(what, || {
            // A command that the daemon answers has it look at the machine.
            fleet.ok(&["resume", "w"]);
            fleet.worker("w")["hold"]["reason"].as_str().is_some_and(|why| why.contains(what))
        });
        assert_eq!(fleet.worker("w")["hold"]["kind"], "machine-short");
        assert_eq!(fleet.json(&["show", &id])["state"], "queued");
    };
    is_held_for("short of memory");

    fleet.sh(&format!("fallocate -l 393M ../state/ballast; {}", memory(4_000_000)));
    is_held_for("nearly full");

    fleet.sh("rm ../state/ballast");
    fleet.done(&id);
    fleet.sh("umount /proc/meminfo");
    unmount_state(&fleet);
}
