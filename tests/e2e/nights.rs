//! A reserve and a night's terms, judged by what the model's API was asked, and when.

use reveille_testkit::{Request, Site, Terminal, Usage, Window, eventually, until};

use crate::*;

fn far_from_reset(weekly_percent: u8) -> Usage {
    Usage {
        five_hour: Window { used_percent: 10, reset: epoch_in(3000) },
        weekly: Window { used_percent: weekly_percent, reset: epoch_in(90_000) },
    }
}

#[test]
fn the_fleet_stops_within_a_task_for_each_worker_of_the_reserve_and_goes_on_at_the_reset() {
    let fleet = with_subscription();
    // The week ends a few seconds after the reserve is reached, however long that takes.
    let (mut used, mut reset) = (54, None);
    fleet.model.meter(move |request| {
        used += 3;
        let reset = if used > 60 { *reset.get_or_insert(epoch_in(8)) } else { epoch_in(300) };
        let (weekly, next_week) = (Window { used_percent: used, reset }, far_from_reset(1));
        if request.at < at_epoch(reset) { Usage { weekly, ..next_week } } else { next_week }
    });
    fleet.up(&format!("{CLAUDE}count = 2\n[account.claude]\nleave = '40%'\n{NOTIFY}"));

    let ids: Vec<String> =
        (1..=5).map(|number| fleet.add(&format!("[[done piece {number}]]"))).collect();
    ids.iter().for_each(|id| _ = fleet.done(id));

    let requests = fleet.model.requests();
    let weekly = |request: &Request| request.usage.unwrap().weekly;
    let crossing = requests.iter().find(|request| weekly(request).used_percent > 60).unwrap();
    let reset = at_epoch(weekly(crossing).reset);
    let start = |id: &String| {
        requests.iter().find(|request| request.text.contains(&format!("piece {id}"))).unwrap().at
    };
    let starts: Vec<SystemTime> = ids.iter().map(start).collect();
    let within = starts.iter().filter(|start| (crossing.at..reset).contains(start)).count();
    assert!(within <= 2, "{within} tasks started within the reserve");
    assert!(starts[4] >= reset, "the last task did not wait for the reset");
    assert_eq!((fleet.read("notified"), fleet.events("worker.fault")), (String::new(), Vec::new()));
}

#[test]
fn work_moves_off_an_account_at_a_nights_reserve_and_every_view_shows_its_usage() {
    let fleet = sandbox().with_agent("codex", true);
    fleet.model.meter(|_| far_from_reset(72));
    let spare = "[worker.spare]\nagent = 'command'\ncommand = ['echo', 'spared']\n[group.spares]\nworkers = ['spare']\nautostart = false";
    fleet.write("reveille.toml", format!("[worker.w]\nagent = 'codex'\n{spare}\n{NOTIFY}"));
    fleet.ok(&["night", "--until", "2h", "--leave", "40%", "--no-check"]);
    fleet.done(&fleet.add("[[done]]"));
    let hold = fleet.await_worker("w", "paused")["hold"].take();
    let turns = fleet.model.requests().len();

    let id = fleet.add("[[done]]");

    assert_eq!(hold["kind"], "reserve");
    assert_says(&fleet.ok(&["why", &id]), &["28% of its weekly window left"]);
    assert_says(&fleet.ok(&["status"]), &["five-hour 10% used", "weekly 72% used", "leaving 40%"]);
    Terminal::run(&fleet, &["top"]).await_text("72%");
    let metrics = Site::serve(&fleet).call("GET", "/metrics", &[], "").1;
    let samples = [
        "reveille_account_usage_ratio{account=\"codex\",window=\"weekly\"} 0.72",
        "reveille_account_resting{account=\"codex\"} 1",
        "reveille_account_held{account=\"codex\"} 0",
        "reveille_healthy 1",
    ];
    assert_says(&metrics, &samples);
    fleet.ok(&["start", "spare"]);
    assert_eq!((fleet.done(&id).trim(), fleet.model.requests().len()), ("spared", turns));
}

#[test]
fn a_night_outlasts_its_daemon_keeps_the_machine_awake_and_reports_when_nothing_is_left() {
    let fleet = sandbox();
    fleet.write_script(
        "../bin/systemd-inhibit",
        "echo $$ > ~/awake; shift $(($# - 1)); exec \"$@\"",
    );
    let webhook = format!("[notify]\nwebhook = '{}/hook/night'", fleet.model.url());
    fleet.write("reveille.toml", format!("{SHELL}{webhook}"));
    let (slow, asks) = (fleet.add(WAITS), fleet.add("reveille ask 'Which colour?'"));
    let end = fleet.json(&["night", "--until", "8h", "--no-check"])["night"]["until"].take();
    let (_, awake) = (fleet.await_process("tool"), fleet.await_process("../home/awake"));

    std::fs::remove_file(fleet.path("../home/awake")).unwrap();
    fleet.crash();
    until("a dead daemon no longer keeps the machine awake", || !awake.is_alive());
    fleet.ok(&["up"]);
    let awake = fleet.await_process("../home/awake");
    assert_eq!(fleet.json(&["status"])["night"]["until"], end);
    fleet.write("go", "");

    let is_report = |hook: &String| hook.contains("night.report");
    let report =
        eventually("the report is sent", || fleet.model.hooks("night").into_iter().find(is_report));
    assert_says(&report, &["Nothing is left", "1 done, 1 waiting for you", "Which colour?"]);
    assert_eq!(fleet.finish(&slow)["state"], "done");
    assert_eq!(fleet.json(&["show", &asks])["state"], "needs-human");
    until("the machine may sleep", || !awake.is_alive());
}

#[test]
fn terms_that_cannot_be_meant_are_refused() {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    for (terms, words) in [
        (&["--until", "25:00"][..], "such as 22:00"),
        (&["--until", "2020-01-01 07:30"], "not in the future"),
        (&["--until", "30d"], "7d at most"),
        (&["--until", "8h", "--leave", "100%"], "below 100"),
        (&["--until", "8h", "--spend", "0"], "above zero"),
        (&["--leave", "40%"], "--until"),
    ] {
        fleet.run(&[&["night"], terms].concat()).fails(2, &[words]);
    }
    fleet.write("reveille.toml", format!("{SHELL}cuont = 2"));
    fleet.run(&["night", "--until", "8h", "--no-check"]).fails(2, &["cuont"]);
    assert_eq!((fleet.processes(), fleet.events("night.began")), (Vec::new(), Vec::new()));
}
