//! The real program, run as a user runs it, with the real Claude Code against a model on loopback.
//!
//! A task's text scripts the model: see `crates/testkit/src/script.rs`. Tools that must last until a
//! test has looked wait for a file, so that no test depends on how fast the machine is.
#![allow(clippy::unwrap_used)]

mod agent_tools;
mod api_errors;
mod bad_input;
mod bad_night;
mod bug_reports;
mod chaos;
mod conformance;
mod crashes;
mod damage;
mod dashboards;
mod delivery;
mod doctor;
mod faults;
mod finishing;
mod followups;
mod frozen;
mod frozen_client;
mod frozen_fleet;
mod getting_started;
mod governance;
mod guardian;
mod harness;
mod holders;
mod hosts;
mod landing;
mod limits;
mod logins;
mod loops;
mod manual;
mod mcp;
mod messages;
mod migration;
mod models;
mod nights;
mod notifications;
mod outages;
mod pane_commands;
mod pane_workers;
mod plans;
mod projects;
mod queue;
mod restores;
mod retention;
mod schedules;
mod spending;
mod stalls;
mod steering;
mod takeovers;
mod trackers;
mod turns;
mod upgrades;
mod vendors;
mod wakes;
mod walls;
mod worktrees;

use std::time::{Duration, SystemTime};

use reveille_testkit::Sandbox;
use serde_json::Value;

/// Ends a worker's table, so that keys can be added after it.
const CLAUDE: &str = "[worker.w]\nagent = \"claude\"\nargs = [\"--allowedTools\", \"Bash\"]\n";
/// A worker whose tasks are shell scripts.
const SHELL: &str = "[worker.w]\nagent = \"command\"\ncommand = [\"bash\"]\n";
/// Appends each notification to the file `notified`.
const NOTIFY: &str = "[notify]\nowner = \"ops\"\ncommand = [\"sh\", \"-c\", \"cat >> notified\"]\n";
/// A command that writes its process id to `tool`, and lasts until there is a file `go`.
const WAITS: &str = "echo $$ > tool; until test -e go; do sleep 0.05; done";

/// `REVEILLE_TEST_PROGRAM` is the absolute path of another build to test, such as an installed one.
fn program() -> std::path::PathBuf {
    std::env::var_os("REVEILLE_TEST_PROGRAM")
        .unwrap_or(env!("CARGO_BIN_EXE_reveille").into())
        .into()
}

fn sandbox() -> Sandbox {
    Sandbox::new(program())
}

fn with_api_key() -> Sandbox {
    let mut sandbox = sandbox().with_claude();
    sandbox.set("ANTHROPIC_API_KEY", "sk-ant-made-up");
    sandbox
}

fn with_subscription() -> Sandbox {
    let mut sandbox = sandbox().with_claude();
    sandbox.set("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-made-up");
    sandbox
}

/// One Claude Code worker named `w`, with `more` after its table.
fn claude(more: &str) -> Sandbox {
    let sandbox = with_api_key();
    sandbox.up(&format!("{CLAUDE}{more}"));
    sandbox
}

fn shell(more: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.up(&format!("{SHELL}{more}"));
    sandbox
}

