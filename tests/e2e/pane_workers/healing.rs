//! Faults of an agent in a pane, and their remedies.

use super::*;

#[test]
fn a_403_in_a_pane_is_healed_there_with_its_conversation_and_the_task_finishes() {
    let fleet = made("");
    let id = fleet.add(&format!("[[sh echo once >> ledger; {WAITS}]] [[done]]"));
    fleet.await_file("tool");
    let pane =
        || own_pane(&fleet).tmux(&["display-message", "-p", "-t", "reveille-w", "#{pane_id}"]);
    let (old, before) = (fleet.agent("w"), pane());
    stale_until_relaunch(&fleet, old);

    fleet.write("go", "");

    fleet.done(&id);
    assert_eq!((fleet.read("ledger").as_str(), pane()), ("once\n", before));
    assert!(!old.is_alive());
    assert_eq!(
        (fleet.events("agent.killed").len(), fleet.await_events("worker.healed", 1).len()),
        (1, 1)
    );
}

#[test]
fn an_agent_that_shows_or_says_a_banner_is_never_killed_and_gets_its_next_task() {
    let fleet = made("confirm_after = \"0s\"\nfinish = \"turn\"");
    let agent = fleet.agent("w");
    fleet.write("outage.md", "Its banner was\n`Please run /login · API Error: 403 Request not allowed`.\nPlease run /login\nInvalid API key\n");

    for words in [
        "Not logged in · Please run /login",
        "You've hit your 5-hour limit · resets 5:21am (UTC)",
        "Prompt is too long",
    ] {
        assert_eq!(fleet.done(&fleet.add(&format!("[[sh cat outage.md]] [[say {words}]]"))), words);
    }

    fleet.done(&fleet.add("[[done]]"));
    assert!(agent.is_alive() && fleet.events("worker.fault").is_empty());
}

#[test]
fn an_agent_that_is_adopted_logged_out_is_healed_in_its_shell_by_the_users_command() {
    let fleet = sandbox().with_agent("claude", true);
    let terminal = wrapped(&fleet, INTERACTIVE);
    let sight = await_pane(&fleet, "idle");
    let stale = Process::with_pid(sight["process"]["pid"].as_u64().unwrap() as u32).unwrap();
    fleet.ok(&[
        "pane",
        "tell",
        "fleet",
        "Remember the heron. [[say Noted.]]",
        "--tmux-socket",
        "test",
    ]);
    terminal.await_text("● Noted.");
    await_pane(&fleet, "idle");
    stale_until_relaunch(&fleet, stale);
    fleet.ok(&["pane", "tell", "fleet", "Still there?", "--tmux-socket", "test"]);
    until("its records show it", || {
        pane_state(&fleet)["state"] == "auth-dead" && pane_state(&fleet)["certain"] == true
    });

    fleet.up(&format!(
        "{PANE}{ADOPT}relaunch = \"echo > relaunched; {INTERACTIVE} --resume {{conversation}}\""
    ));

    fleet.await_events("worker.healed", 1);
    assert!(!stale.is_alive() && fleet.path("relaunched").exists());
    assert!(
        fleet.model.requests().iter().any(|request| request.text.contains("the heron")
            && request.text.contains("Reveille checking"))
    );
}

#[test]
fn a_login_that_is_gone_in_a_pane_is_given_up_on_and_its_messages_are_logged_as_waiting() {
    let fleet = made(&format!("max_relaunches = 1\n{NOTIFY}"));
    fleet.model.fail(Fault::Forbidden);
    let id = fleet.add("[[done]]");
    fleet.await_worker("w", "gave-up");
    fleet.ok(&["tell", "w", "anyone there?"]);

    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["403", "ops", "/login"]);
    assert_says(text(&fleet.events("message.delayed")[0]["message"]), &["gave-up"]);
    assert_eq!((fleet.events("agent.started").len(), fleet.run(&["doctor"]).code), (2, 1));
    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    fleet.done(&id);
}

#[test]
fn a_dead_shell_a_dead_pane_and_a_lost_server_each_get_the_conversation_back() {
    let fleet = sandbox().with_agent("claude", true);
    let terminal = wrapped(&fleet, INTERACTIVE);
    adopt(&fleet, "cooldown = \"0s\"");
    fleet.done(&fleet.add(&format!("Remember the heron. {}", report(&fleet, "first"))));
    let survives = |remains: &'static str| {
        let deaths = fleet.events("agent.exited").len();
        move |fleet: &Sandbox| {
            assert_says(
                text(&fleet.await_events("agent.exited", deaths + 1)[deaths]["message"]),
                &[remains],
            );
            fleet.done(&fleet.add("[[done]]"));
            assert!(last_conversation(fleet).contains("the heron"));
        }
    };

    let check = survives("at a shell");
    fleet.agent("w").signal(Signal::KILL);
    check(&fleet);

    let check = survives("tmux server");
    terminal.tmux(&["kill-server"]);
    check(&fleet);

    let check = survives("pane is dead");
    fleet.agent("w").signal(Signal::KILL);
    check(&fleet);
}

