//! One fleet that serves many directories. Where a task went is judged by git.

use reveille_testkit::{Backend, Browser, Fleet, Site, Terminal, release, until};

use crate::*;

const WORKER: &str = "[worker.w]\nagent = 'command'\ncommand = ['bash']\n";
const MERGES: &str =
    "[queue.default]\nrepo = '.'\nland = 'merge'\nmax_attempts = 1\nmax_fixes = 0\n";

/// Makes a repository with this config, which git ignores.
fn project(fleet: &Sandbox, name: &str, config: &str) {
    make_repo(fleet, name);
    fleet.write(&format!("{name}/.git/info/exclude"), "reveille.toml\n");
    fleet.write(&format!("{name}/reveille.toml"), config);
}

/// `a` and `b`, each with a worker, and neither yet known to a fleet.
fn two_strangers() -> Sandbox {
    let fleet = sandbox();
    ["a", "b"].iter().for_each(|name| project(&fleet, name, &format!("{WORKER}{MERGES}")));
    fleet
}

/// A running fleet of `a`, that serves `b` too.
fn two_projects() -> Sandbox {
    let fleet = two_strangers();
    fleet.write("b/reveille.toml", MERGES);
    fleet.ok_in("a", &["up"]);
    fleet.ok_in("b", &["project", "add"]);
    fleet
}

fn bases(fleet: &Sandbox) -> [String; 2] {
    ["a", "b"].map(|name| files(fleet, name, "main"))
}

fn field(list: &Value, name: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|each| text(&each[name]).to_owned()).collect()
}

#[test]
fn three_repositories_share_four_agents_and_each_task_lands_under_its_own_rules() {
    let fleet = with_api_key();
    let verify = |name| format!("verify = 'echo $REVEILLE_TASK >> ~/checked-{name}'\n");
    project(&fleet, "shop", &format!("{CLAUDE}count = 4\n{MERGES}{}", verify("shop")));
    project(&fleet, "site", &format!("[queue.default]\nrepo = '.'\n{}", verify("site")));
    project(&fleet, "api", &format!("{MERGES}push = 'origin'\nreview = true\n{}", verify("api")));
    fleet.sh("git clone -q --bare api origin; git -C api remote add origin $PWD/origin");
    fleet.sh("mkdir -p shop/deep/down; git -C site worktree add -q -b aside ../linked");
    let add = |dir: &str, file: &str, first: &str| {
        fleet.ok_in(dir, &["add", &format!("[[sh {first}; echo work > {file}]] [[done]]")])
    };
    fleet.ok_in("shop", &["up"]);
    fleet.ok(&["project", "add", "site"]);
    fleet.ok_in("api", &["project", "add"]);

    // Each of the first four lasts until all are running.
    let meet = "touch ~/met-$$; until test $(ls ~/met-* | wc -l) = 4; do sleep 0.1; done";
    let first = [("shop", "s1"), ("site", "t1"), ("api", "p1"), ("shop/deep/down", "s2")]
        .map(|(dir, file)| add(dir, file, meet));
    fleet.await_task(&first[2], "needs-human");
    [0, 1, 3].into_iter().for_each(|at| _ = fleet.done(&first[at]));

    fleet.ok(&["down"]);
    let offline =
        [("shop", "s3"), ("linked", "t2"), ("api", "p2")].map(|(dir, file)| add(dir, file, ":"));
    fleet.ok_in("site", &["up"]);
    fleet.await_task(&offline[2], "needs-human");
    assert_eq!(files(&fleet, "origin", "main"), "shared");
    fleet.ok_in("shop", &["approve", &first[2], &offline[2]]);
    fleet.ok(&["wait", "--all"]);

    fleet.write("site/reveille.toml", format!("{MERGES}{}", verify("site")));
    fleet.ok_in("api", &["reload"]);
    let reloaded = add("site", "t3", ":");
    fleet.done(&reloaded);

    let landed = ["shop", "site", "origin"].map(|repo| files(&fleet, repo, "main"));
    assert_eq!(landed, ["s1 s2 s3 shared", "shared t3", "p1 p2 shared"]);
    let on_branch =
        |id: &String| files(&fleet, "site", text(&fleet.json(&["show", id])["work"]["branch"]));
    assert_eq!([&first[1], &offline[1]].map(on_branch), ["shared t1", "shared t2"]);
    let checked = |name| fleet.sh(&format!("sort -nu ~/checked-{name} | xargs"));
    assert_eq!(["shop", "site", "api"].map(checked), ["1 4 5", "2 6 8", "3 7"]);
    let mut workers = field(&fleet.json(&["tasks"]), "worker")[..4].to_vec();
    workers.sort();
    assert_eq!(workers, ["w-1", "w-2", "w-3", "w-4"]);
}

