//! What is posted, and what is made of the answer.
#![allow(clippy::unwrap_used)]

mod answers;
mod bodies;

use reveille_config::WebhookFormat;
use reveille_webhooks::{Notification, Post};
use serde_json::json;

fn post(url: &str, format: WebhookFormat, message: &str) -> Post {
    Notification::new("büro", json!({"seq": 7, "message": message})).post(url, format)
}
