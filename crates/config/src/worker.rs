//! A `[worker.NAME]` table, which makes one worker or several.

use std::collections::BTreeMap;
use std::path::Path;

use reveille_agents::{AGENTS, Profile};
use reveille_core::money::Price;
use reveille_core::settings::{Context, Driver, Heal, PaneSpec, Permissions, WorkerSpec};
use reveille_core::text::suggest;
use reveille_core::{AccountName, WorkerName};

use crate::program::{Program, Variables};
use crate::section::{Result, Section, check_name};
use crate::{Config, Presence, parse, text_file};

const MOST_WORKERS: u32 = 10_000;
const INSTRUCTION_BYTES: usize = 100 * 1024;

pub(crate) struct Shared<'a> {
    pub(crate) heal: Heal,
    pub(crate) accounts: &'a BTreeMap<AccountName, Variables>,
    pub(crate) presence: Presence,
}

pub(crate) fn add(
    name: &str,
    mut section: Section,
    shared: &Shared,
    config: &mut Config,
) -> Result<()> {
    section.choices("agent", &AGENTS.iter().map(|agent| agent.name).collect::<Vec<_>>());
    let known = |name: String| reveille_agents::profile(&name).map_err(|help| (name, help));
    let agent = section.string("agent")?.map(known).transpose().map_err(|(name, help)| {
        section.error("agent", format!("`agent` cannot be {name:?}")).help(help)
    })?;
    let count = section.number("count", 0..=MOST_WORKERS)?;
    let (command, args) =
        (section.command("command")?, section.strings("args")?.unwrap_or_default());
    let workdir = section.string("workdir")?.unwrap_or_default();
    let relaunch = section.string("relaunch")?;
    let own_variables = parse::variables(&mut section, shared.presence)?;
    let spec = spec(&mut section, agent.unwrap_or(AGENTS[0]), shared)?;
    section.finish()?;

    let Some(agent) = agent else {
        return Err(section
            .error("agent", format!("worker {name:?} has no `agent`"))
            .help("add agent = \"claude\""));
    };
    check_driver(&section, &spec, agent, count, relaunch.is_some())?;
    if !shared.accounts.contains_key(&spec.account) && spec.account.as_str() != spec.agent.as_str()
    {
        let error = section.error(
            "account",
            format!(
                "worker {name:?} names account {:?}, which is not defined",
                spec.account.as_str()
            ),
        );
        return Err(error.help(match shared.accounts.is_empty() {
            true => format!("add [account.{}]", spec.account),
            false => {
                suggest(spec.account.as_str(), shared.accounts.keys().map(AccountName::as_str))
            }
        }));
    }
    let mut words = match (command, agent.package) {
        (Some(words), _) => words,
        (None, Some(_)) => vec![agent.name.to_owned()],
        (None, None) => {
            let error = section.error("agent", format!("worker {name:?} has no `command` to run"));
            return Err(error.help("add one, such as command = [\"./task.sh\"]"));
        }
    };
    let (program, args) = (words.remove(0), [words, args].concat());
    let env = vec![shared.accounts.get(&spec.account).cloned().unwrap_or_default(), own_variables];

    let names: Vec<String> = count.map_or(vec![name.to_owned()], |count| {
        (1..=count).map(|n| format!("{name}-{n}")).collect()
    });
    for name in names {
        let program = Program {
            name: program.clone(),
            args: args.clone(),
            workdir: section.source.resolve(&workdir.replace("{name}", &name)),
            creates_workdir: workdir.contains("{name}"),
            env: env.clone(),
            relaunch: relaunch.clone(),
            adopted: spec.pane.as_ref().is_some_and(|pane| pane.target.is_some()),
        };
        enlist(name.as_str().into(), spec.clone(), program, &section, shared.presence, config)?;
    }
    Ok(())
}