#[test]
fn a_directory_with_a_config_that_is_not_served_is_refused_with_the_fix() {
    let fleet = two_strangers();
    fleet.ok_in("a", &["up"]);
    fleet.sh("mkdir b/below");

    for args in
        [&["add", "touch of-b"][..], &["run", "touch of-b"], &["plan", "x"], &["reload"], &["up"]]
    {
        for dir in ["b", "b/below"] {
            fleet
                .run_in(dir, args)
                .fails(2, &[&format!("reveille project add {}", fleet.path("b").display())]);
        }
    }
    assert_eq!(fleet.json(&["tasks"]), Value::Array(Vec::new()));

    fleet.ok_in("b/below", &["project", "add"]);
    fleet.done(&fleet.ok_in("b/below", &["add", "touch of-b"]));
    assert_eq!(bases(&fleet), ["shared", "of-b shared"]);
}

#[test]
fn a_task_stays_in_its_project_when_the_fleet_next_starts_in_another() {
    let fleet = two_strangers();
    fleet.ok_in("a", &["up"]);
    fleet.ok_in("a", &["down"]);
    let of_a = fleet.ok_in("a", &["add", "touch of-a"]);

    fleet.ok_in("b", &["up"]);

    fleet.done(&of_a);
    fleet.done(&fleet.ok_in("b", &["add", "touch of-b"]));
    assert_eq!(bases(&fleet), ["of-a shared", "of-b shared"]);
}

#[test]
fn run_with_no_config_works_in_its_own_directory_and_moves_no_other_task() {
    let fleet = with_api_key();
    project(&fleet, "a", &format!("{CLAUDE}{MERGES}"));
    fleet.sh("mkdir bare other");
    let of_a = fleet.ok_in("a", &["add", "[[sh touch of-a]] [[done]]"]);

    fleet.ok_in("bare", &["run", "[[sh touch here]] [[done]]"]);
    fleet.ok_in("other", &["run", "[[sh touch there]] [[done]]"]);

    fleet.done(&of_a);
    assert_eq!(files(&fleet, "a", "main"), "of-a shared");
    assert_eq!(fleet.sh("echo bare/* other/*"), "bare/here other/there");
}

#[test]
fn the_tasks_that_a_release_stored_join_the_project_of_their_config() {
    let mut fleet = two_strangers();
    let new = std::mem::replace(&mut fleet.program, release("0.1.0"));
    fleet.ok_in("a", &["up"]);
    fleet.done(&fleet.ok_in("a", &["add", "touch early"]));
    fleet.ok_in("a", &["down"]);
    let stored = fleet.ok_in("a", &["add", "touch stored"]);

    fleet.program = new;
    fleet.ok_in("b", &["up"]);

    fleet.done(&stored);
    fleet.done(&fleet.ok_in("b", &["add", "touch of-b"]));
    assert_eq!(bases(&fleet), ["early shared stored", "of-b shared"]);
    assert_eq!(field(&fleet.json(&["tasks"]), "project"), ["a", "a", "b"]);
}

