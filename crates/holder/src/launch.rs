//! One launch: the agent's process, its pipes, and all that descends from it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use reveille_os::{Process, Table, end_all};
use rustix::process::{WaitOptions, WaitStatus};
use serde_json::Value;

use crate::chunk::read_chunk;
use crate::journal::Journal;
use crate::lines::{Lines, Piece};
use crate::protocol::{Entry, Exit, LINE_BYTES, Spawn, Stream, TOKEN_VARIABLE};

/// How long a process has between being asked to end and being killed.
pub(crate) const TERM_GRACE: Duration = Duration::from_secs(2);
/// Reads that empty a pipe of the largest usual size, and yet end if its writer never pauses.
const DRAIN_READS: usize = 64;

#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) token: String,
    pub(crate) lease: Option<Value>,
    pid: u32,
    process: Option<Process>,
    input: Option<File>,
    unwritten: VecDeque<u8>,
    closing: bool,
    pub(crate) outputs: Vec<Output>,
    /// What had left the agent's tree before its first task belongs to the agent, not to a task.
    spared: Option<Vec<Process>>,
    linger: Duration,
    exit: Option<Exit>,
    /// When leftovers are ended: those of a task, or with `exit` all of them.
    pub(crate) deadline: Option<Instant>,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) pipe: File,
    stream: Stream,
    lines: Lines,
}

