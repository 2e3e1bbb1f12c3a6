//! The stored form of an account. Its fields mean what they do in [`crate::account`].

use serde::{Deserialize, Serialize};

use super::Record;
use crate::{AccountName, Timestamp, Usd, WorkerName};

impl Record for Account {}

#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    pub name: AccountName,
    #[serde(rename = "closure")]
    pub closed: Option<ClosedGate>,
    pub canary: Option<WorkerName>,
    pub credentials: u32,
    pub warning: Option<Warning>,
    pub spent: (Timestamp, Usd),
    pub opened_at: Timestamp,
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
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Warning {
    pub used_percent: Option<u8>,
    pub resets_at: Timestamp,
}
