//! The tools that Claude Code is given, and those that it is denied. `docs/agents.md` has the table.

use reveille_core::settings::WorkerSpec;
use serde_json::json;

use crate::Invocation;

/// Claude Code adds these to the rules in the user's own flags and settings.
const DENIED: &[&str] = &[
    // It would wait at a dialog that nobody is watching. Reveille's `ask` does its job.
    "AskUserQuestion",
    // Work that is done anywhere but in the task's own workspace never lands.
    "EnterWorktree",
    "ExitWorktree",
    "Agent(isolation:worktree)",
    "Agent(isolation:remote)",
    // The next task would find that it cannot edit.
    "EnterPlanMode",
    // These start turns after the task has ended, outside its limits.
    "CronCreate",
    "CronDelete",
    "CronList",
    "Monitor",
    "RemoteTrigger",
    "ScheduleWakeup",
    // These start turns in other workers, and in the user's own sessions.
    "ListAgents",
    "SendMessage",
];

/// What Claude Code is started with, headless or in a pane.
pub(super) fn invocation(spec: &WorkerSpec, reveille: &str) -> Invocation {
    let server = json!({"command": reveille, "args": ["mcp"], "alwaysLoad": true});
    let commands = ["done", "fail", "ask", "propose", "tell", "post"]
        .map(|verb| format!("Bash(reveille {verb}:*)"));
    let args = [
        "--mcp-config",
        &json!({"mcpServers": {"reveille": server}}).to_string(),
        "--allowedTools",
        &format!("mcp__reveille,{}", commands.join(",")),
        "--disallowedTools",
        &DENIED.join(","),
    ];
    // Clearing a conversation resets the shell's directory, and not the memory files. Keeping one
    // is a request that the agent remember, but each task must still start in its own directory.
    let switch = if spec.keeps_context() {
        "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"
    } else {
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
    };
    // In a pane, a turn whose transcript ends in no reply is taken to have been interrupted.
    let switches =
        [switch].into_iter().chain(spec.pane.is_none().then_some(crate::ENDS_TURN_VARIABLE));
    Invocation {
        args: args.map(str::to_owned).into(),
        env: switches.map(|name| (name.to_owned(), "1".to_owned())).collect(),
    }
}
