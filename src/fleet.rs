//! The fleet as a command sees it: through the daemon if there is one, else through the store.

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reveille_api::view::Pong;
use reveille_api::{
    Caller, Client, Command, Error, ErrorKind, Home, Order, ProjectChange, Query, Reply, Request,
    Unreachable,
};
use reveille_core::ProjectName;
use reveille_core::text::digest;
use reveille_daemon::offline;
use reveille_os::{Lock, Signal};
use serde::de::DeserializeOwned;

const QUERY_WITHIN: Duration = Duration::from_secs(15);
/// Long enough for a guardian to replace a hung daemon.
const ORDER_WITHIN: Duration = Duration::from_secs(60);
/// How often a follower looks while there is no daemon to tell it of changes.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A follower of a busy fleet reads no more often than this.
const PAUSE: Duration = Duration::from_millis(20);

/// How long a daemon that is running is given to make its socket again.
const SOCKET_WITHIN: Duration = Duration::from_millis(500);

type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Fleet {
    pub(crate) home: Home,
    /// The config that the user names, or that is in a usual place.
    pub(crate) config: Option<PathBuf>,
    /// Whether they name it, so that the current directory has no say.
    pub(crate) is_config_named: bool,
    /// That of the agent that it acts for, if this process does not descend from that one.
    token: Option<String>,
    client: Option<Client>,
    seen: Option<(u64, Instant)>,
}

impl Fleet {
    pub(crate) fn new(home: Home, config: Option<PathBuf>) -> Self {
        Self {
            home,
            is_config_named: config.is_some(),
            config,
            token: None,
            client: None,
            seen: None,
        }
    }

    /// As a keeper sees it, when it passes on what its agent asks.
    pub(crate) fn as_agent(home: Home, token: String) -> Self {
        Self { token: Some(token), ..Self::new(home, None) }
    }

    /// As a person's command finds it. `flag` is the value of `--config`.
    pub(crate) fn locate(home: Home, flag: Option<&Path>) -> Self {
        let is_config_named = reveille_config::named_config(flag).is_some();
        Self { is_config_named, ..Self::new(home, reveille_config::locate(flag)) }
    }

    /// Another connection to the same fleet.
    pub(crate) fn again(&self) -> Self {
        Self {
            is_config_named: self.is_config_named,
            token: self.token.clone(),
            ..Self::new(self.home.clone(), self.config.clone())
        }
    }

    /// An agent of another fleet, such as one that is testing this program, is a person here.
    pub(crate) fn caller(&self) -> Caller {
        let own =
            || crate::identity::agent().filter(|(dir, _)| dir.starts_with(self.home.workers()));
        match self.token.clone().or_else(|| Some(own()?.1)) {
            Some(token) => Caller::Agent { token },
            None => {
                Caller::Person { name: env::var("USER").unwrap_or_else(|_| "a person".to_owned()) }
            }
        }
    }

    pub(crate) fn call(
        &mut self,
        request: &Request,
        patience: Duration,
    ) -> std::result::Result<Reply, Unreachable> {
        // A connection that was kept may be to a daemon that has since been replaced.
        for kept in [self.client.take(), None] {
            let was_kept = kept.is_some();
            let mut client = kept.map_or_else(|| self.connect(), Ok)?;
            match client.call(request, patience) {
                Ok(reply) => {
                    self.client = Some(client);
                    return Ok(reply);
                }
                Err(Unreachable::Gone) if was_kept => {}
                Err(unreachable) => return Err(unreachable),
            }
        }
        Err(Unreachable::Gone)
    }

    /// A daemon looks at its socket when it is sent `SIGCONT`, which harms none of any version.
    fn connect(&self) -> std::result::Result<Client, Unreachable> {
        let (started, mut connected) = (Instant::now(), Client::connect(&self.home));
        if let Some(daemon) =
            connected.is_err().then(|| Lock::owner(&self.home.daemon_lock())).flatten()
        {
            daemon.signal(Signal::CONT);
            while connected.is_err() && daemon.is_alive() && started.elapsed() < SOCKET_WITHIN {
                std::thread::sleep(Duration::from_millis(2));
                connected = Client::connect(&self.home);
            }
        }
        connected
    }

    /// The daemon, if one answers.
    pub(crate) fn ping(&mut self) -> Option<Pong> {
        self.call(&Request::Ping, QUERY_WITHIN).ok().and_then(|reply| decode(reply).ok())
    }

    /// Whether a daemon is running, or a guardian is about to start one.
    pub(crate) fn is_up(&self) -> bool {
        [self.home.daemon_lock(), self.home.guardian_lock()]
            .iter()
            .any(|lock| Lock::owner(lock).is_some())
    }

