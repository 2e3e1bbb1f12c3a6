//! Random harm to every kind of process and to the disk, checked against a ledger that the tasks keep.
//!
//! `CHAOS_KILLS=2000` runs it at a larger scale, with ten tasks for each kill.

use std::collections::{BTreeMap, BTreeSet};

use reveille_os::Lock;
use reveille_testkit::{Process, Signal, until};
use serde_json::json;

use crate::*;

const TASKS_PER_KILL: usize = 10;
const STEPS: usize = 30;
const WORKERS: [&str; 5] = ["shell-1", "shell-2", "scripted-1", "scripted-2", "claude"];
/// So patient that no task is set aside, and so quick that a suspended agent is soon found.
const PATIENT: &str = r#"
    [heal]
    cooldown = "0s"
    max_relaunches = 999999
    stall_after = "4s"
    probe_every = "1s"
    [queue]
    shell = { max_attempts = 999999 }
    scripted = { max_attempts = 999999 }
    claude = { max_attempts = 999999 }
"#;

struct Chaos {
    fleet: Sandbox,
    rng: fastrand::Rng,
    /// Each task's id, and the mark that it is to write in the ledger and give as its result.
    acknowledged: BTreeMap<String, String>,
    /// The most that the daemon, and any holder, was seen to use: KiB, and descriptors.
    peaks: [(usize, usize); 2],
}

#[test]
fn under_random_harm_nothing_is_lost_done_twice_or_left_behind() {
    if !has_own_mounts() {
        return;
    }
    let kills: usize = std::env::var("CHAOS_KILLS").map_or(30, |kills| kills.parse().unwrap());
    let mut chaos = Chaos::start(32 + kills / 10);
    let period = (kills / 40).max(15);
    for round in 0..kills {
        chaos.add_tasks(round);
        chaos.measure();
        match round % period {
            3 => chaos.kill_on_a_full_disk(),
            7 => chaos.kill_with_the_database_locked(),
            // It is left so, for the fleet to find.
            11 => {
                chaos.kill();
                chaos.victim().signal(Signal::STOP);
            }
            _ => chaos.kill(),
        }
    }
    chaos.drain();
    chaos.compare_with_ledger();

    let Chaos { fleet, peaks: [daemon, holder], .. } = chaos;
    println!("peak KiB and descriptors: the daemon {daemon:?}, a holder {holder:?}");
    assert!(daemon.0 < 32 << 10 && daemon.1 < 48 && holder.0 < 8 << 10 && holder.1 < 32);
    for worker in WORKERS {
        let journal = fleet.state.join("workers").join(worker).join("journal");
        assert!(journal.metadata().unwrap().len() < 2 << 20);
    }
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
    unmount_state(&fleet);
}

impl Chaos {
    fn start(disk_mib: usize) -> Self {
        let fleet = with_api_key();
        mount_state(&fleet, disk_mib);
        let worker = |name: &str, rest: String| {
            format!("[worker.{name}]\nqueues = [{name:?}]\nworkdir = \"{{name}}\"\n{rest}\n")
        };
        let scripted = json!([fleet.program, "scripted-agent"]);
        let workers = [
            worker("shell", "count = 2\nagent = 'command'\ncommand = ['bash']".to_owned()),
            worker("scripted", format!("count = 2\nagent = 'claude'\ncommand = {scripted}")),
            worker("claude", "agent = 'claude'\nargs = ['--allowedTools', 'Bash']".to_owned()),
        ];
        fleet.up(&(workers.concat() + PATIENT));
        let (acknowledged, peaks) = Default::default();
        Self { fleet, rng: fastrand::Rng::with_seed(1), acknowledged, peaks }
    }

    fn add_tasks(&mut self, round: usize) {
        let marks = (0..TASKS_PER_KILL).map(|index| format!("m{round}x{index}"));
        let task = |(index, mark): (usize, String)| {
            let log = format!("echo {mark} >> ../ledger");
            let (queue, text) = match index {
                // The scripted model does not repeat a step that a kill cut short.
                0 if round.is_multiple_of(5) => {
                    ("claude", format!("[[sh {log} && reveille done {mark}]]").repeat(STEPS))
                }
                ..5 => ("shell", format!("sleep 0.02; {log}; printf {mark}")),
                5.. => ("scripted", format!("(takes 20ms) (logs {mark})")),
            };
            format!("{}\n", json!({"queue": queue, "text": text}))
        };
        self.fleet.write("tasks", marks.clone().enumerate().map(task).collect::<String>());
        let ids = self.fleet.ok(&["add", "--from", "tasks"]);
        self.acknowledged.extend(ids.lines().map(str::to_owned).zip(marks));
    }

