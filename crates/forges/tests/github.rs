//! A follower against the loopback GitHub. The end-to-end tests have a real Gitea.
#![allow(clippy::unwrap_used)]

use std::process::Command;

use reveille_core::TaskId;
use reveille_core::forge::{
    Answer, Change, Changed, CiState, Description, NotMerged, Reply, Request, Sighting, State,
};
use reveille_forges::Follower;
use reveille_testkit::{GitHub, Pulls, Ran};
use serde_json::json;
use tempfile::TempDir;

const FIRST: u64 = Pulls::FIRST;

/// It keeps each task's request up to date, as the engine would.
struct Bench {
    github: GitHub,
    follower: Follower,
    requests: Vec<Request>,
    base: String,
    _dir: TempDir,
}

fn follower(github: &GitHub, token: &str) -> Follower {
    follower_of("acme/app", github, token)
}

fn follower_of(repo: &str, github: &GitHub, token: &str) -> Follower {
    let env = json!({"file": null, "inline": [["GH_TOKEN", token]]});
    Follower::new(
        serde_json::from_value(
            json!({"kind": "github", "api": github.url(), "repo": repo, "env": env}),
        )
        .unwrap(),
    )
}

impl Bench {
    /// Each task has a branch, and a pull request that is open on GitHub.
    fn with(count: u64) -> Self {
        let (dir, github) = (tempfile::tempdir().unwrap(), GitHub::start());
        let commit = "git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m";
        let script = format!(
            "git init -qb main; {commit} base; git checkout -q --detach; {commit} work; for n in $(seq {count}); do git branch reveille/$n; done; git rev-parse main HEAD"
        );
        let said =
            Ran::of(Command::new("sh").env_clear().args(["-ec", &script]).current_dir(&dir), b"")
                .ok();
        let (base, head) = said.trim().split_once('\n').unwrap();
        github.state().pulls.origin = dir.path().to_owned();
        let request = |number| {
            let (added_at, seen, earlier, heard) = Default::default();
            let change = Some(Change::Open(Box::new(Description {
                base: "main".into(),
                ..Description::default()
            })));
            let (task, branch, start) =
                (TaskId(number), format!("reveille/{number}"), Some(base.into()));
            Request {
                task,
                added_at,
                branch,
                seen,
                earlier,
                pushed: head.into(),
                start,
                heard,
                awaits_ci: false,
                change,
            }
        };
        let (requests, base) = ((1..=count).map(request).collect::<Vec<_>>(), base.to_owned());
        // One follower would pause between them.
        requests
            .chunks(1)
            .for_each(|one| drop(follower(&github, GitHub::TOKEN).poll(one, false, |_| None)));
        let mut bench =
            Self { follower: follower(&github, GitHub::TOKEN), github, requests, base, _dir: dir };
        bench.poll();
        bench
    }

    fn poll(&mut self) -> Vec<Answer> {
        let answers = self.follower.poll(&self.requests, true, |_| None);
        for (request, answer) in self.requests.iter_mut().zip(&answers) {
            (request.seen, request.change) = (answer.seen.clone().or(request.seen.take()), None);
        }
        answers
    }

    fn look(&mut self) -> Sighting {
        let answer = self.poll().remove(0);
        answer.seen.unwrap_or_else(|| panic!("{:?}", answer.trouble))
    }

    /// Asks as a daemon would that has just started.
    fn ask(&mut self, change: Change) -> Answer {
        (self.follower, self.requests[0].change) =
            (follower(&self.github, GitHub::TOKEN), Some(change));
        self.poll().remove(0)
    }

    fn head(&self) -> String {
        self.requests[0].pushed.to_string()
    }

    /// How many requests there have been since this was last called, and how many were charged.
    fn cost(&self) -> (usize, usize) {
        let requests = std::mem::take(&mut self.github.state().requests);
        (requests.len(), requests.iter().filter(|(_, is_charged)| *is_charged).count())
    }
}

