//! Searching and reading diffs, with 100,000 tasks stored.

use std::time::Duration;

use reveille_testkit::{Browser, Sandbox, Site, eventually};
use serde_json::json;

use crate::{PROGRAM, new_repository, runs, spread, timed};

const TASKS: usize = 100_000;
const CONFIG: &str = "[worker.w]\nagent = 'command'\ncommand = ['sh']\n[queue.default]\nrepo = '.'\nland = 'merge'\nreview = true\n[queue.later]";
const CODE: &str = "seq -f 'fn item_%.0f(count: usize) -> String { format!(\"{count} items\") }'";

pub(crate) fn search_and_diffs() {
    let fleet = Sandbox::new(PROGRAM);
    new_repository(&fleet, "");
    fleet.up(CONFIG);
    let diffs = [1, 200, 2000].map(|files| {
        let script =
            format!("for n in $(seq {files}); do {CODE} {} > file_$n.rs; done", 200_000 / files);
        (files, fleet.add(&script))
    });
    diffs.iter().for_each(|(_, id)| _ = fleet.await_task(id, "needs-human"));
    fill(&fleet);
    let (site, browser) = (Site::serve(&fleet), Browser::start(&fleet, 1280));

    for (name, query) in [
        ("words that most tasks have", "q=invoice+rounding"),
        ("words that only an old task has", "q=seq+file_"),
        ("a word that no task has", "q=zebra"),
        ("two common words and one that no task has", "q=invoice+rounding+zebra"),
        ("a state", "state=needs-human"),
        ("a concern", "concern=any"),
    ] {
        let once = |_| {
            timed(|| assert_eq!(site.call("GET", &format!("/view/tasks?{query}"), &[], "").0, 200))
        };
        spread(&format!("a search for {name}"), (0..30).map(once).collect());
    }
    for (files, id) in diffs {
        let once = |_| first_file(&browser, &format!("{}#/tasks/{id}", site.url), files);
        spread(
            &format!("200,000 lines in {files} files, to the first on the page"),
            (0..10).map(once).collect(),
        );
    }
    runs("report", 10, &mut fleet.command(&["report"]));
}

/// Each has a text of about 400 bytes.
fn fill(fleet: &Sandbox) {
    let line = |n| {
        let more = "Keep the public interface as it is, and add a test for each case. ".repeat(5);
        let text = format!("Mend the rounding of invoice {n}, which is off by a cent.\n\n{more}");
        format!("{}\n", json!({"text": text, "queue": "later"}))
    };
    for first in (0..TASKS).step_by(5000) {
        fleet.write("many", String::from_iter((first..first + 5000).map(line)));
        fleet.ok(&["add", "--from", "many"]);
    }
}

/// From the start of the navigation until the first file's lines have been laid out and painted.
fn first_file(browser: &Browser, address: &str, files: usize) -> Duration {
    let painted = "new Promise((done) => { const look = () => document.querySelector('.file .line') ? requestAnimationFrame(() => setTimeout(() => done(performance.now()))) : setTimeout(look, 5); look() })";
    browser.open("about:blank");
    browser.open(address);
    let millis = eventually("it is drawn", || browser.evaluate(painted).as_f64());
    assert_eq!(browser.evaluate("document.querySelectorAll('.file').length"), files);
    Duration::from_secs_f64(millis / 1000.0)
}
