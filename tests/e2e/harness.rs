//! Moving a fleet over from harness.

use crate::*;

const THEIRS: &str = r#"
[harness.worker-1]
harness = "claude-code"
args = ["-p", "Work through the tracker.", "--allowedTools", "Bash"]
workdir = "one"
restart = "always"

[harness."9 lives"]
harness = "claude-code"
backend = "tmux"
tmux_socket = "test"

[harness.sweep]
harness = "claude-code"
prompt = "Sweep."
schedule = "CRON_TZ=Europe/Paris 0 2 * * *"

[profile.default]
harnesses = ["worker-1"]
autostart = true
"#;

const STOP_HOOK: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "test -n \"$(bd ready)\""}]}]}}"#;

#[test]
fn a_harness_fleet_is_imported_runs_and_is_told_what_was_left_out() {
    let fleet = with_api_key();
    let import = ["import", "harness", "harness.toml"];
    fleet.write("harness.toml", "");
    fleet.run(&import).fails(2, &["no harness in this file"]);
    fleet.sh("mkdir -p one/.claude");
    fleet.write("one/.claude/settings.json", STOP_HOOK);
    fleet.write("harness.toml", THEIRS);

    let ran = fleet.run(&import);
    assert_says(&ran.err, &["worker-1: `restart` has no", "settings.json has a Stop hook"]);

    fleet.up(&ran.out);
    let states: Vec<String> = fleet
        .workers()
        .iter()
        .map(|worker| format!("{} {}", text(&worker["name"]), text(&worker["state"])))
        .collect();
    assert_eq!(states, ["sweep idle", "w-9-lives stopped", "worker-1 idle"]);
    assert_eq!(fleet.finish(&fleet.add("[[done]]"))["worker"], "worker-1");
    assert_says(
        text(&fleet.finding("stop-hook").unwrap()["subject"]),
        &["one/.claude/settings.json"],
    );
}
