//! `top` in real tmux, and the API and metrics of `web`, against a live daemon.

use std::io::Write;

use reveille_testkit::{Fault, Ran, Site, Terminal, until};

use crate::*;

pub(crate) fn limited_until_resumed(fleet: &Sandbox) {
    fleet.model.fail(Fault::UsageLimit { reset: Some(epoch_in(600)) });
    fleet.add("[[done after the limit]]");
}

fn top(fleet: &Sandbox) -> Terminal<'_> {
    let command = [
        "sh",
        "-c",
        "trap : INT; read -r _; NO_COLOR=1 \"$0\" top; echo \"exit $?\"; exec cat",
        fleet.program.to_str().unwrap(),
    ];
    let terminal = Terminal::open(fleet, "top", 80, &command);
    terminal.tmux(&["resize-window", "-t", "top", "-x", "80", "-y", "24"]);
    terminal.press("Enter");
    terminal.await_text("q quit");
    terminal
}

#[test]
fn top_adds_answers_and_shows_a_limit_come_and_go_across_a_restart() {
    let fleet = with_subscription();
    fleet.up(CLAUDE);
    let top = top(&fleet);
    top.await_text("> w  idle");
    top.type_line("a[[ask Which colour?]] [[done painted]]");
    top.await_text("1 (question): Which colour?");
    top.type_line("rBlue.");
    top.await_all(&["1 done", "Reveille  healthy", "> w  idle", "Transcript of w"]);
    assert!(fleet.model.heard("Blue."));

    fleet.ok(&["daemon", "restart"]);
    limited_until_resumed(&fleet);
    top.await_all(&[
        "NOT healthy",
        "> w  rate-limited",
        "Ended by Reveille, which sends one canary",
        ", in 9m",
    ]);
    assert!(!top.capture().contains("[38;") && !top.capture().contains("[31m"));
    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    top.await_text("2 done");

    top.type_line("tMind the gap.");
    until("it is told", || fleet.model.heard("Mind the gap."));
    top.press("p");
    top.await_text("> w  paused");
    top.press("Enter");
    top.await_text("── task 2 ──");
    top.press("C-c");
    top.await_text("q quit");
    top.press("q");
    top.await_text("exit 0");
}

#[test]
fn top_approves_and_shows_escapes_as_text() {
    let fleet = shell("");
    fleet.write("idea", "echo \x1b]2;pwned\x07\x1b[2J");
    fleet.done(&fleet.add("reveille propose - < idea; cat idea"));
    let top = top(&fleet);
    top.await_text("2 (proposal)");
    until("the inbox and the transcript show it", || {
        top.screen().matches(r"\u{1b}]2;pwned").count() == 2
    });
    top.press("Tab");
    top.await_text("reveille approve 2");
    top.press("y");
    fleet.await_events("task.settled", 1);
    assert!(!top.tmux(&["display", "-p", "#{pane_title}"]).contains("pwned"));
    fleet.crash();
    top.await_text("the daemon is not running");
    fleet.run(&["top"]).fails(2, &["needs a terminal"]);

    let shell = reveille_testkit::Process::with_pid(
        top.tmux(&["display", "-p", "#{pane_pid}"]).trim().parse().unwrap(),
    );
    let family = shell.unwrap().family();
    top.tmux(&["kill-server"]);
    until("it has gone with its terminal", || {
        family.iter().all(|member| !member.process.is_alive())
    });
}

#[test]
fn a_night_with_the_machine_off_is_lost_time_and_not_work() {
    let fleet = shell("");
    fleet.add(WAITS);
    fleet.await_file("tool");
    fleet.ok(&["daemon", "restart"]);
    assert_eq!(fleet.json(&["report"])["lost_secs"]["unknown"], Value::Null);

    fleet.cut_power();
    fleet.sh("touch --no-create --date '8 hours ago' $REVEILLE_HOME/daemon.seen");
    fleet.ok(&["up"]);

    let absence = &fleet.events("daemon.absent")[0];
    assert_says(text(&absence["message"]), &["for 8h"]);
    let lanes = Site::serve(&fleet).call("GET", "/api/timeline?workers=w", &[], "").1;
    let spans = serde_json::from_str::<Value>(&lanes).unwrap()[0]["spans"].take();
    let before_its_return = |span: &&Value| time(&span["from"]) < time(&absence["at"]);
    assert!(
        spans
            .as_array()
            .unwrap()
            .iter()
            .filter(before_its_return)
            .all(|span| span["state"] == "unknown")
    );
    assert_says(text(&spans[0]["ended_by"]), &["service install"]);
    assert!(fleet.json(&["report"])["lost_secs"]["unknown"].as_f64().unwrap() > 0.0);
    fleet.ok(&["down", "--now"]);
    assert!(!fleet.state.join("daemon.seen").exists());
}

