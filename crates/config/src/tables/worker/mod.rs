//! `[worker.NAME]`, which makes one worker or several.

mod launch;
mod sandbox;

use std::collections::BTreeMap;

use reveille_agents::{AGENTS, Profile};
use reveille_core::money::Price;
use reveille_core::settings::{Context, Driver, Finish, Heal, PaneSpec, Permissions, WorkerSpec};
use reveille_core::text::suggest;
use reveille_core::{AccountName, WorkerName};
use schemars::JsonSchema;
use serde::Deserialize;

use self::sandbox::{Memory, SandboxKey, SandboxTable};
use super::env::EnvKeys;
use super::heal::HealTable;
use crate::document::Place;
use crate::program::{Program, Variables};
use crate::value::{CommandLine, Dollars, Model, Name, OneOf};
use crate::{Config, MissingPaths, Result, text_file};

const INSTRUCTION_BYTES: usize = 100 * 1024;

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct WorkerTable {
    /// The kind of agent. Required.
    #[schemars(extend("enum" = Vec::from_iter(AGENTS.iter().map(|agent| agent.name))))]
    agent: Option<String>,
    /// Makes the workers NAME-1 to NAME-N. Without it there is one worker, NAME.
    #[schemars(range(max = 10_000))]
    count: Option<u32>,
    /// The program and its first arguments. By default, the agent's own program.
    command: Option<CommandLine>,
    /// More arguments.
    #[serde(default)]
    args: Vec<String>,
    /// The model, where neither a task nor its queue names one. By default, the agent's own choice.
    model: Option<Model>,
    /// Where the agent runs. It must exist, unless it holds {name}, in which case it is made.
    workdir: Option<String>,
    /// The queues that it serves. With an empty list it is a resident, which takes messages and no tasks.
    queues: Option<Vec<Name>>,
    /// A role that is kept through clears and relaunches. Up to 100 KiB.
    instructions: Option<String>,
    /// A file that holds the instructions.
    instructions_file: Option<String>,
    /// What it shares a login and a rate limit with. By default, the other workers of its kind.
    account: Option<String>,
    /// Whether only a report finishes a task, or a clean end of a turn does too.
    #[schemars(with = "Option<OneOf<Finish>>")]
    finish: Option<Finish>,
    /// Whether each task starts a fresh conversation, or one is kept across tasks.
    #[schemars(with = "Option<OneOf<Context>>")]
    context: Option<Context>,
    /// What happens to a tool call outside the agent's own allow list.
    #[schemars(with = "Option<OneOf<Permissions>>")]
    permissions: Option<Permissions>,
    /// Whether the agent, and the commands that run its code, are kept behind walls.
    #[schemars(with = "Option<SandboxTable>")]
    sandbox: Option<SandboxKey>,
    /// The most memory for the agent and all that it starts. Over it, the largest tool is ended.
    memory: Option<Memory>,
    /// What a million tokens cost, for an agent that reports no cost.
    #[serde(default)]
    price: PriceTable,
    /// For an ACP agent: the id of the way of logging in that it is told to use.
    auth_method: Option<String>,
    /// The agent's budget for `tell` and `post`.
    #[schemars(range(max = 1_000_000))]
    messages_per_hour: Option<u32>,
    /// Whether the agent runs headless, or in a tmux pane.
    #[schemars(with = "Option<OneOf<Driver>>")]
    driver: Option<Driver>,
    /// A tmux pane of yours to adopt. Without one, Reveille makes its own.
    pane: Option<String>,
    /// The tmux server, as for `tmux -L`.
    tmux_socket: Option<String>,
    /// For a worker in a pane: the shell command that resumes {conversation}.
    relaunch: Option<String>,
    #[serde(flatten)]
    env: EnvKeys,
    #[serde(flatten)]
    heal: HealTable,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct PriceTable {
    /// For a million tokens that the model reads.
    input: Option<Dollars>,
    /// For a million tokens that the model writes.
    output: Option<Dollars>,
    /// For a million tokens that it reads from a cache.
    cached_input: Option<Dollars>,
}

/// What a worker takes from other tables.
pub(super) struct Inherited {
    pub(super) heal: Heal,
    pub(super) accounts: BTreeMap<AccountName, Variables>,
}

impl WorkerTable {
    pub(super) fn add(
        &self,
        table: &Place,
        inherited: &Inherited,
        missing: MissingPaths,
        config: &mut Config,
    ) -> Result<()> {
        let agent = self.agent(table)?;
        let spec = self.spec(table, agent, inherited)?;
        let (program, first_args) = self.command(table, agent)?;
        let account_variables = inherited.accounts.get(&spec.account).cloned().unwrap_or_default();
        let env = vec![account_variables, self.env.build(table, missing)?];
        let workdir = self.workdir.as_deref().unwrap_or_default();
        let sandbox = self.sandbox.as_ref().map(|key| key.build(&table.at("sandbox"), missing));
        let sandbox = sandbox.transpose()?.flatten();
        let confining = [("sandbox", sandbox.is_some()), ("memory", self.memory.is_some())];
        if let Some((key, _)) = confining.iter().find(|(_, is_set)| *is_set && self.pane.is_some())
        {
            let error = table.at(key).error(format!("an adopted agent cannot be given `{key}`"));
            return Err(
                error.help("remove `pane`, and Reveille starts the agent in a pane of its own")
            );
        }

        for name in self.names(table.key()) {
            let program = Program {
                name: program.clone(),
                args: [&first_args[..], &self.args].concat(),
                workdir: table.resolve(&workdir.replace("{name}", name.as_str())),
                creates_workdir: workdir.contains("{name}"),
                relaunch: self.relaunch.clone(),
                adopted: self.pane.is_some(),
                env: env.clone(),
                sandbox: sandbox.clone(),
                memory: self.memory.map(|Memory(bytes)| bytes),
            };
            if missing == MissingPaths::Refuse {
                launch::check(table, &name, agent, &spec, &program)?;
            }
            let spec = WorkerSpec {
                workdir: program.workdir.display().to_string(),
                is_sandboxed: sandbox.is_some(),
                digest: launch::digest(&spec, &program),
                ..spec.clone()
            };
            insert(table, name, spec, program, config)?;
        }
        Ok(())
    }

    fn names(&self, stem: &str) -> Vec<WorkerName> {
        match self.count {
            Some(count) => (1..=count).map(|n| format!("{stem}-{n}").as_str().into()).collect(),
            None => vec![stem.into()],
        }
    }

    fn agent(&self, table: &Place) -> Result<&'static Profile> {
        self.agent.as_deref().and_then(|name| reveille_agents::profile(name).ok()).ok_or_else(
            || {
                let error = table.key_error(format!("worker {:?} has no `agent`", table.key()));
                error.help("add agent = \"claude\"")
            },
        )
    }

    fn command(&self, table: &Place, agent: &Profile) -> Result<(String, Vec<String>)> {
        match (&self.command, agent.package) {
            (Some(command), _) => Ok(command.resolve(table)),
            (None, Some(_)) => Ok((agent.name.to_owned(), Vec::new())),
            (None, None) => Err(table
                .at("agent")
                .error(format!("worker {:?} has no `command` to run", table.key()))
                .help("add one, such as command = [\"./task.sh\"]")),
        }
    }

    /// What all of the table's workers have in common.
    fn spec(&self, table: &Place, agent: &Profile, inherited: &Inherited) -> Result<WorkerSpec> {
        let pane = self.pane(table, agent)?;
        let base = agent.worker(pane.is_some());
        let usual_context = if pane.is_some() { Context::Keep } else { base.context };
        if self.auth_method.is_some() && (!agent.speaks_acp || pane.is_some()) {
            let error =
                table.at("auth_method").error("only a headless ACP agent is told how to log in");
            return Err(error.help("remove `auth_method`"));
        }
        Ok(WorkerSpec {
            auth_method: self.auth_method.clone(),
            price: self.price.build(&table.at("price"), agent)?,
            account: self.account(table, agent, inherited)?.unwrap_or(base.account),
            queues: self.queues.as_ref().map_or(base.queues, |names| {
                names.iter().map(|Name(name)| name.as_str().into()).collect()
            }),
            model: self.model.as_ref().map(Model::name),
            instructions: self.instructions(table)?,
            finish: self.finish.unwrap_or(base.finish),
            context: self.context.unwrap_or(usual_context),
            permissions: self.permissions.unwrap_or(base.permissions),
            messages_per_hour: self.messages_per_hour.unwrap_or(base.messages_per_hour),
            heal: self.heal.over(inherited.heal),
            pane,
            ..base
        })
    }

    /// `None` for a headless worker.
    fn pane(&self, table: &Place, agent: &Profile) -> Result<Option<PaneSpec>> {
        let refuse = |key, problem: &str, help| Err(table.at(key).error(problem).help(help));
        if self.driver != Some(Driver::Pane) {
            let keys = ["pane", "tmux_socket", "relaunch"];
            return match keys.into_iter().find(|key| table.at(key).value().is_some()) {
                Some(key) => refuse(
                    key,
                    &format!("`{key}` is for a worker in tmux"),
                    "add driver = \"pane\"",
                ),
                None => Ok(None),
            };
        }
        if agent.package.is_none() {
            return refuse("driver", "this kind of agent has no screen to read", "remove `driver`");
        }
        if self.pane.is_some() && self.count.is_some_and(|count| count > 1) {
            let help = "give each pane a [worker.NAME] of its own";
            return refuse("count", "several workers cannot adopt one pane", help);
        }
        if self.pane.is_some() && self.model.is_some() {
            return refuse(
                "model",
                "an adopted agent keeps the model that it has",
                "choose it in the pane",
            );
        }
        if self.permissions.is_some_and(|permissions| permissions != Permissions::Ask) {
            let help = "set the agent's own permissions in `args`";
            return refuse("permissions", "Reveille never answers a dialog in a pane", help);
        }
        Ok(Some(PaneSpec { target: self.pane.clone(), socket: self.tmux_socket.clone() }))
    }

    /// The account that is named after the agent exists without a table.
    fn account(
        &self,
        table: &Place,
        agent: &Profile,
        Inherited { accounts, .. }: &Inherited,
    ) -> Result<Option<AccountName>> {
        let Some(name) = self.account.as_deref() else { return Ok(None) };
        if name == agent.name || accounts.contains_key(&AccountName::from(name)) {
            return Ok(Some(name.into()));
        }
        let help = if accounts.is_empty() {
            format!("add [account.{name}]")
        } else {
            suggest(name, accounts.keys().map(AccountName::as_str))
        };
        let message =
            format!("worker {:?} names account {name:?}, which is not defined", table.key());
        Err(table.at("account").error(message).help(help))
    }

    fn instructions(&self, table: &Place) -> Result<String> {
        let (inline, file) = (table.at("instructions"), table.at("instructions_file"));
        let (place, text) = match (&self.instructions, &self.instructions_file) {
            (text, None) => (inline, text.clone().unwrap_or_default()),
            (None, Some(path)) => {
                let path = table.resolve(path);
                let text = text_file::read_prose(&path).map_err(|why| {
                    let error = file.error(format!("{}: {why}", path.display())).caused_by(why);
                    error.help("the path is relative to the config")
                })?;
                (file, text)
            }
            (Some(_), Some(_)) => {
                let error = file.error("there are two sets of instructions");
                return Err(error.help("keep `instructions` or `instructions_file`"));
            }
        };
        if text.len() > INSTRUCTION_BYTES {
            let error = place.error("the instructions are over 100 KiB");
            return Err(error.help("move the detail to a file that they tell the agent to read"));
        }
        Ok(text.trim().to_owned())
    }
}

