//! The remedy table: every reason that something can wait, and what ends the wait.

use serde::{Deserialize, Serialize};

use crate::time::MINUTE;
use crate::{Timestamp, words};

words! {
    /// A kind of hold.
    pub enum Reason {
        Starting = "starting",
        Replacing = "replacing",
        Crashed = "crashed",
        StaleLogin = "stale-login",
        Overloaded = "overloaded",
        ContextFull = "context-full",
        Stalled = "stalled",
        GaveUp = "gave-up",
        Question = "question",
        Paused = "paused",
        Unreachable = "unreachable",
        Stopped = "stopped",
        DeadShell = "dead-shell",
        Absent = "absent",
        Dialog = "dialog",
        InUse = "in-use",
        Unreadable = "unreadable",
        Worktree = "worktree",
        TrackerDown = "tracker-down",
        HostSilent = "host-silent",
        MachineShort = "machine-short",

        UsageLimit = "usage-limit",
        ModelLimit = "model-limit",
        UnknownError = "unknown-error",
        LoginLost = "login-lost",
        NoCredential = "no-credential",
        NoCredit = "no-credit",
        DailyCost = "daily-cost",
        Reserve = "reserve",
        OffHours = "off-hours",
        NightCost = "night-cost",

        Proposed = "proposed",
        Dependency = "dependency",
        Backoff = "backoff",
        Queued = "queued",
        Night = "night",
        Breaker = "breaker",
        Project = "project",
        NeedsHuman = "needs-human",
        Looping = "looping",
        TakenOver = "taken-over",
        Check = "check",
        Reviewer = "reviewer",
        Stack = "stack",
        MergeQueue = "merge-queue",
        PullRequest = "pull-request",
        CiSilent = "ci-silent",
        ForgeDown = "forge-down",
        RedBase = "red-base",
        CannotLand = "cannot-land",
    }
}

words! {
    pub enum Subject {
        Worker = "worker",
        Account = "account",
        Task = "task",
    }
}

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Remedy {
    pub subject: Subject,
    pub holds: &'static str,
    pub ended_by: &'static str,
    pub woken_by: &'static str,
    pub escalates: &'static str,
}

impl Reason {
    /// Whether it is an account's [rest](crate::rest).
    pub fn is_rest(self) -> bool {
        matches!(self, Self::Reserve | Self::OffHours | Self::NightCost)
    }