#[test]
fn a_project_whose_config_breaks_holds_only_its_own_tasks() {
    let fleet = two_projects();
    fleet.write("b/reveille.toml", format!("{MERGES}verfy = 'true'"));
    fleet.run_in("b", &["check"]).fails(2, &["verfy"]);
    fleet.run_in("b", &["reload"]).fails(2, &["verfy", "project b was not applied"]);

    let held = fleet.ok_in("b", &["add", "touch of-b"]);
    fleet.done(&fleet.ok_in("a", &["add", "touch of-a"]));
    fleet.ok(&["daemon", "restart"]);
    fleet.done(&fleet.ok_in("a", &["add", "touch of-a-too"]));

    assert_eq!(fleet.json(&["show", &held])["hold"]["kind"], "project");
    assert_says(&fleet.ok(&["why", &held]), &["verfy", "reveille reload"]);
    assert_eq!(fleet.finding("project").unwrap()["severity"], "error");
    fleet.write("b/reveille.toml", MERGES);
    fleet.ok_in("b", &["reload"]);
    fleet.done(&held);
    assert_eq!(bases(&fleet), ["of-a of-a-too shared", "of-b shared"]);
    until("the fleet is healthy", || fleet.run(&["doctor"]).code == 0);
}

#[test]
fn a_project_whose_directory_goes_is_held_until_it_is_back_or_is_found() {
    let fleet = two_projects();
    fleet.sh("mv b moved");
    let held = fleet.ok(&["add", "touch first", "--project", "b"]);
    fleet.done(&fleet.ok_in("a", &["add", "touch of-a"]));
    assert_says(&fleet.ok(&["why", &held]), &["does not exist", "project add --name b"]);

    fleet.sh("mv moved b");
    fleet.done(&held);

    fleet.sh("mv b moved");
    let held = fleet.ok(&["add", "touch second", "--project", "b"]);
    fleet.ok_in("moved", &["project", "add", "--name", "b"]);
    fleet.done(&held);
    assert_eq!(files(&fleet, "moved", "main"), "first second shared");
}

#[test]
fn each_listing_shows_and_filters_by_project() {
    let fleet = two_projects();
    fleet.done(&fleet.ok_in("a", &["add", "touch of-a", "--key", "same"]));
    let failed = fleet.ok_in("b", &["add", "false", "--key", "same"]);
    assert_eq!(fleet.finish(&failed)["key"], "same");

    assert_says(&fleet.ok(&["tasks"]), &["a/default", "b/default"]);
    assert_says(&fleet.ok(&["status"]), &["queue a/default", "queue b/default"]);
    assert_says(&fleet.run(&["inbox"]).out, &["in b"]);
    let only = |command, project| fleet.json(&[command, "--project", project]);
    assert_eq!(field(&only("tasks", "b"), "text"), ["false"]);
    assert_eq!(field(&only("status", "b")["queues"], "project"), ["b"]);
    assert_eq!(["a", "b"].map(|name| field(&only("inbox", name), "project").len()), [0, 1]);
    assert_eq!(field(&fleet.json(&["report"])["projects"], "name"), ["a", "b"]);
    let [of_a, of_b] = ["a", "b"].map(|name| fleet.run(&["report", "--project", name]).out);
    assert!(of_a.contains("touch of-a") && !of_b.contains("touch of-a"), "{of_a}\n{of_b}");
    fleet.run(&["tasks", "--project", "bb"]).fails(2, &["did you mean \"b\""]);
    fleet.run(&["add", "true"]).fails(2, &["--project", "a, b"]);
}

#[test]
fn a_project_is_removed_only_once_it_has_no_unfinished_task() {
    let fleet = two_projects();
    fleet.ok(&["pause", "w"]);
    let id = fleet.ok_in("b", &["add", "true"]);

    fleet.run(&["project", "remove", "b"]).fails(1, &["1 unfinished task"]);
    fleet.run(&["project", "remove", "a"]).fails(2, &["the fleet's own config"]);
    fleet.ok(&["cancel", &id]);
    fleet.ok_in("b", &["project", "remove"]);

    assert_eq!(field(&fleet.json(&["project", "list"]), "name"), ["a"]);
    assert_eq!(fleet.json(&["show", &id])["project"], "b");
    fleet.ok(&["resume", "w"]);
    fleet.ok(&["retry", &id]);
    fleet.done(&fleet.ok_in("a", &["add", "touch of-a"]));
    assert_says(&fleet.ok(&["why", &id]), &["does not serve project b"]);
}

#[test]
fn a_projects_schedule_adds_its_tasks_to_that_project() {
    let fleet = two_projects();
    let schedule = "[schedule.tick]\ncron = '* * * * * *'\ntext = 'touch ticked'\n";
    fleet.write("b/reveille.toml", format!("{MERGES}{schedule}"));

    fleet.ok_in("b", &["reload"]);

    until("it has landed", || bases(&fleet) == ["shared", "shared ticked"]);
    assert_eq!(fleet.json(&["show", "1"])["schedule"], "tick");
}