fn spec(section: &mut Section, agent: &Profile, shared: &Shared) -> Result<WorkerSpec> {
    let queues = section.strings("queues")?;
    if let Some(Err(help)) =
        queues.iter().flatten().map(|name| check_name(name)).find(std::result::Result::is_err)
    {
        return Err(section.error("queues", "this is not a list of queues' names").help(help));
    }
    let pane = PaneSpec { target: section.string("pane")?, socket: section.string("tmux_socket")? };
    let in_pane = section.word("driver")? == Some(Driver::Pane);
    if !in_pane && pane != PaneSpec::default() {
        let key = if pane.target.is_some() { "pane" } else { "tmux_socket" };
        return Err(section
            .error(key, format!("`{key}` is for a worker in tmux"))
            .help("add driver = \"pane\""));
    }
    let base = agent.worker(in_pane);
    Ok(WorkerSpec {
        price: price(section, agent)?,
        pane: in_pane.then_some(pane),
        account: section.string("account")?.map_or(base.account, |name| name.as_str().into()),
        queues: queues
            .map_or(base.queues, |names| names.iter().map(|name| name.as_str().into()).collect()),
        instructions: instructions(section)?,
        finish: section.word("finish")?.unwrap_or(base.finish),
        context: section.word("context")?.unwrap_or(if in_pane {
            Context::Keep
        } else {
            base.context
        }),
        permissions: section.word("permissions")?.unwrap_or(base.permissions),
        messages_per_hour: section
            .number("messages_per_hour", 0..=1_000_000)?
            .unwrap_or(base.messages_per_hour),
        heal: parse::heal(section, shared.heal)?,
        ..base
    })
}

fn price(section: &mut Section, agent: &Profile) -> Result<Option<Price>> {
    let mut table = section.section("price")?;
    let (input, output) = (table.dollars("input")?, table.dollars("output")?);
    table.finish()?;
    match (input, output) {
        (None, None) => Ok(None),
        (_, _) if agent.reports_cost => Err(section
            .error("price", format!("{} reports its own cost", agent.name))
            .help("remove `price`")),
        (Some(input), Some(output)) => Ok(Some(Price { input, output })),
        (_, _) => Err(section
            .error("price", "a price has two parts")
            .help("write it like { input = 1.25, output = 10 }, for a million tokens")),
    }
}

fn check_driver(
    section: &Section,
    spec: &WorkerSpec,
    agent: &Profile,
    count: Option<u32>,
    has_relaunch: bool,
) -> Result<()> {
    const ADD_DRIVER: &str = "add driver = \"pane\"";
    let (key, mistake, help) = match (&spec.pane, agent.package) {
        (None, _) if has_relaunch => ("relaunch", "`relaunch` is for a worker in tmux", ADD_DRIVER),
        (Some(_), None) => {
            ("driver", "this kind of agent has no screen to read", "remove `driver`")
        }
        (Some(pane), _) if pane.target.is_some() && count.is_some_and(|count| count > 1) => (
            "count",
            "several workers cannot adopt one pane",
            "give each pane a [worker.NAME] of its own",
        ),
        (Some(_), _) if spec.permissions != Permissions::Ask => (
            "permissions",
            "Reveille never answers a dialog in a pane",
            "set the agent's own permissions in `args`",
        ),
        (_, _) => return Ok(()),
    };
    Err(section.error(key, mistake).help(help))
}

fn instructions(section: &mut Section) -> Result<String> {
    let (key, text) = match (section.string("instructions")?, section.string("instructions_file")?)
    {
        (Some(_), Some(_)) => {
            return Err(section
                .error("instructions_file", "there are two sets of instructions")
                .help("keep `instructions` or `instructions_file`"));
        }
        (None, Some(file)) => {
            let path = section.source.resolve(&file);
            let unreadable = |why| {
                section
                    .error("instructions_file", format!("{}: {why}", path.display()))
                    .help("the path is relative to the config")
            };
            ("instructions_file", text_file::read(&path).map_err(unreadable)?)
        }
        (text, None) => ("instructions", text.unwrap_or_default()),
    };
    if text.len() > INSTRUCTION_BYTES {
        return Err(section
            .error(key, "the instructions are over 100 KiB")
            .help("move the detail to a file that they tell the agent to read"));
    }
    Ok(text.trim().to_owned())
}

