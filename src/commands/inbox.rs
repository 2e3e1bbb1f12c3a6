//! `inbox`: all that waits for a person.

use reveille_api::Query;
use reveille_api::view::{InboxItem, QuestionKind};
use reveille_core::task::Decision;

use super::place;
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, aside, say};

/// What concerns the whole fleet concerns each project.
pub(super) fn items(fleet: &mut Fleet, project: Option<&str>) -> Result<Vec<InboxItem>> {
    let (only, mut items) =
        (place::filter(fleet, project)?, fleet.query::<Vec<InboxItem>>(Query::Inbox)?);
    items.retain(|item| only.is_none() || item.project.is_none() || item.project == only);
    Ok(items)
}

/// With a decision, it is made for each proposal.
pub(super) fn inbox(
    fleet: &mut Fleet,
    decision: Option<Decision>,
    project: Option<&str>,
    json: bool,
) -> Result {
    let items = items(fleet, project)?;
    if let Some(decision) = decision {
        let proposals = items.into_iter().filter(|item| item.kind == QuestionKind::Proposal);
        let subjects = proposals.map(|item| item.subject.as_str().into()).collect();
        return super::tasks::decide_all(fleet, subjects, &decision, json);
    }
    let has_many = !json && place::has_many(fleet);
    let heading = |InboxItem { kind, subject, project, .. }: &InboxItem| {
        let project = project.iter().filter(|_| has_many).map(|name| format!(", in {name}"));
        format!("{subject} ({kind}{})", project.collect::<String>())
    };
    super::present(&items, json, |items| {
        let (proposals, others): (Vec<_>, Vec<_>) =
            items.iter().partition(|item| item.kind == QuestionKind::Proposal);
        for item @ InboxItem { text, fix, .. } in others {
            say(format!("{}: {}\n    {fix}\n", heading(item), print::hanging(text, 4)));
        }
        for item in &proposals {
            say(format!("{}: {}", heading(item), print::hanging(&item.text, 4)));
        }
        if !proposals.is_empty() {
            say(
                "\nreveille approve ID…, reveille reject ID…, or reveille inbox --approve-proposals",
            );
        } else if items.is_empty() {
            aside("nothing waits for you");
        }
    });
    Ok(())
}
