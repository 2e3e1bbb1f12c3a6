//! How far the engine has got with a worker's holder, in each direction.

use std::collections::VecDeque;
use std::time::Duration;

use reveille_agents::{Codec, Invocation, Out, Session};
use reveille_core::record::{self, Record};
use reveille_core::transcript::Line;
use reveille_core::{LaunchId, Lease, TaskId, Warrant, WorkerName};
use reveille_holder::protocol::{self, Entry, Position};
use reveille_secrets::redact;
use reveille_store::Result;
use serde::{Deserialize, Serialize};

use crate::Effect;
use crate::transaction::Transaction;

/// Output that changes nothing is still acknowledged this often, so that the journal never fills.
const SAVE_EVERY_BYTES: usize = 64 * 1024;
/// What a record takes in the journal besides its text.
const RECORD_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Link {
    stored: Stored,
    contact: Contact,
    /// The number of the last instruction sent on the present connection.
    sent: u64,
    acknowledged: Position,
    /// How much of the journal has been read since this was saved.
    unsaved_bytes: usize,
    /// Whether it has done something that reading the journal again would do twice.
    has_acted: bool,
}

/// The part that is stored with the worker.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// The last record that has been acted on.
    read: Position,
    #[serde(rename = "run")]
    launch: Option<Launch>,
}

impl Record for Stored {}

#[derive(Serialize, Deserialize)]
struct Launch {
    #[serde(rename = "launch")]
    id: LaunchId,
    token: String,
    session: Session,
    /// How many instructions the holder has carried out, and those that follow.
    applied: u64,
    #[serde(rename = "orders")]
    instructions: VecDeque<Instruction>,
    /// Set if the daemon has ended it by itself, so that its exit is not taken for a crash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    halted: Option<Warrant>,
}

/// What a holder is to do, without the secrets that the daemon adds to a spawn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Instruction {
    Spawn {
        invocation: Invocation,
        place: Option<String>,
        token: String,
        lease: Option<Lease>,
        linger: Duration,
    },
    Write(String),
    CloseInput,
    Lease(Option<Lease>),
    Measure,
    Sweep {
        grace: Duration,
    },
    Kill(Warrant),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Contact {
    /// No connection has been asked for.
    #[default]
    None,
    Sought,
    /// Nothing is decided until the journal has been read to `end`.
    CatchingUp {
        end: Position,
    },
    Live,
    Dismissed,
}

/// What a holder that has told all it knows says of the present launch.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum CaughtUp {
    Known,
    /// It is not the launch that the holder has, so its exit will never be heard of.
    LaunchIsLost,
}

impl Link {
    pub(super) fn from_record(text: &str) -> Result<Self, record::Error> {
        Ok(Self { stored: record::decode(text)?, ..Self::default() })
    }

    pub(super) fn to_record(&self) -> Result<String, record::Error> {
        record::encode(&self.stored)
    }

    pub(super) fn has_token(&self, token: &str) -> bool {
        self.stored.launch.as_ref().is_some_and(|launch| launch.token == token)
    }

    pub(super) fn is_settled(&self) -> bool {
        matches!(self.contact, Contact::Live | Contact::Dismissed)
    }

    fn is_connected(&self) -> bool {
        matches!(self.contact, Contact::CatchingUp { .. } | Contact::Live)
    }

    /// Returns whether a connection was wanted.
    pub(super) fn attached(&mut self, end: Position) -> bool {
        let wanted = self.contact == Contact::Sought;
        if wanted {
            self.contact = Contact::CatchingUp { end };
            // The acknowledgement that would let a full journal move may have been lost with the connection.
            (self.acknowledged, self.has_acted) = (Position::default(), true);
        }
        wanted
    }

    /// Returns whether there was a connection.
    pub(super) fn detached(&mut self) -> bool {
        let was_connected = self.is_connected();
        if was_connected {
            self.contact = Contact::Sought;
        }
        was_connected
    }

    /// `Some` at the moment when the journal has been read as far as the holder's greeting said.
    pub(super) fn catch_up(&mut self) -> Option<CaughtUp> {
        let Contact::CatchingUp { end } = self.contact else { return None };
        if self.stored.read < end {
            return None;
        }
        (self.contact, self.sent) = (Contact::Live, 0);
        // A power loss can take a launch out of the journal, and a restored store can be behind it.
        let is_lost = |launch: &Launch| {
            end.launch > launch.id.0 || end.launch < launch.id.0 && launch.applied > 0
        };
        let lost = self.stored.launch.as_ref().is_some_and(is_lost);
        Some(if lost { CaughtUp::LaunchIsLost } else { CaughtUp::Known })
    }

