//! What the sandbox costs.

use std::time::Duration;

use reveille_testkit::Sandbox;

use crate::latency::{arrivals, tapped};
use crate::{PROGRAM, adder, new_repository, spread, timed};

/// The socket on which arrivals are timed is made outside, so its directory must be named.
const KEYS: [&str; 2] = ["", "sandbox.writable = ['.']\n"];

pub(crate) fn costs() {
    let own = std::env::current_exe().unwrap();
    let command = format!("[worker.w]\nagent = 'command'\ncommand = [{own:?}, 'arrive']\n");
    compare("add to a new process running", |keys| dispatches(&format!("{command}{keys}")));
    compare("add to bytes at a warm agent", |keys| dispatches(&format!("{}{keys}", tapped())));
    compare("a task of one file, to landed", landings);
}

/// Each is run twice, in turn, so that a change in the machine's speed falls on both.
fn compare(name: &str, measure: impl Fn(&str) -> Vec<Duration>) {
    let [[a, b], [c, d]] = [KEYS, KEYS].map(|both| both.map(&measure));
    let without = spread(name, [a, c].concat()).0;
    let with = spread("    in the sandbox", [b, d].concat()).0;
    println!("    it adds {:.2} ms", (with.as_secs_f64() - without.as_secs_f64()) * 1000.0);
}

fn dispatches(config: &str) -> Vec<Duration> {
    let fleet = Sandbox::new(PROGRAM);
    // Each of these is one more mount, as in a home that is lived in.
    for dir in [".ssh", ".gnupg", ".aws", ".kube", ".docker", ".mozilla", ".config/gh", ".codex"] {
        fleet.write_home(&format!("{dir}/secret"), "");
    }
    [".netrc", ".npmrc", ".bash_history"].iter().for_each(|file| fleet.write_home(file, ""));
    fleet.up(config);
    arrivals(&fleet, &fleet)
}

fn landings(keys: &str) -> Vec<Duration> {
    let fleet = Sandbox::new(PROGRAM);
    new_repository(&fleet, "");
    let queue = "[queue.default]\nrepo = '.'\nland = 'merge'\nverify = 'true'";
    fleet.up(&format!("[worker.w]\nagent = 'command'\ncommand = ['sh']\n{keys}{queue}"));
    let mut add = adder(&fleet);
    let mut once = || {
        add("touch $REVEILLE_TASK", 1);
        fleet.ok(&["wait", "--all"]);
    };
    (0..10).map(|_| timed(&mut once)).collect()
}
