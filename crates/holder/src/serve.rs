//! The holder's loop.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reveille_os::Lock;
use rustix::event::{PollFd, PollFlags, Timespec};
use serde_json::Value;
use signal_hook::consts::{SIGCHLD, SIGTERM};

use crate::Dir;
use crate::job::{Job, end_orphans};
use crate::journal::Journal;
use crate::peer::Peer;
use crate::protocol::{Entry, Exit, Greeting, Order, Receipt, ToHolder, VERSION};

const PEERS: usize = 64;
const DISK_RETRY: Duration = Duration::from_secs(1);
/// With no daemon, how often the holder makes sure that its directory still exists.
const ALONE_CHECK: Duration = Duration::from_secs(10);

struct Holder {
    journal: Journal,
    job: Option<Job>,
    peers: Vec<Peer>,
    buffer: Vec<u8>,
    leaving: bool,
}

/// Runs a holder until it is told to leave. Returns at once if the directory already has one.
pub fn serve(dir: &Dir) -> io::Result<()> {
    reveille_os::detach();
    let Some(lock) = Lock::try_take(&dir.lock())? else { return Ok(()) };
    lock.sign()?;

    let (mut signals, handler) = UnixStream::pair()?;
    let terminated = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, terminated.clone())?;
    signal_hook::low_level::pipe::register(SIGTERM, handler.try_clone()?)?;
    signal_hook::low_level::pipe::register(SIGCHLD, handler)?;
    signals.set_nonblocking(true)?;

    let mut journal = Journal::open(dir.journal())?;
    if let Some(trace) = journal.trace() {
        end_orphans(trace);
    }
    journal.take_over();
    let listener = reveille_os::socket::listen(&dir.socket())?;
    listener.set_nonblocking(true)?;

    let mut holder =
        Holder { journal, job: None, peers: Vec::new(), buffer: vec![0; 32 << 10], leaving: false };
    while !holder.leaving {
        holder.publish();
        holder.sleep(&listener, &signals)?;
        while signals.read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
        holder.hear_peers(&listener);
        holder.tend_job();
        if terminated.load(Ordering::Relaxed) || !holder.has_daemon() && lock.is_deleted() {
            holder.abandon_job();
            break;
        }
    }
    std::fs::remove_file(dir.socket()).ok();
    holder.journal.flush()
}

impl Holder {
    fn has_daemon(&self) -> bool {
        self.peers.iter().any(|peer| peer.sent.is_some())
    }

    fn publish(&mut self) {
        self.journal.note_applied();
        // On a full disk the records wait in memory, up to the journal's own bound.
        self.journal.flush().ok();
        self.peers.retain_mut(|peer| peer.catch_up(&self.journal, &mut self.buffer).is_ok());
    }

