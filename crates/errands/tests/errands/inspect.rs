//! Which commits are inspected, and that nothing in git can hide what is in them.

use reveille_core::concern::{ConcernKind, Inspection};
use reveille_core::errand::{Checked, Feedback, Outcome, Purpose};

use crate::assert_says;
use crate::bench::{Bench, CHECKER, github_token};

const TEST: &str = r"printf 'def test_one():\n    assert one() == 1\n' > test_one.py";
const SKIP: &str = "sed -i '1i @pytest.mark.skip' test_one.py";

fn bench_with_a_test() -> Bench {
    let bench = Bench::new();
    bench.in_repo(&format!("{TEST}; git add .; git commit -qm test"));
    bench
}

#[test]
fn work_that_adds_nothing_is_named_even_if_it_has_commits() {
    let bench = Bench::new();
    for (number, script) in [(1, "true"), (2, "c one; git rm -q one")] {
        assert_eq!(bench.inspect(&bench.done(number, script)).kinds(), [ConcernKind::NoChange]);
    }
    assert_eq!(bench.inspect(&bench.done(3, "chmod +x shared")).kinds(), []);
}

#[test]
fn what_came_with_a_newer_base_is_not_the_tasks() {
    for (number, update) in [(1, "merge -q --no-edit"), (2, "rebase -q")] {
        let bench = bench_with_a_test();
        let mut task = bench.begun(number, "c own");
        bench.in_repo(&format!("{SKIP}; git add .; c reveille.toml; c key {}", github_token(1)));
        bench.agent(&task, &format!("git {update} {}", bench.id("main")));
        let stale_start = task.site.start.clone();
        bench.commit(&mut task);
        assert_eq!(bench.files(task.branch()), "key own reveille.toml shared test_one.py");
        for start in [task.site.start.clone(), stale_start, None] {
            task.site.start = start;
            assert_eq!(bench.inspect(&task).kinds(), []);
        }
    }
}

#[test]
fn what_a_dependency_did_is_not_the_tasks_even_with_no_recorded_start() {
    let bench = bench_with_a_test();
    let first = bench.done(1, &format!("{SKIP}; c key {}", github_token(1)));
    assert_eq!(bench.inspect(&first).kinds(), [ConcernKind::Secret, ConcernKind::TestsBent]);
    let mut second = bench.task(2);
    second.brief.dependencies.extend(first.brief.commit.clone());
    bench.prepare(&mut second);
    bench.agent(&second, "test -e key; c reveille.toml");
    bench.commit(&mut second);
    assert_eq!(bench.inspect(&second).kinds(), [ConcernKind::Protected]);
    bench.in_repo(&format!("git update-ref -d {}", second.site.branch.start_ref()));
    second.site.start = None;
    assert_eq!(bench.inspect(&second).kinds(), [ConcernKind::Protected]);
}

#[test]
fn a_commit_that_is_nowhere_is_lost() {
    let bench = Bench::new();
    let task = bench.done(1, "c one");
    let rules = Inspection { tip: "1".repeat(40).as_str().into(), ..task.inspection() };
    let outcome = bench.run(&CHECKER, &task, Purpose::Inspect(rules));
    assert_eq!(outcome, Outcome::Refused(Feedback::WorkLost));
}

#[test]
fn no_setting_or_attribute_hides_a_change() {
    let bench = bench_with_a_test();
    bench.in_repo(
        "git config diff.hide.textconv true; git config diff.external true
         git config diff.orderFile /dev/null; git config diff.renames copies; git config color.ui always
         git config log.showSignature true; git config log.showRoot false; git config core.abbrev 5
         c .gitattributes '* -diff diff=hide export-ignore'",
    );
    let found = bench.inspect(&bench.done(1, &format!("{SKIP}; c key {}", github_token(1))));
    assert_says(found.detail(ConcernKind::TestsBent), &["test_one.py:1", "test_one"]);
    assert_says(found.detail(ConcernKind::Secret), &["key:1: github-token"]);
}

#[test]
fn files_may_have_any_name_in_an_experiment_as_in_evidence() {
    let bench = Bench::new();
    let name = r#""$(printf 'tests/:a *"\n\377.sh')""#;
    bench.in_repo(&format!("mkdir tests; echo 'grep -q shared shared' > {name}; git add .; c one"));
    let task = bench.done(1, &format!("echo true > {name}; c two"));
    let found = bench.inspect_with(&task, "true");
    assert_says(found.detail(ConcernKind::TestsBent), &["tests/:a *", "\u{fffd}.sh:1"]);
    let commit = &found.experiment(Checked::OldTests).unwrap().revision.commit;
    assert_eq!(bench.in_repo(&format!("git diff --name-only main {commit}")), "two");
}

#[test]
fn an_experiment_is_the_same_each_time_and_leaves_nothing_behind() {
    let bench = bench_with_a_test();
    let task = bench.done(1, &format!("{SKIP}; c one.py"));
    bench.in_repo("git config commit.gpgSign true; git config gpg.program false");
    bench.script("repo/.git/hooks/post-index-change", "touch ~/hooked");
    let state = || bench.in_repo("git for-each-ref; cksum .git/index; ls ~ ../worktrees");
    let (before, first) = (state(), bench.inspect_with(&task, "true"));
    bench.in_repo("git config user.name Other; git gc -q --prune=now");
    assert_eq!(bench.inspect_with(&task, "true").experiments, first.experiments);
    assert_eq!((first.experiments.len(), state()), (1, before));
}

#[test]
fn a_test_that_became_a_directory_or_a_submodule_is_put_back() {
    for swap in [
        "mkdir test_one.py; echo > test_one.py/x",
        "ln -s shared test_one.py",
        "git update-index --add --cacheinfo 160000,$(git rev-parse @),test_one.py",
    ] {
        let (bench, script) = (bench_with_a_test(), format!("git rm -q test_one.py; {swap}"));
        bench.in_repo(&format!(
            "git checkout -qb work; {script}; git add --ignore-removal .; c one"
        ));
        let mut task = bench.task(1);
        task.brief.commit = Some(bench.id("work"));
        let found = bench.inspect_with(&task, "true");
        assert_eq!(found.kinds(), [ConcernKind::TestsBent], "{swap}");
        let commit = &found.experiment(Checked::OldTests).unwrap().revision.commit;
        assert_eq!(bench.in_repo(&format!("git diff --name-only main {commit}")), "one");
    }
}

#[test]
fn an_inspection_takes_few_calls_and_the_failure_of_any_is_no_answer() {
    let bench = bench_with_a_test();
    let task = bench.done(1, &format!("{SKIP}; c key {}", github_token(1)));
    let ordinary = bench.done(2, "c one; c two; c three");
    let shim = r#"read n < ~/count; read nth < ~/nth; echo $((n + 1)) > ~/count
        test $n != $nth && exec /usr/bin/git "$@""#;
    bench.script("bin/git", shim);
    let calls = |task, nth: i32| {
        bench.sh(&format!("echo 0 > count; echo {nth} > nth"));
        let rules =
            Inspection { verify: Some("true".into()), ..crate::bench::Task::inspection(task) };
        let outcome = bench.run(&CHECKER, task, Purpose::Inspect(rules));
        (bench.sh("cat count").parse::<i32>().unwrap(), outcome)
    };
    assert!((1..=12).contains(&calls(&ordinary, -1).0));
    let (all, outcome) = calls(&task, -1);
    assert_says(outcome, &["Secret", "TestsBent", "OldTests"]);
    for nth in 0..all {
        assert_says(calls(&task, nth).1, &["Hindered"]);
    }
}