#[test]
fn a_hung_tmux_is_unknown_reaches_a_person_and_kills_nothing() {
    let fleet = made(&format!("escalate_after = \"1s\"\nstall_after = \"20s\"\n{NOTIFY}"));
    let agent = fleet.agent("w");
    fleet.await_worker("w", "idle");
    let server = Process::with_pid(
        own_pane(&fleet).tmux(&["display-message", "-p", "#{pid}"]).trim().parse().unwrap(),
    )
    .unwrap();
    server.signal(Signal::STOP);

    fleet.await_worker("w", "unknown");

    let id = fleet.add("[[done]]");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["tmux did not answer"]);
    assert_eq!(fleet.run(&["doctor"]).code, 1);
    server.signal(Signal::CONT);
    fleet.done(&id);
    assert!(agent.is_alive());
}

#[test]
fn a_hang_in_a_pane_is_interrupted_and_a_full_context_is_compacted() {
    let fleet = made("stall_after = \"6s\"\nenv = { DISABLE_AUTO_COMPACT = \"1\" }");
    let (agent, mut hung) = (fleet.agent("w"), false);
    fleet.model.fail_when(move |request| match request.text.as_str() {
        text if text.contains("Write the title")
            || text.contains("Do NOT call any tools")
            || text.contains("is under way") =>
        {
            None
        }
        _ if !std::mem::replace(&mut hung, true) => Some(Fault::Hang),
        text => text.contains("bulk\n").then_some(Fault::ContextFull),
    });

    fleet.done(&fleet.add("[[sh true]] [[sh true]] [[sh echo bu''lk]] [[done]]"));

    let remedies: Vec<Value> =
        fleet.events("worker.remedy").iter().map(|event| event["message"].clone()).collect();
    assert_eq!(
        remedies,
        ["interrupting the turn, to retry in place", "compacting the conversation"]
    );
    assert!(agent.is_alive());
}

/// These agents keep no records that we read, so a probe turn is what settles a banner.
fn works_and_heals(agent: &str, args: &str) {
    let fleet = sandbox().with_agent(agent, true);
    fleet.up(&format!("[worker.w]\nagent = {agent:?}\ndriver = \"pane\"\ntmux_socket = \"test\"\nconfirm_after = \"4s\"\nargs = [{args}]"));
    assert_eq!(
        fleet.done(&fleet.add(&format!("Remember the heron. {}", report(&fleet, "first")))),
        "first"
    );
    let old = fleet.agent("w");

    let mut once = true;
    fleet.model.fail_when(move |request| {
        (request.text.contains("a flicker") && std::mem::take(&mut once))
            .then_some(Fault::Forbidden)
    });
    fleet.ok(&["tell", "w", "a flicker"]);
    until("a probe has been answered", || {
        fleet.model.heard("Reveille checking") && fleet.worker("w")["state"] == "idle"
    });
    // One that is still starting may ignore its first message, which is a fault of another kind.
    assert!(
        old.is_alive()
            && fleet.events("worker.fault").iter().all(|fault| fault["cause"] != "login")
    );

    stale_until_relaunch(&fleet, old);
    let first_refusal = fleet.model.requests().len();
    assert_eq!(fleet.done(&fleet.add(&report(&fleet, "second"))), "second");
    let killed = time(&fleet.events("agent.killed")[0]["at"]);
    assert!(
        killed >= fleet.model.requests()[first_refusal].at + Duration::from_secs(4),
        "a fault from a screen must last"
    );
    assert!(
        fleet
            .model
            .requests()
            .iter()
            .any(|request| request.at > killed && request.text.contains("the heron"))
    );
}

#[test]
fn codex_works_and_heals_in_a_pane() {
    works_and_heals("codex", "");
}

#[test]
#[ignore = "it is slow, and scripts/conformance runs it"]
fn gemini_works_and_heals_in_a_pane() {
    works_and_heals("gemini", "\"--yolo\"");
}

#[test]
#[ignore = "it is slow, and scripts/conformance runs it"]
fn opencode_works_and_heals_in_a_pane() {
    works_and_heals("opencode", "");
}

