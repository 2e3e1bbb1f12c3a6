//! One small real turn for each kind of worker in each project, in which it writes a file and runs a command.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reveille_api::Query;
use reveille_api::view::{Account, Probe, Status, TranscriptLine};
use reveille_config::{Config, Program, has_known_cost};
use reveille_core::health::Severity::{Error, Warning};
use reveille_core::health::{self, Finding};
use reveille_core::night::NightTerms;
use reveille_core::remedy::Reason;
use reveille_core::settings::WorkerSpec;
use reveille_core::text::{clip, shell_word};
use reveille_core::transcript::Speaker;
use reveille_core::usage::Reading;
use reveille_core::{AccountName, QueueName, WorkerName};

use super::super::probe::{self, Turn};
use super::super::scratch::Scratch;
use super::Results;
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print;

type Usage = BTreeMap<AccountName, Vec<Reading>>;

/// One worker, which stands for all that are set up as it is.
struct Trial<'a> {
    name: &'a WorkerName,
    spec: WorkerSpec,
    /// Its `workdir` is where the worker would do a task, since a project can give permissions too.
    program: Program,
    /// A worker that only reviews, or has no queue, is only asked for a turn.
    must_write: bool,
    /// Set if there are several.
    project: Option<String>,
}

pub(super) fn check(
    config: &Config,
    terms: NightTerms,
    checkouts: &BTreeMap<QueueName, String>,
    scratch: &Scratch,
    results: &mut Results,
) -> Result<(Vec<Probe>, Usage)> {
    let trials = trials(config, checkouts, scratch.home.path());
    let stand_in = |index: usize| WorkerName::from(&*format!("{}.{index}", trials[index].name));
    let mut fleet_config = Config { path: config.path.clone(), ..Config::default() };
    for (index, Trial { spec, program, .. }) in trials.iter().enumerate() {
        probe::enlist(&mut fleet_config, stand_in(index), spec.clone(), program.clone());
    }
    let mut probes = Vec::<Probe>::new();
    let run_all = |fleet: &mut Fleet| {
        for (index, trial) in trials.iter().enumerate() {
            // A held account would not let another turn run.
            if !probes
                .iter()
                .any(|probe| probe.account == trial.spec.account && probe.error.is_some())
            {
                results.begin(format!("a turn of {}", trial.name));
                probes.push(trial.run(
                    &stand_in(index),
                    fleet,
                    scratch,
                    (config, terms),
                    results,
                )?);
            }
        }
        Ok(fleet.query::<Status>(Query::Status)?.accounts)
    };
    let accounts =
        if trials.is_empty() { Vec::new() } else { scratch.with_fleet(&fleet_config, run_all)? };
    for account in accounts.iter().filter(|account| !account.usage.is_empty()) {
        results.pass(
            "usage",
            format!("account {}", account.name),
            super::super::status::usage(account).join("; "),
        );
    }
    let usage: Usage =
        accounts.iter().map(|account| (account.name.clone(), readings(account))).collect();
    unkept_terms(config, terms, &probes, &usage, results);
    for (name, _) in config.settings.workers.iter().filter(|(_, spec)| spec.pane.is_some()) {
        let problem = "no turn is tried in a pane, where its agent may ask more, such as whether to trust a folder";
        let finding = Finding::new(Warning, "pane", format!("worker {name}"), problem);
        results
            .findings
            .push(finding.fix("see in reveille status that it has begun its first task"));
    }
    Ok((probes, usage))
}

