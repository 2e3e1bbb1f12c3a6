//! The config's top level, and its tables other than workers.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_core::settings::{AccountSpec, Heal, ProposalSpec, Route, WorkerSpec};
use reveille_core::text::suggest;
use reveille_core::time::SECOND;
use reveille_core::{AccountName, QueueName, Settings, WorkerName};
use toml::de::DeTable;

use crate::program::Variables;
use crate::section::{Result, Section, Source};
use crate::{Config, Notify, Presence, WebhookFormat, env_file, queue, schedule, worker};

/// A timer shorter than this would spin.
pub(crate) const BRIEFEST: Duration = Duration::from_millis(10);

pub(crate) fn document<'a>(source: &Source<'a>) -> Result<toml::Spanned<DeTable<'a>>> {
    DeTable::parse(source.text).map_err(|error| {
        let error = source.error(
            error.span().map_or(0, |span| span.start),
            format!("this is not TOML: {}", error.message()),
        );
        error.help("look for a missing quote, bracket or `=`, or a key that is given twice")
    })
}

pub(crate) fn config(source: &Source, presence: Presence) -> Result<Config> {
    let table = document(source)?;
    let mut root = Section::root(*source, table.get_ref());
    let host = root.string("host")?.unwrap_or_else(reveille_os::host_name);
    let mut config = Config {
        path: source.path.to_owned(),
        settings: Settings { host, ..Settings::default() },
        ..Config::default()
    };
    let (workers, accounts, queues) =
        (root.named("worker")?, root.named("account")?, root.named("queue")?);
    let (mut healing, notifying, store) =
        (root.section("heal")?, root.section("notify")?, root.section("store")?);
    let (grouped, sources, schedules) =
        (root.named("group")?, root.named("source")?, root.named("schedule")?);
    config.settings.retention = crate::store::retention(root.section("retention")?)?;
    config.settings.proposals = proposals(root.section("proposals")?)?;
    root.finish()?;

    config.store = crate::store::read(store, &mut config.settings)?;
    let heal = heal(&mut healing, Heal::default())?;
    healing.finish()?;
    config.notify = notify(notifying, &mut config.settings)?;

    let mut variables: BTreeMap<AccountName, Variables> = BTreeMap::new();
    for (name, mut section) in accounts {
        let env = self::variables(&mut section, presence)?;
        let env_file = env.file.as_ref().map(|path| path.display().to_string());
        let spec = AccountSpec { max_daily_cost: section.dollars("max_daily_cost")?, env_file };
        section.finish()?;
        config.settings.accounts.insert(name.into(), spec);
        variables.insert(name.into(), env);
    }
    for (name, section) in workers {
        worker::add(
            name,
            section,
            &worker::Shared { heal, accounts: &variables, presence },
            &mut config,
        )?;
    }
    for (name, section) in queues {
        let spec = queue::read(name, section, &config, presence)?;
        config.settings.queues.insert(name.into(), spec);
    }
    groups(grouped, &mut config.settings)?;
    for (name, section) in sources {
        crate::source::add(name, section, presence, &mut config)?;
    }
    for (name, section) in schedules {
        let spec = schedule::read(name, section, &config.settings)?;
        config.settings.schedules.insert(name.to_owned(), spec);
    }
    config.warnings.extend(worker::warnings(&config));
    Ok(config)
}

pub(crate) fn heal(section: &mut Section, base: Heal) -> Result<Heal> {
    Ok(Heal {
        stall_after: section.span("stall_after", BRIEFEST)?.unwrap_or(base.stall_after),
        confirm_after: section.span("confirm_after", Duration::ZERO)?.unwrap_or(base.confirm_after),
        cooldown: section.span("cooldown", Duration::ZERO)?.unwrap_or(base.cooldown),
        max_relaunches: section
            .number("max_relaunches", 0..=1_000_000)?
            .unwrap_or(base.max_relaunches),
        backoff: section.span("backoff", BRIEFEST)?.unwrap_or(base.backoff),
        probe_every: section.span("probe_every", BRIEFEST)?.unwrap_or(base.probe_every),
        escalate_after: section.span("escalate_after", BRIEFEST)?.unwrap_or(base.escalate_after),
        park_after: section.span("park_after", Duration::ZERO)?.unwrap_or(base.park_after),
        tidy_after: section.span("tidy_after", Duration::ZERO)?.unwrap_or(base.tidy_after),
        background_for: section
            .span("background_for", Duration::ZERO)?
            .unwrap_or(base.background_for),
        continue_after: section.span("continue_after", BRIEFEST)?.or(base.continue_after),
        idle_timeout: section.span("idle_timeout", BRIEFEST)?.or(base.idle_timeout),
    })
}

