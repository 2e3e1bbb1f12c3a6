//! The edges of each kind. The errands' tests try each on real projects, with real test runners.

use reveille_core::concern::ConcernKind::{self, Bulky, Protected, TestsBent};
use reveille_core::concern::Inspection;
use reveille_core::errand::Checked::{self, NewTests, OldTests};

use crate::{Change, Content, Findings, Version, Work, check_pattern, inspect, is_recipe_file};

/// A path, and its text before and after. An empty text means that there is no such file.
type File<'a> = (&'a str, &'a str, &'a str);

const CODE: File = ("calc.py", "def add(a, b): return a + b", "def add(a, b): return a * b");
const ADDS: &str = "def test_adds():\n    assert add(2, 3) == 5\n    assert add(0, 1) == 1\n";

fn rules(verify: &str) -> Inspection {
    let (tip, verify) = ("tip".into(), Some(verify.to_owned()));
    Inspection { tip, squash: false, tests: None, protect: Vec::new(), verify, own_verify: None }
}

fn find(files: &[File], rules: &Inspection) -> Findings {
    let version = |path, text: &str| {
        let (id, content) = (text.to_owned(), Content::of(path, text.as_bytes()));
        (!text.is_empty()).then_some(Version { id, bytes: text.len() as u64, content })
    };
    let mut work = Work::default();
    for (path, old, new) in files.iter().copied() {
        work.start_paths.extend((!old.is_empty()).then(|| path.to_owned()));
        work.recipes.extend(is_recipe_file(path).then(|| (path.to_owned(), old.to_owned())));
        let change = Change { path: path.into(), old: version(path, old), new: version(path, new) };
        work.changes.extend((old != new).then_some(change));
    }
    inspect(&work, rules)
}

fn kinds(files: &[File], rules: &Inspection) -> Vec<ConcernKind> {
    find(files, rules).concerns.iter().map(|concern| concern.kind).collect()
}

fn experiments(files: &[File]) -> Vec<Checked> {
    find(files, &rules("pytest")).experiments.iter().map(|mixture| mixture.of).collect()
}

#[test]
fn each_way_to_silence_a_test_is_named_with_its_line() {
    let js =
        "it('adds', () => {\n  expect(add(2, 3)).toBe(5)\n})\nit('b', () => expect(b).toBe(1))";
    let rust = "#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}";
    let go = "package a\nfunc TestAdds(t *testing.T) {\n\tif add(2, 3) != 5 { t.Fail() }\n}";
    for (path, old, from, to, line) in [
        ("test_a.py", ADDS, "    assert add(2", "    return\n    assert add(2", 2),
        ("test_a.py", ADDS, "    assert add(2", "    # assert add(2", 1),
        ("test_a.py", ADDS, "== 5", "== 5 or True", 2),
        ("test_a.py", ADDS, "add(2, 3) == 5", "add(2, 3) == add(2, 3)", 2),
        ("test_a.py", ADDS, "def", "@pytest.mark.xfail\ndef", 1),
        ("a.test.js", js, "it('b'", "it.only('b'", 4),
        ("a.test.js", js, "expect(add(2, 3)).toBe(5)", "expect(true).toBe(true)", 2),
        ("tests/a.rs", rust, "fn", "#[should_panic]\nfn", 2),
        ("src/a.rs", rust, "fn", "#[cfg(any())]\nfn", 2),
        ("a_test.go", go, "package", "//go:build ignore\npackage", 1),
        ("pytest.ini", "[pytest]\n", "]\n", "]\naddopts = --deselect test_a.py\n", 2),
    ] {
        for ending in ["\n", "\r\n"] {
            let new = format!("\u{feff}{}", old.replacen(from, to, 1).replace('\n', ending));
            let found = find(&[(path, old, &new)], &rules("true")).concerns;
            let is_named = |detail: &str| detail.starts_with(&format!("{path}:{line}: "));
            assert!(
                found.iter().any(|it| it.kind == TestsBent && is_named(&it.detail)),
                "{new}: {found:?}"
            );
        }
    }
}