impl PriceTable {
    fn build(&self, place: &Place, agent: &Profile) -> Result<Option<Price>> {
        match (self.input, self.output) {
            (None, None) if self.cached_input.is_none() => Ok(None),
            (_, _) if agent.reports_cost => Err(place
                .error(format!("{} reports its own cost", agent.name))
                .help("remove `price`")),
            (Some(input), Some(output)) => {
                let cached_input = self.cached_input.map(Into::into);
                Ok(Some(Price { input: input.into(), output: output.into(), cached_input }))
            }
            (_, _) => Err(place
                .error("a price has two parts")
                .help("write it like { input = 1.25, output = 10 }, for a million tokens")),
        }
    }
}

/// Adds one worker, and its account and queues if they have no table.
fn insert(
    table: &Place,
    name: WorkerName,
    spec: WorkerSpec,
    program: Program,
    Config { settings, programs, .. }: &mut Config,
) -> Result<()> {
    if program.adopted
        && let Some((other, _)) = settings.workers.iter().find(|(_, other)| other.pane == spec.pane)
    {
        let error = table.at("pane").error(format!("worker {other} adopts this pane too"));
        return Err(error.help("give each worker a pane of its own"));
    }
    if settings.workers.contains_key(&name) {
        let error = table.key_error(format!("two workers are named {:?}", name.as_str()));
        return Err(error.help("rename one"));
    }
    settings.accounts.entry(spec.account.clone()).or_default();
    for queue in &spec.queues {
        settings.queues.entry(queue.clone()).or_default();
    }
    settings.workers.insert(name.clone(), spec);
    programs.insert(name, program);
    Ok(())
}
