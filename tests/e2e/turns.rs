//! How Claude Code's turns, conversations and background work are handled.

use reveille_testkit::until;

use crate::*;

#[test]
fn each_task_gets_a_fresh_conversation_and_the_standing_instructions() {
    let fleet = claude("instructions = \"You mend clocks.\"");
    fleet.done(&fleet.add("first secret [[sh cd /]] [[done]]"));
    fleet.done(&fleet.add("[[sh pwd > place]] [[done]]"));

    let last = fleet.model.requests().pop().unwrap();
    assert!(!last.text.contains("first secret"));
    assert_says(&last.system, &["You are w,", "You mend clocks."]);
    assert_eq!(fleet.path("").join(fleet.await_file("place")), fleet.path(""));
    assert_eq!(fleet.events("agent.started").len(), 1);
}

#[test]
fn a_kept_conversation_spans_tasks_and_relaunches() {
    let fleet = claude("context = \"keep\"\ninstructions = \"You mend clocks.\"");
    fleet.done(&fleet.add("first secret [[done]]"));
    fleet.ok(&["restart", "w"]);
    assert_eq!(fleet.done(&fleet.add("[[done second]]")), "second");

    let last = fleet.model.requests().pop().unwrap();
    assert_says(&last.text, &["first secret"]);
    assert_says(&last.system, &["You mend clocks."]);
}

#[test]
fn any_text_reaches_the_model_as_text_and_prints_harmlessly() {
    let fleet = claude("");
    fleet.write("private.txt", "the contents of a file");
    let big = "0123456789abcde\n".repeat(1 << 16);
    let texts = [
        "/clear",
        "/compact now",
        "!touch hacked",
        "say \"hi\" 'there' $(touch hacked) `touch hacked`",
        "see @private.txt",
    ];
    let escapes = "\x1b]0;title\x07\x1b[2J\u{9b}31m\r\u{202e}nul\0end";

    for text in texts.into_iter().chain([escapes, &big]) {
        let id = reveille_testkit::Ran::of(&mut fleet.command(&["add", "-"]), text.as_bytes()).out;
        fleet.done(id.trim());
        assert!(fleet.model.heard(&format!("<task>\n{text}\n</task>")), "{text:.60}");
        assert_eq!(fleet.json(&["show", id.trim()])["text"], text);
    }

    assert!(!fleet.path("hacked").exists() && !fleet.model.heard("the contents of a file"));
    let printable = escapes.replace('\0', "");
    fleet.done(&fleet.add(&format!("[[done {printable}]]")));
    fleet.ok(&["post", &printable]);
    let asking = fleet.add(&format!("[[ask {printable}]]"));
    fleet.await_task(&asking, "needs-human");
    let listings: [&[&str]; 9] = [
        &["tasks"],
        &["show", "6"],
        &["show", "8"],
        &["logs", "w"],
        &["events"],
        &["status"],
        &["report"],
        &["doctor"],
        &["why", &asking],
    ];
    for args in listings.into_iter().flat_map(|args| [args.to_vec(), [args, &["--json"]].concat()])
    {
        let out = fleet.run(&args).out;
        assert_says(&out, &["title"]);
        assert!(
            !out.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{args:?}"
        );
    }
    assert!(fleet.ok(&["tasks"]).len() < 2000);
}

#[test]
fn a_tool_that_moves_to_the_background_is_waited_for_and_not_nudged() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[overrun {WAITS}]] [[say it is running]] [[done it has ended]]"));
    fleet.await_events("turn.ended", 1);
    assert!(fleet.await_process("tool").is_alive());
    assert_eq!(fleet.worker("w")["state"], "working");

    fleet.write("go", "");

    assert_eq!(fleet.done(&id), "it has ended");
    assert_eq!(fleet.events("task.nudged"), Vec::<Value>::new());
}

#[test]
fn background_work_that_never_ends_gets_its_agent_a_nudge() {
    let fleet = claude("background_for = \"500ms\"\ntidy_after = \"0s\"");
    let id = fleet.add(&format!("[[background {WAITS}]] [[say serving]] [[done]]"));
    fleet.done(&id);
    assert_eq!(fleet.events("task.nudged").len(), 1);
}