    /// The guardian, the daemon, a holder or an agent.
    fn victim(&mut self) -> Process {
        // Nothing on the machine repairs the loss of both at once.
        let pair = || ["guardian.lock", "daemon.lock"].map(|lock| self.fleet.owner(lock));
        until("both are running", || {
            pair().iter().all(|each| each.sample().is_some_and(|s| !s.suspended))
        });
        match self.rng.usize(..8) {
            index @ ..2 => pair()[index],
            2.. => {
                let worker = self.rng.choice(WORKERS).unwrap();
                let holder = self.fleet.owner(&format!("workers/{worker}/lock"));
                let agent = holder.family().get(1).map(|agent| agent.process);
                agent.filter(|_| self.rng.bool()).unwrap_or(holder)
            }
        }
    }

    fn kill(&mut self) {
        // One that has exited meanwhile does not count.
        let victim = reveille_testkit::eventually("one is killed", || {
            Some(self.victim()).filter(|victim| victim.signal(Signal::KILL))
        });
        until("it has died", || !victim.is_alive());
    }

    fn kill_on_a_full_disk(&mut self) {
        let (victim, filler) = (self.victim(), self.fleet.state.join("filler"));
        let mut file = std::fs::File::create(&filler).unwrap();
        std::io::copy(&mut std::io::repeat(0), &mut file).unwrap_err();
        // The database's own log has up to 16 MiB to spare.
        self.fleet.write("large", format!("{}\n", json!({"text": "x".repeat(1 << 20)})).repeat(17));
        self.fleet.run(&["add", "--from", "large"]).fails(1, &["nothing was stored"]);
        victim.signal(Signal::KILL);
        until("it has died", || !victim.is_alive());
        drop(file);
        std::fs::remove_file(filler).unwrap();
    }

    fn kill_with_the_database_locked(&mut self) {
        let intruder = rusqlite::Connection::open(self.fleet.state.join("reveille.db")).unwrap();
        let victim = self.victim();
        until("it has the lock", || intruder.execute_batch("BEGIN IMMEDIATE").is_ok());
        self.fleet.run(&["add", "refused"]).fails(1, &["locked"]);
        victim.signal(Signal::KILL);
        until("it has died", || !victim.is_alive());
    }

    fn measure(&mut self) {
        let holders = WORKERS.map(|worker| (1, format!("workers/{worker}/lock")));
        for (kind, lock) in holders.into_iter().chain([(0, "daemon.lock".to_owned())]) {
            let Some(owner) = Lock::owner(&self.fleet.state.join(lock)) else { continue };
            let status = std::fs::read_to_string(format!("/proc/{}/status", owner.pid));
            let kib = status.ok().and_then(|status| {
                status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()
            });
            let descriptors =
                std::fs::read_dir(format!("/proc/{}/fd", owner.pid)).map_or(0, Iterator::count);
            let peak = &mut self.peaks[kind];
            *peak = (peak.0.max(kib.unwrap_or(0)), peak.1.max(descriptors));
        }
    }

    fn drain(&mut self) {
        let mut last = (Value::Null, std::time::Instant::now());
        while self.fleet.run(&["wait", "--all", "--timeout", "1s"]).code == 3 {
            self.measure();
            for task in self.fleet.json(&["tasks", "--state", "needs-human"]).as_array().unwrap() {
                self.remind(task);
            }
            let queues = self.fleet.json(&["status"])["queues"].take();
            if queues != last.0 {
                last = (queues, std::time::Instant::now());
            }
            assert!(last.1.elapsed() < reveille_testkit::PATIENCE, "work has stopped");
        }
    }

    /// An agent whose reports all met a full disk has been put to a person. One that was never told
    /// its task would look the same, but for the ledger.
    fn remind(&self, task: &Value) {
        let id = text(&task["id"]);
        let (mark, ledger) = (&self.acknowledged[id], self.fleet.read("ledger"));
        let runs = ledger.lines().filter(|line| line == mark).count();
        let least = if task["queue"] == "claude" { STEPS / 2 } else { 1 };
        assert!(
            runs >= least,
            "task {id} ran {runs} times: {}",
            self.fleet.ok(&["events", "--task", id])
        );
        self.fleet.ok(&["answer", id, &format!("[[sh reveille done {mark}]]")]);
    }

    fn compare_with_ledger(&self) {
        let tasks = self.fleet.json(&["tasks"]);
        let outcome =
            |task: &Value| (text(&task["id"]).to_owned(), text(&task["result"]).to_owned());
        let stored: BTreeMap<String, String> =
            tasks.as_array().unwrap().iter().map(outcome).collect();
        let wrong: Vec<_> =
            stored.iter().filter(|(id, mark)| self.acknowledged.get(*id) != Some(mark)).collect();
        assert_eq!((wrong, stored.len()), (vec![], self.acknowledged.len()));
        let ledger = self.fleet.read("ledger");
        assert!(
            ledger.lines().collect::<BTreeSet<_>>()
                == stored.values().map(String::as_str).collect()
        );
        assert_eq!(self.fleet.events("task.done").len(), stored.len());
        println!("{} tasks, whose work ran {} times", stored.len(), ledger.lines().count());
    }
}