#[test]
fn in_a_pane_a_long_tool_is_no_stall_and_a_late_process_does_not_hide_one() {
    let fleet = made("stall_after = \"4s\"");
    let mut hung = false;
    fleet.model.fail_when(move |request| {
        (request.text.contains("waited\n") && !std::mem::replace(&mut hung, true))
            .then_some(Fault::Hang)
    });
    let id = fleet.add(&format!("[[background {WAITS}]] [[sh sleep 9; echo wai''ted]] [[done]]"));

    fleet.done(&id);

    assert_eq!(remedies(&fleet), ["interrupting the turn, to retry in place"]);
    assert!(fleet.model.heard("waited\n"));
}

#[test]
fn a_heal_keeps_the_persons_flags_and_draft_and_does_not_repeat_their_first_prompt() {
    let fleet = sandbox().with_agent("claude", true);
    let flags = "--permission-mode default --append-system-prompt-file role";
    fleet.write("role", "You like herons.");
    let command = format!(
        "PS1='work: '; claude {flags} 'Opening words. [[say Noted.]]' --allowedTools 'Bash(touch:*)'"
    );
    let terminal = at_a_shell(&fleet, "fleet", &command);
    terminal.await_text("● Noted.");
    fleet.up(&format!("{}{ADOPT}", PANE.split("args").next().unwrap()));
    fleet.await_worker("w", "idle");
    let old = fleet.agent("w");
    terminal.type_text("my own thought");
    fleet.await_worker("w", "needs-input");

    fleet.ok(&["restart", "w"]);

    fleet.await_events("agent.started", 2);
    assert_eq!(fleet.await_worker("w", "needs-input")["hold"]["kind"], "in-use");
    assert!(!old.is_alive() && pane_state(&fleet)["typed"] == "my own thought");
    terminal.press("C-u");
    let id = fleet.add(&format!("[[sh touch allowed]] {}", report(&fleet, "healed")));
    assert_eq!(fleet.done(&id), "healed");
    let requests = fleet.model.requests();
    let last = requests.iter().rfind(|request| request.text.contains("Recorded.")).unwrap();
    assert_says(&last.text, &["a worker in a fleet"]);
    assert_says(
        &fleet.read("../state/workers/w/role"),
        &["You like herons.", "a worker in a fleet"],
    );
    assert_says(
        &fleet.agent("w").program().args.join(" "),
        &["--permission-mode default", "Bash(touch:*)"],
    );
    assert!(fleet.path("allowed").exists());
    assert_eq!(last.text.matches("Opening words.").count(), 1);

    // A login that is found in the pane is no agent whose flags are to be kept.
    let healed = fleet.agent("w");
    fleet.ok(&["down"]);
    healed.signal(Signal::TERM);
    await_pane(&fleet, "dead-shell");
    let login = log_in(&fleet, &terminal, "until test -e go; do sleep 0.05; done");
    fleet.ok(&["up"]);
    until("it has been found", || fleet.worker("w")["agent_pid"] == login.pid);
    fleet.write("go", "");
    fleet.await_events("agent.started", 4);
    assert_says(&fleet.agent("w").program().args.join(" "), &["Bash(touch:*)"]);
}

/// Runs `claude auth login` at the pane's shell, with `script` in place of the real one.
fn log_in(fleet: &Sandbox, terminal: &Terminal, script: &str) -> Process {
    fleet.sh("cp /bin/bash claude");
    fleet.write("auth", format!("echo $$ > login; {script}; true"));
    terminal.type_line("./claude auth login");
    fleet.await_process("login")
}

#[test]
fn an_agent_that_a_person_restarts_after_it_was_given_up_on_is_taken_back_with_no_second_page() {
    let fleet = sandbox().with_agent("claude", true);
    let terminal = at_a_shell(&fleet, "fleet", INTERACTIVE);
    let old = adopt(&fleet, &format!("max_relaunches = 0\n{NOTIFY}"));
    fleet.model.fail(Fault::Forbidden);
    let id = fleet.add(&report(&fleet, "back"));
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["403"]);

    old.signal(Signal::TERM);
    fleet.await_events("agent.exited", 1);
    let why = fleet.ok(&["why", "w"]);
    assert_says(&why, &["403", "w has given up", "a person, or a probe"]);
    assert!(!why.contains("is trying"), "{why}");
    // It lasts for longer than the pane goes without a look.
    let login = log_in(&fleet, &terminal, "sleep 3");
    until("the login is over", || !login.is_alive());
    assert_eq!(fleet.events("agent.started").len(), 1);
    fleet.model.recover();
    terminal.type_line(INTERACTIVE);

    assert_eq!(fleet.done(&id), "back");
    assert!(fleet.events("agent.killed").is_empty());
    assert!(notified(&fleet, 2).iter().all(|page| !text(&page["message"]).contains("exited")));
}
