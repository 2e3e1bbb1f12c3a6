//! Slips of a reader's hand, none of which may decide anything or lose any words.

use super::*;

#[test]
fn a_stray_word_approves_nothing_and_nothing_that_was_typed_is_dropped() {
    let fleet = reviewed();
    await_review(&fleet, &fleet.add(GREETS), 1);
    fleet.done(&add_plain(&fleet, "reveille propose first"));
    let site = Site::serve(&fleet);
    let (link, browser) = (Link::to(&site), Browser::start(&fleet, DESKTOP));
    let press = |verb: &str, outcome: &str| {
        settle(&browser);
        browser.click(&format!("#do-{verb}"));
        browser.await_text("#outcome", outcome);
    };
    let value =
        |selector: &str| browser.evaluate(&format!("document.querySelector({selector:?}).value"));
    browser.open(&link.url);
    browser.await_text("h1", "2 things need you");
    // A link with an old token does not sign the browser out.
    browser.open(&format!("{}x#/tasks/1", link.url));
    browser.await_text("#diff", "helo");

    settle(&browser);
    browser.press("", "blah");
    settle(&browser);
    browser.press("", "rbad");
    assert_eq!((link.orders(), value("#text")), (0, "bad".into()));

    browser.click(".line > button");
    browser.type_in(".note textarea", "Spell it right.");
    go(&browser, "#/", "2 things need you");
    browser.click("#task-1 input");
    go(&browser, "#/tasks/3", "first");
    browser.back();
    browser.await_text("#picked", "1 picked");
    press("approve", "Task 1: it has notes on lines");

    go(&browser, "#/tasks/3", "first");
    browser.click("#more summary");
    browser.type_in("#edit textarea", " and second");
    press("approve", "You have changed its text");
    browser.click("#more summary");
    press("edit", "“Edit” is done");
    browser.click("#show-changed");
    browser.await_text("h1", "first and second");
    assert_eq!((link.orders(), state(&fleet, "3")), (1, "proposed".to_owned()));

    // The page is closed while its message cannot get through.
    go(&browser, "#/tasks/1", "print");
    browser.evaluate("window.fetch = () => Promise.reject()");
    press("answer", "is not yet confirmed");
    assert_eq!(value("#text"), "");
    browser.open("about:blank");
    browser.open(&format!("{}#/tasks/1", link.url));
    browser.await_text(
        "#outcome",
        "The page was closed before this was confirmed: “Send back” for task 1",
    );
    assert_eq!((value("#text"), state(&fleet, "1")), ("bad".into(), "needs-human".to_owned()));
}
