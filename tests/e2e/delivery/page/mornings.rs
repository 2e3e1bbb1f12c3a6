//! Deciding about a night's work.

use super::*;

#[test]
fn a_mornings_work_at_a_desk() {
    do_a_morning(DESKTOP, Link::to, Browser::click);
}

#[test]
fn a_mornings_work_on_a_phone_over_a_link_that_loses_replies_with_double_clicks_and_a_restart() {
    let (orders, sent) = do_a_morning(PHONE, Link::bad_to, Browser::double_click);
    assert_eq!(sent, orders * 3, "each order is to be sent until its reply arrives, and no other");
}

/// Returns how many orders it takes, and how many were sent.
fn do_a_morning(
    width: u32,
    link_to: fn(&Site) -> Link,
    click: fn(&Browser, &str),
) -> (usize, usize) {
    let fleet = reviewed();
    [GREETS, "touch two; reveille done '**Bold** work'", "touch three"]
        .iter()
        .for_each(|text| _ = fleet.add(text));
    add_plain(
        &fleet,
        "test -n \"$REVEILLE_ANSWER\" || reveille ask 'Drop the tables?'; echo $REVEILLE_ANSWER > ~/answer",
    );
    ["5", "6"]
        .iter()
        .for_each(|id| _ = add_plain(&fleet, &format!("echo no network; test $RUN = 2 # {id}")));
    fleet.done(&add_plain(&fleet, "reveille propose 'echo idea >> ~/ideas'"));
    ["1", "2", "3"].iter().for_each(|id| await_review(&fleet, id, 1));
    let site = Site::serve(&fleet);
    let (link, browser) = (link_to(&site), Browser::start(&fleet, width));
    let act = |verb: &str, outcome: &str| {
        settle(&browser);
        browser.evaluate("document.querySelector('.outcome')?.remove()");
        click(&browser, &format!("#do-{verb}"));
        browser.await_text("#outcome", outcome);
    };
    browser.open(&link.url);
    browser.await_text("h1", "7 things need you");
    browser.await_text("#timeline", "idle");
    assert_usable(&browser, width);

    browser.click("#open-4");
    browser.type_in("#view[data-task='4'] #text", "only the logs table");
    act("approve", "“Yes” is done");
    fleet.done("4");
    assert_eq!(home(&fleet, "answer"), "Yes, approved. only the logs table\n");

    browser.click("#next");
    browser.await_text("#checks .green", "3 tests passed");
    browser.await_text(".file .added .string", "helo");
    browser.click(".file[data-path='greeting.py'] .line > button");
    browser.type_in(".note textarea", "Spell it right.");
    browser.type_in("#text", "Nearly.");
    assert_usable(&browser, width);
    act("approve", "sends no message, so nothing was done");
    act("answer", "“Send back” is done");
    await_review(&fleet, "1", 2);
    assert_says(
        &notes(&fleet, "1"),
        &["Nearly.\n\nIn greeting.py, at line 1:\n> print('helo')\nSpell it right."],
    );

    fleet.ok(&["daemon", "restart"]);
    browser.click("#show-changed");
    let news = browser.await_text("#changes:has(#since-last[aria-current])", "hello-2");
    assert!(news.contains("helo") && !news.contains("name.py"), "{news}");
    act("approve", "“Approve” is done");
    fleet.done("1");
    browser.await_text("#about", &format!("landed as {:.12}", resolve(&fleet, "repo", "main")));
    assert_eq!(
        [in_repo(&fleet, "cat greeting.py"), state(&fleet, "2")],
        ["print('hello-2')", "needs-human"]
    );

    browser.click("#next");
    browser.await_text("#result strong", "Bold");
    act("approve", "“Approve” is done");
    fleet.done("2");
    browser.await_text("#about", "landed as");
    browser.click("#more summary");
    browser.await_text("#dependents", "No later task depends on it");
    act("revert", "It is task 9");
    assert_eq!(fleet.finish("9")["state"], "done");
    assert_eq!(files(&fleet, "repo", "main"), "greeting.py name.py shared");

    browser.click("#next");
    browser.type_in("#view[data-task='3'] #text", "Not wanted.");
    act("reject", "“Reject” is done");
    assert_eq!(fleet.finish("3")["result"], "rejected by a person. Not wanted.");

    go(&browser, "#/", "3 things need you");
    browser.click(".cause .all");
    act("retry", "is done for 2 of 2");
    assert!(
        ["5", "6"].iter().all(|id| fleet.finish(id)["state"] == "done" && runs(&fleet, id) == 2)
    );

    browser.click("#open-8");
    browser.await_text("#about", "proposed by w during task 7");
    browser.click("#more summary");
    browser.type_in("#edit textarea", "; echo edited >> ~/ideas");
    act("edit", "“Edit” is done");
    browser.click("#show-changed");
    browser.await_text("h1", "edited");
    act("approve", "“Approve” is done");
    fleet.done("8");
    assert_eq!(home(&fleet, "ideas"), "idea\nedited\n");

    go(&browser, "#/add", "Add a task");
    browser.type_in("#text", "touch added");
    click(&browser, "#do-add");
    browser.type_in("#text", "the next one");
    browser.await_text("#outcome", "It is task 10");
    assert_eq!(browser.evaluate("document.querySelector('#text').value"), "the next one");
    assert_eq!(fleet.json(&["tasks"]).as_array().unwrap().len(), 10);
    assert_eq!(fleet.events("request.refused"), [Value::Null; 0]);
    (11, link.orders())
}

