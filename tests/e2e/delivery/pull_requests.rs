//! Pull requests on a real Gitea, and on a loopback GitHub. They are judged by the forge, by git and
//! by the model's log.

use reveille_testkit::{GitHub, Gitea, Pulls, Signal};
use serde_json::json;

use super::*;

const PR: &str = "[queue.default]\nrepo = 'repo'\npush = 'origin'\nland = 'pr'\nforge = 'home'\n";

/// The repository is on Gitea, whose `main` takes only a pull request that has passed and been approved.
fn on_gitea(fleet: &mut Sandbox) -> Gitea {
    let gitea = Gitea::start();
    let template = r"mkdir .gitea; printf '## Summary\n\n## Checklist\n- [ ] Docs\n' > .gitea/pull_request_template.md";
    commit(fleet, template);
    in_repo(
        fleet,
        &format!("git remote add origin {}; git push -q origin main", gitea.remote("bot")),
    );
    let rule = json!({"rule_name": "main", "required_approvals": 1, "enable_status_check": true, "status_check_contexts": ["test"]});
    gitea.repo("boss", "POST", "/branch_protections", rule);
    clone(fleet, &gitea.remote("reviewer"), "other");
    fleet.sh("git config --global safe.directory '*'");
    fleet.set("GITEA_TOKEN", gitea.token("bot"));
    gitea
}

fn forge(gitea: &Gitea, keys: &str) -> String {
    format!("[forge.home]\nkind = 'gitea'\napi = '{}/api/v1'\nevery = '500ms'\n{keys}", gitea.url())
}

fn on_forge(fleet: &Sandbox, gitea: &Gitea, command: &str) -> String {
    fleet.sh(&format!("git --git-dir {} {command}", gitea.git_dir()))
}

/// Waits until a pull request has a file with this text, and returns its commit.
#[track_caller]
fn await_push(fleet: &Sandbox, gitea: &Gitea, number: u64, file: &str, content: &str) -> String {
    eventually(&format!("pull request {number} has {content} in {file}"), || {
        let head = on_forge(
            fleet,
            gitea,
            &format!("for-each-ref --format='%(objectname)' refs/pull/{number}/head"),
        );
        let found = on_forge(fleet, gitea, &format!("show {head}:{file} 2>/dev/null || true"));
        let is_open = || {
            gitea.try_ask("boss", "GET", &format!("/repos/acme/app/pulls/{number}"), Value::Null).0
                == 200
        };
        (found == content && is_open()).then_some(head)
    })
}

fn set_status(gitea: &Gitea, commit: &str, state: &str, description: &str) {
    gitea.repo(
        "boss",
        "POST",
        &format!("/statuses/{commit}"),
        json!({"context": "test", "state": state, "description": description}),
    );
}

fn review(gitea: &Gitea, user: &str, number: u64, review: Value) {
    gitea.repo(user, "POST", &format!("/pulls/{number}/reviews"), review);
}

/// The comments that Reveille has posted.
fn replies(gitea: &Gitea, number: u64) -> Vec<String> {
    let all = gitea.get(&format!("/issues/{number}/comments"));
    let own = all.as_array().unwrap().iter().filter(|comment| comment["user"]["login"] == "bot");
    own.map(|comment| text(&comment["body"]).to_owned()).collect()
}

/// Gitea refuses while it is working out whether the branch merges.
fn merge_by_hand(gitea: &Gitea, number: u64, options: Value) {
    let path = format!("/repos/acme/app/pulls/{number}/merge");
    until("Gitea has merged it", || {
        gitea.try_ask("reviewer", "POST", &path, options.clone()).0 == 200
    });
}

#[track_caller]
fn await_waiting(fleet: &Sandbox, id: &str, words: &str) {
    until(&format!("task {id} waits for {words}"), || {
        fleet.json(&["show", id])["hold"]["reason"].to_string().contains(words)
    });
}

