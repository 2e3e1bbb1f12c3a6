//! What each release stored and offered, which every later build must still read and offer.
//!
//! `FREEZE=1` adds the directory of this version. That of a released one is never changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::*;

const CONFIG: &str = "host = 'first'\n[worker.w]\nagent = 'command'\ncommand = ['bash']\npark_after = '0s'\n[queue.default]\nmax_attempts = 1\nrepo = 'repo'";
/// Stands for the sandbox's directory.
const PLACE: &str = "/fleet";

fn releases() -> Vec<PathBuf> {
    let all = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen");
    let found: Vec<_> = all.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!found.is_empty());
    found
}

fn frozen(release: &Path, name: &str) -> String {
    std::fs::read_to_string(release.join(name)).unwrap()
}

fn root(fleet: &Sandbox) -> String {
    fleet.state.parent().unwrap().display().to_string()
}

/// Each command, and each of its flags.
fn offered(fleet: &Sandbox, command: &[&str]) -> BTreeSet<String> {
    let help = fleet.ok(&[command, &["-h"]].concat());
    let section = |title| {
        help.split(title).skip(1).flat_map(|rest| rest.lines().take_while(|line| !line.is_empty()))
    };
    let flags = section("\nOptions:\n")
        .flat_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')));
    let mut all: BTreeSet<String> =
        flags.map(|flag| format!("{} {}", command.join(" "), flag.trim_end_matches(','))).collect();
    for name in section("\nCommands:\n")
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
    {
        all.extend(offered(fleet, &[command, &[name]].concat()));
    }
    all
}

/// The path and the type of each value that is not null.
fn shapes(path: &str, value: &Value) -> BTreeSet<String> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, value)| shapes(&format!("{path}.{name}"), value))
            .collect(),
        Value::Array(items) => {
            items.iter().flat_map(|item| shapes(&format!("{path}[]"), item)).collect()
        }
        Value::Null => BTreeSet::new(),
        Value::Bool(_) => [format!("{path}: boolean")].into(),
        Value::Number(_) => [format!("{path}: number")].into(),
        Value::String(_) => [format!("{path}: string")].into(),
    }
}

/// With no daemon, so that all of it follows from the store.
fn answers(fleet: &Sandbox) -> BTreeSet<String> {
    let commands: [&[&str]; 8] = [
        &["status"],
        &["tasks"],
        &["inbox"],
        &["doctor"],
        &["why", "3"],
        &["report", "--since", "1s"],
        &["check"],
        &["schema"],
    ];
    let lines = [&["events", "--json"][..], &["logs", "w", "--json"]].map(|args| {
        (
            args[0],
            fleet
                .ok(args)
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap())
                .collect(),
        )
    });
    let all = commands.map(|args| (args[0], fleet.json(args))).into_iter().chain(lines);
    all.flat_map(|(name, value)| shapes(name, &value))
        .filter(|shape| !shape.starts_with("schema") || shape.ends_with(".type: string"))
        .collect()
}

/// A fleet that lost its power with a report in its holder's journal, and a task in every other state.
fn thaw(release: &Path) -> Sandbox {
    let fleet = with_repo(sandbox());
    std::fs::create_dir_all(fleet.state.join("workers/w")).unwrap();
    let here = |name| frozen(release, name).replace(PLACE, &root(&fleet));
    std::fs::write(fleet.state.join("workers/w/journal"), here("journal")).unwrap();
    rusqlite::Connection::open(fleet.state.join("reveille.db"))
        .unwrap()
        .execute_batch(&here("store.sql"))
        .unwrap();
    fleet.write("reveille.toml", here("reveille.toml"));
    fleet
}

fn freeze() {
    let (fleet, dir) = (
        with_repo(sandbox()),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen").join(env!("CARGO_PKG_VERSION")),
    );
    fleet.up(CONFIG);
    for text in [
        "reveille propose 'echo idea'; echo first",
        "test -n \"$REVEILLE_ANSWER\" || reveille ask Which",
        "touch left; false",
    ] {
        fleet.add(text);
        reveille_testkit::until("it has been run", || {
            fleet.json(&["tasks", "--state", "queued"])[0].is_null()
        });
        fleet.await_worker("w", "idle");
    }
    fleet.ok(&["add", "echo after", "--after", "3", "--key", "k"]);
    fleet.add(&format!("{}; reveille done 'from the journal'", waits_here(&fleet)));
    let tool = fleet.await_process("tool");
    fleet.crash();
    fleet.write("go", "");
    let journal = || std::fs::read_to_string(fleet.state.join("workers/w/journal")).unwrap();
    reveille_testkit::until("it has reported", || {
        !tool.is_alive()
            && journal()
                .split("from the journal")
                .nth(1)
                .is_some_and(|rest| rest.contains("exited"))
    });

    let dump = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); print(*db.iterdump(), 'PRAGMA user_version = %d;' % db.execute('PRAGMA user_version').fetchone(), sep='\\n')";
    let store = fleet
        .program_command("python3")
        .args(["-c", dump])
        .arg(fleet.state.join("reveille.db"))
        .output()
        .unwrap()
        .stdout;
    std::fs::create_dir_all(&dir).unwrap();
    let keep = |name: &str, text: String| {
        std::fs::write(dir.join(name), text.replace(&root(&fleet), PLACE)).unwrap()
    };
    let listed = |lines: BTreeSet<String>| lines.into_iter().map(|line| line + "\n").collect();
    keep("store.sql", String::from_utf8(store).unwrap());
    keep("journal", journal().trim_end_matches('\0').to_owned());
    keep("reveille.toml", CONFIG.to_owned());
    keep("flags", listed(offered(&fleet, &[])));
    keep("shapes", listed(answers(&thaw(&dir))));
}

#[test]
fn what_each_release_stored_is_read_and_what_it_offered_is_offered() {
    if std::env::var_os("FREEZE").is_some() {
        freeze();
    }
    for release in releases() {
        let fleet = thaw(&release);
        for (name, now) in [("flags", offered(&fleet, &[])), ("shapes", answers(&fleet))] {
            let then = frozen(&release, name);
            assert_eq!(
                then.lines().filter(|line| !now.contains(*line)).collect::<Vec<_>>(),
                [""; 0],
                "these have gone"
            );
        }
        let states: Vec<Value> = fleet
            .json(&["tasks"])
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["state"].clone())
            .collect();
        assert_eq!(states, ["done", "proposed", "needs-human", "failed", "blocked", "running"]);
        fleet.ok(&["up"]);
        // Only the `done` in the journal can lead to this. Its worktree was not frozen, so it runs again.
        assert_says(text(&fleet.await_events("task.sent-back", 1)[0]["message"]), &["have gone"]);
        fleet.write("go", "");
        assert_eq!(fleet.done("6"), "from the journal");
        fleet.ok(&["answer", "3", "This."]);
        assert_eq!(fleet.done("5"), "after\n");
    }
}
