//! Rates, and what grows with the size of the store.

use std::time::{Duration, SystemTime};

use reveille_core::{Kind, Log, Timestamp, WorkerState};
use reveille_store::{News, Sqlite, Store};
use reveille_testkit::{Browser, Postgres, Sandbox, Site, eventually};
use serde_json::json;

use crate::{PROGRAM, adder, latency, rate, ratios, runs, scripted, spread, timed};

pub(crate) fn drain(name: &str, fleet: &Sandbox, count: usize) -> f64 {
    rate(name, count, || {
        adder(fleet)("x", count);
        fleet.ok(&["wait", "--all"]);
    })
}

/// With the state directory in memory, nothing is durable, and no sync is waited for.
pub(crate) fn turns() {
    let run = |name: &str, in_memory: bool| {
        let (memory, mut fleet) =
            (tempfile::tempdir_in("/dev/shm").unwrap(), Sandbox::new(PROGRAM));
        if in_memory {
            fleet.state = memory.path().join("state");
        }
        fleet.up(&format!("{}context = 'keep'", scripted(32)));
        drain(name, &fleet, 10_000)
    };
    ratios("of the rate in memory", || {
        run("tasks on 32 scripted agents", false) / run("in memory", true)
    });
}

/// Those that are stored wait behind the ones that are timed, in the same queue.
fn with_backlog(fleet: &Sandbox, config: &str, count: usize) -> [Duration; 3] {
    fleet.up(config);
    fleet.ok(&["pause", "w"]);
    for _ in 0..count.div_ceil(20_000) {
        fleet.write("many", "{\"text\": \"x\"}\n".repeat(count.min(20_000)));
        fleet.ok(&["add", "--from", "many"]);
    }
    let [status, doctor] = ["status", "doctor"]
        .map(|verb| runs(&format!("{verb} with {count} tasks"), 50, &mut fleet.command(&[verb])));
    fleet.ok(&["resume", "w"]);
    fleet.done("500");
    fleet.ok(&["pause", "w"]);
    let at = |n: usize| {
        serde_json::from_value::<Timestamp>(fleet.events("task.claimed")[n]["at"].clone()).unwrap()
    };
    let claim = at(499).since(at(99)) / 400;
    println!("from one claim to the next with {count} tasks: {claim:.2?}");
    [claim, status, doctor]
}

fn compare(few: [Duration; 3], many: [Duration; 3]) {
    let [claim, status, doctor] = [0, 1, 2].map(|n| many[n].div_duration_f64(few[n]));
    println!("    a claim {claim:.2}, status {status:.2} and doctor {doctor:.2} times");
}

fn one_scripted() -> String {
    scripted(1).replace("count = 1\n", "")
}

pub(crate) fn million_tasks() {
    let [few, many] =
        [1000, 1_000_000].map(|count| with_backlog(&Sandbox::new(PROGRAM), &one_scripted(), count));
    compare(few, many);
}

/// Adds and runs 1,000 tasks, and 1,000 more that each come after `needs` of the first.
fn with_edges(needs: u64) -> Duration {
    const EACH: u64 = 1000;
    let fleet = Sandbox::new(PROGRAM);
    fleet.write("reveille.toml", "[worker.w]\nagent = 'command'\ncommand = ['true']\ncount = 4");
    fleet.write("first", "{\"text\": \"x\"}\n".repeat(EACH as usize));
    fleet.ok(&["add", "--from", "first"]);
    let line = |task: u64| {
        let after: Vec<String> = (0..needs).map(|n| ((task + n) % EACH + 1).to_string()).collect();
        format!("{}\n", json!({"text": "x", "after": after}))
    };
    fleet.write("dependents", (0..EACH).map(line).collect::<String>());
    timed(|| {
        fleet.ok(&["add", "--from", "dependents"]);
        fleet.ok(&["up"]);
        fleet.ok(&["wait", "--all"]);
    })
}

