//! `diff` and `revert`.

use reveille_testkit::Terminal;

use super::*;

/// `uses` may exist only beside `library`.
const VERIFY: &str = "test ! -e uses || test -e library";

fn changed_files(fleet: &Sandbox, id: &str) -> String {
    let patch = fleet.ok(&["diff", id]);
    Vec::from_iter(patch.lines().filter_map(|line| line.strip_prefix("+++ b/"))).join(" ")
}

#[test]
fn a_task_of_two_commits_under_later_work_is_read_and_taken_back_and_the_base_always_passes() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}review = true\nverify = '{RECORDS_TREE}; {VERIFY}'"));
    let land = |id: &str| {
        fleet.await_task(id, "needs-human");
        fleet.ok(&["approve", id]);
        fleet.done(id);
    };
    let two_commits = "echo one > one; git add .; git commit -qm one; (echo top; seq 9; cat shared) > new; mv new shared";
    let id = add_and_interpose(&fleet, two_commits, |id| {
        commit(&fleet, "echo moved > moved");
        assert_eq!(changed_files(&fleet, id), "one shared");
    });
    fleet.await_task(&id, "needs-human");
    assert_eq!(changed_files(&fleet, &id), "one shared");
    land(&id);
    land(&fleet.add("echo last >> shared"));
    land(&fleet.add("echo apart > apart"));
    land(&fleet.ok(&["add", "echo after > after", "--after", &id]));
    assert_eq!(changed_files(&fleet, &id), "one shared");
    assert_says(&fleet.ok(&["diff", &id, "--stat"]), &["2 files changed, 11 insertions"]);
    assert_eq!(
        in_repo(&fleet, &format!("git log --oneline --grep 'Reveille-Task: {id}' | wc -l")),
        "2"
    );
    fleet.ok(&["pause", "w"]);

    let ran = fleet.run(&["revert", &id]);

    assert_says(&ran.err, &["task 2 (done) changed shared too", "task 4 (done) comes after it"]);
    assert!(!ran.err.contains("task 3"), "{ran:?}");
    let revert = ran.ok().trim().to_owned();
    assert_eq!(fleet.finish(&revert)["state"], "done");
    assert_eq!(
        [files(&fleet, "repo", "main"), in_repo(&fleet, "xargs < shared")],
        ["after apart moved shared", "first last"]
    );
    assert_eq!((runs(&fleet, &revert), fleet.ok(&["revert", &id])), (0, revert));
    // The two before those are the person's own.
    let positions = positions_of_the_base(&fleet, "repo");
    assert_eq!(positions.len(), 5 + 2);
    positions[..5].iter().for_each(|commit| assert_was_checked(&fleet, "repo", commit));
}

#[test]
fn a_revert_that_would_break_the_base_goes_to_an_agent_and_lands_only_once_it_passes() {
    let fleet = project();
    let agent = "text=$(cat); case $text in Revert*) echo \"$REVEILLE_NOTES\" > ~/told; rm uses;; *) eval \"$text\";; esac";
    fleet.write_script("../bin/agent", agent);
    fleet.up(&format!("{WORKER}{MERGE}verify = '{VERIFY}'"));
    ["touch library", "touch uses other"].iter().for_each(|text| _ = fleet.done(&fleet.add(text)));

    fleet.done(&fleet.ok(&["revert", "1"]));

    assert_says(&home(&fleet, "told"), &["failed its check"]);
    assert_eq!(files(&fleet, "repo", "main"), "other shared");
    for commit in positions_of_the_base(&fleet, "repo") {
        fleet.sh(&format!(
            "rm -rf at; mkdir at; git -C repo archive {commit} | tar -xC at; cd at; {VERIFY}"
        ));
    }
}

#[test]
fn a_diff_goes_through_the_users_pager_and_settings_and_no_escape_reaches_the_terminal() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}"));
    let [plain, tricky] =
        ["echo plain > file", r"printf '\033[8mhidden\n' > trick"].map(|text| fleet.add(text));
    fleet.done(&tricky);
    fleet.sh(
        "git config --global core.pager 'sed s/^/paged:/'; git config --global diff.noprefix true",
    );

    let script = format!("\"$0\" diff {plain}; \"$0\" diff {tricky}; exec cat");
    let terminal = Terminal::open(
        &fleet,
        "diff",
        120,
        &["sh", "-c", &script, fleet.program.to_str().unwrap()],
    );

    terminal.await_all(&["paged:+++ file", "paged:+plain", r"paged:+\u{1b}[8mhidden"]);
    assert_eq!(
        fleet.json(&["diff", &plain])["files"],
        serde_json::json!([{"path": "file", "added": 1, "removed": 0}])
    );
    fleet.run(&["diff", "9"]).fails(2, &["no task 9"]);
}
