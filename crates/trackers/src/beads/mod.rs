//! A beads tracker. A claim is the status `in_progress`, with a worker as the assignee.

mod approval;
mod bd;

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_core::Timestamp;
use reveille_core::source::{Claim, Listing, Ready, Renewal, Settled, Settlement, is_holder};
use reveille_core::text::shell_word;
use reveille_core::time::MINUTE;

pub(crate) use self::bd::Bd;
use self::bd::Issue;
use crate::{ClaimRequest, Client, Result, Unclaimable, task_text};

/// Its priorities run from 0, the most urgent, to 4.
const USUAL_PRIORITY: i32 = 2;
/// A lease lasts five minutes, so a few renewals can fail before it ends.
const RENEW_EVERY: Duration = MINUTE;

pub(crate) struct Beads {
    pub(crate) bd: Bd,
    pub(crate) label: Option<String>,
}

impl Beads {
    /// All of a listing but the items that are in progress.
    fn unstarted(&self) -> Result<Listing> {
        let label = self.label.as_ref().map(|label| format!("--label={label}"));
        let args: Vec<&str> = ["ready"].into_iter().chain(label.as_deref()).collect();
        let mut listing = Listing { renew_every: Some(RENEW_EVERY), ..Listing::default() };
        // The work of an epic is done in its children.
        let is_work = |issue: &Issue| issue.issue_type != "epic" && !issue.is_in_progress();
        for issue in self.bd.issues(&args)?.into_iter().filter(is_work) {
            if !issue.assignee.is_empty() {
                // `bd reopen` keeps the assignee, so this may be a claim of ours that is to be
                // released. One of a person's is only a plan, and never stale.
                listing.claims.push(Claim { updated_at: Timestamp::NEVER, ..claim_on(issue) });
                continue;
            }
            match self.label.as_ref().map_or(Ok(()), |label| approval::check(&issue, label)) {
                Ok(()) => listing.ready.push(ready(issue)),
                Err(unapproved) => listing.unapproved.push(unapproved),
            }
        }
        Ok(listing)
    }

    fn holder_of(&self, id: &str) -> Result<Option<String>> {
        Ok(self.bd.issue(id)?.filter(Issue::is_in_progress).map(|issue| issue.assignee))
    }

    fn claim_unheld(&self, request: &ClaimRequest) -> Result<Result<(), Unclaimable>> {
        let (id, item) = (request.id, request.id.to_owned());
        let ready = self.unstarted()?.ready;
        let Some(found) = ready.iter().find(|each| each.id == id) else {
            return Ok(Err(Unclaimable::NotReady { item }));
        };
        if request.is_outdated_by(found) {
            return Ok(Err(Unclaimable::Edited { item }));
        }
        let Err(error) = self.bd.change("update", id, request.worker.as_str(), &["--claim"]) else {
            return Ok(Ok(()));
        };
        // Losing a race for the item is no outage.
        match self.holder_of(id)? {
            Some(holder) if is_holder(&holder, request.worker) => Ok(Ok(())),
            Some(by) if !request.may_take_from(&by) => Ok(Err(Unclaimable::Taken { item, by })),
            Some(_) | None => Err(error),
        }
    }
}

fn ready(issue: Issue) -> Ready {
    let parts = [&*issue.description, &issue.design, &issue.acceptance_criteria];
    Ready {
        text: task_text(&issue.id, &issue.title, &parts),
        priority: USUAL_PRIORITY.saturating_sub(issue.priority),
        id: issue.id,
    }
}

fn claim_on(Issue { id, assignee, updated_at, .. }: Issue) -> Claim {
    let (actor, item) = (shell_word(&assignee), shell_word(&id));
    let release_by = format!("bd update --actor={actor} --status=open --assignee= -- {item}");
    Claim { id, holder: assignee, updated_at, release_by }
}

impl Client for Beads {
    fn refresh(&mut self, variables: BTreeMap<String, String>) -> Result<()> {
        self.bd.variables = variables;
        Ok(())
    }

    fn list(&self) -> Result<Listing> {
        let mut listing = self.unstarted()?;
        let in_progress = self.bd.issues(&["list", "--status=in_progress"])?;
        listing.claims.extend(in_progress.into_iter().map(claim_on));
        Ok(listing)
    }

    fn claim(&self, request: &ClaimRequest) -> Result<Result<(), Unclaimable>> {
        let ClaimRequest { id, worker, .. } = *request;
        match self.holder_of(id)? {
            None => self.claim_unheld(request),
            Some(holder) if is_holder(&holder, worker) => Ok(Ok(())),
            // `bd` 1.3 lets only the holder hand a claim on. Unlike `--force`, acting as the holder
            // still fails there if someone else has just taken the item.
            Some(holder) if request.may_take_from(&holder) => {
                self.bd.change("update", id, &holder, &[&format!("--assignee={worker}")]).map(Ok)
            }
            Some(by) => Ok(Err(Unclaimable::Taken { item: id.to_owned(), by })),
        }
    }

    fn renew(&self, Renewal { id, worker }: &Renewal) -> Result<()> {
        let request = ClaimRequest { id, worker, claimants: &[], text: None };
        let is_held = match self.holder_of(id)? {
            Some(holder) => is_holder(&holder, worker),
            // If it is not ready either, there is nothing left to hold.
            None => self.claim_unheld(&request)?.is_ok(),
        };
        if is_held { self.bd.heartbeat(id, worker.as_str()) } else { Ok(()) }
    }

    fn settle(
        &self,
        Settlement { id, holder, close, comment, .. }: &Settlement,
    ) -> Result<Settled> {
        let is_ours = |issue: &Issue| issue.assignee == *holder && issue.status != "closed";
        let Some(issue) = self.bd.issue(id)?.filter(is_ours) else { return Ok(Settled::NotOurs) };
        let comment = comment.replace('\0', " ");
        if *close && issue.is_in_progress() {
            // It is never forced: an open blocker or child is for a person to judge.
            self.bd.change("close", id, holder, &[&format!("--reason={comment}")])?;
            return Ok(Settled::Closed);
        }
        let notes = format!("--append-notes={comment}");
        self.bd.change("update", id, holder, &["--status=open", "--assignee=", &notes])?;
        Ok(if *close { Settled::Reopened } else { Settled::Released })
    }
}
