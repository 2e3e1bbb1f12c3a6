//! Turning a `harness.toml` (github.com/stump-wtf/harness) into a config of ours.

mod schedule;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use self::schedule::Timing;
use crate::document::Document;
use crate::value::Name;
use crate::{Error, paths, stop_hook, text_file};

const NAME_ONE: &str = "name a harness.toml, with [harness.NAME] tables";

#[derive(Debug, Default)]
pub struct Import {
    pub config: String,
    /// What has no counterpart, or needs a look.
    pub notes: Vec<String>,
}

enum Prompt {
    Text(String),
    File(PathBuf),
}

impl Prompt {
    /// As `key`, or as the key that names a file in its place.
    fn under(self, key: &str) -> (String, Value) {
        match self {
            Self::Text(text) => (key.to_owned(), text.into()),
            Self::File(path) => (format!("{key}_file"), path_value(&path)),
        }
    }
}

#[derive(Default)]
struct Translation {
    workers: Table,
    schedules: Table,
    groups: Table,
    notes: Vec<String>,
    /// The settings files that have a Stop hook which hands out work.
    hooks: BTreeSet<String>,
    /// The workers that start whatever the profile.
    enabled: BTreeSet<String>,
}

pub fn import(path: &Path) -> Result<Import, Error> {
    let path = &paths::normalize(path);
    let (mut file, mut out) = (read(path)?, Translation::default());
    let [harnesses, profiles, mut server, daemon] =
        ["harness", "profile", "server", "daemon"].map(|key| take_table(&mut file, key));
    // Any other table that says its kind is a harness in the older spelling.
    let is_harness = |value: &Value| ["harness", "cmd"].iter().any(|key| value.get(key).is_some());
    let (older, rest): (Table, Table) = file.into_iter().partition(|(_, value)| is_harness(value));
    out.note_unused(&path.display().to_string(), &rest);
    out.harnesses(harnesses, path);
    out.harnesses(older, path);
    if let Some(dir) = take_string(&mut server, "harness_d").map(|dir| paths::resolve(path, &dir)) {
        let entries = dir.read_dir().map_err(|error| {
            Error::in_file(&dir, format!("harness_d cannot be read: {error}")).caused_by(error)
        })?;
        let files: BTreeSet<_> = entries.flatten().map(|entry| entry.path()).collect();
        for file in files
            .iter()
            .filter(|file| file.extension().is_some_and(|extension| extension == "toml"))
        {
            let mut tables = read(file)?;
            out.harnesses(take_table(&mut tables, "harness"), file);
            out.note_unused(&file.display().to_string(), &tables);
        }
    }
    if out.workers.is_empty() && out.notes.is_empty() {
        return Err(Error::in_file(path, "there is no harness in this file").help(NAME_ONE));
    }
    out.profiles(profiles);
    out.note_unused("server", &server);
    out.note_unused("daemon", &daemon);
    let hook = |file| {
        format!(
            "{file} has a Stop hook that hands out work, which would be a second dispatcher; remove it, and use a [source]"
        )
    };
    out.notes.extend(out.hooks.iter().map(hook));
    let tables: Table =
        [("worker", out.workers), ("schedule", out.schedules), ("group", out.groups)]
            .into_iter()
            .filter(|(_, table)| !table.is_empty())
            .map(|(kind, table)| (kind.to_owned(), table.into()))
            .collect();
    Ok(Import { config: tables.to_string(), notes: out.notes })
}

impl Translation {
    /// `path` is the file that declares them, from which their relative paths start.
    fn harnesses(&mut self, harnesses: Table, path: &Path) {
        for (name, value) in harnesses {
            match value {
                Value::Table(table) => self.harness(&name, table, path),
                _ => self.notes.push(format!("`{name}` has no counterpart")),
            }
        }
    }