#[test]
fn a_project_whose_setup_fails_takes_no_worker_from_the_others() {
    let fleet = two_projects();
    fleet.write("b/reveille.toml", format!("{MERGES}setup = 'cat ~/tool'"));
    fleet.ok_in("b", &["reload"]);

    let held = ["touch one", "touch two"].map(|script| fleet.ok_in("b", &["add", script]));
    fleet.done(&fleet.ok_in("a", &["add", "touch of-a"]));

    assert_says(
        text(&fleet.json(&["inbox", "--project", "b"])[0]["text"]),
        &["setup fails", "tool"],
    );
    fleet.sh("touch ~/tool");
    fleet.ok_in("b", &["reload"]);
    held.iter().for_each(|id| _ = fleet.done(id));
    assert_eq!(bases(&fleet), ["of-a shared", "one shared two"]);
    until("the fleet is healthy", || fleet.run(&["doctor"]).code == 0);
}

#[test]
fn in_a_repository_with_no_config_a_person_is_refused_and_a_script_is_told() {
    let fleet = two_strangers();
    fleet.ok_in("a", &["up"]);
    fleet.sh("rm b/reveille.toml");
    let script = format!("cd b; {} add 'touch of-b'; exec cat", fleet.program.display());

    Terminal::open(&fleet, "person", 100, &["sh", "-c", &script]).await_text("say --project a");
    assert_eq!(fleet.json(&["tasks"]), Value::Array(Vec::new()));

    let by_script = fleet.run_in("b", &["add", "true"]);
    assert_says(&by_script.err, &["not one of the fleet's", "for project a"]);
    assert_eq!((by_script.ok().as_str(), fleet.run(&["add", "true"]).err.as_str()), ("1\n", ""));
}

#[test]
fn a_fleet_on_postgres_is_found_from_each_of_its_projects() {
    let fleet = Fleet::new(two_strangers(), Backend::Postgres);
    let (store, fleet) = (fleet.store_config(), &fleet.sandbox);
    fleet.write("a/reveille.toml", format!("{WORKER}{MERGES}{store}"));
    fleet.ok_in("a", &["up"]);
    fleet.ok_in("b", &["project", "add"]);
    fleet.ok_in("b", &["down"]);

    let id = fleet.ok_in("b", &["add", "touch wrong"]);
    fleet.ok_in("b", &["edit", &id, "--text", "touch of-b"]);
    fleet.ok_in("b", &["up"]);

    fleet.done(&id);
    assert_eq!(bases(fleet), ["shared", "of-b shared"]);
    assert!(!fleet.state.join("reveille.db").exists());
}

#[test]
fn the_others_go_on_when_the_directory_of_the_fleets_own_config_goes() {
    let fleet = with_api_key();
    project(&fleet, "a", &format!("{CLAUDE}{MERGES}"));
    project(&fleet, "b", MERGES);
    fleet.sh("ln -s b link");
    fleet.ok_in("a", &["up"]);
    fleet.ok(&["project", "add", "link"]);

    fleet.sh("mv a away");
    let held = fleet.ok(&["add", "[[sh touch of-a]] [[done]]", "--project", "a"]);
    fleet.ok(&["restart", "w"]);
    fleet.done(&fleet.ok_in("link", &["add", "[[sh touch first]] [[done]]"]));
    fleet.owner("daemon.lock").signal(reveille_testkit::Signal::KILL);
    fleet.done(&fleet.ok_in("b", &["add", "[[sh touch second]] [[done]]"]));

    fleet.sh("mv away a");
    fleet.done(&held);
    assert_eq!(bases(&fleet), ["of-a shared", "first second shared"]);
}

