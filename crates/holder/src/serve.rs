//! The holder's loop.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use serde_json::Value;
use signal_hook::consts::{SIGCHLD, SIGTERM};

use crate::Dir;
use crate::journal::Journal;
use crate::launch::Launch;
use crate::orphans::end_orphans;
use crate::ownership::Ownership;
use crate::peer::Peer;
use crate::protocol::{
    Entry, Exit, Greeting, Instruction, Position, Receipt, Spawn, ToHolder, VERSION, check_versions,
};

const MAX_PEERS: usize = 64;
const DISK_RETRY: Duration = Duration::from_secs(1);
/// How often the holder makes sure that its files exist: while its agent may have something to
/// report, and while no daemon is attached. An idle worker under a daemon has no timer.
const CHECK_FILES_BUSY: Duration = Duration::from_secs(1);
const CHECK_FILES_ALONE: Duration = Duration::from_secs(10);
/// Files are put back only after this long, so as not to defeat an `rm -r` that is under way.
const RESTORE_AFTER: Duration = Duration::from_secs(1);

struct Holder {
    ownership: Ownership,
    listener: UnixListener,
    journal: Journal,
    launch: Option<Launch>,
    peers: Vec<Peer>,
    /// When to put back the files that have been found missing.
    restore_at: Option<Instant>,
    /// Whether it has searched for what an earlier holder left running.
    has_searched: bool,
    leaving: bool,
}

/// Runs a holder until it is told to leave. Returns at once if the directory already has one.
pub fn serve(dir: &Dir) -> io::Result<()> {
    reveille_os::detach();
    let Some(ownership) = Ownership::take(dir)? else { return Ok(()) };

    let (mut signals, handler) = UnixStream::pair()?;
    let terminated = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, terminated.clone())?;
    signal_hook::low_level::pipe::register(SIGTERM, handler.try_clone()?)?;
    signal_hook::low_level::pipe::register(SIGCHLD, handler)?;
    signals.set_nonblocking(true)?;

    let mut holder = Holder::take_over(ownership)?;
    while !holder.leaving {
        holder.publish();
        holder.sleep(&signals)?;
        while signals.read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
        holder.serve_peers();
        holder.drive_launch();
        if terminated.load(Ordering::Relaxed) || holder.has_lost_its_fleet() {
            holder.abandon_launch();
            break;
        }
        holder.restore_files();
    }
    let flushed = holder.journal.flush();
    holder.ownership.release();
    flushed
}

impl Holder {
    /// Ends what the last holder left running, and records that its launch is over.
    fn take_over(ownership: Ownership) -> io::Result<Self> {
        let dir = ownership.dir();
        let mut journal = Journal::open(dir.journal())?;
        // The search reads every process's environment, which costs more memory than all else that a
        // holder does. So it needs a sign of a killed holder: one that leaves removes its socket.
        let has_searched = journal.has_open_launch() || dir.socket().exists();
        if has_searched {
            end_orphans(dir, journal.trace());
        }
        journal.take_over();
        Ok(Self {
            listener: ownership.listen()?,
            ownership,
            journal,
            launch: None,
            peers: Vec::new(),
            restore_at: None,
            has_searched,
            leaving: false,
        })
    }

    fn has_daemon(&self) -> bool {
        self.peers.iter().any(Peer::is_daemon)
    }

    fn has_lost_its_fleet(&self) -> bool {
        !self.has_daemon() && self.ownership.lacks_directory()
    }

    fn restore_files(&mut self) {
        let now = Instant::now();
        if !self.ownership.lacks_a_file() && !self.journal.is_deleted() {
            self.restore_at = None;
        } else if *self.restore_at.get_or_insert(now + RESTORE_AFTER) <= now {
            // If this fails, the files are found missing again and it is tried again.
            self.ownership.restore(&mut self.listener).and_then(|()| self.journal.restore()).ok();
            self.restore_at = Some(now + RESTORE_AFTER);
        }
    }

