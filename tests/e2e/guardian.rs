//! Who heals the healer.

use std::os::unix::net::UnixDatagram;

use reveille_testkit::{PATIENCE, Ran, Signal, until};

use crate::*;

#[test]
fn a_suspended_daemon_is_replaced_and_no_turn_is_lost() {
    let fleet = claude("");
    let id = fleet.add(&format!("[[sh {WAITS}]] [[done]]"));
    fleet.await_file("tool");
    let (daemon, agent) = (fleet.owner("daemon.lock"), fleet.agent("w"));

    daemon.signal(Signal::STOP);
    fleet.write("go", "");
    let added_meanwhile = fleet.add("[[done]]");

    fleet.done(&id);
    fleet.done(&added_meanwhile);
    assert_eq!(
        reveille_testkit::Process::with_pid(daemon.pid),
        None,
        "the old daemon must be ended and reaped"
    );
    assert_eq!((fleet.agent("w"), fleet.events("task.done").len()), (agent, 2));
}

#[test]
fn a_daemon_that_hangs_without_being_suspended_is_replaced() {
    let fleet = shell("");
    let daemon = fleet.owner("daemon.lock");
    // Opening a pipe that has no writer blocks for ever, as a dead network disk would.
    std::fs::remove_file(fleet.path("reveille.toml")).unwrap();
    assert!(fleet.program_command("mkfifo").arg("reveille.toml").status().unwrap().success());
    let mut reload = fleet.command(&["reload"]).spawn().unwrap();
    until("the daemon is stuck", || {
        let mut client =
            reveille_api::Client::connect(&reveille_api::Home::at(&fleet.state)).unwrap();
        client.call(&reveille_api::Request::Ping, Duration::from_secs(3)).is_err()
    });
    reload.kill().and_then(|()| reload.wait()).unwrap();
    fleet.write("reveille.toml", SHELL);

    until("it has been ended", || !daemon.is_alive());

    fleet.done(&fleet.add("true"));
}

#[test]
fn the_daemon_and_its_guardian_replace_each_other() {
    let fleet = shell("");
    for (round, lock) in
        ["guardian.lock", "daemon.lock", "guardian.lock", "daemon.lock"].into_iter().enumerate()
    {
        let old = fleet.owner(lock);
        old.signal(Signal::KILL);
        until("another has its place", || fleet.owner(lock) != old);
        fleet.await_events(
            if round % 2 == 0 { "daemon.guardian-replaced" } else { "daemon.started" },
            round / 2 + 1 + round % 2,
        );
    }
    fleet.done(&fleet.add("true"));
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
}

#[test]
fn a_daemon_that_dies_comes_back_though_the_config_has_since_been_broken() {
    let fleet = shell("");
    fleet.write("reveille.toml", "[worker.half-written");
    fleet.owner("daemon.lock").signal(Signal::KILL);
    fleet.done(&fleet.add("true"));
}

#[test]
fn the_guardian_does_not_undo_a_down() {
    let fleet = shell("");
    let (first, second) = (fleet.add(WAITS), fleet.add("true"));
    fleet.await_file("tool");
    let mut down = fleet.command(&["down"]).spawn().unwrap();
    fleet.await_events("daemon.stopping", 1);

    fleet.owner("daemon.lock").signal(Signal::KILL);
    fleet.await_events("daemon.started", 2);
    fleet.write("go", "");

    assert!(down.wait().unwrap().success());
    assert_eq!(fleet.processes(), []);
    assert_eq!(
        [&fleet.json(&["show", &first])["state"], &fleet.json(&["show", &second])["state"]],
        ["done", "queued"]
    );
}

#[test]
fn a_restart_takes_up_a_new_program_and_refuses_a_broken_one() {
    let mut fleet = sandbox();
    let real = std::mem::take(&mut fleet.program);
    fleet.program = fleet.path("installed");
    let install = || {
        assert!(
            fleet
                .program_command("cp")
                .arg("--remove-destination")
                .arg(&real)
                .arg("installed")
                .status()
                .unwrap()
                .success()
        )
    };
    install();
    fleet.up(SHELL);
    let id = fleet.add(&format!("{WAITS}; reveille done upgraded"));
    fleet.await_file("tool");
    let old = fleet.owner("daemon.lock");

    fleet.write_script("installed", "exit 0");
    Ran::of(fleet.program_command(&real).args(["daemon", "restart"]), b"")
        .fails(1, &["was not replaced"]);
    assert!(old.is_alive());
    install();
    fleet.ok(&["daemon", "restart"]);

    assert_eq!(
        std::fs::read_link(format!("/proc/{}/exe", fleet.owner("daemon.lock").pid)).unwrap(),
        fleet.program
    );
    fleet.write("go", "");
    assert_eq!(fleet.done(&id), "upgraded");
}

