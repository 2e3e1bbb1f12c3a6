//! How much of GitHub's hourly allowance it takes to follow pull requests that have no news.

use reveille_testkit::{GitHub, Sandbox, until};
use serde_json::json;

use crate::{PROGRAM, new_repository};

const OPEN: usize = 100;
/// An hour's worth, at the usual `every`.
const POLLS: usize = 60;
const ALLOWANCE: f64 = 5000.0;

/// Starts a fleet whose repository lands its work by pull requests.
pub(crate) fn up_with_forge(fleet: &mut Sandbox, workers: &str) -> GitHub {
    let github = GitHub::start();
    fleet.sh("git clone -q --bare . ../origin; git remote add origin $(realpath ../origin)");
    github.state().pulls.origin = fleet.root().join("origin");
    fleet.set("GITHUB_TOKEN", GitHub::TOKEN).up(&format!(
        "{workers}[queue.default]\nrepo = '.'\npush = 'origin'\nland = 'pr'\nforge = 'hub'\n\
         [forge.hub]\nkind = 'github'\nrepo = 'acme/app'\napi = '{}'\nevery = '1s'",
        github.url()
    ));
    github
}

pub(crate) fn pull_requests() {
    let mut fleet = Sandbox::new(PROGRAM);
    new_repository(&fleet, "");
    let github =
        up_with_forge(&mut fleet, "[worker.w]\nagent = 'command'\ncommand = ['sh']\ncount = 2\n");
    let task = |n| format!("{}\n", json!({"text": format!("touch file-{n}")}));
    fleet.write("tasks", (1..=OPEN).map(task).collect::<String>());
    fleet.ok(&["add", "--from", "tasks"]);
    for count in 1..=OPEN {
        until("it is open", || github.state().pulls.all.len() >= count);
        let pulls = &mut github.state().pulls;
        let head = pulls.all[count - 1]["head"]["sha"].as_str().unwrap().to_owned();
        pulls.run_check(&head, "test", Some("success"), "");
    }
    until("all wait for a person", || fleet.json(&["inbox"]).as_array().unwrap().len() == OPEN);

    fleet.ok(&["down"]);
    github.state().requests.clear();
    fleet.ok(&["up"]);
    hour("the first hour of a daemon", &github, false);
    hour("a later hour", &github, false);
    hour("an hour in which every ETag changes each minute", &github, true);
}

fn hour(name: &str, github: &GitHub, is_busy: bool) {
    let begins_poll =
        |request: &str| request.contains("sort=updated") && request.ends_with("&page=1");
    let starts = || {
        Vec::from_iter(
            github
                .state()
                .requests
                .iter()
                .zip(0..)
                .filter(|((its, _), _)| begins_poll(its))
                .map(|(_, index)| index),
        )
    };
    for poll in 0..=POLLS {
        until("the next poll begins", || starts().len() > poll);
        github.state().pulls.stars += u64::from(is_busy);
    }
    let end: usize = starts()[POLLS];
    let requests = Vec::from_iter(github.state().requests.drain(..end));
    let charged = requests.iter().filter(|(_, is_charged)| *is_charged).count();
    println!(
        "{OPEN} open, {name}: {} requests, of which {charged} count, or {:.1}% of the allowance",
        requests.len(),
        charged as f64 / ALLOWANCE * 100.0
    );
}
