//! The commands and their flags. The comments on them are the text of `--help`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use reveille_core::time::parse_span;
use reveille_core::usage::Reserve;
use reveille_core::{Kind, TaskId, TaskState, Timestamp, Usd};
use reveille_daemon::Supervisor;
use reveille_daemon::service::Manager;

use crate::when::{parse_since, parse_until};

/// Keeps a fleet of coding agents working while nobody watches.
#[derive(Debug, Parser)]
#[command(name = "reveille", version)]
#[command(after_help = "Exit status: 0 success, 1 failure, 2 bad usage or input, 3 a timeout.")]
pub(crate) struct Cli {
    /// The config [default: $REVEILLE_CONFIG, the nearest reveille.toml, or the one in your config directory]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Watch a scripted fleet work and heal, up to a morning's report; needs no account
    Demo {
        /// Then keep it at work until Ctrl-C, for a look with `review`, `top` or `web`
        #[arg(long)]
        stay: bool,
    },
    /// Write a config for the repository that you are in
    Init {
        /// claude, codex, gemini or opencode [default: the first that is installed]
        #[arg(long)]
        agent: Option<String>,
    },
    /// Validate the config
    Check,
    /// Start what is missing, queue a task, follow it and print its result
    Run {
        /// What to do; - reads it from stdin
        text: String,
        #[command(flatten)]
        terms: Terms,
        /// Stop following after this long; the task goes on
        #[arg(long, value_parser = parse_span, value_name = "DURATION")]
        timeout: Option<Duration>,
    },

    /// Start the fleet in the background, and return once it is ready
    Up,
    /// Check that all is ready, start the fleet, and set terms for one night
    #[command(group = clap::ArgGroup::new("when").args(["until", "end"]).required(true))]
    Night {
        #[command(flatten)]
        terms: NightArgs,
        /// Begin without the check of `doctor --tonight`
        #[arg(long)]
        no_check: bool,
        /// Lift the terms now, and let the tasks that a night has left start
        #[arg(long, conflicts_with_all = ["leave", "spend", "no_check"])]
        end: bool,
    },
    /// Run the daemon in the foreground
    Daemon {
        #[command(subcommand)]
        action: Option<DaemonAction>,
        #[arg(long, hide = true, default_value = "none")]
        supervisor: Supervisor,
        #[arg(long, hide = true)]
        replacing: bool,
    },
    /// Let turns finish, stop everything, and return when it has stopped
    Down {
        /// End turns at once; their tasks resume at the next `up`
        #[arg(long)]
        now: bool,
    },
    /// Apply the config, without interrupting a turn
    Reload,
    /// Write a consistent copy of the store to a new SQLite file, while the fleet runs
    Backup { file: PathBuf },
    /// Move a fleet to PostgreSQL, or drop one of its hosts
    #[command(subcommand)]
    Store(StoreAction),
    /// Have the system start and watch the daemon
    #[command(subcommand)]
    Service(ServiceAction),

    /// Have the fleet serve more directories
    #[command(subcommand)]
    Project(ProjectAction),

