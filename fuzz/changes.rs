//! Any change to a test, a recipe or other code is inspected, and one that alters no file bends no test.
//!
//! An input is a file's name, a line with the `verify` command, the old text, a form feed and the new text.
#![no_main]

use reveille_concerns::{Change, Content, Leaks, Origin, Version, Work, inspect, is_recipe_file};
use reveille_core::concern::{ConcernKind, Inspection};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let Some((path, rest)) = text.split_once('\n') else { return };
    let Some((verify, rest)) = rest.split_once('\n') else { return };
    let (old, new) = rest.split_once('\x0c').unwrap_or((rest, rest));
    let version = |text: &str| {
        let content = Content::of(path, text.as_bytes());
        Some(Version { id: text.to_owned(), bytes: text.len() as u64, content }).filter(|_| !text.is_empty())
    };
    let work = Work {
        changes: vec![Change { path: path.to_owned(), old: version(old), new: version(new) }],
        start_paths: [path.to_owned()].into(),
        recipes: is_recipe_file(path).then(|| (path.to_owned(), old.to_owned())).into_iter().collect(),
    };
    let rules = Inspection {
        tip: "tip".into(),
        squash: false,
        tests: None,
        protect: Vec::new(),
        verify: Some(verify.to_owned()),
        own_verify: None,
    };
    let findings = inspect(&work, &rules);
    assert!(old != new || findings.concerns.iter().all(|it| it.kind != ConcernKind::TestsBent));

    let mut leaks = Leaks::default();
    leaks.search(0, Origin::File { commit: &rules.tip, path }, new.as_bytes());
    leaks.excuse(new.as_bytes());
    assert!(leaks.is_empty());
});
