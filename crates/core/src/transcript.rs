//! What a worker and its agent said, in a form that people can read.

use serde::{Deserialize, Serialize};

use crate::text::clip;
use crate::{TaskId, Timestamp, words};

/// The most of one utterance that is kept.
pub const LINE_BYTES: usize = 8 * 1024;

words! {
    pub enum Speaker {
        /// What the agent was told.
        Prompt = "prompt",
        Agent = "agent",
        /// A tool call, and what came of it.
        Tool = "tool",
        Output = "output",
        /// The agent's program rather than its model: errors, retries and the like.
        System = "system",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub at: Timestamp,
    pub task: Option<TaskId>,
    pub speaker: Speaker,
    pub text: String,
}

impl Line {
    pub fn new(at: Timestamp, task: Option<TaskId>, speaker: Speaker, text: &str) -> Self {
        Self { at, task, speaker, text: clip(text.trim_end(), LINE_BYTES).into_owned() }
    }
}
