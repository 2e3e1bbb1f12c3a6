//! A check that fails is charged to the task only if it is the task's fault.

use reveille_testkit::release;

use super::*;

const VERIFY: &str = "verify = 'test ! -e broken || { echo It is broken.; false; }'\n";

/// A project whose base fails [`VERIFY`].
fn red_project() -> Sandbox {
    let fleet = project();
    commit(&fleet, "touch broken");
    fleet
}

#[test]
fn on_a_red_base_four_tasks_cost_two_runs_each_and_all_land_once_it_is_mended() {
    let fleet = red_project();
    fleet.up(&format!("{WORKER}count = 2\n{MERGE}{VERIFY}{NOTIFY}"));

    let ids = ["a", "b", "c", "d"].map(|name| fleet.add(&format!("touch {name}")));
    for id in &ids {
        assert_says(text(&await_hold(&fleet, id, "red-base")["reason"]), &["wait_for_base"]);
        assert_eq!(notes(&fleet, id).matches("base fails").count(), 1);
        assert_says(&notes(&fleet, id), &["It is broken."]);
    }
    await_idle_workers(&fleet);
    await_error(&fleet, "red-base");
    assert_eq!(fleet.run(&["doctor"]).code, 1);
    notified(&fleet, 1);
    assert_eq!(files(&fleet, "repo", "main"), "broken shared");

    commit(&fleet, "rm broken");

    ids.iter().for_each(|id| drop(fleet.done(id)));
    assert_eq!(files(&fleet, "repo", "main"), "a b c d shared");
    assert_eq!(ids.each_ref().map(|id| runs(&fleet, id)), [2; 4]);
    assert_told_once_and_then_cleared(&fleet, "red-base");
}

#[test]
fn a_task_that_turns_a_red_base_green_lands_and_frees_those_that_wait() {
    let fleet = red_project();
    fleet.up(&format!("{WORKER}{MERGE}{VERIFY}"));
    let waits = fleet.add("touch a");
    await_hold(&fleet, &waits, "red-base");

    let mends = fleet.add("touch b; if [[ $REVEILLE_NOTES = *'base fails'* ]]; then rm broken; fi");

    [&mends, &waits].iter().for_each(|id| drop(fleet.done(id)));
    assert_eq!(files(&fleet, "repo", "main"), "a b shared");
    assert_eq!([runs(&fleet, &mends), runs(&fleet, &waits)], [2, 2]);
}

#[test]
fn a_task_waits_through_a_push_that_leaves_the_base_red_and_lands_after_one_that_mends_it() {
    let fleet = with_origin(red_project());
    let verify = "test ! -e still-red || echo seen > ~/still-red; test ! -e broken";
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}verify = '{verify}'"));
    let id = fleet.add("touch work");
    await_hold(&fleet, &id, "red-base");

    push_from_elsewhere(&fleet, "touch still-red");
    fleet.await_file("../home/still-red");
    await_hold(&fleet, &id, "red-base");
    push_from_elsewhere(&fleet, "rm broken");

    fleet.done(&id);
    assert_eq!(files(&fleet, "origin", "main"), "shared still-red work");
    assert_eq!(runs(&fleet, &id), 2);
}

#[test]
fn without_wait_for_base_a_failure_on_a_red_base_is_the_tasks_own() {
    let fleet = red_project();
    fleet.up(&format!(
        "{WORKER}{MERGE}{VERIFY}wait_for_base = false\nmax_fixes = 2\nmax_attempts = 1"
    ));

    let fails = fleet.add("touch a");
    assert_eq!((text(&fleet.finish(&fails)["state"]), runs(&fleet, &fails)), ("failed", 3));
    assert_eq!(notes(&fleet, &fails).matches("failed its check").count(), 2);
    assert_eq!(fleet.finding("red-base"), None);

    fleet.done(&fleet.add("touch b; test $RUN != 3 || rm broken"));
    assert_eq!(files(&fleet, "repo", "main"), "b shared");
}

#[test]
fn a_task_that_breaks_a_green_base_is_sent_back_and_the_base_is_not_blamed() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{VERIFY}"));

    let id = fleet.add("if test $RUN = 1; then touch broken; else mv broken work; fi");
    fleet.done(&id);

    let notes = notes(&fleet, &id);
    assert_says(&notes, &["failed its check", "It is broken."]);
    assert!(!notes.contains("base fails"), "{notes}");
    assert_eq!(files(&fleet, "repo", "main"), "shared work");
    let task = fleet.json(&["show", &id]);
    let checks = task["checks"].as_array().expect("its checks are stored").iter();
    let verdicts: Vec<_> =
        checks.map(|check| (text(&check["of"]), text(&check["verdict"]))).collect();
    for expected in [("work", "fail"), ("base", "pass"), ("work", "pass")] {
        assert!(verdicts.contains(&expected), "{expected:?} is not in {verdicts:?}");
    }
}

#[test]
fn a_check_that_passes_on_its_rerun_is_recorded_as_a_flake_and_the_work_goes_on() {
    let fleet = project();
    let verify = "pwd >> ~/places; test $(wc -l < ~/places) != 1";
    fleet.up(&format!("{WORKER}{MERGE}verify = '{verify}'"));

    let id = fleet.add("touch work; pwd");
    let workspace = fleet.done(&id);

    assert_eq!((runs(&fleet, &id), home(&fleet, "places")), (1, workspace.repeat(2)));
    assert_eq!(files(&fleet, "repo", "main"), "shared work");
    let task = fleet.json(&["show", &id]);
    let (checks, tree) =
        (task["checks"].as_array().unwrap(), resolve(&fleet, "repo", "main^{tree}"));
    assert!(checks.iter().all(|check| check["tree"] == tree), "{task}");
    assert!(checks.iter().any(|check| check["flaky"] == true), "{task}");
}

#[test]
fn the_client_of_release_0_1_0_can_look_at_a_task_that_waits_for_the_base() {
    let mut fleet = red_project();
    fleet.up(&format!("{WORKER}{MERGE}{VERIFY}"));
    let id = fleet.add("touch work");
    await_hold(&fleet, &id, "red-base");
    await_error(&fleet, "red-base");

    fleet.program = release("0.1.0");

    for query in [&["tasks"][..], &["show", &id], &["why", &id]] {
        assert_says(&fleet.ok(query), &["verifying"]);
        fleet.ok(&[query, &["--json"]].concat());
    }
    assert_eq!(fleet.json(&["doctor"])["healthy"], false);
    assert_eq!(fleet.worker("w")["name"], "w");
}
