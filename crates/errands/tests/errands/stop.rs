//! Stopping a real errand.

use std::cell::Cell;
use std::fs;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use reveille_core::errand::{CheckRequest, Checked, Outcome, Purpose};
use reveille_errands::Plan;
use reveille_os::Process;

use crate::bench::{Bench, CHECKER};

/// Writes its process id to the file `$1`, and lasts until that is gone, as it is after any test.
const WAIT: &str = "echo $$ > $1; while test -e $1; do sleep 0.02; done";

#[test]
fn a_stop_ends_a_check_and_all_that_it_started_and_writes_nothing() {
    let bench = Bench::empty();
    bench.script("wait", WAIT);
    let command = "(env -i sh wait $PWD/orphan &); trap '' TERM; sh wait $PWD/check".to_owned();
    let request = CheckRequest {
        command,
        revision: None,
        of: Checked::Work,
        tasks: Vec::new(),
        is_rerun: false,
    };
    let mut plan = bench.plan(&CHECKER, &bench.task(1), Purpose::Check(request));
    plan.errand.site = None;
    let errand = start(&bench, plan);
    let started = ["check", "orphan"].map(|name| await_process(&bench, name));
    let files = || bench.sh("ls -li runners/*; cat runners/*/*");
    let before = files();

    bench.errand_dir(&CHECKER).stop();

    assert_eq!(started.map(Process::is_alive), [false; 2]);
    assert_eq!((errand.join().unwrap(), files()), (None, before));
}

#[test]
fn a_stop_lets_a_move_of_the_base_finish() {
    let bench = Bench::new();
    let task = bench.done(1, "c new");
    bench.script("wait", WAIT);
    let hook = "test $1 != prepared || ! grep -q heads/main || sh ~/wait ~/hook";
    bench.script("repo/.git/hooks/reference-transaction", hook);
    let errand = start(&bench, bench.plan(&CHECKER, &task, bench.candidate(task.entry())));
    let hook = await_process(&bench, "hook");

    bench.errand_dir(&CHECKER).stop();

    assert!(hook.is_alive());
    fs::remove_file(bench.path("hook")).unwrap();
    errand.join().unwrap();
    assert_eq!(bench.files("main"), "new shared");
    assert!(
        bench.sh("cat runners/_check-1/errand.json").contains(r#""lands":true,"outcome":"landed""#)
    );
}

/// The errand is wanted only until its process has first been started.
fn start(bench: &Bench, plan: Plan) -> JoinHandle<Option<Outcome>> {
    let dir = bench.errand_dir(&plan.runner);
    let command = bench.errand_command(&dir);
    thread::spawn(move || {
        let (command, started) = (Cell::new(Some(command)), Cell::new(false));
        let once = || {
            started.set(true);
            command.take().ok_or("it was started twice")
        };
        dir.run_to_end(&plan, || !started.get(), once)
    })
}

fn await_process(bench: &Bench, name: &str) -> Process {
    let started = Instant::now();
    loop {
        let text = fs::read_to_string(bench.path(name)).unwrap_or_default();
        if let Some(pid) = text.strip_suffix('\n') {
            return Process::with_pid(pid.parse().unwrap()).unwrap();
        }
        assert!(started.elapsed() < Duration::from_secs(180), "{name} never started");
        thread::sleep(Duration::from_millis(10));
    }
}
