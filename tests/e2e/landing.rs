//! Verifying, reviewing and landing.

use reveille_testkit::{Signal, until};

use crate::*;

const MERGE: &str = "[queue.default]\nrepo = 'repo'\nland = 'merge'\n";

fn merging(worker: &str, queue: &str) -> Sandbox {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}{worker}\n{MERGE}{queue}"));
    fleet
}

#[test]
fn four_workers_land_twenty_tasks_through_conflicts_and_a_failed_check() {
    let fleet = with_repo(with_api_key());
    let here = fleet.path("").display().to_string();
    // Three tasks change one line from the same base, so two of them must conflict.
    let meet = format!(
        "touch {here}/met-$1; until test $(ls {here} | grep -c met-) = 3; do sleep 0.05; done"
    );
    fleet.write_script(
        "edit",
        &format!("echo line-$1 >> shared; git commit -qam shared-$1; {meet}"),
    );
    fleet.write_script("resolve", "git rebase main || { sed -i '/^[<=>]/d' shared; git add .; GIT_EDITOR=true git rebase --continue; }");
    let check = "! grep -rq --exclude=.git --exclude-dir=.git -e BROKEN -e '<<<<' .";
    fleet.up(&format!("{CLAUDE}count = 4\n{MERGE}verify = {check:?}"));
    for n in 1..=20 {
        fleet.add(&match n {
            1..=3 => format!(
                "[[sh {here}/edit {n}]] [[done]] {}",
                format!("[[sh {here}/resolve]] [[done]] ").repeat(3)
            ),
            4 => "[[sh echo BROKEN > file-4]] [[done]] [[sh echo 4 > file-4]] [[done]]".to_owned(),
            _ => format!("[[sh echo {n} >> file-{n}]] [[done]]"),
        });
    }
    (1..=20).for_each(|id| drop(fleet.done(&id.to_string())));

    let sent_back = fleet.events("task.sent-back");
    let tasks_where = |words| {
        sent_back
            .iter()
            .filter(|event| text(&event["message"]).contains(words))
            .map(|event| text(&event["task"]))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(
        (tasks_where("conflicts with the base in shared").len(), tasks_where("verify failed")),
        (2, ["4"].into())
    );
    assert!(fleet.model.heard("git rebase") && fleet.model.heard("failed its check"));
    assert_eq!(in_repo(&fleet, "sort shared"), "first\nline-1\nline-2\nline-3");
    (4..=20).for_each(|n| assert_eq!(fleet.read(&format!("repo/file-{n}")), format!("{n}\n")));
    let landings = in_repo(&fleet, "git reflog --format=%H main | head -n -1");
    let trailers = in_repo(
        &fleet,
        "git log --format='%(trailers:key=Reveille-Task)' main | sort -u | grep -c .",
    );
    assert_eq!((trailers.as_str(), fleet.events("task.landed").len()), ("20", 20));
    landings
        .lines()
        .for_each(|commit| drop(in_repo(&fleet, &format!("git checkout -q {commit}; {check}"))));
    until("the landed branches are deleted", || {
        in_repo(&fleet, "git branch --list 'reveille/*'").is_empty()
    });
}

#[test]
fn changes_that_pass_alone_and_fail_together_do_not_both_land() {
    let fleet = merging(
        "count = 2",
        "verify = 'test $(ls | wc -l) -le 2'\nmax_fixes = 0\nmax_attempts = 1",
    );
    let ids = ["a", "b"].map(|name| {
        fleet.add(&format!(
            "touch {name}; (cd {}; echo > {name}; {WAITS})",
            fleet.path("").display()
        ))
    });
    ["a", "b"].iter().for_each(|name| drop(fleet.await_file(name)));
    fleet.write("go", "");
    let mut ends = ids.map(|id| fleet.finish(&id));
    ends.sort_by_key(|task| task["state"].to_string());
    assert_eq!(
        (&ends[0]["state"], in_repo(&fleet, "ls | wc -l")),
        (&"done".into(), "2".to_owned())
    );
    assert_says(text(&ends[1]["result"]), &["on top of the work that has landed since"]);
}

#[test]
fn verify_outlives_the_daemon_and_runs_once() {
    let fleet = sandbox();
    fleet.up(&format!("{SHELL}[queue.default]\nverify = 'echo ran >> ledger; {WAITS}'"));
    let (id, check) = (fleet.add("echo result"), fleet.await_process("tool"));
    assert_says(&fleet.ok(&["why", &id]), &["(verifying)", "w is verifying it"]);
    fleet.ok(&["daemon", "restart"]);
    fleet.crash();
    assert!(check.is_alive());
    fleet.write("go", "");
    until("it has ended", || !check.is_alive());
    fleet.ok(&["up"]);
    assert_eq!(
        (fleet.done(&id), fleet.read("ledger")),
        ("result\n".to_owned(), "ran\n".to_owned())
    );
}

#[test]
fn verify_is_ended_by_its_timeout_by_a_cancel_and_by_down_now() {
    let fleet = sandbox();
    let queues = format!(
        "default = {{ verify = '{WAITS}' }}\nbrief = {{ verify = 'echo begun; sleep 600', verify_timeout = '300ms', max_fixes = 1, max_attempts = 1 }}"
    );
    fleet.up(&format!("{SHELL}queues = ['default', 'brief']\n[queue]\n{queues}"));
    let task =
        fleet.finish(&fleet.ok(&["add", "--queue", "brief", "echo \"$REVEILLE_NOTES\" >> notes"]));
    assert_says(text(&task["result"]), &["after 1 correction", "was stopped after 300ms"]);
    assert_eq!(fleet.read("notes").matches("failed its check").count(), 1);

    let (id, check) = (fleet.add("true"), fleet.await_process("tool"));
    fleet.write("tool", "");
    fleet.ok(&["cancel", &id]);
    until("it is ended", || !check.is_alive());
    let id = fleet.add("echo once >> ledger");
    fleet.await_file("tool");
    fleet.ok(&["down", "--now"]);
    assert_eq!(fleet.processes(), []);
    fleet.write("go", "");
    fleet.ok(&["up"]);
    assert_eq!((fleet.done(&id), fleet.read("ledger")), (String::new(), "once\n".to_owned()));
}

#[test]
fn a_crash_at_any_step_neither_loses_nor_repeats_a_landing() {
    let fleet = with_repo(sandbox());
    // Each git command that changes something stops the world, before it runs and after.
    let stop =
        format!("{{ echo $$ > {0}/stopped; read -r _ < {0}/never; }}", fleet.path("").display());
    let count = fleet.path("count").display().to_string();
    let step = format!(
        "step() {{ echo >> {count}; test $(wc -l < {count}) != \"$(cat {count}.stop)\" || {stop}; }}"
    );
    let verbs = "*' commit '*|*' commit-tree '*|*' merge '*|*' push '*|*' update-ref '*";
    fleet.write_script("../bin/git", &format!("{step}\ncase \"$REVEILLE_ERRAND $*\" in ' '*) ;; {verbs}) step; /usr/bin/git \"$@\"; code=$?; step; exit $code;; esac\nexec /usr/bin/git \"$@\""));
    fleet.sh(
        "mkfifo never; git clone -q --bare repo origin; git -C repo remote add origin ../origin; git clone -q origin other",
    );
    fleet.up(&format!("{SHELL}{MERGE}push = 'origin'\nverify = 'touch litter'"));
    let mut crashes = 0;
    loop {
        let n = crashes + 1;
        ["count", "stopped"].iter().for_each(|name| fleet.write(name, ""));
        fleet.write("count.stop", n.to_string());
        // Someone else pushes meanwhile, so that each task needs a rebase.
        let race = format!(
            "cd {}; git pull -q; git -c user.name=o -c user.email=o@o commit -qm other --allow-empty; git push -q",
            fleet.path("other").display()
        );
        let id = fleet.add(&format!("echo {n} >> landed; {race}"));
        let at_rest = || {
            fleet.json(&["show", &id])["state"] == "done" && fleet.worker("w")["state"] == "idle"
        };
        until("it stops or ends", || !fleet.read("stopped").is_empty() || at_rest());
        if fleet.read("stopped").is_empty() {
            break;
        }
        fleet.cut_power();
        fleet.ok(&["up"]);
        until("it ends", at_rest);
        crashes = n;
    }
    assert!(crashes >= 14, "only {crashes} steps were found");
    let expected: Vec<String> = (1..=crashes + 1).map(|n| n.to_string()).collect();
    assert_eq!(fleet.sh("git -C origin show main:landed"), expected.join("\n"));
    assert_eq!(
        in_repo(&fleet, "git status --short; ls; git rev-parse main"),
        format!("landed\nshared\n{}", fleet.sh("git -C origin rev-parse main"))
    );
}

#[test]
fn an_errand_that_is_killed_is_run_again_and_leaves_nothing() {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}{MERGE}verify = 'touch litter; {}'", waits_here(&fleet)));
    let (id, check) = (fleet.add("touch work"), fleet.await_process("tool"));
    fleet.owner("workers/w/errand.lock").signal(Signal::KILL);
    until("its check is ended", || !check.is_alive());
    fleet.write("go", "");
    fleet.done(&id);
    assert_eq!(in_repo(&fleet, "ls"), "shared\nwork");
}

