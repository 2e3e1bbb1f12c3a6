//! `clean`.

use super::*;

fn refs(fleet: &Sandbox) -> String {
    in_repo(
        fleet,
        "git for-each-ref --format='%(refname)' refs/heads/reveille refs/reveille/saved | sed 's,refs/,,; s/-.*//' | xargs",
    )
}

#[test]
fn what_has_landed_goes_and_what_has_not_only_when_it_is_named() {
    let fleet = project();
    fleet.up(&format!("{WORKER}park_after = '0s'\n{BRANCH}max_attempts = 1"));
    let texts = [
        "touch merged",
        "touch unmerged",
        "touch unsaved; false",
        "touch asking; reveille ask Which",
    ];
    let [merged, unmerged, failed, asking] = texts.map(|text| fleet.add(text));
    fleet.await_task(&asking, "needs-human");
    await_idle_workers(&fleet);
    in_repo(
        &fleet,
        &format!("git merge -q --squash {}; git commit -qm merged", branch(&fleet, &merged)),
    );
    let before = refs(&fleet);

    assert_says(
        &fleet.ok(&["clean", "--dry-run"]),
        &["would go, as it has landed", "worktrees/w/repo-", "KiB"],
    );
    assert_eq!(refs(&fleet), before);
    fleet.ok(&["clean"]);
    assert_eq!(
        refs(&fleet),
        "heads/reveille/2 heads/reveille/3 heads/reveille/4 reveille/saved/3 reveille/saved/4"
    );

    let listing = fleet.json(&["clean"]);
    let workspace = text(
        &listing
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"].to_string().contains("worktrees/w/"))
            .unwrap()["name"],
    );
    for (name, why) in [(&*asking, "task 4 is needs-human"), (workspace, "reveille stop w")] {
        let ran = fleet.run(&["clean", name]);
        assert!(ran.code == 1 && ran.out.contains(why), "{ran:?}");
    }
    fleet.run(&["clean", &unmerged, "nonsense"]).fails(2, &["nothing is kept"]);
    assert_says(&refs(&fleet), &["heads/reveille/2"]);

    fleet.ok(&["stop", "w"]);
    fleet.await_worker("w", "stopped");
    fleet.ok(&["clean", &unmerged, &failed, workspace]);
    assert_eq!(refs(&fleet), "heads/reveille/4 reveille/saved/4");
    assert!(!fleet.state.join(workspace).exists());
}
