//! Which fault an API error is: by Claude Code's typed fields, and where those do not say, by the
//! API's own status and words.

use reveille_core::Timestamp;
use reveille_core::observation::Fault;
use serde_json::Value;

use crate::{api_error, text};

/// `message` is an `assistant` error or a `result`. They share some fields, and either may lack any.
pub(super) fn classify(message: &Value) -> Fault {
    let (field, params) = (|name: &str| text(&message[name]), &message["api_error_params"]);
    let resets_at = resets_at(&params["rate_limit_info"]);
    let by_api =
        api_error::classify(message["api_error_status"].as_i64(), text(&params["server_message"]));
    if is_refusal(message) {
        return Fault::Refused;
    }
    match (field("api_error"), field("terminal_reason"), field("error")) {
        ("no_credential", ..) => Fault::NoCredential,
        ("prompt_too_long", ..) | (_, "prompt_too_long" | "blocking_limit" | "image_error", _) => {
            Fault::ContextFull
        }
        ("usage_limit_reached", ..) if params["limit_kind"] == "model" => {
            Fault::ModelLimit { resets_at }
        }
        ("usage_limit_reached", ..) => Fault::UsageLimit { resets_at },
        // It takes these for a rate limit or a bad login, as their status says.
        (..) if by_api == Fault::NoCredit => by_api,
        (.., "rate_limit") => Fault::UsageLimit { resets_at },
        (.., "billing_error" | "account_on_hold") => Fault::NoCredit,
        ("org_disabled_credential", ..)
        | (.., "authentication_failed" | "oauth_org_not_allowed")
        | (.., "verification_required" | "cloud_credential_error") => Fault::StaleLogin,
        (.., "model_not_found") => Fault::UnknownModel,
        // The first is an answer that was cut off, or that came from something in the way.
        ("unexpected_response", ..) | (.., "server_error" | "overloaded") => Fault::Overloaded,
        (..) => by_api,
    }
}

fn is_refusal(message: &Value) -> bool {
    [message, &message["message"]].iter().any(|its| its["stop_reason"] == "refusal")
}

pub(super) fn resets_at(rate_limit_info: &Value) -> Option<Timestamp> {
    rate_limit_info["resetsAt"]
        .as_f64()
        .map(|seconds| Timestamp::from_millis((seconds * 1000.0) as i64))
}

/// Why `set_model` failed. It tries the model with a call of its own, which can meet any fault.
pub(super) fn of_model_change(response: &Value) -> Fault {
    match text(&response["error_code"]) {
        "not_found" => Fault::UnknownModel,
        // It lets a limit of the whole subscription pass, for the turn to meet.
        "rate_limit" => Fault::ModelLimit { resets_at: None },
        "auth_failed" => Fault::StaleLogin,
        "check_server_error" | "check_unreachable" => Fault::Overloaded,
        _ => api_error::classify(None, text(&response["error"])),
    }
}
