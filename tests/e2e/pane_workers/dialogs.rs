//! Leaving a limit's menu or countdown.

use std::sync::{Arc, OnceLock};

use super::*;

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
fn a_limit_menu_that_does_not_go_at_one_escape_is_left_to_a_person() {
    let fleet = sandbox();
    assert!(fleet.program_command("cp").args(["/bin/dd", "claude"]).status().unwrap().success());
    fleet.write("menu", " What do you want to do?\n ❯ 1. Upgrade your plan\n   2. Stop and wait for limit to reset\n");
    let terminal = wrapped(&fleet, "cat menu; stty raw -echo; ./claude bs=1 of=keys");
    await_pane(&fleet, "rate-limited");
    terminal.tmux(&["copy-mode", "-t", "fleet"]);
    fleet.up(&format!("{PANE}{ADOPT}"));
    fleet.add("anything");
    fleet.await_events("account.closed", 1);
    assert_eq!(fleet.read("keys"), "");

    terminal.tmux(&["send-keys", "-X", "-t", "fleet", "cancel"]);

    until("it is left to a person", || {
        let worker = fleet.worker("w");
        let reason = worker["hold"]["reason"].as_str().unwrap_or_default();
        worker["state"] == "needs-input" && reason.contains("could not be left")
    });
    assert_eq!((fleet.read("keys").as_str(), fleet.events("account.closed").len()), ("\x1b", 1));
}

/// Replays Gemini CLI's limit dialog with these options, and writes down each key and each choice.
fn at_a_limit_dialog<'a>(fleet: &'a Sandbox, options: &str) -> Terminal<'a> {
    fleet.sh("cp /bin/bash gemini");
    let script = r#"stty -echo -icanon; at=0
        while true; do
            printf '\e[H\e[J╭──────────╮\n│ Usage limit reached for all Pro models. │\n│ │\n'
            for n in "${!options[@]}"; do
                test $n = $at && pointer=● || pointer=' '
                echo "│ $pointer $((n + 1)). ${options[n]} │"
            done
            echo ╰──────────╯
            read -rN1 key; test "$key" = $'\e' && read -rN2 key
            printf '%q ' "$key" >> keys
            case $key in '[B') at=$((at + 1));; '[A') at=$((at - 1));; $'\n') break;; esac
        done
        echo "${options[at]}" > chosen; show ''; cat >> keys"#;
    fleet.write("script", format!("{SHOW}\noptions=({options})\n{script}"));
    let terminal = wrapped(fleet, "./gemini script");
    terminal.await_text("╰");
    fleet.up(&format!("[worker.w]\nagent = 'gemini'\ncommand = ['./gemini']\ndriver = 'pane'\ntmux_socket = 'test'\nbackoff = '1h'\n{ADOPT}"));
    terminal
}

#[test]
fn a_limit_dialog_is_left_by_the_option_that_says_stop_wherever_that_is() {
    let fleet = sandbox();
    let _pane = at_a_limit_dialog(&fleet, "'Keep trying' 'Upgrade for higher limits' Stop");

    assert_eq!(fleet.await_worker("w", "rate-limited")["hold"]["kind"], "model-limit");

    assert_eq!(fleet.read("chosen"), "Stop\n");
    assert_eq!(fleet.read("keys"), r"\[B \[B $'\n' ");
}

#[test]
fn a_limit_dialog_with_no_harmless_option_gets_no_key() {
    let fleet = sandbox();
    let _pane = at_a_limit_dialog(&fleet, "'Use AI credits' 'Upgrade for higher limits'");

    assert_eq!(fleet.await_worker("w", "needs-input")["hold"]["kind"], "dialog");
    assert!(!fleet.path("keys").exists());
}
