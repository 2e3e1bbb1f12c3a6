//! Which fault a Codex error is, from its `codexErrorInfo`.

use reveille_core::observation::Fault;
use serde_json::Value;

use crate::{rpc, text};

pub(super) fn classify(error: &Value) -> Fault {
    let info = &error["codexErrorInfo"];
    let wrapped = info.as_object().and_then(|kinds| kinds.values().next());
    match (text(info), wrapped) {
        ("contextWindowExceeded", _) => Fault::ContextFull,
        ("usageLimitExceeded" | "rateLimitExceeded", _) => Fault::UsageLimit { resets_at: None },
        (
            "apiKeySpendLimitExceeded"
            | "projectSpendLimitExceeded"
            | "organizationSpendLimitExceeded",
            _,
        ) => Fault::NoCredit,
        ("unauthorized", _) => Fault::StaleLogin,
        ("modelNotFound", _) => Fault::UnknownModel,
        ("serverOverloaded" | "internalServerError" | "flexUnavailable", _) => Fault::Overloaded,
        // A connection that failed with no status never reached the API.
        (_, Some(failure)) => match failure.get("httpStatusCode") {
            Some(status) => status.as_i64().map_or(Fault::Overloaded, rpc::fault_of_status),
            None => Fault::Other,
        },
        (_, None) if text(&error["message"]).starts_with("Missing environment variable") => {
            Fault::NoCredential
        }
        (_, None) => Fault::Other,
    }
}
