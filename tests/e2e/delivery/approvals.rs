//! An approval is for one commit, and approved work needs no worker to land.

use reveille_testkit::Fault;

use super::*;

const REVIEW: &str = "review = true\n";

#[test]
fn an_approval_names_its_commit_and_lapses_when_the_work_changes() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{REVIEW}verify = '{RECORDS_TREE}'"));
    let id = fleet.add("touch read");
    fleet.await_task(&id, "needs-human");
    await_idle_workers(&fleet);
    let branch = branch(&fleet, &id);
    let read = resolve(&fleet, "repo", &branch);

    in_repo(&fleet, &format!("git checkout -q {branch}"));
    commit(&fleet, "touch unread");
    in_repo(&fleet, "git checkout -q main");
    let changed = resolve(&fleet, "repo", &branch);
    fleet.ok(&["approve", &id]);

    until("it is put to review again", || {
        assert_eq!(files(&fleet, "repo", "main"), "shared", "it landed on a lapsed approval");
        fleet.events("task.needs-human").len() == 2
    });
    assert_was_checked(&fleet, "repo", &changed);
    fleet.run(&["approve", &id, "--commit", &read]).fails(1, &[&changed[..7]]);
    assert_eq!(fleet.json(&["show", &id])["state"], "needs-human");

    fleet.ok(&["approve", &id, "--commit", &changed[..10]]);
    fleet.done(&id);
    assert_eq!(files(&fleet, "repo", "main"), "read shared unread");
    assert_eq!(fleet.json(&["show", &id])["work"]["approved"], changed);
    assert_eq!(runs(&fleet, &id), 1);
}

#[test]
fn approved_work_is_checked_and_lands_with_every_worker_paused() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{REVIEW}verify = '{RECORDS_TREE}'"));
    let id = add_behind_the_base(&fleet, "touch work");
    fleet.await_task(&id, "needs-human");
    fleet.ok(&["pause", "w"]);
    fleet.await_worker("w", "paused");

    fleet.ok(&["approve", &id]);

    fleet.done(&id);
    assert_eq!(files(&fleet, "repo", "main"), "moved-1 shared work");
    assert_was_checked(&fleet, "repo", "main");
    assert_eq!(fleet.worker("w")["state"], "paused");
}

#[test]
fn approved_work_lands_while_the_account_is_limited() {
    let fleet = with_repo(with_subscription());
    fleet.up(&format!("{CLAUDE}{MERGE}{REVIEW}verify = '{RECORDS_TREE}'"));
    let id = fleet.add("[[sh touch work]] [[done]]");
    fleet.await_task(&id, "needs-human");
    await_idle_workers(&fleet);
    fleet.model.fail(Fault::UsageLimit { reset: Some(epoch_in(3600)) });
    fleet.add("[[done]]");
    fleet.await_worker("w", "rate-limited");
    commit(&fleet, "touch moved");

    fleet.ok(&["approve", &id]);

    fleet.done(&id);
    assert_eq!(files(&fleet, "repo", "main"), "moved shared work");
    assert_was_checked(&fleet, "repo", "main");
    assert_eq!(fleet.worker("w")["state"], "rate-limited");
}

#[test]
fn a_task_keeps_its_check_review_and_merge_when_its_queue_is_renamed() {
    rules_survive_a_rename_from("old");
}

#[test]
fn a_task_keeps_its_check_review_and_merge_when_the_default_queue_is_renamed() {
    rules_survive_a_rename_from("default");
}

fn rules_survive_a_rename_from(old: &str) {
    let fleet = project();
    let config = |name: &str| {
        let queue = MERGE.replace("default", name);
        format!("{WORKER}queues = ['{name}']\n{queue}{REVIEW}verify = '{RECORDS_TREE}'")
    };
    fleet.up(&config(old));
    let id = fleet.ok(&["add", "--queue", old, "touch work; gate task"]);
    await_gate(&fleet, "task");

    fleet.write("reveille.toml", config("new"));
    fleet.ok(&["reload"]);
    open_gate(&fleet, "task");

    let task = eventually("it waits for a person or has ended", || {
        let task = fleet.json(&["show", &id]);
        ["needs-human", "done", "failed"].contains(&text(&task["state"])).then_some(task)
    });
    assert_eq!(task["question"]["kind"], "review", "{task}");
    assert_eq!(files(&fleet, "repo", "main"), "shared");
    fleet.ok(&["approve", &id]);
    fleet.done(&id);
    assert_eq!(files(&fleet, "repo", "main"), "shared work");
    assert_was_checked(&fleet, "repo", "main");
}