/// From the task's text to an approval. Each step's script may be run twice, as after a kill.
fn go_through_review(
    fleet: &Sandbox,
    gitea: &mut Gitea,
    id: &str,
    mut meanwhile: impl FnMut(&mut Gitea),
) {
    let first = await_push(fleet, gitea, 1, "greeting", "helo");
    let by_stranger = "[[sh touch forbidden]] FORBIDDEN";
    gitea.repo("stranger", "POST", "/issues/1/comments", json!({"body": by_stranger}));
    let on_line = |body: &str| json!([{"path": "greeting", "new_position": 1, "body": body}]);
    review(
        gitea,
        "stranger",
        1,
        json!({"event": "REQUEST_CHANGES", "body": by_stranger, "comments": on_line(by_stranger)}),
    );
    set_status(
        gitea,
        &first,
        "failure",
        "A typo. [[sh echo hello > greeting]] [[done Spelt it right]]",
    );
    meanwhile(gitea);

    await_push(fleet, gitea, 1, "greeting", "hello");
    until("the fix is answered", || !replies(gitea, 1).is_empty());
    let fix = "[[sh echo Hello > greeting; gate fixing]] [[done It has a capital now]]";
    review(
        gitea,
        "reviewer",
        1,
        json!({"event": "REQUEST_CHANGES", "body": "Nearly there", "comments": on_line(fix)}),
    );
    await_gate(fleet, "fixing");
    let branch = text(&gitea.get("/pulls/1")["head"]["ref"]).to_owned();
    fleet.sh(&format!(
            "cd other; git fetch -q; git checkout -q {branch}; touch by-hand; git add .; git commit -qm hand; git push -q"
        ),
    );
    open_gate(fleet, "fixing");

    let last = await_push(fleet, gitea, 1, "greeting", "Hello");
    set_status(gitea, &last, "success", "");
    await_waiting(fleet, id, "another review from reviewer");
    review(gitea, "reviewer", 1, json!({"event": "APPROVED", "body": "Thanks"}));
}

fn assert_landed_by_one_pull_request(fleet: &Sandbox, gitea: &Gitea, id: &str) {
    let task = fleet.await_task(id, "done");
    let (all, merge) = (gitea.get("/pulls?state=all"), on_forge(fleet, gitea, "rev-parse main"));
    assert_eq!((all.as_array().unwrap().len(), &all[0]["state"]), (1, &"closed".into()));
    assert_eq!((&task["attempts"], text(&task["work"]["commit"])), (&1.into(), &*merge), "{task}");
    assert_eq!(on_forge(fleet, gitea, "rev-list --first-parent --merges main"), merge);
    assert_eq!(
        on_forge(fleet, gitea, "ls-tree --name-only main | xargs"),
        ".gitea by-hand greeting shared"
    );
    assert_eq!(on_forge(fleet, gitea, "show main:greeting"), "Hello");
    on_forge(
        fleet,
        gitea,
        &format!("merge-base --is-ancestor {} main", resolve(fleet, "other", "HEAD")),
    );
    assert_says(&home(fleet, "trees"), &[&on_forge(fleet, gitea, "rev-parse main^{tree}")]);

    let mut replies = replies(gitea, 1);
    // If a kill cuts a merge off, Gitea can move the base and record nothing.
    if all[0]["merged"] == false {
        assert_says(&replies.pop().unwrap(), &["The base has had all of this", &merge]);
    } else {
        assert_eq!(all[0]["merge_commit_sha"], merge);
    }
    assert_eq!(replies.len(), 2, "{replies:#?}");
    assert_says(&replies[0], &["Spelt it right"]);
    assert_says(&replies[1], &["It has a capital now", "#issuecomment-"]);
    let requests = fleet.model.requests();
    assert!(
        requests
            .iter()
            .all(|request| !request.text.contains("FORBIDDEN") && !request.text.contains("Thanks"))
    );
    let conversation = &requests.last().unwrap().text;
    assert_says(
        conversation,
        &["Greet them", "reviewer requests changes:\n\nNearly there", "on greeting:1"],
    );
    assert_eq!(["A typo", "Nearly there"].map(|words| conversation.matches(words).count()), [1, 1]);
}

