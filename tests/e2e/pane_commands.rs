//! `pane state`, `pane classify` and `pane tell`, on real tmux and with no daemon.

use jiff::tz::TimeZone;
use reveille_agents::screen::Manifests;
use reveille_testkit::{Fault, Process, Ran, Sandbox, Signal, Terminal, until};

use crate::*;

const BANNER: &str = "Not logged in · Please run /login";

fn tell(fleet: &Sandbox, text: &str) -> Ran {
    Ran::of(
        &mut fleet.command(&["pane", "tell", "fleet", "-", "--tmux-socket", "test"]),
        text.as_bytes(),
    )
}

fn state_code(fleet: &Sandbox, target: &str) -> (i32, String) {
    let ran = fleet.run(&["pane", "state", target, "--tmux-socket", "test"]);
    (ran.code, ran.out.trim().to_owned())
}

fn claude_pane(fleet: &Sandbox) -> Terminal<'_> {
    let terminal = wrapped(fleet, INTERACTIVE);
    await_pane(fleet, "idle");
    terminal
}

fn process(sight: &Value) -> Process {
    Process::with_pid(sight["process"]["pid"].as_u64().unwrap().try_into().unwrap()).unwrap()
}

/// Has `sleep`, under another name, stand behind a screen.
fn impostor(fleet: &Sandbox, path: &str, screen: &str) -> String {
    std::fs::create_dir_all(fleet.path(path).parent().unwrap()).unwrap();
    assert!(fleet.program_command("cp").args(["/bin/sleep", path]).status().unwrap().success());
    fleet.write("screen", screen);
    format!("cat screen; {} 600", fleet.path(path).display())
}

#[test]
fn classify_prints_the_state_and_exits_with_its_code() {
    let fleet = sandbox();
    let screens =
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/agents/tests/screens");
    let cases = [
        ("claude/idle.report.60", 0),
        ("codex/working.tool.80", 0),
        ("gemini/needs-input.trust.200", 4),
        ("claude/rate-limited.usage.60", 6),
        ("opencode/auth-dead.403.80", 9),
        ("codex/context-full.too-long.60", 11),
        ("opencode/needs-input.text-field.120x100", 4),
        ("claude/unknown.bad-request.60x24", 125),
    ];
    for (name, code) in cases {
        let screen = std::fs::read_to_string(screens.join(format!("{name}.txt"))).unwrap();
        for saved in [screen.clone(), format!("\u{feff}{}", screen.replace('\n', "\r\n"))] {
            let ran = Ran::of(&mut fleet.command(&["pane", "classify"]), saved.as_bytes());
            assert_eq!(
                (ran.code, ran.out.trim()),
                (code, name.split(['/', '.']).nth(1).unwrap()),
                "{name}"
            );
        }
    }
    let evidence = Ran::of(
        &mut fleet.command(&["pane", "classify", "--agent", "claude", "--json"]),
        BANNER.as_bytes(),
    );
    assert_says(&evidence.out, &["\"rule\":\"not-logged-in\"", BANNER, "\"certain\":false"]);
}

#[test]
fn any_failure_of_the_classifier_itself_is_cannot_tell() {
    let fleet = sandbox();
    fleet.run(&["pane", "classify"]).fails(125, &["nothing on the screen"]);
    fleet.run(&["pane", "classify", "--agent", "cluade"]).fails(125, &["did you mean \"claude\"?"]);
    fleet.run(&["pane", "state"]).fails(125, &["TARGET"]);
    Ran::of(fleet.command(&["pane", "state", "fleet"]).env("PATH", "/nowhere"), b"")
        .fails(125, &["tmux cannot be run"]);

    let terminal = wrapped(&fleet, "true");
    let server = Process::with_pid(
        terminal.tmux(&["display-message", "-p", "#{pid}"]).trim().parse().unwrap(),
    )
    .unwrap();
    server.signal(Signal::STOP);
    fleet.run(&["pane", "state", "fleet", "--tmux-socket", "test"]).fails(125, &["did not answer"]);
}

