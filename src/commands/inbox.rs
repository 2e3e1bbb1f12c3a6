//! `inbox`, and deciding about several things at once.

use reveille_api::Query;
use reveille_api::view::{InboxItem, QuestionKind};
use reveille_core::task::Decision;

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside, say};

/// With a decision, it is made for each proposal.
pub(super) fn inbox(fleet: &mut Fleet, decision: Option<Decision>, json: bool) -> Result {
    let items: Vec<InboxItem> = fleet.query(Query::Inbox)?;
    if let Some(decision) = decision {
        let proposals = items.into_iter().filter(|item| item.kind == QuestionKind::Proposal);
        return decide_all(
            fleet,
            &proposals.map(|item| item.subject).collect::<Vec<_>>(),
            &decision,
            json,
        );
    }
    super::present(&items, json, |items| {
        let (proposals, others): (Vec<_>, Vec<_>) =
            items.iter().partition(|item| item.kind == QuestionKind::Proposal);
        for InboxItem { kind, subject, text, fix } in others {
            say(format!("{subject} ({kind}): {}\n    {fix}\n", print::hanging(text, 4)));
        }
        for item in &proposals {
            say(format!("{} (proposal): {}", item.subject, print::hanging(&item.text, 4)));
        }
        if !proposals.is_empty() {
            say(
                "\nreveille approve ID…, reveille reject ID, or reveille inbox --approve-proposals",
            );
        } else if items.is_empty() {
            aside("nothing waits for you");
        }
    });
    Ok(())
}

/// One that is refused does not stop the rest.
pub(super) fn decide_all(
    fleet: &mut Fleet,
    subjects: &[String],
    decision: &Decision,
    json: bool,
) -> Result {
    let mut last_refusal: Option<Exit> = None;
    for subject in subjects {
        if let Err(refusal) =
            super::tasks::decide(fleet, subject.as_str().into(), decision.clone(), json)
            && let Some(earlier) = last_refusal.replace(refusal).and_then(|exit| exit.message)
        {
            aside(format!("error: {earlier}"));
        }
    }
    last_refusal.map_or(Ok(()), Err)
}
