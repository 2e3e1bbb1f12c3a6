//! Any one call of git can fail or be killed, and nothing is lost or blamed on the work.

use reveille_core::errand::{Landing, Outcome, Placement, Purpose, Runner};

use crate::assert_says;
use crate::bench::{Bench, CHECKER, Task};

/// Counts the calls, and runs `FAULT` in the place of the one whose number is in the file `nth`.
const SHIM: &str = r#"read n < ~/count; read nth < ~/nth; echo $((n + 1)) > ~/count
test $n = $nth || exec /usr/bin/git "$@"
FAULT"#;

#[test]
fn any_one_call_can_fail_silently_before_its_effect() {
    each_call_fails(Bench::new(), "exit 1");
}

#[test]
fn any_one_call_can_fail_after_its_effect_with_a_remote() {
    each_call_fails(
        Bench::with_remote(),
        r#"/usr/bin/git "$@" > /dev/null; echo fatal: no >&2; exit 128"#,
    );
}

#[test]
fn an_errand_can_be_killed_after_any_call() {
    each_call_fails(Bench::new(), r#"/usr/bin/git "$@" > /dev/null; kill -9 $PPID"#);
}

#[test]
fn a_task_takes_few_calls() {
    let bench = Bench::new();
    bench.done(1, "c first");
    bench.script("bin/git", "echo >> ~/calls; exec /usr/bin/git \"$@\"");
    let mut task = bench.begun(2, "touch one");
    let (_, tip) = bench.commit(&mut task);
    bench.check(&task.worker, &task, &tip, "true");
    bench.shelve(&mut task);
    bench.land(&task);
    bench.run(&CHECKER, &task, Purpose::Announce { command: None, landed: true });
    let calls: u32 = bench.sh("wc -l < calls").parse().unwrap();
    assert!((1..=55).contains(&calls), "{calls}");
}

#[test]
fn a_git_that_is_too_old_is_named() {
    let bench = Bench::new();
    bench.script(
        "bin/git",
        "case \"$*\" in *' version') echo git version 2.20.1;; *) exit 129;; esac",
    );
    assert_says(bench.work(&mut bench.task(1), Purpose::Prepare), &["2.20.1 is too old", "2.30"]);
}

/// Takes a task through its life. Each errand is run from the same state once for each of its
/// calls, with that call failing, and must come to the same result.
fn each_call_fails(bench: Bench, fault: &str) {
    bench.script("bin/git", &SHIM.replace("FAULT", fault));
    let mut task = bench.task(1);
    let (worker, branch, saved) =
        (task.worker.clone(), task.branch(), task.site.branch.saved_ref());
    let in_workspace = |task: &Task| bench.agent(task, "git status -sb; git log -1 --format=%s");
    let step = |runner: &Runner, task: &Task, purpose: Purpose, verify: &dyn Fn(&Outcome)| {
        bench.sh("rm -rf copy; mkdir copy; cp -a repo worktrees *.git copy 2> /dev/null || :");
        for nth in 0.. {
            bench.sh(&format!(
                "rm -rf repo worktrees *.git; cp -a copy/* .; echo 0 > count; echo {nth} > nth"
            ));
            let mut outcome = bench.run(runner, task, purpose.clone());
            if matches!(outcome, Outcome::Hindered(_)) {
                outcome = bench.run(runner, task, purpose.clone());
            }
            println!("call {nth} of {purpose:?}: {outcome:?}");
            verify(&outcome);
            if bench.sh("cat count").parse::<u32>().unwrap() <= nth {
                assert!(nth > 1, "no call failed");
                return outcome;
            }
        }
        unreachable!()
    };

    step(&worker, &task, Purpose::Prepare, &|_| {
        assert_eq!(in_workspace(&task), format!("## {branch}\nshared"))
    });
    bench.agent(&task, "c one; echo 2 > two");
    step(&worker, &task, Purpose::Shelve { landed: false }, &|outcome| {
        assert_says(outcome, &["dirty: true"]);
        assert_eq!([bench.files(&branch), bench.files(&saved)], ["one shared", "one shared two"]);
    });
    step(&worker, &task, Purpose::Prepare, &|outcome| {
        assert_says(outcome, &["caveats: []", "strays: []"]);
        assert_eq!(in_workspace(&task), format!("## {branch}\n?? two\none"));
    });
    step(&worker, &task, Purpose::Commit, &|outcome| {
        assert_says(outcome, &["Committed", bench.id("main").as_str(), bench.id(&branch).as_str()]);
        assert_eq!(bench.files(&branch), "one shared two");
    });
    task.brief.commit = Some(bench.id(&branch));
    bench.in_repo("c newer; git push -q origin main 2> /dev/null || :");
    let combined =
        step(&CHECKER, &task, Purpose::Combine { entries: vec![task.entry()] }, &|outcome| {
            let Outcome::Combined { placements, .. } = outcome else { panic!("{outcome:?}") };
            let [Placement::Applied(new)] = &placements[..] else { panic!("{outcome:?}") };
            assert_eq!(bench.files(&new.commit), "newer one shared two");
        });
    let Outcome::Combined { base, placements } = combined else { unreachable!() };
    let [Placement::Applied(new)] = &placements[..] else { unreachable!() };
    let landings = vec![(task.entry(), Landing { old: base.commit, new: new.commit.clone() })];
    step(&CHECKER, &task, Purpose::MoveBase { landings }, &|outcome| {
        assert_eq!((outcome, &bench.id("main")), (&Outcome::Landed, &new.commit));
        assert_eq!(bench.in_repo("git status -s; find .git -name '*.lock'"), "");
    });
}