#[test]
fn a_users_rules_are_read_from_their_config_directory() {
    let fleet = sandbox();
    std::fs::create_dir_all(fleet.path("../home/.config/reveille/screens")).unwrap();
    let rules = |state: &str| {
        let text = format!(
            "\u{feff}name = \"claude\"\r\n[[rule]]\r\nid = \"sso\"\r\nstate = {state:?}\r\nplace = \"banner\"\r\npattern = 'sso expired'"
        );
        fleet.write("../home/.config/reveille/screens/ours.toml", text);
        Ran::of(&mut fleet.command(&["pane", "classify"]), "⎿ SSO expired".as_bytes())
    };
    assert_eq!(rules("auth-dead").code, 9);
    rules("auth-daed").fails(125, &["ours.toml", "line 4"]);
}

#[test]
fn a_shell_a_dead_pane_and_no_pane_are_told_apart_and_never_typed_into() {
    let fleet = sandbox().with_agent("claude", true);
    assert_eq!(state_code(&fleet, "fleet"), (7, "absent".to_owned()));
    let terminal = claude_pane(&fleet);
    assert_eq!(
        [
            state_code(&fleet, "flee").0,
            state_code(&fleet, "fleet:7").0,
            state_code(&fleet, "%99").0
        ],
        [7; 3]
    );

    // Killed outright, it leaves its screen behind, and its name in the wrapper's arguments.
    process(&pane_state(&fleet)).signal(Signal::KILL);
    let shell = process(&await_pane(&fleet, "dead-shell"));
    tell(&fleet, "touch typed").fails(8, &["not sent"]);
    assert!(!terminal.screen().contains("touch typed"));
    assert_says(
        text(&fleet.events("message.refused")[0]["message"]),
        &["from tester to pane fleet", "dead-shell"],
    );

    terminal.tmux(&["set-option", "-g", "remain-on-exit", "on"]);
    // Typing `exit` would not do: the shell may have been left the terminal's answer to the agent's last query.
    shell.signal(Signal::KILL);
    await_pane(&fleet, "dead");
    assert_eq!(state_code(&fleet, "fleet").0, 5);
}

#[test]
fn an_agent_is_known_by_its_name_or_its_path_and_nothing_else_passes_for_one() {
    let idle = "● Done.\n\n❯ \n";
    let cases = [
        ("a/agy", idle, "idle"),
        ("a/claude.exe", idle, "idle"),
        ("share/claude/versions/2.1.29", idle, "idle"),
        ("a/node", idle, "idle"),
        ("a/node", "Listening on port 3000\n", "unknown"),
        ("a/vim", idle, "unknown"),
    ];
    for (path, screen, state) in cases {
        let fleet = sandbox();
        let _pane = wrapped(&fleet, &impostor(&fleet, path, screen));
        until("it is running", || {
            path.ends_with(pane_state(&fleet)["process"]["comm"].as_str().unwrap_or("nothing"))
        });
        assert_eq!(pane_state(&fleet)["state"], state, "{path}");
    }
}

#[test]
fn a_leftover_a_zombie_and_a_suspended_process_are_not_a_working_agent() {
    for path in ["a/node", "a/claude"] {
        let fleet = sandbox();
        let _pane =
            wrapped(&fleet, &format!("{} & echo > started", impostor(&fleet, path, "❯ \n")));
        fleet.await_file("started");
        await_pane(&fleet, "dead-shell");
    }
    let fleet = sandbox();
    let _pane = wrapped(&fleet, &impostor(&fleet, "a/claude", "❯ \n"));
    let agent = process(&await_pane(&fleet, "idle"));
    agent.signal(Signal::STOP);
    assert_eq!(await_pane(&fleet, "unknown")["rule"], "suspended");

    // A parent that is stopped cannot reap.
    let parent = Process::with_pid(agent.sample().unwrap().parent).unwrap();
    assert!(parent.signal(Signal::STOP));
    until("it has stopped", || parent.sample().unwrap().suspended);
    assert!(agent.signal(Signal::KILL));
    await_pane(&fleet, "dead-shell");
    assert_eq!(Process::with_pid(agent.pid), Some(agent));
}

