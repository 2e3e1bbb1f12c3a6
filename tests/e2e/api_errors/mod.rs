//! Each vendor's table of errors, played through each real agent that can meet them.
//!
//! A row is met by a task that has one attempt, so it fails if it is charged for anything. The test
//! asserts the hold that follows, how often the model was called, and that the task is then done.

mod wire;

use std::collections::BTreeMap;

use reveille_testkit::{Fault, Request, Vendor, eventually};
use serde::Deserialize;

use crate::*;

const TASK: &str = "[[say Done.]]";

type Table = BTreeMap<String, Row>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    /// An error has an HTTP status, or else comes in a stream that began well.
    status: Option<u16>,
    stream: Option<Stream>,
    #[serde(default)]
    code: String,
    /// OpenAI's, if it is not the code.
    r#type: Option<String>,
    #[serde(default)]
    message: String,
    details: Option<Value>,
    /// Which of a subscription's limits the headers name.
    claim: Option<String>,
    means: Meaning,
    /// What it means to an agent that does not pass on enough of it.
    #[serde(default)]
    except: BTreeMap<String, Meaning>,
    /// The most calls in all, for an agent that retries it by itself.
    #[serde(default)]
    calls: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stream {
    Cut,
    Error,
    /// It ends properly, with the code as its reason.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Meaning {
    Limit,
    ModelLimit,
    NoCredit,
    Login,
    NoModel,
    Overload,
    Unknown,
    Refused,
    ContextFull,
}

impl Meaning {
    /// What Reveille comes to, and how many turns fail on the way.
    fn outcome(self) -> (&'static str, usize) {
        match self {
            Self::Limit => ("usage-limit", 1),
            Self::ModelLimit => ("model-limit", 1),
            Self::NoCredit => ("no-credit", 1),
            Self::Login => ("login-lost", 2),
            Self::NoModel => ("gave-up", 1),
            Self::Overload => ("overloaded", 1),
            // One turn, three retries and a probe.
            Self::Unknown => ("unknown-error", 5),
            Self::Refused => ("needs-human", 1),
            Self::ContextFull => ("failed", 3),
        }
    }
}

macro_rules! tables {
    ($($(#[$attribute:meta])* $name:ident: $agent:literal, $vendor:ident, $file:literal;)+) => {
        $(#[test]
        $(#[$attribute])*
        fn $name() {
            play($agent, Vendor::$vendor, toml::from_str(include_str!($file)).unwrap());
        })+
    };
}

// Most rows take a relaunch or two, and Gemini CLI and opencode take seconds to start.
tables! {
    claude_on_anthropic: "claude", Anthropic, "anthropic.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    claude_on_bedrock: "claude", Bedrock, "bedrock.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    claude_on_vertex: "claude", Vertex, "vertex.toml";
    codex_on_openai: "codex", OpenAi, "openai.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    gemini_on_google: "gemini", Google, "google.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    gemini_on_vertex: "gemini", Vertex, "vertex.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    opencode_on_anthropic: "opencode", Anthropic, "anthropic.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    opencode_on_openai: "opencode", OpenAi, "openai.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    opencode_on_google: "opencode", Google, "google.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    opencode_on_bedrock: "opencode", Bedrock, "bedrock.toml";
    #[ignore = "slow; scripts/conformance runs it"]
    opencode_on_vertex: "opencode", Vertex, "vertex.toml";
}

/// The wording of every row is tested in `reveille-agents`. These are the ways in which it arrives.
#[test]
fn opencode_on_a_few_of_anthropics() {
    let few = ["rate_limit", "overloaded_in_mid_stream", "stream_cut", "refusal"];
    play("opencode", Vendor::Anthropic, rows_of(include_str!("anthropic.toml"), &few));
}

#[test]
fn gemini_on_a_few_of_googles() {
    let few = ["rate_limit", "daily_quota", "not_found", "internal", "spending_cap"];
    play("gemini", Vendor::Google, rows_of(include_str!("google.toml"), &few));
}

fn rows_of(table: &str, names: &[&str]) -> Table {
    let mut rows: Table = toml::from_str(table).unwrap();
    names.iter().map(|name| rows.remove_entry(*name).unwrap()).collect()
}

fn play(agent: &str, vendor: Vendor, rows: Table) {
    assert!(!rows.is_empty());
    let fleet = sandbox().with_agent(agent, true).on(vendor);
    // Nothing is tried again until the test says so.
    let patience = "backoff = '1h'\ncooldown = '1h'\nprobe_every = '1h'\npark_after = '1h'";
    let queue = "[queue.default]\nmax_attempts = 1\nhold_after_failures = 0";
    fleet.up(&format!("[worker.w]\nagent = {agent:?}\nfinish = 'turn'\n{patience}\n{queue}"));
    let wrong = rows.iter().filter_map(|(name, row)| {
        println!("{name}");
        play_row(&fleet, agent, vendor, row).err().map(|how| format!("{name}: {how}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

fn play_row(fleet: &Sandbox, agent: &str, vendor: Vendor, row: &Row) -> Result<(), String> {
    let (expected, turns) = row.except.get(agent).unwrap_or(&row.means).outcome();
    let (asked, faults) = (fleet.model.requests().len(), fleet.events("worker.fault").len());
    fleet.model.fail(Fault::Scripted(Box::leak(Box::new(wire::answer(vendor, row)))));
    let id = fleet.add(TASK);

    let mut outcome = settled(fleet, &id, faults + 1);
    for failed in (2..=turns).filter(|_| expected == "unknown-error") {
        fleet.ok(&["resume", "w"]);
        outcome = settled(fleet, &id, faults + failed);
    }
    // opencode asks for a title as well, and on a cloud Claude Code tries its models as it starts.
    let is_of_turn = |request: &&Request| {
        !request.asks_for_title()
            && [TASK, "Reveille checking"].iter().any(|its| request.text.contains(its))
    };
    let calls = fleet.model.requests()[asked..].iter().filter(is_of_turn).count();

    fleet.model.recover();
    match outcome.as_str() {
        "failed" => assert_says(text(&fleet.json(&["show", &id])["result"]), &["does not fit"]),
        "needs-human" => _ = fleet.ok(&["approve", &id]),
        _ => _ = fleet.ok(&["resume", "w"]),
    }
    if outcome != "failed" {
        assert_eq!(fleet.done(&id), "Done.");
    }
    // opencode is stopped when it has met an error twice.
    let usual = turns * if agent == "opencode" { 2 } else { 1 };
    let most = row.calls.get(agent).copied().unwrap_or(usual);
    let is_right = outcome == expected && (1..=most).contains(&calls);
    is_right.then_some(()).ok_or(format!("{outcome} in {calls} calls, not {expected} in {most}"))
}

/// Waits for that many faults in all, and then for the hold or the task's state that they lead to.
fn settled(fleet: &Sandbox, id: &str, faults: usize) -> String {
    fleet.await_events("worker.fault", faults);
    eventually("the fault has been dealt with", || {
        let status = fleet.json(&["status"]);
        let (worker, account) = (&status["workers"][0], &status["accounts"][0]);
        let is_under_way = account["canary"].is_string() && account["hold"].is_null();
        match account["hold"]["kind"].as_str().or(worker["hold"]["kind"].as_str()) {
            Some("starting" | "replacing" | "context-full") => None,
            Some("question") | None => {
                let state = text(&fleet.json(&["show", id])["state"]).to_owned();
                ["failed", "needs-human"].contains(&state.as_str()).then_some(state)
            }
            Some(kind) => (!is_under_way).then(|| kind.to_owned()),
        }
    })
}
