//! Running steps against a store that may fail.

use std::sync::Arc;

use reveille_api::{Error, Order, Reply};
use reveille_core::{AccountName, Kind, Settings, TaskId, Timestamp, WorkerName};
use reveille_store::Store;

use crate::input::Fallback;
use crate::outage::StoreHealth;
use crate::state::{Role, State};
use crate::transaction::Transaction;
use crate::{Effect, Input, Membership, Outage, hosts, rollback};

/// Of the daemon's own notes for the log, this many are kept while the store is away.
const KEPT_NOTES: usize = 100;

pub struct Engine<S> {
    store: S,
    health: StoreHealth,
    /// What the store holds, and what holders have said since. `None` after a failed transaction.
    state: Option<State>,
    /// Inputs of steps that failed, which nobody would send again.
    kept: Vec<Input>,
    role: Role,
    membership: Membership,
    rng: fastrand::Rng,
    /// These two are as of the last commit. They outlast a store that has lost them.
    settings: Option<Arc<Settings>>,
    last_id: Option<TaskId>,
}

impl<S: Store> Engine<S> {
    /// `program` is the path by which agents run this program.
    pub fn new(store: S, membership: Membership, program: String, seed: u64) -> Self {
        Self::in_role(
            Role::Daemon { program, machine: Default::default() },
            store,
            membership,
            seed,
        )
    }

    /// One that takes orders while no daemon runs, and runs no worker. `draft` is the config file
    /// as it now stands.
    pub fn without_daemon(store: S, membership: Membership, draft: Option<Settings>) -> Self {
        Self::in_role(Role::Command { draft: draft.map(Box::new) }, store, membership, 0)
    }

    fn in_role(role: Role, store: S, membership: Membership, seed: u64) -> Self {
        let (health, state, kept, settings, last_id) = Default::default();
        let rng = fastrand::Rng::with_seed(seed);
        Self { store, health, state, kept, role, membership, rng, settings, last_id }
    }

    /// Gives it an earlier engine's [`Engine::last_id`]. A store that is behind that has been
    /// restored or replaced, and must not give the same ids again.
    pub fn after_id(self, last_id: Option<TaskId>) -> Self {
        Self { last_id, ..self }
    }

    pub fn step(&mut self, now: Timestamp, mut inputs: Vec<Input>) -> Vec<Effect> {
        inputs.splice(..0, self.kept.drain(..));
        let fallback: Vec<Fallback> = inputs.iter().filter_map(Fallback::of).collect();
        let has_order = fallback.iter().any(|input| matches!(input, Fallback::Refuse { .. }));
        if self.health.is_worth_trying(now, has_order) {
            match self.transact(now, inputs) {
                Ok(effects) => return effects,
                Err(error) => self.store_failed(error, now),
            }
        }
        self.fall_back(fallback)
    }

    fn transact(
        &mut self,
        now: Timestamp,
        inputs: Vec<Input>,
    ) -> reveille_store::Result<Vec<Effect>> {
        // Taken, so that any failure below leaves nothing in memory that the store lacks.
        let known = self.state.take();
        let mut tx = Transaction::new(self.store.write()?, &self.membership, now);
        let presence = hosts::own_presence(&tx)?;
        // Those who gave this host up have changed its workers' records.
        let mut state = match known.filter(|_| !presence.is_given_up()) {
            Some(state) => state,
            None => {
                rollback::check(self.last_id, &mut tx)?;
                State::load(&self.role, self.settings.clone(), self.rng.fork(), &mut tx)?
            }
        };
        state.begin_step(presence, &mut tx)?;
        if let Some(message) = self.health.recovery_to_log(now) {
            tx.log.record(Kind::StoreRecovered, message);
        }
        inputs.into_iter().try_for_each(|input| state.take(input, &mut self.role, &mut tx))?;
        let effects = state.commit(&self.role, tx)?;

        self.health.succeeded(now);
        self.last_id = self.last_id.max(Some(state.fleet.queue.last_id()));
        self.settings = Some(state.fleet.config.settings().clone());
        self.state = Some(state);
        Ok(effects)
    }

