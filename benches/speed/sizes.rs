//! Plans, diffs, check output and comments: at ten times their usual size, and past their limits.
//!
//! Every process of the fleet, git among them, has a cap on its memory. Each case asserts its outcome.

use reveille_testkit::{Pulls, Sandbox, until};
use serde_json::{Value, json};

use crate::polling::up_with_forge;
use crate::{PROGRAM, new_repository, timed};

const CAP_MIB: usize = 512;
const WORKER: &str = "[worker.w]\nagent = 'command'\ncommand = ['sh']\n";

/// What is done to the pull request that has this number.
type Act<'a> = &'a dyn Fn(&mut Pulls, u64);

pub(crate) fn inputs() {
    plans();
    diffs();
    check_output();
    comments();
}

fn capped() -> Sandbox {
    let mut fleet = Sandbox::new(PROGRAM);
    fleet.write_script(
        "../bin/capped",
        &format!("ulimit -d {}; exec {PROGRAM} \"$@\"", CAP_MIB << 10),
    );
    fleet.program = fleet.path("../bin/capped");
    new_repository(&fleet, "touch first");
    fleet
}

/// Also shows that the daemon has outlived the case.
fn case(name: &str, fleet: &Sandbox, run: impl FnOnce()) {
    let daemon = fleet.owner("daemon.lock");
    let took = timed(run);
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid)).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
    println!("{name}: {took:.1?}, and the daemon's peak so far is {peak}");
}

fn plans() {
    let fleet = capped();
    fleet.up(WORKER);
    fleet.ok(&["pause", "w"]);
    let add = |text: String| {
        fleet.write("plan.md", text);
        fleet.run(&["add", "--from", "plan.md"])
    };
    let items = |count| "- Port the parser\n  with its tests\n".repeat(count);
    for count in [400, 40_000] {
        case(&format!("a plan of {count} items is queued"), &fleet, || {
            assert_eq!(add(items(count)).ok().lines().count(), count)
        });
    }
    case("one with an item of 3 MiB is refused", &fleet, || {
        add(format!("- {}\n", "x".repeat(3 << 20))).fails(2, &["2 MiB"])
    });
    case("one of 65 MiB is refused", &fleet, || add(items(2 << 20)).fails(2, &["64 MiB"]));
    case("one with 15 million items is refused", &fleet, || {
        add("- x\n".repeat(15 << 20)).fails(2, &["add it in parts"])
    });
}

fn diffs() {
    let fleet = capped();
    fleet.up(&format!(
        "{WORKER}[queue.default]\nrepo = '.'\nland = 'merge'\nverify = 'true'\nreview = true"
    ));
    let cases = [
        ("5,000 lines in 100 files", "for n in $(seq 100); do seq 50 > $n.py; done", false),
        (
            "20,000 files",
            "mkdir tests; for n in $(seq 20000); do echo \"def test_$n(): assert $n\" > tests/test_$n.py; done",
            true,
        ),
        (
            "a file of 100 MiB",
            "yes 'a line of a text that is far too long' | head -c 100M > long.py",
            true,
        ),
        ("a line of 40 MiB", "yes | tr -d '\\n' | head -c 40M > wide.js", true),
    ];
    for (name, work, is_bulky) in cases {
        case(&format!("a diff of {name} is inspected and shown"), &fleet, || {
            let id = fleet.add(work);
            let task = fleet.await_task(&id, "needs-human");
            let concerns = task["concerns"].as_array().unwrap();
            assert_eq!(concerns.iter().any(|it| it["kind"] == "bulky"), is_bulky, "{task}");
            assert!(fleet.ok(&["diff", &id]).starts_with("diff --git"));
            assert!(fleet.ok(&["review", &id]).len() < 4 << 20);
            fleet.ok(&["reject", &id]);
        });
    }
}

fn check_output() {
    let fleet = capped();
    fleet.up(&format!("{WORKER}[queue.default]\nmax_attempts = 1\nmax_fixes = 0\nreruns = 0"));
    let cases = [
        ("1 MiB", "yes | head -c 1M"),
        ("2 GiB", "yes | head -c 2G"),
        ("2 GiB in one line", "head -c 2G /dev/zero"),
    ];
    for (name, noise) in cases {
        case(&format!("a check that prints {name} is cut to its end"), &fleet, || {
            let check = format!("{noise}; echo the cause; false");
            let task = fleet.finish(&fleet.ok(&["add", "true", "--verify", &check]));
            let output = task["checks"][0]["output"].as_str().unwrap();
            assert!(output.contains("the cause") && output.len() < 8 << 10, "{task}");
        });
    }
}

fn comments() {
    let mut fleet = capped();
    let github = up_with_forge(&mut fleet, WORKER);
    github.state().pulls.permissions.insert("owner".into(), "admin");
    let comment = |count: usize, bytes: usize| {
        move |pulls: &mut Pulls, number: u64| {
            for _ in 0..count {
                pulls.say(
                    number,
                    "comments",
                    "owner",
                    json!({"body": format!("the cause {}", "x".repeat(bytes))}),
                );
            }
        }
    };
    let log = |pulls: &mut Pulls, number: u64| {
        let head: Value = pulls.pull(number)["head"]["sha"].clone();
        let text = "a line of noise\n".repeat(3 << 20) + "error: the cause\n";
        pulls.run_check(head.as_str().unwrap(), "test", Some("failure"), &text);
    };
    let cases: [(&str, Act); 3] = [
        ("100 comments of 2 KiB", &comment(100, 2 << 10)),
        ("1,000 comments of 64 KiB, which is GitHub's most for one", &comment(1000, 64 << 10)),
        ("a CI log of 48 MiB", &log),
    ];
    for (count, (name, act)) in (1..).zip(cases) {
        let heard = format!("../home/heard-{count}");
        let id = fleet.add(&format!(
            "date +%N > work-{count}; printf %s \"$REVEILLE_NOTES\" >> ~/heard-{count}"
        ));
        until("it is open", || github.state().pulls.all.len() == count);
        case(&format!("{name}: the agent gets a part"), &fleet, || {
            act(&mut github.state().pulls, Pulls::FIRST + count as u64 - 1);
            until("the agent has heard", || fleet.read(&heard).contains("the cause"));
        });
        fleet.ok(&["cancel", &id]);
    }
}
