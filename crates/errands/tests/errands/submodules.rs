//! Submodules and large files are present, and follow the base.

use reveille_core::errand::Purpose;

use crate::assert_says;
use crate::bench::{Bench, CHECKER};

const BUMP: &str =
    "cd ~/lib; c file newer; cd ~/repo/lib; git pull -q; cd ..; git commit -qam bump";

/// `repo` has the submodule `lib`, which has `inner`.
pub(crate) fn with_submodules() -> Bench {
    let bench = Bench::new();
    bench.sh("alias g='git -c protocol.file.allow=always'
        git init -q inner; cd inner; c deep; git init -q ../lib; cd ../lib; c file
        g submodule -q add ../inner; git commit -qm inner; cd ../repo
        g submodule -q add ../lib; git commit -qm lib; g submodule -q update --init --recursive");
    bench
}

#[test]
fn submodules_come_from_the_users_checkout_or_else_from_their_origin() {
    let bench = with_submodules();
    bench.sh("mkdir away; mv lib inner away");
    let task =
        bench.done(1, "cat lib/file lib/inner/deep > seen; git submodule status | grep -v ^-; git submodule -q sync");
    assert_eq!(bench.in_repo(&format!("git show {}:seen", task.branch())), "file\ndeep");

    bench.sh("mv away/* .; mv repo first; git clone -q first repo; rm -rf worktrees");
    assert_eq!(bench.agent(&bench.begun(2, ":"), "cat lib/inner/deep"), "deep");
}

#[test]
fn a_bump_on_the_base_is_not_undone_by_the_next_task_or_by_a_rebase() {
    let bench = with_submodules();
    let pull = "git pull -q --no-recurse-submodules --rebase ~/repo main";
    bench.land(&bench.done(1, &format!("c one; ({BUMP}); {pull}; touch two")));
    bench.land(&bench.done(2, "cp lib/file three"));
    assert_eq!(bench.in_repo("cat three"), "newer");
    assert_eq!(bench.id("main:lib").as_str(), bench.sh("git -C lib rev-parse HEAD"));
}

#[test]
fn work_inside_a_submodule_is_feedback_until_it_is_published_and_is_never_destroyed() {
    let bench = with_submodules();
    let mut task = bench.begun(1, "echo edit > lib/file");
    assert_says(bench.work(&mut task, Purpose::Commit), &["CommitRefused", "lib has uncommitted"]);
    bench.agent(&task, "git -C lib commit -qam edit");
    assert_says(bench.work(&mut task, Purpose::Commit), &["CommitRefused", "push that commit"]);
    bench.agent(&task, "git -C lib push -q origin HEAD:refs/heads/edit");
    bench.shelve(&mut task);
    bench.prepare(&mut task);
    let (_, tip) = bench.commit(&mut task);
    assert_says(bench.check(&CHECKER, &task, &tip, "cat lib/file"), &["edit"]);

    bench.shelve(&mut bench.begun(2, "cd lib; c unpushed"));
    assert_eq!(bench.sh("git -C worktrees/.*.kept/2-*/lib log -1 --format=%s"), "unpushed");
    assert_eq!(bench.agent(&bench.begun(3, ":"), "ls lib | xargs; git status -s"), "file inner");
}

#[test]
fn large_files_are_present_and_reach_the_users_store() {
    let bench = Bench::new();
    bench.in_repo("git lfs install --local; git lfs track '*.bin'; git add .; c old.bin large");
    let mut task = bench.begun(1, "cat old.bin old.bin > new.bin");
    let (_, tip) = bench.commit(&mut task);
    assert_says(bench.check(&CHECKER, &task, &tip, "xargs < new.bin"), &["large large"]);
    bench.in_repo("c other");
    bench.land(&task);
    assert_says(
        bench.in_repo("xargs < new.bin; git show main:new.bin"),
        &["large large", "oid sha256"],
    );
}