#[test]
fn work_that_changes_after_it_was_read_cannot_be_approved_unread() {
    let fleet = reviewed();
    await_review(&fleet, &fleet.add(GREETS), 1);
    let change = |run| {
        fleet.ok(&["answer", "1", "again"]);
        await_review(&fleet, "1", run);
    };
    let site = Site::serve(&fleet);
    let (link, browser) = (Link::to(&site), Browser::start(&fleet, PHONE));
    browser.open(&format!("{}#/tasks/1", link.url));
    browser.await_text("#diff", "helo");

    // The page hears nothing of the change, and soon says that it may be out of date.
    link.silence(true);
    change(2);
    browser.type_in("#text", "My words.");
    browser.click("#do-reject");
    browser.await_text("#outcome", "has changed since you read it");
    assert_eq!(browser.evaluate("document.querySelector('#text').value"), "My words.");
    browser.type_in("#text", &"\u{e003}".repeat(9));
    settle(&browser);
    browser.click("#do-approve");
    browser.await_text("#outcome", "“Approve” was refused. task 1 has changed");
    let is_in_sight = "(({top, bottom}) => top >= 0 && bottom <= innerHeight)(document.querySelector('.outcome').getBoundingClientRect())";
    browser.until(is_in_sight);
    browser.await_text("#contact", "Out of date");
    assert!(!browser.await_text("#top", "cannot tell").contains("healthy"));

    // It hears of it, and goes on showing what was read.
    link.silence(false);
    browser.await_text("#changed", "has changed since you opened it");
    browser.until("document.querySelector('#contact').hidden");
    assert!(!browser.await_text("#diff", "helo").contains("hello-2"));
    browser.click("#show-changed");
    browser.await_text("#diff", "hello-2");

    // Nor does the list approve any version but the one that was read.
    go(&browser, "#/", "1 thing needs you");
    change(3);
    browser.until("document.querySelector('#task-1[data-changed]')");
    browser.click("#task-1 input");
    browser.click("#do-approve");
    browser.await_text("#outcome", "has changed since you read it");
    assert_eq!([state(&fleet, "1"), files(&fleet, "repo", "main")], ["needs-human", "shared"]);
}

#[test]
fn a_morning_needs_no_pointer_and_a_notifications_link_no_token() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{QUEUES}{NOTIFY}page_url = 'https://fleet.example:8443/night'"));
    [GREETS, "touch two", "touch three"]
        .iter()
        .for_each(|text| await_review(&fleet, &fleet.add(text), 1));
    let link = text(&notified(&fleet, 1)[0]["url"]).to_owned();
    assert_eq!(link, "https://fleet.example:8443/night/#/tasks/1");
    let (site, browser) = (Site::serve(&fleet), Browser::start(&fleet, DESKTOP));
    assert_eq!(site.call("GET", "/api/status", &[("host", "fleet.example:8443")], "").0, 200);
    let link = link.replace("https://fleet.example:8443/night", &site.origin);

    browser.open(&link);
    assert!(!browser.await_text("body", "needs the token once").contains("greeting"));
    assert_usable(&browser, DESKTOP);
    browser.type_in("#token", &format!("{}\n", site.url));
    browser.await_text("#diff", "helo");
    browser.open("about:blank");
    browser.open(&link);
    browser.await_text("#diff", "helo");

    browser.press("", "u");
    browser.await_text("h1", "3 things need you");
    browser.press("", &format!("j{}", Browser::ENTER));
    browser.await_text("#diff", "helo");
    settle(&browser);
    browser.press("", "sTry again.");
    browser.press(Browser::CONTROL, Browser::ENTER);
    await_review(&fleet, "1", 2);
    browser.press("", &format!("{}n", Browser::ESCAPE));
    browser.await_text("#diff", "two");
    settle(&browser);
    browser.press("", "an");
    browser.await_text("#diff", "three");
    settle(&browser);
    browser.press("", &format!("t{}", Browser::ENTER));
    browser.await_text("#asks", "It is yours");
    fleet.sh(&format!("touch {}/by-hand", fleet.ok(&["takeover", "3", "--no-open"])));
    settle(&browser);
    browser.press("", "h");
    browser.press(Browser::CONTROL, Browser::ENTER);

    browser.click("#show-changed");
    browser.await_text("#diff", "by-hand");
    fleet.done("2");
    assert_says(&notes(&fleet, "1"), &["Try again."]);
    assert_eq!((files(&fleet, "repo", "main"), runs(&fleet, "3")), ("shared two".to_owned(), 1));
}