pub(crate) fn variables(section: &mut Section, presence: Presence) -> Result<Variables> {
    let file = section.string("env_file")?.map(|path| section.source.resolve(&path));
    match file.as_deref().filter(|_| presence == Presence::Required) {
        Some(path) if !path.exists() => {
            let error = section
                .error("env_file", format!("the env file {} does not exist", path.display()));
            return Err(
                error.help("create it, or correct the path, which is relative to the config")
            );
        }
        Some(path) => drop(env_file::read(path)?),
        None => {}
    }
    Ok(Variables { file, inline: section.variables("env")? })
}

/// The workers that a name stands for: one, or all that a table with `count` makes.
fn members<'a>(name: &'a str, settings: &'a Settings) -> impl Iterator<Item = &'a WorkerName> {
    let numbered = move |worker: &str| {
        worker.rsplit_once('-').is_some_and(|(stem, n)| stem == name && n.parse::<u32>().is_ok())
    };
    settings
        .workers
        .keys()
        .filter(move |worker| worker.as_str() == name || numbered(worker.as_str()))
}

/// The workers that `key` lists, which must all be among those that `fit`.
pub(crate) fn workers(
    section: &mut Section,
    key: &'static str,
    settings: &Settings,
    fit: impl Fn(&WorkerSpec) -> bool,
    as_what: &str,
) -> Result<Vec<WorkerName>> {
    let (mut listed, fits) = (Vec::new(), |worker: &&WorkerName| fit(&settings.workers[*worker]));
    for name in section.strings(key)?.unwrap_or_default() {
        let found: Vec<WorkerName> = members(&name, settings).filter(fits).cloned().collect();
        if found.is_empty() {
            let help = suggest(&name, settings.workers.keys().filter(fits).map(WorkerName::as_str));
            return Err(section
                .error(key, format!("no worker named {name:?} {as_what}"))
                .help(help));
        }
        listed.extend(found);
    }
    Ok(listed)
}

/// The `queue` key of a table that feeds one.
pub(crate) fn fed_queue(section: &mut Section, settings: &Settings) -> Result<QueueName> {
    let name =
        section.string("queue")?.map_or_else(QueueName::default, |name| name.as_str().into());
    if settings.queues.contains_key(&name) {
        return Ok(name);
    }
    let help = suggest(name.as_str(), settings.queues.keys().map(QueueName::as_str));
    Err(section.error("queue", format!("there is no queue {:?}", name.as_str())).help(help))
}

/// A worker in any group starts by itself only if one of its groups does.
fn groups(tables: Vec<(&str, Section)>, settings: &mut Settings) -> Result<()> {
    let mut starts: BTreeMap<WorkerName, bool> = BTreeMap::new();
    for (name, mut section) in tables {
        let listed = workers(&mut section, "workers", settings, |_| true, "is in the config")?;
        let autostart = section.boolean("autostart")?.unwrap_or(true);
        section.finish()?;
        listed.iter().for_each(|worker| *starts.entry(worker.clone()).or_default() |= autostart);
        settings.groups.insert(name.to_owned(), listed);
    }
    settings
        .workers
        .iter_mut()
        .for_each(|(name, spec)| spec.autostart = starts.get(name).is_none_or(|starts| *starts));
    Ok(())
}

fn proposals(mut section: Section) -> Result<ProposalSpec> {
    let base = ProposalSpec::default();
    let per_day = section.number("per_day", 0..=1_000_000)?.unwrap_or(base.per_day);
    let max_depth = section.number("max_depth", 0..=1000)?.unwrap_or(base.max_depth);
    section.finish().map(|()| ProposalSpec { per_day, max_depth })
}

fn notify(mut section: Section, settings: &mut Settings) -> Result<Notify> {
    if let Some(owner) = section.string("owner")? {
        settings.owner = owner;
    }
    let (command, webhook, format) = (
        section.command("command")?,
        url(&mut section, "webhook")?,
        section.word("webhook_format")?,
    );
    let desktop = section.boolean("desktop")?.unwrap_or(false);
    let every = section.span("heartbeat_every", BRIEFEST)?.unwrap_or(SECOND * 30);
    let heartbeat = url(&mut section, "heartbeat_url")?.map(|url| (url, every));
    section.finish()?;

    let routes = [
        (Route::Command, command.is_some()),
        (Route::Webhook, webhook.is_some()),
        (Route::Desktop, desktop),
    ];
    settings.routes = routes.into_iter().filter_map(|(route, set)| set.then_some(route)).collect();
    let usual = |url: &str| {
        if url.contains("://ntfy.") { WebhookFormat::Text } else { WebhookFormat::Json }
    };
    Ok(Notify {
        command,
        webhook: webhook.map(|url| (url.clone(), format.unwrap_or(usual(&url)))),
        heartbeat,
    })
}

pub(crate) fn url(section: &mut Section, key: &'static str) -> Result<Option<String>> {
    match section.string(key)? {
        Some(url)
            if !url.starts_with("http://") && !url.starts_with("https://")
                || url.contains(char::is_whitespace) =>
        {
            Err(section
                .error(key, format!("`{key}` is not a URL"))
                .help("it must begin with https:// or http://, and have no spaces"))
        }
        url => Ok(url),
    }
}