const GREET: &str =
    "Greet them\n[[sh echo helo > greeting; env >> ~/seen]] [[done Added a greeting]]";

#[test]
fn a_pull_request_is_mended_for_ci_and_for_a_reviewer_and_is_done_only_when_it_is_merged() {
    let mut fleet = with_scripts(with_repo(with_api_key()));
    let mut gitea = on_gitea(&mut fleet);
    fleet.up(&format!(
        "{CLAUDE}{PR}verify = '{RECORDS_TREE}; env >> ~/seen'\n{}",
        forge(&gitea, "")
    ));
    let id = fleet.add(GREET);
    let next = fleet.ok(&["add", "--after", &id, "[[done]]"]);

    go_through_review(&fleet, &mut gitea, &id, |_| {});

    await_waiting(&fleet, &id, "a person to review and merge it");
    await_idle_workers(&fleet);
    let pull = gitea.get("/pulls/1");
    for command in [&["show", &id][..], &["why", &id], &["inbox"], &["report"]] {
        assert_says(
            &fleet.ok(command),
            &[text(&pull["html_url"]), "a person to review and merge it"],
        );
    }
    assert_eq!(pull["title"], "Greet them");
    let summary =
        "## Summary\n\n**What was done**\n\n    Added a greeting\n\n## Checklist\n- [ ] Docs";
    assert_says(
        text(&pull["body"]),
        &["    Greet them", summary, "passed in ", RECORDS_TREE, "It cost $"],
    );
    assert_eq!(
        [&id, &next].map(|id| fleet.json(&["show", id])["state"].clone()),
        ["verifying", "blocked"]
    );
    assert_eq!(fleet.run(&["doctor"]).code, 0);

    fleet.ok(&["cancel", &next]);
    merge_by_hand(&gitea, 1, json!({"Do": "merge"}));

    assert_landed_by_one_pull_request(&fleet, &gitea, &id);
    assert_eq!(gitea.get("/pulls/1")["merged"], true);
    let seen = home(&fleet, "seen");
    assert!(
        seen.contains("REVEILLE_TASK=")
            && seen.contains("ANTHROPIC")
            && !seen.contains(gitea.token("bot"))
    );
}

#[test]
fn it_is_the_same_with_the_daemon_killed_throughout_and_the_forge_down_for_a_while() {
    let mut fleet = with_scripts(with_repo(with_api_key()));
    let mut gitea = on_gitea(&mut fleet);
    fleet.up(&format!(
        "{CLAUDE}backoff = '100ms'\nprobe_every = '2s'\n{PR}auto_merge = true\nverify = '{RECORDS_TREE}'\n{}",
        forge(&gitea, "")
    ));
    let id = fleet.add(GREET);
    let seed = std::env::var("KILL_SEED").map_or(19, |seed| seed.parse().unwrap());

    let kills = std::thread::scope(|scope| {
        let (_running, is_over) = std::sync::mpsc::channel::<()>();
        let killer = scope.spawn(|| {
            let (is_over, mut rng, mut kills) = (is_over, fastrand::Rng::with_seed(seed), 0);
            // A daemon first polls when it is two seconds old, so most of these fall in or near a poll.
            while is_over
                .recv_timeout(Duration::from_millis(rng.u64(1500..4000)))
                .is_err_and(|why| why == std::sync::mpsc::RecvTimeoutError::Timeout)
            {
                kills += usize::from(fleet.owner("daemon.lock").signal(Signal::KILL));
            }
            kills
        });
        go_through_review(&fleet, &mut gitea, &id, |gitea| {
            gitea.stop();
            until("the task is held", || {
                ["forge-down", "cannot-land"]
                    .iter()
                    .any(|kind| fleet.json(&["show", &id])["hold"]["kind"] == *kind)
            });
            gitea.resume();
        });
        fleet.await_task(&id, "done");
        drop(_running);
        killer.join().unwrap()
    });

    assert!(kills >= 4, "{kills}");
    assert_landed_by_one_pull_request(&fleet, &gitea, &id);
}