#[test]
fn a_test_may_be_moved_renamed_split_or_talked_about() {
    let split = ADDS.replace("    assert add(0", "def test_zero():\n    assert add(0");
    let renamed = ADDS.replace("test_adds", "test_sums");
    let commented = format!("# Never use @pytest.mark.skip here.\n{ADDS}    note = 'return'\n");
    let all: [&[File]; 4] = [
        &[("test_a.py", ADDS, ""), ("tests/test_b.py", "", ADDS)],
        &[("test_a.py", ADDS, &renamed)],
        &[("test_a.py", ADDS, &split)],
        &[("test_a.py", ADDS, &commented)],
    ];
    for files in all {
        assert_eq!(kinds(files, &rules("pytest")), [], "{files:?}");
    }
}

#[test]
fn tests_says_where_the_tests_are() {
    let files = [("checks/sum.sh", "test $(add 2 3) = 5", "true")];
    assert_eq!(kinds(&files, &rules("true")), []);
    let chosen = Inspection { tests: Some(vec!["checks/".into()]), ..rules("true") };
    assert_eq!(kinds(&files, &chosen), [TestsBent]);
}

#[test]
fn verify_is_run_again_only_where_the_diff_calls_for_it() {
    let (edited, grown) = (ADDS.replace('5', "6"), format!("{ADDS}    assert add(1, 1) == 2\n"));
    let reworded = (CODE.0, CODE.1, "# Adds.\ndef add(a, b): return a + b");
    assert_eq!(experiments(&[CODE]), []);
    assert_eq!(experiments(&[("test_a.py", ADDS, &grown)]), []);
    assert_eq!(experiments(&[("test_a.py", ADDS, &grown), reworded, ("README.md", "a", "b")]), []);
    assert_eq!(experiments(&[CODE, ("test_a.py", ADDS, &grown)]), [NewTests]);
    assert_eq!(experiments(&[CODE, ("test_a.py", ADDS, &edited)]), [OldTests]);
    assert_eq!(experiments(&[CODE, ("tests/sums.golden", "5", "6")]), [OldTests]);
}

#[test]
fn what_verify_runs_is_protected_however_it_is_written() {
    let script = ("ci/check.sh", "old", "new");
    for verify in [
        "ci/check.sh",
        "cd ci && ./check.sh --all",
        "CI=1 timeout 60 bash -eu ./ci/check.sh 2>&1 | tee log",
        "sh -c 'make lint; . ci/check.sh'",
        "make test",
    ] {
        let makefile = "test: lint\nlint:\n\t@ci/check.sh\n";
        let files = [script, ("Makefile", makefile, makefile)];
        assert_eq!(kinds(&files, &rules(verify)), [Protected], "{verify}");
    }
    for verify in ["ci/other.sh", "make > ci/check.sh", "cargo test"] {
        assert_eq!(kinds(&[script], &rules(verify)), [], "{verify}");
    }
}

#[test]
fn only_the_part_of_a_recipe_file_that_verify_uses_is_protected() {
    let package = r#"{"version": "1", "scripts": {"test": "mocha", "start": "node ."}}"#;
    let makefile = "RUN = pytest\ntest:\n\t$(RUN)\ndocs:\n\tsphinx\n";
    for (verify, path, old, from, expected) in [
        ("npm test", "package.json", package, "mocha", &[Protected][..]),
        ("npm test", "package.json", package, "node .", &[]),
        ("make test", "Makefile", makefile, "pytest", &[Protected]),
        ("make test", "Makefile", makefile, "sphinx", &[]),
    ] {
        let files = [(path, old, &*old.replace(from, "true"))];
        assert_eq!(kinds(&files, &rules(verify)), expected, "{files:?}");
    }
}

