//! What a config says about the services that it names.

use super::*;
use crate::WebhookFormat::{self, Discord, Json, Ntfy, Slack, Teams, Text};

fn format_of(keys: &str) -> WebhookFormat {
    parse(&format!("[notify]\n{keys}")).unwrap().notify.webhook.unwrap().1
}

#[test]
fn a_webhooks_service_is_known_by_its_host_unless_the_config_names_it() {
    for (url, format) in [
        ("hooks.slack.com/services/T/B/made-up", Slack),
        ("hooks.slack.com/triggers/T/1/made-up", Json),
        ("discord.com/api/webhooks/1/made-up", Discord),
        ("PTB.Discordapp.com:443/api/webhooks/1/made-up", Discord),
        ("a.1.environment.api.powerplatform.com:443/powerautomate/x?sig=made-up", Teams),
        ("prod-1.westus.logic.azure.com/workflows/x", Teams),
        ("ntfy.sh/topic", Ntfy),
        ("me:made-up@ntfy.example.org/topic", Ntfy),
        ("notdiscord.com/api/webhooks/1", Json),
        ("discord.com.example.org/", Json),
        ("discord.com@example.org/", Json),
        ("example.org?to=https://ntfy.sh/topic", Json),
    ] {
        assert_eq!(format_of(&format!("webhook = 'https://{url}'")), format, "{url}");
    }
    assert_eq!(format_of("webhook = 'https://example.org/t'\nwebhook_format = 'ntfy'"), Ntfy);
    assert_eq!(format_of("webhook = 'https://ntfy.sh/t'\nwebhook_format = 'text'"), Text);
}

#[test]
fn a_format_that_the_first_release_chose_is_chosen_again_and_the_users_is_kept() {
    for (url, saved, now) in [
        ("https://discord.com/api/webhooks/1/made-up", Json, Discord),
        ("https://ntfy.sh/t", Text, Ntfy),
        ("https://ntfy.sh/t", Json, Json),
        ("https://example.org/t", Text, Text),
    ] {
        let mut notify = crate::Notify { webhook: Some((url.into(), saved)), ..Default::default() };
        notify.upgrade_from_first_release();
        assert_eq!(notify.webhook.unwrap().1, now, "{url}");
    }
}