#[test]
fn a_checkout_with_changes_in_the_way_holds_that_landing_and_no_other() {
    let fleet = merging("backoff = '50ms'\nescalate_after = '10ms'", NOTIFY);
    in_repo(&fleet, "git config merge.autoStash true; echo mine >> shared");
    let id = fleet.add("sed -i s/first/changed/ shared");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["main is checked out in", "shared"]);
    assert_says(&fleet.ok(&["why", &id]), &["(verifying)", "in the way"]);
    fleet.done(&fleet.add("touch other"));
    assert_eq!(in_repo(&fleet, "ls; cat shared"), "other\nshared\nfirst\nmine");

    git_between_landings(&fleet, &["checkout", "-qB", "mine"]);
    fleet.done(&id);
    assert_eq!(in_repo(&fleet, "git show main:shared; cat shared"), "changed\nfirst\nmine");
    assert_eq!(notified(&fleet, 2).len(), 2, "it is one incident, and its end");
}

#[test]
fn a_lock_on_the_base_is_named_and_left_for_a_person_to_remove() {
    let fleet = merging("backoff = '50ms'\nescalate_after = '10ms'", NOTIFY);
    in_repo(&fleet, "git checkout -qb mine; touch .git/refs/heads/main.lock");
    let id = fleet.add("touch work");
    assert_says(text(&notified(&fleet, 1)[0]["message"]), &["main.lock", "remove it"]);

    in_repo(&fleet, "rm .git/refs/heads/main.lock");

    fleet.done(&id);
}