impl Launch {
    pub(crate) fn spawn(spawn: Spawn, journal: &mut Journal) -> io::Result<Self> {
        // Without its token on disk, a launch could not be found if this holder died.
        journal.flush()?;
        reveille_os::adopt_orphans(spawn.owns_orphans)?;
        let mut child = Command::new(&spawn.program)
            .args(&spawn.args)
            .env_clear()
            .envs(spawn.env)
            .env(TOKEN_VARIABLE, &spawn.token)
            .current_dir(&spawn.workdir)
            // A tool that signals its own group must not reach the holder.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", spawn.program.display()))
            })?;
        let process = Process::with_pid(child.id());
        if let Some(process) = process {
            journal.append(Entry::Started(process));
        }
        let pipes = [
            (child.stdout.take().map(unblocked), Stream::Stdout),
            (child.stderr.take().map(unblocked), Stream::Stderr),
        ];
        let output = |(pipe, stream): (Option<File>, _)| {
            Some(Output { pipe: pipe?, stream, lines: Lines::new(LINE_BYTES) })
        };
        Ok(Self {
            token: spawn.token,
            lease: spawn.lease,
            pid: child.id(),
            process,
            input: child.stdin.take().map(unblocked),
            unwritten: VecDeque::new(),
            closing: false,
            outputs: pipes.into_iter().filter_map(output).collect(),
            spared: None,
            linger: Duration::from_millis(spawn.linger_ms),
            exit: None,
            deadline: None,
        })
    }

    pub(crate) fn write(&mut self, text: &str) {
        self.unwritten.extend(text.as_bytes());
        self.feed();
    }

    pub(crate) fn close_input(&mut self) {
        self.closing = true;
        self.feed();
    }

    /// The agent's input, while something waits to be written to it.
    pub(crate) fn blocked_input(&self) -> Option<&File> {
        self.input.as_ref().filter(|_| !self.unwritten.is_empty())
    }

    pub(crate) fn feed(&mut self) {
        while let Some(input) = self.input.as_mut().filter(|_| !self.unwritten.is_empty()) {
            match input.write(self.unwritten.as_slices().0) {
                Ok(written) => drop(self.unwritten.drain(..written)),
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    return;
                }
                Err(_) => self.input = None,
            }
        }
        self.unwritten = VecDeque::new();
        if self.closing {
            self.input = None;
        }
    }

    /// Journals up to `reads` chunks from each pipe.
    pub(crate) fn collect(&mut self, reads: usize, journal: &mut Journal) {
        self.outputs.retain_mut(|output| {
            for _ in 0..reads {
                match read_chunk(&output.pipe) {
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::WouldBlock | ErrorKind::Interrupted
                        ) =>
                    {
                        break;
                    }
                    Ok(chunk) if !chunk.is_empty() => {
                        record(output.stream, output.lines.push(&chunk), journal)
                    }
                    Ok(_) | Err(_) => {
                        record(output.stream, output.lines.finish(), journal);
                        return false;
                    }
                }
            }
            true
        });
    }

    pub(crate) fn drain(&mut self, journal: &mut Journal) {
        self.collect(DRAIN_READS, journal);
    }

    pub(crate) fn set_lease(&mut self, lease: Option<Value>) {
        if self.spared.is_none() && lease.is_some() {
            self.spared = Some(self.strays());
        }
        self.lease = lease;
    }

    pub(crate) fn measure(&self) -> Entry {
        let family = Table::read().family(&Table::own_children());
        let cpu: Duration = family.iter().map(|sample| sample.cpu).sum();
        let suspended = self.process.is_some_and(Process::is_suspended);
        Entry::Vitals { cpu_ms: cpu.as_millis().try_into().unwrap_or(u64::MAX), suspended }
    }

    pub(crate) fn kill(&mut self) {
        end_all(TERM_GRACE, |table| self.roots(table));
        self.deadline = Some(Instant::now());
    }

    /// Reaps what has exited, and ends what has outstayed its deadline. Returns how the launch ended, once it has.
    pub(crate) fn settle(&mut self, journal: &mut Journal) -> Option<Exit> {
        self.reap();
        let due = Instant::now() >= self.deadline?;
        let strays = self.strays();
        if !due && !strays.is_empty() {
            return None;
        }
        self.deadline = None;
        if self.exit.is_none() {
            let ended = if strays.is_empty() { 0 } else { end_all(TERM_GRACE, |_| self.strays()) };
            journal.append(Entry::Swept { ended: ended.try_into().unwrap_or(u32::MAX) });
        } else if !strays.is_empty() || !cfg!(target_os = "linux") {
            end_all(TERM_GRACE, |table| self.roots(table));
            self.reap();
        }
        self.exit.clone()
    }

    /// Journals the last of its output, and then its end.
    pub(crate) fn finish(mut self, exit: Exit, journal: &mut Journal) {
        self.drain(journal);
        for output in &mut self.outputs {
            record(output.stream, output.lines.finish(), journal);
        }
        journal.append(Entry::Exited(exit));
    }

    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if u32::try_from(pid.as_raw_pid()) == Ok(self.pid) && self.exit.is_none() {
                let exit = exit_of(status);
                let linger = if exit == Exit::Code(0) { self.linger } else { Duration::ZERO };
                (self.exit, self.spared, self.deadline) =
                    (Some(exit), None, Some(Instant::now() + linger));
            }
        }
    }

    /// Tools leave the agent's process group, so they are followed by parentage: those that also
    /// leave its tree become children of the holder.
    fn strays(&self) -> Vec<Process> {
        let spared = self.spared.as_deref().unwrap_or_default();
        let mut children = Table::own_children();
        children.retain(|child| Some(*child) != self.process && !spared.contains(child));
        children
    }

    fn roots(&self, table: &Table) -> Vec<Process> {
        let mut roots = Table::own_children();
        if !cfg!(target_os = "linux") {
            roots.extend(table.marked(TOKEN_VARIABLE, &self.token));
        }
        roots
    }
}

fn record(stream: Stream, piece: Option<Piece>, journal: &mut Journal) {
    if let Some(Piece { bytes, cut }) = piece {
        journal.append(Entry::Output {
            stream,
            text: String::from_utf8_lossy(&bytes).into_owned(),
            cut,
        });
    }
}

fn unblocked(pipe: impl Into<OwnedFd>) -> File {
    let pipe = File::from(pipe.into());
    rustix::io::ioctl_fionbio(&pipe, true).ok();
    pipe
}

fn exit_of(status: WaitStatus) -> Exit {
    status
        .exit_status()
        .map_or_else(|| Exit::Signal(status.terminating_signal().unwrap_or(0)), Exit::Code)
}
