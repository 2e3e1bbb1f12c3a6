//! A secret is found in whatever would be pushed, and is in no outcome.

use reveille_core::concern::{ConcernKind, Inspection};
use reveille_core::errand::{Outcome, Purpose};

use crate::assert_says;
use crate::bench::{Bench, CHECKER, Task, github_token};

fn squashed(task: &Task) -> Inspection {
    Inspection { squash: true, ..task.inspection() }
}

#[test]
fn one_that_a_later_commit_removes_counts_unless_the_work_is_squashed() {
    let (bench, token) = (Bench::new(), github_token(1));
    let task = bench.done(1, &format!("c key {token}; c key \"\n{token}\"; c key gone"));
    let (found, first) = (bench.inspect(&task), bench.id(&format!("{}~2", task.branch())));
    let expected = format!("key:1: github-token, in commit {}", &first.as_str()[..12]);
    assert_eq!(found.detail(ConcernKind::Secret), expected);
    assert_eq!(bench.inspect_by(&task, squashed(&task)).kinds(), []);
    let kept = bench.done(2, &format!("c key {token}; c other"));
    assert_eq!(bench.inspect_by(&kept, squashed(&kept)).kinds(), [ConcernKind::Secret]);
}

#[test]
fn one_in_a_message_counts_even_if_the_work_is_squashed() {
    let bench = Bench::new();
    let task =
        bench.done(1, &format!("c one; git commit -q --amend -m One -m {}", github_token(1)));
    for rules in [task.inspection(), squashed(&task)] {
        let found = bench.inspect_by(&task, rules);
        assert_says(found.detail(ConcernKind::Secret), &["line 3 of the message", "github-token"]);
    }
}

#[test]
fn one_is_found_in_a_merge_a_name_a_link_a_binary_and_any_encoding() {
    let (bench, token) = (Bench::new(), github_token(1));
    let merge =
        "git checkout -qb side; c side; git checkout -q -; c one; git merge -q --no-commit side";
    let scripts = [
        format!("{merge}; c key {token}; c key gone"),
        format!("touch {token}"),
        format!("ln -s {token} key"),
        format!(r"printf '\377\0x\0{token}\0y' > key"),
        format!(r"printf '\357\273\277{token}\r\n' > key"),
        format!("echo {token} | iconv -t UTF-16 > key"),
        format!("echo {token} | iconv -t UTF-16BE > key"),
        format!("(yes | head -c 2000000; echo {token}) > key; git add key; c one; c key gone"),
    ];
    for (number, script) in (1..).zip(scripts) {
        let found = bench.inspect(&bench.done(number, &script));
        let detail = found.detail(ConcernKind::Secret);
        assert!(detail.contains("github-token") && !detail.contains(&token[4..12]), "{detail}");
    }
}

#[test]
fn one_that_the_base_has_is_not_the_tasks_wherever_it_is_put() {
    let (bench, token) = (Bench::new(), github_token(1));
    bench.in_repo(&format!("c key {token}"));
    for (number, script) in (1..).zip(["echo more >> key", "git mv key moved", "cp key copy"]) {
        assert_eq!(bench.inspect(&bench.done(number, script)).kinds(), [], "{script}");
    }
    let another = bench.done(4, &format!("echo {} >> key", github_token(2)));
    assert_says(bench.inspect(&another).detail(ConcernKind::Secret), &["key:2"]);
}

#[test]
fn work_with_one_is_not_shared_whether_it_is_committed_or_saved() {
    let mut bench = Bench::with_remote();
    bench.repo.shared = true;
    let shared = || bench.sh("git -C origin.git for-each-ref refs/reveille | wc -l");
    let mut committed = bench.begun(1, &format!("c key {}; c key gone", github_token(1)));
    assert_says(bench.work(&mut committed, Purpose::Commit), &["is_shared: false"]);
    bench.shelve(&mut committed);
    assert!(bench.shelve(&mut bench.begun(2, &format!("echo {} > key", github_token(2)))));
    assert_eq!(shared(), "0");
    assert_says(bench.work(&mut bench.begun(3, "c one"), Purpose::Commit), &["is_shared: true"]);
    assert_eq!(shared(), "3");
}

#[test]
fn the_branch_that_is_pushed_is_the_commit_that_was_inspected() {
    let mut bench = Bench::with_remote();
    bench.script("repo/.git/hooks/pre-push", "true");
    let mut task = bench.done(1, "c one");
    bench.in_repo(&format!("git checkout -q {}; c later; git checkout -q main", task.branch()));
    bench.repo.setup = Some("git commit -q --allow-empty -m setup; touch ~/set-up".into());
    task.site.repo = bench.repo.clone();
    let outcome = bench.run(&CHECKER, &task, Purpose::Announce { command: None, landed: false });
    assert_eq!(outcome, Outcome::Announced);
    let pushed =
        bench.sh(&format!("test -e set-up; git -C origin.git rev-parse {}", task.branch()));
    assert_eq!(pushed, task.brief.commit.unwrap().as_str());
}

#[test]
fn what_a_command_or_a_hook_prints_has_none_even_where_it_is_cut() {
    let (bench, token) = (Bench::new(), github_token(1));
    bench.sh(&format!("echo {token} > key"));
    // Without the token's first letters, the rest is just within what is kept.
    let noisy = "cat ~/key; yes | head -c 5970; exit 1";
    let mut task = bench.begun(1, "c one");
    let (_, tip) = bench.commit(&mut task);
    let checked = bench.check(&CHECKER, &task, &tip, noisy);
    let announce = Purpose::Announce { command: Some(noisy.into()), landed: false };
    let announced = bench.run(&CHECKER, &task, announce);
    bench.shelve(&mut task);
    bench.script("repo/.git/hooks/pre-commit", noisy);
    let refused = bench.work(&mut bench.begun(2, "touch two"), Purpose::Commit);
    for outcome in [checked, announced, refused].map(|outcome| format!("{outcome:?}")) {
        assert!(outcome.contains("[secret: github-token]") && !outcome.contains(&token[20..]));
    }
}
