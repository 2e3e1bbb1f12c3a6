//! What the engine asks to have done, once its step is committed.

use reveille_api::Reply;
use reveille_core::errand::{Brief, Errand, Runner};
use reveille_core::forge::Request;
use reveille_core::settings::Route;
use reveille_core::source::Upkeep;
use reveille_core::{LaunchId, QueueName, SourceName, TaskId, Timestamp, WorkerName};
use reveille_holder::protocol::Position;

use crate::{Instruction, Ticket};

#[derive(Debug)]
pub enum Effect {
    /// Connect to the worker's holder afresh, starting one if need be, and stay connected.
    Attach(WorkerName),
    Instruct {
        worker: WorkerName,
        launch: LaunchId,
        number: u64,
        instruction: Instruction,
    },
    Acknowledge {
        worker: WorkerName,
        position: Position,
    },
    /// Let the worker's holder go.
    Dismiss(WorkerName),
    /// End whatever runs for this worker. Its record was lost, and its task has gone back to the queue.
    Reset(WorkerName),
    /// Save and delete the workspaces of a worker that has left the config.
    Removed(WorkerName),
    /// Remember what the worker now has in hand, so that it can be stopped if the store fails.
    Assigned {
        worker: WorkerName,
        assignment: Option<Assignment>,
    },
    Reply {
        ticket: Ticket,
        reply: Reply,
    },
    /// Answer with [`crate::Input::ErrandEnded`]. It may have been asked for before.
    Errand {
        runner: Runner,
        /// The worker whose variables its commands get.
        environment_of: Option<WorkerName>,
        errand: Box<Errand>,
        brief: Brief,
    },
    /// Answer with [`crate::Input::Fingerprinted`].
    Fingerprint {
        worker: WorkerName,
        id: LaunchId,
        dir: String,
    },
    /// Do the upkeep, list the tracker, and answer with [`crate::Input::Synced`].
    Sync {
        source: SourceName,
        upkeep: Upkeep,
    },
    /// Answer with [`crate::Input::ForgeAnswered`].
    PollForge {
        queue: QueueName,
        requests: Vec<Request>,
        /// Whether it has the request of every task, and comes by the clock.
        is_regular: bool,
    },
    /// Answer with [`crate::Input::Delivered`].
    Notify {
        notice: u64,
        route: Route,
        payload: serde_json::Value,
    },
    /// Something that queries can see has changed.
    Changed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub task: TaskId,
    /// When it passes its queue's `max_time`, if its clock is running.
    pub time_limit: Option<Timestamp>,
}
