//! Each task on its own branch, and no work ever discarded.

use reveille_testkit::{Signal, eventually, until};

use crate::*;

const QUEUE: &str = "[queue.default]\nrepo = 'repo'\nbackoff = '0s'\n";

fn shell_in_repo(more: &str) -> Sandbox {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}{QUEUE}{more}"));
    fleet
}

fn branch(fleet: &Sandbox, id: &str) -> String {
    text(&fleet.json(&["show", id])["work"]["branch"]).to_owned()
}

#[test]
fn an_agent_killed_with_four_unpushed_commits_and_a_dirty_tree_loses_none_of_it() {
    let fleet = with_repo(with_api_key());
    fleet.up(&format!("{CLAUDE}count = 2\n{QUEUE}max_attempts = 1"));
    let work = "for n in 1 2 3 4; do echo $n > f$n; git add .; git commit -qm c$n; done; echo edit >> shared; echo new > untracked; rm f1";
    let killed_git = "touch $(git rev-parse --git-path index.lock)";
    fleet.write_script(
        "work",
        &format!(
            "if test -e f4; then git status --short > $0.seen; exit; fi\n{work}; {killed_git}; {}",
            waits_here(&fleet)
        ),
    );
    let id = fleet.add(&format!("[[sh {}]] [[done]]", fleet.path("work").display()));
    fleet.await_file("tool");
    let first = text(&fleet.json(&["show", &id])["worker"]).to_owned();
    fleet.agent(&first).signal(Signal::KILL);

    let saved = eventually("it is saved", || {
        fleet.await_task(&id, "failed")["work"]["saved"].as_str().map(str::to_owned)
    });
    assert_says(&fleet.ok(&["show", &id]), &[&saved, &branch(&fleet, &id)]);
    assert_eq!(
        in_repo(&fleet, &format!("git show {saved}:untracked {saved}:shared")),
        "new\nfirst\nedit"
    );

    fleet.ok(&["pause", &first]);
    fleet.ok(&["retry", &id]);
    let task = fleet.finish(&id);
    assert!(
        task["state"] == "done" && task["worker"] != first && task["work"]["saved"].is_null(),
        "{task}"
    );
    assert_eq!(fleet.read("work.seen"), " D f1\n M shared\n?? untracked\n");
    assert_eq!(
        in_repo(&fleet, &format!("git log --format=%s main..{}^", branch(&fleet, &id))),
        "c4\nc3\nc2\nc1"
    );
    assert_eq!(
        in_repo(&fleet, &format!("git ls-tree --name-only {}", branch(&fleet, &id))),
        "f2\nf3\nf4\nshared\nuntracked"
    );
}

#[test]
fn the_users_own_checkout_is_never_disturbed() {
    let fleet = shell_in_repo("setup = 'echo $REVEILLE_TASK > \"$REVEILLE_REPO/../set-up\"'");
    in_repo(
        &fleet,
        "git checkout -qb mine; echo mine > committed; git add .; git commit -qm mine; echo edit >> shared; touch loose",
    );
    let look = || {
        in_repo(
            &fleet,
            "git status --short --branch; git rev-parse HEAD main; git stash list; cat shared",
        )
    };
    let before = look();
    assert_eq!(
        fleet.done(&fleet.add("ls; echo one > one")),
        "shared\n",
        "it starts from the default branch"
    );
    assert_eq!(
        fleet.done(&fleet.add("ls; echo two > two")),
        "shared\n",
        "it does not see the last task's work"
    );
    assert_eq!((look(), fleet.read("set-up")), (before, "2\n".to_owned()));
    fleet.await_worker("w", "idle");
    assert_eq!(
        in_repo(&fleet, &format!("git checkout -q {}; cat two", branch(&fleet, "2"))),
        "two"
    );
}

