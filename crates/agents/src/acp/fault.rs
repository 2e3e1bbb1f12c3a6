//! Which fault an error is. The protocol has a code only for a missing login, so this goes by the
//! HTTP status where an agent passes that on, and otherwise by the words of the API's own error.

use reveille_core::observation::Fault;
use serde_json::Value;

use crate::{rpc, text};

const AUTH_REQUIRED: i64 = -32000;

/// In lower case. The first that matches wins.
const WORDINGS: [(Fault, &[&str]); 7] = [
    (
        Fault::ContextFull,
        &[
            "contextoverflow",
            "prompt is too long",
            "context window",
            "context length",
            "input token count",
        ],
    ),
    (
        Fault::NoCredit,
        &["credit balance", "insufficient_quota", "insufficient balance", "payment required"],
    ),
    (Fault::NoCredential, &["api key is missing", "providerautherror"]),
    (
        Fault::StaleLogin,
        &[
            "unauthorized",
            "forbidden",
            "invalid x-api-key",
            "api key not valid",
            "api key expired",
            "invalid api key",
            "incorrect api key",
            "request not allowed",
            "token has expired",
        ],
    ),
    (
        Fault::UsageLimit { resets_at: None },
        &["rate limit", "usage limit", "too many requests", "quota"],
    ),
    (
        Fault::UnknownModel,
        &["model: ", "model not found", "modelnotfound", "is not found for api version"],
    ),
    (
        Fault::Overloaded,
        &[
            "overloaded",
            "service unavailable",
            "internal server error",
            "bad gateway",
            "cannot connect",
            "fetch failed",
            "socket",
        ],
    ),
];

pub(super) fn classify(error: &Value) -> Fault {
    let by_status = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => Fault::NoCredential,
        code => code.map_or(Fault::Other, rpc::fault_of_status),
    };
    match (by_status, by_wording(&format!("{} {}", text(&error["message"]), error["data"]))) {
        // Gemini CLI gives 500 for whatever has no status of its own.
        (Fault::Other, by_wording)
        | (
            Fault::Overloaded,
            by_wording @ (Fault::ContextFull | Fault::UsageLimit { .. } | Fault::UnknownModel),
        ) => by_wording,
        (by_status, _) => by_status,
    }
}

pub(super) fn by_wording(message: &str) -> Fault {
    let message = message.to_lowercase();
    let found =
        WORDINGS.iter().find(|(_, phrases)| phrases.iter().any(|phrase| message.contains(phrase)));
    found.map_or(Fault::Other, |(fault, _)| *fault)
}
