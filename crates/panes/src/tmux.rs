//! Running the user's tmux. Every call has a deadline, and no text goes on a command line.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use reveille_core::text::quote;
use reveille_os::Process;

const ANSWER_WITHIN: Duration = Duration::from_secs(4);
const FIELDS: &str = "#{pane_id} #{session_id} #{pane_pid} #{pane_dead} #{pane_in_mode} #{pane_synchronized} #{pid} #{S:#{W:#{P:#{pane_id}}}} #{pane_current_path}";

#[derive(Clone, Debug, Default)]
pub struct Tmux {
    /// As for `tmux -L`.
    pub socket: Option<String>,
    /// As for `tmux -S`, which goes ahead of a name.
    pub socket_path: Option<PathBuf>,
    /// Variables that a server must not inherit, if this is what starts one.
    pub withheld: Vec<String>,
}

/// Only `Absent` is an answer about the pane. After any other, nothing is known of it.
#[derive(Debug, thiserror::Error)]
pub enum TmuxError {
    /// tmux has said that there is no such pane, or no server.
    #[error("{0}")]
    Absent(String),
    #[error("tmux cannot be run: {0}")]
    Spawn(#[source] std::io::Error),
    #[error("tmux failed: {0}")]
    Failed(String),
    #[error("tmux did not answer within {} s", ANSWER_WITHIN.as_secs())]
    TimedOut,
    #[error("tmux's answer is not understood")]
    NotUnderstood,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    pub(crate) id: String,
    pub(crate) session: String,
    pub(crate) server: Option<Process>,
    /// The highest number among the ids of that server's panes. It gives out none twice.
    pub(crate) newest_on_server: u32,
    pub(crate) pid: u32,
    pub(crate) dead: bool,
    /// Keys would go to copy mode, or to other panes as well.
    pub(crate) diverted: bool,
    pub(crate) directory: String,
    /// What the program shows, whatever copy mode has scrolled to.
    pub(crate) screen: String,
}

impl Snapshot {
    pub(crate) fn number(&self) -> u32 {
        highest_number(&self.id)
    }

    pub(crate) fn session_number(&self) -> u32 {
        self.session.trim_start_matches('$').parse().unwrap_or(0)
    }
}

/// Among pane ids that are written together, such as `%0%12`.
fn highest_number(ids: &str) -> u32 {
    ids.split('%').flat_map(str::parse).max().unwrap_or(0)
}

impl Tmux {
    pub fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.arg("-u");
        match &self.socket_path {
            Some(path) => command.arg("-S").arg(path),
            None => command.args(self.socket.iter().flat_map(|name| ["-L", name])),
        };
        self.withheld.iter().fold(&mut command, Command::env_remove);
        command
    }

    pub(crate) fn run(&self, args: &[&str], input: &str) -> Result<String, TmuxError> {
        let mut command = self.command();
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(TmuxError::Spawn)?;
        let (pipes, input, (sender, answer)) = (
            (child.stdin.take(), child.stdout.take(), child.stderr.take()),
            input.to_owned(),
            mpsc::channel(),
        );
        // A client hands its pipes to the server, so if that hangs, ending the client does not close them.
        std::thread::spawn(move || {
            let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else { return };
            stdin.write_all(input.as_bytes()).ok();
            drop(stdin);
            sender.send((read_all(stdout), read_all(stderr))).ok();
        });
        let answer = answer.recv_timeout(ANSWER_WITHIN).inspect_err(|_| drop(child.kill()));
        let succeeded = child.wait().is_ok_and(|status| status.success());
        let gone = [
            "can't find ",
            "no server running",
            "no current target",
            "(No such file or directory)",
        ];
        match answer {
            Ok((out, _)) if succeeded => Ok(out),
            Ok((_, err)) if gone.iter().any(|words| err.contains(words)) => {
                Err(TmuxError::Absent(quote(&err)))
            }
            Ok((_, err)) => Err(TmuxError::Failed(quote(&err))),
            Err(_) => Err(TmuxError::TimedOut),
        }
    }

