//! Importing a `harness.toml`.

use reveille_core::settings::Permissions;
use serde_json::json;

use super::*;
use crate::harness::{Import, import};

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

const SWEEP: &str = r#"
[harness.sweep]
harness = "claude-code"
prompt = "Sweep."
model = "m"
auto_accept = true
max_turns = 0x10
schedule = "CRON_TZ=Europe/Paris 0 2 * * *"
"#;

fn imported(project: &Project, harness_toml: impl AsRef<[u8]>) -> Import {
    project.write("harness.d/sweep.toml", SWEEP);
    import(&project.write("harness.toml", harness_toml)).unwrap()
}

#[test]
fn each_harness_becomes_a_worker_that_does_the_same() {
    let text = imported(&Project::new(), THEIRS).config;
    assert_says(&text, &["zone = \"Europe/Paris\"", "driver = \"pane\""]);
    // Whether a zone exists depends on what is installed.
    let Config { settings, programs, .. } = parse(&text.replace("Europe/Paris", "UTC")).unwrap();

    let starts = settings.workers.iter().map(|(name, spec)| (name.as_str(), spec.autostart));
    assert_eq!(Vec::from_iter(starts), [("sweep", true), ("w-9-lives", false), ("worker-1", true)]);
    assert_eq!(settings.workers["worker-1"].instructions, "Work through the tracker.");
    assert_eq!(programs["worker-1"].args, ["--allowedTools", "Bash"]);
    assert_eq!(settings.workers["w-9-lives"].pane.clone().unwrap().socket.unwrap(), "test");
    assert_eq!(programs["sweep"].args, ["--model", "m"]);
    assert_eq!(settings.workers["sweep"].permissions, Permissions::Allow);
    let sweep = &settings.schedules["sweep"];
    assert_eq!((sweep.cron.as_str(), sweep.text.as_str()), ("0 2 * * *", "Sweep."));
}

#[test]
fn what_is_left_out_is_noted() {
    assert_says(
        &imported(&Project::new(), THEIRS).notes.join("\n"),
        &[
            "older is left out",
            "worker-1: `restart` has no",
            "sweep: `max_turns`",
            "server: `listen`",
        ],
    );
}

#[test]
fn only_a_stop_hook_that_hands_out_work_is_noted() {
    let project = Project::new();
    let hook = |command| {
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})
            .to_string()
    };
    project.write("one/next.sh", "test -n \"$(bd ready)\"");
    project.write("one/.claude/settings.json", hook("sh \"$CLAUDE_PROJECT_DIR\"/next.sh"));
    project.write("one/.claude/settings.local.json", hook("true"));

    let notes = imported(&project, THEIRS).notes.join("\n");
    assert_says(&notes, &["one/.claude/settings.json has a Stop hook"]);
    assert!(!notes.contains("settings.local.json"), "{notes}");
}

#[test]
fn a_harness_config_imports_the_same_however_it_is_saved() {
    let project = Project::new();
    let clean = imported(&project, THEIRS).config;
    for (form, bytes) in saved_forms(THEIRS) {
        assert_eq!(imported(&project, bytes).config, clean, "{form}");
    }
}

#[test]
fn a_file_that_is_no_harness_config_is_refused() {
    for (contents, words) in [("", "no harness in this file"), ("[harness.a\n", "harness.toml:1:")]
    {
        let error = import(&Project::new().write("harness.toml", contents)).unwrap_err();
        assert_says(&error.to_string(), &[words]);
    }
}

#[test]
fn a_prompt_file_and_a_list_of_env_files_start_from_the_file_that_names_them() {
    let project = Project::new();
    project.write("harness.d/task.md", "Sweep well.");
    project.write("harness.d/shared.env", "A=shared\nB=shared");
    project.write("harness.d/own.env", "B=own");
    let keys = "harness = 'codex'\nprompt_file = 'task.md'\nenv_file = ['shared.env', 'own.env']";
    let more =
        format!("[harness.timed]\n{keys}\nschedule = '5/15 * * * *'\n[harness.once]\n{keys}");
    project.write("harness.d/more.toml", more);

    let text = imported(&project, THEIRS).config.replace("Europe/Paris", "UTC");
    let Config { settings, programs, .. } = parse(&text).unwrap();

    let timed = &settings.schedules["timed"];
    assert_eq!((timed.cron.as_str(), timed.text.trim()), ("5/15 * * * *", "Sweep well."));
    assert_eq!(settings.workers["once"].instructions, "Sweep well.");
    let variables = programs["once"].variables().unwrap();
    assert_eq!([&variables["A"], &variables["B"]], ["shared", "own"]);
    assert_eq!(programs["timed"].env_files().count(), 2);
}

#[test]
fn an_interval_becomes_a_cron_expression_or_is_named_and_no_prompt_is_lost() {
    for (theirs, ours) in [
        ("@every 6h", Some("0 */6 * * *")),
        ("@every 1h0m0s", Some("0 */1 * * *")),
        ("@every 15m", Some("*/15 * * * *")),
        ("@every 30s", Some("*/30 * * * * *")),
        ("TZ=UTC @every 24h", Some("@daily")),
        ("@every 1h30m", None),
        ("@every 7m", None),
        ("@every 0s", None),
        ("now and then", None),
    ] {
        let file = format!("[harness.a]\nharness = 'codex'\nprompt = 'Go.'\nschedule = '{theirs}'");
        let Import { config, notes } = import(&Project::new().write("harness.toml", file)).unwrap();
        let settings = parse(&config).unwrap().settings;

        let schedule = settings.schedules.get("a");
        assert_eq!(schedule.map(|spec| spec.cron.as_str()), ours, "{theirs}");
        assert_eq!(schedule.map_or(&settings.workers["a"].instructions, |spec| &spec.text), "Go.");
        assert_says(&notes[0], &[theirs, ours.unwrap_or("no counterpart")]);
    }
}

#[test]
fn nothing_is_dropped_without_a_word() {
    let project = Project::new();
    let more = "[webhook.push]\n[harness.a]\nharness = 'codex'\nprompt_template = 'x'\nschedule = '@daily'";
    project.write("harness.d/more.toml", more);
    let Import { config, notes } =
        imported(&project, format!("{THEIRS}[telemetry]\nexport_all = true"));

    let parts =
        ["more.toml: `webhook`", "a: `prompt_template`", "a: `schedule`", "`telemetry` has no"];
    assert_says(&notes.join("\n"), &parts);
    assert_eq!(
        config.matches("driver = \"pane\"").count(),
        1,
        "only the interactive one has a pane"
    );
}