    /// Queue a task, and print its id
    Add {
        /// What to do; - reads it from stdin
        #[arg(required_unless_present_any = ["from", "file"])]
        text: Option<String>,
        /// Queue all of a list in Markdown or JSON, or none of it; - reads stdin
        #[arg(long, value_name = "FILE", conflicts_with_all = ["text", "key", "file"])]
        from: Option<PathBuf>,
        /// Show the list's tasks and their order, and add nothing
        #[arg(long, requires = "from", conflicts_with_all = ["text", "file"])]
        dry_run: bool,
        /// A file that goes with the task, or with no TEXT is its text; may be repeated
        #[arg(long, value_name = "PATH")]
        file: Vec<PathBuf>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Have an agent split a goal into tasks, which you approve as one; prints the plan's id
    Plan {
        /// The goal; - reads it from stdin
        text: String,
        /// Wait for the plan, and show it
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        terms: Terms,
    },
    /// Change tasks that have not started; with no flag, the text opens in $EDITOR
    Edit {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
        #[command(flatten)]
        changes: ChangeArgs,
    },
    /// Queue a task that goes on in a finished one's conversation, on top of its work; prints its id
    Followup {
        id: TaskId,
        /// What more to do; - reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// [default: that of the finished task]
        #[arg(long)]
        model: Option<String>,
        /// A shell command that must pass too, as well as the queue's verify
        #[arg(long, value_name = "CMD")]
        verify: Option<String>,
    },
    /// Get a task's work in a directory of your own, and open its agent on the same conversation
    Takeover {
        id: TaskId,
        /// Stop its turn, and do not wait for that to end
        #[arg(long)]
        now: bool,
        /// Only print the directory
        #[arg(long)]
        no_open: bool,
    },
    /// Deliver work that you have taken over; or, with a note, have an agent go on with it
    #[command(override_usage = "reveille handback [OPTIONS] [ID]... [NOTE]")]
    Handback {
        /// The tasks [default: that of this directory], and then any note
        #[arg(value_name = "ID")]
        words: Vec<String>,
        /// Have an agent go on, even with no note
        #[arg(long)]
        agent: bool,
    },
    /// List tasks
    Tasks {
        #[arg(long)]
        state: Option<TaskState>,
        #[command(flatten)]
        only: Only,
    },
    /// Show all about tasks
    Show {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
    },
    /// Wait until tasks have finished
    Wait {
        #[arg(required_unless_present = "all", value_name = "ID")]
        ids: Vec<TaskId>,
        /// Every task, other than proposals
        #[arg(long, conflicts_with = "ids")]
        all: bool,
        #[arg(long, value_parser = parse_span, value_name = "DURATION")]
        timeout: Option<Duration>,
    },
    /// Cancel tasks, stopping their turns
    Cancel {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
    },
    /// Run failed, cancelled or stuck tasks again
    #[command(
        override_usage = "reveille retry [OPTIONS] <ID>... [NOTE]\n       reveille retry --queue <QUEUE>"
    )]
    Retry {
        /// The tasks, and then any note for their agents
        #[arg(required_unless_present = "queue", value_name = "ID")]
        words: Vec<String>,
        /// The model that they have from now on
        #[arg(long)]
        model: Option<String>,
        /// Every failed task of this queue; it also ends the queue's hold
        #[arg(long, conflicts_with_all = ["words", "model"])]
        queue: Option<String>,
        /// The project of that queue [default: that of this directory]
        #[arg(long, requires = "queue")]
        project: Option<String>,
    },
    /// List all that waits for you
    Inbox {
        /// Approve every proposal that is listed
        #[arg(long)]
        approve_proposals: bool,
        /// Reject every proposal that is listed
        #[arg(long, conflicts_with = "approve_proposals")]
        reject_proposals: bool,
        #[command(flatten)]
        only: Only,
    },
    /// Allow what tasks or workers ask for, pass their review, or accept proposals and plans
    Approve {
        #[arg(value_name = "ID|WORKER", required = true)]
        subjects: Vec<String>,
        /// Approve one task's review only if its work is still at this commit
        #[arg(long, value_name = "SHA")]
        commit: Option<String>,
    },
    /// Refuse what tasks or a worker ask for, or drop proposals and plans
    #[command(override_usage = "reveille reject [OPTIONS] <ID...|WORKER> [REASON]")]
    Reject {
        #[arg(value_name = "ID|WORKER")]
        subject: String,
        /// What to tell the agent
        #[arg(allow_hyphen_values = true)]
        reason: Option<String>,
        /// For more tasks, their ids come before the text
        #[arg(hide = true)]
        more: Vec<String>,
    },
    /// Answer the question of tasks or of a worker
    #[command(override_usage = "reveille answer [OPTIONS] <ID...|WORKER> <TEXT>")]
    Answer {
        #[arg(value_name = "ID|WORKER")]
        subject: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// For more tasks, their ids come before the text
        #[arg(hide = true)]
        more: Vec<String>,
    },

    /// Send a message to tasks or to a worker, without interrupting a turn
    #[command(override_usage = "reveille tell [OPTIONS] <ID...|WORKER> <TEXT>")]
    Tell {
        #[arg(value_name = "ID|WORKER")]
        subject: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// For more tasks, their ids come before the text
        #[arg(hide = true)]
        more: Vec<String>,
    },
    /// Write to the shared log
    Post {
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Start a group of workers, or one
    Start {
        #[arg(value_name = "GROUP|WORKER")]
        name: String,
        /// Stop every other worker
        #[arg(long)]
        only: bool,
    },
    /// Stop a group of workers, or one, once their turns have ended
    Stop {
        #[arg(value_name = "GROUP|WORKER")]
        name: String,
    },
    /// Let workers finish their tasks and take no more
    Pause {
        #[arg(required = true, value_name = "WORKER")]
        names: Vec<String>,
    },
    /// End a pause, or make held workers try again now
    Resume {
        #[arg(required = true, value_name = "WORKER")]
        names: Vec<String>,
    },
    /// Replace workers' agents once their turns have ended
    Restart {
        #[arg(required = true, value_name = "WORKER")]
        names: Vec<String>,
        /// End the turn; the new agent resumes its conversation
        #[arg(long)]
        now: bool,
    },
    /// Show what has been said in a task, or by a worker and its agent
    Logs {
        #[arg(required = true, value_name = "ID|WORKER")]
        subjects: Vec<String>,
        /// Keep printing
        #[arg(short, long)]
        follow: bool,
        /// How many entries to start with
        #[arg(short = 'n', long, default_value_t = 200, value_name = "N")]
        last: usize,
    },

    /// Open the pane of a task or a worker; or, with none, follow its transcript and send it typed lines
    Attach {
        #[arg(value_name = "ID|WORKER")]
        subject: String,
    },
    /// Look at or type into any tmux pane; needs no daemon
    #[command(subcommand, after_help = PANE_STATUS)]
    Pane(PaneAction),

    /// Show each worker, queue and account
    Status {
        #[command(flatten)]
        only: Only,
    },
    /// Watch and steer the fleet in the terminal
    Top,
    /// Serve the web page, its API and metrics; the first line printed is its URL
    Web {
        /// A loopback address
        #[arg(long, default_value = "127.0.0.1:7383", value_name = "ADDR")]
        listen: std::net::SocketAddr,
        /// Also answer to this name, for a proxy or a tunnel; may be repeated
        #[arg(long, value_name = "NAME")]
        allow_host: Vec<String>,
    },
    /// Explain what a task or worker is waiting for
    Why {
        #[arg(required = true, value_name = "ID|WORKER")]
        subjects: Vec<String>,
    },
    /// Judge whether work is finishing; exits 0 only when healthy
    #[command(group = clap::ArgGroup::new("night").args(["until", "leave", "spend"]).multiple(true).requires("tonight"))]
    Doctor {
        /// Try all that a night depends on, and say how much of the queue is likely to finish
        #[arg(long, conflicts_with_all = ["probe", "bundle"])]
        tonight: bool,
        #[command(flatten)]
        terms: NightArgs,
        /// Also run one real turn on each account
        #[arg(long)]
        probe: bool,
        /// Write what a bug report needs, as JSON, with no secret and no task's text [default: stdout]
        #[arg(long, value_name = "FILE", conflicts_with = "probe")]
        bundle: Option<Option<PathBuf>>,
    },
    /// Show the shared log
    Events(EventArgs),

    /// List what needs you, riskiest first; then what was done, and where the time went
    Report {
        #[command(flatten)]
        period: Period,
        /// Print Markdown
        #[arg(long)]
        markdown: bool,
        #[command(flatten)]
        only: Only,
    },
    /// Read what needs you, one item at a time, and decide each with a key
    Review {
        /// [default: all that the report says needs you]
        #[arg(value_name = "ID|WORKER")]
        subjects: Vec<String>,
        #[command(flatten)]
        period: Period,
        #[command(flatten)]
        only: Only,
    },
    /// Show a task's own change, whether it is running, waiting or landed
    Diff {
        id: TaskId,
        /// Only its files, and how much of each has changed
        #[arg(long)]
        stat: bool,
        /// Only what has changed since you last sent it back
        #[arg(long)]
        new: bool,
    },
    /// Take landed tasks back, each by a task that is verified and lands like any other; prints its id
    Revert {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
        /// Only name the later tasks that may depend on the work
        #[arg(long)]
        dry_run: bool,
    },
    /// Show the disk that workspaces, branches and saved refs use, and remove what has landed
    Clean {
        /// Remove these instead, though they have not landed: a task's id, or a name from the listing
        #[arg(value_name = "ID|NAME")]
        names: Vec<String>,
        /// Remove nothing
        #[arg(long)]
        dry_run: bool,
    },

    /// For an agent: its task is done
    Done {
        /// The result; - reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: Option<String>,
    },
    /// For an agent: this attempt at its task has failed
    Fail {
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// For an agent: only a person can decide something
    Ask {
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Go on with this answer, for a person to confirm or correct; never for what cannot be undone
        #[arg(long, allow_hyphen_values = true, value_name = "CHOICE")]
        assume: Option<String>,
    },
    /// For an agent: file a task, which waits for a person's approval
    Propose {
        /// What is worth doing; - reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// A task that must be done first; may be repeated
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        after: Vec<TaskId>,
        /// In a plan: a shell command that passes once the task is done
        #[arg(long, value_name = "CMD")]
        verify: Option<String>,
    },
    /// Run a command in a worker's sandbox, as its agent would
    Sandbox {
        worker: String,
        /// The program and its arguments
        #[arg(last = true, required = true, value_name = "COMMAND")]
        words: Vec<String>,
    },
    /// Serve MCP tools on stdio: to a worker, its reports; to your own agent, the fleet
    Mcp,
    /// Turn another tool's config into one of ours
    #[command(subcommand)]
    Import(ImportAction),
    /// Print a JSON Schema for the config
    Schema,
    /// Write man pages into a directory
    Man { dir: PathBuf },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },

    #[command(hide = true)]
    Errand { dir: PathBuf },
    #[command(hide = true)]
    Guardian {
        #[arg(long)]
        replacing: bool,
    },
    #[command(hide = true)]
    Preflight {
        #[arg(long)]
        replacing: bool,
    },
    #[command(hide = true)]
    ScriptedAgent {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
}

const PANE_STATUS: &str = "Exit status: 0 idle or working, 4 needs-input, 5 dead, 6 rate-limited, 7 absent, \
8 dead-shell, 9 auth-dead, 11 context-full, 125 unknown or any failure.";

#[derive(Debug, Subcommand)]
pub(crate) enum PaneAction {
    /// Print a live pane's state
    State {
        target: String,
        /// As for tmux -L
        #[arg(long, value_name = "NAME")]
        tmux_socket: Option<String>,
    },
    /// Print the state of a screen given on stdin, taking its agent to be alive
    Classify {
        /// Whose rules to use [default: told from the screen]
        #[arg(long)]
        agent: Option<String>,
    },
    /// Send text to the agent in a pane, or refuse with its state
    Tell {
        target: String,
        /// - reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// As for tmux -L
        #[arg(long, value_name = "NAME")]
        tmux_socket: Option<String>,
    },
    #[command(hide = true)]
    Bridge,
    #[command(hide = true)]
    Exec { plan: PathBuf },
}

#[derive(Debug, Subcommand)]
pub(crate) enum ImportAction {
    /// Print a config for a harness.toml, and list what has no counterpart
    Harness { file: PathBuf },
}

#[derive(Debug, Subcommand)]
pub(crate) enum StoreAction {
    /// Copy the fleet in the state directory, whole, into the config's empty PostgreSQL database
    Copy,
    /// Drop a host that is silent or down, with its workers
    Forget { host: String },
    /// Make a backup the state directory's store, and keep the one that it replaces
    Restore { file: PathBuf },
}

#[derive(Debug, Subcommand)]
pub(crate) enum DaemonAction {
    /// Replace the daemon with the program that is now on disk, without interrupting a turn
    Restart,
}

#[derive(Debug, Subcommand)]
pub(crate) enum ServiceAction {
    /// Write a systemd user unit or a launchd agent
    Install {
        /// systemd or launchd
        #[arg(long, default_value_t = Manager::NATIVE)]
        manager: Manager,
        /// Print it instead
        #[arg(long)]
        print: bool,
    },
    /// Remove this state directory's unit or agent
    Uninstall {
        /// systemd or launchd
        #[arg(long, default_value_t = Manager::NATIVE)]
        manager: Manager,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum ProjectAction {
    /// Serve the queues, sources and schedules of a directory's config too
    Add {
        /// [default: the one that you are in]
        dir: Option<PathBuf>,
        /// [default: that of the directory]. With the name of a project that has moved, this is where it now is
        #[arg(long)]
        name: Option<String>,
    },
    /// List the projects that the fleet serves
    List,
    /// Stop serving a project that has no unfinished task
    Remove {
        /// Its name or directory [default: the one that you are in]
        project: Option<String>,
    },
}

#[derive(Debug, Args)]
pub(crate) struct NightArgs {
    /// When the night ends, such as 07:30; or how long it lasts, such as 8h
    #[arg(long, value_parser = parse_until, value_name = "TIME")]
    pub(crate) until: Option<Timestamp>,
    /// Start no task once a usage window has less than this left, such as 40%
    #[arg(long, value_name = "PERCENT")]
    pub(crate) leave: Option<Reserve>,
    /// Start no task once the night has cost this many US dollars
    #[arg(long, value_parser = parse_dollars, value_name = "USD")]
    pub(crate) spend: Option<Usd>,
}

fn parse_dollars(text: &str) -> Result<Usd, &'static str> {
    let dollars =
        text.trim().trim_start_matches('$').parse::<f64>().ok().filter(|number| number.is_finite());
    let cost = dollars.map(Usd::from).filter(|cost| *cost > Usd::ZERO);
    cost.ok_or("write a number of US dollars above zero, such as 20")
}

#[derive(Debug, Args)]
pub(crate) struct Period {
    /// How far back to look, such as 12h; or from when, such as 22:00 or 2026-03-01
    #[arg(long, value_parser = parse_since, default_value = "24h", value_name = "WHEN")]
    pub(crate) since: Timestamp,
}

#[derive(Debug, Args)]
pub(crate) struct Only {
    /// Only what is in this project
    #[arg(long)]
    pub(crate) project: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct ChangeArgs {
    /// - reads it from stdin
    #[arg(long, allow_hyphen_values = true)]
    pub(crate) text: Option<String>,
    #[arg(long, allow_negative_numbers = true, value_name = "N")]
    pub(crate) priority: Option<i32>,
    /// All that it comes after from now on; may be repeated, and with no id it comes after none
    #[arg(long, value_name = "ID", value_delimiter = ',', num_args = 0..=1)]
    pub(crate) after: Option<Vec<TaskId>>,
    #[arg(long)]
    pub(crate) queue: Option<String>,
    /// "" takes its own model away
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// "" takes its own verify away
    #[arg(long, value_name = "CMD")]
    pub(crate) verify: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Terms {
    /// [default: the one that you are in]
    #[arg(long)]
    pub(crate) project: Option<String>,
    #[arg(long)]
    pub(crate) queue: Option<String>,
    /// Adding again with the same key gives the same id, and no second task
    #[arg(long)]
    pub(crate) key: Option<String>,
    /// Higher goes first [default: 0]
    #[arg(long, allow_negative_numbers = true, value_name = "N")]
    pub(crate) priority: Option<i32>,
    /// Start only once this task is done; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub(crate) after: Vec<TaskId>,
    /// Give it to this worker only
    #[arg(long)]
    pub(crate) worker: Option<String>,
    /// A shell command that must pass too, as well as the queue's verify
    #[arg(long, value_name = "CMD")]
    pub(crate) verify: Option<String>,
    /// The model, in place of its queue's or its worker's
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// The branch that it starts from and lands on, in place of its queue's
    #[arg(long, value_name = "BRANCH")]
    pub(crate) base: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct EventArgs {
    /// Keep printing
    #[arg(short, long)]
    pub(crate) follow: bool,
    /// Start with only the last N
    #[arg(short = 'n', long, value_name = "N")]
    pub(crate) last: Option<usize>,
    /// Start after the event with this seq
    #[arg(long, value_name = "SEQ", default_value_t = 0, conflicts_with = "last")]
    pub(crate) after: u64,
    #[arg(long)]
    pub(crate) kind: Option<Kind>,
    #[arg(long)]
    pub(crate) worker: Option<String>,
    #[arg(long, value_name = "ID")]
    pub(crate) task: Option<TaskId>,
}
