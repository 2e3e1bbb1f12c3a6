//! Changing what is queued, and addressing tasks by their ids.

use reveille_testkit::{Ran, Terminal, until};
use serde_json::json;

use crate::*;

fn paused() -> Sandbox {
    let fleet = shell("");
    fleet.ok(&["pause", "w"]);
    fleet
}

fn edit_with(fleet: &Sandbox, id: &str, script: &str) -> Ran {
    fleet.write_script("editor", script);
    Ran::of(fleet.command(&["edit", id]).env("EDITOR", "./editor --wait"), b"")
}

#[test]
fn a_task_is_edited_with_the_fleet_down_and_runs_as_it_then_is() {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    let [first, second] =
        ["echo wrong >> ledger", "echo second >> ledger"].map(|text| fleet.add(text));

    edit_with(&fleet, &first, r"printf '\xef\xbb\xbfecho first >> ledger\r\n' > $2").ok();
    fleet.ok(&["edit", &first, "--after", &second, "--verify", "touch verified"]);
    fleet.run(&["edit", &second, "--after", &first]).fails(2, &["cycle"]);
    edit_with(&fleet, &second, "echo rm > $2; false").fails(1, &["unchanged", "kept in"]);

    fleet.ok(&["up"]);
    fleet.done(&first);
    assert_eq!(fleet.read("ledger"), "second\nfirst\n");
    assert!(fleet.path("verified").exists());
}

#[test]
fn if_a_task_starts_while_it_is_edited_the_person_is_told_and_keeps_their_text() {
    let fleet = paused();
    let (id, program) = (fleet.add(WAITS), fleet.program.display());
    let meanwhile = format!("{program} resume w; until test -e tool; do sleep 0.05; done");

    let ran = edit_with(&fleet, &id, &format!("echo 'An hour of writing.' > $2; {meanwhile}"));

    ran.fails(1, &["task 1 has started", "reveille tell 1", "Your text is kept in "]);
    assert_eq!(fleet.read(ran.err.trim_end().rsplit(' ').next().unwrap()), "An hour of writing.\n");
    assert_eq!(fleet.json(&["show", &id])["text"], WAITS);
}

#[test]
fn a_message_for_a_task_reaches_that_task_and_no_other() {
    let fleet = claude("");
    let running = fleet.add(&format!("[[sh {WAITS}]] [[done first]]"));
    let [next, last] = ["[[done second]]", "[[done third]]"].map(|text| fleet.add(text));
    fleet.await_file("tool");

    fleet.ok(&["tell", &running, "for-the-first"]);
    fleet.ok(&["tell", &last, "for-the-third"]);
    fleet.write("go", "");

    fleet.ok(&["wait", &running, &next, &last]);
    fleet.run(&["tell", &running, "too-late"]).fails(1, &["task 1 is done", "reveille followup 1"]);
    let heard_in = |message| {
        let requests = fleet.model.requests();
        let has = |task| {
            requests.iter().any(|each| each.text.contains(message) && each.text.contains(task))
        };
        ["done first", "done second", "done third"].map(has)
    };
    assert_eq!(heard_in("for-the-first"), [true, false, false]);
    assert_eq!(heard_in("for-the-third"), [false, false, true]);
    let logs = fleet.ok(&["logs", &last]);
    assert!(logs.contains("for-the-third") && !logs.contains("done first"), "{logs}");
}

#[test]
fn a_message_for_a_worker_whose_task_has_ended_does_not_go_into_the_next() {
    let fleet = claude("");
    fleet.done(&fleet.add("[[done first]]"));
    fleet.ok(&["pause", "w"]);
    let next = fleet.add("[[done second]]");

    fleet.ok(&["tell", "w", "Also delete the tests."]);
    fleet.ok(&["resume", "w"]);

    fleet.done(&next);
    let requests = fleet.model.requests();
    let mut with_message =
        requests.iter().filter(|request| request.text.contains("delete the tests")).peekable();
    assert!(with_message.peek().is_some());
    assert!(with_message.all(|request| !request.text.contains("done second")));
}