#[test]
fn a_review_gate_waits_for_a_person_and_holds_no_worker() {
    let fleet = merging("", "review = true");
    let [good, bad] =
        ["echo \"x$REVEILLE_NOTES\" > good", "touch bad"].map(|script| fleet.add(script));
    [&good, &bad].iter().for_each(|id| {
        assert_eq!(fleet.await_task(id, "needs-human")["question"]["kind"], "review")
    });
    assert_eq!(
        (fleet.json(&["inbox"])[0]["kind"].as_str(), in_repo(&fleet, "ls").as_str()),
        (Some("review"), "shared")
    );
    fleet.ok(&["reject", &bad, "No."]);
    fleet.ok(&["answer", &good, "Make it blue."]);
    fleet.await_events("task.needs-human", 3);
    fleet.ok(&["approve", &good]);
    fleet.done(&good);
    assert_eq!(
        (fleet.finish(&bad)["state"].as_str(), in_repo(&fleet, "ls").as_str()),
        (Some("failed"), "good\nshared")
    );
    assert_says(&fleet.read("repo/good"), &["Make it blue."]);
}

#[test]
fn a_branch_is_pushed_before_on_done_and_a_failure_of_that_goes_to_a_person() {
    let fleet = with_repo(sandbox());
    fleet.sh("git clone -q --bare repo origin; git -C repo remote add origin ../origin");
    let on_done = "cd $REVEILLE_REPO/..; git -C origin show $REVEILLE_BRANCH:work > request; echo $REVEILLE_BASE $REVEILLE_RESULT >> request; ls logged-in";
    fleet.up(&format!(
        "{SHELL}[queue.default]\nrepo = 'repo'\npush = 'origin'\non_done = '{on_done}'"
    ));
    let id = fleet.add("echo once >> work; echo summary");
    assert_says(
        text(&fleet.await_task(&id, "needs-human")["question"]["text"]),
        &["logged-in", "No such file"],
    );
    fleet.write("logged-in", "");
    fleet.ok(&["approve", &id]);
    assert_eq!(
        (fleet.done(&id), fleet.read("request")),
        ("summary\n".to_owned(), "once\nmain summary\n".to_owned())
    );
}

#[test]
fn work_that_a_person_calls_done_is_still_verified() {
    let fleet = claude("park_after = '0s'\n[queue.default]\nverify = 'test -e mended'");
    let id = fleet.add("[[say a]] [[say b]] [[say c]] [[sh touch mended]] [[done]]");
    fleet.await_task(&id, "needs-human");
    fleet.ok(&["approve", &id]);
    fleet.done(&id);
    assert_eq!(fleet.events("task.sent-back").len(), 1);
}
