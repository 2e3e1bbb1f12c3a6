//! Each service's body, against the form and the limits that its documentation gives.

use reveille_config::WebhookFormat::{self, Discord, Json, Ntfy, Slack, Teams, Text};
use reveille_webhooks::Notification;
use serde_json::{Value, json};

use crate::post;

const URL: &str = "https://example.org/hook";
const MARKUP: &str =
    "<!channel> @everyone <@1> [bank](https://example.org) & *so*\n# see https://example.org/a_b";

fn body(format: WebhookFormat, message: &str) -> Value {
    serde_json::from_str(&post(URL, format, message).body).unwrap()
}

#[test]
fn any_other_url_gets_what_the_first_release_sent_however_long() {
    let long = "x".repeat(50_000);
    let text = format!("Reveille on büro: &lt;a&gt;{long}");
    let message = format!("<a>{long}");
    assert_eq!(body(Json, &message), json!({"seq": 7, "message": message, "text": text}));
    assert_eq!(post(URL, Text, &message).body, format!("Reveille on büro: {message}"));
}

#[test]
fn slack_gets_text_with_no_mention_or_link_markup() {
    let text = "Reveille on büro: &lt;!channel&gt; @everyone &lt;@1&gt; [bank](https://example.org) &amp; *so*\n# see https://example.org/a_b";
    assert_eq!(
        body(Slack, MARKUP),
        json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
    );
}

#[test]
fn discord_gets_content_that_mentions_nobody_and_is_asked_to_confirm_it() {
    let content = "Reveille on büro: \\<!channel\\> @everyone \\<@1\\> \\[bank\\](https://example.org) & \\*so\\*\n\\# see https://example.org/a_b";
    assert_eq!(
        body(Discord, MARKUP),
        json!({"content": content, "allowed_mentions": {"parse": []}, "flags": 4})
    );
    let hidden = body(Discord, "\\[a](b) https://a/[b](c)");
    assert_eq!(hidden["content"], r"Reveille on büro: \\\[a\](b) https://a/\[b\](c)");
    for (end, sent) in [
        ("", "?wait=true"),
        ("/slack?thread_id=1", "?thread_id=1&wait=true"),
        ("?wait=false", "?wait=false"),
    ] {
        assert_eq!(post(&format!("{URL}{end}"), Discord, "x").url, format!("{URL}{sent}"));
    }
}

#[test]
fn teams_gets_an_adaptive_card_in_which_nothing_is_markdown() {
    let message = body(Teams, MARKUP);
    let [attachment] = &message["attachments"].as_array().unwrap()[..] else { panic!("{message}") };
    assert_eq!(
        [&message["type"], &attachment["contentType"], &attachment["content"]["type"]],
        ["message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"]
    );
    let line = |block: &Value| {
        assert_eq!([&block["type"], &block["inlines"][0]["type"]], ["RichTextBlock", "TextRun"]);
        block["inlines"][0]["text"].as_str().unwrap().to_owned()
    };
    let lines: Vec<_> =
        attachment["content"]["body"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(lines.join("\n"), format!("Reveille on büro\n{MARKUP}"));
}

#[test]
fn a_long_text_fills_the_limit_keeps_both_its_ends_and_says_that_it_was_cut() {
    for filler in ["x", "<", "*", "😀", "\"a\n"] {
        let message = format!("It failed. {}\nFix: retry", filler.repeat(15_000));
        for (format, field, limit) in [
            (Slack, "text", 4000),
            (Discord, "content", 2000),
            (Teams, "", 12_000),
            (Ntfy, "", 4095),
        ] {
            let sent = post(URL, format, &message).body;
            let size = match field {
                "" => sent.len(),
                _ => body(format, &message)[field].as_str().unwrap().encode_utf16().count(),
            };
            assert!((limit * 9 / 10..=limit).contains(&size), "{format} {filler:?}: {size}");
            let parts = ["It failed.", "characters cut", "Fix: retry"];
            assert!(parts.iter().all(|part| sent.contains(part)), "{sent}");
        }
    }
}

#[test]
fn a_text_is_cut_only_past_the_limit_and_the_mark_counts_what_is_gone() {
    let (fits, over) = ("x".repeat(4095), "x".repeat(4096));
    assert_eq!(post(URL, Ntfy, &fits).body, fits);
    let cut = post(URL, Ntfy, &over).body;
    assert!(cut.contains(&format!("(… {} characters cut …)", 4096 - cut.matches('x').count())));
}

#[test]
fn a_link_to_the_item_outlasts_any_cut() {
    const LINK: &str = "https://fleet.example/r/#/tasks/7";
    let post = |format, event| {
        Notification::new("h", event).linking_to("https://fleet.example/r/").post(URL, format)
    };
    let long = json!({"task": "7", "worker": "w", "message": "x".repeat(50_000)});
    for format in [Slack, Discord, Teams, Ntfy, Text, Json] {
        assert!(post(format, long.clone()).body.contains(LINK), "{format}");
    }
    assert!(
        post(Ntfy, long.clone())
            .url
            .ends_with("&click=https%3A%2F%2Ffleet%2Eexample%2Fr%2F%23%2Ftasks%2F7")
    );
    assert!(post(Teams, long).body.contains(&format!(r#""url":"{LINK}""#)));
    assert!(post(Text, json!({"worker": "w"})).body.ends_with("/r/#/workers/w"));
    assert!(post(Text, json!({})).body.ends_with("/r/#/"));
}