fn enlist(
    name: WorkerName,
    mut spec: WorkerSpec,
    program: Program,
    section: &Section,
    presence: Presence,
    config: &mut Config,
) -> Result<()> {
    if presence == Presence::Required {
        let missing = |key, why| section.error(key, format!("worker {:?}: {why}", name.as_str()));
        program.check_workdir().map_err(|why| {
            missing("workdir", why)
                .help("create it, or correct the path, which is relative to the config")
        })?;
        let help = match reveille_agents::profile(spec.agent.as_str())
            .ok()
            .and_then(|agent| agent.package)
        {
            Some(package) => {
                format!("install it with `npm install -g {package}`, or give its path in `command`")
            }
            None => {
                "install it, or correct `command`; each argument is a string of its own".to_owned()
            }
        };
        program.find(&program.variables()?).map_err(|why| missing("command", why).help(help))?;
    }
    if presence == Presence::Required
        && spec.pane.is_some()
        && reveille_os::find_program(
            "tmux",
            &std::env::var_os("PATH").unwrap_or_default(),
            &program.workdir,
        )
        .is_none()
    {
        return Err(section
            .error("driver", "tmux is not on PATH")
            .help("install tmux 3.2 or later"));
    }
    let adopts = |other: &WorkerSpec| program.adopted && other.pane == spec.pane;
    if let Some((other, _)) = config.settings.workers.iter().find(|(_, other)| adopts(other)) {
        return Err(section
            .error("pane", format!("worker {other} adopts this pane too"))
            .help("give each worker a pane of its own"));
    }
    spec.workdir = program.workdir.display().to_string();
    spec.digest = digest(&(
        &program,
        &spec.agent,
        &spec.account,
        &spec.instructions,
        spec.finish,
        spec.keeps_context(),
        spec.is_resident(),
        &spec.pane,
    ));
    let settings = &mut config.settings;
    settings.accounts.entry(spec.account.clone()).or_default();
    for queue in &spec.queues {
        settings.queues.entry(queue.clone()).or_default();
    }
    if settings.workers.insert(name.clone(), spec).is_some() {
        return Err(section
            .source
            .error(section.offset, format!("two workers are named {:?}", name.as_str()))
            .help("rename one"));
    }
    config.programs.insert(name, program);
    Ok(())
}

fn digest(value: &impl serde::Serialize) -> u64 {
    reveille_core::text::digest(&serde_json::to_vec(value).unwrap_or_default())
}

pub(crate) fn warnings(config: &Config) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut sharing: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
    for (name, program) in config.programs.iter().filter(|(_, program)| !program.adopted) {
        let queues = &config.settings.workers[name].queues;
        if queues.is_empty()
            || queues.iter().any(|queue| config.settings.queue(queue).repo.is_none())
        {
            sharing.entry(&program.workdir).or_default().push(name.as_str());
        }
        if program.args.iter().any(|arg| arg.starts_with("--append-system-prompt")) {
            warnings.push(format!(
                "{name}'s --append-system-prompt has no effect; move its text to `instructions`"
            ));
        }
    }
    for (dir, names) in sharing.into_iter().filter(|(_, names)| names.len() > 1) {
        let shown = if names.len() > 4 {
            format!("{} and {} more", names[..3].join(", "), names.len() - 3)
        } else {
            names.join(", ")
        };
        warnings.push(format!(
            "{shown} share the workdir {}, and can undo each other's edits; workdir = \"work/{{name}}\" gives each its own",
            dir.display()
        ));
    }
    let settings = &config.settings;
    let unmetered = settings.workers.iter().find(|(_, spec)| {
        let costs_known =
            reveille_agents::profile(spec.agent.as_str()).is_ok_and(|agent| agent.reports_cost);
        let limited = settings.account(&spec.account).max_daily_cost.is_some()
            || spec.queues.iter().any(|queue| settings.queue(queue).max_cost.is_some());
        limited && !costs_known && !spec.one_shot && spec.price.is_none()
    });
    warnings.extend(unmetered.map(|(name, spec)| {
        format!(
            "{name} has a cost limit, and {} may report no cost; give the worker a `price`",
            spec.agent
        )
    }));
    for (name, _) in settings.queues.iter().filter(|(_, queue)| {
        config.store.is_some() && queue.repo.as_ref().is_some_and(|repo| !repo.shared)
    }) {
        warnings.push(format!("queue {name} has no `push`, so its work cannot move between hosts"));
    }
    if config.programs.is_empty() {
        warnings.push("there is no worker; add [worker.NAME] with agent = \"claude\"".to_owned());
    }
    warnings
}