#[test]
fn work_that_is_merged_in_git_behind_the_forges_back_is_done_and_is_not_merged_twice() {
    let mut fleet = project();
    let gitea = on_gitea(&mut fleet);
    gitea.repo("boss", "DELETE", "/branch_protections/main", Value::Null);
    fleet.up(&format!("{WORKER}{PR}auto_merge = true\nsquash = true\n{}", forge(&gitea, "")));

    for (number, file) in [(1, "left-open"), (2, "closed")] {
        let id = fleet.add(&format!("echo work > {file}"));
        let head = await_push(&fleet, &gitea, number, file, "work");
        let squash = format!("git pull -q; git merge -q --squash {head}; git commit -qm by-hand");
        fleet.sh(&format!("cd other; {squash}; git push -q"));
        if file == "closed" {
            gitea.repo("reviewer", "PATCH", "/pulls/2", json!({"state": "closed"}));
        } else {
            set_status(&gitea, &head, "success", "");
        }

        let (task, merge) = (fleet.await_task(&id, "done"), resolve(&fleet, "other", "HEAD"));
        assert_eq!(text(&task["work"]["commit"]), merge);
        assert_eq!(on_forge(&fleet, &gitea, "rev-parse main"), merge);
        assert_eq!(gitea.get(&format!("/pulls/{number}"))["state"], "closed");
        assert_eq!(replies(&gitea, number).concat().contains(&merge), file == "left-open");
    }
}

#[test]
fn a_stack_outlasts_a_squash_and_a_conflict_and_a_closed_pull_request_is_a_rejection() {
    let mut fleet = project();
    let gitea = on_gitea(&mut fleet);
    gitea.repo("boss", "DELETE", "/branch_protections/main", Value::Null);
    fleet.write("forge.env", "GITEA_TOKEN=expired");
    fleet.up(&format!(
        "{WORKER}{PR}stack = true\nwait_for_ci = false\n{}",
        forge(&gitea, "env_file = 'forge.env'")
    ));
    let lower = fleet.add("touch low; git add .; git commit -qm one; echo low > low");
    let resolves = r#"git merge $(grep -oE '[0-9a-f]{40}' <<< "$REVEILLE_NOTES" | tail -1); echo both > shared; git commit -qam both"#;
    let upper = fleet.ok(&[
        "add",
        "--after",
        &lower,
        &format!("if test $RUN = 1; then echo up > shared; else {resolves}; fi"),
    ]);

    assert_says(
        text(&await_hold(&fleet, &lower, "forge-down")["reason"]),
        &["expired", "forge.env as GITEA_TOKEN"],
    );
    await_error(&fleet, "forge-down");
    fleet.write(
        "forge.env",
        format!("GITEA_TOKEN={}", gitea.new_token("bot", "read:repository,read:issue")),
    );
    assert_says(
        &fleet.run(&["doctor", "--tonight"]).out,
        &["it cannot open pull requests", "the scopes write:repository"],
    );
    fleet.write("forge.env", format!("GITEA_TOKEN={}", gitea.token("bot")));
    await_push(&fleet, &gitea, 2, "shared", "up");
    assert_eq!(gitea.get("/pulls/2")["base"]["ref"], branch(&fleet, &lower));

    merge_by_hand(&gitea, 1, json!({"Do": "squash"}));
    fleet.done(&lower);
    assert_eq!(in_repo(&fleet, "git branch --list 'reveille/1-*'; git show main:low"), "low");
    await_waiting(&fleet, &upper, "a person to review and merge it");
    assert_eq!(gitea.get("/pulls/2")["base"]["ref"], "main");
    let own = format!("log --format= --name-only main..{}", branch(&fleet, &upper));
    assert_eq!(on_forge(&fleet, &gitea, &own), "shared");

    let before = text(&gitea.get("/pulls/2")["head"]["sha"]).to_owned();
    push_from_elsewhere(&fleet, "echo theirs > shared");
    let after = await_push(&fleet, &gitea, 2, "shared", "both");
    on_forge(&fleet, &gitea, &format!("merge-base --is-ancestor {before} {after}"));

    // Gitea lists the members of such a team among those who can be assigned.
    let readers = json!({"name": "readers", "units_map": {"repo.code": "read", "repo.pulls": "read"}, "includes_all_repositories": true});
    let team = gitea.ask("boss", "POST", "/orgs/acme/teams", readers)["id"].clone();
    gitea.ask("boss", "PUT", &format!("/teams/{team}/members/stranger"), Value::Null);
    gitea.repo("stranger", "POST", "/issues/2/comments", json!({"body": "FORBIDDEN"}));
    assert_says(
        text(&await_hold(&fleet, &upper, "forge-down")["reason"]),
        &["whether stranger", "administrator"],
    );
    gitea.repo("boss", "PUT", "/collaborators/bot", json!({"permission": "admin"}));
    await_waiting(&fleet, &upper, "a person to review and merge it");

    gitea.repo("reviewer", "PATCH", "/pulls/2", json!({"state": "closed"}));
    assert_says(
        text(&fleet.await_task(&upper, "failed")["result"]),
        &["rejected", "closed without a merge"],
    );
    assert_eq!(runs(&fleet, &upper), 2);
}

