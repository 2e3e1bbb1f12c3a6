//! Agents, holders and whole machines that die.

use reveille_testkit::{Process, Ran, Sandbox, Signal, until};

use crate::*;

/// A task in mid-tool, with a process that has left the agent's tree, session and group.
fn mid_tool(fleet: &Sandbox) -> (String, [Process; 3]) {
    let detach = "(setsid sh -c 'echo $$ > stray; exec sleep 600' >/dev/null 2>&1 &)";
    let check = "for p in $(cat agent tool stray); do grep -qs ') [RSD]' /proc/$p/stat && echo $p; done > survivors; true";
    let id = fleet.add(&format!(
        "[[sh echo once >> ledger]] [[sh {detach}; {WAITS}]] [[sh {check}]] [[done]]"
    ));
    let processes = [saved_tool(fleet), fleet.await_process("stray"), fleet.agent("w")];
    fleet.write("agent", format!("{}\n", processes[2].pid));
    (id, processes)
}

fn assert_recovered(fleet: &Sandbox, id: &str, old: [Process; 3]) {
    fleet.done(id);
    assert_eq!(
        fleet.read("survivors"),
        "",
        "the old agent and its tools must end before the new one starts"
    );
    assert!(!old.iter().any(|process| process.is_alive()));
    assert_eq!(fleet.read("ledger"), "once\n", "the conversation must be resumed, not begun again");
    assert!(fleet.model.heard("Your last turn was cut short"));
    assert_eq!(fleet.events("agent.started").len(), 2);
    assert_eq!(
        fleet.events("task.claimed").len(),
        1,
        "the claim belongs to the worker, not to a process"
    );
}

#[test]
fn an_agent_killed_in_mid_tool_is_relaunched_after_its_tools_are_ended() {
    let fleet = claude("");
    let (id, old) = mid_tool(&fleet);
    old[2].signal(Signal::KILL);
    assert_recovered(&fleet, &id, old);
}

#[test]
fn an_agent_that_is_terminated_by_someone_else_is_relaunched() {
    let fleet = claude("");
    let (id, old) = mid_tool(&fleet);
    old[2].signal(Signal::TERM);
    assert_recovered(&fleet, &id, old);
    assert_says(text(&fleet.events("agent.exited")[0]["message"]), &["143"]);
}

#[test]
fn a_holder_killed_in_mid_tool_leaves_no_orphan_and_no_second_agent() {
    let fleet = claude("");
    let (id, old) = mid_tool(&fleet);
    fleet.owner("workers/w/lock").signal(Signal::KILL);
    assert_recovered(&fleet, &id, old);
}

#[test]
fn after_a_reboot_everything_resumes() {
    let fleet = claude("");
    let (id, old) = mid_tool(&fleet);
    fleet.cut_power();
    fleet.ok(&["up"]);
    assert_recovered(&fleet, &id, old);
}

#[test]
fn a_launch_that_a_power_loss_took_out_of_the_journal_is_not_waited_for() {
    let fleet = claude("");
    let (id, old) = mid_tool(&fleet);
    fleet.cut_power();
    std::fs::write(fleet.state.join("workers/w/journal"), "").unwrap();
    fleet.ok(&["up"]);
    assert_recovered(&fleet, &id, old);
}

#[test]
fn a_conversation_that_cannot_be_resumed_is_begun_again_with_a_hand_over() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh echo once >> ledger]] [[sh {WAITS}]] [[done]]"));
    fleet.await_file("tool");
    fleet.ok(&["down", "--now"]);
    std::fs::remove_dir_all(fleet.path("../home/.claude/projects")).unwrap();
    fleet.write("go", "");

    fleet.ok(&["up"]);

    fleet.done(&id);
    assert_eq!(fleet.read("ledger"), "once\nonce\n");
    assert!(fleet.model.heard("Hand-over"));
}

#[test]
fn a_report_under_an_old_lease_is_refused_and_logged() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh export -p | grep REVEILLE_ > old-env; {WAITS}]] [[sh echo > again; until test -e on; do sleep 0.05; done]] [[done new]]"));
    saved_tool(&fleet);
    fleet.agent("w").signal(Signal::KILL);
    fleet.await_file("again");

    let mut zombie = fleet.program_command("bash");
    let ran = Ran::of(zombie.args(["-c", ". ./old-env; \"$0\" done old"]).arg(&fleet.program), b"");

    ran.fails(1, &["refused"]);
    assert_says(
        text(&fleet.await_events("report.refused", 1)[0]["message"]),
        &["`done` was refused", "old"],
    );
    assert_eq!(fleet.json(&["show", &id])["state"], "running");
    fleet.write("on", "");
    assert_eq!(fleet.done(&id), "new");
}

