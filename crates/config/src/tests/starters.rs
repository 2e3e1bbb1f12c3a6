//! The config that `init` writes for a repository.

use reveille_core::concern::ConcernKind;
use reveille_core::settings::{Land, QueueSpec};

use super::*;
use crate::template::{Landing, starter};

/// Each one's name and text.
type Files<'a> = &'a [(&'a str, &'a str)];

const PACKAGE: (&str, &str) = (
    "package.json",
    "\u{feff}{\"scripts\": {\"test\": \"vitest\"},\r\n\"devDependencies\": {\"vitest\": \"3\"}}",
);

/// The rules of the config that is written in `inner`, for a repository with these files.
fn rules(inner: &str, files: Files) -> QueueSpec {
    let dir = Project::new();
    files.iter().for_each(|(name, text)| _ = dir.write(name, text));
    let landing = Landing::of(&dir.0.path().join(inner), dir.0.path(), "trunk".into());
    let written = starter(reveille_agents::AGENTS[0], &[], Some(&landing), true);
    parse(&written).unwrap().settings.queues["default"].clone()
}

#[test]
fn each_common_build_tool_is_told_from_its_files() {
    let cases: [(Files, &str, &str); 14] = [
        (&[("Cargo.toml", "[package]")], "", "cargo test"),
        (&[("Cargo.toml", "[workspace]\r\n"), ("Makefile", "test:")], "", "cargo test --workspace"),
        (&[("go.mod", "")], "", "go test ./..."),
        (&[PACKAGE, ("package-lock.json", "")], "npm ci", "npm test"),
        (&[PACKAGE], "npm install --no-package-lock", "npm test"),
        (&[PACKAGE, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile", "pnpm test"),
        (
            &[PACKAGE, ("yarn.lock", ""), (".yarnrc.yml", "")],
            "yarn install --immutable",
            "yarn test",
        ),
        (
            &[("uv.lock", ""), ("tests/test_a.py", "")],
            "uv sync --frozen",
            "uv run --frozen --with pytest pytest",
        ),
        (&[("pytest.ini", "")], "", "python3 -m pytest"),
        (&[("Gemfile", ""), ("spec/a_spec.rb", "")], "bundle install", "bundle exec rspec"),
        (&[("build.gradle.kts", ""), ("gradlew", "")], "", "./gradlew --no-daemon test"),
        (&[("Makefile", "test := x\nall check: a\n\ttest: no")], "", "make check"),
        (
            &[("go.mod", ""), PACKAGE, ("bun.lock", "")],
            "bun install --frozen-lockfile",
            "bun run test && go test ./...",
        ),
        (&[("go.mod", ""), ("requirements.txt", "mkdocs")], "", "go test ./..."),
    ];
    for (files, setup, verify) in cases {
        let rules = rules("", files);

        let found =
            (rules.repo.unwrap().setup.unwrap_or_default(), rules.verify.unwrap_or_default());
        assert_eq!(
            (found, rules.land),
            ((setup.to_owned(), verify.to_owned()), Land::Merge),
            "{files:?}"
        );
    }
}

#[test]
fn with_nothing_to_check_it_work_stays_on_its_branch() {
    let unwritten = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    for file in
        [("README", ""), ("package.json", unwritten), ("package.json", "{"), ("Makefile", "all:")]
    {
        let rules = rules("", &[file]);

        assert_eq!((rules.verify, rules.land), (None, Land::Branch), "{file:?}");
        assert_eq!(rules.repo.unwrap().base.as_deref(), Some("trunk"));
    }
}

#[test]
fn a_config_in_a_subdirectory_tests_that_and_holds_doubtful_work() {
    let rules = rules("my app", &[("go.mod", ""), ("my app/Cargo.toml", "")]);

    assert_eq!(rules.verify.as_deref(), Some("cd 'my app' && cargo test"));
    let held = [ConcernKind::Secret, ConcernKind::TestsBent, ConcernKind::NoChange];
    assert!(held.iter().all(|kind| rules.hold_for.contains(kind)));
}