    pub(crate) fn snapshot(&self, target: &str) -> Result<Snapshot, TmuxError> {
        let target = exact(target);
        // `display-message` alone would fall back to some other pane.
        let out = self.run(
            &[
                "capture-pane",
                "-p",
                "-e",
                "-t",
                &target,
                ";",
                "display-message",
                "-p",
                "-t",
                &target,
                FIELDS,
            ],
            "",
        )?;
        let parse = || {
            let (screen, fields) = out.trim_end_matches('\n').rsplit_once('\n')?;
            let [id, session, pid, dead, in_mode, synchronized, server, all, directory] =
                fields.splitn(9, ' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let (id, directory, screen) = (id.to_owned(), directory.to_owned(), screen.to_owned());
            Some(Snapshot {
                id,
                session: session.to_owned(),
                server: Process::with_pid(server.parse().ok()?),
                newest_on_server: highest_number(all),
                pid: pid.parse().ok()?,
                dead: dead == "1",
                diverted: in_mode != "0" || synchronized == "1",
                directory,
                screen,
            })
        };
        parse().ok_or(TmuxError::NotUnderstood)
    }

    /// The highest number among the ids of the server's panes.
    pub(crate) fn newest_pane(&self) -> Result<u32, TmuxError> {
        let ids = self.run(&["list-panes", "-a", "-F", "#{pane_id}"], "")?;
        Ok(highest_number(&ids.replace('\n', "")))
    }

    /// The text of the row that has the cursor, and the cursor's column.
    pub(crate) fn cursor_row(&self, pane: &str) -> Result<(String, usize), TmuxError> {
        let cursor = ["display-message", "-p", "-t", pane, "#{cursor_x} #{cursor_y}"];
        let out =
            self.run(&[&["capture-pane", "-p", "-t", pane, ";"][..], &cursor].concat(), "")?;
        let parse = || {
            let (column, row) = out.lines().next_back()?.split_once(' ')?;
            Some((out.lines().nth(row.parse().ok()?)?.to_owned(), column.parse().ok()?))
        };
        parse().ok_or(TmuxError::NotUnderstood)
    }

    pub(crate) fn press(&self, pane: &str, key: &str) -> Result<(), TmuxError> {
        self.run(&["send-keys", "-t", pane, key], "").map(drop)
    }

    /// With `bracketed`, as a paste; else as if typed.
    pub(crate) fn insert(&self, pane: &str, text: &str, bracketed: bool) -> Result<(), TmuxError> {
        let buffer = format!("reveille-{}", std::process::id());
        let flags = if bracketed { "-drp" } else { "-dr" };
        self.run(
            &[
                "load-buffer",
                "-b",
                &buffer,
                "-",
                ";",
                "paste-buffer",
                flags,
                "-b",
                &buffer,
                "-t",
                pane,
            ],
            text,
        )
        .map(drop)
    }

    /// Calls `changed` whenever the pane prints or its session changes, at no cost in between.
    pub(crate) fn watch(
        &self,
        Snapshot { id: pane, session, .. }: &Snapshot,
        changed: impl Fn() + Send + 'static,
    ) -> Option<Child> {
        let mut command = self.command();
        // Attaching to the pane itself would bring it to the front for whoever else is attached.
        command.args(["-C", "attach-session", "-E", "-f", "ignore-size", "-t", session]);
        let mut client = command
            .env_remove("TMUX")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let (mut stdin, stdout, pane) =
            (client.stdin.take()?, client.stdout.take()?, pane.to_owned());
        std::thread::spawn(move || {
            for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line[..line.len().min(32)]).into_owned();
                match line.split(' ').collect::<Vec<_>>()[..] {
                    // "off" could make tmux stop reading that pane. A pause affects this client alone.
                    ["%output", other, ..] if other != pane => {
                        drop(writeln!(stdin, "refresh-client -A '{other}:pause'"))
                    }
                    [
                        "%begin"
                        | "%end"
                        | "%pause"
                        | "%client-session-changed"
                        | "%sessions-changed",
                        ..,
                    ] => {}
                    _ => changed(),
                }
            }
            changed();
        });
        Some(client)
    }
}

fn read_all(mut pipe: impl Read) -> String {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).ok();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether `target` finds its session by name.
pub(crate) fn names_session(target: &str) -> bool {
    exact(target).starts_with('=')
}

/// tmux would take `builder-1` to mean `builder-10`, if that were all there was.
fn exact(target: &str) -> String {
    match target {
        _ if target.starts_with(['%', '@', '$', '=', ':']) => target.to_owned(),
        _ if target.contains(':') => format!("={target}"),
        _ if target.contains('.') => target.to_owned(),
        _ => format!("={target}:"),
    }
}
