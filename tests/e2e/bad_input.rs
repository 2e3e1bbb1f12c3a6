//! Mistakes, floods and hostile surroundings.

use std::io::{BufRead, BufReader, Write};

use reveille_testkit::{Ran, until};

use crate::*;

#[test]
fn a_bad_reload_or_restart_is_explained_and_leaves_the_fleet_as_it_was() {
    let fleet = shell("");
    let daemon = fleet.owner("daemon.lock");
    fleet.write("reveille.toml", format!("{SHELL}cuont = 2\n"));

    for command in [&["check"][..], &["reload"], &["daemon", "restart"]] {
        fleet
            .run(command)
            .fails(2, &["unknown key \"cuont\"", "reveille.toml:4:1", "did you mean \"count\"?"]);
    }

    assert!(daemon.is_alive());
    assert_eq!((fleet.workers().len(), fleet.events("config.refused").len()), (1, 1));
    fleet.done(&fleet.add("true"));
}

#[test]
fn a_missing_config_or_program_is_named_before_anything_starts() {
    let fleet = sandbox();
    fleet.run(&["up"]).fails(2, &["reveille init"]);
    fleet.write("reveille.toml", "[worker.w]\nagent = \"claude\"\ncommand = [\"./no-claude\"]");
    fleet.run(&["up"]).fails(2, &["no-claude does not exist", "reveille.toml:3", "npm install"]);
    assert_eq!(fleet.processes(), []);
}

#[test]
fn another_config_is_refused_by_naming_both() {
    let fleet = shell("");
    fleet.write("other.toml", SHELL);
    for command in [&["up"][..], &["run", "true"]] {
        fleet
            .run(&[command, &["--config", "other.toml"]].concat())
            .fails(2, &["reveille.toml", "other.toml"]);
    }
    assert_says(&fleet.ok(&["up", "--config", "../work/reveille.toml"]), &["already up"]);
}

#[test]
fn a_bad_line_is_named_and_nothing_is_added() {
    let fleet = shell("");
    let cases = [
        ("not json", "not JSON"),
        // These two are refused by the daemon, which knows nothing of lines.
        (r#"{"text": " "}"#, "empty"),
        (r#"{"text": "x", "queue": "nope"}"#, "no queue \"nope\""),
    ];
    for (line, complaint) in cases {
        fleet.write("tasks.jsonl", format!("{{\"text\": \"good\"}}\n\n{line}\n"));
        fleet
            .run(&["add", "--from", "tasks.jsonl"])
            .fails(2, &["tasks.jsonl:3", complaint, "Nothing was added"]);
    }
    assert_eq!(fleet.json(&["tasks"]), serde_json::json!([]));
}

#[test]
fn files_that_windows_saved_as_utf_16_read_like_clean_ones() {
    let saved = |text: &str| -> Vec<u8> {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let fleet = sandbox();
    fleet.write("reveille.toml", saved(&format!("{SHELL}env_file = 'words.env'\n")));
    fleet.write("words.env", saved("WORD=café\n"));
    fleet.write("tasks.jsonl", saved("{\"text\": \"echo $WORD-日本\"}\n\n"));
    fleet.ok(&["up"]);

    assert_eq!(fleet.done(&fleet.ok(&["add", "--from", "tasks.jsonl"])), "café-日本\n");
    let piped = Ran::of(&mut fleet.command(&["add", "-"]), &saved("echo é")).ok();
    assert_eq!(fleet.done(piped.trim()), "é\n");
}

#[test]
fn what_is_over_a_limit_is_refused_with_the_limit() {
    let fleet = shell("");
    Ran::of(&mut fleet.command(&["add", "-"]), &vec![b'x'; 3 << 20]).fails(2, &["limit of 2 MiB"]);
    Ran::of(&mut fleet.command(&["add", "-"]), b"caf\xe9").fails(2, &["not UTF-8"]);
    fleet.run(&["tell", "w", &"x".repeat(70_000)]).fails(2, &["limit of 64 KiB"]);
    fleet.run(&["add", "--from", "/dev/zero"]).fails(2, &["limit of 64 MiB"]);
    fleet.run(&["done"]).fails(2, &["for an agent"]);
    fleet.run(&["show", "99999999999999999999"]).fails(2, &["not a task id"]);

    for (request, complaint) in [
        (b"{\"nonsense\n".to_vec(), "does not know the request"),
        (vec![b' '; 64 << 20], "limit of 64 MiB"),
    ] {
        let (mut socket, mut reply) =
            (reveille_os::socket::connect(&fleet.state.join("socket")).unwrap(), String::new());
        socket.write_all(&request).unwrap();
        BufReader::new(socket).read_line(&mut reply).unwrap();
        assert_says(&reply, &[complaint]);
    }
    fleet.done(&fleet.add("true"));
}

fn peak_memory_mib(process: reveille_testkit::Process) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid)).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
}

#[test]
fn a_flood_of_output_is_not_held_in_memory() {
    let fleet = shell("");
    let flood = "head -c 300M /dev/zero | tr '\\0' x; echo; yes \"$(printf '%0999d' 0)\" | head -c 20M; echo last words >&2";
    let result = fleet.done(&fleet.add(flood));

    assert!(result.len() < 1_100_000 && result.ends_with("were not kept]\n"));
    assert_eq!(fleet.events("agent.output-cut").len(), 1);
    assert_says(&fleet.ok(&["logs", "-n", "20", "w"]), &["last words"]);
    for lock in ["daemon.lock", "workers/w/lock"] {
        assert!(peak_memory_mib(fleet.owner(lock)) < 150, "{lock} held the flood");
    }
}