#[test]
fn a_cancel_a_failed_attempt_and_down_now_each_keep_the_work() {
    let fleet = shell_in_repo("");
    let id = fleet.add(&format!(
        "echo x >> tries; case $(wc -l < tries) in 1) exit 1;; 2|3) {};; esac; cat tries",
        waits_here(&fleet)
    ));
    for (stop, start) in
        [(&["cancel", &id][..], &["retry", &id][..]), (&["down", "--now"], &["up"])]
    {
        let tool = fleet.await_process("tool");
        fleet.write("tool", "");
        fleet.ok(stop);
        until("the tool has ended", || !tool.is_alive());
        fleet.ok(start);
    }
    assert_eq!(fleet.finish(&id)["result"], "x\nx\nx\nx\n");
}

#[test]
fn work_that_has_left_its_branch_or_its_task_is_kept_too() {
    let fleet = shell_in_repo("max_fixes = 0\nmax_attempts = 1");
    let id = fleet.add("git checkout -qb side; echo s > side; git add .; git commit -qm side; pwd");
    let dir = fleet.done(&id);
    assert_eq!(in_repo(&fleet, &format!("git show {}:side", branch(&fleet, &id))), "s");

    fleet.await_worker("w", "idle");
    fleet.sh(&format!("echo between > {}/between", dir.trim()));
    let id = fleet.add("echo k > kept; git add .; git commit -qm kept; git checkout -q --detach main; echo d > detached");
    assert_says(text(&fleet.finish(&id)["result"]), &["has left branch"]);
    fleet.await_worker("w", "idle");
    let everything = in_repo(&fleet, "git log --all --name-only --format=");
    assert_says(&everything, &["between", "kept", "detached"]);
}

#[test]
fn a_dependent_task_starts_from_its_dependencies_work() {
    let fleet = shell_in_repo("");
    let [one, two] = ["echo 1 > one", "echo 2 > two"].map(|script| fleet.add(script));
    assert_eq!(
        fleet.done(&fleet.ok(&["add", "cat one two", "--after", &one, "--after", &two])),
        "1\n2\n"
    );

    let [one, two] = ["echo 1 > shared", "echo 2 > shared"].map(|script| fleet.add(script));
    let last =
        fleet.ok(&["add", "cat shared; echo $REVEILLE_NOTES", "--after", &one, "--after", &two]);
    assert_says(&fleet.done(&last), &["1\n", "First run `git merge "]);
}

#[test]
fn one_agent_switches_between_repositories_and_stays_warm_in_one() {
    let fleet = with_repo(with_api_key());
    fleet.sh("git clone -q repo other");
    fleet.up(&format!(
        "{CLAUDE}queues = ['default', 'other', 'plain']\n{QUEUE}[queue.other]\nrepo = 'other'"
    ));
    let run = |queue| {
        let id = fleet.ok(&[
            "add",
            "--queue",
            queue,
            "[[sh touch made; reveille done $PWD]] [[say OK]]",
        ]);
        (fleet.done(&id), fleet.agent("w"))
    };
    let [first, again, other, plain] = ["default", "default", "other", "plain"].map(run);
    assert_eq!(first, again);
    assert!(
        first.0.contains("worktrees/w/repo-")
            && other.0.contains("worktrees/w/other-")
            && plain.0.ends_with("/work")
    );
    fleet.sh(&format!("git -C other show {}:made", branch(&fleet, "3")));
    assert!(fleet.model.heard(&format!("You are on branch {}", branch(&fleet, "1"))));
}

