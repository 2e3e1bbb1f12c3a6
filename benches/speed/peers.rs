//! Side by side with what people use today.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use reveille_testkit::{Process, Ran, Sandbox, eventually, until};

use crate::scale::drain;
use crate::{CLAUDE, PROGRAM, adder, cpu_over, rate, ratios, runs, scripted, spread, timed};

const AT_ONCE: usize = 4;

fn peer(sandbox: &Sandbox, program: &str, args: &[&str]) -> Command {
    let mut command = sandbox
        .program_command(format!("{}/target/pueue/bin/{program}", env!("CARGO_MANIFEST_DIR")));
    command.args(args);
    command
}

/// Each is timed to the model's first sight of the task's text.
pub(crate) fn first_request() {
    let fleet = Sandbox::new(PROGRAM).with_agent("claude", true);
    fleet.up(CLAUDE);
    let measure = |name: &str, run: &mut dyn FnMut(&str)| {
        let once = |round| {
            // For what the last one does after its turn.
            std::thread::sleep(Duration::from_millis(400));
            let (text, sent) = (format!("{name} {round}."), SystemTime::now());
            run(&text);
            fleet
                .model
                .requests()
                .iter()
                .find(|request| request.text.contains(&text))
                .unwrap()
                .at
                .duration_since(sent)
                .unwrap()
        };
        spread(name, (0..20).map(once).collect()).0
    };
    let ours = measure("reveille add", &mut |text| {
        let id = fleet.add(text);
        // A command that started at once would take a core from the agent.
        std::thread::sleep(Duration::from_millis(100));
        fleet.done(&id);
    });
    let cold = measure("a cold claude -p", &mut |text| {
        drop(fleet.program_command("claude").args(["-p", text]).output().unwrap())
    });

    let streaming =
        ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"];
    let mut agent = fleet
        .program_command("claude")
        .args(streaming)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (agent.stdin.take().unwrap(), BufReader::new(agent.stdout.take().unwrap()).lines());
    let mut say = |text: &str| {
        writeln!(
            input,
            "{}",
            serde_json::json!({"type": "user", "message": {"role": "user", "content": text}})
        )
        .unwrap();
        output.find(|line| line.as_ref().unwrap().contains(r#""type":"result""#));
    };
    say("Warm up.");
    let warm = measure("a warm agent, directly", &mut |text| {
        [text, "/clear"].into_iter().for_each(&mut say)
    });
    println!(
        "    {:.1} times faster than cold; {:.1?} more than direct",
        cold.div_duration_f64(ours),
        ours.saturating_sub(warm)
    );
    end(agent);
}

pub(crate) fn commands() {
    const COUNT: usize = 5000;
    const FOR_PUEUE: usize = 100;
    let fleet = Sandbox::new(PROGRAM);
    fleet.up(&format!("[worker.w]\nagent = 'command'\ncommand = ['true']\ncount = {AT_ONCE}"));
    let ours = || drain("reveille", &fleet, COUNT);
    let xargs = || {
        let mut xargs = fleet.program_command("xargs");
        xargs.args(["-n1", &format!("-P{AT_ONCE}"), "true"]);
        rate("xargs -P", COUNT, || drop(Ran::of(&mut xargs, "x\n".repeat(COUNT).as_bytes()).ok()))
    };
    ratios("of xargs", || ours() / xargs());

    let daemon = peer(&fleet, "pueued", &[]).stdout(Stdio::null()).spawn().unwrap();
    let pueue = |args: &[&str]| peer(&fleet, "pueue", args).output().unwrap().status.success();
    until("pueue is up", || pueue(&["parallel", &AT_ONCE.to_string()]) && pueue(&["pause"]));
    (0..FOR_PUEUE).for_each(|_| assert!(pueue(&["add", "true"])));
    let theirs = rate("pueue, with its tasks added beforehand", FOR_PUEUE, || {
        assert!(pueue(&["start"]) && pueue(&["wait", "--quiet"]))
    });
    println!("    {:.0} times pueue", ours() / theirs);
    end(daemon);
}

fn supervisord(count: usize) -> (Sandbox, Child, Command) {
    let sandbox = Sandbox::new(PROGRAM);
    let control = "[unix_http_server]\nfile=%(here)s/socket\n[supervisorctl]\nserverurl=unix://%(here)s/socket\n[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface";
    let programs =
        format!("[program:w]\ncommand=sleep 9999\nnumprocs={count}\nprocess_name=w%(process_num)s");
    sandbox.write(
        "supervisord.conf",
        format!("[supervisord]\nnodaemon=true\nsilent=true\nminfds=16000\n{control}\n{programs}"),
    );
    let daemon =
        sandbox.program_command("supervisord").args(["-c", "supervisord.conf"]).spawn().unwrap();
    let mut status = sandbox.program_command("supervisorctl");
    status.args(["-c", "supervisord.conf", "status"]);
    until("all are running", || status.output().unwrap().status.success());
    (sandbox, daemon, status)
}

fn idle_fleet(count: usize) -> Sandbox {
    let fleet = Sandbox::new(PROGRAM);
    fleet.up(&scripted(count));
    until("all are idle", || fleet.workers().iter().all(|worker| worker["state"] == "idle"));
    fleet
}

pub(crate) fn idle_workers() {
    const COUNT: usize = 1000;
    let (fleet, (theirs, daemon, mut status)) = (idle_fleet(100), supervisord(100));
    let [ours, other] = [
        ("reveille status, 100 workers", &mut fleet.command(&["status"])),
        ("supervisorctl status", &mut status),
    ]
    .map(|(name, command)| runs(name, 20, command));
    println!("    {:.0} times faster", other.div_duration_f64(ours));
    end(daemon);
    drop((fleet, theirs));

    let (fleet, (_theirs, daemon, _)) = (idle_fleet(COUNT), supervisord(COUNT));
    let holders = (1..=COUNT).map(|n| format!("workers/w-{n}/lock"));
    let ours: Vec<Process> = holders
        .chain(["daemon.lock", "guardian.lock"].map(str::to_owned))
        .map(|lock| fleet.owner(&lock))
        .collect();
    let kib: u64 = ours.iter().map(proportional_kib).sum();
    std::thread::sleep(Duration::from_secs(10));
    let [our_share, their_share] =
        cpu_over(Duration::from_secs(60), [ours, Vec::from_iter(Process::with_pid(daemon.id()))]);
    println!(
        "{COUNT} idle workers: {:.3}% of a core, and {} KiB (PSS) each",
        our_share * 100.0,
        kib / COUNT as u64
    );
    println!(
        "supervisord: {:.3}% of a core\n    {:.3} of its CPU",
        their_share * 100.0,
        our_share / their_share
    );
    end(daemon);

    adder(&fleet)("(takes 8s)", COUNT);
    let agents =
        || fleet.workers().iter().map(|worker| worker["agent_pid"].clone()).collect::<Vec<_>>();
    let before = eventually("all are at work", || {
        fleet.workers().iter().all(|worker| worker["state"] == "working").then(agents)
    });
    let restart = timed(|| drop(fleet.ok(&["daemon", "restart"])));
    assert_eq!(
        (fleet.ok(&["wait", "--all"]), agents(), fleet.events("task.claimed").len()),
        (format!("{COUNT} done"), before, COUNT)
    );
    println!("daemon restart with {COUNT} turns under way: {restart:.2?}, and none lost");
}

fn proportional_kib(process: &Process) -> u64 {
    let sums = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid)).unwrap();
    sums.split("Pss:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap()
}

/// The sandbox ends whatever that leaves.
fn end(mut child: Child) {
    child.kill().and_then(|()| child.wait()).unwrap();
}
