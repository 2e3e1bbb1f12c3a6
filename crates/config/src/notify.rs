//! How a person is reached.

use std::time::Duration;

use reveille_core::words;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notify {
    pub command: Option<Vec<String>>,
    pub webhook: Option<(String, WebhookFormat)>,
    /// The URL, and how often to ping it.
    pub heartbeat: Option<(String, Duration)>,
    /// Where a person reaches the web page. It ends in a slash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_url: Option<String>,
}

words! {
    pub enum WebhookFormat {
        Json = "json",
        Text = "text",
        Slack = "slack",
        Discord = "discord",
        Teams = "teams",
        Ntfy = "ntfy",
    }
}

impl WebhookFormat {
    /// What the service at `url` wants, as far as its address tells.
    pub(crate) fn of(url: &str) -> Self {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let host = authority.rsplit('@').next().unwrap_or_default();
        let host = host.split(':').next().unwrap_or_default().to_ascii_lowercase();
        let is_in = |domains: &[&str]| {
            domains.iter().any(|domain| host == *domain || host.ends_with(&format!(".{domain}")))
        };
        // Slack's other paths start a workflow, which takes whatever fields its author chose.
        if is_in(&["hooks.slack.com", "hooks.slack-gov.com"]) && path.starts_with("/services/") {
            Self::Slack
        } else if is_in(&["discord.com", "discordapp.com"]) {
            Self::Discord
        } else if is_in(&["api.powerplatform.com", "logic.azure.com", "webhook.office.com"]) {
            Self::Teams
        } else if host.starts_with("ntfy.") {
            Self::Ntfy
        } else {
            Self::Json
        }
    }
}

impl Notify {
    /// The name in [`Self::page_url`], without any port.
    pub fn page_host(&self) -> Option<&str> {
        self.page_url.as_ref()?.split('/').nth(2)?.split(':').next()
    }

    /// For a config that release 0.1.0 saved. That knew no service but ntfy, and wrote its own
    /// default down as if the user had chosen it.
    pub fn upgrade_from_first_release(&mut self) {
        let Some((url, format)) = &mut self.webhook else { return };
        let default =
            if url.contains("://ntfy.") { WebhookFormat::Text } else { WebhookFormat::Json };
        if *format == default {
            *format = WebhookFormat::of(url);
        }
    }
}
