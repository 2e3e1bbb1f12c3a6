//! Opening, replying, merging and closing. Each first looks whether it has been done already.

use reveille_core::CommitId;
use reveille_core::forge::{Change, Changed, Description, NotMerged, Request};
use serde_json::json;

use crate::forge::{Forge, Pull};
use crate::look::Looks;
use crate::{Error, Result, writing};

/// Makes a change, and returns the number of the task's pull request if it has one.
/// `closes` is the issue that a new one is to close, as the forge would have it named.
pub(crate) fn make(
    looks: &mut Looks,
    request: &Request,
    change: &Change,
    closes: Option<&str>,
) -> Result<(Option<u64>, Option<Changed>)> {
    let forge = looks.forge;
    let known = request.seen.as_ref().map(|seen| seen.number);
    let number =
        match (known.map_or_else(|| find(forge, request), |number| Ok(Some(number)))?, change) {
            (Some(number), _) => number,
            (None, Change::Open(description)) => {
                return Ok((Some(open(forge, request, description, closes)?), None));
            }
            (None, _) => return Ok((None, Some(Changed::NeverOpened))),
        };
    let (pull, path) = (forge.pull(number)?, format!("/pulls/{number}"));
    let close = |why: &str| -> Result<_> {
        say_once(forge, &pull, number, why)?;
        Ok(forge.api().send("PATCH", &path, Some(json!({"state": "closed"}))).map(|_| None)?)
    };
    let changed = match change {
        Change::Reply(reply) => {
            say_once(forge, &pull, reply.id, &writing::reply(reply))?;
            Some(Changed::Commented(reply.id))
        }
        Change::Stopped(id) => {
            say_once(forge, &pull, *id, &writing::stopped(request.task))?;
            Some(Changed::Commented(*id))
        }
        _ if !pull.is_open() => None,
        Change::Open(_) => None,
        Change::Retarget(base) => {
            forge.api().send("PATCH", &path, Some(json!({"base": base}))).map(|_| None)?
        }
        Change::Merge { head, base, squash } => {
            merge(looks, &pull, request, (head, base), *squash)?.err().map(Changed::NotMerged)
        }
        Change::Close => close(&writing::farewell(request.task))?,
        Change::CloseAsMerged(commit) => close(&writing::merged_in_git(commit))?,
    };
    Ok((Some(number), changed))
}

/// One that has ended counts too, as it may have been merged while nobody looked.
pub(crate) fn find(forge: &dyn Forge, request: &Request) -> Result<Option<u64>> {
    let mut found = forge.pulls_from(&request.branch, request.added_at)?;
    found.retain(|pull| pull.is_open() || Some(pull.number) > request.earlier);
    Ok(found.iter().max_by_key(|pull| (pull.is_open(), pull.number)).map(|pull| pull.number))
}

fn open(
    forge: &dyn Forge,
    request: &Request,
    description: &Description,
    closes: Option<&str>,
) -> Result<u64> {
    let (title, body) =
        (writing::title(request.task, description), writing::body(request, description, closes));
    let new =
        json!({"title": title, "body": body, "head": request.branch, "base": description.base});
    let opened =
        forge.api().send("POST", "/pulls", Some(new)).map_err(|error| match error.refusal() {
            Some(404 | 409 | 422) => Error::NotOpened(error),
            Some(_) | None => Error::Rest(error),
        })?;
    Ok(serde_json::from_value(opened["number"].clone()).map_err(reveille_rest::Error::from)?)
}

fn say_once(forge: &dyn Forge, pull: &Pull, id: u64, text: &str) -> Result<()> {
    let mark = writing::mark(id);
    if !forge.comments(pull)?.iter().any(|comment| comment.body.starts_with(&mark)) {
        let path = format!("/issues/{}/comments", pull.number);
        forge.api().send("POST", &path, Some(json!({"body": format!("{mark}\n\n{text}")})))?;
    }
    Ok(())
}

/// The decision was made on an earlier sighting, so all that it rests on is looked at again.
fn merge(
    looks: &mut Looks,
    pull: &Pull,
    request: &Request,
    (head, base): (&CommitId, &CommitId),
    squash: bool,
) -> Result<Result<(), NotMerged>> {
    let now = looks.at(pull, request)?;
    let is_as_decided = request
        .seen
        .as_ref()
        .is_some_and(|then| (&then.checks, &then.base) == (&now.checks, &now.base));
    let is_unopposed = now.remarks.is_empty() && now.objectors.is_empty();
    if !is_as_decided || !is_unopposed || now.head != *head {
        return Ok(Err(NotMerged::Outdated));
    }
    if looks.forge.tip_of(&now.base)? != *base {
        return Ok(Err(NotMerged::BaseMoved));
    }
    looks.forge.merge(pull, squash)
}
