//! Typing into a pane that a person may be using.

use super::*;

#[test]
fn a_dialog_is_left_to_a_person_who_is_told_and_can_attach() {
    let fleet = sandbox().with_agent("claude", false);
    fleet.up(&format!("{PANE}park_after = \"0s\"\n{NOTIFY}"));
    let id = fleet.add("[[done]]");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["dialog", "reveille attach w"]);
    assert_eq!(fleet.worker("w")["state"], "needs-input");

    let window = Terminal::run(&fleet, &["attach", "w"]);
    window.await_text("Trust this folder?");
    // The dialog ignores keys for a moment after it opens. Unlike Down, this key does not wrap round.
    until("the other choice is picked", || {
        window.press("NPage");
        window.screen().contains("❯ Yes")
    });
    window.press("Enter");

    fleet.done(&id);
}

#[test]
fn work_waits_while_a_person_is_typing() {
    let fleet = made("");
    let terminal = own_pane(&fleet);
    fleet.await_worker("w", "idle");
    terminal.type_text("my own thought");
    terminal.await_text("my own thought");
    let id = fleet.add("[[done]]");

    assert_eq!(fleet.await_worker("w", "needs-input")["hold"]["kind"], "in-use");
    assert!(!terminal.screen().contains("[reveille"));
    terminal.press("Enter");

    fleet.done(&id);
    assert!(fleet.model.heard("my own thought\n"));
}

#[test]
fn neither_an_old_banner_nor_silence_passes_for_a_slow_agents_answer() {
    let fleet = sandbox();
    let _pane = scripted(&fleet, "old='⎿  Not logged in · Please run /login'; show \"$old\"; read -r probe
         show \"$old\"; sleep 3; show \"$old\\n\\n❯ $probe\"; sleep 3; show \"❯ $probe\\n\\n● At last.\"; read -r");
    await_pane(&fleet, "auth-dead");

    fleet.up(&format!("{PANE}{ADOPT}confirm_after = '0s'"));

    assert_eq!(fleet.await_events("turn.ended", 1)[0]["outcome"], "completed");
    assert_says(&fleet.ok(&["logs", "w"]), &["agent  At last."]);
}

#[test]
fn a_role_that_could_not_be_typed_is_typed_at_the_next_try() {
    let fleet = sandbox();
    let _pane = scripted(&fleet, "stty -echo; show ''; read -rd :; stty echo; cat > heard");
    adopt(&fleet, "backoff = '10ms'\ninstructions = 'You mend clocks.'");

    fleet.add("Wind the clock.");

    until("it has its task", || fleet.read("heard").contains("Wind the clock."));
    assert_says(text(&fleet.events("worker.fault")[0]["message"]), &["did not appear"]);
    assert_says(&fleet.read("heard"), &["You mend clocks."]);
}

#[test]
fn our_own_text_that_turns_up_late_is_not_taken_for_a_persons() {
    let fleet = sandbox();
    let _pane = scripted(
        &fleet,
        "stty -echo -isig -icanon; show ''; until test -e go; do sleep 0.05; done
         head -c 17; cat > keys",
    );
    adopt(&fleet, "backoff = '1h'");
    fleet.add("Wind the clock.");
    fleet.await_worker("w", "retrying");

    fleet.write("go", "");

    until("it is cleared", || fleet.read("keys").ends_with("Act on this: \x03"));
}

#[test]
fn nothing_is_typed_into_a_resumed_agent_until_its_history_shows() {
    let fleet = sandbox();
    fleet.sh("cp /bin/bash gemini");
    fleet.write_script(
        "agent",
        &format!(
            "exec ./gemini -c '{SHOW}
        if test $1; then show; read -rt 3 early; echo \"$early\" > early; fi
        show \"✦ Earlier.\"; read -r; show \"✦ Now.\"; cat > heard' gemini \"$@\""
        ),
    );
    fleet.up(&format!(
        "{}command = ['./agent']",
        PANE.replace("claude", "gemini").split("args").next().unwrap()
    ));
    fleet.add("Wind the clock.");
    until("its conversation has begun", || fleet.path("heard").exists());

    fleet.agent("w").signal(Signal::KILL);

    assert_eq!(fleet.await_file("early"), "");
}

#[test]
fn attach_without_a_pane_shows_the_transcript_and_sends_typed_lines() {
    let fleet = claude("");
    let terminal = Terminal::run(&fleet, &["attach", "w"]);
    terminal.await_text("is sent to w");
    terminal.type_line("[[say Hello back.]]");
    terminal.await_text("agent  Hello back.");
    terminal.press("C-d");
    terminal.await_text("exit 0");
}

#[test]
fn a_pane_with_a_draft_leaves_a_task_to_a_worker_that_is_free() {
    let fleet = sandbox();
    let terminal = scripted(&fleet, "show ''; read -r");
    adopt(&fleet, "[worker.spare]\nagent = 'command'\ncommand = ['cat']");
    fleet.ok(&["pause", "spare"]);

    // The task comes before the draft can have been reported, or just after.
    terminal.type_text("my own thought");
    let id = fleet.add("for whoever can");
    fleet.await_worker("w", "needs-input");
    fleet.ok(&["resume", "spare"]);

    assert_eq!(fleet.done(&id), "for whoever can");
    assert!(terminal.screen().trim_end().ends_with("❯ my own thought"));
}

#[test]
fn a_relaunch_waits_for_a_persons_here_document_and_for_their_unfinished_line() {
    let fleet = sandbox().with_agent("claude", true);
    let terminal = at_a_shell(&fleet, "fleet", "cat > notes <<END");
    terminal.type_line("my notes");
    terminal.await_text("> my notes\n>");

    fleet.up(&format!("{PANE}{ADOPT}"));

    let id = fleet.add("[[done]]");
    let hold = &fleet.await_worker("w", "needs-input")["hold"];
    assert_says(text(&hold["reason"]), &["not at an empty prompt"]);
    assert!(fleet.events("worker.state").iter().all(|event| event["state"] != "idle"));
    terminal.type_text("END\necho mine > line");
    assert_eq!(fleet.await_file("notes"), "my notes");
    terminal.press("Enter");
    fleet.done(&id);
    assert_eq!(fleet.read("line"), "mine\n");
}
