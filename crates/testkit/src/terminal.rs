//! A real terminal: a session of a tmux server that belongs to one sandbox.

use std::time::{Duration, Instant};

use crate::{PATIENCE, Ran, Sandbox};

pub struct Terminal<'a> {
    sandbox: &'a Sandbox,
    /// The session's name, which is also a target for its one pane.
    pub name: String,
}

impl<'a> Terminal<'a> {
    /// The name for `tmux -L`. Its socket is in the sandbox's own `TMUX_TMPDIR`.
    pub const SOCKET: &'static str = "test";

    /// Runs the program with `args`, and then shows `exit N`.
    pub fn run(sandbox: &'a Sandbox, args: &[&str]) -> Self {
        let shell = [
            "sh",
            "-c",
            "trap : INT; \"$@\"; echo \"exit $?\"; exec cat",
            "sh",
            sandbox.program.to_str().unwrap(),
        ];
        Self::open(sandbox, "main", 100, &[&shell[..], args].concat())
    }

    pub fn open(sandbox: &'a Sandbox, name: &str, columns: usize, command: &[&str]) -> Self {
        let terminal = Self::existing(sandbox, name);
        terminal.tmux(
            &[&["new-session", "-d", "-s", name, "-x", &columns.to_string(), "-y", "40"], command]
                .concat(),
        );
        terminal
    }

    pub fn existing(sandbox: &'a Sandbox, name: &str) -> Self {
        Self { sandbox, name: name.to_owned() }
    }

    pub fn type_text(&self, text: &str) {
        self.tmux(&["send-keys", "-t", &self.name, "-l", text]);
    }

    pub fn type_line(&self, line: &str) {
        self.type_text(line);
        self.press("Enter");
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", "-t", &self.name, key]);
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-t", &self.name, "-p", "-J"])
    }

    /// With its colours, as Reveille reads it.
    pub fn capture(&self) -> String {
        self.tmux(&["capture-pane", "-t", &self.name, "-p", "-e"])
    }

    /// Returns the screen.
    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        self.await_all(&[text])
    }

    /// Waits for one screen with all of them: a screen may be read when it is half drawn.
    #[track_caller]
    pub fn await_all(&self, texts: &[&str]) -> String {
        let started = Instant::now();
        loop {
            let screen = self.screen();
            let Some(missing) = texts.iter().find(|text| !screen.contains(*text)) else {
                return screen;
            };
            assert!(started.elapsed() < PATIENCE, "the screen never showed {missing:?}:\n{screen}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        let output = tmux(self.sandbox, args);
        assert_eq!(output.code, 0, "tmux {args:?}: {output:?}");
        output.out
    }
}

fn tmux(sandbox: &Sandbox, args: &[&str]) -> Ran {
    let mut command = sandbox.program_command("tmux");
    Ran::of(command.args(["-f", "/dev/null", "-L", Terminal::SOCKET]).args(args), b"")
}

/// What each of a sandbox's panes shows.
pub(crate) fn screens(sandbox: &Sandbox) -> Vec<String> {
    let panes = tmux(sandbox, &["list-panes", "-a", "-F", "#{pane_id}"]).out;
    let screen = |pane| tmux(sandbox, &["capture-pane", "-t", pane, "-p", "-J"]).out;
    panes.lines().map(|pane| screen(pane).trim_end().to_owned()).collect()
}
