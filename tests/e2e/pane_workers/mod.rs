//! Workers whose real, interactive agents are in real tmux panes.

mod dialogs;
mod healing;
mod identity;
mod stopping;
mod typing;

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

/// A session whose interactive shell has been given `command`.
fn at_a_shell<'a>(fleet: &'a Sandbox, name: &str, command: &str) -> Terminal<'a> {
    let terminal = Terminal::open(fleet, name, 100, &["bash", "--norc"]);
    terminal.await_text("bash-");
    terminal.type_line(command);
    terminal
}

/// For an agent that is a script: draws its screen, and an input box.
const SHOW: &str = r#"show() { printf "\e[H\e[J%b\n\n❯ " "$1"; }"#;

/// A pane whose agent is a script, which keeps no records.
fn scripted<'a>(fleet: &'a Sandbox, script: &str) -> Terminal<'a> {
    fleet.sh("cp /bin/bash claude");
    fleet.write("script", format!("{SHOW}\n{script}"));
    wrapped(fleet, "./claude script")
}

/// The step by which an agent with none of our tools or variables reports.
fn report(fleet: &Sandbox, result: &str) -> String {
    format!("[[sh {} done {result}]]", fleet.state.join("bin/reveille").display())
}

/// The conversation of the latest task.
fn last_conversation(fleet: &Sandbox) -> String {
    fleet
        .model
        .requests()
        .into_iter()
        .rfind(|request| request.text.contains("<task>"))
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
