//! Random kills of every kind of process, checked against a ledger that the tasks keep themselves.
//!
//! `CHAOS_KILLS=2000` runs it at a larger scale, with ten tasks for each kill.

use std::collections::BTreeSet;

use reveille_os::Lock;
use reveille_testkit::{Process, Signal};

use crate::*;

const TASKS_PER_KILL: usize = 10;

#[test]
fn under_random_kills_nothing_is_lost_done_twice_or_left_behind() {
    let kills: usize = std::env::var("CHAOS_KILLS").map_or(60, |kills| kills.parse().unwrap());
    let patient = "[heal]\ncooldown = \"0s\"\nmax_relaunches = 999999\n[queue.default]\nmax_attempts = 999999\nbackoff = \"0s\"";
    let fleet = shell(&format!("count = 4\n{patient}"));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut acknowledged = Vec::new();

    for _ in 0..kills {
        let task =
            "{\"text\": \"sleep 0.02; echo $REVEILLE_TASK >> ledger; printf $REVEILLE_TASK\"}\n";
        fleet.write("tasks", task.repeat(TASKS_PER_KILL));
        acknowledged.extend(fleet.ok(&["add", "--from", "tasks"]).lines().map(str::to_owned));
        let lock = match rng.u8(..6) {
            0 => "guardian.lock".to_owned(),
            1 => "daemon.lock".to_owned(),
            2.. => format!("workers/w-{}/lock", rng.u8(1..=4)),
        };
        // Nothing on the machine repairs the loss of both at once.
        let (_, _, owner) =
            (fleet.owner("guardian.lock"), fleet.owner("daemon.lock"), fleet.owner(&lock));
        let family = owner.family();
        let victim: Process = family
            .get(1)
            .filter(|_| lock.starts_with("workers") && rng.bool())
            .map_or(owner, |agent| agent.process);
        if rng.u8(..4) == 0 {
            victim.signal(Signal::STOP);
            std::thread::sleep(Duration::from_millis(rng.u64(..50)));
        }
        victim.signal(Signal::KILL);
        reveille_testkit::until("it has died", || !victim.is_alive());
    }
    fleet.ok(&["wait", "--all"]);

    let tasks = fleet.json(&["tasks"]);
    let results: Vec<&str> =
        tasks.as_array().unwrap().iter().map(|task| text(&task["result"])).collect();
    assert_eq!(results, acknowledged, "each task must be done, with its own result");
    assert_eq!(
        fleet.read("ledger").lines().collect::<BTreeSet<_>>(),
        results.iter().copied().collect()
    );
    assert_eq!(fleet.events("task.done").len(), kills * TASKS_PER_KILL);
    for holder in (1..=4).map(|n| fleet.state.join(format!("workers/w-{n}"))) {
        assert!(holder.join("journal").metadata().unwrap().len() < 2 << 20);
        assert!(Lock::owner(&holder.join("lock")).is_none_or(|owner| descriptors(owner) < 16));
    }
    assert!(descriptors(fleet.owner("daemon.lock")) < 48);
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
}

fn descriptors(process: Process) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", process.pid)).unwrap().count()
}
