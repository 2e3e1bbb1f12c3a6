//! Landing on a remote that refuses work, and that others push to.

use reveille_testkit::Postgres;

use super::*;

/// A `pre-receive` hook that refuses any branch whose tip has the file `forbidden`.
pub(super) const REFUSES_FORBIDDEN: &str = "while read -r _ new name; do
    if [[ $name = refs/heads/* ]] && git cat-file -e $new:forbidden 2> /dev/null; then
        echo 'Policy 7 bans that file.'; exit 1
    fi
done";

#[test]
fn work_that_the_remote_refuses_goes_back_with_its_words_while_other_tasks_land() {
    let fleet = with_origin(project());
    fleet.write_script("origin/hooks/pre-receive", REFUSES_FORBIDDEN);
    fleet.up(&format!("{WORKER}count = 2\n{MERGE}{PUSH}"));

    let refused = fleet
        .add("if test $RUN = 1; then touch forbidden; else gate mending; mv forbidden allowed; fi");
    await_gate(&fleet, "mending");
    assert_says(&notes(&fleet, &refused), &["Policy 7 bans that file."]);
    ["touch a", "touch b"].iter().for_each(|script| drop(fleet.done(&fleet.add(script))));
    assert_eq!(files(&fleet, "origin", "main"), "a b shared");

    open_gate(&fleet, "mending");
    fleet.done(&refused);
    assert_eq!(files(&fleet, "origin", "main"), "a allowed b shared");
}

#[test]
fn a_branch_that_the_remote_keeps_refusing_costs_attempts_and_holds_no_worker() {
    let fleet = with_origin(project());
    fleet.write_script("origin/hooks/pre-receive", REFUSES_FORBIDDEN);
    fleet.up(&format!("{WORKER}{BRANCH}{PUSH}max_fixes = 1\nmax_attempts = 2"));

    let [refused, other] = ["touch forbidden", "touch other"].map(|script| fleet.add(script));

    let task = fleet.finish(&refused);
    assert_eq!((text(&task["state"]), &task["attempts"]), ("failed", &2.into()));
    assert_eq!(runs(&fleet, &refused), 4);
    assert_says(&notes(&fleet, &refused), &["Policy 7 bans that file."]);
    fleet.done(&other);
    assert_eq!(files(&fleet, "origin", &branch(&fleet, &other)), "other shared");
}

#[test]
fn a_push_of_a_tasks_branch_never_overwrites_what_someone_else_put_there() {
    let fleet = with_origin(project());
    fleet.up(&format!("{WORKER}{BRANCH}{PUSH}max_fixes = 1\nmax_attempts = 1"));
    fleet.sh("cd other; touch theirs; git add .; git commit -qm theirs");

    let id = add_and_interpose(&fleet, "touch work", |id| {
        fleet.sh(&format!("git -C other push -q origin HEAD:refs/heads/{}", branch(&fleet, id)));
    });
    fleet.finish(&id);
    await_idle_workers(&fleet);

    assert_says(&files(&fleet, "origin", &branch(&fleet, &id)), &["theirs"]);
    assert_eq!(runs(&fleet, &id), 2, "the refusal goes back to the agent");
    assert_says(&files(&fleet, "repo", &branch(&fleet, &id)), &["work"]);
}

#[test]
fn a_candidate_is_checked_again_if_the_remotes_base_moves_during_its_check() {
    let fleet = with_origin(project());
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}verify = '{GATES_THE_QUEUE}; {RECORDS_TREE}'"));
    let id =
        add_and_interpose(&fleet, "touch work", |_| push_from_elsewhere(&fleet, "touch before"));
    await_gate(&fleet, "queue");

    push_from_elsewhere(&fleet, "touch during");
    open_gate(&fleet, "queue");

    fleet.done(&id);
    assert_eq!(files(&fleet, "origin", "main"), "before during shared work");
    assert_was_checked(&fleet, "origin", "main");
    assert_eq!(runs(&fleet, &id), 1);
}

#[test]
fn two_hosts_land_on_one_remote_and_never_both_of_a_pair_that_breaks_together() {
    let postgres = Postgres::start();
    let (mut a, mut b) = (with_origin(project()), with_scripts(sandbox()));
    clone(&b, &a.path("origin").display().to_string(), "repo");
    let verify = format!("! ls left right && {RECORDS_TREE}");
    for (name, host) in [("a", &mut a), ("b", &mut b)] {
        let worker = WORKER.replace("worker.w", &format!("worker.{name}"));
        let store = format!("host = '{name}'\n[store]\nurl = '{}'\n", postgres.url());
        host.set("PGPASSWORD", Postgres::PASSWORD);
        host.up(&format!("{store}{worker}{MERGE}{PUSH}{NO_FIXES}verify = '{verify}'"));
    }
    let add = |worker, file| a.ok(&["add", "--worker", worker, &format!("touch {file}; gate go")]);
    let pair = [add("a", "left"), add("b", "right")];
    for host in [&a, &b] {
        await_gate(host, "go");
    }
    let others = [add("a", "a1"), add("b", "b1"), add("a", "a2"), add("b", "b2")];
    for host in [&a, &b] {
        open_gate(host, "go");
    }

    let ends = pair.each_ref().map(|id| text(&a.finish(id)["state"]).to_owned());
    // A later task starts from a base that has at most one of the pair, so it always passes.
    others.iter().for_each(|id| drop(a.done(id)));
    let (winner, landed) = match ends.each_ref().map(String::as_str) {
        ["done", "failed"] => (&pair[0], "left"),
        ["failed", "done"] => (&pair[1], "right"),
        ends => panic!("the pair ended as {ends:?}"),
    };
    assert_eq!(files(&a, "origin", "main"), format!("a1 a2 b1 b2 {landed} shared"));
    let passed = home(&a, "trees") + &home(&b, "trees");
    for commit in positions_of_the_base(&a, "origin") {
        assert_says(&passed, &[&resolve(&a, "origin", &format!("{commit}^{{tree}}"))]);
    }
    let trailers = "git -C origin log --format='%(trailers:key=Reveille-Task,valueonly)' main";
    let named = a.sh(&format!("{trailers} | grep . | sort -n"));
    assert_eq!(named, format!("{winner}\n{}", others.join("\n")), "each task lands once");
}
