//! Which fault an error is. The protocol has a code only for a missing login. Some agents give the
//! API's HTTP status as the code, and others only the API's words.

use reveille_core::observation::Fault;
use serde_json::Value;

use crate::{api_error, text};

const AUTH_REQUIRED: i64 = -32000;

pub(super) fn classify(error: &Value) -> Fault {
    let words = format!("{} {}", text(&error["message"]), error["data"]);
    match (error["code"].as_i64(), api_error::classify(None, &words)) {
        (Some(AUTH_REQUIRED), _) => Fault::NoCredential,
        // Gemini CLI gives 500 for whatever has no status of its own.
        (
            Some(500),
            fault @ (Fault::ContextFull
            | Fault::UsageLimit { .. }
            | Fault::ModelLimit { .. }
            | Fault::UnknownModel),
        ) => fault,
        (code, _) => api_error::classify(code, &words),
    }
}
