//! Asking for more of a finished task, and choosing models. What each agent does is in `conformance`.

use crate::*;

const MERGES: &str = "[queue.default]\nrepo = 'repo'\nland = 'merge'\nbackoff = '0s'\n";

#[test]
fn a_follow_up_whose_conversation_has_gone_gets_the_task_its_result_and_its_diff() {
    let fleet = with_repo(with_api_key());
    fleet.up(&format!("{CLAUDE}{MERGES}"));
    let first =
        fleet.add("Paint the shed. [[sh echo $((6 * 7))-red > shed]] [[done It is painted.]]");
    fleet.done(&first);
    fleet.ok(&["down"]);
    fleet.sh("rm -r ~/.claude/projects");
    fleet.ok(&["up"]);

    let next = fleet.ok(&["followup", &first, "Now the door."]);

    fleet.finish(&next);
    let asked = fleet
        .model
        .requests()
        .into_iter()
        .find(|each| each.text.contains("Now the door."))
        .unwrap();
    assert_says(
        &asked.text,
        &["<earlier-task>\nPaint the shed.", "<earlier-result>\nIt is painted.", "+42-red"],
    );
    assert_says(&fleet.ok(&["show", &next]), &["whose conversation cannot be resumed"]);
}

#[test]
fn a_follow_up_starts_on_work_that_was_left_on_a_branch_or_never_passed() {
    let fleet = with_repo(sandbox());
    let queue =
        "[queue.default]\nrepo = 'repo'\nverify = 'test ! -e bug'\nmax_attempts = 1\nmax_fixes = 0";
    fleet.up(&format!("{SHELL}{queue}"));
    let follow = |id: &str, script| {
        let ran = fleet.run(&["followup", id, script]);
        assert_says(&ran.err, &["no conversation that can be resumed", "its result and its diff"]);
        fleet.finish(ran.out.trim())
    };
    let first = fleet.add("touch one");
    fleet.done(&first);

    let failed = follow(&first, "cp one two; touch bug");
    let mended = follow(text(&failed["id"]), "cp two three; rm bug");

    assert_eq!([&failed["state"], &mended["state"]], ["failed", "done"]);
    assert_eq!(files(&fleet, "repo", text(&mended["work"]["branch"])), "one shared three two");
}

#[test]
fn a_follow_up_takes_all_the_work_of_a_task_that_was_stopped_wherever_that_is() {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}count = 2\n{MERGES}"));
    let work = |name| format!("touch {name}-1; git add .; git commit -qm some; touch {name}-2");
    let stop_and_follow = |id: &str| {
        fleet.ok(&["cancel", id]);
        fleet.done(&fleet.ok(&["followup", id, "true"]));
    };

    let running = fleet.add(&format!("{}; {}", work("agent"), waits_here(&fleet)));
    fleet.await_file("tool");
    stop_and_follow(&running);
    let taken = fleet.add("reveille ask Which");
    fleet.await_task(&taken, "needs-human");
    fleet.sh(&format!("cd {}; {}", fleet.ok(&["takeover", &taken]), work("person")));
    stop_and_follow(&taken);

    assert_eq!(files(&fleet, "repo", "main"), "agent-1 agent-2 person-1 person-2 shared");
}

#[test]
fn work_that_failed_its_own_verify_does_not_land_with_a_follow_up() {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}{MERGES}max_attempts = 1\nmax_fixes = 0"));
    let first = fleet.ok(&["add", "echo wrong > answer", "--verify", "grep -qx right answer"]);
    fleet.await_task(&first, "failed");

    let next = fleet.finish(&fleet.ok(&["followup", &first, "touch more"]));

    assert_eq!(
        (text(&next["state"]), files(&fleet, "repo", "main").as_str()),
        ("failed", "shared")
    );
}

#[test]
fn a_later_attempt_has_the_retry_model_and_a_person_can_name_another() {
    let fleet = claude(
        "model = 'claude-sonnet-4-5'\n[queue.default]\nmodel = 'claude-haiku-4-5'\nretry_model = 'claude-opus-4-5'\nmax_attempts = 2\nbackoff = '0s'",
    );
    let id = fleet.add("[[fail Too hard.]]");
    fleet.await_task(&id, "failed");

    fleet.ok(&["retry", &id, "Try this. [[done]]", "--model", "claude-sonnet-4-6"]);

    assert_eq!(fleet.await_task(&id, "done")["model"], "claude-sonnet-4-6");
    let mut requests = fleet.model.requests();
    requests.retain(|request| request.text.contains("Too hard."));
    let mut models: Vec<&str> = requests.iter().map(|request| request.model.as_str()).collect();
    models.dedup();
    assert_eq!(models, ["claude-haiku-4-5", "claude-opus-4-5", "claude-sonnet-4-6"]);
}

#[test]
fn an_agent_in_a_pane_is_relaunched_on_each_tasks_model() {
    for more in ["context = 'fresh'", "context = 'keep'\nmodel = 'claude-sonnet-4-5'"] {
        let fleet = sandbox().with_agent("claude", true);
        fleet.up(&format!("{CLAUDE}driver = 'pane'\ntmux_socket = 'test'\n{more}"));
        let runs_on_haiku = |flags: &[&str]| {
            fleet.done(&fleet.ok(&[&["add", "[[done]]"], flags].concat()));
            let mut requests = fleet.model.requests().into_iter();
            requests.rfind(|request| !request.tools.is_empty()).unwrap().model.contains("haiku")
        };

        assert_eq!([&["--model", "claude-haiku-4-5"][..], &[]].map(runs_on_haiku), [true, false]);
    }
}
