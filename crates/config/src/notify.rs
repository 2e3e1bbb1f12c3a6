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
}

words! {
    pub enum WebhookFormat {
        Json = "json",
        Text = "text",
    }
}