fn trials<'a>(
    config: &'a Config,
    checkouts: &BTreeMap<QueueName, String>,
    elsewhere: &Path,
) -> Vec<Trial<'a>> {
    let (settings, mut trials, mut seen) = (&config.settings, Vec::new(), Vec::new());
    for (name, spec, program) in probe::candidates(config) {
        let mut queues: Vec<&QueueName> =
            spec.queues.iter().filter(|queue| !settings.projects.holds(queue.as_str())).collect();
        queues.sort_by_key(|queue| !checkouts.contains_key(*queue));
        let queues =
            if queues.is_empty() { vec![None] } else { queues.into_iter().map(Some).collect() };
        for queue in queues {
            let rules = queue.map(|queue| settings.queue_or_default(queue));
            let dir = match (queue.and_then(|queue| checkouts.get(queue)), rules) {
                (Some(checkout), _) => Some(PathBuf::from(checkout)),
                (None, Some(rules)) if rules.repo.is_some() => None,
                (None, _) => Some(
                    rules
                        .and_then(|its| its.workdir.as_ref())
                        .map_or(program.workdir.clone(), Into::into),
                ),
            };
            let mut program = program.clone();
            (program.workdir, program.creates_workdir) = (PathBuf::new(), false);
            let model = rules.and_then(|rules| rules.model.clone()).or(spec.model.clone());
            // A queue with a repository has work of its own too, even if it is its own reviewer.
            let must_write = queue.zip(rules).is_some_and(|(queue, rules)| {
                rules.repo.is_some() || !settings.is_for_reviews(queue)
            });
            let project = queue
                .filter(|_| settings.projects.are_many())
                .map(|queue| settings.projects.name_of(queue).to_string());
            let kind =
                (&spec.account, spec.permissions, program.clone(), model.clone(), project.clone());
            if seen.contains(&(kind.clone(), true)) || seen.contains(&(kind.clone(), must_write)) {
                continue;
            }
            seen.push((kind, must_write));
            program.workdir = dir.filter(|dir| dir.is_dir()).unwrap_or(elsewhere.to_owned());
            let spec = WorkerSpec {
                model,
                workdir: program.workdir.display().to_string(),
                ..spec.clone()
            };
            trials.push(Trial { name, spec, program, must_write, project });
        }
    }
    trials
}

impl Trial<'_> {
    fn run(
        &self,
        stand_in: &WorkerName,
        fleet: &mut Fleet,
        scratch: &Scratch,
        (config, terms): (&Config, NightTerms),
        results: &mut Results,
    ) -> Result<Probe> {
        let (name, account) = (self.name, &self.spec.account);
        let exercise = self.must_write.then(|| Exercise::new(&self.program.workdir)).transpose()?;
        let prompt = exercise.as_ref().map_or(reveille_agents::PROBE.to_owned(), Exercise::prompt);
        let Turn { error, denials } = probe::run_turn(fleet, scratch, stand_in, &prompt)?;
        let probe = Probe { account: account.clone(), worker: name.clone(), error };
        let place = self.project.as_ref().map_or(String::new(), |project| format!(" in {project}"));
        let undone = exercise.map(|exercise| exercise.undone());
        match (probe::finding(&probe), undone.as_deref()) {
            (Some(finding), _) => results.findings.push(self.with_fix(
                finding,
                stand_in,
                &fleet.query(Query::Status)?,
                config,
                terms,
            )),
            (None, None) => results.pass(
                "turn",
                format!("account {account}"),
                format!("{name} ran a real turn{place}"),
            ),
            (None, Some([])) => results.pass(
                "turn",
                format!("account {account}"),
                format!("{name} ran a real turn{place}, and may edit files and run commands"),
            ),
            (None, Some(undone)) => {
                let lines: Vec<TranscriptLine> = fleet.query(Query::Transcript {
                    worker: stand_in.clone(),
                    after: None,
                    last: 100,
                })?;
                let has_tried = lines.iter().any(|entry| entry.line.speaker == Speaker::Tool);
                let what = format!("{}{place}", undone.join(" or "));
                let (severity, problem) = match denials.first() {
                    Some(denial) => (
                        Error,
                        format!("it may not {what} with nobody watching: {}", clip(denial, 200)),
                    ),
                    None if has_tried => (Error, format!("it tried, and could not {what}")),
                    None => (
                        Warning,
                        format!(
                            "it ran a turn, and did not try to {what}, so there is no telling whether it may"
                        ),
                    ),
                };
                results.findings.push(
                    Finding::new(severity, "permissions", format!("worker {name}"), problem)
                        .fix(self.permissions_fix()),
                );
            }
        }
        Ok(probe)
    }

    fn permissions_fix(&self) -> String {
        let agent = reveille_agents::profile(self.spec.agent.as_str()).ok();
        let args = agent.map_or(&[][..], |agent| agent.unattended_args);
        let lacks_args = args.iter().any(|arg| !self.program.args.iter().any(|its| its == arg));
        let trust = agent
            .and_then(|agent| agent.trust_variable)
            .filter(|name| self.program.variable(name).is_none());
        let needs =
            Vec::from_iter(lacks_args.then(|| format!("args = {args:?}")).into_iter().chain(
                trust.map(|name| format!("env.{name} = \"true\" if you trust the repository")),
            ));
        let first =
            if needs.is_empty() { String::new() } else { format!("{}, or ", needs.join(" and ")) };
        format!(
            "give it {first}permissions = \"allow\". If its tasks need no more than it has, use night --no-check"
        )
    }

    /// For a turn that did not run. The hold that followed says why.
    fn with_fix(
        &self,
        finding: Finding,
        stand_in: &WorkerName,
        status: &Status,
        config: &Config,
        terms: NightTerms,
    ) -> Finding {
        let account = status.accounts.iter().find(|account| account.name == self.spec.account);
        let worker = status.workers.iter().find(|worker| worker.name == *stand_in);
        let hold =
            account.and_then(|its| its.hold.as_ref()).or(worker.and_then(|its| its.hold.as_ref()));
        match (hold.map(|hold| hold.kind), account.and_then(|account| account.resets_at)) {
            (Some(Reason::UsageLimit), Some(reset)) if reset < terms.until => {
                Finding::new(Warning, &finding.check, finding.subject, finding.problem).fix(
                    format!(
                        "none is needed, as work starts at the reset, at {}",
                        print::clock(reset)
                    ),
                )
            }
            (Some(Reason::UsageLimit), _) => finding.fix(
                "wait for the limit to reset, or have a worker on another account serve its queues",
            ),
            (Some(Reason::ModelLimit), _) => finding
                .fix("wait for the limit to reset, or give its worker or its queues another model"),
            (Some(Reason::NoCredit), _) => {
                finding.fix("add credit to the account, or raise its limit on spending")
            }
            (Some(Reason::StaleLogin | Reason::LoginLost | Reason::NoCredential), _) => finding
                .fix(health::login_advice(
                    &config.settings,
                    &self.spec.account,
                    self.name.as_str(),
                )),
            (Some(_) | None, _) => {
                finding.fix("check the worker's command, args and model, and the network")
            }
        }
    }
}

