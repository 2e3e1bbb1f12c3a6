//! Bringing a fleet to a moment at which it holds something of every kind, to be frozen there.
//!
//! Each task's work is `sh ~/work NAME`, by which it is later counted. A task or a queue's command
//! is caught at `sh ~/gate NAME`, which waits for as long as `~/.holds/NAME` exists. Holds are not
//! frozen, so after a thaw every gate is open.

use reveille_testkit::{Fault, Fleet, until};

use crate::*;

const GATE: &str = "test -e ~/.holds/$1 || exit 0
echo reached > ~/.holds/$1
while test -e ~/.holds/$1; do sleep 0.2; done
";
const WORK: &str = "echo $1 >> ~/ledger
test ! -e .git || echo $1 >> $1
";

pub(super) fn play(fleet: &Fleet) {
    let scene = Scene(&fleet.sandbox);
    set_up(fleet);
    finished_tasks(scene);
    waiting_tasks(scene);
    judged_tasks(scene);
    // From here on, notifications stay in the store.
    fleet.sandbox.await_events("notification.sent", 1);
    scene.hold("notify");
    held_workers(scene);
    tracked_tasks(fleet);
    held_accounts(scene);
    turns_under_way(scene);
    deliveries(scene);
    unread_outcomes(scene);
}

fn set_up(fleet: &Fleet) {
    let sandbox = &fleet.sandbox;
    sandbox.write("../home/gate", GATE);
    sandbox.write("../home/work", WORK);
    sandbox
        .sh("mkdir ~/.holds; git clone -q --bare repo origin.git; git clone -q origin.git pushed");
    let config = include_str!("reveille.toml").replace("TRACKER", &fleet.github.url());
    sandbox.up(&format!("{config}\n{}", fleet.store_config()));
    sandbox.ok(&["stop", "stopped"]);
}

fn finished_tasks(scene: Scene) {
    let fleet = scene.0;
    fleet.done(&scene.add(
        "done",
        "sh-1",
        "default",
        "reveille propose 'sh ~/work proposed'; WORK",
    ));
    fleet.done(&scene.add("landed", "sh-1", "merge", "WORK"));

    let failed = scene.add("failed", "sh-1", "merge", "echo draft > left-behind; false");
    let dependent = fleet.ok(&["add", "sh ~/work failed-by-dependency", "--after", &failed]);
    fleet.await_task(&dependent, "failed");

    let rejected = scene.add("rejected", "sh-1", "review", "echo unwanted > unwanted");
    fleet.await_task(&rejected, "needs-human");
    fleet.ok(&["reject", &rejected, "Not this."]);

    let cancelled = scene.add_and_catch("cancelled", "sh-1", "default", "GATE; WORK");
    fleet.ok(&["cancel", &cancelled]);
}

fn waiting_tasks(scene: Scene) {
    let fleet = scene.0;
    // Its work is lost unless the draft comes back from the saved ref.
    let asks = "if test -z \"$REVEILLE_ANSWER\"; then echo draft > draft; reveille ask Which; else rm draft && WORK; fi";
    let parked = scene.add("parked", "sh-1", "merge", asks);
    fleet.ok(&["add", "sh ~/work blocked", "--after", &parked, "--priority", "7"]);
    until("its draft is saved", || fleet.json(&["show", &parked])["work"]["saved"].is_string());

    let asks = "if test -z \"$REVEILLE_ANSWER\"; then reveille ask Which; else WORK; fi";
    fleet.await_task(&scene.add("unparked", "unparked", "default", asks), "needs-human");
    fleet.await_task(&scene.add("review", "sh-1", "review", "WORK"), "needs-human");

    scene.hold("refuse-on-done");
    fleet.await_task(&scene.add("on-done", "sh-1", "merge", "WORK"), "needs-human");

    let silent = "[[sh WORK]] [[say One.]] [[say Two.]] [[say Three.]]";
    fleet.await_task(&scene.add("no-report", "claude", "agents", silent), "needs-human");
    // The first is refused as its task is parked, and the second is what the approval allows.
    let guarded = "[[sh touch allowed]] [[sh touch allowed]] [[sh WORK]]";
    for (name, worker) in [("permission-parked", "claude"), ("permission", "asking")] {
        fleet.await_task(&scene.add(name, worker, "agents", guarded), "needs-human");
    }
}

