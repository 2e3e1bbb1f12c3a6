//! A person is in charge of what gets built.

use crate::*;

#[test]
fn an_agent_that_proposes_200_tasks_gets_none_run_and_no_repeat_stored() {
    let fleet = claude(&format!("[proposals]\nper_day = 150\n{NOTIFY}"));
    let new = "reveille propose \"Fix the bug in module_$n.rs\"";
    let repeat = "reveille add \"Please fix bugs in MODULE_$((n - 1)).rs!\"";
    fleet.write_script("flood", &format!("for n in $(seq 200); do if ((n % 5)); then {new}; else {repeat}; fi; done 2> refusals; reveille approve 2 2> approval"));
    let id = fleet.add("[[sh ./flood]] [[propose One more idea]] [[done]]");
    fleet.done(&id);

    let tasks = fleet.json(&["tasks", "--state", "proposed"]).as_array().unwrap().clone();
    assert_eq!((tasks.len(), fleet.json(&["tasks"]).as_array().unwrap().len()), (150, 151));
    assert!(tasks.iter().all(|task| text(&task["text"]).starts_with("Fix")
        && task["proposed_by"] == "w"
        && task["proposed_in"] == id));
    let refusals = fleet.read("refusals");
    assert_eq!(
        ["this repeats task", "budget of 150"].map(|words| refusals.matches(words).count()),
        [37, 13]
    );
    assert!(fleet.model.heard("budget of 150") && fleet.read("approval").contains("only a person"));
    assert_eq!((fleet.events("task.claimed").len(), notified(&fleet, 1).len()), (1, 1));
}

#[test]
fn the_inbox_lists_all_that_waits_and_approves_proposals_in_bulk() {
    let fleet = shell("park_after = '0s'");
    fleet.done(&fleet.add("for name in one two three; do reveille propose \"echo $name\"; done"));
    let asking = fleet.add("reveille ask 'Which one?'");
    fleet.await_task(&asking, "needs-human");
    let kinds = || {
        fleet
            .json(&["inbox"])
            .as_array()
            .unwrap()
            .iter()
            .map(|item| format!("{} {}", text(&item["kind"]), text(&item["subject"])))
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds(), ["question 5", "proposal 2", "proposal 3", "proposal 4"]);
    assert_says(&fleet.ok(&["inbox"]), &["Which one?", "reveille answer 5", "echo two"]);

    fleet.ok(&["reject", "4"]);
    fleet.run(&["approve", "99", "2"]).fails(2, &["no task 99"]);
    fleet.ok(&["inbox", "--approve-proposals"]);
    assert_eq!(["2", "3"].map(|id| fleet.done(id)), ["one\n", "two\n"]);
    assert_eq!(kinds(), ["question 5"]);
    assert_says(
        &fleet.done(&fleet.add("! reveille propose 'echo three' 2>&1")),
        &["repeats task 4, which is cancelled"],
    );
    fleet.run(&["propose", "x"]).fails(2, &["a person has `add`"]);
}

#[test]
fn proposals_cannot_breed_past_their_depth() {
    let fleet = shell("[proposals]\nmax_depth = 1");
    fleet.write("child", "! reveille propose grandchild 2>&1");
    let child = fleet.done(&fleet.add("reveille propose - < child"));
    fleet.ok(&["approve", child.trim()]);
    assert_says(&fleet.done(child.trim()), &["max_depth"]);
}