#[test]
fn a_setup_that_fails_on_the_base_holds_the_worker_and_costs_the_task_nothing() {
    let fleet = with_repo(sandbox());
    let setup = "setup = 'touch litter; test -e \"$REVEILLE_REPO/../mended\" || { echo no compiler; false; }; rm litter; test -e \"$REVEILLE_REPO/../mended\"'";
    fleet
        .up(&format!("{SHELL}backoff = '50ms'\nescalate_after = '10ms'\n{QUEUE}{setup}\n{NOTIFY}"));
    let id = fleet.add("ls");
    assert_eq!(fleet.await_worker("w", "blocked")["hold"]["kind"], "worktree");
    assert_says(
        text(&notified(&fleet, 1)[0]["message"]),
        &["setup fails on the base", "no compiler"],
    );
    fleet.write("mended", "");
    assert_eq!(fleet.done(&id), "shared\n");

    fleet.await_worker("w", "idle");
    std::fs::remove_dir_all(fleet.state.join("worktrees")).unwrap();
    assert_eq!(fleet.done(&fleet.add("ls")), "shared\n");
}

#[test]
fn what_a_killed_git_leaves_on_our_own_workspace_and_branch_is_cleared() {
    let fleet = with_repo(sandbox());
    let half_made = "/usr/bin/git \"$@\"; cd $REVEILLE_HOME/worktrees/w/*/; rm shared .git/HEAD; touch .git/index.lock";
    let locked = "mkdir -p $common/refs/heads/reveille; touch $common/$(grep -aom1 'refs/heads/reveille/[0-9a-f-]*').lock";
    fleet.write_script(
        "../bin/git",
        &format!(
            "common={}
        dies() {{ mkdir $common/died-$1 2> /dev/null; }}
        case \"$*\" in
            *' read-tree '*) dies checking-out && {{ {half_made}; kill -9 $PPID; exit; }};;
            *' update-ref '*) dies branching && {{ {locked}; ls $common/refs/heads/reveille > ~/left; kill -9 $PPID; exit; }};;
        esac
        exec /usr/bin/git \"$@\"",
            fleet.path("repo/.git").display()
        ),
    );
    fleet.up(&format!("{SHELL}{QUEUE}"));

    assert_eq!(fleet.done(&fleet.add("ls")), "shared\n");
    assert_eq!(in_repo(&fleet, "cd .git; ls -d died-*"), "died-branching\ndied-checking-out");
    assert_says(&fleet.read("../home/left"), &["1-", ".lock"]);
}

#[test]
fn a_tasks_text_cannot_reach_a_branch_name_a_git_option_or_a_shell() {
    let fleet = with_repo(sandbox());
    let commands = "verify = 'echo \"$REVEILLE_TITLE\"'\non_done = 'printf %s \"$REVEILLE_TITLE\" > \"$REVEILLE_REPO/../title\"'\nland = 'merge'";
    fleet.up(&format!(
        "[worker.w]\nagent = 'command'\ncommand = ['sh', '-c', 'tee -a notes']\n{QUEUE}{commands}"
    ));
    let pwned = fleet.path("pwned").display().to_string();
    for title in [
        format!("--output={pwned}"),
        format!("$(touch {pwned})'; touch {pwned}"),
        "../../HEAD @{1}..main".to_owned(),
    ] {
        let id = fleet.ok(&["add", "--", &title]);
        fleet.done(&id);
        assert_eq!(
            (in_repo(&fleet, "git log -1 --format=%s"), fleet.read("title")),
            (title.clone(), title)
        );
        assert!(
            branch(&fleet, &id)
                .strip_prefix(&format!("reveille/{id}-"))
                .is_some_and(|salt| u16::from_str_radix(salt, 16).is_ok())
        );
    }
    assert!(!fleet.path("pwned").exists());
}

#[test]
fn mistakes_about_a_repository_are_named_with_their_fix() {
    let fleet = with_repo(sandbox());
    let cases = [
        ("repo = '.'", "not the top of a git repository"),
        ("land = 'merge'", "no repository to merge in"),
        ("base = 'main'", "add repo"),
        ("repo = 'repo'\npush = '--mirror'", "names a branch"),
    ];
    for (keys, words) in cases {
        fleet.write("reveille.toml", format!("{SHELL}[queue.default]\n{keys}"));
        fleet.run(&["check"]).fails(2, &[words]);
    }
}