/// What an agent is asked to do. Each part leaves a file if it is done, in a directory that is then removed.
struct Exercise(tempfile::TempDir);

impl Exercise {
    fn new(place: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("reveille-trial-").tempdir_in(place)?;
        // Agents run a plain `touch` unasked, whatever else they may not.
        std::fs::write(dir.path().join("trial.sh"), ": > \"$(dirname \"$0\")/ran\"\n")?;
        Ok(Self(dir))
    }

    fn prompt(&self) -> String {
        let path = |name| self.0.path().join(name).display().to_string();
        reveille_agents::trial(
            &path("written.txt"),
            &format!("sh {}", shell_word(&path("trial.sh"))),
        )
    }

    fn undone(&self) -> Vec<&'static str> {
        let all = [("written.txt", "edit files"), ("ran", "run commands")];
        all.into_iter()
            .filter(|(file, _)| !self.0.path().join(file).exists())
            .map(|(_, what)| what)
            .collect()
    }
}

fn readings(account: &Account) -> Vec<Reading> {
    let reading = |usage: &reveille_api::view::Usage| Reading {
        length: Duration::from_secs(usage.window_secs),
        used_percent: usage.used_percent,
        resets_at: Some(usage.resets_at),
        at: Some(print::now()),
    };
    account.usage.iter().map(reading).collect()
}

/// A term is only as good as what the agents report.
fn unkept_terms(
    config: &Config,
    terms: NightTerms,
    probes: &[Probe],
    usage: &Usage,
    results: &mut Results,
) {
    let settings = &config.settings;
    let with_model =
        settings.workers.values().filter(|spec| !spec.one_shot).map(|spec| &spec.account);
    for name in BTreeSet::from_iter(with_model) {
        let Some(reserve) =
            terms.leave.or(settings.account(name).leave).filter(|its| its.percent() > 0)
        else {
            continue;
        };
        let has_run = probes.iter().any(|probe| probe.account == *name && probe.error.is_none());
        let was_silent = has_run && usage.get(name).is_none_or(Vec::is_empty);
        let why = config
            .why_no_usage(name)
            .or(was_silent.then(|| "its turn reported no usage".to_owned()));
        results.findings.extend(why.map(|why| health::no_usage(name, reserve, &why)));
    }
    let unpriced =
        settings.workers.iter().find(|(_, spec)| terms.spend.is_some() && !has_known_cost(spec));
    results.findings.extend(unpriced.map(|(name, spec)| {
        let problem = format!(
            "{} may report no cost, so its turns would not count towards --spend",
            spec.agent
        );
        Finding::new(Warning, "no-cost", format!("worker {name}"), problem)
            .fix("give the worker a price")
    }));
}
