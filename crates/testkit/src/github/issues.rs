//! Issues and their labels.

use serde_json::{Value, json};

use super::{Answer, Call};

pub(super) fn answer(call: &Call, issues: &mut [Value]) -> Option<Answer> {
    let (parts, body) = (call.parts(), &call.body);
    let ["issues", rest @ ..] = &parts[..] else { return None };
    let [number, rest @ ..] = rest else {
        let labelled = |issue: &Value| {
            call.value("labels").is_none_or(|name| {
                issue["labels"].as_array().unwrap().contains(&json!({"name": name}))
            })
        };
        return Some(Answer::List(
            None,
            issues.iter().filter(|issue| call.wants(issue) && labelled(issue)).cloned().collect(),
        ));
    };
    let issue = issues.get_mut(number.parse::<usize>().ok()? - 1)?;
    match (call.method.as_str(), rest) {
        ("GET", []) => {}
        ("PATCH", []) => issue["state"] = body["state"].clone(),
        ("POST", ["comments"]) => issue["comments"].as_array_mut()?.push(body["body"].clone()),
        ("POST", ["labels"]) => {
            let labels = issue["labels"].as_array_mut()?;
            labels.retain(|label| !body["labels"].as_array().unwrap().contains(&label["name"]));
            labels.extend(body["labels"].as_array()?.iter().map(|name| json!({"name": name})));
        }
        ("DELETE", ["labels", name]) => {
            _ = issue["labels"]
                .as_array_mut()?
                .extract_if(.., |label| label["name"] == *name)
                .next()?
        }
        _ => return None,
    }
    Some(Answer::One(200, issue.clone()))
}