/// Work that a concern, an assumption, a stack or a reviewer holds, in a night that has terms.
fn judged_tasks(scene: Scene) {
    let fleet = scene.0;
    fleet.ok(&["night", "--until", "100h", "--spend", "1000", "--no-check"]);
    let assumed = scene.add("assumed", "sh-1", "judged", "reveille ask --assume Blue Which; WORK");
    fleet.await_task(&assumed, "needs-human");
    let on_top =
        ["--queue=judged", "--worker=sh-1", "--verify=test -e assumed", "--after", &assumed];
    let stacked = fleet.ok(&[&["add", "sh ~/work stacked"], &on_top[..]].concat());
    scene.await_hold(&stacked, "stack");
    // It is sent back once, to mend or explain.
    fleet.await_task(
        &scene.add("guarded", "sh-1", "judged", "test -e guarded || WORK"),
        "needs-human",
    );

    scene.hold("review");
    scene.add("reviewed", "sh-1", "reviewed", "WORK");
    scene.await_gate("review");
}

fn held_workers(scene: Scene) {
    let fleet = scene.0;
    fleet.ok(&["pause", "paused"]);
    fleet.ok(&["tell", "paused", "A message for a paused worker."]);
    scene.add("queued", "paused", "default", "echo \"$REVEILLE_MESSAGES\" > ~/heard; WORK");

    scene.hold("crash");
    scene.add("gave-up", "gave-up", "patient", "WORK");
    fleet.await_worker("gave-up", "gave-up");
}

fn tracked_tasks(Fleet { sandbox, github, .. }: &Fleet) {
    let of_item = |item: &str| {
        reveille_testkit::eventually("the item is a task", || {
            let tasks = sandbox.json(&["tasks"]);
            let task = tasks.as_array()?.iter().find(|task| task["item"]["id"] == item)?;
            Some(text(&task["id"]).to_owned())
        })
    };
    sandbox.ok(&["pause", "tracker"]);
    github.open("sh ~/work withdrawn", "approved", &[]);
    let withdrawn = of_item("1");
    github.state().issues[0]["state"] = "closed".into();
    sandbox.ok(&["resume", "tracker"]);
    sandbox.await_task(&withdrawn, "cancelled");

    let scene = Scene(sandbox);
    scene.hold("tracked");
    github.open("sh ~/gate tracked; sh ~/work tracked", "approved", &[]);
    scene.await_gate("tracked");
    sandbox.await_events("schedule.skipped", 1);
}

fn held_accounts(scene: Scene) {
    let (fleet, reset) = (scene.0, Some(epoch_in(5 * 60 * 60)));
    fleet.model.fail_when(move |request| match request.key.rsplit('-').next() {
        Some("limited") => Some(Fault::UsageLimit { reset }),
        Some("revoked") => Some(Fault::Unauthorized),
        Some(_) | None => None,
    });
    scene.add("limited", "limited", "agents", "[[sh WORK]]");
    scene.add("logged-out", "logged-out", "agents", "[[sh WORK]]");
    fleet.await_worker("limited", "rate-limited");
    fleet.await_worker("logged-out", "gave-up");
    fleet.ok(&["tell", "limited", "A message for a limited worker."]);
}

