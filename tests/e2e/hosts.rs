//! One fleet on several hosts, on a real PostgreSQL. Each host is a sandbox.

use std::collections::BTreeSet;

use reveille_testkit::{Cable, Fault, Pooler, Postgres, Signal, release, until};

use crate::*;

/// Its worker is named after it, and `worker` ends that worker's table.
fn config(name: &str, url: &str, worker: &str) -> String {
    format!(
        "host = '{name}'\n[store]\nurl = '{url}'\nlease = '6s'\n{}",
        worker.replace("worker.w", &format!("worker.{name}"))
    )
}

fn join(mut host: Sandbox, name: &str, url: &str, worker: &str) -> Sandbox {
    host.set("PGPASSWORD", Postgres::PASSWORD);
    host.up(&config(name, url, worker));
    host
}

fn done_count(host: &Sandbox) -> u64 {
    let status: Value =
        serde_json::from_str(&host.run(&["status", "--json"]).out).unwrap_or_default();
    status["queues"][0]["tasks"]["done"].as_u64().unwrap_or(0)
}

/// `HOSTS_TASKS=10000` runs it at a larger scale.
#[test]
fn three_hosts_drain_a_queue_through_a_death_a_partition_and_a_restart_of_the_database() {
    let count: u64 = std::env::var("HOSTS_TASKS").map_or(500, |count| count.parse().unwrap());
    let mut postgres = Postgres::start();
    let (cable, workers) = (Cable::to(&postgres), format!("{SHELL}count = 2\n"));
    let [a, b, c] = [("a", postgres.url()), ("b", postgres.url()), ("c", cable.url())]
        .map(|(name, url)| join(sandbox(), name, &url, &workers));
    let mut follower = a
        .command(&["events", "-f", "--json"])
        .stdout(std::fs::File::create(a.path("followed")).unwrap())
        .spawn()
        .unwrap();
    let task = serde_json::json!({"text": format!("echo $REVEILLE_TASK | tee -a {}", a.path("ledger").display())});
    a.write("many", format!("{task}\n").repeat(count as usize));
    a.ok(&["add", "--from", "many"]);
    let reach = |tenths: u64| {
        (done_count(&a) / 100..=count * tenths / 1000)
            .for_each(|hundreds| until("more is done", || done_count(&a) >= hundreds * 100))
    };

    reach(1);
    b.cut_power();
    reach(2);
    cable.cut(true);
    a.await_events("host.silent", 2);
    cable.cut(false);
    a.await_events("host.back", 1);
    reach(6);
    postgres.stop();
    postgres.resume();
    reach(10);

    let tasks = c.json(&["tasks"]).as_array().unwrap().clone();
    assert!(
        tasks.len() as u64 == count
            && tasks.iter().all(|task| text(&task["result"]).trim() == task["id"])
    );
    let ledger = a.read("ledger");
    assert_eq!(ledger.lines().collect::<BTreeSet<_>>().len() as u64, count);
    until("the follower has seen every end", || {
        a.read("followed").matches("\"task.done\"").count() as u64 >= count
    });
    follower.kill().and_then(|()| follower.wait()).unwrap();
    let followed: Vec<Value> = a.read("followed").lines().flat_map(serde_json::from_str).collect();
    assert!(followed.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    assert_eq!(followed.iter().filter(|event| event["kind"] == "task.done").count() as u64, count);
    println!("{count} tasks, {} side effects repeated", ledger.lines().count() as u64 - count);
}

#[test]
fn a_limit_met_on_one_host_holds_all_and_one_canary_tries() {
    let postgres = Postgres::start();
    let a = join(with_subscription(), "a", &postgres.url(), CLAUDE);
    let mut b = with_subscription();
    b.set("ANTHROPIC_BASE_URL", a.model.url());
    let b = join(b, "b", &postgres.url(), CLAUDE);
    a.model.fail(Fault::UsageLimit { reset: Some(epoch_in(600)) });
    let first = b.ok(&["add", "--worker", "a", "[[done]]"]);
    b.await_worker("b", "rate-limited");
    let second = a.ok(&["add", "--worker", "b", "[[done]]"]);
    assert_says(
        &a.ok(&["why", &second]),
        &["worker b (rate-limited)", "account claude (usage-limit)"],
    );

    let asked = a.model.requests().len();
    a.ok(&["resume", "b"]);
    a.await_events("account.closed", 2);
    assert_eq!((a.model.requests().len() - asked, a.events("account.canary").len()), (1, 1));
    a.model.recover();
    b.ok(&["resume", "a"]);
    [first, second].iter().for_each(|id| drop(b.done(id)));
    assert_eq!((a.events("account.canary").len(), a.events("account.opened").len()), (2, 1));
}

#[test]
fn any_host_sees_and_steers_the_whole_fleet() {
    let postgres = Postgres::start();
    let more = format!(
        "{SHELL}[schedule.tick]\ncron = '* * * * * *'\ntext = 'x'\nqueue = 'idle'\n[queue.idle]\n[proposals]\nper_day = 1\n{NOTIFY}"
    );
    let [a, b] = ["a", "b"].map(|name| join(sandbox(), name, &postgres.url(), &more));
    assert_says(&a.ok(&["status"]), &["host a", "host b"]);
    assert_eq!(a.worker("b")["host"], "b");
    a.ok(&["tell", "b", "Mind the gap."]);
    let id = a.ok(&[
        "add",
        "--worker",
        "b",
        &format!("echo $REVEILLE_MESSAGES${{PGPASSWORD:-}} > heard; reveille propose one; {WAITS}"),
    ]);
    let tool = b.await_process("tool");
    assert_eq!(b.read("heard"), "tester: Mind the gap.\n");
    a.ok(&["cancel", &id]);
    until("it is ended", || !tool.is_alive());
    assert_says(
        &b.done(&b.ok(&["add", "--worker", "a", "! reveille propose two 2>&1"])),
        &["budget of 1 proposal"],
    );
    a.ok(&["pause", "b"]);
    b.await_worker("b", "paused");

    a.await_events("schedule.skipped", 2);
    assert_eq!(a.json(&["status"])["queues"][1]["tasks"]["queued"], 1, "a schedule is the fleet's");
    let told = || a.read("notified") + &b.read("notified");
    until("a person is told", || told().contains("no worker serves it"));
    assert_eq!(
        a.events("incident.opened").iter().filter(|event| event["check"] == "unserved").count(),
        1
    );
}

#[test]
fn two_hosts_cannot_share_a_name_or_a_workers() {
    let postgres = Postgres::start();
    let (a, mut other) = (join(sandbox(), "a", &postgres.url(), SHELL), sandbox());
    other.set("PGPASSWORD", Postgres::PASSWORD);
    other.write("reveille.toml", config("a", &postgres.url(), SHELL));
    other.run(&["up"]).fails(1, &["host a is running already"]);
    other.write(
        "reveille.toml",
        config("b", &postgres.url(), &SHELL.replace("worker.w", "worker.a")),
    );
    other.run(&["up"]).fails(1, &["worker a belongs to host a"]);
    assert_eq!(a.finish(&a.add("true"))["worker"], "a");

    a.write("reveille.toml", config("renamed", &postgres.url(), SHELL));
    a.run(&["reload"]).fails(2, &["reveille down"]);
    a.ok(&["down"]);
    other.ok(&["up"]);
    assert_eq!(other.worker("a")["host"], "b");
    other.run(&["store", "forget", "b"]).fails(1, &["is running"]);
    other.ok(&["store", "forget", "a"]);
    assert_eq!(other.json(&["status"])["hosts"].as_array().unwrap().len(), 1);
}

#[test]
fn an_outage_of_the_database_interrupts_no_turn_and_expires_no_lease() {
    let mut postgres = Postgres::start();
    let [a, b] = ["a", "b"]
        .map(|name| join(with_api_key(), name, &postgres.url(), &format!("{CLAUDE}{NOTIFY}")));
    let id = b.ok(&["add", "--worker", "a", &format!("[[sh {WAITS}]] [[done meanwhile]]")]);
    a.await_file("tool");
    postgres.stop();
    let past_the_lease = at_epoch(epoch_in(8));
    a.write("go", "");
    assert_says(&a.await_file("notified"), &["cannot be reached"]);
    assert_says(text(&a.finding("store").unwrap()["problem"]), &["cannot be reached"]);
    until("it has reported, and a lease has passed", || {
        holds_a_report(&a) && SystemTime::now() > past_the_lease
    });
    postgres.resume();
    assert_eq!(b.done(&id), "meanwhile");
    assert_eq!((b.events("host.silent").len(), b.events("task.claimed").len()), (0, 1));
}

#[test]
fn a_silent_hosts_task_moves_with_its_work_and_the_host_can_neither_report_nor_land() {
    let (postgres, a, b) = (Postgres::start(), with_repo(sandbox()), sandbox());
    a.sh("git clone -q --bare repo origin; git -C repo remote add origin $PWD/origin");
    b.sh(&format!("git clone -q {} repo", a.path("origin").display()));
    let worker = format!(
        "{SHELL}[queue.default]\nrepo = 'repo'\npush = 'origin'\nland = 'merge'\nbackoff = '0s'\n{NOTIFY}"
    );
    let a = join(a, "a", &postgres.url(), &worker);
    let script = format!(
        "echo $REVEILLE_WORKER >> trail; case $(wc -l < trail)$REVEILLE_WORKER in 1a) exit 1;; 2a) {};; esac",
        waits_here(&a)
    );
    let (id, tool) = (a.add(&script), a.await_process("tool"));
    let b = join(b, "b", &postgres.url(), &worker);
    let frozen = [a.owner("guardian.lock"), a.owner("daemon.lock")];
    frozen.iter().for_each(|process| assert!(process.signal(Signal::STOP)));

    assert_eq!(b.finish(&id)["worker"], "b");
    assert_says(text(&notified(&b, 1)[0]["message"]), &["host a", "silent"]);
    assert_eq!(b.worker("a")["state"], "unknown");
    a.write("go", "");
    until("the stale work has finished", || !tool.is_alive());
    frozen.iter().rev().for_each(|process| assert!(process.signal(Signal::CONT)));
    b.await_worker("a", "idle");
    assert_eq!(a.sh("git -C origin show main:trail"), "a\nb");
    assert_eq!(
        ["task.done", "task.landed", "host.back"].map(|kind| b.events(kind).len()),
        [1, 1, 1]
    );
    until("the fleet is healthy", || b.run(&["doctor"]).code == 0);
}

#[test]
fn a_fleet_moves_from_sqlite_whole_over_tls() {
    let (postgres, fleet) = (Postgres::start(), shell("park_after = '0s'"));
    fleet.done(&fleet.ok(&["add", "echo first", "--key", "k"]));
    let asking = fleet.add("test -n \"$REVEILLE_ANSWER\" || reveille ask Which");
    let after = fleet.ok(&["add", "echo last", "--after", &asking]);
    fleet.await_events("task.parked", 1);
    let url = format!("{}?sslmode=verify-full", postgres.url());
    let moved = |more: &str| {
        fleet.write("reveille.toml", format!("host = 'a'\n{SHELL}[store]\nurl = '{url}'\n{more}"))
    };
    let trusted = format!("ca_file = {:?}\n", postgres.ca_file());
    fleet.write("password", format!("\u{feff}{}\r\n", Postgres::PASSWORD));
    moved("");
    fleet.run(&["store", "copy"]).fails(1, &["reveille down"]);
    fleet.ok(&["down"]);
    fleet.run(&["up"]).fails(1, &["unfinished tasks", "store copy"]);
    fleet.run(&["store", "copy"]).fails(1, &["certificate"]);
    moved(&trusted);
    fleet.run(&["store", "copy"]).fails(1, &["password"]);

    let contents = || {
        [&["events", "--json"][..], &["logs", "w", "--json"], &["tasks"]].map(|args| {
            fleet
                .ok(args)
                .lines()
                .map(|line| line.split("  ").take(4).collect())
                .collect::<Vec<String>>()
        })
    };
    let before = contents();
    moved(&format!("{trusted}password_file = 'password'"));
    fleet.ok(&["store", "copy"]);
    assert_eq!(contents(), before);
    fleet.run(&["store", "copy"]).fails(1, &["holds a fleet already"]);
    fleet.ok(&["up"]);
    assert!(!fleet.state.join("verified-store").exists(), "release 0.1.0 never ran here");
    fleet.ok(&["answer", &asking, "This."]);
    assert_eq!(
        (fleet.done(&after).as_str(), fleet.ok(&["add", "x", "--key", "k"]).as_str()),
        ("last\n", "1")
    );
    assert_eq!(postgres.sql("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'reveille'"), "t");
    fleet.ok(&["backup", "copy.db"]);
    let copy = rusqlite::Connection::open(fleet.path("copy.db")).unwrap();
    assert_eq!(
        copy.query_row("SELECT count(*) FROM tasks WHERE state = 'done'", [], |row| row.get(0)),
        Ok(3)
    );
}

#[test]
fn a_fleet_works_through_pgbouncer() {
    let postgres = Postgres::start();
    let pooler = Pooler::before(&postgres, "transaction");
    let [a, b] = ["a", "b"].map(|name| join(sandbox(), name, &pooler.url(), SHELL));
    assert_eq!(a.done(&a.ok(&["add", "--worker", "b", "echo there"])), "there\n");
    assert_eq!(b.done(&b.ok(&["add", "--worker", "a", "echo back"])), "back\n");
}

#[test]
fn the_first_release_starts_no_second_fleet_beside_a_new_one() {
    let postgres = Postgres::start();
    let (_new, mut old) = (join(sandbox(), "a", &postgres.url(), SHELL), sandbox());
    old.set("PGPASSWORD", Postgres::PASSWORD).install(release("0.1.0"));
    old.write("reveille.toml", config("b", &postgres.url(), SHELL));

    old.run(&["up"]).fails(1, &["upgrade Reveille"]);

    assert_eq!(postgres.sql("SELECT to_regclass('public.tasks') IS NULL"), "t");
}

#[test]
fn an_upgrade_does_not_stop_the_servers_certificate_from_being_checked() {
    let (postgres, mut fleet) = (Postgres::start(), sandbox());
    let (url, program) = (format!("{}?sslmode=require", postgres.url()), fleet.program.clone());
    let unnamed = config("a", &url, SHELL);
    // The release knows no authority but the public ones, for which this stands in.
    let named = unnamed.replace("[store]", &format!("[store]\nca_file = {:?}", postgres.ca_file()));
    fleet.set("PGPASSWORD", Postgres::PASSWORD).install(release("0.1.0"));
    fleet.up(&named);
    fleet.ok(&["down"]);
    fleet.program = program;
    fleet.write("reveille.toml", &unnamed);

    let refused = ["certificate is refused", "verified-store is deleted"];
    fleet.run(&["up"]).fails(1, &refused);
    fleet.set("SSL_CERT_FILE", postgres.ca_file()).ok(&["up"]);
    fleet.ok(&["down"]);
    fleet.set("SSL_CERT_FILE", "").run(&["up"]).fails(1, &refused);

    std::fs::remove_file(fleet.state.join("verified-store")).unwrap();
    let started = fleet.run(&["up"]);
    assert_says(&started.err, &["sslmode=require in store.url does not ask who the server is"]);
    started.ok();
}
