//! Upgrading a fleet that a past release runs, in the middle of its work.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use reveille_testkit::{Backend, Fleet, Process, Recorded, release};

use crate::*;

const CONFIG: &str = r#"
[heal]
park_after = "0s"

[worker.claude]
agent = "claude"
args = ["--allowedTools", "Bash"]

[worker.sh]
agent = "command"
command = ["sh"]
queues = ["default", "review"]

[queue.default]
repo = "repo"
land = "merge"
max_attempts = 1
verify = "echo $REVEILLE_TASK >> ~/checks; test ! -e checked || sh ~/gate check"

[queue.review]
repo = "repo"
land = "merge"
review = true
"#;
/// `gate NAME` writes its process id to `~/NAME`, and lasts until there is a file `~/NAME.open`.
const GATE: &str =
    "test ! -e ~/$1.open || exit 0; echo $$ > ~/$1; until test -e ~/$1.open; do sleep 0.1; done";

#[test]
fn a_fleet_of_release_0_1_0_is_taken_over_on_sqlite() {
    take_over("0.1.0", Backend::Sqlite);
}

#[test]
fn a_fleet_of_release_0_1_0_is_taken_over_on_postgres() {
    take_over("0.1.0", Backend::Postgres);
}

fn take_over(version: &str, backend: Backend) {
    let mut fleet = Fleet::new(with_repo(with_api_key()), backend);
    let config = format!("{CONFIG}{}", fleet.store_config());
    let fleet = &mut fleet.sandbox;
    fleet.install(release(version));
    fleet.write("../home/gate", GATE);
    fleet.up(&config);
    let work = Work::begin(fleet);
    let before = Recorded::of(fleet);

    fleet.install(program());
    assert!(!runs(fleet.owner("daemon.lock"), &fleet.program));
    fleet.ok(&["daemon", "restart"]);
    assert!(runs(fleet.owner("daemon.lock"), &fleet.program));

    assert!(work.processes.iter().all(|process| process.is_alive()), "{:?}", work.processes);
    assert_eq!(states(&Recorded::of(fleet)), states(&before));

    // All that follows is said to the new daemon by the old client.
    let new = std::mem::replace(&mut fleet.program, release(version));
    every_query_is_answered(fleet);
    work.finish(fleet);
    every_order_is_taken(fleet);
    every_query_is_answered(fleet);
    assert_eq!(fleet.json(&["doctor"])["healthy"], true);

    let by_old = Recorded::of(fleet);
    let old = std::mem::replace(&mut fleet.program, new);
    let by_new = Recorded::of(fleet);
    assert_eq!(states(&by_old), states(&by_new));
    assert_eq!(by_old.events, by_new.events[..by_old.events.len()]);
    assert_eq!(before.events, by_old.events[..before.events.len()]);

    fleet.program = old;
    fleet.ok(&["down"]);
    assert_eq!(fleet.processes(), []);
}

/// What the old daemon has in hand. Each task adds a line to a file of its own.
struct Work {
    question: String,
    review: String,
    checked: String,
    live: String,
    queued: [String; 3],
    agent: Process,
    /// All that must outlive the old daemon.
    processes: [Process; 5],
}

impl Work {
    fn begin(fleet: &Sandbox) -> Self {
        let add = |text: &str, more: &[&str]| fleet.ok(&[&["add", text], more].concat());
        let asks = "if test -z \"$REVEILLE_ANSWER\"; then reveille ask Which; else echo $REVEILLE_ANSWER >> question; fi";
        let question = add(asks, &["--worker=sh"]);
        let review = add("echo once >> review", &["--queue=review"]);
        let checked = add("echo once >> checked", &["--worker=sh"]);
        let script = "[[sh echo once >> live]] [[sh sh ~/gate tool]] [[done finished]]";
        let live = add(script, &["--worker=claude"]);
        let [check, tool] = ["../home/check", "../home/tool"].map(|file| fleet.await_process(file));
        let queued = [
            add("echo once >> queued-1", &["--worker=sh"]),
            add("echo once >> queued-2", &["--worker=sh"]),
            add("test -e live && echo once >> queued-3", &["--worker=sh", "--after", &live]),
        ];
        assert_eq!(
            states(&Recorded::of(fleet)),
            ["needs-human", "needs-human", "verifying", "running", "queued", "queued", "blocked"]
        );
        let agent = fleet.agent("claude");
        let [holder, errand] =
            ["workers/claude/lock", "workers/sh/errand.lock"].map(|lock| fleet.owner(lock));
        let processes = [agent, tool, holder, check, errand];
        Self { question, review, checked, live, queued, agent, processes }
    }

