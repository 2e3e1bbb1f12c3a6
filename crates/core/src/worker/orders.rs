//! What people have ordered a worker to do, until it has been done or countermanded.

use crate::action::Grounds;
use crate::record::{mirror, worker as stored};

/// Whether a worker should be running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Duty {
    Serve,
    /// The fleet is going down, or a person has stopped this worker.
    Stop,
    /// It has left the config, and is forgotten once it has stopped.
    Leave,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Orders {
    service: Service,
    /// It finishes the task in hand, and takes no other. A pause outlasts a stop.
    paused: bool,
    restart: Option<Restart>,
    /// Whether `down --now` has yet to end the agent.
    stop_now: bool,
}

/// A [`Duty`], with what ends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Service {
    #[default]
    Serving,
    /// Until `up`.
    Down,
    /// A person has stopped this worker, until `start`.
    Off,
    /// If it returns to the config in time, a worker that was `off` stays so.
    Leaving { off: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Restart {
    AfterTurn,
    Now,
}

impl Orders {
    pub(super) fn duty(&self) -> Duty {
        match self.service {
            Service::Serving => Duty::Serve,
            Service::Down | Service::Off => Duty::Stop,
            Service::Leaving { .. } => Duty::Leave,
        }
    }

    pub(super) fn is_serving(&self) -> bool {
        self.service == Service::Serving
    }

    pub(super) fn is_off(&self) -> bool {
        matches!(self.service, Service::Off | Service::Leaving { off: true })
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused
    }

    pub(super) fn wants_restart(&self) -> bool {
        self.restart.is_some()
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    /// The more urgent of two orders to restart stands.
    pub(super) fn restart(&mut self, when: Restart) {
        self.restart = self.restart.max(Some(when));
    }

    /// The agent that was to be replaced has gone.
    pub(super) fn mark_restarted(&mut self) {
        self.restart = None;
    }

    pub(super) fn stop(&mut self, now: bool) {
        if self.is_serving() {
            self.service = Service::Down;
        }
        self.stop_now |= now;
    }

    pub(super) fn leave(&mut self) {
        self.service = Service::Leaving { off: self.is_off() };
    }

    /// Returns whether that changed anything. A worker that is switched on has still to `serve`.
    pub(super) fn switch(&mut self, on: bool) -> bool {
        self.service = match (self.service, on) {
            (Service::Off, true) => Service::Down,
            (Service::Serving | Service::Down, false) => Service::Off,
            (Service::Serving | Service::Down, true)
            | (Service::Off, false)
            | (Service::Leaving { .. }, _) => return false,
        };
        true
    }

    /// Puts it in service, unless a person has switched it off.
    pub(super) fn serve(&mut self) {
        self.service = if self.is_off() { Service::Off } else { Service::Serving };
    }

    /// The grounds for ending the agent at once, if a person has ordered that. They are given once.
    pub(super) fn take_kill(&mut self) -> Option<Grounds> {
        let grounds = self.kill();
        self.stop_now = false;
        self.restart = self.restart.and(Some(Restart::AfterTurn));
        grounds
    }

    fn kill(&self) -> Option<Grounds> {
        let restart = (self.restart == Some(Restart::Now)).then_some(Grounds::RestartNow);
        self.stop_now.then_some(Grounds::DownNow).or(restart)
    }
}

mirror!(struct Orders = stored::Orders { service, paused, restart?, stop_now });
mirror!(enum Service = stored::Service { Serving, Down, Off, Leaving { off } });
mirror!(enum Restart = stored::Restart { AfterTurn, Now });
