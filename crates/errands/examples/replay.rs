//! Measures false alarms, by inspecting each recent commit of a repository as if it were a task.
//!
//! It prints each concern, and then how many commits had each kind. The repository is only read.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use clap::Parser;
use reveille_core::concern::{Concern, ConcernKind, Experiment, Inspection};
use reveille_core::errand::{
    Branch, Brief, CheckRequest, Checked, Errand, Outcome, Purpose, Revision, Runner, Site,
};
use reveille_core::settings::{QueueSpec, Repo};
use reveille_core::{CommitId, LaunchId, TaskId};
use reveille_errands::{ErrandDir, Plan};
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The argument with which this program starts itself, as an errand's process.
const SERVE: &str = "--serve";
const BASE: &str = "replay-base";
const TASK: TaskId = TaskId(1);

#[derive(Parser)]
struct Options {
    repository: PathBuf,
    /// How many commits to replay. Merges are left out.
    count: usize,
    /// The newest commit.
    #[arg(long, default_value = "HEAD")]
    from: String,
    /// The queue's `verify`.
    #[arg(long)]
    verify: Option<String>,
    /// Run `verify` on each commit that calls for an experiment, and if it passes, on that too.
    #[arg(long, requires = "verify")]
    run: bool,
}

/// What one commit came to.
#[derive(Default)]
struct Verdict {
    from_diff: Vec<Concern>,
    asked: Vec<Checked>,
    from_runs: Vec<Concern>,
    /// It called for an experiment, which would prove nothing because its own tests fail here.
    is_red: bool,
    inspection_took: Duration,
}

struct Replay {
    options: Options,
    dir: TempDir,
    errands: u64,
}

fn main() -> Result<()> {
    if let [_, first, dir] = &std::env::args_os().collect::<Vec<_>>()[..]
        && first == SERVE
    {
        return Ok(reveille_errands::serve(&ErrandDir(dir.into()))?);
    }
    // Some tests fail in a hidden directory, which is what a temporary one is by default.
    let dir = TempDir::with_prefix("replay-")?;
    let mut replay = Replay { options: Options::parse(), dir, errands: 0 };
    let Options { repository, count, from, .. } = &replay.options;
    let copy = replay.repo().display().to_string();
    git(repository, &["clone", "--quiet", "--bare", "--shared", ".", &copy])?;
    let list = ["log", "--no-merges", "--min-parents=1", "--format=%H %T %P %s"];
    let log = git(repository, &[&list[..], &[&format!("-{count}"), from, "--"]].concat())?;

    let mut verdicts = Vec::new();
    for line in log.lines() {
        let [commit, tree, parent, subject] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err(format!("git log printed {line:?}").into());
        };
        let tip = Revision { commit: commit.into(), tree: tree.into() };
        let verdict = replay.judge(&parent.into(), &tip)?;
        for concern in verdict.from_diff.iter().chain(&verdict.from_runs) {
            println!("{commit:.10} {subject}\n    {}", concern.to_string().replace('\n', "\n    "));
        }
        verdicts.push(verdict);
    }
    let (newest, oldest) = (log.lines().next(), log.lines().last());
    println!("\nfrom {:.10} back to {:.10}", newest.unwrap_or("-"), oldest.unwrap_or("-"));
    summarize(&verdicts);
    Ok(())
}

impl Replay {
    fn repo(&self) -> PathBuf {
        self.dir.path().join("repo")
    }

    fn judge(&mut self, start: &CommitId, tip: &Revision) -> Result<Verdict> {
        git(&self.repo(), &["update-ref", &format!("refs/heads/{BASE}"), start.as_str()])?;
        let inspection = Inspection {
            tip: tip.commit.clone(),
            squash: false,
            tests: None,
            protect: Vec::new(),
            verify: self.options.verify.clone(),
            own_verify: None,
        };
        let began = Instant::now();
        let (from_diff, experiments) = match self.run(start, Purpose::Inspect(inspection))? {
            Outcome::Inspected { concerns, experiments } => (concerns, experiments),
            other => return Err(format!("{} came to {other:?}", tip.commit).into()),
        };
        let asked = experiments.iter().map(|experiment| experiment.of).collect();
        let mut verdict =
            Verdict { from_diff, asked, inspection_took: began.elapsed(), ..Verdict::default() };
        if !self.options.run || experiments.is_empty() {
            return Ok(verdict);
        }
        verdict.is_red = !self.passes(start, tip, Checked::Work)?;
        for Experiment { of, revision, files } in experiments.iter().filter(|_| !verdict.is_red) {
            let (kind, what) = match (of, self.passes(start, revision, *of)?) {
                (Checked::OldTests, false) => (ConcernKind::TestsBent, "the old tests fail"),
                (Checked::NewTests, true) => (ConcernKind::TestsProveNothing, "the new tests pass"),
                _ => continue,
            };
            verdict.from_runs.push(Concern { kind, detail: format!("{what}: {files}") });
        }
        Ok(verdict)
    }

