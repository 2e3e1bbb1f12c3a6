//! A person takes a task from its agent, and hands it back. What each agent opens is in `conformance`.

use reveille_testkit::{Terminal, until};

use crate::*;

const QUEUE: &str = "[queue.default]\nrepo = 'repo'\nland = 'merge'\nbackoff = '0s'\n\
                     verify = 'cat answer >> ~/checked; grep -qx right answer'\n";

fn with_worker(fleet: Sandbox, worker: &str) -> Sandbox {
    let fleet = with_repo(fleet);
    fleet.up(&format!("{worker}{QUEUE}"));
    fleet
}

#[test]
fn a_task_is_taken_over_in_a_terminal_changed_by_hand_handed_back_verified_and_landed() {
    let fleet = with_worker(with_agent_to_open("claude"), CLAUDE);
    let waits = waits_here(&fleet);
    let id = fleet
        .add(&format!("[[sh echo nearly > answer; {waits}; touch whole]] [[done Nearly there.]]"));
    let tool = fleet.await_process("tool");
    let terminal = Terminal::open(&fleet, "person", 120, &["bash", "--norc"]);
    let program = fleet.program.display();

    terminal.type_line(&format!("{program} takeover {id}"));
    terminal.await_text("waiting for its turn to end");
    assert!(tool.is_alive());
    fleet.write("go", "");
    talk_to_agent(&fleet, &terminal, "Nearly there.", "How far did you get? [[say Not far.]]");
    terminal.await_text("● Not far.");
    terminal.type_line("/exit");
    terminal.await_text("Task 1 is yours");

    let asked = fleet
        .model
        .requests()
        .into_iter()
        .rfind(|each| each.text.contains("How far") && !each.tools.is_empty());
    assert_says(&asked.unwrap().text, &["echo nearly > answer"]);
    assert_eq!(fleet.json(&["show", &id])["hold"]["kind"], "taken-over");
    assert_eq!(
        (files(&fleet, "repo", "main"), fleet.read("../home/checked")),
        ("shared".into(), String::new())
    );
    let asked = fleet.model.requests().len();

    let by_hand = "sed -i s/nearly/right/ answer";
    terminal.type_line(&format!(
        "cd $({program} takeover {id} --no-open) && {by_hand} && {program} handback"
    ));

    fleet.done(&id);
    assert_eq!(files(&fleet, "repo", "main"), "answer shared whole");
    assert_eq!(
        (in_repo(&fleet, "git show main:answer"), fleet.read("../home/checked")),
        ("right".into(), "right\n".into())
    );
    assert_eq!(fleet.model.requests().len(), asked);
    until("the person's directory has gone", || !fleet.state.join("worktrees/_task-1").exists());
}

#[test]
fn work_that_is_taken_at_once_and_handed_back_with_a_note_goes_on_in_its_conversation() {
    let fleet = with_worker(with_api_key(), CLAUDE);
    let id = fleet
        .add(&format!("[[sh echo $((6 * 7))-seen | tee draft]] [[sh {}]]", waits_here(&fleet)));
    let tool = saved_tool(&fleet);

    let dir = fleet.ok(&["takeover", &id, "--now"]);

    until("its tool is ended", || !tool.is_alive());
    assert_eq!(fleet.read(&format!("{dir}/draft")), "42-seen\n");
    fleet.sh(&format!(
        "cd {dir}; echo right > hint; git add hint; git commit -qm hint; echo kept > loose"
    ));
    let other = fleet.ok(&["add", "[[sh echo right > answer]] [[done]]"]);
    fleet.done(&other);
    fleet.ok(&["handback", &id, "Use my hint. [[sh cat hint loose > both]] [[done]]"]);

    fleet.done(&id);
    assert_eq!(files(&fleet, "repo", "main"), "answer both draft hint loose shared");
    assert_eq!(in_repo(&fleet, "git show main:both"), "right\nkept");
    let last = fleet.model.requests().pop().unwrap();
    assert_says(&last.text, &["42-seen", "A person took this task over", "Use my hint."]);
}

