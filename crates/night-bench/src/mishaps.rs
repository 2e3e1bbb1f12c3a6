//! What goes wrong outside the tasks. Each comes after so many answered calls, whoever made them.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use reveille_testkit::{Fault, Model, Request};

const LIMIT: Duration = Duration::from_secs(8);
const OVERLOAD: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mishap {
    UsageLimit,
    /// Every agent that is running is refused from now on. One that starts later is not.
    StaleLogin,
    Overload,
    KilledAgent,
    KilledSupervisor,
}

impl Mishap {
    pub(crate) const ALL: [Self; 5] = [
        Self::UsageLimit,
        Self::StaleLogin,
        Self::Overload,
        Self::KilledAgent,
        Self::KilledSupervisor,
    ];
}

pub(crate) enum Kill {
    Agent(u32),
    Supervisor,
}

pub(crate) struct Mishaps {
    pub(crate) kills: Receiver<Kill>,
    api: Arc<Mutex<Api>>,
}

struct Api {
    to_come: VecDeque<(usize, Mishap)>,
    answered: usize,
    last_call: Instant,
    /// What every call meets, and until when.
    outage: Option<(Fault, SystemTime)>,
    logins_from: SystemTime,
    kills: Sender<Kill>,
}

pub(crate) fn arrange(model: &Model, to_come: Vec<(usize, Mishap)>) -> Mishaps {
    let (sender, kills) = channel();
    let api = Arc::new(Mutex::new(Api {
        to_come: to_come.into(),
        answered: 0,
        last_call: Instant::now(),
        outage: None,
        logins_from: UNIX_EPOCH,
        kills: sender,
    }));
    let shared = api.clone();
    model.fail_when(move |request| shared.lock().unwrap().meet(request));
    Mishaps { kills, api }
}

impl Mishaps {
    pub(crate) fn silence(&self) -> Duration {
        self.api.lock().unwrap().last_call.elapsed()
    }

    pub(crate) fn met(&self) -> usize {
        Mishap::ALL.len() - self.api.lock().unwrap().to_come.len()
    }
}

impl Api {
    fn meet(&mut self, request: &Request) -> Option<Fault> {
        self.last_call = Instant::now();
        let mut login = request.key.rsplit('-').map(|number| number.parse::<u64>().unwrap());
        let (launched, pid) = (login.next()?, login.next()?);
        match self.to_come.pop_front_if(|(after, _)| *after <= self.answered).map(|(_, it)| it) {
            Some(Mishap::UsageLimit) => {
                let reset = (request.at + LIMIT).duration_since(UNIX_EPOCH).unwrap().as_secs();
                let fault = Fault::UsageLimit { reset: Some(reset) };
                self.outage = Some((fault, UNIX_EPOCH + Duration::from_secs(reset)));
            }
            Some(Mishap::Overload) => {
                self.outage = Some((Fault::Overloaded, request.at + OVERLOAD))
            }
            Some(Mishap::StaleLogin) => self.logins_from = request.at,
            Some(Mishap::KilledAgent) => {
                self.kills.send(Kill::Agent(pid as u32)).ok();
                return Some(Fault::Hang);
            }
            Some(Mishap::KilledSupervisor) => drop(self.kills.send(Kill::Supervisor)),
            None => {}
        }
        let is_stale = UNIX_EPOCH + Duration::from_micros(launched) < self.logins_from;
        let outage = self.outage.filter(|(_, until)| request.at < *until).map(|(fault, _)| fault);
        let fault = is_stale.then_some(Fault::Unauthorized).or(outage);
        self.answered += usize::from(fault.is_none());
        fault
    }
}
