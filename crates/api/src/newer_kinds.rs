//! Kinds of hold, of event and of item in the inbox that a released client would fail to decode.
//!
//! On the socket, each has the nearest `kind` that release 0.1.0 knows, and its own in
//! `newer_kind`. [`Client`](crate::Client) puts that back, so its users never see the difference.

use reveille_core::Kind;
use reveille_core::remedy::Reason;
use serde_json::{Map, Value};

use crate::view::QuestionKind;

const NEWER_KIND: &str = "newer_kind";
const STAND_INS: &[(&str, &str)] = &[
    (Reason::Looping.as_str(), Reason::NeedsHuman.as_str()),
    (Reason::TakenOver.as_str(), Reason::NeedsHuman.as_str()),
    (Reason::Project.as_str(), Reason::Queued.as_str()),
    (Reason::Check.as_str(), Reason::Queued.as_str()),
    (Reason::MergeQueue.as_str(), Reason::Queued.as_str()),
    (Reason::Reviewer.as_str(), Reason::Queued.as_str()),
    (Reason::Breaker.as_str(), Reason::Queued.as_str()),
    (Reason::ModelLimit.as_str(), Reason::UsageLimit.as_str()),
    (Reason::UnknownError.as_str(), Reason::Overloaded.as_str()),
    (Reason::MachineShort.as_str(), Reason::Worktree.as_str()),
    (Reason::RedBase.as_str(), Reason::CannotLand.as_str()),
    (Reason::Reserve.as_str(), Reason::Paused.as_str()),
    (Reason::OffHours.as_str(), Reason::Paused.as_str()),
    (Reason::NightCost.as_str(), Reason::Paused.as_str()),
    (Reason::Night.as_str(), Reason::Dependency.as_str()),
    (Reason::Stack.as_str(), Reason::Dependency.as_str()),
    (Reason::PullRequest.as_str(), Reason::Queued.as_str()),
    (Reason::CiSilent.as_str(), Reason::CannotLand.as_str()),
    (Reason::ForgeDown.as_str(), Reason::CannotLand.as_str()),
    (QuestionKind::Merge.as_str(), QuestionKind::Incident.as_str()),
    (Kind::TaskPullRequest.as_str(), Kind::TaskVerifying.as_str()),
    (Kind::OverMemory.as_str(), Kind::LeftoversEnded.as_str()),
    (Kind::NightBegan.as_str(), Kind::Post.as_str()),
    (Kind::NightReport.as_str(), Kind::Post.as_str()),
    (Kind::NightEnded.as_str(), Kind::Post.as_str()),
];

/// For a daemon, before it sends a reply.
#[doc(hidden)]
pub fn hide_newer_kinds(reply: &mut Value) {
    for_each_with_a_kind(reply, &|fields| {
        let is_it = |(newer, _): &&(&str, _)| fields.get("kind").is_some_and(|kind| kind == newer);
        if let Some(&(newer, known)) = STAND_INS.iter().find(is_it) {
            fields.insert("kind".to_owned(), known.into());
            fields.insert(NEWER_KIND.to_owned(), newer.into());
        }
    });
}

/// A kind that is newer than this client too keeps its stand-in.
pub(crate) fn restore(reply: &mut Value) {
    for_each_with_a_kind(reply, &|fields| {
        let is_known = |kind: &Value| STAND_INS.iter().any(|(newer, _)| kind == newer);
        if let Some(kind) = fields.remove(NEWER_KIND).filter(is_known) {
            fields.insert("kind".to_owned(), kind);
        }
    });
}

fn for_each_with_a_kind(value: &mut Value, change: &impl Fn(&mut Map<String, Value>)) {
    const TELLTALE_FIELDS: [&[&str]; 3] =
        [&["woken_by"], &["seq", "message"], &["subject", "text", "fix"]];
    let descend = |inner| for_each_with_a_kind(inner, change);
    let is_one = |fields: &Map<_, _>| {
        TELLTALE_FIELDS.iter().any(|all| all.iter().all(|name| fields.contains_key(*name)))
    };
    match value {
        Value::Object(fields) if is_one(fields) => change(fields),
        Value::Object(fields) => fields.values_mut().for_each(descend),
        Value::Array(items) => items.iter_mut().for_each(descend),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_newer_kind_crosses_the_socket_as_a_released_one() {
        let reply =
            |kind: &str| json!([{ "hold": { "kind": kind, "woken_by": "" }, "kind": "red-base" }]);
        let mut sent = reply("red-base");
        hide_newer_kinds(&mut sent);
        assert_eq!([&sent[0]["hold"]["kind"], &sent[0]["kind"]], ["cannot-land", "red-base"]);

        let mut from_the_future = sent.clone();
        from_the_future[0]["hold"][NEWER_KIND] = "unheard-of".into();
        [&mut sent, &mut from_the_future].into_iter().for_each(restore);
        assert_eq!([sent, from_the_future], [reply("red-base"), reply("cannot-land")]);
    }

    #[test]
    fn so_does_a_newer_kind_of_event() {
        let event = json!({ "events": [{ "seq": 1, "kind": "night.report", "message": "" }] });
        let mut sent = event.clone();
        hide_newer_kinds(&mut sent);
        assert_eq!(sent["events"][0]["kind"], "post");
        restore(&mut sent);
        assert_eq!(sent, event);
    }
}
