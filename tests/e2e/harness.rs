//! Moving a fleet over from harness.

use crate::*;

const THEIRS: &str = r#"
[server]
harness_d = "harness.d"
listen = "0.0.0.0:23234"

[harness.worker-1]
harness = "claude-code"
args = ["-p", "Work through the tracker.", "--allowedTools", "Bash"]
workdir = "one"
restart = "always"

[harness."9 lives"]
harness = "claude-code"
backend = "tmux"
tmux_socket = "test"

[older]
harness = "crush"

[profile.default]
harnesses = ["worker-1", "older"]
autostart = true
"#;

const SWEEP: &str = "[harness.sweep]\nharness = 'claude-code'\nprompt = 'Sweep.'\nmodel = 'm'\nauto_accept = true\nmax_turns = 9\nschedule = 'CRON_TZ=Europe/Paris 0 2 * * *'";

#[test]
fn a_harness_fleet_is_imported_runs_and_is_told_what_was_left_out() {
    let fleet = with_api_key();
    sh(&fleet, "mkdir -p harness.d one/.claude");
    fleet.write("harness.toml", format!("\u{feff}{}", THEIRS.replace('\n', "\r\n")));
    fleet.write("harness.d/sweep.toml", SWEEP);
    fleet.write("one/next.sh", "test -n \"$(bd ready)\"");
    let hooks = |command| {
        serde_json::json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
    };
    fleet.write("one/.claude/settings.json", hooks("sh \"$CLAUDE_PROJECT_DIR\"/next.sh"));
    fleet.write("one/.claude/settings.local.json", hooks("true"));

    let ran = fleet.run(&["import", "harness", "harness.toml"]);
    assert_says(
        &ran.err,
        &[
            "older is left out",
            "worker-1: `restart` has no",
            "sweep: `max_turns`",
            "server: `listen`",
            "settings.json has a Stop hook",
        ],
    );
    assert_says(
        &ran.out,
        &[
            "instructions = \"Work through the tracker.\"",
            "zone = \"Europe/Paris\"",
            "[\"--model\", \"m\"]",
            "driver = \"pane\"",
        ],
    );
    assert!(!ran.err.contains("settings.local.json"));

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

#[test]
fn a_file_that_is_no_harness_config_is_refused() {
    let fleet = sandbox();
    for (contents, words) in [("", "no harness in this file"), ("[harness.a\n", "harness.toml:1:")]
    {
        fleet.write("harness.toml", contents);
        fleet.run(&["import", "harness", "harness.toml"]).fails(2, &[words]);
    }
}