#[test]
fn what_a_finished_task_leaves_running_is_ended_and_the_agent_is_not() {
    let fleet = claude("tidy_after = \"300ms\"");
    let agent = fleet.agent("w");
    let detach =
        "(setsid env -i sh -c 'trap \"\" TERM; echo $$ > stray; sleep 600' >/dev/null 2>&1 &)";
    let first = fleet.add(
        "[[background echo $$ > server; sleep 600]] [[sh DETACH; WAITS]] [[done]]"
            .replace("DETACH", detach)
            .replace("WAITS", WAITS)
            .as_str(),
    );
    let leftovers = [fleet.await_process("server"), fleet.await_process("stray")];
    let second = fleet.add("[[done]]");

    fleet.write("go", "");
    fleet.done(&first);
    fleet.done(&second);

    assert!(!leftovers.iter().any(|process| process.is_alive()));
    assert!(agent.is_alive());
}

#[test]
fn cancelling_interrupts_the_turn_and_the_process_lives_on() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh {WAITS}]]"));
    let (tool, agent) = (fleet.await_process("tool"), fleet.agent("w"));

    fleet.ok(&["cancel", &id]);

    until("the tool has ended", || !tool.is_alive());
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(fleet.agent("w"), agent);
    assert_eq!(fleet.run(&["wait", &id]).code, 1);
    assert_eq!(fleet.events("turn.ended")[0]["outcome"], "interrupted");
}

#[test]
fn a_cumulative_cost_is_charged_to_each_task_only_once() {
    for context in ["fresh", "keep"] {
        let fleet = claude(&format!("context = {context:?}"));
        let mut costs = Vec::new();
        for round in 0..3 {
            if round == 2 {
                fleet.ok(&["restart", "w"]);
            }
            costs.push(fleet.finish(&fleet.add("[[done]]"))["cost_usd"].as_f64().unwrap());
        }
        assert!(
            costs[0] > 0.0 && costs.iter().all(|cost| (cost - costs[0]).abs() < 1e-5),
            "{context}: {costs:?}"
        );
        let today = fleet.json(&["status"])["accounts"][0]["cost_today_usd"].as_f64().unwrap();
        assert!((today - costs[0] * 3.0).abs() < 1e-5);
    }
}

#[test]
fn an_agent_loses_the_marks_of_a_parent_agent_and_keeps_the_users_settings() {
    let mut fleet = sandbox();
    fleet
        .set("CLAUDECODE", "1")
        .set("CLAUDE_CODE_ENTRYPOINT", "cli")
        .set("CLAUDE_CODE_USE_BEDROCK", "0");
    fleet.up(SHELL);
    let environment = fleet.done(&fleet.add("env"));
    assert!(!environment.contains("CLAUDECODE") && !environment.contains("CLAUDE_CODE_ENTRYPOINT"));
    assert_says(&environment, &["CLAUDE_CODE_USE_BEDROCK=0"]);
}

#[test]
fn logs_are_a_transcript_that_can_be_followed() {
    let fleet = claude("");
    let log = std::fs::File::create(fleet.path("followed")).unwrap();
    let mut follower = fleet.command(&["logs", "-f", "w"]).stdout(log).spawn().unwrap();
    fleet.done(&fleet.add("Count. [[sh expr 40 + 2]] [[done]]"));

    let log = fleet.ok(&["logs", "w"]);

    assert_says(
        &log,
        &[
            "── task 1 ──",
            "told   Your task is task 1.",
            "tool   Bash: expr 40 + 2",
            "output 42",
            "output Recorded.",
        ],
    );
    assert!(!log.contains("\"type\""));
    until("the follower has it all", || fleet.read("followed").trim_end() == log);
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn secrets_reach_neither_the_store_nor_the_journal_nor_ps() {
    let fleet = sandbox().with_claude();
    fleet.write("main.env", "export ANTHROPIC_API_KEY='sk-ant-hush-1'\n");
    fleet.up(&format!("{CLAUDE}env_file = \"main.env\"\nenv = {{ OTHER = \"hush-2\" }}"));
    fleet.done(&fleet.add("[[done]]"));
    assert_eq!(fleet.model.requests()[0].key, "sk-ant-hush-1");

    let stored = ["reveille.db", "reveille.db-wal", "daemon.log", "workers/w/journal"]
        .map(|name| fleet.state.join(name));
    let running = fleet
        .processes()
        .into_iter()
        .map(|process| format!("/proc/{}/cmdline", process.pid).into());
    for path in stored.into_iter().chain(running) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).contains("hush"),
            "{path:?}"
        );
    }
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&fleet.state.metadata().unwrap()) & 0o777,
        0o700
    );
}
