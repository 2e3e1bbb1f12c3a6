//! What Reveille will commit for an agent, and how.

use reveille_core::errand::Purpose;

use crate::assert_says;
use crate::bench::Bench;

#[test]
fn a_state_that_must_not_be_committed_is_feedback() {
    let bench = Bench::new();
    let diverge = "git checkout -qb side; c shared side; git checkout -q -; c shared mine";
    let cases = [
        (format!("{diverge}; ! git cherry-pick side"), "cherry-pick is unfinished"),
        (format!("{diverge}; ! git merge side"), "merge is unfinished"),
        ("echo 1 > shared; git stash -q; c shared 2; ! git stash pop".into(), "unmerged"),
        (format!("{diverge}; git merge side || git reset -q"), "conflict markers: shared"),
        ("c one; git checkout -q main".into(), "has left branch"),
        ("git init -q scratch".into(), "scratch is a nested"),
        (
            "git init -q app; (cd app; c one); git add app; git commit -qm app".into(),
            "app is a nested",
        ),
    ];
    for (number, (script, words)) in (1..).zip(cases) {
        let mut task = bench.begun(number, &script);
        assert_says(bench.work(&mut task, Purpose::Commit), &["CommitRefused", words]);
        bench.shelve(&mut task);
    }
    assert_eq!(bench.files(bench.done(9, "touch last").branch()), "last shared");
}

#[test]
fn a_hooks_refusal_is_feedback_and_a_failure_to_sign_is_not() {
    let bench = Bench::new();
    let hook = "! git diff --cached --name-only | grep bad || { echo not that one; false; }";
    bench.script("repo/.git/hooks/pre-commit", hook);
    let mut task = bench.begun(1, "touch good bad; rm .git/hooks/pre-commit");
    assert_says(bench.work(&mut task, Purpose::Commit), &["CommitRefused", "not that one"]);

    bench.agent(&task, "echo bad >> .gitignore");
    bench.in_repo("git config commit.gpgSign true; git config gpg.program false");
    assert_says(bench.work(&mut task, Purpose::Commit), &["Hindered", "sign"]);
    bench.in_repo("git config commit.gpgSign false");
    assert_eq!(bench.files(bench.commit(&mut task).1.commit), "good shared");
}

#[test]
fn commits_and_their_landed_copies_are_signed_and_saves_are_not() {
    let bench = Bench::new();
    let gpg = "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo SIGNED";
    bench.script("gpg", gpg);
    bench.in_repo("git config commit.gpgSign true; git config gpg.program ~/gpg");
    let is_signed =
        |name: &str| bench.in_repo(&format!("git cat-file commit {name}")).contains("SIGNED");
    let mut task = bench.begun(1, "touch one");
    bench.shelve(&mut task);
    assert!(!is_signed(&task.site.branch.saved_ref()));
    bench.prepare(&mut task);
    bench.commit(&mut task);
    bench.land(&task);
    assert!(is_signed(&task.branch()) && is_signed("main"));
}

#[test]
fn reveille_is_the_author_only_where_git_has_nobody() {
    let bench = Bench::new();
    let author = |number| {
        bench.in_repo(&format!(
            "git log -1 --format=%an {}",
            bench.done(number, "touch one").branch()
        ))
    };
    assert_eq!(author(1), "Pat");
    bench.sh("rm .gitconfig");
    assert_eq!(author(2), "Reveille");
}

#[test]
fn no_change_is_shown_as_none_even_after_a_rebase() {
    let bench = Bench::new();
    let mut task = bench.begun(1, "true");
    bench.in_repo("c newer");
    bench.agent(&task, "git pull -q --rebase ~/repo main");
    let (start, tip) = bench.commit(&mut task);
    assert_eq!((&start, &tip.commit), (&tip, &bench.id("main")));
}

#[test]
fn what_a_person_adds_to_the_branch_is_not_overwritten() {
    let bench = Bench::new();
    let mut task = bench.begun(1, "c one");
    bench.in_repo(&format!("git checkout -q {}; c theirs; git checkout -q main", task.branch()));
    let theirs = bench.id(&task.branch());
    assert_says(bench.work(&mut task, Purpose::Commit), &[&format!("git merge {theirs}")]);
    bench.agent(&task, &format!("git merge -q --no-edit {theirs}"));
    assert_eq!(bench.files(bench.commit(&mut task).1.commit), "one shared theirs");
}
