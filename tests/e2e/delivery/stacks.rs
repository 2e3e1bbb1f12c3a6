//! A chain of tasks that runs to its end while its first still waits for a person.

use super::*;

const STACK: &str = "review = true\nstack = true\n";

/// Each adds a file named for its place, with how many times it has been run.
fn chain(fleet: &Sandbox, length: usize) -> Vec<String> {
    let mut ids = vec![fleet.add("echo $RUN > 1")];
    for place in 2..=length {
        let script = format!("echo $RUN > {place}");
        ids.push(fleet.ok(&["add", "--after", &ids[place - 2], &script]));
    }
    ids.iter().for_each(|id| _ = fleet.await_task(id, "needs-human"));
    ids
}

#[test]
fn a_chain_of_five_is_ready_by_morning_and_lands_in_order_on_what_is_really_below_it() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{STACK}verify = '{RECORDS_TREE}'"));
    let ids = chain(&fleet, 5);
    let last = branch(&fleet, &ids[4]);
    assert_eq!(files(&fleet, "repo", &last), "1 2 3 4 5 shared");

    fleet.ok(&["approve", &ids[4]]);
    fleet.ok(&["answer", &ids[1], "Change it"]);
    until("the change has reached the top", || {
        in_repo(&fleet, &format!("git show {last}:2")) == "2"
    });
    for id in ids[1..4].iter().rev() {
        fleet.await_task(id, "needs-human");
        fleet.ok(&["approve", id]);
        await_hold(&fleet, id, "stack");
    }
    assert_eq!(files(&fleet, "repo", "main"), "shared");
    fleet.ok(&["approve", &ids[0]]);

    fleet.done(&ids[4]);
    let landed = "git log --reverse --format= --name-only main | uniq | xargs";
    assert_eq!(in_repo(&fleet, landed), "shared 1 2 3 4 5");
    assert_eq!(in_repo(&fleet, "git show main:2"), "2");
    let positions = positions_of_the_base(&fleet, "repo");
    assert_eq!(positions.len(), 6);
    positions[..5].iter().for_each(|commit| assert_was_checked(&fleet, "repo", commit));
    assert_eq!(Vec::from_iter(ids.iter().map(|id| runs(&fleet, id))), [1, 2, 1, 1, 1]);
}

#[test]
fn work_on_a_rejected_task_is_kept_for_a_person_and_lands_without_that() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{STACK}verify = '{RECORDS_TREE}'"));
    let ids = chain(&fleet, 2);

    fleet.ok(&["reject", &ids[0], "Not wanted"]);

    until("a person is asked", || fleet.ok(&["inbox"]).contains("reveille retry 1"));
    assert_eq!(files(&fleet, "repo", &branch(&fleet, &ids[1])), "1 2 shared");
    fleet.ok(&["approve", &ids[1]]);
    fleet.await_task(&ids[1], "needs-human");
    fleet.ok(&["approve", &ids[1]]);
    fleet.done(&ids[1]);
    assert_eq!(files(&fleet, "repo", "main"), "2 shared");
    assert_was_checked(&fleet, "repo", "main");
}

#[test]
fn a_task_that_stopped_to_ask_goes_on_from_the_work_below_it_as_that_now_is() {
    let fleet = project();
    fleet.up(&format!("{WORKER}park_after = '0s'\n{MERGE}{STACK}"));
    let lower = chain(&fleet, 1).remove(0);
    let script = "test $RUN = 2 || exec reveille ask Which?; cp 1 seen";
    let upper = fleet.ok(&["add", "--after", &lower, &format!("touch begun; {script}")]);
    fleet.await_task(&upper, "needs-human");
    fleet.ok(&["answer", &lower, "Change it"]);
    fleet.await_events("task.needs-human", 3);

    fleet.ok(&["answer", &upper, "That one"]);

    fleet.await_events("task.needs-human", 4);
    assert_eq!(in_repo(&fleet, &format!("git show {}:seen", branch(&fleet, &upper))), "2");
}
