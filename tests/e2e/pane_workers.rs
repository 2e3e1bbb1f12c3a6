//! Workers whose real, interactive agents are in real tmux panes.

use std::sync::{Arc, OnceLock};

use reveille_testkit::{Fault, Process, Sandbox, Signal, Terminal, until};

use crate::*;

pub(crate) const PANE: &str = "[worker.w]\nagent = \"claude\"\ndriver = \"pane\"\ntmux_socket = \"test\"\n\
                    args = [\"--permission-mode\", \"default\", \"--allowedTools\", \"Bash\"]\n";
const ADOPT: &str = "pane = \"fleet:0.0\"\n";

fn made(more: &str) -> Sandbox {
    let fleet = sandbox().with_agent("claude", true);
    fleet.up(&format!("{PANE}{more}"));
    fleet
}

fn own_pane(fleet: &Sandbox) -> Terminal<'_> {
    Terminal::existing(fleet, "reveille-w")
}

/// Adopts an agent that was started by hand, and returns its process.
fn adopt(fleet: &Sandbox, more: &str) -> Process {
    let pid = await_pane(fleet, "idle")["process"]["pid"].clone();
    fleet.up(&format!("{PANE}{ADOPT}{more}"));
    assert_eq!(fleet.await_worker("w", "idle")["agent_pid"], pid);
    fleet.agent("w")
}

/// For an agent that is a script: draws its screen, and an input box.
const SHOW: &str = r#"show() { printf "\e[H\e[J%b\n\n❯ " "$1"; }"#;

/// A pane whose agent is a script, which keeps no records.
fn scripted<'a>(fleet: &'a Sandbox, script: &str) -> Terminal<'a> {
    sh(fleet, "cp /bin/bash claude");
    fleet.write("script", format!("{SHOW}\n{script}"));
    wrapped(fleet, "./claude script")
}

/// The step by which an agent with none of our tools or variables reports.
fn report(fleet: &Sandbox, result: &str) -> String {
    format!("[[sh {} done {result}]]", fleet.state.join("bin/reveille").display())
}

/// The conversation in which a task was last reported on.
fn last_conversation(fleet: &Sandbox) -> String {
    fleet
        .model
        .requests()
        .into_iter()
        .rfind(|request| request.text.contains("Recorded."))
        .unwrap()
        .text
}

/// Refuses every request until an agent other than `stale` is the worker's.
fn stale_until_relaunch(fleet: &Sandbox, stale: Process) {
    fleet.model.fail_when(move |_| stale.is_alive().then_some(Fault::Forbidden));
}

#[test]
fn a_pane_takes_tasks_by_hooks_of_its_own_and_is_gone_after_down() {
    let fleet = made("instructions = \"You mend clocks.\"\nenv = { SECRET = \"hush\" }");
    let agent = fleet.agent("w");
    let ids = [
        "[[done by tool]]",
        "[[sh reveille done \"by command $SECRET\"]]",
        "[[ask Well?]] [[done answered]]",
    ]
    .map(|text| fleet.add(text));
    fleet.await_task(&ids[2], "needs-human");
    fleet.ok(&["daemon", "restart"]);
    fleet.ok(&["answer", &ids[2], "Yes."]);

    assert_eq!(ids.map(|id| fleet.done(&id)), ["by tool", "by command hush", "answered"]);
    assert_eq!(fleet.agent("w"), agent);
    assert!(
        fleet.model.requests().iter().any(|request| request.system.contains("You mend clocks."))
    );
    assert_says(
        &std::fs::read_to_string(fleet.state.join("workers/w/hooks")).unwrap(),
        &["UserPromptSubmit", "Stop"],
    );
    assert!(!fleet.read("../home/.claude/settings.json").contains("hooks"));
    assert!(!own_pane(&fleet).tmux(&["show-environment", "-g"]).contains("hush"));
    assert_says(&fleet.ok(&["logs", "w"]), &["tool   Bash: reveille done"]);
    fleet.ok(&["down"]);
    until("nothing is left", || fleet.processes().is_empty());
}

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
fn a_limit_in_a_pane_sheds_its_task_cancels_the_countdown_and_brings_the_worker_back() {
    let fleet = made("[worker.spare]\nagent = \"command\"\ncommand = [\"cat\"]");
    fleet.ok(&["pause", "spare"]);
    let (agent, reset) = (fleet.agent("w"), Arc::new(OnceLock::new()));
    let window = reset.clone();
    fleet.model.fail_when(move |request| {
        let reset = *window.get_or_init(|| epoch_in(15));
        (request.at < at_epoch(reset)).then_some(Fault::UsageLimit { reset: Some(reset) })
    });
    let shed = fleet.add("for whoever can");
    assert_eq!(
        time(&fleet.await_worker("w", "rate-limited")["hold"]["wakes_at"]),
        at_epoch(*reset.get().unwrap())
    );
    assert!(!own_pane(&fleet).screen().contains("Continuing automatically"));

    fleet.ok(&["resume", "spare"]);

    assert_eq!(fleet.done(&shed), "for whoever can");
    fleet.done(&fleet.ok(&["add", "[[done]]", "--worker", "w"]));
    assert!(agent.is_alive() && fleet.events("account.closed").len() == 1);
}