#[test]
fn a_change_whose_answer_was_lost_is_not_made_twice() {
    let mut bench = Bench::with(1);
    let (prompt, concerns) = Default::default();
    let reply = Reply {
        id: 7,
        prompt,
        answer: "Done".into(),
        commit: "c".into(),
        is_new_commit: true,
        concerns,
    };
    for change in [Change::Reply(reply), Change::Close] {
        for _ in 0..2 {
            assert_eq!(bench.ask(change.clone()).trouble, None);
        }
    }
    bench.requests[0].seen = None;
    let open =
        Change::Open(Box::new(Description { base: "main".into(), ..Description::default() }));
    assert_eq!(bench.ask(open.clone()).seen.unwrap().state, State::Closed);
    assert_eq!(bench.github.state().pulls.said[&format!("{FIRST}/comments")].len(), 2);

    (bench.requests[0].seen, bench.requests[0].earlier) = (None, Some(FIRST));
    assert_eq!(bench.ask(open).seen.unwrap().number, FIRST + 1);
}

#[test]
fn only_what_a_writer_has_sent_and_that_asks_something_is_a_remark() {
    let mut bench = Bench::with(1);
    {
        let pulls = &mut bench.github.state().pulls;
        pulls.permissions.extend(
            [("pat", "write"), ("me", "admin"), ("helper[bot]", "write")]
                .map(|(login, access)| (login.into(), access)),
        );
        for _ in 0..100 {
            pulls.say(FIRST, "comments", "member", json!({"body": "no"}));
        }
        for (login, body) in [
            ("helper[bot]", "no"),
            ("me", "<!-- reveille 1 -->\nno"),
            ("me", "> <!-- reveille 1 -->\nyes"),
        ] {
            pulls.say(FIRST, "comments", login, json!({"body": body}));
        }
        let reviews = [
            ("member", "CHANGES_REQUESTED", "no", "no"),
            ("me", "PENDING", "no", "no"),
            ("pat", "DISMISSED", "no", "no"),
            ("me", "APPROVED", "no", "a nit"),
            ("pat", "CHANGES_REQUESTED", "yes", "here"),
        ];
        for (login, state, body, on_line) in reviews {
            let review = pulls.say(FIRST, "reviews", login, json!({"state": state, "body": body}));
            pulls.say(FIRST, "lines", login, json!({"body": on_line, "pull_request_review_id": review, "path": "a.rs", "start_line": 3, "line": 7}));
        }
        pulls.say(FIRST, "reviews", "pat", json!({"state": "COMMENTED", "body": ""}));
    }

    let Sighting { remarks, objectors, .. } = bench.look();

    let said = Vec::from_iter(
        remarks.iter().map(|its| (its.text.lines().last().unwrap(), its.place.as_deref())),
    );
    assert_eq!(
        said,
        [("yes", None), ("a nit", Some("a.rs:3-7")), ("here", Some("a.rs:3-7")), ("yes", None)]
    );
    assert_eq!(objectors, ["pat"]);
    bench.requests[0].heard.extend(remarks.into_iter().map(|remark| remark.id));
    assert_eq!(bench.look().remarks, []);
}

#[test]
fn a_failure_has_its_log_which_is_read_once_and_how_the_base_stands() {
    let mut bench = Bench::with(1);
    let (head, base) = (bench.head(), bench.base.clone());
    {
        let pulls = &mut bench.github.state().pulls;
        pulls.run_check(&head, "test", Some("failure"), "It broke");
        pulls.run_check(&head, "deploy", Some("action_required"), "");
        pulls.statuses.insert(
            head,
            vec![json!({"context": "lint", "state": "error", "description": "Tabs"})],
        );
        pulls.statuses.insert(base, vec![json!({"context": "lint", "state": "failure"})]);
    }

    let checks = [bench.look(), bench.look()].map(|seen| seen.checks);

    let shown =
        Vec::from_iter(checks[1].iter().map(|its| (&*its.name, its.state, &*its.log, its.on_base)));
    let expected = [
        ("deploy", CiState::NoVerdict, "", None),
        ("lint", CiState::Failed, "Tabs", Some(CiState::Failed)),
        ("test", CiState::Failed, "It broke", None),
    ];
    assert_eq!((&shown[..], &checks[0]), (&expected[..], &checks[1]));
    assert_eq!(
        bench
            .github
            .state()
            .requests
            .iter()
            .filter(|(request, _)| request.ends_with("/logs"))
            .count(),
        1
    );
}

