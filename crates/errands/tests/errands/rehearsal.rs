//! Finding out whether a remote would take a push, without changing it.

use reveille_core::errand::{Outcome, Purpose};

use crate::assert_says;
use crate::bench::{Bench, CHECKER};

fn try_push(bench: &Bench, merges: bool) -> Result<bool, String> {
    let contents = || bench.sh("git -C origin.git for-each-ref");
    let before = contents();
    let outcome = bench.run(
        &CHECKER,
        &bench.task(1),
        Purpose::Rehearse { verify: None, merges, needs_base: false },
    );
    assert_eq!(contents(), before);
    let Outcome::Rehearsed(rehearsal) = outcome else { panic!("{outcome:?}") };
    rehearsal.push.unwrap()
}

#[test]
fn a_protected_base_is_found_out_and_matters_only_to_a_queue_that_merges() {
    let bench = Bench::with_remote();
    assert_eq!(try_push(&bench, true), Ok(true));

    bench.script(
        "origin.git/hooks/update",
        "test $1 != refs/heads/main || { echo protected; exit 1; }",
    );

    assert_says(try_push(&bench, true).unwrap_err(), &["protected"]);
    assert_eq!(try_push(&bench, false), Ok(true));
}

#[test]
fn a_hook_of_the_users_own_is_asked_and_a_remote_that_cannot_be_is_not_called_good() {
    let bench = Bench::with_remote();
    bench.sh("git -C origin.git config receive.advertiseAtomic false");
    assert_eq!(try_push(&bench, true), Ok(false));

    bench.sh("git -C origin.git config receive.advertiseAtomic true");
    bench.script("repo/.git/hooks/pre-push", "echo not today; exit 1");

    assert_says(try_push(&bench, true).unwrap_err(), &["not today"]);
}