    pub const fn remedy(self) -> Remedy {
        use Subject::{Account, Task, Worker};
        const LATER: &str = "after `escalate_after`";
        const RELAUNCH: &str =
            "a timer: at once the first time, then `cooldown`; or a change to its program";
        const GIVING_UP: &str = "after `max_relaunches`, or `escalate_after`";
        const AT_ONCE: &str = "at once";
        const RETRIES: &str = "Reveille, which tries again; else a person who clears the way";
        const AGAIN: &str = "a timer: `backoff`, doubling up to 1 min; or `reveille resume`";
        const PLANNED: &str = "never, as a person planned it";
        const NO_PROGRESS: &str = "when the queue has finished nothing for `progress_within`";
        const AT_RESET: &str =
            "the stated reset, or `probe_every` if sooner; with no usable reset, `backoff`";
        const PAST_RESET: &str =
            "`escalate_after` past the reset; at once if the reset is over 6 h away";
        const CREDENTIALS: &str =
            "a change to the credentials, `reveille resume`, or a probe every `probe_every`";
        let (subject, holds, ended_by, woken_by, escalates) = match self {
            Self::Starting => (
                Worker,
                "The agent is starting",
                "the agent, by answering",
                "its answer; after 10 s it is given input regardless",
                "after 1 min",
            ),
            Self::Replacing => (
                Worker,
                "The old agent is on its way out",
                "Reveille, which kills it if it lingers",
                "its exit, or 10 s",
                "after 1 min",
            ),
            Self::Crashed => (
                Worker,
                "The agent died",
                "Reveille, which relaunches it and resumes its conversation",
                RELAUNCH,
                GIVING_UP,
            ),
            Self::StaleLogin => (
                Worker,
                "The agent's login was refused",
                "Reveille, which relaunches one agent of the account at a time and confirms with a real turn",
                "the agent ahead of it, or `cooldown`",
                GIVING_UP,
            ),
            Self::Overloaded => (
                Worker,
                "The API is overloaded, out of reach, or gave an error of no known kind",
                "Reveille, which retries in place",
                "a timer: `backoff`, doubling up to 2 min",
                LATER,
            ),
            Self::ContextFull => (
                Worker,
                "The conversation no longer fits",
                "Reveille, which compacts it, then starts afresh with a hand-over, then fails the task",
                "the end of the compaction",
                LATER,
            ),
            Self::Stalled => (
                Worker,
                "No output, no running tool and no CPU for `stall_after`",
                "Reveille, which interrupts, then relaunches and resumes, then starts afresh",
                "the end of the turn, or 30 s",
                "at the fourth stall without a good turn, or after `escalate_after`",
            ),
            Self::GaveUp => (
                Worker,
                "Reveille has no remedy left",
                "a person, or a probe that succeeds",
                CREDENTIALS,
                AT_ONCE,
            ),
            Self::Question => (
                Worker,
                "The agent waits for an answer or a permission",
                "a person; or Reveille, which parks the task and moves on",
                "`answer`, `approve`, `reject`, or `park_after`",
                AT_ONCE,
            ),
            Self::Paused => {
                (Worker, "A person paused it", "a person", "`reveille resume`", NO_PROGRESS)
            }
            Self::Unreachable => (
                Worker,
                "Its holder does not answer, so nothing can be told about it",
                "Reveille, which wakes the holder or starts another",
                "a new try every second",
                "after 1 min",
            ),
            Self::Stopped => (
                Worker,
                "A person ordered `down` or `stop`",
                "a person",
                "`reveille up` or `start`",
                "when `heartbeat_url` falls silent, or its queue has finished nothing for `progress_within`",
            ),
            Self::DeadShell => (
                Worker,
                "The agent has exited, and its pane is at a shell",
                "Reveille, which relaunches it there and resumes its conversation",
                RELAUNCH,
                GIVING_UP,
            ),
            Self::Absent => (
                Worker,
                "The pane, or its tmux server, has gone",
                "Reveille, which makes another and resumes the conversation there",
                RELAUNCH,
                GIVING_UP,
            ),
            Self::Dialog => (
                Worker,
                "The pane shows a dialog that Reveille cannot leave harmlessly",
                "a person, in the pane",
                "a change to the screen",
                "after `park_after`",
            ),
            Self::InUse => (
                Worker,
                "A person has unsent text in the pane, is using its shell, or has it in copy mode",
                "that person",
                "a change to the screen",
                LATER,
            ),
            Self::Unreadable => (
                Worker,
                "tmux does not answer, the agent is suspended, or its screen is not recognised",
                "whatever caused it; else a person",
                "a change to the screen, or a new look every second",
                "after 1 min",
            ),
            Self::Worktree => (
                Worker,
                "Its workspace cannot be made ready, its disk is full, or `setup` fails on the base",
                RETRIES,
                AGAIN,
                "after 1 min",
            ),
            Self::TrackerDown => (
                Worker,
                "The tracker does not answer, so its item cannot be claimed",
                "Reveille, which tries again",
                AGAIN,
                LATER,
            ),
            Self::MachineShort => (
                Worker,
                "The machine is short of memory or disk, so no new task is taken",
                "whatever frees some",
                "a look at the machine every 10 s",
                LATER,
            ),
            Self::HostSilent => (
                Worker,
                "Its host has not been heard from for its `lease`",
                "the other hosts, which take its tasks; and a person, who brings it back",
                "its next heartbeat",
                AT_ONCE,
            ),
            Self::UsageLimit => (
                Account,
                "The account is over its usage limit",
                "Reveille, which sends one canary and then everyone",
                AT_RESET,
                PAST_RESET,
            ),
            Self::ModelLimit => (
                Account,
                "One model is over its usage limit, and its tasks wait while the others go on",
                "Reveille, which tries one of those tasks and then all; or a person who gives them another model",
                AT_RESET,
                PAST_RESET,
            ),
            Self::UnknownError => (
                Account,
                "An error of no known kind keeps coming, and may be the account's",
                "Reveille, once a probe or any other turn is answered; else a person",
                "a timer: `backoff`, doubling up to `probe_every`; a change to the credentials; or `reveille resume`",
                LATER,
            ),
            Self::LoginLost => (
                Account,
                "A fresh agent's login was refused too",
                "Reveille, while one worker has relaunches left; then a person",
                CREDENTIALS,
                "when that worker gives up, or after `escalate_after`",
            ),
            Self::NoCredential => {
                (Account, "The agent has no credential at all", "a person", CREDENTIALS, AT_ONCE)
            }
            Self::NoCredit => (
                Account,
                "The account has no credit, or has reached a limit on spending",
                "a person",
                CREDENTIALS,
                AT_ONCE,
            ),
            Self::DailyCost => (
                Account,
                "The account has spent its `max_daily_cost`",
                "Reveille, on the next day; or a person who raises the limit",
                "midnight UTC, or `reveille reload`",
                AT_ONCE,
            ),
            Self::Reserve => (
                Account,
                "A usage window of the account has less left than `leave`",
                "Reveille, at that window's reset; or a person who lowers `leave`",
                "the reset; `reveille reload` or `night`; or `reveille resume`, which reads the usage again",
                PLANNED,
            ),
            Self::OffHours => (
                Account,
                "The account is off its `hours`",
                "Reveille, when they begin; or a person who changes them",
                "their start, or `reveille reload`",
                PLANNED,
            ),
            Self::NightCost => (
                Account,
                "The night's `--spend` is spent",
                "Reveille, at the night's end; or a person who gives other terms",
                "that end, or `reveille night`",
                PLANNED,
            ),
            Self::Night => (
                Task,
                "A night had too little time left for it, or has ended without it",
                "a person",
                "`reveille up`, `night` or `retry`",
                "never; the night's report names it",
            ),
            Self::Proposed => {
                (Task, "An agent filed it", "a person", "`approve` or `reject`", AT_ONCE)
            }
            Self::Dependency => (
                Task,
                "A task that it comes after is not done",
                "that task: by finishing, or by failing, which fails this one too",
                "the end of that task",
                NO_PROGRESS,
            ),
            Self::Backoff => (
                Task,
                "An attempt failed",
                "Reveille, which queues the next attempt",
                "a timer: the queue's `backoff`, doubling up to 10 min",
                "after `max_attempts`",
            ),
            Self::Queued => (
                Task,
                "No worker that may take it is free",
                "the next such worker to come free",
                "that worker",
                "at once if there is none; else when the queue has finished nothing for `progress_within`",
            ),
            Self::Breaker => (
                Task,
                "Its queue is held, because `hold_after_failures` tasks have failed alike; or, with many projects, because no workspace can be made ready",
                "a person who mends the cause; or Reveille, once a task that it tries gets through",
                "a timer: 1 min, doubling up to `probe_every`; `reveille reload` or `resume`; or `reveille retry --queue`",
                AT_ONCE,
            ),
            Self::Project => (
                Task,
                "Its project's config cannot be used, its directory has gone, or the fleet no longer serves it",
                "a person; or Reveille, once the directory is back",
                "`reveille reload` or `project add`; a look for the directory every 10 s",
                AT_ONCE,
            ),
            Self::TakenOver => (
                Task,
                "A person has taken it over",
                "that person",
                "`reveille handback`",
                "never, as they ordered it; it stays in the inbox and the report",
            ),
            Self::NeedsHuman => (
                Task,
                "Its agent asked a question, wants a permission, would not report or was refused by its vendor; or its work awaits review, is held for a concern, stands on a task that will not be done, or has a pull request that it cannot mend",
                "a person",
                "`answer`, `approve`, `reject`, `retry` or `cancel`",
                AT_ONCE,
            ),
            Self::Looping => (
                Task,
                "Its agent kept repeating itself, and got nowhere",
                "a person",
                "`answer`, `approve`, `reject`, `retry` or `cancel`",
                AT_ONCE,
            ),
            Self::Check => (
                Task,
                "Its work is being verified or inspected, or waits for room under `checks`",
                "Reveille, which passes it on or sends it back",
                "the end of a check, or `verify_timeout`",
                NO_PROGRESS,
            ),
            Self::Reviewer => (
                Task,
                "Its work is with its queue's `reviewer`",
                "the review, which approves or objects; else a person, if it ends with no verdict",
                "the end of that task",
                "as that task does",
            ),
            Self::Stack => (
                Task,
                "Its work stands on that of a task which is being changed, or has yet to land",
                "that task, or a person who approves it",
                "a change to that task",
                "as that task does",
            ),
            Self::MergeQueue => (
                Task,
                "Its work is in the merge queue",
                "Reveille, which lands it or sends it back",
                "the end of a batch",
                NO_PROGRESS,
            ),
            Self::PullRequest => (
                Task,
                "Its pull request waits for CI, for a review or for its merge",
                "a person on the forge; or Reveille, which sends the work back, or merges it with `auto_merge`",
                "a poll of the forge, as often as its `every`",
                "never, as the forge tells its reviewers; it is in the inbox and the report",
            ),
            Self::CiSilent => (
                Task,
                "CI has given no verdict on its pull request within `ci_timeout`, or was cancelled",
                "CI, by reporting; or a person who has it go on without",
                "a poll of the forge, or `reveille approve`",
                AT_ONCE,
            ),
            Self::ForgeDown => (
                Task,
                "The forge does not answer, has a rate limit, or refuses the token or a request",
                RETRIES,
                "a poll of the forge, or the end of its limit; or `reveille retry`",
                "at once for a refusal; else after `escalate_after`",
            ),
            Self::RedBase => (
                Task,
                "Its work fails `verify` or CI, and so does the base",
                "a person or another task, by mending the base",
                "a look at the base: `backoff`, doubling up to 20 s; a check of it every `probe_every`; or `reveille retry`",
                AT_ONCE,
            ),
            Self::CannotLand => (
                Task,
                "The base is checked out with changes in the way, the remote does not answer, or git fails",
                RETRIES,
                AGAIN,
                "after 1 min",
            ),
        };
        Remedy { subject, holds, ended_by, woken_by, escalates }
    }
}