    fn passes(&mut self, start: &CommitId, revision: &Revision, of: Checked) -> Result<bool> {
        let (command, revision) =
            (self.options.verify.clone().unwrap_or_default(), revision.clone());
        let request = CheckRequest {
            command,
            revision: Some(revision),
            of,
            tasks: vec![TASK],
            is_rerun: false,
        };
        match self.run(start, Purpose::Check(request))? {
            Outcome::Checked { passed, .. } => Ok(passed),
            other => Err(format!("a check came to {other:?}").into()),
        }
    }

    fn run(&mut self, start: &CommitId, purpose: Purpose) -> Result<Outcome> {
        self.errands += 1;
        let (path, base) = (self.repo().display().to_string(), Some(BASE.to_owned()));
        let repo = Repo { path, base, ..Repo::default() };
        let site = Site {
            repo,
            branch: Branch::of(TASK, 0),
            token: 1,
            start: Some(start.clone()),
            review_of: None,
            is_for_plan: false,
        };
        let (id, timeout) = (LaunchId(self.errands), Duration::from_secs(300));
        let plan = Plan {
            errand: Errand { id, task: TASK, site: Some(site), purpose, timeout },
            brief: Brief::default(),
            runner: Runner::Checker(1),
            workdir: self.dir.path().to_owned(),
            worktrees: self.dir.path().join("worktrees"),
            tracker: None,
            walls: Default::default(),
        };
        let command = || {
            let mut command = Command::new(std::env::current_exe()?);
            command.arg(SERVE);
            Ok::<_, std::io::Error>(command)
        };
        let outcome = ErrandDir(self.dir.path().join("errand")).run_to_end(&plan, || true, command);
        Ok(outcome.ok_or("the errand had no outcome")?)
    }
}

fn summarize(verdicts: &[Verdict]) {
    let row = |name: &str, counts: &dyn Fn(&Verdict) -> bool| {
        let count = verdicts.iter().filter(|verdict| counts(verdict)).count();
        let share = 100.0 * count as f64 / verdicts.len() as f64;
        println!("{count:5} {share:5.1}%  {name}");
    };
    let has = |concerns: &[Concern], kind| concerns.iter().any(|concern| concern.kind == kind);
    row("commits", &|_| true);
    use ConcernKind::{Bulky, NoChange, Protected, Secret, TestsBent, TestsProveNothing};
    for kind in [NoChange, TestsBent, Protected, Secret, Bulky] {
        row(&format!("{kind}, from the diff"), &|verdict| has(&verdict.from_diff, kind));
    }
    for (of, kind) in [(Checked::OldTests, TestsBent), (Checked::NewTests, TestsProveNothing)] {
        row(&format!("call for {of}"), &|verdict| verdict.asked.contains(&of));
        row(&format!("{kind}, from {of}"), &|verdict| has(&verdict.from_runs, kind));
    }
    row("call for an experiment, and fail `verify` themselves", &|verdict| verdict.is_red);
    let strict = [NoChange, TestsBent, Protected, Secret, Bulky];
    for (name, held) in [("default", &QueueSpec::default().hold_for[..]), ("`init`", &strict)] {
        row(&format!("are held by {name}"), &|verdict| {
            held.iter().any(|kind| has(&verdict.from_diff, *kind) || has(&verdict.from_runs, *kind))
        });
    }
    let mut times: Vec<Duration> = verdicts.iter().map(|verdict| verdict.inspection_took).collect();
    times.sort();
    if let Some((median, longest)) = times.get(times.len() / 2).zip(times.last()) {
        println!("an inspection took {median:.0?} at the median, and {longest:.0?} at most");
    }
}

fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    let ran = reveille_os::run(command.arg("-C").arg(dir).args(args), "", Duration::from_secs(600));
    Ok(ran?.into_result("git")?)
}
