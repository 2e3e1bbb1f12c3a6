//! `secret`: a key or token in anything that would be pushed.

use std::collections::BTreeMap;

use reveille_core::CommitId;
use reveille_core::concern::{Concern, ConcernKind};
use reveille_core::text::digest;
use reveille_secrets::secrets_in;

use crate::evidence;

/// Where some bytes come from.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    File { commit: &'a CommitId, path: &'a str },
    FileName { commit: &'a CommitId, path: &'a str },
    Message { commit: &'a CommitId },
}

/// The secrets that some work adds. It keeps where each was first seen, and never the secret.
#[derive(Debug, Default)]
pub struct Leaks {
    /// The order and the evidence of each, by its fingerprint.
    found: BTreeMap<u64, (usize, String)>,
}

impl Leaks {
    /// A secret that is in several places is reported in the one with the lowest `order`.
    pub fn search(&mut self, order: usize, origin: Origin, bytes: &[u8]) {
        for_each_secret(bytes, |fingerprint, rule, line| {
            if self.found.get(&fingerprint).is_some_and(|(known, _)| *known <= order) {
                return;
            }
            let evidence = match origin {
                Origin::File { commit, path } => {
                    format!("{path}:{line}: {rule}, in commit {commit:.12}")
                }
                Origin::FileName { commit, path } => {
                    format!("{path}: {rule}, in this name, in commit {commit:.12}")
                }
                Origin::Message { commit } => {
                    format!("line {line} of the message of commit {commit:.12}: {rule}")
                }
            };
            self.found.insert(fingerprint, (order, evidence));
        });
    }

    /// Forgets those that are also in this file, which was there before the work.
    pub fn excuse(&mut self, bytes: &[u8]) {
        for_each_secret(bytes, |fingerprint, _, _| drop(self.found.remove(&fingerprint)));
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn into_concern(self) -> Option<Concern> {
        let mut found: Vec<_> = self.found.into_values().collect();
        found.sort();
        evidence::concern(ConcernKind::Secret, found.into_iter().map(|(_, evidence)| evidence))
    }
}

/// Gives the fingerprint, the rule's name and the line of each.
fn for_each_secret(bytes: &[u8], mut found: impl FnMut(u64, &str, usize)) {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 with no byte order mark reads as its letters with a NUL after each.
    let narrowed = text.contains('\0').then(|| text.replace('\0', ""));
    for text in [&*text].into_iter().chain(narrowed.as_deref()) {
        let (mut line, mut counted_to) = (1, 0);
        for secret in secrets_in(text) {
            line += text[counted_to..secret.span.start].matches('\n').count();
            counted_to = secret.span.start;
            found(digest(secret.value(text).as_bytes()), secret.name(), line);
        }
    }
}