#[test]
fn with_no_daemon_a_flood_blocks_the_agent_and_none_of_it_is_dropped() {
    let fleet = shell("");
    let id = fleet
        .add(&format!("{WAITS}; yes \"$(printf '%0999d' 0)\" | head -c 20000000; touch finished"));
    fleet.await_file("tool");
    fleet.crash();
    fleet.write("go", "");
    let journal = || fleet.state.join("workers/w/journal").metadata().unwrap().len();
    until("the journal is full", || journal() >= 4 << 20);
    assert!(journal() < 5 << 20 && !fleet.path("finished").exists());

    fleet.ok(&["up"]);

    assert_says(&fleet.done(&id), &[&format!("[{} more bytes", 20_000_000 - (1 << 20))]);
    until("the journal is trimmed", || journal() < 2 << 20);
}

#[test]
fn daemons_that_race_for_one_state_directory_leave_exactly_one() {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    let mut daemons: Vec<_> = (0..4)
        .map(|_| fleet.command(&["daemon"]).stderr(std::process::Stdio::piped()).spawn().unwrap())
        .collect();
    until("three have left", || {
        daemons.iter_mut().filter_map(|daemon| daemon.try_wait().unwrap()).count() == 3
    });
    fleet.done(&fleet.add("true"));
    fleet.ok(&["down"]);
    let complaints = daemons
        .into_iter()
        .map(|daemon| String::from_utf8(daemon.wait_with_output().unwrap().stderr).unwrap());
    assert_eq!(complaints.filter(|complaint| complaint.contains("already running")).count(), 3);

    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| fleet.ok(&["up"])))));
    assert_eq!(fleet.events("daemon.started").len(), 2);
}

#[test]
fn a_long_state_path_with_spaces_works() {
    let mut fleet = with_api_key();
    fleet.state = fleet.path(&format!("my state/{}/it's \"here\"", "long name ".repeat(20)));
    fleet.up(CLAUDE);
    assert_eq!(fleet.done(&fleet.add("[[done by tool]]")), "by tool");
    assert_eq!(fleet.done(&fleet.add("[[sh reveille done 'by command']]")), "by command");
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
}

#[test]
fn a_locked_database_delays_work_and_loses_none() {
    let fleet = shell("");
    let id = fleet.add(&format!("{WAITS}; echo kept"));
    fleet.await_file("tool");
    let intruder = rusqlite::Connection::open(fleet.state.join("reveille.db")).unwrap();
    intruder.execute_batch("BEGIN IMMEDIATE").unwrap();

    fleet.write("go", "");
    fleet.run(&["add", "true"]).fails(1, &["nothing was stored", "locked"]);
    drop(intruder);

    assert_eq!(fleet.done(&id), "kept\n");
    assert_eq!(fleet.events("daemon.store-recovered").len(), 1);
}

#[test]
fn a_database_from_a_later_version_is_refused() {
    let fleet = shell("");
    fleet.ok(&["down"]);
    rusqlite::Connection::open(fleet.state.join("reveille.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    for command in [&["up"][..], &["tasks"], &["add", "x"]] {
        fleet.run(command).fails(1, &["format 99", "upgrade"]);
    }
}

#[test]
fn a_full_disk_gives_a_clear_error_and_loses_nothing_acknowledged() {
    if !has_own_mounts() {
        return;
    }
    let fleet = sandbox();
    mount_state(&fleet, 8);
    let refuses_once = "grep 'nothing can be recorded' > notice || exit 0; mkdir refused || mv notice notified; test -e notified";
    fleet.up(&format!("{SHELL}[notify]\ncommand = ['sh', '-c', {refuses_once:?}]"));
    let (running, queued) =
        (fleet.add(&format!("{WAITS}; seq 9999; echo x >> ledger")), fleet.add("echo queued"));
    fleet.await_file("tool");

    assert!(std::fs::write(fleet.state.join("filler"), vec![0; 8 << 20]).is_err());
    fleet.run(&["add", &"x".repeat(100_000)]).fails(1, &["nothing was stored", "disk is full"]);
    fleet.write("go", "");
    until("a person is told", || fleet.read("notified").contains("nothing can be recorded"));
    assert!(fleet.finding("store").is_some() && fleet.finding("low-disk").is_some());
    std::fs::remove_file(fleet.state.join("filler")).unwrap();

    assert!(fleet.done(&running).ends_with("9998\n9999\n"));
    assert_eq!((fleet.done(&queued).as_str(), fleet.read("ledger").as_str()), ("queued\n", "x\n"));
    assert_eq!(fleet.json(&["tasks"]).as_array().unwrap().len(), 2);
    fleet.ok(&["down"]);
    unmount_state(&fleet);
}

#[test]
fn a_shared_directory_is_not_taken_for_the_state() {
    use std::os::unix::fs::PermissionsExt;
    let fleet = sandbox();
    std::fs::create_dir_all(fleet.state.join("someone-elses")).unwrap();
    std::fs::set_permissions(&fleet.state, PermissionsExt::from_mode(0o1777)).unwrap();
    fleet.run(&["add", "x"]).fails(2, &["shared with others"]);
    assert_eq!(fleet.state.metadata().unwrap().permissions().mode() & 0o7777, 0o1777);
}
