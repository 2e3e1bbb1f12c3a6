//! Which fault a model API's error is, from its HTTP status and its words.
//!
//! Each agent passes on a different part of an error, and the vendors use one status for several
//! faults: a 400 or a 429 can be a limit on spending. `tests/e2e/api_errors` has every documented error.
//! Only an agent's report of an error may be read here, and never what a model or a tool has said.

use reveille_core::observation::Fault;

const LIMIT: Fault = Fault::UsageLimit { resets_at: None };
const MODEL_LIMIT: Fault = Fault::ModelLimit { resets_at: None };

/// In lower case, with `|` between phrases. The first row that matches wins. A single word will not do,
/// since an error may quote the name of a tool.
const WORDINGS: [(Fault, &str); 9] = [
    (
        Fault::Refused,
        "usage policy|content filter|content_filter|flagged for possible|flagged as potentially",
    ),
    (
        Fault::ContextFull,
        "contextoverflow|prompt is too long|input is too long|context window|context length|\
         input token count|request too large|maximum allowed number of bytes",
    ),
    (
        Fault::NoCredit,
        "credit balance|insufficient_quota|insufficient balance|payment required|payment information|\
         api usage limits|monthly usage limit|spend limit|spending cap|spend cap|out of extra usage|\
         no credits|credits are depleted|enable billing|billing to be enabled|\
         not included in your plan|upgrade to plus|quota exceeded. check your plan|\
         billing details. for more information on this error, read the docs",
    ),
    (Fault::NoCredential, "api key is missing|providerautherror|missing environment variable"),
    (
        Fault::StaleLogin,
        "error: unauthorized|401 unauthorized|error: forbidden|403 forbidden|\
         not authorized|not have permission|' denied on resource|\
         request not allowed|invalid x-api-key|api key not valid|api key expired|invalid api key|\
         incorrect api key|reported as leaked|invalid authentication|token has expired|\
         security token|request signature|request has expired|organization has been disabled|\
         member of an organization|territory not supported|location is not supported",
    ),
    (MODEL_LIMIT, "on this model|usage limit for "),
    (
        LIMIT,
        "rate limit|request rate|usage limit|too many requests|too many tokens|resource exhausted|\
         your current quota|quota exceeded|service quota",
    ),
    (
        Fault::UnknownModel,
        "error: model: |model not found|modelnotfound|is not found for api version|not have access to it|\
         model identifier|on-demand throughput|disallowed gen ai model|use case details|\
         resource arn was not found|requested entity was not found",
    ),
    (
        Fault::Overloaded,
        "overloaded|service unavailable|internal server error|bad gateway|cannot connect|\
         fetch failed|socket hang up|socket connection|\
         stream disconnected|request timed out|operation was cancelled|\
         error while processing",
    ),
];

/// `status` is `None` if the agent does not pass one on, or if the API was never reached.
pub(crate) fn classify(status: Option<i64>, words: &str) -> Fault {
    match (status, by_wording(words)) {
        (Some(403 | 429), fault @ Fault::NoCredit) | (Some(429), fault @ MODEL_LIMIT) => fault,
        (Some(401 | 403), _) => Fault::StaleLogin,
        (Some(402), _) => Fault::NoCredit,
        (Some(404), _) => Fault::UnknownModel,
        (Some(413), _) => Fault::ContextFull,
        (Some(429), _) => LIMIT,
        // Bedrock gives 424 for a model that failed, and Google 499 for a request that it cut off.
        (Some(408 | 424 | 499..600), _) => Fault::Overloaded,
        (Some(_) | None, fault) => fault,
    }
}

fn by_wording(words: &str) -> Fault {
    // Some agents put this before the API's words, so a phrase that has it matches only at their start.
    let words = format!("error: {words}").to_lowercase();
    let is_said = |phrases: &str| phrases.split('|').any(|phrase| words.contains(phrase));
    WORDINGS.iter().find(|(_, phrases)| is_said(phrases)).map_or(Fault::Other, |(fault, _)| *fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_an_error_quotes_is_no_fault() {
        for name in
            ["get_service_quota", "open_socket", "list_forbidden", "unauthorized", "model: x"]
        {
            let words = format!("Invalid schema for function '{name}'");
            assert_eq!(classify(Some(400), &words), Fault::Other, "{name}");
        }
    }

    /// opencode passes on nothing but the words. What it retries is an overload unless they say otherwise.
    #[test]
    fn the_words_of_each_documented_error_tell_its_fault() {
        let tables = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/api_errors");
        for vendor in ["anthropic", "openai", "google", "bedrock", "vertex"] {
            let text = std::fs::read_to_string(format!("{tables}/{vendor}.toml")).unwrap();
            for (name, row) in text.parse::<toml::Table>().unwrap() {
                let Some(words) = row.get("message").and_then(toml::Value::as_str) else {
                    continue;
                };
                let means = row.get("except").and_then(|its| its.get("opencode"));
                let expected: &[Fault] = match means.unwrap_or(&row["means"]).as_str().unwrap() {
                    "limit" => &[LIMIT],
                    "no-credit" => &[Fault::NoCredit],
                    "login" => &[Fault::StaleLogin],
                    "no-model" => &[Fault::UnknownModel],
                    "refused" => &[Fault::Refused],
                    "context-full" => &[Fault::ContextFull],
                    "overload" => &[Fault::Overloaded, Fault::Other],
                    "unknown" => &[Fault::Other],
                    other => panic!("words alone cannot show {other}"),
                };
                assert!(expected.contains(&classify(None, words)), "{vendor}: {name}");
            }
        }
    }
}
