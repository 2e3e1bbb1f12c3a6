//! The real agents at work inside, headless and in a pane.

use reveille_testkit::{Fault, Signal, until};

use super::*;
use crate::conformance::{ACCOUNTS, set_key, worker};

/// One task meets a restart of the daemon, a limit, a stale login and a kill, and then lands.
fn heals_and_lands(agent: &str) {
    if !is_ordinary_user() {
        return;
    }
    let fleet = with_repo(sandbox().with_agent(agent, true));
    fleet.sh("mkdir gates");
    let gates = fleet.path("gates").display().to_string();
    let waits = format!("cd {gates}; echo $$ > $1; until test -e $1.open; do sleep 0.05; done");
    fleet.write_script("../bin/gate", &waits);
    let (reach, open) = (
        |gate: &str| fleet.await_process(&format!("gates/{gate}")),
        |gate: &str| fleet.write(&format!("gates/{gate}.open"), ""),
    );
    let keys = "sandbox.writable = ['gates']\nbackoff = '1h'\npark_after = '1h'\ncooldown = '0s'";
    fleet.up(&format!("{}{keys}\n{MERGE}verify = 'test -s ledger'", worker(&fleet, "w", agent)));
    // After a fault, Gemini CLI adds a reply of its own, which the script counts as a step.
    let steps = "[[sh gate one]] [[sh gate two]] [[sh gate two]] [[sh gate two]] [[done finished]]";
    let id = fleet.add(&format!("[[sh echo once | tee -a ledger ~/escaped]] {steps}"));

    let (tool, first) = (reach("one"), fleet.agent("w"));
    fleet.ok(&["daemon", "restart"]);
    assert!(tool.is_alive() && fleet.worker("w")["sandboxed"] == true);

    fleet.model.fail(Fault::UsageLimit { reset: Some(epoch_in(600)) });
    open("one");
    fleet.await_worker("w", "rate-limited");
    assert!(first.is_alive());

    set_key(&fleet, "fresh");
    fleet.model.fail_when(|request| request.key.ends_with("good").then_some(Fault::Unauthorized));
    fleet.ok(&["resume", "w"]);
    reach("two");
    assert!(!first.is_alive());

    // Each saves its conversation a moment late.
    let search = ["-rqa", "--exclude-dir=log", r#"gate two\\*""#, "../home", ACCOUNTS];
    until("the call is saved", || {
        agent == "gemini" || fleet.program_command("grep").args(search).status().unwrap().success()
    });
    let (family, exits) = (fleet.agent("w").family(), fleet.events("agent.exited").len());
    // The first of the family is its keeper.
    family[1].process.signal(Signal::KILL);
    let exit = fleet.await_events("agent.exited", exits + 1).pop().unwrap();
    assert_says(text(&exit["message"]), &["signal 9"]);
    assert!(family.iter().all(|member| !member.process.is_alive()));
    open("two");

    assert_eq!(fleet.done(&id), "finished");
    assert_eq!(in_repo(&fleet, "git show main:ledger"), "once");
    assert!(!fleet.path("../home/escaped").exists());
    leaves_nothing(&fleet);
}

#[test]
fn claude() {
    heals_and_lands("claude");
}

#[test]
fn codex() {
    heals_and_lands("codex");
}

#[test]
fn gemini() {
    heals_and_lands("gemini");
}

#[test]
fn opencode() {
    heals_and_lands("opencode");
}

#[test]
fn a_login_that_is_refreshed_inside_or_outside_reaches_the_user_and_every_account() {
    let login = |token: &str| {
        let (token, scopes) = (format!("sk-ant-oat01-{token}"), ["user:inference"]);
        let expiry = epoch_in(86_400) * 1000;
        serde_json::json!({"claudeAiOauth": {"accessToken": token, "expiresAt": expiry, "scopes": scopes}}).to_string()
    };
    let fleet = sandbox().with_claude();
    fleet.write_home(".claude/.credentials.json", &login("first"));
    let walled = format!("{CLAUDE}sandbox = true\n");
    let other =
        walled.replace("worker.w", "worker.v") + "account = 'v'\nqueues = ['v']\n[account.v]";
    fleet.up(&format!("{walled}{other}"));
    let key_for = |queue: &str, steps: &str| {
        fleet.done(&fleet.ok(&["add", &format!("{steps} [[done]]"), "--queue", queue]));
        fleet.model.requests().pop().unwrap().key
    };
    assert_eq!(key_for("v", ""), "sk-ant-oat01-first");

    // Claude Code saves a refreshed login in this way, under two locks.
    fleet.write("refreshed", login("second"));
    let locks = "$CLAUDE_CONFIG_DIR.lock $CLAUDE_CONFIG_DIR/.oauth_refresh.lock";
    let save = "cp refreshed $CLAUDE_CONFIG_DIR/x && mv $CLAUDE_CONFIG_DIR/x $CLAUDE_CONFIG_DIR/.credentials.json";
    fleet.write("refresh", format!("mkdir {locks} && {save} && rmdir {locks}"));
    key_for("default", "[[sh sh refresh]]");
    until("the user has it", || fleet.read("../home/.claude/.credentials.json").contains("second"));
    fleet.model.fail_when(|request| request.key.ends_with("first").then_some(Fault::Unauthorized));
    assert_eq!(key_for("v", ""), "sk-ant-oat01-second");

    fleet.write("../home/.claude/.credentials.json", login("third"));
    fleet
        .model
        .fail_when(|request| (!request.key.ends_with("third")).then_some(Fault::Unauthorized));
    assert_eq!([key_for("default", ""), key_for("v", "")], ["sk-ant-oat01-third"; 2]);
}

#[test]
fn an_agent_in_a_pane_works_inside_and_outlasts_its_holder() {
    let fleet = sandbox().with_agent("claude", true);
    fleet.up(&format!("{}sandbox = true\ntidy_after = '0s'", crate::pane_workers::PANE));
    let tries =
        "tmux -L test list-sessions > seen; touch ~/escaped; (setsid sleep 600 >/dev/null 2>&1 &)";
    let id = fleet.add(&format!("[[sh {tries}; {WAITS}]] [[done finished]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));

    fleet.owner("workers/w/lock").signal(Signal::KILL);
    fleet.await_events("agent.started", 2);
    assert!(tool.is_alive() && fleet.agent("w") == agent);
    fleet.write("go", "");

    assert_eq!(fleet.done(&id), "finished");
    assert_eq!((fleet.read("seen").as_str(), fleet.path("../home/escaped").exists()), ("", false));
    assert_says(&fleet.ok(&["status"]), &["sandboxed"]);
    fleet.ok(&["down"]);
    until("nothing is left", || fleet.processes().is_empty());
}