    fn harness(&mut self, theirs: &str, mut table: Table, path: &Path) {
        let (name, mut worker) = (our_name(theirs), Table::new());
        let mut args = take_strings(&mut table, "args");
        let kind = take_string(&mut table, "harness").unwrap_or_default();
        let agent = match kind.as_str() {
            "claude-code" => "claude",
            "codex" => "codex",
            _ => {
                let why = match kind.as_str() {
                    "generic" => "a program that runs for ever belongs under a service manager",
                    "opencode" => {
                        "its arguments would not carry over; add a worker with agent = \"opencode\""
                    }
                    "command" => {
                        "a worker with agent = \"command\" is given its task in another way"
                    }
                    _ => "Reveille does not drive it",
                };
                return self
                    .notes
                    .push(format!("{theirs} is left out: it is of kind {kind:?}, and {why}"));
            }
        };
        let mut set = |key: &str, value: Value| worker.insert(key.to_owned(), value);
        set("agent", agent.into());
        let workdir = paths::resolve(path, &take_string(&mut table, "workdir").unwrap_or_default());
        set("workdir", path_value(&workdir));
        args.iter_mut().for_each(|arg| *arg = arg.replace("{workdir}", &workdir.to_string_lossy()));
        let resolved = |file: &String| path_value(&paths::resolve(path, file));
        if let Some(file) = take_string(&mut table, "env_file") {
            set("env_file", resolved(&file));
        }
        let env_files: Vec<Value> =
            take_strings(&mut table, "env_file").iter().map(resolved).collect();
        if !env_files.is_empty() {
            set("env_files", env_files.into());
        }
        self.hooks.extend(if agent == "claude" {
            stop_hook::for_workdir(&workdir, None)
        } else {
            Vec::new()
        });
        let (enabled, in_tmux) = (
            take_flag(&mut table, "enabled"),
            take_string(&mut table, "backend").as_deref() == Some("tmux"),
        );

        // A prompt may also be in `args`, after Claude Code's `-p`.
        let printing = args
            .iter()
            .position(|arg| agent == "claude" && ["-p", "--print"].contains(&arg.as_str()));
        let printed = printing.and_then(|at| {
            args.remove(at);
            args.get(at).is_some_and(|arg| !arg.starts_with('-')).then(|| args.remove(at))
        });
        let prompt =
            take_string(&mut table, "prompt").or(printed).map(Prompt::Text).or_else(|| {
                take_string(&mut table, "prompt_file")
                    .map(|file| Prompt::File(paths::resolve(path, &file)))
            });
        if let Some(Prompt::File(file)) = &prompt {
            let file = file.display();
            self.notes.push(format!(
                "{theirs}: {file} is read with the config; after changing it, run `reveille reload`"
            ));
        }
        let timing = prompt.as_ref().and_then(|_| self.timing(theirs, &mut table));
        let is_templated = table.keys().any(|key| key.starts_with("prompt_template"));
        match (prompt, timing) {
            (Some(prompt), Some(timing)) => {
                set("queues", vec![name.clone()].into());
                self.schedule(&name, timing, prompt);
            }
            (Some(prompt), None) => {
                let (key, value) = prompt.under("instructions");
                set(&key, value);
                self.notes.push(format!("{theirs}: its prompt is now its instructions, and it waits for tasks; queue them with `reveille add` or a [source]"));
            }
            (None, _) if printing.is_some() || is_templated => {}
            (None, _) => {
                // It ran the interactive program, and took no tasks.
                set("driver", "pane".into());
                set("queues", Vec::<String>::new().into());
                take_string(&mut table, "tmux_socket")
                    .filter(|_| in_tmux)
                    .map(|socket| set("tmux_socket", socket.into()));
            }
        }
        if let Some(model) = take_string(&mut table, "model") {
            args.extend(if agent == "claude" {
                ["--model".to_owned(), model]
            } else {
                ["-c".to_owned(), format!("model={model}")]
            });
        }
        if take_flag(&mut table, "auto_accept") {
            set("permissions", "allow".into());
        }
        if !args.is_empty() {
            set("args", args.into());
        }
        self.enabled.extend((enabled || self.schedules.contains_key(&name)).then(|| name.clone()));
        self.note_unused(theirs, &table);
        if self.workers.insert(name.clone(), worker.into()).is_some() {
            self.notes
                .push(format!("two harnesses would be named {name}, and only {theirs} is kept"));
        }
    }

    fn timing(&mut self, theirs: &str, table: &mut Table) -> Option<Timing> {
        let written = take_string(table, "schedule")?;
        let timing = schedule::translate(&written);
        self.notes.extend(match &timing {
            None => Some(format!(
                "{theirs}: the schedule {written:?} has no counterpart; add a [schedule] with a cron expression"
            )),
            Some(Timing { cron, was_interval, .. }) => was_interval.then(|| {
                format!("{theirs}: the schedule {written:?} is now {cron:?}, which goes by the clock and not from the last start")
            }),
        });
        timing
    }

