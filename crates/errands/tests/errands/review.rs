//! What a reviewer is given, and that it cannot change the work.

use reveille_core::errand::{Outcome, Purpose};
use reveille_core::limits::REVIEWED_DIFF_BYTES;

use crate::assert_says;
use crate::bench::{Bench, CHECKER, Task, github_token};

fn diff(bench: &Bench, task: &Task) -> String {
    let tip = task.brief.commit.clone().unwrap();
    match bench.run(&CHECKER, task, Purpose::Diff { tip }) {
        Outcome::Diffed(diff) => diff,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_diff_is_the_tasks_own_has_no_secret_and_says_where_it_is_cut() {
    let bench = Bench::new();
    let small = bench.done(1, &format!("c key {}", github_token(1)));
    let large = bench.done(2, "seq 100000 > numbers");
    bench.in_repo("c later");

    let (small, large) = (diff(&bench, &small), diff(&bench, &large));

    assert!(small.contains("+[secret: github-token]") && !small.contains("later"), "{small}");
    assert_says(&large[REVIEWED_DIFF_BYTES..], &["more bytes; `git diff "]);
    assert!(large.len() < REVIEWED_DIFF_BYTES + 200);
}

#[test]
fn nothing_that_a_reviewer_does_in_its_checkout_is_kept() {
    let bench = Bench::new();
    let work = bench.done(1, "c one");
    let mut review = bench.task(2);
    review.site.review_of = Some(work.site.branch.clone());
    review.site.start.clone_from(&work.brief.commit);
    let before = bench.in_repo("git for-each-ref");

    bench.prepare(&mut review);
    bench.agent(&review, "test -e one; c meddled; echo changed > one; touch untracked");

    assert!(!bench.shelve(&mut review));
    assert_eq!(bench.in_repo("git for-each-ref"), before);
    assert_eq!(bench.agent(&bench.begun(3, "true"), "ls | xargs"), "shared");
}
