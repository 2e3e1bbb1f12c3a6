//! Captures the screen reader's fixtures from the real agents, in real tmux, against the mock model.
//!
//!     scripts/install-test-tools
//!     cargo run -p reveille-testkit --example capture -- AGENT [SIZE…]
//!
//! A size such as `80` plays the long scenes at that width. One such as `60x24` plays the dialogs
//! and errors whose place on the screen depends on its height too.
//! A file is named for what was done to the agent, and so for the state that it must be read as.
#![allow(clippy::unwrap_used)]

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use reveille_testkit::{Fault, Sandbox, Terminal, until};

struct Studio<'a> {
    sandbox: &'a Sandbox,
    terminal: Terminal<'a>,
    agent: &'a str,
    size: &'a str,
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let (agent, sizes) =
        args.split_first().expect("name an agent: claude, codex, gemini or opencode");
    let sizes = if sizes.is_empty() { &["60", "80", "200", "60x24", "120x100"] } else { sizes };
    std::thread::scope(|scope| {
        for size in sizes {
            let play = if size.contains('x') { dialogs_and_errors } else { long_scenes };
            scope.spawn(move || play(agent, size));
        }
    });
}

fn dialogs_and_errors(agent: &str, size: &str) {
    let sandbox = Sandbox::new("false").with_agent(agent, true);
    let studio = Studio::open(&sandbox, agent, size);
    studio.turn(
        "[[say Do you want to go on? Press enter to confirm, or esc to cancel.]]",
        "idle.question",
    );
    let (models, text_field) = match agent {
        "claude" => ("/model", "/add-dir"),
        "codex" => ("/model", "/rename"),
        "gemini" => ("/model", "/settings"),
        _ => ("/models", "/rename"),
    };
    for (command, name) in [(models, "needs-input.models"), (text_field, "needs-input.text-field")]
    {
        studio.turn(command, name);
        studio.terminal.press("Escape");
        studio.settle(2);
    }
    sandbox.model.fail(Fault::NoCredit);
    studio.turn("[[say Never said.]]", "rate-limited.no-credit");
    // opencode draws an error as it draws a prompt, so only those that a rule knows can be told.
    if agent != "opencode" {
        sandbox.model.fail(Fault::BadRequest);
        studio.turn("[[say Never said.]]", "unknown.bad-request");
    }
}

fn long_scenes(agent: &str, size: &str) {
    // opencode has no such dialog.
    if agent != "opencode" {
        let sandbox = Sandbox::new("false").with_agent(agent, false);
        // Codex asks only about a repository.
        assert!(sandbox.program_command("git").args(["init", "-q"]).status().unwrap().success());
        Studio::open(&sandbox, agent, size).save("needs-input.trust");
        drop(sandbox);
        let mut sandbox = Sandbox::new("false").with_agent(agent, true);
        sandbox.set("CLAUDE_CODE_OAUTH_TOKEN", "").set("GEMINI_API_KEY", "");
        for file in [".codex/config.toml", ".gemini/settings.json"] {
            std::fs::remove_file(sandbox.path("../home").join(file)).ok();
        }
        let studio = Studio::open(&sandbox, agent, size);
        if agent == "claude" {
            studio.say("/login");
        }
        studio.save("needs-input.login");
    }
    let sandbox = Sandbox::new("false").with_agent(agent, true);
    let studio = Studio::open(&sandbox, agent, size);
    studio.healthy();
    studio.faults();
}

impl<'a> Studio<'a> {
    fn open(sandbox: &'a Sandbox, agent: &'a str, size: &'a str) -> Self {
        let (columns, rows) = size.split_once('x').unwrap_or((size, "40"));
        let flags = if agent == "claude" { "--permission-mode default" } else { "" };
        let terminal = Terminal::open(
            sandbox,
            "studio",
            columns.parse().unwrap(),
            &["sh", "-c", &format!("{agent} {flags}; exec sh")],
        );
        terminal.tmux(&["resize-window", "-t", "studio", "-x", columns, "-y", rows]);
        let signs = ["❯", "›", "Sign in", "trust the", "Type your", "Ask anything"];
        until("the agent has drawn itself", || {
            signs.iter().any(|sign| terminal.screen().contains(sign))
        });
        let studio = Self { sandbox, terminal, agent, size };
        studio.settle(4);
        studio
    }