/// Waits for a [`WAITS`] tool, and for Claude Code to have saved the call, which it does a moment late.
#[track_caller]
fn saved_tool(sandbox: &Sandbox) -> reveille_testkit::Process {
    let search = ["-rq", r#""type":"tool_use".*> tool;"#, "../home/.claude/projects"];
    let tool = sandbox.await_process("tool");
    reveille_testkit::until("the call is saved", || {
        sandbox.program_command("grep").args(search).status().unwrap().success()
    });
    tool
}

/// Whether a worker's holder has taken a report, which it does with no daemon too.
fn holds_a_report(sandbox: &Sandbox) -> bool {
    let workers = sandbox.state.join("workers").read_dir().unwrap().flatten();
    let mut journals = workers.flat_map(|dir| std::fs::read_to_string(dir.path().join("journal")));
    journals.any(|journal| journal.contains(r#""entry":{"report":"#))
}

/// Waits until `count` notifications have been delivered and logged, and returns all that have.
#[track_caller]
fn notified(sandbox: &Sandbox, count: usize) -> Vec<Value> {
    sandbox.await_events("notification.sent", count);
    sandbox.read("notified").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn time(value: &Value) -> SystemTime {
    let time: reveille_core::Timestamp = serde_json::from_value(value.clone()).unwrap();
    SystemTime::UNIX_EPOCH + time.since(Default::default())
}

/// Seconds since the epoch, this far from now.
fn epoch_in(seconds: i64) -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().saturating_add_signed(seconds)
}

fn at_epoch(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

#[track_caller]
fn assert_says(haystack: &str, needles: &[&str]) {
    needles
        .iter()
        .for_each(|needle| assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}"));
}

/// The interactive Claude Code, allowed to run commands.
const INTERACTIVE: &str = "claude --permission-mode default --allowedTools Bash";

/// A pane named `fleet` that runs `command` as the fleet of the outage did: under two shells, the
/// inner of which stays when it exits.
fn wrapped<'a>(sandbox: &'a Sandbox, command: &str) -> reveille_testkit::Terminal<'a> {
    let inner = format!("bash --norc -c \"{command}; exec bash --norc\"; true");
    reveille_testkit::Terminal::open(sandbox, "fleet", 100, &["sh", "-c", &inner])
}

/// `pane state fleet`, as JSON.
fn pane_state(sandbox: &Sandbox) -> Value {
    sandbox.json(&["pane", "state", "fleet", "--tmux-socket", "test"])
}

#[track_caller]
fn await_pane(sandbox: &Sandbox, state: &str) -> Value {
    reveille_testkit::eventually(&format!("the pane is {state}"), || {
        Some(pane_state(sandbox)).filter(|sight| sight["state"] == state)
    })
}

/// The remedies that have been logged, in order.
fn remedies(sandbox: &Sandbox) -> Vec<String> {
    sandbox.events("worker.remedy").iter().map(|event| text(&event["message"]).to_owned()).collect()
}

/// If this test is not yet in a mount namespace of its own, runs it in one, which must pass.
fn has_own_mounts() -> bool {
    let mut unshare = std::process::Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--mount"]);
    runs_again_under(unshare)
}

/// Whether this is the run of the test that `again` has started. If not, that run must pass.
fn runs_again_under(mut again: std::process::Command) -> bool {
    const INSIDE: &str = "REVEILLE_TEST_RUNS_AGAIN";
    let inside = std::env::var_os(INSIDE).is_some();
    if !inside {
        again.arg(std::env::current_exe().unwrap());
        again.args(["--nocapture", "--exact", std::thread::current().name().unwrap()]);
        let ran = again.env(INSIDE, "1").output().unwrap();
        let printed = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert_says(&printed, &["ok. 1 passed"]);
        println!("{printed}");
    }
    inside
}

/// Puts the state directory on a small disk.
fn mount_state(sandbox: &Sandbox, mib: usize) {
    std::fs::create_dir(&sandbox.state).unwrap();
    let args = ["-t", "tmpfs", "-o", &format!("size={mib}m"), "tmpfs"];
    assert!(
        sandbox.program_command("mount").args(args).arg(&sandbox.state).status().unwrap().success()
    );
}

fn unmount_state(sandbox: &Sandbox) {
    assert!(
        sandbox
            .program_command("umount")
            .arg("--lazy")
            .arg(&sandbox.state)
            .status()
            .unwrap()
            .success()
    );
}

/// Runs a script in the repository `repo`.
#[track_caller]
fn in_repo(sandbox: &Sandbox, script: &str) -> String {
    sandbox.sh(&format!("cd repo; {script}"))
}

/// Runs git in `repo` until it succeeds, since each try at a landing there has git's locks for a moment.
#[track_caller]
fn git_between_landings(sandbox: &Sandbox, args: &[&str]) {
    reveille_testkit::until(&format!("git {args:?} succeeds"), || {
        sandbox.program_command("git").args(["-C", "repo"]).args(args).status().unwrap().success()
    });
}

/// Makes the repository `repo`, with one file on `main`.
fn with_repo(sandbox: Sandbox) -> Sandbox {
    make_repo(&sandbox, "repo");
    sandbox
}

#[track_caller]
fn make_repo(sandbox: &Sandbox, name: &str) {
    let identity = "git config user.name tester; git config user.email t@localhost";
    let commit = "echo first > shared; git add .; git commit -qm first";
    sandbox.sh(&format!("git init -qb main {name}; cd {name}; {identity}; {commit}"));
}

/// The files of a commit, in order and with spaces between them.
#[track_caller]
fn files(sandbox: &Sandbox, repo: &str, commit: &str) -> String {
    sandbox.sh(&format!("git -C {repo} ls-tree -r --name-only {commit}")).replace('\n', " ")
}

/// [`WAITS`], for a command that runs in another directory.
fn waits_here(sandbox: &Sandbox) -> String {
    format!("(cd {}; {WAITS})", sandbox.path("").display())
}

/// The agent, which is to be opened in a folder that has yet to be made. Claude Code is spared its
/// question about trust, since that goes back to "No, exit" if it is answered too quickly.
fn with_agent_to_open(agent: &str) -> Sandbox {
    let mut sandbox = sandbox().with_agent(agent, true);
    sandbox.set("CLAUDE_CODE_SANDBOXED", "1");
    sandbox
}

/// Has a person say something to the agent that is starting in a terminal, having trusted its folder
/// if it asks. Codex shows its input box before it asks, and Gemini CLI before it has its history, so
/// nothing is typed until the screen has the `history`.
#[track_caller]
fn talk_to_agent(
    sandbox: &Sandbox,
    terminal: &reveille_testkit::Terminal,
    history: &str,
    words: &str,
) {
    reveille_testkit::until("the model hears the person", || {
        let screen = terminal.screen();
        if screen.contains("› 1. Trust") {
            terminal.press("Enter");
        } else if screen.contains(history) && !screen.contains(words) {
            sandbox.run(&["pane", "tell", &terminal.name, words, "--tmux-socket", "test"]);
        }
        sandbox.model.heard(words)
    });
}