/// The table in Markdown, as it stands in `docs/remedies.md`.
pub fn table() -> String {
    let mut table =
        "| Of | `kind` | What holds | Who ends it | What wakes them | Escalates |\n".to_owned();
    table.push_str("|---|---|---|---|---|---|\n");
    for reason in Reason::ALL {
        let Remedy { subject, holds, ended_by, woken_by, escalates } = reason.remedy();
        table.push_str(&format!(
            "| {subject} | `{reason}` | {holds} | {ended_by} | {woken_by} | {escalates} |\n"
        ));
    }
    table
}

/// Why something is waiting, and what will end the wait.
///
/// Its JSON is for users of `reveille-api`. The store has a [record](crate::record) of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hold {
    pub kind: Reason,
    /// This case of it, in plain words.
    pub detail: String,
    pub since: Timestamp,
    pub wake: Wake,
    /// When a person is told, if it still holds.
    pub escalates_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wake {
    At(Timestamp),
    /// By the event that the remedy names, such as a person's answer.
    OnEvent,
}

impl Hold {
    /// When it is next looked at. The health review sees every hold within a minute.
    pub fn wakes_at(&self, now: Timestamp) -> Timestamp {
        match self.wake {
            Wake::At(time) => time,
            Wake::OnEvent => now + MINUTE,
        }
    }
}
