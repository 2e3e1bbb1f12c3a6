//! A small task in a large repository, beside the git commands that do the same by hand.

use std::time::Duration;

use reveille_testkit::Sandbox;

use crate::{PROGRAM, new_repository, spread, timed};

const FILES: &str =
    "for d in $(seq 500); do mkdir d$d; for f in $(seq 100); do echo $d $f > d$d/f$f; done; done";
const ROUNDS: usize = 15;
/// In a worktree that is kept, as a worker's workspace is. It trusts what Reveille looks at: that the
/// worktree has no unsaved work, that the check ran on just this commit, and what the change holds.
const BY_HAND: &str = "cd ../by-hand; git switch -q --discard-changes -C task main; git clean -fdq
    echo x > $0; git add -A; git commit -qm $0; git rebase -q main; true
    git -C ../work merge -q --ff-only task; git switch -q --detach; git branch -qd task";

pub(crate) fn one_file() {
    let fleet = Sandbox::new(PROGRAM);
    new_repository(&fleet, FILES);
    fleet.sh("git gc -q; git worktree add -q --detach ../by-hand");
    fleet.up("[worker.w]\nagent = 'command'\ncommand = ['sh']\n[queue.default]\nrepo = '.'\nland = 'merge'\nverify = 'true'");

    let (mut ours, mut by_hand) = (Vec::new(), Vec::new());
    // The first two rounds make the workspace, and let git stop doubting the files' times.
    for round in 0..ROUNDS + 2 {
        ours.push(timed(|| {
            drop(fleet.ok(&["wait", &fleet.add(&format!("echo x > ours-{round}"))]))
        }));
        std::thread::sleep(Duration::from_secs(1));
        by_hand.push(timed(|| drop(fleet.sh(&BY_HAND.replace("$0", &format!("hand-{round}"))))));
    }
    let landed = fleet.sh("git ls-tree --name-only main | grep -c -e ^ours- -e ^hand-");
    assert_eq!(landed.trim(), (2 * (ROUNDS + 2)).to_string());
    let [ours, by_hand] = [("a task, from add to done", ours), ("by hand", by_hand)]
        .map(|(name, times)| spread(name, times[2..].to_vec()).0);
    println!("    {:.2} times", ours.div_duration_f64(by_hand));
}
