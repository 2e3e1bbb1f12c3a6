//! A source against the loopback GitHub. Those for beads need the real `bd`, and are end to end.
#![allow(clippy::unwrap_used)]

use std::time::SystemTime;

use reveille_config::Tracker;
use reveille_core::source::{Listing, Settled, Settlement, Synced, Upkeep, is_holder};
use reveille_core::{Timestamp, WorkerName};
use reveille_testkit::{GitHub, Scripted};
use reveille_trackers::{ClaimRequest, Poller, Unclaimable};
use serde_json::{Value, json};

const ISSUES: &str = "/repos/acme/app/issues";

struct Bench {
    github: GitHub,
    tracker: Tracker,
    poller: Poller,
}

impl Bench {
    fn new() -> Self {
        Self::of("acme/app")
    }

    /// It has one issue, which is ready.
    fn of(repo: &str) -> Self {
        let github = GitHub::start();
        github.open("first", "ok", &[]);
        let tracker = json!({
            "kind": {"github": {"api": github.url(), "repo": repo}}, "label": "ok",
            "env": {"file": null, "inline": [["GH_TOKEN", GitHub::TOKEN]]},
        });
        Self {
            github,
            tracker: serde_json::from_value(tracker).unwrap(),
            poller: Poller::default(),
        }
    }

    fn sync(&mut self, settlements: Vec<Settlement>) -> Synced {
        self.poller.sync(&self.tracker, &Upkeep { settlements, renewals: Vec::new() })
    }

    fn list(&mut self) -> Listing {
        let Synced { listing, outage, .. } = self.sync(Vec::new());
        assert_eq!(outage, None);
        listing.unwrap()
    }

    fn ready(&mut self) -> Vec<String> {
        self.list().ready.into_iter().map(|item| item.id).collect()
    }

    fn try_claim(
        &self,
        id: &str,
        worker: &str,
        text: Option<u64>,
    ) -> reveille_trackers::Result<Result<(), Unclaimable>> {
        let request = ClaimRequest { id, worker: &worker.into(), claimants: &["w".into()], text };
        reveille_trackers::open(&self.tracker).unwrap().claim(&request)
    }

    fn claim(&self, id: &str) -> Result<(), Unclaimable> {
        self.try_claim(id, "w", None).unwrap()
    }

    /// Settles the first issue's claim, for a task that is done.
    fn close(&mut self) -> Synced {
        let holder = self.list().claims.remove(0).holder;
        let (id, comment, finished_at) = ("1".into(), "It is done.".into(), Timestamp::default());
        self.sync(vec![Settlement { id, holder, close: true, comment, finished_at }])
    }