#[test]
fn the_systemd_unit_is_valid_and_spares_holders() {
    let mut fleet = sandbox();
    fleet.state = fleet.path("my 100% \"state\"");
    fleet.up(SHELL);
    assert_eq!(fleet.finding("unsupervised").unwrap()["severity"], "warning");

    assert_says(&fleet.ok(&["service", "install"]), &["enable-linger", "log out"]);

    let unit = "../home/.config/systemd/user/reveille.service";
    assert_says(
        &fleet.read(unit),
        &["Type=notify", "WatchdogSec=", "KillMode=process", "my 100%% \\\"state\\\""],
    );
    let verified = Ran::of(
        fleet.program_command("systemd-analyze").args(["--user", "verify"]).arg(fleet.path(unit)),
        b"",
    );
    assert!(verified.code == 0 && !verified.err.contains("reveille.service"), "{verified:?}");
    let wants = fleet.path(unit).with_file_name("default.target.wants");
    std::fs::create_dir(&wants)
        .and_then(|()| std::os::unix::fs::symlink(fleet.path(unit), wants.join("reveille.service")))
        .unwrap();
    assert_eq!(fleet.finding("unsupervised"), None);
    assert_says(
        &fleet.ok(&["service", "install", "--manager", "launchd", "--print"]),
        &["AbandonProcessGroup", "<string>daemon</string>"],
    );
}

#[test]
fn as_a_service_it_says_that_it_is_ready_and_alive_and_a_stop_spares_the_turn() {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    let manager = UnixDatagram::bind(fleet.path("notify")).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let start = || {
        fleet
            .command(&["daemon", "--supervisor", "service"])
            .env("NOTIFY_SOCKET", fleet.path("notify"))
            .spawn()
            .unwrap()
    };
    let hear = |word: &str| {
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        assert_says(&String::from_utf8_lossy(&message[..length]), &[word]);
    };
    let mut daemon = start();
    hear("READY=1");
    let id = fleet.add(&format!("{WAITS}; printf %s \"$NOTIFY_SOCKET\""));
    let tool = fleet.await_process("tool");
    hear("WATCHDOG=1");

    fleet.owner("daemon.lock").signal(Signal::TERM);
    assert!(daemon.wait().unwrap().success() && tool.is_alive());
    let mut daemon = start();
    fleet.write("go", "");

    assert_eq!(fleet.done(&id), "");
    fleet.ok(&["down"]);
    assert!(daemon.wait().unwrap().success());
}

#[test]
fn a_fleet_whose_state_is_deleted_ends_by_itself() {
    let fleet = shell("");
    fleet.add(WAITS);
    fleet.await_file("tool");
    let everything = fleet.processes();
    std::fs::rename(&fleet.state, fleet.path("doomed"))
        .and_then(|()| std::fs::remove_dir_all(fleet.path("doomed")))
        .unwrap();
    until("all have ended", || {
        !everything.iter().any(|process| process.is_alive()) && fleet.processes().is_empty()
    });
}

#[test]
fn replacing_a_holder_does_not_bring_back_a_deleted_state_directory() {
    let fleet = shell("");
    fleet.done(&fleet.add("true"));
    let everything = fleet.processes();
    let holder = fleet.owner("workers/w/lock");
    // The daemon goes on while its lock is only moved, and so it looks for another holder.
    std::fs::rename(&fleet.state, fleet.path("doomed")).unwrap();
    holder.signal(Signal::KILL);
    until("the holder is reaped", || reveille_testkit::Process::with_pid(holder.pid).is_none());
    std::fs::remove_dir_all(fleet.path("doomed")).unwrap();

    until("all have ended", || !everything.iter().any(|process| process.is_alive()));
    assert!(!fleet.state.exists());
    assert_eq!(fleet.processes(), []);
}

#[test]
fn a_service_trusts_the_authorities_that_the_shell_did_and_launchd_does_not_throttle_it() {
    let mut fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    fleet.set("SSL_CERT_FILE", "own.crt").set("SSL_CERT_DIR", "/one:/two");
    let printed = |manager| fleet.ok(&["service", "install", "--manager", manager, "--print"]);
    let file = fleet.path("own.crt").display().to_string();

    assert_says(
        &printed("systemd"),
        &[&format!("\nEnvironment=\"SSL_CERT_FILE={file}\"\n"), "\"SSL_CERT_DIR=/one:/two\""],
    );
    assert_says(
        &printed("launchd"),
        &[
            &format!("<key>SSL_CERT_FILE</key><string>{file}</string>"),
            "<key>ProcessType</key><string>Interactive</string>",
        ],
    );
}
