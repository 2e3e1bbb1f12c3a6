//! Kinds of hold that a released client would fail to decode.
//!
//! On the socket, such a hold has the nearest `kind` that release 0.1.0 knows, and its own in
//! `newer_kind`. [`Client`](crate::Client) puts that back, so its users never see the difference.

use reveille_core::remedy::Reason;
use serde_json::{Map, Value};

const NEWER_KIND: &str = "newer_kind";
const STAND_INS: &[(Reason, Reason)] = &[
    (Reason::Looping, Reason::NeedsHuman),
    (Reason::TakenOver, Reason::NeedsHuman),
    (Reason::Project, Reason::Queued),
    (Reason::Check, Reason::Queued),
    (Reason::MergeQueue, Reason::Queued),
    (Reason::Reviewer, Reason::Queued),
    (Reason::Breaker, Reason::Queued),
    (Reason::RedBase, Reason::CannotLand),
];

/// For a daemon, before it sends a reply.
#[doc(hidden)]
pub fn hide_newer_kinds(reply: &mut Value) {
    for_each_hold(reply, &|hold| {
        let is_it =
            |(newer, _): &&(Reason, _)| hold.get("kind").is_some_and(|kind| kind == newer.as_str());
        if let Some((newer, known)) = STAND_INS.iter().find(is_it) {
            hold.insert("kind".to_owned(), known.as_str().into());
            hold.insert(NEWER_KIND.to_owned(), newer.as_str().into());
        }
    });
}

/// A kind that is newer than this client too keeps its stand-in.
pub(crate) fn restore(reply: &mut Value) {
    for_each_hold(reply, &|hold| {
        let is_known =
            |kind: &Value| kind.as_str().is_some_and(|word| word.parse::<Reason>().is_ok());
        if let Some(kind) = hold.remove(NEWER_KIND).filter(is_known) {
            hold.insert("kind".to_owned(), kind);
        }
    });
}

fn for_each_hold(value: &mut Value, change: &impl Fn(&mut Map<String, Value>)) {
    match value {
        Value::Object(fields) if fields.contains_key("woken_by") => change(fields),
        Value::Object(fields) => fields.values_mut().for_each(|inner| for_each_hold(inner, change)),
        Value::Array(items) => items.iter_mut().for_each(|inner| for_each_hold(inner, change)),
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
}
