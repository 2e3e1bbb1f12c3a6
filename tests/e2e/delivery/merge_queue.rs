//! Tasks that are ready together are checked together, and a failure is traced to its task.

use super::remotes::REFUSES_FORBIDDEN;
use super::*;

/// Adds a line to `~/candidates` for each run in a check workspace.
const RECORDS_CANDIDATE: &str =
    "case $PWD in */_check-*) echo $MINE $REVEILLE_TASK $REVEILLE_TASKS >> ~/candidates;; esac";

/// Lets these tasks gather in the merge queue, behind one that lands the files `first` and `moved`.
/// The queue's `verify` must hold [`GATES_THE_QUEUE`]. The gate is left shut.
#[track_caller]
fn gather<const N: usize>(
    fleet: &Sandbox,
    moves_the_base: fn(&Sandbox, &str),
    scripts: [&str; N],
) -> [String; N] {
    add_and_interpose(fleet, "touch first", |_| moves_the_base(fleet, "touch moved"));
    await_gate(fleet, "queue");
    let ids = scripts.map(|script| fleet.add(script));
    ids.iter().for_each(|id| drop(await_hold(fleet, id, "merge-queue")));
    await_idle_workers(fleet);
    ids
}

/// Lands four tasks that are ready together, and returns the tasks of each of their candidates.
fn candidates_of_four_tasks(keys: &str) -> Vec<Vec<String>> {
    let fleet = project();
    let verify = format!("{GATES_THE_QUEUE}; {RECORDS_CANDIDATE}; {RECORDS_TREE}");
    fleet.up(&format!("{WORKER}env = {{ MINE = 'mine' }}\n{MERGE}verify = '{verify}'\n{keys}"));
    let ids = gather(&fleet, commit, ["touch a", "touch b", "touch c", "touch d"]);
    let moves_before = positions_of_the_base(&fleet, "repo").len();

    open_gate(&fleet, "queue");

    for (id, file) in ids.iter().zip(["a", "b", "c", "d"]) {
        fleet.done(id);
        let landed = in_repo(&fleet, &format!("git log --format=%H main -- {file}"));
        assert_eq!(text(&fleet.json(&["show", id])["work"]["commit"]), landed);
    }
    assert_eq!(files(&fleet, "repo", "main"), "a b c d first moved shared");
    assert_was_checked(&fleet, "repo", "main");
    let candidates = home(&fleet, "candidates");
    let moves = positions_of_the_base(&fleet, "repo").len() - moves_before;
    assert_eq!(moves, candidates.lines().count(), "the base moves once for each candidate");
    let tasks_of = |line: &str| {
        let words: Vec<String> = line.split([' ', ',']).map(str::to_owned).collect();
        assert_eq!((words[0].as_str(), &words[1]), ("mine", &words[2]), "{candidates}");
        words[2..].to_vec()
    };
    candidates.lines().skip(1).map(tasks_of).collect()
}

#[test]
fn tasks_that_are_ready_together_share_one_check_and_one_move_of_the_base() {
    assert_eq!(candidates_of_four_tasks(""), [["2", "3", "4", "5"]]);
}

#[test]
fn no_more_than_batch_tasks_are_tried_together() {
    assert_eq!(candidates_of_four_tasks("batch = 2"), [["2", "3"], ["4", "5"]]);
}

#[test]
fn of_a_pair_in_a_batch_that_breaks_only_together_one_lands_with_all_the_others() {
    let fleet = project();
    let verify = format!("{GATES_THE_QUEUE}; ! ls left right && {RECORDS_TREE}");
    fleet.up(&format!("{WORKER}{MERGE}{NO_FIXES}verify = '{verify}'"));
    let [a, left, b, right, c] =
        gather(&fleet, commit, ["touch a", "touch left", "touch b", "touch right", "touch c"]);
    let moves_before = positions_of_the_base(&fleet, "repo").len();

    open_gate(&fleet, "queue");

    [&a, &left, &b, &c].iter().for_each(|id| drop(fleet.done(id)));
    assert_eq!(fleet.finish(&right)["state"], "failed");
    assert_eq!(files(&fleet, "repo", "main"), "a b c first left moved shared");
    let positions = positions_of_the_base(&fleet, "repo");
    for commit in &positions[..positions.len() - moves_before] {
        assert_was_checked(&fleet, "repo", commit);
    }
    let passed = home(&fleet, "trees");
    assert!(passed.lines().all(|tree| passed.matches(tree).count() == 1), "{passed}");
}