pub(crate) fn edges() {
    let [none, few, many] = [0, 100, 1000].map(|needs| {
        let name = format!("2,000 tasks with {needs} thousand edges");
        spread(&name, (0..5).map(|_| with_edges(needs)).collect()).0
    });
    let (whole, net) = (
        many.div_duration_f64(few),
        many.saturating_sub(none).div_duration_f64(few.saturating_sub(none)),
    );
    println!("    ten times the edges take {whole:.1} times as long; the edges alone, {net:.1}");
}

/// A fifth of the events are changes of state, and all are within the page's window.
pub(crate) fn page() {
    const WORKERS: u32 = 1000;
    const ROUNDS: u32 = 200;
    let fleet = Sandbox::new(PROGRAM);
    std::fs::create_dir(&fleet.state).unwrap();
    let (mut store, round_length) =
        (Sqlite::open(&fleet.state.join("reveille.db")).unwrap(), Duration::from_secs(200));
    let states =
        [WorkerState::Working, WorkerState::Idle, WorkerState::Working, WorkerState::RateLimited];
    let mut write = store.write().unwrap();
    for round in 0..ROUNDS {
        let mut log = Log::at(Timestamp::from(SystemTime::now()) - round_length * (ROUNDS - round));
        for worker in (1..=WORKERS).map(|n| format!("w-{n}").as_str().into()) {
            let (from, since) = (states[round as usize % states.len()], log.now() - round_length);
            log.record(Kind::WorkerState, "changed")
                .worker(&worker)
                .with("from", from)
                .with("from_since", since);
            [Kind::TaskAdded, Kind::TaskClaimed, Kind::TurnEnded, Kind::TaskDone]
                .into_iter()
                .for_each(|kind| _ = log.record(kind, "x").worker(&worker));
        }
        write
            .tally("done", log.now(), WORKERS.into())
            .and_then(|()| write.append_events(&log.take()))
            .unwrap();
    }
    write.commit(News::None).unwrap();
    fleet.up(&format!("[worker.w]\nagent = 'command'\ncommand = ['true']\ncount = {WORKERS}"));
    let (site, browser) = (Site::serve(&fleet), Browser::start(&fleet, 1200));
    let once = |_| {
        browser.open("about:blank");
        browser.open(&format!("{}#/fleet", site.url));
        let millis = eventually("it is drawn", || {
            browser.evaluate("Number(document.body.dataset.drawnAt)").as_f64()
        });
        assert!(
            browser.evaluate("document.querySelectorAll('.track > *').length").as_u64()
                > Some(5000)
        );
        Duration::from_secs_f64(millis / 1000.0)
    };
    spread("from asking for the page to its being drawn", (0..10).map(once).collect());
}

pub(crate) fn postgres() {
    let host = |server: &Postgres, name: &str| {
        let mut host = Sandbox::new(PROGRAM);
        host.set("PGPASSWORD", Postgres::PASSWORD);
        (host, format!("host = '{name}'\n[store]\nurl = '{}'\n", server.url()))
    };
    let server = Postgres::start();
    let ((from, first), (to, second)) = (host(&server, "from"), host(&server, "to"));
    from.up(&first);
    to.up(&(second.clone() + &latency::tapped()));
    spread("add on one host to bytes at an agent on another", latency::arrivals(&from, &to));
    for (host, config, name) in [(&from, first, "worker.a"), (&to, second, "worker.b")] {
        host.write("reveille.toml", config + &scripted(16).replace("worker.w", name));
        host.ok(&["reload"]);
    }
    drain("tasks, on two hosts of 16 scripted agents", &from, 5000);
    drop((from, to, server));

    let [few, many] = [1000, 1_000_000].map(|count| {
        let server = Postgres::start();
        let (fleet, config) = host(&server, "only");
        with_backlog(&fleet, &(config + &one_scripted()), count)
    });
    compare(few, many);
}
