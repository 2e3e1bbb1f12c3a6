//! Which fault an API error is, from its typed fields.

use reveille_core::Timestamp;
use reveille_core::observation::Fault;
use serde_json::Value;

/// `message` is an `assistant` error or a `result`. They share some fields, and either may lack any.
pub(super) fn classify(message: &Value) -> Fault {
    let field = |name: &str| message[name].as_str().unwrap_or_default();
    let resets_at = resets_at(&message["api_error_params"]["rate_limit_info"]);
    match (
        field("api_error"),
        field("terminal_reason"),
        field("error"),
        message["api_error_status"].as_u64(),
    ) {
        ("no_credential", ..) => Fault::NoCredential,
        ("prompt_too_long", ..) | (_, "prompt_too_long" | "blocking_limit", ..) => {
            Fault::ContextFull
        }
        ("usage_limit_reached", ..) | (_, _, "rate_limit", _) => Fault::UsageLimit { resets_at },
        (_, _, "billing_error" | "account_on_hold", _) => Fault::NoCredit,
        (_, _, "authentication_failed" | "oauth_org_not_allowed" | "verification_required", _) => {
            Fault::StaleLogin
        }
        (_, _, "cloud_credential_error", _) | (.., Some(401 | 403)) => Fault::StaleLogin,
        (_, _, "model_not_found", _) => Fault::UnknownModel,
        (.., Some(429)) => Fault::UsageLimit { resets_at },
        (_, _, "server_error" | "overloaded", _) | (.., Some(408 | 500..)) => Fault::Overloaded,
        (..) => Fault::Other,
    }
}

pub(super) fn resets_at(rate_limit_info: &Value) -> Option<Timestamp> {
    rate_limit_info["resetsAt"]
        .as_f64()
        .map(|seconds| Timestamp::from_millis((seconds * 1000.0) as i64))
}

/// Why `set_model` failed. It tries the model with a call of its own, which can meet any fault.
pub(super) fn of_model_change(error_code: &str) -> Fault {
    match error_code {
        "not_found" => Fault::UnknownModel,
        "rate_limit" => Fault::UsageLimit { resets_at: None },
        "auth_failed" => Fault::StaleLogin,
        "check_server_error" | "check_unreachable" => Fault::Overloaded,
        _ => Fault::Other,
    }
}