fn turns_under_way(scene: Scene) {
    // These do their work twice unless their conversations are resumed.
    for agent in ["claude", "pane"] {
        scene.add_and_catch(agent, agent, "agents", "[[sh WORK]] [[sh GATE]] [[done finished]]");
        let call = format!(r#""command":"sh ~/gate {agent}""#);
        let mut search = scene.0.program_command("grep");
        search.args(["-rqF", &call, "../home/.claude/projects"]);
        until("the call is saved", || search.status().unwrap().success());
    }
    for agent in ["codex", "acp"] {
        scene.add_and_catch(agent, agent, "agents", "[[sh GATE]] [[sh WORK]] [[done finished]]");
    }
    // Its work is lost unless the draft is still in its worktree.
    let drafts = "test -e ~/begun || touch ~/begun draft; GATE; rm draft && WORK";
    scene.add_and_catch("running", "sh-2", "merge", drafts);
    let mends = "if test -e broken; then GATE; rm broken; WORK; else touch broken; fi";
    scene.add_and_catch("sent-back", "sh-3", "merge", mends);
}

fn deliveries(scene: Scene) {
    let fleet = scene.0;
    let catch = |gate: &str, name: &str, worker: &str, queue: &str| {
        scene.hold(gate);
        scene.add(name, worker, queue, "WORK");
        scene.await_gate(gate);
    };
    catch("setup-preparing", "preparing", "sh-4", "merge");
    catch("verify-verifying", "verifying", "sh-5", "merge");
    catch("announce-announcing", "announcing", "sh-6", "merge");

    // The remote's base has moved, and the store has yet to hear of it.
    let hook = "grep -q refs/heads/main && sh ~/gate pushed; true";
    fleet.write_script("origin.git/hooks/post-receive", hook);
    catch("pushed", "landing", "sh-7", "pushed");

    in_repo(fleet, "echo mine >> shared");
    scene.await_hold(
        &scene.add("in-the-way", "sh-8", "merge", "echo theirs >> shared; WORK"),
        "cannot-land",
    );

    catch("verify-rebasing", "rebasing", "sh-9", "merge");
    in_repo(fleet, "touch moved; git add moved; git commit -qm 'Move the base'");
    scene.hold("rebase-rebasing");
    scene.release("verify-rebasing");
    scene.await_gate("rebase-rebasing");

    scene.await_hold(&scene.add("next-to-land", "sh-10", "merge", "WORK"), "merge-queue");
}

/// A check and a turn that end after the daemon has, and a backoff, which must not have run out.
fn unread_outcomes(scene: Scene) {
    let fleet = scene.0;
    scene.hold("verify-unread-check");
    scene.add("unread-check", "sh-11", "merge", "WORK");
    scene.await_gate("verify-unread-check");
    scene.add_and_catch("unread-report", "sh-12", "default", "GATE; WORK; reveille done unread");

    let backoff = scene.add("backoff", "sh-1", "patient", "test $REVEILLE_ATTEMPT = 2 && WORK");
    scene.await_hold(&backoff, "backoff");
    fleet.await_events("notification.failed", 1);

    fleet.crash();
    scene.release("verify-unread-check");
    scene.release("unread-report");
    let holds = |file: &str, words| fleet.read(&format!("../state/workers/{file}")).contains(words);
    until("both have ended", || {
        holds("sh-11/errand.json", "checked") && holds("sh-12/journal", "exited")
    });
}

#[derive(Clone, Copy)]
struct Scene<'a>(&'a Sandbox);

impl Scene<'_> {
    /// In `script`, `WORK` and `GATE` stand for those of this task. Returns its id.
    fn add(self, name: &str, worker: &str, queue: &str, script: &str) -> String {
        let script = script
            .replace("WORK", &format!("sh ~/work {name}"))
            .replace("GATE", &format!("sh ~/gate {name}"));
        let text = format!("# {name}\n{script}");
        self.0.ok(&["add", &text, "--key", name, "--worker", worker, "--queue", queue])
    }

    /// Adds a task, and waits until it is at its gate.
    fn add_and_catch(self, name: &str, worker: &str, queue: &str, script: &str) -> String {
        self.hold(name);
        let id = self.add(name, worker, queue, script);
        self.await_gate(name);
        id
    }

    fn await_hold(self, id: &str, kind: &str) {
        until(&format!("task {id} waits as {kind}"), || {
            self.0.json(&["show", id])["hold"]["kind"] == kind
        });
    }

    fn hold(self, gate: &str) {
        self.0.write(&hold_file(gate), "");
    }

    fn await_gate(self, gate: &str) {
        self.0.await_file(&hold_file(gate));
    }

    fn release(self, gate: &str) {
        std::fs::remove_file(self.0.path(&hold_file(gate))).unwrap();
    }
}

fn hold_file(gate: &str) -> String {
    format!("../home/.holds/{gate}")
}
