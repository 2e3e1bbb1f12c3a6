//! Sending to a real ntfy, and to a server whose answers are scripted.

use std::time::{Duration, SystemTime};

use reveille_config::WebhookFormat;
use reveille_testkit::{Ntfy, PATIENCE, Webhook};
use reveille_webhooks::{Error, ping};

use crate::post;

const SECRET: &str = "/hook/s3cret-path?sig=t0ken%2Bvalue";

fn send(server: &Webhook) -> Result<(), Error> {
    post(&format!("{}{SECRET}", server.url()), WebhookFormat::Json, "x").send(PATIENCE)
}

#[test]
fn ntfy_shows_a_long_message_as_text_under_its_title_and_its_limit_is_recognised() {
    let ntfy = Ntfy::start(4);
    let send = |format, message: &str| post(&ntfy.url("topic"), format, message).send(PATIENCE);
    let (short, long) = ("[a](b) \\n **c**", "é".repeat(9000));
    send(WebhookFormat::Ntfy, short).unwrap();
    send(WebhookFormat::Ntfy, &long).unwrap();
    let uncut = send(WebhookFormat::Text, &long).unwrap_err().to_string();
    assert!(uncut.contains("400") && uncut.contains("attachments not allowed"), "{uncut}");

    let [first, second] = &ntfy.messages("topic")[..] else { panic!("two were taken") };
    assert_eq!([&first["title"], &first["message"]], ["Reveille on büro", short]);
    assert!(first["content_type"].is_null() && second["attachment"].is_null());
    assert!(second["message"].as_str().unwrap().contains("characters cut"));
    assert_eq!(send(WebhookFormat::Ntfy, short).unwrap_err().wait(), Some(Duration::ZERO));
}

#[test]
fn a_redirect_is_no_delivery_and_is_not_followed() {
    let (server, elsewhere) = (Webhook::start(), Webhook::start());
    for status in [301, 302, 303, 307, 308] {
        server.answer(status, &[("location", &elsewhere.url())], "");
        assert!(matches!(send(&server), Err(Error::Redirected(said)) if said == status));
    }
    assert!(elsewhere.received().is_empty());

    server.answer(301, &[("location", &elsewhere.url())], "");
    ping(&server.url(), PATIENCE).unwrap();
    assert_eq!(elsewhere.received().len(), 1, "a heartbeat has no body to lose");
}

#[test]
fn a_limit_says_how_long_to_wait_in_each_of_its_forms() {
    let server = Webhook::start();
    let wait = |status, header: Option<&str>, body| {
        server.answer(status, &Vec::from_iter(header.map(|value| ("Retry-After", value))), body);
        send(&server).unwrap_err().wait().map(|wait| wait.as_secs_f64())
    };
    assert_eq!(wait(429, Some("30"), ""), Some(30.0));
    assert_eq!(wait(503, Some("7"), ""), Some(7.0));
    assert_eq!(wait(429, None, r#"{"retry_after": 1.5}"#), Some(1.5));
    for nonsense in ["-1", "NaN", "1e99", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
        assert_eq!(wait(429, Some(nonsense), ""), Some(0.0), "{nonsense}");
    }
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(1000));
    assert!((800.0..=1000.0).contains(&wait(429, Some(&date), "").unwrap()));
    assert_eq!(wait(503, None, ""), None);
}

#[test]
fn a_refusal_gives_the_services_reason_and_no_part_of_the_url() {
    let server = Webhook::start();
    for (body, said) in [
        ("no_service", "it answered 404: no_service"),
        (r#"{"message": "Unknown Webhook", "code": 10015}"#, "it answered 404: Unknown Webhook"),
        (r#"{"error": {"message": "bad t0ken+value"}}"#, "it answered 404: bad …"),
        (&format!("Cannot POST {SECRET}\u{1b}"), "it answered 404: Cannot POST /…/…?sig=…\\u{1b}"),
        ("<html>s3cret-path", "it answered 404"),
    ] {
        server.answer(404, &[], body);
        assert_eq!(send(&server).unwrap_err().to_string(), said);
    }
    for url in ["http:///s3cret-path", "http://[s3cret-path", "s3cret-path"] {
        let error = post(url, WebhookFormat::Discord, "x").send(PATIENCE).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("s3cret"), "{error:?}");
    }
}
