//! Whether an item's label shows that a person has approved it.
//!
//! `bd create --parent` copies the parent's labels, and a copy looks like any other. So a child also
//! needs a label that names the child itself, which no item can inherit. Looking at the parent would
//! not do: its children would become approved on the day that it lost its own label.

use reveille_core::source::Unapproved;
use reveille_core::text::shell_word;

use super::bd::Issue;

/// For an item that has `label`.
pub(super) fn check(issue: &Issue, label: &str) -> Result<(), Unapproved> {
    let own = format!("{label}:{}", issue.id);
    if !is_child(issue) || issue.labels.contains(&own) {
        return Ok(());
    }
    Err(Unapproved {
        id: issue.id.clone(),
        why: format!(
            "it is not run, because it may have inherited its label {label} from a parent"
        ),
        approve_by: format!("bd label add -- {} {}", shell_word(&issue.id), shell_word(&own)),
    })
}

/// The id of one that was made as a child ends in a dot and a number, even once its parent has gone.
fn is_child(issue: &Issue) -> bool {
    let is_numbered = issue.id.rsplit_once('.').is_some_and(|(_, end)| end.parse::<u64>().is_ok());
    is_numbered || issue.parent.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_approved(id: &str, parent: Option<&str>, labels: &[&str]) -> bool {
        let labels = ["ok"].iter().chain(labels).map(|label| (*label).to_owned()).collect();
        let issue =
            Issue { id: id.into(), parent: parent.map(Into::into), labels, ..Issue::default() };
        check(&issue, "ok").is_ok()
    }

    #[test]
    fn a_child_at_any_depth_is_approved_only_by_a_label_that_names_it() {
        assert!(is_approved("a-1", None, &[]) && is_approved("v1.2-x", None, &[]));
        assert!(is_approved("a-1.1", Some("a-1"), &["ok:a-1.1"]));

        assert!(!is_approved("a-1.1", Some("a-1"), &[]));
        assert!(!is_approved("a-1.1.1", Some("a-1.1"), &["ok:a-1.1"]));
        assert!(!is_approved("a-1.1", None, &[]), "its parent has been deleted");
        assert!(!is_approved("a-2", Some("a-1"), &[]), "it has been renamed");
    }
}
