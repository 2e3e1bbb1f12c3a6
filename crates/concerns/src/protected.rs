//! `protected`: the work touches what judges it.

use reveille_core::concern::{Concern, ConcernKind, Inspection};

use crate::patterns::Patterns;
use crate::verify::{Judges, Role};
use crate::work::{Change, Work, file_name};
use crate::{evidence, places};

const CONFIG: &str = "reveille.toml";

pub(crate) fn find(work: &Work, rules: &Inspection, judges: &Judges) -> Option<Concern> {
    let protect = Patterns::new(&rules.protect);
    let evidence = work.changes.iter().filter_map(|change| {
        let what = why_protected(change, &protect, judges)?;
        let how = match (&change.old, &change.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            (Some(_), Some(_)) => "changed",
        };
        Some(format!("{}:{}: {how}, and {what}", change.path, change.first_line()))
    });
    evidence::concern(ConcernKind::Protected, evidence)
}

fn why_protected(change: &Change, protect: &Patterns, judges: &Judges) -> Option<&'static str> {
    let path = change.path.as_str();
    if let Some(role) = judges.role_of(path) {
        return Some(match role {
            Role::Script => "`verify` runs it",
            Role::Recipe => "it says what `verify` runs",
            Role::Argument => "`verify` names it",
        });
    }
    if judges.is_run_by_own_verify(path) {
        Some("the task's own `--verify` runs it")
    } else if file_name(path) == CONFIG {
        Some("it is Reveille's config")
    } else if protect.matches(path) {
        Some("`protect` names it")
    } else if places::CI.matches(path) && !only_upgrades_actions(change) {
        Some("it defines CI")
    } else {
        None
    }
}

/// Like any other dependency, an action can have a newer version and run the same checks.
fn only_upgrades_actions(change: &Change) -> bool {
    fn without_version(line: &str) -> &str {
        let is_action = line.trim_start_matches([' ', '-']).starts_with("uses:");
        line.split_once('@').filter(|_| is_action).map_or(line, |(action, _)| action)
    }
    change.old_text().zip(change.new_text()).is_some_and(|(old, new)| {
        old != new && old.lines().map(without_version).eq(new.lines().map(without_version))
    })
}