#[test]
fn any_text_is_submitted_once_and_as_text() {
    let fleet = sandbox().with_agent("claude", true);
    let _pane = claude_pane(&fleet);
    let long = format!("first line\n{}last line", "filler; $(touch hacked)\n".repeat(300));
    let cases = [
        ("/clear", "] /clear"),
        ("!touch hacked;", "] !touch hacked;"),
        ("a\x1b[201~\r/exit\rb", "a\\u{1b}[201~\\r/exit\\rb"),
        (&long, &long),
    ];

    for (sent, heard) in cases {
        await_pane(&fleet, "idle");
        let ran = tell(&fleet, sent);
        assert_eq!(ran.code, 0, "{ran:?}");
        until("the model has it", || fleet.model.heard(heard));
    }

    until("one conversation has each once", || {
        fleet
            .model
            .requests()
            .iter()
            .any(|request| cases.iter().all(|(_, heard)| request.text.matches(heard).count() == 1))
    });
    assert!(!fleet.path("hacked").exists());
}

#[test]
fn nothing_is_typed_over_a_person_or_into_a_dialog() {
    let fleet = sandbox().with_agent("claude", true);
    let terminal = wrapped(&fleet, "claude --permission-mode default");
    await_pane(&fleet, "idle");
    terminal.type_text("half a thought");
    terminal.await_text("half a thought");
    tell(&fleet, "over").fails(4, &["unsent text"]);
    terminal.press("C-u");
    until("the box is empty", || pane_state(&fleet)["typed"] == "");

    terminal.tmux(&["copy-mode", "-t", "fleet"]);
    assert_eq!(pane_state(&fleet)["state"], "idle");
    tell(&fleet, "over").fails(4, &["copy mode"]);
    terminal.tmux(&["send-keys", "-t", "fleet", "-X", "cancel"]);

    assert_eq!(tell(&fleet, "[[sh touch allowed]]").code, 0);
    await_pane(&fleet, "needs-input");
    tell(&fleet, "over").fails(4, &["not sent"]);
    assert!(!fleet.path("allowed").exists() && !fleet.model.heard("] over"));
    assert_eq!(fleet.events("message.refused").len(), 3);
}

#[test]
fn a_banner_counts_only_if_the_agents_own_records_bear_it_out() {
    let fleet = sandbox().with_agent("claude", true);
    let terminal = claude_pane(&fleet);
    assert_eq!(tell(&fleet, &format!("[[say {BANNER}]]")).code, 0);
    until("it is contradicted", || pane_state(&fleet)["rule"] == "contradicted-by-records");
    assert_eq!(
        Ran::of(&mut fleet.command(&["pane", "classify"]), terminal.capture().as_bytes()).code,
        9,
        "the screen alone is fooled"
    );
    assert_eq!(state_code(&fleet, "fleet").0, 0);

    fleet.model.fail(Fault::Unauthorized);
    await_pane(&fleet, "idle");
    assert_eq!(tell(&fleet, "again").code, 0);

    until("it is confirmed", || {
        Some(pane_state(&fleet))
            .is_some_and(|sight| sight["state"] == "auth-dead" && sight["certain"] == true)
    });
    tell(&fleet, "more").fails(9, &[BANNER]);
}

