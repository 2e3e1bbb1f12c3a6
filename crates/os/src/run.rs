//! Running a program to its end, within a time and a bound on its output.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::{Process, end_all};

/// Only the end of a longer output is kept.
const OUTPUT_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub struct Finished<Output = String> {
    /// `None` if its time ran out, and it was ended with all that it had started.
    pub status: Option<ExitStatus>,
    pub stdout: Output,
    pub stderr: Output,
}

/// A program that ran and did not succeed. `what` names it, such as "git fetch".
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{what} failed: {output}")]
    Failed { what: String, status: ExitStatus, output: String },
    #[error("{what} took too long")]
    TimedOut { what: String },
}

impl Finished {
    /// Its standard output, if it succeeded.
    pub fn into_result(self, what: &str) -> Result<String, RunError> {
        match self.status {
            Some(status) if status.success() => Ok(self.stdout),
            Some(status) => {
                let output = format!("{}\n{}", self.stderr, self.stdout).trim().to_owned();
                Err(RunError::Failed { what: what.to_owned(), status, output })
            }
            None => Err(RunError::TimedOut { what: what.to_owned() }),
        }
    }
}

/// Returns when the program exits, and does not wait for its pipes to close: something that it
/// started may keep them open.
pub fn run(command: &mut Command, input: &str, within: Duration) -> io::Result<Finished> {
    let Finished { status, stdout, stderr } = run_bytes(command, input.as_bytes(), within)?;
    let [stdout, stderr] = [stdout, stderr].map(|out| String::from_utf8_lossy(&out).into_owned());
    Ok(Finished { status, stdout, stderr })
}

/// As [`run`], for input and output that need not be UTF-8, such as the names of files.
pub fn run_bytes(
    command: &mut Command,
    input: &[u8],
    within: Duration,
) -> io::Result<Finished<Vec<u8>>> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (process, deadline) = (Process::with_pid(child.id()), Instant::now() + within);
    if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
        let input = input.to_owned();
        std::thread::spawn(move || stdin.write_all(&input));
    }
    let mut pipes = [Pipe::new(child.stdout.take())?, Pipe::new(child.stderr.take())?];
    let status = loop {
        let status = child.try_wait()?;
        pipes.iter_mut().for_each(Pipe::drain);
        if status.is_some() {
            break status;
        }
        if Instant::now() >= deadline {
            end_all(Duration::from_secs(2), |_| Vec::from_iter(process));
            child.wait()?;
            break None;
        }
        let mut open: Vec<_> = pipes
            .iter()
            .flat_map(|pipe| &pipe.file)
            .map(|file| PollFd::new(file, PollFlags::IN))
            .collect();
        let pause =
            Timespec { tv_sec: 0, tv_nsec: if open.is_empty() { 500_000 } else { 100_000_000 } };
        rustix::event::poll(&mut open, Some(&pause)).ok();
    };
    let [stdout, stderr] = pipes.map(|pipe| pipe.kept);
    Ok(Finished { status, stdout, stderr })
}

struct Pipe {
    file: Option<File>,
    kept: Vec<u8>,
}

impl Pipe {
    fn new(end: Option<impl Into<OwnedFd>>) -> io::Result<Self> {
        let file = end.map(|end| File::from(end.into()));
        file.iter().try_for_each(|file| rustix::io::ioctl_fionbio(file, true))?;
        Ok(Self { file, kept: Vec::new() })
    }

    fn drain(&mut self) {
        let Some(file) = &self.file else { return };
        match file.take(OUTPUT_BYTES as u64).read_to_end(&mut self.kept) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(OUTPUT_BYTES) => {}
            Ok(_) | Err(_) => self.file = None,
        }
        if self.kept.len() > OUTPUT_BYTES {
            self.kept.drain(..self.kept.len() - OUTPUT_BYTES / 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str, input: &str, within: Duration) -> Result<String, RunError> {
        run(Command::new("sh").args(["-c", script]), input, within).unwrap().into_result("it")
    }

    #[test]
    fn success_gives_the_output_and_failure_the_status_and_both_streams() {
        let ample = Duration::from_secs(60);
        assert_eq!(sh("read -r word; echo \"$word\"", "in\n", ample).unwrap(), "in\n");
        let error = sh("echo out; echo err >&2; exit 3", "", ample).unwrap_err();
        assert_eq!(error.to_string(), "it failed: err\n\nout");
        assert!(matches!(error, RunError::Failed { status, .. } if status.code() == Some(3)));
    }

    #[test]
    fn a_program_that_runs_over_its_time_is_ended() {
        let error = sh("sleep 60", "", Duration::from_millis(10)).unwrap_err();
        assert_eq!(error.to_string(), "it took too long");
    }
}
