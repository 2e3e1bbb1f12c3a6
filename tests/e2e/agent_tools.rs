//! What an agent can do to its own state with its own tools.
//!
//! Each tool that a real agent offers must be in the table in `docs/agents.md`, so a tool that an
//! upgrade adds fails a test until someone has decided whether it is safe.

use std::collections::BTreeSet;

use reveille_testkit::{Sandbox, until};

use crate::conformance::worker;
use crate::*;

const IN_PANE: &str = "driver = 'pane'\ntmux_socket = 'test'\n";
const LANDS: &str = "[queue.default]\nrepo = 'repo'\nland = 'merge'";

/// The tools in the rows of `agent` in the table, whose verdict is or is not "off".
fn documented(agent: &str, off: bool) -> BTreeSet<String> {
    let page = include_str!("../../docs/agents.md");
    let table = page.split("\n## ").find(|part| part.starts_with("Their own tools")).unwrap();
    let rows = table.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    rows.filter(|cells| cells.len() > 3 && cells[1] == agent && cells[3].starts_with("Off") == off)
        .flat_map(|cells| cells[2].split('`').skip(1).step_by(2).map(str::to_owned))
        .collect()
}

/// The tools that the model is offered, other than Reveille's.
fn offered(agent: &str, more: &str) -> BTreeSet<String> {
    const LISTED: &str = "nested tools: ";
    let fleet = sandbox().with_agent(agent, true);
    // Claude Code would otherwise name most of its tools only in prose.
    let env = "env = { ENABLE_TOOL_SEARCH = 'false' }";
    fleet.up(&format!("{}finish = 'turn'\n{env}\n{more}", worker(&fleet, "w", agent)));
    // Codex keeps most of its tools inside `exec`, and only a program that runs there can list them.
    let list =
        r#"[[call exec "text('nested' + ' tools: ' + ALL_TOOLS.map(tool => tool.name) + ';')"]]"#;
    fleet.done(&fleet.add(&format!("{} [[say Hello.]]", if agent == "codex" { list } else { "" })));

    let mut tools = BTreeSet::new();
    for request in fleet.model.requests() {
        let nested = request.text.split_once(LISTED).and_then(|(_, rest)| rest.split_once(';'));
        tools.extend(nested.iter().flat_map(|(names, _)| names.split(',')).map(str::to_owned));
        tools.extend(request.tools);
    }
    tools.retain(|name| !name.contains("reveille"));
    tools
}

fn offers_what_is_documented(agent: &str) {
    let tools = &offered(agent, "") | &offered(agent, IN_PANE);
    assert_eq!(tools, documented(agent, false), "the tools of {agent}, in docs/agents.md");
    assert!(tools.is_disjoint(&documented(agent, true)));
}

#[test]
fn each_tool_of_claude_is_classified() {
    offers_what_is_documented("claude");
}

#[test]
fn each_tool_of_codex_is_classified() {
    offers_what_is_documented("codex");
}

#[test]
fn each_tool_of_gemini_is_classified() {
    offers_what_is_documented("gemini");
}

#[test]
#[ignore = "it is slow, and scripts/conformance runs it"]
fn each_tool_of_opencode_is_classified() {
    offers_what_is_documented("opencode");
}

#[test]
fn an_agent_that_asks_for_a_worktree_stays_in_its_own_and_its_work_lands() {
    let fleet = with_repo(with_api_key());
    fleet.up(&format!("{CLAUDE}permissions = 'allow'\n{LANDS}"));
    let enter = r#"[[call ToolSearch {"query": "select:EnterWorktree"}]] [[call EnterWorktree {"name": "aside"}]]"#;
    let delegate = r#"[[call Agent {"description": "d", "prompt": "\u005b[sh touch delegated]\u005d", "isolation": "worktree", "run_in_background": false}]]"#;

    fleet.done(&fleet.add(&format!("{enter} [[sh touch one]] [[done]]")));
    fleet.done(&fleet.add(&format!("{delegate} [[sh touch two]] [[done]]")));

    assert_eq!(in_repo(&fleet, "git ls-tree --name-only main"), "one\nshared\ntwo");
    assert_eq!(in_repo(&fleet, "git status --porcelain --ignored"), "");
    assert_eq!(in_repo(&fleet, "git -C ../../state/worktrees/w/*/ worktree list | wc -l"), "1");
}

#[test]
fn the_users_own_denied_tools_and_settings_still_apply() {
    for driver in ["", IN_PANE] {
        let fleet = sandbox().with_agent("claude", true);
        let args = r#"["--permission-mode", "default", "--disallowedTools", "Edit", "--settings", '{"permissions": {"deny": ["Write"]}}']"#;
        fleet.up(&format!("[worker.w]\nagent = 'claude'\nargs = {args}\n{driver}"));

        fleet.done(&fleet.add("[[done]]"));

        let tools: Vec<_> =
            fleet.model.requests().into_iter().flat_map(|each| each.tools).collect();
        let has = |name| tools.iter().any(|tool| tool == name);
        assert_eq!(
            ["Read", "Edit", "Write", "ScheduleWakeup"].map(has),
            [true, false, false, false]
        );
    }
}

#[test]
fn a_change_of_directory_does_not_reach_the_next_task() {
    for more in ["context = 'fresh'", "context = 'keep'", IN_PANE] {
        let fleet = sandbox().with_agent("claude", true);
        fleet.up(&format!("{}{more}", worker(&fleet, "w", "claude")));
        fleet.sh("mkdir below");

        fleet.done(&fleet.add("[[sh cd below]] [[done]]"));
        fleet.done(&fleet.add("[[sh echo here > made]] [[done]]"));

        assert_eq!(fleet.read("made"), "here\n", "{more}");
    }
}

#[test]
fn claude_code_has_its_memory_only_if_its_context_is_kept() {
    let has_memory = |context| {
        let fleet = claude(&format!("context = '{context}'"));
        fleet.done(&fleet.add("[[done]]"));
        fleet.model.requests().iter().any(|request| request.system.contains("/memory/"))
    };
    assert_eq!(["fresh", "keep"].map(has_memory), [false, true]);
}

fn kept(agent: &str, more: &str) -> Sandbox {
    let fleet = sandbox().with_agent(agent, true);
    fleet.up(&format!("{}context = 'keep'\n{more}", worker(&fleet, "w", agent)));
    fleet
}

#[test]
fn gemini_cannot_leave_the_next_task_in_plan_mode() {
    let fleet = kept("gemini", "permissions = 'allow'");

    fleet.done(&fleet.add("[[call enter_plan_mode {}]] [[sh reveille done]]"));
    fleet.done(&fleet.add("[[sh echo here > made]] [[done]]"));

    assert_eq!(fleet.read("made"), "here\n");
}

#[test]
fn a_subagent_of_codex_does_not_outlive_its_task() {
    let fleet = kept("codex", "tidy_after = '0s'");
    fleet.write("waits", WAITS);
    fleet.write("pause", "until test -e seen; do sleep 0.05; done");
    let spawn = r#"[[call collaboration.spawn_agent {"task_name": "aside", "fork_turns": "none", "message": "\u005b[sh sh waits]\u005d \u005b[sh echo > late]\u005d"}]]"#;
    let id = fleet.add(&format!("{spawn} [[sh sh pause]] [[done]]"));
    let tool = fleet.await_process("tool");
    fleet.write("seen", "");

    fleet.done(&id);

    until("its tool is ended", || !tool.is_alive());
    fleet.done(&fleet.add("[[done]]"));
    assert!(!fleet.path("late").exists());
}