#[test]
fn the_limit_menu_is_left_by_escape_and_never_by_enter() {
    let fleet = sandbox();
    assert!(fleet.program_command("cp").args(["/bin/dd", "claude"]).status().unwrap().success());
    fleet.write("menu", " What do you want to do?\n ❯ 1. Upgrade your plan\n   2. Stop and wait for limit to reset\n");
    let _pane = wrapped(&fleet, "cat menu; stty raw -echo; ./claude bs=1 of=keys");
    await_pane(&fleet, "rate-limited");
    fleet.up(&format!("{PANE}{ADOPT}"));
    fleet.add("anything");

    fleet.await_events("account.closed", 2);

    let keys = fleet.read("keys");
    assert!(!keys.is_empty() && keys.chars().all(|key| key == '\x1b'), "{keys:?}");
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
fn an_adopted_agent_is_not_restarted_takes_tasks_and_outlives_down() {
    let fleet = sandbox().with_agent("claude", true);
    let _pane = wrapped(&fleet, INTERACTIVE);
    let agent = adopt(&fleet, "instructions = \"You mend clocks.\"");

    assert_eq!(fleet.done(&fleet.add(&report(&fleet, "adopted"))), "adopted");

    assert!(
        fleet.model.heard("You mend clocks.") && fleet.model.heard("bin/reveille done \"summary\"")
    );
    fleet.ok(&["down", "--now"]);
    assert!(agent.is_alive());
}

/// Starts a task that runs until it is stopped, and returns its tool.
fn runaway(fleet: &Sandbox) -> Process {
    fleet.add(&format!("[[sh {WAITS}]]"));
    fleet.await_process("tool")
}

/// Leaves the pane with nothing of Reveille's to drive it.
fn lose_the_bridge(fleet: &Sandbox) {
    let holder = fleet.owner("workers/w/lock");
    fleet.crash();
    holder.signal(Signal::TERM);
    until("the holder has gone", || !holder.is_alive());
}

#[test]
fn down_now_stops_the_task_of_an_adopted_agent_and_leaves_the_agent() {
    let fleet = sandbox().with_agent("claude", true);
    let _pane = wrapped(&fleet, INTERACTIVE);
    let (agent, tool) = (adopt(&fleet, ""), runaway(&fleet));

    fleet.ok(&["down", "--now"]);

    until("the tool has ended", || !tool.is_alive());
    assert!(agent.is_alive());
}

#[test]
fn with_no_bridge_an_adopted_agent_is_interrupted() {
    let fleet = sandbox().with_agent("claude", true);
    let _pane = wrapped(&fleet, INTERACTIVE);
    let (agent, tool) = (adopt(&fleet, ""), runaway(&fleet));
    lose_the_bridge(&fleet);
    assert!(tool.is_alive());

    reveille_panes::stop_agent(&fleet.state.join("workers/w"));

    until("the tool has ended", || !tool.is_alive());
    assert!(agent.is_alive());
}

#[test]
fn with_no_bridge_a_pane_of_ours_is_closed() {
    let fleet = made("");
    let tool = runaway(&fleet);
    lose_the_bridge(&fleet);
    assert!(tool.is_alive());

    reveille_panes::stop_agent(&fleet.state.join("workers/w"));

    until("nothing is left", || fleet.processes().is_empty());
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
fn a_pane_that_never_existed_is_named_and_not_made_up() {
    let fleet = sandbox().with_agent("claude", true);
    fleet.up(&format!("{PANE}{ADOPT}"));
    let worker = fleet.await_worker("w", "absent");
    assert_says(text(&worker["hold"]["reason"]), &["there is no pane fleet:0.0"]);
}

#[test]
fn down_ends_a_pane_of_ours_even_while_its_agent_is_dead() {
    let fleet = made("max_relaunches = 0");
    fleet.agent("w").signal(Signal::KILL);
    fleet.await_worker("w", "gave-up");
    fleet.ok(&["down"]);
    until("nothing is left", || fleet.processes().is_empty());
}

#[test]
fn a_killed_holder_takes_nothing_from_the_pane() {
    let fleet = made("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]] [[done]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));

    fleet.owner("workers/w/lock").signal(Signal::KILL);

    fleet.await_events("agent.started", 2);
    assert!(tool.is_alive() && fleet.agent("w") == agent);
    fleet.write("go", "");
    fleet.done(&id);
}

#[test]
fn a_killed_holder_with_no_journal_takes_nothing_from_the_pane() {
    let fleet = made("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]] [[done]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));
    let holder = fleet.owner("workers/w/lock");
    std::fs::write(fleet.state.join("workers/w/journal"), "").unwrap();

    holder.signal(Signal::KILL);

    fleet.await_events("agent.started", 2);
    assert!(tool.is_alive() && fleet.agent("w") == agent);
    fleet.write("go", "");
    fleet.done(&id);
}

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
fn cancelling_interrupts_a_pane_and_a_fresh_context_is_cleared() {
    let fleet = made("context = \"fresh\"");
    let id = fleet.add(&format!("first secret [[sh {WAITS}]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));

    fleet.ok(&["cancel", &id]);

    fleet.done(&fleet.add("[[done]]"));
    assert!(!tool.is_alive() && agent.is_alive());
    assert!(!last_conversation(&fleet).contains("first secret"));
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
    sh(&fleet, "cp /bin/bash gemini");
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
fn gemini_works_and_heals_in_a_pane() {
    works_and_heals("gemini", "\"--yolo\"");
}

#[test]
fn opencode_works_and_heals_in_a_pane() {
    works_and_heals("opencode", "");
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
