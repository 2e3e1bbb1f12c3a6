//! What differs from one sandbox to the next, and the fixed words that stand for it when frozen.

use super::{Fleet, git};

const ROOT: &str = "/fleet";

/// Pairs of a real text and its placeholder. One that holds another comes before it.
pub(super) struct Placeholders(Vec<(String, String)>);

impl Placeholders {
    pub(super) fn of(fleet: &Fleet) -> Self {
        let root = fleet.sandbox.root().display().to_string();
        let host = reveille_os::host_name();
        let codex_greeting = |host| format!(r#"serverName\\\":\\\"{host}"#);
        let mut pairs = vec![
            (codex_greeting(host.as_str()), codex_greeting("machine")),
            // How a shared store tells one daemon from another.
            (format!("{host}:{root}"), format!("machine:{ROOT}")),
            (root.clone(), ROOT.to_owned()),
            // How Claude Code names a project's directory.
            (root.replace(|c: char| !c.is_alphanumeric(), "-"), "-fleet-root".to_owned()),
            (fleet.github.url(), "http://tracker.invalid".to_owned()),
            (fleet.sandbox.model.url(), "http://model.invalid".to_owned()),
        ];
        if let Some(postgres) = &fleet.postgres {
            pairs.push((postgres.url(), "postgres://tester@store.invalid/postgres".to_owned()));
        }
        for name in git::repositories(&fleet.sandbox) {
            pairs.push((worktree_name(&root, &name), worktree_name(ROOT, &name)));
        }
        Self(pairs)
    }

    pub(super) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (real, fixed)| text.replace(real, fixed))
    }

    pub(super) fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (real, fixed)| text.replace(fixed, real))
    }
}

/// A worktree is named for a hash of its repository's path. That is worked out here, and not by
/// the product's own function, so that a build which changes it fails to find its old worktrees.
fn worktree_name(root: &str, repository: &str) -> String {
    let fnv = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = format!("{root}/work/{repository}").bytes().fold(0xcbf2_9ce4_8422_2325, fnv);
    format!("{repository}-{:06x}", hash >> 40)
}