    fn finish(&self, fleet: &Sandbox) {
        // This lands first, so that no rebase gives a reason to check it again.
        fleet.write("../home/check.open", "");
        fleet.done(&self.checked);
        assert_eq!(
            fleet.read("../home/checks").lines().filter(|id| *id == self.checked).count(),
            1
        );

        fleet.write("../home/tool.open", "");
        assert_eq!(fleet.done(&self.live), "finished");
        assert_eq!(fleet.agent("claude"), self.agent);
        // One request for each step and one to end the turn, and the task was given just once.
        let requests = fleet.model.requests();
        let of_task: Vec<_> = requests.iter().filter(|each| each.text.contains("<task>")).collect();
        assert_eq!(of_task.len(), 4, "{of_task:#?}");
        assert_eq!(of_task[3].text.matches("<task>").count(), 1);
        assert!(!of_task[3].text.to_lowercase().contains("interrupted"), "{}", of_task[3].text);

        assert_says(&fleet.ok(&["inbox"]), &["Which", "review"]);
        fleet.ok(&["answer", &self.question, "once"]);
        fleet.ok(&["approve", &self.review]);
        fleet.ok(&["wait", "--all", "--timeout=3m"]);

        let ids = [&self.question, &self.review, &self.checked, &self.live];
        let files = ["question", "review", "checked", "live", "queued-1", "queued-2", "queued-3"];
        for (id, file) in ids.into_iter().chain(&self.queued).zip(files) {
            fleet.done(id);
            assert_eq!(in_repo(fleet, &format!("git show main:{file}")), "once");
            let commits = in_repo(fleet, &format!("git log --format=%H main -- {file}"));
            assert_eq!(commits, fleet.json(&["show", id])["work"]["commit"]);
        }
        let moves_of_the_base = in_repo(fleet, "git reflog main").lines().count() - 1;
        assert_eq!([moves_of_the_base, fleet.events("task.done").len()], [files.len(); 2]);
    }
}

/// A client exits with an error on a reply that it cannot decode, such as one with a new state.
fn every_query_is_answered(fleet: &Sandbox) {
    let now = Recorded::of(fleet);
    assert!(now.status["daemon"]["pid"].is_u64());
    let ids = now.tasks.iter().map(|task| text(&task["id"]));
    let queries = ["status", "tasks", "events", "inbox", "report"].map(|query| vec![query]);
    let of_tasks = ids.flat_map(|id| [vec!["show", id], vec!["why", id]]);
    let of_workers = ["claude", "sh"].map(|name| [vec!["logs", name], vec!["why", name]]).concat();
    for query in queries.into_iter().chain(of_tasks).chain(of_workers) {
        fleet.ok(&query);
        fleet.ok(&[&query[..], &["--json"]].concat());
    }
    assert!(fleet.json(&["doctor"])["findings"].is_array());
}

fn every_order_is_taken(fleet: &Sandbox) {
    fleet.ok(&["pause", "sh"]);
    fleet.await_worker("sh", "paused");
    fleet.ok(&["tell", "sh", "Hello."]);
    fleet.ok(&["post", "Upgraded."]);
    let told = fleet.ok(&["add", "--worker=sh", "echo \"$REVEILLE_MESSAGES\" | tee told"]);
    fleet.ok(&["cancel", &told]);
    fleet.await_task(&told, "cancelled");
    fleet.ok(&["retry", &told]);
    fleet.ok(&["resume", "sh"]);
    assert_says(&fleet.done(&told), &["Hello."]);

    let failed = fleet.ok(&["add", "--worker=sh", "reveille propose 'An idea'; false"]);
    assert_eq!(fleet.finish(&failed)["state"], "failed");
    let proposal = fleet.json(&["tasks", "--state=proposed"])[0]["id"].clone();
    fleet.ok(&["reject", text(&proposal)]);
    fleet.await_task(text(&proposal), "cancelled");

    fleet.ok(&["stop", "sh"]);
    fleet.await_worker("sh", "stopped");
    fleet.ok(&["start", "sh"]);
    fleet.ok(&["restart", "sh"]);
    fleet.ok(&["reload"]);
    fleet.await_worker("sh", "idle");
}

fn states(fleet: &Recorded) -> Vec<&str> {
    fleet.tasks.iter().map(|task| text(&task["state"])).collect()
}

/// Whether the process runs the very file that is at this path now.
fn runs(process: Process, program: &Path) -> bool {
    let inode = |path: &Path| path.metadata().unwrap().ino();
    inode(Path::new(&format!("/proc/{}/exe", process.pid))) == inode(program)
}