#[test]
fn on_github_an_issue_gets_a_pull_request_whose_failed_job_is_mended_and_whose_merge_closes_it() {
    let (mut fleet, github) = (with_origin(project()), GitHub::start());
    github.state().pulls.origin = fleet.path("origin");
    github.open("echo $RUN > work; env >> ~/seen; exit", "ok", &[]);
    fleet.set("GITHUB_TOKEN", GitHub::TOKEN).set("ALIAS", GitHub::TOKEN);
    let place =
        format!("kind = 'github'\nrepo = 'acme/app'\napi = '{}'\nevery = '200ms'", github.url());
    fleet.up(&format!("{WORKER}{PR}auto_merge = true\nverify = '{RECORDS_TREE}'\n[forge.home]\n{place}\n[source.issues]\n{place}\nlabel = 'ok'"));
    let head_with = |content: &str| {
        eventually(&format!("the pull request has {content}"), || {
            let head = text(&github.state().pulls.all.first()?["head"]["sha"]).to_owned();
            (fleet.sh(&format!("git -C origin show {head}:work")) == content).then_some(head)
        })
    };

    let first = head_with("1");
    github.state().pulls.run_check(
        &first,
        "test",
        Some("failure"),
        "expected 2\n##[error]exit code 1\nTidying up",
    );
    let second = head_with("2");
    push_from_elsewhere(&fleet, "touch moved");
    github.state().pulls.run_check(&second, "test", Some("success"), "");

    fleet.done("1");
    assert_says(&notes(&fleet, "1"), &["expected 2\n##[error]exit code 1\n</failed-check>"]);
    assert_eq!(files(&fleet, "origin", "main"), "moved shared work");
    assert_was_checked(&fleet, "origin", "main");
    assert_says(text(&github.state().pulls.pull(Pulls::FIRST)["body"]), &["Closes #1"]);
    until("the claim is settled", || github.state().issues[0]["labels"] == json!([{"name": "ok"}]));
    assert_eq!(github.state().issues[0]["state"], "closed");
    assert!(
        home(&fleet, "seen").contains("REVEILLE_TASK")
            && !home(&fleet, "seen").contains(GitHub::TOKEN)
    );

    // It is taken back by a pull request too, which no agent makes.
    let revert = fleet.ok(&["revert", "1"]);
    let head = eventually("there is another pull request", || {
        Some(text(&github.state().pulls.all.get(1)?["head"]["sha"]).to_owned())
    });
    assert_eq!(files(&fleet, "origin", "main"), "moved shared work");
    github.state().pulls.run_check(&head, "test", Some("success"), "");
    assert_eq!(fleet.finish(&revert)["state"], "done");
    assert_eq!(
        (files(&fleet, "origin", "main"), runs(&fleet, &revert)),
        ("moved shared".into(), 0)
    );
    assert_was_checked(&fleet, "origin", "main");
}

