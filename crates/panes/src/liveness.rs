//! What is running below a pane.
//!
//! A wrapper's arguments name the agent long after it has gone, so they are never read. A process is
//! what its own name or executable says, or for a runtime the script that it was given.

use reveille_agents::screen::Manifests;
use reveille_os::{Process, Program, Sample};
use serde::Serialize;

const SHELLS: [&str; 13] = [
    "sh", "bash", "dash", "ash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu", "busybox",
    "login",
];

#[derive(Clone, Debug, Serialize)]
pub struct FoundProcess {
    pub pid: u32,
    pub comm: String,
    #[serde(skip)]
    pub(crate) process: Process,
}

#[derive(Debug)]
pub(crate) enum Occupant {
    /// The agent's name is unknown for a runtime whose script says nothing. Its screen must tell.
    Agent(FoundProcess, Option<String>),
    Suspended(FoundProcess),
    Shell(FoundProcess),
    Other(FoundProcess),
    Nobody,
}

/// The agent that `program` is, if it is one.
pub(crate) fn agent_name<'a>(program: &Program, manifests: &'a Manifests) -> Option<&'a str> {
    let script = program
        .args
        .iter()
        .skip(1)
        .find(|arg| !arg.starts_with('-'))
        .filter(|_| manifests.is_runtime(&program.name));
    manifests.by_program(&program.name, &[&program.executable, script.map_or("", String::as_str)])
}

pub(crate) fn occupant(pane_pid: u32, manifests: &Manifests) -> Occupant {
    let family = Process::with_pid(pane_pid).map(Process::family).unwrap_or_default();
    let members: Vec<(Sample, Program)> =
        family.into_iter().map(|sample| (sample, sample.process.program())).collect();
    let found = |(sample, program): &(Sample, Program)| FoundProcess {
        pid: sample.process.pid,
        comm: program.name.clone(),
        process: sample.process,
    };
    let is_shell = |program: &Program| {
        SHELLS.contains(&program.executable.rsplit('/').next().unwrap_or_default())
    };
    // What runs in the background gets none of what is typed.
    let foreground: Vec<Process> = members
        .iter()
        .map(|(sample, _)| sample.process)
        .filter(|each| each.is_foreground())
        .collect();
    let is_foreground = |sample: &Sample| foreground.contains(&sample.process);
    let in_front = || members.iter().filter(|(sample, _)| is_foreground(sample));
    let mut agents = members
        .iter()
        .filter(|(sample, _)| is_foreground(sample) || sample.suspended)
        .filter_map(|member| Some((member, agent_name(&member.1, manifests)?)));
    if let Some((member, name)) =
        agents.clone().find(|((sample, _), _)| is_foreground(sample)).or_else(|| agents.next())
    {
        // Some agents are a launcher and its child, and either can be stopped.
        let stopped = agents.chain([(member, name)]).any(|((sample, _), _)| {
            sample.suspended && is_foreground(sample) == is_foreground(&member.0)
        });
        return if stopped {
            Occupant::Suspended(found(member))
        } else {
            Occupant::Agent(found(member), Some(name.to_owned()))
        };
    }
    if let Some(member) = in_front().find(|(_, program)| manifests.is_runtime(&program.name)) {
        return if member.0.suspended {
            Occupant::Suspended(found(member))
        } else {
            Occupant::Agent(found(member), None)
        };
    }
    match in_front().find(|(_, program)| !is_shell(program)) {
        Some(member) => Occupant::Other(found(member)),
        None => {
            in_front().next_back().map_or(Occupant::Nobody, |member| Occupant::Shell(found(member)))
        }
    }
}
