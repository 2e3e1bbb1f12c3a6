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
    #[error("task {task} is {state}, and has no commit in review")]
    NoCommitInReview { task: TaskId, state: TaskState },
    #[error("the work of task {task} is at commit {found}; read that, and approve it")]
    OtherCommitInReview { task: TaskId, found: CommitId },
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
