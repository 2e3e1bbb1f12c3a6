//! `why` and `doctor`.

use reveille_api::view::{Doctor, Why};
use reveille_api::{Query, Subject};
use reveille_core::Timestamp;
use reveille_core::health::Finding;
use reveille_core::remedy::Reason;

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, hanging, say};

pub(super) fn why(fleet: &mut Fleet, subject: Subject, json: bool) -> Result {
    super::present(&fleet.query(Query::Why(subject))?, json, |Why { chain }| {
        for (index, link) in chain.iter().enumerate() {
            let arrow = if index == 0 { "" } else { "→ " };
            say(format!(
                "{arrow}{} ({}): {}",
                link.subject,
                link.state,
                hanging(&link.explanation, 4)
            ));
        }
        // The last hold is the one that all the others wait on.
        if let Some(hold) = chain.iter().rev().find_map(|link| link.hold.as_ref()) {
            let told = if hold.kind == Reason::TakenOver {
                "never, as a person has it".to_owned()
            } else if hold.escalates_at == Timestamp::NEVER {
                hold.kind.remedy().escalates.to_owned()
            } else if hold.escalates_at <= print::now() {
                "already".to_owned()
            } else {
                format!("at {}", print::clock(hold.escalates_at))
            };
            say(format!("\nEnded by:   {}\nWoken by:   {}", hold.ended_by, hold.woken_by));
            say(format!("Looked at:  by {}\nEscalates:  {told}", print::clock(hold.wakes_at)));
        }
    });
    Ok(())
}

pub(super) fn doctor(fleet: &mut Fleet, probe: bool, json: bool) -> Result {
    let probes = if probe { super::probe::each_account(fleet)? } else { Vec::new() };
    let mut doctor: Doctor = fleet.query(Query::Doctor)?;
    doctor.findings.splice(..0, probes.iter().filter_map(super::probe::finding));
    doctor.healthy &= probes.iter().all(|probe| probe.error.is_none());
    doctor.probes = probes;
    let (holding, breaches) = super::sandbox::try_walls(fleet);
    doctor.healthy &= breaches.is_empty();
    doctor.findings.splice(..0, breaches);
    super::present(&doctor, json, |doctor| {
        say(if doctor.healthy { "healthy" } else { "NOT healthy" });
        for probe in doctor.probes.iter().filter(|probe| probe.error.is_none()) {
            say(format!("account {}: {} ran a real turn", probe.account, probe.worker));
        }
        holding.iter().for_each(|worker| say(format!("worker {worker}: its sandbox holds")));
        show_findings(&doctor.findings);
    });
    if doctor.healthy { Ok(()) } else { Err(Exit::FAILED) }
}

pub(super) fn show_findings(findings: &[Finding]) {
    findings
        .iter()
        .for_each(|finding| say(format!("\n{}: {}", finding.severity, in_words(finding))));
}

fn in_words(Finding { subject, problem, fix, .. }: &Finding) -> String {
    format!("{subject}: {}\n    fix: {fix}", hanging(problem, 4))
}
