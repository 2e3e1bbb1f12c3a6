//! How many checks run at once, and what is kept of each.

use super::*;

#[test]
fn with_checks_at_one_no_two_checks_overlap_and_those_that_wait_hold_no_worker() {
    let fleet = project();
    // The directory stands for a port that only one process can bind.
    let verify = "mkdir ~/port || { echo clash >> ~/clashes; exit 1; }; gate check; rmdir ~/port";
    fleet.up(&format!("{WORKER}count = 2\n{MERGE}checks = 1\nverify = '{verify}'"));
    let first = fleet.add("touch a");
    await_gate(&fleet, "check");

    // There is one worker left for both, so the second can only run if the first lets it go.
    let waiting = ["touch b", "touch c"].map(|script| fleet.add(script));
    waiting.iter().for_each(|id| drop(await_hold(&fleet, id, "check")));
    open_gate(&fleet, "check");

    waiting.iter().chain([&first]).for_each(|id| drop(fleet.done(id)));
    assert_eq!(files(&fleet, "repo", "main"), "a b c shared");
    assert_eq!(home(&fleet, "clashes"), "");
    assert_eq!(home(&fleet, "runs"), "1\n2\n3\n");
}

#[test]
fn every_check_is_stored_with_its_tree_and_the_end_of_its_output() {
    let fleet = project();
    let verify = format!("seq 100000; echo All passed.; {RECORDS_TREE}");
    fleet.up(&format!("{WORKER}{MERGE}verify = '{verify}'"));
    let began = at_epoch(epoch_in(0));

    let alone = fleet.add("touch a");
    fleet.done(&alone);
    assert_eq!(home(&fleet, "trees").lines().count(), 1, "a tree that passed is not checked again");
    let behind = add_behind_the_base(&fleet, "touch b");
    fleet.done(&behind);
    fleet.ok(&["daemon", "restart"]);

    let stored =
        |id| fleet.json(&["show", id])["checks"].as_array().expect("it has checks").clone();
    let checks = [stored(&alone), stored(&behind)].concat();
    let field = |name| checks.iter().map(|check| text(&check[name])).collect::<Vec<_>>();
    assert_eq!(field("of"), ["work", "work", "candidate"]);
    assert_eq!(field("tree"), home(&fleet, "trees").lines().collect::<Vec<_>>());
    assert_eq!(field("tree")[2], resolve(&fleet, "repo", "main^{tree}"));
    assert_eq!(field("commit")[2], resolve(&fleet, "repo", "main"));
    for check in &checks {
        assert_eq!((text(&check["command"]), text(&check["verdict"])), (verify.as_str(), "pass"));
        assert!((began..=SystemTime::now()).contains(&time(&check["time"])));
        assert!(check["took_secs"].is_number() && check["flaky"] != true);
        let output = text(&check["output"]).trim_end();
        assert!(output.ends_with("100000\nAll passed.") && output.len() < 100_000);
    }
}