#[test]
fn a_report_that_a_cancel_overtook_is_refused_and_logged() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done too late]]"));
    fleet.await_file("tool");
    fleet.crash();
    fleet.ok(&["cancel", &id]);
    fleet.ok(&["retry", &id]);
    fleet.ok(&["pause", "w"]);
    fleet.write("go", "");
    until("the holder has taken the report", || holds_a_report(&fleet));

    fleet.ok(&["up"]);

    assert_says(
        text(&fleet.await_events("report.refused", 1)[0]["message"]),
        &["lease 1 has ended"],
    );
    assert_eq!(fleet.json(&["show", &id])["state"], "queued");
}

#[test]
fn a_late_report_cannot_finish_the_next_task() {
    let fleet = claude("tidy_after = \"60s\"");
    let late = "(setsid sh -c 'until test -e late; do sleep 0.05; done; reveille done stale; echo $? > status' >/dev/null 2>&1 &)";
    let (first, second) =
        (fleet.add(&format!("[[sh {late}]] [[done first]]")), fleet.add("[[done second]]"));
    fleet.done(&first);
    assert_eq!(
        fleet.json(&["show", &second])["state"],
        "queued",
        "nothing is claimed until the last task's work has ended"
    );

    fleet.write("late", "");

    assert_eq!(fleet.await_file("status"), "1");
    assert_eq!(fleet.done(&second), "second");
    assert_eq!(fleet.events("report.refused").len(), 1);
}

#[test]
fn a_task_that_kills_every_agent_is_set_aside_and_the_queue_goes_on() {
    let fleet = claude("cooldown = \"0s\"");
    let poison = fleet.add(&"[[sh sleep 0.5; kill -9 $PPID]] ".repeat(9));
    let good = fleet.add("[[done]]");

    let task = fleet.finish(&poison);

    assert_eq!((text(&task["state"]), &task["attempts"]), ("failed", &1.into()));
    assert_says(text(&task["result"]), &["set aside: 3 agents went down", "signal 9"]);
    fleet.done(&good);
}

#[test]
fn a_crash_loop_is_found_by_its_lack_of_progress_however_slow_it_is() {
    let fleet = claude(&format!("cooldown = \"0s\"\nmax_relaunches = 2\n{NOTIFY}"));
    for death in 1..=3 {
        // Each agent is let come fully to rest, so that no count of restarts per second would see this.
        fleet.await_events("agent.started", death);
        fleet.await_worker("w", "idle");
        assert_eq!(fleet.finding("restart-loop").is_some(), death == 3);
        fleet.agent("w").signal(Signal::KILL);
    }

    let worker = fleet.await_worker("w", "gave-up");

    assert_says(text(&worker["hold"]["reason"]), &["signal 9", "after 2 relaunches"]);
    assert_says(text(&notified(&fleet, 1)[0]["fix"]), &["reveille logs w", "reveille resume w"]);
    assert_eq!(fleet.run(&["doctor"]).code, 1);
    fleet.ok(&["resume", "w"]);
    assert_eq!(notified(&fleet, 2)[1]["kind"], "incident.cleared");
    fleet.await_worker("w", "idle");
}

#[test]
fn an_agent_that_cannot_start_costs_no_task_an_attempt() {
    let fleet = with_api_key();
    fleet.write_script(
        "agent",
        "test -e mended || { echo 'bad flag' >&2; exit 1; }\nexec claude \"$@\"",
    );
    fleet.up("[worker.w]\nagent = \"claude\"\ncommand = [\"./agent\"]\ncooldown = \"0s\"\nprobe_every = \"300ms\"");
    let id = fleet.add("[[done]]");
    assert_says(text(&fleet.await_worker("w", "gave-up")["hold"]["reason"]), &["bad flag"]);
    assert_eq!(fleet.json(&["show", &id])["attempts"], 0);

    fleet.write("mended", "");

    fleet.done(&id);
}

