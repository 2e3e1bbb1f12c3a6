//! The upgrade of a task from version 2, in which its worker took it through a list of milestones,
//! to version 3, in which it passes gates. Like those of `v1`, it works on JSON alone.

use serde_json::{Value, json};

use super::v1::{Fields, object, set, take};

pub(super) fn upgrade_task(task: &mut Fields) {
    // Which rules it began under was not recorded. Empty ones yield to those of its queue.
    let rules = match take(task, "needs_delivery") {
        Value::Bool(true) => json!({}),
        Value::Bool(false) => Value::Null,
        damaged => damaged,
    };
    set(task, "rules", rules);
    let stage = task.get("stage").cloned().unwrap_or_default();
    let mut is_committed = false;
    if let Some(delivery) = object(task, "delivery") {
        let gate = gate(take(delivery, "next"), &stage);
        is_committed = gate != "commit";
        set(delivery, "gate", gate);
    }
    if let Some(work) = object(task, "work") {
        let shares = work.get("site").is_some_and(|site| site["repo"]["shared"] == true);
        set(work, "is_shared", shares && is_committed);
        set(work, "is_behind", false);
    }
    let notes = task.get_mut("notes").and_then(Value::as_array_mut).into_iter().flatten();
    notes.filter_map(|pending| pending.get_mut("note")?.as_object_mut()).for_each(upgrade_note);
}

fn gate(milestone: Value, stage: &Value) -> Value {
    let land =
        |progress, attempted| json!({ "land": { "progress": progress, "attempted": attempted } });
    // A review was a question beside the milestone that would follow it.
    let is_in_review = stage.pointer("/needs_human/question/review").is_some();
    match (milestone.as_str(), milestone.get("land")) {
        (Some("await_turn" | "announce"), _) if is_in_review => json!("review"),
        // A rebase moved the branch itself, so the recorded commit may no longer be the work.
        (Some("verify" | "rebase"), _) => json!("commit"),
        (Some("await_turn"), _) => land("waiting", json!([])),
        (Some("announce"), _) => json!("announce"),
        (_, Some(landing)) => land("landing", json!([landing])),
        (_, None) => Value::Null,
    }
}

fn upgrade_note(note: &mut Fields) {
    let renamed = [
        ("verify_failed", "check_failed"),
        ("conflict", "conflict"),
        ("changes_requested", "changes_requested"),
    ];
    for (old, new) in renamed {
        if let Some(content) = note.remove(old) {
            set(note, "feedback", json!({ new: content }));
        }
    }
}
