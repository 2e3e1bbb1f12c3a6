//! The bounds on what comes from outside. `docs/commands.md` lists them for users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A task's text.
pub const TASK_BYTES: usize = 2 * MIB;
/// A task's result, an answer, or the text of a report.
pub const RESULT_BYTES: usize = MIB;
/// An idempotency key.
pub const KEY_BYTES: usize = KIB;
/// A task's own `verify`.
pub const COMMAND_BYTES: usize = 16 * KIB;
/// The diff in a review's text.
pub const REVIEWED_DIFF_BYTES: usize = 128 * KIB;
/// The tasks that one task waits for.
pub const DEPENDENCIES: usize = 1000;
/// The tasks that one plan proposes.
pub const PLAN_TASKS: usize = 100;
/// Each of the text, the result and the diff of a task, as its follow-up is told of them.
pub const RECAP_BYTES: usize = 32 * KIB;
/// Each of the question and the choice of an assumption.
pub const ASSUMPTION_BYTES: usize = 4 * KIB;
/// The assumptions that one task keeps for a person. Any more are only in the log.
pub(crate) const ASSUMPTIONS: usize = 10;
/// One remark on a pull request, and the log of one failed check there.
pub const REMARK_BYTES: usize = 6 * KIB;
/// All the remarks that an agent is given at once. Any more wait for the next round.
pub const REMARKS_BYTES: usize = 40 * KIB;
/// The failed checks whose logs an agent is given.
pub const CI_LOGS: usize = 4;
/// A repository's template for pull requests.
pub const TEMPLATE_BYTES: usize = 16 * KIB;
/// One message or post.
pub const MESSAGE_BYTES: usize = 64 * KIB;
/// All that waits for one worker. It must fit in one environment variable for `command` agents.
pub(crate) const INBOX_BYTES: usize = 96 * KIB;
pub(crate) const INBOX_MESSAGES: usize = 100;
/// One request to the daemon.
pub const REQUEST_BYTES: usize = 64 * MIB;
/// Outside text quoted in an event, a hold or a note.
pub const QUOTE_BYTES: usize = 2 * KIB;

/// Why a text from outside is not taken. `what` names the text, as in "message".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    #[error(
        "the {what} is over the limit of {}; put the bulk in a file, and name the file",
        size_in_words(*limit)
    )]
    TooLong { what: String, limit: usize },
    #[error("the {what} is empty")]
    Empty { what: String },
}

/// Refuses `text` if it is blank or over `limit`. `what` names it in the message.
pub fn check(what: &str, text: &str, limit: usize) -> Result<(), TextError> {
    if text.len() > limit {
        Err(TextError::TooLong { what: what.to_owned(), limit })
    } else if text.trim().is_empty() {
        Err(TextError::Empty { what: what.to_owned() })
    } else {
        Ok(())
    }
}

pub(crate) fn size_in_words(bytes: usize) -> String {
    if bytes >= MIB { format!("{} MiB", bytes / MIB) } else { format!("{} KiB", bytes / KIB) }
}
