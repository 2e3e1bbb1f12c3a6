//! A real terminal, from a tmux server that belongs to one sandbox.

use crate::{Sandbox, eventually};

pub struct Terminal<'a>(&'a Sandbox);

impl<'a> Terminal<'a> {
    /// Runs the program with `args`, and then shows `exit N`.
    pub fn run(sandbox: &'a Sandbox, args: &[&str]) -> Self {
        let (terminal, program) = (Self(sandbox), sandbox.program.to_str().unwrap());
        let shell = ["sh", "-c", "trap : INT; \"$@\"; echo \"exit $?\"; exec cat", "sh", program];
        terminal
            .tmux(&[&["new-session", "-d", "-x", "100", "-y", "30"], &shell[..], args].concat());
        terminal
    }

    pub fn type_line(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    /// Returns the screen.
    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        let screen = || {
            Some(self.tmux(&["capture-pane", "-p", "-J"])).filter(|screen| screen.contains(text))
        };
        eventually(&format!("the screen shows {text:?}"), screen)
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut command = self.0.program_command("tmux");
        let output = command
            .args(["-f", "/dev/null", "-S"])
            .arg(self.0.path("../tmux"))
            .args(args)
            .output()
            .expect("tmux is not installed");
        assert!(output.status.success(), "tmux {args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}