    /// Also for a failure that another connection has met, such as damage.
    pub fn store_failed(&mut self, error: reveille_store::Error, now: Timestamp) {
        self.state = None;
        self.health.failed(error, now);
    }

    fn fall_back(&mut self, inputs: Vec<Fallback>) -> Vec<Effect> {
        let why = self.outage().map(|outage| outage.error.to_string()).unwrap_or_default();
        let refusal = Error::unavailable(format!("nothing was stored: {why}"));
        let mut effects = Vec::new();
        for input in inputs {
            match input {
                // An order that is sent again may have been stored the first time.
                Fallback::Refuse { ticket, order_id } => {
                    let earlier = order_id.and_then(|id| self.earlier_reply(&id));
                    effects.push(Effect::Reply { ticket, reply: earlier.ok_or(refusal.clone()) });
                }
                Fallback::Keep(input) => self.keep(*input),
            }
        }
        effects
    }

    fn earlier_reply(&mut self, order_id: &str) -> Option<serde_json::Value> {
        // Asking a server that does not answer would only keep the sender waiting again.
        if matches!(self.outage()?.error, reveille_store::Error::Silent) {
            return None;
        }
        serde_json::from_str(&self.store.read().ok()?.reply(order_id).ok()??).ok()
    }

    fn keep(&mut self, input: Input) {
        let notes = self.kept.iter().filter(|kept| matches!(kept, Input::Note(..))).count();
        match input {
            Input::Note(kind, _) if notes == KEPT_NOTES => {
                tracing::warn!(%kind, "an event is left out of the log, as too many wait for the store");
            }
            Input::Host(_) => {
                self.kept.retain(|kept| !matches!(kept, Input::Host(_)));
                self.kept.push(input);
            }
            input => self.kept.push(input),
        }
    }

    /// Takes one order, after any `earlier` inputs, and returns its reply.
    pub fn answer(&mut self, now: Timestamp, earlier: Vec<Input>, order: Order) -> Reply {
        let inputs = earlier.into_iter().chain([Input::Order { ticket: 1, order }]).collect();
        let reply = self.step(now, inputs).into_iter().find_map(|effect| match effect {
            Effect::Reply { ticket: 1, reply } => Some(reply),
            _ => None,
        });
        reply.expect("every order is answered")
    }

    /// When to call [`Engine::step`] again, if nothing happens first.
    pub fn wake_at(&self) -> Option<Timestamp> {
        self.health.wake_at().into_iter().chain(self.state.as_ref().and_then(State::wake_at)).min()
    }

    /// Why the store takes no writes, if it does not.
    pub fn outage(&self) -> Option<&Outage> {
        self.health.outage()
    }

    /// Whether the store has taken writes for long enough that an outage is over.
    pub fn store_is_sound(&self) -> bool {
        self.health.is_sound()
    }

    /// The greatest id that has been given to a task.
    pub fn last_id(&self) -> Option<TaskId> {
        self.last_id
    }

    /// Whether its start was refused, because another daemon has its name or its workers.
    pub fn is_refused(&self) -> bool {
        matches!(self.role, Role::Refused)
    }

    /// As of the last review.
    pub fn is_healthy(&self) -> bool {
        self.state.as_ref().is_some_and(State::is_healthy) && !self.is_going_down()
    }

    /// Whether a night is under way with something left that can run, so the machine must not sleep.
    pub fn has_night_work(&self) -> bool {
        self.state.as_ref().is_some_and(State::has_night_work)
    }

    pub fn is_going_down(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.fleet.config.is_down())
    }

    /// Whether a `down` has been ordered, and every worker has stopped.
    pub fn is_down(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.fleet.is_down())
    }

    /// The accounts for which new credentials are worth watching.
    pub fn awaiting_credentials(&self) -> Vec<AccountName> {
        self.state.as_ref().map(|state| state.fleet.awaiting_credentials()).unwrap_or_default()
    }

    /// The workers that a change to their programs could heal.
    pub fn awaiting_programs(&self) -> Vec<WorkerName> {
        self.state.as_ref().map(|state| state.fleet.awaiting_programs()).unwrap_or_default()
    }

    pub fn store(&mut self) -> &mut S {
        &mut self.store
    }
}