#[test]
fn a_request_with_no_token_a_foreign_origin_or_a_foreign_host_is_refused() {
    let fleet = shell("");
    let (site, task) = (Site::serve(&fleet), r#"{"text": "echo hooked"}"#);
    for path in ["/", "/metrics", "/api/status", "/nothing"] {
        assert_eq!(site.bare("GET", path, &[], "").0, 401, "{path}");
    }
    assert_eq!(site.bare("POST", "/api/tasks", &[], task).0, 401);
    for header in [("origin", "http://elsewhere.example"), ("host", "elsewhere.example")] {
        assert_eq!(site.call("POST", "/api/tasks", &[header], task).0, 403, "{header:?}");
    }
    assert_eq!(fleet.json(&["tasks"]), serde_json::json!([]));
    fleet.run(&["web", "--listen", "0.0.0.0:0"]).fails(2, &["not a loopback address"]);

    let hook = || {
        site.call(
            "POST",
            "/api/tasks",
            &[("origin", &site.origin), ("idempotency-key", "delivery-1")],
            task,
        )
    };
    assert_eq!([hook(), hook()], [(); 2].map(|()| (200, r#"{"id":"1"}"#.to_owned())));
    assert_eq!(fleet.done("1"), "hooked\n");
    assert_eq!(
        [
            site.call("POST", "/api/tasks", &[], "{}").0,
            site.call("POST", "/api/tasks/1/cancel", &[], "").0
        ],
        [400, 409]
    );
    fleet.await_worker("w", "idle");
    let get =
        |path: &str| serde_json::from_str::<Value>(&site.call("GET", path, &[], "").1).unwrap();
    for part in ["status", "doctor", "inbox"] {
        let printed = fleet.json(&[part]);
        assert_eq!([&get(&format!("/api/{part}")), &get("/api/overview")[part]], [&printed; 2]);
    }
}

#[test]
fn stuck_clients_hold_up_neither_the_daemon_nor_other_clients() {
    let fleet = shell("");
    let site = Site::serve(&fleet);
    fleet.done(&fleet.add("head -c 1000000 /dev/zero | tr '\\0' x"));
    let request = format!(
        "GET /api/tasks/1 HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\r\n",
        site.token
    );
    let never_reads = |_| {
        let mut stream = std::net::TcpStream::connect(&site.origin["http://".len()..]).unwrap();
        stream.write_all(request.repeat(8).as_bytes()).map(|()| stream).unwrap()
    };
    let _stuck: Vec<_> = (0..12).map(never_reads).collect();
    fleet.done(&fleet.add("true"));
    assert_eq!(site.call("GET", "/api/doctor", &[], "").0, 200);
}

#[test]
fn prometheus_accepts_the_metrics_and_the_example_rules() {
    let fleet = claude("[queue.default]\nmax_attempts = 1\n[queue.unserved]");
    fleet.done(&fleet.add("[[done]]"));
    fleet.finish(&fleet.add("[[fail no]]"));
    fleet.ok(&["add", "--queue", "unserved", "x"]);
    fleet.run(&["cancel", "1"]);
    let metrics = Site::serve(&fleet).call("GET", "/metrics", &[], "").1;
    let value = |name: &str| {
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(&format!("reveille_{name} ")))
            .unwrap_or_else(|| panic!("{name}: {metrics}"))
            .parse::<f64>()
            .unwrap()
    };
    let counted = [
        r#"tasks_finished_total{queue="default",state="done"}"#,
        r#"tasks_finished_total{queue="default",state="failed"}"#,
        r#"refusals_total{kind="request.refused"}"#,
        "up",
        "healthy",
    ];
    assert_eq!(counted.map(value), [1.0, 1.0, 1.0, 1.0, 0.0]);
    assert!(
        [
            r#"oldest_queued_seconds{queue="unserved"}"#,
            r#"worker_seconds_total{state="working"}"#,
            r#"cost_usd_total{account="claude"}"#
        ]
        .map(value)
        .iter()
        .all(|value| *value > 0.0)
    );

    let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/alerts.yml");
    for args in [&["check", "metrics"][..], &["check", "rules", rules]] {
        let ran = Ran::of(fleet.program_command("promtool").args(args), metrics.as_bytes());
        assert_eq!(ran.code, 0, "{ran:?}");
    }
    let rules = std::fs::read_to_string(rules).unwrap();
    let named = rules
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("reveille_"));
    named.for_each(|name| assert_says(&metrics, &[&format!("# TYPE {name} ")]));
}
