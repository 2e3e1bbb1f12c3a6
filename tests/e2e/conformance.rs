//! One suite for all four real agents.
//!
//! Each test returns what it saw, which must be its cell of the table in `docs/agents.md`.
//! `UPDATE_DOCS=1` writes the cell instead.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use reveille_testkit::{Fault, Signal, Terminal, eventually, until};

use crate::*;

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
/// A command that every agent is set up to ask about.
const GUARDED: &str = "touch needs-approval";
/// Where a sandboxed opencode has its conversations.
pub(crate) const ACCOUNTS: &str = "../state/sandboxes/accounts";

/// An attribute before a row is for its tests of Gemini CLI and opencode, which are slow to start.
macro_rules! suite {
    ($($(#[$if_slow:meta])? $test:ident: $row:literal,)+) => {
        $(mod $test {
            suite!(@each $test $row claude codex $(#[$if_slow])? gemini $(#[$if_slow])? opencode);
        })+
    };
    (@each $test:ident $row:literal $($(#[$attribute:meta])? $agent:ident)+) => {
        $(#[test]
        $(#[$attribute])?
        fn $agent() {
            super::check_cell($row, stringify!($agent), &super::$test(stringify!($agent)));
        })+
    };
}

suite! {
    tasks_share_a_process_and_not_a_conversation: "Tasks on one process, at version",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    a_task_reports_its_tokens_and_its_cost: "Usage",
    a_question_parks_and_the_answer_resumes: "A question, and its answer",
    a_permission_request_goes_to_a_person: "A permission request",
    a_message_in_mid_turn_interrupts_nothing: "A message in mid-turn is read",
    a_cancel_interrupts_and_the_process_lives_on: "Interrupt",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    what_a_task_leaves_running_is_ended: "Background work is ended",
    #[ignore = "walls::agents has the same heal, and scripts/conformance runs this"]
    a_killed_agent_resumes_its_conversation: "Kill and resume",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    a_conversation_that_is_gone_is_begun_afresh: "A refused resume",
    a_daemon_restart_in_mid_turn_loses_nothing: "Daemon restart in mid-turn",
    #[ignore = "walls::agents has the same heal, and scripts/conformance runs this"]
    a_limit_holds_the_account_until_it_passes: "Limit and return",
    #[ignore = "walls::agents has the same heal, and scripts/conformance runs this"]
    a_dead_login_is_healed_by_a_relaunch: "Dead login and heal",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    an_overload_is_retried_in_place: "Overload",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    a_full_context_is_got_past: "Full context",
    #[ignore = "walls::agents has a landing too, and scripts/conformance runs this"]
    work_in_a_workspace_is_corrected_and_lands: "A workspace, a failed check and a landing",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    each_task_has_its_own_model: "Another model for the next task",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    a_follow_up_goes_on_in_the_conversation: "A follow-up",
    #[ignore = "it is slow, and scripts/conformance runs it"]
    a_takeover_opens_the_agents_own_program: "`takeover` opens",
}

fn check_cell(row: &str, agent: &str, seen: &str) {
    static FILE: Mutex<()> = Mutex::new(());
    let (_held, path) = (FILE.lock(), concat!(env!("CARGO_MANIFEST_DIR"), "/docs/agents.md"));
    let page = std::fs::read_to_string(path).unwrap();
    let line = page.lines().find(|line| line.starts_with(&format!("| {row} |"))).unwrap();
    let mut cells: Vec<&str> = line.split('|').map(str::trim).collect();
    let stated = std::mem::replace(
        &mut cells[2 + AGENTS.iter().position(|each| *each == agent).unwrap()],
        seen,
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page.replace(line, cells.join(" | ").trim())).unwrap();
    } else {
        assert_eq!(stated, seen, "{row}, in docs/agents.md");
    }
}

/// The agent's table, with its key in a file. It runs any command but [`GUARDED`] unasked.
pub(crate) fn worker(sandbox: &Sandbox, name: &str, agent: &str) -> String {
    set_key(sandbox, "good");
    let args = match agent {
        "claude" => {
            r#"["--permission-mode", "default", "--allowedTools", "Bash", "--settings", '{"permissions": {"ask": ["Bash(touch:*)"]}}']"#
        }
        "gemini" => {
            let rule = |rest| format!("[[rule]]\ntoolName = 'run_shell_command'\n{rest}\n");
            let rules = [
                "decision = 'allow'\npriority = 1\nallowRedirection = true",
                "commandPrefix = 'touch'\ndecision = 'ask_user'\npriority = 2",
            ];
            sandbox.write("policy.toml", rules.map(rule).concat());
            &format!("['--policy', {:?}]", sandbox.path("policy.toml"))
        }
        _ => "[]",
    };
    format!("[worker.{name}]\nagent = {agent:?}\nargs = {args}\nenv_file = 'keys.env'\n")
}

pub(crate) fn set_key(sandbox: &Sandbox, key: &str) {
    let names = ["CLAUDE_CODE_OAUTH_TOKEN", "MADE_UP_KEY", "GEMINI_API_KEY"];
    sandbox.write("keys.env", names.map(|name| format!("{name}=sk-ant-oat01-{key}\n")).concat());
}

fn start(agent: &str, more: &str) -> Sandbox {
    let fleet = sandbox().with_agent(agent, true);
    fleet.up(&format!("{}{more}", worker(&fleet, "w", agent)));
    fleet
}

/// Adds a task that logs one step and then waits in a tool, and returns its id.
fn under_way(fleet: &Sandbox) -> String {
    fleet.write("waits", WAITS);
    let id = fleet.add("[[sh echo once | tee -a ledger]] [[sh sh waits]] [[done finished]]");
    fleet.await_file("tool");
    id
}

#[track_caller]
fn finishes_once(fleet: &Sandbox, id: &str) {
    assert_eq!((fleet.done(id).as_str(), fleet.read("ledger").as_str()), ("finished", "once\n"));
}

fn tasks_share_a_process_and_not_a_conversation(agent: &str) -> String {
    let fleet = start(agent, "instructions = 'You keep the lighthouse.'");
    fleet.write("secret", "unread-secret");
    let first = fleet.add("/clear @secret [[sh echo ran | tee out]] [[done first]]");
    assert_eq!((fleet.done(&first).as_str(), fleet.read("out").as_str()), ("first", "ran\n"));
    let (process, asked) = (fleet.agent("w"), fleet.model.requests().len());

    assert_eq!(fleet.done(&fleet.add("[[sh reveille done second]]")), "second");

    let later = &fleet.model.requests()[asked..];
    let of_second: Vec<_> =
        later.iter().filter(|request| request.text.contains("done second")).collect();
    assert!(of_second.iter().all(|request| !request.text.contains("done first")));
    assert!(
        of_second
            .iter()
            .any(|request| format!("{}{}", request.system, request.text).contains("lighthouse"))
    );
    assert!(!fleet.model.heard("unread-secret"));
    assert_says(&fleet.ok(&["logs", "w"]), &["tee out", "ran"]);
    fleet.await_worker("w", "idle");
    assert_eq!(
        (fleet.agent("w"), &fleet.worker("w")["unrecognised_messages"]),
        (process, &0.into())
    );
    assert!(fleet.finding("untested-version").is_none() || Sandbox::has_latest_agents());
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
    reveille_agents::profile(agent).unwrap().tested_version.unwrap().to_owned()
}

fn a_task_reports_its_tokens_and_its_cost(agent: &str) -> String {
    let reports_cost = reveille_agents::profile(agent).unwrap().reports_cost;
    let fleet = start(
        agent,
        if reports_cost {
            ""
        } else {
            "price = { input = 1000, cached_input = 1000, output = 1000 }"
        },
    );
    let task = fleet.finish(&fleet.add("[[done]]"));
    let [input, output] = ["input", "output"].map(|part| task["tokens"][part].as_f64().unwrap());
    let cost = task["cost_usd"].as_f64().unwrap();
    assert!(input >= 1000.0 && output >= 10.0 && cost > 0.0, "{task}");
    assert!(reports_cost || cost == (input + output) / 1000.0, "{task}");
    if reports_cost { "tokens, cost" } else { "tokens; cost by `price`" }.to_owned()
}

fn a_question_parks_and_the_answer_resumes(agent: &str) -> String {
    let fleet = start(agent, "park_after = '0s'");
    let id = fleet.add("[[sh echo once | tee -a ledger]] [[ask Which one?]] [[done finished]]");
    assert_eq!(fleet.await_task(&id, "needs-human")["question"]["text"], "Which one?");
    fleet.done(&fleet.add("[[done]]"));
    fleet.ok(&["answer", &id, "The blue one."]);
    finishes_once(&fleet, &id);
    assert!(fleet.model.heard("The blue one."));
    "yes".to_owned()
}

fn a_permission_request_goes_to_a_person(agent: &str) -> String {
    let fleet = start(agent, "park_after = '1h'");
    let id = fleet.add(&format!("[[sh {GUARDED}]] [[sh {GUARDED}-too]] [[say Oh.]] [[done]]"));
    assert_says(text(&fleet.await_task(&id, "needs-human")["question"]["text"]), &[GUARDED]);
    assert!(!fleet.path("needs-approval").exists());
    fleet.ok(&["approve", &id]);
    fleet.await_events("task.needs-human", 2);
    fleet.ok(&["reject", &id, "Not that one."]);
    fleet.done(&id);
    assert!(fleet.path("needs-approval").exists() && !fleet.path("needs-approval-too").exists());
    assert!(fleet.model.heard("Not that one."));
    "yes".to_owned()
}

fn a_message_in_mid_turn_interrupts_nothing(agent: &str) -> String {
    let fleet = start(agent, "");
    let (id, tool) = (under_way(&fleet), fleet.await_process("tool"));
    fleet.ok(&["tell", "w", "Mind the gap."]);
    fleet.await_events("message.delivered", 1);
    assert!(tool.is_alive());
    fleet.write("go", "");
    finishes_once(&fleet, &id);
    let first = fleet
        .model
        .requests()
        .into_iter()
        .find(|request| request.text.contains("Mind the gap."))
        .unwrap();
    if first.text.contains("Recorded.") { "after the turn" } else { "after the tool" }.to_owned()
}

fn a_cancel_interrupts_and_the_process_lives_on(agent: &str) -> String {
    let fleet = start(agent, "");
    let (id, tool, process) = (under_way(&fleet), fleet.await_process("tool"), fleet.agent("w"));
    fleet.ok(&["cancel", &id]);
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!((tool.is_alive(), fleet.agent("w")), (false, process));
    assert_eq!(fleet.events("turn.ended")[0]["outcome"], "interrupted");
    "yes".to_owned()
}

fn what_a_task_leaves_running_is_ended(agent: &str) -> String {
    let fleet = start(agent, "tidy_after = '0s'");
    fleet.write("waits", WAITS);
    fleet.write("pause", "until test -e seen; do sleep 0.05; done");
    // opencode's shell tool has no flag for it.
    let leave = if agent == "opencode" {
        "sh setsid -f sh waits >/dev/null 2>&1"
    } else {
        "background sh waits"
    };
    let id = fleet.add(&format!("[[{leave}]] [[sh sh pause]] [[done]]"));
    let (server, process) = (fleet.await_process("tool"), fleet.agent("w"));
    fleet.write("seen", "");
    fleet.done(&id);
    until("it is ended", || !server.is_alive());
    fleet.await_worker("w", "idle");
    if process.is_alive() { "yes" } else { "with its process" }.to_owned()
}

fn a_killed_agent_resumes_its_conversation(agent: &str) -> String {
    let fleet = start(agent, "");
    let (id, family) = (under_way(&fleet), fleet.agent("w").family());
    // Each saves its conversation a moment late.
    let search = ["-rqa", "--exclude-dir=log", r#"sh waits\\*""#, "../home", ACCOUNTS];
    until("the call is saved", || {
        agent == "gemini" || fleet.program_command("grep").args(search).status().unwrap().success()
    });
    fleet.agent("w").signal(Signal::KILL);
    fleet.await_events("agent.exited", 1);
    assert!(
        family.iter().all(|member| !member.process.is_alive()),
        "a wrapper's child would keep the conversation locked"
    );
    fleet.write("go", "");
    finishes_once(&fleet, &id);
    assert!(fleet.model.heard("cut short"));
    "yes".to_owned()
}

fn a_conversation_that_is_gone_is_begun_afresh(agent: &str) -> String {
    let fleet = start(agent, "");
    let id = under_way(&fleet);
    fleet.ok(&["down", "--now"]);
    for saved in [".claude/projects", ".codex/sessions", ".gemini/tmp", ".local/share/opencode"] {
        std::fs::remove_dir_all(fleet.path("../home").join(saved)).ok();
    }
    std::fs::remove_dir_all(fleet.path(ACCOUNTS)).ok();
    fleet.write("go", "");
    fleet.ok(&["up"]);
    fleet.done(&id);
    assert_says(&remedies(&fleet).concat(), &["cannot be resumed"]);
    assert!(fleet.model.heard("Hand-over") && fleet.events("worker.fault").is_empty());
    "a hand-over".to_owned()
}

fn a_daemon_restart_in_mid_turn_loses_nothing(agent: &str) -> String {
    let fleet = start(agent, "");
    let (id, process) = (under_way(&fleet), fleet.agent("w"));
    fleet.ok(&["daemon", "restart"]);
    fleet.crash();
    fleet.write("go", "");
    until("it reports with no daemon", || holds_a_report(&fleet));
    fleet.ok(&["up"]);
    finishes_once(&fleet, &id);
    assert_eq!(fleet.agent("w"), process);
    "yes".to_owned()
}

fn a_limit_holds_the_account_until_it_passes(agent: &str) -> String {
    let fleet = start(agent, "backoff = '1h'\npark_after = '1h'");
    let (id, process, reset) = (under_way(&fleet), fleet.agent("w"), epoch_in(600) / 60 * 60);
    fleet.model.fail(Fault::UsageLimit { reset: Some(reset) });
    fleet.write("go", "");
    fleet.await_worker("w", "rate-limited");
    let resets_at = fleet.json(&["status"])["accounts"][0]["resets_at"].take();
    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    finishes_once(&fleet, &id);
    assert_eq!((fleet.agent("w"), fleet.events("account.opened").len()), (process, 1));
    assert!(resets_at.is_null() || time(&resets_at) == at_epoch(reset), "{resets_at}");
    if resets_at.is_null() { "by backoff" } else { "at the reset" }.to_owned()
}

fn a_dead_login_is_healed_by_a_relaunch(agent: &str) -> String {
    let fleet = start(agent, "");
    let id = under_way(&fleet);
    set_key(&fleet, "fresh");
    fleet.model.fail_when(|request| request.key.ends_with("good").then_some(Fault::Unauthorized));
    fleet.write("go", "");
    finishes_once(&fleet, &id);
    assert_eq!(fleet.events("worker.healed")[0]["cause"], "login");
    "yes".to_owned()
}

fn an_overload_is_retried_in_place(agent: &str) -> String {
    let fleet = start(agent, "backoff = '100ms'");
    let (id, process, refusals) = (under_way(&fleet), fleet.agent("w"), AtomicU32::new(0));
    // Gemini CLI's own retries take minutes to run out.
    let count = if agent == "gemini" { 1 } else { 2 };
    fleet.model.fail_when(move |_| {
        (refusals.fetch_add(1, Ordering::Relaxed) < count).then_some(Fault::Overloaded)
    });
    fleet.write("go", "");
    finishes_once(&fleet, &id);
    assert_eq!(fleet.agent("w"), process);
    let faults = fleet.events("worker.fault");
    assert!(faults.iter().all(|fault| fault["cause"] == "overload"), "{faults:?}");
    if faults.is_empty() { "its own retries" } else { "retried in place" }.to_owned()
}

fn a_full_context_is_got_past(agent: &str) -> String {
    let fleet = start(agent, "context = 'keep'\ninstructions = 'You keep the lighthouse.'");
    let id = under_way(&fleet);
    // It overflows until the conversation is summed up, or begun again.
    let mut shortened = false;
    fleet.model.fail_when(move |request| {
        shortened |= request.asks_for_summary() || request.text.contains("Hand-over");
        (!shortened).then_some(Fault::ContextFull)
    });
    fleet.write("go", "");
    fleet.done(&id);
    let remedy = eventually("it rests", || {
        (fleet.worker("w")["state"] == "idle").then(|| remedies(&fleet).pop())
    });
    assert!(fleet.events("worker.fault").iter().all(|fault| fault["cause"] == "context"));
    fleet.done(&fleet.add("[[done next]]"));
    let next = fleet
        .model
        .requests()
        .into_iter()
        .rfind(|request| request.text.contains("done next"))
        .unwrap();
    assert_says(&(next.system + &next.text), &["You keep the lighthouse."]);
    match remedy {
        None => "compacts by itself",
        Some(remedy) if remedy.contains("compacting") => "compacted",
        Some(_) => "a hand-over",
    }
    .to_owned()
}

fn work_in_a_workspace_is_corrected_and_lands(agent: &str) -> String {
    let fleet = with_repo(sandbox().with_agent(agent, true));
    let queue = "[queue.default]\nrepo = 'repo'\nland = 'merge'\nverify = 'test -e second'";
    fleet.up(&format!("{}{queue}", worker(&fleet, "w", agent)));
    fleet.done(&fleet.add("[[sh git mv shared first]] [[sh git commit -m moved]] [[done]] [[sh cp first second]] [[done]]"));
    assert_eq!(in_repo(&fleet, "ls; git log -1 --format=%s main^"), "first\nsecond\nmoved");
    assert_eq!(fleet.events("task.sent-back").len(), 1);
    "yes".to_owned()
}

/// One that the agent does not choose by itself, as Reveille is given it and as the API then sees it.
fn other_model(agent: &str) -> [&'static str; 2] {
    match agent {
        "claude" => ["claude-haiku-4-5"; 2],
        "codex" => ["gpt-5.1-codex-mini"; 2],
        "gemini" => ["gemini-2.5-flash-lite"; 2],
        _ => ["anthropic/claude-opus-4-5", "claude-opus-4-5"],
    }
}

/// The model of the last request that had these words.
fn model_that_heard(fleet: &Sandbox, words: &str) -> String {
    let is_work = |request: &&reveille_testkit::Request| !request.tools.is_empty();
    let requests = fleet.model.requests();
    requests
        .iter()
        .filter(is_work)
        .rfind(|request| request.text.contains(words))
        .unwrap()
        .model
        .clone()
}

fn each_task_has_its_own_model(agent: &str) -> String {
    let (fleet, [named, seen]) = (start(agent, ""), other_model(agent));
    fleet.done(&fleet.add("[[done first]]"));
    let (process, usual) = (fleet.agent("w"), model_that_heard(&fleet, "done first"));

    fleet.done(&fleet.ok(&["add", "[[done second]]", "--model", named]));
    fleet.done(&fleet.add("[[done third]]"));

    assert_ne!(usual, seen);
    let later = ["done second", "done third"].map(|words| model_that_heard(&fleet, words));
    assert_eq!(later, [seen, &usual]);
    let is_same = fleet.agent("w") == process;

    fleet.model.fail_when(|request| request.model.contains("nil").then_some(Fault::UnknownModel));
    let unknown = fleet.finish(&fleet.ok(&["add", "[[done]]", "--model", "anthropic/nil"]));
    assert_eq!((text(&unknown["state"]), &unknown["attempts"]), ("failed", &1.into()));
    assert_says(text(&unknown["result"]), &["cannot use the model anthropic/nil", "--model"]);
    fleet.done(&fleet.add("[[done fourth]]"));
    assert_eq!(model_that_heard(&fleet, "done fourth"), usual);
    assert_eq!(fleet.events("worker.fault"), Vec::<Value>::new());
    if is_same { "in the same process" } else { "by a relaunch" }.to_owned()
}

fn a_follow_up_goes_on_in_the_conversation(agent: &str) -> String {
    let fleet = with_repo(sandbox().with_agent(agent, true));
    let queue = "[queue.default]\nrepo = 'repo'\nland = 'merge'";
    fleet.up(&format!("{}{queue}", worker(&fleet, "w", agent)));
    let first = fleet.add("[[sh echo 42-SEEN | tr A-Z a-z; echo one | tee made]] [[done]]");
    fleet.done(&first);
    fleet.done(&fleet.add("[[sh echo between | tee other]] [[done]]"));

    let next = fleet.ok(&["followup", &first, "[[sh cat made other | tee both]] [[done more]]"]);

    assert_eq!(fleet.done(&next), "more");
    assert_eq!(in_repo(&fleet, "git show main:both"), "one\nbetween");
    let requests = fleet.model.requests();
    let last = requests.iter().rfind(|request| request.text.contains("done more")).unwrap();
    assert!(!last.text.contains("tee other"));
    // Only the conversation has what the first task's tool printed.
    let has_history = last.text.contains("42-seen");
    assert_eq!(fleet.json(&["show", &next])["follows"]["resumed"], has_history);
    if has_history { "has the history" } else { "gets the task, result and diff" }.to_owned()
}

fn a_takeover_opens_the_agents_own_program(agent: &str) -> String {
    let fleet = with_repo(with_agent_to_open(agent));
    let queue = "[queue.default]\nrepo = 'repo'\nland = 'merge'";
    fleet.up(&format!("{}{queue}", worker(&fleet, "w", agent)));
    let id = fleet.add("[[sh echo 42-SEEN | tr A-Z a-z | tee made]] [[ask Now what?]]");
    assert_eq!(fleet.await_task(&id, "needs-human")["question"]["text"], "Now what?");

    let terminal = Terminal::run(&fleet, &["takeover", &id]);
    let history = if agent == "opencode" { "" } else { "Now what?" };
    talk_to_agent(&fleet, &terminal, history, "[[sh cat made | tee by-hand]] [[say Changed.]]");

    let asked = eventually("the model hears the person", || {
        let mut requests = fleet.model.requests().into_iter();
        requests.find(|request| request.text.contains("tee by-hand") && !request.tools.is_empty())
    });
    let dir = fleet.ok(&["takeover", &id, "--no-open"]);
    assert_eq!(fleet.await_file(&format!("{dir}/by-hand")), "42-seen");
    if asked.text.contains("42-seen") { "its conversation" } else { "afresh" }.to_owned()
}