#[test]
fn up_in_an_added_project_starts_that_fleet_whatever_has_run_since() {
    let fleet = two_projects().with_agent("claude", true);
    project(
        &fleet,
        "c",
        &format!("[worker.other]\nagent = 'command'\ncommand = ['false']\n{MERGES}"),
    );
    fleet.sh("mkdir bare");

    for (dir, args) in [("bare", &["run", "[[done]]"][..]), ("c", &["up"])] {
        for added in ["a", "b"] {
            fleet.ok(&["down"]);
            fleet.ok_in(dir, args);
            fleet.ok(&["down"]);

            fleet.ok_in(added, &["up"]);

            assert_eq!(field(&fleet.json(&["status"])["workers"], "name"), ["w"]);
        }
    }
}

#[test]
fn a_config_that_would_not_be_used_is_refused_or_pointed_out() {
    let fleet = two_projects();
    fleet.write("a/other.toml", WORKER);
    for command in [&["add", "touch x"][..], &["reload"]] {
        let ran = fleet.run_in("a", &[&["--config", "other.toml"], command].concat());
        ran.fails(2, &["with", "a/reveille.toml, and not", "other.toml"]);
    }
    fleet.sh("git -C a worktree add -q -b feature ../linked; git clone -q b a/nested");
    fleet.write("linked/reveille.toml", format!("{WORKER}{MERGES}base = 'feature'"));

    assert_says(
        &fleet.run_in("linked", &["add", "true"]).err,
        &["differs from the config of the main"],
    );
    assert_says(&fleet.run_in("a/nested", &["add", "true"]).err, &["not one of the fleet's"]);
    fleet.ok(&["wait", "--all"]);
    fleet.ok(&["down"]);

    let ran = fleet.run_in("linked", &["run", "touch of-feature"]);
    assert_eq!(ran.err, "started the fleet; `reveille down` stops it\n");
    assert_eq!(
        ["main", "feature"].map(|base| files(&fleet, "a", base)),
        ["shared", "of-feature shared"]
    );
}

#[test]
fn a_project_that_has_moved_keeps_its_name_and_takes_no_others_place() {
    let fleet = two_projects();
    fleet.sh("mv b lost");
    fleet.run_in("a", &["project", "add", "--name", "b"]).fails(2, &["is project a already"]);
    fleet.ok(&["project", "remove", "b"]);
    fleet.ok(&["down"]);

    fleet.sh("mv a moved");
    fleet.ok_in("moved", &["project", "add", "--name", "a"]);
    fleet.ok_in("moved", &["up"]);

    assert_eq!(field(&fleet.json(&["project", "list"]), "name"), ["a"]);
    fleet.done(&fleet.ok_in("moved", &["add", "touch of-a"]));
    assert_eq!(files(&fleet, "moved", "main"), "of-a shared");
}

#[test]
fn a_queue_that_only_the_added_configs_own_worker_serves_gets_a_warning() {
    let fleet = two_strangers();
    fleet.write("b/reveille.toml", format!("{WORKER}queues = ['cheap']\n{MERGES}"));
    fleet.ok_in("a", &["up"]);

    assert_says(&fleet.run_in("b", &["project", "add"]).err, &["serves its queue cheap"]);

    fleet.ok_in("b", &["add", "true", "--queue", "cheap"]);
    assert_says(text(&fleet.finding("unserved").unwrap()["fix"]), &["a/reveille.toml"]);
}

#[test]
fn the_page_adds_to_the_project_that_is_picked_and_the_metrics_tell_projects_apart() {
    let fleet = two_projects();
    let (site, browser) = (Site::serve(&fleet), Browser::start(&fleet, 1000));
    browser.open(&format!("{}#/add", site.url));
    browser.await_text("#place", "b/default");

    browser.type_in("#place", "b/default");
    browser.type_in("#text", "touch of-b");
    browser.click("#do-add");

    browser.await_text("#outcome", "It is task 1");
    fleet.done("1");
    for (project, found) in [("a", "No task fits"), ("b", "touch of-b")] {
        browser.evaluate(&format!("location.hash = '#/tasks?project={project}'"));
        browser.await_text("main", found);
    }
    assert_eq!(bases(&fleet), ["shared", "of-b shared"]);
    let done = [
        r#"tasks_finished_total{queue="default",state="done"} 0"#,
        r#"tasks_finished_total{project="b",queue="default",state="done"} 1"#,
    ];
    assert_says(&site.call("GET", "/metrics", &[], "").1, &done);
}
