//! What release 0.1.0 has left carries over.

use std::io::Write;
use std::process::Stdio;

use reveille_core::errand::{Outcome, Purpose};
use reveille_core::text::digest;

use crate::assert_says;
use crate::bench::{Bench, Task};

/// A task in a linked worktree, as that release made them.
fn in_linked_worktree(bench: &Bench, markers: &str, script: &str) -> Task {
    let task = bench.task(1);
    let dir = format!("~/worktrees/w/repo-{:06x}", digest(bench.repo.path.as_bytes()) >> 40);
    bench.in_repo(&format!(
        "git worktree add -q -b {} {dir}; echo '\"1-0000\"' > {dir}.task
        for kind in {markers}; do touch {dir}.$kind; done",
        task.branch()
    ));
    bench.agent(&task, script);
    task
}

#[test]
fn a_task_in_a_linked_worktree_is_committed_checked_and_landed() {
    let bench = Bench::new();
    let mut task =
        in_linked_worktree(&bench, "", "c one; touch two; mkdir target; touch target/built");
    bench.in_repo("c newer");
    let (start, tip) = bench.commit(&mut task);
    assert_eq!(start.commit, bench.id("main^"));
    assert_says(bench.check(&task.worker, &task, &tip, "ls target"), &["passed: true", "built"]);
    bench.land(&task);
    assert_eq!(bench.files("main"), "newer one shared two");
    assert_eq!(bench.in_repo("git worktree list | wc -l"), "1");
}

#[test]
fn the_next_task_saves_what_a_linked_worktree_holds() {
    let bench = Bench::new();
    let task = in_linked_worktree(&bench, "", "c one; touch two; git worktree lock .");
    assert_eq!(bench.agent(&bench.begun(2, ":"), "test -d .git; ls"), "shared");
    assert_eq!(bench.files(task.site.branch.saved_ref()), "one shared two");
}

#[test]
fn what_an_interrupted_check_left_in_a_linked_worktree_is_not_work() {
    let bench = Bench::new();
    let mut task = in_linked_worktree(&bench, "trial", "c one; touch litter");
    assert!(!bench.shelve(&mut task));
    assert_eq!(bench.files(task.branch()), "one shared");
}

#[test]
fn a_linked_worktrees_submodules_still_work() {
    let bench = crate::submodules::with_submodules();
    let init =
        "git -c protocol.file.allow=always submodule -q update --init --recursive; touch one";
    let mut task = in_linked_worktree(&bench, "", init);
    assert_eq!(bench.files(bench.commit(&mut task).1.commit), "lib one shared");
    assert_eq!(bench.agent(&task, "git -C lib/inner log --format=%s"), "deep");
}

#[test]
fn an_old_daemon_is_told_to_restart() {
    let bench = Bench::empty();
    let dir = bench.errand_dir(&bench.task(1).worker);
    bench.sh("mkdir runners/w");
    let mut errand = bench.errand_command(&dir).stdin(Stdio::piped()).spawn().unwrap();
    let plan = br#"{"errand":{"id":7,"purpose":"prepare"},"worker":"w"}"#;
    errand.stdin.take().unwrap().write_all(plan).unwrap();
    assert!(errand.wait().unwrap().success());
    assert_says(
        bench.sh("cat runners/w/errand.json"),
        &[":7,", "hindered", "reveille daemon restart"],
    );
}

#[test]
fn an_old_verdict_gets_its_tree_and_an_old_errand_is_stopped() {
    let bench = Bench::new();
    let (task, verify) = (bench.task(1), Purpose::Verify { command: None });
    let file = format!(
        r#"{{"id":1,"lands":false,"outcome":{{"verified":{{"commit":"{}"}}}}}}"#,
        bench.id("main")
    );
    bench.sh(&format!("mkdir runners/w; echo '{file}' > runners/w/errand.json"));
    assert_says(
        bench.run(&task.worker, &task, verify.clone()),
        &[bench.id("main^{tree}").as_str()],
    );
    assert_eq!(bench.run(&task.worker, &task, verify), Outcome::Stopped);
}
