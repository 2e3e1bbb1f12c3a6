//! Fleets that mix agents, and what only one of them does.

use reveille_testkit::{Fault, Vendor, until};
use serde_json::json;

use crate::conformance::worker;
use crate::*;

/// Claude Code as `first` and Codex as `second`, each in a directory of its own.
fn mixed(more: &str) -> Sandbox {
    let fleet = sandbox().with_agent("claude", true).with_agent("codex", true);
    let table = |(name, agent)| worker(&fleet, name, agent) + "workdir = '{name}'\n";
    fleet.up(&([("first", "claude"), ("second", "codex")].map(table).concat() + more));
    fleet
}

fn fail_anthropic(fleet: &Sandbox, fault: Fault) {
    fleet.model.fail_when(move |request| request.path.starts_with("/v1/messages").then_some(fault));
}

#[test]
fn a_mixed_fleet_finishes_its_queue_while_one_vendor_is_down() {
    let fleet =
        mixed("[heal]\nbackoff = '10s'\n[queue.default]\nprefer = ['first']\nspill_after = '0s'");
    let begun = fleet.add(&format!("[[sh echo half-way; cd ..; {WAITS}]] [[done]]"));
    fleet.await_file("tool");
    let waiting = [1, 2, 3].map(|_| fleet.add("[[done]]"));
    assert_eq!(fleet.worker("second")["state"], "idle", "a worker that is busy is not held");

    fail_anthropic(&fleet, Fault::Disconnect);
    fleet.write("go", "");

    for id in waiting.iter().chain([&begun]) {
        fleet.done(id);
        assert_eq!(fleet.json(&["show", id])["worker"], "second");
    }
    let handed = fleet
        .model
        .requests()
        .into_iter()
        .find(|request| request.text.contains("Hand-over"))
        .unwrap();
    assert_says(&handed.text, &["work/first", "<earlier>", "tool: Bash: echo half-way"]);

    fleet.model.recover();
    fleet.ok(&["resume", "first"]);
    fleet.await_worker("first", "idle");
    assert_eq!(fleet.finish(&fleet.add("[[done]]"))["worker"], "first");
}

#[test]
fn work_in_progress_waits_out_a_short_hold_and_a_pinned_task_never_moves() {
    for (terms, spill_after) in [(&[][..], "1h"), (&["--worker", "first"], "0s")] {
        let fleet =
            mixed(&format!("[queue.default]\nprefer = ['first']\nspill_after = '{spill_after}'"));
        let id = fleet.ok(&[&["add", &format!("[[sh cd ..; {WAITS}]] [[done]]")], terms].concat());
        fleet.await_file("tool");
        fail_anthropic(&fleet, Fault::UsageLimit { reset: Some(epoch_in(600)) });
        fleet.write("go", "");
        fleet.await_worker("first", "rate-limited");

        assert_eq!(fleet.finish(&fleet.add("[[done]]"))["worker"], "second");
        fleet.await_worker("second", "idle");
        assert_eq!(fleet.worker("first")["task"], id);
    }
}

#[test]
fn a_probe_runs_one_real_turn_for_each_account() {
    let fleet = mixed("");
    let probes = |fleet: &Sandbox| fleet.json(&["doctor", "--probe"])["probes"].take();
    let good = |account, worker| json!({"account": account, "worker": worker, "error": null});
    assert_eq!(probes(&fleet), json!([good("claude", "first"), good("codex", "second")]));
    assert_eq!(fleet.model.requests().len(), 2);

    fail_anthropic(&fleet, Fault::Unauthorized);
    let ran = fleet.run(&["doctor", "--probe"]);
    assert_eq!(ran.code, 1);
    assert_says(&ran.out, &["first could not run a turn", "account codex: second ran a real turn"]);
    assert_eq!(fleet.events("worker.fault"), Vec::<Value>::new());
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
}

#[test]
fn init_and_run_use_the_agents_that_are_installed() {
    for agent in ["codex", "gemini", "opencode"] {
        let fleet = sandbox().with_agent(agent, true);
        assert_eq!(fleet.ok(&["run", "[[sh echo x > made]] [[done made]]"]), "made");
        assert_eq!(fleet.read("made"), "x\n");
    }
    let fleet = sandbox().with_agent("opencode", true).with_agent("codex", true);
    assert_says(&fleet.ok(&["init"]), &["one codex worker", "found: codex, opencode"]);
    assert_says(&fleet.read("reveille.toml"), &["# [worker.opencode]"]);
    assert_eq!(fleet.json(&["check"])["accounts"], json!(["codex"]));
    fleet.run(&["init", "--agent", "gemni"]).fails(2, &["did you mean \"gemini\""]);
}