    pub(crate) fn query<T: DeserializeOwned>(&mut self, query: Query) -> Result<T> {
        self.query_within(query, QUERY_WITHIN)
    }

    fn query_within<T: DeserializeOwned>(&mut self, query: Query, patience: Duration) -> Result<T> {
        let reply = self.call(&Request::Query(query.clone()), patience);
        decode(reply.unwrap_or_else(|_| offline::query(&self.home, self.config.as_deref(), query)))
    }

    /// For a follower, which outlasts an outage of the store. `None` means that there is one.
    pub(crate) fn poll<T: DeserializeOwned>(&mut self, query: Query) -> Result<Option<T>> {
        match self.query_within(query, Duration::from_secs(1)) {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                self.seen = None;
                std::thread::sleep(LOOK_EVERY);
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }

    /// Sends one order under one id until something has answered it, so that it happens once.
    pub(crate) fn order<T: DeserializeOwned>(&mut self, command: Command) -> Result<T> {
        self.order_once(None, command)
    }

    /// The same command with the same `key` is carried out once, however often it is ordered.
    pub(crate) fn order_once<T: DeserializeOwned>(
        &mut self,
        key: Option<&str>,
        command: Command,
    ) -> Result<T> {
        let caller = self.caller();
        // The daemon would refuse it too, but cannot say why.
        if matches!(&caller, Caller::Agent { token } if token == crate::identity::NO_LAUNCH)
            && let Err(why) = crate::identity::attribute()
        {
            return Err(Error::refused(format!("this may be from a worker's agent: {why}")));
        }
        let mut order = Order::new(caller, command);
        if let Some(key) = key {
            let words = serde_json::to_vec(&order.command).map_err(Error::invalid)?;
            order.id = format!("{:016x}-{:016x}", digest(key.as_bytes()), digest(&words));
        }
        self.insist(&Request::Command(order.clone()), |home, config| {
            offline::order(home, config, order.clone())
        })
    }

    /// Returns the project's name.
    pub(crate) fn change_projects(&mut self, change: ProjectChange) -> Result<ProjectName> {
        let (caller, offline_change) = (self.caller(), change.clone());
        let is_person = matches!(caller, Caller::Person { .. });
        self.insist(&Request::ChangeProjects { caller, change }, |home, config| match is_person {
            true => offline::change_projects(home, config, offline_change.clone()),
            false => Some(Err(Error::refused("only a person may change the fleet's projects"))),
        })
    }

    /// Asks the daemon, or else `offline`, until one of them answers.
    fn insist<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        offline: impl Fn(&Home, Option<&Path>) -> Option<Reply>,
    ) -> Result<T> {
        let started = Instant::now();
        while started.elapsed() < ORDER_WITHIN {
            let reply = self.call(request, ORDER_WITHIN.saturating_sub(started.elapsed())).ok();
            match reply.or_else(|| offline(&self.home, self.config.as_deref())) {
                Some(reply) => return decode(reply),
                None => std::thread::sleep(PAUSE),
            }
        }
        Err(Error::unavailable(format!(
            "the daemon does not answer, so this may or may not have been stored; see {}",
            self.home.log().display()
        )))
    }

    /// Whether a daemon answered the last [`Self::await_change`].
    pub(crate) fn is_told_of_changes(&self) -> bool {
        self.seen.is_some()
    }

    /// Has the next [`Self::await_change`] return at once.
    pub(crate) fn forget_changes(&mut self) {
        self.seen = None;
    }

    /// Returns once something may have changed since the last call, or after `patience`.
    pub(crate) fn await_change(&mut self, patience: Duration) {
        if let Some((_, at)) = self.seen {
            std::thread::sleep(PAUSE.saturating_sub(at.elapsed()).min(patience));
        }
        match self.call(&Request::Watch { seen: self.seen.map(|(count, _)| count) }, patience) {
            Ok(reply) => self.seen = decode(reply).ok().map(|count| (count, Instant::now())),
            Err(Unreachable::Silent) => {}
            Err(Unreachable::Gone) => {
                self.seen = None;
                std::thread::sleep(LOOK_EVERY.min(patience));
            }
        }
    }
}

pub(crate) fn decode<T: DeserializeOwned>(reply: Reply) -> Result<T> {
    let misread = |error| {
        Error::refused(format!(
            "the daemon's reply is not understood ({error}); run `reveille daemon restart`"
        ))
    };
    serde_json::from_value(reply?).map_err(misread)
}