    fn sleep(&self, listener: &UnixListener, signals: &UnixStream) -> io::Result<()> {
        let mut waits = vec![(listener.as_fd(), PollFlags::IN), (signals.as_fd(), PollFlags::IN)];
        for peer in &self.peers {
            let out =
                if peer.is_behind(&self.journal) { PollFlags::OUT } else { PollFlags::empty() };
            waits.push((peer.stream.as_fd(), PollFlags::IN | out));
        }
        if let Some(job) = &self.job {
            waits.extend(job.blocked_input().map(|input| (input.as_fd(), PollFlags::OUT)));
            if !self.journal.is_full() {
                waits.extend(job.outputs.iter().map(|output| (output.pipe.as_fd(), PollFlags::IN)));
            }
        }
        let timeouts = [
            self.job
                .as_ref()
                .and_then(|job| job.deadline)
                .map(|time| time.saturating_duration_since(Instant::now())),
            self.journal.is_stuck().then_some(DISK_RETRY),
            (!self.has_daemon()).then_some(ALONE_CHECK),
        ];
        let timeout = timeouts
            .into_iter()
            .flatten()
            .min()
            .and_then(|timeout| Timespec::try_from(timeout).ok());
        let mut fds: Vec<PollFd> =
            waits.into_iter().map(|(fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
        match rustix::event::poll(&mut fds, timeout.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn hear_peers(&mut self, listener: &UnixListener) {
        while let Ok((stream, _)) = listener.accept() {
            self.peers.extend(Peer::new(stream).ok().filter(|_| self.peers.len() < PEERS));
        }
        for mut peer in std::mem::take(&mut self.peers) {
            let messages = peer.receive(&mut self.buffer);
            if messages
                .and_then(|all| all.into_iter().try_for_each(|each| self.hear(each, &mut peer)))
                .is_ok()
            {
                self.peers.push(peer);
            }
        }
    }

    fn hear(&mut self, message: ToHolder, peer: &mut Peer) -> io::Result<()> {
        match message {
            ToHolder::Attach { version: _ } => {
                // Peers are heard oldest first, so this drops every earlier daemon.
                self.peers.retain(|other| other.sent.is_none());
                peer.sent = Some(self.journal.unacknowledged().start);
                peer.answer(&Greeting { version: VERSION, end: self.journal.end() })?;
            }
            ToHolder::Order { launch, number, order } => self.obey(launch, number, order),
            ToHolder::Acknowledge(position) => {
                self.journal.acknowledge(position, peer.sent.unwrap_or(0))
            }
            ToHolder::Leave => self.leaving = self.job.is_none(),
            ToHolder::Report { token, report } => {
                let receipt = self.take_report(&token, report);
                peer.answer(&receipt)?;
            }
        }
        Ok(())
    }

    fn obey(&mut self, launch: u64, number: u64, order: Order) {
        let current = self.journal.end().launch;
        let is_next = launch == current && number == self.journal.applied + 1;
        self.journal.applied += u64::from(is_next);
        match (order, self.job.as_mut().filter(|_| is_next)) {
            (Order::Spawn(spawn), _) if launch > current => {
                // There can be one only if the store was replaced under a running fleet.
                self.abandon_job();
                self.journal.begin(launch, &spawn.token);
                match Job::spawn(*spawn, &mut self.journal) {
                    Ok(job) => self.job = Some(job),
                    Err(error) => {
                        self.journal.append(Entry::Exited(Exit::NotStarted(error.to_string())))
                    }
                }
            }
            (Order::Spawn(_), _) | (_, None) => {}
            (Order::Write(text), Some(job)) => job.write(&text),
            (Order::CloseInput, Some(job)) => job.close_input(),
            (Order::Lease(lease), Some(job)) => job.set_lease(lease),
            (Order::Measure, Some(job)) => self.journal.append(job.measure()),
            (Order::Sweep { grace_ms }, Some(job)) => {
                job.deadline.get_or_insert(Instant::now() + Duration::from_millis(grace_ms));
            }
            (Order::Kill, Some(job)) => job.kill(),
        }
    }

    fn take_report(&mut self, token: &str, report: Value) -> Receipt {
        let (entry, receipt) = match self.job.as_mut().filter(|job| job.token == token) {
            Some(job) => {
                // What the agent printed before it reported must come first in the journal.
                job.drain(&mut self.buffer, &mut self.journal);
                let receipt =
                    if job.lease.is_some() { Receipt::Accepted } else { Receipt::NoLease };
                (Entry::Report { lease: job.lease.clone(), report }, receipt)
            }
            None => (Entry::StaleReport { report }, Receipt::Stale),
        };
        self.journal
            .append_durably(entry)
            .map_or_else(|error| Receipt::NotSaved(error.to_string()), |()| receipt)
    }

    fn tend_job(&mut self) {
        let Some(job) = &mut self.job else { return };
        job.feed();
        if !self.journal.is_full() {
            job.collect(1, &mut self.buffer, &mut self.journal);
        }
        if let Some(exit) = job.settle(&mut self.journal)
            && let Some(job) = self.job.take()
        {
            job.finish(exit, &mut self.buffer, &mut self.journal);
        }
    }

    fn abandon_job(&mut self) {
        if let Some(mut job) = self.job.take() {
            job.kill();
            let exit = job.settle(&mut self.journal).filter(|exit| *exit == Exit::Code(0));
            job.finish(exit.unwrap_or(Exit::Lost), &mut self.buffer, &mut self.journal);
        }
    }
}
