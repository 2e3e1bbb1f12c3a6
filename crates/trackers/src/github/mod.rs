//! GitHub issues. A worker is not a user there, so a claim is a pair of labels.

mod approval;
mod issues;

use std::collections::BTreeMap;

use reveille_config::ForgeKind;
use reveille_core::Timestamp;
use reveille_core::source::{
    Claim, Listing, Ready, Renewal, SHORT_NAME_CHARS, Settled, Settlement, Unapproved, short_name,
};

use self::approval::Approvals;
use self::issues::{Issue, Issues};
use crate::{ClaimRequest, Client, Error, Result, Unclaimable, task_text};

/// The label by which claims are listed.
const CLAIMED: &str = "reveille:claimed";
/// The start of the label that names the worker.
const CLAIMED_BY: &str = "reveille:by:";
const _: () = assert!(CLAIMED_BY.len() + SHORT_NAME_CHARS <= 50, "GitHub refuses a longer label");

pub(crate) struct GitHub {
    issues: Issues,
    /// `None` if every issue is approved.
    approvals: Option<Approvals>,
}

impl GitHub {
    pub(crate) fn new(
        api: &str,
        repo: &str,
        label: Option<String>,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let (api, token) = (api.trim_end_matches('/'), token(variables)?);
        let approvals = label.map(|label| Approvals::new(api, label, token.clone()));
        Ok(Self { issues: Issues::new(api, repo, token), approvals })
    }

    fn label(&self) -> Option<&str> {
        self.approvals.as_ref().map(|approvals| approvals.label.as_str())
    }

    /// `None` if it lacks the label, is blocked, or is somebody's.
    fn offer(&self, issue: &Issue) -> Result<Option<Result<Ready, Unapproved>>> {
        let is_labelled = self.label().is_none_or(|label| issue.has_label(label));
        if !is_labelled || !issue.is_actionable() || holders(issue).next().is_some() {
            return Ok(None);
        }
        let approval =
            self.approvals.as_ref().map(|approvals| approvals.check(issue, &self.issues));
        let name = format!("{}#{}", self.issues.repo, issue.number);
        let text = task_text(&name, &issue.title, &[issue.body.as_deref().unwrap_or_default()]);
        let ready = Ready { id: issue.number.to_string(), text, priority: 0 };
        Ok(Some(approval.transpose()?.unwrap_or(Ok(())).map(|()| ready)))
    }

    /// Says how the task ended, unless an earlier try at this settlement already has.
    fn comment_once(&self, issue: &Issue, settlement: &Settlement) -> Result<()> {
        let mark = format!("<!-- reveille: finished at {} -->", settlement.finished_at.as_millis());
        if self.issues.has_comment_with(issue, &mark)? {
            return Ok(());
        }
        // GitHub shows indented text as code, so an @name in an agent's words notifies nobody.
        let lines = settlement.comment.lines();
        let quoted: String =
            lines.map(|line| format!("    {}\n", line.replace('\r', " "))).collect();
        match self.issues.comment(issue, &format!("{mark}\n\n{quoted}")) {
            // An issue that is locked takes no comment, and must still be let go.
            Err(error) if error.is_refusal() => Ok(()),
            result => result,
        }
    }
}

fn token(variables: &BTreeMap<String, String>) -> Result<String> {
    ForgeKind::GitHub.token_among(variables).ok_or(Error::NoToken)
}

fn holders(issue: &Issue) -> impl Iterator<Item = &str> {
    issue.labels.iter().filter_map(|label| label.name.strip_prefix(CLAIMED_BY))
}

fn label_of(holder: &str) -> String {
    format!("{CLAIMED_BY}{holder}")
}

impl Client for GitHub {
    fn refresh(&mut self, variables: BTreeMap<String, String>) -> Result<()> {
        let token = token(&variables)?;
        self.approvals.iter_mut().for_each(|approvals| approvals.graphql.renew(token.clone()));
        self.issues.api.renew(token);
        Ok(())
    }

    fn list(&self) -> Result<Listing> {
        let (mut listing, open) = (Listing::default(), self.issues.list("open", self.label())?);
        self.approvals.iter().for_each(|approvals| approvals.keep_only(&open));
        for issue in &open {
            match self.offer(issue)? {
                Some(Ok(ready)) => listing.ready.push(ready),
                Some(Err(unapproved)) => listing.unapproved.push(unapproved),
                None => {}
            }
        }
        // A pull request closes its issue as it is merged, and the claim has then still to be settled.
        for issue in self.issues.list("all", Some(CLAIMED))? {
            // On a closed issue, nobody is kept from the work by a claim, however old.
            let updated_at = if issue.is_open() { issue.updated_at } else { Timestamp::NEVER };
            listing.claims.extend(holders(&issue).map(|holder| Claim {
                id: issue.number.to_string(),
                holder: holder.to_owned(),
                updated_at,
                release_by: format!("remove its label {}", label_of(holder)),
            }));
        }
        Ok(listing)
    }

    fn claim(&self, request: &ClaimRequest) -> Result<Result<(), Unclaimable>> {
        let item = format!("#{}", request.id);
        let Some(issue) = self.issues.get(request.id)?.filter(Issue::is_open) else {
            return Ok(Err(Unclaimable::Closed { item }));
        };
        if let Some(holder) = holders(&issue).find(|holder| !request.may_take_from(holder)) {
            return Ok(Err(Unclaimable::Taken { item, by: holder.to_owned() }));
        }
        if holders(&issue).next().is_none() {
            let Some(Ok(ready)) = self.offer(&issue)? else {
                return Ok(Err(Unclaimable::NotReady { item }));
            };
            if request.is_outdated_by(&ready) {
                return Ok(Err(Unclaimable::Edited { item }));
            }
        }
        let name = short_name(request.worker);
        self.issues.label(&issue, &[CLAIMED, &label_of(&name)])?;
        let mut earlier = holders(&issue).filter(|holder| !holder.eq_ignore_ascii_case(&name));
        earlier.try_for_each(|holder| self.issues.unlabel(&issue, &label_of(holder))).map(Ok)
    }

    /// A label does not lapse.
    fn renew(&self, _: &Renewal) -> Result<()> {
        Ok(())
    }

    /// The labels go last, as they are what has it tried again after a failure or a crash.
    fn settle(&self, settlement: &Settlement) -> Result<Settled> {
        let label = label_of(&settlement.holder);
        let Some(issue) = self.issues.get(&settlement.id)?.filter(|issue| issue.has_label(&label))
        else {
            return Ok(Settled::NotOurs);
        };
        let settled = if !settlement.close {
            Settled::Released
        } else if self.issues.is_reopened_since(&issue, &label)? {
            Settled::Reopened
        } else {
            Settled::Closed
        };
        if settled == Settled::Closed && issue.is_open() {
            self.issues.close(&issue)?;
        }
        self.comment_once(&issue, settlement)?;
        self.issues.unlabel(&issue, &label)?;
        self.issues.unlabel(&issue, CLAIMED)?;
        Ok(settled)
    }
}