#[test]
fn a_conflict_and_a_refusal_in_a_batch_go_back_to_their_own_tasks() {
    let fleet = with_origin(project());
    fleet.write_script("origin/hooks/pre-receive", REFUSES_FORBIDDEN);
    fleet.up(&format!(
        "{WORKER}{MERGE}{PUSH}max_fixes = 1\nmax_attempts = 1\nverify = '{GATES_THE_QUEUE}'"
    ));
    let gives_way =
        "if test $RUN = 1; then echo b > shared; else git reset -q --hard HEAD^; touch b; fi";
    let renames = "if test $RUN = 1; then touch forbidden; else mv forbidden c; fi";
    let ids =
        gather(&fleet, push_from_elsewhere, ["echo a > shared", gives_way, renames, "touch d"]);

    open_gate(&fleet, "queue");

    ids.iter().for_each(|id| drop(fleet.done(id)));
    assert_eq!(ids.each_ref().map(|id| runs(&fleet, id)), [1, 2, 2, 1]);
    assert_says(&notes(&fleet, &ids[1]), &["conflicts", "shared"]);
    assert_says(&notes(&fleet, &ids[2]), &["Policy 7 bans that file."]);
    assert_eq!(files(&fleet, "origin", "main"), "b c d first moved shared");
    assert_eq!(fleet.sh("git -C origin show main:shared"), "a");
}

#[test]
fn the_merge_queue_lands_with_every_worker_paused() {
    let fleet = project();
    let on_done = "on_done = 'echo $REVEILLE_TASK $PWD >> ~/announced'";
    fleet.up(&format!("{WORKER}{MERGE}verify = '{GATES_THE_QUEUE}'\n{on_done}"));
    let ids = gather(&fleet, commit, ["touch a", "touch b"]);
    fleet.ok(&["pause", "w"]);
    fleet.await_worker("w", "paused");

    open_gate(&fleet, "queue");

    for id in &ids {
        fleet.done(id);
        let place = format!("{id} {}/worktrees/_check-", fleet.state.display());
        assert_says(&home(&fleet, "announced"), &[&place]);
    }
    assert_eq!(files(&fleet, "repo", "main"), "a b first moved shared");
    assert_eq!(fleet.worker("w")["state"], "paused");
}

#[test]
fn a_cancel_and_down_now_each_end_a_candidates_check_and_leave_no_process() {
    let fleet = project();
    let verify = "case $PWD in */_check-*) gate child-$REVEILLE_TASK & gate check-$REVEILLE_TASK; wait;; esac";
    fleet.up(&format!("{WORKER}{MERGE}verify = '{verify}'"));
    let gates = |id: &str| ["check", "child"].map(|name| format!("{name}-{id}"));

    let cancelled = add_behind_the_base(&fleet, "touch cancelled");
    let check = gates(&cancelled).map(|gate| await_gate(&fleet, &gate));
    fleet.ok(&["cancel", &cancelled]);
    until("the check has ended", || !check.iter().any(|process| process.is_alive()));
    assert_eq!(fleet.finish(&cancelled)["state"], "cancelled");

    let id = add_behind_the_base(&fleet, "touch work");
    let check = gates(&id).map(|gate| await_gate(&fleet, &gate));
    fleet.ok(&["down", "--now"]);
    assert!(!check.iter().any(|process| process.is_alive()));
    assert_eq!(fleet.processes(), []);
    assert_eq!(files(&fleet, "repo", "main"), "moved-1 moved-2 shared");

    gates(&id).iter().for_each(|gate| open_gate(&fleet, gate));
    fleet.ok(&["up"]);
    fleet.done(&id);
    assert_eq!(files(&fleet, "repo", "main"), "moved-1 moved-2 shared work");
    assert_eq!(runs(&fleet, &id), 1);
    assert_eq!(files(&fleet, "repo", &branch(&fleet, &cancelled)), "cancelled shared");
}
