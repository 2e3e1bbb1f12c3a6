//! A newcomer follows the README and the first night, by their own commands, with real Claude Code.
//!
//! `scripts/check-release` runs these on the installed program.

use reveille_testkit::{Reply, until};
use serde_json::json;

use crate::*;

/// What the model does for each task of those pages, by some of its words. It then reports `done`.
const WORK: [(&str, &str); 4] = [
    ("Add a CONTRIBUTING.md", "echo 'Run make test.' > CONTRIBUTING.md"),
    ("Add an .editorconfig", "echo 'root = true' > .editorconfig"),
    ("Add a SECURITY.md", "echo 'Write to us.' > SECURITY.md"),
    ("Make the tests run faster", "printf 'test:\\n\\ttrue\\n' > Makefile"),
];

fn newcomer() -> Sandbox {
    let fleet = sandbox().with_agent("claude", true);
    std::os::unix::fs::symlink(&fleet.program, fleet.path("../bin/reveille")).unwrap();
    make_repo(&fleet, "../home/my-project");
    fleet.sh(
        "cd ~/my-project; printf 'test:\\n\\ttest -e shared\\n' > Makefile; git add .; git commit -qm tests",
    );
    fleet.model.follow(|request, body| {
        let task = request.text.rsplit_once("<task>")?.1;
        let (_, command) = WORK.iter().find(|(words, _)| task.contains(words))?;
        Some(match body["messages"].to_string().contains("tool_result") {
            false => Reply::call("Bash", json!({"command": command})),
            true => Reply::call("mcp__reveille__done", json!({"text": "That is done."})),
        })
    });
    fleet
}

/// Runs the `sh` blocks of one section, but for the line that installs, and returns what they print.
fn follow(fleet: &Sandbox, page: &str, heading: &str) -> String {
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let lines = blocks.flat_map(str::lines).filter(|line| !line.starts_with("cargo "));
    fleet.sh(&format!("cd ~/my-project\n{}", Vec::from_iter(lines).join("\n")))
}

fn on_main(fleet: &Sandbox) -> String {
    files(fleet, "../home/my-project", "main")
}

#[test]
fn the_readme_leads_to_a_landed_task() {
    let fleet = newcomer();

    let printed = follow(&fleet, include_str!("../../README.md"), "Land a first task");

    assert_eq!(on_main(&fleet), "CONTRIBUTING.md Makefile shared");
    assert_says(&printed, &["Reveille-Task: 1"]);
}

#[test]
fn the_first_night_goes_as_the_manual_tells_it() {
    let (fleet, page) = (newcomer(), include_str!("../../docs/first-night.md"));
    follow(&fleet, page, "Set up");
    follow(&fleet, page, "The evening");
    let states =
        || Vec::from_iter(["1", "2", "3"].map(|id| fleet.json(&["show", id])["state"].clone()));
    until("the night's work is over", || states() == ["done", "done", "needs-human"]);
    assert_eq!(on_main(&fleet), ".editorconfig Makefile SECURITY.md shared");

    let printed = follow(&fleet, page, "The morning");

    assert_says(&printed, &["[protected]", "+\ttrue"]);
    assert_eq!(on_main(&fleet), ".editorconfig Makefile shared");
    assert_says(&fleet.sh("git -C ~/my-project show main:Makefile"), &["test -e shared"]);
    assert_eq!(fleet.processes(), []);
}