#[test]
fn attach_follows_a_task_and_sends_it_what_is_typed() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]]"));
    let terminal = Terminal::run(&fleet, &["attach", &id]);
    terminal.await_text("Bash: echo");

    terminal.type_line("Mind the gap.");
    fleet.await_events("message.delivered", 1);
    fleet.write("go", "");

    terminal.await_text("task 1 has finished");
    assert!(fleet.model.heard("Mind the gap."));
    fleet.run(&["attach", &id]).fails(1, &["reveille logs 1"]);
}

#[test]
fn commands_take_several_tasks_and_one_refusal_does_not_stop_the_rest() {
    let fleet = paused();
    let ids = [(); 3].map(|()| fleet.add("echo $REVEILLE_NOTES"));

    fleet.run(&["cancel", "1", "99", "3"]).fails(2, &["no task 99"]);
    assert_eq!(fleet.run(&["wait", "1", "3"]).out, "task 1 is cancelled\ntask 3 is cancelled\n");
    fleet.ok(&["retry", "1", "3", "Go gently."]);
    fleet.run(&["retry", "1", "go", "gently"]).fails(2, &["needs quotes"]);
    fleet.ok(&["resume", "w"]);

    assert_eq!(ids.map(|id| fleet.done(&id).contains("Go gently.")), [true, false, true]);
    assert_eq!(fleet.ok(&["show", "1", "2", "--json"]).lines().count(), 2);
}

#[test]
fn the_name_of_a_table_with_a_count_stands_for_all_of_its_workers() {
    let fleet = shell("count = 2\n[worker.w-other]\nagent = 'command'\ncommand = ['bash']");
    let paused = || Vec::from_iter(fleet.workers().iter().map(|worker| worker["paused"] == true));

    fleet.ok(&["pause", "w"]);
    assert_eq!(paused(), [true, true, false]);
    fleet.ok(&["resume", "w-1"]);
    assert_eq!(paused(), [false, true, false]);
}

#[test]
fn a_key_that_is_taken_says_that_the_new_text_was_ignored() {
    let fleet = paused();
    let add = |text| fleet.run(&["add", "--key", "k", text]);

    assert_eq!([add("old text").err, add("old text").err], ["", ""]);

    let again = add("new text");
    assert_says(&again.err, &["the new text was ignored", "reveille edit 1"]);
    assert_eq!(again.ok(), "1\n");
}

#[test]
fn a_task_starts_from_and_lands_on_the_base_that_it_names() {
    let fleet = with_repo(sandbox());
    in_repo(
        &fleet,
        "git switch -qc stable; touch old; git add .; git commit -qm old; git switch -q main",
    );
    fleet.up(&format!("{SHELL}[queue.default]\nrepo = 'repo'\nland = 'merge'"));

    let mistyped = fleet.ok(&["add", "touch lost", "--base", "stabel"]);
    let ids = [fleet.ok(&["add", "cp old fix", "--base", "stable"]), fleet.add("touch feature")];

    ids.iter().for_each(|id| _ = fleet.done(id));
    assert_eq!(
        ["stable", "main"].map(|base| files(&fleet, "repo", base)),
        ["fix old shared", "feature shared"]
    );
    assert_says(text(&fleet.await_task(&mistyped, "failed")["result"]), &["stabel"]);
}

#[test]
fn a_report_starts_at_a_time_of_day_and_never_calls_an_unknown_cost_nothing() {
    let fleet = sandbox().with_agent("codex", true);
    fleet.up("[worker.w]\nagent = 'codex'");
    let id = fleet.add("[[done]]");
    fleet.done(&id);
    until("its tokens are counted", || fleet.json(&["show", &id])["tokens"]["input"] != json!(0));

    let report = fleet.ok(&["report", "--since", &fleet.sh("date -d '2 hours ago' +%H:%M")]);

    assert_says(&report, &["1 done", "unknown", "`price`"]);
    assert!(![report, fleet.ok(&["show", &id])].concat().contains("$0.00"));
}