    fn script(
        &self,
        request: &str,
        status: u16,
        header: Option<(&'static str, &str)>,
        message: &'static str,
    ) {
        let header = header.map(|(name, value)| (name, value.to_owned()));
        let scripted = Scripted { request: request.to_owned(), status, header, message };
        self.github.state().scripted.push(scripted);
    }

    /// The first issue's state, and how many comments and labels it has.
    fn first(&self) -> (String, usize, usize) {
        let issue = self.github.issue(1);
        let count = |field: &str| issue[field].as_array().unwrap().len();
        (issue["state"].as_str().unwrap().to_owned(), count("comments"), count("labels"))
    }

    /// How many requests have counted towards the allowance since this was last asked.
    fn charged(&self) -> usize {
        self.github.state().requests.drain(..).filter(|(_, is_charged)| *is_charged).count()
    }
}

fn outcome(synced: &Synced) -> &Settled {
    assert_eq!(synced.outage, None);
    &synced.settled[0].1
}

fn by_outsider() -> [(&'static str, Value); 1] {
    [("user", json!({"login": "passer-by"}))]
}

#[test]
fn an_issue_waits_for_its_open_blockers_and_its_open_sub_issues() {
    let mut bench = Bench::new();
    let blockers =
        |open| ("issue_dependencies_summary", json!({"blocked_by": open, "total_blocked_by": 2}));
    let parts = |completed| ("sub_issues_summary", json!({"total": 2, "completed": completed}));
    for summary in [blockers(1), blockers(0), parts(1), parts(2)] {
        bench.github.open("more", "ok", &[summary]);
    }

    assert_eq!(bench.ready(), ["1", "3", "5"]);
    for id in ["2", "4"] {
        assert_eq!(bench.claim(id), Err(Unclaimable::NotReady { item: format!("#{id}") }));
    }
}

#[test]
fn an_edit_by_an_author_who_may_not_write_needs_the_label_again() {
    let mut bench = Bench::new();
    (0..3).for_each(|_| bench.github.open("harmless", "ok", &by_outsider()));
    // This one is edited before Reveille has ever seen it.
    bench.github.edit(2, "body", "harmful");
    assert_eq!(bench.ready(), ["1", "3", "4"]);

    bench.github.edit(1, "body", "by the owner");
    bench.github.edit(3, "title", "harmful");
    assert_eq!(bench.claim("3"), Err(Unclaimable::NotReady { item: "#3".into() }));
    let Listing { ready, unapproved, .. } = bench.list();
    assert!(ready.len() == 2 && ready[0].text.contains("by the owner"), "{ready:?}");
    assert_eq!(Vec::from_iter(unapproved.iter().map(|its| &its.id)), ["2", "3"]);

    bench.github.relabel(3, "ok");
    assert_eq!(bench.ready(), ["1", "3", "4"]);
}

#[test]
fn an_outsiders_issue_whose_edits_cannot_be_read_is_not_run_and_stops_no_other() {
    let mut bench = Bench::new();
    bench.github.open("harmless", "ok", &by_outsider());
    bench.script("POST /graphql", 403, None, "Resource not accessible");

    let Listing { ready, unapproved, .. } = bench.list();

    assert!(ready.len() == 1 && unapproved[0].why.contains("not accessible"), "{unapproved:?}");
    assert_eq!(bench.ready(), ["1", "2"]);
}

#[test]
fn an_issue_is_not_claimed_for_a_task_that_has_its_old_text() {
    let mut bench = Bench::new();
    let old = bench.list().ready[0].version().text;
    bench.github.edit(1, "body", "Leave the logs.");
    let new = bench.list().ready[0].version().text;

    let [with_old, with_new] =
        [old, new].map(|text| bench.try_claim("1", "w", Some(text)).unwrap());

    assert_eq!((with_old, with_new), (Err(Unclaimable::Edited { item: "#1".into() }), Ok(())));
}

#[test]
fn a_settlement_that_fails_at_any_step_is_finished_later_with_one_comment() {
    std::thread::scope(|scope| {
        for (method, part) in [("PATCH", ""), ("POST", "/comments"), ("DELETE", "/labels")] {
            scope.spawn(move || {
                let mut bench = Bench::new();
                bench.claim("1").unwrap();
                bench.script(&format!("{method} {ISSUES}/1{part}"), 502, None, "Bad Gateway");

                let failed = bench.close();

                assert!(failed.outage.is_some() && failed.listing.is_some(), "{failed:?}");
                assert_eq!(outcome(&bench.close()), &Settled::Closed);
                assert_eq!(bench.first(), ("closed".into(), 1, 1), "{method}");
            });
        }
    });
}

#[test]
fn a_close_that_is_refused_is_no_outage_and_leaves_no_comment() {
    let mut bench = Bench::new();
    bench.claim("1").unwrap();
    bench.script("PATCH", 403, None, "Repository was archived");

    let synced = bench.close();

    assert!(matches!(outcome(&synced), Settled::Refused(why) if why.contains("archived")));
    assert_eq!(bench.first(), ("open".into(), 0, 3));
}

#[test]
fn an_issue_that_is_reopened_under_a_claim_stays_open_until_its_next_task_is_done() {
    let mut bench = Bench::new();
    bench.claim("1").unwrap();
    bench.github.set_state(1, "closed");
    bench.github.set_state(1, "open");

    assert_eq!(outcome(&bench.close()), &Settled::Reopened);
    assert_eq!((bench.first(), bench.ready().len()), (("open".into(), 1, 1), 1));

    bench.claim("1").unwrap();
    assert_eq!(outcome(&bench.close()), &Settled::Closed);
    assert_eq!(bench.first().0, "closed");
}

#[test]
fn a_limit_ends_the_round_at_once_and_one_with_no_end_is_waited_out_for_longer_each_time() {
    let mut bench = Bench::new();
    bench.claim("1").unwrap();
    let mut minutes_after = |header| {
        bench.script("PATCH", 403, header, "You have exceeded a secondary rate limit");
        let until = bench.close().outage.unwrap().until.unwrap();
        assert!(bench.github.state().requests.last().unwrap().0.starts_with("PATCH"));
        until.since(SystemTime::now().into()).as_secs().div_ceil(60)
    };

    let waits = [None, None, None, Some(("retry-after", "1800"))].map(&mut minutes_after);

    assert_eq!(waits, [1, 2, 4, 30]);
}

#[test]
fn a_listing_that_finds_nothing_new_costs_none_of_the_allowance() {
    let mut bench = Bench::new();
    bench.github.open("second", "ok", &by_outsider());
    let first = bench.list();
    assert!(bench.charged() > 0);

    assert_eq!((bench.list(), bench.charged()), (first, 0));

    bench.github.open("third", "ok", &[]);
    assert_eq!((bench.ready().len(), bench.charged()), (3, 1));
}

#[test]
fn a_repository_that_has_been_renamed_is_both_read_and_changed() {
    let mut bench = Bench::of("acme/old-name");
    let moved = format!("{}{ISSUES}/1/labels/reveille:claimed", bench.github.url());
    bench.script(
        &format!("DELETE {ISSUES}/1/labels/reveille%3Acl"),
        301,
        Some(("location", &moved)),
        "",
    );

    bench.claim("1").unwrap();

    assert_eq!(outcome(&bench.close()), &Settled::Closed);
    assert_eq!(bench.first(), ("closed".into(), 1, 1));
    assert!(bench.github.state().scripted.is_empty());
}

#[test]
fn a_redirect_to_another_host_gets_neither_the_token_nor_a_change() {
    let (mut bench, other) = (Bench::new(), GitHub::start());
    let elsewhere = format!("{}{ISSUES}", other.url());

    bench.script("POST", 307, Some(("location", &elsewhere)), "Moved");
    assert!(bench.try_claim("1", "w", None).unwrap_err().to_string().contains("307"));
    assert_eq!(other.state().requests, []);

    // The other server would take the same token, if it were sent.
    bench.script("GET", 301, Some(("location", &elsewhere)), "Moved");
    assert!(bench.sync(Vec::new()).outage.unwrap().why.contains("Bad credentials"));
}

#[test]
fn an_issue_that_has_been_transferred_is_not_taken_for_the_one_with_its_new_number() {
    let bench = Bench::new();
    bench.script(&format!("GET {ISSUES}/7"), 301, Some(("location", &format!("{ISSUES}/1"))), "");

    assert_eq!(bench.claim("7"), Err(Unclaimable::Closed { item: "#7".into() }));
    assert_eq!(bench.first().2, 1);
}

#[test]
fn a_worker_with_a_long_name_gets_a_label_that_fits_and_is_its_own() {
    let mut bench = Bench::new();
    let [one, twin] =
        [1, 2].map(|number| WorkerName::from(&*format!("{}-{number}", "w".repeat(45))));
    bench.claim("1").unwrap();

    bench.try_claim("1", one.as_str(), None).unwrap().unwrap();

    let claims = bench.list().claims;
    assert_eq!(claims.len(), 1);
    assert!(is_holder(&claims[0].holder, &one) && !is_holder(&claims[0].holder, &twin));
    assert_eq!(outcome(&bench.close()), &Settled::Closed);
    assert_eq!(bench.first().2, 1);
}

#[test]
fn issues_are_listed_past_page_100_and_a_full_last_page_may_gain_a_next() {
    let mut bench = Bench::new();
    // Pull requests are listed with issues, and are cheaper here, as nobody is asked about them.
    (2..10_100).for_each(|_| {
        bench.github.open("", "ok", &[("pull_request", json!({})), ("events", json!([]))])
    });
    bench.github.open("last of page 101", "ok", &[]);
    assert_eq!(bench.ready(), ["1", "10100"]);

    bench.github.open("first of page 102", "ok", &[]);
    assert_eq!(bench.ready(), ["1", "10100", "10101"]);
}