#[test]
fn nothing_is_merged_unless_all_is_as_it_was_when_that_was_decided() {
    let mut bench = Bench::with(1);
    let (head, base) = (bench.head(), bench.base.clone());
    let merge = |head: &str, base: &str| Change::Merge {
        head: head.into(),
        base: base.into(),
        squash: false,
    };
    let not = |why| Some(Changed::NotMerged(why));
    assert_eq!(bench.ask(merge(&base, &base)).changed, not(NotMerged::Outdated));
    assert_eq!(bench.ask(merge(&head, &head)).changed, not(NotMerged::BaseMoved));
    bench.github.state().pulls.run_check(&head, "late", None, "");
    assert_eq!(bench.ask(merge(&head, &base)).changed, not(NotMerged::Outdated));
    bench.github.state().pulls.protection = Some("A review is required");
    assert_eq!(
        bench.ask(merge(&head, &base)).changed,
        not(NotMerged::Refused("it answered 405: A review is required".into()))
    );
    bench.github.state().pulls.protection = None;

    assert!(matches!(bench.ask(merge(&head, &base)).seen.unwrap().state, State::Merged(_)));
}

#[test]
fn a_quiet_poll_is_free_and_short_and_still_finds_a_comment_at_once_and_a_conflict_in_its_turn() {
    let mut bench = Bench::with(9);
    bench.poll();
    bench.cost();
    bench.poll();
    // The listing, and for each of three its own fields, its reviews and its two kinds of check.
    assert_eq!(bench.cost(), (13, 0));

    bench.github.state().pulls.permissions.insert("pat".into(), "write");
    bench.github.state().pulls.say(FIRST + 8, "comments", "pat", json!({"body": "Why?"}));
    bench.github.state().pulls.pull(FIRST)["mergeable"] = json!(null);

    assert_eq!(bench.poll()[8].seen.as_ref().unwrap().remarks.len(), 1);
    (0..2).for_each(|_| drop(bench.poll()));
    bench.github.state().pulls.pull(FIRST)["mergeable"] = false.into();
    assert!(bench.look().may_conflict_with.is_some());
}

#[test]
fn a_limit_or_a_bad_token_ends_the_poll_at_its_first_request() {
    let mut bench = Bench::with(2);
    bench.github.state().limited_until = 4_000_000_000;
    let troubles = Vec::from_iter(bench.poll().into_iter().map(|answer| answer.trouble.unwrap()));
    assert!(
        troubles
            .iter()
            .all(|its| its.until.unwrap().as_millis() == 4_000_000_000_000 && !its.needs_person)
    );
    assert_eq!(bench.github.state().refused, 1);

    bench.cost();
    let answers = follower(&bench.github, "expired").poll(&bench.requests, false, |_| None);
    let trouble = answers[1].trouble.clone().unwrap();
    assert!(
        trouble.needs_person && trouble.why.contains("put a new one in a file as GITHUB_TOKEN"),
        "{trouble:?}"
    );
    assert_eq!(bench.cost().0, 1);
}

#[test]
fn a_job_that_was_run_again_counts_once_and_jobs_of_one_name_in_two_workflows_both_count() {
    let mut bench = Bench::with(1);
    let head = bench.head();
    for (name, conclusion) in [
        ("title", "failure"),
        ("linux/build", "failure"),
        ("title", "success"),
        ("mac/build", "success"),
    ] {
        bench.github.state().pulls.run_check(&head, name, Some(conclusion), "");
    }

    let checks = bench.look().checks;

    let shown = Vec::from_iter(checks.iter().map(|its| (&*its.name, its.state)));
    assert_eq!(
        shown,
        [("build", CiState::Failed), ("build", CiState::Passed), ("title", CiState::Passed)]
    );
}

#[test]
fn a_repository_that_has_moved_is_still_read_and_a_change_to_it_names_the_fix() {
    let mut bench = Bench::with(2);
    (bench.follower, bench.requests[0].change) =
        (follower_of("acme/old-name", &bench.github, GitHub::TOKEN), Some(Change::Close));

    let answers = bench.poll();

    let trouble = answers[0].trouble.clone().unwrap();
    assert!(trouble.needs_person && trouble.why.contains("acme/old-name has moved"), "{trouble:?}");
    assert!(answers.iter().all(|answer| answer.seen.is_some()) && answers[1].trouble.is_none());
}
