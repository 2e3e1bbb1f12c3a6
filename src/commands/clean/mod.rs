//! `clean`: what the fleet keeps on the disk, and removing what has landed or is named.

mod survey;

use bytesize::ByteSize;
use reveille_api::{Caller, Error};
use reveille_core::TaskId;
use reveille_core::text::{counted, suggest};
use reveille_daemon::leftovers::Leftovers;
use serde::Serialize;

use self::survey::{Piece, Standing, Thing};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside, say};

#[derive(Serialize)]
struct Row<'a> {
    kind: &'a str,
    name: &'a str,
    task: Option<TaskId>,
    bytes: u64,
    landed: bool,
    /// With `--dry-run`, whether it would be.
    removed: bool,
    /// Why it stays, or anything else that there is to know.
    note: String,
}

/// With `names`, it removes those alone. Each is a task's id, or a name from the listing.
pub(super) fn clean(fleet: &mut Fleet, names: &[String], dry_run: bool, json: bool) -> Result {
    if matches!(fleet.caller(), Caller::Agent { .. }) {
        return Err(Exit::failure("only a person may clean"));
    }
    let home = fleet.home.clone();
    let leftovers = Leftovers::of(&home, fleet.config.as_deref());
    let (pieces, troubles) = survey::all(fleet, &leftovers)?;
    if let Some(name) = names.iter().find(|name| !pieces.iter().any(|piece| piece.is_called(name)))
    {
        let hint = suggest(name, pieces.iter().map(|piece| piece.name.as_str()));
        return Err(Exit::usage(format!(
            "nothing is kept under the name or for the task {name:?}; {hint}"
        )));
    }
    let (mut rows, mut has_failed) = (Vec::new(), !troubles.is_empty());
    for piece in pieces
        .iter()
        .filter(|piece| names.is_empty() || names.iter().any(|name| piece.is_called(name)))
    {
        let outcome = match &piece.standing {
            Standing::InUse(why) => Err(why.clone()),
            Standing::Unlanded(what) if names.is_empty() => Err(what.clone()),
            Standing::Landed | Standing::Empty | Standing::Unlanded(_) if dry_run => {
                Ok(String::new())
            }
            Standing::Landed | Standing::Empty | Standing::Unlanded(_) => remove(piece, &leftovers)
                .inspect_err(|_| has_failed = true)
                .map_err(|error| error.message),
        };
        has_failed |= outcome.is_err() && !names.is_empty();
        let (Piece { name, task, bytes, .. }, landed) = (piece, piece.standing == Standing::Landed);
        let (removed, note) = (outcome.is_ok(), outcome.unwrap_or_else(|why| why));
        rows.push(Row {
            kind: piece.kind(),
            name,
            task: *task,
            bytes: *bytes,
            landed,
            removed,
            note,
        });
    }
    super::present(&rows, json, |rows| in_words(rows, dry_run));
    troubles.iter().for_each(|trouble| aside(format!("error: {trouble}")));
    if has_failed { Err(Exit::FAILED) } else { Ok(()) }
}

/// Returns what the person should know.
fn remove(piece: &Piece, leftovers: &Leftovers) -> std::result::Result<String, Error> {
    match &piece.thing {
        Thing::Ref(repo, kept) => {
            leftovers.refs_in(repo)?.delete(kept).map_err(Error::refused)?;
            Ok(format!("it was at {:.12}", kept.commit))
        }
        Thing::Directory(directory) => {
            let strays = leftovers.remove(directory)?;
            Ok(strays
                .first()
                .map_or(String::new(), |_| format!("what it held is in {}", strays.join(", "))))
        }
    }
}

fn in_words(rows: &[Row], dry_run: bool) {
    if rows.is_empty() {
        return aside("the fleet keeps nothing on the disk but its store");
    }
    let (size, gone) =
        (|bytes| ByteSize(bytes).to_string(), if dry_run { "would go" } else { "removed" });
    let line = |row: &Row| {
        let outcome = match (row.removed, row.landed) {
            (true, true) => format!("{gone}, as it has landed"),
            (true, false) => gone.to_owned(),
            (false, _) => "stays".to_owned(),
        };
        let joint = if row.note.is_empty() { "" } else { ": " };
        [
            row.kind.to_owned(),
            row.name.to_owned(),
            size(row.bytes),
            format!("{outcome}{joint}{}", row.note),
        ]
    };
    print::table(&Vec::from_iter(
        [["KIND", "NAME", "SIZE", ""].map(str::to_owned)].into_iter().chain(rows.iter().map(line)),
    ));
    let total = |removed: bool| {
        let some = Vec::from_iter(rows.iter().filter(|row| row.removed == removed));
        format!(
            "{} of {}",
            counted(some.len(), "item"),
            size(some.iter().map(|row| row.bytes).sum())
        )
    };
    say(format!(
        "\n{}: {}. Kept: {}.",
        if dry_run { "Would go" } else { "Removed" },
        total(true),
        total(false)
    ));
    if rows.iter().any(|row| !row.removed) {
        say("`reveille clean NAME…` removes what has not landed, by its name or its task's id.");
    }
}
