//! What each service is sent. A notification quotes agents and trackers, so none of its text may
//! mention anyone, or show a link as something that it is not.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reveille_config::WebhookFormat;
use reveille_core::text::harmless;
use serde_json::{Value, json};

use crate::fit::fit;

/// Slack splits a longer text into several messages.
const SLACK_CHARACTERS: usize = 4000;
const DISCORD_CHARACTERS: usize = 2000;
/// Teams takes 28 KB. This is within that even as UTF-16, with room for what a workflow adds.
const TEAMS_BYTES: usize = 12_000;
/// From 4096 bytes on, ntfy makes an attachment of a message, or refuses it.
const NTFY_BYTES: usize = 4095;
const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;

const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";

pub struct Notification {
    pub title: String,
    pub message: String,
    /// Its item on the web page.
    link: Option<String>,
    pub event: Value,
}

/// One request. It has no `Debug`, because its URL is a secret.
pub struct Post {
    pub url: String,
    pub content_type: &'static str,
    pub body: String,
}

impl Notification {
    /// `event` is in the form that `events --json` prints.
    pub fn new(host: &str, event: Value) -> Self {
        let message = harmless(event["message"].as_str().unwrap_or_default());
        Self { title: format!("Reveille on {host}"), message, link: None, event }
    }

    /// `page` is the web page's address. The link is the message's last line, which no cut reaches.
    pub fn linking_to(mut self, page: &str) -> Self {
        let link = match (self.event["task"].as_str(), self.event["worker"].as_str()) {
            (Some(task), _) => format!("{page}#/tasks/{task}"),
            (None, Some(worker)) => format!("{page}#/workers/{worker}"),
            (None, None) => format!("{page}#/"),
        };
        self.message += &format!("\n{link}");
        self.event["url"] = link.clone().into();
        Self { link: Some(link), ..self }
    }

    pub fn post(&self, url: &str, format: WebhookFormat) -> Post {
        let line = format!("{}: {}", self.title, self.message);
        let (url, content_type, body) = match format {
            WebhookFormat::Json => {
                // Services that copy Slack show this field, and would obey `<!channel>` in it.
                let mut event = self.event.clone();
                event["text"] = escape_markup(&line).into();
                (url.to_owned(), JSON, event.to_string())
            }
            WebhookFormat::Text => (url.to_owned(), TEXT, line),
            WebhookFormat::Slack => (url.to_owned(), JSON, slack(&line).to_string()),
            WebhookFormat::Discord => (discord_url(url), JSON, discord(&line).to_string()),
            WebhookFormat::Teams => {
                let card = |text: &str| teams(&self.title, text, self.link.as_deref()).to_string();
                (url.to_owned(), JSON, fit(&self.message, card, |body| body.len() <= TEAMS_BYTES))
            }
            WebhookFormat::Ntfy => {
                let body = fit(&self.message, str::to_owned, |body| body.len() <= NTFY_BYTES);
                let url = with_parameter(url, "title", &self.title);
                let linked = self.link.as_ref().map(|link| with_parameter(&url, "click", link));
                (linked.unwrap_or(url), TEXT, body)
            }
        };
        Post { url, content_type, body }
    }
}

/// Slack's mentions and links, and the tags of a desktop's notifications, are all made of these.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn slack(text: &str) -> Value {
    let text = fit(text, escape_markup, |text| utf16_length(text) <= SLACK_CHARACTERS);
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

fn discord(text: &str) -> Value {
    let content = fit(text, escape_markdown, |text| utf16_length(text) <= DISCORD_CHARACTERS);
    json!({"content": content, "allowed_mentions": {"parse": []}, "flags": DISCORD_SUPPRESS_EMBEDS})
}

/// Unless it is asked to wait, Discord answers with success even for a message that it then drops.
/// A URL that ends in `/slack` is the same webhook, but has no way to turn mentions off.
fn discord_url(url: &str) -> String {
    let (path, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
    let path = path.strip_suffix("/slack").unwrap_or(path);
    with_parameter(&format!("{path}{query}"), "wait", "true")
}

/// A bare address is left as it is, since a backslash would become part of the link.
fn escape_markdown(text: &str) -> String {
    let is_address = |word: &str| {
        (word.starts_with("https://") || word.starts_with("http://"))
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/?#&=%+,".contains(c))
    };
    let mut escaped = String::with_capacity(text.len());
    for word in text.split_inclusive(char::is_whitespace) {
        let is_left = is_address(word.trim_end());
        for (index, c) in word.char_indices() {
            let is_markup = "\\*_~`|[]<>".contains(c) || index == 0 && "#-".contains(c);
            escaped.extend((is_markup && !is_left).then_some('\\'));
            escaped.push(c);
        }
    }
    escaped
}

/// A `TextBlock` is Markdown, and has no escapes. A `TextRun` is shown as it is.
fn teams(title: &str, text: &str, link: Option<&str>) -> Value {
    let block = |run: Value| json!({"type": "RichTextBlock", "spacing": "None", "inlines": [run]});
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let body: Vec<Value> = [json!({"type": "TextRun", "text": title, "weight": "Bolder"})]
        .into_iter()
        .chain(lines.map(|line| json!({"type": "TextRun", "text": line})))
        .map(block)
        .collect();
    let mut message = json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": body,
            },
        }],
    });
    if let Some(link) = link {
        let open = json!([{"type": "Action.OpenUrl", "title": "Open", "url": link}]);
        message["attachments"][0]["content"]["actions"] = open;
    }
    message
}

/// A value that the user has given the parameter is kept.
fn with_parameter(url: &str, name: &str, value: &str) -> String {
    let url = url.split_once('#').map_or(url, |(url, _)| url);
    let is_it = |pair: &str| pair.split('=').next() == Some(name);
    let joint = match url.split_once('?') {
        Some((_, query)) if query.split('&').any(is_it) => return url.to_owned(),
        Some(_) => '&',
        None => '?',
    };
    format!("{url}{joint}{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
}

/// The services do not say what they count as a character, and this is the most that it could be.
fn utf16_length(text: &str) -> usize {
    text.encode_utf16().count()
}
