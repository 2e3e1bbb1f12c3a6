//! How soon things happen, and what an idle fleet costs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixDatagram;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use reveille_core::Timestamp;
use reveille_testkit::{Fault, Sandbox, Terminal, until};

use crate::{CLAUDE, PROGRAM, adder, cpu_over};

pub(crate) fn fsyncs() -> Vec<Duration> {
    let mut file = tempfile::tempfile().unwrap();
    let mut once = || {
        let started = Instant::now();
        file.write_all(&[0; 4096]).and_then(|()| file.sync_data()).unwrap();
        started.elapsed()
    };
    (0..300).map(|_| once()).collect()
}

/// Stands in front of the scripted agent, and signals the moment at which a task's bytes arrive.
pub(crate) fn tap() {
    let mut agent =
        Command::new(PROGRAM).arg("scripted-agent").stdin(Stdio::piped()).spawn().unwrap();
    let mut input = agent.stdin.take().unwrap();
    for line in BufReader::new(std::io::stdin()).lines().map(Result::unwrap) {
        if line.contains("<task>") {
            arrive();
        }
        writeln!(input, "{line}").unwrap();
    }
    drop(input);
    agent.wait().unwrap();
}

pub(crate) fn arrive() {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos().to_le_bytes();
    UnixDatagram::unbound().unwrap().send_to(&now, "arrivals").unwrap();
}

/// Timed from before the request, so the commit and its fsync are inside the figure.
pub(crate) fn dispatches() -> Vec<Duration> {
    let fleet = Sandbox::new(PROGRAM);
    fleet.up(&tapped());
    arrivals(&fleet, &fleet)
}

pub(crate) fn tapped() -> String {
    format!("{CLAUDE}command = [{:?}, \"tap\"]\n", std::env::current_exe().unwrap())
}

pub(crate) fn arrivals(from: &Sandbox, to: &Sandbox) -> Vec<Duration> {
    let (arrivals, mut add) = (UnixDatagram::bind(to.path("arrivals")).unwrap(), adder(from));
    let mut once = || {
        to.await_worker("w", "idle");
        let (sent, mut arrived) = (SystemTime::UNIX_EPOCH.elapsed().unwrap(), [0; 16]);
        add("nothing", 1);
        arrivals.recv(&mut arrived).unwrap();
        Duration::from_nanos_u128(u128::from_le_bytes(arrived)) - sent
    };
    (0..300).map(|_| once()).collect()
}

pub(crate) fn login_heals() -> Vec<Duration> {
    let fleet = Sandbox::new(PROGRAM).with_claude();
    let set_key = |round: usize| fleet.write("main.env", format!("ANTHROPIC_API_KEY=key-{round}"));
    set_key(0);
    fleet.up(&format!("{CLAUDE}env_file = \"main.env\""));
    let once = |round: usize| {
        set_key(round + 1);
        fleet.model.fail_when(move |request| {
            (request.key == format!("key-{round}")).then_some(Fault::Forbidden)
        });
        fleet.done(&fleet.add("[[done]]"));
        let at = |kind| {
            serde_json::from_value::<Timestamp>(fleet.events(kind)[round]["at"].clone()).unwrap()
        };
        at("worker.healed").since(at("worker.fault"))
    };
    (0..10).map(once).collect()
}

/// To the moment at which the last of three workers has reached the model.
pub(crate) fn limit_heals() -> Vec<Duration> {
    let mut fleet = Sandbox::new(PROGRAM).with_claude();
    fleet.set("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-made-up");
    fleet.up(&format!("{CLAUDE}count = 3"));
    let once = |round| {
        let epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3;
        let reset = SystemTime::UNIX_EPOCH + Duration::from_secs(epoch);
        fleet.model.fail_when(move |request| {
            (request.at < reset).then_some(Fault::UsageLimit { reset: Some(epoch) })
        });
        let texts = [1, 2, 3].map(|n| format!("round {round} task {n} [[done]]"));
        texts.iter().for_each(|text| drop(fleet.add(text)));
        fleet.ok(&["wait", "--all"]);
        let requests = fleet.model.requests();
        let running = |text: &String| {
            requests
                .iter()
                .find(|request| request.fault.is_none() && request.text.contains(text))
                .unwrap()
                .at
        };
        texts.iter().map(running).max().unwrap().duration_since(reset).unwrap()
    };
    (0..10).map(once).collect()
}

/// Watches the scheduler's count of context switches for each of the daemon's threads.
pub(crate) fn idle_gaps() -> Vec<Duration> {
    const SAME_WAKE: Duration = Duration::from_millis(200);
    let fleet = Sandbox::new(PROGRAM).with_claude();
    fleet.up(&format!("{CLAUDE}count = 3"));
    let threads = format!("/proc/{}/task", fleet.owner("daemon.lock").pid);
    let switches = || {
        let statuses = std::fs::read_dir(&threads)
            .unwrap()
            .flatten()
            .flat_map(|thread| std::fs::read_to_string(thread.path().join("status")));
        statuses
            .map(|status| status.lines().filter(|line| line.contains("ctxt_switches")).collect())
            .collect::<Vec<String>>()
    };
    // The start leaves a review and some threads to time out.
    std::thread::sleep(Duration::from_secs(15));
    let (started, mut seen, mut wakes) = (Instant::now(), switches(), Vec::<Instant>::new());
    while started.elapsed() < Duration::from_secs(70) {
        std::thread::sleep(Duration::from_millis(20));
        if std::mem::replace(&mut seen, switches()) != seen
            && wakes.last().is_none_or(|last| last.elapsed() > SAME_WAKE)
        {
            wakes.push(Instant::now());
        }
    }
    wakes.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// From the start of the process to its exit.
pub(crate) fn pane_states() -> Vec<Duration> {
    let fleet = Sandbox::new(PROGRAM).with_agent("claude", true);
    Terminal::open(&fleet, "fleet", 120, &["sh", "-c", "claude; exec sh"]);
    let mut command = fleet.command(&["pane", "state", "fleet", "--tmux-socket", Terminal::SOCKET]);
    until("it is idle", || command.output().unwrap().status.success());
    std::thread::sleep(Duration::from_secs(3));
    let mut once = || {
        let started = Instant::now();
        assert!(command.output().unwrap().status.success());
        started.elapsed()
    };
    (0..200).map(|_| once()).collect()
}

/// Counts every process of the fleet, and the tmux server. Each pane shows a captured idle screen.
pub(crate) fn watching_share() -> f64 {
    const WINDOW: Duration = Duration::from_secs(60);
    let fleet = Sandbox::new(PROGRAM);
    fleet.write(
        "screen",
        include_str!("../../crates/agents/tests/screens/claude/idle.replied.80.txt").trim_end(),
    );
    std::fs::copy("/bin/sleep", fleet.path("claude")).unwrap();
    let worker = |n| {
        Terminal::open(
            &fleet,
            &format!("pane-{n}"),
            80,
            &["sh", "-c", "cat screen; exec ./claude 3600"],
        );
        format!(
            "[worker.w{n}]\nagent = \"claude\"\ndriver = \"pane\"\npane = \"pane-{n}\"\ntmux_socket = \"test\"\n"
        )
    };
    fleet.up(&(0..100).map(worker).collect::<String>());
    until("all are idle", || fleet.workers().iter().all(|worker| worker["state"] == "idle"));
    std::thread::sleep(Duration::from_secs(15));
    cpu_over(WINDOW, [fleet.processes()])[0]
}