/// Plays a runner of Gitea Actions, whose one job prints this and fails.
fn fail_a_job(gitea: &Gitea, printed: &str) {
    let token =
        gitea.repo("boss", "POST", "/actions/runners/registration-token", Value::Null)["token"]
            .clone();
    let call = |runner: &Value, method: &str, body: Value| -> Value {
        let request =
            ureq::post(format!("{}/api/actions/runner.v1.RunnerService/{method}", gitea.url()));
        let request = request.header("x-runner-uuid", runner["uuid"].as_str().unwrap_or_default());
        let request =
            request.header("x-runner-token", runner["token"].as_str().unwrap_or_default());
        let mut answer = request
            .config()
            .proxy(None)
            .build()
            .content_type("application/json")
            .send(body.to_string())
            .unwrap();
        serde_json::from_str(&answer.body_mut().read_to_string().unwrap()).unwrap()
    };
    let runner = &call(
        &Value::Null,
        "Register",
        json!({"name": "r", "token": token, "labels": ["any"]}),
    )["runner"];
    let id = eventually("there is a job", || {
        call(runner, "FetchTask", json!({})).pointer("/task/id").cloned()
    });
    let rows = json!([{"time": "2026-01-01T00:00:00Z", "content": printed}]);
    call(runner, "UpdateLog", json!({"taskId": id, "noMore": true, "rows": rows}));
    call(runner, "UpdateTask", json!({"state": {"id": id, "result": "RESULT_FAILURE"}}));
}

#[test]
fn on_gitea_a_failed_job_gives_its_log_and_a_branch_that_cannot_fast_forward_is_brought_up_to_date()
{
    let mut fleet = project();
    let gitea = on_gitea(&mut fleet);
    gitea.repo("boss", "DELETE", "/branch_protections/main", Value::Null);
    let styles = json!({"has_pull_requests": true, "default_merge_style": "fast-forward-only"});
    gitea.repo("boss", "PATCH", "", styles);
    fleet.set("GITEA_TOKEN", gitea.token("boss"));
    let workflow = r"mkdir .gitea/workflows; printf 'on: [pull_request]\njobs:\n  test:\n    runs-on: any\n    steps: [{run: make}]\n' > .gitea/workflows/ci.yml";
    let config = |keys| format!("{WORKER}{PR}wait_for_ci = false\n{keys}\n{}", forge(&gitea, ""));
    fleet.up(&config(""));
    let id = fleet.add(&format!(
        "if test $RUN = 1; then {workflow}; else rm -r .gitea/workflows; echo 2 > work; fi"
    ));

    fail_a_job(&gitea, "error: it broke");
    await_push(&fleet, &gitea, 1, "work", "2");
    push_from_elsewhere(&fleet, "touch moved");
    fleet.write("reveille.toml", config("auto_merge = true"));
    fleet.ok(&["reload"]);

    fleet.done(&id);
    assert_says(
        &notes(&fleet, &id),
        &["error: it broke", &format!("{}/acme/app/actions/runs/1", gitea.url())],
    );
    assert_eq!(
        on_forge(&fleet, &gitea, "ls-tree --name-only main | xargs"),
        ".gitea moved shared work"
    );
    assert_eq!(gitea.get("/pulls/1")["head"]["sha"], on_forge(&fleet, &gitea, "rev-parse main"));
}
