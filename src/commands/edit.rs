//! `edit`: changing a task that has not started, by flags or in an editor.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use reveille_api::view::Task;
use reveille_api::{Changes, Command, Query};
use reveille_config::text_file;
use reveille_core::text::shell_word;
use reveille_core::{TaskId, TaskState};

use crate::cli::ChangeArgs;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::aside;

pub(super) fn changes(
    ChangeArgs { text, priority, after, queue, model, verify }: ChangeArgs,
) -> Result<Changes> {
    let (queue, model) = (queue.as_deref().map(Into::into), model.as_deref().map(Into::into));
    Ok(Changes {
        text: text.map(super::or_stdin).transpose()?,
        priority,
        after,
        queue,
        model,
        verify,
    })
}

pub(super) fn edit(fleet: &mut Fleet, id: TaskId, changes: &Changes, json: bool) -> Result {
    if *changes == Changes::default() {
        in_editor(fleet, id)?;
    } else {
        let edited = fleet.order::<()>(Command::Edit { task: id, changes: changes.clone() });
        let draft = || changes.text.as_deref().and_then(|text| save_draft(fleet, id, text).ok());
        edited.map_err(|error| keeping(error.into(), draft().as_deref()))?;
    }
    super::tasks::present_state(fleet, id, json)
}

fn in_editor(fleet: &mut Fleet, id: TaskId) -> Result {
    let task: Task = fleet.query(Query::Task(id))?;
    // The engine has the last word. This only spares a person from writing in vain.
    if task.attempts > 0 || matches!(task.state, TaskState::Done | TaskState::Cancelled) {
        let changes = Changes { priority: Some(task.priority), ..Changes::default() };
        fleet.order::<()>(Command::Edit { task: id, changes })?;
    }
    let draft = save_draft(fleet, id, &task.text)?;
    let text = run_editor(&draft).map_err(|exit| keeping(exit, Some(&draft)))?;
    if text.trim_end() == task.text.trim_end() {
        aside("nothing was changed");
    } else {
        let changes = Changes { text: Some(text.trim_end().to_owned()), ..Changes::default() };
        let edited = fleet.order::<()>(Command::Edit { task: id, changes });
        edited.map_err(|error| keeping(error.into(), Some(&draft)))?;
    }
    Ok(fs::remove_file(draft)?)
}

/// Each has a name of its own, so that none overwrites one that was kept.
fn save_draft(fleet: &Fleet, id: TaskId, text: &str) -> Result<PathBuf> {
    fleet.home.create()?;
    fs::create_dir_all(fleet.home.drafts())?;
    let file = tempfile::Builder::new()
        .prefix(&format!("task-{id}-"))
        .suffix(".md")
        .tempfile_in(fleet.home.drafts())?;
    fs::write(&file, format!("{}\n", text.trim_end()))?;
    Ok(file.keep().map_err(Exit::failure)?.1)
}

fn run_editor(file: &Path) -> Result<String> {
    let mut named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env::var(name).ok());
    let editor = named.find(|editor| !editor.trim().is_empty()).unwrap_or("vi".to_owned());
    // As for git, the variable is a shell command, such as `code --wait`.
    let script = format!("{editor} {}", shell_word(&file.to_string_lossy()));
    let status = super::run_in_foreground(process::Command::new("sh").args(["-c", &script]))?;
    if !status.success() {
        return Err(Exit::failure(format!(
            "the editor ({editor}) ended with {status}, so the task is unchanged; $EDITOR names another"
        )));
    }
    text_file::read(file).map_err(Exit::usage)
}

fn keeping(exit: Exit, draft: Option<&Path>) -> Exit {
    let kept =
        draft.map_or(String::new(), |path| format!("\nYour text is kept in {}", path.display()));
    Exit { message: exit.message.map(|message| message + &kept), ..exit }
}