    fn publish(&mut self) {
        self.journal.note_applied();
        // On a full disk the records wait in memory, up to the journal's own bound.
        self.journal.flush().ok();
        self.peers.retain_mut(|peer| peer.catch_up(&self.journal).is_ok());
    }

    fn sleep(&self, signals: &UnixStream) -> io::Result<()> {
        let mut waits =
            vec![(self.listener.as_fd(), PollFlags::IN), (signals.as_fd(), PollFlags::IN)];
        for peer in &self.peers {
            let out =
                if peer.is_behind(&self.journal) { PollFlags::OUT } else { PollFlags::empty() };
            waits.push((peer.stream.as_fd(), PollFlags::IN | out));
        }
        if let Some(launch) = &self.launch {
            waits.extend(launch.blocked_input().map(|input| (input.as_fd(), PollFlags::OUT)));
            if !self.journal.is_full() {
                waits.extend(
                    launch.outputs.iter().map(|output| (output.pipe.as_fd(), PollFlags::IN)),
                );
            }
        }
        let timeout = self.next_timer().and_then(|timeout| Timespec::try_from(timeout).ok());
        let mut fds: Vec<PollFd> =
            waits.into_iter().map(|(fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
        match rustix::event::poll(&mut fds, timeout.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn next_timer(&self) -> Option<Duration> {
        let launch = self.launch.as_ref();
        let until = |time: Instant| time.saturating_duration_since(Instant::now());
        let timers = [
            launch.and_then(|launch| launch.deadline).map(until),
            self.restore_at.map(until),
            self.journal.is_stuck().then_some(DISK_RETRY),
            launch.is_some_and(|launch| launch.lease.is_some()).then_some(CHECK_FILES_BUSY),
            (!self.has_daemon()).then_some(CHECK_FILES_ALONE),
        ];
        timers.into_iter().flatten().min()
    }

    fn serve_peers(&mut self) {
        while let Ok((stream, _)) = self.listener.accept() {
            self.peers.extend(Peer::new(stream).ok().filter(|_| self.peers.len() < MAX_PEERS));
        }
        for mut peer in std::mem::take(&mut self.peers) {
            let messages = peer.receive();
            if messages
                .and_then(|all| all.into_iter().try_for_each(|each| self.handle(each, &mut peer)))
                .is_ok()
            {
                self.peers.push(peer);
            }
        }
    }

    fn handle(&mut self, message: ToHolder, peer: &mut Peer) -> io::Result<()> {
        match message {
            ToHolder::Attach { version } => self.attach(version, peer)?,
            ToHolder::Instruction { launch, number, instruction } => {
                self.apply(launch, number, instruction)
            }
            ToHolder::Acknowledge(position) => self.acknowledge(position, peer),
            ToHolder::Leave => self.leaving = self.launch.is_none(),
            ToHolder::Report { token, report } => {
                let receipt = self.record_report(&token, report);
                peer.answer(&receipt)?;
            }
        }
        Ok(())
    }

    /// An error hangs up on the peer.
    fn attach(&mut self, version: u32, peer: &mut Peer) -> io::Result<()> {
        self.journal.repair()?;
        peer.answer(&Greeting { version: VERSION, end: self.journal.end() })?;
        check_versions(version, VERSION).map_err(io::Error::other)?;
        // Peers are served oldest first, so this drops every earlier daemon.
        self.peers.retain(|other| !other.is_daemon());
        peer.sent = Some(self.journal.unacknowledged().start);
        Ok(())
    }

    fn acknowledge(&mut self, position: Position, peer: &Peer) {
        // If the whole directory was deleted, the only sign of an earlier launch is that the daemon
        // has read records that this journal never had. It says so before it starts another.
        let is_unknown = position.launch > self.journal.end().launch;
        if is_unknown && self.launch.is_none() && !std::mem::replace(&mut self.has_searched, true) {
            end_orphans(self.ownership.dir(), None);
        }
        self.journal.acknowledge(position, peer.sent.unwrap_or(0));
    }

    fn apply(&mut self, launch_id: u64, number: u64, instruction: Instruction) {
        let current = self.journal.end().launch;
        let is_next = launch_id == current && number == self.journal.applied + 1;
        self.journal.applied += u64::from(is_next);
        match (instruction, self.launch.as_mut().filter(|_| is_next)) {
            (Instruction::Spawn(spawn), _) if launch_id > current => self.spawn(launch_id, *spawn),
            (Instruction::Spawn(_), _) | (_, None) => {}
            (Instruction::Write(text), Some(launch)) => launch.write(&text),
            (Instruction::CloseInput, Some(launch)) => launch.close_input(),
            (Instruction::Lease(lease), Some(launch)) => launch.set_lease(lease),
            (Instruction::Measure, Some(launch)) => self.journal.append(launch.measure()),
            (Instruction::Sweep { grace_ms }, Some(launch)) => {
                launch.deadline.get_or_insert(Instant::now() + Duration::from_millis(grace_ms));
            }
            (Instruction::Kill, Some(launch)) => launch.kill(),
        }
    }

    fn spawn(&mut self, launch_id: u64, spawn: Spawn) {
        // There is one if a bridge is watching a vacated pane, or the store was replaced under a
        // running fleet.
        self.abandon_launch();
        self.journal.begin(launch_id, &spawn.token);
        match Launch::spawn(spawn, &mut self.journal) {
            Ok(launch) => self.launch = Some(launch),
            Err(error) => self.journal.append(Entry::Exited(Exit::NotStarted(error.to_string()))),
        }
    }

    fn record_report(&mut self, token: &str, report: Value) -> Receipt {
        let (entry, receipt) = match self.launch.as_mut().filter(|launch| launch.token == token) {
            Some(launch) => {
                // What the agent printed before it reported must come first in the journal.
                launch.drain(&mut self.journal);
                let receipt =
                    if launch.lease.is_some() { Receipt::Accepted } else { Receipt::NoLease };
                (Entry::Report { lease: launch.lease.clone(), report }, receipt)
            }
            None => (Entry::StaleReport { report }, Receipt::Stale),
        };
        self.journal
            .append_durably(entry)
            .map_or_else(|error| Receipt::NotSaved(error.to_string()), |()| receipt)
    }

    fn drive_launch(&mut self) {
        let Some(launch) = &mut self.launch else { return };
        launch.feed();
        if !self.journal.is_full() {
            launch.collect(1, &mut self.journal);
        }
        if let Some(exit) = launch.settle(&mut self.journal)
            && let Some(launch) = self.launch.take()
        {
            launch.finish(exit, &mut self.journal);
        }
    }

    fn abandon_launch(&mut self) {
        if let Some(mut launch) = self.launch.take() {
            launch.kill();
            let exit = launch.settle(&mut self.journal).filter(|exit| *exit == Exit::Code(0));
            launch.finish(exit.unwrap_or(Exit::Lost), &mut self.journal);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::protocol::encode;

    /// Attaches as a daemon of `version`, and asks the holder to leave in the same breath.
    fn attach_and_dismiss(holder: &mut Holder, version: u32) -> Greeting {
        let mut stream = reveille_os::socket::connect(&holder.ownership.dir().socket()).unwrap();
        let messages = [ToHolder::Attach { version }, ToHolder::Leave];
        stream.write_all(&messages.map(|message| encode(&message)).concat()).unwrap();
        holder.serve_peers();
        serde_json::Deserializer::from_reader(stream).into_iter().next().unwrap().unwrap()
    }

    #[test]
    fn an_older_daemon_is_greeted_but_not_obeyed_and_a_newer_one_is_served() {
        let dir = tempfile::tempdir().unwrap();
        let ownership = Ownership::take(&Dir(dir.path().to_owned())).unwrap().unwrap();
        let mut holder = Holder::take_over(ownership).unwrap();

        assert_eq!(attach_and_dismiss(&mut holder, VERSION - 1).version, VERSION);
        assert!(!holder.has_daemon() && !holder.leaving);

        attach_and_dismiss(&mut holder, VERSION + 1);
        assert!(holder.has_daemon() && holder.leaving);
    }
}
