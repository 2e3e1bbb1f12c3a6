//! The state of a pane: from tmux, then its processes, then its screen, then the agent's own records.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use reveille_agents::records::Row;
use reveille_agents::screen::{ManifestError, Manifests, PaneState, Reader, Reading};
use reveille_core::observation::Fault;
use serde::Serialize;

use crate::Location;
use crate::liveness::{self, FoundProcess, Occupant};
use crate::records::SessionFile;
use crate::tmux::{Snapshot, Tmux, TmuxError};

pub struct Inspector {
    pub(crate) tmux: Tmux,
    pub(crate) manifests: Manifests,
    readers: BTreeMap<String, Reader>,
}

/// A pane's state, with the evidence.
#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    #[serde(flatten)]
    pub reading: Reading,
    pub agent: Option<String>,
    pub process: Option<FoundProcess>,
    #[serde(skip)]
    pub(crate) pane: Option<Snapshot>,
    #[serde(skip)]
    pub(crate) session: Option<SessionFile>,
}

impl Inspection {
    fn bare(state: PaneState, rule: &str, line: impl Into<String>) -> Self {
        let reading = Reading { certain: true, ..Reading::new(state, rule, line) };
        Self { reading, agent: None, process: None, pane: None, session: None }
    }

    /// Whether its screen or its own records show a turn under way.
    pub(crate) fn is_working(&self) -> bool {
        self.reading.state == PaneState::Working
            || self.session.as_ref().is_some_and(SessionFile::is_busy)
    }

    pub(crate) fn is_at_shell(&self) -> bool {
        self.reading.state == PaneState::DeadShell
    }

    /// Whether keys would go to copy mode, or to other panes as well.
    pub(crate) fn is_diverted(&self) -> bool {
        self.pane.as_ref().is_some_and(|pane| pane.diverted)
    }

    /// The evidence, in words.
    pub fn evidence(&self) -> String {
        let Reading { rule, line, .. } = &self.reading;
        if line.is_empty() {
            format!("rule {rule}")
        } else {
            line.split_whitespace().collect::<Vec<_>>().join(" ")
        }
    }
}

impl Inspector {
    pub fn new(tmux: Tmux, manifests: Manifests) -> Self {
        Self { tmux, manifests, readers: BTreeMap::new() }
    }

    pub(crate) fn reader(&mut self, agent: &str) -> Result<&Reader, ManifestError> {
        if !self.readers.contains_key(agent) {
            self.readers.insert(agent.to_owned(), self.manifests.reader(agent)?);
        }
        Ok(&self.readers[agent])
    }

    /// Reads a screen alone, taking its agent to be alive.
    pub fn classify(
        &mut self,
        screen: &str,
        agent: Option<&str>,
    ) -> Result<Inspection, ManifestError> {
        let agent = agent.unwrap_or_else(|| self.manifests.by_screen(screen)).to_owned();
        let reading = self.reader(&agent)?.read(screen, crate::now(), TimeZone::system);
        Ok(Inspection { reading, agent: Some(agent), process: None, pane: None, session: None })
    }

    /// Looks at a worker's pane. Another pane that has been given its id is not mistaken for it,
    /// nor another agent for one that is suspended there.
    pub(crate) fn look_at(&mut self, location: &Location) -> Inspection {
        let mut inspection = self.look(&location.pane);
        // Such an error ends its turn and leaves the agent at its input box, so there is nothing to wait for.
        if inspection.reading.is_at_unknown_error() {
            inspection.reading.state = PaneState::Idle;
        }
        let found = inspection.process.as_ref().filter(|_| inspection.agent.is_some());
        let is_another = found.zip(location.agent).is_some_and(|(found, agent)| {
            !found.process.lineage().any(|each| each == agent) && agent.is_alive()
        });
        match inspection.pane {
            Some(pane) if !location.is(&pane) => {
                Inspection::bare(PaneState::Absent, "tmux", "its tmux server has been replaced")
            }
            Some(_) if is_another => {
                let why = "a second agent has been started there, while the first is still alive";
                Inspection {
                    pane: inspection.pane,
                    ..Inspection::bare(PaneState::Unknown, "another-agent", why)
                }
            }
            Some(_) | None => inspection,
        }
    }

    pub fn look(&mut self, target: &str) -> Inspection {
        let pane = match self.tmux.snapshot(target) {
            Ok(pane) => pane,
            Err(TmuxError::Absent(why)) => return Inspection::bare(PaneState::Absent, "tmux", why),
            Err(error) => return Inspection::bare(PaneState::Unknown, "tmux", error.to_string()),
        };
        let about = |state, rule, found: FoundProcess, what: &str| Inspection {
            process: Some(found.clone()),
            ..Inspection::bare(
                state,
                rule,
                format!("{} (process {}) {what}", found.comm, found.pid),
            )
        };
        let inspection = match liveness::occupant(pane.pid, &self.manifests) {
            _ if pane.dead => {
                Inspection::bare(PaneState::Dead, "pane-dead", "the pane's program has exited")
            }
            Occupant::Nobody => Inspection::bare(
                PaneState::Unknown,
                "no-process",
                "no process of the pane can be seen",
            ),
            Occupant::Shell(found) => {
                about(PaneState::DeadShell, "shell", found, "is all that is running")
            }
            Occupant::Suspended(found) => {
                about(PaneState::Unknown, "suspended", found, "is suspended")
            }
            Occupant::Other(found) => {
                about(PaneState::Unknown, "unrecognised", found, "is not a known agent")
            }
            Occupant::Agent(found, name) => match self.classify(&pane.screen, name.as_deref()) {
                Ok(inspection)
                    if name.is_none()
                        && inspection.reading.state == PaneState::Unknown
                        && !inspection.reading.is_at_unknown_error() =>
                {
                    about(PaneState::Unknown, "unrecognised", found, "shows no agent's screen")
                }
                Ok(inspection) => checked_against_records(Inspection {
                    session: SessionFile::of(found.process),
                    process: Some(found),
                    ..inspection
                }),
                Err(error) => Inspection::bare(PaneState::Unknown, "rules", error.to_string()),
            },
        };
        Inspection { pane: Some(pane), ..inspection }
    }
}

/// Sets a banner against the agent's own records, which a model cannot write.
fn checked_against_records(mut inspection: Inspection) -> Inspection {
    let reading = &mut inspection.reading;
    let Some(session) =
        inspection.session.as_ref().filter(|_| reading.fault().is_some() && !reading.certain)
    else {
        return inspection;
    };
    match session.last_row() {
        Some(Row::Fault(fault, _)) => {
            reading.certain = true;
            if let Fault::UsageLimit { resets_at: Some(time) }
            | Fault::ModelLimit { resets_at: Some(time) } = fault
            {
                reading.resets_at = Some(time);
            }
        }
        Some(Row::Reply(_) | Row::ToolCall(_) | Row::ToolResult(_) | Row::Interrupted) => {
            reading.state = if session.is_busy() { PaneState::Working } else { PaneState::Idle };
            (reading.rule, reading.resets_at, reading.certain) =
                ("contradicted-by-records".to_owned(), None, true);
        }
        // The transcript is written a moment after the screen.
        Some(Row::Prompt(_)) | None => {}
    }
    inspection
}
