//! `[notify]`.

use std::time::Duration;

use reveille_core::settings::Route;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::Place;
use crate::value::{CommandLine, OneOf, PageUrl, Span, Url};
use crate::{Config, Notify, WebhookFormat};

const HEARTBEAT_EVERY: Duration = Duration::from_secs(30);

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct NotifyTable {
    /// Who is named when only a person can help.
    owner: Option<String>,
    /// A program that is run with the event as JSON on stdin. Exit 0 means delivered.
    command: Option<CommandLine>,
    /// A URL to POST to.
    webhook: Option<Url>,
    /// What is posted. By default, what the service at that URL wants, or else the event as JSON.
    #[schemars(with = "Option<OneOf<WebhookFormat>>")]
    webhook_format: Option<WebhookFormat>,
    /// Whether to show notifications on this machine's desktop.
    #[serde(default)]
    desktop: bool,
    /// The address at which you reach `reveille web`. Each notification then links to its item there.
    page_url: Option<PageUrl>,
    /// A URL that is fetched only while the fleet is healthy, for a service that alarms on silence.
    heartbeat_url: Option<Url>,
    /// How often `heartbeat_url` is fetched.
    heartbeat_every: Option<Span>,
}

impl NotifyTable {
    pub(super) fn add(&self, table: &Place, config: &mut Config) {
        if let Some(owner) = &self.owner {
            config.settings.owner.clone_from(owner);
        }
        let routes = [
            self.command.is_some().then_some(Route::Command),
            self.webhook.is_some().then_some(Route::Webhook),
            self.desktop.then_some(Route::Desktop),
        ];
        config.settings.routes = routes.into_iter().flatten().collect();
        let every = self.heartbeat_every.map_or(HEARTBEAT_EVERY, Into::into);
        config.notify = Notify {
            command: self.command.as_ref().map(|command| command.words(table)),
            webhook: self.webhook.as_ref().map(|Url(url)| (url.clone(), self.format_for(url))),
            heartbeat: self.heartbeat_url.as_ref().map(|Url(url)| (url.clone(), every)),
            page_url: self.page_url.as_ref().map(|PageUrl(url)| url.clone()),
        };
    }

    fn format_for(&self, url: &str) -> WebhookFormat {
        self.webhook_format.unwrap_or_else(|| WebhookFormat::of(url))
    }
}