#[test]
fn any_acp_agent_runs_from_its_command() {
    let fleet = sandbox().with_agent("opencode", true);
    fleet.up("[worker.w]\nagent = 'acp'\ncommand = ['opencode', 'acp']");
    assert_eq!(fleet.done(&fleet.add("[[done plain]]")), "plain");
}

#[test]
fn a_codex_turn_whose_end_is_missed_is_reconciled_from_its_thread() {
    let fleet = sandbox().with_agent("codex", true);
    fleet.write_script(
        "lossy",
        r#"codex "$@" | grep --line-buffered -v '"method":"turn/completed"'"#,
    );
    fleet.up("[worker.w]\nagent = 'codex'\ncommand = ['./lossy']\nbackoff = '1h'");
    assert_eq!(fleet.done(&fleet.add("[[done anyway]]")), "anyway");

    fleet.model.fail(Fault::UsageLimit { reset: None });
    fleet.add("[[done]]");
    fleet.await_worker("w", "rate-limited");
}

#[test]
fn an_agent_with_no_credential_holds_its_account_and_tells_a_person() {
    for agent in ["codex", "gemini", "opencode"] {
        let fleet = sandbox().with_agent(agent, true);
        fleet.up(&format!("[worker.w]\nagent = {agent:?}\nenv = {{ MADE_UP_KEY = '', GEMINI_API_KEY = '' }}\n{NOTIFY}"));
        fleet.model.fail_when(|request| request.key.is_empty().then_some(Fault::Unauthorized));
        let id = fleet.add("[[done]]");
        until("its account is held", || fleet.json(&["status"])["accounts"][0]["hold"].is_object());
        assert_eq!(fleet.await_worker("w", "auth-dead")["account"], agent);
        assert_says(text(&fleet.finding("login-lost").unwrap()["fix"]), &[agent, "API key"]);
        assert_eq!(fleet.json(&["show", &id])["attempts"], 1);
    }
}

#[test]
fn codex_uses_an_accounts_api_key_unless_it_has_a_login_and_stores_it_nowhere() {
    let mut fleet = sandbox().with_agent("codex", true);
    fleet.set("OPENAI_API_KEY", "of-something-else");
    let url = format!("openai_base_url = '{}/v1'", fleet.model.url());
    fleet.write_home(".codex/config.toml", &url);
    fleet.write("keys.env", "");
    fleet.up("[account.codex]\nenv_file = 'keys.env'\n[worker.w]\nagent = 'codex'");
    let id = fleet.add("[[done]]");
    assert_eq!(fleet.await_worker("w", "auth-dead")["hold"]["kind"], "no-credential");

    fleet.write("keys.env", "OPENAI_API_KEY=of-the-account\n");
    fleet.done(&id);
    let key = |fleet: &Sandbox| fleet.model.requests().pop().unwrap().key;
    assert_eq!(key(&fleet), "of-the-account");
    assert_eq!(fleet.sh("grep -rls of-the-account ../state ../home/.codex/*.* || true"), "");

    fleet.write_home(".codex/auth.json", r#"{"OPENAI_API_KEY": "of-the-login"}"#);
    fleet.ok(&["restart", "w"]);
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(key(&fleet), "of-the-login");
}

#[test]
fn codex_is_not_shown_as_working_while_it_waits_for_the_network() {
    let fleet = sandbox().with_agent("codex", true);
    // Nothing listens on this port of loopback.
    let args = r#"['-c', 'model_providers.mock.base_url="http://127.0.0.1:1/v1"']"#;
    fleet.up(&format!("[worker.w]\nagent = 'codex'\nargs = {args}\nbackoff = '1h'"));
    fleet.add("[[done]]");
    assert_says(
        text(&fleet.await_worker("w", "retrying")["hold"]["reason"]),
        &["Connection failed"],
    );
}

#[test]
fn an_acp_agent_is_logged_in_only_by_the_method_that_the_config_names() {
    let mut fleet = sandbox().with_agent("gemini", true).on(Vendor::Vertex);
    fleet.set("GEMINI_API_KEY", "").set("GOOGLE_GEMINI_BASE_URL", "");
    fleet.write_home(".gemini/settings.json", r#"{"privacy": {"usageStatisticsEnabled": false}}"#);
    let config = "[worker.w]\nagent = 'acp'\ncommand = ['gemini', '--acp']\nfinish = 'turn'\n";
    fleet.up(config);
    let id = fleet.add("[[say Done.]]");
    let hold = fleet.await_worker("w", "auth-dead")["hold"].take();
    assert_says(text(&hold["reason"]), &["auth_method", "vertex-ai"]);
    assert!(fleet.model.requests().is_empty());

    fleet.write("reveille.toml", format!("{config}auth_method = 'vertex-ai'"));
    fleet.ok(&["reload"]);
    fleet.ok(&["resume", "w"]);
    fleet.done(&id);
    assert!(fleet.model.requests()[0].path.contains("publishers/google"));
}
