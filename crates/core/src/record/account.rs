//! The stored form of an account. Its fields mean what they do in [`crate::account`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Record;
use crate::{AccountName, ModelName, TaskId, Timestamp, Usd, WorkerName};

impl Record for Account {}

#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    pub name: AccountName,
    #[serde(rename = "closure")]
    pub closed: Option<ClosedGate>,
    pub canary: Option<WorkerName>,
    pub credentials: u32,
    pub warning: Option<Warning>,
    #[serde(default, skip_serializing_if = "Usage::is_empty")]
    pub usage: Usage,
    pub spent: (Timestamp, Usd),
    pub opened_at: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub model_limits: Vec<ModelLimit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<Option<TaskId>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ModelLimit {
    pub model: Model,
    pub gate: ClosedGate,
    pub canary: Option<WorkerName>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Model {
    Named(ModelName),
    ChoiceOf { worker: WorkerName, digest: u64 },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ClosedGate {
    pub barrier: Barrier,
    pub detail: String,
    pub since: Timestamp,
    pub try_at: Timestamp,
    pub failed_tries: u32,
    pub escalates_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Barrier {
    UsageLimit { resets_at: Option<Timestamp> },
    LoginLost,
    NoCredential,
    NoCredit,
    UnknownError,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Warning {
    pub used_percent: Option<u8>,
    pub resets_at: Timestamp,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub windows: Vec<Window>,
    pub is_doubted: bool,
    pub unmeasured_tasks: u32,
}

impl Usage {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    pub length: Duration,
    pub used_percent: u8,
    pub resets_at: Timestamp,
    pub changed_at: Timestamp,
    pub points: u32,
    pub tasks: u32,
}
