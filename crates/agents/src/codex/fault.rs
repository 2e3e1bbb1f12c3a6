//! Which fault a Codex error is: by its `codexErrorInfo`, and where that does not say, by the API's
//! own status and words.

use reveille_core::observation::Fault;
use serde_json::Value;

use crate::{api_error, text};

pub(super) fn classify(error: &Value) -> Fault {
    let info = &error["codexErrorInfo"];
    let failure = info.as_object().and_then(|kinds| kinds.values().next());
    let status = failure.and_then(|failure| failure.get("httpStatusCode"));
    let by_api = |status| api_error::classify(status, words(error));
    match text(info) {
        "contextWindowExceeded" => Fault::ContextFull,
        // The first is also its name for an empty balance, and for one model's limit.
        "usageLimitExceeded" | "rateLimitExceeded" => by_api(Some(429)),
        "apiKeySpendLimitExceeded"
        | "projectSpendLimitExceeded"
        | "organizationSpendLimitExceeded" => Fault::NoCredit,
        "unauthorized" => Fault::StaleLogin,
        "modelNotFound" => Fault::UnknownModel,
        "cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" | "inferenceHookDenied" => {
            Fault::Refused
        }
        "serverOverloaded"
        | "internalServerError"
        | "flexUnavailable"
        | "policyCapacityUnavailable" => Fault::Overloaded,
        _ => match (status, by_api(status.and_then(Value::as_i64))) {
            // A connection that failed with no status never reached the API, or was cut off.
            (Some(Value::Null), Fault::Other) => Fault::Overloaded,
            (_, fault) => fault,
        },
    }
}

/// While it retries, the message says only that, and the cause is beside it.
pub(super) fn words(error: &Value) -> &str {
    let is_retry = text(&error["message"]).starts_with("Reconnecting");
    let cause = error["additionalDetails"].as_str().filter(|_| is_retry);
    cause.unwrap_or(text(&error["message"]))
}

/// Whether Codex would go on retrying this error in vain, or with no end.
pub(super) fn outlasts_retries(error: &Value, fault: Fault) -> bool {
    error["codexErrorInfo"] == "usageLimitExceeded"
        || matches!(fault, Fault::NoCredit | Fault::Refused)
        || text(&error["message"]).ends_with("waiting for network")
}