    /// Moves past a record. Returns its entry if that is new, and about the present launch or none.
    pub(super) fn read(&mut self, record: protocol::Record) -> Option<Entry> {
        let protocol::Record { at, applied, entry } = record;
        // Without a greeting first, this may be from the middle of a stream whose start was dropped.
        if !self.is_connected() {
            return None;
        }
        let text = if let Entry::Output { text, .. } = &entry { text.len() } else { 0 };
        self.unsaved_bytes += RECORD_BYTES + text;
        if self.unsaved_bytes >= SAVE_EVERY_BYTES {
            (self.acknowledged, self.has_acted) = (Position::default(), true);
        }
        if at <= self.stored.read {
            return None;
        }
        self.stored.read = at;
        if let Entry::StaleReport { .. } = entry {
            return Some(entry);
        }
        let launch = self.stored.launch.as_mut().filter(|launch| launch.id.0 == at.launch)?;
        while launch.applied < applied && launch.instructions.pop_front().is_some() {
            launch.applied += 1;
        }
        Some(entry)
    }

    pub(super) fn begin_launch(&mut self, id: LaunchId, token: String, session: Session) {
        let instructions = VecDeque::new();
        self.stored.launch =
            Some(Launch { id, token, session, applied: 0, instructions, halted: None });
        self.sent = 0;
    }

    pub(super) fn end_launch(&mut self) {
        self.has_acted |= self.stored.launch.take().is_some();
    }

    pub(super) fn codec(&mut self) -> Option<&mut dyn Codec> {
        self.stored.launch.as_mut().map(|launch| launch.session.codec())
    }

    pub(super) fn expect_halt(&mut self, warrant: Option<Warrant>) {
        self.stored.launch.iter_mut().for_each(|launch| launch.halted = launch.halted.or(warrant));
    }

    pub(super) fn halted_under(&self) -> Option<Warrant> {
        self.stored.launch.as_ref()?.halted
    }

    pub(super) fn instruct(&mut self, instruction: Instruction) {
        if let Some(launch) = &mut self.stored.launch {
            launch.instructions.push_back(instruction);
            self.has_acted = true;
        }
    }

    /// Queues what a codec wants written, and stores what it wants shown.
    pub(super) fn keep_output(
        &mut self,
        out: &mut Out,
        worker: &WorkerName,
        task: Option<TaskId>,
        tx: &mut Transaction,
    ) -> Result<()> {
        if !out.written.is_empty() {
            self.instruct(Instruction::Write(std::mem::take(&mut out.written)));
        }
        if out.close_input {
            self.instruct(Instruction::CloseInput);
        }
        self.has_acted |= !out.transcript.is_empty();
        out.transcript.iter().try_for_each(|(speaker, text)| {
            tx.store.append_transcript(worker, &Line::new(tx.now(), task, *speaker, &redact(text)))
        })
    }

    pub(super) fn send_instructions(&mut self, worker: &WorkerName, tx: &mut Transaction) {
        let Some(launch) = self.stored.launch.as_ref().filter(|_| self.contact == Contact::Live)
        else {
            return;
        };
        for (number, instruction) in (launch.applied + 1..).zip(&launch.instructions) {
            if number > self.sent {
                let (worker, instruction) = (worker.clone(), instruction.clone());
                tx.emit(Effect::Instruct { worker, launch: launch.id, number, instruction });
                self.sent = number;
            }
        }
    }

    pub(super) fn must_be_saved(&self) -> bool {
        self.has_acted
    }

    /// Once the step is committed, the holder may forget all that has been read.
    pub(super) fn saved(&mut self, worker: &WorkerName, tx: &mut Transaction) {
        let position = self.stored.read;
        (self.unsaved_bytes, self.has_acted) = (0, false);
        if std::mem::replace(&mut self.acknowledged, position) != position {
            tx.emit(Effect::Acknowledge { worker: worker.clone(), position });
        }
    }

    /// Asks for a connection to the holder if one is `wanted`, and else lets the holder go.
    pub(super) fn keep_holder(&mut self, wanted: bool, worker: &WorkerName, tx: &mut Transaction) {
        match (wanted, self.contact) {
            (true, Contact::None | Contact::Dismissed) => {
                self.contact = Contact::Sought;
                tx.emit(Effect::Attach(worker.clone()));
            }
            (
                false,
                Contact::None | Contact::Sought | Contact::CatchingUp { .. } | Contact::Live,
            ) => {
                self.contact = Contact::Dismissed;
                tx.emit(Effect::Dismiss(worker.clone()));
            }
            (true, Contact::Sought | Contact::CatchingUp { .. } | Contact::Live)
            | (false, Contact::Dismissed) => {}
        }
    }
}