#[test]
fn a_dead_agent_cools_down_before_its_second_relaunch() {
    let fleet = claude("");
    fleet.agent("w").signal(Signal::KILL);
    fleet.await_events("agent.started", 2);
    fleet.agent("w").signal(Signal::KILL);

    let hold = &fleet.await_worker("w", "dead")["hold"];

    let relaunched = time(&fleet.events("worker.remedy")[0]["at"]);
    assert_eq!(time(&hold["wakes_at"]), relaunched + Duration::from_secs(120));
}

#[test]
fn a_program_that_vanishes_is_named_and_its_task_waits_for_it() {
    let fleet = sandbox();
    fleet.write_script("job", "echo ran");
    fleet.up("[worker.w]\nagent = \"command\"\ncommand = [\"./job\"]\ncooldown = \"0s\"");
    std::fs::remove_file(fleet.path("job")).unwrap();
    let id = fleet.add("anything");

    assert_says(
        text(&fleet.await_worker("w", "gave-up")["hold"]["reason"]),
        &["job does not exist"],
    );
    assert_says(
        text(&fleet.finding("config-missing").unwrap()["problem"]),
        &["job does not exist"],
    );
    fleet.write_script("job", "echo ran");
    fleet.ok(&["resume", "w"]);
    assert_eq!(fleet.done(&id), "ran\n");
}

#[test]
fn a_kept_conversation_that_may_have_lost_its_task_is_given_it_again() {
    let fleet = claude("context = \"keep\"");
    fleet.done(&fleet.add("[[done first]]"));
    assert_eq!(
        fleet.done(&fleet.add("[[sh mkdir once && kill -9 $PPID]] [[done second]]")),
        "second"
    );
}

/// Kills Claude Code in a task's first tool call, and leaves its transcript as it is when the kill
/// comes before the task is saved.
fn resumes_knowing_a_task_that_was_never_saved(more: &str, earlier_task: bool) {
    let fleet = with_repo(sandbox().with_agent("claude", true));
    let args = "['--permission-mode', 'default', '--allowedTools', 'Bash']";
    fleet.up(&format!(
        "[worker.w]\nagent = 'claude'\nargs = {args}\ninstructions = 'You mend clocks.'\n{more}"
    ));
    if earlier_task {
        fleet.done(&fleet.add("[[done first]]"));
    }
    let id =
        fleet.add(&format!("Oil the escapement. [[sh {}]] [[done oiled]]", waits_here(&fleet)));
    saved_tool(&fleet);
    let agent = fleet.agent("w");
    fleet.crash();
    agent.signal(Signal::KILL);
    until("it is dead", || !agent.is_alive());
    // A transcript with no message at all cannot be resumed, so one is left in the task's place.
    let unsave = r#"sed -i -E '/Oil the escapement/{ /"type":"user"/!d; s/Your task is.*<.task>/Hello./; q }'"#;
    fleet.sh(&format!("{unsave} $(grep -rl 'Oil the escapement' ../home/.claude/projects)"));
    fleet.sh("! grep -rq 'Oil the escapement' ../home/.claude/projects");
    let asked = fleet.model.requests().len();
    fleet.write("go", "");

    fleet.ok(&["up"]);

    let result = fleet.done(&id);
    let requests = fleet.model.requests();
    let resumed = requests[asked..].iter().find(|request| !request.tools.is_empty()).unwrap();
    assert_says(&resumed.text, &["Hello.", "cut short", "Oil the escapement."]);
    assert_says(&resumed.system, &["You mend clocks."]);
    assert_eq!(resumed.text.contains("You are on branch"), more.contains("repo"));
    assert!(earlier_task || resumed.text.contains("do not start over"));
    assert_eq!(result, "oiled");
}

#[test]
fn a_fresh_conversation_that_never_saved_its_task_resumes_knowing_it() {
    resumes_knowing_a_task_that_was_never_saved("[queue.default]\nrepo = 'repo'", false);
}

#[test]
fn a_kept_conversation_that_never_saved_its_task_resumes_knowing_it() {
    resumes_knowing_a_task_that_was_never_saved("context = 'keep'", true);
}

#[test]
fn a_conversation_in_a_pane_that_never_saved_its_task_resumes_knowing_it() {
    resumes_knowing_a_task_that_was_never_saved("driver = 'pane'\ntmux_socket = 'test'", true);
}
