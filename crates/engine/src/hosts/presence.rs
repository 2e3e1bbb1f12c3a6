//! What each host shows of itself to the others, and the mail that they leave for it.

use std::time::Duration;

use reveille_api::{Command, Error};
use reveille_core::record::Record;
use reveille_core::{Timestamp, WorkerName};
use reveille_store::{News, Read, Result};
use serde::{Deserialize, Serialize};

use crate::RequestError;
use crate::fact::{self, of_host};
use crate::transaction::Transaction;

const MOST_MAIL: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Presence {
    /// By the database's clock.
    pub(crate) heard_at: Timestamp,
    pub(super) lease: Duration,
    pub(super) place: String,
    /// Whether the others have given it up, and taken its tasks.
    pub(crate) silent: bool,
    /// Whether it has stopped, on a person's order.
    pub(crate) down: bool,
    pub(super) mail: Vec<Mail>,
}

impl Record for Presence {}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mail {
    /// The worker's task has changed.
    #[serde(rename = "stir")]
    Advance(WorkerName),
    Order {
        from: String,
        command: Command,
    },
}

impl Presence {
    pub(super) fn of(store: &dyn Read, host: &str) -> Result<Self> {
        if host.is_empty() {
            Ok(Self::default())
        } else {
            fact::read(store, &of_host(fact::PRESENCE, host))
        }
    }

    pub(super) fn save_as(&self, host: &str, tx: &mut Transaction) -> Result<()> {
        tx.set_fact(&of_host(fact::PRESENCE, host), self)
    }

    pub(super) fn is_running(&self, clock: Timestamp) -> bool {
        !self.down && clock.since(self.heard_at) < self.lease
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.silent
    }
}

pub(crate) fn own_presence(tx: &Transaction) -> Result<Presence> {
    Presence::of(tx.read(), tx.host())
}

/// Tells the others that this host is down, so that they do not take it for silent.
pub(crate) fn sign_off(tx: &mut Transaction) -> Result<()> {
    if tx.host().is_empty() {
        return Ok(());
    }
    Presence { down: true, ..own_presence(tx)? }.save_as(tx.host(), tx)
}

pub(crate) fn take_mail(mut own: Presence, tx: &mut Transaction) -> Result<Vec<Mail>> {
    let mail = std::mem::take(&mut own.mail);
    if !mail.is_empty() {
        own.save_as(tx.host(), tx)?;
    }
    Ok(mail)
}

pub(crate) fn check_room_for_order(host: &str, tx: &Transaction) -> Result<(), RequestError> {
    if Presence::of(tx.read(), host)?.mail.len() < MOST_MAIL {
        return Ok(());
    }
    let why = format!("host {host} has {MOST_MAIL} orders waiting already; bring it back first");
    Err(Error::refused(why).into())
}

pub(crate) fn send_mail(host: &str, letter: Mail, tx: &mut Transaction) -> Result<()> {
    let mut presence = Presence::of(tx.read(), host)?;
    // A host that comes back advances every worker anyway.
    if matches!(letter, Mail::Advance(_)) && (presence.silent || presence.down) {
        return Ok(());
    }
    presence.mail.push(letter);
    tx.announce(News::Urgent);
    presence.save_as(host, tx)
}
