//! The web page in real Chromium, against a live fleet. What it does is judged by git and the store.

mod following;
mod mornings;
mod slips;

use reveille_testkit::{Browser, Link, Site};

use super::morning::{GREETS, await_review};
use super::*;

const PHONE: u32 = 375;
const DESKTOP: u32 = 1280;
/// Work in `default` waits for a review, and `plain` has no repository.
const QUEUES: &str = "queues = ['default', 'plain']\npark_after = '0s'\n[queue.plain]\nmax_attempts = 1\n[queue.default]\nrepo = 'repo'\nland = 'merge'\nreview = true\nverify = 'printf \"\\033[32m3 tests passed\\033[0m\"'\n";

fn reviewed() -> Sandbox {
    let fleet = project();
    fleet.up(&format!("{WORKER}{QUEUES}"));
    fleet
}

#[track_caller]
fn add_plain(fleet: &Sandbox, text: &str) -> String {
    fleet.ok(&["add", "--queue", "plain", text])
}

fn state(fleet: &Sandbox, id: &str) -> String {
    text(&fleet.json(&["show", id])["state"]).to_owned()
}

/// Follows a link within the page, and waits for a heading.
#[track_caller]
fn go(browser: &Browser, address: &str, heading: &str) {
    browser.evaluate(&format!("location.hash = {address:?}"));
    browser.await_text("h1", heading);
}

/// Waits until the page would take an order.
fn settle(browser: &Browser) {
    browser.until("!document.querySelector('[aria-busy], [inert], [data-settling]')");
}

#[track_caller]
fn assert_usable(browser: &Browser, width: u32) {
    assert_eq!(browser.accessibility_faults(), [""; 0]);
    assert!(
        browser.evaluate("document.documentElement.scrollWidth").as_u64() <= Some(width.into())
    );
}