    fn schedule(&mut self, name: &str, Timing { cron, zone, .. }: Timing, prompt: Prompt) {
        let keys = [("cron", Some(cron)), ("zone", zone), ("queue", Some(name.to_owned()))];
        let table: Table = keys
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.into())))
            .chain([prompt.under("text")])
            .collect();
        self.schedules.insert(name.to_owned(), table.into());
    }

    /// A harness starts by itself only if it is enabled, or in a profile that does.
    fn profiles(&mut self, profiles: Table) {
        let (mut grouped, mut groups) = (BTreeSet::new(), Vec::new());
        for (name, profile) in profiles {
            let mut profile = profile.as_table().cloned().unwrap_or_default();
            let members =
                take_strings(&mut profile, "harnesses").into_iter().map(|member| our_name(&member));
            let members: Vec<String> =
                members.filter(|member| self.workers.contains_key(member)).collect();
            grouped.extend(members.clone());
            groups.push((our_name(&name), members, take_flag(&mut profile, "autostart")));
            self.note_unused(&format!("profile {name}"), &profile);
        }
        let rest = self
            .workers
            .keys()
            .filter(|name| !grouped.contains(*name) && !self.enabled.contains(*name));
        groups.push(("not-enabled".to_owned(), rest.cloned().collect(), false));
        groups.push((
            "always-enabled".to_owned(),
            self.enabled.intersection(&grouped).cloned().collect(),
            true,
        ));
        for (name, workers, autostart) in
            groups.into_iter().filter(|(_, workers, _)| !workers.is_empty())
        {
            let table = Table::from_iter([
                ("workers".to_owned(), workers.into()),
                ("autostart".to_owned(), autostart.into()),
            ]);
            self.groups.insert(name, table.into());
        }
    }

    fn note_unused(&mut self, of: &str, table: &Table) {
        let hint = |key: &str| match key {
            "restart" | "restart_delay" => "; agents are always healed, as [heal] says",
            "max_turns" | "timeout" => "; a queue has max_time and max_cost",
            "catch_up" => "; one missed run is always made up",
            "on_overlap" => "; a run is always skipped while the last is unfinished",
            "operating_hours" => "; an account has hours",
            "system_prompt_file" => "; a worker has instructions_file",
            "allowed_tools" | "mcp_config" => "; give the agent's own flag in args",
            "prompt_template" | "prompt_template_file" => "; write the task out in a [schedule]",
            "triggers" | "channel" | "webhook" => "; work comes from a [source], or `reveille add`",
            "mergetrain" => "; a queue has land = \"merge\"",
            "notify" => "; see [notify]",
            "watch_config" => "; run `reveille reload`",
            _ => "",
        };
        self.notes.extend(
            table.keys().map(|key| format!("{of}: `{key}` has no counterpart{}", hint(key))),
        );
    }
}

fn read(path: &Path) -> Result<Table, Error> {
    let text = text_file::read(path).map_err(|error| Error::unreadable(path, error, NAME_ONE))?;
    Document::parse(path, &text)?.deserialize()
}

fn path_value(path: &Path) -> Value {
    path.display().to_string().into()
}

fn our_name(theirs: &str) -> String {
    let plain: String = theirs
        .chars()
        .take(60)
        .map(|c| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' })
        .collect();
    if Name::is_valid(&plain) { plain } else { format!("w-{plain}") }
}

/// A value of another type is left in the table, to be listed with what has no counterpart.
fn take<T>(table: &mut Table, key: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
    read(table.get(key)?).inspect(|_| drop(table.remove(key)))
}

fn take_table(table: &mut Table, key: &str) -> Table {
    take(table, key, |value| value.as_table().cloned()).unwrap_or_default()
}

fn take_string(table: &mut Table, key: &str) -> Option<String> {
    take(table, key, |value| value.as_str().map(str::to_owned))
}

fn take_strings(table: &mut Table, key: &str) -> Vec<String> {
    take(table, key, |value| value.clone().try_into().ok()).unwrap_or_default()
}

fn take_flag(table: &mut Table, key: &str) -> bool {
    take(table, key, Value::as_bool).unwrap_or(false)
}
