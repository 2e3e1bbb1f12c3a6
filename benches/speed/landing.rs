//! How long a batch of tasks takes to reach the base, and how many checks it costs.

use std::time::Instant;

use reveille_testkit::{Sandbox, until};
use serde_json::json;

use crate::{PROGRAM, new_repository};

const TASKS: usize = 24;
const WORKERS: usize = 8;
/// Counts its own runs, and fails only on a tree that has both `left` and `right`.
const VERIFY: &str = "echo >> ~/checks; sleep 3; ! { test -e left && test -e right; }";

pub(crate) fn tasks() {
    let files: Vec<String> = (1..=TASKS).map(|n| format!("file-{n}")).collect();
    land("all independent", &files, TASKS, "");

    // The pair start in the same round of workers, so that each passes its own check.
    let mut files = files;
    (files[2], files[5]) = ("left".to_owned(), "right".to_owned());
    land("one pair breaks together", &files, TASKS - 1, "max_fixes = 0\nmax_attempts = 1");
}

/// Runs a task of 3 s for each file, and reports on the time until `expected` are on the base.
fn land(name: &str, files: &[String], expected: usize, keys: &str) {
    let fleet = Sandbox::new(PROGRAM);
    new_repository(&fleet, "");
    fleet.up(&format!(
        "[worker.w]\nagent = 'command'\ncommand = ['sh']\ncount = {WORKERS}\n\
         [queue.default]\nrepo = '.'\nland = 'merge'\nverify = '{VERIFY}'\n{keys}"
    ));
    until("the workers are ready", || {
        fleet.workers().iter().all(|worker| worker["state"] == "idle")
    });
    let task = |file| format!("{}\n", json!({"text": format!("sleep 3; touch {file}")}));
    fleet.write("tasks", files.iter().map(task).collect::<String>());
    let on_the_base = || fleet.sh("git ls-tree --name-only main").lines().count();

    let started = Instant::now();
    fleet.ok(&["add", "--from", "tasks"]);
    until("they have landed", || on_the_base() >= expected);
    let took = started.elapsed();

    // A task that is to fail may still be in its check, and those runs count too.
    (1..=files.len()).for_each(|id| drop(fleet.finish(&id.to_string())));
    assert_eq!(on_the_base(), expected);
    println!(
        "{name}: {expected} of {} tasks on {WORKERS} workers landed in {:.1} s, with {} runs of verify",
        files.len(),
        took.as_secs_f64(),
        fleet.read("../home/checks").lines().count()
    );
}
