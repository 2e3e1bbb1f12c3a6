//! Finding, reading and watching.

use reveille_testkit::Fault;
use serde_json::json;

use super::*;

const MARKUP: &str =
    "<img src=x onerror=\"document.title='pwned'\"><script>document.title='pwned'</script>";

#[test]
fn any_task_is_found_and_back_returns_to_the_search_and_a_redraw_takes_nothing() {
    let fleet = reviewed();
    ["false # the first", "false # the second"]
        .iter()
        .for_each(|text| _ = fleet.finish(&add_plain(&fleet, text)));
    let running = fleet.add("echo early > early; gate first; echo later > later; gate second");
    fleet.write("many", "{\"text\": \"true\", \"queue\": \"plain\"}\n".repeat(200));
    await_gate(&fleet, "first");
    fleet.ok(&["add", "--from", "many"]);
    let (site, browser) = (Site::serve(&fleet), Browser::start(&fleet, PHONE));
    browser.open(&format!("{}#/tasks", site.url));
    browser.await_text("#found", "#203");

    browser.type_in("#state", "failed");
    browser.await_text("#found", "the first");
    browser.type_in("#q", "SECOND");
    browser.until("document.querySelectorAll('.row').length == 1");
    assert_usable(&browser, PHONE);
    browser.click("#open-2");
    browser.await_text("#result", "Why it failed");
    browser.back();
    browser.await_text("#found", "the second");
    assert_eq!(
        browser.evaluate("[location.search, location.hash, q.value]"),
        json!(["", "#/tasks?q=SECOND&state=failed", "SECOND"])
    );

    go(&browser, "#/tasks", "Tasks");
    browser.await_text("#found", "#203");
    // A new task pushes each row down, between the press and the release.
    browser.click_slowly("#open-203", || {
        add_plain(&fleet, "true");
        browser.evaluate("dispatchEvent(new Event('hashchange'))");
        browser.evaluate("new Promise((resolve) => setTimeout(resolve, 700))");
    });
    browser.await_text("h1", "#203");

    go(&browser, &format!("#/tasks/{running}"), "early");
    browser.await_text("#diff", "early");
    browser.type_in("#text", "half a thou");
    open_gate(&fleet, "first");
    browser.await_text("#diff", "later");
    browser.press("", "ght");
    assert_eq!(
        browser.evaluate("[document.activeElement.id, text.value]"),
        json!(["text", "half a thought"])
    );

    go(&browser, "#/tasks?state=sleepy", "This cannot be shown");
    browser.await_text("main", "there is no such state");
}

#[test]
fn markup_stays_text_and_nothing_long_is_cut_without_a_word() {
    let fleet = reviewed();
    fleet.write(
        "markup",
        format!("{MARKUP} [link](http://127.0.0.1:1/) ![picture](http://127.0.0.1:1/)"),
    );
    let markup = fleet.path("markup").display().to_string();
    let script = format!(
        "# {MARKUP}\ntee a.html '<b>name' < {markup}; seq 200000 > long; touch z-last; reveille done - < {markup}"
    );
    await_review(&fleet, &fleet.add(&script), 1);
    let question = format!("{}{MARKUP}", "Some words. ".repeat(500));
    fleet.write("question", &question);
    fleet.await_task(&add_plain(&fleet, "reveille ask - < question"), "needs-human");
    let (site, browser) = (Site::serve(&fleet), Browser::start(&fleet, DESKTOP));
    let assert_inert = || {
        let found = "document.querySelectorAll('img, body script, #app b, a[href^=http]').length";
        assert_eq!(
            browser.evaluate(&format!("[{found}, document.title == 'pwned']")),
            json!([0, false])
        );
    };

    browser.open(&site.url);
    browser.await_text("#held", MARKUP);
    assert_inert();
    go(&browser, "#/tasks/2", "reveille ask");
    browser.await_text("#asks", &question);
    go(&browser, "#/tasks/1", MARKUP);
    browser.click("#talk summary");
    ["#result", "#conversation", ".file[data-path='a.html']"]
        .iter()
        .for_each(|part| _ = browser.await_text(part, MARKUP));
    assert_says(&browser.await_text("#diff", "z-last"), &["<b>name", "+200000"]);
    assert_inert();

    browser.click(".file[data-path=long] summary");
    browser.await_text(".file[data-path=long]", "199601 more lines");
    browser.evaluate("document.querySelector('.next').scrollIntoView()");
    browser.until("document.querySelector('[data-line=\"line 799\"]')");
    let (status, whole) = site.call("GET", "/api/tasks/1/diff", &[], "");
    assert!(status == 200 && whole.ends_with(r#"\n  long\n  z-last]""#));
    assert_eq!(site.call("GET", "/view/tasks/1/diff?commits=--output=x..y", &[], "").0, 400);
}

#[test]
fn a_limit_is_explained_in_the_readers_time_and_a_dead_daemon_looks_dead() {
    let fleet = with_subscription();
    fleet.up(CLAUDE);
    let site = Site::serve(&fleet);
    let (link, browser) = (Link::to(&site), Browser::start(&fleet, PHONE));
    browser.emulate("setTimezoneOverride", json!({"timezoneId": "Asia/Tokyo"}));
    browser.open(&format!("{}#/fleet", link.url));
    let reset = epoch_in(600);
    fleet.model.fail(Fault::UsageLimit { reset: Some(reset) });
    fleet.add("[[done after the limit]]");

    browser.await_text("#lane-w", "rate-limited");
    browser.await_text("#verdict", "NOT healthy");
    let in_tokyo = fleet.sh(&format!("date -u -d @{} +%H:%M:%S", reset + 9 * 3600));
    // The agent's own words stay as it said them.
    assert!(!browser.await_text("#accounts", &in_tokyo).replace("(UTC)", "").contains("UTC"));
    assert_usable(&browser, PHONE);
    browser.click("#lane-w > a");
    browser.await_text("#why", "rate-limited");
    browser.click("#do-resume");
    fleet.await_events("account.closed", 2);
    fleet.await_worker("w", "rate-limited");
    go(&browser, "#/fleet", "Fleet");
    browser.until("document.querySelectorAll('.hold').length == 1");
    browser.evaluate("document.querySelector('.hold').focus()");
    browser.press("", Browser::ENTER);
    browser.await_text("#ending", "It still holds");
    fleet.model.recover();
    fleet.ok(&["resume", "w"]);
    browser.await_text("#ending", "Ended by a person");
    browser.await_text("main", "account.opened");

    fleet.done("1");
    fleet.ok(&["stop", "w"]);
    go(&browser, "#/workers/w", "w");
    browser.await_text("#about", "stopped");
    assert_eq!(browser.await_text("#orders", "Start"), "Start");
    assert_usable(&browser, PHONE);
    browser.click("#do-start");
    fleet.add(&format!("[[sh {WAITS}]]"));
    fleet.await_file("tool");

    go(&browser, "#/fleet", "Fleet");
    browser.await_text("#lane-w", "working");
    fleet.crash();
    browser.await_text("#down", "The daemon is not running");
    assert!(!browser.await_text("#lane-w", "unknown").contains("working"));
    let (began, before) = (std::time::Instant::now(), link.requests());
    until("it has asked eight more times", || link.requests() >= before + 8);
    assert!(began.elapsed() > Duration::from_secs(4), "it asks too often");
}
