//! Commands that take several tasks or workers at once.

use reveille_api::Subject;
use reveille_core::TaskId;

use crate::exit::{Exit, Result};
use crate::print::aside;

/// One that is refused does not stop the rest.
pub(super) fn for_each<T>(
    all: impl IntoIterator<Item = T>,
    mut run: impl FnMut(T) -> Result,
) -> Result {
    let mut last_refusal: Option<Exit> = None;
    for each in all {
        if let Err(refusal) = run(each)
            && let Some(earlier) = last_refusal.replace(refusal).and_then(|exit| exit.message)
        {
            aside(format!("error: {earlier}"));
        }
    }
    last_refusal.map_or(Ok(()), Err)
}

/// For `ID… [TEXT]`. The last word is the text unless it is an id.
pub(super) fn ids_and_text(mut words: Vec<String>) -> Result<(Vec<TaskId>, Option<String>)> {
    let text =
        words.pop_if(|last| last.parse::<TaskId>().is_err()).map(super::or_stdin).transpose()?;
    Ok((words.iter().map(|word| word.parse().map_err(unquoted)).collect::<Result<_>>()?, text))
}

/// For `SUBJECT… TEXT`, where only tasks can be several. Otherwise, words that should have been
/// quoted as one text would pass for workers.
pub(super) fn subjects_and_text(
    first: &str,
    mut rest: Vec<String>,
) -> Result<(Vec<Subject>, Option<String>)> {
    let text = rest.pop();
    let more = rest.iter().map(|word| word.parse().map(Subject::Task).map_err(unquoted));
    Ok(([Ok(first.into())].into_iter().chain(more).collect::<Result<_>>()?, text))
}

fn unquoted(why: String) -> Exit {
    Exit::usage(format!("{why}, and a text of several words needs quotes"))
}