#[test]
fn only_the_agents_own_current_banner_counts_in_a_live_pane() {
    let cases = [
        ("● Please run /login · API Error: 403 Request not allowed", 9),
        ("2026-03-01T04:10:00Z  mason  ::  Please run /login\n● Noted.\n\n❯ Please run /login", 0),
        (&format!("⎿  {:·<100}", "Invalid API key "), 9),
        ("● Read 429 files.", 0),
        ("  ⎿  5-hour limit reached ∙ resets 5:30am\n\n✻ Pondering… (esc to interrupt)", 0),
        (
            "  ⎿  You've hit your session limit · resets 8pm (America/New_York)\n\n✻ Worked for 3m\n  ⎿  ☐ Port it",
            6,
        ),
        ("  ⎿  Context limit reached · /compact or /clear to continue", 11),
    ];
    for (output, code) in cases {
        let fleet = sandbox();
        let screen =
            if output.contains('❯') { output.to_owned() } else { format!("{output}\n\n❯ ") };
        let _pane = wrapped(&fleet, &impostor(&fleet, "a/claude", &screen));
        until("it is running", || pane_state(&fleet)["agent"] == "claude");
        assert_eq!(state_code(&fleet, "fleet").0, code, "{output}");
    }
}

#[test]
fn refusals_that_recur_are_a_finding_at_the_third() {
    let fleet = sandbox();
    let _pane = wrapped(&fleet, &impostor(&fleet, "a/claude", &format!("⎿  {BANNER}\n\n❯ ")));
    await_pane(&fleet, "auth-dead");
    for _ in 0..3 {
        assert_eq!(fleet.finding("recurring-refusal"), None);
        tell(&fleet, "anyone?").fails(9, &["not sent"]);
    }
    assert_eq!(fleet.finding("recurring-refusal").unwrap()["subject"], "panes that are auth-dead");
}

#[test]
fn text_that_an_agent_is_slow_to_take_is_not_typed_again() {
    let fleet = sandbox();
    assert!(fleet.program_command("cp").args(["/bin/bash", "claude"]).status().unwrap().success());
    // It takes its line only at the second Enter, as one that is still starting does.
    fleet.write("slow", r#"printf '❯ '; read -r line; read -r; echo "$line" >> heard; printf '\n● OK\n\n❯ '; read -r"#);
    let _pane = wrapped(&fleet, "./claude slow");
    await_pane(&fleet, "idle");
    assert_eq!(tell(&fleet, "only once").code, 0);
    assert_eq!(fleet.await_file("heard").matches("only once").count(), 1);
}

#[test]
fn the_readers_keys_leave_the_real_geminis_limit_dialog_by_stop() {
    let fleet = sandbox().with_agent("gemini", true);
    let terminal = wrapped(&fleet, "gemini");
    await_pane(&fleet, "idle");
    fleet.model.fail(Fault::UsageLimit { reset: None });
    assert_eq!(tell(&fleet, "anything").code, 0);
    terminal.await_text("● 1. Keep trying");
    assert_eq!(pane_state(&fleet)["limited_model"], "pro");

    let reader = Manifests::default().reader("gemini").unwrap();
    let next = || reader.read(&terminal.capture(), Default::default(), || TimeZone::UTC).dismiss;
    for key in ["Down", "Enter"] {
        until("the reader asks for the next key", || next() == [key]);
        terminal.press(key);
    }

    until("the input box is back", || pane_state(&fleet)["typed"] == "");
    assert_eq!(next(), [""; 0]);
    until("the request has failed", || terminal.screen().contains("API Error"));
}

#[test]
fn an_error_that_no_rule_knows_ends_its_turn_as_a_fault_and_the_next_task_is_taken() {
    let fleet = sandbox().with_agent("codex", true);
    fleet.up("[worker.w]\nagent = \"codex\"\ndriver = \"pane\"\ntmux_socket = \"test\"\nfinish = \"turn\"");
    fleet.await_worker("w", "idle");
    fleet.model.fail(Fault::BadRequest);
    fleet.ok(&["tell", "w", "anything"]);
    until("the error is reported", || {
        let faults = fleet.events("worker.fault");
        faults.iter().any(|fault| fault.to_string().contains("no client has heard"))
    });

    fleet.model.recover();
    assert_eq!(fleet.done(&fleet.add("[[say Back at work.]]")), "Back at work.");
}