    fn healthy(&self) {
        self.save("idle.fresh");
        self.turn("[[say All done. 日本語の返事 ✅]]", "idle.replied");
        let report = "The outage report: agents showed Not logged in · Please run /login for seven hours, and the API said 429.";
        self.turn(&format!("[[say {report}]]"), "idle.report");
        self.sandbox.write("board", "2026-03-01T04:10:00Z  mason  ::  Not logged in · Please run /login\nInvalid API key\nYou've hit your 5-hour limit · resets 10pm (UTC)\n");
        self.turn("[[sh cat board]] [[say I have read the board.]]", "idle.tool-output");
        self.turn("[[say Not logged in · Please run /login]]", "hard.banner-reply");
        self.turn("[[say Fine.]]", "idle.stale-reply");

        self.terminal.type_text("Please run /login");
        self.settle(1);
        self.save("idle.typing");
        self.terminal.press("C-u");

        self.say("[[sh until test -e go; do sleep 1; done]] [[say Finished.]]");
        if ["Allow execution", "Do you want to proceed"]
            .iter()
            .any(|question| self.terminal.screen().contains(question))
        {
            self.terminal.press("Enter");
            self.settle(1);
        }
        self.save("working.tool");
        self.sandbox.write("go", "");
        self.settle(3);

        self.say("[[sh touch needs-approval]] [[say Declined.]]");
        self.save("needs-input.approval");
        self.terminal.press("Escape");
        self.settle(2);
        self.save("idle.declined");
    }

    fn faults(&self) {
        let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3 * 3600;
        let faults = [
            (Fault::Forbidden, "auth-dead.403"),
            (Fault::Unauthorized, "auth-dead.401"),
            (Fault::ContextFull, "context-full.too-long"),
            (Fault::UsageLimit { reset: Some(reset) }, "rate-limited.usage"),
        ];
        for (fault, name) in faults {
            self.sandbox.model.fail(fault);
            self.turn("[[say Never said.]]", name);
            let kind = name.split_once('.').unwrap().1;
            if let Fault::UsageLimit { .. } = fault {
                // Leaves Gemini CLI's menu, or the others' countdown.
                if self.agent == "gemini" {
                    self.terminal.press("Down");
                    self.terminal.await_text("● 2. Stop");
                    self.terminal.press("Enter")
                } else {
                    self.escape()
                }
                self.settle(2);
            }
            if fault == Fault::Forbidden {
                self.sandbox.model.fail(Fault::Hang);
                self.say("[[say Never said.]]");
                self.save("working.over-old-banner");
                self.escape();
                self.settle(2);
                self.terminal.press("C-u");
            }
            self.sandbox.model.recover();
            self.turn("[[say Back at work.]]", &format!("idle.after-{kind}"));
        }
    }

    fn escape(&self) {
        for _ in 0..if self.agent == "opencode" { 2 } else { 1 } {
            self.terminal.press("Escape");
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn turn(&self, text: &str, name: &str) {
        self.say(text);
        self.save(name);
    }

    fn say(&self, text: &str) {
        self.terminal.type_text(text);
        self.settle(1);
        let asked = self.sandbox.model.requests().len();
        self.terminal.press("Enter");
        let started = Instant::now();
        self.settle(1);
        while !text.starts_with('/') && self.sandbox.model.requests().len() == asked {
            assert!(
                started.elapsed().as_secs() < 30,
                "the model was not asked:\n{}",
                self.terminal.screen()
            );
            // Codex ignores the key until it has finished starting.
            self.terminal.press("Enter");
            self.settle(2);
        }
        self.settle(2);
    }

    /// Waits for a screen that has stood still this long. One with a spinner never does.
    fn settle(&self, seconds: u64) {
        let (started, mut changed, mut screen) = (Instant::now(), Instant::now(), String::new());
        while changed.elapsed().as_secs() < seconds && started.elapsed().as_secs() < seconds * 4 {
            if std::mem::replace(&mut screen, self.terminal.screen()) != screen {
                changed = Instant::now();
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    fn save(&self, name: &str) {
        let dir: PathBuf =
            [env!("CARGO_MANIFEST_DIR"), "../agents/tests/screens", self.agent].iter().collect();
        std::fs::create_dir_all(&dir).unwrap();
        // The sandbox's name is random. This one is as long, so that nothing moves.
        let sandbox =
            self.sandbox.state.parent().and_then(|root| root.file_name()?.to_str()).unwrap();
        let screen = self.terminal.capture().replace(sandbox, "fixtures");
        std::fs::write(dir.join(format!("{name}.{}.txt", self.size)), screen).unwrap();
    }
}
