//! Why an order is not carried out.

use crate::{CommitId, TaskId, TaskState, Timestamp, WorkerName};

/// The answer to an order that cannot be obeyed. A refused order has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("task {task} is already {state}")]
    AlreadyFinished { task: TaskId, state: TaskState },
    #[error("task {task} is landing at this moment; it is too late to cancel")]
    Landing { task: TaskId },
    #[error("task {task} is {state}; only a failed, cancelled or needs-human task can be retried")]
    NotRetriable { task: TaskId, state: TaskState },
    #[error("task {task} is a review of task {of}; `reveille retry {of}` asks for another")]
    RetryOfReview { task: TaskId, of: TaskId },
    #[error("task {task} comes after task {dependency}, which was not done; retry that first")]
    BrokenDependency { task: TaskId, dependency: TaskId },
    #[error("task {task} is proposed; approve or reject it")]
    AnswerToProposal { task: TaskId },
    #[error("task {task} waits for its on_done; approve or reject it")]
    AnswerToFailedOnDone { task: TaskId },
    #[error("task {task} is {state}, and asks nothing")]
    TaskAsksNothing { task: TaskId, state: TaskState },
    #[error(
        "task {task} is done when its pull request is merged, and that is reviewed on the forge: {url}"
    )]
    OnForge { task: TaskId, url: String },
    #[error("task {task} is {state}, and has no commit in review")]
    NoCommitInReview { task: TaskId, state: TaskState },
    #[error("the work of task {task} is at commit {found}; read that, and approve it")]
    OtherCommitInReview { task: TaskId, found: CommitId },
    #[error("task {task} has started, and is {state}; {}", what_is_left(*task, *state))]
    AlreadyStarted { task: TaskId, state: TaskState },
    #[error("task {task} is {state}, so no agent will read that; {}", what_is_left(*task, *state))]
    NobodyToTell { task: TaskId, state: TaskState },
    #[error("task {task} has too many unread messages; `reveille why {task}` says why it waits")]
    TooManyMessages { task: TaskId },
    #[error("task {task} is {state}, and only a finished task can be followed up; {}", what_is_left(*task, *state))]
    Unfinished { task: TaskId, state: TaskState },
    #[error("task {task} is a review of task {of}; name that one instead")]
    OnlyAReview { task: TaskId, of: TaskId },
    #[error("task {task} cannot be taken over, because {why}")]
    CannotTakeOver { task: TaskId, why: &'static str },
    #[error("task {task} cannot be reverted, because {why}")]
    CannotRevert { task: TaskId, why: String },
    #[error("task {task} has been taken over; `reveille handback {task}` gives it back")]
    TakenOver { task: TaskId },
    #[error("task {task} is {state}, and has not been taken over")]
    NotTakenOver { task: TaskId, state: TaskState },
    #[error("{worker} asks nothing")]
    WorkerAsksNothing { worker: WorkerName },
    #[error("{worker}'s inbox is full; `reveille why {worker}` says why it is not reading")]
    InboxFull { worker: WorkerName },
    #[error(
        "{worker} may send {budget} messages an hour (messages_per_hour); try again at {}",
        renews_at.in_words()
    )]
    MessageBudgetSpent { worker: WorkerName, budget: u32, renews_at: Timestamp },
}

/// How a person can still have a say in a task.
fn what_is_left(task: TaskId, state: TaskState) -> String {
    match state {
        TaskState::Proposed | TaskState::Blocked | TaskState::Queued | TaskState::Running => {
            format!("`reveille tell {task} TEXT` reaches its agent")
        }
        TaskState::NeedsHuman => format!("`reveille answer {task} TEXT` reaches its agent"),
        TaskState::Verifying => format!("once it is done, use `reveille followup {task} TEXT`"),
        TaskState::Done => format!("`reveille followup {task} TEXT` asks for more"),
        TaskState::Failed | TaskState::Cancelled => {
            format!("`reveille retry {task} TEXT` runs it again with a note")
        }
    }
}
