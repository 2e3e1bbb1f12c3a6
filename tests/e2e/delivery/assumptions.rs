//! An agent that assumes goes on, and a person confirms or corrects it afterwards.

use super::*;

const BY_TOOL: &str = r#"[[call mcp__reveille__ask {"text": "Which port?", "assume": "8080"}]]"#;
const BY_COMMAND: &str = "[[sh reveille ask --assume blue 'Which colour?']]";

fn turns_about(fleet: &Sandbox, words: &str) -> usize {
    fleet.model.requests().iter().filter(|request| request.text.contains(words)).count()
}

#[test]
fn a_confirmed_assumption_lands_with_no_turn_and_a_corrected_one_lands_changed() {
    let fleet = with_repo(with_api_key());
    fleet.up(&format!("{CLAUDE}{MERGE}verify = '{RECORDS_TREE}'"));
    let confirmed = fleet.add(&format!("{BY_TOOL} [[sh echo 8080 > port]] [[done]]"));
    let corrected = fleet.add(&format!("{BY_COMMAND} [[sh echo blue > colour]] [[done]]"));
    for (id, choice) in [(&confirmed, "8080"), (&corrected, "blue")] {
        let task = fleet.await_task(id, "needs-human");
        assert_eq!(task["concerns"][0]["kind"], "assumed");
        assert_eq!(task["assumptions"][0]["choice"], choice);
        assert_was_checked(&fleet, "repo", &branch(&fleet, id));
    }
    await_idle_workers(&fleet);
    assert_says(&fleet.ok(&["inbox"]), &["Which port?", "8080", "Which colour?", "blue"]);
    assert_says(
        &fleet.model.requests()[0].system,
        &["Never assume for something that cannot be undone"],
    );
    // One for each step. It was not sent back for its concern.
    assert_eq!(
        (turns_about(&fleet, "> port"), files(&fleet, "repo", "main")),
        (3, "shared".into())
    );

    fleet.ok(&["approve", &confirmed]);
    fleet.ok(&["answer", &corrected, "[[sh echo red > colour]] [[done]]"]);

    fleet.done(&confirmed);
    fleet.done(&corrected);
    assert_eq!(in_repo(&fleet, "git show main:port main:colour"), "8080\nred");
    assert_eq!(turns_about(&fleet, "> port"), 3);
    let heard = fleet.model.requests().pop().unwrap().text;
    assert_says(&heard, &["Noted. Carry on", "You assumed: blue", "echo red"]);
}

#[test]
fn an_answer_that_comes_while_the_agent_works_reaches_it_before_anything_lands() {
    let fleet = with_repo(with_api_key());
    fleet.up(&format!("{CLAUDE}{MERGE}"));
    let id = fleet
        .add(&format!("{BY_COMMAND} [[sh echo blue > colour; {}]] [[done]]", waits_here(&fleet)));
    fleet.await_process("tool");

    fleet.ok(&["answer", &id, "[[sh echo red > colour]] [[done]]"]);
    fleet.write("go", "");

    fleet.done(&id);
    assert_eq!(in_repo(&fleet, "git show main:colour"), "red");
    assert_eq!(
        (fleet.events("task.needs-human"), positions_of_the_base(&fleet, "repo").len()),
        (Vec::new(), 2)
    );
}

#[test]
fn a_follow_up_that_takes_over_work_takes_what_was_assumed_in_it_and_any_correction() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{NO_FIXES}"));
    let id = fleet.add("reveille ask --assume blue 'Which colour?'; touch colour; exit 1");
    fleet.await_task(&id, "failed");

    let second = fleet.ok(&["followup", &id, "touch more"]);

    assert_eq!(fleet.await_task(&second, "needs-human")["concerns"][0]["kind"], "assumed");
    for words in
        [&["pause", "w"][..], &["answer", &second, "Red"], &["cancel", &second], &["resume", "w"]]
    {
        fleet.ok(words);
    }
    let third = fleet.ok(&["followup", &second, "true"]);
    fleet.done(&third);
    assert_says(&notes(&fleet, &third), &["You assumed: blue", "Red"]);
}