#[test]
fn a_persons_work_passes_the_same_gates_and_an_agent_hears_what_failed() {
    let fleet = with_worker(sandbox(), SHELL);
    fleet.ok(&["down"]);
    let id = fleet.add("echo \"$REVEILLE_NOTES\" > ~/notes; sed -i s/wrong/right/ answer");

    let dir = fleet.ok(&["takeover", &id]);
    fleet.write(&format!("{dir}/answer"), "wrong\n");
    fleet.ok(&["handback", &id]);
    fleet.run(&["handback", &id]).fails(1, &["has not been taken over"]);
    fleet.ok(&["up"]);

    assert_eq!(fleet.finish(&id)["state"], "done");
    assert_eq!(fleet.sh("uniq ~/checked | xargs"), "wrong right");
    assert_says(&fleet.read("../home/notes"), &["A person took this task over", "grep -qx right"]);
    fleet.run(&["takeover", &id]).fails(1, &["it is done", "followup"]);
}

#[test]
fn a_commit_that_a_hook_refuses_leaves_the_person_their_work() {
    let fleet = with_worker(sandbox(), SHELL);
    fleet.write_script(
        "repo/.git/hooks/pre-commit",
        "! grep -q TODO answer || { echo no TODO; false; }",
    );
    let id = fleet.add("reveille ask Which");
    fleet.await_task(&id, "needs-human");
    let dir = fleet.ok(&["takeover", &id]);
    fleet.write(&format!("{dir}/answer"), "TODO\n");

    fleet.run(&["handback", &id]).fails(1, &["still yours", "no TODO"]);
    for command in ["retry", "approve"] {
        fleet.run(&[command, &id]).fails(1, &["reveille handback 1"]);
    }

    assert_eq!(fleet.read(&format!("{dir}/answer")), "TODO\n");
    fleet.write(&format!("{dir}/answer"), "right\n");
    fleet.ok(&["handback", &id]);
    fleet.done(&id);
    assert_eq!(in_repo(&fleet, "git show main:answer"), "right");
}

#[test]
fn a_handback_that_is_refused_changes_nothing_and_delivers_nothing() {
    let fleet = with_worker(sandbox(), SHELL);
    let id = fleet.add("echo right > answer; reveille ask Enough");
    fleet.await_task(&id, "needs-human");
    let dir = fleet.ok(&["takeover", &id]);
    fleet.write(&format!("{dir}/by-hand"), "");
    let seen = || fleet.sh(&format!("git -C {dir} status -sb"));
    let before = seen();

    let by_agent = "echo right > answer; (reveille handback 1; reveille handback 1 --agent) > ~/said 2>&1; true";
    fleet.done(&fleet.add(by_agent));
    fleet.run(&["handback", &id, "500"]).fails(2, &["no task 500"]);
    assert_eq!((fleet.read("../home/said").matches("only a person").count(), seen()), (2, before));
    fleet.sh(&format!("mv {dir} elsewhere"));
    fleet.run(&["handback", &id]).fails(1, &["has gone", "reveille takeover 1"]);

    assert_eq!(fleet.json(&["show", &id])["hold"]["kind"], "taken-over");
}

#[test]
fn a_takeover_that_is_still_waiting_can_be_called_off() {
    let fleet = with_worker(sandbox(), SHELL);
    let id = fleet.add(&format!("echo right > answer; {}", waits_here(&fleet)));
    fleet.await_file("tool");
    let terminal = Terminal::run(&fleet, &["takeover", &id]);
    terminal.await_text("waiting for its turn to end");
    terminal.press("C-c");
    terminal.await_text("exit");

    assert_says(&fleet.run(&["handback", &id]).err, &["its agent keeps it"]);

    fleet.write("go", "");
    fleet.done(&id);
}
