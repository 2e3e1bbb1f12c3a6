//! Issues: their labels, comments and events, and what GraphQL tells of their edits.

use serde_json::{Value, json};

use super::{Answer, Call};

const LABEL_CHARS: usize = 50;

pub(super) fn answer(call: &Call, issues: &mut [Value]) -> Option<Answer> {
    let (parts, body) = (call.parts(), &call.body);
    let ["issues", rest @ ..] = &parts[..] else { return None };
    let [number, rest @ ..] = rest else {
        let is_wanted = |issue: &&Value| {
            call.wants(issue) && call.value("labels").is_none_or(|name| has_label(issue, name))
        };
        if call.is_past_numbered_pages() {
            return Some(Answer::One(
                422,
                json!({"message": "please use cursor based pagination"}),
            ));
        }
        let (items, link) = call.page_of(&Vec::from_iter(issues.iter().filter(is_wanted)), true);
        return Some(Answer::Page(items, link));
    };
    let issue = issues.get_mut(number.parse::<usize>().ok()? - 1)?;
    match (call.method.as_str(), rest) {
        ("GET", []) => {}
        ("GET", ["events"]) => {
            return Some(Answer::List(None, events(issue).to_vec()));
        }
        ("GET", ["comments"]) => {
            let comments = issue["comments"].as_array()?.iter().map(|body| json!({"body": body}));
            return Some(Answer::List(None, comments.collect()));
        }
        ("PATCH", []) => set_state(issue, body["state"].as_str()?),
        ("POST", ["comments"]) => issue["comments"].as_array_mut()?.push(body["body"].clone()),
        ("POST", ["labels"]) => {
            let names = body["labels"].as_array()?.iter().filter_map(Value::as_str);
            if names.clone().any(|name| name.chars().count() > LABEL_CHARS) {
                return Some(Answer::One(422, json!({"message": "Validation Failed"})));
            }
            names.for_each(|name| add_label(issue, name));
        }
        ("DELETE", ["labels", name]) => remove_label(issue, name)?,
        _ => return None,
    }
    Some(Answer::One(200, issue.clone()))
}

/// The answer to the one query that Reveille makes.
pub(super) fn history(request: &Value, issues: &[Value]) -> Value {
    let issue = &issues[request["variables"]["number"].as_u64().unwrap() as usize - 1];
    let events = events(issue);
    let last = |kind| events.iter().rfind(|its| its["event"] == kind).map(|its| &its["created_at"]);
    let nodes = events.iter().filter_map(|event| match event["event"].as_str()? {
        "labeled" => Some(json!({"labelledAt": event["created_at"], "label": event["label"]})),
        "renamed" => Some(json!({"renamedAt": event["created_at"]})),
        _ => None,
    });
    let found = json!({"lastEditedAt": last("edited"), "timelineItems": {"nodes": Value::from_iter(nodes)}});
    json!({"data": {"repository": {"issue": found}}})
}

/// An issue that was recorded with a release has none.
fn events(issue: &Value) -> &[Value] {
    issue["events"].as_array().map_or(&[], Vec::as_slice)
}

fn has_label(issue: &Value, name: &str) -> bool {
    issue["labels"].as_array().unwrap().iter().any(|label| label["name"] == name)
}

pub(super) fn add_label(issue: &mut Value, name: &str) {
    if !has_label(issue, name) {
        issue["labels"].as_array_mut().unwrap().push(json!({"name": name}));
        record(issue, "labeled")["label"] = json!({"name": name});
    }
}

pub(super) fn remove_label(issue: &mut Value, name: &str) -> Option<()> {
    issue["labels"].as_array_mut()?.extract_if(.., |label| label["name"] == name).next()?;
    record(issue, "unlabeled")["label"] = json!({"name": name});
    Some(())
}

pub(super) fn set_state(issue: &mut Value, state: &str) {
    let (event, reason) =
        if state == "open" { ("reopened", "reopened") } else { ("closed", "completed") };
    (issue["state"], issue["state_reason"]) = (state.into(), reason.into());
    record(issue, event);
}

/// Each of an issue's events comes a second after the last.
pub(super) fn record<'a>(issue: &'a mut Value, event: &str) -> &'a mut Value {
    let count = events(issue).len();
    let time = json!(format!("2026-01-01T00:{:02}:{:02}Z", count / 60, count % 60));
    (issue["updated_at"], issue["events"]) = (time.clone(), events(issue).into());
    issue["events"].as_array_mut().unwrap().push_mut(json!({"event": event, "created_at": time}))
}
