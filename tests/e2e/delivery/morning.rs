//! `report` and `review`, in a real terminal.

use reveille_testkit::Terminal;

use super::*;

/// It writes what it has been told into `greeting`, and at first a greeting with a mistake.
pub(super) const GREETS: &str = r#"echo 'name = "you"' > name.py; test $RUN = 1 && word=helo || word=hello-$RUN; echo "print('$word')" > greeting.py"#;

#[track_caller]
pub(super) fn await_review(fleet: &Sandbox, id: &str, run: usize) {
    until("it has run", || runs(fleet, id) == run);
    fleet.await_task(id, "needs-human");
}

/// Returns the screen once its keys work.
#[track_caller]
fn await_sheet(terminal: &Terminal, words: &[&str]) -> String {
    terminal.await_all(&[words, &["n Skip"]].concat())
}

#[test]
fn review_goes_through_the_inbox_and_approves_nothing_unread() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}review = true\nverify = 'echo 3 tests passed'"));
    let texts = [GREETS, "touch two", "touch three", "touch four", "touch five", "touch six"];
    let ids = texts.map(|text| fleet.add(text));
    ids.iter().for_each(|id| await_review(&fleet, id, 1));
    let terminal = Terminal::run(&fleet, &["review"]);
    await_sheet(
        &terminal,
        &["1 of 6", "3 tests passed", "+print('helo')", "a Approve · s Send back"],
    );

    fleet.ok(&["answer", "1", "from elsewhere"]);
    await_review(&fleet, "1", 2);
    terminal.press("a");
    await_sheet(
        &terminal,
        &[
            "1 of 6",
            "has changed since you read it",
            "Changed since you last looked",
            "-print('helo')",
        ],
    );
    assert_eq!(fleet.json(&["show", "1"])["state"], "needs-human");

    terminal.type_text("aaa");
    await_sheet(&terminal, &["2 of 6"]);
    terminal.type_line("sa quieter name");
    await_sheet(&terminal, &["3 of 6"]);
    terminal.type_line("rnot wanted");
    await_sheet(&terminal, &["4 of 6"]);
    terminal.press("n");
    await_sheet(&terminal, &["5 of 6"]);
    terminal.type_line("t");
    terminal.await_text("_task-5");
    terminal.type_line("touch by-hand; exit");
    await_sheet(&terminal, &["6 of 6"]);
    terminal.press("q");
    terminal.await_all(&["task 1: Approve", "task 5 is yours", "exit 0"]);

    fleet.done("1");
    assert_eq!(
        [files(&fleet, "repo", "main"), in_repo(&fleet, "cat greeting.py")],
        ["greeting.py name.py shared", "print('hello-2')"]
    );
    await_review(&fleet, "2", 2);
    assert_says(&notes(&fleet, "2"), &["a quieter name"]);
    assert_says(text(&fleet.json(&["show", "3"])["result"]), &["rejected by a person. not wanted"]);
    assert!(["4", "6"].iter().all(|id| fleet.json(&["show", id])["question"]["kind"] == "review"));
    assert_says(&fleet.ok(&["diff", "5", "--stat"]), &["by-hand", "five"]);
}

#[test]
fn each_line_of_a_report_ends_in_a_command_and_its_markdown_is_inert() {
    let fleet = project();
    fleet.up(&format!("{WORKER}park_after = '0s'\n{MERGE}max_attempts = 1"));
    fleet.add("touch landed");
    fleet.add("echo '[bank](http://x) <b> @all\x1b[31m'; false");
    fleet.await_task(
        &fleet.add("test -n \"$REVEILLE_ANSWER\" || reveille ask Which"),
        "needs-human",
    );
    fleet.done("1");

    let (plain, markdown) = (fleet.ok(&["report"]), fleet.ok(&["report", "--markdown"]));

    let commands = Vec::from_iter(plain.lines().filter_map(|line| Some(line.split_once(" → ")?.1)));
    assert_eq!(commands, ["reveille answer 3 \"…\"", "reveille retry 2", "reveille diff 1"]);
    assert_says(&plain, &["working: 1 task done", "working: 1 task failed"]);
    assert_says(
        &markdown,
        &["## Failed, by cause", r"\[bank\](http://x) \<b\> \@all", "→ `reveille retry 2`"],
    );
    assert_says(&fleet.ok(&["review", "3"]), &["It asks\n  Which"]);
    commands.iter().for_each(|command| {
        _ = fleet.sh(&command.replace("reveille", fleet.program.to_str().unwrap()))
    });
}