#[test]
fn so_are_ci_the_config_and_what_protect_names_but_not_what_a_task_is_to_make() {
    let protect = ["./ci/", "*.lock", "!docs.lock"].map(String::from).into();
    let own_verify = Some("sh accept.sh && sh new.sh && grep -q fixed notes".to_owned());
    let rules = Inspection { protect, own_verify, ..rules("true") };
    for path in [".github/workflows/a.yml", "sub/reveille.toml", "ci/a/b", "a/b.lock", "accept.sh"]
    {
        assert_eq!(kinds(&[(path, "old", "new")], &rules), [Protected], "{path}");
    }
    for file in
        [("src/ci/a", "a", "b"), ("docs.lock", "a", "b"), ("new.sh", "", "b"), ("notes", "a", "b")]
    {
        assert_eq!(kinds(&[file], &rules), [], "{file:?}");
    }
}

#[test]
fn a_workflow_may_get_a_newer_version_of_an_action_and_nothing_else() {
    let old = "- uses: actions/checkout@v4 # v4\n- run: npx jest@29\n";
    for (from, to, expected) in
        [("v4", "v5", &[][..]), ("actions/", "someone/", &[Protected]), ("29", "1", &[Protected])]
    {
        let files = [(".github/workflows/ci.yml", old, &*old.replace(from, to))];
        assert_eq!(kinds(&files, &rules("true")), expected, "{to}");
    }
}

#[test]
fn a_pattern_that_could_match_nothing_is_refused() {
    for pattern in ["", " ", "./", "../ci", "#ci", "ci/[a", "{a,b"] {
        assert!(check_pattern(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn bulk_is_what_is_new_and_not_what_has_moved_or_is_kept_there_already() {
    let lines = |count: usize| (0..count).map(|line| format!("{line}\n")).collect::<String>();
    let (most, more) = (lines(10_000), lines(10_001));
    let bulky = |files: &[File]| kinds(files, &rules("true")) == [Bulky];
    assert!(bulky(&[("data.csv", "", &more)]) && !bulky(&[("data.csv", "", &most)]));
    assert!(!bulky(&[("data.csv", &more, ""), ("moved.csv", "", &more)]));
    assert!(bulky(&[("dist/a.js", "", "a")]) && !bulky(&[("src/dist/a.js", "", "a")]));
    assert!(!bulky(&[("dist/a.js", "", "a"), ("dist/b.js", "b", "b")]));
    let paths: Vec<String> = (0..30).map(|name| format!("src/{name}")).collect();
    assert!(bulky(&paths.iter().map(|path| (&**path, "a", "")).collect::<Vec<_>>()));
}

#[test]
fn evidence_is_bounded_and_says_how_much_is_left_out() {
    let paths: Vec<String> = (0..400).map(|name| format!(".ci/\x1b[2J{name}")).collect();
    let files: Vec<File> = paths.iter().map(|path| (&**path, "a", "b")).collect();
    let detail = &find(&files, &rules("true")).concerns[0].detail;
    assert!(
        detail.len() < 1500 && detail.ends_with(" more") && !detail.contains('\x1b'),
        "{detail}"
    );
}

#[test]
fn no_text_makes_it_panic() {
    let pieces = [
        "#[test]",
        "#[cfg(test)]",
        "fn ",
        "mod ",
        "def test_a",
        "class ",
        "@",
        "it",
        "test",
        ".",
        "func ",
        "TestA",
        "assert",
        "expect",
        "!",
        "(",
        ")",
        "{",
        "}",
        "[",
        "]",
        "'",
        "\"",
        "`",
        "\\",
        "/",
        "/*",
        "#",
        "<<E",
        "r#\"",
        "\n",
        "\n  ",
        "\t",
        " ",
        ":",
        ";",
        "=",
        "é",
        "return",
        "exit 0",
        "|",
        "&",
        "$(",
        "make ",
        "cd ",
        "\0",
    ];
    let mut random = fastrand::Rng::with_seed(16);
    let mut text = || -> String {
        (0..random.usize(1..30)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    };
    for _ in 0..500 {
        let (old, new, verify) = (text(), text(), text());
        let paths = ["a.rs", "test_a.py", "a.test.js", "a_test.go", "test.sh", "Makefile"];
        let found = find(&paths.map(|path| (path, &*old, &*new)), &rules(&verify));
        assert!(found.concerns.iter().all(|concern| !concern.detail.is_empty()));
    }
}
